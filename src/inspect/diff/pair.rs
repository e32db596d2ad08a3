//! Finds each row's counterpart in the other tree, across renames, moves and a change from YAML to source.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::base::value::Text;
use crate::inspect::inventory::{Inventory, Kind, Row};
use crate::inspect::values::canonical;
use crate::inspect::view::View;

/// The old row and the new one. One of them is missing for a row that was added or removed.
pub(super) type Pair<'a> = [Option<&'a Row<'a>>; 2];

struct Candidate<'a> {
    row: &'a Row<'a>,
    /// A hash of all its values but the job's name, for a row whose own name finds no partner.
    content: u64,
    partner: Option<usize>,
}

/// In the order of the new tree, and then the rows that were removed.
pub(super) fn pairs<'a>(old: &'a Inventory<'a>, new: &'a Inventory<'a>) -> Vec<Pair<'a>> {
    let [(old_keys, old_others), (new_keys, new_others)] = [candidates(old, new), candidates(new, old)]
        .map(|side| side.into_iter().partition::<Vec<_>, _>(|it| it.row.of_key().is_some()));
    let (mut keys, mut others) = ([old_keys, new_keys], [old_others, new_others]);
    link_keys(&mut keys);
    link_recipes(&mut others, old, new);
    let mut pairs = Vec::new();
    for [old, new] in [others, keys] {
        pairs.extend(new.iter().map(|it| [it.partner.map(|at| old[at].row), Some(it.row)]));
        pairs.extend(old.iter().filter(|it| it.partner.is_none()).map(|it| [Some(it.row), None]));
    }
    pairs
}

/// Results are published by key, so rows pair only within one. Their numbers change when a row is added.
fn link_keys<'a>(sides: &mut [Vec<Candidate<'a>>; 2]) {
    let key = |row: &'a Row| (&row.keys, row.workload, row.of_key().map(|own| (&own.master, own.is_eval)));
    let size = |row: &'a Row| row.jobs.first().map(|job| (job.size(), job.speculative()));
    let offloads = |row: &'a Row| row.of_key().map(|own| own.row.offloads());
    let recipe = |row: &'a Row| (&row.path, &row.variant);
    // A variant for one point alone says nothing of another point.
    let is_whole = |row: &Row| row.named_point().is_none();
    link(sides, |it| Some((key(it.row), size(it.row), offloads(it.row), &it.row.points, recipe(it.row))));
    link(sides, |it| Some((key(it.row), size(it.row), offloads(it.row), &it.row.points)));
    link(sides, |it| is_whole(it.row).then(|| (key(it.row), size(it.row), offloads(it.row), recipe(it.row))));
    link(sides, |it| Some((key(it.row), &it.row.points)));
    link(sides, |it| is_whole(it.row).then(|| (key(it.row), recipe(it.row), it.row.of_key().map(|own| own.number))));
    link(sides, |it| Some((&it.row.keys, size(it.row), &it.row.points, recipe(it.row))));
}

fn link_recipes<'a>(sides: &mut [Vec<Candidate<'a>>; 2], old: &'a Inventory<'a>, new: &'a Inventory<'a>) {
    let name = |row: &'a Row| (&row.recipe, &row.variant, &row.band);
    // An item that is added to a zip list moves the later ones, so equal content comes before an equal selector.
    let group = |row: &'a Row| row.yaml_variant().map_or(row.recipe.as_str(), |variant| variant.key());
    let is_zip_item = |row: &Row| row.yaml_variant().is_some_and(|variant| variant.key() != variant.selector());
    link(sides, |it| (!is_zip_item(it.row)).then(|| (&it.row.path, name(it.row), it.row.workload)));
    for (side, inventory) in sides.iter_mut().zip([old, new]) {
        side.par_iter_mut().filter(|it| it.partner.is_none()).for_each(|it| it.content = content(inventory, it.row));
    }
    link(sides, |it| Some((&it.row.path, name(it.row), it.content)));
    link(sides, |it| (!it.row.is_source()).then(|| (&it.row.path, group(it.row), it.content)));
    link(sides, |it| Some((&it.row.path, name(it.row), it.row.workload)));
    link(sides, |it| {
        it.row.jobs.first().filter(|_| it.row.is_source() || it.row.variant.is_none()).map(|job| &job.file)
    });
    link(sides, |it| (!it.row.jobs.is_empty()).then_some(it.content));
    link(sides, |it| it.row.is_source().then(|| (name(it.row), it.row.workload)));
    link(sides, |it| Some((&it.row.path, name(it.row))));
    link(sides, |it| Some((it.row.jobs.first()?.name.as_ref()?, it.row.workload)));
}

/// How many keys have source now and had none before. Their source is not compared, only what was built from it.
pub(crate) fn keys_moved_to_source(old: &Inventory, new: &Inventory) -> usize {
    let keys = |inventory: &Inventory, has_source: bool| -> HashSet<Text> {
        let rows = inventory.rows.iter().filter(|row| row.of_key().is_some_and(|own| own.is_input));
        rows.filter(|row| row.is_stood_for == has_source).flat_map(|row| row.keys.iter().cloned()).collect()
    };
    keys(new, true).intersection(&keys(old, false)).count()
}

/// Each job is compared once, and in the same form on both sides.
fn candidates<'a>(inventory: &'a Inventory<'a>, other: &Inventory) -> Vec<Candidate<'a>> {
    let of_keys = || other.rows.iter().filter(|row| row.of_key().is_some_and(|own| own.is_input));
    let run: HashSet<_> = of_keys().map(|row| (&row.path, &row.variant)).collect();
    let without_source: HashSet<_> = of_keys().filter(|row| !row.is_stood_for).map(|row| &row.keys).collect();
    // A key that has moved to source, or back, is compared in the tree, where both sides have it.
    let is_generated = |row: &&Row| row.of_key().is_some_and(|own| own.is_input) && row.is_stood_for;
    let moved = inventory.rows.iter().filter(is_generated).filter(|row| without_source.contains(&row.keys));
    let moved: HashSet<_> = moved.flat_map(|row| &row.keys).collect();
    let generated_files: HashSet<_> = other.rows.iter().filter(is_generated).map(|row| &row.path).collect();
    let is_compared = |row: &&Row| match &row.kind {
        Kind::Source(_) => row.keys.is_empty() || !row.keys.iter().all(|key| moved.contains(key)),
        Kind::Yaml { is_hidden, .. } => {
            let is_of_key = run.contains(&(&row.path, &row.variant)) || generated_files.contains(&row.path);
            !is_hidden && !row.is_stood_for && !is_of_key
        }
        Kind::Key(own) => own.is_input && (!row.is_stood_for || without_source.contains(&row.keys)),
    };
    inventory.rows.iter().filter(is_compared).map(|row| Candidate { row, content: 0, partner: None }).collect()
}

fn content<'a>(inventory: &'a Inventory<'a>, row: &'a Row<'a>) -> u64 {
    let table = row.table();
    let of_job = |conc| {
        let values = View::new(inventory, row, table.as_ref(), conc).values;
        let values = values.iter().filter(|stated| stated.setting != Some("name"));
        values
            .map(|it| FixedState::default().hash_one((it.role, &it.path, canonical(&it.value))))
            .fold(0, u64::wrapping_add)
    };
    row.jobs.iter().map(|job| of_job(job.points.first().copied())).fold(0, u64::wrapping_add)
}

/// Pairs the rows that are still alone and have equal keys, in their order.
fn link<'a, K: Hash + Eq>([old, new]: &mut [Vec<Candidate<'a>>; 2], key: impl Fn(&Candidate<'a>) -> Option<K>) {
    let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::default();
    for (at, candidate) in old.iter().enumerate().filter(|(_, it)| it.partner.is_none()) {
        key(candidate).into_iter().for_each(|key| waiting.entry(key).or_default().push_back(at));
    }
    for (at, candidate) in new.iter_mut().enumerate().filter(|(_, it)| it.partner.is_none()) {
        candidate.partner = key(candidate).and_then(|key| waiting.get_mut(&key)?.pop_front());
        candidate.partner.into_iter().for_each(|partner| old[partner].partner = Some(at));
    }
}
