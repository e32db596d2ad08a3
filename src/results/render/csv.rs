//! Tables for a spreadsheet. They hold what was measured, and no advice.

use crate::base::source::printable;
use crate::results::compare::{Verdict, ratios};
use crate::results::point::Point;
use crate::results::{Comparison, Curve};

type Column = (&'static str, fn(&Curve, &Point) -> Option<String>);

const COLUMNS: &[Column] = &[
    ("curve", |curve, _| Some(curve.series.name())),
    ("layout", |_, point| Some(point.layout.to_string())),
    ("conc", |_, point| Some(point.conc().to_string())),
    ("gpus", |_, point| Some(point.result.layout.gpus.to_string())),
    ("tokens_per_gpu", |_, point| Some(point.position().1.to_string())),
    ("tokens_per_user", |_, point| Some(point.position().0.to_string())),
    ("frontier", |_, point| Some(point.is_on_frontier.to_string())),
    ("mean_ttft_seconds", |_, point| Some(point.result.figures.mean_ttft?.to_string())),
    ("mean_latency_seconds", |_, point| Some(point.result.figures.mean_latency?.to_string())),
    ("dominated", |_, point| Some(point.dominated_by.is_some().to_string())),
    ("only_queues", |_, point| Some(point.queue.is_some().to_string())),
    ("contradicts_latency", |_, point| Some(point.contradiction().is_some().to_string())),
    ("failed_requests", |_, point| Some(point.result.figures.requests?.failed.to_string())),
    ("date", |_, point| point.result.date().map(str::to_owned)),
    ("image", |_, point| point.result.image.as_deref().map(str::to_owned)),
    ("result", |_, point| Some(point.result.place.to_string())),
    ("key", |_, point| Some(point.listed()?.key.to_string())),
    ("band", |_, point| point.listed()?.id.band.as_deref().map(str::to_owned)),
    ("file", |_, point| Some(point.listed()?.place.file.to_string())),
    ("line", |_, point| Some(point.listed()?.place.line.to_string())),
    ("stale", |_, point| point.listed().map(|_| point.change().is_some().to_string())),
];

pub(super) fn curves(curves: &[Curve]) -> String {
    let mut rows = vec![COLUMNS.iter().map(|(name, _)| name.to_string()).collect()];
    for curve in curves {
        let row = |point| COLUMNS.iter().map(|(_, cell)| cell(curve, point).unwrap_or_default()).collect();
        rows.extend(curve.points.iter().map(row));
    }
    written(&rows)
}

/// A gain is a ratio here, since a cell that starts with `-` looks like a formula.
pub(super) fn comparison(comparison: &Comparison) -> String {
    let headings = "a b at_equal layout conc tokens_per_user_a tokens_per_user_b tokens_per_gpu_a tokens_per_gpu_b \
                    tokens_per_gpu_ratio verdict";
    let mut rows = vec![headings.split(' ').map(str::to_owned).collect()];
    for pair in &comparison.pairs {
        let mut add = |place: [String; 3], figures: [Option<f64>; 5], verdict: Verdict| {
            let figures = figures.map(|figure| figure.map(|it| it.to_string()).unwrap_or_default());
            rows.push([&pair.curves.map(super::title)[..], &place, &figures, &[verdict.name().into()]].concat());
        };
        for reading in &pair.readings {
            let ([a, b], speed) = (reading.tokens_per_gpu, Some(reading.tokens_per_user));
            let [a, b, ratio] = [a, b, b / a].map(|figure| (reading.verdict != Verdict::Gap).then_some(figure));
            add(["tokens_per_user", "", ""].map(str::to_owned), [speed, speed, a, b, ratio], reading.verdict);
        }
        for &[a, b] in &pair.points {
            let figures = [a.position().0, b.position().0, a.position().1, b.position().1, ratios([a, b]).1];
            let place = ["layout_and_conc".into(), a.layout.to_string(), a.conc().to_string()];
            add(place, figures.map(Some), Verdict::of_points([a, b]));
        }
    }
    written(&rows)
}

fn written(rows: &[Vec<String>]) -> String {
    rows.iter().map(|row| row.iter().map(|cell| inert(cell)).collect::<Vec<_>>().join(",") + "\n").collect()
}

/// A cell that no spreadsheet takes for a formula. Its quotes keep text whole in one that splits at `;` too.
fn inert(cell: &str) -> String {
    let starts_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if !starts_formula && cell.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return cell.into();
    }
    format!("\"{}{}\"", if starts_formula { "'" } else { "" }, printable(cell).replace('"', "\"\""))
}
