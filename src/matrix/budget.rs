//! The limits on a whole run and on a whole family, which no single job can see.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Job;
use crate::diagnostic::Diagnostic;
use crate::eval::{Naming, Point, Stage, Table};
use crate::limits::{self, Limit};
use crate::resolve::Program;
use crate::source::Span;
use crate::syntax::ast::DeclarationKind;
use crate::value::{Map, Node};

/// A job whose values take fewer bytes, as all real ones do, is not weighed: the limit on deployments bounds those.
const HEAVY_JOB: usize = 32 * 1024;

/// Few runs have this many files for single points, and one that has may have far more.
const MANY_POINT_JOBS: usize = 4096;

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

pub(super) struct Budget {
    pub(super) deployments: Meter,
    pub(super) tested_points: Meter,
    /// No more than the output will hold, and known before any of it is written.
    text: Meter,
    point_jobs: AtomicUsize,
}

impl Budget {
    pub(super) fn new(program: &Program) -> Self {
        let budget = Self {
            deployments: Meter::new(limits::DEPLOYMENTS, "build fewer files at once"),
            tested_points: Meter::new(limits::LOOP_TURNS, "each point that a `skip` or a `require` tests is a turn"),
            text: Meter::new(limits::OUTPUT_BYTES, "build fewer files at once"),
            point_jobs: AtomicUsize::new(0),
        };
        if has_too_many_plans(program) {
            budget.deployments.add(limits::DEPLOYMENTS.max + 1);
        }
        budget
    }

    /// Counts the further points of a band whose first one has a file of its own.
    pub(super) fn add_point_jobs(&self, more: usize, program: &Program, naming: Naming) {
        self.deployments.add(more);
        let before = self.point_jobs.fetch_add(more, Ordering::Relaxed);
        if (before..before + more).contains(&MANY_POINT_JOBS) && has_too_many_jobs(program, naming) {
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

/// A band's first job tells whether each point gets one, so they can be counted without being evaluated.
fn has_too_many_jobs(program: &Program, naming: Naming) -> bool {
    let jobs = Meter::new(limits::DEPLOYMENTS, "");
    let families = program.recipes.iter().flat_map(|recipe| program.families(*recipe, &mut Vec::new()));
    // A `skip` may drop any number of points, and the count must never be too high.
    families.flat_map(|family| family.plans).filter(|plan| !plan.tests_points()).any(|plan| {
        let table = Table::new(&plan, None);
        for workload in Point::new(&table, Stage::Workload).workloads().unwrap_or_default().0 {
            let Ok(Some((points, _))) = Point::new(&table, Stage::Conc(workload)).points() else { continue };
            let first = Point::new(&table, Stage::At { workload, conc: points.first().copied() }).job(naming);
            jobs.add(if first.is_ok_and(|job| job.is_per_point) { points.len() } else { 1 });
        }
        jobs.is_over()
    })
}

fn text_bytes(map: &Map) -> usize {
    fn of(node: &Node) -> usize {
        let items = || node.as_list().map(|items| items.iter().map(of).sum());
        node.as_str().map(str::len).or_else(items).or_else(|| node.as_map().map(text_bytes)).unwrap_or(1)
    }
    map.iter().map(|entry| entry.key.len() + of(&entry.node)).sum()
}
