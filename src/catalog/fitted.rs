//! The constants of the memory estimate that are fitted to what engines logged.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

/// `catalog/memory.json` says what each stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fitted {
    WeightsMargin,
    ActivationBytes,
    SglangStartOneGpu,
    SglangStart,
    SglangStartAmd,
    VllmFixedOneGpu,
    VllmFixed,
    VllmFixedOld,
    TrtllmFixedOneGpu,
    TrtllmFixed,
}

const NAMES: [&str; 10] = [
    "weights_margin",
    "activation_bytes",
    "sglang_start_one_gpu",
    "sglang_start",
    "sglang_start_amd",
    "vllm_fixed_one_gpu",
    "vllm_fixed",
    "vllm_fixed_old",
    "trtllm_fixed_one_gpu",
    "trtllm_fixed",
];

static VALUES: LazyLock<[f64; NAMES.len()]> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        constants: IndexMap<String, serde_json::Value>,
    }
    let file: File = super::parse(include_str!("../../catalog/memory.json"));
    NAMES.map(|name| file.constants[name].as_f64().expect("an embedded catalog is valid"))
});

impl Fitted {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    pub(crate) fn value(self) -> f64 {
        VALUES[self as usize]
    }
}
