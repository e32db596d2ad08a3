//! Request caps against the token budgets that must carry them.

use super::{Check, Rule};
use crate::base::diagnostic::RuleId;
use crate::engine::{Findings, Load, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::BatchBudget,
    checks: &[Check::Load(check)],
    summary: "A request cap or token budget that is too small for the batch",
    why: "It is an error where the engine does not start: an SGLang cap below the number of attention DP ranks, a \
          prefill chunk that is no multiple of the page size, or a vLLM step with fewer tokens than sequences.\n\n\
          It is a warning where the job fails only under full load, or runs a smaller batch than it says: more tokens \
          in a step than DeepEP dispatches, or a step too short for every request's drafts or for one prompt.",
    bad: example!(sglang, ["tp-size: 8", "dp-size: 8", "enable-dp-attention: true", "max-running-requests: 4"]),
    good: example!(sglang, ["tp-size: 8", "dp-size: 8", "enable-dp-attention: true", "max-running-requests: 32"]),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    worker.engine.check_budget(worker, load, found);
}
