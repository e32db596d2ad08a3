//! Expands one plan into a band for each workload, with its jobs checked.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use super::budget::Meter;
use super::fixes::Places;
use super::forecast::Multiplier;
use super::segments::{self, Segment};
use super::{Band, Job, Run, Skipped, unused};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::normalize;
use crate::expr::{Failed, Workload};
use crate::language::eval::{Naming, Point, Stage, Table, accuracy_context};
use crate::language::resolve::Plan;
use crate::{inferencex, rules};

#[derive(Default)]
pub(super) struct Expanded<'p> {
    pub(super) bands: Vec<Band<'p>>,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) is_sound: bool,
    /// How many diagnostics were left when they were last merged.
    merged: usize,
}

/// `held` counts the memory of the plan's family.
pub(super) fn expand<'p>(run: &Run<'p>, held: &Meter, plan: &Plan<'p>, source: &Path) -> Expanded<'p> {
    let mut expanded = Expanded { is_sound: !plan.is_damaged(), ..Expanded::default() };
    if run.budget.is_over() || held.is_over() {
        return expanded;
    }
    let table = run.table(plan);
    let folder = source.parent().unwrap_or(Path::new(""));
    let mut point = Point::new(&table, Stage::Workload);
    let workloads = point.workloads();
    let naming = Naming {
        target: run.options.usual_target(),
        points: &[],
        points_span: plan.recipe.span,
        names_workload: false,
    };
    let mut context = Context { run, held, plan, table: &table, folder, workload: None, naming, is_written: true };
    expanded.absorb(context.finish(point, None, workloads.is_ok(), None));

    if workloads.is_err() {
        context.check_adrift(&mut expanded);
    }
    let (workloads, names_workload) = workloads.unwrap_or_default();
    context.naming.names_workload = names_workload;
    run.budget.expect_jobs(workloads.len().saturating_sub(1), Multiplier::Workloads, run.program, naming);
    for workload in workloads.into_iter().take_while(|_| !context.is_over()) {
        let band = Context { workload, ..context }.band(&mut expanded);
        expanded.bands.extend(band);
    }
    unused::excuse(plan, expanded.is_sound && expanded.bands.iter().all(|band| !band.jobs.is_empty()));
    expanded
}

/// What one evaluation found.
pub(super) struct Findings {
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) is_sound: bool,
}

impl Expanded<'_> {
    fn absorb(&mut self, mut findings: Findings) {
        self.is_sound &= findings.is_sound;
        self.diagnostics.append(&mut findings.diagnostics);
        super::merge_if_many(&mut self.diagnostics, &mut self.merged);
    }
}

/// One plan at one workload.
#[derive(Clone, Copy)]
pub(super) struct Context<'a, 'p> {
    run: &'a Run<'p>,
    held: &'a Meter,
    plan: &'a Plan<'p>,
    table: &'a Table<'a>,
    folder: &'a Path,
    workload: Option<Workload>,
    naming: Naming<'a>,
    /// Its jobs get files, which an accuracy job does not.
    is_written: bool,
}

impl<'a, 'p> Context<'a, 'p> {
    pub(super) fn point(&self, conc: Option<i64>) -> Point<'a> {
        Point::new(self.table, Stage::At { workload: self.workload, conc })
    }

    /// A limit on the run or the family is passed, so whatever more is computed would be thrown away.
    pub(super) fn is_over(&self) -> bool {
        self.run.budget.is_over() || self.held.is_over()
    }

    fn band(self, expanded: &mut Expanded<'p>) -> Option<Band<'p>> {
        let mut point = Point::new(self.table, Stage::Conc(self.workload));
        let listed = point.points();
        expanded.absorb(self.finish(point, None, listed.is_ok(), None));
        if listed.is_err() {
            self.check_adrift(expanded);
        }
        let (listed, points_span) = listed.ok()?.unwrap_or((Vec::new(), self.naming.points_span));

        let mut remaining: Vec<Option<i64>> =
            if listed.is_empty() { vec![None] } else { listed.iter().copied().map(Some).collect() };
        let mut skipped = Vec::new();
        if self.plan.tests_points() {
            self.run.budget.tested_points.add(remaining.len());
            remaining.retain(|&conc| {
                let mut point = self.point(conc);
                let reason = point.skipped();
                if let Ok(None) = reason {
                    point.check_requirements();
                }
                expanded.absorb(self.finish(point, conc, reason.is_ok(), None));
                reason.ok().flatten().map(|(reason, span)| skipped.push(Skipped { conc, reason, span })).is_none()
            });
        }
        let points: Vec<i64> = remaining.iter().flatten().copied().collect();
        let context = Context { naming: Naming { points: &points, points_span, ..self.naming }, ..self };
        let (jobs, varies) = context.jobs(&remaining, expanded);
        let (mut segments, mut accuracy_segments) = (Vec::new(), Vec::new());
        if expanded.is_sound && !self.is_over() {
            let varies = varies || self.plan.tests_points();
            segments = segments::split(&context, &listed, &skipped, &jobs, varies);
            if jobs.first().is_some_and(|job| job.extras.inferencex.is_some()) {
                accuracy_segments = context.accuracy(&remaining, &listed, &skipped, varies, expanded);
            }
        }
        Some(Band {
            layer: self.plan.band,
            workload: self.workload,
            points,
            skipped,
            jobs,
            segments,
            accuracy_segments,
        })
    }

    /// Where `workload` or `conc` has failed, finds the faults in whatever does not read them.
    fn check_adrift(&self, expanded: &mut Expanded) {
        let mut point = self.point(None);
        point.is_adrift = true;
        drop(point.job(self.naming));
        expanded.absorb(self.checked(point, None, Err(Failed)).1);
    }

    /// The jobs at the listed points, and whether anything in them read `conc`.
    fn jobs(&self, points: &[Option<i64>], expanded: &mut Expanded) -> (Vec<Arc<Job>>, bool) {
        let (mut jobs, mut varies) = (Vec::<Arc<Job>>::new(), false);
        for (index, &conc) in points.iter().enumerate() {
            let is_first = index == 0;
            if points[..index].contains(&conc) && jobs.first().is_some_and(|job| job.is_per_point) {
                continue;
            }
            if is_first && self.is_written {
                self.run.budget.deployments.add(1);
            }
            if self.is_over() {
                break;
            }
            let mut point = self.point(conc);
            let job = point.job(self.naming);
            varies |= point.read_conc;
            let (job, findings) = self.checked(point, conc, job);
            expanded.absorb(findings);
            // Where only a script's lines read `conc`, the other points are checked but share the first one's file.
            let job = job.filter(|job| is_first || job.is_per_point);
            if let Some(job) = job.as_ref().filter(|_| self.is_written) {
                let Run { budget, program, .. } = self.run;

                if is_first && job.is_per_point {
                    budget.deployments.add(points.len() - 1);
                    budget.expect_jobs(points.len() - 1, Multiplier::Points, program, self.naming);
                }
            }
            jobs.extend(job.map(Arc::new));
            if !varies {
                break;
            }
        }
        (jobs, varies)
    }

    /// An accuracy job has a context of its own and no pinned acceptance, and `eval` may change more.
    fn accuracy(
        &self,
        points: &[Option<i64>],
        listed: &[i64],
        skipped: &[Skipped],
        varies: bool,
        expanded: &mut Expanded,
    ) -> Vec<Segment> {
        let last = accuracy_context(self.plan.recipe.span);
        let table = Table::new(self.plan, Some(&last));
        let context = Context { table: &table, is_written: false, ..*self };
        let mut own = Expanded { is_sound: true, ..Expanded::default() };
        let (jobs, reads_conc) = context.jobs(points, &mut own);
        own.diagnostics.retain(Diagnostic::is_error);
        own.diagnostics
            .iter_mut()
            .flat_map(|diagnostic| &mut diagnostic.jobs)
            .for_each(|job| *job += ", in its accuracy job");
        expanded.absorb(Findings { diagnostics: own.diagnostics, is_sound: own.is_sound });
        if own.is_sound { segments::split(&context, listed, skipped, &jobs, varies || reads_conc) } else { Vec::new() }
    }

    /// Evaluates and checks the job at any concurrency, listed or not.
    pub(super) fn probe(&self, mut point: Point<'a>, conc: i64) -> (Option<Job>, Findings) {
        let job = point.job(Naming { points: &[conc], ..self.naming });
        self.checked(point, Some(conc), job)
    }

    fn checked(&self, mut point: Point<'a>, conc: Option<i64>, job: Result<Job, Failed>) -> (Option<Job>, Findings) {
        let job = job.ok().inspect(|_| self.held.hold(point.ledger.spent()));
        if job.is_none()
            && let Some(remains) = point.remains(self.naming.target)
        {
            let (mut found, places) = (Vec::new(), Places::of(self.plan));
            rules::check(&remains, &mut found);
            point.ledger.diagnostics.extend(found.into_iter().filter(|found| places.stands_alone(found)));
        }
        let conc = conc.filter(|_| point.read_conc);
        let findings = self.finish(point, conc, job.is_some(), job.as_ref());
        (job, findings)
    }

    /// Runs the rules on a job, and gives all that its point found, less what is silenced.
    fn finish(&self, mut point: Point<'a>, conc: Option<i64>, succeeded: bool, job: Option<&Job>) -> Findings {
        let is_whole = succeeded && !point.partial && !self.plan.is_damaged();
        let mut diagnostics = std::mem::take(&mut point.ledger.diagnostics);
        if self.plan.is_damaged() {
            diagnostics.retain(|diagnostic| !matches!(diagnostic.rule, RuleId::MissingSetting | RuleId::UnsetValue));
        }
        let places = OnceCell::new();
        let places = || places.get_or_init(|| Places::of(self.plan));
        if let Some(job) = job {
            let start = diagnostics.len();
            rules::check_unless_passed(&job.deployment, &job.pattern.has_passed, &mut diagnostics);
            rules::check_labels(&job.deployment, &normalize(&self.folder.join(&job.file)), &mut diagnostics);
            if let Some(settings) = &job.extras.inferencex {
                settings
                    .as_map()
                    .into_iter()
                    .for_each(|map| inferencex::check_settings(map, settings.span, &mut diagnostics));
            }
            // With a value missing, only a finding about one value by itself can be trusted.
            let is_doubtful = |found: &mut Diagnostic| {
                !(is_whole || places().stands_alone(found) || found.related.is_empty() && places().is_keyed(found.span))
            };
            diagnostics.extract_if(start.., is_doubtful).for_each(drop);
            // A field that the target cannot spell is unknown to it as well, and one finding says so.
            let unspelt: Vec<_> = diagnostics[..start]
                .iter()
                .filter(|it| it.rule == RuleId::UnsupportedField)
                .map(|it| it.span)
                .collect();
            diagnostics.retain(|found| found.rule != RuleId::UnknownKey || !unspelt.contains(&found.span));
        }
        if job.is_some() || !diagnostics.is_empty() {
            let allowed = point.allowed();
            if allowed.contains(&RuleId::UnusedAssignment) {
                unused::excuse(self.plan, false);
            }
            diagnostics.retain(|found| !allowed.contains(&found.rule));
            self.run.options.levels.apply(&mut diagnostics);
        }
        for diagnostic in &mut diagnostics {
            places().adapt(diagnostic);
            diagnostic.jobs = vec![self.label(conc)];
        }
        Findings { is_sound: is_whole && diagnostics.iter().all(|found| !found.is_error()), diagnostics }
    }

    /// Names the band and the variant that led to a fault.
    fn label(&self, conc: Option<i64>) -> String {
        let band = self.plan.band.map(|band| format!("band {}", band.name));
        let variant = self.plan.variant.map(|variant| format!("variant {}", variant.name));
        let workload = self.workload.filter(|_| self.naming.names_workload).map(|workload| workload.to_string());
        let details: Vec<String> =
            [band, variant, workload, conc.map(|conc| format!("conc {conc}"))].into_iter().flatten().collect();
        let recipe = &self.plan.recipe.name;
        if details.is_empty() { recipe.to_string() } else { format!("{recipe} ({})", details.join(", ")) }
    }
}
