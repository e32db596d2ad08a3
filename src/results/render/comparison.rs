//! The report of `compare`, for people.

use super::page::Page;
use super::{Format, figure, gain, report, title};
use crate::base::wording::{abridged, counted};
use crate::results::Comparison;
use crate::results::compare::{Loss, Pair, Reading, Verdict, ratios};
use crate::results::read::Fault;

pub(super) fn write(comparison: &Comparison, faults: &[Fault], format: Format) -> String {
    let mut page = Page::new(format);
    for pair in &comparison.pairs {
        page.heading(&format!("A: {}", title(pair.curves[0])));
        page.heading(&format!("B: {}", title(pair.curves[1])));
        if !page.is_markdown() {
            page.text.push('\n');
        }
        page.list(&warnings(pair).into_iter().map(|text| ("warning", text)).collect::<Vec<_>>());
        write_readings(pair, &mut page);
        write_points(pair, &mut page);
    }
    page.closing(&format!("{} of curves. A gain is B's over A.", counted(comparison.pairs.len(), "pair")));
    for (side, curves) in ["A", "B"].iter().zip(&comparison.unpaired).filter(|(_, curves)| !curves.is_empty()) {
        let names: Vec<String> = curves.iter().map(|curve| curve.series.name()).collect();
        page.closing(&format!("Only in {side}: {}.", abridged(&names, 5, ", ")));
    }
    report::write_faults(faults, &mut page);
    page.finish()
}

pub(super) fn warnings(pair: &Pair) -> Vec<String> {
    let mut warnings = Vec::new();
    let [a, b] = pair.curves;
    if !a.series.has_same_workload(&b.series) {
        warnings.push("the workloads differ, so a gain says little about the servers".to_owned());
    }
    let loss = |loss: Loss| match loss {
        Loss::Points(a, b) => format!("it has {} against {a}", counted(b, "point")),
        Loss::FastEnd(a, b) => format!("it ends at {} tokens/s/user against {}", figure(b), figure(a)),
        Loss::BusyEnd(a, b) => format!("it ends at {} tokens/s/GPU against {}", figure(b), figure(a)),
    };
    let losses: Vec<String> = pair.lost_coverage().into_iter().map(loss).collect();
    if !losses.is_empty() {
        warnings.push(format!("B covers less than A: {}", losses.join(", and ")));
    }
    for (side, curve) in [("A", a), ("B", b)] {
        let unsound: Vec<String> = curve.points.iter().filter(|it| !it.is_sound()).map(|it| it.name()).collect();
        if !unsound.is_empty() {
            let names = abridged(&unsound, 5, ", ");
            warnings
                .push(format!("{side} is read without {names}: requests failed, or throughput contradicts latency"));
        }
    }
    warnings
}

fn write_readings(pair: &Pair, page: &mut Page) {
    if pair.readings.is_empty() {
        return page.paragraph("At equal tokens/s/user: nothing to compare, since the curves share no range.");
    }
    page.caption("At equal tokens/s/user, in tokens/s/GPU read from each curve's line:");
    let mut rows = Vec::new();
    for readings in pair.readings.chunk_by(|a, b| a.verdict == Verdict::Gap && b.verdict == Verdict::Gap) {
        let Reading { tokens_per_user, tokens_per_gpu: [a, b], verdict } = readings[0];
        let last = readings[1..].last().map(|last| format!(" to {}", figure(last.tokens_per_user)));
        let cells =
            [figure(a), figure(b), gain(b / a)].map(|cell| if verdict == Verdict::Gap { "-".into() } else { cell });
        rows.push(
            [&[figure(tokens_per_user) + &last.unwrap_or_default()][..], &cells, &[sentence(verdict).into()]].concat(),
        );
    }
    page.table(&["tokens/s/user", "A", "B", "gain", "verdict"], &[0, 1, 2, 3], &rows);
}

fn write_points(pair: &Pair, page: &mut Page) {
    if pair.points.is_empty() {
        return page.paragraph("At equal layout and concurrency: nothing to compare, since the curves share no point.");
    }
    page.caption("At equal layout and concurrency, as measured:");
    let mut rows = Vec::new();
    for &[a, b] in &pair.points {
        let (speed, throughput) = ratios([a, b]);
        let both = |a: f64, b: f64| format!("{} → {}", figure(a), figure(b));
        // Neither axis shows the time in a queue.
        let queue = match [a, b].map(|point| point.queue.is_some()) {
            [true, true] => " (both only queue)",
            [true, false] => " (A only queues)",
            [false, true] => " (B only queues)",
            [false, false] => "",
        };
        rows.push(vec![
            a.layout.to_string(),
            a.conc().to_string(),
            both(a.position().0, b.position().0),
            gain(speed),
            both(a.position().1, b.position().1),
            gain(throughput),
            format!("{}{queue}", sentence(Verdict::of_points([a, b]))),
        ]);
    }
    page.table(
        &["layout", "conc", "tokens/s/user", "gain", "tokens/s/GPU", "gain", "verdict"],
        &[1, 2, 3, 4, 5],
        &rows,
    );
}

fn sentence(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Better => "B is better",
        Verdict::Worse => "B is worse",
        Verdict::Mixed => "each wins on one axis",
        Verdict::Noise => "none: inside the noise",
        Verdict::Gap => "none: in a gap",
        Verdict::Unsound => "none: a result is faulty",
    }
}
