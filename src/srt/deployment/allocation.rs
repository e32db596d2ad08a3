//! Places workers on nodes exactly as srtctl's allocator does, its oddities included.

use std::ops::Range;

use super::key;
use crate::base::limits;
use crate::base::value::Node;
use crate::catalog::EngineKind;
use crate::engine::RoleKind;
use crate::srt::{Deployment, Role, Schema};

/// The outcome of placing every worker, as if there were always another node.
#[derive(Debug, Default)]
pub(crate) struct Allocation {
    /// The worker nodes that Slurm is asked for.
    pub(crate) nodes: i64,
    /// The nodes that get a worker.
    pub(crate) nodes_used: i64,
    /// The nodes on which each role, in the order of [`RoleKind::ALL`], is the first to get a worker.
    pub(crate) nodes_of_role: [i64; 3],
    /// Whether a worker lies past the last node.
    pub(crate) overflows: bool,
    /// The first role to be put on GPUs that already have a worker, and how many GPUs are shared in all.
    pub(crate) double_booked: Option<(RoleKind, i64)>,
}

/// One worker's nodes, and its GPUs on each of them.
struct Placement {
    role: RoleKind,
    nodes: Range<i64>,
    gpus: Range<i64>,
}

impl Deployment {
    /// `None` if a count is no number, makes no sense or is past its limit.
    pub(crate) fn allocation(&self) -> Option<Allocation> {
        if !self.has_usable_counts() {
            return None;
        }
        let mut allocation = Allocation { nodes: self.worker_nodes(), ..Allocation::default() };
        let mut last: Option<Placement> = None;
        let mut taken_on_last_node = 0;
        allocation.overflows = !self.place_workers(|placement| {
            let shares_node = last.as_ref().is_some_and(|last| last.nodes.contains(&placement.nodes.start));
            if shares_node && placement.gpus.start == 0 {
                allocation.double_booked.get_or_insert((placement.role, 0)).1 += taken_on_last_node;
            }
            let new_nodes = placement.nodes.end - placement.nodes.start - i64::from(shares_node);
            allocation.nodes_used += new_nodes;
            allocation.nodes_of_role[placement.role as usize] += new_nodes;
            taken_on_last_node =
                placement.gpus.end - placement.gpus.start + taken_on_last_node * i64::from(shares_node);
            last = Some(placement);
        });
        if allocation.overflows && self.spreads_decode_over_prefill() {
            let nodes = allocation.nodes;
            return Some(Allocation {
                nodes,
                nodes_used: nodes,
                nodes_of_role: [nodes, 0, 0],
                ..Allocation::default()
            });
        }
        Some(allocation)
    }

    /// Whether colocated decode workers fit beside prefill workers that have a node each, as schema 2 lets them.
    fn spreads_decode_over_prefill(&self) -> bool {
        let (Some(prefill), Some(decode)) = (self.role(RoleKind::Prefill), self.role(RoleKind::Decode)) else {
            return false;
        };
        if self.target.schema == Schema::V1 || !decode.colocates() || !self.get(key::SPREAD_WORKERS).is_true() {
            return false;
        }
        let (per_node, size) = (self.gpus_per_node(), self.gpus_per_worker(decode).max(1));
        let beside_prefill = (per_node - self.gpus_per_worker(prefill)).max(0) / size;
        let other_nodes = self.worker_nodes() - prefill.worker_count();
        let places = prefill.worker_count() * beside_prefill + other_nodes * (per_node / size);
        beside_prefill > 0 && other_nodes >= 0 && places >= decode.worker_count()
    }

    /// The GPUs of each worker that one node holds, if the role lists them.
    pub(crate) fn gpu_slots(&self, role: &Role) -> Option<Vec<Vec<i64>>> {
        let slot = |list: &Node| list.as_list()?.iter().map(|index| super::integer(index)).collect::<Option<Vec<_>>>();
        let stated = self.get_in_role(role.kind, key::GPU_INDICES).node?;
        slot(stated).map(|only| vec![only]).or_else(|| stated.as_list()?.iter().map(slot).collect())
    }

    fn has_usable_counts(&self) -> bool {
        let sizes = 1..=limits::WORKER_GPUS.max as i64;
        let is_usable = |role: &Role| {
            let mut stated = [&role.workers, &role.gpus].into_iter().flatten().map(|entry| &entry.node);
            stated.all(|node| node.is_null() || super::integer(node).is_some())
                && role.node_count().map_or_else(
                    || role.nodes.as_ref().is_none_or(|entry| entry.node.is_null()),
                    |nodes| (0..=i64::from(i32::MAX)).contains(&nodes),
                )
                && (0..=limits::WORKERS.max as i64).contains(&role.worker_count())
                && (role.worker_count() == 0 || sizes.contains(&self.gpus_per_worker(role)))
        };
        let per_node = self.get(key::GPUS_PER_NODE);
        per_node.is_set() == per_node.integer().is_some()
            && sizes.contains(&self.gpus_per_node())
            && self.roles.iter().all(is_usable)
    }

    /// The nodes that Slurm is asked for, without those for the frontend, the client and services.
    pub(crate) fn worker_nodes(&self) -> i64 {
        let stated = |kind| self.role(kind).and_then(Role::node_count).unwrap_or(0);
        if self.engine_colocates() {
            self.worker_gpus().saturating_sub(1) / self.gpus_per_node() + 1
        } else if self.is_disaggregated() {
            stated(RoleKind::Prefill).saturating_add(stated(RoleKind::Decode))
        } else {
            stated(RoleKind::Agg).max(1)
        }
    }

    /// The GPUs of all workers together.
    pub(crate) fn worker_gpus(&self) -> i64 {
        let of_role = |role: &Role| role.worker_count().saturating_mul(self.gpus_per_worker(role));
        self.running_roles().map(of_role).fold(0, i64::saturating_add)
    }

    /// Whether vLLM's own colocation packs both roles together, whatever node counts they state.
    pub(crate) fn engine_colocates(&self) -> bool {
        self.engine == Some(EngineKind::Vllm)
            && self.get(key::COLOCATION).is_true()
            && self.workers_of(RoleKind::Prefill) > 0
            && self.workers_of(RoleKind::Decode) > 0
            && self.gpus_per_node() > 0
            && (self.worker_gpus() <= self.gpus_per_node() || self.get(key::COLOCATION_ACROSS_NODES).is_true())
    }

    /// Gives each worker's place in turn, and says whether all of them lie on nodes that exist.
    fn place_workers(&self, mut place: impl FnMut(Placement)) -> bool {
        let (per_node, all_nodes) = (self.gpus_per_node(), self.worker_nodes());
        let in_own_pools = self.get(key::HET_JOBS).is_true() && self.is_disaggregated();
        let spreads = self.get(key::SPREAD_WORKERS).is_true() && !in_own_pools;
        let (mut node, mut offset, mut pool_end) = (0, 0, if in_own_pools { 0 } else { all_nodes });
        let mut fits = true;
        for role in self.running_roles() {
            if in_own_pools {
                (node, offset) = (pool_end.max(node + i64::from(offset > 0)), 0);
                pool_end = node + role.node_count().unwrap_or(0);
            } else if role.kind == RoleKind::Decode && offset > 0 && node + 1 < all_nodes && !self.engine_colocates() {
                (node, offset) = (node + 1, 0);
            }
            let size = self.gpus_per_worker(role);
            let slots = self.gpu_slots(role).map(|slots| slots.len() as i64);
            for index in 0..role.worker_count() {
                let (nodes, gpus);
                if size >= per_node {
                    // srtctl neither reads nor resets the offset here, which is how GPUs get booked twice.
                    (nodes, gpus) = (node..node + (size - 1) / per_node + 1, 0..per_node);
                    node = nodes.end;
                } else {
                    if offset + size > per_node {
                        (node, offset) = (node + 1, 0);
                    }
                    (nodes, gpus) = (node..node + 1, offset..offset + size);
                    let is_full = slots.map_or(spreads, |slots| (index + 1) % slots == 0);
                    (node, offset) = if gpus.end == per_node || is_full { (node + 1, 0) } else { (node, gpus.end) };
                }
                fits &= nodes.end <= pool_end;
                place(Placement { role: role.kind, nodes, gpus });
            }
        }
        fits
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::{Value, json};

    use crate::base::source::Sources;
    use crate::{srt, yaml};

    #[test]
    fn agrees_with_the_real_allocator_on_every_recorded_case() {
        let Some(corpus) = std::env::var_os("RECIPEC_CORPUS").filter(|folder| !folder.is_empty()) else {
            return drop(writeln!(std::io::stderr(), "skipped the allocator's cases: RECIPEC_CORPUS is not set"));
        };
        let cases =
            std::fs::read_to_string(std::path::Path::new(&corpus).join("verdicts/topology-cases.jsonl")).unwrap();
        assert_eq!(cases.lines().count(), 600);
        for line in cases.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let model = json!({"path": "m", "container": "c", "precision": "fp8"});
            let recipe =
                json!({"name": "n", "model": model, "resources": case["resources"], "backend": case["backend"]});
            let mut sources = Sources::default();
            let file = sources.add_text("case.yaml", recipe.to_string());
            let document = yaml::read(sources.file(file)).unwrap();
            let job = srt::read(&document, Default::default(), &mut Vec::new()).unwrap().variants.remove(0).deployment;

            let (ours, real) = (job.allocation().expect(line), &case["topology"]);
            assert_eq!(real["total_nodes"], ours.nodes, "{line}");
            assert_eq!(real["late_errors"] != json!([]), ours.overflows, "{line}");
            if !ours.overflows {
                let mut places = Vec::new();
                job.place_workers(|it| {
                    let (nodes, gpus) = (Vec::from_iter(it.nodes), Vec::from_iter(it.gpus));
                    places.push(json!({"role": it.role.name(), "nodes": nodes, "gpus": gpus}));
                });
                assert_eq!(real["placement"], json!(places), "{line}");
                assert_eq!(real["nodes_used"], ours.nodes_used, "{line}");
                assert_eq!(real["gpus_double_booked"], ours.double_booked.map_or(0, |(_, gpus)| gpus), "{line}");
            }
        }
    }
}
