//! What a model's config says of its size: its parameters by part, and what it keeps for each token and request.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// Parameters that checkpoints quantise together, and that engines split over GPUs in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Experts,
    SharedExperts,
    /// The MLP of a layer without experts.
    Dense,
    Query,
    KeyValue,
    Output,
    /// The projections of latent attention into its small spaces.
    LatentDown,
    /// The projection from the latent cache to keys and values.
    LatentUp,
    /// What picks or compresses the tokens that sparse attention reads.
    Indexer,
    /// Linear attention and Mamba layers.
    Linear,
    /// The routers, and the projections around experts that work in a smaller space.
    Router,
    Embedding,
    Head,
    Vision,
}

impl Part {
    pub(crate) const ALL: [Part; 14] = {
        use Part::*;
        [
            Experts,
            SharedExperts,
            Dense,
            Query,
            KeyValue,
            Output,
            LatentDown,
            LatentUp,
            Indexer,
            Linear,
            Router,
            Embedding,
            Head,
            Vision,
        ]
    };

    pub(crate) const ATTENTION: &[Part] = {
        use Part::*;
        &[Query, KeyValue, Output, LatentDown, LatentUp, Indexer, Linear]
    };

    /// False for the parts that a quantised checkpoint keeps at 16 bits unless it lists them.
    pub(crate) fn is_usually_quantized(self) -> bool {
        !matches!(self, Self::Router | Self::Embedding | Self::Head | Self::Vision)
    }
}

/// A number for each part, in the order of [`Part::ALL`].
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(crate) struct ByPart([f64; Part::ALL.len()]);

impl ByPart {
    pub(crate) fn from_fn(value: impl FnMut(Part) -> f64) -> Self {
        Self(Part::ALL.map(value))
    }

    pub(crate) fn sum(&self) -> f64 {
        self.0.iter().sum()
    }
}

impl Index<Part> for ByPart {
    type Output = f64;

    fn index(&self, part: Part) -> &f64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for ByPart {
    fn index_mut(&mut self, part: Part) -> &mut f64 {
        &mut self.0[part as usize]
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Shape {
    pub(crate) architecture: String,
    pub(crate) layers: i64,
    pub(crate) hidden_size: i64,
    pub(crate) heads: i64,
    /// `None` for latent attention.
    pub(crate) kv_heads: Option<i64>,
    pub(crate) experts: i64,
    pub(crate) expert_size: Option<i64>,
    /// `None` where checkpoints hold such layers without declaring them.
    pub(crate) mtp_layers: Option<i64>,
    pub(crate) max_context: Option<i64>,
    /// Without the MTP layers, norms and biases.
    pub(crate) params: ByPart,
    /// The parameters of one MTP layer.
    pub(crate) mtp_params: ByPart,
    pub(crate) caches: Vec<Cache>,
}

/// What some layers keep between steps.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Cache {
    pub(crate) kind: CacheKind,
    pub(crate) layers: i64,
    /// The heads that GPUs can share out.
    pub(crate) heads: i64,
    /// The values of one head in one layer: for each token, or for each request if this is a state.
    pub(crate) values: i64,
    /// The tokens that the layers look back, or that they compress into one. 0 for neither.
    pub(crate) tokens: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CacheKind {
    /// Keys and values for each KV head.
    Heads,
    /// One latent vector for all heads.
    Latent,
    /// The keys of the indexer that goes with latent attention, in FP8.
    LatentIndex,
    /// The keys of the indexer that goes with grouped heads.
    HeadsIndex,
    /// DeepSeek-V4's entries: those of a window if `tokens` is 0, else those that stand for that many tokens.
    Compressed,
    LinearState,
    MambaState,
    /// The last inputs of the convolution before either state.
    Convolution,
}

impl Shape {
    pub(crate) fn has(&self, kind: CacheKind) -> bool {
        self.caches.iter().any(|cache| cache.kind == kind)
    }

    /// The value of the fact `attention`.
    pub(super) fn attention(&self) -> &'static str {
        use CacheKind::*;
        match (self.has(Latent), self.has(LinearState)) {
            (true, true) => "hybrid_linear_mla",
            (true, false) => "mla",
            (false, true) => "hybrid_linear_gqa",
            _ if self.has(MambaState) => "hybrid_mamba_gqa",
            _ if self.has(Compressed) => "compressed_mqa",
            _ => "gqa",
        }
    }

    /// The part whose format gives a checkpoint its name.
    pub(crate) fn main_part(&self) -> Part {
        if self.experts > 0 { Part::Experts } else { Part::Dense }
    }
}
