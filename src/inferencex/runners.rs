//! What `runners.yaml` says of the machines behind a runner label.

use std::collections::BTreeSet;

use super::layout::{self, RUNNERS};
use super::master::{Block, Row, Scenario};
use super::tree::Tree;
use crate::base::source::Span;

/// InferenceX counts no more host memory than this on any node, which is 3 TB.
const MOST_DRAM_MIB: i64 = 2_861_022;

impl Tree {
    /// `labels`, `hardware` or `clusters` of `runners.yaml`.
    pub(crate) fn runners(&self, section: &str) -> Option<Block<'_>> {
        Block::of_item(&self.document(RUNNERS)?.root)?.block(section)
    }

    fn nodes(&self, label: &str) -> impl Iterator<Item = &str> {
        let nodes = self.runners("labels").map_or(&[][..], |labels| labels.items(label));
        nodes.iter().filter_map(|node| node.as_str())
    }

    /// The fleets whose nodes carry a label. An unlisted label is taken for a fleet's name.
    pub(crate) fn fleets<'a>(&'a self, label: &'a str) -> BTreeSet<&'a str> {
        let fleets: BTreeSet<&str> = self.nodes(label).map(layout::fleet).collect();
        if fleets.is_empty() { BTreeSet::from([layout::fleet(label)]) } else { fleets }
    }

    /// The name and the record of each cluster on which a row may run.
    pub(crate) fn clusters(&self, row: Row) -> Vec<(&str, Block<'_>)> {
        let (Some(label), Some(all)) = (row.key.fields.text("runner"), self.runners("clusters")) else {
            return Vec::new();
        };
        let mut clusters = Vec::new();
        for entry in all.map {
            let own_label = format!("cluster:{}", entry.key);
            let shares_a_node = || self.nodes(&own_label).any(|node| self.nodes(label).any(|other| other == node));
            if own_label == label || shares_a_node() {
                clusters.extend(Block::of_entry(entry).map(|record| (entry.key.as_str(), record)));
            }
        }
        clusters
    }

    /// A positive number on which all nodes of a row's runner agree, with the line that states it.
    fn node_fact(&self, row: Row, name: &str) -> Option<(i64, Span)> {
        let fact = |record: Block| Some((record.number(name).filter(|number| *number > 0)?, record.span_of(name)));
        if let Some(record) = self.runners("hardware").and_then(|all| all.block(row.key.fields.text("runner")?)) {
            return fact(record);
        }
        let facts: Vec<_> = self.clusters(row).into_iter().map(|(_, record)| fact(record)).collect::<Option<_>>()?;
        let first = *facts.first()?;
        facts.iter().all(|(number, _)| *number == first.0).then_some(first)
    }

    pub(crate) fn gpus_per_node(&self, row: Row) -> Option<(i64, Span)> {
        self.node_fact(row, "gpus-per-node")
    }

    /// The host memory that a single-node agentic row may fill, in decimal GB. `None` if the tree does not tell.
    pub(crate) fn dram_budget(&self, row: Row) -> Option<i64> {
        if row.scenario == Scenario::Agentic && !row.offloads() {
            return Some(0);
        }
        let utilization = row.workload.get("dram-utilization")?.as_f64()?;
        let mib = self.node_fact(row, "available-cpu-dram-mib")?.0.min(MOST_DRAM_MIB);
        let share = row.fields.gpus() as f64 / self.gpus_per_node(row)?.0 as f64;
        Some(((mib << 20) as f64 * utilization * share / 1e9) as i64)
    }
}

/// A cluster's settings for srt-slurm, such as `fabric` and `power-exporter-port`.
pub(crate) fn srt_settings(cluster: Block<'_>) -> Option<Block<'_>> {
    cluster.block("slurm")?.block("srt-slurm")
}
