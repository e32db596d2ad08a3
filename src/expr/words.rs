//! The built-in words: engines, precisions, topologies, workloads and the catalog's models and hardware.

use std::sync::Arc;

use super::{Datum, Facts, Topology};
use crate::base::value::Map;
use crate::catalog::{EngineKind, Hardware, Model};
use crate::srt::Workload;

/// Each is a name for its own spelling.
pub(crate) const PRECISIONS: [&str; 9] = ["bf16", "fp16", "fp8", "mxfp8", "int8", "fp4", "nvfp4", "mxfp4", "int4"];

pub(crate) fn built_in(word: &str) -> Option<Datum> {
    let facts = |built_in| {
        Arc::new(Facts {
            spelling: word.into(),
            base: word.into(),
            built_in: Some(built_in),
            stated: Map::default(),
            checkpoint: None,
        })
    };
    let pair = |between: char, after: char| {
        let (first, second) = word.strip_suffix(after)?.split_once(between)?;
        let count = |digits: &str| digits.parse::<u32>().ok().filter(|count| *count > 0).map(i64::from);
        count(first).zip(count(second))
    };
    match word {
        "agg" => Some(Datum::Topology(Topology::Aggregated(1))),
        "agentic" => Some(Datum::Workload(Workload::Agentic)),
        "none" => Some(Datum::Speculative(None)),
        "gib" => Some(Datum::int(1 << 30)),
        "colocate" => Some(Datum::Colocate),
        _ if PRECISIONS.contains(&word) => Some(Datum::Str(word.into())),
        _ => EngineKind::named(word)
            .map(Datum::Engine)
            .or_else(|| {
                pair('p', 'd').map(|(prefill, decode)| Datum::Topology(Topology::Disaggregated(prefill, decode)))
            })
            .or_else(|| {
                pair('k', 'k').map(|(isl, osl)| Datum::Workload(Workload::Fixed { isl: isl * 1024, osl: osl * 1024 }))
            })
            .or_else(|| Hardware::built_in(word).map(facts).map(Datum::Hardware))
            .or_else(|| Model::built_in(word).map(facts).map(Datum::Model)),
    }
}

/// Every built-in word, but for the endless topologies and workloads.
pub(crate) fn built_in_names() -> impl Iterator<Item = &'static str> {
    let words = ["agg", "agentic", "none", "colocate", "gib", "true", "false", "null"].into_iter().chain(PRECISIONS);
    words.chain(EngineKind::ALL.map(EngineKind::name)).chain(Hardware::names()).chain(Model::names())
}
