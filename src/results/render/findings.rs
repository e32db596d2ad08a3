//! The sentences of a curve's report.

use indexmap::IndexMap;

use super::{figure, percent};
use crate::base::wording::{abridged, counted};
use crate::inferencex::master;
use crate::results::advice::{Advice, Reason};
use crate::results::curve::{Curve, REVIEW_POINTS};
use crate::results::join::{Change, Link};
use crate::results::point::{Point, Queue};

/// Each finding, after a word for its kind.
pub(super) fn of_curve(curve: &Curve) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    for [slower, faster] in curve.gaps() {
        let [low, high] = [slower, faster].map(|point| figure(point.position().0));
        let ends = format!("{} and {}", slower.name(), faster.name());
        found.push(("gap", format!("no frontier point from {low} to {high} tokens/s/user, between {ends}")));
    }
    if curve.review_points() < REVIEW_POINTS {
        let count = counted(curve.review_points(), "point");
        let text = format!(
            "{count} on the frontier of throughput against latency; InferenceX's review asks for {REVIEW_POINTS}"
        );
        found.push(("too few", text));
    }
    found.extend(dominated(curve).into_iter().map(|text| ("dominated", text)));
    for point in &curve.points {
        found.extend(point.queue.as_ref().map(|queue| ("queue", queueing(curve, point, queue))));
    }
    for point in &curve.points {
        if let Some(requests) = point.result.figures.requests.filter(|requests| requests.failed > 0) {
            let (name, place) = (point.name(), &point.result.place);
            found.push((
                "failed",
                format!("{name}: {} of {} requests failed ({place})", requests.failed, requests.sent),
            ));
        }
        found.extend(point.contradiction().map(|share| ("contradiction", contradiction(point, share))));
    }
    for (listed, points) in &curve.missing {
        found.push((
            "no result",
            format!("{} at {} in {}", listed.layout.name(), master::listed(points), listed.label()),
        ));
    }
    found.extend(grouped(curve, &|point| point.change().map(change)).map(|text| ("stale", text)));
    found.extend(grouped(curve, &ambiguity).map(|text| ("ambiguous", text)));
    found
}

/// A sentence for the dominated points of each layout.
fn dominated(curve: &Curve) -> Vec<String> {
    let mut sentences = Vec::new();
    for layout in curve.layouts() {
        let points: Vec<&Point> = layout.iter().filter(|point| point.dominated_by.is_some()).collect();
        if points.is_empty() {
            continue;
        }
        let mut better: Vec<usize> = points.iter().filter_map(|point| point.dominated_by).collect();
        better.sort_unstable();
        better.dedup();
        let hours: Option<f64> = points.iter().map(|point| point.result.gpu_hours()).sum();
        let about = if points.iter().all(|point| point.result.figures.duration.is_some()) { "" } else { "about " };
        let (verb, subject) = if points.len() == 1 { ("loses", "it") } else { ("lose", "they") };
        let time = hours.map(|hours| format!("; {subject} took {about}{} GPU hours to measure", figure(hours)));
        let better = names(better.into_iter().map(|at| &curve.points[at]));
        sentences.push(format!(
            "{} {verb} on both axes to {better}{}",
            names(points.into_iter()),
            time.unwrap_or_default()
        ));
    }
    sentences
}

pub(super) fn queueing(curve: &Curve, point: &Point, queue: &Queue) -> String {
    let waiting = |point: &Point| percent(point.result.waiting_share().unwrap_or_default());
    let mut text =
        format!("{} only queues: {} of a request's time passes before its first token", point.name(), waiting(point));
    if let Some(lower) = queue.no_better_than.map(|at| &curve.points[at]) {
        let much = if point.position().1 < 0.9 * lower.position().1 { "less than" } else { "about as much as" };
        text += &format!(", and it gives {much} at {}", lower.conc());
        if lower.waits() {
            text += &format!(", where that share is {} already", waiting(lower));
        }
    }
    text += &format!(". About {:.0} requests decode at once.", queue.decoding);

    let Some(capacity) = point.capacity() else { return text };
    let bounds = [("The cap allows", &capacity.cap), ("The KV pool holds an estimated", &capacity.pool)];
    let mut is_explained = false;
    for (lead, bound) in bounds {
        if let Some(bound) = bound.as_ref().filter(|bound| queue.is_held_by(bound)) {
            text += &format!(" {lead} {}: {} ({}).", bound.requests, bound.cause, bound.place);
            is_explained = true;
        }
    }
    match capacity.cap.as_ref().filter(|_| !is_explained) {
        Some(cap) if cap.requests as f64 > queue.decoding => {
            let has_room = capacity.pool.as_ref().is_some_and(|pool| pool.requests as f64 > queue.decoding);
            let others = if has_room { "prefill" } else { "prefill or the KV pool" };
            text + &format!(" The cap allows {} ({}), so look at {others}.", cap.requests, cap.place)
        }
        Some(cap) => text + &format!(" The cap allows only {} ({}), so other flags ran.", cap.requests, cap.place),
        None => text,
    }
}

fn contradiction(point: &Point, share: f64) -> String {
    let cause = if share < 1.0 { "requests may have failed" } else { "its GPUs or lengths may be wrong" };
    let (name, share, place) = (point.name(), percent(share), &point.result.place);
    format!("{name} has {share} of the throughput that its latency implies, so {cause} ({place})")
}

pub(super) fn change(change: &Change) -> String {
    match change {
        Change::Values { names, place } => {
            format!("ran with another {} than the recipe has ({place})", abridged(names, 3, ", "))
        }
        Change::Image { ran, listed } => format!("ran on {ran}, and the recipe has {listed}"),
        Change::Line { place, date } if date.is_empty() => {
            format!("ran before an edit of {place} that is not committed")
        }
        Change::Line { place, date } => format!("ran before the edit of {place} on {date}"),
    }
}

fn ambiguity(point: &Point) -> Option<String> {
    let Some(Link::Several(jobs)) = &point.result.link else { return None };
    Some(format!("may come from {}", abridged(&jobs.iter().map(|job| job.label()).collect::<Vec<_>>(), 3, " or ")))
}

/// One sentence for all the points of which the same is said.
fn grouped(curve: &Curve, remark: &dyn Fn(&Point) -> Option<String>) -> impl Iterator<Item = String> {
    let mut groups: IndexMap<String, Vec<&Point>> = IndexMap::new();
    for point in &curve.points {
        if let Some(remark) = remark(point) {
            groups.entry(remark).or_default().push(point);
        }
    }
    groups.into_iter().map(|(remark, points)| match points.len() {
        count if count == curve.points.len() => format!("every point {remark}"),
        _ => format!("{} {remark}", names(points.into_iter())),
    })
}

/// "tp8 at 4, 8 and dep8 at 64"
fn names<'c>(points: impl Iterator<Item = &'c Point>) -> String {
    let points: Vec<&Point> = points.collect();
    let layout = |points: &[&Point]| {
        let concs: Vec<i64> = points.iter().map(|point| point.conc()).collect();
        format!("{} at {}", points[0].layout, abridged(&concs, 12, ", "))
    };
    let layouts: Vec<String> = points.chunk_by(|a, b| a.layout_index == b.layout_index).map(layout).collect();
    abridged(&layouts, 6, " and ")
}

/// Why a point is advised.
pub(super) fn reason(advice: &Advice) -> String {
    match advice.reason {
        Reason::Gap(low, high) => format!("in the gap from {} to {} tokens/s/user", figure(low), figure(high)),
        Reason::Between(low, high) => format!("between {low} and {high}"),
        Reason::End => "to extend the curve".into(),
    }
}

pub(super) fn advice(curve: &Curve, advice: &Advice) -> String {
    let beside = &curve.points[advice.beside];
    let mut text = format!("{} at {}, {}", beside.layout, advice.conc, reason(advice));
    if advice.correction >= 0.005 {
        text += &format!("; expected to correct the curve by {}", percent(advice.correction));
    }
    match (curve.job_without_result(advice), beside.listed()) {
        (Some(listed), _) => text + &format!("; listed already in {}", listed.label()),
        (None, Some(listed)) => text + &format!("; add it to {}", listed.label()),
        (None, None) => text,
    }
}
