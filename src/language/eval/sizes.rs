//! A job's roles, with the workers and the nodes that each one gets.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Point;
use super::role::RoleSettings;
use crate::base::source::Span;
use crate::base::value::{Entry, Node, Value};
use crate::engine::Worker;
use crate::expr::{Datum, Failed, Setting, Topology};
use crate::srt::{Role, Schema, derive};

pub(super) struct SizedRoles {
    pub(super) topology: Topology,
    pub(super) topology_span: Span,
    pub(super) roles: SmallVec<[SizedRole; 2]>,
}

pub(super) struct SizedRole {
    pub(super) settings: Arc<RoleSettings>,
    workers: i64,
    /// Zero if it shares the prefill nodes.
    nodes: i64,
}

impl Point<'_> {
    pub(super) fn sized_roles(&mut self) -> Result<SizedRoles, Failed> {
        let topology = self.topology();
        self.engine()?;
        // The faults of all roles are reported before any ends the job. Without a topology, those in the settings that
        // all roles share can still be found.
        let (mut roles, mut result) = (SmallVec::<[SizedRole; 2]>::new(), topology);
        for (kind, workers) in topology.map_or(Topology::Aggregated(1), |(topology, _)| topology).roles() {
            match self.role_settings(kind) {
                Ok(settings) => roles.push(SizedRole { settings, workers, nodes: 0 }),
                Err(failed) => result = Err(failed),
            }
        }
        let ((topology, topology_span), gpus_per_node) = (result?, self.gpus_per_node()?.0);
        let spread = self.spreads_workers().unwrap_or(false);
        for at in 0..roles.len() {
            roles[at].nodes = node_count(&roles[at], &roles, gpus_per_node, spread);
        }
        Ok(SizedRoles { topology, topology_span, roles })
    }

    pub(super) fn spreads_workers(&mut self) -> Result<bool, Failed> {
        let spread = self.stated(Setting::Srt, &derive::SPREAD_WORKERS, None)?;
        Ok(spread.is_some_and(|item| matches!(item.datum, Datum::Bool(true))))
    }
}

/// Each role gets the fewest whole nodes that hold its workers, and those of a role that shares them.
fn node_count(role: &SizedRole, all: &[SizedRole], gpus_per_node: i64, spread: bool) -> i64 {
    if let Some((stated, _)) = role.settings.nodes {
        return stated;
    }
    let guests = all.iter().filter(|role| matches!(role.settings.nodes, Some((0, _))));
    let sizes: SmallVec<[_; 2]> = [role].into_iter().chain(guests).map(|it| (it.workers, it.settings.gpus.0)).collect();
    derive::nodes_needed(&sizes, gpus_per_node, spread)
}

impl SizedRoles {
    pub(super) fn is_one_worker_on_one_node(&self) -> bool {
        self.topology == Topology::Aggregated(1) && self.roles[0].nodes == 1
    }
}

impl SizedRole {
    /// What the YAML says of this role, whose workers are each a `worker`.
    pub(super) fn as_written(&self, worker: &Worker, schema: Schema) -> Role {
        let count = |key: &str, value: Value, span| Some(Entry::new(key, Node::derived(value, span)));
        let nodes = if self.nodes == 0 && schema == Schema::V2 { "colocate".into() } else { Value::Int(self.nodes) };
        Role {
            kind: worker.kind,
            span: worker.span,
            nodes: count("nodes", nodes, self.settings.nodes.map_or(worker.span, |(_, span)| span)),
            workers: count("workers", self.workers.into(), worker.span),
            gpus: count("gpus", self.settings.gpus.0.into(), self.settings.gpus.1),
            flags: crate::srt::without_size_flag(worker.engine.kind(), worker.flags.as_written()),
            env: worker.env.clone(),
        }
    }
}
