//! Evaluates the job of one point and runs the rules on it. A build and `show` both come through here.

use std::cell::LazyCell;
use std::path::Path;

use super::fixes::Places;
use super::{BandPoints, Options, unused};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::normalize;
use crate::language::eval::{Naming, Point};
use crate::srt::Job;
use crate::{inferencex, rules};

#[derive(Clone, Copy)]
pub(crate) struct Checker<'a> {
    pub(crate) band: &'a BandPoints<'a>,
    pub(crate) options: Options<'a>,
    /// The folder of the source, relative to the project.
    pub(crate) folder: &'a Path,
}

/// What one evaluation found, at the project's levels and without what is allowed.
pub(crate) struct Verdict {
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// There is no error, and no value was lost to one elsewhere.
    pub(crate) is_sound: bool,
}

/// All that a point gave, before the rules have run on it.
pub(super) struct Evaluated {
    pub(super) job: Option<Job>,
    pub(super) read_conc: bool,
    /// For the job's label in findings.
    conc: Option<i64>,
    /// No value was lost to a fault.
    is_whole: bool,
    diagnostics: Vec<Diagnostic>,
    allowed: Vec<RuleId>,
}

impl Evaluated {
    pub(super) fn job_without_findings(&self) -> Option<&Job> {
        self.job.as_ref().filter(|_| self.diagnostics.is_empty())
    }
}

impl Checker<'_> {
    /// `point` is the band's at `conc`.
    pub(crate) fn job(&self, point: &mut Point, conc: Option<i64>, naming: Naming) -> (Option<Job>, Verdict) {
        self.check(self.evaluate(point, conc, naming))
    }

    pub(super) fn evaluate(&self, point: &mut Point, conc: Option<i64>, naming: Naming) -> Evaluated {
        let job = point.job(naming).ok();
        let conc = if point.read_conc { conc } else { None };
        if job.is_none() {
            self.check_partial_job(point);
        }
        self.evaluated(point, conc, job.is_some(), job)
    }

    /// Where `workload` or `conc` has failed, finds the faults in whatever does not read them.
    pub(super) fn without_axes(&self, mut point: Point) -> Verdict {
        point.axes_failed = true;
        drop(point.job(Naming { points: &[], ..self.band.naming(self.options.usual_target(), &None) }));
        self.check_partial_job(&mut point);
        self.without_job(&mut point, None, false)
    }

    /// What a point found that computed something other than a job.
    pub(super) fn without_job(&self, point: &mut Point, conc: Option<i64>, gave_value: bool) -> Verdict {
        self.check(self.evaluated(point, conc, gave_value, None)).1
    }

    fn check_partial_job(&self, point: &mut Point) {
        if let Some(job) = point.partial_job(self.options.usual_target()) {
            let (mut found, places) = (Vec::new(), Places::of(&self.band.plan));
            self.run_rules(&job, Path::new(""), &mut found);
            point.ledger.diagnostics.extend(found.into_iter().filter(|found| places.stands_alone(found)));
        }
    }

    fn run_rules(&self, job: &Job, path: &Path, found: &mut Vec<Diagnostic>) {
        rules::check(job, path, self.options.rules.of_file(self.band.plan.recipe.span.file), found);
        if let Some(published) = self.options.published {
            published.excuse(job, found);
        }
    }

    fn evaluated(&self, point: &mut Point, conc: Option<i64>, gave_value: bool, job: Option<Job>) -> Evaluated {
        let plan = &self.band.plan;
        let is_whole = gave_value && !point.partial && !plan.is_damaged();
        let mut diagnostics = std::mem::take(&mut point.ledger.diagnostics);
        if plan.is_damaged() {
            diagnostics.retain(|diagnostic| !matches!(diagnostic.rule, RuleId::MissingSetting | RuleId::UnsetValue));
        }
        let allowed = if job.is_some() || !diagnostics.is_empty() { point.allowed() } else { Vec::new() };
        Evaluated { job, read_conc: point.read_conc, conc, is_whole, diagnostics, allowed }
    }

    /// Runs the rules on a job, if there is one, and adds all that its point found.
    pub(super) fn check(&self, evaluated: Evaluated) -> (Option<Job>, Verdict) {
        let (Evaluated { job, conc, is_whole, mut diagnostics, allowed, .. }, plan) = (evaluated, &self.band.plan);
        let places = LazyCell::new(|| Places::of(plan));
        if let Some(job) = &job {
            let mut found = Vec::new();
            self.run_rules(job, &normalize(&self.folder.join(&job.file)), &mut found);
            if let Some(settings) = &job.extras.inferencex
                && let Some(map) = settings.as_map()
            {
                inferencex::check_settings(map, settings.span, &mut found);
            }
            // With a value missing, only a finding about one value by itself can be trusted.
            if !is_whole {
                found.retain(|it| places.stands_alone(it) || it.related.is_empty() && places.is_keyed(it.span));
            }
            // A field that the target cannot spell is unknown to it as well, and one finding says so.
            let unspelt: Vec<_> =
                diagnostics.iter().filter(|it| it.rule == RuleId::UnsupportedField).map(|it| it.span).collect();
            diagnostics.append(&mut found);
            diagnostics.retain(|found| found.rule != RuleId::UnknownKey || !unspelt.contains(&found.span));
        }
        if allowed.contains(&RuleId::UnusedAssignment) {
            unused::mark_used(plan, false);
        }
        diagnostics.retain(|found| !allowed.contains(&found.rule));
        self.options.levels.apply(&mut diagnostics);
        for diagnostic in &mut diagnostics {
            places.adapt(diagnostic);
            diagnostic.jobs = vec![self.band.id(conc).label()];
        }
        (job, Verdict { is_sound: is_whole && diagnostics.iter().all(|found| !found.is_error()), diagnostics })
    }
}
