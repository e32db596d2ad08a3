//! Rules about YAML files as such, their keys and types, and override and sweep files.
//!
//! `yaml` and `srt` find most of these faults while they read, so those files hold only the page.

/// An example: a small healthy recipe with more lines after it.
macro_rules! plain {
    ($lines:literal) => {
        &[(
            "demo.yaml",
            concat!(
                r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
                $lines
            ),
        )]
    };
}

/// An example: that recipe as the `base` of an override file.
macro_rules! with_base {
    ($lines:literal) => {
        &[(
            "demo.yaml",
            concat!(
                r#"base:
  name: demo
  model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
                $lines
            ),
        )]
    };
}

mod duplicate_key;
mod ignored_override;
mod missing_key;
mod sweep_placeholder;
mod sweep_values;
mod swept_switch;
mod unknown_key;
mod unsupported_field;
mod wrong_type;
mod yaml_syntax;
mod zip_length;
mod zip_null;
mod zip_quotes;

pub(crate) use duplicate_key::check_duplicates;

use super::Rule;

pub(super) const RULES: &[&Rule] = &[
    &yaml_syntax::RULE,
    &duplicate_key::RULE,
    &unknown_key::RULE,
    &missing_key::RULE,
    &wrong_type::RULE,
    &unsupported_field::RULE,
    &ignored_override::RULE,
    &zip_length::RULE,
    &zip_null::RULE,
    &zip_quotes::RULE,
    &sweep_values::RULE,
    &sweep_placeholder::RULE,
    &swept_switch::RULE,
];
