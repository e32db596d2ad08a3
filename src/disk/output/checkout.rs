//! What a build changes for the keys and files that a checkout has already.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::masters::Plan;
use crate::base::failure::Failure;
use crate::base::source::Sources;
use crate::base::value::{Map, Value};
use crate::emit::inferencex::{Built, Checkout, MasterEntry, splice};
use crate::emit::portable;
use crate::inferencex::Tree;
use crate::inferencex::layout::MASTERS;
use crate::inferencex::master::{Key, Row, listed};
use crate::project::manifest::Manifest;
use crate::srt::Workload;

/// `sources` holds the tree's files.
pub(crate) fn of<'a>(tree: &'a Tree, destination: &Destination, sources: &Sources) -> Result<Checkout<'a>, Failure> {
    let is_own = destination.own_entries()?;
    let mut others = Vec::new();
    for master in MASTERS {
        let (Some(file), Some(entries)) = (tree.text(master), tree.document(master).and_then(|it| it.root.as_map()))
        else {
            continue;
        };
        for present in splice::present(sources.file(file), entries).values() {
            let key = tree.key(present.key);
            let files = || key.map(|key| files_of(tree, key)).unwrap_or_default();
            if !present.source.is_some_and(|source| is_own(Path::new(source), &files)) {
                others.extend(key);
            }
        }
    }
    Ok(Checkout { tree, others })
}

/// The scripts and recipes that the keys outside a build run.
pub(crate) fn files_of_others(checkout: &Checkout, built: &Built) -> BTreeSet<PathBuf> {
    let given: BTreeSet<&str> = built.entries.iter().map(|entry| entry.key.as_str()).collect();
    let others = checkout.others.iter().filter(|key| !given.contains(key.name));
    others.flat_map(|key| files_of(checkout.tree, *key)).collect()
}

pub(super) fn files_of(tree: &Tree, key: Key) -> BTreeSet<PathBuf> {
    let references = key.rows().flat_map(|row| tree.references(row));
    references.filter_map(|reference| tree.find(&reference).map(Path::to_owned)).collect()
}

/// A tree that is older or newer than what recipec knows may refuse a field, and any tree may lack a runner.
pub(super) fn warn_of_unknown_names(built: &Built, tree: &Tree, notes: &mut Vec<String>) {
    // The validator names a field of one word without quotes, unless it is an alias.
    let is_refused = |name: &&str| (name.contains('-') || *name == "worker") && tree.validator.lacks(name);
    for entry in &built.entries {
        let rows = entry.view().into_iter().flat_map(Key::rows);
        let blocks = rows.flat_map(|row| row.pools().chain([row.key.fields, row.workload, row.fields]));
        let names = blocks.flat_map(|block| block.map).map(|field| field.key.as_str());
        for name in names.filter(is_refused).collect::<BTreeSet<_>>() {
            notes.push(format!("warning: this tree's validator has no `{name}`, which `{}` needs", entry.key));
        }
        if let (Some(labels), Some(runner)) =
            (tree.runners("labels"), entry.view().and_then(|key| key.fields.text("runner")))
            && labels.get(runner).is_none()
        {
            notes.push(format!("warning: this tree's runners.yaml has no `{runner}`, which `{}` runs on", entry.key));
        }
    }
}

/// Names the fields and the points that a replaced entry has and its successor lacks.
pub(super) fn note_dropped_fields(built: &Built, tree: &Tree, notes: &mut Vec<String>) {
    for new in built.entries.iter().filter_map(MasterEntry::view) {
        let Some(old) = tree.key(new.name) else { continue };
        let new_rows: Vec<_> = new.rows().map(|row| (workload(row), row.concurrencies(), stated_fields(row))).collect();
        let (mut fields, mut points) = (BTreeSet::new(), BTreeMap::<String, BTreeSet<i64>>::new());
        for row in old.rows() {
            let (workload, stated) = (workload(row), stated_fields(row));
            for conc in row.concurrencies() {
                let mut successors: Vec<_> =
                    new_rows.iter().filter(|new| new.0 == workload && new.1.contains(&conc)).collect();
                if successors.is_empty() {
                    points.entry(workload.clone()).or_default().insert(conc);
                    successors.extend(&new_rows);
                }
                fields
                    .extend(stated.iter().filter(|name| successors.iter().all(|new| !new.2.contains(*name))).cloned());
            }
        }
        if !fields.is_empty() {
            notes.push(format!(
                "warning: the new entry of `{}` drops `{}`",
                new.name,
                Vec::from_iter(fields).join("`, `")
            ));
        }
        for (workload, points) in points {
            let points = listed(&Vec::from_iter(points));
            notes.push(format!("note: `{}` no longer runs {workload} at concurrency {points}", new.name));
        }
    }
}

fn workload(row: Row) -> String {
    match (row.workload.number("isl"), row.workload.number("osl")) {
        (Some(isl), Some(osl)) => Workload::Fixed { isl, osl }.to_string(),
        _ => row.scenario.name().to_owned(),
    }
}

/// The names of all that a row, its workload and its entry say, apart from the points and from defaults.
fn stated_fields(row: Row) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for block in [row.key.fields, row.workload, row.fields] {
        add_names(block.map, "", &mut names);
    }
    names
}

fn add_names(map: &Map, above: &str, names: &mut BTreeSet<String>) {
    for entry in map {
        let name = format!("{above}{}", entry.key);
        match (entry.key.as_str(), &entry.node.value) {
            ("scenarios" | "search-space" | "conc-list" | "conc-start" | "conc-end" | "isl" | "osl", _) => {}
            ("ep" | "pp" | "dcp-size" | "pcp-size", Value::Int(1)) | ("dp-attn" | "disagg", Value::Bool(false)) => {}
            ("spec-decoding", label) if label.as_str() == Some("none") => {}
            (_, Value::Null) => {}
            ("prefill" | "decode" | "worker", Value::Map(pool)) => add_names(pool, &format!("{name}."), names),
            ("additional-settings", Value::List(settings)) => {
                let variables = settings.iter().filter_map(|setting| setting.as_str()?.split('=').next());
                names.extend(variables.map(|variable| format!("additional-settings: {variable}")));
            }
            (_, Value::Map(inner)) => add_names(inner, &format!("{name}."), names),
            _ => names.extend([name]),
        }
    }
}

/// Names what people wrote for a replaced key and nothing runs any more: whole files, which stay, and the spare
/// variants of a file that is overwritten.
pub(super) fn note_unused_recipes(
    plan: &Plan,
    tree: &Tree,
    removed: &[String],
    listed: &Manifest,
    notes: &mut Vec<String>,
) {
    let written: BTreeSet<&Path> = plan.outputs.iter().map(|output| output.path.as_path()).collect();
    let given = plan.built.entries.iter().map(|entry| entry.key.as_str());
    let gone: BTreeSet<&str> = given.chain(removed.iter().map(String::as_str)).collect();
    let is_replaced = |key: &Key| gone.contains(key.name);
    let files_of = |key: Key| files_of(tree, key);
    let (replaced, others): (Vec<Key>, Vec<Key>) = tree.keys().partition(is_replaced);
    let new = plan.built.entries.iter().filter_map(MasterEntry::view);
    let mut seen: BTreeSet<PathBuf> = others.into_iter().chain(new).flat_map(files_of).collect();
    for key in replaced {
        for path in files_of(key) {
            if !written.contains(path.as_path()) && !listed.sources.contains_key(&path) && seen.insert(path.clone()) {
                notes.push(format!(
                    "note: no key runs {} now that `{}` is replaced; it can be deleted",
                    portable(&path),
                    key.name
                ));
            }
        }
    }
    let mut users: BTreeMap<PathBuf, Vec<Key>> = BTreeMap::new();
    for key in tree.keys() {
        files_of(key).into_iter().for_each(|path| users.entry(path).or_default().push(key));
    }
    for path in written.into_iter().filter(|path| !listed.sources.contains_key(*path)) {
        let Some(recipe) = tree.recipe(path) else { continue };
        let jobs = users.get(path).into_iter().flatten().flat_map(|key| tree.jobs(*key));
        let used: BTreeSet<String> =
            jobs.filter(|job| job.recipe == path).map(|job| job.selector().to_owned()).collect();
        let variants = recipe.selected("").into_iter().map(|job| job.selector());
        let spare: Vec<&str> = variants.filter(|name| !name.is_empty() && !used.contains(*name)).collect();
        if !spare.is_empty() {
            notes.push(format!("note: {} loses `{}`, which no row runs", portable(path), spare.join("`, `")));
        }
    }
}
