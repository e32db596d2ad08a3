//! What changes in the deployments between two trees. Values are compared as the engine reads them, not as text.

mod blame;
mod group;
mod memory;
mod pair;
mod render;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use self::blame::{Blame, Edit};
use self::group::Change;
use self::memory::Moved;
use self::pair::Pair;
pub(crate) use self::pair::keys_moved_to_source;
use super::inventory::{Inventory, Row};
use super::shape::Shape;
use super::values::{Stated, canonical};
use super::view::View;
use crate::base::source::Sources;
use crate::base::value::Value;
use crate::engine::RoleKind;

const OLD: usize = 0;
const NEW: usize = 1;

pub(crate) struct Diff<'a> {
    sources: &'a Sources,
    changes: Vec<Change>,
    /// As they are now. A change refers to them by index.
    changed: Vec<JobRef<'a>>,
    /// The estimates that differ, each with the index of its job.
    memory: Vec<(usize, Moved)>,
    added: Vec<JobRef<'a>>,
    removed: Vec<JobRef<'a>>,
    unchanged: usize,
    /// An error on one side leaves nothing sound to compare them with.
    uncompared: Vec<JobRef<'a>>,
    /// Neither tree has an error that may hide a job.
    is_complete: bool,
}

#[derive(Clone, Copy)]
struct JobRef<'a> {
    row: &'a Row<'a>,
    shape: &'a Shape,
}

/// One value that differs in one job.
struct Delta {
    role: Option<RoleKind>,
    name: String,
    values: [Option<Value>; 2],
    edit: Option<Edit>,
}

enum Outcome {
    Same,
    Changed(Vec<Delta>, Vec<Moved>),
    Added,
    Removed,
    Uncompared,
}

/// The sources of `new` must continue those of `old`.
pub(crate) fn diff<'a>(old: &'a Inventory<'a>, new: &'a Inventory<'a>) -> Diff<'a> {
    let trees = [old, new];
    let has_losses = trees.map(|tree| tree.losses().any(|fault| tree.project.source_files.contains(&fault.span.file)));
    let comparison = Comparison { trees, blame: Blame::new(trees), has_losses };
    let outcomes: Vec<_> = pair::pairs(old, new).into_par_iter().flat_map_iter(|pair| comparison.rows(pair)).collect();

    let is_complete = trees.iter().all(|tree| tree.losses().next().is_none());
    let (changes, changed, memory, added, removed, uncompared) = Default::default();
    let mut diff =
        Diff { sources: new.sources, changes, changed, memory, added, removed, unchanged: 0, uncompared, is_complete };
    let mut deltas = Vec::new();
    for (job, outcome) in outcomes {
        match outcome {
            Outcome::Same => diff.unchanged += 1,
            Outcome::Added => diff.added.push(job),
            Outcome::Removed => diff.removed.push(job),
            Outcome::Uncompared => diff.uncompared.push(job),
            Outcome::Changed(own, moved) => {
                diff.memory.extend(moved.into_iter().map(|moved| (diff.changed.len(), moved)));
                deltas.extend(own.into_iter().map(|delta| (diff.changed.len(), delta)));
                diff.changed.push(job);
            }
        }
    }
    diff.changes = group::changes(deltas, &diff.changed);
    diff
}

struct Comparison<'a> {
    trees: [&'a Inventory<'a>; 2],
    blame: Blame<'a>,
    /// An error in the source of a tree may hide jobs.
    has_losses: [bool; 2],
}

impl<'a> Comparison<'a> {
    fn rows(&self, rows: Pair<'a>) -> Vec<(JobRef<'a>, Outcome)> {
        let tables = rows.map(|row| row.and_then(Row::table));
        let compare = |(conc, jobs): (Option<i64>, [Option<JobRef<'a>>; 2])| match jobs {
            [Some(old), Some(new)] => {
                let view = |side: usize, job: JobRef<'a>| {
                    let conc = conc.or(job.shape.points.first().copied());
                    View::new(self.trees[side], job.row, tables[side].as_ref(), conc)
                };
                Some((new, self.jobs([view(OLD, old), view(NEW, new)], [old.shape, new.shape])))
            }
            [Some(old), None] => {
                Some((old, if self.may_hide(NEW, old.row) { Outcome::Uncompared } else { Outcome::Removed }))
            }
            [None, Some(new)] => {
                Some((new, if self.may_hide(OLD, new.row) { Outcome::Uncompared } else { Outcome::Added }))
            }
            [None, None] => None,
        };
        job_pairs(rows).into_iter().filter_map(compare).collect()
    }

    /// Whether a job that seems to be missing from a tree may only be lost to an error there.
    fn may_hide(&self, side: usize, row: &Row) -> bool {
        let tree = self.trees[side];
        match row.of_key() {
            Some(own) => {
                let is_lost = |other: &Row| other.keys == row.keys && other.lack().is_some_and(|lack| lack.is_fault);
                own.lack.as_ref().is_some_and(|lack| lack.is_fault)
                    || tree.project.trees.iter().any(|tree| !tree.knows_all_keys())
                    || tree.rows.iter().any(is_lost)
            }
            None if row.is_source() => self.has_losses[side],
            None => tree.broken_yaml.contains(&row.path),
        }
    }

    fn jobs(&self, mut views: [View; 2], shapes: [&Shape; 2]) -> Outcome {
        if views.iter().any(|view| !view.is_whole) {
            return Outcome::Uncompared;
        }
        let lists = [OLD, NEW].map(|side| with_file(&views[side]));
        let mut by_name: IndexMap<_, [Option<&Stated>; 2]> = IndexMap::new();
        for side in [NEW, OLD] {
            for stated in &lists[side] {
                let name = stated.setting.map_or_else(|| stated.path.clone(), |setting| vec![setting.into()]);
                by_name.entry((stated.role, name)).or_default()[side] = Some(stated);
            }
        }
        let mut deltas = Vec::new();
        for values in by_name.into_values() {
            let [old, new] = values.map(|stated| stated.map(|stated| &stated.value));
            let Some(any) =
                values[NEW].or(values[OLD]).filter(|_| old != new && old.map(canonical) != new.map(canonical))
            else {
                continue;
            };
            if views.iter().all(|view| view.row.of_key().is_some_and(|key| key.runs_the_same(any, [old, new]))) {
                continue;
            }
            let edit = (any.path != ["file"] || views[NEW].row.is_source())
                .then(|| self.blame.edit(&mut views, values))
                .flatten();
            deltas.push(Delta { role: any.role, name: any.name(), values: [old.cloned(), new.cloned()], edit });
        }
        if deltas.is_empty() {
            Outcome::Same
        } else {
            Outcome::Changed(deltas, memory::moved(shapes[OLD], shapes[NEW]))
        }
    }
}

/// A job's values, and the path of its YAML, which other files refer to.
fn with_file(view: &View) -> Vec<Stated> {
    let file = view.job.iter().map(|job| Stated {
        role: None,
        path: vec!["file".into()],
        setting: None,
        value: crate::emit::portable(&view.row.file_of(job)).as_str().into(),
        span: view.row.span,
        key_span: view.row.span,
    });
    let mut values: Vec<Stated> = file.chain(view.values.iter().cloned()).collect();
    if view.row.of_key().is_some() {
        values.retain(|stated| !is_default_of_master(stated));
    }
    values
}

/// Spelling out such a value, or leaving it out, changes no job.
fn is_default_of_master(stated: &Stated) -> bool {
    stated.path[0] == "inferencex"
        && match stated.path.last().map_or("", |name| name.as_str()) {
            "ep" | "pp" | "dcp-size" | "pcp-size" => stated.value.as_int() == Some(1),
            "spec-decoding" | "kv-offloading" => stated.value.as_str() == Some("none"),
            "dp-attn" | "disagg" | "power" | "cpu-power" => stated.value.as_bool() == Some(false),
            _ => false,
        }
}

/// The jobs of two rows side by side. Where a row has a job for each point, they are paired by concurrency.
fn job_pairs<'a>(rows: Pair<'a>) -> Vec<(Option<i64>, [Option<JobRef<'a>>; 2])> {
    let jobs = rows
        .map(|row| row.iter().flat_map(|row| row.jobs.iter().map(|shape| JobRef { row, shape })).collect::<Vec<_>>());
    if jobs.iter().all(|jobs| jobs.len() <= 1) {
        return vec![(None, jobs.map(|jobs| jobs.first().copied()))];
    }
    let per_point = [NEW, OLD].into_iter().filter(|side| jobs[*side].len() > 1).flat_map(|side| &jobs[side]);
    let points: IndexSet<i64> = per_point.flat_map(|job| job.shape.points.iter().copied()).collect();
    let at = |conc: i64, side: usize| jobs[side].iter().find(|job| job.shape.points.contains(&conc)).copied();
    let mut pairs: Vec<_> = points.iter().map(|&conc| (Some(conc), [at(conc, OLD), at(conc, NEW)])).collect();
    for side in [OLD, NEW] {
        if let [only] = jobs[side].as_slice()
            && !only.shape.points.iter().any(|conc| points.contains(conc))
        {
            pairs.push((None, [OLD, NEW].map(|it| (it == side).then_some(*only))));
        }
    }
    pairs
}

impl JobRef<'_> {
    fn label(&self) -> String {
        let conc = self.shape.points.first().filter(|_| self.row.jobs.len() > 1);
        self.row.label(conc.map(|conc| format!("conc {conc}")).as_slice())
    }
}
