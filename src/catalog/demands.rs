//! The files in which each engine's demands are written as rules.

use super::EngineKind;

macro_rules! files {
    ($engine:literal: $($topic:literal)*) => {
        vec![$(($topic, include_str!(concat!("../../catalog/demands/", $engine, "/", $topic, ".recipe")))),*]
    };
}

/// Each file's name without its extension, and its text.
pub(crate) fn demand_files(engine: EngineKind) -> Vec<(&'static str, &'static str)> {
    match engine {
        EngineKind::Sglang => {
            files!("sglang": "names" "attention" "hybrid" "experts" "all-to-all" "parallel" "speculation" "server"
                "job" "job-dynamo")
        }
        EngineKind::Vllm => {
            files!("vllm": "names" "parallel" "model" "scheduler" "server" "speculation" "transfer" "kernels"
                "dynamo" "job" "job-dynamo")
        }
        EngineKind::Trtllm => files!("trtllm": "parallel" "graphs" "cache" "speculation" "job"),
        EngineKind::Atom => files!("atom": "parallel" "speculation"),
        EngineKind::Mocker => Vec::new(),
    }
}
