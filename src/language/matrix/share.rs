//! Takes a core's share of the recipes through three steps: evaluate, check and write.
//!
//! The caches of a core hold the code and the catalogs of one step, but not of all three. So small families wait for
//! one another, and each step runs on some dozens of them before the next begins.

use std::mem::take;

use rayon::prelude::*;

use super::band::{self, Begun, Expanded};
use super::{Band, Family, Meter, Run, merge_if_many, unused};
use crate::base::diagnostic::{self, Diagnostic, RuleId};
use crate::language::resolve::{LayerId, Recipe};
use crate::srt::Job;

/// Families wait for a step until their jobs have about this many [`entries`].
const ENTRIES_PER_STEP: usize = 32_000;

/// What a job counts for beside its flags and variables.
const OTHER_ENTRIES: usize = 32;

pub(super) struct Share<'a, 'p, T, Each> {
    run: &'a Run<'p, 'a>,
    each: &'a Each,
    to_check: Waiting<Unchecked<'p>>,
    to_write: Waiting<Family<'p>>,
    /// The last recipe that passed the limit on a family's memory. Its other families are left out.
    too_large: Option<LayerId>,
    results: Vec<T>,
    diagnostics: Vec<Diagnostic>,
    /// How many diagnostics were left when they were last merged.
    merged: usize,
}

struct Unchecked<'p> {
    recipe: Recipe,
    /// It has no bands yet.
    family: Family<'p>,
    held: Meter,
    plan: Begun<'p>,
}

struct Waiting<F> {
    families: Vec<F>,
    entries: usize,
}

impl<F> Default for Waiting<F> {
    fn default() -> Self {
        Self { families: Vec::new(), entries: 0 }
    }
}

impl<F> Waiting<F> {
    /// Says whether the step is due. It is if `entries` is `None`, which stands for a family that may be huge.
    fn add(&mut self, family: F, entries: Option<usize>) -> bool {
        self.families.push(family);
        self.entries += entries.unwrap_or(ENTRIES_PER_STEP);
        self.entries >= ENTRIES_PER_STEP
    }
}

impl<'a, 'p, T, Each: Fn(Family<'p>) -> T> Share<'a, 'p, T, Each> {
    pub(super) fn new(run: &'a Run<'p, 'a>, each: &'a Each) -> Self {
        let (to_check, to_write, results, diagnostics) = Default::default();
        Self { run, each, to_check, to_write, too_large: None, results, diagnostics, merged: 0 }
    }

    pub(super) fn add(&mut self, recipe: Recipe) {
        let (run, mut faults) = (self.run, Vec::new());
        if run.budget.is_over() {
            return;
        }
        let source = run.program.roots[recipe.root].as_path();
        let families = run.program.families(recipe, &mut faults);
        let is_sound = faults.iter().all(|fault| fault.rule != RuleId::Declaration);
        if !faults.is_empty() {
            // Findings are merged in the order in which they come, so those of earlier recipes go first.
            self.check_waiting();
            self.diagnostics.append(&mut faults);
        }
        for mut planned in families {
            if planned.plans.len() != 1 {
                self.check_waiting();
            }
            if run.budget.is_over() || self.too_large == Some(recipe.layer) {
                break;
            }
            let (bands, diagnostics, held) = (Vec::new(), Vec::new(), Meter::for_family());
            let (layer, variant, root) = (planned.recipe, planned.variant, recipe.root);
            let family = Family { recipe: layer, variant, source, root, bands, diagnostics, is_sound };
            if planned.plans.len() == 1 {
                let plan = planned.plans.remove(0);
                // Its table waits too, with every assignment whether or not it wins.
                let in_table: usize = plan.layers.iter().map(|layer| 1 + layer.body.assignments.len()).sum();
                let plan = band::begin(run, &held, plan, source);
                let entries = plan.only_job().filter(|_| held.is_empty()).map(|job| entries(job) + in_table);
                if self.to_check.add(Unchecked { recipe, family, held, plan }, entries) {
                    self.check_waiting();
                }
            } else {
                // Bands may be many or slow, so they go to all cores.
                let plans = planned.plans.into_par_iter().filter(|_| !run.budget.is_over() && !held.is_over());
                let expand = |plan| band::finish(run, &held, band::begin(run, &held, plan, source), source);
                self.gather(recipe, family, plans.map(expand).collect::<Vec<_>>(), &held);
            }
        }
    }

    /// The result for each family, and the merged findings.
    pub(super) fn finish(mut self) -> (Vec<T>, Vec<Diagnostic>) {
        self.check_waiting();
        self.write_waiting();
        (self.results, diagnostic::merge(self.diagnostics))
    }

    fn check_waiting(&mut self) {
        for Unchecked { recipe, family, held, plan } in take(&mut self.to_check).families {
            if self.too_large != Some(recipe.layer) {
                let expanded = band::finish(self.run, &held, plan, family.source);
                self.gather(recipe, family, [expanded], &held);
            }
        }
    }

    fn gather(
        &mut self,
        recipe: Recipe,
        mut family: Family<'p>,
        plans: impl IntoIterator<Item = Expanded<'p>>,
        held: &Meter,
    ) {
        if let Some(fault) = held.fault(family.recipe.span) {
            for plan in self.run.program.families(recipe, &mut Vec::new()).iter().flat_map(|family| &family.plans) {
                unused::mark_used(plan, false);
            }
            self.diagnostics.push(fault);
            self.too_large = Some(recipe.layer);
            return;
        }
        for mut plan in plans {
            family.is_sound &= plan.is_sound;
            family.bands.append(&mut plan.bands);
            family.diagnostics.append(&mut plan.diagnostics);
        }
        self.diagnostics.extend(family.diagnostics.iter().cloned());
        merge_if_many(&mut self.diagnostics, &mut self.merged);
        let entries = family_entries(&family).filter(|_| held.is_empty());
        if !self.run.budget.is_over() && self.to_write.add(family, entries) {
            self.write_waiting();
        }
    }

    fn write_waiting(&mut self) {
        self.results.extend(take(&mut self.to_write).families.into_iter().map(self.each));
    }
}

/// A measure of the memory that a job takes, if its values are small.
fn entries(job: &Job) -> usize {
    OTHER_ENTRIES + job.roles.iter().map(|role| role.flags.len() + role.env.len()).sum::<usize>()
}

/// Each segment may hold a script with a copy of its job's flags. `None` if there are messages, which may be huge.
fn family_entries(family: &Family) -> Option<usize> {
    if !family.diagnostics.is_empty() || family.bands.iter().any(|band| !band.skipped.is_empty()) {
        return None;
    }
    let of_band = |band: &Band| {
        let largest = band.jobs.iter().map(|job| entries(job)).max().unwrap_or(OTHER_ENTRIES);
        largest * (1 + band.points.len().max(band.segments.len()))
    };
    Some(OTHER_ENTRIES + family.bands.iter().map(of_band).sum::<usize>())
}
