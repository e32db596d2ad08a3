//! A pinned acceptance must reach every throughput job of a row, and none of its accuracy jobs.

use super::key::{KeyJobs, Member};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::Node;
use crate::catalog::EngineKind;
use crate::inferencex::launchers::Step;
use crate::inferencex::master::Scenario;
use crate::language::matrix::Launch;
use crate::rules;
use crate::srt::{Deployment, Job, Schema};

const USE_SETTING: &str = "move the length to `acceptance =` in `speculative`";

/// A job as a 1.x recipe, without the pin that its master row carries.
pub(super) fn left_to_master(member: Member) -> Deployment {
    let (extras, mut deployment) = (&member.job.extras, member.job.deployment.clone());
    if let Some(roles) = &extras.unpinned_roles {
        deployment.roles = roles.clone();
    }
    // The launcher adds SGLang's pin below the heading of a role's variables, so each role that drafts needs one.
    if let Some(length) = extras.master_acceptance.as_ref().filter(|_| member.engine == EngineKind::Sglang) {
        for (role, worker) in deployment.roles.iter_mut().zip(&member.job.workers) {
            if role.env.is_empty() && worker.speculation.is_some() {
                role.env.set("PYTHONUNBUFFERED", Node::derived("1", length.span));
            }
        }
    }
    deployment
}

pub(super) fn check(member: Member, key: &KeyJobs, diagnostics: &mut Vec<Diagnostic>) {
    if !member.job.speculates() {
        return;
    }
    match (key.generation, key.multinode) {
        (Schema::V2, _) => diagnostics.extend(in_fragment(member)),
        (Schema::V1, false) => diagnostics.extend(in_script(member)),
        (Schema::V1, true) => diagnostics.extend(in_master(member, key).or_else(|| in_recipe(member, key))),
    }
}

/// Where a job's flags or variables pin the length.
fn place(job: &Job) -> Option<Span> {
    let pinned = job.workers.iter().find(|it| it.speculation.as_ref().is_some_and(|it| it.acceptance.is_some()))?;
    Some(pinned.engine.pin(pinned).map_or(pinned.span, |entry| entry.node.span))
}

/// A pin that source spells in flags or variables is text like any other, so it reaches the fragment.
fn in_fragment(member: Member) -> Option<Diagnostic> {
    let (job, span) = (member.job, place(member.job)?);
    if job.extras.unpinned_roles.is_none() {
        let message = "a flag or variable pins the acceptance, which InferenceX forbids in a 2.x recipe";
        let help = format!("{USE_SETTING}, which the fragment leaves to the launcher");
        return Some(RuleId::GoldenAcceptance.warning(span, message).help(help));
    }
    let message = "a 2.x launcher pins the acceptance of agentic jobs only, so this pin reaches no server of this row";
    let fault = RuleId::GoldenAcceptance.error(span, message).related(member.span(), "this has a fixed length");
    let help = "pin it only `when workload == agentic`";
    (member.scenario() == Scenario::Fixed).then(|| fault.help(help))
}

fn in_script(member: Member) -> Option<Diagnostic> {
    let is_pinned = |launch: &Launch| match launch {
        Launch::Serve(script) => {
            script.engine.speculation(&script.flags, &script.env).is_some_and(|it| it.acceptance.is_some())
        }
        _ => false,
    };
    member.band.accuracy_segments.iter().any(|segment| is_pinned(&segment.launch)).then(|| {
        let message =
            "the script's accuracy job would run with this pinned acceptance, which lets wrong tokens through";
        let fault = RuleId::GoldenAcceptance.error(place(member.job).unwrap_or(member.span()), message);
        fault.help(format!("{USE_SETTING}, or set it only `when not eval`"))
    })
}

/// The pin is in the row, and the launcher must write it into the recipe.
fn in_master(member: Member, key: &KeyJobs) -> Option<Diagnostic> {
    let length = member.job.extras.master_acceptance.as_ref()?;
    let is_variant = member.setting("config-file").is_some_and(|name| name.to_text().contains(':'))
        || member.setting("srt-variant").is_some_and(|name| name.as_str() != Some("none"));
    let why = rules::tree::why_pin_is_lost(key.text("runner"), key.text("framework"), key.tree).or_else(|| {
        let why = "the launcher cannot add SGLang's variables to an override file";
        (is_variant && member.engine == EngineKind::Sglang).then(|| why.into())
    })?;
    let fault = RuleId::GoldenAcceptance.error(length.span, format!("this pin reaches no server: {why}"));
    let help = "remove `acceptance`, or pin it by the engine's own flag or variable `when not eval`, and give the \
                accuracy job an `inferencex.eval-config-file`";
    Some(fault.related(key.shared.get("runner")?.span, "the runner").help(help))
}

/// The pin is in the recipe, which an accuracy job must not run as it is.
fn in_recipe(member: Member, key: &KeyJobs) -> Option<Diagnostic> {
    let is_left_to_master = member.job.extras.unpinned_roles.is_some();
    let span = place(member.job).filter(|_| !is_left_to_master)?;
    let lacking = |step: Step| step.lacking(key.text("runner"), key.tree);
    let is_agentic_trtllm = member.engine == EngineKind::Trtllm && member.scenario() == Scenario::Agentic;
    if is_agentic_trtllm && lacking(Step::RemovesPin).is_none() {
        return None;
    }
    let help = match (member.setting("eval-config-file"), lacking(Step::SwapsRecipe)) {
        (Some(_), None) if place(member.accuracy().job).is_none() => return None,
        (Some(_), None) => "set it only `when not eval`".to_owned(),
        (Some(_), Some(fleet)) => format!("the launcher of {fleet} does not read `EVAL_CONFIG_FILE`; remove the pin"),
        (None, _) if member.engine != EngineKind::Trtllm && lacking(Step::AddsPin).is_none() => USE_SETTING.into(),
        (None, None) => "give the accuracy job a recipe without it, in `inferencex.eval-config-file`".into(),
        (None, Some(fleet)) => format!("the launcher of {fleet} cannot keep it from them; remove the pin"),
    };
    let message = "the row's accuracy jobs would run with this pinned acceptance, which lets wrong tokens through";
    Some(RuleId::GoldenAcceptance.error(span, message).help(help))
}
