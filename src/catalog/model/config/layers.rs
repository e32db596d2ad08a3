//! Counts a model layer by layer: which modules each has, and the sum of them all.

use serde_json::Value;

use super::architectures::{self, Family};
use super::json::Section;
use super::modules::{EXPERTS, Layer, Modules};
use crate::base::diagnostic::Diagnostic;
use crate::catalog::model::shape::{ByPart, Cache, CacheKind, Part, Shape};

const MOST_LAYERS: usize = 4096;

pub(super) struct Counted {
    pub(super) shape: Shape,
    /// The parameters of each layer, since a checkpoint may quantise only some.
    pub(super) layers: Vec<ByPart>,
}

pub(super) fn count(root: Section) -> Result<Counted, Diagnostic> {
    let text = root.section("text_config")?.unwrap_or(root);
    let (architecture, family) = architectures::identify(root, text)?;
    let (hidden_size, heads) = (text.size(&["hidden_size"])?, text.size(&["num_attention_heads"])?);
    let modules = Modules { config: text, family, hidden: hidden_size as f64, heads };
    let layers = match family {
        Family::NemotronH => single_module_layers(&modules)?,
        _ => (0..layer_count(text)?).map(|index| layer(&modules, index)).collect::<Result<_, _>>()?,
    };

    let mut params = ByPart::from_fn(|part| layers.iter().map(|layer| layer.params[part]).sum());
    params[Part::Embedding] = text.size(&["vocab_size"])? as f64 * modules.hidden;
    let is_tied = text.switch("tie_word_embeddings")?.or(root.switch("tie_word_embeddings")?);
    params[Part::Head] = if is_tied.unwrap_or(family == Family::Gemma4) { 0.0 } else { params[Part::Embedding] };
    params[Part::Vision] = root.section("vision_config")?.map_or(Ok(0.0), vision_params)?;
    if params.sum() > 1e15 {
        return Err(text.fault("hidden_size", "these sizes make over 10^15 parameters, so one of them is wrong"));
    }

    let mut caches: Vec<Cache> = Vec::new();
    for cache in layers.iter().flat_map(|layer| &layer.caches) {
        match caches.iter_mut().find(|known| Cache { layers: 1, ..**known } == *cache) {
            Some(known) => known.layers += 1,
            None => caches.push(*cache),
        }
    }
    let has_experts = params[Part::Experts] > 0.0;
    let is_latent = caches.iter().any(|cache| cache.kind == CacheKind::Latent);
    let mtp_layers = text.count(&["num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules"])?;
    let shape = Shape {
        architecture: architecture.into(),
        layers: layers.len() as i64,
        hidden_size,
        heads,
        kv_heads: (!is_latent).then_some(text.optional(&["num_key_value_heads"])?.unwrap_or(heads)),
        experts: if has_experts { text.size(EXPERTS)? } else { 0 },
        expert_size: has_experts.then(|| modules.expert_size()).transpose()?,
        mtp_layers: mtp_layers.or((!architectures::UNDECLARED_MTP.contains(&architecture)).then_some(0)),
        max_context: text.optional(&["max_position_embeddings"])?,
        params,
        mtp_params: mtp_params(&layers, modules.hidden),
        caches,
    };
    Ok(Counted { shape, layers: layers.into_iter().map(|layer| layer.params).collect() })
}

fn layer_count(config: Section) -> Result<usize, Diagnostic> {
    const KEY: &str = "num_hidden_layers";
    match config.size(&[KEY])? as usize {
        count @ ..=MOST_LAYERS => Ok(count),
        _ => Err(config.fault(KEY, format!("`{KEY}` cannot be more than {MOST_LAYERS}"))),
    }
}

/// A layer of attention and then an MLP or experts.
fn layer(modules: &Modules, index: usize) -> Result<Layer, Diagnostic> {
    let (config, mut layer) = (modules.config, Layer::default());
    match modules.family {
        Family::Latent => modules.latent_attention(&mut layer)?,
        Family::SparseLatent => {
            modules.latent_attention(&mut layer)?;
            let is_shared = config.of_layer("indexer_types", index)?.is_some_and(|kind| kind == "shared");
            modules.latent_indexer(is_shared, &mut layer)?;
        }
        Family::KimiLinear => {
            const KEY: &str = "linear_attn_config";
            let linear = config.section(KEY)?.ok_or_else(|| config.fault(KEY, format!("the config has no `{KEY}`")))?;
            // This list counts from 1.
            match linear.list("kda_layers")?.unwrap_or_default().contains(&Value::from(index + 1)) {
                true => modules.kimi_delta_attention(linear, &mut layer)?,
                false => modules.latent_attention(&mut layer)?,
            }
        }
        Family::DeepseekV4 => modules.compressed_attention(index, &mut layer)?,
        _ => match reach_of(modules, index)? {
            Reach::State => modules.gated_delta_network(&mut layer)?,
            Reach::Window(tokens) => modules.grouped_attention(tokens, &mut layer)?,
            Reach::Whole => {
                modules.grouped_attention(0, &mut layer)?;
                modules.grouped_indexer(index, &mut layer)?;
            }
        },
    }
    let has_experts = has_experts(modules, index)?;
    if has_experts {
        modules.experts(&mut layer)?;
    }
    // Gemma runs its MLP beside the experts.
    if !has_experts || modules.family == Family::Gemma4 {
        modules.mlp(&mut layer)?;
    }
    Ok(layer)
}

/// How far back a layer of grouped attention reads.
enum Reach {
    Whole,
    Window(i64),
    /// It is linear attention, which has a state instead.
    State,
}

fn reach_of(modules: &Modules, index: usize) -> Result<Reach, Diagnostic> {
    let config = modules.config;
    let window = || config.size(&["sliding_window", "attention_chunk_size"]).map(Reach::Window);
    let is_delta = matches!(modules.family, Family::DeltaDense | Family::DeltaExperts);
    if let Some(kind) = config.of_layer("layer_types", index)? {
        return match kind.as_str() {
            Some("full_attention") => Ok(Reach::Whole),
            Some("sliding_attention" | "chunked_attention") => window(),
            Some("linear_attention") if is_delta => Ok(Reach::State),
            _ => Err(config.unknown_entry("layer_types", kind)),
        };
    }
    if is_delta {
        let interval = config.size(&["full_attention_interval"])? as usize;
        return Ok(if (index + 1).is_multiple_of(interval) { Reach::Whole } else { Reach::State });
    }
    let is_windowed = match config.of_layer("hybrid_layer_pattern", index)? {
        Some(mark) => *mark == 1,
        // Every fourth layer of Llama 4 reads the whole context.
        None => modules.family == Family::Llama4 && config.get("attention_chunk_size").is_some() && index % 4 != 3,
    };
    if is_windowed { window() } else { Ok(Reach::Whole) }
}

fn has_experts(modules: &Modules, index: usize) -> Result<bool, Diagnostic> {
    let config = modules.config;
    match modules.family {
        Family::Dense | Family::DeltaDense => return Ok(false),
        Family::Gemma4 => return config.is_on("enable_moe_block"),
        _ => {}
    }
    if let Some(kind) = config.of_layer("mlp_layer_types", index)? {
        return Ok(kind != "dense");
    }
    if config.get("moe_layer_freq").is_some_and(Value::is_array) {
        return Ok(config.of_layer("moe_layer_freq", index)?.is_some_and(|mark| *mark != 0));
    }
    let first = config.count(&["first_k_dense_replace"])?.unwrap_or(0) as usize;
    let every = |keys: &[&str]| Ok::<_, Diagnostic>(config.optional(keys)?.unwrap_or(1) as usize);
    Ok(index >= first
        && index.is_multiple_of(every(&["moe_layer_freq"])?)
        && (index + 1).is_multiple_of(every(&["decoder_sparse_step", "interleave_moe_layer_step"])?)
        && !config.list("mlp_only_layers")?.unwrap_or_default().contains(&Value::from(index)))
}

/// Nemotron's layers, which its config lists by name or by letter.
fn single_module_layers(modules: &Modules) -> Result<Vec<Layer>, Diagnostic> {
    const KEYS: [&str; 2] = ["layers_block_type", "hybrid_override_pattern"];
    let config = modules.config;
    let (key, kinds): (_, Vec<Value>) = match config.list(KEYS[0])? {
        Some(kinds) => (KEYS[0], kinds.to_vec()),
        None => (KEYS[1], config.text(KEYS[1]).unwrap_or_default().chars().map(|c| c.to_string().into()).collect()),
    };
    if !(1..=MOST_LAYERS).contains(&kinds.len()) {
        return Err(config.fault(key, format!("`{key}` must list from 1 to {MOST_LAYERS} layers")));
    }
    let mut layers = Vec::new();
    for kind in kinds {
        let mut layer = Layer::default();
        match kind.as_str() {
            Some("M" | "mamba") => modules.mamba(&mut layer)?,
            Some("*" | "attention") => modules.grouped_attention(0, &mut layer)?,
            Some("E" | "moe") => modules.experts(&mut layer)?,
            Some("-" | "mlp") => modules.mlp(&mut layer)?,
            _ => return Err(config.unknown_entry(key, kind)),
        }
        layers.push(layer);
    }
    Ok(layers)
}

/// An MTP layer is like the model's last attention and last MLP, after a projection that joins two hidden states.
fn mtp_params(layers: &[Layer], hidden: f64) -> ByPart {
    let last_with = |parts: &[Part]| {
        let found = layers.iter().rev().find(|layer| parts.iter().any(|part| layer.params[*part] > 0.0));
        found.map(|layer| layer.params).unwrap_or_default()
    };
    let (attention, mlp) = (last_with(&[Part::Query]), last_with(&[Part::Experts, Part::Dense]));
    let mut params = ByPart::from_fn(|part| if Part::ATTENTION.contains(&part) { attention[part] } else { mlp[part] });
    params[Part::Router] += 2.0 * hidden * hidden;
    params
}

/// The transformer blocks of a vision encoder. One whose config leaves out its sizes is not counted.
fn vision_params(config: Section) -> Result<f64, Diagnostic> {
    let layers = config.count(&["depth", "vt_num_hidden_layers", "num_hidden_layers"])?.unwrap_or(0) as f64;
    let hidden = config.count(&["vt_hidden_size", "hidden_size"])?.unwrap_or(0) as f64;
    let inner = config.count(&["vt_intermediate_size", "intermediate_size"])?.unwrap_or(0) as f64;
    Ok(layers * hidden * (4.0 * hidden + 2.0 * inner))
}
