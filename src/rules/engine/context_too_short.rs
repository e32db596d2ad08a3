//! The context limit against the benchmark's lengths.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Cap, Findings, Load, Worker};
use crate::srt::deployment::integer;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ContextTooShort,
    checks: &[Check::Load(check)],
    summary: "A context limit below the length of the benchmark's requests",
    why: "A decode or aggregated worker must hold the input and the output, and a prefill worker the input. The client \
          draws each length from a range that ends at the stated one.\n\nA limit inside that range is a warning: the \
          longest requests are refused or cut short, and the run looks healthy. A limit below the shortest input is \
          an error.",
    bad: example!(
        vllm,
        ["tensor-parallel-size: 8", "max-model-len: 2020"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4]}"
    ),
    good: example!(
        vllm,
        ["tensor-parallel-size: 8", "max-model-len: 2304"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4]}"
    ),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    let client = load.client;
    let (Some((entry, limit)), Some(isl)) = (worker.cap(Cap::Context), client.isl) else { return };
    let osl = client.osl.filter(|_| worker.generates());
    let (input, output) = (integer(isl).unwrap_or(0), osl.and_then(|osl| integer(osl)).unwrap_or(0));
    let needed = input.saturating_add(output);
    if limit >= needed || !client.sends_stated_lengths {
        return;
    }
    let (severity, effect) = match (limit as f64) < input as f64 * client.range_ratio {
        true => (Severity::Error, "no request fits"),
        false => (Severity::Warning, "the longest requests do not fit"),
    };
    let lengths = if osl.is_some() { format!("{input} + {output}") } else { input.to_string() };
    let message = format!("{}'s context limit of {limit} is below {lengths}, so {effect}", worker.name());
    let finding = found.start(severity, entry.node.span, message).related(isl.span, "the input length");
    let finding = osl.iter().fold(finding, |finding, osl| finding.related(osl.span, "the output length"));
    found.push(finding.help(format!("make it at least {needed}, with some room for the chat template")));
}
