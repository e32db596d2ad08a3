//! The concurrencies can be read, and each is measured once.

use foldhash::HashSet;

use super::{Check, JobFinding, Rule, error_if, telemetry};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::value::Node;
use crate::srt::{Deployment, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Concurrencies,
    checks: &[Check::Job(check)],
    summary: "A list of concurrencies that the client cannot read, or that repeats a value",
    why: "`concurrencies` is a list, or numbers joined by `x`. srtctl loads any text, such as `4,8`, and the client \
          fails on it once the workers are up.\n\nA repeated value overwrites the first run's results. That is a \
          warning, but an error with power telemetry, where srtctl refuses it.",
    bad: example!(one_worker, "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: \"4,8\"}"),
    good: example!(one_worker, "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: \"4x8\"}"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let measures_power = telemetry::measures_power(job);
    if !measures_power && !matches!(job.benchmark_type(), "sa-bench" | "sglang-bench" | "trace-replay") {
        return;
    }
    let Some((node, values)) = job.concurrencies() else { return };
    let Some(values) = values else { return found.extend(unreadable(job, node)) };
    let place = |at: usize| node.as_list().and_then(|items| items.get(at)).map_or(node.span, |item| item.span);

    if values.is_empty() {
        found.push(RULE.error_at(node.span, "there is no concurrency to measure"));
    }
    if let Some(at) = values.iter().position(|value| *value < 1) {
        found.push(RULE.error_at(place(at), format!("a concurrency must be at least 1, not {}", values[at])));
    } else if let Some(at) = values.iter().position(|value| *value > limits::CONC.max as i64) {
        found.push(limits::CONC.exceeded(place(at)));
    }
    let mut seen = HashSet::default();
    if !values.is_sorted_by(|a, b| a < b)
        && let Some(at) = values.iter().position(|value| !seen.insert(value))
    {
        let message = format!("concurrency {} comes twice, and its second run overwrites the first", values[at]);
        found.push(RULE.at(error_if(measures_power), place(at), message).help("list each concurrency once"));
    }
}

/// A value that is not text has a wrong type, which is reported as that.
fn unreadable(job: &Deployment, node: &Node) -> Option<Diagnostic> {
    let text = node.as_str()?;
    let finding = RULE.error_at(node.span, format!("the client cannot read `{text}` as concurrencies"));
    let finding = finding.help("write a list, or join the numbers with `x`, as in `4x8x16`");
    let parts: Vec<&str> = text.split([',', ' ', 'x', 'X', ';']).filter(|part| !part.is_empty()).collect();
    // In `1,024` the comma may group digits.
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit()) && !part.starts_with('0');
    Some(match !parts.is_empty() && parts.iter().all(is_number) {
        true => finding.with_new_text(job, node, format!("\"{}\"", parts.join("x"))),
        false => finding,
    })
}
