//! Runs `check` on the editor's text.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::CRASHED;
use super::workspace::{Document, Language};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, Files, SourceFile, Sources, Span};
use crate::disk::find_root;
use crate::language::matrix::Options;
use crate::language::resolve::{self, Program};
use crate::project::check;
use crate::project::cluster::Clusters;
use crate::project::compile::{self, Root};
use crate::project::config::{self, Config};
use crate::srt::{self, RecipeFile};
use crate::yaml;

/// What `check` finds, in the document and in the files that it reads.
pub(super) struct Findings {
    pub(super) sources: Sources,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// The identities of the sources.
    read: Vec<PathBuf>,
}

impl Findings {
    /// A panic becomes a finding, so that one document cannot take the diagnostics of the others with it.
    pub(super) fn of(document: &Document, files: &dyn Files) -> Self {
        catch_unwind(AssertUnwindSafe(|| Self::check(document, files))).unwrap_or_else(|_| {
            let mut sources = Sources::default();
            let span = Span::new(sources.add_text(&document.path, String::new()), 0..0);
            Self::new(sources, vec![Diagnostic::error(RuleId::Internal, span, CRASHED)], files)
        })
    }

    fn check(document: &Document, files: &dyn Files) -> Self {
        match document.language {
            Language::Source => Self::of_sources(&[&document.path], files),
            Language::Yaml => {
                let mut inputs = Inputs::near(&document.path, files);
                let checked = inputs.with_yaml(&document.path, files, check::yaml);
                match checked {
                    Some(checked) if !checked.is_recipe => inputs.diagnostics.clear(),
                    checked => inputs.diagnostics.extend(checked.into_iter().flat_map(|it| it.diagnostics)),
                }
                Self::new(inputs.sources, inputs.diagnostics, files)
            }
        }
    }

    /// `paths` is not empty, and its first file decides which `recipec.toml` applies.
    pub(super) fn of_sources(paths: &[&Path], files: &dyn Files) -> Self {
        let mut inputs = Inputs::near(paths[0], files);
        if let Some(program) = inputs.resolve(paths, files) {
            let found = std::mem::take(&mut inputs.diagnostics);
            inputs.diagnostics =
                compile::compile_program(&program, found, &inputs.config, None, compile::Keep::Paths).diagnostics;
        }
        Self::new(inputs.sources, inputs.diagnostics, files)
    }

    fn new(sources: Sources, diagnostics: Vec<Diagnostic>, files: &dyn Files) -> Self {
        let read = sources.iter().map(|file| files.identity(&file.path)).collect();
        Self { sources, diagnostics, read }
    }

    /// An import that failed may be the very file that has now been opened.
    pub(super) fn depend_on(&self, identity: &Path) -> bool {
        self.read.iter().any(|read| read == identity)
            || self.diagnostics.iter().any(|found| found.rule == RuleId::Import)
    }
}

/// The project's settings, and the files read so far.
#[derive(Default)]
pub(super) struct Inputs {
    pub(super) sources: Sources,
    diagnostics: Vec<Diagnostic>,
    config: Config,
    /// What output paths are relative to.
    folder: PathBuf,
}

impl Inputs {
    /// A faulty `recipec.toml` is reported and the defaults apply, so that the editor stays of use.
    pub(super) fn near(path: &Path, files: &dyn Files) -> Self {
        let root = find_root(path);
        let folder = root.clone().or_else(|| Some(path.parent()?.to_owned())).unwrap_or_default();
        let mut inputs = Self { folder, ..Self::default() };
        if let Some(file) = root.and_then(|root| inputs.add(&root.join(config::FILE_NAME), files)) {
            match Config::parse(inputs.sources.file(file)) {
                Ok(config) => inputs.config = config,
                Err(fault) => inputs.diagnostics.push(fault),
            }
        }
        inputs
    }

    fn add(&mut self, path: &Path, files: &dyn Files) -> Option<FileId> {
        self.sources.add(path, files.read(path).ok()?).map_err(|fault| self.diagnostics.push(fault)).ok()
    }

    pub(super) fn options(&self) -> Options<'_> {
        self.config.options(None)
    }

    /// `None` if one of the files has just been deleted.
    pub(super) fn resolve(&mut self, paths: &[&Path], files: &dyn Files) -> Option<Program> {
        let root = |path: &&Path| {
            let relative = path.strip_prefix(&self.folder).ok().or_else(|| path.file_name().map(Path::new));
            Root { path: path.into(), relative: relative.unwrap_or(path).into() }
        };
        let roots: Vec<Root> = paths.iter().map(root).collect();
        resolve::resolve(&roots, files, &mut self.sources, &mut self.diagnostics).ok()
    }

    /// The jobs of a YAML file, if it parses and is a recipe.
    pub(super) fn recipe_file(path: &Path, files: &dyn Files) -> Option<(RecipeFile, yaml::Document)> {
        Self::near(path, files).with_yaml(path, files, |file, options| {
            let document = yaml::read(file).ok()?;
            Some((srt::read(&document, options.for_reading(), &mut Vec::new())?, document))
        })?
    }

    fn with_yaml<T>(
        &mut self,
        path: &Path,
        files: &dyn Files,
        work: impl FnOnce(&SourceFile, check::Options) -> T,
    ) -> Option<T> {
        let file = self.add(path, files)?;
        let mut clusters = Clusters::default();
        // Without a readable `srtslurm.yaml`, the recipe is checked without its aliases.
        let _ = clusters.load_for(path, &mut self.sources);
        self.diagnostics.append(&mut clusters.diagnostics);
        let options =
            check::Options { levels: &self.config.levels, target: self.config.target, cluster: clusters.of(path) };
        Some(work(self.sources.file(file), options))
    }
}
