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
        let is_for_row =
            key.first().setting("row-fields").and_then(|it| it.as_map()).is_some_and(|it| it.get(name).is_some());
        let first = if is_for_row { None } else { rows.first().and_then(|row| row.get(name)).cloned() };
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
    key.members.iter().for_each(|member| member.lay_fields("entry-fields", &mut fields));

    let mut workloads: Vec<(Scenario, Map, Vec<Node>)> = Vec::new();
    for (mut row, placed) in rows.into_iter().zip(&placed.rows) {
        let (member, workload) = (placed.member, workload_fields(placed.member, key));
        let points: Vec<i64> = placed.points.iter().map(|(conc, _)| *conc).collect();
        add_concurrencies(&mut row, &points, key.multinode, member.span());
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

pub(super) fn workload_fields(member: Member, key: &KeyJobs) -> Map {
    let mut fields = Fields(Map::default(), member.span());
    match member.workload {
        Workload::Fixed { isl, osl } => drop(fields.set("isl", isl).set("osl", osl)),
        Workload::Agentic if key.tree_has_dropped("dram-utilization") => {}
        Workload::Agentic => drop(fields.copy("dram-utilization", member)),
    }
    if key.generation == Schema::V2 && workload_requires_power(member, key) {
        fields.copy("require-power", member);
    }
    member.lay_fields("scenario-fields", &mut fields.0);
    fields.0
}

/// Whether `require-power` stands on the workload, and not on the row.
fn workload_requires_power(member: Member, key: &KeyJobs) -> bool {
    key.multinode && member.scenario() == Scenario::Fixed
}

/// All of a row but its concurrencies.
pub(super) fn row_fields(member: Member, key: &KeyJobs, recipe: &RecipeName) -> Map {
    let mut row = Fields(Map::default(), member.span());
    if let (false, [worker], [role]) = (key.multinode, &member.job.workers[..], &member.job.roles[..]) {
        row.sizes(worker.layout, false).worker_size(member, key, role);
    }
    if key.speculation_label(member) != "none" {
        row.set("spec-decoding", key.speculation_label(member));
    }
    if member.scenario() == Scenario::Agentic {
        let offloading = if member.setting("kv-offload-backend").is_some() { "dram" } else { "none" };
        row.set("kv-offloading", offloading).copy("kv-offload-backend", member);
        if key.multinode {
            row.relabel("kv-offloading", member);
        }
    }
    row.copy("router", member);
    if let RecipeName::InRow(name) = recipe {
        row.set("srt-recipe", name.as_str());
    }
    if key.generation == Schema::V2 {
        if key.multinode {
            row.copy("eval-srt-recipe", member);
            if has_telemetry(&member.job.fields) {
                row.set("power", true);
            }
            row.relabel("power", member);
        }
        if !workload_requires_power(member, key) && member.names_its_recipe() {
            row.copy("require-power", member);
        }
        row.copy("cpu-power", member);
    }
    if key.multinode {
        add_pools(&mut row, member, key, recipe);
    }
    member.lay_fields("row-fields", &mut row.0);
    row.0
}

fn add_pools(row: &mut Fields, member: Member, key: &KeyJobs, recipe: &RecipeName) {
    let deployment = &member.job.deployment;
    let Some(first) = deployment.role(RoleKind::Agg).or_else(|| deployment.role(RoleKind::Prefill)) else { return };
    let decode = deployment.role(RoleKind::Decode);
    if let Some(transfer) = decode.and_then(|role| engine::inferencex::transfer(member.engine, &role.flags)) {
        row.0.set("kv-p2p-transfer", Node::derived(transfer.to_text().to_lowercase(), transfer.span));
    }
    row.relabel("kv-p2p-transfer", member);

    let settings = launcher_settings(member, key, recipe);
    if has_one_pool(key) {
        if !key.row_owns_counts(member) && !key.tree_has_dropped("num-nodes") {
            row.set("num-nodes", deployment.total_nodes());
        }
        row.relabel("num-nodes", member);
        row.set("worker", pool("worker", member, key, first, first.worker_count(), settings));
    } else {
        // An aggregated deployment stands in the prefill pool, and the other has no workers.
        row.set("prefill", pool("prefill", member, key, first, first.worker_count(), settings));
        let workers = decode.map_or(0, Role::worker_count);
        row.set("decode", pool("decode", member, key, decode.unwrap_or(first), workers, Vec::new()));
    }
}

/// Whether the rows of a multi-node key have `worker`, and not `prefill` and `decode`.
pub(super) fn has_one_pool(key: &KeyJobs) -> bool {
    key.generation == Schema::V2 && !key.is_split()
}

fn pool(name: &str, member: Member, key: &KeyJobs, role: &Role, workers: i64, mut settings: Vec<Node>) -> Map {
    let mut pool = Fields(Map::default(), member.span());
    pool.set("num-worker", workers).worker_size(member, key, role);
    if let Some(worker) = member.job.worker(role.kind) {
        pool.sizes(worker.layout, true);
    }
    for label in member.setting(name).and_then(|labels| labels.as_map()).into_iter().flatten() {
        match label.key.as_str() {
            "additional-settings" => settings.extend_from_slice(label.node.as_list().unwrap_or_default()),
            field if label.node.is_null() => drop(pool.0.remove(field)),
            field => pool.0.set(field, label.node.clone()),
        }
    }
    if !settings.is_empty() {
        pool.set("additional-settings", settings);
    }
    pool.0
}

fn launcher_settings(member: Member, key: &KeyJobs, recipe: &RecipeName) -> Vec<Node> {
    let mut settings = Vec::new();
    if let RecipeName::ConfigFile(path) = recipe {
        settings.push(Node::derived(format_compact!("CONFIG_FILE={}", path.to_text()), path.span));
    }
    if let (Some(path), Schema::V1) = (member.setting("eval-config-file"), key.generation) {
        settings.push(Node::derived(format_compact!("EVAL_CONFIG_FILE={}", path.to_text()), path.span));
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
    row.sort_by_key(|name| {
        matches!(name, "srt-recipe" | "eval-srt-recipe" | "num-nodes" | "worker" | "prefill" | "decode")
    });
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

    /// Lets a setting replace a derived field, or with null leave it out.
    fn relabel(&mut self, name: &str, member: Member) -> &mut Self {
        if member.settings().and_then(|all| all.get(name)).is_some_and(|stated| stated.is_null()) {
            self.0.remove(name);
        }
        self.copy(name, member)
    }

    fn worker_size(&mut self, member: Member, key: &KeyJobs, role: &Role) -> &mut Self {
        if key.row_owns_counts(member) {
            self.set("gpus-per-worker", member.job.gpus_per_worker(role));
        }
        if key.generation == Schema::V2 { self.relabel("gpus-per-worker", member) } else { self }
    }

    /// A pool has no defaults for `ep` and `dp-attn`.
    fn sizes(&mut self, layout: Layout, is_pool: bool) -> &mut Self {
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
        self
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
