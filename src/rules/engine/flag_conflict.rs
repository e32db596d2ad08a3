//! Flags and variables that are each valid, but not together.

use super::{Check, Rule};
use crate::base::diagnostic::RuleId;
use crate::engine::{Findings, Load, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::FlagConflict,
    checks: &[Check::Load(check_copies)],
    summary: "A flag that needs another, or that rules another out",
    why: "These are errors, because the engine refuses them or the workers cannot talk to each other.\n\n\
          | Engine | Conflicts |\n|---|---|\n\
          | SGLang | A disaggregation mode that is not the role's; the hierarchical cache without the radix cache; a \
          data parallel LM head without DP attention |\n\
          | vLLM | One NIXL `engine_id` for several workers; a connector without `kv_role`, or with expandable \
          segments; a setting given both as a flag and in JSON; the load balancer without expert parallelism |\n\
          | TensorRT-LLM | LM head TP or `WIDEEP` without attention DP; a largest graph that is not the largest of \
          `batch_sizes`; the Python transceiver without NIXL |\n\n\
          A vLLM connector with the other side's role is a warning.",
    bad: example!(sglang, ["tp-size: 8", "enable-hierarchical-cache: true", "disable-radix-cache: true"]),
    good: example!(sglang, ["tp-size: 8", "enable-hierarchical-cache: true"]),
};

fn check_copies(worker: &Worker, load: &Load, found: &mut Findings) {
    worker.engine.check_copies(worker, load, found);
}
