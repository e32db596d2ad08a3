//! A worker's parallel sizes against the GPUs that srtctl gives it.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Findings, Knob, Load, Worker, involving};
use crate::srt::Backend;

pub(super) const RULE: Rule = Rule {
    id: RuleId::WorldSize,
    checks: &[Check::Load(check)],
    summary: "A worker whose parallel sizes need more GPUs than it has, or fewer",
    why: "srtctl gives each worker its GPUs without reading the engine's flags.\n\n\
          | Engine | GPUs that a worker needs |\n|---|---|\n\
          | SGLang | tp × pp, and × dp without DP attention |\n\
          | vLLM | tp × pp × dp × prefill context parallelism |\n\
          | TensorRT-LLM | tp × pp × context parallelism |\n\n\
          Needing more is an error, since the engine cannot start. Needing fewer is a warning: the job runs, but the \
          idle GPUs count against its throughput per GPU.",
    bad: example!(sglang, ["tp-size: 16"]),
    good: example!(sglang, ["tp-size: 8"]),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    let (needed, given) = (worker.layout.gpus, load.gpus);
    if let Some(flag) = Backend::of(Some(worker.engine.kind())).size_flag {
        return check_size_flag(worker, flag, load, found);
    }
    // A role with no flags at all leaves its sizes to a script or to a file.
    if needed == given || given < 1 || worker.flags.as_written().is_empty() {
        return;
    }
    let (name, gpus) = (worker.name(), if needed == 1 { "GPU" } else { "GPUs" });
    let (severity, message) = match needed > given {
        true => (Severity::Error, format!("{name} needs {needed} {gpus} but each worker has {given}")),
        false => (Severity::Warning, format!("{name} uses {needed} {gpus} but each worker has {given}")),
    };
    let span = worker.knob(Knob::Gpus).next().map_or(worker.span, |entry| entry.node.span);
    let help = format!("give each {name} worker {needed} {gpus}, or change the parallel sizes to make {given}");
    let finding = involving(found.start(severity, span, message).subject(name).help(help), worker.knob(Knob::Gpus));
    found.push(match load.stated_gpus {
        Some(gpus) => finding.related(gpus.node.span, format!("each worker has {given}")),
        None => involving(finding, load.stated_nodes.into_iter().chain(load.stated_workers)),
    });
}

/// Where srtctl sets one parallel size to all the GPUs of a stage, none are left for another.
fn check_size_flag(worker: &Worker, flag: &str, load: &Load, found: &mut Findings) {
    let Some(size) = worker.flags.at(&[flag]).and_then(|entry| crate::engine::integer(&entry.node)) else { return };
    let in_all_stages = size.saturating_mul(worker.layout.pp).saturating_mul(worker.layout.pcp);
    if load.gpus < 1 || (in_all_stages, worker.layout.gpus) == (load.gpus, load.gpus) {
        return;
    }
    let message = format!("srtctl sets `{flag}` to the {} GPUs of each {} worker", load.gpus, worker.name());
    let help = match size == worker.layout.gpus {
        true => format!("give each worker {size} GPUs, or make the size {}", load.gpus),
        false => "no GPUs are left for another parallel size; remove it, and add workers for more copies".into(),
    };
    let mut sizes: Vec<_> = worker.knob(Knob::Gpus).filter(|entry| entry.node.as_int() != Some(1)).collect();
    sizes.reverse();
    found.report(Severity::Error, sizes.into_iter().chain(load.stated_gpus), message, help);
}
