//! Jobs that run, but whose numbers do not mean what they seem to.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{self, Findings, Knob, Load, Origin, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::BenchmarkPolicy,
    checks: &[Check::Load(check)],
    summary: "Speculative decoding that is measured in a way that distorts the result",
    why: "These are warnings, since the job runs. Only source that would build an accuracy job with a pin has an error.\n\n\
          - Without the chat template, prompts are unlike those that the draft was trained on, and it is accepted at \
          another rate.\n\
          - A pinned accepted length makes the engine accept wrong tokens, so an accuracy score means nothing.\n\
          - InferenceX pins a measured length for each model and number of drafted tokens. The length of another \
          number is usually left over from a copied recipe.",
    bad: example!(
        sglang,
        ["tp-size: 8", "speculative-algorithm: EAGLE"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4], use_chat_template: false}"
    ),
    good: example!(
        sglang,
        ["tp-size: 8", "speculative-algorithm: EAGLE"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4]}"
    ),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    let Some(speculation) = worker.speculation.as_ref().filter(|_| worker.generates()) else { return };
    let client = load.client;
    let Some(length) = speculation.acceptance.as_ref().and_then(|length| length.as_f64()) else {
        if let Some(span) = client.no_chat_template
            && client.name == "sa-bench"
        {
            let message =
                "speculation is measured without the chat template, which distorts how many drafts are accepted";
            let finding = found.start(Severity::Warning, span, message).help("turn the chat template on");
            found.push(involving(finding, worker.knob(Knob::Method)));
        }
        return;
    };
    let (pin, tokens) = (worker.engine.pin(worker), speculation.tokens);
    let misplaced = |model: &str| engine::misplaced_acceptance(model, speculation.method, tokens, length);
    if client.scores_answers {
        let message = format!("a pinned accepted length lets wrong tokens through, and `{}` scores them", client.name);
        let severity = if worker.setup.origin == Origin::Source { Severity::Error } else { Severity::Warning };
        found.report(severity, pin, message, "remove the pin from accuracy jobs");
    } else if let Some((other, golden)) = worker.model().and_then(|model| misplaced(&model.name)) {
        let message =
            format!("{length} is the golden accepted length for {other} drafted tokens, but this job drafts {tokens}");
        let stated = pin.into_iter().chain(worker.knob(Knob::Tokens).take(1));
        found.report(Severity::Warning, stated, message, format!("the length for {tokens} is {golden}"));
    }
}
