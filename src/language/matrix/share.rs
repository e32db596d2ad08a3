//! Takes a core's share of the recipes through three steps: evaluate, check and write.
//!
//! The caches of a core hold the code and the catalogs of one step, but not of all three. So small families wait for
//! one another, and each step runs on some dozens of them before the next begins.

use std::mem::take;

use rayon::prelude::*;

use super::band::{self, Begun, Expanded};
use super::{Band, Family, Meter, Run, merge_if_many, unused};
use crate::base::diagnostic::{self, Diagnostic, RuleId};
use crate::language::resolve::{Layer, Plan, Recipe};
use crate::srt::Job;

/// Families wait for a step until they take about this many bytes.
const BYTES_PER_STEP: usize = 8 << 20;

/// About the bytes of a statement in a table, or of a flag with a small value. A large value is counted by the meter of
/// its family, which then does not wait.
const ENTRY_BYTES: usize = 256;

/// About the bytes of a job without its flags and variables.
const JOB_BYTES: usize = 32 * ENTRY_BYTES;

pub(super) struct Share<'a, 'p, T, Each> {
    run: &'a Run<'p, 'a>,
    each: &'a Each,
    to_check: Waiting<Unchecked<'p>>,
    to_write: Waiting<Family<'p>>,
    results: Vec<T>,
    diagnostics: Vec<Diagnostic>,
    /// How many diagnostics were left when they were last merged.
    merged: usize,
}

/// A recipe that has one plan in all.
struct Unchecked<'p> {
    recipe: Recipe,
    /// It has no bands yet.
    family: Family<'p>,
    held: Meter,
    begun: Begun<'p>,
}

struct Waiting<F> {
    families: Vec<F>,
    bytes: usize,
}

impl<F> Default for Waiting<F> {
    fn default() -> Self {
        Self { families: Vec::new(), bytes: 0 }
    }
}

impl<F> Waiting<F> {
    /// Says whether the step is due. It is if `bytes` is `None`, which stands for a family that may be huge.
    fn add(&mut self, family: F, bytes: Option<usize>) -> bool {
        self.families.push(family);
        self.bytes = self.bytes.saturating_add(bytes.unwrap_or(BYTES_PER_STEP));
        self.bytes >= BYTES_PER_STEP
    }
}

impl<'a, 'p, T, Each> Share<'a, 'p, T, Each>
where
    Each: Fn(Family<'p>) -> T,
{
    pub(super) fn new(run: &'a Run<'p, 'a>, each: &'a Each) -> Self {
        let (to_check, to_write, results, diagnostics) = Default::default();
        Self { run, each, to_check, to_write, results, diagnostics, merged: 0 }
    }

    pub(super) fn add(&mut self, recipe: Recipe) {
        let (run, mut faults) = (self.run, Vec::new());
        if run.budget.is_over() {
            return;
        }
        let (root, source) = (recipe.root, run.program.roots[recipe.root].as_path());
        let mut families = run.program.families(recipe, &mut faults);
        let is_sound = faults.iter().all(|fault| fault.rule != RuleId::Declaration);
        let empty = |recipe, variant| Family {
            recipe,
            variant,
            source,
            root,
            bands: Vec::new(),
            diagnostics: Vec::new(),
            is_sound,
        };
        // A variant must not begin before the family ahead of it is known to be within the limits.
        if let [only] = &mut families[..]
            && only.plans.len() == 1
            && faults.is_empty()
        {
            return self.begin(recipe, empty(only.recipe, only.variant), only.plans.remove(0));
        }
        // Results and findings keep the order of the source, so the recipes that wait go first.
        self.check_waiting();
        self.diagnostics.append(&mut faults);
        for planned in families {
            let held = Meter::for_family();
            let is_wanted = |_: &Plan| !run.budget.is_over() && !held.is_over();
            let expand = |plan| band::finish(run, &held, band::begin(run, &held, plan, source), source);
            // Handing one band to the pool costs more than it saves.
            let expanded: Vec<_> = if planned.plans.len() == 1 {
                planned.plans.into_iter().filter(is_wanted).map(expand).collect()
            } else {
                planned.plans.into_par_iter().filter(is_wanted).map(expand).collect()
            };
            self.gather(recipe, empty(planned.recipe, planned.variant), expanded, &held);
            if held.is_over() || run.budget.is_over() {
                break;
            }
        }
    }

    /// The result for each family, and the merged findings.
    pub(super) fn finish(mut self) -> (Vec<T>, Vec<Diagnostic>) {
        self.check_waiting();
        self.write_waiting();
        (self.results, diagnostic::merge(self.diagnostics))
    }

    fn begin(&mut self, recipe: Recipe, family: Family<'p>, plan: Plan<'p>) {
        // The plan's table waits too, with every statement whether or not it wins.
        let statements = |layer: &&Layer| 1 + layer.body.assignments.len() + layer.body.guards.len();
        let table_bytes = ENTRY_BYTES * plan.layers.iter().map(statements).sum::<usize>();
        let held = Meter::for_family();
        let begun = band::begin(self.run, &held, plan, family.source);
        let bytes = begun.only_job().filter(|_| held.is_empty()).map(|job| job_bytes(job) + table_bytes);
        if self.to_check.add(Unchecked { recipe, family, held, begun }, bytes) {
            self.check_waiting();
        }
    }

    fn check_waiting(&mut self) {
        for Unchecked { recipe, family, held, begun } in take(&mut self.to_check).families {
            if !self.run.budget.is_over() {
                let expanded = band::finish(self.run, &held, begun, family.source);
                self.gather(recipe, family, [expanded], &held);
            }
        }
    }

    fn gather(
        &mut self,
        recipe: Recipe,
        mut family: Family<'p>,
        of_plans: impl IntoIterator<Item = Expanded<'p>>,
        held: &Meter,
    ) {
        if let Some(fault) = held.fault(family.recipe.span) {
            for plan in self.run.program.families(recipe, &mut Vec::new()).iter().flat_map(|family| &family.plans) {
                unused::mark_used(plan, false);
            }
            return self.diagnostics.push(fault);
        }
        for mut expanded in of_plans {
            family.is_sound &= expanded.is_sound;
            family.bands.append(&mut expanded.bands);
            family.diagnostics.append(&mut expanded.diagnostics);
        }
        self.diagnostics.extend(family.diagnostics.iter().cloned());
        merge_if_many(&mut self.diagnostics, &mut self.merged);
        let bytes = family_bytes(&family).filter(|_| held.is_empty());
        if !self.run.budget.is_over() && self.to_write.add(family, bytes) {
            self.write_waiting();
        }
    }

    fn write_waiting(&mut self) {
        self.results.extend(take(&mut self.to_write).families.into_iter().map(self.each));
    }
}

/// No meter counts the names of flags and variables, which may be long.
fn job_bytes(job: &Job) -> usize {
    let mut bytes = JOB_BYTES;
    for role in &job.roles {
        for map in [&role.flags, &role.env] {
            for entry in map {
                bytes += ENTRY_BYTES + entry.key.len();
            }
        }
    }
    bytes
}

/// Each segment may hold a script with a copy of its job's flags. `None` if there are messages, which may be huge.
fn family_bytes(family: &Family) -> Option<usize> {
    if !family.diagnostics.is_empty() || family.bands.iter().any(|band| !band.skipped.is_empty()) {
        return None;
    }
    let of_band = |band: &Band| {
        let largest = band.jobs.iter().map(|job| job_bytes(job)).max().unwrap_or(JOB_BYTES);
        largest * (1 + band.points.len().max(band.segments.len()))
    };
    Some(JOB_BYTES + family.bands.iter().map(of_band).sum::<usize>())
}
