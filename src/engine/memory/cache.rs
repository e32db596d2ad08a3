//! What a token and a request take on one GPU.

use super::Split;
use crate::catalog::{Cache, CacheKind, Checkpoint, Shape};
use crate::engine::{Knob, Method, Speculative, Worker};

/// FlashMLA's entry for a token in FP8, which keeps the rotary part at 16 bits and adds scales.
const PACKED_LATENT: f64 = 656.0 / 576.0;
/// The scale beside each index key.
const INDEX_SCALE: f64 = 4.0;
/// DeepSeek-V4's entry, its index key, and what its compressors keep for each token of the window or each request.
const COMPRESSED_ENTRY: f64 = 584.0;
const COMPRESSED_INDEX: f64 = 132.0;
const COMPRESSOR_4: f64 = 640.0;
const COMPRESSOR_128: f64 = 512.0 * 1024.0;

/// How an engine lays out its cache.
pub(in crate::engine) struct CacheLayout {
    /// The bytes of a cached value.
    pub(in crate::engine) value: f64,
    /// Sparse attention in FP8 runs on FlashMLA's kernels.
    pub(in crate::engine) packs_latent: bool,
    /// The bytes of a value of MiniMax's index.
    pub(in crate::engine) index_value: f64,
    /// The bytes of a value of a recurrent state.
    pub(in crate::engine) state_value: f64,
    pub(in crate::engine) windows: Windows,
    /// The state of DeepSeek-V4's 128-fold compressors is kept for each token of the window.
    pub(in crate::engine) compressor_per_token: bool,
    /// The GPUs that share the tokens of one request.
    pub(in crate::engine) context_split: f64,
}

/// What layers with a sliding window get.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Windows {
    /// A request holds only its window in them.
    PerRequest,
    /// They have this many slots for each token of the pool.
    Share(f64),
}

/// States that the engine sets aside before it sizes the pool. Counts are for one rank.
#[derive(Clone, Copy)]
pub(in crate::engine) enum ReservedStates {
    Counted {
        states: f64,
        requests: f64,
    },
    /// A share of the room, of which each request needs this many states.
    Share {
        share: f64,
        each: f64,
    },
}

#[derive(Default)]
pub(super) struct CacheSizes {
    /// The bytes of a token in the layers that keep every token.
    whole: f64,
    /// The same in the layers that keep only `window` tokens.
    windowed: f64,
    window: f64,
    pub(super) state: f64,
}

impl CacheSizes {
    pub(super) fn token(&self) -> f64 {
        self.whole + self.windowed
    }

    pub(super) fn request(&self, length: f64) -> f64 {
        self.whole * length + self.windowed * length.min(self.window)
    }
}

impl ReservedStates {
    /// The bytes that they take, and the requests that they serve.
    pub(super) fn reserve(self, room: f64, state: f64) -> (f64, f64) {
        match self {
            Self::Counted { states, requests } => (states * state, requests),
            Self::Share { share, each } => (share * room.max(0.0), share * room.max(0.0) / (each * state)),
        }
    }
}

impl CacheLayout {
    /// What the engines have in common. `default_is_fp8` is for a worker that states no type.
    pub(in crate::engine) fn usual(worker: &Worker, checkpoint: &Checkpoint, default_is_fp8: bool) -> Self {
        let stated = worker.knob(Knob::CacheType).find_map(|entry| entry.node.as_str()).filter(|name| *name != "auto");
        let value = match stated {
            Some(name) if name.contains("fp4") => 9.0 / 16.0,
            Some(name) if name.contains('8') => 1.0,
            None if default_is_fp8 || checkpoint.storage.fp8_cache => 1.0,
            _ => 2.0,
        };
        Self {
            value,
            packs_latent: generation(worker) == "hopper",
            index_value: 2.0,
            state_value: 4.0,
            windows: Windows::PerRequest,
            compressor_per_token: false,
            context_split: worker.layout.dcp as f64 * worker.layout.pcp as f64,
        }
    }

    pub(super) fn sizes(&self, shape: &Shape, split: &Split, speculation: Option<&Speculative>) -> CacheSizes {
        let drafts = speculation.is_some_and(|speculation| speculation.method != Method::Ngram);
        let is_packed = self.packs_latent && self.value == 1.0 && shape.has(CacheKind::LatentIndex);
        let share = if let Windows::Share(share) = self.windows { share } else { 1.0 };
        let (mut sizes, mut token_layers) = (CacheSizes::default(), 0.0);
        for &Cache { kind, layers, heads, values, tokens } in &shape.caches {
            let layers = layers as f64 / split.stages;
            let values = layers * (heads as f64 / split.attention).max(1.0) * values as f64;
            let compressors = if drafts { 2.0 * layers } else { layers };
            match (kind, tokens) {
                (CacheKind::Heads, 0) => sizes.whole += values * self.value,
                (CacheKind::Heads, _) if matches!(self.windows, Windows::Share(_)) => {
                    sizes.whole += share * values * self.value
                }
                (CacheKind::Heads, _) => {
                    sizes.windowed += values * self.value;
                    sizes.window = tokens as f64;
                }
                (CacheKind::Latent, _) => sizes.whole += values * if is_packed { PACKED_LATENT } else { self.value },
                (CacheKind::LatentIndex, _) => sizes.whole += values + layers * INDEX_SCALE,
                (CacheKind::HeadsIndex, _) => sizes.whole += values * self.index_value,
                (CacheKind::Compressed, 0) => sizes.whole += share * layers * COMPRESSED_ENTRY,
                (CacheKind::Compressed, 4) => {
                    sizes.whole += layers * (COMPRESSED_ENTRY + COMPRESSED_INDEX) / 4.0;
                    sizes.whole += share * compressors * COMPRESSOR_4;
                }
                (CacheKind::Compressed, _) => {
                    sizes.whole += layers * COMPRESSED_ENTRY / 128.0;
                    match self.compressor_per_token {
                        true => sizes.whole += share * compressors * COMPRESSOR_128 / 128.0,
                        false => sizes.state += compressors * COMPRESSOR_128,
                    }
                }
                (CacheKind::LinearState | CacheKind::MambaState, _) => sizes.state += values * self.state_value,
                (CacheKind::Convolution, _) => sizes.state += values * 2.0,
            }
            if matches!((kind, tokens), (CacheKind::Heads | CacheKind::Latent, _) | (CacheKind::Compressed, 0)) {
                token_layers += layers * split.stages;
            }
        }
        // A draft has a layer of its own.
        let with_draft = if drafts && token_layers > 0.0 { 1.0 + 1.0 / token_layers } else { 1.0 };
        sizes.whole *= with_draft / self.context_split;
        sizes.windowed *= with_draft / self.context_split;
        sizes
    }
}

pub(in crate::engine) fn generation(worker: &Worker) -> &str {
    worker.setup.hardware.as_ref().and_then(|hardware| hardware.get("generation")?.as_str()).unwrap_or_default()
}
