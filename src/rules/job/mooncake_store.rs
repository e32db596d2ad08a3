//! A Mooncake master is started only for workers that use it, and workers that use a store can find it.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::engine::RoleKind;
use crate::engine::launcher::{self, Transfer};
use crate::srt::deployment::{Field, key};
use crate::srt::{Job, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::MooncakeStore,
    checks: &[Check::Job(check)],
    summary: "A Mooncake store that no worker uses, or that its workers cannot find",
    why: "srtctl refuses to start a Mooncake master for a disaggregated job unless one of the roles transfers its KV \
          cache through Mooncake. With TensorRT-LLM, some role of any job must use the `mooncake-store` connector, and \
          a role that does needs a master or settings of its own. A role's `mooncake_store_config` needs a master.",
    bad: example!(
        "resources: {gpu_type: b200, gpus_per_node: 1, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, \
         decode_workers: 1}",
        "backend:",
        "  mooncake_kv_store: {}",
        "  sglang_config:",
        "    prefill: {disaggregation-transfer-backend: nixl}",
        "    decode: {disaggregation-transfer-backend: nixl}",
    ),
    good: example!(
        "resources: {gpu_type: b200, gpus_per_node: 1, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, \
         decode_workers: 1}",
        "backend:",
        "  mooncake_kv_store: {}",
        "  sglang_config:",
        "    prefill: {disaggregation-transfer-backend: mooncake}",
        "    decode: {disaggregation-transfer-backend: mooncake}",
    ),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let master = job.mooncake_master();
    match job.backend().transfer {
        Some(Transfer::Store) if job.target.schema == Schema::V1 => {}
        Some(Transfer::Store) if master.is_none() => check_own_settings(job, found),
        Some(transfer) => found.extend(master.and_then(|master| unused(job, master, transfer))),
        None => {}
    }
    for role in &job.roles {
        let config = job.get_in_role(role.kind, key::STORE_CONFIG);
        let Some(engine) = job.engine.filter(|_| config.map().is_some_and(|map| !map.is_empty())) else { continue };
        if !job.backend().takes_store_config {
            let finding = RULE.error_at(config.span, format!("{config} is for vllm and trtllm, not {}", engine.name()));
            found.push(finding.help("set Mooncake's variables in the role's `env`"));
        } else if master.is_none() {
            found.push(RULE.error_at(config.span, format!("{config} needs a Mooncake master")).help(ADD_MASTER));
        }
    }
}

const ADD_MASTER: &str = "add a service of type `mooncake-master`";

fn unused(job: &Job, master: Field, transfer: Transfer) -> Option<Diagnostic> {
    let is_store = transfer == Transfer::Store;
    let roles = job.roles.iter().filter(|role| is_store || role.kind != RoleKind::Agg);
    let transfers = roles.filter_map(|role| transfer.stated(&role.flags));
    if !is_store && !job.is_disaggregated() || transfers.clone().any(|(_, is_mooncake)| is_mooncake) {
        return None;
    }
    let users = if job.is_disaggregated() { "neither prefill nor decode uses" } else { "no worker uses" };
    let finding = RULE.error_at(master.span, format!("{users} this Mooncake store"));
    let finding = transfers.fold(finding, |finding, (entry, _)| finding.related(entry.node.span, "not Mooncake"));
    Some(finding.help(format!("{}, or remove the store", transfer.mooncake_requirement())))
}

/// Without a master, srtctl writes no settings for the workers that use a store.
fn check_own_settings(job: &Job, found: &mut Vec<Diagnostic>) {
    const PATH: &str = "MOONCAKE_CONFIG_PATH";
    for role in &job.roles {
        let Some((connector, true)) = Transfer::Store.stated(&role.flags) else { continue };
        let runs_own_server = job.frontend() != "dynamo" || job.has_sidecar(role.kind);
        let names_file = [Some(&role.env), job.shared_env()].into_iter().flatten().any(|env| env.get(PATH).is_some());
        if !(names_file || runs_own_server && launcher::has_store_folder(&role.flags)) {
            let message = format!("{} uses a Mooncake store, but has no settings for it", role.kind.name());
            found.push(RULE.error_at(connector.node.span, message).help(format!("{ADD_MASTER}, or set `{PATH}`")));
        }
    }
}
