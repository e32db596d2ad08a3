//! Curves and comparisons for programs.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::comparison::warnings;
use super::findings;
use crate::base::source::printable_json;
use crate::base::value::joined;
use crate::results::advice::{Advice, Reason};
use crate::results::capacity::Bound;
use crate::results::compare::{Pair, Reading, Verdict, ratios};
use crate::results::curve::REVIEW_POINTS;
use crate::results::join::{Change, Link};
use crate::results::listed::Listed;
use crate::results::measurement::Place;
use crate::results::point::{Point, Queue};
use crate::results::read::Fault;
use crate::results::{Comparison, Coverage, Curve};

pub(super) fn curves(curves: &[Curve], coverage: Option<&Coverage>, faults: &[Fault]) -> String {
    let recipes = coverage.map(|coverage| {
        json!({
            "listed_points": coverage.listed_points(),
            "points_with_result": coverage.points_with_result(),
            "results_not_listed": coverage.results_without_job,
            "missing": Value::from_iter(coverage.missing().map(|(listed, points)| missing(listed, points))),
        })
    });
    let mut all = json!({"curves": null, "recipes": recipes, "errors": errors(faults)});
    all["curves"] = Value::Array(curves.par_iter().map(curve).collect());
    printable_json(&all)
}

fn errors(faults: &[Fault]) -> Value {
    faults.iter().map(|fault| joined(place(&fault.place), json!({"message": fault.cause}))).collect()
}

fn place(place: &Place) -> Value {
    json!({"file": *place.file, "line": (place.line > 0).then_some(place.line)})
}

/// What names a curve.
fn heading(curve: &Curve) -> Value {
    let (series, known) = (&curve.series, |name: &str| Value::from((!name.is_empty()).then_some(name)));
    json!({
        "name": series.name(),
        "model": known(&series.model),
        "hardware": known(&series.hardware),
        "framework": known(&series.framework),
        "precision": known(&series.precision),
        "speculation": known(&series.speculation),
        "disaggregated": series.is_disaggregated,
        "offloading": series.offloads,
        "workload": series.workload.map(|workload| workload.to_string()),
        "date": curve.dates().map(|(_, last)| last),
    })
}

fn curve(curve: &Curve) -> Value {
    let gap = |[slower, faster]: [&Point; 2]| {
        let between = [name(slower), name(faster)];
        json!({"from": slower.position().0, "to": faster.position().0, "between": between})
    };
    let rest = json!({
        "older_results": curve.older_results,
        "points": null,
        "gaps": Value::from_iter(curve.gaps().map(gap)),
        "review_points": curve.review_points(),
        "too_few_points": curve.review_points() < REVIEW_POINTS,
        "missing": Value::from_iter(curve.missing.iter().map(|(listed, points)| missing(listed, points))),
        "next": Value::from_iter(curve.next.iter().map(|it| advice(curve, it))),
    });
    let mut all = joined(heading(curve), rest);
    all["points"] = curve.points.iter().map(|it| point(curve, it)).collect();
    all
}

fn name(point: &Point) -> Value {
    json!({"layout": point.layout, "conc": point.conc()})
}

fn point(curve: &Curve, point: &Point) -> Value {
    let result = &point.result;
    let mut all = json!({
        "layout": point.layout,
        "conc": point.conc(),
        "gpus": result.layout.gpus,
        "tokens_per_gpu": result.tokens_per_gpu,
        "tokens_per_user": result.figures.tokens_per_user,
        "frontier": point.is_on_frontier,
        "mean_ttft_seconds": result.figures.mean_ttft,
        "mean_latency_seconds": result.figures.mean_latency,
        "gpu_hours": result.gpu_hours(),
        "gpu_hours_estimated": result.figures.duration.is_none(),
        "date": result.date(),
        "image": result.image,
        "run_url": result.run_url,
        "result": place(&result.place),
    });
    let mut add = |name: &str, value: Option<Value>| value.into_iter().for_each(|value| all[name] = value);
    add("dominated_by", point.dominated_by.map(|at| name(&curve.points[at])));
    add("queue", point.queue.as_ref().map(|it| queue(curve, point, it)));
    add("contradiction", point.contradiction().map(|share| json!({"share_of_expected_throughput": share})));
    add(
        "failed",
        result.figures.requests.filter(|it| it.failed > 0).map(|it| json!({"requests": it.failed, "of": it.sent})),
    );
    add("stale", point.change().map(change));
    match &result.link {
        Some(Link::One(listed, _)) => joined(all, job(listed)),
        Some(Link::Several(jobs)) => joined(all, json!({"ambiguous": Value::from_iter(jobs.iter().map(|it| job(it)))})),
        None => all,
    }
}

fn queue(curve: &Curve, point: &Point, queue: &Queue) -> Value {
    let bound = |bound: Option<&Bound>| {
        bound.map(|it| joined(json!({"requests": it.requests, "holds": queue.is_held_by(it)}), place(&it.place)))
    };
    json!({
        "waiting_share": point.result.waiting_share(),
        "decoding": queue.decoding,
        "no_better_than": queue.no_better_than.map(|at| curve.points[at].conc()),
        "cap": bound(point.capacity().and_then(|capacity| capacity.cap.as_ref())),
        "estimated_pool": bound(point.capacity().and_then(|capacity| capacity.pool.as_ref())),
        "message": findings::queueing(curve, point, queue),
    })
}

fn change(change: &Change) -> Value {
    let details = match change {
        Change::Values { names, place: at } => joined(json!({"kind": "values", "values": names}), place(at)),
        Change::Image { listed, .. } => json!({"kind": "image", "image": listed}),
        Change::Line { place: at, date } => {
            joined(json!({"kind": "line", "date": (!date.is_empty()).then_some(date)}), place(at))
        }
    };
    joined(details, json!({"message": findings::change(change)}))
}

fn job(listed: &Listed) -> Value {
    let id = &listed.id;
    let names = json!({"key": listed.key, "recipe": id.recipe, "variant": id.variant, "band": id.band, "row": id.row});
    joined(names, place(&listed.place))
}

fn missing(listed: &Listed, points: &[i64]) -> Value {
    let workload = listed.series.workload.map(|workload| workload.to_string());
    joined(json!({"layout": listed.layout.name(), "workload": workload, "concurrencies": points}), job(listed))
}

fn advice(curve: &Curve, advice: &Advice) -> Value {
    let (beside, listed) = (&curve.points[advice.beside], curve.job_without_result(advice));
    let own = json!({
        "layout": beside.layout,
        "conc": advice.conc,
        "reason": match advice.reason {
            Reason::Gap(..) => "gap",
            Reason::Between(..) => "between",
            Reason::End => "end",
        },
        "expected_correction": advice.correction,
        "listed": listed.is_some(),
    });
    joined(own, listed.or(beside.listed()).map_or_else(|| json!({}), |listed| job(listed)))
}

pub(super) fn comparison(comparison: &Comparison, faults: &[Fault]) -> String {
    let [a, b] = comparison.unpaired.each_ref().map(|curves| Value::from_iter(curves.iter().map(|it| heading(it))));
    let pairs = Value::from_iter(comparison.pairs.iter().map(pair));
    printable_json(&json!({"pairs": pairs, "only_in_a": a, "only_in_b": b, "errors": errors(faults)}))
}

fn pair(pair: &Pair) -> Value {
    let reading = |reading: &Reading| {
        let [a, b] = reading.tokens_per_gpu;
        let [a, b, ratio] = [a, b, b / a].map(|figure| (reading.verdict != Verdict::Gap).then_some(figure));
        let verdict = reading.verdict.name();
        json!({"tokens_per_user": reading.tokens_per_user, "a": a, "b": b, "ratio": ratio, "verdict": verdict})
    };
    let points = |&[a, b]: &[&Point; 2]| {
        let (speed, throughput) = ratios([a, b]);
        let figures = json!({
            "tokens_per_user": {"a": a.position().0, "b": b.position().0, "ratio": speed},
            "tokens_per_gpu": {"a": a.position().1, "b": b.position().1, "ratio": throughput},
            "verdict": Verdict::of_points([a, b]).name(),
        });
        joined(name(a), figures)
    };
    json!({
        "a": heading(pair.curves[0]),
        "b": heading(pair.curves[1]),
        "at_equal_tokens_per_user": Value::from_iter(pair.readings.iter().map(reading)),
        "at_equal_layout_and_conc": Value::from_iter(pair.points.iter().map(points)),
        "covers_less": !pair.lost_coverage().is_empty(),
        "warnings": warnings(pair),
    })
}
