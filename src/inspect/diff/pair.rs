//! Finds each row's counterpart in the other tree, across renames, moves and a change from YAML to source.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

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
    let mut sides = [candidates(old), candidates(new)];
    let name = |row: &'a Row| (&row.recipe, &row.variant, &row.band);
    // An item that is added to a zip list moves the later ones, so equal content comes before an equal selector.
    let group = |row: &'a Row| match &row.kind {
        Kind::Yaml { variant, .. } => variant.key(),
        Kind::Source(_) => &row.recipe,
    };
    let is_zip_item =
        |row: &Row| matches!(&row.kind, Kind::Yaml { variant, .. } if variant.key() != variant.selector());
    link(&mut sides, |it| (!is_zip_item(it.row)).then(|| (&it.row.path, name(it.row), it.row.workload)));
    for (side, inventory) in sides.iter_mut().zip([old, new]) {
        side.par_iter_mut().filter(|it| it.partner.is_none()).for_each(|it| it.content = content(inventory, it.row));
    }
    link(&mut sides, |it| Some((&it.row.path, name(it.row), it.content)));
    link(&mut sides, |it| (!it.row.is_source()).then(|| (&it.row.path, group(it.row), it.content)));
    link(&mut sides, |it| Some((&it.row.path, name(it.row), it.row.workload)));
    link(&mut sides, |it| {
        it.row.jobs.first().filter(|_| it.row.is_source() || it.row.variant.is_none()).map(|job| &job.file)
    });
    link(&mut sides, |it| (!it.row.jobs.is_empty()).then_some(it.content));
    link(&mut sides, |it| it.row.is_source().then(|| (name(it.row), it.row.workload)));
    link(&mut sides, |it| Some((&it.row.path, name(it.row))));
    link(&mut sides, |it| Some((it.row.jobs.first()?.name.as_ref()?, it.row.workload)));

    let [old, new] = sides;
    let removed = old.iter().filter(|it| it.partner.is_none()).map(|it| [Some(it.row), None]);
    new.iter().map(|it| [it.partner.map(|at| old[at].row), Some(it.row)]).chain(removed).collect()
}

fn candidates<'a>(inventory: &'a Inventory<'a>) -> Vec<Candidate<'a>> {
    inventory
        .rows
        .iter()
        .filter(|row| !row.is_hidden())
        .map(|row| Candidate { row, content: 0, partner: None })
        .collect()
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
