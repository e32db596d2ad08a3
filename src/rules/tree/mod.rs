//! The rules for an InferenceX tree: its own files, and how they agree with its scripts and recipes.

#[macro_use]
mod examples;

mod ambiguous_point;
mod append_only;
mod changelog_folder;
mod changelog_format;
mod changelog_history;
mod changelog_link;
mod changelog_missing;
mod changelog_unknown_key;
mod components;
mod conc_list_mismatch;
mod container_image_mismatch;
mod dangling_reference;
mod fragment_field;
mod golden_acceptance;
mod jobs;
mod launcher_placeholder;
mod master_entry;
mod master_labels;
mod master_recipe_mismatch;
mod master_row;
mod script_client;
mod unknown_runner;
mod variant_selection;

use std::path::Path;

use foldhash::HashSet;
pub(crate) use jobs::RunByRows;
use rayon::prelude::*;

pub(crate) use self::components::check_components;
pub(crate) use self::golden_acceptance::why_pin_is_lost;
use super::allow::Allowed;
use super::{OwnRules, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::FileId;
use crate::inferencex::changes::{self, Side};
use crate::inferencex::layout::{CHANGELOG, CHANGELOG_FOLDER, MASTERS, RUNNERS};
use crate::inferencex::master::{Key, Row};
use crate::inferencex::references::{Kind, Reference};
use crate::inferencex::{Counts, RowJob, Tree, fields, is_own_file};
use crate::srt::Deployment;

pub(super) const RULES: &[&Rule] = &[
    &master_entry::RULE,
    &unknown_runner::RULE,
    &dangling_reference::RULE,
    &container_image_mismatch::RULE,
    &conc_list_mismatch::RULE,
    &master_recipe_mismatch::RULE,
    &golden_acceptance::RULE,
    &script_client::RULE,
    &ambiguous_point::RULE,
    &fragment_field::RULE,
    &launcher_placeholder::RULE,
    &variant_selection::RULE,
    &changelog_format::RULE,
    &changelog_link::RULE,
    &changelog_unknown_key::RULE,
    &changelog_history::RULE,
    &changelog_missing::RULE,
    &append_only::RULE,
];

const OWN_FILES: [(&str, fields::Kind); 4] = [
    (MASTERS[0], fields::MASTER),
    (MASTERS[1], fields::MASTER),
    (RUNNERS, fields::RUNNERS),
    (CHANGELOG, fields::CHANGELOG),
];

fn own_files(tree: &Tree) -> impl Iterator<Item = (&Path, fields::Kind)> {
    let of_pull_requests = tree.changelog_files().map(|path| (path, fields::CHANGELOG_FILE));
    OWN_FILES.into_iter().map(|(path, kind)| (Path::new(path), kind)).chain(of_pull_requests)
}

/// Runs every rule on a tree. With a `base`, also those about what changed since.
pub(crate) fn check(
    side: Side,
    base: Option<Side>,
    own: &OwnRules,
    run: &mut RunByRows,
    diagnostics: &mut Vec<Diagnostic>,
) -> Counts {
    let tree = side.tree;
    let mut found = tree.faults.clone();
    check_fields(side, &mut found);
    let mut counts = Counts::default();
    for key in tree.keys() {
        counts.keys += 1;
        master_entry::check(key, Some(tree), &mut found);
        unknown_runner::check(key, tree, &mut found);
        for row in key.rows() {
            counts.elsewhere += usize::from(dangling_reference::check(row, &tree.references(row), tree, &mut found));
        }
    }
    check_changelog(side, base, &mut found);

    let (allowed, mut faults) = read_allow_comments(side, own);
    check_rows(side, &|_| true, &allowed, own, run, &mut found);
    found.retain(|diagnostic| !allowed.covers(diagnostic));
    diagnostics.append(&mut found);
    diagnostics.append(&mut faults);
    counts
}

/// Checks some fragments of a tree with the rows that run them, and nothing else of the tree.
pub(crate) fn check_fragments(
    side: Side,
    files: &HashSet<FileId>,
    own: &OwnRules,
    run: &mut RunByRows,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let (allowed, _) = read_allow_comments(side, own);
    let is_wanted = |file: Option<FileId>| file.is_some_and(|file| files.contains(&file));
    let mut found = Vec::new();
    check_rows(side, &is_wanted, &allowed, own, run, &mut found);
    diagnostics.extend(found.into_iter().filter(|diagnostic| !allowed.covers(diagnostic)));
}

/// The faults are those of InferenceX's own files. A recipe's are reported by its own check.
fn read_allow_comments(Side { tree, sources }: Side, own: &OwnRules) -> (Allowed, Vec<Diagnostic>) {
    let (mut allowed, mut faults) = (Allowed::default(), Vec::new());
    for (path, file, document) in tree.documents() {
        let wrong = allowed.read(sources.file(file), &document.comments, own);
        if is_own_file(path) {
            faults.extend(wrong);
        }
    }
    (allowed, faults)
}

/// Compares rows with the scripts and recipes that they name, and checks the jobs that result. `is_wanted`
/// gets the file, if it exists.
fn check_rows<'a>(
    side: Side<'a>,
    is_wanted: &(dyn Fn(Option<FileId>) -> bool + Sync),
    allowed: &Allowed,
    own: &OwnRules,
    run: &mut RunByRows,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let tree = side.tree;
    let check_key = |key: &Key<'a>| {
        let (mut jobs, mut found) = (tree.jobs(*key), Vec::new());
        jobs.retain(|job| is_wanted(Some(job.file)));
        for (at, row) in key.rows().enumerate() {
            for reference in tree.references(row) {
                if is_wanted(tree.find(&reference).and_then(|path| tree.text(path))) {
                    let is_eval = reference.kind == Kind::EvalRecipe;
                    let own = jobs.iter().filter(|job| job.job.id.row == Some(at + 1) && job.is_eval == is_eval);
                    check_reference(row, &reference, own.map(|job| &job.job.deployment).collect(), side, &mut found);
                }
            }
        }
        (jobs, found)
    };
    let keys: Vec<Key> = tree.keys().collect();
    let (jobs, found): (Vec<Vec<RowJob>>, Vec<Vec<Diagnostic>>) = keys.par_iter().map(check_key).unzip();
    diagnostics.extend(found.into_iter().flatten());
    jobs::check(&jobs.into_iter().flatten().collect::<Vec<_>>(), side, allowed, own, run, diagnostics);
}

/// Checks an entry that is about to be written.
pub(crate) fn check_entry(key: Key, diagnostics: &mut Vec<Diagnostic>) {
    master_entry::check(key, None, diagnostics);
}

fn check_fields(Side { tree, sources }: Side, diagnostics: &mut Vec<Diagnostic>) {
    for (path, kind) in own_files(tree) {
        let (Some(file), Some(document)) = (tree.text(path), tree.document(path)) else { continue };
        if !(path == Path::new(CHANGELOG) && document.root.is_null()) {
            fields::check(&document.root, &kind, tree, diagnostics);
        }
        let first = diagnostics.len();
        super::yaml::check_duplicates(sources.file(file), document, diagnostics);
        if path == Path::new(CHANGELOG) || path.starts_with(CHANGELOG_FOLDER) {
            // The merge gate refuses what every other reader lets pass.
            diagnostics.iter_mut().skip(first).for_each(|duplicate| duplicate.severity = Severity::Error);
        }
    }
    if let [first, second] = tree.masters().collect::<Vec<_>>()[..] {
        for (entry, earlier) in second.iter().filter_map(|entry| Some((entry, first.entry(&entry.key)?))) {
            let diagnostic = RuleId::DuplicateKey.error(entry.key_span, format!("both masters have `{}`", entry.key));
            diagnostics
                .push(diagnostic.related(earlier.key_span, "the other is here").help("rename or remove one of them"));
        }
    }
}

/// A row, and a job that it runs.
#[derive(Clone, Copy)]
struct Pair<'a> {
    row: Row<'a>,
    reference: &'a Reference<'a>,
    job: &'a Deployment,
}

fn check_reference(
    row: Row,
    reference: &Reference,
    jobs: Vec<&Deployment>,
    side: Side,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let tree = side.tree;
    if reference.kind == Kind::Script {
        let script = tree.find(reference).and_then(|path| tree.text(path));
        script.into_iter().for_each(|script| script_client::check(row, side.sources.file(script), diagnostics));
    }
    let variants = tree.variants(reference).unwrap_or_default();
    if !row.key.is_multinode() {
        variant_selection::check(row, reference, &variants, tree, diagnostics);
    } else if tree.names_recipes_in_rows {
        variant_selection::check_multi_node(reference, &variants, diagnostics);
    }
    conc_list_mismatch::check(row, reference, &jobs, diagnostics);
    let file = tree.find(reference).and_then(|path| tree.document(path)?.root.as_map());
    if let Some(file) = file.filter(|_| tree.names_recipes_in_rows) {
        fragment_field::check(row, reference, file, diagnostics);
    }
    for job in jobs {
        let pair = Pair { row, reference, job };
        if tree.names_recipes_in_rows {
            launcher_placeholder::check(pair, tree, diagnostics);
            dangling_reference::check_setup_script(pair, tree, diagnostics);
        } else {
            container_image_mismatch::check(pair, diagnostics);
        }
        master_recipe_mismatch::check(pair, tree, diagnostics);
        golden_acceptance::check(pair, tree, diagnostics);
        let router = row.fields.get("router").or(row.key.fields.get("router"));
        let store = row.fields.get("kv-offload-backend").filter(|_| reference.kind == Kind::Recipe);
        check_components(router, store, job, None, diagnostics);
    }
}

fn check_changelog(side: Side, base: Option<Side>, diagnostics: &mut Vec<Diagnostic>) {
    let tree = side.tree;
    let file = tree.text(CHANGELOG).map(|file| side.sources.file(file));
    let (all, new) = (tree.changelog(), tree.new_entries(base.map(|base| base.tree)));
    if let Some(file) = file {
        let history = base.and_then(|base| Some(base.sources.file(base.tree.text(CHANGELOG)?).text.as_str()));
        let history = history.filter(|history| file.text.starts_with(history)).map(str::len);
        changelog_format::check(file, &all, &new, history, diagnostics);
    }
    changelog_folder::check_names(tree, diagnostics);
    changelog_link::check(&all, &new, base.is_some(), diagnostics);
    changelog_unknown_key::check(&new, tree, diagnostics);
    append_only::check_fields(&new, diagnostics);
    // Whatever could not be read would look removed.
    if let Some(base) = base.filter(|_| tree.faults.is_empty()) {
        let changes = changes::between(base, side);
        changelog_history::check(side, base, diagnostics);
        changelog_folder::check_changes(side, base, &new, diagnostics);
        let appended_to = if tree.has_changelog_folder() { None } else { file };
        changelog_missing::check(&changes, &new, appended_to, diagnostics);
        append_only::check(&changes, &new, tree, base.tree, diagnostics);
    }
}
