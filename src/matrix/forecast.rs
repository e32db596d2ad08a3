//! Finds that a run will pass a limit, at a fraction of the cost of running until it does. No count is ever too high.

use rayon::prelude::*;

use super::Job;
use super::budget::Meter;
use crate::config::Outputs;
use crate::engine::{self, Word};
use crate::eval::{Naming, Point, Stage, Table, Tables};
use crate::expr::Workload;
use crate::limits;
use crate::resolve::Program;
use crate::syntax::ast::DeclarationKind;
use crate::value::{Map, Node};

/// What makes several jobs of one plan.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Multiplier {
    Workloads,
    Points,
}

/// Counting bands and variants is much quicker than evaluating them until the limit is reached.
pub(super) fn has_too_many_plans(program: &Program) -> bool {
    let choices = |kind| program.layers.iter().filter(|layer| layer.kind == kind).count() + 1;
    let most = program.recipes.len().saturating_mul(choices(DeclarationKind::Band));
    if most.saturating_mul(choices(DeclarationKind::Variant)) <= limits::DEPLOYMENTS.max {
        return false;
    }
    let plans = Meter::new(limits::DEPLOYMENTS, "");
    program.recipes.par_iter().any(|recipe| {
        plans.add(program.families(*recipe, &mut Vec::new()).iter().map(|family| family.plans.len()).sum());
        plans.is_over()
    })
}

/// Only for [`Multiplier::Points`] is any job evaluated: a band's first, which tells whether each point gets its own.
pub(super) fn has_too_many_jobs(program: &Program, naming: Naming, multiplier: Multiplier) -> bool {
    passes(limits::DEPLOYMENTS.max, program, |band| {
        let is_per_point = multiplier == Multiplier::Points && band.job(0, naming).is_some_and(|job| job.is_per_point);
        if is_per_point { band.points.len() } else { 1 }
    })
}

/// Evaluates the jobs without checking them or keeping their text.
pub(super) fn has_too_much_text(program: &Program, naming: Naming, outputs: &Outputs) -> bool {
    let mut jobs_left = limits::DEPLOYMENTS.max;
    passes(limits::OUTPUT_BYTES.max, program, |band| {
        let Some(first) = (jobs_left > 0).then(|| band.job(0, naming)).flatten() else { return 0 };
        let is_new = |at: &usize| !band.points[..*at].contains(&band.points[*at]);
        let others = (1..if first.is_per_point { band.points.len() } else { 1 }).filter(is_new);
        let others = others.filter_map(|at| band.job(at, naming)).filter(|job| job.is_per_point);
        let mut bytes = if band.is_first && is_in_script(&first, outputs) { least_script(&first) } else { 0 };
        for job in [first].into_iter().chain(others) {
            (jobs_left, bytes) = (jobs_left.saturating_sub(1), bytes + least_yaml(&job, outputs));
            if bytes > limits::OUTPUT_BYTES.max {
                break;
            }
        }
        bytes
    })
}

/// A plan at one workload, with the points that are not skipped. It has at least one.
struct Band<'a> {
    table: &'a Table<'a>,
    workload: Option<Workload>,
    points: Vec<Option<i64>>,
    /// Of its family.
    is_first: bool,
}

impl<'a> Band<'a> {
    fn point(&self, conc: Option<i64>) -> Point<'a> {
        Point::new(self.table, Stage::At { workload: self.workload, conc })
    }

    fn job(&self, at: usize, naming: Naming) -> Option<Job> {
        self.point(self.points[at]).job(Naming { points: &[], ..naming }).ok()
    }
}

/// Whether the bands of a run together count for more than `most`.
fn passes(most: usize, program: &Program, mut count: impl FnMut(&Band) -> usize) -> bool {
    let (mut total, mut tested, mut tables) = (0, 0, Tables::default());
    let families = program.recipes.iter().flat_map(|recipe| program.families(*recipe, &mut Vec::new()));
    for (at, plan) in families.flat_map(|family| family.plans.into_iter().enumerate()) {
        let table = tables.table(&plan);
        let workloads = Point::new(&table, Stage::Workload).workloads().unwrap_or_default().0;
        for (nth, workload) in workloads.into_iter().enumerate() {
            let Ok(listed) = Point::new(&table, Stage::Conc(workload)).points() else { continue };
            let listed = listed.map_or(vec![None], |(points, _)| points.into_iter().map(Some).collect());
            let mut band = Band { table: &table, workload, points: Vec::new(), is_first: at == 0 && nth == 0 };
            tested += if plan.tests_points() { listed.len() } else { 0 };
            let is_kept = |conc: &Option<i64>| matches!(band.point(*conc).skipped(), Ok(None));
            band.points = if plan.tests_points() { listed.into_iter().filter(is_kept).collect() } else { listed };
            total += if band.points.is_empty() { 0 } else { count(&band) };
            if total > most || tested > limits::LOOP_TURNS.max {
                return total > most;
            }
        }
    }
    false
}

/// No more bytes than the job's YAML will have. A job for InferenceX is held until all are made, so it always counts.
pub(super) fn least_yaml(job: &Job, outputs: &Outputs) -> usize {
    /// Both layouts indent a role's keys at least so far.
    const ROLE_INDENT: usize = 4;
    if outputs.srt_slurm.is_none() && (outputs.inferencex.is_none() || job.extras.inferencex.is_none()) {
        return 0;
    }
    let roles = job.deployment.roles.iter().flat_map(|role| [&role.flags, &role.env]);
    roles.map(|map| text_of(map) + map.len() * ROLE_INDENT).sum::<usize>() + text_of(&job.deployment.fields)
}

pub(super) fn is_in_script(job: &Job, outputs: &Outputs) -> bool {
    outputs.launch.is_some() && outputs.srt_slurm.is_some() && job.is_one_server()
}

/// No more bytes than the job will add to its launch script, which is the texts that the script copies as they are.
fn least_script(job: &Job) -> usize {
    let (Some(kind), [role]) = (job.deployment.engine, job.deployment.roles.as_slice()) else { return 0 };
    let Some(command) = engine::of(kind).command(&role.flags) else { return 0 };
    let flags = command.rows.iter().flatten().filter_map(|word| match word {
        Word::Value(node) => node.as_str(),
        _ => None,
    });
    let variables = role.env.iter().filter_map(|entry| entry.node.as_str()).filter(|text| !text.contains(['{', '}']));
    let setup = job.extras.setup.iter().map(|lines| lines.trim_start()).filter(|lines| !lines.starts_with('#'));
    flags.chain(variables).chain(setup).map(str::len).sum::<usize>() + command.config.as_ref().map_or(0, text_of)
}

fn text_of(map: &Map) -> usize {
    #[derive(Clone, PartialEq)]
    struct LeastText;
    fn of(node: &Node) -> usize {
        let items = || node.as_list().map(|items| items.iter().map(of).sum());
        node.as_str().map(str::len).or_else(items).or_else(|| node.as_map().map(text_of)).unwrap_or(1)
    }
    let count = || map.iter().map(|entry| entry.key.len() + ": ".len() + of(&entry.node)).sum::<usize>();
    map.note(LeastText, count).copied().unwrap_or_else(count)
}
