//! An InferenceX checkout: its masters, runners and changelog, and the scripts and recipes that its rows name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::launchers::Step;
use super::layout::{self, CHANGELOG, GOLDEN_FOLDERS, MASTERS, RUNNERS, SHARED_BLOCKS};
use super::master::{self, Block, Key};
use super::references::Kind;
use super::validator::{self, Validator};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Files, Sources, Unreadable, normalize};
use crate::base::value::{Map, Node};
use crate::base::wording::counted;
use crate::srt::{self, RecipeFile, Schema, Target};
use crate::yaml::{self, Document};

pub(crate) struct Tree {
    /// As the user spells it. All other paths start from here.
    pub(crate) root: PathBuf,
    pub(crate) generation: Schema,
    /// Entries have `srt-recipe-dir`, so `CONFIG_FILE` and scripts are no longer looked for.
    pub(crate) names_recipes_in_rows: bool,
    /// Rows have `gpus-per-worker`, and fragments need state neither `workers` nor `gpus`.
    pub(crate) rows_own_counts: bool,
    /// srt-slurm is a submodule of the repository, whether or not it is checked out.
    pub(crate) has_submodule: bool,
    pub(crate) validator: Validator,
    /// The schemas of its srt-slurm checkout, if it holds one.
    pub(crate) published: Option<std::sync::Arc<srt::Published>>,
    /// The release of srt-slurm that the jobs of rows are checked for, if the user names one.
    pub(crate) target: Option<Target>,
    pub(crate) site_facts: Arc<crate::catalog::SiteFacts>,
    pub(crate) recipe_roots: Vec<PathBuf>,
    /// The folders of recipes that a launcher copies under another name: that name, then the folder.
    pub(super) renamed_folders: Vec<(PathBuf, PathBuf)>,
    pub(super) fleets_that_name_framework: BTreeSet<String>,
    /// By fleet, for each launcher that was read and is not empty.
    pub(super) launcher_steps: BTreeMap<String, Vec<Step>>,
    /// The faults that kept one of InferenceX's own files from being read.
    pub(crate) faults: Vec<Diagnostic>,
    listing: BTreeSet<PathBuf>,
    texts: BTreeMap<PathBuf, FileId>,
    documents: BTreeMap<PathBuf, Document>,
    recipes: BTreeMap<PathBuf, RecipeFile>,
    /// The recipes that the project had parsed already. Their documents are not among `documents`.
    shared: BTreeMap<PathBuf, Arc<dyn Parsed>>,
}

/// A YAML file that was parsed before its tree was read.
pub(crate) trait Parsed: Send + Sync {
    fn document(&self) -> Option<&Document>;
    /// Its jobs, unless a cluster's aliases and defaults went into them, which no launcher of InferenceX has.
    fn recipe(&self) -> Option<&RecipeFile>;
}

/// The files that a tree need not parse.
#[derive(Default)]
pub(crate) struct Known {
    pub(crate) files: foldhash::HashMap<FileId, Arc<dyn Parsed>>,
    /// No other recipe or script is read, so only the rows that run these files have jobs.
    pub(crate) is_all: bool,
}

/// Where a tree is, and what it holds.
pub(crate) struct Listing {
    pub(crate) root: PathBuf,
    /// The files of the tree from its root, and those of the recipe roots by their whole path.
    pub(crate) files: BTreeSet<PathBuf>,
    /// Absolute paths.
    pub(crate) recipe_roots: Vec<PathBuf>,
}

impl Tree {
    /// Reads InferenceX's own files. [`Tree::read_references`] adds the rest.
    pub(crate) fn read(listing: Listing, files: &dyn Files, sources: &mut Sources) -> Result<Tree, Unreadable> {
        let mut tree = Tree {
            root: listing.root,
            generation: Schema::V1,
            names_recipes_in_rows: false,
            rows_own_counts: false,
            has_submodule: false,
            validator: Validator::default(),
            published: None,
            target: None,
            site_facts: Arc::default(),
            recipe_roots: listing.recipe_roots,
            renamed_folders: Vec::new(),
            fleets_that_name_framework: BTreeSet::new(),
            launcher_steps: BTreeMap::new(),
            faults: Vec::new(),
            listing: listing.files,
            texts: BTreeMap::new(),
            documents: BTreeMap::new(),
            recipes: BTreeMap::new(),
            shared: BTreeMap::new(),
        };
        let named = MASTERS.into_iter().chain([RUNNERS, CHANGELOG]).map(Path::new);
        let others = tree.golden_paths().chain(tree.changelog_files()).chain(tree.yaml_below(SHARED_BLOCKS));
        let own: Vec<PathBuf> = named.filter(|path| tree.has(path)).chain(others).map(Path::to_owned).collect();
        tree.faults = tree.add_texts(&own, files, sources)?;
        // The merge gate judges the bytes of the changelog that are committed.
        if let Some(file) = tree.texts.get_mut(Path::new(CHANGELOG)) {
            *file = sources.as_committed(*file, || files.is_committed_with_lf(&tree.root.join(CHANGELOG)));
        }
        let read = |(path, file): (&PathBuf, &FileId)| (path.clone(), yaml::read(sources.file(*file)));
        for (path, document) in tree.texts.par_iter().map(read).collect::<Vec<_>>() {
            match document {
                Ok(document) => drop(tree.documents.insert(path, document)),
                Err(fault) => tree.faults.push(fault),
            }
        }
        let mut validators = validator::PATHS.into_iter().filter_map(|path| tree.peek(Path::new(path), files));
        tree.validator = validators.find_map(|text| Validator::read(&text)).unwrap_or_default();
        tree.generation = tree.recognize_generation(files);
        tree.names_recipes_in_rows =
            tree.generation == Schema::V2 && tree.keys().any(|key| key.fields.get("srt-recipe-dir").is_some());
        let mut blocks = tree.keys().flat_map(Key::rows).flat_map(|row| row.pools().chain([row.fields]));
        let is_in_use = blocks.any(|block| block.get("gpus-per-worker").is_some());
        drop(blocks);
        tree.rows_own_counts = is_in_use || tree.validator.has("gpus-per-worker");
        let names_it = |path: &&str| {
            let modules = files.read(&normalize(&tree.root.join(path)));
            modules.is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("utils/srt-slurm"))
        };
        if tree.generation == Schema::V1 {
            let steps = |path: &Path| {
                let text = tree.peek(path, files).filter(|text| !text.is_empty())?;
                Some((path.file_stem()?.to_str()?.strip_prefix("launch_")?.to_owned(), Step::of_launcher(&text)))
            };
            tree.launcher_steps = tree.launchers().filter_map(steps).collect();
        }
        tree.has_submodule = tree.names_recipes_in_rows && [".gitmodules", "../.gitmodules"].iter().any(names_it);
        Ok(tree)
    }

    /// Reads the scripts and recipes that rows name. Their own faults are left to the check of single files.
    pub(crate) fn read_references(
        &mut self,
        known: &Known,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> Result<(), Unreadable> {
        let launchers: Vec<PathBuf> = self.launchers().map(Path::to_owned).collect();
        self.add_texts(&launchers, files, sources)?;
        let texts = launchers.iter().filter_map(|launcher| self.text(launcher)).map(|file| &sources.file(file).text);
        self.renamed_folders = texts.flat_map(|text| layout::renamed_folders(text)).collect();
        let fleet = |path: &PathBuf| layout::fleet_that_names_framework(path, &sources.file(self.text(path)?).text);
        self.fleets_that_name_framework = launchers.iter().filter_map(fleet).collect();

        let references = self.keys().flat_map(Key::rows).flat_map(|row| self.references(row));
        let found = references.filter_map(|reference| Some((self.find(&reference)?.to_owned(), reference.kind)));
        let mut found: BTreeMap<PathBuf, Kind> = found.collect();
        if known.is_all {
            let here = files.identity(Path::new("."));
            let paths: BTreeSet<_> =
                known.files.keys().map(|id| normalize(&here.join(&sources.file(*id).path))).collect();
            found.retain(|path, _| paths.contains(&normalize(&here.join(&self.root).join(path))));
        }
        self.add_texts(&found.keys().cloned().collect::<Vec<_>>(), files, sources)?;
        let recipes = found.into_par_iter().filter(|(_, kind)| matches!(kind, Kind::Recipe | Kind::EvalRecipe));
        let read = |(path, _): (PathBuf, Kind)| {
            let file = self.text(&path)?;
            let expand = |document: &Document| srt::read(document, srt::ReadOptions::default(), &mut Vec::new());
            if let Some(parsed) = known.files.get(&file) {
                let recipe = if parsed.recipe().is_some() { None } else { expand(parsed.document()?) };
                return Some((path, None, Some(Arc::clone(parsed)), recipe));
            }
            let document = yaml::read(sources.file(file)).ok()?;
            let recipe = expand(&document);
            Some((path, Some(document), None, recipe))
        };
        for (path, document, shared, recipe) in recipes.filter_map(read).collect::<Vec<_>>() {
            self.recipes.extend(recipe.map(|recipe| (path.clone(), recipe)));
            self.documents.extend(document.map(|document| (path.clone(), document)));
            self.shared.extend(shared.map(|parsed| (path, parsed)));
        }
        Ok(())
    }

    /// Gives the faults of the files that are not text.
    fn add_texts(
        &mut self,
        paths: &[PathBuf],
        files: &dyn Files,
        sources: &mut Sources,
    ) -> Result<Vec<Diagnostic>, Unreadable> {
        // A file that was named from inside the tree has another path than the one from the tree's root.
        let here = files.identity(Path::new("."));
        let absolute = |path: &Path| normalize(&here.join(path));
        let known: foldhash::HashMap<PathBuf, FileId> =
            sources.iter().map(|file| (absolute(&file.path), file.id)).collect();
        let mut faults = Vec::new();
        for path in paths {
            let whole = normalize(&self.root.join(path));
            let file = match known.get(&absolute(&whole)) {
                Some(file) => Ok(*file),
                None => {
                    sources.add(&whole, files.read(&whole).map_err(|error| Unreadable { path: whole.clone(), error })?)
                }
            };
            match file {
                Ok(file) => drop(self.texts.insert(path.clone(), file)),
                Err(fault) => faults.push(fault),
            }
        }
        Ok(faults)
    }

    /// The text of a file that only tells the tree's age, so that nothing is lost if it cannot be read.
    fn peek(&self, path: &Path, files: &dyn Files) -> Option<String> {
        let bytes = self.has(path).then(|| files.read(&normalize(&self.root.join(path))))?;
        String::from_utf8(bytes.ok()?).ok()
    }

    /// Whether most of a sample of the multi-node recipes are in schema 1.
    fn has_older_recipes(&self, files: &dyn Files) -> bool {
        let paths: Vec<&Path> = self.yaml_below(layout::MULTI_NODE_RECIPES).collect();
        let sample = paths.iter().step_by(paths.len() / 8 + 1).filter_map(|path| self.peek(path, files));
        let (newer, older): (Vec<_>, Vec<_>) =
            sample.partition(|text| text.lines().any(|line| line.trim_start().starts_with("schema: 2")));
        older.len() > newer.len()
    }

    /// The layout decides if it can, so that one stray field does not make every other entry wrong.
    fn recognize_generation(&self, files: &dyn Files) -> Schema {
        let has_folder = [SHARED_BLOCKS, layout::SINGLE_NODE_RECIPES].map(|folder| self.has_folder(Path::new(folder)));
        let newer = self.keys().filter(|key| key.rows().any(|row| row.fields.get("srt-recipe").is_some())).count();
        let is_newer = has_folder.contains(&true)
            || self.root.ends_with(layout::MOVED_ROOT)
            || (self.has_folder(Path::new("infx")) && !self.has_older_recipes(files))
            || (newer > 0 && 2 * newer >= self.keys().count());
        if is_newer { Schema::V2 } else { Schema::V1 }
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.listing.contains(path)
    }

    pub(crate) fn has_folder(&self, folder: &Path) -> bool {
        self.files_below(folder).next().is_some()
    }

    pub(crate) fn files_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.listing.range(folder.to_owned()..).map(PathBuf::as_path).take_while(move |path| path.starts_with(folder))
    }

    pub(super) fn yaml_below(&self, folder: &'static str) -> impl Iterator<Item = &Path> {
        self.files_below(Path::new(folder)).filter(|path| path.extension().is_some_and(|ending| ending == "yaml"))
    }

    pub(crate) fn launchers(&self) -> impl Iterator<Item = &Path> {
        self.files_below(Path::new("runners")).filter(|path| path.extension().is_some_and(|ending| ending == "sh"))
    }

    pub(crate) fn text(&self, path: impl AsRef<Path>) -> Option<FileId> {
        self.texts.get(path.as_ref()).copied()
    }

    pub(crate) fn document(&self, path: impl AsRef<Path>) -> Option<&Document> {
        self.documents.get(path.as_ref()).or_else(|| self.shared.get(path.as_ref())?.document())
    }

    pub(crate) fn recipe(&self, path: &Path) -> Option<&RecipeFile> {
        self.recipes.get(path).or_else(|| self.shared.get(path)?.recipe())
    }

    /// The YAML files that were read: InferenceX's own, and the recipes that rows name.
    pub(crate) fn documents(&self) -> impl Iterator<Item = (&Path, FileId, &Document)> {
        self.texts.iter().filter_map(|(path, file)| Some((path.as_path(), *file, self.document(path)?)))
    }

    pub(crate) fn masters(&self) -> impl Iterator<Item = &Map> {
        MASTERS.into_iter().filter_map(|path| self.document(path)?.root.as_map())
    }

    /// False if a master cannot be read, so that no key can be called unknown.
    pub(crate) fn knows_all_keys(&self) -> bool {
        MASTERS.into_iter().all(|path| self.document(path).is_some() || !self.has(Path::new(path)))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.masters().flat_map(master::keys)
    }

    pub(crate) fn key(&self, name: &str) -> Option<Key<'_>> {
        let entry = self.masters().find_map(|master| master.entry(name))?;
        Some(Key { name: &entry.key, fields: Block::of_entry(entry)? })
    }

    fn golden_paths(&self) -> impl Iterator<Item = &Path> {
        GOLDEN_FOLDERS.into_iter().flat_map(|folder| self.yaml_below(folder))
    }

    /// A model's tables of accepted length by draft length: those of the method if it has any, else all.
    pub(crate) fn golden_curves<'a>(&'a self, model_prefix: &str, method: &str) -> Vec<&'a Map> {
        let name = |path: &'a Path| path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_of_model =
            |path: &&'a Path| name(path).strip_prefix(model_prefix).is_some_and(|rest| rest.starts_with(['_', '-']));
        let (of_method, others): (Vec<_>, Vec<_>) =
            self.golden_paths().filter(is_of_model).partition(|path| name(path).contains(method));
        let paths = if of_method.is_empty() { others } else { of_method };
        let children = |node: &'a Node| node.as_map().into_iter().flatten().map(|entry| &entry.node);
        let roots = paths.into_iter().filter_map(|path| Some(&self.document(path)?.root));
        roots.flat_map(children).flat_map(children).filter_map(|curve| curve.as_map()).collect()
    }
}

/// What a check of trees covered.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) keys: usize,
    /// Rows whose recipe could not be compared with them.
    pub(crate) elsewhere: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.keys, "InferenceX key"))?;
        match self.elsewhere {
            0 => Ok(()),
            1 => write!(f, " (1 row names a recipe in another repository)"),
            rows => write!(f, " ({rows} rows name recipes in another repository)"),
        }
    }
}
