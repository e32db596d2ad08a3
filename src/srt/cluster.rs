//! `srtslurm.yaml`: a cluster's aliases and defaults.

use super::{Published, fields};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::{Map, Node, Value};
use crate::srt::Schema;
use crate::yaml::Document;

/// Each table of aliases, with a field that may name one of them.
const ALIASES: &[(&str, &[&str])] = &[
    ("model_paths", &["model", "path"]),
    ("containers", &["model", "container"]),
    ("containers", &["frontend", "nginx_container"]),
    ("containers", &["benchmark", "container_image"]),
    ("containers", &["telemetry", "dcgm_exporter", "container_image"]),
    ("containers", &["observability", "tachometer", "dcgm_exporter", "container_image"]),
    ("containers", &["observability", "tachometer", "node_exporter", "container_image"]),
];

/// Each default, with the field that it fills and the one schema in which it does, if not in both.
const DEFAULTS: &[(&str, &[&str], Option<Schema>)] = &[
    ("default_account", &["slurm", "account"], None),
    ("default_partition", &["slurm", "partition"], None),
    ("default_time_limit", &["slurm", "time_limit"], None),
    ("default_health_check", &["health_check"], None),
    ("reporting", &["reporting"], None),
    ("nginx_raise_ulimit", &["frontend", "nginx_raise_ulimit"], None),
    ("use_het_jobs", &["resources", "het_jobs"], None),
    ("default_gpu_type", &["resources", "gpu_type"], Some(Schema::V2)),
    ("gpus_per_node", &["resources", "gpus_per_node"], Some(Schema::V2)),
    ("default_host_setup", &["host_setup"], Some(Schema::V2)),
];

/// The content of `srtslurm.yaml`. srtctl ignores a file with any fault, so then there is only a warning.
pub(crate) fn read_cluster(document: Document, published: Option<&Published>) -> Result<Map, Diagnostic> {
    let ignored =
        |rule: RuleId, span, fault: String| rule.warning(span, format!("{fault}, so srtctl ignores this whole file"));
    let span = document.root.span;
    let cluster = document
        .root
        .value
        .into_map()
        .ok_or_else(|| ignored(RuleId::WrongType, span, "the file holds no map".into()))?;
    for entry in &cluster {
        let Some(types) = fields::cluster().get(entry.key.as_str()) else {
            if published.is_some_and(|published| published.has_cluster_key(&entry.key)) {
                continue;
            }
            let nearest = suggest::nearest(&entry.key, fields::cluster().keys().copied());
            return Err(ignored(RuleId::UnknownKey, entry.key_span, format!("there is no key `{}`", entry.key))
                .suggest(nearest));
        };
        if !types.accept(&entry.node, &[]) {
            let fault = format!("`{}` or a value in it has the wrong type", entry.key);
            return Err(
                ignored(RuleId::WrongType, entry.key_span, fault).help("put numbers that stand for text in quotes")
            );
        }
    }
    Ok(cluster)
}

/// Resolves a job's aliases and adds the defaults. What they bring gets a place in the recipe, not in the other file.
pub(super) fn apply(cluster: &Map, job: &mut Map, schema: Schema, span: Span) {
    for (table, path) in ALIASES {
        if let Some(alias) = job.get_at_mut(path)
            && let Some(meaning) = alias.as_str().and_then(|name| cluster.get_at(&[table, name]))
        {
            *alias = placed(meaning, alias.span);
        }
    }
    for (key, path, _) in DEFAULTS.iter().filter(|(.., only)| only.is_none_or(|only| only == schema)) {
        if let Some(default) = cluster.get(key).filter(|node| !matches!(node.value, Value::Null | Value::Bool(false))) {
            fill(job, path, placed(default, span));
        }
    }
    // Telemetry falls back on the cluster's exporter, which is DCGM's unless the cluster says that it has none.
    let lacks_exporter = cluster.get("default_gpu_exporter").is_some_and(|exporter| exporter.is_null());
    if schema == Schema::V2
        && lacks_exporter
        && let Some(telemetry) = job.entry("telemetry")
    {
        fill(job, &["telemetry", "dcgm_exporter"], Node::derived(Value::Null, telemetry.key_span));
    }
    for entry in cluster.get("default_sbatch_directives").and_then(|node| node.as_map()).into_iter().flatten() {
        fill(job, &["sbatch_directives", &entry.key], placed(&entry.node, span));
    }
}

/// A section of the wrong type, and a required one that is missing, are left for the field check to find.
fn fill(job: &mut Map, path: &[&str], default: Node) {
    let has_room = path.len() == 1 || job.get(path[0]).map_or(path[0] != "resources", |node| node.as_map().is_some());
    if has_room && job.get_at(path).is_none() {
        job.set_at(path, default);
    }
}

fn placed(node: &Node, span: Span) -> Node {
    Node::from_serde(&node.to_serde(), span)
}
