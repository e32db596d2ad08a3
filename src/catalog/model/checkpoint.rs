//! One checkpoint of a model: its shape, and how wide each part of it is stored.

use serde::{Deserialize, Serialize};

use super::shape::{ByPart, CacheKind, Part, Shape};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};

/// A number format of weights.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Bf16,
    Fp8,
    Mxfp8,
    Int8,
    Nvfp4,
    Mxfp4,
    Int4,
}

impl Format {
    pub(crate) const ALL: [Format; 7] =
        [Self::Bf16, Self::Fp8, Self::Mxfp8, Self::Int8, Self::Nvfp4, Self::Mxfp4, Self::Int4];

    pub(crate) fn name(self) -> &'static str {
        ["bf16", "fp8", "mxfp8", "int8", "nvfp4", "mxfp4", "int4"][self as usize]
    }

    /// As recipes label a checkpoint.
    pub(crate) fn precision(self) -> &'static str {
        match self {
            Self::Nvfp4 | Self::Mxfp4 => "fp4",
            Self::Mxfp8 => "fp8",
            other => other.name(),
        }
    }

    pub(crate) fn bits(self) -> u32 {
        [16, 8, 8, 8, 4, 4, 4][self as usize]
    }

    /// The bytes of one parameter, with its share of the scales.
    pub(crate) fn bytes(self) -> f64 {
        [2.0, 1.0, 33.0 / 32.0, 1.0, 9.0 / 16.0, 17.0 / 32.0, 9.0 / 16.0][self as usize]
    }

    /// The narrowest format that a text names. A bare `fp4` stands for `plain_fp4`.
    pub(crate) fn named_in(text: &str, plain_fp4: Format) -> Option<Format> {
        let text = Text::from(text).to_ascii_lowercase();
        let words = [
            ("nvfp4", Self::Nvfp4),
            ("mxfp4", Self::Mxfp4),
            ("fp4", plain_fp4),
            ("int4", Self::Int4),
            ("w4a", Self::Int4),
            ("awq", Self::Int4),
            ("gptq", Self::Int4),
            ("mxfp8", Self::Mxfp8),
            ("fp8", Self::Fp8),
            ("int8", Self::Int8),
            ("w8a", Self::Int8),
            ("bf16", Self::Bf16),
            ("fp16", Self::Bf16),
        ];
        words.into_iter().find(|(word, _)| text.contains(word)).map(|(_, format)| format)
    }
}

/// How a checkpoint stores a shape.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Storage {
    /// The format of the experts, or of a dense model's MLP.
    pub(crate) format: Format,
    /// The mean bytes of a parameter.
    pub(crate) widths: ByPart,
    /// The same for the experts or the MLP of the MTP layer, which quantisers often leave out.
    pub(crate) mtp_width: f64,
    pub(crate) fp8_block: Option<i64>,
    /// It asks for a KV cache in FP8.
    pub(crate) fp8_cache: bool,
    /// The method of the draft model that it holds, or `none`.
    pub(crate) bundled_draft: Option<String>,
}

impl Storage {
    /// What a checkpoint in this format usually is, for one whose config is not at hand. `known` is another
    /// checkpoint of the model.
    pub(super) fn usual(format: Format, shape: &Shape, known: &Storage) -> Self {
        let is_four_bit_moe = format.bits() == 4 && shape.experts > 0;
        let widths = ByPart::from_fn(|part| match part {
            _ if !part.is_usually_quantized() => Format::Bf16.bytes(),
            Part::Experts | Part::SharedExperts => format.bytes(),
            // DeepSeek-V4 is the one family whose four-bit checkpoints keep the rest in FP8.
            _ if is_four_bit_moe && shape.has(CacheKind::Compressed) => known.widths[part],
            _ if is_four_bit_moe => Format::Bf16.bytes(),
            _ => format.bytes(),
        });
        Self {
            format,
            widths,
            mtp_width: if format.bits() == 4 { known.mtp_width } else { format.bytes() },
            fp8_block: None,
            fp8_cache: false,
            bundled_draft: known.bundled_draft.clone(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub(crate) repo: Option<&'static str>,
    pub(crate) shape: Shape,
    pub(crate) storage: Storage,
    /// No config of this very checkpoint told its widths.
    pub(crate) is_assumed: bool,
    /// Under the names of [`Model::FIELDS`](super::Model::FIELDS).
    pub(crate) facts: Map,
}

impl Checkpoint {
    /// The facts get `span` as their place.
    pub(super) fn new(shape: Shape, storage: Storage, span: Span) -> Self {
        let attention_params: f64 = Part::ATTENTION.iter().map(|part| shape.params[*part]).sum();
        let count = |count: Option<i64>| count.map(Value::Int);
        let facts = [
            ("architecture", Some(shape.architecture.as_str().into())),
            ("params", count(Some(shape.params.sum() as i64))),
            ("attention-params", count(Some(attention_params as i64))),
            ("layers", count(Some(shape.layers))),
            ("hidden-size", count(Some(shape.hidden_size))),
            ("attention", Some(shape.attention().into())),
            ("sparse-attention", Some(shape.has(CacheKind::LatentIndex).into())),
            ("attention-heads", count(Some(shape.heads))),
            ("kv-heads", count(shape.kv_heads)),
            ("routed-experts", count(Some(shape.experts))),
            ("expert-size", count(shape.expert_size)),
            ("native-mtp-layers", count(shape.mtp_layers)),
            ("bundled-draft", storage.bundled_draft.as_deref().map(Value::from)),
            ("max-context", count(shape.max_context)),
            ("quantization", Some(storage.format.name().into())),
            ("fp8-block", count(storage.fp8_block)),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| {
            Some(Entry { key: name.into(), key_span: span, node: Node::derived(value?, span) })
        });
        Self { repo: None, facts: facts.collect(), shape, storage, is_assumed: false }
    }

    /// The same model as it is usually stored in another format.
    pub(super) fn converted(&self, format: Format) -> Checkpoint {
        let storage = Storage::usual(format, &self.shape, &self.storage);
        Checkpoint { is_assumed: true, ..Checkpoint::new(self.shape.clone(), storage, Span::default()) }
    }

    /// The bytes of one copy.
    pub(crate) fn bytes(&self) -> f64 {
        ByPart::from_fn(|part| self.shape.params[part] * self.storage.widths[part]).sum()
    }
}
