//! A length that is one slip of the finger away from a power of two.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::Node;
use crate::engine::{Findings, Knob, Worker};
use crate::srt::Common;
use crate::srt::deployment::integer;

pub(super) const RULE: Rule = Rule {
    id: RuleId::NearMissNumber,
    checks: &[Check::Common(check), Check::Worker(check_graph_sizes)],
    summary: "A benchmark length or graph size that is one digit away from a power of two",
    why: "A job with an input length of 8102 runs well, and its results are published as those of 8192. This is \
          always a warning. Round numbers such as 1000 pass, and so do limits and concurrencies, which are often \
          just above a power of two on purpose. With speculation, so does a graph size that is a power of two rounded \
          down to whole requests.",
    bad: example!(one_worker, "benchmark: {type: sa-bench, isl: 8102, osl: 1024, concurrencies: [4]}"),
    good: example!(one_worker, "benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [4]}"),
};

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    for (length, what) in [(job.isl(), "the input length"), (job.osl(), "the output length")] {
        found.extend(length.and_then(|node| near_power(node, what)));
    }
}

fn check_graph_sizes(worker: &Worker, found: &mut Findings) {
    // A formula steps through many sizes on purpose.
    for entry in worker.knob(Knob::CaptureSizes).filter(|entry| entry.node.formula.is_none()) {
        if let Some(finding) = near_power(&entry.node, "the graph size")
            && !integer(&entry.node).is_some_and(|size| is_rounded_down(size, worker.step_tokens()))
        {
            found.push(finding);
        }
    }
}

/// Whether a size is a power of two, cut down to whole requests of `step` tokens.
fn is_rounded_down(size: i64, step: i64) -> bool {
    (10..=24).any(|exponent| (1 << exponent) / step * step == size)
}

/// Warns if an integer has one wrong digit, or two swapped, for a power of two from 1024 up.
fn near_power(node: &Node, what: &str) -> Option<Diagnostic> {
    // A multiple of 64 or of 100 was chosen, not mistyped.
    let number = integer(node).filter(|number| *number >= 1000 && number % 64 != 0 && number % 100 != 0)?;
    let power = (10..=24).map(|exponent| 1 << exponent).find(|power| is_one_slip_apart(number, *power))?;
    let finding = RULE.id.warning(node.span, format!("{what} {number} is one digit away from {power}"));
    Some(finding.suggest(Some(&power.to_string())))
}

/// Whether two positive numbers differ in one digit, or by a swap of two neighbours.
fn is_one_slip_apart(mut a: i64, mut b: i64) -> bool {
    if a == b || a.ilog10() != b.ilog10() {
        return false;
    }
    while a % 10 == b % 10 {
        (a, b) = (a / 10, b / 10);
    }
    let is_swap = a / 100 == b / 100 && a % 10 == b / 10 % 10 && b % 10 == a / 10 % 10;
    a / 10 == b / 10 || is_swap
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slip_is_one_edit_that_keeps_the_length() {
        for power in [1024, 8192, 16384, 65536] {
            for number in 1000..100_000 {
                let (a, b) = (format!("{number}"), format!("{power}"));
                let is_one_edit = a.len() == b.len() && strsim::osa_distance(&a, &b) == 1;
                assert_eq!(super::is_one_slip_apart(number, power), is_one_edit, "{number} and {power}");
            }
        }
    }
}
