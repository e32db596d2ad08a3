//! Finds the keys that must move to source together, and refuses those that cannot move.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, Sources, Span};
use crate::import::setting::Setting;
use crate::inferencex::master::{Key, Row, Scenario};
use crate::inferencex::references::{Kind, Reference};
use crate::inferencex::{RowJob, Tree};
use crate::srt::{FileKind, Schema};

use super::unit::Unit;

/// Keys that run the same recipe files. `build` writes a file whole, so they move to source together.
pub(super) struct Bundle<'a> {
    pub(super) keys: Vec<KeyUnits<'a>>,
}

pub(super) struct KeyUnits<'a> {
    pub(super) key: Key<'a>,
    /// Never empty. Those with a row come first, in the order of the rows.
    pub(super) units: Vec<Unit<'a>>,
    /// Settings for the fields of the entry that `build` derives otherwise.
    pub(super) labels: Vec<Setting>,
    /// The rules that have a finding in its source.
    pub(super) allowed: Vec<&'static str>,
}

pub(super) fn refusal(key: Key, span: Span, cause: &str) -> Diagnostic {
    RuleId::Import.error(span, format!("cannot import `{}`: {cause}", key.name)).subject(key.name)
}

/// Parts the chosen keys into those that share recipe files, with every other key that runs one of those files.
pub(super) fn neighbours<'a>(tree: &'a Tree, chosen: &[Key<'a>]) -> Vec<Vec<Key<'a>>> {
    let keys: Vec<Key> = tree.keys().collect();
    let recipes_of = |key: &Key| -> Vec<PathBuf> {
        let references = key.rows().flat_map(|row| tree.references(row)).filter(is_recipe);
        references
            .filter_map(|reference| tree.find(&reference).filter(|path| path.is_relative()).map(Path::to_owned))
            .collect()
    };
    let recipes: Vec<Vec<PathBuf>> = keys.iter().map(recipes_of).collect();
    let mut users: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for (at, paths) in recipes.iter().enumerate() {
        paths.iter().for_each(|path| users.entry(path).or_default().push(at));
    }
    let (mut groups, mut is_placed) = (Vec::new(), vec![false; keys.len()]);
    for start in (0..keys.len()).filter(|at| chosen.iter().any(|key| key.name == keys[*at].name)) {
        let (mut members, mut waiting) = (Vec::new(), vec![start]);
        while let Some(at) = waiting.pop() {
            if !std::mem::replace(&mut is_placed[at], true) {
                members.push(at);
                waiting.extend(recipes[at].iter().flat_map(|path| &users[path.as_path()]));
            }
        }
        members.sort_unstable();
        if !members.is_empty() {
            groups.push(members.into_iter().map(|at| keys[at]).collect());
        }
    }
    groups
}

fn is_recipe(reference: &Reference) -> bool {
    matches!(reference.kind, Kind::Recipe | Kind::EvalRecipe)
}

impl<'a> Bundle<'a> {
    pub(super) fn gather(keys: &[Key<'a>], tree: &'a Tree, sources: &Sources) -> Result<Self, Diagnostic> {
        let mut bundle = Self { keys: Vec::new() };
        for &key in keys {
            let jobs = tree.jobs(key);
            key.rows().try_for_each(|row| check_row(row, &jobs, tree, sources))?;
            let (accuracy, throughput): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job.is_eval);
            if throughput.is_empty() {
                return Err(refusal(key, key.fields.span, "it has no row"));
            }
            let unit = |job: &RowJob<'a>| {
                let accuracy = accuracy.iter().find(|other| std::ptr::eq(other.row.fields.map, job.row.fields.map));
                Unit { accuracy: accuracy.map(|job| Box::new(Unit::of(job, tree))), ..Unit::of(job, tree) }
            };
            let units = throughput.iter().map(unit).collect();
            bundle.keys.push(KeyUnits { key, units, labels: Vec::new(), allowed: Vec::new() });
        }
        // A variant that no row runs is part of its file all the same.
        for at in 0..bundle.keys.len() {
            let mut unlisted: Vec<Unit> = Vec::new();
            for user in bundle.keys[at].units.iter().flat_map(Unit::with_accuracy) {
                for variant in tree.recipe(&user.recipe).into_iter().flat_map(|recipe| &recipe.variants) {
                    if bundle.units().chain(&unlisted).all(|unit| !std::ptr::eq(unit.variant, variant)) {
                        unlisted.push(user.sibling(variant, tree));
                    }
                }
            }
            unlisted.sort_by_key(|unit| unit.points.first().copied());
            bundle.keys[at].units.append(&mut unlisted);
        }
        // A variant that one row names must stay in its place, and so must all of its zip group.
        let named: Vec<(FileId, &str)> =
            bundle.units().filter(|unit| unit.has_row && unit.is_selected).map(Unit::group).collect();
        for unit in bundle.keys.iter_mut().flat_map(|key| &mut key.units) {
            unit.keeps_place = named.contains(&unit.group());
        }
        Ok(bundle)
    }

    /// Those of accuracy jobs too.
    pub(super) fn units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.keys.iter().flat_map(|key| &key.units).flat_map(Unit::with_accuracy)
    }
}

/// Refuses a row unless each of its points runs one job of a recipe that the tree holds.
fn check_row(row: Row, jobs: &[RowJob], tree: &Tree, sources: &Sources) -> Result<(), Diagnostic> {
    let refuse = |span, cause: &str, help: &str| Err(refusal(row.key, span, cause).help(help));
    let (keep, check) = ("keep the key as it is", "`recipec check` on the tree says what is wrong");
    let references = tree.references(row);
    if row.scenario == Scenario::Video {
        return refuse(row.workload.span, "source has no workload for video generation", keep);
    }
    if tree.generation == Schema::V2 && !tree.names_recipes_in_rows {
        return refuse(row.key.fields.span, "`build` writes `srt-recipe-dir`, which this tree does not have yet", keep);
    }
    if references.iter().any(|reference| !is_recipe(reference)) {
        return refuse(row.key.fields.span, "it runs a hand-written script, and recipec reads none", keep);
    }
    if references.iter().all(|reference| reference.kind != Kind::Recipe) || row.concurrencies().is_empty() {
        return refuse(row.fields.span, "this row names no recipe, or no concurrency", check);
    }
    for reference in references {
        let Some(path) = tree.find(&reference).filter(|path| path.is_relative()) else {
            return refuse(
                reference.span,
                "this recipe is not in the tree",
                "copy it there first, or keep the key as it is",
            );
        };
        if tree.text(path).is_some_and(|file| sources.file(file).is_generated()) {
            return refuse(reference.span, "this recipe is built from source already", "add the key to that source");
        }
        if tree.recipe(path).is_some_and(|recipe| recipe.kind == FileKind::Sweep) {
            return refuse(reference.span, "this recipe is a sweep, which `build` does not write", keep);
        }
        let is_its = |job: &&RowJob| std::ptr::eq(job.row.fields.map, row.fields.map) && job.named_at == reference.span;
        let wanted = if row.key.is_multinode() { 1 } else { row.concurrencies().len() };
        if jobs.iter().filter(is_its).count() != wanted {
            return refuse(
                reference.span,
                "this recipe does not give exactly one job for each point of the row",
                check,
            );
        }
    }
    Ok(())
}
