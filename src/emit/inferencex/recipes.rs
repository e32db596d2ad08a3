//! Parts a key's jobs into rows, and writes the recipe of each where its generation's launcher looks.

use std::path::{Path, PathBuf};

use super::key::{KeyJobs, Member};
use super::{Writer, entry, variants};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::normalize;
use crate::base::value::{Map, Node};
use crate::catalog::EngineKind;
use crate::inferencex::fragment;
use crate::inferencex::layout::{self, MULTI_NODE_RECIPES};
use crate::inferencex::master::{Key, Scenario};
use crate::srt::derive::{AGENTIC_COMMAND, AGENTIC_ENV};
use crate::srt::{self, Deployment, Schema, Workload};
use crate::{emit, engine, yaml};

pub(super) const CONC: &[&str] = &["benchmark", "env", "CONC"];

pub(super) struct Placed<'a> {
    /// The entry's `srt-recipe-dir`.
    pub(super) folder: Option<String>,
    pub(super) rows: Vec<PlacedRow<'a>>,
}

pub(super) struct PlacedRow<'a> {
    /// The first of its jobs, which agree on all that the row says.
    pub(super) member: Member<'a>,
    pub(super) points: Vec<i64>,
    pub(super) recipe: RecipeName,
    /// In 2.x, the fragment of each point of a single-node row.
    variants: Vec<Deployment>,
}

pub(super) enum RecipeName {
    /// A harness script runs the row.
    None,
    ConfigFile(Node),
    InRow(String),
}

pub(super) fn write<'a>(key: &KeyJobs<'a>, generation: Schema, writer: &mut Writer) -> Placed<'a> {
    let mut placed =
        Placed { folder: (generation == Schema::V2).then(|| recipe_folder(key)), rows: rows(key, generation) };
    let has_variants = |row: &&PlacedRow| !row.variants.is_empty();
    let names: Vec<String> =
        placed.rows.iter().filter(has_variants).map(|row| single_node_name(key, row, &placed.rows)).collect();
    let mut single_node_names = names.into_iter();
    for row in &mut placed.rows {
        let Member { job, .. } = row.member;
        let (name, document) = match (&placed.folder, key.multinode) {
            (None, false) => continue,
            (None, true) => {
                let (path, config_file) = config_file(row.member);
                check_injection(row.member, &mut writer.diagnostics);
                row.recipe = RecipeName::ConfigFile(config_file);
                (path, srt::document(job.deployment.clone()))
            }
            (Some(folder), multinode) => {
                let (name, document) = match multinode {
                    true => (multi_node_name(row.member), srt::document(fragment_of(row.member, None))),
                    false => {
                        let documents = row.variants.iter().cloned().map(srt::document);
                        let jobs: Vec<_> = row.points.iter().copied().zip(documents).collect();
                        (single_node_names.next().unwrap_or_default(), variants::override_file(&jobs, job.file_span))
                    }
                };
                let path = Path::new(folder).join(&name);
                row.recipe = RecipeName::InRow(name);
                (path, document)
            }
        };
        if let Some(path) = writer.place(layout::recipe_folder(key.multinode), &name, job.file_span) {
            let mut text = emit::yaml_header(row.member.family.source, None);
            yaml::write(&document, &mut text);
            writer.add(row.member.family, path, text, job.file_span, Some(document));
        }
    }
    placed
}

/// A multi-node row is one job. Single-node jobs in a run that say the same are one row.
fn rows<'a>(key: &KeyJobs<'a>, generation: Schema) -> Vec<PlacedRow<'a>> {
    let has_fragments = generation == Schema::V2 && !key.multinode;
    let mut rows: Vec<PlacedRow> = Vec::new();
    let mut last_facts = None;
    for &member in &key.members {
        let points = &member.job.points;
        let fragments = points.iter().filter(|_| has_fragments).map(|conc| fragment_of(member, Some(*conc)));
        let fragments: Vec<Deployment> = fragments.collect();
        // In 2.x a row is also one file, which is named for its band.
        let file = fragments.first().map(|first| (member.span(), variants::nulls(&srt::document(first.clone()))));
        let facts = (!key.multinode)
            .then(|| (entry::workload_fields(member, false), entry::row_fields(member, key, &RecipeName::None), file));
        let is_new = |row: &&mut PlacedRow| points.iter().all(|conc| !row.points.contains(conc));
        match rows.last_mut().filter(|_| facts.is_some() && facts == last_facts).filter(is_new) {
            Some(row) => {
                row.points.extend(points);
                row.variants.extend(fragments);
            }
            None => {
                rows.push(PlacedRow { member, points: points.clone(), recipe: RecipeName::None, variants: fragments })
            }
        }
        last_facts = facts;
    }
    rows
}

/// The recipe's path below the tree's recipes, and the `CONFIG_FILE` by which the launcher knows its copy.
fn config_file(member: Member) -> (PathBuf, Node) {
    let Member { family, job, .. } = member;
    let own = normalize(&family.folder().join(&job.file));
    let Some(stated) = member.setting("config-file") else {
        let name = format!("recipes/{}", emit::portable(&own));
        return (own, Node::derived(name.as_str(), job.file_span));
    };
    let named = normalize(Path::new(stated.as_str().unwrap_or_default()));
    let below = named.strip_prefix("recipes").or_else(|_| named.strip_prefix(MULTI_NODE_RECIPES)).unwrap_or(&named);
    // A launcher may copy a folder to another name. Then `file` says where the recipe is kept.
    let states_file = job.file_span != member.span();
    (if states_file && own.file_name() == below.file_name() { own } else { below.into() }, stated.clone())
}

/// The launcher pins SGLang's acceptance by adding lines below each role's variables.
fn check_injection(member: Member, diagnostics: &mut Vec<Diagnostic>) {
    let Some(length) = member.job.extras.master_acceptance.as_ref().filter(|_| member.engine == EngineKind::Sglang)
    else {
        return;
    };
    if let Some(role) = member.job.deployment.roles.last().filter(|role| role.env.is_empty()) {
        let message = format!(
            "InferenceX adds this pin to the {} role's variables, and the recipe has no such block",
            role.kind.name()
        );
        diagnostics.push(
            RuleId::GoldenAcceptance
                .warning(length.span, message)
                .help("set any variable, such as `env.PYTHONUNBUFFERED = 1`"),
        );
    }
}

/// `<model-prefix>/<engine>/<gpu>-<precision>/<workload>`, unless the recipe names another.
fn recipe_folder(key: &KeyJobs) -> String {
    let first = key.first();
    if let Some(stated) = first.setting("srt-recipe-dir") {
        return stated.to_text().into();
    }
    let workload = match first.workload {
        _ if key.members.iter().all(|member| member.scenario() == Scenario::Agentic) => "agentx".into(),
        workload if key.members.iter().all(|member| member.workload == workload) => workload.to_string(),
        _ => "fixed-seq-len".into(),
    };
    let gpu = first.job.deployment.hardware.as_ref().map_or("", |hardware| &hardware.name);
    format!("{}/{}/{gpu}-{}/{workload}", key.text("model-prefix"), first.engine.name(), key.text("precision"))
        .to_lowercase()
}

fn multi_node_name(member: Member) -> String {
    let name = member.job.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let shape = if member.job.deployment.is_disaggregated() { "disagg" } else { "agg" };
    if name.starts_with(shape) { name } else { format!("{shape}-{name}") }
}

/// `agg-<key>[-<band>][-<workload>][-c<first point>]-variants.yaml`, with the parts that tell the key's rows apart.
fn single_node_name(key: &KeyJobs, row: &PlacedRow, rows: &[PlacedRow]) -> String {
    let (band, workload): (_, Workload) = (row.member.band.name(), row.member.workload);
    let is_alike = |other: &&PlacedRow| other.member.band.name() == band && other.member.workload == workload;
    let parts = [
        band.map(str::to_owned),
        rows.iter().any(|other| other.member.workload != workload).then(|| workload.to_string()),
        rows.iter().filter(is_alike).nth(1).and(row.points.first()).map(|conc| format!("c{conc}")),
    ];
    let parts: String = parts.into_iter().flatten().map(|part| format!("-{part}")).collect();
    // A colon would start a selector.
    format!("agg-{}{parts}-variants.yaml", key.name).to_lowercase().replace([':', '/'], "-")
}

/// A job without what the launcher writes. With a `conc` it is a single-node variant, which must match that point.
pub(super) fn fragment_of(member: Member, conc: Option<i64>) -> Deployment {
    let (mut deployment, span) = (member.job.deployment.clone(), member.span());
    let fields = &mut deployment.fields;
    for entry in &member.job.extras.client_env {
        if fields.get_at(&["benchmark", "env", &entry.key]).is_none() {
            fields.set_at(&["benchmark", "env", &entry.key], entry.node.clone());
        }
    }
    fragment::launcher_fields(member.scenario(), conc.is_none()).for_each(|path| drop(fields.remove_at(&path)));
    remove_implied_benchmark(fields);
    if let Some(conc) = conc {
        // The launcher measures power only for multi-node rows.
        fields.remove("telemetry");
        fields.set_at(CONC, Node::derived(conc.to_string().as_str(), span));
        if member.speculation_label() != "none" && !member.job.speculates() {
            fields.set_at(&["benchmark", "env", "SPEC_DECODING"], Node::derived("mtp", span));
        }
        deployment.roles.iter_mut().for_each(|role| engine::inferencex::respell(member.engine, &mut role.flags, span));
    }
    deployment
}

/// The launcher lays the fragment over a custom benchmark of its own, so sa-bench's options would have no effect.
fn remove_implied_benchmark(fields: &mut Map) {
    let implied = AGENTIC_ENV.into_iter().map(|(name, value)| (vec!["benchmark", "env", name], value));
    let others = [("command", AGENTIC_COMMAND), ("type", "custom"), ("type", "sa-bench")];
    for (path, value) in implied.chain(others.map(|(name, value)| (vec!["benchmark", name], value))) {
        if fields.get_at(&path).is_some_and(|node| node.as_str() == Some(value)) {
            fields.remove_at(&path);
        }
    }
    if let Some(benchmark) =
        fields.get_mut("benchmark").and_then(|node| node.value.as_map_mut()).filter(|map| map.get("type").is_none())
    {
        let is_of_sa_bench = |key: &str| {
            srt::fields::benchmark_uses("sa-bench", key) == Some(true)
                && srt::fields::benchmark_uses("custom", key) == Some(false)
        };
        benchmark.retain(|entry| !is_of_sa_bench(&entry.key));
        if benchmark.is_empty() {
            fields.remove("benchmark");
        }
    }
}

/// Reports a single-node point that the 2.x launcher would not match with the variant written for it.
pub(super) fn check_selection(key: Key, placed: &Placed, diagnostics: &mut Vec<Diagnostic>) {
    for row in key.rows() {
        let is_its = |placed: &&PlacedRow| match &placed.recipe {
            RecipeName::InRow(name) => row.fields.text("srt-recipe") == Some(name),
            _ => false,
        };
        for placed in placed.rows.iter().filter(is_its) {
            let mut points = placed.variants.iter().zip(&placed.points);
            if let Some(objection) = points.find_map(|(job, conc)| fragment::objection(job, row, *conc)) {
                let message =
                    format!("InferenceX's 2.x launcher would not run this job on one node: {}", objection.why);
                let fault = RuleId::VariantSelection
                    .error(placed.member.span(), message)
                    .related(objection.span, "this is at fault");
                diagnostics.push(fault.help("change the layout, or set `inferencex.multinode = true`"));
            }
        }
    }
}
