//! The workers fit the nodes, each on GPUs of its own, and leave no node idle.

use super::{Check, JobFinding, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::wording::counted;
use crate::engine::RoleKind;
use crate::srt::deployment::{Allocation, key};
use crate::srt::{Deployment, Job, Role, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::NodeAllocation,
    checks: &[Check::Job(check)],
    summary: "Workers that do not fit their nodes, share GPUs or leave a node idle",
    why: "srtctl places workers only once Slurm has granted the nodes. Workers that do not fit then end the job with \
          an index error, and a whole-node worker that lands on a partly used node gets GPUs that are taken. recipec \
          runs the same packing, with `spread_workers`, heterogeneous jobs and vLLM's colocation.\n\nIt is a warning \
          that a node is reserved and gets no worker, or that a worker is rounded up to whole nodes.",
    bad: example!(
        "resources:",
        "  gpu_type: b200",
        "  gpus_per_node: 8",
        "  agg_nodes: 1",
        "  agg_workers: 12",
        "  gpus_per_agg: 1"
    ),
    good: example!(
        "resources:",
        "  gpu_type: b200",
        "  gpus_per_node: 8",
        "  agg_nodes: 2",
        "  agg_workers: 12",
        "  gpus_per_agg: 1"
    ),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let Some(allocation) = job.allocation() else { return };
    // Schema 2 takes an unstated node size from the cluster's settings, which may be elsewhere.
    let severity = error_if(job.target.schema == Schema::V1 || job.get(key::GPUS_PER_NODE).is_set());
    let surplus = |role: &&Role| role.node_count().unwrap_or(0) - allocation.nodes_of_role[role.kind as usize];

    if allocation.overflows {
        found.extend(job.running_roles().min_by_key(surplus).map(|role| overflow(job, role, &allocation, severity)));
    } else if let Some((kind, gpus)) = allocation.double_booked {
        let message = format!(
            "a {} worker gets a whole node on which {} taken",
            kind.name(),
            match gpus {
                1 => "1 GPU is".to_owned(),
                _ => format!("{gpus} GPUs are"),
            }
        );
        let help = "add a node, so that the workers before it keep theirs";
        found.extend(job.role(kind).map(|role| about(job, role, severity, message).help(help)));
    } else if allocation.nodes_used < allocation.nodes && has_all_workers(job) {
        found.extend(job.running_roles().max_by_key(surplus).map(|role| idle(job, role, &allocation)));
    }

    let per_node = job.gpus_per_node();
    for role in job.running_roles() {
        let size = job.gpus_per_worker(role);
        if let Some(gpus) = role.gpus.as_ref().filter(|_| size > per_node && size % per_node != 0) {
            let (name, nodes) = (role.kind.name(), size / per_node + 1);
            let message = format!("a {name} worker of {size} GPUs is given {nodes} whole nodes of {per_node}");
            let finding = RULE.id.warning(gpus.node.span, message);
            found.push(finding.help(format!("a worker that spans nodes takes a multiple of {per_node} GPUs")));
        }
    }
}

/// Nodes without workers are the `topology` rule's finding when a role has none at all.
fn has_all_workers(job: &Deployment) -> bool {
    job.roles.iter().all(|role| role.worker_count() > 0 || role.node_count().is_none_or(|nodes| nodes == 0))
}

fn overflow(job: &Deployment, role: &Role, allocation: &Allocation, severity: Severity) -> Diagnostic {
    let (name, needed) = (role.kind.name(), allocation.nodes_of_role[role.kind as usize]);
    let stated = role.node_count().unwrap_or(0);
    if job.engine_colocates() {
        let message = format!(
            "vLLM's colocation asks for {}, but the workers only pack into {}",
            counted(allocation.nodes, "node"),
            allocation.nodes_used
        );
        let finding = about(job, role, severity, message).with_field(job.get(key::COLOCATION), "sets the node count");
        return finding.help("choose worker sizes that fill each node, or switch colocation off");
    }
    if stated == 0 && role.kind == RoleKind::Decode {
        let message =
            format!("{} do not fit beside prefill on {}", workers(job, role), counted(allocation.nodes, "node"));
        let help = "decode takes the GPUs that prefill leaves: state smaller prefill workers, or give decode nodes";
        return about(job, role, severity, message).help(help);
    }
    let message = format!("{name} needs {} for {}, but has {stated}", counted(needed, "node"), workers(job, role));
    about(job, role, severity, message)
        .help(format!("give {name} {}, or fewer or smaller workers", counted(needed, "node")))
}

fn idle(job: &Deployment, role: &Role, allocation: &Allocation) -> Diagnostic {
    let (name, used) = (role.kind.name(), allocation.nodes_of_role[role.kind as usize]);
    let message = format!(
        "the job reserves {} nodes and uses {}: {} fit on {}",
        allocation.nodes,
        allocation.nodes_used,
        workers(job, role),
        counted(used.max(1), "node")
    );
    let can_spread = role.worker_count() > used && !job.get(key::SPREAD_WORKERS).is_true();
    let spread = format!(", or set {} to put each worker on its own", job.get(key::SPREAD_WORKERS));
    let help = format!("give {name} {}{}", counted(used.max(1), "node"), if can_spread { &spread } else { "" });
    about(job, role, Severity::Warning, message).help(help)
}

fn workers(job: &Deployment, role: &Role) -> String {
    let workers = counted(role.worker_count(), &format!("{} worker", role.kind.name()));
    format!("{workers} of {}", counted(job.gpus_per_worker(role), "GPU"))
}

/// A finding at a role's node count, with every other number that plays a part.
fn about(job: &Deployment, role: &Role, severity: Severity, message: String) -> Diagnostic {
    let span = role.nodes.as_ref().or(role.workers.as_ref()).map_or(role.span, |entry| entry.node.span);
    let mut finding = RULE.id.finding(severity, span, message);
    for (entry, label) in [(&role.workers, "workers"), (&role.gpus, "GPUs in each worker")] {
        if let Some(entry) = entry {
            finding = finding.related(entry.node.span, label);
        }
    }
    let spread = job.get(key::SPREAD_WORKERS);
    if spread.is_true() {
        finding = finding.related(spread.span, "one worker on each node");
    }
    finding.with_field(job.get(key::GPUS_PER_NODE), "GPUs on each node")
}
