//! One YAML file of a project: its document, its jobs and its findings.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use rayon::prelude::*;

use super::InputFile;
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{FileId, SourceFile, is_script};
use crate::inferencex::tree::Parsed;
use crate::rules::{self, Levels, OwnRules, not_a_recipe};
use crate::srt::{self, FileKind, Job, Published, ReadOptions, RecipeFile};
use crate::yaml::{self, Document};

/// Each lookup walks the whole job, so a job with more findings than this leaves the rest without a path.
const PATHS_LOOKED_UP: usize = 1000;

pub(crate) struct YamlFile {
    pub(crate) id: FileId,
    pub(crate) input: InputFile,
    /// The fault of a file that is no text or no YAML.
    pub(crate) document: Result<Document, Diagnostic>,
    pub(crate) recipe: Option<RecipeFile>,
    /// What is wrong with the recipe as a whole, such as an override that cannot be expanded.
    pub(crate) faults: Vec<Diagnostic>,
    /// It is a recipe, or would be one without its syntax error.
    pub(crate) is_recipe: bool,
    published: Option<Arc<Published>>,
    rules: Arc<OwnRules>,
    /// Its jobs hold the aliases and defaults of an `srtslurm.yaml`.
    has_cluster: bool,
    findings: OnceLock<Vec<Diagnostic>>,
}

impl Parsed for YamlFile {
    fn document(&self) -> Option<&Document> {
        self.document.as_ref().ok()
    }

    fn recipe(&self) -> Option<&RecipeFile> {
        if self.has_cluster { None } else { self.recipe.as_ref() }
    }
}

impl YamlFile {
    pub(crate) fn read(file: &SourceFile, input: &InputFile, options: ReadOptions) -> Self {
        if is_script(&file.path) {
            return Self { is_recipe: false, ..Self::new(file.id, input, Err(not_a_recipe::script(file.id))) };
        }
        let document = yaml::read(file);
        let mut faults = Vec::new();
        let recipe = document.as_ref().ok().and_then(|document| srt::read(document, options, &mut faults));
        let is_recipe = recipe.is_some() || document.is_err() && srt::deployment::resembles_recipe(&file.text);
        Self {
            recipe,
            faults,
            is_recipe,
            has_cluster: options.cluster.is_some(),
            ..Self::new(file.id, input, document)
        }
    }

    /// A file that is no text may have been a recipe, so it is taken for one.
    pub(super) fn new(id: FileId, input: &InputFile, document: Result<Document, Diagnostic>) -> Self {
        Self {
            id,
            input: input.clone(),
            document,
            recipe: None,
            faults: Vec::new(),
            is_recipe: true,
            published: None,
            rules: Arc::default(),
            has_cluster: false,
            findings: OnceLock::new(),
        }
    }

    /// The same file under a project's rules, and in an srt-slurm checkout, whose schemas may have more fields.
    pub(super) fn under(self, published: Option<Arc<Published>>, rules: &Arc<OwnRules>) -> Self {
        Self { published, rules: Arc::clone(rules), ..self }
    }

    /// Other YAML is passed over, unless the user named it.
    pub(crate) fn is_checked(&self) -> bool {
        self.is_recipe || self.input.named
    }

    /// Whether a fault may hide some of its jobs.
    pub(crate) fn is_broken(&self) -> bool {
        self.is_checked() && (self.recipe.is_none() || self.faults.iter().any(Diagnostic::is_error))
    }

    pub(crate) fn jobs(&self) -> &[Job] {
        self.recipe.as_ref().map_or(&[], RecipeFile::jobs)
    }

    /// Merged, in order of place, at their levels, and without those that a comment allows. `file` is its own text.
    pub(crate) fn findings(&self, file: &SourceFile, levels: &Levels) -> &[Diagnostic] {
        self.findings.get_or_init(|| match (&self.document, &self.recipe) {
            _ if !self.is_checked() => Vec::new(),
            (Err(fault), _) => vec![fault.clone()],
            (Ok(_), None) => vec![not_a_recipe::finding(self.id)],
            (Ok(document), Some(recipe)) => check(self, file, document, recipe, &HashSet::default(), levels),
        })
    }

    /// The same without the jobs of these selectors, which are checked with the rows that run them.
    pub(super) fn findings_without(
        &self,
        selectors: &HashSet<String>,
        file: &SourceFile,
        levels: &Levels,
    ) -> Vec<Diagnostic> {
        match (&self.document, &self.recipe) {
            (Ok(document), Some(recipe)) => check(self, file, document, recipe, selectors, levels),
            _ => self.findings(file, levels).to_vec(),
        }
    }
}

fn check(
    YamlFile { faults, published, rules: own, .. }: &YamlFile,
    file: &SourceFile,
    document: &Document,
    recipe: &RecipeFile,
    skipped: &HashSet<String>,
    levels: &Levels,
) -> Vec<Diagnostic> {
    let check_job = |job: &Job| {
        let mut found = Vec::new();
        if skipped.contains(job.selector()) {
            return found;
        }
        // The name of a file with many jobs describes none of them, but its folders describe them all.
        let described_by = if recipe.kind == FileKind::Plain { &file.path } else { &file.path.with_file_name("_") };
        rules::check(job, described_by, own.of_site(), &mut found);
        if let Some(published) = published {
            published.excuse(job, &mut found);
        }
        for diagnostic in found.iter_mut().filter(|diagnostic| diagnostic.path.is_none()).take(PATHS_LOOKED_UP) {
            diagnostic.path = srt::path_of(job, diagnostic.span);
        }
        if recipe.jobs().len() > 1 {
            found.iter_mut().for_each(|diagnostic| diagnostic.jobs.push(job.selector().into()));
        }
        found
    };
    let of_jobs: Vec<Diagnostic> = match recipe.jobs() {
        [only] => check_job(only),
        many => many.par_iter().flat_map_iter(check_job).collect(),
    };
    let mut of_file = faults.clone();
    of_file.extend(of_jobs);
    rules::yaml::check_duplicates(file, document, &mut of_file);

    rules::apply_allow_comments(file, &document.comments, own, &mut of_file);
    let mut diagnostics = diagnostic::merge(of_file);
    levels.apply(&mut diagnostics);
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.file == file.id) {
        diagnostic.fix.take_if(|fix| fix.edits.iter().any(|edit| document.is_aliased(edit.span)));
    }
    diagnostics
}
