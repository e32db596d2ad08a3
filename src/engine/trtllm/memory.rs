//! How TensorRT-LLM shares out a GPU's memory, from parts of its source and from its logs.

use super::Trtllm;
use crate::catalog::{CacheKind, Checkpoint, Fitted};
use crate::engine::Worker;
use crate::engine::memory::{Budget, CacheLayout, EngineMemory, FractionOf, Split, Windows, decimal, stated_fraction};

const CACHE: &str = "kv_cache_config";

impl EngineMemory for Trtllm {
    fn budget(&self, worker: &Worker, checkpoint: &Checkpoint, _: f64) -> Option<Budget> {
        let (flags, shape) = (&worker.flags, &checkpoint.shape);
        let slots = decimal(worker, &["moe_config", "load_balancer", "num_slots"]).unwrap_or(0.0);
        let fraction = stated_fraction(worker).unwrap_or(0.9);
        let is_narrow_state = flags.text(&[CACHE, "mamba_ssm_cache_dtype"]).is_some_and(|name| name.ends_with("16"));
        let sharing_ranks = if shape.experts > 0 { worker.layout.dp } else { 1 };
        Some(Budget {
            split: Split {
                redundant_experts: (slots - shape.experts as f64).max(0.0),
                ..Split::by_attention_rank(worker)
            },
            fraction,
            largest_fraction: fraction,
            fraction_of: FractionOf::FreeAtPeak,
            overhead: if worker.layout.gpus == 1 { &[Fitted::TrtllmFixedOneGpu] } else { &[Fitted::TrtllmFixed] },
            batched_tokens: decimal(worker, &["max_num_tokens"]).unwrap_or(8192.0) * sharing_ranks as f64,
            cache: CacheLayout {
                packs_latent: false,
                state_value: if is_narrow_state { 2.0 } else { 4.0 },
                windows: match flags.at(&[CACHE, "max_attention_window"]) {
                    Some(_) => Windows::PerRequest,
                    None => Windows::Share(1.0),
                },
                ..CacheLayout::usual(worker, checkpoint, false)
            },
            states: None,
            stated_bytes: None,
            most_bytes: decimal(worker, &[CACHE, "max_gpu_total_bytes"]),
            most_tokens: decimal(worker, &[CACHE, "max_tokens"]),
            unknown_pool: shape
                .has(CacheKind::Compressed)
                .then_some("TensorRT-LLM's layout of this model's cache is not established"),
        })
    }
}
