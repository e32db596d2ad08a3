//! What srtctl does for each engine.

use std::borrow::Cow;

use super::deployment::integer;
use super::{Common, Deployment, Role};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};
use crate::catalog::EngineKind;
use crate::engine;
use crate::engine::launcher::Transfer;

pub(crate) struct Backend {
    /// The section of `backend` that holds its flags in schema 1. `None` if only schema 2 has the engine.
    pub(crate) config: Option<&'static str>,
    /// For each schema, the frontend that serves one worker without Dynamo, by its name in schema 2.
    pub(crate) own_frontend: [Option<&'static str>; 2],
    /// The one frontend that it runs behind, if it cannot run behind Dynamo's.
    pub(crate) only_frontend: Option<&'static str>,
    /// The flag that srtctl sets from the number of a worker's GPUs.
    pub(crate) size_flag: Option<&'static str>,
    /// The flags, with dashes, that srtctl refuses because it sets them itself.
    pub(crate) own_flags: &'static [&'static str],
    pub(crate) spans_nodes: bool,
    /// The values of its variables go through Python's formatter.
    pub(crate) formats_variables: bool,
    pub(crate) takes_extra_args: bool,
    pub(crate) takes_kv_events: bool,
    pub(crate) takes_sidecar: bool,
    pub(crate) takes_het_jobs: bool,
    pub(crate) takes_torch_profiler: bool,
    /// `nsys` can record one selected worker.
    pub(crate) profiles_one_worker: bool,
    /// It reads a role's `mooncake_store_config`.
    pub(crate) takes_store_config: bool,
    /// Under `nsys`, srtctl configures the engine's own profiler.
    pub(crate) sets_profiler: bool,
    /// srtctl reads the parallel sizes to lay out the processes of a data-parallel worker.
    pub(crate) lays_out_ranks: bool,
    /// The flag in which srtctl looks for a use of its Mooncake master.
    pub(crate) transfer: Option<Transfer>,
}

/// What holds unless an engine's row says otherwise, and for an engine that recipec has no facts about.
const USUAL: Backend = Backend {
    config: None,
    own_frontend: [None; 2],
    only_frontend: None,
    size_flag: None,
    own_flags: &[],
    spans_nodes: true,
    formats_variables: true,
    takes_extra_args: false,
    takes_kv_events: false,
    takes_sidecar: false,
    takes_het_jobs: false,
    takes_torch_profiler: true,
    profiles_one_worker: true,
    takes_store_config: false,
    sets_profiler: false,
    lays_out_ranks: false,
    transfer: None,
};

impl Backend {
    pub(crate) fn of(engine: Option<EngineKind>) -> &'static Backend {
        match engine {
            Some(EngineKind::Sglang) => &Backend {
                config: Some("sglang_config"),
                own_frontend: [Some("sglang-router"), Some("sglang")],
                takes_kv_events: true,
                takes_sidecar: true,
                takes_het_jobs: true,
                transfer: Some(Transfer::Backend),
                ..USUAL
            },
            Some(EngineKind::Vllm) => &Backend {
                config: Some("vllm_config"),
                own_frontend: [Some("vllm"); 2],
                takes_kv_events: true,
                takes_sidecar: true,
                takes_store_config: true,
                sets_profiler: true,
                lays_out_ranks: true,
                transfer: Some(Transfer::Connector),
                ..USUAL
            },
            Some(EngineKind::Trtllm) => &Backend {
                config: Some("trtllm_config"),
                own_frontend: [Some("trtllm_serve"); 2],
                formats_variables: false,
                takes_extra_args: true,
                takes_sidecar: true,
                takes_torch_profiler: false,
                profiles_one_worker: false,
                takes_store_config: true,
                transfer: Some(Transfer::Store),
                ..USUAL
            },
            Some(EngineKind::Atom) => &Backend {
                own_frontend: [None, Some("atomesh")],
                only_frontend: Some("atomesh"),
                size_flag: Some("tensor-parallel-size"),
                own_flags: &["model", "host", "server-port", "tensor-parallel-size", "kv-transfer-config"],
                spans_nodes: false,
                ..USUAL
            },
            Some(EngineKind::Mocker) => &Backend { config: Some("mocker_config"), ..USUAL },
            None => &USUAL,
        }
    }
}

impl Common {
    pub(crate) fn backend(&self) -> &'static Backend {
        Backend::of(self.engine)
    }
}

impl Deployment {
    /// A role's flags as its engine gets them, with the size that srtctl adds.
    pub(crate) fn engine_flags<'r>(&self, role: &'r Role) -> Cow<'r, Map> {
        let mut flags = Cow::Borrowed(&role.flags);
        // A count that is no number has its own finding, or is a sweep's placeholder.
        let is_readable = |count: &Option<Entry>| count.as_ref().is_none_or(|count| integer(&count.node).is_some());
        if let (Some(engine), Some(_)) = (self.engine, self.backend().size_flag)
            && is_readable(&role.gpus)
            && (role.gpus.is_some() || role.worker_count() > 0)
        {
            let span = role.gpus.as_ref().map_or(role.span, |gpus| gpus.node.span);
            add_size_flag(engine, flags.to_mut(), self.gpus_per_worker(role), span);
        }
        flags
    }
}

fn is_size_flag(engine: EngineKind, entry: &Entry) -> bool {
    Backend::of(Some(engine)).size_flag.is_some_and(|name| engine::of(engine).slot(&entry.key).name == name)
}

/// Sets the flag that srtctl would set, unless it is stated: a worker's GPUs, shared out over its pipeline and
/// prefill-context stages.
pub(crate) fn add_size_flag(engine: EngineKind, flags: &mut Map, gpus: i64, span: Span) {
    if let Some(name) = Backend::of(Some(engine)).size_flag
        && gpus > 0
        && !flags.iter().any(|entry| is_size_flag(engine, entry))
    {
        // InferenceX patches srtctl to share them out, and publishes jobs that need it.
        let layout = engine::of(engine).layout(flags);
        let stages = layout.pp.saturating_mul(layout.pcp).max(1);
        flags.set(name, Node::derived(if gpus % stages == 0 { gpus / stages } else { gpus }, span));
    }
}

/// The flags to write in YAML, where a role's `gpus` stands for that flag.
pub(crate) fn without_size_flag(engine: EngineKind, flags: &Map) -> Map {
    match Backend::of(Some(engine)).size_flag {
        Some(_) => flags.iter().filter(|entry| !is_size_flag(engine, entry)).cloned().collect(),
        None => flags.clone(),
    }
}
