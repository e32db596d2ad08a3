//! The matrix: a table of the rows, and each recipe's points on a logarithmic axis.

mod axis;

use std::path::Path;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use self::axis::Curve;
use super::inventory::{Inventory, Row};
use super::shape::Shape;
use super::text::{GUTTER, Table, WIDTH, joined, place_json, wrapped};
use crate::base::source::{Sources, printable, printable_json};
use crate::base::wording::counted;

const HEADINGS: [&str; 11] = [
    "recipe",
    "variant",
    "workload",
    "topology",
    "parallel",
    "spec",
    "GPUs",
    "nodes",
    "capacity",
    "fit",
    "concurrencies",
];
const INDENT: usize = 2;
const NUMBERS: &[usize] = &[6, 7, 8, 9];
/// A name always gets this much. A longer one gets a line of its own if the other columns need the room.
const NAME_WIDTH: usize = 32;

pub(crate) fn human(inventory: &Inventory, rows: &[&Row]) -> String {
    let (mut out, mut gaps) = (String::new(), 0);
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| (row.of_key().is_none(), section(row)));
    for rows in rows.chunk_by(|a, b| section(a) == section(b)) {
        let is_file = rows[0].is_source() || rows[0].of_key().is_some();
        let title = if is_file { section(rows[0]).to_owned() } else { section(rows[0]).join("") };
        let title = if title.as_os_str().is_empty() { "./".into() } else { title.display().to_string() };
        out += &format!("{}\n", printable(&title));
        table(rows, inventory.sources).write(INDENT, &mut out);
        let curves = axis::curves(rows);
        gaps += curves.iter().map(|curve| curve.gaps().count()).sum::<usize>();
        axis::draw(&curves, &mut out);
        out.push('\n');
    }
    let total = |count: fn(&Row) -> usize| rows.iter().map(|row| count(row)).sum::<usize>();
    let skipped = total(|row| row.skipped.len());
    let parts = [
        Some(counted(total(|row| row.jobs.len()), "job")),
        Some(counted(total(|row| row.points.len()), "point")),
        (skipped > 0).then(|| format!("{skipped} skipped (x)")),
        (gaps > 0).then(|| {
            format!("{} (...) between points more than {} times apart", counted(gaps, "gap"), axis::WIDEST_STEP)
        }),
    ];
    if rows.iter().any(|row| row.jobs.iter().any(|job| job.fit.is_some())) {
        out += "fit is an estimate of the requests that the KV cache holds; `recipec explain memory` gives the sum\n";
    }
    out + &parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + "\n"
}

/// A source file, a master, or a folder of YAML.
fn section<'a>(row: &'a Row) -> &'a Path {
    match row.of_key() {
        Some(own) => &own.master,
        None if row.is_source() => &row.path,
        None => row.path.parent().unwrap_or(&row.path),
    }
}

fn table(rows: &[&Row], sources: &Sources) -> Table {
    let mut lines: Vec<Result<Vec<String>, String>> = Vec::new();
    for recipe in rows.chunk_by(|a, b| a.is_same_recipe(b)) {
        if recipe[0].of_key().is_some() {
            key_lines(recipe, &mut lines);
            continue;
        }
        let has_parts = recipe.iter().any(|row| part(row).is_some());
        if has_parts {
            lines.push(Err(recipe[0].recipe.to_string()));
        }
        for row in recipe {
            let name = if has_parts { format!("  {}", part(row).unwrap_or("-")) } else { row.recipe.to_string() };
            let variant = row.variant.as_deref().filter(|_| row.is_source()).unwrap_or_default().to_owned();
            let named = [name, variant, row.workload.map(|workload| workload.to_string()).unwrap_or_default()];
            let mut sizes = sizes(&row.jobs.iter().collect::<Vec<_>>());
            if sizes.is_empty() {
                sizes.push(Vec::new());
            }
            lines.extend(sizes.into_iter().map(|size| Ok([&named[..], &size].concat())));
            lines.extend(notes(row, sources).into_iter().map(Err));
        }
    }
    let is_used = |at: usize| lines.iter().flatten().any(|cells| cells.get(at).is_some_and(|cell| !cell.is_empty()));
    let mut headings: Vec<&str> = (0..HEADINGS.len()).map(|at| if is_used(at) { HEADINGS[at] } else { "" }).collect();
    headings[0] = match (rows[0].is_source(), rows.iter().any(|row| part(row).is_some())) {
        _ if rows[0].of_key().is_some() => "key, row",
        (true, true) => "recipe, band",
        (true, false) => "recipe",
        (false, true) => "file, variant",
        (false, false) => "file",
    };
    let width = |at: usize| {
        let widest =
            lines.iter().flatten().filter_map(|cells| cells.get(at)).map(|cell| cell.width()).max().unwrap_or(0);
        if widest == 0 { 0 } else { widest.max(headings[at].len()).min(NAME_WIDTH) + GUTTER }
    };
    let room = WIDTH.saturating_sub(INDENT + (1..HEADINGS.len()).map(width).sum::<usize>());
    let mut table = Table::new(NUMBERS, room.max(NAME_WIDTH));
    table.row(headings);
    for line in &lines {
        match line {
            Ok(cells) => table.row(cells),
            Err(text) => text.lines().for_each(|line| table.line(line)),
        }
    }
    table
}

/// The points of a master's row share a line, even where each has a variant of its own.
fn key_lines(rows: &[&Row], lines: &mut Vec<Result<Vec<String>, String>>) {
    let place = |row: &Row| row.of_key().map(|own| (own.number, own.is_eval, own.lack.is_some()));
    let why = |row: &Row| row.lack().map(|lack| lack.why.clone());
    let is_alike = rows.iter().all(|row| why(row) == why(rows[0]));
    lines.extend(rows[0].keys.iter().map(|key| Err(key.to_string())));
    for parts in rows.chunk_by(|a, b| place(a) == place(b)) {
        let Some((number, is_eval, _)) = place(parts[0]) else { continue };
        let name = format!("  row {number}{}", if is_eval { ", eval" } else { "" });
        let named = [name, String::new(), parts[0].workload.map(|it| it.to_string()).unwrap_or_default()];
        let jobs: Vec<&Shape> = parts.iter().flat_map(|row| &row.jobs).collect();
        lines.extend(sizes(&jobs).into_iter().map(|size| Ok([&named[..], &size].concat())));
        if !is_alike {
            lines.extend(why(parts[0]).map(|why| Err(format!("    {}", wrapped(why.split(' '), 6)))));
        }
    }
    if is_alike {
        lines.extend(why(rows[0]).map(|why| Err(format!("  {}", wrapped(why.split(' '), 4)))));
    }
}

/// What stands under the name of a recipe or a file.
fn part<'a>(row: &'a Row) -> Option<&'a str> {
    if row.is_source() { row.band.as_deref() } else { row.variant.as_deref() }
}

/// The jobs of a band's points share a line unless their workers differ.
fn is_same_size(a: &Shape, b: &Shape) -> bool {
    let size = |job: &Shape| (job.gpus, job.nodes, job.topology(), job.parallel(), job.speculative());
    size(a) == size(b)
}

fn sizes(jobs: &[&Shape]) -> Vec<Vec<String>> {
    jobs.chunk_by(|a, b| is_same_size(a, b)).map(size).collect()
}

fn size(jobs: &[&Shape]) -> Vec<String> {
    let spread = |figure: fn(&Shape) -> Option<i64>| {
        let figures = || jobs.iter().filter_map(|job| figure(job));
        let (least, most) = figures().min().zip(figures().max())?;
        Some(if least < most { format!("{least}-{most}") } else { least.to_string() })
    };
    let capacity = spread(|job| job.capacity).unwrap_or_else(|| "-".into());
    let fit = spread(|job| job.fit).map(|requests| format!("~{requests}")).unwrap_or_default();
    let points: Vec<String> = jobs.iter().flat_map(|job| &job.points).map(i64::to_string).collect();
    let job = &jobs[0];
    let is_left_to_row = job.roles.iter().any(|role| role.workers == 0);
    let count = |count: Option<i64>| count.filter(|_| !is_left_to_row).map_or("-".into(), |count| count.to_string());
    let (gpus, nodes) = (count(Some(job.gpus)), count(job.nodes));
    vec![
        job.topology(),
        job.parallel(),
        job.speculative().unwrap_or_default(),
        gpus,
        nodes,
        capacity,
        fit,
        points.join(" "),
    ]
}

fn notes(row: &Row, sources: &Sources) -> Vec<String> {
    let mut notes = Vec::new();
    for skipped in row.skipped.chunk_by(|a, b| a.reason == b.reason) {
        let points: String = skipped.iter().filter_map(|point| point.conc).map(|conc| format!(" {conc}")).collect();
        let note = format!("skipped{points}: {} ({})", skipped[0].reason, sources.place(skipped[0].span));
        notes.push(format!("    {}", wrapped(note.split(' '), 6)));
    }
    if row.jobs.is_empty() && (row.skipped.is_empty() || !row.points.is_empty()) {
        notes.push("    it has an error, and gives no job".into());
    }
    notes
}

pub(crate) fn json(inventory: &Inventory, rows: &[&Row]) -> String {
    let sources = inventory.sources;
    let row = |row: &&Row| {
        let skipped = row
            .skipped
            .iter()
            .map(|point| joined(json!({"conc": point.conc, "reason": point.reason}), place_json(point.span, sources)));
        let jobs: Vec<_> = row.jobs.iter().map(Shape::to_json).collect();
        let rest = json!({
            "note": row.lack().map(|lack| &lack.why),
            "concurrencies": row.points,
            "skipped": skipped.collect::<Vec<_>>(),
            "jobs": jobs,
        });
        joined(row.to_json(sources), rest)
    };
    let curves: Vec<_> = axis::curves(rows).iter().map(Curve::to_json).collect();
    printable_json(&json!({"rows": rows.iter().map(row).collect::<Vec<_>>(), "curves": curves}))
}
