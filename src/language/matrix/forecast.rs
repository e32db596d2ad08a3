//! Finds that a run will pass a limit, at a fraction of the cost of running until it does. No count is ever too high.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::budget::Meter;
use super::{Run, points};
use crate::base::limits;
use crate::language::eval::Tables;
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
    pub(super) fn has_too_many_jobs(&self, run: &Run, multiplier: Multiplier) -> bool {
        let (program, mut tables) = (run.program, Tables::default());
        let recipes = std::iter::from_fn(|| program.recipes.get(self.next_recipe.fetch_add(1, Relaxed)));
        let families = recipes.flat_map(|recipe| program.families(*recipe, &mut Vec::new()));
        for plan in families.flat_map(|family| family.plans).map(Arc::new) {
            let table = tables.table(&plan);
            for (band, _) in points(&plan, &table) {
                if plan.tests_points() {
                    self.tested_points.fetch_add(band.listed().count().max(1), Relaxed);
                }
                if let (concs @ [first, ..], false) = (&band.concs()[..], band.has_failed) {
                    let job = || band.point(&table, *first).job(band.naming(run.options.usual_target(), first));
                    let is_per_point = multiplier == Multiplier::Points && job().is_ok_and(|job| job.id.conc.is_some());
                    self.jobs.fetch_add(if is_per_point { concs.len() } else { 1 }, Relaxed);
                }
                if self.has_counted_too_many() || self.tested_points.load(Relaxed) > limits::LOOP_TURNS.max {
                    return self.has_counted_too_many();
                }
            }
        }
        self.has_counted_too_many()
    }

    fn has_counted_too_many(&self) -> bool {
        self.jobs.load(Relaxed) > limits::DEPLOYMENTS.max
    }
}
