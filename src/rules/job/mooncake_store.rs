//! A Mooncake master is started only for workers that use it.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::engine::RoleKind;
use crate::srt::Job;

pub(super) const RULE: Rule = Rule {
    id: RuleId::MooncakeStore,
    checks: &[Check::Job(check)],
    summary: "A Mooncake store that neither prefill nor decode uses",
    why: "srtctl refuses to start a Mooncake master for a disaggregated job unless one of the roles transfers its KV \
          cache through Mooncake.",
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
    let (Some(master), Some(transfer)) = (job.mooncake_master(), job.backend().transfer) else { return };
    if !job.is_disaggregated() {
        return;
    }
    let roles = job.roles.iter().filter(|role| role.kind != RoleKind::Agg);
    let transfers = roles.filter_map(|role| transfer.stated(&role.flags));
    if !transfers.clone().any(|(_, is_mooncake)| is_mooncake) {
        let finding = RULE.error_at(master.span, "neither prefill nor decode uses this Mooncake store");
        let finding = transfers.fold(finding, |finding, (entry, _)| finding.related(entry.node.span, "not Mooncake"));
        found.push(finding.help(format!("{}, or remove the store", transfer.mooncake_requirement())));
    }
}
