//! The counts of nodes, workers and GPUs make a job that srtctl will submit.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Entry;
use crate::engine::{Origin, RoleKind};
use crate::srt::deployment::{integer, key};
use crate::srt::{Deployment, Job, Role, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Topology,
    checks: &[Check::Job(check)],
    summary: "Counts of nodes, workers or GPUs that are missing, mixed or not positive",
    why: "A job is either aggregated, or has both prefill and decode workers. `srtctl dry-run` accepts any counts, and \
          `srtctl apply` then refuses them. Schema 2 also refuses `nodes: 0`: shared nodes are `nodes: colocate` on \
          decode, with `gpus` on both roles.\n\nIt is a warning that a role without workers has flags or variables, \
          which srtctl ignores.",
    bad: example!(
        "resources:",
        "  gpu_type: b200",
        "  gpus_per_node: 1",
        "  prefill_nodes: 1",
        "  prefill_workers: 1",
        "  decode_nodes: 1"
    ),
    good: example!(
        "resources:",
        "  gpu_type: b200",
        "  gpus_per_node: 1",
        "  prefill_nodes: 1",
        "  prefill_workers: 1",
        "  decode_nodes: 1",
        "  decode_workers: 1",
    ),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let per_node = job.get(key::GPUS_PER_NODE);
    if let Some(count @ ..=0) = per_node.integer() {
        found.push(RULE.error_at(per_node.span, format!("a node cannot have {count} GPUs")));
    }
    // A job without a frontend runs only services.
    // A fragment that has only services gets its frontend from a shared block.
    let has_only_services = job.origin == Origin::Fragment && job.roles.is_empty() && job.services().next().is_some();
    if job.frontend() != "none" && !has_only_services {
        check_shape(job, found);
    }
    for role in &job.roles {
        check_counts(job, role, found);
        check_shared_nodes(job, role, found);
    }
}

fn stated(entry: &Option<Entry>) -> Option<&Entry> {
    entry.as_ref().filter(|entry| !entry.node.is_null())
}

/// The first of a role's node and worker counts.
fn first_count(job: &Deployment, kind: RoleKind) -> Option<Span> {
    let role = job.role(kind)?;
    stated(&role.nodes).or(stated(&role.workers)).map(|entry| entry.key_span)
}

fn check_shape(job: &Deployment, found: &mut Vec<Diagnostic>) {
    let split = first_count(job, RoleKind::Prefill).or(first_count(job, RoleKind::Decode));
    let (needed, anchor): (&[RoleKind], _) = match (split, first_count(job, RoleKind::Agg)) {
        (Some(split), Some(agg)) => {
            let finding = RULE.error_at(agg, "the job is both aggregated and split into prefill and decode");
            return found.push(finding.related(split, "split here").help("keep the counts of one kind only"));
        }
        (None, None) => {
            let finding = RULE.error_at(job.get(key::RESOURCES).span, "the job has no workers");
            return found.push(finding.help("state nodes and workers for `agg`, or for both `prefill` and `decode`"));
        }
        (Some(split), None) => (&[RoleKind::Prefill, RoleKind::Decode], split),
        (None, Some(agg)) => (&[RoleKind::Agg], agg),
    };
    for kind in RoleKind::ALL {
        let (role, name) = (job.role(kind), kind.name());
        if !needed.contains(&kind) {
            found.extend(role.and_then(ignored_settings));
            continue;
        }
        if role.is_some_and(|role| job.leaves_workers_to_row(role)) {
            continue;
        }
        let workers = role.and_then(|role| stated(&role.workers));
        if workers.is_none_or(|entry| integer(&entry.node) == Some(0)) {
            let span = workers.map(|entry| entry.node.span).or(first_count(job, kind)).unwrap_or(anchor);
            let finding = RULE.error_at(span, format!("{name} has no workers"));
            found.push(finding.help(format!("state the number of {name} workers; it is 0 when left out")));
        } else if let Some(role) = role.filter(|role| lacks_nodes(job, role)) {
            let span = stated(&role.nodes).or(workers).map_or(anchor, |entry| entry.node.span);
            let finding = RULE.error_at(span, format!("{name} has workers but no nodes"));
            found.push(finding.help(format!("state the number of {name} nodes")));
        }
    }
}

/// One side of a split job may live on the other's nodes, which the allocator judges.
fn lacks_nodes(job: &Deployment, role: &Role) -> bool {
    let zero_in_schema_1 = job.target.schema == Schema::V1 && role.node_count() == Some(0);
    if role.kind == RoleKind::Agg { stated(&role.nodes).is_none() || zero_in_schema_1 } else { !job.is_disaggregated() }
}

fn ignored_settings(role: &Role) -> Option<Diagnostic> {
    let first = role.flags.iter().chain(&role.env).next()?;
    let message =
        format!("the job has no {0} workers, so the flags and variables of {0} are ignored", role.kind.name());
    Some(RULE.at(Severity::Warning, first.key_span, message).help("move them to a role that runs, or remove them"))
}

fn check_counts(job: &Deployment, role: &Role, found: &mut Vec<Diagnostic>) {
    let name = role.kind.name();
    let counts = [
        (&role.nodes, "nodes", 0, limits::NODES),
        (&role.workers, "workers", 0, limits::WORKERS),
        (&role.gpus, "GPUs in a worker", i64::from(role.worker_count() > 0), limits::WORKER_GPUS),
    ];
    for (entry, unit, least, limit) in counts {
        let Some((count, span)) = entry.as_ref().and_then(|it| Some((integer(&it.node)?, it.node.span))) else {
            continue;
        };
        if count < least {
            found.push(RULE.error_at(span, format!("{name} cannot have {count} {unit}")));
        } else {
            found.extend(limit.check(count as usize, span).err());
        }
    }
    if let (None, Some(workers), Some(nodes @ 1..)) = (stated(&role.gpus), stated(&role.workers), role.node_count())
        && role.worker_count() > 0
        && job.gpus_per_node() > 0
    {
        let (count, size) = (role.worker_count(), job.gpus_per_worker(role));
        let gpus = nodes.saturating_mul(job.gpus_per_node());
        let span = stated(&role.nodes).map_or(role.span, |entry| entry.node.span);
        if size == 0 {
            let finding = RULE.error_at(workers.node.span, format!("{name} has {count} workers but only {gpus} GPUs"));
            found.push(finding.related(span, "its nodes"));
        }
        found.extend(limits::WORKER_GPUS.check(size as usize, span).err());
    }
}

fn check_shared_nodes(job: &Deployment, role: &Role, found: &mut Vec<Diagnostic>) {
    let Some(nodes) = stated(&role.nodes).filter(|_| job.target.schema == Schema::V2) else { return };
    let mut refuse = |message: &str, help: &str| found.push(RULE.error_at(nodes.node.span, message).help(help));
    let prefill = job.role(RoleKind::Prefill);
    let lacks_gpus = |role: &Role| stated(&role.gpus).is_none() && !job.leaves_workers_to_row(role);
    if integer(&nodes.node) == Some(0) {
        refuse("schema 2 refuses `nodes: 0`", "give the role a node; only decode may share, with `nodes: colocate`");
    } else if role.colocates() && role.kind != RoleKind::Decode {
        refuse("only decode can `colocate`", "state a number of nodes");
    } else if role.colocates() && prefill.and_then(Role::node_count).is_none() {
        refuse("decode shares the prefill nodes, but prefill has none", "state the number of prefill nodes");
    } else if role.colocates() && prefill.into_iter().chain([role]).any(lacks_gpus) {
        refuse("`colocate` needs `gpus` on both prefill and decode", "state the GPUs in each worker of both roles");
    }
}
