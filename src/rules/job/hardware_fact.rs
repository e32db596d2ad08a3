//! The recipe agrees with what is known of its nodes.

use super::{Check, Rule, error_if, image_build};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::Entry;
use crate::catalog::Hardware;
use crate::srt::deployment::key;
use crate::srt::{Common, Job, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::HardwareFact,
    checks: &[Check::Common(check), Check::Job(check_variables)],
    summary: "More GPUs than a node has, or an image or kernels for other hardware",
    why: "Slurm never grants 8 GPUs on a GB300 node, which has 4, and an `arm64` image does not start on an x86 node. \
          Using fewer GPUs than a node has is fine.\n\nIt is a warning that `TORCH_CUDA_ARCH_LIST` or a variable like \
          it leaves out the node's GPU, since only kernels built at run time suffer. So is leaving `gpus_per_node` at \
          its default of 4 on larger nodes, a `gpu_type` that is one letter away from a known one, and a CUDA 12 image \
          on a B300 or GB300. The last is an error for a build that was seen to stop.",
    bad: example!("resources: {gpu_type: gb300, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}"),
    good: example!("resources: {gpu_type: gb300, gpus_per_node: 4, agg_nodes: 2, agg_workers: 8}"),
};

const ROCM_TARGETS: &str = "PYTORCH_ROCM_ARCH";

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    let Some(hardware) = &job.hardware else { return found.extend(misspelt_gpu(job)) };
    let faults = [node_size(job, hardware), image(job, hardware), image_build::old_cuda(job, hardware)];
    report(hardware, faults.into_iter().flatten(), found);
}

fn misspelt_gpu(job: &Common) -> Option<Diagnostic> {
    /// Real GPUs that the catalog lacks, and that are one letter away from one that it has.
    const OTHERS: [&str; 18] = [
        "a10", "a10g", "a40", "a800", "b100", "b30", "gb100", "gh100", "h20e", "h800", "l4", "l40", "mi300", "mi300a",
        "mi308x", "mi325", "mi355", "v100",
    ];
    let field = job.get(key::GPU_TYPE);
    let name = field.text().filter(|name| !OTHERS.iter().any(|other| other.eq_ignore_ascii_case(name)))?;
    // Of two names that are as near, the one that starts alike is meant.
    let alike = Hardware::names().filter(|known| known.get(..2).is_some_and(|start| name.starts_with(start)));
    let nearest = suggest::nearest_within(name, alike.chain(Hardware::names()), 1)?;
    let message = format!("recipec knows no GPU `{name}`, so it checks nothing that depends on the GPU");
    Some(RULE.at(Severity::Warning, field.span, message).suggest(Some(nearest)))
}

fn check_variables(job: &Job, found: &mut Vec<Diagnostic>) {
    let Some(hardware) = &job.hardware else { return };
    for section in job.variable_sections() {
        for entry in section {
            // This sees every variable of every job, and `ends_with` would be a call for each.
            if entry.key.as_bytes().last_chunk() == Some(b"_CUDA_ARCH_LIST") || entry.key.as_str() == ROCM_TARGETS {
                report(hardware, kernel_targets(entry, hardware).into_iter(), found);
            }
        }
    }
}

fn report(hardware: &Hardware, faults: impl Iterator<Item = Diagnostic>, found: &mut Vec<Diagnostic>) {
    found.extend(faults.map(|fault| fault.related(hardware.span, "the hardware")));
}

fn node_size(job: &Common, hardware: &Hardware) -> Option<Diagnostic> {
    let (stated, real, name) = (job.get(key::GPUS_PER_NODE), hardware.get("gpus-per-node")?.as_int()?, &hardware.name);
    let (severity, message) = match stated.integer() {
        Some(count) if count > real => (Severity::Error, format!("a {name} node has {real} GPUs, not {count}")),
        None if !stated.is_set() && job.gpus_per_node() != real && job.target.schema == Schema::V1 => (
            Severity::Warning,
            format!("{stated} is {} when left out, but a {name} node has {real}", job.gpus_per_node()),
        ),
        _ => return None,
    };
    Some(RULE.at(severity, stated.span, message).help(format!("set {stated} to {real}, and count the nodes again")))
}

fn image(job: &Common, hardware: &Hardware) -> Option<Diagnostic> {
    /// What an image's name may say, the fact that it speaks of, and that fact's value.
    const MARKS: [(&str, &str, &str); 5] = [
        ("arm64", "cpu-arch", "aarch64"),
        ("aarch64", "cpu-arch", "aarch64"),
        ("x86_64", "cpu-arch", "x86_64"),
        ("amd64", "cpu-arch", "x86_64"),
        ("rocm", "vendor", "amd"),
    ];
    let container = job.get(key::CONTAINER);
    let image = container.text()?.rsplit('/').next()?;
    let marks = MARKS.iter().filter(|(mark, ..)| image.contains(mark));
    let (mark, real) = marks.clone().find_map(|(mark, name, _)| {
        let real = hardware.get(name)?.as_str()?;
        marks.clone().all(|(.., value)| *value != real).then_some((mark, real))
    })?;
    // An alias or a file may hold anything, whatever it is called.
    let severity = error_if(image.contains(':'));
    let finding =
        RULE.at(severity, container.span, format!("this image is for {mark}, but {} is {real}", hardware.name));
    Some(finding.help(format!("use the image's build for {real}")))
}

fn kernel_targets(entry: &Entry, hardware: &Hardware) -> Option<Diagnostic> {
    let (for_cuda, list) = (entry.key != ROCM_TARGETS, entry.node.to_text());
    let arch = hardware.get("arch")?.as_str()?;
    let mut targets = list.split([';', ',', ' ']).filter(|target| !target.is_empty());
    let own = if for_cuda {
        let number: u32 = arch.strip_prefix("sm")?.parse().ok()?;
        // A name such as `Hopper` is taken on trust.
        let is_served = targets.any(|target| cuda_target_serves(target, number) != Some(false));
        (!is_served).then(|| format!("{}.{}", number / 10, number % 10))?
    } else {
        (arch.starts_with("gfx") && !targets.any(|target| target.starts_with(arch))).then(|| arch.to_owned())?
    };
    let message = format!("`{}` builds kernels for {list}, but {} is {own}", entry.key, hardware.name);
    Some(RULE.at(Severity::Warning, entry.node.span, message).help(format!("write \"{own}\"")))
}

/// Whether code built for a target such as `10.0`, `9.0a` or `8.0+PTX` runs on a GPU of this `sm` number.
fn cuda_target_serves(target: &str, gpu: u32) -> Option<bool> {
    let (major, rest) = target.split_once('.')?;
    let built_for = major.parse::<u8>().ok().map(u32::from)? * 10 + rest.chars().next()?.to_digit(10)?;
    Some(match rest.get(1..)? {
        "+PTX" => built_for <= gpu,
        "a" | "a+PTX" => built_for == gpu,
        _ => built_for / 10 == gpu / 10 && built_for <= gpu,
    })
}
