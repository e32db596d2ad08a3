//! A job as a 2.x tree keeps it: without what the launcher writes.

use super::key::{KeyJobs, Member};
use crate::base::value::{Map, Node};
use crate::engine;
use crate::inferencex::fragment::{self, CONC, has_telemetry};
use crate::srt::derive::{AGENTIC_COMMAND, AGENTIC_ENV};
use crate::srt::{self, Deployment};

pub(super) struct Fragment(pub(super) Deployment);

impl Fragment {
    pub(super) fn of(member: Member, key: &KeyJobs) -> Self {
        let mut deployment = member.job.deployment.clone();
        if let Some(roles) = &member.job.extras.unpinned_roles {
            deployment.roles.clone_from(roles);
        }
        member.apply_spellings(&mut deployment);
        let fields = &mut deployment.fields;
        for entry in &member.job.extras.client_env {
            if fields.get_at(&["benchmark", "env", &entry.key]).is_none() {
                fields.set_at(&["benchmark", "env", &entry.key], entry.node.clone());
            }
        }
        // The launcher measures power only for multi-node rows.
        if !key.multinode && (has_telemetry(fields) || !member.names_its_recipe()) {
            fields.remove("telemetry");
        }
        for path in fragment::launcher_fields(member.scenario(), key.multinode) {
            // The launcher fills in a part of `identity` only if the fragment has that part, so an empty one stays.
            match fields.get_at_mut(&path[..2]).and_then(|part| part.value.as_map_mut()) {
                Some(part) if path[0] == "identity" => drop(part.remove_at(&path[2..])),
                _ => drop(fields.remove_at(&path)),
            }
        }
        remove_implied_benchmark(member, fields);
        if !key.multinode {
            switch_tachometer_off(member, fields);
            respell(member, &mut deployment);
        }
        if key.row_owns_counts(member) {
            for role in &mut deployment.roles {
                (role.workers, role.gpus) = (None, None);
            }
        }
        Self(deployment)
    }

    /// As a single-node variant, which the launcher then takes for this concurrency alone.
    pub(super) fn at_point(mut self, conc: i64) -> Deployment {
        let span = self.0.span;
        self.0.fields.set_at(&CONC, Node::derived(conc.to_string().as_str(), span));
        self.0
    }
}

/// Tachometer's exporters slow decoding, and InferenceX's single-node results are all measured without them.
fn switch_tachometer_off(member: Member, fields: &mut Map) {
    let is_stated = ["enabled", "tachometer"].iter().any(|name| fields.get_at(&["observability", name]).is_some());
    if !is_stated && !member.is_on("tachometer") {
        fields.set_at(&["observability", "enabled"], Node::derived(false, member.span()));
        fields.set_at(&["observability", "tachometer", "enabled"], Node::derived(false, member.span()));
    }
}

fn respell(member: Member, deployment: &mut Deployment) {
    for (role, worker) in deployment.roles.iter_mut().zip(&member.job.workers) {
        let is_readable = engine::inferencex::disagreement(member.engine, &role.flags, worker.layout).is_none();
        if !(is_readable && member.names_its_recipe()) {
            engine::inferencex::respell(member.engine, &mut role.flags, member.span());
        }
    }
}

/// The launcher lays the fragment over a custom benchmark of its own, so sa-bench's options would have no effect.
fn remove_implied_benchmark(member: Member, fields: &mut Map) {
    let implied = AGENTIC_ENV.into_iter().map(|(name, value)| (vec!["benchmark", "env", name], value));
    let others = [("command", AGENTIC_COMMAND), ("type", "custom"), ("type", "sa-bench")];
    for (path, value) in implied.chain(others.map(|(name, value)| (vec!["benchmark", name], value))) {
        let Some(node) = fields.get_at(&path).filter(|node| node.as_str() == Some(value)) else { continue };
        let is_stated = !node.indirect || member.job.extras.client_env.get_at(&path[2..]).is_some();
        if value == "sa-bench" || !(is_stated && member.names_its_recipe()) {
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
