//! The weights on one GPU: each part of the model, over the GPUs that share it.

use crate::catalog::{ByPart, CacheKind, Checkpoint, Format, Part, Shape};
use crate::engine::Worker;

/// How many GPUs of a pipeline stage share each part.
pub(in crate::engine) struct Split {
    /// Also the embedding and a vision encoder.
    pub(in crate::engine) attention: f64,
    pub(in crate::engine) experts: f64,
    pub(in crate::engine) shared_experts: f64,
    pub(in crate::engine) dense: f64,
    pub(in crate::engine) head: f64,
    pub(in crate::engine) stages: f64,
    /// Further copies of experts in each layer, which balance the load.
    pub(in crate::engine) redundant_experts: f64,
    /// The format that the engine widens the experts to as it loads them.
    pub(in crate::engine) widened_experts: Option<Format>,
    pub(in crate::engine) loads_vision: bool,
    /// The MTP layer is loaded as a model, with an embedding and a head of its own.
    pub(in crate::engine) mtp_is_a_model: bool,
}

impl Split {
    /// Experts go over the whole stage, and all else over the GPUs of one attention rank.
    pub(in crate::engine) fn by_attention_rank(worker: &Worker) -> Self {
        let attention = worker.engine.attention_tp(worker) as f64;
        Self {
            attention,
            experts: worker.layout.tp as f64 * worker.layout.pcp as f64,
            shared_experts: attention,
            dense: attention,
            head: attention,
            stages: worker.layout.pp as f64,
            redundant_experts: 0.0,
            widened_experts: None,
            loads_vision: true,
            mtp_is_a_model: false,
        }
    }

    /// The bytes of each part on the fullest GPU.
    pub(super) fn parts(&self, shape: &Shape, widths: &ByPart) -> ByPart {
        let mut parts = ByPart::from_fn(|part| shape.params[part] * self.bytes_per_param(part, shape, widths[part]));
        for part in Part::ALL {
            match part {
                // The first stage holds these, and the last one the head, which is as large.
                Part::Embedding | Part::Vision => {}
                Part::Head if self.stages > 1.0 => parts[part] = 0.0,
                _ => parts[part] /= self.stages,
            }
        }
        parts
    }

    pub(super) fn mtp(&self, Checkpoint { shape, storage, .. }: &Checkpoint) -> f64 {
        let bytes = ByPart::from_fn(|part| {
            let is_vocabulary = matches!(part, Part::Embedding | Part::Head) && self.mtp_is_a_model;
            let params = if is_vocabulary { shape.params[part] } else { shape.mtp_params[part] };
            let width = if part == shape.main_part() { storage.mtp_width } else { storage.widths[part] };
            params * self.bytes_per_param(part, shape, width)
        });
        bytes.sum()
    }

    /// What one parameter of the model puts on each GPU of its stage.
    fn bytes_per_param(&self, part: Part, shape: &Shape, width: f64) -> f64 {
        match part {
            Part::Experts => {
                let copies = 1.0 + self.redundant_experts / shape.experts.max(1) as f64;
                copies * width.max(self.widened_experts.map_or(0.0, Format::bytes)) / self.experts
            }
            Part::SharedExperts => width / self.shared_experts,
            Part::Dense => width / self.dense,
            Part::Head => width / self.head,
            Part::KeyValue => {
                let heads = shape.caches.iter().filter(|cache| cache.kind == CacheKind::Heads).map(|cache| cache.heads);
                width / self.attention.min(heads.max().unwrap_or(1) as f64)
            }
            // Engines keep this projection a second time, rearranged for decoding.
            Part::LatentUp => 2.0 * width / self.attention,
            Part::Vision if !self.loads_vision => 0.0,
            Part::Query | Part::Output | Part::Linear | Part::Embedding | Part::Vision => width / self.attention,
            Part::LatentDown | Part::Indexer | Part::Router => width,
        }
    }
}
