//! The limits on a whole run and on a whole family, which no single job can see.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Run;
use super::forecast::{self, Forecast, Multiplier};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits::{self, Limit};
use crate::base::source::Span;
use crate::language::resolve::Program;

/// A job whose values take fewer bytes, as all real ones do, does not count towards its family's memory.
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
    pub(super) fn new(limit: Limit, help: &'static str) -> Self {
        Self { limit, help, used: AtomicUsize::new(0) }
    }

    /// The memory of one family's jobs, which are all held until it is written.
    pub(super) fn for_family() -> Self {
        Self::new(limits::COMPUTED_BYTES, "the jobs of a recipe count together: split it, or shorten its values")
    }

    pub(super) fn add(&self, more: usize) {
        self.used.fetch_add(more, Ordering::Relaxed);
    }

    /// Counts a job that took `spent` bytes to compute.
    pub(super) fn hold(&self, spent: usize) {
        if spent >= HEAVY_JOB {
            self.add(spent);
        }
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
    /// The jobs beyond the first of a plan, by [`Multiplier`].
    further_jobs: [(AtomicUsize, Forecast); 2],
}

impl Budget {
    pub(super) fn new(program: &Program) -> Self {
        let budget = Self {
            deployments: Meter::new(limits::DEPLOYMENTS, "build fewer files at once"),
            tested_points: Meter::new(limits::LOOP_TURNS, "each point that a `skip` or a `require` tests is a turn"),

            further_jobs: Default::default(),
        };
        if forecast::has_too_many_plans(program) {
            budget.deployments.add(limits::DEPLOYMENTS.max + 1);
        }
        budget
    }

    /// Learns that a plan has further jobs. Once there are many, counts those of the whole run ahead.
    pub(super) fn expect_jobs(&self, more: usize, multiplier: Multiplier, run: &Run) {
        if more == 0 {
            return;
        }
        let (count, forecast) = &self.further_jobs[multiplier as usize];
        let are_many = count.fetch_add(more, Ordering::Relaxed) + more > MANY_JOBS;
        if are_many && forecast.has_too_many_jobs(run, multiplier) {
            self.deployments.add(limits::DEPLOYMENTS.max + 1);
        }
    }

    fn meters(&self) -> [&Meter; 2] {
        [&self.deployments, &self.tested_points]
    }

    pub(super) fn is_over(&self) -> bool {
        self.meters().into_iter().any(Meter::is_over)
    }

    pub(super) fn fault(&self, span: Span) -> Option<Diagnostic> {
        self.meters().into_iter().find_map(|meter| meter.fault(span))
    }
}
