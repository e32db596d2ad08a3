//! The frontends and benchmarks that srtctl has, which its schema takes as free text.

use crate::deployment::{EngineKind, Schema};
use crate::value::Value;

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
    frontend("atomesh", None, None),
    frontend("tilert-router", None, None),
    frontend("smg", None, None),
    frontend("llm-d", None, None),
    frontend("none", None, None),
];

impl Frontend {
    pub(crate) fn name_in(&self, schema: Schema) -> Option<&'static str> {
        if schema == Schema::V2 { Some(self.name) } else { self.in_schema_1.map(|(name, _)| name) }
    }
}

/// Each benchmark, with the keys that schema 2 lets it have beside those that all share.
const BENCHMARKS: &[(&str, &[&str])] = &[
    ("agentperf", &["isl", "concurrency", "agentperf_client_dir", "agentperf_config", "container_image", "env"]),
    ("custom", &["command", "container_image", "env"]),
    ("gpqa", &["num_examples", "max_tokens", "repeat", "num_threads"]),
    ("gsm8k", &["num_examples", "max_tokens", "repeat", "num_threads", "num_shots", "temperature", "top_p", "top_k"]),
    ("lm-eval", &[]),
    ("longbenchv2", &["num_examples", "max_tokens", "num_threads", "max_context_length", "categories"]),
    ("manual", &[]),
    ("mmlu", &["num_examples", "max_tokens", "repeat", "num_threads"]),
    ("mooncake-router", &["mooncake_workload", "ttft_threshold_ms", "itl_threshold_ms"]),
    ("router", &["isl", "osl", "num_requests", "concurrency", "prefix_ratios"]),
    (
        "sa-bench",
        &[
            "isl",
            "osl",
            "req_rate",
            "random_range_ratio",
            "num_prompts_mult",
            "num_warmup_mult",
            "dataset_name",
            "dataset_path",
            "custom_tokenizer",
            "use_chat_template",
            "reuse_http_connections",
            "slow_down_sleep_time",
            "slow_down_wait_time",
        ],
    ),
    ("sglang-bench", &["isl", "osl", "req_rate"]),
    ("trace-replay", &["ttft_threshold_ms", "itl_threshold_ms", "trace_file"]),
];

pub(crate) fn benchmarks(schema: Schema) -> impl Iterator<Item = &'static str> + Clone {
    BENCHMARKS.iter().map(|(name, _)| *name).filter(move |name| schema == Schema::V2 || *name != "agentperf")
}

/// Whether schema 2 refuses a key of `benchmark`: it belongs to other types only, and is not at its default.
pub(crate) fn is_foreign_benchmark_key(benchmark: &str, key: &str, value: &Value) -> bool {
    let is_default = || match key {
        "req_rate" => value.as_str() == Some("inf"),
        "use_chat_template" => super::boolean(value) == Some(true),
        "reuse_http_connections" => super::boolean(value) == Some(false),
        _ => value.is_null() || value.as_map().is_some_and(|map| map.is_empty()),
    };
    BENCHMARKS.iter().any(|(name, keys)| *name == benchmark && !keys.contains(&key))
        && BENCHMARKS.iter().any(|(_, keys)| keys.contains(&key))
        && !is_default()
}
