//! The size of the weights against the memory of a worker's GPUs.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Findings, Knob, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::WeightsFit,
    checks: &[Check::Worker(check)],
    summary: "Weights that do not fit into the memory of a worker's GPUs",
    why: "It is an error if the weights are too large even with every parameter at the narrowest width that the \
          recipe names. It is a warning if the usual checkpoint, with a copy of the attention layers for each DP rank, \
          takes more than the engine may use.\n\nPassing proves little, since the KV cache and the activations need \
          room too. Workers that offload weights are not checked.",
    bad: example!(sglang, model "deepseek-r1", ["tp-size: 4", "dp-size: 2"]),
    good: example!(sglang, model "deepseek-r1", ["tp-size: 8"]),
};

const GIB: f64 = (1 << 30) as f64;
/// The share of a GPU beyond which weights leave no useful KV cache.
const USABLE: f64 = 0.9;

fn check(worker: &Worker, found: &mut Findings) {
    let (Some(model), Some(hardware)) = (worker.model(), &worker.setup.hardware) else { return };
    let Some(memory) = hardware.get("memory").and_then(|bytes| bytes.as_f64()) else { return };
    let labels = [model.get("precision"), model.get("repo")].into_iter().flatten();
    let hints = labels.chain(worker.knob(Knob::Quantization).map(|entry| &entry.node));
    let names = worker.setup.checkpoint_names.iter().map(|name| name.as_str());
    let Some(weights) = model.weights(names.chain(hints.filter_map(|node| node.as_str()))) else { return };

    let gpus = worker.engine.gpus_per_copy(worker).max(1);
    let copies = if worker.layout.dp_attention && gpus == worker.layout.gpus { worker.layout.dp } else { 1 };
    let at_least = weights.at_least / gpus as f64;
    let likely = (weights.likely + (copies - 1) as f64 * weights.attention) / gpus as f64;
    let fraction = worker.engine.weights_fraction(worker);
    let usable = memory * fraction.map_or(USABLE, |(_, fraction)| fraction);
    if likely <= usable || worker.flags.as_written().is_empty() || worker.knob(Knob::Offload).next().is_some() {
        return;
    }
    let weights_take = format!("the {}-bit weights of `{}` take", weights.bits, model.name);
    let (severity, message) = match at_least > memory {
        true => (
            Severity::Error,
            format!("{weights_take} at least {:.0} GiB of each GPU, which has {:.0}", at_least / GIB, memory / GIB),
        ),
        false => (
            Severity::Warning,
            format!(
                "{weights_take} about {:.0} GiB of each GPU, of which {:.0} are usable",
                likely / GIB,
                usable / GIB
            ),
        ),
    };
    let span = worker.knob(Knob::Gpus).next().map_or(worker.span, |entry| entry.node.span);
    let finding = found
        .start(severity, span, message)
        .related(model.span, format!("this is `{}`", model.name))
        .related(hardware.span, format!("these are `{}` GPUs", hardware.name))
        .help(format!("spread a copy of the model over more than {gpus} GPUs, or serve a smaller checkpoint"));
    found.push(involving(finding, worker.knob(Knob::Gpus).chain(fraction.map(|(entry, _)| entry))));
}
