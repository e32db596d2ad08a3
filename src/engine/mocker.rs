//! Dynamo's simulated worker, which loads no model and has no parallelism.

use super::inferencex::{EngineRows, RowFlag};
use super::twin::EngineTwin;
use super::{Cap, Command, Engine, FlagPath, Flags, Images, Layout, Parallel, Settings, Speculative, Syntax};
use crate::base::source::Span;
use crate::base::value::{Map, Node};
use crate::catalog::{EngineKind, Release};
use crate::engine::RoleKind;

pub(super) struct Mocker;

impl super::EngineChecks for Mocker {}

impl EngineRows for Mocker {
    fn row_flags(&self, _: &Map, _: Layout) -> Vec<RowFlag> {
        Vec::new()
    }
}

impl super::memory::EngineMemory for Mocker {}

impl EngineTwin for Mocker {
    fn usual_draft_tokens(&self) -> i64 {
        0
    }
}

impl Engine for Mocker {
    fn kind(&self) -> EngineKind {
        EngineKind::Mocker
    }

    fn title(&self) -> &'static str {
        "the mocker"
    }

    fn images(&self) -> Images {
        Images::default()
    }

    fn release_of(&self, _: &str, _: Span) -> Release {
        Release::Unknown
    }

    fn syntax(&self) -> Syntax {
        Syntax::Dashed
    }

    fn cap_flag(&self, cap: Cap) -> Option<FlagPath> {
        (cap == Cap::Batch).then_some(&["max-num-seqs"])
    }

    fn parallel_slots(&self) -> &'static [FlagPath] {
        &[]
    }

    fn write_parallel(&self, _: &Parallel, _: Release) -> Result<Settings, String> {
        Err("the mocker has no parallelism; set `gpus` to give its workers a size".into())
    }

    fn speculative_slots(&self) -> &'static [FlagPath] {
        &[]
    }

    fn speculative_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn write_speculative(&self, _: &Speculative, _: RoleKind, _: bool, _: Release) -> Result<Settings, String> {
        Err("the mocker has no speculative decoding".into())
    }

    fn pin_acceptance(&self, _: &Node, _: &mut Map, _: &mut Map) {}

    fn layout_inputs(&self) -> &'static [&'static str] {
        &[]
    }

    fn speculation_inputs(&self) -> &'static [&'static str] {
        &[]
    }

    fn read_layout(&self, _: &Flags) -> Layout {
        Layout { tp: 1, ep: 1, dp: 1, pp: 1, dcp: 1, pcp: 1, dp_attention: false, gpus: 1 }
    }

    fn read_speculation(&self, _: &Flags, _: &Map) -> Option<Speculative> {
        None
    }

    fn running_requests(&self, cap: i64, _: &Layout) -> i64 {
        cap
    }

    fn command(&self, _: &Map, _: Release) -> Option<Command> {
        None
    }
}
