//! The rules for an InferenceX tree: its own files, and how they agree with its scripts and recipes.

#[macro_use]
mod examples;

mod ambiguous_point;
mod append_only;
mod changelog_format;
mod changelog_history;
mod changelog_link;
mod changelog_missing;
mod changelog_unknown_key;
mod conc_list_mismatch;
mod container_image_mismatch;
mod dangling_reference;
mod fragment_field;
mod golden_acceptance;
mod master_entry;
mod master_recipe_mismatch;
mod script_client;
mod unknown_runner;
mod variant_selection;

use super::{Rule, apply_allow_comments};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::inferencex::changes::{self, Side};
use crate::inferencex::layout::{CHANGELOG, MASTERS, RUNNERS};
use crate::inferencex::master::{Key, Row};
use crate::inferencex::references::{Kind, Reference};
use crate::inferencex::{Counts, fields};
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

/// Runs every rule on a tree. With a `base`, also those about what changed since.
pub(crate) fn check(side: Side, base: Option<Side>, diagnostics: &mut Vec<Diagnostic>) -> Counts {
    let Side { tree, sources } = side;
    let mut found = tree.faults.clone();
    check_fields(side, &mut found);
    let mut counts = Counts::default();
    for key in tree.keys() {
        counts.keys += 1;
        master_entry::check(key, Some(tree), &mut found);
        unknown_runner::check(key, tree, &mut found);
        for row in key.rows() {
            let references = tree.references(row);
            counts.elsewhere += usize::from(dangling_reference::check(row, &references, tree, &mut found));
            references.iter().for_each(|reference| check_reference(row, reference, side, &mut found));
        }
    }
    check_changelog(side, base, &mut found);

    for (path, _) in OWN_FILES {
        if let (Some(file), Some(document)) = (tree.text(path), tree.document(path)) {
            apply_allow_comments(sources.file(file), &document.comments, &mut found);
        }
    }
    diagnostics.append(&mut found);
    counts
}

/// Checks an entry that is about to be written.
pub(crate) fn check_entry(key: Key, diagnostics: &mut Vec<Diagnostic>) {
    master_entry::check(key, None, diagnostics);
}

fn check_fields(Side { tree, sources }: Side, diagnostics: &mut Vec<Diagnostic>) {
    for (path, kind) in OWN_FILES {
        let (Some(file), Some(document)) = (tree.text(path), tree.document(path)) else { continue };
        if !(path == CHANGELOG && document.root.is_null()) {
            fields::check(&document.root, &kind, tree, diagnostics);
        }
        let first = diagnostics.len();
        super::yaml::check_duplicates(sources.file(file), document, diagnostics);
        if path == CHANGELOG {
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

fn check_reference(row: Row, reference: &Reference, side: Side, diagnostics: &mut Vec<Diagnostic>) {
    let tree = side.tree;
    if reference.kind == Kind::Script {
        let script = tree.find(reference).and_then(|path| tree.text(path));
        script.into_iter().for_each(|script| script_client::check(row, side.sources.file(script), diagnostics));
    }
    let variants = tree.variants(reference).unwrap_or_default();
    let mut jobs: Vec<&Deployment> = variants.iter().map(|variant| &variant.deployment).collect();
    if !row.key.is_multinode() {
        jobs = variant_selection::check(row, reference, &variants, diagnostics);
    } else if tree.names_recipes_in_rows {
        variant_selection::check_multi_node(reference, &variants, diagnostics);
    }
    conc_list_mismatch::check(row, reference, &jobs, diagnostics);
    for job in jobs {
        let pair = Pair { row, reference, job };
        if tree.names_recipes_in_rows {
            fragment_field::check(pair, diagnostics);
        } else {
            container_image_mismatch::check(pair, diagnostics);
        }
        master_recipe_mismatch::check(pair, tree.generation, diagnostics);
        golden_acceptance::check(pair, tree, diagnostics);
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
    changelog_link::check(&all, &new, base.is_some(), diagnostics);
    changelog_unknown_key::check(&new, tree, diagnostics);
    append_only::check_fields(&new, diagnostics);
    // Whatever could not be read would look removed.
    if let Some(base) = base.filter(|_| tree.faults.is_empty()) {
        let changes = changes::between(base, side);
        changelog_history::check(side, base, diagnostics);
        changelog_missing::check(&changes, &new, file, diagnostics);
        append_only::check(&changes, &new, tree, base.tree, diagnostics);
    }
}
