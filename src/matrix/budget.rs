//! The limits on a whole run and on a whole family, which no single job can see.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Job;
use crate::diagnostic::Diagnostic;
use crate::eval::{Naming, Point, Stage, Tables};
use crate::limits::{self, Limit};
use crate::resolve::Program;
use crate::source::Span;
use crate::syntax::ast::DeclarationKind;
use crate::value::{Map, Node};

/// A job whose values take fewer bytes, as all real ones do, is not weighed: the limit on deployments bounds those.
const HEAVY_JOB: usize = 32 * 1024;

/// Few runs have this many further files for workloads, or for single points, and one that has may have far more.
const MANY_JOBS: usize = 4096;

/// A count that all cores add to.
pub(super) struct Meter {
    limit: Limit,
    help: &'static str,
    used: AtomicUsize,
}

impl Meter {
    fn new(limit: Limit, help: &'static str) -> Self {
        Self { limit, help, used: AtomicUsize::new(0) }
    }

    /// The memory of one family's jobs, which are all held until it is written.
    pub(super) fn for_family() -> Self {
        Self::new(limits::COMPUTED_BYTES, "the jobs of a recipe count together: split it, or shorten its values")
    }

    pub(super) fn add(&self, more: usize) {
        self.used.fetch_add(more, Ordering::Relaxed);
    }

    pub(super) fn is_over(&self) -> bool {
        self.used.load(Ordering::Relaxed) > self.limit.max
    }

    pub(super) fn fault(&self, span: Span) -> Option<Diagnostic> {
        self.is_over().then(|| self.limit.exceeded(span).help(self.help))
    }
}

/// What makes several jobs of one plan.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Multiplier {
    Workloads,
    Points,
}

pub(super) struct Budget {
    pub(super) deployments: Meter,
    pub(super) tested_points: Meter,
    /// No more than the output will hold, and known before any of it is written.
    text: Meter,
    /// The jobs beyond the first of a plan, by [`Multiplier`].
    further_jobs: [AtomicUsize; 2],
}

impl Budget {
    pub(super) fn new(program: &Program) -> Self {
        let budget = Self {
            deployments: Meter::new(limits::DEPLOYMENTS, "build fewer files at once"),
            tested_points: Meter::new(limits::LOOP_TURNS, "each point that a `skip` or a `require` tests is a turn"),
            text: Meter::new(limits::OUTPUT_BYTES, "build fewer files at once"),
            further_jobs: Default::default(),
        };
        if has_too_many_plans(program) {
            budget.deployments.add(limits::DEPLOYMENTS.max + 1);
        }
        budget
    }

    /// Learns that a plan has further jobs. Once there are many, counts those of the whole run ahead.
    pub(super) fn expect_jobs(&self, more: usize, multiplier: Multiplier, program: &Program, naming: Naming) {
        if more == 0 {
            return;
        }
        let before = self.further_jobs[multiplier as usize].fetch_add(more, Ordering::Relaxed);
        if (before..before + more).contains(&MANY_JOBS) && has_too_many_jobs(program, naming, multiplier) {
            self.deployments.add(limits::DEPLOYMENTS.max + 1);
        }
    }

    fn meters(&self) -> [&Meter; 3] {
        [&self.deployments, &self.tested_points, &self.text]
    }

    pub(super) fn is_over(&self) -> bool {
        self.meters().into_iter().any(Meter::is_over)
    }

    pub(super) fn fault(&self, span: Span) -> Option<Diagnostic> {
        self.meters().into_iter().find_map(|meter| meter.fault(span))
    }

    /// Counts a job that took `spent` bytes to compute. Only one that `is_written` adds to the output.
    pub(super) fn weigh(&self, job: &Job, spent: usize, is_written: bool, family: &Meter) {
        if spent < HEAVY_JOB {
            return;
        }
        family.add(spent);
        if is_written {
            let roles = job.deployment.roles.iter().flat_map(|role| [&role.flags, &role.env]);
            self.text.add(roles.chain([&job.deployment.fields]).map(text_bytes).sum());
        }
    }
}

/// Counting bands and variants is much quicker than evaluating them until the limit is reached.
fn has_too_many_plans(program: &Program) -> bool {
    let choices = |kind| program.layers.iter().filter(|layer| layer.kind == kind).count() + 1;
    let most = program.recipes.len().saturating_mul(choices(DeclarationKind::Band));
    if most.saturating_mul(choices(DeclarationKind::Variant)) <= limits::DEPLOYMENTS.max {
        return false;
    }
    let plans = Meter::new(limits::DEPLOYMENTS, "");
    program.recipes.par_iter().any(|recipe| {
        plans.add(program.families(*recipe, &mut Vec::new()).iter().map(|family| family.plans.len()).sum());
        plans.is_over()
    })
}

/// Counts the jobs of the points that are not skipped. The count is never too high.
///
/// Only for [`Multiplier::Points`] is any job evaluated: a band's first, which tells whether each point gets its own.
fn has_too_many_jobs(program: &Program, naming: Naming, multiplier: Multiplier) -> bool {
    let (jobs, tested) = (Meter::new(limits::DEPLOYMENTS, ""), Meter::new(limits::LOOP_TURNS, ""));
    let mut tables = Tables::default();
    let families = program.recipes.iter().flat_map(|recipe| program.families(*recipe, &mut Vec::new()));
    for plan in families.flat_map(|family| family.plans) {
        let (table, tests_points) = (tables.table(&plan), plan.tests_points());
        for workload in Point::new(&table, Stage::Workload).workloads().unwrap_or_default().0 {
            let Ok(listed) = Point::new(&table, Stage::Conc(workload)).points() else { continue };
            let points = listed.map_or(vec![None], |(points, _)| points.into_iter().map(Some).collect());
            let at = |conc| Point::new(&table, Stage::At { workload, conc });
            let mut kept = points.into_iter().filter(|conc| {
                tested.add(usize::from(tests_points));
                !tests_points || matches!(at(*conc).skipped(), Ok(None))
            });
            if let Some(first) = kept.next() {
                let is_per_point =
                    multiplier == Multiplier::Points && at(first).job(naming).is_ok_and(|job| job.is_per_point);
                jobs.add(1 + if is_per_point { kept.count() } else { 0 });
            }
            if jobs.is_over() || tested.is_over() {
                return jobs.is_over();
            }
        }
    }
    false
}

fn text_bytes(map: &Map) -> usize {
    fn of(node: &Node) -> usize {
        let items = || node.as_list().map(|items| items.iter().map(of).sum());
        node.as_str().map(str::len).or_else(items).or_else(|| node.as_map().map(text_bytes)).unwrap_or(1)
    }
    map.iter().map(|entry| entry.key.len() + of(&entry.node)).sum()
}
