//! srtctl can lay out the processes of a data-parallel vLLM worker.

use super::{Check, JobFinding, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::value::Entry;
use crate::engine::launcher::{self, DataParallel};
use crate::srt::deployment::{integer, key};
use crate::srt::{Deployment, Job, Role};

pub(super) const RULE: Rule = Rule {
    id: RuleId::DpLayout,
    checks: &[Check::Job(check)],
    summary: "A data-parallel vLLM worker that srtctl cannot split into one process for each node",
    why: "With `dp_launch_mode: per_node`, srtctl computes each node's ranks inside the job. The sizes must be YAML \
          integers, which a sweep placeholder never is. They must use every GPU of the worker, a replica must divide \
          a node or fill whole nodes, and `headless` is srtctl's to set.\n\n`per_node` is the default from srt-slurm \
          1.0.68. If neither the mode nor a release is given, these are warnings.",
    bad: example!(
        "resources: {gpu_type: b200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}",
        "backend:",
        "  type: vllm",
        "  dp_launch_mode: per_node",
        "  vllm_config:",
        "    aggregated: {data-parallel-size: \"8\"}",
    ),
    good: example!(
        "resources: {gpu_type: b200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}",
        "backend:",
        "  type: vllm",
        "  dp_launch_mode: per_node",
        "  vllm_config:",
        "    aggregated: {data-parallel-size: 8}",
    ),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    if !job.backend().lays_out_ranks {
        return;
    }
    for role in job.running_roles() {
        let Some(sizes) = launcher::data_parallel(&role.flags) else { continue };
        let per_node = job.get(key::DP_LAUNCH_MODE).text().map(|mode| mode == "per_node").or(job.is_since(68));
        if per_node == Some(false) {
            continue;
        }
        let severity = error_if(per_node.is_some());
        if let Some(headless) = sizes.headless {
            let finding = RULE.at(severity, headless.key_span, "srtctl refuses `headless` when it starts DP by node");
            found.push(finding.help("remove it: srtctl decides which processes are headless"));
        }
        // The engine's own server starts its ranks itself.
        if job.frontend() != "vllm" {
            check_sizes(job, role, &sizes, severity, found);
        }
    }
}

fn check_sizes(job: &Deployment, role: &Role, sizes: &DataParallel, severity: Severity, found: &mut Vec<Diagnostic>) {
    let entries = || [Some(sizes.dp), sizes.tp, sizes.pp].into_iter().flatten();
    for entry in entries().filter(|entry| entry.node.as_str().is_some()) {
        let Some(number) = integer(&entry.node) else { continue };
        let message = format!("`{}` is text, and srtctl cannot compute the DP ranks from it", entry.key);
        let help = match entry.node.indirect {
            true => "a sweep parameter always gives text: use a `zip_override_` group, which keeps numbers",
            false => "write the number without quotes",
        };
        found.push(RULE.at(severity, entry.node.span, message).help(help).with_new_text(
            job,
            &entry.node,
            number.to_string(),
        ));
    }

    let size = |entry: Option<&Entry>| entry.map_or(Some(1), |entry| entry.node.as_int().filter(|size| *size > 0));
    let (Some(dp), Some(tp), Some(pp)) = (size(Some(sizes.dp)), size(sizes.tp), size(sizes.pp)) else { return };
    let (gpus, per_node) = (job.gpus_per_worker(role), job.gpus_per_node());
    let replica = tp.saturating_mul(pp);
    // Needing more GPUs than the worker has is the `world-size` rule's finding.
    if per_node < 1 || replica.saturating_mul(dp) > gpus {
        return;
    }
    let (name, local) = (role.kind.name(), gpus.min(per_node));
    let given = ((gpus - 1) / local + 1).saturating_mul(local);
    let message = if replica * dp != given {
        format!("srtctl refuses a {name} worker whose {dp} replicas of {replica} do not use all of its {given} GPUs")
    } else if replica.max(local) % replica.min(local) != 0 {
        format!("a {name} replica of {replica} GPUs neither divides nor fills nodes of {local}")
    } else {
        return;
    };
    let finding = RULE.id.finding(severity, sizes.dp.node.span, message);
    let finding = entries().fold(finding, |finding, entry| finding.related(entry.node.span, "part of each replica"));
    found.push(finding.help("choose sizes whose product is the worker's GPUs, with whole replicas on each node"));
}
