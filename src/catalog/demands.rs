//! The files in which each engine's demands are written as rules.

use super::EngineKind;

macro_rules! files {
    ($engine:literal: $($topic:literal)*) => {
        vec![$(($topic, include_str!(concat!("../../catalog/demands/", $engine, "/", $topic, ".recipe")))),*]
    };
}

/// Each file's name without its extension, and its text.
pub(crate) fn demand_files(engine: EngineKind) -> Vec<(&'static str, &'static str)> {
    // TEMPORARY: reads the demands from a folder, so that writing them needs no build.
    if let Some(folder) = option_env!("CARGO").and(std::env::var_os("RECIPEC_DEMANDS")) {
        let Ok(listing) = std::path::Path::new(&folder).join(engine.name()).read_dir() else { return Vec::new() };
        let mut paths: Vec<_> = listing.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let read = |path: &std::path::PathBuf| {
            let text = std::io::read_to_string(<std::fs::File>::open(path).unwrap()).unwrap();
            (&*path.file_stem().unwrap().to_str().unwrap().to_owned().leak(), &*text.leak())
        };
        return paths.iter().map(read).collect();
    }
    match engine {
        EngineKind::Sglang => {
            files!("sglang": "names" "attention" "hybrid" "experts" "all-to-all" "parallel" "speculation" "server" "job" "job-dynamo")
        }

        EngineKind::Vllm => {
            files!("vllm": "names" "parallel" "model" "scheduler" "server" "speculation" "transfer" "kernels" "dynamo" "job" "job-dynamo")
        }

        EngineKind::Trtllm => files!("trtllm": "parallel" "graphs" "cache" "speculation" "job"),

        EngineKind::Atom => files!("atom": "parallel" "speculation"),

        EngineKind::Mocker => Vec::new(),
    }
}
