//! Every finding of a project: in its source, its outputs, its YAML and its InferenceX trees.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::compile::{self, Compiled, Keep};
use super::{InputKind, PassedOver, Project, YamlFile};
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{FileId, Sources, normalize};
use crate::emit::inferencex::Checkout;
use crate::inferencex::Counts;
use crate::inferencex::changes::Side;
use crate::inferencex::layout::RECIPES_FOLDER;
use crate::language::matrix::Family;
use crate::rules::{self, tree::RunByRows};

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) sources: Sources,
    /// Merged, in order of place, and at their levels.
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) coverage: Coverage,
}

/// How much was checked, and how much was not.
#[derive(Default)]
pub(crate) struct Coverage {
    pub(crate) files: usize,
    pub(crate) jobs: usize,
    pub(crate) trees: Vec<Counts>,
    /// YAML found in a folder that is no recipe.
    pub(crate) other_yaml: usize,
    /// YAML found in a folder that `build` wrote.
    pub(crate) generated: usize,
    pub(crate) unrecognized: rules::Unrecognized,
    pub(crate) passed_over: PassedOver,
}

impl Report {
    /// The findings of what [`Project::read_each`] gave.
    pub(crate) fn of(projects: &[Project]) -> Self {
        let mut report = Self::default();
        for project in projects {
            report.add(project, project.build(Keep::Paths));
        }
        report
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error())
    }

    fn add(&mut self, project: &Project, mut compiled: Compiled) {
        let Project { inputs, sources, program, yaml, .. } = project;
        let levels = &inputs.config.levels;
        let mut found = compiled.diagnostics;
        let (mut of_trees, mut run) = (Vec::new(), RunByRows::default());
        for tree in &project.trees {
            let base = inputs.trees.get(&tree.root).and_then(Option::as_ref).map(|base| base.side());
            self.coverage.trees.push(rules::tree::check(
                Side { tree, sources },
                base,
                &program.rules,
                &mut run,
                &mut of_trees,
            ));
        }
        for tree in &project.trees_around {
            let files = yaml.iter().map(|file| file.id).collect();
            rules::tree::check_fragments(Side { tree, sources }, &files, &program.rules, &mut run, &mut of_trees);
        }
        of_trees.retain(|diagnostic| !project.is_excluded_recipe(diagnostic.span.file));
        let check_alone = |file: &Arc<YamlFile>| match run.variants(file.id) {
            Some(selectors) => file.findings_without(selectors, sources.file(file.id), levels),
            None => file.findings(sources.file(file.id), levels).to_vec(),
        };
        let of_yaml: Vec<_> = yaml.par_iter().map(check_alone).collect();
        found.extend(of_yaml.into_iter().flatten().filter(|diagnostic| !run.has_reported(diagnostic)));
        found
            .extend(project.clusters.diagnostics.iter().chain(&project.checkouts.diagnostics).cloned().chain(of_trees));
        let mut found = diagnostic::merge(found);
        levels.apply(&mut found);
        self.diagnostics.append(&mut found);
        self.sources = sources.clone();

        self.coverage.unrecognized.append(&mut compiled.unrecognized);
        self.coverage.unrecognized.append(&mut run.unrecognized);
        for job in yaml.iter().filter(|file| !run.has_run(file.id)).flat_map(|file| file.jobs()) {
            self.coverage.unrecognized.add(job);
        }
        let checked_yaml = yaml.iter().filter(|file| file.is_checked()).count();
        self.coverage.files += project.program.roots.len() + checked_yaml + inputs.of_kind(InputKind::OfTree).count();
        self.coverage.jobs += compiled.jobs + yaml.iter().map(|file| file.jobs().len()).sum::<usize>();
        self.coverage.other_yaml += yaml.len() - checked_yaml;
        self.coverage.generated += project.generated.len();
        self.coverage.passed_over.add(&inputs.passed_over);
    }
}

impl Project {
    /// A tree reads every recipe that its rows name, even one that `recipec.toml` leaves out.
    fn is_excluded_recipe(&self, file: FileId) -> bool {
        let (Some(root), path) = (&self.inputs.root, normalize(&self.sources.file(file).path)) else { return false };
        let Ok(relative) = path.strip_prefix(normalize(root)) else { return false };
        relative.iter().any(|part| part == RECIPES_FOLDER)
            && relative.ancestors().any(|path| self.inputs.config.excludes(path))
            && self.yaml.iter().all(|input| input.id != file)
    }

    /// All that `recipec check` finds.
    pub(crate) fn check(&self) -> Report {
        Report::of(std::slice::from_ref(self))
    }

    /// The same, and what `each` makes of every family, in the order of the source.
    ///
    /// A family is dropped once `each` has seen it, so that a large project never holds all its jobs.
    pub(crate) fn check_with<'p, T: Send>(&'p self, each: &(dyn Fn(&Family<'p>) -> T + Sync)) -> (Report, Vec<T>) {
        // The expansion only passes numbers on, so that it is compiled once and not for each `T`.
        let made = Mutex::new(Vec::new());
        let (compiled, order) = compile::compile(self, Keep::Paths, None, &|family| {
            let result = each(family);
            let mut made = made.lock().unwrap_or_else(PoisonError::into_inner);
            made.push(Some(result));
            made.len() - 1
        });
        let mut made = made.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut report = Report::default();
        report.add(self, compiled);
        (report, order.into_iter().filter_map(|at| made[at].take()).collect())
    }

    /// The outputs of the source, with the findings of the source and of the outputs.
    pub(crate) fn build(&self, keep: Keep) -> Compiled {
        self.build_into(keep, None)
    }

    /// The InferenceX files then follow the checkout. The spans of its tree must be in a copy of this project's sources.
    pub(crate) fn build_into(&self, keep: Keep, checkout: Option<&Checkout>) -> Compiled {
        compile::compile(self, keep, checkout, &|_| 0).0
    }
}
