//! Environment variables that the engine does not read.

use super::{Check, Rule, new_key, with_fix};
use crate::base::diagnostic::{RuleId, Severity};
use crate::catalog::{EngineKind, Successor, VariableType};
use crate::engine::{Findings, Load, VariableSupport, Worker, variable_support};

pub(super) const RULE: Rule = Rule {
    id: RuleId::EngineVariable,
    checks: &[Check::Worker(check), Check::Worker(check_values), Check::Load(check_visible_gpus)],
    summary: "An environment variable that is misspelt or removed, has a value of the wrong type, or hides GPUs",
    why: "Nothing complains of a variable that nobody reads, so the job runs without the tuning that it stands for. \
          Engines read many variables that they do not declare. So an unknown one is reported only if it is one slip \
          away from a known one, and a removed one only if the image names its release. Both are warnings.\n\nSGLang \
          1.0 does not start while some removed variables are set. That is an error.\n\nIt is a warning that a \
          variable which the engine reads as a number or a switch holds something else, since it fails only where it \
          is read. A `CUDA_VISIBLE_DEVICES` that lists fewer GPUs than a worker needs on its node is an error if the \
          worker takes whole nodes. For a smaller worker srtctl replaces it.",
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

fn check_values(worker: &Worker, found: &mut Findings) {
    const SWITCH_WORDS: [&str; 8] = ["true", "false", "yes", "no", "y", "n", "on", "off"];
    for entry in worker.env.iter().chain(&worker.setup.shared_env) {
        // Every type takes these, and most values are one of them.
        let is_plain = |text: &&str| matches!(*text, "" | "0" | "1");
        let Some(text) = entry.node.as_str().map(str::trim).filter(|text| !is_plain(text)) else { continue };
        let digits = || text.replace('_', "");
        let wanted = match VariableType::of(worker.engine.kind(), &entry.key) {
            _ if text.contains(['$', '{']) => continue,
            VariableType::Integer if digits().parse::<i128>().is_err() => "an integer",
            VariableType::Number if digits().parse::<f64>().is_err() => "a number",
            VariableType::Switch if !SWITCH_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) => "0 or 1",
            _ => continue,
        };
        let message = format!("{} reads `{}` as {wanted}, which `{text}` is not", worker.engine.title(), entry.key);
        found.push(found.start(Severity::Warning, entry.node.span, message));
    }
}

fn check_visible_gpus(worker: &Worker, load: &Load, found: &mut Findings) {
    const NAMES: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];
    // This runs for each job, and few workers state any of them.
    if NAMES.iter().all(|name| worker.variable(name).is_none()) {
        return;
    }
    for stated in worker.env.iter().chain(&worker.setup.shared_env) {
        let name = stated.key.as_str();
        if !NAMES.contains(&name) {
            continue;
        }
        let entry = worker.variable(name).unwrap_or(stated);
        let (list, needed) = (entry.node.to_text(), load.gpus.min(load.gpus_per_node));
        let listed = list.split(',').filter(|gpu| !gpu.trim().is_empty()).count() as i64;
        if listed >= needed || list.contains(['$', '{', '@']) {
            continue;
        }
        // srtctl may start each data parallel rank of vLLM by itself, with a list of its own.
        let has_ranks = worker.engine.kind() == EngineKind::Vllm && worker.layout.dp > 1;
        let is_kept = needed == load.gpus_per_node && !has_ranks && name.starts_with("CUDA");
        let message = format!("`{name}` lists {listed} of the {needed} GPUs that the worker needs on a node");
        let severity = if is_kept { Severity::Error } else { Severity::Warning };
        found.report(severity, [entry].into_iter().chain(load.stated_gpus), message, "remove the variable");
    }
}
