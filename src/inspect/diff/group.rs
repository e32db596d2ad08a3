//! Gathers the values that differ into changes: one for each edit, however many jobs it reaches.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::blame::Edit;
use super::{Delta, JobRef};
use crate::base::value::Value;
use crate::engine::RoleKind;
use crate::inspect::values::canonical;

pub(super) struct Change {
    /// More than one where the same edit was made in several places, or where neighbouring lines reach the same jobs.
    pub(super) edits: Vec<Edit>,
    pub(super) effects: Vec<Effect>,
    pub(super) jobs: BTreeSet<usize>,
}

/// One value's change, in all the jobs where it is the same.
pub(super) struct Effect {
    pub(super) name: String,
    /// Empty if it is every role of each job, or a value that they share.
    pub(super) roles: Vec<RoleKind>,
    pub(super) values: [Option<Value>; 2],
    pub(super) jobs: BTreeSet<usize>,
}

/// Differences, each with the index of its job.
type Deltas = Vec<(usize, Delta)>;

pub(super) fn changes(deltas: Deltas, jobs: &[JobRef]) -> Vec<Change> {
    let by_edit = regroup(deltas.into_iter().map(|delta| vec![delta]), |deltas| deltas[0].1.edit);
    let by_effect =
        regroup(by_edit, |deltas| deltas.iter().map(|(_, delta)| substance(delta)).collect::<BTreeSet<_>>());
    let by_hunk = regroup(by_effect, |deltas| {
        let hunks: BTreeSet<_> = deltas.iter().map(|(_, delta)| delta.edit.map(|edit| edit.hunk)).collect();
        (hunks, deltas.iter().map(|(job, _)| *job).collect::<BTreeSet<_>>())
    });
    let mut changes: Vec<Change> = by_hunk.into_iter().map(|deltas| change(deltas, jobs)).collect();
    changes.sort_by_key(|change| change.edits.first().map_or((usize::MAX, None), |edit| (edit.hunk, Some(edit.lines))));
    changes
}

fn regroup<K: std::hash::Hash + Eq>(
    groups: impl IntoIterator<Item = Deltas>,
    key: impl Fn(&Deltas) -> K,
) -> Vec<Deltas> {
    let mut merged: IndexMap<K, Deltas> = IndexMap::new();
    groups.into_iter().for_each(|group| merged.entry(key(&group)).or_default().extend(group));
    merged.into_values().collect()
}

/// What changed, whatever the job and the role.
fn substance(delta: &Delta) -> (String, [Option<String>; 2]) {
    (delta.name.clone(), delta.values.each_ref().map(|value| value.as_ref().map(canonical)))
}

fn change(deltas: Deltas, jobs: &[JobRef]) -> Change {
    let edits: IndexSet<Edit> = deltas.iter().filter_map(|(_, delta)| delta.edit).collect();
    let mut edits: Vec<Edit> = edits.into_iter().collect();
    edits.sort_by_key(|edit| (edit.hunk, edit.lines[super::NEW].or(edit.lines[super::OLD])));
    let reached = deltas.iter().map(|(job, _)| *job).collect();

    let mut in_job: IndexMap<_, (Delta, Vec<RoleKind>)> = IndexMap::new();
    for (job, delta) in deltas {
        let role = delta.role;
        in_job.entry((job, substance(&delta))).or_insert((delta, Vec::new())).1.extend(role);
    }
    let mut effects: IndexMap<_, Effect> = IndexMap::new();
    for ((job, substance), (Delta { name, values, .. }, mut roles)) in in_job {
        roles.sort();
        if roles.iter().eq(jobs[job].shape.roles.iter().map(|role| &role.kind)) {
            roles.clear();
        }
        let key = (substance, roles.clone());
        effects.entry(key).or_insert(Effect { name, roles, values, jobs: BTreeSet::new() }).jobs.insert(job);
    }
    Change { edits, effects: effects.into_values().collect(), jobs: reached }
}
