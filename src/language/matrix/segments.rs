//! Splits a band's range of `CONC` wherever a test's result changes, so that a script can serve unlisted values.

use std::sync::Arc;

use super::band::Context;
use crate::base::limits;
use crate::base::value::{Formula, Text};
use crate::expr::Test;
use crate::language::eval::Script;
use crate::srt::Job;

#[derive(Clone)]
pub(crate) struct Segment {
    /// Both ends count. `None` in a band that has no `conc`, which takes any.
    pub(crate) range: Option<(i64, i64)>,
    pub(crate) launch: Launch,
}

/// What a script does with a `CONC`.
#[derive(Clone)]
pub(crate) enum Launch {
    /// It starts the server itself. The formulas hold throughout the segment.
    Serve(Arc<Script>),
    /// It hands the job's YAML to srtctl.
    Submit(Arc<Job>),
    Refuse(Text),
}

/// `varies` is false if nothing, guards included, can read `conc`.
pub(super) fn split(context: &Context, jobs: &[Arc<Job>], varies: bool) -> Vec<Segment> {
    let skipped = &context.band().skipped;
    let mut points: Vec<i64> = context.band().listed().collect();
    points.sort_unstable();
    points.dedup();
    let whole = points.first().copied().zip(points.last().copied());
    let launch = |job: &Arc<Job>, conc| {
        let script = if job.is_one_server() { context.script(&mut context.point(conc)) } else { None };
        script.map_or_else(|| Launch::Submit(job.clone()), |script| Launch::Serve(script.into()))
    };
    let refusal =
        |conc| skipped.iter().find(|point| point.conc == conc).map(|point| Launch::Refuse(point.reason.clone()));
    let Some(first) = jobs.first() else {
        let reason = skipped.first().and_then(|point| refusal(point.conc));
        return reason.map(|launch| Segment { range: whole, launch }).into_iter().collect();
    };
    if !jobs.iter().all(|job| job.is_one_server()) && whole.is_some() {
        let mut segments = Vec::with_capacity(points.len());
        for conc in points {
            let job = jobs.iter().find(|job| job.points.contains(&conc));
            let launch = refusal(Some(conc)).or_else(|| Some(launch(job?, Some(conc))));
            segments.extend(launch.map(|launch| Segment { range: Some((conc, conc)), launch }));
        }
        return segments;
    }
    match whole {
        Some((lowest, highest)) if varies || first.extras.dram.is_some() => {
            let only_listed = || {
                let points = points.iter().take_while(|_| !context.is_over());
                points.map(|&conc| Segment { range: Some((conc, conc)), launch: probe(context, conc).launch })
            };
            sweep(context, &points, lowest, highest).unwrap_or_else(|| only_listed().collect())
        }
        _ => vec![Segment { range: whole, launch: launch(first, first.points.first().copied()) }],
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
            None => segments.push(Segment { range: Some((from, to)), launch: start.launch }),
            Some(reason) => {
                let listed = points.iter().filter(|conc| (from..=to).contains(*conc));
                segments.extend(
                    listed.map(|&conc| Segment { range: Some((conc, conc)), launch: probe(context, conc).launch }),
                );
                segments.push(Segment { range: Some((from, to)), launch: Launch::Refuse(reason) });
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
    launch: Launch,
    /// Why the job fails a check.
    fault: Option<Text>,
    /// Those of `conc` on which the script or the guards depend.
    tests: Vec<Test>,
    dram: i64,
}

fn probe(context: &Context, conc: i64) -> Probe {
    let mut point = context.point(Some(conc));
    let skipped = point.skipped().ok().flatten();
    let mut script = None;
    if skipped.is_none() {
        point.check_requirements();
        script = context.script(&mut point);
    }
    // The rest of the job is evaluated only to check it, so its tests do not count.
    let (tests, dram) = (point.tests_of(&Formula::Conc), point.known_dram().unwrap_or(0));
    if let Some((reason, _)) = skipped {
        return Probe { launch: Launch::Refuse(reason), fault: None, tests, dram };
    }
    let (_, verdict) = context.checked_job(&mut point, Some(conc), &[conc]);
    match script {
        Some(script) if verdict.is_sound => Probe { launch: Launch::Serve(script.into()), fault: None, tests, dram },
        _ => {
            let error = verdict.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
            let why = error.map_or("the job needs more than one server", |error| &error.message);
            let reason =
                compact_str::format_compact!("only the listed points are safe here, since at CONC {conc} {why}");
            Probe { launch: Launch::Refuse(reason.clone()), fault: Some(reason), tests, dram }
        }
    }
}

impl Probe {
    /// The last value from `from` on at which every test still gives the same result.
    fn holds_until(&self, from: i64, highest: i64) -> i64 {
        self.tests
            .iter()
            .fold(highest, |to, test| test.first_failure(from + 1, to, self.dram).map_or(to, |conc| conc - 1))
    }
}
