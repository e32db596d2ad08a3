//! The estimate of each worker's memory, term by term. It follows the explanation of `memory`.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::Name;
use crate::base::source::Sources;
use crate::base::wording::counted;
use crate::engine::memory::{self, Fit, GIB, Term};
use crate::engine::{RoleKind, Worker};
use crate::inspect::inventory::{Inventory, Row};
use crate::inspect::show::skip_reason;
use crate::inspect::text::{Table, WIDTH, joined, roll, wrapped};
use crate::inspect::view::View;

/// For people, only this many sums are spelt out.
const MOST_SUMS: usize = 6;
const PLACES_NAMED: usize = 6;

/// The distinct sums, by their text, each with the rows and roles that have it.
#[derive(Default)]
pub(super) struct Sums<'a>(IndexMap<String, Sum<'a>>);

struct Sum<'a> {
    json: serde_json::Value,
    places: Vec<(&'a Row<'a>, RoleKind)>,
}

/// Whether a name is `memory`, or one of the figures that JSON has under it.
pub(super) fn is_asked(name: &Name) -> bool {
    let figures = ["weights_bytes", "kv_bytes", "kv_tokens", "requests"];
    name.keys[0] == "memory" && name.keys[1..].iter().all(|key| figures.contains(&key.replace('-', "_").as_str()))
}

impl<'a> Sums<'a> {
    pub(super) fn of(
        inventory: &'a Inventory<'a>,
        rows: &[&'a Row<'a>],
        conc: Option<i64>,
        role: Option<RoleKind>,
    ) -> Self {
        let mut sums = Self::default();
        for &row in rows {
            let table = row.table();
            let of_jobs = row.jobs.iter().map(|job| job.points.first().copied());
            let points: IndexSet<Option<i64>> = if conc.is_some() { [conc].into() } else { of_jobs.collect() };
            for conc in points.into_iter().filter(|conc| skip_reason(row, table.as_ref(), *conc).is_none()) {
                let Some(job) = View::new(inventory, row, table.as_ref(), conc).job else { continue };
                let kinds = job.used_roles().map(|role| role.kind).filter(|kind| role.is_none_or(|role| role == *kind));
                for worker in kinds.filter_map(|kind| job.worker(kind)) {
                    let (text, json) = spell(worker, job.lengths());
                    let places = &mut sums.0.entry(text).or_insert(Sum { json, places: Vec::new() }).places;
                    if !places.iter().rev().take(2).any(|(last, kind)| std::ptr::eq(*last, row) && *kind == worker.kind)
                    {
                        places.push((row, worker.kind));
                    }
                }
            }
        }
        sums
    }

    pub(super) fn human(&self) -> String {
        let mut out = String::new();
        for (text, sum) in self.0.iter().take(MOST_SUMS) {
            let label = |(row, role): &(&Row, RoleKind)| match role {
                RoleKind::Agg => row.label(&[]),
                _ => row.label(&[role.name().to_owned()]),
            };
            let (heading, body) = text.split_once('\n').unwrap_or((text, ""));
            let places = roll("  in ", &sum.places.iter().map(label).collect::<Vec<_>>(), PLACES_NAMED);
            out += &format!("\n{heading}\n{places}{body}");
        }
        if let Some(left) = self.0.len().checked_sub(MOST_SUMS).filter(|left| *left > 0) {
            out += &format!("\nand {}; choose with `--recipe`, `--band` or `--conc`\n", counted(left, "more estimate"));
        }
        out
    }

    pub(super) fn json(&self, sources: &Sources) -> Vec<serde_json::Value> {
        let place = |(row, role): &(&Row, RoleKind)| joined(row.to_json(sources), json!({"role": role.name()}));
        let sum =
            |sum: &Sum| joined(sum.json.clone(), json!({"points": sum.places.iter().map(place).collect::<Vec<_>>()}));
        self.0.values().map(sum).collect()
    }
}

/// A worker's sum for people, with a heading on its first line, and for programs.
fn spell(worker: &Worker, lengths: Option<(i64, i64)>) -> (String, serde_json::Value) {
    let (fit, estimate) = (Fit::of(worker, lengths), worker.memory());
    let terms = estimate.map(|estimate| estimate.terms()).unwrap_or_default();
    let unknown = estimate.map_or_else(|| Some(memory::why_unknown(worker)), |estimate| estimate.unknown_pool());
    let notes = memory::caveats(worker);
    let term = |Term { name, bytes, fitted }: &Term| {
        let fitted = fitted.map(|constant| constant.name());
        json!({"name": name, "bytes": *bytes as i64, "fitted": fitted})
    };
    let json = json!({
        "memory": fit.to_json(),
        "fraction": estimate.map(|estimate| estimate.fraction()),
        "terms": terms.iter().map(term).collect::<Vec<_>>(),
        "unknown": unknown,
        "notes": notes,
    });
    let (Some(estimate), Some(model)) = (estimate, worker.model()) else {
        return (format!("memory is not estimated: {}\n", unknown.unwrap_or_default()), json);
    };

    let format = model.get("quantization").map(|format| format!(" in {}", format.to_text())).unwrap_or_default();
    let title = format!("an estimate of one GPU's memory in GiB, for {}{format} on {}", model.name, worker.title());
    let mut text = wrapped(title.split(' '), 0).replace('\n', " ") + "\n";
    let mut table = Table::new(&[0], WIDTH);
    for Term { name, bytes, fitted } in &terms {
        let detail = match fitted {
            Some(_) => " (fitted)".to_owned(),
            None if *name == memory::OUTSIDE => format!(" of {}", (estimate.fraction() * 1000.0).round() / 1000.0),
            None => String::new(),
        };
        table.row([format!("{:.1}", bytes / GIB), format!("{name}{detail}")]);
    }
    if let Some(pool) = fit.kv_bytes {
        table.row([format!("= {}", memory::gib(pool)), "KV cache".to_owned()]);
    }
    table.write(2, &mut text);

    let mut lines: Vec<String> =
        unknown.map(|why| format!("the KV cache is not estimated: {why}")).into_iter().collect();
    if let (Some(tokens), Some(each)) = (fit.kv_tokens, estimate.token_bytes()) {
        lines.push(format!("a token takes {each:.0} bytes, so a rank holds about {} tokens", memory::rounded(tokens)));
    }
    if estimate.state_bytes() > 0.0 {
        lines.push(format!("a state takes {:.1} MiB", estimate.state_bytes() / GIB * 1024.0));
    }
    if let (Some(requests), Some(lengths)) = (fit.requests, lengths) {
        let (length, ranks) = (memory::request_length(worker, lengths), counted(worker.layout.dp, "rank"));
        lines.push(format!(
            "a worker of {ranks} has room for about {} of {length} tokens",
            counted(requests, "request")
        ));
    }
    lines.extend(notes.iter().map(|note| format!("note: {note}")));
    text.extend(lines.iter().map(|line| format!("  {}\n", wrapped(line.split(' '), 4))));
    (text, json)
}
