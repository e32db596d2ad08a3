//! The jobs of a `.recipe` file, by the declaration that gives them.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::SUFFIX;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Files, Sources, Span};
use crate::language::matrix::{self, Family};
use crate::language::resolve::{self, Layer, Program};
use crate::project::compile::{self, Keep, Root};
use crate::project::config::Config;
use crate::srt::Deployment;

#[derive(Default)]
pub(super) struct Matrix {
    pub(super) declared: Vec<Declared>,
    twins: HashMap<Place, Deployment>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// One `recipe` of the file. In a loop it gives several.
pub(super) struct Declared {
    pub(super) span: Span,
    /// The declarations that it inherits from.
    pub(super) ancestors: HashSet<Span>,
    pub(super) existing_twin: Option<Span>,
    /// Those of the recipe itself, without its variants.
    pub(super) jobs: Vec<Job>,
    pub(super) name: String,
}

pub(super) struct Job {
    pub(super) place: Place,
    pub(super) deployment: Deployment,
    /// The points that it runs, if each has a job of its own.
    pub(super) conc: Option<i64>,
}

/// Where a job stands in its family, which is the same for its twin.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) recipe: String,
    pub(super) band: String,
    /// Which workload of which band.
    position: usize,
    first_point: Option<i64>,
}

impl Job {
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.place.recipe, self.place.band).trim_end().to_owned()
    }
}

impl Matrix {
    pub(super) fn of(root: &Root, files: &dyn Files, sources: &mut Sources, config: &Config) -> Self {
        let mut diagnostics = Vec::new();
        // The root's text is given with the files, so it is never unreadable.
        let Ok(program) = resolve::resolve(std::slice::from_ref(root), files, sources, &mut diagnostics) else {
            return Self::default();
        };
        let diagnostics = compile::compile_program(&program, diagnostics, config, None, Keep::Paths).diagnostics;

        let mut declared: IndexMap<Span, Declared> = IndexMap::new();
        let mut twins = HashMap::default();
        for family in matrix::expand(&program, config.options(None), &mut Vec::new(), |family| family) {
            let recipe = family.recipe;
            let entry = declared.entry(recipe.body.span).or_insert_with(|| Declared {
                span: recipe.body.span,
                ancestors: ancestors(&program, recipe),
                existing_twin: None,
                jobs: Vec::new(),
                name: recipe.name.to_string(),
            });
            match family.variant {
                None => entry.jobs.extend(jobs(&family)),
                Some(variant) if variant.name == SUFFIX => {
                    entry.existing_twin = Some(variant.span);
                    twins.extend(jobs(&family).map(|job| (job.place, job.deployment)));
                }
                Some(_) => {}
            }
        }
        Self { declared: declared.into_values().collect(), twins, diagnostics }
    }

    /// A twin that reads `conc` where its baseline does not has several jobs, of which this is the first.
    pub(super) fn twin_of(&self, job: &Job) -> Option<&Deployment> {
        self.twins.get(&job.place)
    }
}

fn jobs<'a>(family: &'a Family) -> impl Iterator<Item = Job> + 'a {
    family.bands.iter().enumerate().flat_map(move |(position, band)| {
        band.jobs.iter().map(move |job| {
            let (recipe, first_point) = (family.recipe.name.to_string(), job.points.first().copied());
            let place = Place { recipe, band: band.name().unwrap_or_default().to_owned(), position, first_point };
            Job { place, deployment: job.deployment.clone(), conc: job.id.conc }
        })
    })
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
