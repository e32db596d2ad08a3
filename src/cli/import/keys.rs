//! `recipec import --key`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Args, WayBack, lists, real_folder, word, write};
use crate::base::diagnostic::{self, Severity};
use crate::base::source::{Files, Sources, is_source, or_current, shown_folder};
use crate::base::suggest;
use crate::base::wording::counted;
use crate::cli::{Failure, Outcome, Status, terminal};
use crate::disk::{self, Disk};
use crate::emit::inferencex::splice;
use crate::import::keys::{self, ImportedKeys};
use crate::inferencex::Tree;
use crate::inferencex::layout::{self, MASTERS};
use crate::inferencex::master::Key;
use crate::inferencex::references::matches_pattern;
use crate::project::config::{self, Config, WriteBack};
use crate::project::{Inputs, Keep, Project, Search, Wanted, tree};
use crate::srt::Schema;

pub(super) fn run(args: &Args) -> Outcome {
    let [path] = args.paths.as_slice() else {
        return Err(Failure::Message("with `--key`, give one PATH: the InferenceX checkout".into()));
    };
    Disk.kind(path).map_err(|error| Failure::io("read", path, &error))?;
    let root = tree::above(path, &Disk).ok_or_else(|| tree::no_tree(path, &Disk))?;
    let project = open_tree(&root)?;
    let (sources, Some(tree)) = (&project.sources, project.trees.first()) else {
        return Err(tree::no_tree(path, &Disk));
    };
    if !tree.knows_all_keys() {
        return Err(Failure::Faults(tree.faults.clone(), sources.clone()));
    }
    let (output, origin) = (real_folder(&args.output), Disk.identity(&root));
    let kept = Config::read(&args.output, &Disk)?;
    let way_back = WayBack::of(kept.as_ref(), &output, &origin);
    if let Some(config) = &kept {
        admit(config, way_back, tree, &args.output)?;
    }

    let (mut chosen, mut passed_over) = (choose(tree, &args.keys)?, Vec::new());
    let existing = existing_source(&args.output)?;
    let owners = owners(tree, sources, existing.as_ref());
    chosen.retain(|key| {
        let owner = owners.get(key.name);
        passed_over.extend(owner.map(|source| format!("{}: {source}", key.name)));
        owner.is_none()
    });
    if chosen.is_empty() {
        let list = lists(&[("These keys have their source already:", &passed_over)]);
        terminal::print_lines(&format!("{list}There is nothing left to import.\n"))?;
        return Ok(Status::Success);
    }
    let files = existing.iter().flat_map(|project| &project.inputs.files);
    let taken: Vec<String> = files.filter_map(|file| Some(file.path.file_stem()?.to_str()?.to_owned())).collect();
    let mut imported = keys::import(tree, sources, &chosen, &project.check().diagnostics, &taken);

    let (refused, mut faults): (Vec<&str>, Vec<_>) = std::mem::take(&mut imported.refusals).into_iter().unzip();
    if !faults.is_empty() && (!args.keep_going || imported.keys.is_empty()) {
        terminal::diagnostics(&diagnostic::merge(faults), sources);
        terminal::note(&format!("nothing was written, as {} cannot be imported", counted(refused.len(), "key")));
        if !imported.keys.is_empty() {
            terminal::note(&format!("add `--keep-going` to import the other {}", counted(imported.keys.len(), "key")));
        }
        return Ok(Status::Findings);
    }
    faults.iter_mut().for_each(|fault| fault.severity = Severity::Warning);
    faults.append(&mut imported.warnings);
    terminal::diagnostics(&diagnostic::merge(faults), sources);

    if kept.is_none() {
        let settings = keys::project_settings(tree, &disk::relative(&origin, &output));
        imported.files.push((config::FILE_NAME.into(), settings));
    }
    write(&imported.files, &args.output)?;
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect::<Vec<_>>();
    let along = imported.keys.iter().copied().filter(|name| chosen.iter().all(|key| key.name != *name)).collect();
    let report = lists(&[
        ("These keys have their source already:", &passed_over),
        ("These keys cannot be imported, and stay as they are:", &owned(refused)),
        ("These keys were imported too, as they run the same recipe files:", &owned(along)),
        (
            "These keys have findings. Each is now an `allow RULE, \"imported\"`, to be fixed and removed:",
            &imported.allowed,
        ),
        (
            "No row runs these variants. Each is now a band with `has-row = false`, which you may remove:",
            &imported.unlisted,
        ),
    ]);
    terminal::print_lines(&(report + &next_step(&imported, &args.output, or_current(&root), way_back)))?;
    Ok(Status::Success)
}

/// The tree with its recipes, under the settings with which `check` would read it.
fn open_tree(root: &Path) -> Result<Project, Failure> {
    let mut folders = [true, false].map(|multinode| root.join(layout::recipe_folder(multinode))).to_vec();
    folders.retain(|folder| folder.is_dir());
    let mut inputs = match folders.as_slice() {
        [] => Inputs::default(),
        folders => Inputs::find_each(folders, Search::of(Wanted::Yaml, None), &Disk)?.swap_remove(0),
    };
    inputs.add_trees([root.to_owned()], &Disk);
    Project::read(inputs, &Disk, &Sources::default()).complete()
}

/// Refuses a folder whose settings would build the keys for another place or generation.
fn admit(config: &Config, way_back: WayBack, tree: &Tree, output: &Path) -> Result<(), Failure> {
    let why = match (way_back, &config.write_back) {
        (WayBack::Elsewhere, _) | (_, Some(WriteBack::Yaml(_))) => "builds into another place than this tree",
        _ if config.target.map_or(Schema::V2, |target| target.schema) != tree.generation => {
            "builds for another generation of srt-slurm than this tree runs"
        }
        _ => return Ok(()),
    };
    Err(Failure::Message(format!("{} {why}: give `-o` another folder", output.join(config::FILE_NAME).display())))
}

/// In the order of the masters.
fn choose<'a>(tree: &'a Tree, patterns: &[String]) -> Result<Vec<Key<'a>>, Failure> {
    if let Some(unknown) = patterns.iter().find(|it| tree.keys().all(|key| !matches_pattern(it, key.name))) {
        let advice = suggest::did_you_mean(unknown, tree.keys().map(|key| key.name));
        return Err(Failure::Message(format!(
            "no master key of {} matches `{unknown}`{advice}",
            shown_folder(&tree.root)
        )));
    }
    Ok(tree.keys().filter(|key| patterns.iter().any(|pattern| matches_pattern(pattern, key.name))).collect())
}

/// The source that an earlier import, or anyone, has put into the folder.
fn existing_source(folder: &Path) -> Result<Option<Project>, Failure> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let mut inputs = Inputs::find_each(&[folder.to_owned()], Search::of(Wanted::Source, None), &Disk)?.swap_remove(0);
    inputs.config.outputs.inferencex = Some(PathBuf::new());
    Project::read(inputs, &Disk, &Sources::default()).complete().map(Some)
}

/// The source file of each key that has one, whether or not it was built yet.
fn owners(tree: &Tree, sources: &Sources, existing: Option<&Project>) -> BTreeMap<String, String> {
    let mut owners = BTreeMap::new();
    for master in MASTERS {
        let entries = tree.document(master).and_then(|document| document.root.as_map());
        let Some((file, entries)) = tree.text(master).zip(entries) else { continue };
        let present = splice::present(sources.file(file), entries).into_values();
        owners.extend(present.filter_map(|entry| Some((entry.key.to_owned(), entry.source?.to_owned()))));
    }
    let built = existing.and_then(|project| project.build(Keep::Paths).inferencex);
    owners.extend(built.into_iter().flat_map(|built| built.entries).map(|entry| (entry.key.into(), entry.source)));
    owners
}

fn next_step(imported: &ImportedKeys, output: &Path, tree: &Path, way_back: WayBack) -> String {
    let files = imported.files.iter().filter(|(path, _)| is_source(path)).count();
    let build = match way_back {
        WayBack::Configured => format!("recipec build {}", word(output)),
        _ => format!("recipec build {} --into {}", word(output), word(tree)),
    };
    format!(
        "Imported {} with {} into {} in {}. Each builds back the same, so nothing has to run again.\n\n\
         Next, replace the entries and their recipes with what the source builds:\n  {build} --force\n\
         After that, edit the source and run `{build}`.\n",
        counted(imported.keys.len(), "key"),
        counted(imported.recipes, "recipe file"),
        counted(files, "source file"),
        shown_folder(output),
    )
}
