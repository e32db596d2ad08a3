//! Finds that a run will pass a limit, at a fraction of the cost of running until it does. No count is ever too high.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::Job;
use super::budget::Meter;
use crate::base::limits;
use crate::expr::Workload;
use crate::language::eval::{Naming, Point, Stage, Table, Tables};
use crate::language::resolve::Program;
use crate::syntax::ast::DeclarationKind;

/// What makes several jobs of one plan.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Multiplier {
    Workloads,
    Points,
}

/// Counting bands and variants is much quicker than evaluating them until the limit is reached.
pub(super) fn has_too_many_plans(program: &Program) -> bool {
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

/// One count over all the recipes. Each core that asks takes the next of them, so they count together.
#[derive(Default)]
pub(super) struct Forecast {
    next_recipe: AtomicUsize,
    jobs: AtomicUsize,
    tested_points: AtomicUsize,
}

impl Forecast {
    /// Only for [`Multiplier::Points`] is any job evaluated: a band's first, which tells if each point gets its own.
    pub(super) fn has_too_many_jobs(&self, program: &Program, naming: Naming, multiplier: Multiplier) -> bool {
        self.visit(program, |band| {
            let first = (multiplier == Multiplier::Points).then(|| band.job(0, naming)).flatten();
            let is_per_point = first.is_some_and(|job| job.is_per_point);
            self.jobs.fetch_add(if is_per_point { band.points.len() } else { 1 }, Relaxed);
        });
        self.jobs.load(Relaxed) > limits::DEPLOYMENTS.max
    }

    fn is_past_a_limit(&self) -> bool {
        self.jobs.load(Relaxed) > limits::DEPLOYMENTS.max || self.tested_points.load(Relaxed) > limits::LOOP_TURNS.max
    }

    /// Gives `count` the bands of the recipes that no core has taken yet.
    fn visit(&self, program: &Program, count: impl Fn(&Band)) {
        let mut tables = Tables::default();
        let recipes = std::iter::from_fn(|| program.recipes.get(self.next_recipe.fetch_add(1, Relaxed)));
        let families = recipes.flat_map(|recipe| program.families(*recipe, &mut Vec::new()));
        for plan in families.flat_map(|family| family.plans) {
            let (table, tests_points) = (tables.table(&plan), plan.tests_points());
            let workloads = Point::new(&table, Stage::Workload).workloads().unwrap_or_default().0;
            for workload in workloads {
                if self.is_past_a_limit() {
                    return;
                }
                let Ok(listed) = Point::new(&table, Stage::Conc(workload)).points() else { continue };
                let listed = listed.map_or(vec![None], |(points, _)| points.into_iter().map(Some).collect());
                let mut band = Band { table: &table, workload, points: Vec::new() };
                self.tested_points.fetch_add(if tests_points { listed.len() } else { 0 }, Relaxed);
                let is_kept = |conc: &Option<i64>| !tests_points || matches!(band.point(*conc).skipped(), Ok(None));
                band.points = listed.into_iter().filter(is_kept).collect();
                if !band.points.is_empty() {
                    count(&band);
                }
            }
        }
    }
}

/// A plan at one workload, with the points that are not skipped. It has at least one.
struct Band<'a> {
    table: &'a Table<'a>,
    workload: Option<Workload>,
    points: Vec<Option<i64>>,
}

impl<'a> Band<'a> {
    fn point(&self, conc: Option<i64>) -> Point<'a> {
        Point::new(self.table, Stage::At { workload: self.workload, conc })
    }

    fn job(&self, at: usize, naming: Naming) -> Option<Job> {
        self.point(self.points[at]).job(Naming { points: &[], ..naming }).ok()
    }
}
