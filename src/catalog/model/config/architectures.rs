//! The architectures that can be counted. A config of any other is refused, since its keys may mean something else.

use super::json::Section;
use crate::base::diagnostic::Diagnostic;

/// Architectures that are counted alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    /// Grouped heads and one MLP in each layer.
    Dense,
    /// Grouped heads, and experts of `moe_intermediate_size`.
    Experts,
    /// Grouped heads, and experts of `intermediate_size`.
    Mixtral,
    Llama4,
    Gemma4,
    /// Gated heads and gated delta networks, with one MLP in each layer.
    DeltaDense,
    DeltaExperts,
    /// Latent attention and experts.
    Latent,
    /// The same, with an indexer.
    SparseLatent,
    /// Latent attention and Kimi's delta attention.
    KimiLinear,
    DeepseekV4,
    /// Each layer is only one of Mamba, attention, an MLP or experts.
    NemotronH,
}

const ARCHITECTURES: &[(&str, Family)] = &[
    ("DeepseekV2ForCausalLM", Family::Latent),
    ("DeepseekV32ForCausalLM", Family::SparseLatent),
    ("DeepseekV3ForCausalLM", Family::Latent),
    ("DeepseekV4ForCausalLM", Family::DeepseekV4),
    ("Gemma4ForConditionalGeneration", Family::Gemma4),
    ("Glm4MoeForCausalLM", Family::Experts),
    ("GlmMoeDsaForCausalLM", Family::SparseLatent),
    ("GptOssForCausalLM", Family::Mixtral),
    ("KimiK25ForConditionalGeneration", Family::Latent),
    ("KimiK3ForConditionalGeneration", Family::KimiLinear),
    ("KimiLinearForCausalLM", Family::KimiLinear),
    ("Llama4ForConditionalGeneration", Family::Llama4),
    ("LlamaForCausalLM", Family::Dense),
    ("MiMoForCausalLM", Family::Dense),
    ("MiMoV2FlashForCausalLM", Family::Experts),
    ("MiniMaxM2ForCausalLM", Family::Mixtral),
    ("MiniMaxM3ForCausalLM", Family::Mixtral),
    ("MiniMaxM3SparseForCausalLM", Family::Mixtral),
    ("MiniMaxM3SparseForConditionalGeneration", Family::Mixtral),
    ("MistralForCausalLM", Family::Dense),
    ("MixtralForCausalLM", Family::Mixtral),
    ("NemotronHForCausalLM", Family::NemotronH),
    ("Qwen2ForCausalLM", Family::Dense),
    ("Qwen2MoeForCausalLM", Family::Experts),
    ("Qwen3ForCausalLM", Family::Dense),
    ("Qwen3MoeForCausalLM", Family::Experts),
    ("Qwen3NextForCausalLM", Family::DeltaExperts),
    ("Qwen3VLForConditionalGeneration", Family::Dense),
    ("Qwen3VLMoeForConditionalGeneration", Family::Experts),
    ("Qwen3_5ForCausalLM", Family::DeltaDense),
    ("Qwen3_5ForConditionalGeneration", Family::DeltaDense),
    ("Qwen3_5MoeForCausalLM", Family::DeltaExperts),
    ("Qwen3_5MoeForConditionalGeneration", Family::DeltaExperts),
    ("Step3p7FlashForCausalLM", Family::Experts),
];

/// Their checkpoints hold MTP layers that the config does not declare.
pub(super) const UNDECLARED_MTP: &[&str] = &["MiMoV2FlashForCausalLM", "Qwen3NextForCausalLM"];

/// Keys that add large parts which are not counted.
const UNCOUNTED: &[&str] =
    &["engram_layer_ids", "hidden_size_per_layer_input", "num_kv_shared_layers", "ple_layer_ids"];

pub(super) fn identify(root: Section, text: Section) -> Result<(&'static str, Family), Diagnostic> {
    const KEY: &str = "architectures";
    const HELP: &str = "declare the model with the facts that you know, as in `model m { params = 49000000000 }`";
    let Some(name) = root.list(KEY)?.and_then(|names| names.first()?.as_str()) else {
        return Err(root.fault(KEY, "the file names no `architectures`, so it is not a model's config.json"));
    };
    let Some(known) = ARCHITECTURES.iter().find(|(known, _)| *known == name) else {
        return Err(root.fault(KEY, format!("recipec cannot count the architecture `{name}`")).help(HELP));
    };
    let is_used = |value: &serde_json::Value| *value != 0 && value.as_array().is_none_or(|items| !items.is_empty());
    match UNCOUNTED.iter().find(|key| text.get(key).is_some_and(is_used)) {
        Some(key) => Err(text.fault(key, format!("recipec cannot count a `{name}` that has `{key}`")).help(HELP)),
        None => Ok(*known),
    }
}
