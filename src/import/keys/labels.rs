//! Compares a built master entry with the original, and finds the settings that make them the same.

use super::block::label;
use super::bundle::{KeyUnits, refusal};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Span;
use crate::base::value::{Node, Value};
use crate::import::setting::Setting;
use crate::inferencex::master::{self, Block, Key, Row, Scenario};

/// The fields that the `inferencex` block has a setting of the same name for, and those of them that null leaves out.
const STATED: [&str; 9] = [
    "precision",
    "framework",
    "disagg",
    "spec-decoding",
    "router",
    "require-power",
    "cpu-power",
    "dram-utilization",
    "kv-offload-backend",
];
const REMOVABLE: [&str; 5] = ["kv-p2p-transfer", "kv-offloading", "power", "num-nodes", "gpus-per-worker"];
const OF_POOL: [&str; 10] =
    ["num-worker", "tp", "ep", "dp-attn", "pp", "dcp-size", "pcp-size", "dwdp-size", "hardware", "gpus-per-worker"];
const POOLS: [&str; 3] = ["worker", "prefill", "decode"];
const NOT_LABELS: [&str; 5] = ["scenarios", "search-space", "conc-list", "conc-start", "conc-end"];

/// Adds to the repairs of a key what the built entry shows that it needs, and tells whether there were any.
pub(super) fn repair(key: &mut KeyUnits, built: Key) -> Result<bool, Diagnostic> {
    let (original, rows) = (key.key, counterparts(key, built)?);
    let mut has_changed =
        Repair { key: original, level: "entry-fields" }.run(original.fields, built.fields, &mut key.labels)?;
    for (unit, row) in key.units.iter_mut().zip(rows) {
        let labels = &mut unit.repairs.labels;
        has_changed |=
            Repair { key: original, level: "scenario-fields" }.run(unit.row.workload, row.workload, labels)?;
        has_changed |= Repair { key: original, level: "row-fields" }.run(unit.row.fields, row.fields, labels)?;
    }
    Ok(has_changed)
}

pub(super) fn is_same(key: &KeyUnits, built: Key) -> bool {
    let Ok(rows) = counterparts(key, built) else { return false };
    let mut differences = Vec::new();
    list_differences(key.key.fields, built.fields, &[], &mut differences);
    for (unit, row) in key.units.iter().zip(rows) {
        list_differences(unit.row.workload, row.workload, &[], &mut differences);
        list_differences(unit.row.fields, row.fields, &[], &mut differences);
    }
    differences.is_empty()
}

/// The built row of each unit that has one.
fn counterparts<'b>(key: &KeyUnits, built: Key<'b>) -> Result<Vec<Row<'b>>, Diagnostic> {
    let mut points: Vec<(Row, Vec<i64>)> = built.rows().flat_map(points_of).collect();
    let mut rows = Vec::new();
    for unit in key.units.iter().filter(|unit| unit.has_row) {
        let is_its = |(row, points): &(Row, Vec<i64>)| *points == unit.points && place(*row) == place(unit.row);
        let Some(at) = points.iter().position(is_its) else {
            return Err(refusal(key.key, unit.row.fields.span, "its source does not give this row"));
        };
        rows.push(points.remove(at).0);
    }
    if points.is_empty() { Ok(rows) } else { Err(refusal(key.key, key.key.fields.span, "its source gives more rows")) }
}

/// A multi-node row is one job, and any other is one for each concurrency.
fn points_of(row: Row<'_>) -> Vec<(Row<'_>, Vec<i64>)> {
    let all = row.concurrencies();
    if row.key.is_multinode() { vec![(row, all)] } else { all.into_iter().map(|conc| (row, vec![conc])).collect() }
}

/// What tells rows apart, whatever their labels.
fn place(row: Row<'_>) -> (Scenario, Option<i64>, Option<i64>, Option<&str>) {
    let recipe = row.fields.text("srt-recipe").or(row.setting("CONFIG_FILE").map(|(name, _)| name));
    (row.scenario, row.workload.number("isl"), row.workload.number("osl"), recipe)
}

struct Repair<'a> {
    key: Key<'a>,
    /// The setting that can give any field of the block.
    level: &'static str,
}

impl Repair<'_> {
    fn run(&self, original: Block, built: Block, labels: &mut Vec<Setting>) -> Result<bool, Diagnostic> {
        let mut differences = Vec::new();
        list_differences(original, built, &[], &mut differences);
        for (path, node, span) in &differences {
            let has_own_setting = match path[..] {
                [name] => REMOVABLE.contains(&name) || STATED.contains(&name) && node.is_some(),
                [_, name] => OF_POOL.contains(&name) && (node.is_some() || !["tp", "ep", "dp-attn"].contains(&name)),
                _ => false,
            };
            let (own, general) = (label(path, *node)?, label(&[&[self.level], &path[..]].concat(), *node)?);
            let has = |wanted: &Setting| labels.iter().any(|setting| setting.key == wanted.key);
            if has(&general) {
                let cause = format!("source has no way to give it this `{}`", path.join("."));
                return Err(refusal(self.key, *span, &cause).help("keep the key as it is"));
            }
            if has_own_setting && !has(&own) {
                labels.push(own);
            } else {
                labels.retain(|setting| setting.key != own.key);
                labels.push(general);
            }
        }
        Ok(!differences.is_empty())
    }
}

/// Each with the original's value and its place.
type Differences<'a> = Vec<(Vec<&'a str>, Option<&'a Node>, Span)>;

fn list_differences<'a>(original: Block<'a>, built: Block<'a>, above: &[&'a str], differences: &mut Differences<'a>) {
    let added = built.map.iter().filter(|entry| original.map.get(&entry.key).is_none());
    for name in
        original.map.iter().chain(added).map(|entry| entry.key.as_str()).filter(|name| !NOT_LABELS.contains(name))
    {
        let path = [above, &[name]].concat();
        match original.block(name).zip(built.block(name)) {
            Some((original, built)) if POOLS.contains(&name) => list_differences(original, built, &path, differences),
            _ if meaning(original, name) == meaning(built, name) => {}
            _ => differences.push((path, original.get(name), original.span_of(name))),
        }
    }
}

fn meaning(block: Block, name: &str) -> Option<Value> {
    master::meaning(name, block.get(name)?)
}
