//! Checks the text of one srt-slurm YAML file. The command line and the language server both come through here.

mod alias;

use rayon::prelude::*;

use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::SourceFile;
use crate::base::value::Map;
use crate::rules::{self, Levels};
use crate::srt::{self, FileKind, Job, ReadOptions, Target};
use crate::yaml;

/// Each lookup walks the whole job, so a job with more findings than this leaves the rest without a path.
const PATHS_LOOKED_UP: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub(crate) levels: &'a Levels,
    pub(crate) target: Option<Target>,
    /// The content of `srtslurm.yaml`, if one was found.
    pub(crate) cluster: Option<&'a Map>,
}

impl<'a> Options<'a> {
    pub(crate) fn for_reading(self) -> ReadOptions<'a> {
        ReadOptions { target: self.target, cluster: self.cluster }
    }
}

#[derive(Default)]
pub(crate) struct Checked {
    /// False for other YAML. Its only diagnostic is a syntax error, if it has one.
    pub(crate) is_recipe: bool,
    pub(crate) jobs: usize,
    /// Merged, in order of place, at their levels, and without those that a comment allows.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

pub(crate) fn yaml(file: &SourceFile, options: Options) -> Checked {
    let document = match yaml::read(file) {
        Ok(document) => document,
        Err(fault) => {
            return Checked {
                is_recipe: srt::deployment::resembles_recipe(&file.text),
                jobs: 0,
                diagnostics: vec![fault],
            };
        }
    };
    let mut of_file = Vec::new();
    let Some(recipe) = srt::read(&document, options.for_reading(), &mut of_file) else { return Checked::default() };

    let check_variant = |job: &Job| {
        let mut found = Vec::new();

        // The name of a file with many jobs describes none of them, but its folders describe them all.
        let described_by = if recipe.kind == FileKind::Plain { &file.path } else { &file.path.with_file_name("_") };
        rules::check(job, described_by, &mut found);
        for diagnostic in found.iter_mut().filter(|diagnostic| diagnostic.path.is_none()).take(PATHS_LOOKED_UP) {
            diagnostic.path = srt::path_of(job, diagnostic.span);
        }
        if recipe.jobs().len() > 1 {
            found.iter_mut().for_each(|diagnostic| diagnostic.jobs.push(job.selector().into()));
        }
        found
    };
    let of_jobs: Vec<Diagnostic> = match recipe.jobs() {
        [only] => check_variant(only),
        many => many.par_iter().flat_map_iter(check_variant).collect(),
    };
    of_file.extend(of_jobs);
    rules::yaml::check_duplicates(file, &document, &mut of_file);

    rules::apply_allow_comments(file, &document.comments, &mut of_file);
    let mut diagnostics = diagnostic::merge(of_file);
    options.levels.apply(&mut diagnostics);
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.file == file.id) {
        diagnostic.fix.take_if(|fix| fix.edits.iter().any(|edit| alias::is_aliased(&document.root, edit.span)));
    }
    Checked { is_recipe: true, jobs: recipe.jobs().len(), diagnostics }
}

pub(crate) fn is_generated(file: &SourceFile) -> bool {
    file.text.starts_with(crate::base::source::GENERATED_MARK)
}
