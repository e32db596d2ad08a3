//! Which keys run something else than they did in an earlier revision, and how.
//!
//! Rows are compared as the points that they expand to, and files without their comments, so a new layout of the same
//! content is no change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::changelog::LogEntry;
use super::master::{self, Block, Key, Row, Scenario, listed};
use super::references::Reference;
use super::tree::Tree;
use crate::base::source::{Sources, Span};
use crate::base::value::Map;
use crate::srt;

/// A tree with the sources that it was read into.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) sources: &'a Sources,
}

pub(crate) struct Change<'a> {
    pub(crate) key: Key<'a>,
    pub(crate) scenarios: BTreeSet<Scenario>,
    /// Sentences for a changelog entry.
    pub(crate) description: Vec<String>,
    /// The start of each script or recipe that changed.
    pub(crate) files: Vec<Span>,
    pub(crate) adds_points: bool,
    /// Every old point is as it was, and the new ones lie on curves that existed.
    pub(crate) only_adds_points: bool,
}

/// A key that was removed runs nothing, so it is not listed.
pub(crate) fn between<'a>(old: Side, new: Side<'a>) -> Vec<Change<'a>> {
    new.tree.keys().filter_map(|key| change(key, old, new)).collect()
}

fn change<'a>(key: Key<'a>, old: Side, new: Side<'a>) -> Option<Change<'a>> {
    let all_scenarios = || key.rows().map(|row| row.scenario).collect();
    let mut change = Change {
        key,
        scenarios: BTreeSet::new(),
        description: Vec::new(),
        files: Vec::new(),
        adds_points: false,
        only_adds_points: false,
    };
    let Some(old_key) = old.tree.key(key.name) else {
        let on = |field| key.fields.text(field).unwrap_or_default();
        let description = vec![format!("Add {} on {} with {}", on("model"), on("runner"), on("image"))];
        return Some(Change { scenarios: all_scenarios(), description, ..change });
    };

    let names: BTreeSet<&str> =
        key.fields.map.iter().chain(old_key.fields.map).map(|entry| entry.key.as_str()).collect();
    for name in names.into_iter().filter(|name| *name != "scenarios") {
        let value =
            |key: Key| key.fields.get(name).filter(|node| node.as_bool() != Some(false)).map(|node| node.value.clone());
        let sentence = match (value(old_key), value(key)) {
            (before, after) if before == after => continue,
            (Some(before), Some(after)) => format!("Update {name} from {} to {}", before.to_text(), after.to_text()),
            (_, Some(after)) => format!("Set {name} to {}", after.to_text()),
            (_, None) => format!("Remove {name}"),
        };
        change.description.push(sentence);
        change.scenarios = all_scenarios();
    }
    change.only_adds_points = change.description.is_empty();
    change.compare_points(old_key);
    change.compare_files(old_key, old, new);
    (!change.description.is_empty()).then_some(change)
}

impl Change<'_> {
    /// Whether these entries make CI run all that changed.
    pub(crate) fn is_covered_by(&self, entries: &[LogEntry]) -> bool {
        self.scenarios.iter().all(|scenario| entries.iter().any(|entry| entry.covers(self.key.name, *scenario)))
    }

    fn compare_points(&mut self, old_key: Key) {
        let (before, after) = (points(old_key), points(self.key));
        let curves: BTreeSet<_> = before.values().map(|(row, _)| curve(*row)).collect();
        for (verb, these, others) in [("Remove", &before, &after), ("Add", &after, &before)] {
            for (layout, (row, concurrencies)) in these {
                let is_shared = |conc: &i64| others.get(layout).is_some_and(|(_, others)| others.contains(conc));
                let own: Vec<i64> = concurrencies.iter().copied().filter(|conc| !is_shared(conc)).collect();
                if !own.is_empty() {
                    self.description.push(format!("{verb} concurrency {} for {}", listed(&own), label(*row)));
                    self.scenarios.insert(row.scenario);
                    self.adds_points |= verb == "Add";
                    self.only_adds_points &= verb == "Add" && curves.contains(&curve(*row));
                }
            }
        }
    }

    fn compare_files(&mut self, old_key: Key, old: Side, new: Side) {
        let references = old_key.rows().flat_map(|row| old.tree.references(row));
        let before: BTreeMap<(Vec<PathBuf>, &str), Option<Content>> = references
            .map(|reference| ((reference.paths.clone(), reference.selector), content(&reference, old)))
            .collect();
        for row in self.key.rows() {
            for reference in new.tree.references(row) {
                let Some(was) = before.get(&(reference.paths.clone(), reference.selector)) else { continue };
                let Some(path) = new.tree.find(&reference).filter(|path| path.is_relative()) else { continue };
                if *was == content(&reference, new) {
                    continue;
                }
                self.scenarios.insert(row.scenario);
                let start = new.tree.text(path).map(|file| Span::new(file, 0..0));
                if let Some(start) = start.filter(|start| !self.files.contains(start)) {
                    self.files.push(start);
                    self.description.push(format!("Update {}", path.file_name().map_or(path, Path::new).display()));
                }
            }
        }
    }
}

#[derive(PartialEq)]
enum Content<'a> {
    Jobs(AnyOrder),
    Lines(Vec<&'a str>),
}

struct AnyOrder(Vec<Map>);

impl PartialEq for AnyOrder {
    fn eq(&self, other: &Self) -> bool {
        let mut unmatched: Vec<&Map> = other.0.iter().collect();
        let mut take = |job: &Map| unmatched.iter().position(|other| *other == job).map(|at| unmatched.remove(at));
        self.0.len() == other.0.len() && self.0.iter().all(|job| take(job).is_some())
    }
}

fn content<'a>(reference: &Reference, side: Side<'a>) -> Option<Content<'a>> {
    if let Some(variants) = side.tree.variants(reference) {
        let mut jobs: Vec<Map> = variants.iter().map(|variant| srt::normal::document(variant)).collect();
        // Variants that the launcher picks by the point get their names from their places in the file.
        if reference.selector.is_empty() && variants.iter().all(|variant| !variant.selector().is_empty()) {
            jobs.iter_mut().for_each(|job| drop(job.remove("name")));
        }
        return Some(Content::Jobs(AnyOrder(jobs)));
    }
    let text = &side.sources.file(side.tree.text(side.tree.find(reference)?)?).text;
    let counts = |line: &&str| !line.is_empty() && !line.trim_start().starts_with('#');
    Some(Content::Lines(text.lines().map(str::trim_end).filter(counts).collect()))
}

/// The concurrencies of each distinct row, by all else that the row says.
fn points(key: Key<'_>) -> BTreeMap<Vec<String>, (Row<'_>, BTreeSet<i64>)> {
    let mut points: BTreeMap<_, (Row, BTreeSet<i64>)> = BTreeMap::new();
    for row in key.rows() {
        let mut facts = vec![row.scenario.name().to_owned()];
        [row.workload, row.fields].into_iter().for_each(|block| list_facts(block, "", &mut facts));
        facts.sort();
        points.entry(facts).or_insert((row, BTreeSet::new())).1.extend(row.concurrencies());
    }
    points
}

/// Adds each field that does not have its default value.
fn list_facts(block: Block, prefix: &str, facts: &mut Vec<String>) {
    for entry in block.map.iter().filter(|entry| !entry.key.starts_with("conc-") && entry.key != "search-space") {
        if let Some(inner) = Block::of_entry(entry) {
            list_facts(inner, &format!("{prefix}{}.", entry.key), facts);
            continue;
        }
        let Some(value) = master::meaning(&entry.key, &entry.node) else { continue };
        let text = value.as_f64().map_or_else(|| value.to_text(), |number| number.to_string().into());
        if !matches!(text.as_str(), "false" | "none") {
            facts.push(format!("{prefix}{}={text}", entry.key));
        }
    }
}

/// What parts one line of InferenceX's charts from another within a key.
fn curve(row: Row<'_>) -> impl Ord + use<> {
    let lengths = ["isl", "osl"].map(|name| row.workload.number(name));
    let hardware: Vec<_> = row.pools().map(|pool| pool.text("hardware").map(str::to_owned)).collect();
    (row.scenario, lengths, row.offloads(), row.scenario == Scenario::Fixed && row.speculates(), hardware)
}

/// A row as people name it, such as `TP8 EP8 at 8192/1024`.
fn label(row: Row) -> String {
    let sizes = |block: Block| {
        let layout = block.layout();
        let ep = if layout.ep > 1 { format!(" EP{}", layout.ep) } else { String::new() };
        format!("TP{}{ep}{}", layout.tp, if layout.dp_attention { " DP attention" } else { "" })
    };
    let pools = row.pools().filter_map(|pool| {
        Some(format!("{} x {}", pool.number("num-worker").or(Some(1)).filter(|count| *count > 0)?, sizes(pool)))
    });
    let mut label = if row.key.is_multinode() { pools.collect::<Vec<_>>().join(" + ") } else { sizes(row.fields) };
    if row.offloads() {
        label += " with KV offloading";
    }
    match (row.workload.number("isl"), row.workload.number("osl")) {
        (Some(isl), Some(osl)) => format!("{label} at {isl}/{osl}"),
        _ => label,
    }
}
