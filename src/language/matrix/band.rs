//! Expands one plan into a band for each workload, with its jobs checked and its segments.

use std::path::Path;
use std::sync::Arc;

use super::budget::Meter;
use super::check::{Checker, Evaluated, Verdict};
use super::segments::{self, Segment};
use super::{Band, BandPoints, Run, points, unused};
use crate::base::diagnostic::Diagnostic;
use crate::language::eval::{Naming, Point, Script, Sorted, Table, accuracy_context};
use crate::language::resolve::Plan;
use crate::srt::{Job, Schema};

#[derive(Default)]
pub(super) struct Expanded<'p> {
    pub(super) bands: Vec<Band<'p>>,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) is_sound: bool,
    /// How many diagnostics were left when they were last merged.
    merged: usize,
}

/// A plan that is expanded but for its last band, of which only the first job is evaluated.
pub(super) struct Begun<'p> {
    plan: Arc<Plan<'p>>,
    sorted: Arc<Sorted<'p>>,
    expanded: Expanded<'p>,
    last: Option<BegunBand<'p>>,
}

struct BegunBand<'p> {
    listed: BandPoints<'p>,
    first: Option<Evaluated>,
}

impl Begun<'_> {
    /// Its one job so far, unless it holds other bands or any message too.
    pub(super) fn only_job(&self) -> Option<&Job> {
        let BegunBand { listed, first } = self.last.as_ref()?;
        let holds_more = !self.expanded.bands.is_empty() || !self.expanded.diagnostics.is_empty();
        first.as_ref().filter(|_| !holds_more && listed.skipped.is_empty())?.job_without_findings()
    }
}

/// `held` counts the memory of the plan's family.
pub(super) fn begin<'p>(run: &Run<'p, '_>, held: &Meter, plan: Plan<'p>, source: &Path) -> Begun<'p> {
    let mut expanded = Expanded { is_sound: !plan.is_damaged(), ..Expanded::default() };
    let (sorted, plan, mut last) = (run.sorted(&plan), Arc::new(plan), None);
    let table = Table::of_sorted(&plan, sorted.clone());

    for (listed, faults) in points(&plan, &table) {
        if let Some(earlier) = last.take() {
            finish_band(run, held, &table, earlier, source, &mut expanded);
        }
        let context = Context::new(run, held, &table, &listed, source);
        if plan.tests_points() {
            run.budget.tested_points.add(listed.listed().count().max(1));
        }
        if context.is_over() {
            break;
        }
        for mut fault in faults {
            expanded.absorb(context.checker.without_job(&mut fault.point, fault.conc, fault.gave_value));
        }
        if listed.has_failed {
            expanded.absorb(context.checker.without_axes(context.point(None)));
            continue;
        }
        last = Some(BegunBand { first: context.first_point(), listed });
    }
    Begun { plan, sorted, expanded, last }
}

pub(super) fn finish<'p>(run: &Run<'p, '_>, held: &Meter, begun: Begun<'p>, source: &Path) -> Expanded<'p> {
    let Begun { plan, sorted, mut expanded, last } = begun;
    if let Some(last) = last {
        finish_band(run, held, &Table::of_sorted(&plan, sorted), last, source, &mut expanded);
    }
    unused::mark_used(&plan, expanded.is_sound && expanded.bands.iter().all(|band| !band.jobs.is_empty()));
    expanded
}

fn finish_band<'p>(
    run: &Run<'p, '_>,
    held: &Meter,
    table: &Table,
    BegunBand { listed, first }: BegunBand<'p>,
    source: &Path,
    expanded: &mut Expanded<'p>,
) {
    let (context, plan) = (Context::new(run, held, table, &listed, source), &listed.plan);
    let (jobs, reads_conc) = context.jobs(first, expanded);
    let (mut segments, mut accuracy_segments, mut accuracy_jobs) = (Vec::new(), Vec::new(), Vec::new());
    let mut point_jobs = Vec::new();
    if expanded.is_sound && !context.is_over() {
        let varies = reads_conc || plan.tests_points();
        segments = segments::split(&context, &jobs, varies);
        if jobs.first().is_some_and(|job| job.extras.inferencex.is_some()) {
            accuracy_segments = context.accuracy(varies, expanded);
        }
        if let ([job], true) = (&jobs[..], reads_conc) {
            point_jobs = context.point_jobs(job);
        }
        let names = ["eval-srt-recipe", "eval-config-file"];
        if jobs.iter().any(|job| names.iter().any(|name| job.extras.setting(name).is_some())) {
            accuracy_jobs = context.accuracy_jobs(&Table::of_accuracy_recipe(plan), expanded).0;
        }
    }
    expanded.bands.push(Band { listed, jobs, segments, accuracy_segments, accuracy_jobs, point_jobs });
}

impl Expanded<'_> {
    fn absorb(&mut self, mut verdict: Verdict) {
        self.is_sound &= verdict.is_sound;
        self.diagnostics.append(&mut verdict.diagnostics);
        super::merge_if_many(&mut self.diagnostics, &mut self.merged);
    }
}

/// One plan at one workload, within a run.
#[derive(Clone, Copy)]
pub(super) struct Context<'a, 'p> {
    run: &'a Run<'p, 'a>,
    held: &'a Meter,
    checker: Checker<'a>,
    table: &'a Table<'a>,
    /// Its jobs get files, which an accuracy job does not.
    is_written: bool,
}

impl<'a, 'p> Context<'a, 'p> {
    fn new(
        run: &'a Run<'p, 'a>,
        held: &'a Meter,
        table: &'a Table<'a>,
        band: &'a BandPoints<'a>,
        source: &'a Path,
    ) -> Self {
        let (options, folder) = (run.options.of_source(source), source.parent().unwrap_or(Path::new("")));
        Self { run, held, checker: Checker { band, options, folder }, table, is_written: true }
    }

    pub(super) fn band(&self) -> &'a BandPoints<'a> {
        self.checker.band
    }

    pub(super) fn point(&self, conc: Option<i64>) -> Point<'a> {
        self.band().point(self.table, conc)
    }

    /// `None` if the job has an error, or only srtctl can start it.
    pub(super) fn script(&self, point: &mut Point) -> Option<Script> {
        point.script(self.checker.options.usual_target()).ok().flatten()
    }

    /// A limit on the run or the family is passed, so whatever more is computed would be thrown away.
    pub(super) fn is_over(&self) -> bool {
        self.run.budget.is_over() || self.held.is_over()
    }

    /// `None` if there is no point, or a limit is passed.
    fn first_point(&self) -> Option<Evaluated> {
        let conc = *self.band().concs().first()?;
        if self.is_written {
            self.run.budget.deployments.add(1);
        }
        self.listed_point(conc)
    }

    fn listed_point(&self, conc: Option<i64>) -> Option<Evaluated> {
        let mut point = (!self.is_over()).then(|| self.point(conc))?;
        Some(self.evaluate(&mut point, conc, &self.band().points))
    }

    /// The jobs at the listed points, and whether anything in them read `conc`. `first` is the [`Self::first_point`].
    fn jobs(&self, mut first: Option<Evaluated>, expanded: &mut Expanded) -> (Vec<Arc<Job>>, bool) {
        let (mut jobs, mut varies) = (Vec::<Arc<Job>>::new(), false);
        let (concs, budget) = (self.band().concs(), &self.run.budget);
        for (index, &conc) in concs.iter().enumerate() {
            let is_first = index == 0;
            if concs[..index].contains(&conc) && jobs.first().is_some_and(|job| job.id.conc.is_some()) {
                continue;
            }
            let evaluated = if is_first { first.take() } else { self.listed_point(conc) };
            let Some(evaluated) = evaluated else { break };
            varies |= evaluated.read_conc;
            let (job, verdict) = self.checker.check(evaluated);
            expanded.absorb(verdict);
            // Where only a script's lines read `conc`, the other points are checked but share the first one's file.
            if let Some(job) = job.filter(|job| is_first || job.id.conc.is_some()) {
                if is_first && self.is_written && job.id.conc.is_some() {
                    budget.deployments.add(concs.len() - 1);
                }
                jobs.push(Arc::new(job));
            }
            if !varies {
                break;
            }
        }
        (jobs, varies)
    }

    /// The `inferencex` block and the client's variables may follow `conc` although the YAML does not.
    fn point_jobs(&self, job: &Job) -> Vec<Job> {
        let has_fragment = job.target.schema == Schema::V2 && job.is_one_server();
        if job.extras.inferencex.is_none() || !has_fragment {
            return Vec::new();
        }
        // The faults of each point are reported already.
        let at = |conc: &i64| self.checked_job(&mut self.point(Some(*conc)), Some(*conc), &[*conc]).0;
        let jobs: Vec<Job> = job.points.iter().take_while(|_| !self.is_over()).filter_map(at).collect();
        let settings = |job: &Job| job.extras.inferencex.as_ref().map(|node| node.value.clone());
        let differs =
            |other: &Job| other.extras.client_env != job.extras.client_env || settings(other) != settings(job);
        if jobs.iter().any(differs) { jobs } else { Vec::new() }
    }

    /// An accuracy job has a context of its own and no pinned acceptance, and `eval` may change more.
    fn accuracy(&self, varies: bool, expanded: &mut Expanded) -> Vec<Segment> {
        let plan = &self.band().plan;
        let last = accuracy_context(plan.recipe.span);
        let table = Table::new(plan, Some(&last));
        let (jobs, reads_conc) = self.accuracy_jobs(&table, expanded);
        let context = Context { table: &table, is_written: false, ..*self };
        if expanded.is_sound { segments::split(&context, &jobs, varies || reads_conc) } else { Vec::new() }
    }

    /// As [`Context::jobs`], with only the errors reported.
    fn accuracy_jobs(&self, table: &Table, expanded: &mut Expanded) -> (Vec<Arc<Job>>, bool) {
        let context = Context { table, is_written: false, ..*self };
        let mut own = Expanded { is_sound: true, ..Expanded::default() };
        let (jobs, reads_conc) = context.jobs(context.first_point(), &mut own);
        own.diagnostics.retain(Diagnostic::is_error);
        for job in own.diagnostics.iter_mut().flat_map(|diagnostic| &mut diagnostic.jobs) {
            *job += ", in its accuracy job";
        }
        expanded.absorb(Verdict { diagnostics: own.diagnostics, is_sound: own.is_sound });
        (jobs, reads_conc)
    }

    /// The job at `conc`, which runs `points` unless it reads `conc`.
    pub(super) fn checked_job(&self, point: &mut Point, conc: Option<i64>, points: &[i64]) -> (Option<Job>, Verdict) {
        self.checker.check(self.evaluate(point, conc, points))
    }

    fn evaluate(&self, point: &mut Point, conc: Option<i64>, points: &[i64]) -> Evaluated {
        let naming = Naming { points, ..self.band().naming(self.checker.options.usual_target(), &None) };
        let evaluated = self.checker.evaluate(point, conc, naming);
        if evaluated.job.is_some() {
            self.held.hold(point.ledger.spent());
        }
        evaluated
    }
}
