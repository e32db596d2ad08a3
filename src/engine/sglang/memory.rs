//! How SGLang shares out a GPU's memory, as read in 0.5.17.

use super::{ALL_TO_ALL, Sglang};
use crate::base::version::Version;
use crate::catalog::{CacheKind, Checkpoint, Fitted, Format, Hardware};
use crate::engine::memory::{
    Budget, CacheLayout, EngineMemory, FractionOf, GIB, ReservedStates, Split, Windows, decimal, generation,
    scaled_size, stated_fraction,
};
use crate::engine::{Cap, EngineChecks, Knob, RoleKind, Worker, largest};

const MIB: f64 = GIB / 1024.0;
/// The request cap that DeepSeek-V4 gets if none is stated.
const COMPRESSED_CAP: i64 = 256;

impl EngineMemory for Sglang {
    fn budget(&self, worker: &Worker, checkpoint: &Checkpoint, total: f64) -> Option<Budget> {
        let is_amd = worker.setup.hardware.as_ref().is_some_and(Hardware::is_amd);
        let stated = stated_fraction(worker);
        Some(Budget {
            split: split(worker),
            fraction: stated.unwrap_or_else(|| default_fraction(worker, total)),
            largest_fraction: stated.unwrap_or(1.0),
            fraction_of: FractionOf::FreeAtStart,
            overhead: match self.gpus_per_copy(worker) {
                1 => &[Fitted::SglangStartOneGpu],
                _ if is_amd => &[Fitted::SglangStartAmd],
                _ => &[Fitted::SglangStart],
            },
            batched_tokens: 0.0,
            cache: cache(worker, checkpoint),
            states: Some(states(worker, checkpoint)),
            stated_bytes: None,
            most_bytes: None,
            most_tokens: scaled_size(worker, &["max-total-tokens"]),
            unknown_pool: worker.flags.is_on("enable-hisparse").then_some("HiSparse keeps the KV cache on the host"),
        })
    }
}

fn split(worker: &Worker) -> Split {
    let (flags, tp, usual) = (&worker.flags, worker.layout.tp as f64, Split::by_attention_rank(worker));
    let has_all_to_all = flags.text(ALL_TO_ALL).is_some_and(|backend| backend != "none");
    let is_set = |name| worker.variable(name).is_some_and(|entry| ["1", "true"].contains(&&*entry.node.to_text()));
    Split {
        experts: (tp / flags.size("moe-dp-size") as f64).max(1.0),
        shared_experts: if has_all_to_all { 1.0 } else { tp },
        dense: decimal(worker, &["moe-dense-tp-size"]).unwrap_or(tp),
        head: if flags.is_on("enable-dp-lm-head") { usual.attention } else { tp },
        redundant_experts: decimal(worker, &["ep-num-redundant-experts"]).unwrap_or(0.0),
        widened_experts: is_set("SGLANG_DSV4_FP4_DEQUANT").then_some(Format::Fp8),
        loads_vision: !flags.is_on("language-only") && !flags.is_on("language-model-only"),
        mtp_is_a_model: true,
        ..usual
    }
}

fn cache(worker: &Worker, checkpoint: &Checkpoint) -> CacheLayout {
    let (flags, shape) = (&worker.flags, &checkpoint.shape);
    let is_sparse = shape.has(CacheKind::LatentIndex);
    let usual = CacheLayout::usual(worker, checkpoint, is_sparse && generation(worker) == "blackwell");
    let backend = || flags.text(&["dsa-decode-backend"]).or_else(|| flags.text(&["nsa-decode-backend"]));
    let default_share = if shape.has(CacheKind::Compressed) { 0.1 } else { 0.8 };
    let share = match flags.is_on("disable-hybrid-swa-memory") {
        true => 1.0,
        false => decimal(worker, &["swa-full-tokens-ratio"]).unwrap_or(default_share),
    };
    CacheLayout {
        packs_latent: backend().map_or(usual.packs_latent, |name| !["trtllm", "tilelang", "aiter"].contains(&name)),
        state_value: if flags.text(&["mamba-ssm-dtype"]).is_some_and(|name| name.ends_with("16")) { 2.0 } else { 4.0 },
        windows: Windows::Share(share),
        compressor_per_token: worker.is_before(Version::new(0, 5, 14)),
        ..usual
    }
}

fn states(worker: &Worker, checkpoint: &Checkpoint) -> ReservedStates {
    let (flags, ranks) = (&worker.flags, super::checks::ranks(worker));
    let stated_cap = worker.cap(Cap::Batch).map(|(_, cap)| cap);
    if checkpoint.shape.has(CacheKind::Compressed) {
        // These states follow the cap, and so do not limit it.
        let states = (stated_cap.unwrap_or(COMPRESSED_CAP) / ranks) as f64;
        return ReservedStates::Counted { states, requests: f64::INFINITY };
    }
    let cap = stated_cap.or_else(|| Sglang.implied_cap(worker)).map(|cap| (cap / ranks).max(1) as f64);
    let replays = flags.is_on("enable-linear-replayssm-spec") || flags.is_on("enable-gdn-replayssm-spec");
    let drafted = if worker.speculation.is_some() && !replays { worker.step_tokens() as f64 } else { 0.0 };
    let slots = slots_of_a_request(worker);
    match (worker.count(&["max-mamba-cache-size"]), cap) {
        (Some((_, stated)), _) => {
            let states = (stated / ranks) as f64;
            let requests = (states / slots).floor();
            ReservedStates::Counted { states: states + drafted * cap.unwrap_or(requests).min(requests), requests }
        }
        (None, Some(cap)) if slots == 1.0 => ReservedStates::Counted { states: cap * (1.0 + drafted), requests: cap },
        _ => {
            let ratio = decimal(worker, &["mamba-full-memory-ratio"]).unwrap_or(0.9);
            ReservedStates::Share { share: ratio / (1.0 + ratio), each: slots + drafted }
        }
    }
}

/// The radix cache keeps further states for each request, and its extra buffer more still.
fn slots_of_a_request(worker: &Worker) -> f64 {
    let flags = &worker.flags;
    let decodes_without = worker.kind == RoleKind::Decode && !flags.is_on("disaggregation-decode-enable-radix-cache");
    let strategy = flags.text(&["mamba-radix-cache-strategy"]).or_else(|| flags.text(&["mamba-scheduler-strategy"]));
    match strategy {
        _ if decodes_without || flags.is_on("disable-radix-cache") => 1.0,
        Some("no_buffer") => 3.0,
        Some("extra_buffer_lazy") => 4.0,
        Some("extra_buffer") => 5.0,
        _ if worker.is_before(Version::new(0, 5, 14)) => 3.0,
        _ => 5.0,
    }
}

/// The engine leaves room for a prefill chunk and for its graphs. The defaults of both go by the GPU's size.
fn default_fraction(worker: &Worker, total: f64) -> f64 {
    let layout = &worker.layout;
    let (chunk, graph) = match (total / GIB, layout.tp < 4) {
        (..35.0, is_narrow) => (2048.0, if is_narrow { 24.0 } else { 80.0 }),
        (..60.0, is_narrow) => (4096.0, if is_narrow { 32.0 } else { 160.0 }),
        (..160.0, is_narrow) => (8192.0, if is_narrow { 256.0 } else { 512.0 }),
        _ => (16384.0, 512.0),
    };
    let graph =
        worker.knob(Knob::CaptureSizes).find_map(|entry| largest(&entry.node)).map_or(graph, |size| size as f64);
    let tokens = match worker.kind {
        RoleKind::Decode => worker.cap(Cap::Batch).map_or(graph, |(_, cap)| cap as f64) * worker.step_tokens() as f64,
        _ => decimal(worker, &["chunked-prefill-size"]).unwrap_or(chunk),
    };
    let mut reserved = 512.0 + 1.5 * tokens.max(2048.0) + 128.0 * layout.tp as f64 * layout.pp as f64;
    if worker.generates() {
        let per_rank = if graph > 300.0 { 4.5 } else { 3.0 };
        reserved += graph * (2.0 + if layout.dp_attention { per_rank * layout.dp as f64 } else { 0.0 });
    }
    let reserved = if total > 60.0 * GIB { (reserved * MIB).max(10.0 * GIB) } else { reserved * MIB };
    (1.0 - reserved / total).max(0.0)
}
