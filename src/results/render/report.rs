//! The report of `results`, for people.

use indexmap::IndexSet;
use rayon::prelude::*;

use super::page::Page;
use super::{Format, figure, findings, sketch, title};
use crate::base::wording::{abridged, counted};
use crate::results::join::Link;
use crate::results::listed::Listed;
use crate::results::point::Point;
use crate::results::read::Fault;
use crate::results::{Coverage, Curve};

const HEADINGS: [&str; 9] = ["", "layout", "GPUs", "conc", "tokens/s/user", "tokens/s/GPU", "TTFT", "date", "recipe"];
const NUMBERS: &[usize] = &[2, 3, 4, 5, 6];

pub(super) fn write(curves: &[Curve], coverage: Option<&Coverage>, faults: &[Fault], format: Format) -> String {
    let section = |curve: &Curve| {
        let mut page = Page::new(format);
        write_curve(curve, coverage.is_some(), &mut page);
        page.text
    };
    let mut page = Page::new(format);
    page.text = curves.par_iter().map(section).collect::<Vec<String>>().concat();

    let points = curves.iter().map(|curve| curve.points.len()).sum::<usize>();
    let mut totals = format!("{}, {}.", counted(curves.len(), "curve"), counted(points, "point"));
    if points > 0 {
        totals += " A letter is a layout, and a capital is on the frontier.";
    }
    if curves.iter().any(|curve| curve.gaps().next().is_some()) {
        totals += " `?` marks the line across a gap.";
    }
    page.closing(&totals);
    let older: usize = curves.iter().map(|curve| curve.older_results).sum();
    if older > 0 {
        page.closing(&format!("`--all-runs` adds {}.", counted(older, "older result")));
    }
    if let Some(coverage) = coverage {
        write_coverage(coverage, curves, &mut page);
    }
    write_faults(faults, &mut page);
    page.finish()
}

/// A terminal has them on standard error, but the reader of a pull request does not.
pub(super) fn write_faults(faults: &[Fault], page: &mut Page) {
    if page.is_markdown() {
        page.list(&faults.iter().map(|fault| ("not read", fault.to_string())).collect::<Vec<_>>());
    }
}

fn write_coverage(coverage: &Coverage, curves: &[Curve], page: &mut Page) {
    let (found, listed) = (coverage.points_with_result(), coverage.listed_points());
    let mut text = format!("Listed points with a result: {found} of {listed}.");
    if coverage.results_without_job > 0 {
        text += &format!(" Results that no recipe lists: {}.", coverage.results_without_job);
    }
    page.closing(&text);
    let shown: foldhash::HashSet<_> = curves.iter().flat_map(|curve| &curve.missing).map(|(it, _)| &it.id).collect();
    let elsewhere = coverage.missing().filter(|(listed, _)| !shown.contains(&listed.id));
    let name = |listed: &Listed| {
        format!("{} {}", listed.key, listed.series.workload.map(|workload| workload.to_string()).unwrap_or_default())
    };
    let names: IndexSet<String> = elsewhere.map(|(listed, _)| name(listed).trim_end().to_owned()).collect();
    if !names.is_empty() {
        page.closing(&format!("Without a curve here: {}.", abridged(&Vec::from_iter(names), 8, ", ")));
    }
}

fn write_curve(curve: &Curve, is_joined: bool, page: &mut Page) {
    page.heading(&title(curve));
    page.paragraph(&format!("{}, {} on the frontier", counted(curve.points.len(), "point"), curve.frontier.len()));
    if curve.points.len() > 1 {
        page.drawing(&sketch::lines(curve));
    }
    let has_several_dates = curve.dates().is_some_and(|(first, last)| first != last);
    let mut rows = Vec::new();
    let mut above: Option<(&Point, String)> = None;
    for point in &curve.points {
        let recipe = if is_joined { recipe(point) } else { String::new() };
        let same_layout = above.filter(|(above, _)| above.layout_index == point.layout_index);
        let is_repeated = same_layout.as_ref().is_some_and(|(_, above)| *above == recipe);
        let once = |cell: String| if same_layout.is_some() { String::new() } else { cell };
        rows.push(vec![
            sketch::letter(point).into(),
            once(point.layout.to_string()),
            once(point.result.layout.gpus.to_string()),
            point.conc().to_string(),
            figure(point.position().0),
            figure(point.position().1),
            point.result.figures.mean_ttft.map(|seconds| figure(seconds) + " s").unwrap_or_default(),
            point.result.date().filter(|_| has_several_dates).unwrap_or_default().into(),
            if is_repeated { String::new() } else { recipe.clone() },
        ]);
        above = Some((point, recipe));
    }
    page.table(&HEADINGS, NUMBERS, &rows);
    page.list(&findings::of_curve(curve));
    if !curve.next.is_empty() {
        page.caption("Run next:");
        page.numbered(&curve.next.iter().map(|advice| findings::advice(curve, advice)).collect::<Vec<_>>());
    }
}

fn recipe(point: &Point) -> String {
    match &point.result.link {
        Some(Link::One(listed, _)) => listed.label(),
        Some(Link::Several(_)) => "ambiguous".into(),
        None => "not listed".into(),
    }
}
