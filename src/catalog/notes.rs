//! Facts about each engine that cannot be read from its argument parser.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;

use super::releases::Tag;
use crate::deployment::EngineKind;
use crate::version::Version;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub(crate) struct Notes {
    assumed: Option<Tag>,
    pub(super) abbreviations: HashMap<&'static str, &'static str>,
    methods: HashMap<&'static str, Tag>,
}

impl Notes {
    pub(crate) fn of(engine: EngineKind) -> &'static Notes {
        #[derive(Deserialize)]
        #[serde(bound(deserialize = "'de: 'static"))]
        struct File {
            sglang: Notes,
            vllm: Notes,
            trtllm: Notes,
        }
        static NOTES: LazyLock<[Notes; 4]> = LazyLock::new(|| {
            let file: File = super::parse(include_str!("../../catalog/engines.json"));
            [file.sglang, file.vllm, file.trtllm, Notes::default()]
        });
        &NOTES[engine as usize]
    }

    /// The release that typed settings are spelt for when the image does not tell.
    pub(crate) fn assumed_release(&self) -> Option<Version> {
        self.assumed.map(|tag| tag.0)
    }

    /// The first release that has a speculation method, if not all have it.
    pub(crate) fn method_since(&self, method: &str) -> Option<Version> {
        self.methods.get(method).map(|tag| tag.0)
    }
}
