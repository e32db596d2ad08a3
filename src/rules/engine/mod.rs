//! What the engines demand of their flags and variables, alone and against the model, the GPUs and the benchmark.

/// A small recipe for a rule's page: one aggregated worker on an H200 node, with these flags and further lines.
macro_rules! example {
    (sglang, $($rest:tt)*) => { example!("sglang", "lmsysorg/sglang:v0.5.17", $($rest)*) };
    (vllm, $($rest:tt)*) => { example!("vllm", "vllm/vllm-openai:v0.27.1", $($rest)*) };
    ($engine:literal, $image:literal, model $model:literal, [$($flag:literal),*] $(, $line:literal)*) => {
        &[("job.yaml", concat!(
            "name: demo\nmodel: {path: ", $model, ", container: \"", $image, "\", precision: fp8}\n",
            "resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}\n",
            "backend:\n  type: ", $engine, "\n  ", $engine, "_config:\n    aggregated:\n",
            $("      ", $flag, "\n",)* $($line, "\n",)*
        ))]
    };
    ($engine:literal, $image:literal, $($rest:tt)*) => { example!($engine, $image, model "my-model", $($rest)*) };
}

mod batch_budget;
mod benchmark_policy;
mod concurrency_over_cap;
mod context_too_short;
mod engine_flag;
mod engine_variable;
mod flag_conflict;
mod flag_spelt_twice;
mod flag_value;
mod graph_coverage;
mod ineffective_flag;
mod model_shape;
mod parallel_shape;
mod prefill_decode_mismatch;
mod requests_fit;
mod speculation;
mod states_fit;
mod weights_fit;
mod world_size;

use super::{Check, Rule};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Edit;
use crate::base::value::{Entry, Node};
use crate::engine::{Origin, Worker};

pub(super) const RULES: &[&Rule] = &[
    &batch_budget::RULE,
    &benchmark_policy::RULE,
    &concurrency_over_cap::RULE,
    &context_too_short::RULE,
    &engine_flag::RULE,
    &engine_variable::RULE,
    &flag_conflict::RULE,
    &flag_spelt_twice::RULE,
    &flag_value::RULE,
    &graph_coverage::RULE,
    &ineffective_flag::RULE,
    &model_shape::RULE,
    &parallel_shape::RULE,
    &prefill_decode_mismatch::RULE,
    &requests_fit::RULE,
    &speculation::RULE,
    &states_fit::RULE,
    &weights_fit::RULE,
    &world_size::RULE,
];

/// An edit that gives an entry another key, if the file spells the key out.
fn new_key(entry: &Entry, key: &str) -> Option<Edit> {
    let is_spelt_out = !entry.node.indirect && entry.key_span.range().len() == entry.key.len();
    is_spelt_out.then(|| Edit { span: entry.key_span, text: key.into() })
}

/// An edit that gives a YAML value other text. In source, the same place may feed other settings.
fn new_text(worker: &Worker, node: &Node, text: String) -> Option<Edit> {
    (worker.setup.origin != Origin::Source && !node.indirect).then_some(Edit { span: node.span, text })
}

/// Adds a fix if all its edits can be made.
fn with_fix<const N: usize>(diagnostic: Diagnostic, title: String, edits: [Option<Edit>; N]) -> Diagnostic {
    match edits.into_iter().collect() {
        Some(edits) => diagnostic.fix(title, edits),
        None => diagnostic,
    }
}
