//! Splits a band's range of `CONC` wherever a test's result changes, so that a script can serve unlisted values.

use std::sync::Arc;

use super::band::Context;
use super::{Job, Skipped};
use crate::base::limits;
use crate::base::value::{Formula, Text};
use crate::engine;
use crate::expr::{Test, Topology};

#[derive(Clone)]
pub(crate) struct Segment {
    /// Both ends count. `None` in a band that has no `conc`, which takes any.
    pub(crate) range: Option<(i64, i64)>,
    pub(crate) outcome: Outcome,
}

#[derive(Clone)]
pub(crate) enum Outcome {
    /// The job's formulas hold throughout the segment, for any `dram` that passes the tests.
    Run {
        job: Arc<Job>,
        dram_tests: Vec<Test>,
    },
    Refuse(Text),
}

impl Job {
    /// Whether a script starts the engine itself. Otherwise it submits the YAML.
    pub(crate) fn is_one_server(&self) -> bool {
        let on_one_node = self.deployment.roles.iter().all(|role| role.node_count() == Some(1));
        let can_start = |kind| engine::of(kind).command(&Default::default()).is_some();
        self.topology == Topology::Aggregated(1) && on_one_node && self.deployment.engine.is_some_and(can_start)
    }
}

/// `listed` includes the skipped points. `varies` is false if nothing, guards included, can read `conc`.
pub(super) fn split(
    context: &Context,
    listed: &[i64],
    skipped: &[Skipped],
    jobs: &[Arc<Job>],
    varies: bool,
) -> Vec<Segment> {
    let mut points = listed.to_vec();
    points.sort_unstable();
    points.dedup();
    let whole = points.first().copied().zip(points.last().copied());
    let run = |job: &Arc<Job>| Outcome::Run { job: job.clone(), dram_tests: Vec::new() };
    let refusal =
        |conc| skipped.iter().find(|point| point.conc == conc).map(|point| Outcome::Refuse(point.reason.clone()));
    let Some(first) = jobs.first() else {
        let reason = skipped.first().and_then(|point| refusal(point.conc));
        return reason.map(|outcome| Segment { range: whole, outcome }).into_iter().collect();
    };

    if !jobs.iter().all(|job| job.is_one_server()) && whole.is_some() {
        let at = |conc| refusal(Some(conc)).or_else(|| jobs.iter().find(|job| job.points.contains(&conc)).map(run));
        return points
            .iter()
            .filter_map(|&conc| Some(Segment { range: Some((conc, conc)), outcome: at(conc)? }))
            .collect();
    }
    match whole {
        Some((lowest, highest)) if varies || first.extras.dram.is_some() => {
            let only_listed = || {
                let points = points.iter().take_while(|_| !context.is_over());
                points.map(|&conc| Segment { range: Some((conc, conc)), outcome: probe(context, conc).outcome })
            };
            sweep(context, &points, lowest, highest).unwrap_or_else(|| only_listed().collect())
        }
        _ => vec![Segment { range: whole, outcome: run(first) }],
    }
}

/// `None` if the band is over the segment limit.
fn sweep(context: &Context, points: &[i64], lowest: i64, highest: i64) -> Option<Vec<Segment>> {
    let mut segments = Vec::new();
    let mut from = lowest;
    for _ in (0..limits::BAND_SEGMENTS.max).take_while(|_| !context.is_over()) {
        let start = probe(context, from);
        let to = start.holds_until(from, highest);
        let fault = start.fault.clone().or_else(|| (to > from).then(|| probe(context, to).fault).flatten());
        match fault {
            None => segments.push(Segment { range: Some((from, to)), outcome: start.outcome }),
            Some(reason) => {
                let listed = points.iter().filter(|conc| (from..=to).contains(*conc));
                segments.extend(
                    listed.map(|&conc| Segment { range: Some((conc, conc)), outcome: probe(context, conc).outcome }),
                );
                segments.push(Segment { range: Some((from, to)), outcome: Outcome::Refuse(reason) });
            }
        }
        if to == highest {
            return Some(segments);
        }
        from = to + 1;
    }
    None
}

/// One evaluation, and how far its result carries.
struct Probe {
    outcome: Outcome,
    /// Why the job fails a check.
    fault: Option<Text>,
    tests: Vec<Test>,
    dram: i64,
}

fn probe(context: &Context, conc: i64) -> Probe {
    let mut point = context.point(Some(conc));
    let skipped = point.skipped().ok().flatten();
    if skipped.is_none() {
        point.check_requirements();
        point.trace_script();
    }
    let mut seen = foldhash::HashSet::default();
    let mut tests = std::mem::take(&mut point.ledger.tests);
    tests.retain(|test| seen.insert(test.clone()));
    let dram = point.known_dram().unwrap_or(0);
    if let Some((reason, _)) = skipped {
        return Probe { outcome: Outcome::Refuse(reason), fault: None, tests, dram };
    }
    let (job, findings) = context.probe(point, conc);
    match job.filter(|job| findings.is_sound && job.is_one_server()) {
        Some(job) => {
            let dram_tests = tests.iter().filter(|test| test.mentions(&Formula::Dram)).cloned().collect();
            Probe { outcome: Outcome::Run { job: Arc::new(job), dram_tests }, fault: None, tests, dram }
        }
        None => {
            let error = findings.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
            let why = error.map_or("the job needs more than one server", |error| &error.message);
            let reason =
                compact_str::format_compact!("only the listed points are safe here, since at CONC {conc} {why}");
            Probe { outcome: Outcome::Refuse(reason.clone()), fault: Some(reason), tests, dram }
        }
    }
}

impl Probe {
    /// The last value from `from` on at which every test still gives the same result.
    fn holds_until(&self, from: i64, highest: i64) -> i64 {
        let tests: Vec<&Test> = self.tests.iter().filter(|test| test.mentions(&Formula::Conc)).collect();
        tests.iter().fold(highest, |to, test| test.first_failure(from + 1, to, self.dram).map_or(to, |conc| conc - 1))
    }
}
