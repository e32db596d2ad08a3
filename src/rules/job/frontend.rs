//! The frontend exists, and suits the engine and the workers.

use super::{Check, JobFinding, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::catalog::EngineKind;
use crate::engine::{Origin, RoleKind};
use crate::srt::deployment::names::{FORK_FRONTENDS, FRONTENDS, Frontend};
use crate::srt::deployment::{Field, key};
use crate::srt::{Deployment, Job, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Frontend,
    checks: &[Check::Job(check)],
    summary: "A frontend that does not exist, or does not suit the engine or the workers",
    why: "Schema 1 looks up `frontend.type` only after the workers have started. Each router works with one engine. An \
          engine's own server (`vllm`, `trtllm_serve`, and `sglang` in schema 2) needs \
          `enable_multiple_frontends: false` and, unless TensorRT-LLM splits prefill and decode, exactly one \
          aggregated worker. ATOM runs only behind `atomesh`. `epp_config` is for `llm-d`. `worker_selection` is for \
          Dynamo, and takes the place of `router-policy-config`.\n\n\
          An unknown name is a warning in schema 2, whose newer releases add frontends. \
          So is a fork's, such as `vllm-router` in schema 1, unless a release is given.",
    bad: example!(one_worker, "backend: {type: vllm}", "frontend: {type: vllm}"),
    good: example!(one_worker, "backend: {type: vllm}", "frontend: {type: vllm, enable_multiple_frontends: false}"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let (kind, schema) = (job.get(key::FRONTEND_TYPE), job.target.schema);
    let name = kind.text().unwrap_or("dynamo");
    let Some(frontend) = FRONTENDS.iter().find(|frontend| frontend.name_in(schema) == Some(name)) else {
        return found.extend(unknown(job, kind, name));
    };
    let refuse = |what: &str| RULE.error_at(kind.span, format!("the `{name}` frontend {what}"));

    if let Some((_, patch)) = frontend.in_schema_1.filter(|(_, patch)| job.is_since(*patch) == Some(false)) {
        return found.push(refuse(&format!("needs srt-slurm 1.0.{patch}, but the target is {}", job.target)));
    }
    let only = job.backend().only_frontend;
    if let (Some(needed), Some(engine)) = (frontend.engine, job.engine)
        && needed != engine
        && (engine != EngineKind::Mocker || frontend.is_direct)
    {
        let finding = refuse(&format!("works with {}, not {}", needed.name(), engine.name()));
        let finding = finding.with_field(job.get(key::ENGINE_TYPE), "the engine");
        return found.push(finding.help(format!("use the `{}` frontend", only.unwrap_or("dynamo"))));
    }
    if let (Some(only), Some(engine)) = (only.filter(|only| *only != name), job.engine) {
        // A router for any engine may have learnt this one since.
        let message = format!("srtctl runs {} only behind the `{only}` frontend", engine.name());
        let finding = RULE.at(error_if(name == "dynamo"), kind.span, message);
        return found.push(finding.help(format!("set {kind} to `{only}`")));
    }
    if frontend.is_direct {
        check_direct(job, frontend, kind, found);
    }
    if name == "none" {
        let workers = job.running_roles().find_map(|role| role.workers.as_ref());
        found.extend(workers.map(|it| refuse("allows no workers").related(it.node.span, "workers")));
        found.extend(job.dedicated_frontend().map(|it| refuse("needs no node").related(it.span, "asks for one")));
    }
    if schema == Schema::V2 {
        check_routing(job, name, found);
    }
}

/// The settings that only one frontend reads.
fn check_routing(job: &Deployment, name: &str, found: &mut Vec<Diagnostic>) {
    let (selection, connector) = (job.get(key::WORKER_SELECTION), job.get(key::CONNECTOR));
    for (field, owner) in [(selection, "dynamo"), (job.get(key::EPP_CONFIG), "llm-d")] {
        if field.is_set() && name != owner {
            found.push(RULE.error_at(field.span, format!("{field} needs the `{owner}` frontend")));
        }
    }
    if connector.text() == Some("moriio") && name != "vllm-router" {
        found.push(RULE.error_at(connector.span, "the `moriio` connector needs the `vllm-router` frontend"));
    }
    if selection.is_set() && name == "dynamo" {
        let variables = [job.get(key::FRONTEND_ENV).map(), job.shared_env()].into_iter().flatten();
        let flag = job.frontend_args().and_then(|args| args.entry("router-policy-config"));
        for policy in flag.into_iter().chain(variables.filter_map(|env| env.entry("DYN_ROUTER_POLICY_CONFIG"))) {
            let finding = RULE.error_at(policy.key_span, format!("`{}` cannot go with {selection}", policy.key));
            found.push(finding.related(selection.span, "srtctl makes a policy file of this").help("keep one of them"));
        }
    }
}

fn unknown(job: &Deployment, kind: Field, name: &str) -> Option<Diagnostic> {
    let schema = job.target.schema;
    // Source that names a frontend of schema 2 alone has `unsupported-field` already.
    if job.origin == Origin::Source && FRONTENDS.iter().any(|frontend| frontend.name == name) {
        return None;
    }
    if schema == Schema::V1 && job.target.release.is_none() && FORK_FRONTENDS.contains(&name) {
        let finding = RULE.at(Severity::Warning, kind.span, format!("no 1.x release has the `{name}` frontend"));
        return Some(finding.help("the recipe runs only on a fork that has it"));
    }
    let names = FRONTENDS.iter().filter_map(|frontend| frontend.name_in(schema));
    RULE.unknown_name(error_if(schema == Schema::V1), kind, names)
}

fn check_direct(job: &Deployment, frontend: &Frontend, kind: Field, found: &mut Vec<Diagnostic>) {
    let name = frontend.name;
    let multiple = job.get(key::MULTIPLE_FRONTENDS);
    if multiple.boolean() != Some(false) {
        let span = if multiple.is_set() { multiple.span } else { kind.span };
        let finding = RULE.error_at(span, format!("the `{name}` frontend cannot run behind nginx"));
        found.push(
            finding.related(kind.span, "the frontend").help(format!("set {multiple} to `false`; it is on by default")),
        );
    }

    let agg = job.role(RoleKind::Agg);
    let is_trtllm = frontend.engine == Some(EngineKind::Trtllm);
    let before = |patch| job.is_since(patch) == Some(false);
    let fault = if job.is_disaggregated() {
        (!is_trtllm).then(|| "cannot split prefill and decode".to_owned())
    } else if is_trtllm && before(51) {
        Some(format!("serves an aggregated worker from srt-slurm 1.0.51, but the target is {}", job.target))
    } else if job.workers_of(RoleKind::Agg) > 1 {
        Some(format!("serves one aggregated worker, not {}", job.workers_of(RoleKind::Agg)))
    } else if before(49) && job.worker_nodes() > 1 {
        Some(format!("spans nodes from srt-slurm 1.0.49, but the target is {}", job.target))
    } else {
        None
    };
    if let Some(fault) = fault {
        let router = if name == "sglang" { "sglang-router" } else { "dynamo" };
        let finding = RULE.error_at(kind.span, format!("the `{name}` frontend {fault}"));
        let workers = agg.or(job.roles.first()).and_then(|role| role.workers.as_ref());
        let finding = workers.into_iter().fold(finding, |finding, it| finding.related(it.node.span, "workers"));
        found.push(finding.help(format!("use the `{router}` frontend")));
    }
}
