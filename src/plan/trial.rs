//! Puts each layout to the rules: first to size its KV cache, then with the request cap that fits into that.

use super::layouts::{self, Candidate};
use super::subject::Subject;
use super::{Place, source};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::engine::memory::{self, Fit};
use crate::engine::{Layout, RoleKind, first_day};
use crate::language::matrix::Family;

/// The most requests that a rank is planned to run. The engines' default graphs and steps hold this many.
const LARGEST_CAP: i64 = 256;
/// The same where the size of the cache is not known.
const UNESTIMATED_CAP: i64 = 32;

/// One worker to try.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub(super) candidate: Candidate,
    pub(super) role: RoleKind,
    pub(super) mtp: bool,
    pub(super) fraction: f64,
    /// The value of `batch`.
    pub(super) batch: i64,
}

pub(super) struct Tried {
    pub(super) trial: Trial,
    pub(super) outcome: Result<Sizing, Reason>,
}

#[derive(Clone)]
pub(super) struct Sizing {
    pub(super) layout: Layout,
    pub(super) fit: Fit,
    /// The requests that the worker is planned to run: a power of two that fits.
    pub(super) capacity: i64,
    /// The requests that each unit of `batch` stands for.
    pub(super) per_batch: i64,
    /// What the estimate does not know, or is unsure of.
    pub(super) notes: Vec<&'static str>,
}

/// Why a layout is refused.
#[derive(Clone, PartialEq)]
pub(super) struct Reason {
    pub(super) rule: Option<RuleId>,
    pub(super) message: String,
}

pub(super) fn try_all(subject: &Subject, place: &Place) -> Result<Vec<Tried>, Failure> {
    let has_mtp = subject.model.count("native-mtp-layers").is_some_and(|layers| layers > 0);
    let mut trials = Vec::new();
    for role in [RoleKind::Agg, RoleKind::Decode] {
        for candidate in layouts::candidates(subject, role) {
            let [fraction, _] = first_day::fractions(subject.serving.engine, candidate.dp_attention);
            let plain = Trial { candidate, role, mtp: false, fraction, batch: candidate.ranks() };
            trials.push(plain);
            trials.extend((has_mtp && role == RoleKind::Agg).then_some(Trial { mtp: true, ..plain }));
        }
    }
    if subject.length > subject.context {
        let (length, longest) = (subject.length, subject.context);
        let message = format!("a request has {length} tokens, and the model's longest context is {longest}");
        let refuse = |trial| Tried { trial, outcome: Err(Reason { rule: None, message: message.clone() }) };
        return Ok(trials.into_iter().map(refuse).collect());
    }

    let mut tried = run(subject, place, trials)?;
    retry(subject, place, &mut tried, |Tried { trial, outcome }| {
        let lacks_room = outcome.as_ref().is_err_and(|reason| matches!(reason.rule, None | Some(RuleId::WeightsFit)));
        let [_, fraction] = first_day::fractions(subject.serving.engine, trial.candidate.dp_attention);
        lacks_room.then_some(Trial { fraction, ..*trial })
    })?;
    retry(subject, place, &mut tried, |Tried { trial, outcome }| {
        outcome.as_ref().ok().map(|sizing| Trial { batch: sizing.capacity / sizing.per_batch, ..*trial })
    })?;
    Ok(tried)
}

/// Replaces each result for which `changed` gives another trial.
fn retry(
    subject: &Subject,
    place: &Place,
    tried: &mut [Tried],
    changed: impl Fn(&Tried) -> Option<Trial>,
) -> Result<(), Failure> {
    let (places, trials): (Vec<usize>, Vec<Trial>) =
        tried.iter().enumerate().filter_map(|(at, old)| Some((at, changed(old)?))).unzip();
    for (at, new) in places.into_iter().zip(run(subject, place, trials)?) {
        tried[at] = new;
    }
    Ok(())
}

fn run(subject: &Subject, place: &Place, trials: Vec<Trial>) -> Result<Vec<Tried>, Failure> {
    if trials.is_empty() {
        return Ok(Vec::new());
    }
    let project = place.read(&source::trials(subject, &trials))?;
    let (report, mut results) = project.check_with(&|family| (family.diagnostics.clone(), size(subject, family)));
    // Such a fault is in the site file, or in what the command line gave.
    let faults: Vec<Diagnostic> = report.errors().filter(|fault| !fault.rule.can_be_silenced()).cloned().collect();
    if !faults.is_empty() || results.len() != trials.len() {
        return Err(Failure::Faults(if faults.is_empty() { report.diagnostics } else { faults }, report.sources));
    }
    for (findings, _) in &mut results {
        project.inputs.config.levels.apply(findings);
        findings.sort_by_key(|finding| !finding.is_error());
    }
    // A site's rule or a name that no layout can satisfy is about something else. It is told of the written recipe.
    let is_everywhere = |rule: RuleId| results.iter().all(|(findings, _)| findings.iter().any(|it| it.rule == rule));
    let counts = |finding: &&Diagnostic| {
        !(matches!(finding.rule, RuleId::Own(_) | RuleId::LabelMismatch) && is_everywhere(finding.rule))
    };
    let tried = trials.into_iter().zip(&results).map(|(trial, (findings, sizing))| {
        let outcome = match (findings.iter().find(counts), sizing) {
            (Some(finding), _) => Err(Reason { rule: Some(finding.rule), message: finding.message.clone() }),
            (None, sizing) => sizing.clone().map_err(|message| Reason { rule: None, message }),
        };
        Tried { trial, outcome }
    });
    Ok(tried.collect())
}

fn size(subject: &Subject, family: &Family) -> Result<Sizing, String> {
    let job = family.bands.first().and_then(|band| band.jobs.first());
    let worker = job.and_then(|job| job.workers.iter().find(|worker| worker.generates())).ok_or("it gives no job")?;
    let (estimate, ranks) = (worker.memory(), worker.layout.dp);
    let requests = estimate.and_then(|estimate| estimate.largest_cap(subject.length));
    let each = match requests {
        Some(0) => return Err(format!("the weights leave no room for one request of {} tokens", subject.length)),
        Some(requests) => 1 << (requests / ranks).clamp(1, LARGEST_CAP).ilog2(),
        None if estimate.is_some_and(|estimate| !estimate.has_room()) => {
            return Err("the weights and the activations of a full step leave no KV cache".into());
        }
        None => UNESTIMATED_CAP,
    };
    let unknown = estimate.map_or_else(|| Some(memory::why_unknown(worker)), |estimate| estimate.unknown_pool());
    Ok(Sizing {
        layout: worker.layout,
        fit: Fit { requests, ..Fit::of(worker, None) },
        capacity: each * ranks,
        per_batch: (worker.engine.running_requests(ranks, &worker.layout) / ranks).clamp(1, ranks),
        notes: unknown.into_iter().chain(memory::caveats(worker)).collect(),
    })
}
