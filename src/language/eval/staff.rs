//! A job's roles, with the nodes that each one gets.

use smallvec::SmallVec;

use super::Point;
use super::worker::Worker;
use crate::base::source::Span;
use crate::base::value::{Entry, Node, Value};
use crate::expr::{Datum, Failed, Setting, Topology};
use crate::srt::{Role, Schema, derive};

pub(super) struct Staff {
    pub(super) topology: Topology,
    topology_span: Span,
    pub(super) workers: Vec<Worker>,
    /// For each of the workers.
    nodes: SmallVec<[i64; 2]>,
}

impl Point<'_> {
    /// The faults of all roles are reported before any ends the job.
    pub(super) fn workers(&mut self, topology: Result<Topology, Failed>) -> Result<Vec<Worker>, Failed> {
        self.engine()?;
        let (mut workers, mut result) = (Vec::with_capacity(2), topology.map(drop));
        // Without a topology, the faults in the settings that all roles share can still be found.
        for (role, count) in topology.unwrap_or(Topology::Aggregated(1)).roles() {
            result = self.worker(role, count).map(|worker| workers.push(worker)).and(result);
        }
        result.map(|()| workers)
    }

    pub(super) fn staff(&mut self) -> Result<Staff, Failed> {
        let topology = self.topology();
        let workers = self.workers(topology.map(|(topology, _)| topology))?;
        let ((topology, topology_span), gpus_per_node) = (topology?, self.gpus_per_node()?.0);
        let spread = self.spreads_workers().unwrap_or(false);
        let nodes = workers.iter().map(|worker| node_count(worker, &workers, gpus_per_node, spread)).collect();
        Ok(Staff { topology, topology_span, workers, nodes })
    }

    pub(super) fn spreads_workers(&mut self) -> Result<bool, Failed> {
        let spread = self.stated(Setting::Srt, &derive::SPREAD_WORKERS, None, usize::MAX)?;
        Ok(spread.is_some_and(|item| matches!(item.datum, Datum::Bool(true))))
    }
}

/// Each role gets the fewest whole nodes that hold its workers, and those of a role that shares them.
fn node_count(worker: &Worker, all: &[Worker], gpus_per_node: i64, spread: bool) -> i64 {
    if let Some((stated, _)) = worker.nodes {
        return stated;
    }
    let guests = all.iter().filter(|worker| matches!(worker.nodes, Some((0, _))));
    let sizes: SmallVec<[_; 2]> = [worker].into_iter().chain(guests).map(|it| (it.workers, it.gpus.0)).collect();
    derive::nodes_needed(&sizes, gpus_per_node, spread)
}

impl Staff {
    pub(super) fn is_one_server(&self) -> bool {
        self.topology == Topology::Aggregated(1) && self.nodes[..] == [1]
    }

    pub(super) fn into_roles(self, schema: Schema) -> Vec<Role> {
        let sized = self.workers.into_iter().zip(self.nodes);
        sized.map(|(worker, nodes)| worker.into_role(nodes, self.topology_span, schema)).collect()
    }
}

impl Worker {
    pub(super) fn into_role(self, nodes: i64, topology_span: Span, schema: Schema) -> Role {
        let count = |key: &str, value: Value, span| Some(Entry::new(key, Node::derived(value, span)));
        let nodes = if nodes == 0 && schema == Schema::V2 { "colocate".into() } else { Value::Int(nodes) };
        Role {
            kind: self.kind,
            span: topology_span,
            nodes: count("nodes", nodes, self.nodes.map_or(topology_span, |(_, span)| span)),
            workers: count("workers", self.workers.into(), topology_span),
            gpus: count("gpus", self.gpus.0.into(), self.gpus.1),
            flags: self.flags,
            env: self.env,
        }
    }
}
