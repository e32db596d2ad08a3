//! The one way in: the files that a command or the editor works on, under their `recipec.toml`.
//!
//! [`Inputs`] says which files those are, a [`Project`] holds what they say, and its [`Report`] has every finding.
//! The command line, a git revision, an edit that is not yet written and the editor differ only in their [`Files`].

mod check;
pub(crate) mod cluster;
pub(crate) mod compile;
pub(crate) mod config;
mod earlier;
mod edit;
mod imported;
mod inputs;
pub(crate) mod manifest;
mod overlay;
mod passed_over;
mod published;
pub(crate) mod records;
mod rule_examples;
pub(crate) mod tree;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use check::Report;
pub(crate) use compile::Keep;
pub(crate) use earlier::Earlier;
pub(crate) use inputs::{InputFile, InputKind, Inputs, Search, Wanted, find_root};
pub(crate) use overlay::{Edited, NoFiles, Overlay};
pub(crate) use passed_over::PassedOver;
use rayon::prelude::*;
pub(crate) use yaml::YamlFile;

use self::cluster::Clusters;
use self::manifest::Manifests;
use self::published::Checkouts;
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, Sources};
use crate::inferencex::layout::RECIPES_FOLDER;
use crate::inferencex::tree::{Known, Parsed};
use crate::inferencex::{RowJob, Tree};
use crate::language::matrix::Options;
use crate::language::resolve::{self, Program, Root};
use crate::srt::{Published, ReadOptions, Schema};

pub(crate) struct Project {
    pub(crate) inputs: Inputs,
    pub(crate) sources: Sources,
    pub(crate) program: Program,
    /// The `.recipe` files, imported ones included.
    pub(crate) source_files: Vec<FileId>,
    /// What was found while they were parsed and resolved.
    source_faults: Vec<Diagnostic>,
    /// Recipes and other YAML, in the order of the inputs.
    pub(crate) yaml: Vec<Arc<YamlFile>>,
    /// The YAML that `build` wrote into a folder, which is not parsed.
    pub(crate) generated: Vec<FileId>,
    manifests: Manifests,
    clusters: Clusters,
    checkouts: Checkouts,
    /// The schemas of the srt-slurm checkout that holds the source.
    published: Option<Arc<Published>>,
    pub(crate) trees: Vec<Tree>,
    /// Further trees, which are read only for the rows that run the fragments among `yaml`.
    pub(crate) trees_around: Vec<Tree>,
    /// The tree of [`Inputs::home`] without its recipes, unless it is among `trees`.
    home: Option<Tree>,
    /// What could not be read. The other files are there all the same.
    pub(crate) unreadable: Vec<Failure>,
}

impl Project {
    /// The one project that the PATH arguments of a command stand for. Every file of it must be readable.
    pub(crate) fn open(paths: &[PathBuf], search: Search, files: &dyn Files) -> Result<Self, Failure> {
        Self::read(Inputs::find(paths, search, files)?, files, &Sources::default()).complete()
    }

    /// Spans in the `earlier` sources stay valid in the project's, so that the findings of both can be shown together.
    pub(crate) fn read(inputs: Inputs, files: &dyn Files, earlier: &Sources) -> Self {
        Self::load(inputs, files, earlier.continued(), None)
    }

    /// Several projects, of which the last has the sources of all. `before` may hold them as they were before an edit.
    pub(crate) fn read_each(all: Vec<Inputs>, files: &dyn Files, before: &[Project]) -> Vec<Self> {
        let mut projects: Vec<Self> = Vec::new();
        for (at, inputs) in all.into_iter().enumerate() {
            let sources = projects.last().map(|last| last.sources.continued()).unwrap_or_default();
            projects.push(Self::load(inputs, files, sources, before.get(at)));
        }
        projects
    }

    /// The same inputs as they would be after an edit.
    pub(crate) fn edited(&self, edits: &Overlay, files: &dyn Files) -> Self {
        Self::load(self.inputs.clone(), &Edited::new(edits, files), self.sources.restarted(), Some(self))
    }

    /// Fails if a file could not be read.
    pub(crate) fn complete(mut self) -> Result<Self, Failure> {
        if self.unreadable.is_empty() { Ok(self) } else { Err(self.unreadable.swap_remove(0)) }
    }

    /// The srt-slurm version and the cluster under which a YAML file of the project is read.
    pub(crate) fn read_options(&self, path: &Path) -> ReadOptions<'_> {
        ReadOptions {
            target: self.inputs.config.target,
            cluster: self.clusters.of(path),
            site: Some(&self.program.site_facts),
        }
    }

    /// What its source is expanded and checked under.
    pub(crate) fn options(&self) -> Options<'_> {
        Options { rules: &self.program.rules, published: self.published.as_deref(), ..self.inputs.config.options() }
    }

    /// The complete jobs of the rows that run a YAML file.
    pub(crate) fn row_jobs(&self, file: FileId) -> Vec<RowJob<'_>> {
        let trees = self.trees.iter().chain(&self.trees_around);
        trees.flat_map(|tree| tree.keys().flat_map(|key| tree.jobs(key))).filter(|job| job.file == file).collect()
    }

    fn load(inputs: Inputs, files: &dyn Files, empty: Sources, before: Option<&Project>) -> Self {
        let mut roots: Vec<Root> = inputs.of_kind(InputKind::Source).map(InputFile::root).collect();
        let (mut unreadable, mut site) = (Vec::new(), inputs.config.site.as_deref());
        // The resolver stops at a root that it cannot read, so that one is set aside.
        let (program, sources, source_faults) = loop {
            let (mut sources, mut faults) = (empty.clone(), Vec::new());
            match resolve::resolve(&roots, site, files, &mut sources, &mut faults) {
                Ok(program) => break (program, sources, faults),
                Err(failure) => {
                    roots.retain(|root| root.path != failure.path);
                    site.take_if(|site| *site == failure.path);
                    unreadable.push(failure.into());
                }
            }
        };
        let mut project = Self {
            inputs,
            source_files: sources.iter().map(|file| file.id).collect(),
            sources,
            program,
            source_faults,
            yaml: Vec::new(),
            generated: Vec::new(),
            manifests: Manifests::default(),
            clusters: Clusters::default(),
            checkouts: Checkouts::default(),
            published: None,
            trees: Vec::new(),
            trees_around: Vec::new(),
            home: None,
            unreadable,
        };
        if let Some(root) = roots.first() {
            match project.checkouts.load_for(root.path.parent().unwrap_or(Path::new("")), files, &mut project.sources) {
                Ok(published) => project.published = published,
                Err(failure) => project.unreadable.push(failure.into()),
            }
        }
        if !project.source_faults.iter().any(Diagnostic::is_error) {
            let mut faults = rule_examples::faults(&project, files);
            project.source_faults.append(&mut faults);
        }
        project.load_yaml(files, before);
        project.trees = project.load_trees(project.inputs.trees.keys().cloned().collect(), false, files);
        project.trees_around = project.load_trees(project.roots_around(files), true, files);
        project.trees_around.retain(|tree| tree.names_recipes_in_rows);
        if let Some(home) = project.inputs.home.clone().filter(|_| project.home().is_none() && !roots.is_empty()) {
            // `build` reports a checkout that is gone. The source can be read without it.
            let root = tree::find(&home, files);
            project.home = root.and_then(|root| tree::read_own_files(&root, &[], files, &mut project.sources).ok());
        }
        project
    }

    /// The InferenceX checkout that imported source is built into.
    fn home(&self) -> Option<&Tree> {
        let is_home = |tree: &&Tree| self.inputs.home.as_ref() == Some(&tree.root);
        self.home.as_ref().or_else(|| self.trees.iter().find(is_home))
    }

    /// With `only_inputs`, they read no recipe that is not among `yaml`.
    fn load_trees(&mut self, roots: Vec<PathBuf>, only_inputs: bool, files: &dyn Files) -> Vec<Tree> {
        let mut trees = Vec::new();
        if roots.is_empty() {
            return trees;
        }
        let parsed = self.yaml.iter().map(|file| (file.id, Arc::clone(file) as Arc<dyn Parsed>));
        let known = Known { files: parsed.collect(), is_all: only_inputs };
        let read_before = self.sources.iter().count();
        for root in roots {
            match tree::read_with(&known, &root, &self.inputs.recipe_roots(), files, &mut self.sources) {
                Ok(mut tree) => {
                    tree.target = self.inputs.config.target;
                    tree.site_facts = Arc::clone(&self.program.site_facts);
                    match self.checkouts.load_for(&root, files, &mut self.sources) {
                        Ok(published) => tree.published = published,
                        Err(failure) => self.unreadable.push(failure.into()),
                    }
                    trees.push(tree);
                }
                Err(failure) => self.unreadable.push(failure),
            }
        }
        for id in self.sources.iter().skip(read_before).map(|file| file.id).collect::<Vec<_>>() {
            self.manifests.mark_if_unlisted(id, &mut self.sources, files);
        }
        trees
    }

    /// The trees that are not among the inputs, but hold recipes of schema 2 that are.
    fn roots_around(&self, files: &dyn Files) -> Vec<PathBuf> {
        let newer = self.yaml.iter().filter(|file| file.jobs().iter().any(|job| job.target.schema == Schema::V2));
        let paths = newer.map(|file| self.sources.file(file.id).path.as_path());
        let one_for_each_folder: BTreeMap<_, _> = paths.map(|path| (path.parent(), path)).collect();
        let mut known: BTreeSet<PathBuf> = self.inputs.trees.keys().map(|root| files.identity(root)).collect();
        let in_trees = one_for_each_folder.into_values();
        let in_trees = in_trees.filter(|path| files.identity(path).iter().any(|part| part == RECIPES_FOLDER));
        in_trees.filter_map(|path| tree::above(path, files)).filter(|root| known.insert(files.identity(root))).collect()
    }

    /// A file that is as it was `before`, under the same cluster and site, keeps its jobs and its findings.
    fn load_yaml(&mut self, files: &dyn Files, before: Option<&Project>) {
        let inputs: Vec<&InputFile> = self.inputs.of_kind(InputKind::Yaml).collect();
        let contents: Vec<_> = inputs.par_iter().map(|input| files.bytes(&input.path)).collect();
        let (mut texts, skips_generated) = (Vec::new(), !self.inputs.reads_generated);
        for (input, content) in inputs.into_iter().zip(contents) {
            let added = content.map(|bytes| self.sources.add(&input.path, bytes));
            if let Ok(Ok(id)) = added {
                self.manifests.mark_if_unlisted(id, &mut self.sources, files);
            }
            match added {
                Ok(Ok(id)) if skips_generated && !input.named && self.sources.file(id).is_generated() => {
                    self.generated.push(id)
                }
                Ok(Ok(id)) => {
                    let folder = input.path.parent().unwrap_or(Path::new(""));
                    let published =
                        self.checkouts.load_for(folder, files, &mut self.sources).unwrap_or_else(|failure| {
                            self.unreadable.push(failure.into());
                            None
                        });
                    let loaded = self.clusters.load_for(&input.path, published.as_deref(), files, &mut self.sources);
                    texts.push((input, Ok(id), published));
                    self.unreadable.extend(loaded.err().map(Failure::from));
                }
                Ok(Err(fault)) => texts.push((input, Err(fault), None)),
                Err(failure) => self.unreadable.push(failure.into()),
            }
        }
        let unchanged = |id: FileId| {
            let site_files = self.program.rules.site_files();
            let before = before.filter(|before| before.program.rules.site_files() == site_files)?;
            let file = &before.yaml[before.yaml.binary_search_by_key(&id, |file| file.id).ok()?];
            let mut read = self.clusters.files.iter().chain(site_files).chain([&id]);
            read.all(|id| before.sources.has(self.sources.file(*id))).then(|| Arc::clone(file))
        };
        let read = |(input, text, published): (&InputFile, Result<FileId, Diagnostic>, _)| match text {
            Ok(id) => unchanged(id).unwrap_or_else(|| {
                Arc::new(
                    YamlFile::read(self.sources.file(id), input, self.read_options(&input.path))
                        .under(published, &self.program.rules),
                )
            }),
            Err(fault) => Arc::new(YamlFile::new(fault.span.file, input, Err(fault))),
        };
        self.yaml = texts.into_par_iter().map(read).collect();
    }
}
