//! Parallel sizes that do not fit into each other.

use super::{Check, Rule};
use crate::base::diagnostic::RuleId;
use crate::engine::{Findings, Load, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::ParallelShape,
    checks: &[Check::Worker(check), Check::Load(check_nodes)],
    summary: "Parallel sizes that do not divide each other, or that the engine does not combine",
    why: "Attention DP, expert and context parallelism split the GPUs of a tensor parallel group, so each must divide \
          its size. The engine asserts this once its ranks have started. This is an error.",
    bad: example!(sglang, ["tp-size: 8", "ep-size: 3"]),
    good: example!(sglang, ["tp-size: 8", "ep-size: 4"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    worker.engine.check_parallel(worker, found);
}

fn check_nodes(worker: &Worker, load: &Load, found: &mut Findings) {
    worker.engine.check_nodes(worker, load, found);
}
