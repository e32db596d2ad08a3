//! The layouts that a plan tries.

use std::fmt;

use super::subject::Subject;
use crate::base::limits;
use crate::engine::{RoleKind, first_day};

/// A value of `parallel`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Candidate {
    pub(super) tp: i64,
    pub(super) splits_experts: bool,
    pub(super) dp_attention: bool,
    pub(super) splits_context: bool,
    pub(super) stages: i64,
}

impl Candidate {
    pub(super) fn gpus(self) -> i64 {
        self.tp * self.stages
    }

    pub(super) fn ranks(self) -> i64 {
        if self.dp_attention { self.tp } else { 1 }
    }
}

/// As source spells it.
impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tp = self.tp;
        match (self.splits_experts, self.dp_attention) {
            (true, true) => write!(f, "dep({tp})"),
            (true, false) => write!(f, "tep({tp})"),
            (false, true) => write!(f, "tp({tp}, dp-attention = true)"),
            _ if self.splits_context => write!(f, "tp({tp}, dcp = {tp})"),
            _ if self.stages > 1 => write!(f, "tp({tp}, pp = {})", self.stages),
            _ => write!(f, "tp({tp})"),
        }
    }
}

/// In rising order of GPUs: powers of two inside a node, then powers of two of whole nodes.
pub(super) fn candidates(subject: &Subject, role: RoleKind) -> Vec<Candidate> {
    let (model, node) = (&subject.model, subject.gpus_per_node);
    let doubling = |first: i64| std::iter::successors(Some(first), |size| size.checked_mul(2));
    let most = node.saturating_mul(subject.nodes).min(limits::WORKER_GPUS.max as i64);
    let sizes = doubling(1).take_while(|size| *size < node).chain(doubling(node).take_while(|size| *size <= most));
    let has_experts = model.count("routed-experts").is_some_and(|experts| experts > 0);
    let is_latent = model.get("attention").and_then(|kind| kind.as_str()).is_some_and(|kind| kind.ends_with("mla"));
    let domain = subject.hardware.get("scale-up-gpus").and_then(|count| count.as_int()).unwrap_or(node);

    let mut candidates = Vec::new();
    for tp in sizes {
        let plain = Candidate { tp, splits_experts: false, dp_attention: false, splits_context: false, stages: 1 };
        candidates.push(plain);
        if tp > 1 && is_latent && first_day::splits_context(subject.serving.engine) {
            candidates.push(Candidate { splits_context: true, ..plain });
        }
        // A pipeline is the way to cross a slow network, and a decode worker has no use for one.
        if tp > domain.max(node) && role == RoleKind::Agg {
            candidates.push(Candidate { tp: node, stages: tp / node, ..plain });
        }
        if tp > 1 && has_experts {
            candidates.push(Candidate { splits_experts: true, ..plain });
            candidates.push(Candidate { dp_attention: true, ..plain });
            candidates.push(Candidate { splits_experts: true, dp_attention: true, ..plain });
        }
    }
    candidates
}
