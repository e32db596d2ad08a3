//! The statements for flags that should follow speculation or the cap, and in this recipe do not by themselves.

use indexmap::{IndexMap, IndexSet};

use super::matrix::{Declared, Matrix, label};
use crate::engine::RoleKind;
use crate::engine::twin::{Adjustment, Reason};
use crate::rewrite::mtp::{Baseline, Request};
use crate::srt::{Job, Role};
use crate::syntax::spell;

/// The inherited value divided, and never 0.
pub(super) fn divided(divisor: i64) -> String {
    format!("max(1, super / {divisor})")
}

/// `draft` is the file compiled with the variant as it stands so far.
pub(super) fn statements(
    declared: &Declared,
    baselines: &[Baseline],
    draft: &Matrix,
    request: &Request,
) -> Vec<String> {
    let mut needed: IndexMap<(RoleKind, String), Vec<&Job>> = IndexMap::new();
    for (job, baseline) in declared.jobs.iter().zip(baselines) {
        for role in job.running_roles() {
            let Some(twin) = draft.twin_of(job).and_then(|twin| twin.role(role.kind)) else { continue };
            for adjustment in baseline.adjustments(role, request).unwrap_or_default() {
                if let Some(value) =
                    expression(&adjustment, baseline, request).filter(|_| lags(&adjustment, role, twin))
                {
                    let flag: Vec<_> = adjustment.flag.iter().map(|key| spell::key(key)).collect();
                    let statement = format!("{}.flags.{} = {value}", role.kind.name(), flag.join("."));
                    needed.entry((role.kind, statement)).or_default().push(job);
                }
            }
        }
    }
    let scoped = |((role, statement), jobs): ((RoleKind, String), Vec<&Job>)| {
        let all: Vec<&Job> = declared.jobs.iter().filter(|job| job.workers_of(role) > 0).collect();
        if jobs.len() == all.len() { statement } else { format!("when {} {{ {statement} }}", condition(&jobs, &all)) }
    };
    needed.into_iter().map(scoped).collect()
}

/// Whether a flag still has its baseline's value, or has moved and is too small for the drafts.
fn lags(adjustment: &Adjustment, baseline: &Role, twin: &Role) -> bool {
    let [old, new] = [baseline, twin].map(|role| role.flags.get_at(&adjustment.flag).map(|node| &node.value));
    let is_too_small = new.and_then(|value| value.as_int()) < adjustment.value.as_int();
    old == new || (adjustment.reason == Reason::TokensOfBatch && is_too_small)
}

fn expression(adjustment: &Adjustment, baseline: &Baseline, request: &Request) -> Option<String> {
    match adjustment.reason {
        Reason::Batch | Reason::Memory => None,
        Reason::Divided => request.tuning.batch_divisor.map(divided),
        Reason::TokensOfBatch => Some(format!("batch * {}", baseline.speculative.tokens + 1)),
        Reason::Fixed => Some(adjustment.value.to_json().replace(',', ", ")),
    }
}

/// A condition that holds for `some` of `all` jobs: whole bands by their names, and single jobs by their numbers.
fn condition(some: &[&Job], all: &[&Job]) -> String {
    let has_many_recipes = all.iter().any(|job| job.id.recipe != all[0].id.recipe);
    let in_band_of = |jobs: &[&Job], job: &Job| jobs.iter().filter(|it| label(it) == label(job)).count();
    let mut whole_bands = IndexSet::new();
    let mut alternatives = IndexSet::new();
    for job in some {
        let (band, is_whole) =
            (spell::string(job.id.band.as_deref().unwrap_or_default()), in_band_of(some, job) == in_band_of(all, job));
        if is_whole && !has_many_recipes {
            whole_bands.insert(band);
            continue;
        }
        let mut tests =
            Vec::from_iter(has_many_recipes.then(|| format!("recipe == {}", spell::string(&job.id.recipe))));
        tests.extend(job.id.band.is_some().then(|| format!("band == {band}")));
        if !is_whole {
            let lengths = |job: &Job| [job.isl(), job.osl()].map(|node| node.and_then(|it| it.as_int()));
            for (at, name) in ["isl", "osl"].into_iter().enumerate() {
                let varies =
                    all.iter().any(|other| label(other) == label(job) && lengths(other)[at] != lengths(job)[at]);
                tests.extend(
                    lengths(job)[at].filter(|_| varies).map(|length| format!("has({name}) and {name} == {length}")),
                );
            }
            tests.extend(job.id.conc.map(|conc| format!("conc == {conc}")));
        }
        alternatives.insert(tests.join(" and "));
    }
    let bands = match Vec::from_iter(whole_bands).as_slice() {
        [] => None,
        [only] => Some(format!("band == {only}")),
        many => Some(format!("band in [{}]", many.join(", "))),
    };
    Vec::from_iter(bands.into_iter().chain(alternatives)).join(" or ")
}
