//! Environment variables that the engine does not read.

use super::{Check, Rule, new_key, with_fix};
use crate::base::diagnostic::{RuleId, Severity};
use crate::catalog::Successor;
use crate::engine::{Findings, VariableSupport, Worker, variable_support};

pub(super) const RULE: Rule = Rule {
    id: RuleId::EngineVariable,
    checks: &[Check::Worker(check)],
    summary: "An environment variable that is misspelt, or that the engine's release has removed",
    why: "Nothing complains of a variable that nobody reads, so the job runs without the tuning that it stands for. \
          Engines read many variables that they do not declare. So an unknown one is reported only if it is one slip \
          away from a known one, and a removed one only if the image names its release. Both are warnings.\n\nSGLang \
          1.0 does not start while some removed variables are set. That is an error.",
    bad: example!(sglang, ["tp-size: 8"], "  aggregated_environment: {SGLANG_JIT_DEEPGEMM_FAST_WARMPU: \"1\"}"),
    good: example!(sglang, ["tp-size: 8"], "  aggregated_environment: {SGLANG_JIT_DEEPGEMM_FAST_WARMUP: \"1\"}"),
};

fn check(worker: &Worker, found: &mut Findings) {
    for entry in worker.env.iter().chain(&worker.setup.shared_env) {
        let name = &entry.key;
        match variable_support(worker.engine, name, worker.setup.release, worker.window) {
            VariableSupport::Misspelt(nearest) => {
                let message = format!("{} is not known to read `{name}`", worker.engine.title());
                found.push(found.start(Severity::Warning, entry.key_span, message).suggest(Some(nearest)));
            }
            VariableSupport::Removed { successor, refused } => {
                let (severity, message) = match refused {
                    true => {
                        (worker.not_catalogued(), format!("{} does not start while `{name}` is set", worker.title()))
                    }
                    false => (Severity::Warning, format!("{} no longer declares `{name}`", worker.title())),
                };
                let advice = successor.advice();
                let finding = worker.with_release(found.start(severity, entry.key_span, message)).help(&advice);
                found.push(match &successor {
                    Successor::Rename(new) if worker.variable(new).is_none() => {
                        with_fix(finding, advice, [new_key(entry, new)])
                    }
                    _ => finding,
                });
            }
            _ => {}
        }
    }
}
