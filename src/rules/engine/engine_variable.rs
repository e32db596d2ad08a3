//! Environment variables that the engine does not read.

use super::{Rule, new_key, with_fix};
use crate::base::diagnostic::{RuleId, Severity};
use crate::base::value::{Entry, Map};
use crate::catalog::Successor;
use crate::engine::{Findings, VariableStanding, Worker, variable_standing};

pub(super) const RULE: Rule = Rule {
    id: RuleId::EngineVariable,
    summary: "An environment variable that is misspelt, or that the engine's release has removed",
    why: "Nothing complains of a variable that nobody reads, so the job runs without the tuning that it stands for. \
          Engines read many variables that they do not declare. So an unknown one is reported only if it is one slip \
          away from a known one, and a removed one only if the image names its release. Both are warnings.\n\nSGLang \
          1.0 does not start while some removed variables are set. That is an error.",
    bad: example!(sglang, ["tp-size: 8"], "  aggregated_environment: {SGLANG_JIT_DEEPGEMM_FAST_WARMPU: \"1\"}"),
    good: example!(sglang, ["tp-size: 8"], "  aggregated_environment: {SGLANG_JIT_DEEPGEMM_FAST_WARMUP: \"1\"}"),
};

pub(super) fn check(worker: &Worker, found: &mut Findings) {
    for section in [&worker.role().env].into_iter().chain(worker.job().shared_env()) {
        let standing = |entry: &Entry| variable_standing(worker.engine, &entry.key, worker.release, worker.window);
        let are_all_read = || section.iter().all(|entry| matches!(standing(entry), VariableStanding::Read));
        if section.note((worker.engine.kind(), worker.release), are_all_read) != Some(&true) {
            check_section(worker, section, found);
        }
    }
}

fn check_section(worker: &Worker, section: &Map, found: &mut Findings) {
    for entry in section {
        let name = &entry.key;
        match variable_standing(worker.engine, name, worker.release, worker.window) {
            VariableStanding::Misspelt(nearest) => {
                let message = format!("{} is not known to read `{name}`", worker.engine.title());
                found.push(found.start(Severity::Warning, entry.key_span, message).suggest(Some(nearest)));
            }
            VariableStanding::Removed { successor, refused } => {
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
