//! The jobs of a `.recipe` file, by the declaration that gives them.

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use super::SUFFIX;
use crate::base::source::Span;
use crate::language::matrix::Family;
use crate::language::resolve::{Layer, Program};
use crate::project::{Project, Report};
use crate::srt::{Job, JobId};

pub(super) struct Matrix {
    pub(super) declared: Vec<Declared>,
    twins: HashMap<(JobId, Option<i64>), Job>,
    pub(super) report: Report,
}

/// One `recipe` of the file. In a loop it gives several.
pub(super) struct Declared {
    pub(super) span: Span,
    /// The declarations that it inherits from, in the order in which they apply.
    pub(super) ancestors: IndexSet<Span>,
    pub(super) existing_twin: Option<Span>,
    /// Those of the recipe itself, without its variants and those that no row runs.
    pub(super) jobs: Vec<Job>,
    /// The statements that keep its twin out of its own recipe files in InferenceX.
    pub(super) places: Vec<String>,
    pub(super) name: String,
}

impl Matrix {
    pub(super) fn new(project: &Project) -> Self {
        let (report, families) = project.check_with(&Family::clone);
        let mut declared: IndexMap<Span, Declared> = IndexMap::new();
        let mut twins = HashMap::default();
        for family in families {
            let recipe = family.recipe;
            let entry = declared.entry(recipe.body.span).or_insert_with(|| Declared {
                span: recipe.body.span,
                ancestors: ancestors(&project.program, recipe, IndexSet::new()),
                existing_twin: None,
                jobs: Vec::new(),
                places: Vec::new(),
                name: recipe.name.to_string(),
            });
            match family.variant {
                None => entry.jobs.extend(family.jobs().cloned()),
                Some(variant) if variant.name == SUFFIX => {
                    entry.existing_twin = Some(variant.span);
                    twins.extend(family.jobs().map(|job| (position(job), job.clone())));
                }
                Some(_) => {}
            }
        }
        for declared in declared.values_mut() {
            declared.places = super::places::statements(&declared.jobs);
            declared.jobs.retain(|job| job.extras.has_row());
        }
        Self { declared: declared.into_values().collect(), twins, report }
    }

    /// A twin that was there before, and has other flags or variables `after` an edit.
    pub(super) fn changed_twin(&self, after: &Matrix) -> Option<&Job> {
        let is_changed = |old: &&Job| {
            let Some(new) = after.twin_of(old) else { return true };
            old.roles.iter().zip(&new.roles).any(|(old, new)| old.flags != new.flags || old.env != new.env)
        };
        self.twins.values().filter(is_changed).min_by_key(|job| (job.span, job.id.label()))
    }

    /// A twin that reads `conc` where its baseline does not has several jobs, of which this is the first.
    pub(super) fn twin_of(&self, job: &Job) -> Option<&Job> {
        self.twins.get(&position(job))
    }
}

/// What a job and its twin have in common: the recipe, band and workload, and the first point.
fn position(job: &Job) -> (JobId, Option<i64>) {
    let JobId { recipe, band, workload, .. } = job.id.clone();
    (JobId { recipe, band, workload, ..JobId::default() }, job.points.first().copied())
}

/// The recipe and the band of a job.
pub(super) fn label(job: &Job) -> String {
    format!("{} {}", job.id.recipe, job.id.band.as_deref().unwrap_or_default()).trim_end().to_owned()
}

/// Adds the ancestors of a layer to those that are `seen`, each after its own.
fn ancestors(program: &Program, layer: &Layer, mut seen: IndexSet<Span>) -> IndexSet<Span> {
    for parent in layer.parents.iter().map(|id| &program.layers[*id]) {
        if !seen.contains(&parent.body.span) {
            seen = ancestors(program, parent, seen);
            seen.insert(parent.body.span);
        }
    }
    seen
}
