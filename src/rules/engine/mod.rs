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
mod speculation;
mod weights_fit;
mod world_size;

use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::SmallVec;

use super::Rule;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Edit, Span};
use crate::base::value::{Entry, Node};
use crate::catalog::EngineKind;
use crate::engine::{self, Findings, Origin, Worker};
use crate::srt::Deployment;
use crate::srt::job::key;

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
    &speculation::RULE,
    &weights_fit::RULE,
    &world_size::RULE,
];

type Check = fn(&Worker, &mut Findings);

/// The rules that judge a worker whatever its sizes are.
const OF_SETTINGS: &[(&Rule, Check)] = &[
    (&engine_flag::RULE, engine_flag::check),
    (&flag_value::RULE, flag_value::check),
    (&flag_spelt_twice::RULE, flag_spelt_twice::check),
    (&ineffective_flag::RULE, ineffective_flag::check),
    (&engine_variable::RULE, engine_variable::check),
    (&flag_conflict::RULE, flag_conflict::check),
    (&speculation::RULE, speculation::check),
    (&context_too_short::RULE, context_too_short::check),
    (&benchmark_policy::RULE, benchmark_policy::check),
    (&batch_budget::RULE, batch_budget::check),
    (&graph_coverage::RULE, graph_coverage::check),
    (&concurrency_over_cap::RULE, concurrency_over_cap::check),
];

/// The rules that compute with the parallel sizes. One wrong size would set off them all, so the first error ends them.
const OF_SIZES: &[(&Rule, Check)] = &[
    (&world_size::RULE, world_size::check),
    (&parallel_shape::RULE, parallel_shape::check),
    (&model_shape::RULE, model_shape::check),
    (&weights_fit::RULE, weights_fit::check),
];

pub(super) fn check(job: &Deployment, found: &mut Vec<Diagnostic>) {
    engine_flag::check_frontend(job, found);
    let Some(kind) = job.engine.filter(|kind| *kind != EngineKind::Mocker) else { return };
    // A role with an engine of its own is not described by this one's catalog.
    let roles = job.running_roles().filter(|role| !job.get_in_role(role.kind, key::ROLE_ENGINE).is_set());
    let workers: SmallVec<[Worker; 2]> = roles.map(|role| Worker::new(engine::of(kind), job, role)).collect();
    workers.iter().for_each(|worker| check_worker(worker, found));
    if let [prefill, decode, ..] = workers.as_slice()
        && !prefill.generates()
    {
        prefill_decode_mismatch::check(prefill, decode, &mut Findings::new(prefill_decode_mismatch::RULE.id, found));
    }
}

/// For each rule, whether it found nothing and read nothing of the job. Then it passes for all who share the flags.
#[derive(Default)]
struct Settled([AtomicBool; OF_SETTINGS.len() + OF_SIZES.len()]);

fn check_worker(worker: &Worker, found: &mut Vec<Diagnostic>) {
    let unshared = Settled::default();
    let Settled(settled) = worker.stated.note(worker.circumstances(), Settled::default).unwrap_or(&unshared);
    let mut passes = |((rule, check), is_settled): (&(&Rule, Check), &AtomicBool)| {
        if is_settled.load(Ordering::Relaxed) {
            return true;
        }
        let before = found.len();
        check(worker, &mut Findings::new(rule.id, found));
        if !worker.take_has_read_job() && found.len() == before {
            is_settled.store(true, Ordering::Relaxed);
        }
        !found[before..].iter().any(Diagnostic::is_error)
    };
    OF_SETTINGS.iter().zip(settled).for_each(|rule| _ = passes(rule));
    if worker.has_readable_sizes() {
        OF_SIZES.iter().zip(&settled[OF_SETTINGS.len()..]).all(passes);
    }
    graph_coverage::check_near_misses(worker, found);
}

/// The benchmark's largest concurrency with its place, if the job states it.
fn peak_concurrency(job: &Deployment) -> Option<(Span, i64)> {
    let (node, values) = job.concurrencies()?;
    let (at, peak) = values?.into_iter().enumerate().max_by_key(|(_, value)| *value)?;
    Some((node.as_list().and_then(|items| items.get(at)).map_or(node.span, |item| item.span), peak))
}

/// An edit that gives an entry another key, if the file spells the key out.
fn new_key(entry: &Entry, key: &str) -> Option<Edit> {
    let is_spelt_out = !entry.node.indirect && entry.key_span.range().len() == entry.key.len();
    is_spelt_out.then(|| Edit { span: entry.key_span, text: key.into() })
}

/// An edit that gives a YAML value other text. In source, the same place may feed other settings.
fn new_text(worker: &Worker, node: &Node, text: String) -> Option<Edit> {
    (worker.origin != Origin::Source && !node.indirect).then_some(Edit { span: node.span, text })
}

/// Adds a fix if all its edits can be made.
fn with_fix<const N: usize>(diagnostic: Diagnostic, title: String, edits: [Option<Edit>; N]) -> Diagnostic {
    match edits.into_iter().collect() {
        Some(edits) => diagnostic.fix(title, edits),
        None => diagnostic,
    }
}
