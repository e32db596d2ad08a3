//! The jobs of a `.recipe` file, by the declaration that gives them.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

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
    /// The declarations that it inherits from.
    pub(super) ancestors: HashSet<Span>,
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
                ancestors: ancestors(&project.program, recipe),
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

fn ancestors(program: &Program, recipe: &Layer) -> HashSet<Span> {
    let (mut seen, mut pending) = (HashSet::default(), recipe.parents.clone());
    while let Some(id) = pending.pop() {
        let parent = &program.layers[id];
        if seen.insert(parent.body.span) {
            pending.extend(&parent.parents);
        }
    }
    seen
}
