//! What a deployment's fields mean to srtctl, in either layout and with its defaults.

use super::{Key, key};
use crate::base::value::{Entry, Map, Node, Value};
use crate::base::version::Version;
use crate::engine::{Origin, RoleKind};
use crate::srt::{Common, Deployment, Role, Schema, fields};

/// An integer as srtctl's loader coerces it.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Int(number) => Some(*number),
        Value::Decimal(_) => value.as_f64().filter(|number| number.is_finite()).map(|number| number as i64),
        Value::Str(text) => text.trim().replace('_', "").parse().ok(),
        _ => None,
    }
}

#[inline]
fn count(entry: &Option<Entry>) -> Option<i64> {
    let node = &entry.as_ref()?.node;
    node.as_int().or_else(|| integer(node))
}

impl Role {
    #[inline]
    pub(crate) fn worker_count(&self) -> i64 {
        count(&self.workers).unwrap_or(0)
    }

    /// Zero for workers that share the prefill nodes.
    #[inline]
    pub(crate) fn node_count(&self) -> Option<i64> {
        if self.colocates() { Some(0) } else { count(&self.nodes) }
    }

    #[inline]
    pub(crate) fn colocates(&self) -> bool {
        self.nodes.as_ref().is_some_and(|entry| entry.node.as_str() == Some("colocate"))
    }
}

impl Common {
    #[inline]
    fn field(&self, path: &[&str]) -> Option<&Node> {
        self.fields.get_at(path).filter(|node| !node.is_null())
    }

    /// Whether the target has what srt-slurm 1.0.`patch` brought. `None` if no release is given for schema 1.
    pub(crate) fn is_since(&self, patch: u32) -> Option<bool> {
        match self.target.schema {
            Schema::V1 => self.target.release.map(|release| release >= Version::new(1, 0, patch)),
            Schema::V2 => Some(true),
        }
    }

    pub(crate) fn model_path(&self) -> Option<&Node> {
        self.field(&["model", "path"])
    }

    pub(crate) fn container(&self) -> Option<&Node> {
        self.field(&["model", "container"])
    }

    pub(crate) fn precision(&self) -> Option<&Node> {
        self.field(&["model", "precision"])
    }

    /// The variables that every role gets, and that beat a role's own.
    pub(crate) fn shared_env(&self) -> Option<&Map> {
        self.field(&["environment"])?.as_map()
    }

    pub(crate) fn gpus_per_node(&self) -> i64 {
        self.field(&["resources", "gpus_per_node"]).and_then(|node| integer(node)).unwrap_or(4)
    }

    /// The frontend, by its name in schema 2.
    pub(crate) fn frontend(&self) -> &str {
        match self.field(&["frontend", "type"]).and_then(|node| node.as_str()) {
            Some("sglang") if self.target.schema == Schema::V1 => "sglang-router",
            stated => stated.unwrap_or("dynamo"),
        }
    }

    #[inline]
    pub(crate) fn benchmark_type(&self) -> &str {
        self.field(&["benchmark", "type"]).and_then(|node| node.as_str()).unwrap_or("manual")
    }

    /// Whether the benchmark scores the model's answers, rather than its speed.
    pub(crate) fn is_accuracy_benchmark(&self) -> bool {
        matches!(self.benchmark_type(), "gsm8k" | "gpqa" | "mmlu" | "longbenchv2" | "lm-eval")
    }

    pub(crate) fn frontend_args(&self) -> Option<&Map> {
        self.field(&["frontend", "args"])?.as_map()
    }

    /// Whether a role runs its engine's own server, with Dynamo beside it.
    pub(crate) fn has_sidecar(&self, role: RoleKind) -> bool {
        let of_role = self.field(&["roles", role.name(), "sidecar"]).and_then(|node| fields::boolean(node));
        of_role == Some(true) || self.get(key::DYNAMO_SIDECAR).is_true()
    }

    pub(crate) fn isl(&self) -> Option<&Node> {
        self.field(&["benchmark", "isl"]).or_else(|| self.given_by_row("ISL"))
    }

    pub(crate) fn osl(&self) -> Option<&Node> {
        self.field(&["benchmark", "osl"]).or_else(|| self.given_by_row("OSL"))
    }

    /// A variable through which InferenceX's client learns its workload.
    fn given_by_row(&self, name: &str) -> Option<&Node> {
        if self.origin == Origin::Completed { self.field(&["benchmark", "env", name]) } else { None }
    }
}

impl Deployment {
    /// Decided by the node counts alone, as srtctl does.
    pub(crate) fn is_disaggregated(&self) -> bool {
        self.roles.iter().any(|role| role.kind != RoleKind::Agg && role.node_count().is_some())
    }

    pub(crate) fn workers_of(&self, kind: RoleKind) -> i64 {
        self.role(kind).map_or(0, Role::worker_count)
    }

    /// The roles that have workers. srtctl ignores the settings of the others.
    pub(crate) fn running_roles(&self) -> impl Iterator<Item = &Role> {
        self.roles.iter().filter(|role| role.worker_count() > 0)
    }

    /// Whether a role has workers whose number only a row of InferenceX can tell.
    pub(crate) fn leaves_workers_to_row(&self, role: &Role) -> bool {
        self.origin == Origin::Fragment && role.workers.is_none() && role.nodes.is_some()
    }

    /// The roles that have workers, or that will get them from a row.
    pub(crate) fn used_roles(&self) -> impl Iterator<Item = &Role> {
        self.roles.iter().filter(|role| role.worker_count() > 0 || self.leaves_workers_to_row(role))
    }

    pub(crate) fn name(&self) -> Option<&Node> {
        self.field(&["name"])
    }

    /// The variables of each role that runs, and those that all get.
    pub(crate) fn variable_sections(&self) -> impl Iterator<Item = &Map> {
        self.used_roles().map(|role| &role.env).chain(self.shared_env())
    }

    pub(crate) fn gpus_per_worker(&self, role: &Role) -> i64 {
        let prefill = self.role(RoleKind::Prefill).filter(|_| role.kind == RoleKind::Decode);
        count(&role.gpus).unwrap_or_else(|| match (role.node_count(), role.worker_count(), prefill) {
            (Some(0), 1.., Some(prefill)) => self.gpus_per_worker(prefill),
            (None | Some(0), ..) | (_, 0, _) => self.gpus_per_node(),
            (Some(nodes), workers, _) => nodes.saturating_mul(self.gpus_per_node()).saturating_div(workers),
        })
    }

    /// This key and the next are not in `key`, since a rule that has only a [`Common`] would find a blank there.
    pub(crate) fn name_key(&self) -> Key {
        Key([&["name"]; 2])
    }

    pub(crate) fn concurrencies_key(&self) -> Key {
        Key([&["benchmark", "concurrencies"]; 2])
    }

    /// The field, and its values if they all parse.
    pub(crate) fn concurrencies(&self) -> Option<(&Node, Option<Vec<i64>>)> {
        let Some(node) = self.field(&["benchmark", "concurrencies"]) else {
            let node = self.given_by_row("CONC_LIST").or_else(|| self.given_by_row("CONC"))?;
            return Some((node, node.to_text().split(' ').map(|part| part.parse().ok()).collect()));
        };
        let values = match &node.value {
            Value::List(items) => items.iter().map(|item| integer(item)).collect(),
            Value::Str(text) => text.split('x').map(|part| part.trim().parse().ok()).collect(),
            _ => None,
        };
        Some((node, values))
    }
}

/// What a top-level key of an override file holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer {
    Base,
    Override,
    /// Each list in it holds one value for each of its jobs.
    Zip,
}

impl Layer {
    pub(crate) fn of(key: &str) -> Option<Layer> {
        match key {
            "base" => Some(Self::Base),
            _ if key.starts_with("override_") => Some(Self::Override),
            _ => key.starts_with(crate::srt::overrides::ZIP_PREFIX).then_some(Self::Zip),
        }
    }
}

/// Whether text that does not parse was meant to be a recipe, going by the keys that start its lines.
pub(crate) fn resembles_recipe(text: &str) -> bool {
    const SECTIONS: [&str; 8] = ["model", "resources", "backend", "engine", "roles", "benchmark", "base", "sweep"];
    text.lines().filter_map(|line| line.split_once(':')).any(|(key, _)| SECTIONS.contains(&key))
}
