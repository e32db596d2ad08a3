//! The complete jobs of a master key. Whatever works by key starts from [`Tree::jobs`].

use std::path::PathBuf;

use super::complete::Launch;
use super::master::{Key, Row, Scenario};
use super::references::{Kind, Reference};
use super::tree::Tree;
use crate::base::source::{FileId, Span};
use crate::srt::{Job, JobId, Workload};

/// What InferenceX submits for one point of a single-node row, or for all points of a multi-node row.
pub(crate) struct RowJob<'a> {
    /// Its `id` names the key as the recipe, and its `points` are the row's.
    ///
    /// In a tree with fragments its origin is `Completed`, and each value that the launcher adds has its span in the
    /// master, in `runners.yaml` or in a shared block, and is marked as not editable. In an older tree its fields are
    /// the recipe's, and the row only tells the model and the release where the recipe names them by an alias.
    pub(crate) job: Job,
    /// The variant as its file has it.
    pub(crate) variant: &'a Job,
    pub(crate) row: Row<'a>,
    /// From the root of the tree, or absolute for a file under `recipe-roots`.
    pub(crate) recipe: PathBuf,
    pub(crate) file: FileId,
    /// Where the row names the recipe.
    pub(crate) named_at: Span,
    /// The recipe is the one that the row names for its accuracy jobs.
    pub(crate) is_eval: bool,
}

impl RowJob<'_> {
    /// The variant's selector, even where the row names only the file. Empty for a plain file.
    pub(crate) fn selector(&self) -> &str {
        self.variant.selector()
    }
}

impl Tree {
    /// The jobs of a key, in the order of its rows and their points. [`Tree::read_references`] must have run.
    ///
    /// A row gives none if it runs a script, or if its recipe is missing or cannot be read. Nor does a point that
    /// matches no variant or several. `check` reports each of these that is a fault.
    pub(crate) fn jobs<'a>(&'a self, key: Key<'a>) -> Vec<RowJob<'a>> {
        let mut jobs = Vec::new();
        for (at, row) in key.rows().enumerate() {
            for reference in self.references(row) {
                jobs.append(&mut self.jobs_of_reference(row, at + 1, &reference));
            }
        }
        jobs
    }

    /// `number` is the row's place in its key, from 1.
    fn jobs_of_reference<'a>(&'a self, row: Row<'a>, number: usize, reference: &Reference) -> Vec<RowJob<'a>> {
        let Some(recipe) = self.find(reference) else { return Vec::new() };
        let (Some(file), Some(variants)) = (self.text(recipe), self.variants(reference)) else { return Vec::new() };
        let (is_eval, named_at) = (reference.kind == Kind::EvalRecipe, reference.span);
        let job_of = |variant: &'a Job, conc: Option<i64>| {
            let launch = Launch { tree: self, row, conc, is_eval };
            let mut job = Job::new(launch.complete(variant), variant.selector());
            // sa-bench runs the recipe's own list, whatever the row says.
            if self.names_recipes_in_rows || job.points.is_empty() {
                job.points = launch.points();
            }
            let workload = row.workload();
            job.id = JobId { recipe: row.key.name.into(), row: Some(number), workload, conc, ..job.id };
            RowJob { job, variant, row, recipe: recipe.to_owned(), file, named_at, is_eval }
        };
        if row.key.is_multinode() || row.scenario == Scenario::Video {
            if self.names_recipes_in_rows && variants.len() > 1 {
                return Vec::new();
            }
            return variants.iter().map(|variant| job_of(variant, None)).collect();
        }
        let mut jobs = Vec::new();
        for conc in row.concurrencies() {
            let mut matching = variants.iter().filter(|variant| self.objection(variant, row, conc).is_none());
            if let (Some(variant), None) = (matching.next(), matching.next()) {
                jobs.push(job_of(variant, Some(conc)));
            }
        }
        jobs
    }
}

impl Row<'_> {
    pub(crate) fn workload(self) -> Option<Workload> {
        let length = |name| self.workload.number(name);
        match self.scenario {
            Scenario::Fixed => Some(Workload::Fixed { isl: length("isl")?, osl: length("osl")? }),
            Scenario::Agentic => Some(Workload::Agentic),
            Scenario::Video => None,
        }
    }
}
