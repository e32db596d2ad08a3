//! What each engine needs beside `parallel`, `batch`, `memory` and `context` to start on a model, for `recipec plan`.

use super::{FlagPath, RoleKind, of};
use crate::base::value::Value;
use crate::catalog::{EngineKind, Hardware};

/// The tokens of a decode step. They hold the largest planned batch with its drafts.
const DECODE_STEP: i64 = 2048;

/// What a plan serves.
#[derive(Clone, Copy)]
pub(crate) struct Serving {
    pub(crate) engine: EngineKind,
    /// The input length, unless the workload replays sessions, whose turns share prefixes.
    pub(crate) isl: Option<i64>,
    /// The model has DeepSeek-V4's cache, which exists only in FP8.
    pub(crate) is_compressed: bool,
}

/// The image of the newest release that the catalog knows. `None` if the engine does not run on these GPUs.
pub(crate) fn image(engine: EngineKind, hardware: &Hardware) -> Option<String> {
    let newest = of(engine).catalog().newest().map(|version| version.to_string()).unwrap_or_default();
    let is_cdna3 = hardware.get("arch").is_some_and(|arch| arch.as_str() == Some("gfx942"));
    Some(match (engine, hardware.is_amd()) {
        (EngineKind::Sglang, false) => format!("lmsysorg/sglang:v{newest}"),
        (EngineKind::Sglang, true) => {
            format!("lmsysorg/sglang:v{newest}-rocm720-{}", if is_cdna3 { "mi30x" } else { "mi35x" })
        }
        (EngineKind::Vllm, false) => format!("vllm/vllm-openai:v{newest}"),
        (EngineKind::Vllm, true) => format!("vllm/vllm-openai-rocm:v{newest}"),
        (EngineKind::Trtllm, false) => "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc23.post1".into(),
        (EngineKind::Atom, true) => "rocm/atom-dev:nightly_202608201032".into(),
        _ => return None,
    })
}

/// The memory fractions to try: one that leaves the engine room to work, then one for weights that barely fit.
pub(crate) fn fractions(engine: EngineKind, has_ranks: bool) -> [f64; 2] {
    match engine {
        // SGLang's graphs and activations live outside the fraction, and DP attention needs more of both.
        EngineKind::Sglang => [if has_ranks { 0.82 } else { 0.85 }, 0.95],
        EngineKind::Trtllm => [0.8, 0.9],
        _ => [0.9, 0.95],
    }
}

/// Whether the engine is known to split the context of a model with latent attention.
pub(crate) fn splits_context(engine: EngineKind) -> bool {
    engine == EngineKind::Vllm
}

pub(crate) fn flags(Serving { engine, isl, is_compressed }: Serving, role: RoleKind) -> Vec<(FlagPath, Value)> {
    let mut flags: Vec<(FlagPath, Value)> = Vec::new();
    let mut add = |is_needed: bool, flag: FlagPath, value: Value| flags.extend(is_needed.then_some((flag, value)));
    // Random prompts share no prefix, and a prefix cache costs a hybrid model most of its states.
    let is_fixed = isl.is_some();
    match engine {
        EngineKind::Sglang => {
            add(true, &["trust-remote-code"], true.into());
            add(is_fixed, &["disable-radix-cache"], true.into());
        }
        EngineKind::Vllm => {
            add(true, &["trust-remote-code"], true.into());
            add(is_fixed, &["enable-prefix-caching"], false.into());
            add(is_compressed, &["kv-cache-dtype"], "fp8".into());
            add(role == RoleKind::Decode, &["max-num-batched-tokens"], DECODE_STEP.into());
            add(role != RoleKind::Decode, &["max-num-batched-tokens"], 8192.into());
        }
        EngineKind::Trtllm => {
            let prompt = if role == RoleKind::Decode { 0 } else { isl.unwrap_or(i64::MAX).min(16384) };
            add(true, &["trust_remote_code"], true.into());
            add(is_fixed, &["kv_cache_config", "enable_block_reuse"], false.into());
            add(true, &["max_num_tokens"], (prompt + DECODE_STEP).into());
            add(role != RoleKind::Decode && Some(prompt) != isl, &["enable_chunked_prefill"], true.into());
            add(role != RoleKind::Agg, &["cache_transceiver_config", "backend"], "DEFAULT".into());
        }
        EngineKind::Atom => add(true, &["trust-remote-code"], true.into()),
        EngineKind::Mocker => {}
    }
    flags
}
