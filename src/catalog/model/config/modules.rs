//! The parameters and the cache of each kind of module in a layer.

use super::architectures::Family;
use super::json::Section;
use crate::base::diagnostic::Diagnostic;
use crate::catalog::model::shape::{ByPart, Cache, CacheKind, Part};

pub(super) const EXPERTS: &[&str] = &["n_routed_experts", "num_experts", "num_local_experts"];

#[derive(Default)]
pub(super) struct Layer {
    pub(super) params: ByPart,
    pub(super) caches: Vec<Cache>,
}

impl Layer {
    fn keep(&mut self, kind: CacheKind, heads: f64, values: f64, tokens: i64) {
        self.caches.push(Cache { kind, layers: 1, heads: heads as i64, values: values as i64, tokens });
    }
}

/// Each method adds one module to a layer.
pub(super) struct Modules<'d> {
    pub(super) config: Section<'d>,
    pub(super) family: Family,
    pub(super) hidden: f64,
    pub(super) heads: i64,
}

type Added = Result<(), Diagnostic>;

impl Modules<'_> {
    fn size(&self, key: &str) -> Result<f64, Diagnostic> {
        Ok(self.config.size(&[key])? as f64)
    }

    fn size_or(&self, keys: &[&str], default: f64) -> Result<f64, Diagnostic> {
        Ok(self.config.optional(keys)?.map_or(default, |size| size as f64))
    }

    /// `window` is 0 for a layer that reads the whole context.
    pub(super) fn grouped_attention(&self, window: i64, layer: &mut Layer) -> Added {
        let mut heads = self.heads as f64;
        let mut kv_heads = self.size_or(&["num_key_value_heads"], heads)?;
        let mut key = self.size_or(&["head_dim", "attention_head_dim"], (self.hidden / heads).floor())?;
        let mut value = self.size_or(&["v_head_dim"], key)?;
        if window > 0 {
            heads = self.size_or(&["swa_num_attention_heads"], heads)?;
            kv_heads = self.size_or(&["swa_num_key_value_heads"], kv_heads)?;
            key = self.size_or(&["swa_head_dim"], key)?;
            value = self.size_or(&["swa_v_head_dim"], value)?;
        } else if self.family == Family::Gemma4 {
            kv_heads = self.size_or(&["num_global_key_value_heads"], kv_heads)?;
            key = self.size_or(&["global_head_dim"], key)?;
            value = key;
        }
        let is_gated = match self.config.switch("attn_output_gate")?.or(self.config.switch("attention_output_gate")?) {
            Some(stated) => stated,
            None => matches!(self.family, Family::DeltaDense | Family::DeltaExperts),
        };
        let reuses_keys = window == 0 && self.config.is_on("attention_k_eq_v")?;
        layer.params[Part::Query] = self.hidden * heads * (key + if is_gated { value } else { 0.0 });
        layer.params[Part::KeyValue] = self.hidden * kv_heads * (key + if reuses_keys { 0.0 } else { value });
        layer.params[Part::Output] = heads * value * self.hidden;
        layer.keep(CacheKind::Heads, kv_heads, key + value, window);
        Ok(())
    }

    /// MiniMax-M3's indexer, in the layers that have one.
    pub(super) fn grouped_indexer(&self, index: usize, layer: &mut Layer) -> Added {
        let Some(sparse) = self.config.section("sparse_attention_config")? else { return Ok(()) };
        let is_off = sparse.of_layer("sparse_attention_freq", index)?.is_some_and(|mark| *mark == 0);
        if sparse.is_on("use_sparse_attention")? && !is_off {
            let (heads, size) = (sparse.size(&["sparse_num_index_heads"])?, sparse.size(&["sparse_index_dim"])?);
            layer.params[Part::Indexer] = self.hidden * (heads + 1) as f64 * size as f64;
            layer.keep(CacheKind::HeadsIndex, 1.0, size as f64, 0);
        }
        Ok(())
    }

    pub(super) fn latent_attention(&self, layer: &mut Layer) -> Added {
        let (heads, latent) = (self.heads as f64, self.size("kv_lora_rank")?);
        let (plain, rotary) = (self.size("qk_nope_head_dim")?, self.size("qk_rope_head_dim")?);
        let (value, query_rank) = (self.size("v_head_dim")?, self.size_or(&["q_lora_rank"], 0.0)?);
        let query_input = if query_rank > 0.0 { query_rank } else { self.hidden };
        let gate = if self.config.is_on("mla_use_output_gate")? { self.hidden * heads * value } else { 0.0 };
        layer.params[Part::LatentDown] = self.hidden * (query_rank + latent + rotary);
        layer.params[Part::Query] = query_input * heads * (plain + rotary) + gate;
        layer.params[Part::LatentUp] = latent * heads * (plain + value);
        layer.params[Part::Output] = heads * value * self.hidden;
        layer.keep(CacheKind::Latent, 1.0, latent + rotary, 0);
        Ok(())
    }

    /// Engines keep index keys even for a layer that shares the indexer of an earlier one.
    pub(super) fn latent_indexer(&self, is_shared: bool, layer: &mut Layer) -> Added {
        let (heads, size) = (self.size("index_n_heads")?, self.size("index_head_dim")?);
        if !is_shared {
            layer.params[Part::Indexer] = self.size("q_lora_rank")? * heads * size + self.hidden * (size + heads);
        }
        layer.keep(CacheKind::LatentIndex, 1.0, size, 0);
        Ok(())
    }

    pub(super) fn compressed_attention(&self, index: usize, layer: &mut Layer) -> Added {
        const RATIOS: &str = "compress_ratios";
        let (size, query_rank) = (self.size("head_dim")?, self.size("q_lora_rank")?);
        let (width, output_rank) = (self.heads as f64 * size, self.size("o_lora_rank")?);
        layer.params[Part::LatentDown] = self.hidden * (query_rank + size);
        layer.params[Part::Query] = query_rank * width;
        layer.params[Part::Output] = output_rank * (width + self.size("o_groups")? * self.hidden);
        layer.keep(CacheKind::Compressed, 1.0, size, 0);

        let ratio = self.config.of_layer(RATIOS, index)?;
        let ratio = ratio.ok_or_else(|| self.config.fault(RATIOS, format!("the config has no `{RATIOS}`")))?;
        // A compressor projects a value and a gate, twice over where its blocks overlap.
        match ratio.as_i64() {
            Some(0) => {}
            Some(4) => {
                let (index_heads, index_size) = (self.size("index_n_heads")?, self.size("index_head_dim")?);
                layer.params[Part::Indexer] =
                    self.hidden * (4.0 * (size + index_size) + index_heads) + query_rank * index_heads * index_size;
                layer.keep(CacheKind::Compressed, 1.0, size, 4);
            }
            Some(128) => {
                layer.params[Part::Indexer] = self.hidden * 2.0 * size;
                layer.keep(CacheKind::Compressed, 1.0, size, 128);
            }
            _ => return Err(self.config.unknown_entry(RATIOS, ratio)),
        }
        Ok(())
    }

    pub(super) fn gated_delta_network(&self, layer: &mut Layer) -> Added {
        let (key, value) = (self.size("linear_key_head_dim")?, self.size("linear_value_head_dim")?);
        let (key_heads, heads) = (self.size("linear_num_key_heads")?, self.size("linear_num_value_heads")?);
        let convolved = 2.0 * key_heads * key + heads * value;
        layer.params[Part::Linear] = self.hidden * (convolved + 2.0 * heads * value + 2.0 * heads);
        layer.keep(CacheKind::LinearState, heads, key * value, 0);
        layer.keep(CacheKind::Convolution, convolved, self.size_or(&["linear_conv_kernel_dim"], 4.0)? - 1.0, 0);
        Ok(())
    }

    pub(super) fn kimi_delta_attention(&self, linear: Section, layer: &mut Layer) -> Added {
        let (heads, size) = (linear.size(&["num_heads"])? as f64, linear.size(&["head_dim"])? as f64);
        let (full_rank, low_rank) = (self.hidden * heads * size, size * (self.hidden + heads * size));
        let gate = if linear.is_on("use_full_rank_gate")? { full_rank } else { low_rank };
        layer.params[Part::Linear] = 4.0 * full_rank + low_rank + gate + self.hidden * heads;
        layer.keep(CacheKind::LinearState, heads, size * size, 0);
        let kernel = linear.optional(&["short_conv_kernel_size"])?.unwrap_or(4) as f64;
        layer.keep(CacheKind::Convolution, 3.0 * heads * size, kernel - 1.0, 0);
        Ok(())
    }

    pub(super) fn mamba(&self, layer: &mut Layer) -> Added {
        let (heads, size) = (self.size("mamba_num_heads")?, self.size("mamba_head_dim")?);
        let state = self.size("ssm_state_size")?;
        let convolved = heads * size + 2.0 * self.size("n_groups")? * state;
        layer.params[Part::Linear] = self.hidden * (convolved + 2.0 * heads * size + heads);
        layer.keep(CacheKind::MambaState, heads, size * state, 0);
        layer.keep(CacheKind::Convolution, convolved, self.size_or(&["conv_kernel"], 4.0)? - 1.0, 0);
        Ok(())
    }

    /// An MLP has a gate beside its two projections, except in Nemotron.
    fn matrices(&self) -> f64 {
        if self.family == Family::NemotronH { 2.0 } else { 3.0 }
    }

    pub(super) fn mlp(&self, layer: &mut Layer) -> Added {
        let size = match self.config.optional(&["dense_intermediate_size", "intermediate_size_mlp"])? {
            Some(size) => size as f64,
            None => self.size("intermediate_size")?,
        };
        layer.params[Part::Dense] = self.matrices() * self.hidden * size;
        Ok(())
    }

    pub(super) fn expert_size(&self) -> Result<i64, Diagnostic> {
        match self.family {
            Family::Mixtral | Family::Llama4 => self.config.size(&["intermediate_size"]),
            _ => self.config.size(&["moe_intermediate_size"]),
        }
    }

    pub(super) fn experts(&self, layer: &mut Layer) -> Added {
        const SHARED_SIZE: &[&str] = &[
            "shared_expert_intermediate_size",
            "moe_shared_expert_intermediate_size",
            "shared_intermediate_size",
            "share_expert_dim",
        ];
        let (count, size) = (self.config.size(EXPERTS)? as f64, self.expert_size()? as f64);
        let latent = self.size_or(&["moe_latent_size", "routed_expert_hidden_size"], 0.0)?;
        let input = if latent > 0.0 { latent } else { self.hidden };
        let implied = if self.family == Family::Llama4 { 1.0 } else { 0.0 };
        let shared = self.size_or(&["n_shared_experts", "num_shared_experts"], implied)?;
        layer.params[Part::Experts] = count * self.matrices() * input * size;
        layer.params[Part::SharedExperts] = self.matrices() * self.hidden * self.size_or(SHARED_SIZE, shared * size)?;
        layer.params[Part::Router] = self.hidden * (count + 2.0 * latent);
        Ok(())
    }
}
