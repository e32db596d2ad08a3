//! The twin of a master key: an entry of its own, and its recipes in a sibling folder.

mod check;
pub(super) mod entry;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Baseline, Request, SUFFIX, Twin, refusal, yaml};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{Edit, Encoding, Files, PathTest, SourceFile, Sources, Span, apply_edits, normalize};
use crate::emit::inferencex::splice;
use crate::inferencex::layout::{self, MASTERS, MULTI_NODE_RECIPES};
use crate::inferencex::master::{Key, Row};
use crate::inferencex::references::{Kind, matches_pattern};
use crate::inferencex::{RowJob, Tree};
use crate::project::{InputFile, InputKind, Inputs, Overlay, Project, Report, YamlFile, tree};
use crate::rewrite::changelog::refuse_unknown_keys;
use crate::srt::ReadOptions;
use crate::srt::deployment::Layer;

#[derive(Default)]
pub(crate) struct KeyPlan {
    pub(crate) accepted: Vec<KeyTwin>,
    /// How many keys get no twin.
    pub(crate) refused: usize,
    /// The reasons to refuse keys, and the warnings that the baselines of the others do not have.
    pub(crate) reports: Vec<Report>,
    /// The edited masters and the new recipes.
    pub(crate) files: Overlay,
    /// The masters as they were read.
    pub(crate) originals: Overlay,
}

pub(crate) struct KeyTwin {
    pub(crate) key: String,
    pub(crate) master: PathBuf,
    pub(crate) recipes: Vec<TwinRecipe>,
    pub(crate) notes: Vec<String>,
    baseline: String,
    /// Puts its entry into the master.
    addition: Edit,
}

pub(crate) struct TwinRecipe {
    baseline: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) twin: Twin,
    encoding: Encoding,
}

impl KeyPlan {
    /// `place` is any path in the tree. `exists` tells whether a path is taken.
    pub(crate) fn new(
        place: &Path,
        patterns: &[String],
        request: &Request,
        exists: PathTest,
        files: &dyn Files,
    ) -> Result<Self, Failure> {
        files.kind(place).map_err(|error| Failure::io("read", place, &error))?;
        let root = tree::above(place, files).ok_or_else(|| tree::no_tree(place, files))?;
        let mut inputs = Inputs::around(place, files)?;
        inputs.add_trees([root], files);
        let project = Project::read(inputs, files, &Sources::default()).complete()?;
        if !project.trees[0].knows_all_keys() {
            return Err(Failure::Faults(project.trees[0].faults.clone(), project.sources));
        }
        refuse_unknown_keys(patterns, &project.trees[0])?;
        let names = project.trees[0].keys().map(|key| key.name.to_owned());
        let names: Vec<_> = names.filter(|name| patterns.iter().any(|it| matches_pattern(it, name))).collect();

        let tree = &project.trees[0];
        let masters = MASTERS.iter().filter_map(|path| Some((tree.text(path)?, tree.document(path)?.root.as_map()?)));
        let present = masters.flat_map(|(file, entries)| splice::present(project.sources.file(file), entries));
        let generated: BTreeMap<&str, &str> = present.filter_map(|(key, it)| Some((key, it.source?))).collect();

        let (mut twins, mut taken) = (Vec::new(), BTreeSet::new());
        let mut refusals = Report { sources: project.sources.clone(), ..Report::default() };
        for name in &names {
            let is_taken = |path: &Path| exists(path) || taken.contains(path);
            match derive(
                &project,
                name,
                generated.get(name.as_str()).copied(),
                request,
                &is_taken,
                &mut refusals.sources,
            ) {
                Ok(twin) => {
                    taken.extend(twin.recipes.iter().map(|recipe| recipe.path.clone()));
                    twins.push(twin);
                }
                Err(refusal) => refusals.diagnostics.push(refusal),
            }
        }
        let mut plan = Self { reports: vec![refusals], ..Self::default() };
        plan.files = check::keep_sound(&project, &mut twins, &mut plan.reports, files);
        for master in twins.iter().map(|twin| project.sources.file(twin.addition.span.file)) {
            plan.originals.entry(master.path.clone()).or_insert_with(|| master.encoding.encode(&master.text));
        }
        Ok(Self { refused: names.len() - twins.len(), accepted: twins, ..plan })
    }
}

/// `source` is what the key's entry was generated from, if it was.
fn derive(
    project: &Project,
    name: &str,
    source: Option<&str>,
    request: &Request,
    is_taken: PathTest,
    sources: &mut Sources,
) -> Result<KeyTwin, Diagnostic> {
    let tree = &project.trees[0];
    let in_master = |path: &&str| Some((tree.document(path)?, tree.document(path)?.root.as_map()?.get(name)?));
    let ((document, _), key) = MASTERS.iter().find_map(in_master).zip(tree.key(name)).expect("the name is a key's");
    let (master, twin_key) = (project.sources.file(key.fields.span.file), format!("{name}-{SUFFIX}"));
    if let Some(source) = source {
        return Err(
            refusal(key.fields.span, "`build` wrote this entry").help(format!("give `mtp` its source, {source}"))
        );
    }
    if let Some(row) = key.rows().find(|row| row.speculates()) {
        let refusal = refusal(row.fields.span_of("spec-decoding"), format!("`{name}` already speculates"));
        return Err(refusal.help("give the key that it was made from"));
    }
    if let Some(other) = tree.key(&twin_key) {
        return Err(refusal(other.fields.span, format!("the twin `{twin_key}` exists already")));
    }
    let jobs = tree.jobs(key);
    refuse_rows_without_jobs(tree, key, &jobs)?;
    let mut by_recipe: IndexMap<&Path, Vec<&RowJob>> = IndexMap::new();
    for job in &jobs {
        Baseline::new(&job.job, request)?;
        by_recipe.entry(&job.recipe).or_default().push(job);
    }

    let recipes = Path::new(layout::recipe_folder(key.is_multinode()));
    let folder = key.fields.text("srt-recipe-dir").map(|folder| normalize(&recipes.join(folder)));
    let (mut twins, mut notes) = (Vec::new(), Vec::new());
    for (recipe, jobs) in by_recipe {
        let (baseline, named_at) = (project.sources.file(jobs[0].file), jobs[0].named_at);
        let path = entry::twin_path(recipe, folder.as_deref()).filter(|_| recipe.is_relative());
        let path = path.ok_or_else(|| refusal(named_at, "this recipe lies outside the key's folder in the tree"))?;
        notes.extend(launcher_note(recipe, &path, tree, &project.sources).filter(|it| !notes.contains(it)));
        let path = normalize(&tree.root.join(path));
        if is_taken(&path) {
            let refusal = refusal(named_at, format!("the twin's recipe {} exists already", path.display()));
            return Err(refusal.help("remove it, or give `mtp` the recipe file and write the entry by hand"));
        }
        let text = without_other_overrides(baseline, tree, recipe, &jobs).unwrap_or_else(|| baseline.text.clone());
        let id = if text == baseline.text { baseline.id } else { sources.add_text(&path, text) };
        let (file, options) = (sources.file(id), ReadOptions::default());
        let read = YamlFile::read(file, &InputFile::named(&path, InputKind::Yaml), options);
        let made = yaml::twin(file, &read, options, request, Some(&jobs[0].job))?;
        twins.push(TwinRecipe { baseline: baseline.path.clone(), path, twin: made, encoding: baseline.encoding });
    }
    let label = if request.draft.is_some() { "draft_model" } else { "mtp" };
    let addition = entry::addition(master, document, name, &twin_key, label).ok_or_else(|| not_copied(key))?;
    Ok(KeyTwin { key: twin_key, master: master.path.clone(), recipes: twins, notes, baseline: name.into(), addition })
}

fn not_copied(key: Key) -> Diagnostic {
    refusal(key.fields.span, "this entry cannot be copied in the master's layout")
        .help("write it in block style, or give `mtp` the recipe files and write the entry by hand")
}

fn refuse_rows_without_jobs(tree: &Tree, key: Key, jobs: &[RowJob]) -> Result<(), Diagnostic> {
    let has_jobs = |number: usize, row: Row| {
        let own = jobs.iter().filter(|it| it.job.id.row == Some(number) && !it.is_eval);
        own.count() >= if key.is_multinode() { 1 } else { row.concurrencies().len().max(1) }
    };
    let Some((_, row)) = (1..).zip(key.rows()).find(|(number, row)| !has_jobs(*number, *row)) else {
        return if jobs.is_empty() { Err(refusal(key.fields.span, "the key has no rows")) } else { Ok(()) };
    };
    let (message, help) = match tree.references(row).first() {
        Some(reference) if reference.kind == Kind::Script => {
            ("this row runs a script, and recipec reads none", "write the key as source, and give `mtp` that file")
        }
        Some(reference) if reference.may_be_elsewhere && tree.find(reference).is_none() => {
            ("the recipe of this row is in another repository", "give `mtp` the recipe file there")
        }
        _ => ("this row does not give a job for each of its points", "`recipec check` says why"),
    };
    Err(refusal(row.fields.span, message).help(help))
}

/// A file may hold the overrides of several keys. `None` if it would not read without them, as when they hold anchors.
fn without_other_overrides(file: &SourceFile, tree: &Tree, recipe: &Path, jobs: &[&RowJob]) -> Option<String> {
    let document = tree.document(recipe)?;
    let used: BTreeSet<&str> = jobs.iter().map(|job| job.variant.key()).collect();
    let mut edits = Vec::new();
    for other in document.root.as_map()?.iter().filter(|entry| !used.contains(entry.key.as_str())) {
        if Layer::of(&other.key).is_some_and(|layer| layer != Layer::Base) {
            // The comments and empty lines above an override belong to it.
            let lines = entry::lines(file, other);
            let above = file.text[..lines.start].split_inclusive('\n').rev();
            let above = above.take_while(|line| line.trim().is_empty() || line.starts_with('#'));
            let start = lines.start - above.map(str::len).sum::<usize>();
            edits.push(Edit { span: Span::new(file.id, start..lines.end), text: String::new() });
        }
    }
    let mut sources = Sources::default();
    let pruned = sources.add_text("", apply_edits(&file.text, &edits)?);
    crate::yaml::read(sources.file(pruned)).ok()?;
    Some(sources.file(pruned).text.clone())
}

/// A 1.x launcher copies chosen folders of recipes into its clone of srt-slurm.
fn launcher_note(recipe: &Path, twin: &Path, tree: &Tree, sources: &Sources) -> Option<String> {
    let (folder, twin_folder) = (recipe.parent()?.strip_prefix(MULTI_NODE_RECIPES).ok()?, twin.parent()?);
    let named = format!("{MULTI_NODE_RECIPES}/{}", crate::emit::portable(folder));
    let copies_it = |path: &&Path| {
        let text = tree.text(path).map_or("", |file| &sources.file(file).text);
        text.split(&named).skip(1).any(|rest| rest.starts_with(['"', ' ', '\n', '/']))
    };
    let launcher = tree.launchers().find(copies_it)?;
    Some(format!("{} names the baseline's folder: make it copy {} too", launcher.display(), twin_folder.display()))
}
