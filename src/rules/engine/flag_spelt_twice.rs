//! One flag under two of its names.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Findings, Stated, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::FlagSpeltTwice,
    checks: &[Check::Worker(check)],
    summary: "One flag that is given under two spellings",
    why: "`tp-size`, `tp_size` and `tensor-parallel-size` are different YAML keys, so an override of one leaves the \
          other in place. srtctl passes both in alphabetical order and the engine keeps the last, whichever was meant. \
          This is a warning. It cannot happen in source, where the spellings replace each other.",
    bad: example!(sglang, ["tp-size: 8", "tensor-parallel-size: 4"]),
    good: example!(sglang, ["tp-size: 8"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    for (lost, kept) in worker.flags.repeated() {
        let value = |stated: Stated| (stated.negated, stated.entry.node.to_text());
        let (message, help) = match value(lost) == value(kept) {
            true => (format!("`{}` repeats `{}`", lost.entry.key, kept.entry.key), "remove one of them"),
            false => (
                format!("`{}` has no effect, because `{}` is the same flag", lost.entry.key, kept.entry.key),
                "keep one of them; the last in alphabetical order wins",
            ),
        };
        let finding = found.start(Severity::Warning, lost.entry.key_span, message).help(help);
        found.push(finding.related(kept.entry.key_span, "the engine keeps this one"));
    }
}
