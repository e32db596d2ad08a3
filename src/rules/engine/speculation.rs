//! Speculative decoding against the model, the release and itself.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::catalog::Notes;
use crate::engine::{Findings, Knob, Method, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Speculation,
    checks: &[Check::Worker(check)],
    summary: "Speculative decoding that lacks its draft, or whose settings disagree",
    why: "MTP drafts with layers of the checkpoint, so the model must have some. EAGLE3 and DFlash need a draft model. \
          A pinned accepted length lies between 1 and the drafted tokens plus one.\n\nWhat the engine refuses is an \
          error. What it corrects or ignores is a warning, such as draft sizes with no algorithm.",
    bad: example!(sglang, ["tp-size: 8", "speculative-algorithm: EAGLE3"]),
    good: example!(sglang, ["tp-size: 8", "speculative-algorithm: EAGLE3", "speculative-draft-model-path: my-draft"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    worker.engine.check_speculation(worker, found);
    let Some(speculation) = &worker.speculation else { return };
    let (method, before) = (speculation.method.name(), found.count());
    let place = || worker.knob(Knob::Method).chain(worker.knob(Knob::Tokens)).take(1);

    if let Some(since) = Notes::of(worker.engine.kind()).method_since(method).filter(|since| worker.is_before(*since)) {
        let finding = place()
            .map(|entry| found.start(Severity::Error, entry.node.span, format!("{} has no `{method}`", worker.title())))
            .next();
        found.extend(finding.map(|finding| worker.with_release(finding.help(format!("it was added in {since}")))));
    } else if speculation.draft.is_none() && worker.engine.needs_draft(worker) {
        let help = format!(
            "name one in `{}`",
            worker.engine.knob(Knob::Draft).first().map_or(String::new(), |path| path.join("."))
        );
        found.report(worker.always_refused(), place(), "this kind of speculation needs a draft model", help);
    } else if let (Method::Mtp, None, Some(model)) = (speculation.method, &speculation.draft, worker.model())
        && model.count("native-mtp-layers") == Some(0)
    {
        let message = format!("`{}` has no MTP layers to draft with", model.name);
        found.report(Severity::Error, place(), message, "use a method with a draft model, such as EAGLE3");
        found.relate_since(before, model.span, || format!("this is `{}`", model.name));
    }

    let most = worker.step_tokens() as f64;
    let length = speculation.acceptance.as_ref().and_then(|length| length.as_f64());
    // Prefill verifies no drafts, so recipes copy decode's pin to it.
    let has_tokens = || worker.generates() && worker.knob(Knob::Tokens).next().is_some();
    if let Some(length) = length.filter(|length| !(1.0..=most).contains(length) && has_tokens()) {
        let message =
            format!("an accepted length of {length} is impossible with {} drafted tokens", speculation.tokens);
        let stated = worker.engine.pin(worker).into_iter().chain(worker.knob(Knob::Tokens));
        found.report(worker.engine.impossible_pin(worker), stated, message, format!("it lies between 1 and {most}"));
    }
}
