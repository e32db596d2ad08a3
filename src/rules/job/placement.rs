//! The frontend, the client and the parts of a heterogeneous job have somewhere to run.

use super::{Check, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::engine::RoleKind;
use crate::srt::deployment::key;
use crate::srt::{Deployment, Job, Role, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Placement,
    checks: &[Check::Job(check), Check::Job(check_gpu_indices)],
    summary: "A frontend, client or heterogeneous job that cannot be placed as asked",
    why: "A placement is looked up inside the job, where an unknown name, or a decode node in a job without decode \
          workers, ends it. srtctl also refuses a dedicated node together with another placement, and `het_jobs` on \
          anything but SGLang with prefill and decode nodes of their own. A role's `gpu_indices` name distinct GPUs of a \
          node, as many for each worker as it has.",
    bad: example!(one_worker, "benchmark: {client_placement: last_decode}"),
    good: example!(one_worker, "benchmark: {client_placement: head}"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let is_old = job.target.schema == Schema::V1;
    let places: &[&str] = &["head", "first_decode", "last_decode", "dedicated"][..if is_old { 3 } else { 4 }];
    let parts = [(key::FRONTEND_PLACEMENT, key::DEDICATED_FRONTEND), (key::CLIENT_PLACEMENT, key::DEDICATED_CLIENT)];
    for (placement, dedicated) in parts {
        let placement = job.get(placement);
        let Some(place) = placement.text().filter(|place| *place != "head") else { continue };
        let dedicated = job.get(dedicated);
        if let Some(unknown) = RULE.unknown_name(error_if(is_old), placement, places.iter().copied()) {
            found.push(unknown);
        } else if dedicated.is_true() {
            let finding = RULE.error_at(placement.span, format!("{placement} must be `head` beside {dedicated}"));
            found.push(finding.related(dedicated.span, "asks for a node of its own").help("keep one of the two"));
        } else if place != "dedicated" && job.workers_of(RoleKind::Decode) == 0 {
            let finding = RULE.error_at(placement.span, format!("`{place}` is no node: the job has no decode workers"));
            found.push(finding.help("write `head`"));
        }
    }
    check_heterogeneous(job, found);
}

fn check_heterogeneous(job: &Deployment, found: &mut Vec<Diagnostic>) {
    let het = job.get(key::HET_JOBS);
    if !het.is_true() {
        return;
    }
    let refuse = |what: &str| {
        RULE.error_at(het.span, format!("a heterogeneous job {what}")).help(format!("set {het} to `false`"))
    };
    let has_nodes = |kind| job.role(kind).and_then(Role::node_count).is_some_and(|nodes| nodes > 0);
    if !has_nodes(RoleKind::Prefill) || !has_nodes(RoleKind::Decode) {
        found.push(refuse("needs prefill and decode, each with nodes of its own"));
    }
    if !job.backend().takes_het_jobs {
        found.push(refuse("runs only on SGLang"));
    }
    if let Some(dedicated) = job.dedicated_frontend().or(job.dedicated_client()) {
        found.push(refuse("has no node for the frontend or the client").related(dedicated.span, "asks for one"));
    }
    if let Some(nodes) = job.services().map(|service| service.fields.get(key::NODES)).find(|nodes| nodes.is_set()) {
        found.push(refuse("has no nodes for services").related(nodes.span, "asks for some"));
    }
}

fn check_gpu_indices(job: &Job, found: &mut Vec<Diagnostic>) {
    for role in &job.roles {
        let Some(slots) = job.gpu_slots(role) else { continue };
        let field = job.get_in_role(role.kind, key::GPU_INDICES);
        let mut indices = slots.concat();
        indices.sort_unstable();
        let size = role.gpus.as_ref().and_then(|gpus| gpus.node.as_int());
        let per_node = job.get(key::GPUS_PER_NODE).integer().unwrap_or(i64::MAX);
        let fault = if let Some(index) = indices.iter().find(|index| !(0..per_node).contains(index)) {
            format!("names GPU {index}, which a node does not have")
        } else if let Some(pair) = indices.windows(2).find(|pair| pair[0] == pair[1]) {
            format!("names GPU {} twice", pair[0])
        } else if let Some(size) = size.filter(|size| slots.iter().any(|slot| slot.len() as i64 != *size)) {
            format!("must list {size} GPUs for each worker")
        } else {
            continue;
        };
        found.push(RULE.error_at(field.span, format!("{field} {fault}")));
    }
}
