//! The frontends and benchmarks that srtctl has, which its schema takes as free text.

use crate::base::value::{Map, Value};
use crate::catalog::EngineKind;
use crate::srt::{Schema, fields};

pub(crate) struct Frontend {
    /// As schema 2 has it.
    pub(crate) name: &'static str,
    /// The name in schema 1, and the patch number of the first 1.0 release that has it.
    pub(crate) in_schema_1: Option<(&'static str, u32)>,
    /// The only engine that it works with.
    pub(crate) engine: Option<EngineKind>,
    /// The engine's own server takes the requests, so there can be only one.
    pub(crate) is_direct: bool,
}

const fn frontend(
    name: &'static str,
    in_schema_1: Option<(&'static str, u32)>,
    engine: Option<EngineKind>,
) -> Frontend {
    Frontend { name, in_schema_1, engine, is_direct: false }
}

pub(crate) const FRONTENDS: &[Frontend] = &[
    frontend("dynamo", Some(("dynamo", 0)), None),
    frontend("sglang-router", Some(("sglang", 0)), Some(EngineKind::Sglang)),
    frontend("vllm-router", None, Some(EngineKind::Vllm)),
    Frontend { is_direct: true, ..frontend("sglang", None, Some(EngineKind::Sglang)) },
    Frontend { is_direct: true, ..frontend("vllm", Some(("vllm", 37)), Some(EngineKind::Vllm)) },
    Frontend { is_direct: true, ..frontend("trtllm_serve", Some(("trtllm_serve", 9)), Some(EngineKind::Trtllm)) },
    frontend("atomesh", None, Some(EngineKind::Atom)),
    frontend("tilert-router", None, None),
    frontend("smg", None, None),
    frontend("llm-d", None, None),
    frontend("none", None, None),
];

/// What forks that InferenceX has pinned add to schema 1.
pub(crate) const FORK_FRONTENDS: &[&str] = &["vllm-router", "sgl-router", "vllm-direct", "infera"];

impl Frontend {
    pub(crate) fn name_in(&self, schema: Schema) -> Option<&'static str> {
        if schema == Schema::V2 { Some(self.name) } else { self.in_schema_1.map(|(name, _)| name) }
    }
}

pub(crate) fn benchmarks(schema: Schema) -> impl Iterator<Item = &'static str> + Clone {
    fields::at(schema, &["benchmark", "type"]).into_iter().flat_map(|field| field.choices.iter().copied())
}

/// Whether schema 2 refuses a key of `benchmark`: it belongs to other types only, and is not at its default.
pub(crate) fn is_foreign_benchmark_key(benchmark: &str, key: &str, value: &Value) -> bool {
    fields::benchmark_uses(benchmark, key) == Some(false)
        && fields::at(Schema::V2, &["benchmark", key]).is_some_and(|field| field.default != value.to_serde())
        && !value.as_map().is_some_and(Map::is_empty)
}
