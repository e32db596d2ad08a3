//! Schema 2's engines for each role, sidecars and failover fit the rest of the job.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::catalog::EngineKind;
use crate::engine::{dashed, launcher};
use crate::srt::deployment::{Field, key};
use crate::srt::{Backend, Deployment, Job, Role, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::RoleEngine,
    checks: &[Check::Job(check)],
    summary: "In schema 2, a role's engine, sidecar or failover that the rest of the job rules out",
    why: "`engine` stands at the top or on every role. Engines for each role rule out Dynamo, sidecars, failover, \
          heterogeneous jobs, profiling and a Mooncake master. `extra_args` is for TensorRT-LLM, and `kv_events` for \
          SGLang and vLLM. A sidecar runs on all roles or none, and needs the Dynamo frontend, as failover does. \
          An ATOM worker keeps to one node, and srtctl sets its model, address, KV transfer and tensor parallel size. \
          `numa_memory_bind: local` and `preferred` need `numa_cpu_bind`.\n\n\
          A role that repeats the top-level engine is a warning, since early 2.x releases accept it.",
    bad: example!(schema_2, "engine: sglang", "roles:", "  agg: {nodes: 1, workers: 1, extra_args: [--verbose]}"),
    good: example!(schema_2, "engine: sglang", "roles:", "  agg: {nodes: 1, workers: 1}"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    if job.target.schema == Schema::V1 {
        return;
    }
    let top = job.get(key::ENGINE);
    let own = |role: &Role| job.get_in_role(role.kind, key::ROLE_ENGINE);
    let first_own = job.roles.iter().map(own).find(|engine| engine.is_set());
    for role in &job.roles {
        let (own, name) = (own(role), role.kind.name());
        if own.is_set() && top.is_set() {
            let severity =
                if own.text().is_some() && own.text() == type_of(top) { Severity::Warning } else { Severity::Error };
            let finding = RULE.at(severity, own.span, format!("{name} names an engine, and so does the whole job"));
            found.push(finding.related(top.span, "the job's engine").help("name it at the top or on every role"));
        } else if let Some(other) = first_own.filter(|_| !own.is_set() && !top.is_set()) {
            let finding = RULE.error_at(role.span, format!("{name} names no engine, but another role does"));
            found.push(finding.related(other.span, "that role's engine").help("name it at the top or on every role"));
        }
        check_role_keys(job, role, type_of(own).or(type_of(top)).unwrap_or("sglang"), found);
    }
    if let Some(first) = first_own.filter(|_| !top.is_set()) {
        check_mixed_engines(job, first, found);
    }
    for engine in job.roles.iter().map(own).chain([top]) {
        check_numa(engine, found);
    }
    check_sidecar(job, found);
    check_failover(job, found);
}

/// These policies are relative to the NUMA node that the process is bound to.
fn check_numa(engine: Field, found: &mut Vec<Diagnostic>) {
    let (memory, cpus) = (engine.get(key::NUMA_MEMORY), engine.get(key::NUMA_CPU));
    if let Some(policy @ ("local" | "preferred")) = memory.text()
        && !cpus.is_true()
    {
        let finding = RULE.error_at(memory.span, format!("`{policy}` memory needs the CPUs to be bound too"));
        found.push(finding.help(format!("set {cpus} to `true`")));
    }
}

fn type_of<'a>(engine: Field<'a>) -> Option<&'a str> {
    engine.text().or_else(|| engine.get(key::TYPE).text())
}

fn check_role_keys(job: &Deployment, role: &Role, engine: &str, found: &mut Vec<Diagnostic>) {
    let (extra, events) = (job.get_in_role(role.kind, key::EXTRA_ARGS), job.get_in_role(role.kind, key::KV_EVENTS));
    let backend = Backend::of(EngineKind::named(engine));
    if extra.items().next().is_some() && !backend.takes_extra_args {
        let finding = RULE.error_at(extra.span, format!("{extra} is for trtllm, not {engine}"));
        found.push(finding.help("write the flags under `args`"));
    }
    if (events.is_true() || events.map().is_some()) && !backend.takes_kv_events {
        found.push(RULE.error_at(events.span, format!("{events} is for sglang and vllm, not {engine}")));
    }
    for entry in role.flags.iter().filter(|entry| backend.own_flags.contains(&dashed(&entry.key).as_str())) {
        let finding = RULE.error_at(entry.key_span, format!("srtctl sets `{}` itself for {engine}", entry.key));
        found.push(finding.help("remove it"));
    }
    // An unstated node size comes from the cluster's settings, which may be elsewhere.
    if let (Some(gpus), Some(per_node)) = (&role.gpus, job.get(key::GPUS_PER_NODE).integer())
        && !backend.spans_nodes
        && job.gpus_per_worker(role) > per_node
    {
        let finding = RULE.error_at(gpus.node.span, format!("a worker of {engine} cannot span nodes"));
        found.push(finding.help(format!("give it at most {per_node} GPUs")));
    }
}

/// Reports each conflict that holds, as "`feature` cannot go with `what`".
fn refuse_beside<const N: usize>(
    feature: &str,
    span: Span,
    conflicts: [(Option<Span>, &str); N],
    found: &mut Vec<Diagnostic>,
) {
    for (other, what) in conflicts {
        let finding = other.map(|other| (RULE.error_at(span, format!("{feature} cannot go with {what}")), other));
        found.extend(finding.map(|(finding, other)| finding.related(other, "set here, or left at its default")));
    }
}

fn when(condition: bool, field: Field) -> Option<Span> {
    condition.then_some(field.span)
}

fn check_mixed_engines(job: &Deployment, first: Field, found: &mut Vec<Diagnostic>) {
    let (het, profiling) = (job.get(key::HET_JOBS), job.get(key::PROFILING_TYPE));
    let observability = job.get(key::OBSERVABILITY_ENABLED);
    let nsight = observability.is_true() && job.get(key::NSIGHT_ENABLED).boolean() != Some(false);
    let per_node = job.gpus_per_node().max(1);
    let engine = |role: &Role| type_of(job.get_in_role(role.kind, key::ROLE_ENGINE));
    let mut spanning = job.running_roles().filter(|role| job.gpus_per_worker(role) > per_node);
    let misfit = spanning.find(|role| job.gpus_per_worker(role) % per_node != 0 || engine(role) == Some("trtllm"));
    let conflicts = [
        (when(job.frontend() == "dynamo", job.get(key::FRONTEND_TYPE)), "the `dynamo` frontend"),
        (job.sidecar().map(|it| it.span), "a sidecar"),
        (when(het.is_true(), het), "a heterogeneous job"),
        (when(profiling.text().is_some_and(|kind| kind != "none"), profiling), "profiling"),
        (when(nsight, observability), "Nsight, which observability starts"),
        (job.mooncake_master().map(|it| it.span), "a Mooncake master"),
        (job.roles.iter().find_map(|role| launcher::grpc(&role.flags)).map(|it| it.key_span), "SGLang's gRPC mode"),
        (misfit.map(|role| role.span), "a worker that spans nodes and is TensorRT-LLM or leaves part of one"),
    ];
    refuse_beside("an engine for each role", first.span, conflicts, found);
}

fn check_sidecar(job: &Deployment, found: &mut Vec<Diagnostic>) {
    let Some(sidecar) = job.sidecar() else { return };
    let mut in_roles = job.roles.iter().map(|role| job.get_in_role(role.kind, key::SIDECAR));
    let mode = job.get(key::DP_LAUNCH_MODE);
    let conflicts = [
        (in_roles.find(|field| field.boolean() == Some(false)).map(|it| it.span), "a role that has none"),
        (when(job.frontend() != "dynamo", job.get(key::FRONTEND_TYPE)), "any frontend but `dynamo`"),
        (when(!job.backend().takes_sidecar, job.get(key::ENGINE)), "this engine"),
        (when(mode.text() == Some("per_gpu"), mode), "one process for each GPU"),
    ];
    refuse_beside("a sidecar", sidecar.span, conflicts, found);
}

fn check_failover(job: &Deployment, found: &mut Vec<Diagnostic>) {
    let failover = job.get(key::FAILOVER);
    if !failover.is_set() {
        return;
    }
    let flags = || job.running_roles().map(|role| &role.flags);
    let sizes = if job.backend().lays_out_ranks { flags().find_map(launcher::data_parallel) } else { None };
    let conflicts = [
        (when(job.frontend() != "dynamo", job.get(key::FRONTEND_TYPE)), "any frontend but `dynamo`"),
        (job.sidecar().map(|it| it.span), "a sidecar"),
        (sizes.map(|it| it.dp.key_span), "data parallelism"),
        (flags().find_map(launcher::foreign_load_format).map(|it| it.node.span), "any load format but `gms`"),
    ];
    refuse_beside("failover", failover.span, conflicts, found);
}
