//! Runs written rules: the demands on a worker, on a pair of workers and on a job, and a project's own rules.

use std::path::Path;
use std::sync::Arc;

use super::demands::{Demand, Reach, triggered};
use super::evaluate::{Evaluator, Gap};
use super::finding::{Unmet, finding};
use super::names::Name;
use super::read::Subject;
use super::releases::{Age, Standing, standing};
use super::{Block, Scope, Step, WrittenRule, recent};
use crate::base::diagnostic::{Diagnostic, Severity, Shared};
use crate::catalog::Release;
use crate::engine::{RoleKind, Worker};
use crate::srt::Job;

pub(crate) fn check_worker_demands(worker: &Shared<Worker>, found: &mut Vec<Diagnostic>) {
    let (mut evaluator, age) = (Evaluator::new(Subject::of_worker(worker)), Age::of(worker));
    let open = recent::open_demands(worker);
    let runs_all = open.is_none();
    let demands = open.unwrap_or_else(|| triggered(worker.engine.kind(), Reach::Worker, [&**worker]));
    compile_unclaimed(&demands, &age);
    let mut checked = Vec::with_capacity(demands.len());
    for demand in demands {
        if let Some(standing) = standing(demand.releases.as_ref(), &age) {
            evaluator.subject.take_for(standing.release);
            let finding = check_demand(demand, standing, &mut evaluator);
            checked.push((demand, finding.is_none()));
            found.extend(finding.filter(|_| !is_lifted_next(demand, worker, &mut evaluator)));
        }
    }
    if runs_all {
        recent::remember(worker, checked);
    }
}

/// When a run starts, every core needs the same demands. Each compiles those that no other has begun, rather than wait.
fn compile_unclaimed(demands: &[&Demand], age: &Age) {
    for demand in demands {
        if demand.claim() && standing(demand.releases.as_ref(), age).is_some() {
            demand.rule();
        }
    }
}

/// Whether the worker runs a nightly, and the release that followed it takes what the one before it refuses.
fn is_lifted_next(demand: &Demand, worker: &Worker, evaluator: &mut Evaluator) -> bool {
    let Release::Nightly(before, _) = worker.setup.release else { return false };
    let Some(next) = worker.engine.catalog().release_after(before) else { return false };
    evaluator.subject.take_for(Some(next));
    demand.releases.as_ref().is_some_and(|releases| !releases.hold(next))
        || unmet_in(&demand.rule().body, &demand.rule().scope, evaluator, false).is_empty()
}

pub(crate) fn check_pair_demands(prefill: &Worker, decode: &Worker, found: &mut Vec<Diagnostic>) {
    let mut roles = [Subject::of_pair(prefill, decode), Subject::of_pair(decode, prefill)];
    let (mut evaluator, ages) = (Evaluator::new(roles[0]), [prefill, decode].map(Age::of));
    for demand in triggered(prefill.engine.kind(), Reach::Pair, [prefill, decode]) {
        // Each role may have an image of its own, and a finding is sure only if the demand was seen in both.
        let standings = ages.each_ref().map(|age| standing(demand.releases.as_ref(), age));
        let is_sure = standings.iter().all(|standing| standing.is_some_and(|it| it.is_sure));
        for (role, standing) in roles.iter_mut().zip(standings) {
            let Some(Standing { release, .. }) = standing else { continue };
            role.take_for(release);
            evaluator.turn_to(*role);
            found.extend(check_demand(demand, Standing { is_sure, release }, &mut evaluator));
        }
    }
}

pub(crate) fn check_job_demands(job: &Job, found: &mut Vec<Diagnostic>) {
    let Some(engine) = job.engine else { return };
    let demands = triggered(engine, Reach::Job, job.workers.iter().map(|worker| &**worker));
    if demands.is_empty() {
        return;
    }
    let (mut roles, mut evaluator) = roles_of(job, None);
    let Some(age) = roles[0].worker.map(Age::of) else { return };
    for demand in demands {
        let Some(standing) = standing(demand.releases.as_ref(), &age) else { continue };
        roles.iter_mut().for_each(|role| role.take_for(standing.release));
        for subject in subjects(demand.rule(), job, &roles) {
            evaluator.turn_to(subject);
            found.extend(check_demand(demand, standing, &mut evaluator));
        }
    }
}

/// `path` is that of the YAML that holds the job.
pub(crate) fn check_own(rules: &[Arc<WrittenRule>], job: &Job, path: &Path, found: &mut Vec<Diagnostic>) {
    if rules.is_empty() {
        return;
    }
    let (roles, mut evaluator) = roles_of(job, Some(path));
    let age = roles[0].worker.map(Age::of);
    for rule in rules {
        let standing = match (&age, &rule.releases) {
            (Some(age), Some(releases)) => standing(Some(releases), age),
            (Some(age), None) => standing(None, age).map(|it| Standing { is_sure: true, ..it }),
            (None, releases) => releases.is_none().then_some(Standing { is_sure: true, release: None }),
        };
        let Some(standing) = standing else { continue };
        for subject in subjects(rule, job, &roles).filter(|subject| is_about(rule, subject)) {
            evaluator.turn_to(subject);
            evaluator.subject.take_for(standing.release);
            for unmet in unmet_in(&rule.body, &rule.scope, &mut evaluator, true) {
                let mut finding = finding(rule, &unmet, evaluator.subject);
                finding.subject = format!("{} {}", rule.name, unmet.condition.span.start);
                let finding = finding.related(unmet.condition.span, format!("`{}` requires this", rule.name));
                found.push(dated(finding, rule, standing, subject.worker));
            }
        }
        for fault in evaluator.ledger.diagnostics.drain(..) {
            found.push(fault.related(job.span, format!("`{}` met this fault in this job", rule.name)));
        }
    }
}

/// At least one subject: a job without workers stands for itself.
fn roles_of<'a>(job: &'a Job, path: Option<&'a Path>) -> (Vec<Subject<'a>>, Evaluator<'a>) {
    let bare = Subject::bare(Some(job), path);
    let mut roles: Vec<Subject> = RoleKind::ALL.into_iter().filter_map(|role| bare.in_role(role)).collect();
    if roles.is_empty() {
        roles.push(bare);
    }
    (roles, Evaluator::new(bare))
}

/// A rule runs for each role and each concurrency only if it can tell them apart.
fn subjects<'a>(rule: &WrittenRule, job: &'a Job, roles: &[Subject<'a>]) -> impl Iterator<Item = Subject<'a>> {
    let roles = if rule.reads(Name::is_per_role) { roles } else { &roles[..1] };
    let points = if rule.reads(Name::is_conc) { &job.points[..] } else { &[] };
    let concs = move || points.iter().copied().map(Some).chain(points.is_empty().then_some(None));
    roles.iter().flat_map(move |role| concs().map(|conc| role.at(conc)))
}

fn is_about(rule: &WrittenRule, subject: &Subject) -> bool {
    let is_stated = |name| subject.read(name, rule.span, &mut Default::default(), None).is_stated == Some(true);
    rule.about.is_empty() || rule.about.iter().any(is_stated)
}

/// An engine stops at the first demand that is not met, and the later ones may assume it.
fn check_demand(demand: &'static Demand, standing: Standing, evaluator: &mut Evaluator) -> Option<Diagnostic> {
    let rule = demand.rule();
    let unmet = unmet_in(&rule.body, &rule.scope, evaluator, false).into_iter().next()?;
    let mut finding = finding(rule, &unmet, evaluator.subject);
    (finding.subject, finding.demand) = (demand.name.into(), Some(demand.name));
    Some(dated(finding, rule, standing, evaluator.subject.worker))
}

/// With `unset_fails`, a requirement that computes with an unset value is not met. Otherwise it is not known.
fn unmet_in<'r>(block: &'r Block, scope: &Scope, evaluator: &mut Evaluator, unset_fails: bool) -> Vec<Unmet<'r>> {
    let mut all = Vec::new();
    for step in &block.steps {
        match step {
            Step::Require { condition, message } => {
                let holds = evaluator.holds(condition, scope);
                if holds == Ok(false) || holds == Err(Gap::Unset) && unset_fails {
                    all.push(Unmet { condition, message, around: Vec::new() });
                }
            }
            Step::When { condition, then, otherwise } => {
                let taken = match evaluator.holds(condition, scope) {
                    Ok(true) => then,
                    Ok(false) => otherwise,
                    Err(Gap::Unset) if unset_fails => otherwise,
                    Err(_) => continue,
                };
                for mut unmet in unmet_in(taken, scope, evaluator, unset_fails) {
                    unmet.around.push((condition, taken));
                    all.push(unmet);
                }
            }
        }
    }
    all
}

/// Lowers a finding that is not sure for this release, and says in which releases the rule was seen.
fn dated(mut finding: Diagnostic, rule: &WrittenRule, standing: Standing, worker: Option<&Worker>) -> Diagnostic {
    if !standing.is_sure {
        finding.severity = Severity::Warning;
    }
    let (Some(releases), Some(worker)) = (&rule.releases, worker) else { return finding };
    if !standing.is_sure {
        let doubt = match worker.setup.release {
            Release::Unknown => "the image does not tell its release",
            _ => "this image may differ",
        };
        let note = format!("this holds in {} {releases}, and {doubt}", worker.engine.title());
        finding.help = Some(finding.help.take().map_or_else(|| note.clone(), |help| format!("{help} ({note})")));
    }
    worker.with_release(finding)
}
