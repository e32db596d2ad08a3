//! Finds, reads and checks all that the PATH arguments stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;

use super::Args;
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{FileId, Files, GENERATED_MARK, Sources, normalize};
use crate::cli::Failure;
use crate::disk::{self, Disk};
use crate::inferencex;
use crate::inferencex::layout::MASTERS;
use crate::project::check::{self, Checked};
use crate::project::cluster::Clusters;
use crate::project::compile::{self, Root};
use crate::project::inputs::{Input, Project};
use crate::project::overlay::{Edited, Overlay};
use crate::project::tree;
use crate::report::Summary;
use crate::rewrite::fix;
use crate::rules::not_a_recipe;

#[derive(Default)]
pub(super) struct Findings {
    pub(super) sources: Sources,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) summary: Summary,
    /// What could not be read. The other files are checked all the same.
    pub(super) failures: Vec<String>,
}

impl fix::Findings for Findings {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl Findings {
    pub(super) fn gather(args: &Args, overlay: &Overlay) -> Result<Self, Failure> {
        let mut findings = Self::default();
        let paths = findings.existing(&args.paths)?;
        let (mut all, mut checked_trees) = (Vec::new(), BTreeSet::new());
        for (project, inputs) in Project::open_each(&paths, disk::is_source_or_yaml, &mut findings.sources)? {
            findings.check_project(&project, inputs, args, overlay, &mut checked_trees)?;
            let mut found = diagnostic::merge(std::mem::take(&mut findings.diagnostics));
            project.config.levels.apply(&mut found);
            all.append(&mut found);
        }
        if args.base.is_some() && checked_trees.is_empty() {
            return Err(tree::no_tree(&paths[0]));
        }
        findings.diagnostics = all;
        Ok(findings)
    }

    /// A tree that holds several projects is checked with the first, and then is among the `checked_trees`.
    fn check_project(
        &mut self,
        project: &Project,
        mut inputs: Vec<Input>,
        args: &Args,
        overlay: &Overlay,
        checked_trees: &mut BTreeSet<PathBuf>,
    ) -> Result<(), Failure> {
        if args.only_recipes {
            inputs.retain(|input| disk::is_source_or_yaml(&input.path) && !project.config.excludes(&input.relative));
            inputs.iter_mut().for_each(|input| input.named = false);
        }
        let trees = trees(&project.paths, &inputs, args.base.is_some());
        let (source, yaml): (Vec<Input>, Vec<Input>) = inputs.into_iter().partition(|it| disk::is_source(&it.path));
        let (of_trees, yaml): (Vec<Input>, Vec<Input>) =
            yaml.into_iter().partition(|input| trees.iter().any(|root| is_own_file(root, &input.path)));

        let files = Edited { overlay, below: &Disk };
        self.check_source(source, project, args, &files);
        self.check_yaml(&yaml, project, args, &files);
        self.summary.files += of_trees.len();
        let mut unchecked = trees.iter().filter(|root| checked_trees.insert(Disk.identity(root)));
        unchecked.try_for_each(|root| self.check_tree(root, project, args, overlay))
    }

    /// The arguments that name something. One that does not is reported, and stops the run only if it leaves none.
    fn existing(&mut self, arguments: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        if arguments.is_empty() {
            return Ok(vec![".".into()]);
        }
        let mut paths = Vec::new();
        for path in arguments {
            match path.metadata() {
                Ok(_) => paths.push(path.clone()),
                Err(error) => self.could_not_read(Failure::io("read", path, &error)),
            }
        }
        if paths.is_empty() { Err(Failure::Message(self.failures.join("\nerror: "))) } else { Ok(paths) }
    }

    fn check_yaml(&mut self, inputs: &[Input], project: &Project, args: &Args, files: &Edited) {
        let mut clusters = Clusters::default();
        let files = self.read(inputs, files, &mut clusters);
        let check = |&(file, input): &(FileId, &Input)| {
            let cluster = clusters.of(&input.path);
            check::yaml(
                self.sources.file(file),
                check::Options {
                    levels: &project.config.levels,
                    target: args.srt_slurm.or(project.config.target),
                    cluster,
                },
            )
        };
        let checked: Vec<Checked> = files.par_iter().map(check).collect();
        for ((file, input), mut checked) in files.into_iter().zip(checked) {
            if !checked.is_recipe && !input.named {
                self.summary.other_yaml += 1;
                continue;
            }
            if !checked.is_recipe && checked.diagnostics.is_empty() {
                checked.diagnostics.push(not_a_recipe::finding(file));
            }
            self.summary.files += 1;
            self.summary.jobs += checked.jobs;
            self.diagnostics.append(&mut checked.diagnostics);
        }
        self.diagnostics.append(&mut clusters.diagnostics);
    }

    /// The files that can be read as text, without those that `build` wrote into a folder.
    fn read<'a>(&mut self, inputs: &'a [Input], files: &Edited, clusters: &mut Clusters) -> Vec<(FileId, &'a Input)> {
        let contents: Vec<_> = inputs.par_iter().map(|input| files.read(&input.path)).collect();
        let mut texts = Vec::new();
        for (input, content) in inputs.iter().zip(contents) {
            match content.map(|bytes| self.sources.add(&input.path, bytes)) {
                Ok(Ok(file)) if !input.named && check::is_generated(self.sources.file(file)) => {
                    self.summary.generated += 1;
                }
                Ok(Ok(file)) => {
                    texts.push((file, input));
                    let loaded = clusters.load_for(&input.path, &mut self.sources);
                    loaded.unwrap_or_else(|failure| self.could_not_read(failure.into()));
                }
                Ok(Err(diagnostic)) => {
                    self.summary.files += 1;
                    self.diagnostics.push(diagnostic);
                }
                Err(error) => self.could_not_read(Failure::io("read", &input.path, &error)),
            }
        }
        texts
    }

    fn check_source(&mut self, inputs: Vec<Input>, project: &Project, args: &Args, files: &Edited) {
        // The compiler stops at a root that it cannot read, so those are set aside first.
        let mut roots = Vec::new();
        for input in inputs {
            match files.read(&input.path) {
                Ok(_) => roots.push(Root::from(input)),
                Err(error) => self.could_not_read(Failure::io("read", &input.path, &error)),
            }
        }
        if roots.is_empty() {
            return;
        }

        match compile::check(&roots, files, &mut self.sources, &project.config, args.srt_slurm) {
            Ok(mut compiled) => {
                self.summary.files += roots.len();
                self.summary.jobs += compiled.jobs;
                self.diagnostics.append(&mut compiled.diagnostics);
            }
            Err(unreadable) => self.could_not_read(unreadable.into()),
        }
    }

    fn check_tree(&mut self, root: &Path, project: &Project, args: &Args, overlay: &Overlay) -> Result<(), Failure> {
        // The tree takes a file from the sources if it is there, and else from the disk.
        for (path, bytes) in overlay {
            if self.sources.iter().all(|file| file.path != *path) {
                self.diagnostics.extend(self.sources.add(path, bytes.clone()).err());
            }
        }
        match tree::check(root, project, args.base.as_deref(), &mut self.sources, &mut self.diagnostics) {
            Ok(counts) => self.summary.trees.push(counts.to_string()),
            Err(failure) if args.base.is_some() => return Err(failure),
            Err(failure) => self.could_not_read(failure),
        }
        Ok(())
    }

    fn could_not_read(&mut self, failure: Failure) {
        self.summary.unreadable += 1;
        if let Failure::Message(message) = failure {
            self.failures.push(message);
        }
    }
}

/// The InferenceX trees that the arguments hold, or name by one of their own files or, given a base, by any file.
fn trees(paths: &[PathBuf], inputs: &[Input], has_base: bool) -> BTreeSet<PathBuf> {
    let is_master = |path: &&Path| MASTERS.iter().any(|master| path.ends_with(master));
    let is_maintained = |path: &&Path| Disk.read(path).is_ok_and(|bytes| !bytes.starts_with(GENERATED_MARK.as_bytes()));
    let masters = inputs.iter().map(|input| input.path.as_path()).filter(is_master).filter(is_maintained);
    let mut above: HashMap<&Path, Option<PathBuf>> = HashMap::default();
    let mut trees = BTreeSet::new();
    for path in paths.iter().map(PathBuf::as_path).chain(masters) {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let Some(root) = above.entry(folder).or_insert_with(|| tree::above(path)) else { continue };
        if has_base || tree::find(path).is_some() || is_own_file(root, path) {
            trees.insert(root.clone());
        }
    }
    trees
}

fn is_own_file(root: &Path, path: &Path) -> bool {
    let absolute = |path: &Path| std::path::absolute(Path::new(".").join(path)).map(|path| normalize(&path));
    let (Ok(root), Ok(path)) = (absolute(root), absolute(path)) else { return false };
    path.strip_prefix(root).is_ok_and(inferencex::is_own_file)
}
