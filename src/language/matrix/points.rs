//! The one loop over a plan's workloads and concurrencies. It runs no rule, so it also serves a recipe that has errors.

use std::sync::Arc;

use crate::base::source::Span;
use crate::base::value::Text;
use crate::language::eval::{Naming, Point, Stage, Table};
use crate::language::resolve::Plan;
use crate::srt::{JobId, Target, Workload};

/// The concurrencies of one band at one workload.
#[derive(Clone)]
pub(crate) struct BandPoints<'p> {
    pub(crate) plan: Arc<Plan<'p>>,
    pub(crate) workload: Option<Workload>,
    /// `workload` is a list.
    pub(crate) names_workload: bool,
    /// The listed concurrencies that are not skipped, in their order.
    pub(crate) points: Vec<i64>,
    /// The place of `conc`.
    points_span: Span,
    pub(crate) skipped: Vec<Skipped>,
    /// `workload` or `conc` has an error, so the points are not known.
    pub(crate) has_failed: bool,
}

#[derive(Clone)]
pub(crate) struct Skipped {
    /// `None` in a band that has no `conc`.
    pub(crate) conc: Option<i64>,
    pub(crate) reason: Text,
    pub(crate) span: Span,
}

/// An evaluation of `workload`, `conc`, `skip` or `require` that did not go well.
pub(crate) struct Fault<'t> {
    pub(super) point: Point<'t>,
    pub(super) conc: Option<i64>,
    pub(super) gave_value: bool,
}

/// The points of a plan at each of its workloads, with the faults found on the way. `table` is the plan's.
pub(crate) fn points<'p, 't>(
    plan: &Arc<Plan<'p>>,
    table: &'t Table<'t>,
) -> impl Iterator<Item = (BandPoints<'p>, Vec<Fault<'t>>)> {
    let mut point = Point::new(table, Stage::Workload);
    let listed = point.workloads();
    let (mut of_workloads, has_failed) = (Vec::new(), listed.is_err());
    note(&mut of_workloads, point, None, !has_failed);
    let (workloads, names_workload) = listed.unwrap_or((vec![None], false));
    workloads.into_iter().map(move |workload| {
        let (plan, points_span) = (plan.clone(), plan.recipe.span);
        let (points, skipped) = (Vec::new(), Vec::new());
        let mut band = BandPoints { plan, workload, names_workload, points, points_span, skipped, has_failed };
        let (mut faults, mut of_points) = (std::mem::take(&mut of_workloads), band.list(table));
        // Without its workload, a band's `conc` may fail for that reason alone.
        if !has_failed {
            faults.append(&mut of_points);
        }
        (band, faults)
    })
}

fn note<'t>(faults: &mut Vec<Fault<'t>>, point: Point<'t>, conc: Option<i64>, gave_value: bool) {
    if !gave_value || point.partial || !point.ledger.diagnostics.is_empty() {
        faults.push(Fault { point, conc, gave_value });
    }
}

impl BandPoints<'_> {
    fn list<'t>(&mut self, table: &'t Table<'t>) -> Vec<Fault<'t>> {
        let (mut point, mut faults) = (Point::new(table, Stage::Conc(self.workload)), Vec::new());
        let listed = point.points();
        note(&mut faults, point, None, listed.is_ok());
        match listed {
            Ok(Some(listed)) => (self.points, self.points_span) = listed,
            Ok(None) => {}
            Err(_) => self.has_failed = true,
        }
        if self.has_failed || !self.plan.tests_points() {
            return faults;
        }
        let concs = self.concs();
        self.points.clear();
        for conc in concs {
            let mut point = self.point(table, conc);
            let reason = point.skipped();
            match &reason {
                Ok(Some((reason, span))) => self.skipped.push(Skipped { conc, reason: reason.clone(), span: *span }),
                Ok(None) => {
                    point.check_requirements();
                    self.points.extend(conc);
                }
                Err(_) => self.points.extend(conc),
            }
            note(&mut faults, point, conc, reason.is_ok());
        }
        faults
    }

    /// The concurrencies that run. One `None` stands for a band that has no `conc`.
    pub(crate) fn concs(&self) -> Vec<Option<i64>> {
        match self.points.is_empty() && self.skipped.is_empty() {
            true => vec![None],
            false => self.points.iter().copied().map(Some).collect(),
        }
    }

    /// The skipped concurrencies as well.
    pub(crate) fn listed(&self) -> impl Iterator<Item = i64> + Clone {
        self.points.iter().copied().chain(self.skipped.iter().filter_map(|point| point.conc))
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.plan.band.map(|layer| layer.name.as_str())
    }

    pub(crate) fn id(&self, conc: Option<i64>) -> JobId {
        self.plan.job_id(self.workload, self.names_workload, conc)
    }

    /// `conc` need not be listed.
    pub(crate) fn point<'t>(&self, table: &'t Table<'t>, conc: Option<i64>) -> Point<'t> {
        Point::new(table, Stage::At { workload: self.workload, conc })
    }

    /// What [`Point::job`] needs at a concurrency. The job of one that is not listed runs that one alone.
    pub(crate) fn naming<'a>(&'a self, target: Target, conc: &'a Option<i64>) -> Naming<'a> {
        let is_listed = conc.is_none_or(|conc| self.points.contains(&conc));
        let points = if is_listed { &self.points } else { conc.as_slice() };
        Naming { target, points, points_span: self.points_span, names_workload: self.names_workload }
    }
}
