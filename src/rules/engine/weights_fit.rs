//! The size of the weights against the memory of a worker's GPUs.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::base::wording::counted;
use crate::engine::memory::{self, GIB};
use crate::engine::{Findings, Knob, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::WeightsFit,
    checks: &[Check::Worker(check)],
    summary: "Weights that do not fit into the memory of a worker's GPUs",
    why: "It is an error if the weights alone take more than the engine's memory fraction allows. That sum has no \
          fitted term. Unless the job names a checkpoint whose config is known, it takes every parameter at the \
          narrowest width that the recipe names. It is a warning if the [estimate](memory.md) leaves no KV cache.\n\n\
          Passing proves little, since the activations need room too. Workers that offload weights, or whose flags \
          change the model's shape, are not checked.",
    bad: example!(sglang, model "deepseek-r1", ["tp-size: 4", "dp-size: 2"]),
    good: example!(sglang, model "deepseek-r1", ["tp-size: 8"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    let estimate = worker.memory();
    if estimate.is_some_and(|estimate| estimate.counted_weights() < estimate.room_for_weights()) {
        return;
    }
    let (Some(model), Some(hardware)) = (worker.model(), &worker.setup.hardware) else { return };
    let (Some(total), Some((least, format))) = (hardware.usable_memory(), memory::least_weights(worker)) else {
        return;
    };
    if worker.flags.as_written().is_empty() || memory::offloads_weights(worker) {
        return;
    }
    let fraction = worker.engine.weights_fraction(worker);
    let ceiling = estimate.map_or(total, |estimate| estimate.ceiling());
    let (weights, usable) = match estimate {
        Some(estimate) => (estimate.weights, estimate.room_for_weights()),
        None => (least, total * fraction.map_or(1.0, |(_, fraction)| fraction)),
    };
    let (severity, format, how, taken, room) = if least >= ceiling {
        (Severity::Error, format, "at least", least, ceiling)
    } else if weights >= usable {
        let format = model.checkpoint.as_ref().map_or(format, |checkpoint| checkpoint.storage.format);
        (Severity::Warning, format, "about", weights, usable.max(0.0))
    } else {
        return;
    };
    let decimals = usize::from(taken - room < GIB || room < 10.0 * GIB);
    let message = format!(
        "the {}-bit weights of `{}` take {how} {:.decimals$} GiB of each GPU, of which {:.decimals$} are usable",
        format.bits(),
        model.name,
        taken / GIB,
        room / GIB
    );
    let gpus = counted(worker.engine.gpus_per_copy(worker).max(1), "GPU");
    let raise = if weights < 0.9 * total { "raise the memory fraction, " } else { "" };
    let span = worker.knob(Knob::Gpus).next().map_or(worker.span, |entry| entry.node.span);
    let finding = found
        .start(severity, span, message)
        .related(model.span, format!("this is `{}`", model.name))
        .related(hardware.span, format!("these are `{}` GPUs", hardware.name))
        .help(format!("{raise}spread a copy of the model over more than {gpus}, or serve a smaller checkpoint"));
    found.push(involving(finding, worker.knob(Knob::Gpus).chain(fraction.map(|(entry, _)| entry))));
}
