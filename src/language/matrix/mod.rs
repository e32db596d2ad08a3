//! Expands a program into its families, bands and jobs, and checks each job. This is the work that runs on all cores.

mod band;
mod budget;
mod check;
mod fixes;
mod points;
mod replaced;
mod segments;
mod share;
mod unused;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use budget::Meter;
pub(crate) use check::Checker;
use foldhash::HashSet;
pub(crate) use points::{BandPoints, Skipped, points};
use rayon::prelude::*;
pub(crate) use segments::{Launch, Segment};

use self::budget::Budget;
use self::share::Share;
use crate::base::diagnostic::{self, Diagnostic};
use crate::language::eval::{Sorted, Tables};
use crate::language::resolve::{Layer, Plan, Program};
use crate::rules::{Levels, OwnRules};
use crate::srt::{Job, Published, Schema, Target};

/// Small shares of the recipes keep every core busy to the end.
const SHARES_PER_CORE: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub(crate) levels: &'a Levels,
    pub(crate) rules: &'a OwnRules,
    /// The srt-slurm version that the command line or `recipec.toml` asks for.
    pub(crate) target: Option<Target>,
    /// The schemas of the srt-slurm checkout that holds the source, if one does.
    pub(crate) published: Option<&'a Published>,
    pub(crate) folders: &'a [FolderOptions],
}

/// The options of the source in a folder that has a `recipec.toml` of its own.
#[derive(Clone)]
pub(crate) struct FolderOptions {
    /// Each as a root of the program.
    pub(crate) sources: HashSet<PathBuf>,
    pub(crate) levels: Levels,
    pub(crate) target: Option<Target>,
}

impl Options<'_> {
    /// The options of one source file, by its path in the project.
    pub(crate) fn of_source(self, source: &Path) -> Self {
        match self.folders.iter().rfind(|own| own.sources.contains(source)) {
            Some(own) => Self { levels: &own.levels, target: own.target, ..self },
            None => self,
        }
    }

    /// The version for a recipe that has no `srt-version`.
    pub(crate) fn usual_target(&self) -> Target {
        self.target.unwrap_or(Target::any(Schema::V2))
    }
}

/// A recipe, or one variant of it.
#[derive(Clone)]
pub(crate) struct Family<'p> {
    pub(crate) recipe: &'p Layer,
    pub(crate) variant: Option<&'p Layer>,
    /// Its file, relative to the project.
    pub(crate) source: &'p Path,
    /// The index of that file among the roots. Two PATH arguments may each hold a file of one name.
    pub(crate) root: usize,
    pub(crate) bands: Vec<Band<'p>>,
    /// What was found in this family alone, before it is merged with the rest.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// No error, and nothing lost to one elsewhere. Only then may it be written.
    pub(crate) is_sound: bool,
}

/// One band at one workload.
#[derive(Clone)]
pub(crate) struct Band<'p> {
    pub(crate) listed: BandPoints<'p>,
    /// One for all points, or one for each.
    pub(crate) jobs: Vec<Arc<Job>>,
    /// What a script does at each `CONC`, in rising order.
    pub(crate) segments: Vec<Segment>,
    /// The same for a harness script's accuracy job. Empty outside `inferencex`.
    pub(crate) accuracy_segments: Vec<Segment>,
    /// The jobs where `eval` is true, if the `inferencex` block names a recipe for them.
    pub(crate) accuracy_jobs: Vec<Arc<Job>>,
    /// Its one job at each point, if the points share their YAML but not their single-node row or fragment.
    pub(crate) point_jobs: Vec<Job>,
}

impl Family<'_> {
    /// `<recipe>[-<variant>]`
    pub(crate) fn name(&self) -> String {
        self.variant
            .map_or_else(|| self.recipe.name.to_string(), |variant| format!("{}-{}", self.recipe.name, variant.name))
    }

    /// The folder of its outputs.
    pub(crate) fn folder(&self) -> &Path {
        self.source.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.bands.iter().flat_map(|band| band.jobs.iter().map(Arc::as_ref))
    }
}

impl<'p> Deref for Band<'p> {
    type Target = BandPoints<'p>;

    fn deref(&self) -> &BandPoints<'p> {
        &self.listed
    }
}

/// What all the recipes of one run share.
struct Run<'a, 'm> {
    program: &'a Program,
    options: Options<'a>,
    budget: Budget<'m>,
    /// For each core, so that none waits for another.
    tables: Vec<Mutex<Tables<'a>>>,
}

impl<'p> Run<'p, '_> {
    fn sorted(&self, plan: &Plan<'p>) -> Arc<Sorted<'p>> {
        let tables = &self.tables[rayon::current_thread_index().unwrap_or(0) % self.tables.len()];
        tables.lock().unwrap_or_else(PoisonError::into_inner).sorted(plan)
    }
}

/// A fault in a profile comes again for each job, and merging as they come keeps the copies from filling memory.
fn merge_if_many(diagnostics: &mut Vec<Diagnostic>, merged: &mut usize) {
    if diagnostics.len() > 2 * *merged + 4096 {
        *diagnostics = diagnostic::merge(std::mem::take(diagnostics));
        *merged = diagnostics.len();
    }
}

/// Gives each family to `each` and keeps only the result, so that a large build never holds all its deployments.
///
/// Results are in the order of the source. `diagnostics` holds those of `resolve`, and ends up merged and levelled.
/// `each` counts what it makes in `output`, and the run stops once that is past its limit.
pub(crate) fn expand<'p, T: Send>(
    program: &'p Program,
    options: Options<'p>,
    output: &Meter,
    diagnostics: &mut Vec<Diagnostic>,
    each: impl Fn(Family<'p>) -> T + Sync,
) -> Vec<T> {
    let tables = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
    let run = Run { program, options, budget: Budget::new(output), tables };
    let shares: Vec<(Vec<T>, Vec<Diagnostic>)> = program
        .recipes
        .par_chunks(program.recipes.len().div_ceil(SHARES_PER_CORE * run.tables.len()).max(1))
        .with_max_len(1)
        .map(|recipes| {
            let mut share = Share::new(&run, &each);
            recipes.iter().for_each(|recipe| share.add(*recipe));
            share.finish()
        })
        .collect();
    let mut kept = Vec::with_capacity(program.recipes.len());
    if let Some(fault) = program.recipes.first().and_then(|first| run.budget.fault(program.layers[first.layer].span)) {
        // Which recipe passed the limit depends on the threads, so none of their findings is reported.
        diagnostics.push(fault);
    } else {
        for (mut results, mut found) in shares {
            kept.append(&mut results);
            diagnostics.append(&mut found);
        }
        let mut late = unused::report(program, diagnostics);
        options.levels.apply(&mut late);
        diagnostics.append(&mut late);
    }
    *diagnostics = diagnostic::merge(std::mem::take(diagnostics));
    kept
}
