//! Picks a few layouts, from the latency end to the throughput end. It goes by memory alone, and predicts no speed.

use super::subject::Subject;
use super::trial::{Sizing, Trial, Tried};
use crate::engine::RoleKind;

/// The latency band ends here, if a later band takes over.
const LATENCY_TOP: i64 = 16;

pub(super) struct Band {
    pub(super) name: &'static str,
    pub(super) first: i64,
    pub(super) plain: Capped,
    /// `None` if MTP does not pass, or leaves no room for the first point.
    pub(super) mtp: Option<Capped>,
}

/// A worker whose `batch` admits the band's last point.
pub(super) struct Capped {
    pub(super) trial: Trial,
    pub(super) last: i64,
    /// The estimate of the requests that fit.
    pub(super) requests: Option<i64>,
}

type Passed<'t> = (Trial, &'t Sizing);

pub(super) fn choose(subject: &Subject, tried: &[Tried]) -> Vec<Band> {
    let passed = |mtp: bool| {
        let aggregated = tried.iter().filter(move |it| it.trial.role == RoleKind::Agg && it.trial.mtp == mtp);
        aggregated.filter_map(|it| Some((it.trial, it.outcome.as_ref().ok()?)))
    };
    // A layout that fits only at the higher memory fraction is a last resort.
    let usual = |(trial, _): &Passed| {
        trial.fraction == crate::engine::first_day::fractions(subject.serving.engine, trial.candidate.dp_attention)[0]
    };
    let has_usual = passed(false).any(|it| usual(&it));
    let mut choices: Vec<Passed> = passed(false).filter(|it| !has_usual || usual(it)).collect();
    let Some(fewest) = choices.iter().map(|(trial, _)| trial.candidate.gpus()).min() else { return Vec::new() };
    let node = subject.gpus_per_node;
    choices.retain(|(trial, _)| trial.candidate.gpus() <= (2 * fewest).max(node.min(4 * fewest)));

    // Of equal layouts `max_by_key` gives the last, and the plainest comes first.
    let shared: Vec<Passed> =
        choices.iter().rev().copied().filter(|(trial, _)| !trial.candidate.dp_attention).collect();
    let in_reach = shared.iter().filter(|(trial, _)| trial.candidate.gpus() <= node.max(fewest));
    let latency = in_reach.max_by_key(|(trial, _)| (trial.candidate.stages == 1, trial.candidate.gpus()));
    let per_gpu = |(trial, sizing): &&Passed| (sizing.capacity * 4096 / trial.candidate.gpus(), sizing.capacity);
    // A pipeline rules out MTP, so it is taken only if nothing else fits.
    let middle = shared.iter().max_by_key(|it| (it.0.candidate.stages == 1, per_gpu(it)));
    let throughput = choices.iter().filter(|(trial, _)| trial.candidate.dp_attention).max_by_key(per_gpu);

    let mut picked: Vec<(Passed, i64)> = Vec::new();
    for (at, choice) in [latency, middle, throughput].into_iter().enumerate() {
        let Some(&(trial, sizing)) = choice else { continue };
        let last = if at == 0 { sizing.capacity.min(LATENCY_TOP) } else { sizing.capacity };
        if picked.last().is_none_or(|(_, before)| last > *before) {
            picked.push(((trial, sizing), last));
        }
    }
    let names: &[&str] = match picked.len() {
        3 => &["latency", "middle", "throughput"],
        _ => &["latency", "throughput"],
    };
    let (mut bands, mut first) = (Vec::new(), 1);
    for (&name, ((trial, sizing), last)) in names.iter().zip(picked) {
        let mtp = passed(true).find(|(twin, sizing)| twin.candidate == trial.candidate && sizing.capacity >= first);
        bands.push(Band { name, first, plain: capped((trial, sizing), last), mtp: mtp.map(|twin| capped(twin, last)) });
        first = 2 * last;
    }
    // Where a node is no power of two, doubling may pass a band's end.
    bands.iter_mut().for_each(|band| band.first = band.first.min(band.plain.last));
    bands
}

fn capped((trial, sizing): Passed, last: i64) -> Capped {
    let last = last.min(sizing.capacity);
    let batch = (last.max(sizing.layout.dp) + sizing.per_batch - 1) / sizing.per_batch;
    Capped { trial: Trial { batch, ..trial }, last, requests: sizing.fit.requests }
}
