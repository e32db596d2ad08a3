//! A master entry, derived from the flags that its jobs really get.

use compact_str::format_compact;

use super::key::{KeyJobs, Member};
use super::recipes::{Placed, RecipeName};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Value};
use crate::engine::{self, Layout, RoleKind};
use crate::inferencex::fragment::has_telemetry;
use crate::inferencex::master::{Scenario, doubling};
use crate::srt::{Role, Schema, Workload};
use crate::yaml;

/// These stand on the entry if all rows agree, and else on each row.
const COMPONENTS: [&str; 2] = ["router", "kv-p2p-transfer"];

pub(super) fn fields(key: &KeyJobs, placed: &Placed) -> Map {
    let mut fields = key.shared.clone();
    if key.multinode {
        fields.set("disagg", Node::derived(key.is_split(), key.span));
    }
    let mut rows: Vec<Map> = placed.rows.iter().map(|row| row_fields(row.member, key, &row.recipe)).collect();
    for name in COMPONENTS {
        let first = rows.first().and_then(|row| row.get(name)).cloned();
        if let Some(first) =
            first.filter(|first| rows.iter().all(|row| row.get(name).is_some_and(|own| own.value == first.value)))
        {
            rows.iter_mut().for_each(|row| drop(row.remove(name)));
            fields.set(name, first);
        }
    }
    if let Some(folder) = &placed.folder {
        fields.set("srt-recipe-dir", Node::derived(folder.as_str(), key.span));
    }

    let mut workloads: Vec<(Scenario, Map, Vec<Node>)> = Vec::new();
    for (mut row, placed) in rows.into_iter().zip(&placed.rows) {
        let (member, workload) = (placed.member, workload_fields(placed.member, key.multinode));
        add_concurrencies(&mut row, &placed.points, key.multinode, member.span());
        let row = Node::derived(row, member.span());
        match workloads.iter_mut().find(|(scenario, known, _)| *scenario == member.scenario() && *known == workload) {
            Some((.., rows)) => rows.push(row),
            None => workloads.push((member.scenario(), workload, vec![row])),
        }
    }
    workloads.sort_by_key(|(scenario, ..)| *scenario);
    for (scenario, mut workload, rows) in workloads {
        workload.set("search-space", Node::derived(rows, key.span));
        let scenarios = fields.section("scenarios", key.span);
        let mut items = scenarios.get(scenario.name()).and_then(|items| items.as_list()).unwrap_or_default().to_vec();
        items.push(Node::derived(workload, key.span));
        scenarios.set(scenario.name(), Node::derived(items, key.span));
    }
    fields
}

pub(super) fn workload_fields(member: Member, multinode: bool) -> Map {
    let mut fields = Fields(Map::default(), member.span());
    match member.workload {
        Workload::Fixed { isl, osl } => drop(fields.set("isl", isl).set("osl", osl)),
        Workload::Agentic => drop(fields.copy("dram-utilization", member)),
    }
    if multinode && member.scenario() == Scenario::Fixed && member.job.deployment.target.schema == Schema::V2 {
        fields.copy("require-power", member);
    }
    fields.0
}

/// All of a row but its concurrencies.
pub(super) fn row_fields(member: Member, key: &KeyJobs, recipe: &RecipeName) -> Map {
    let (deployment, multinode) = (&member.job.deployment, key.multinode);
    let mut row = Fields(Map::default(), member.span());
    if let (false, [worker]) = (multinode, &member.job.workers[..]) {
        row.sizes(worker.layout, false);
    }
    if member.speculation_label() != "none" {
        row.set("spec-decoding", member.speculation_label());
    }
    if member.scenario() == Scenario::Agentic {
        let offloading = if member.setting("kv-offload-backend").is_some() { "dram" } else { "none" };
        row.set("kv-offloading", offloading).copy("kv-offload-backend", member);
    }
    row.copy("router", member);
    if let RecipeName::InRow(name) = recipe {
        row.set("srt-recipe", name.as_str());
        if multinode && has_telemetry(&deployment.fields) {
            row.set("power", true);
        }
    }
    let first = deployment.role(RoleKind::Agg).or_else(|| deployment.role(RoleKind::Prefill));
    if let Some(first) = first.filter(|_| multinode) {
        let decode = deployment.role(RoleKind::Decode);
        let named = decode.and_then(|role| engine::inferencex::transfer(member.engine, &role.flags));
        named.into_iter().for_each(|transfer| row.0.set("kv-p2p-transfer", transfer.clone()));
        row.copy("kv-p2p-transfer", member);

        let mut prefill = pool(member, first, first.worker_count());
        let settings = launcher_settings(member, recipe);
        if !settings.is_empty() {
            prefill.set("additional-settings", settings);
        }
        if deployment.target.schema == Schema::V2 && !key.is_split() {
            row.set("num-nodes", deployment.total_nodes()).set("worker", prefill.0);
            return row.0;
        }
        // Otherwise an aggregated deployment stands in the prefill pool, and the other has no workers.
        let decode = pool(member, decode.unwrap_or(first), decode.map_or(0, Role::worker_count));
        row.set("prefill", prefill.0).set("decode", decode.0);
    }
    row.0
}

fn pool(member: Member, role: &Role, workers: i64) -> Fields {
    let mut pool = Fields(Map::default(), member.span());
    pool.set("num-worker", workers);
    if let Some(worker) = member.job.worker(role.kind) {
        pool.sizes(worker.layout, true);
    }
    pool
}

fn launcher_settings(member: Member, recipe: &RecipeName) -> Vec<Node> {
    let mut settings = Vec::new();
    if let RecipeName::ConfigFile(path) = recipe {
        settings.push(Node::derived(format_compact!("CONFIG_FILE={}", path.to_text()), path.span));
    }
    if let Some(length) = &member.job.extras.master_acceptance {
        let pin =
            ["SYNTHETIC_ACCEPTANCE=true".into(), format_compact!("SYNTHETIC_ACCEPTANCE_LENGTH={}", length.to_text())];
        settings.extend(pin.map(|setting| Node::derived(setting, length.span)));
    }
    settings
        .extend_from_slice(member.setting("additional-settings").and_then(|list| list.as_list()).unwrap_or_default());
    settings
}

fn add_concurrencies(row: &mut Map, points: &[i64], multinode: bool, span: Span) {
    let mut fields = Fields(std::mem::take(row), span);
    match *points {
        [start, _, .., end] if !multinode && points == doubling(start, end) => {
            fields.set("conc-start", start).set("conc-end", end)
        }
        _ => fields.set("conc-list", points.iter().map(|conc| Node::derived(*conc, span)).collect::<Vec<_>>()),
    };
    *row = fields.0;
    row.sort_by_key(|name| matches!(name, "srt-recipe" | "num-nodes" | "worker" | "prefill" | "decode"));
}

/// A map in the making, and the line that its values stand for.
struct Fields(Map, Span);

impl Fields {
    fn set(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        self.0.set(name, Node::derived(value, self.1));
        self
    }

    fn copy(&mut self, name: &str, member: Member) -> &mut Self {
        member.setting(name).into_iter().for_each(|node| self.0.set(name, node.clone()));
        self
    }

    /// A pool has no defaults for `ep` and `dp-attn`.
    fn sizes(&mut self, layout: Layout, is_pool: bool) {
        self.set("tp", layout.tp);
        for (name, size) in [("pp", layout.pp), ("dcp-size", layout.dcp), ("pcp-size", layout.pcp)] {
            if size > 1 {
                self.set(name, size);
            }
        }
        self.set("ep", layout.ep);
        if is_pool || layout.dp_attention {
            self.set("dp-attn", layout.dp_attention);
        }
    }
}

/// An entry's lines in the masters' own style: lists at their key's indent, and a single-node row on one line.
pub(super) fn text(fields: &Map) -> String {
    let mut text = String::new();
    write_block(fields, 2, false, &mut text);
    text
}

fn write_block(map: &Map, indent: usize, is_item: bool, text: &mut String) {
    for (at, entry) in map.iter().enumerate() {
        let lead = if is_item && at == 0 { "- " } else { "" };
        *text += &format!("{lead:>indent$}{}:", entry.key);
        match (entry.key.as_str(), &entry.node.value) {
            ("scenarios" | "worker" | "prefill" | "decode", Value::Map(inner)) => {
                text.push('\n');
                write_block(inner, indent + 2, false, text);
            }
            (name, Value::List(items)) if name != "conc-list" => {
                text.push('\n');
                for item in items {
                    match item.as_map().filter(|item| item.get("tp").is_none()) {
                        Some(inner) => write_block(inner, indent + 2, true, text),
                        None => *text += &format!("{:indent$}- {}\n", "", yaml::flow(item)),
                    }
                }
            }
            (_, value) => *text += &format!(" {}\n", yaml::flow(value)),
        }
    }
}
