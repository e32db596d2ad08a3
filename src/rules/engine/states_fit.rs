//! The states that a hybrid model's engine sets aside against the memory that the weights leave.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::memory::GIB;
use crate::engine::{Findings, Knob, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::StatesFit,
    checks: &[Check::Worker(check)],
    summary: "A hybrid model's states that do not fit beside its weights",
    why: "Each request holds a state in every linear-attention or Mamba layer, whatever its length, and one more for \
          each token of a speculative step. SGLang sets the states aside before it sizes the KV cache: as many as \
          `max-mamba-cache-size` says, or with the radix cache off, enough for the request cap. If they take more than \
          the weights leave, it cannot start. This follows from the arithmetic of SGLang 0.5.17 and was not seen on a \
          GPU, so it is a warning.",
    bad: example!(sglang, model "qwen3.5", ["tp-size: 8", "disable-radix-cache: true", "max-running-requests: 8192"]),
    good: example!(sglang, model "qwen3.5", ["tp-size: 8", "disable-radix-cache: true", "max-running-requests: 512"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    let Some((states, left)) = worker.memory().map(|memory| memory.reserved_states()) else { return };
    if left <= 0.0 || states <= left {
        return;
    }
    let Some(count) = worker.knob(Knob::States).next() else { return };
    let message = format!(
        "the requests' states take about {:.0} GiB of each GPU, and the weights leave at most {:.0}",
        states / GIB,
        left / GIB
    );
    let finding = found
        .start(Severity::Warning, count.node.span, message)
        .help(format!("lower `{}`, or give the worker more GPUs", count.key));
    found.push(involving(finding, worker.knob(Knob::States).chain(worker.knob(Knob::Tokens)).skip(1)));
}
