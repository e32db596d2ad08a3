//! How vLLM shares out a GPU's memory, as read in 0.27.1.

use super::Vllm;
use crate::base::version::Version;
use crate::catalog::{CacheKind, Checkpoint, Fitted};
use crate::engine::memory::{
    Budget, CacheLayout, EngineMemory, FractionOf, GIB, Split, Windows, decimal, scaled_size, stated_fraction,
};
use crate::engine::{EngineChecks, Worker};

impl EngineMemory for Vllm {
    fn budget(&self, worker: &Worker, checkpoint: &Checkpoint, total: f64) -> Option<Budget> {
        let flags = &worker.flags;
        let default = if worker.is_before(Version::new(0, 19, 2)) { 0.9 } else { 0.92 };
        let fraction = stated_fraction(worker).unwrap_or(default);
        let step = scaled_size(worker, &["max-num-batched-tokens"]).unwrap_or(if total < 70.0 * GIB {
            2048.0
        } else {
            8192.0
        });
        let sharing_ranks = if checkpoint.shape.experts > 0 { worker.layout.dp } else { 1 };
        let unknown_pool = if checkpoint.shape.has(CacheKind::Compressed) {
            Some("vLLM's layout of this model's cache is not established")
        } else {
            flags.at(&["num-gpu-blocks-override"]).map(|_| "`num-gpu-blocks-override` replaces the pool")
        };
        Some(Budget {
            split: Split {
                redundant_experts: decimal(worker, &["eplb-config", "num_redundant_experts"]).unwrap_or(0.0),
                loads_vision: !flags.is_on("language-model-only"),
                ..Split::by_attention_rank(worker)
            },
            fraction,
            largest_fraction: fraction,
            fraction_of: FractionOf::Gpu,
            overhead: match (self.gpus_per_copy(worker), worker.is_before(Version::new(0, 12, 0))) {
                (1, false) => &[Fitted::VllmFixedOneGpu],
                (1, true) => &[Fitted::VllmFixedOneGpu, Fitted::VllmFixedOld],
                (_, false) => &[Fitted::VllmFixed],
                (_, true) => &[Fitted::VllmFixed, Fitted::VllmFixedOld],
            },
            batched_tokens: step * sharing_ranks as f64,
            cache: cache(worker, checkpoint),
            states: None,
            stated_bytes: scaled_size(worker, &["kv-cache-memory-bytes"]),
            most_bytes: None,
            most_tokens: None,
            unknown_pool,
        })
    }
}

fn cache(worker: &Worker, checkpoint: &Checkpoint) -> CacheLayout {
    let (flags, usual) = (&worker.flags, CacheLayout::usual(worker, checkpoint, false));
    let index = flags.text(&["attention-config", "indexer_kv_dtype"]);
    CacheLayout {
        packs_latent: usual.packs_latent || flags.text(&["kv-cache-dtype"]) == Some("fp8_ds_mla"),
        index_value: if index.is_some_and(|name| name.starts_with("fp8")) { 1.0 } else { 2.0 },
        state_value: if flags.text(&["mamba-ssm-cache-dtype"]).is_some_and(|name| name.ends_with("16")) {
            2.0
        } else {
            4.0
        },
        windows: if flags.is_on("disable-hybrid-kv-cache-manager") { Windows::Share(1.0) } else { Windows::PerRequest },
        ..usual
    }
}
