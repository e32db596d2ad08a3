//! Checks the twins of all keys together, since each check reads the whole tree.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::{KeyTwin, entry, not_copied};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Edit, FileId, Files, Sources, apply_edits};
use crate::base::wording::counted;
use crate::inferencex::layout::MASTERS;
use crate::inferencex::master::Key;
use crate::project::{Edited, InputFile, InputKind, Overlay, Project, Report};
use crate::rewrite::mtp::refusal;

/// What some twins would do to their tree.
struct Trial {
    edits: Overlay,
    /// Their errors, and the warnings that their baselines lack. The sources are those after the edit.
    report: Report,
    /// Why a twin is refused, by its place among the twins.
    blamed: BTreeMap<usize, Vec<Diagnostic>>,
}

/// Removes each twin that would have an error, and gives the edited masters and the new recipes of the others.
pub(super) fn keep_sound(
    project: &Project,
    twins: &mut Vec<KeyTwin>,
    reports: &mut Vec<Report>,
    files: &dyn Files,
) -> Overlay {
    let mut may_mend = true;
    while !twins.is_empty() {
        let mut trial = Trial::of(project, twins, files);
        if std::mem::take(&mut may_mend) && mend(&trial.report, twins) {
            continue;
        }
        if trial.is_sound() {
            trial.report.diagnostics.iter_mut().for_each(|finding| finding.fix = None);
            reports.push(trial.report);
            return trial.edits;
        }
        if trial.blamed.is_empty() {
            // No place tells whose the errors are, so they are those of the first twin with which there are any.
            let counts: Vec<usize> = (1..twins.len()).collect();
            let first = counts.partition_point(|count| Trial::of(project, &twins[..*count], files).is_sound());
            trial = Trial::of(project, &twins[..=first], files);
            let errors = trial.report.errors().cloned().collect();
            trial.blamed.entry(first).or_insert(errors);
        }
        let mut at = 0..;
        twins.retain(|_| at.next().is_some_and(|at| !trial.blamed.contains_key(&at)));
        let mut diagnostics: Vec<Diagnostic> = trial.blamed.into_values().flatten().collect();
        diagnostics.iter_mut().for_each(|finding| finding.fix = None);
        reports.push(Report { diagnostics, ..trial.report });
    }
    Overlay::new()
}

impl Trial {
    fn of(project: &Project, twins: &[KeyTwin], files: &dyn Files) -> Self {
        let Some(edits) = edits(project, twins) else {
            let key = twins.last().and_then(|twin| project.trees[0].key(&twin.baseline));
            let (sources, diagnostics) = (project.sources.clone(), Vec::from_iter(key.map(not_copied)));
            let report = Report { sources, diagnostics, ..Report::default() };
            return Self { edits: Overlay::new(), report, blamed: BTreeMap::new() };
        };
        let recipes = || twins.iter().flat_map(|twin| &twin.recipes);
        let found = |path: &Path| InputFile::found(path, InputKind::Yaml);
        let mut inputs = project.inputs.clone();
        let baselines: IndexSet<&Path> = recipes().map(|recipe| recipe.baseline.as_path()).collect();
        inputs.files.extend(baselines.into_iter().map(found));
        let before = Project::read(inputs.clone(), files, &Sources::default());
        inputs.files.extend(recipes().map(|recipe| found(&recipe.path)));
        let after = Project::read(inputs, &Edited::new(&edits, files), &Sources::default());

        let of_twin =
            twins.iter().enumerate().flat_map(|(at, twin)| twin.recipes.iter().map(move |it| (&*it.path, at)));
        let owners: HashMap<&Path, usize> = of_twin.collect();
        let owner = |finding: &Diagnostic| owners.get(after.sources.file(finding.span.file).path.as_path()).copied();
        let copies: Vec<[&Path; 2]> = recipes().map(|it| [it.baseline.as_path(), &it.path]).collect();
        let mut all = after.check();
        let mut own_errors = all.diagnostics.extract_if(.., |it| it.is_error() && owner(it).is_some()).collect();
        let mut report = all.new_since(&before.check(), &copies);
        report.diagnostics.append(&mut own_errors);

        let mut blamed: BTreeMap<usize, Vec<Diagnostic>> = BTreeMap::new();
        let Some(tree) = after.trees.first() else { return Self { edits, report, blamed } };
        let places: HashMap<&str, usize> = twins.iter().enumerate().map(|(at, twin)| (&*twin.key, at)).collect();
        let start = |key: &Key| (key.fields.span.file, key.fields.span.start);
        let entries: BTreeMap<_, _> = tree.keys().map(|key| (start(&key), places.get(key.name).copied())).collect();
        for error in report.errors() {
            let entry = entries.range((error.span.file, 0)..=(error.span.file, error.span.start)).next_back();
            if let Some(at) = owner(error).or_else(|| *entry?.1) {
                blamed.entry(at).or_default().push(error.clone());
            }
        }
        for (at, twin) in twins.iter().enumerate() {
            let Some(key) = tree.key(&twin.baseline) else { continue };
            if let Some(errors) = blamed.get_mut(&at) {
                let count = counted(errors.len(), "error");
                let message = format!("the twin would have {count}, shown below, so it is not written");
                errors.insert(0, refusal(key.fields.span, message));
            } else if tree.key(&twin.key).map(|twin| tree.jobs(twin).len()) != Some(tree.jobs(key).len()) {
                let lost =
                    refusal(key.fields.span, "the launcher would not find the twin's recipes in their new folder");
                blamed.insert(at, vec![lost.help("give `mtp` the recipe files, and write the entry by hand")]);
            }
        }
        Self { edits, report, blamed }
    }

    fn is_sound(&self) -> bool {
        self.blamed.is_empty() && self.report.errors().next().is_none()
    }
}

/// `None` if a master would not read as meant.
fn edits(project: &Project, twins: &[KeyTwin]) -> Option<Overlay> {
    let recipes = twins.iter().flat_map(|twin| &twin.recipes);
    let mut edits: Overlay = recipes.map(|it| (it.path.clone(), it.encoding.encode(&it.twin.text))).collect();
    let tree = &project.trees[0];
    for (file, document) in MASTERS.iter().filter_map(|path| tree.text(path).zip(tree.document(path))) {
        let own = twins.iter().map(|twin| &twin.addition).filter(|addition| addition.span.file == file);
        let (master, additions) = (project.sources.file(file), own.cloned().collect::<Vec<Edit>>());
        if !additions.is_empty() {
            edits.insert(master.path.clone(), master.encoding.encode(&entry::added(master, document, &additions)?));
        }
    }
    Some(edits)
}

/// Applies the safe fixes of the errors in the twins' recipes, such as a flag that a key's image has renamed.
fn mend(report: &Report, twins: &mut [KeyTwin]) -> bool {
    let mut fixable: BTreeMap<&Path, (FileId, Vec<_>)> = BTreeMap::new();
    for (error, fix) in report.errors().filter_map(|error| Some((error, error.fix.as_ref()?))) {
        let file = report.sources.file(error.span.file);
        fixable.entry(&file.path).or_insert((file.id, Vec::new())).1.push((error, fix));
    }
    let mut is_mended = false;
    for recipe in twins.iter_mut().flat_map(|twin| &mut twin.recipes) {
        let Some((file, fixes)) = fixable.get(recipe.path.as_path()) else { continue };
        let all: Vec<Edit> = fixes.iter().flat_map(|(_, fix)| fix.edits.clone()).collect();
        let Some(text) = apply_edits(&report.sources.file(*file).text, &all) else { continue };
        recipe.twin.text = text;
        for (error, fix) in fixes {
            recipe.twin.notes.push(format!("mended what the baseline has wrong: {}; {}", error.message, fix.title));
        }
        is_mended = true;
    }
    is_mended
}
