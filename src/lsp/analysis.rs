//! Opens the project of the editor's text, and runs `check` on it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::CRASHED;
use super::workspace::{Document, Language};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::source::{Files, Sources, Span};
use crate::project::{InputFile, InputKind, Inputs, Project, find_root};
use crate::srt::Job;
use crate::yaml;

/// What `check` finds, in the document and in the files that it reads.
pub(super) struct Analysis {
    pub(super) sources: Sources,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// The identities of the sources.
    read: Vec<PathBuf>,
}

impl Analysis {
    /// A panic becomes a finding, so that one document cannot take the diagnostics of the others with it.
    pub(super) fn of(document: &Document, files: &dyn Files) -> Self {
        let checked = catch_unwind(AssertUnwindSafe(|| check(document, files)));
        let (sources, diagnostics) = checked.unwrap_or_else(|_| {
            let mut sources = Sources::default();
            let span = Span::new(sources.add_text(&document.path, String::new()), 0..0);
            (sources, vec![RuleId::Internal.error(span, CRASHED)])
        });
        let read = sources.iter().map(|file| files.identity(&file.path)).collect();
        Self { sources, diagnostics, read }
    }

    /// An import that failed may be the very file that has now been opened.
    pub(super) fn depends_on(&self, identity: &Path) -> bool {
        self.read.iter().any(|read| read == identity)
            || self.diagnostics.iter().any(|found| found.rule == RuleId::Import)
    }
}

fn check(document: &Document, files: &dyn Files) -> (Sources, Vec<Diagnostic>) {
    let (project, mut diagnostics) = open(&[&document.path], document.language, files);
    if project.yaml.iter().any(|file| !file.is_recipe) {
        return (project.sources, Vec::new());
    }
    diagnostics.append(&mut project.check().diagnostics);
    (project.sources, diagnostics)
}

/// The project of some files, of which the first decides which `recipec.toml` applies, and the faults of that.
///
/// Under a faulty `recipec.toml` the defaults apply, so that the editor stays of use.
pub(super) fn open(paths: &[&Path], language: Language, files: &dyn Files) -> (Project, Vec<Diagnostic>) {
    let defaults = || Inputs { root: find_root(paths[0], files), ..Inputs::default() };
    let (mut inputs, faults, sources) = match Inputs::around(paths[0], files) {
        Ok(inputs) => (inputs, Vec::new(), Sources::default()),
        Err(Failure::Faults(faults, sources)) => (defaults(), faults, sources),
        Err(Failure::Message(_)) => (defaults(), Vec::new(), Sources::default()),
    };
    let folder = inputs.root.as_deref().or(paths[0].parent()).unwrap_or(Path::new(""));
    for path in paths {
        let kind = if language == Language::Source { InputKind::Source } else { InputKind::Yaml };
        let mut file = InputFile::named(path, kind);
        if let Ok(relative) = path.strip_prefix(folder) {
            file.relative = relative.into();
        }
        inputs.files.push(file);
    }
    (Project::read(inputs, files, &sources), faults)
}

/// The jobs of a YAML file, if it parses and is a recipe. A variant that rows run comes as their complete jobs.
pub(super) fn yaml_jobs(path: &Path, files: &dyn Files) -> Option<(Vec<Job>, yaml::Document)> {
    let (project, _) = open(&[path], Language::Yaml, files);
    let file = project.yaml.first()?;
    let mut jobs: Vec<Job> = project.row_jobs(file.id).into_iter().map(|row| row.job).collect();
    let run: HashSet<String> = jobs.iter().map(|job| job.selector().to_owned()).collect();
    jobs.extend(file.recipe.as_ref()?.jobs().iter().filter(|job| !run.contains(job.selector())).cloned());
    Some((jobs, file.document.clone().ok()?))
}
