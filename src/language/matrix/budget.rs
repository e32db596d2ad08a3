//! The limits on a whole run and on a whole family, which no single job can see.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::diagnostic::Diagnostic;
use crate::base::limits::{self, Limit};
use crate::base::source::Span;

/// A job whose values take fewer bytes, as all real ones do, does not count towards its family's memory.
const HEAVY_JOB: usize = 32 * 1024;

/// A count that all cores add to. It has its own cache line, so that adding to it slows no reader of its neighbours.
#[repr(align(128))]
pub(crate) struct Meter {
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

    /// The bytes of a run's outputs.
    pub(crate) fn for_output() -> Self {
        Self::new(limits::OUTPUT_BYTES, "build fewer files at once")
    }

    pub(crate) fn add(&self, more: usize) {
        self.used.fetch_add(more, Ordering::Relaxed);
    }

    /// Counts a job that took `spent` bytes to compute.
    pub(super) fn hold(&self, spent: usize) {
        if spent >= HEAVY_JOB {
            self.add(spent);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.used.load(Ordering::Relaxed) == 0
    }

    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.used.load(Ordering::Relaxed) > self.limit.max
    }

    pub(crate) fn fault(&self, span: Span) -> Option<Diagnostic> {
        self.is_over().then(|| self.limit.exceeded(span).help(self.help))
    }
}

pub(super) struct Budget<'a> {
    pub(super) deployments: Meter,
    pub(super) tested_points: Meter,
    output: &'a Meter,
}

impl<'a> Budget<'a> {
    pub(super) fn new(output: &'a Meter) -> Self {
        let deployments = Meter::new(limits::DEPLOYMENTS, "build fewer files at once");
        let tested_points = Meter::new(limits::LOOP_TURNS, "each point that a `skip` or a `require` tests is a turn");
        Self { deployments, tested_points, output }
    }

    fn meters(&self) -> [&Meter; 3] {
        [&self.deployments, &self.tested_points, self.output]
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.meters().into_iter().any(Meter::is_over)
    }

    pub(super) fn fault(&self, span: Span) -> Option<Diagnostic> {
        self.meters().into_iter().find_map(|meter| meter.fault(span))
    }
}
