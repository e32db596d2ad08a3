//! What the two sides of a disaggregated job must agree on.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::base::value::Text;
use crate::engine::{Agreement, Findings, Knob, Worker};

macro_rules! pair {
    ($decode:literal) => {
        &[(
            "job.yaml",
            concat!(
                "name: demo\nmodel: {path: dsr1, container: \"lmsysorg/sglang:v0.5.17\", precision: fp8}\n",
                "resources: {gpu_type: h200, gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, \
             decode_workers: 1}\n",
                "backend:\n  sglang_config:\n    prefill: {tp-size: 8, page-size: 64}\n",
                "    decode: {tp-size: 8, ",
                $decode,
                "}\n"
            ),
        )]
    };
}

pub(super) const RULE: Rule = Rule {
    id: RuleId::PrefillDecodeMismatch,
    checks: &[Check::Pair(check)],
    summary: "Prefill and decode disagree on the KV cache that one sends to the other",
    why: "Both sides load their weights before the first request shows that they do not match. The KV cache type, the \
          page or block size, the transfer backend and the served name are compared where both sides state them. It \
          is an error where the engine refuses the transfer, and otherwise a warning, as is a quantised KV cache \
          that only one side states.\n\nParallel sizes, limits and \
          memory may differ, and so may speculation, except under vLLM 0.28 and later.",
    bad: pair!("page-size: 32"),
    good: pair!("page-size: 64"),
};

fn check(prefill: &Worker, decode: &Worker, found: &mut Findings) {
    for Agreement { flag, severity, because, default } in prefill.engine.agreements() {
        let entries = [decode, prefill].map(|worker| worker.flags.at(flag));
        let values = entries.map(|entry| entry.map(|entry| entry.node.to_text()).or(default.map(Text::from)));
        let [Some(received), Some(sent)] = &values else { continue };
        if sent != received && meaning(sent).zip(meaning(received)).is_some_and(|(sent, received)| sent != received) {
            let message = format!("`{}` is `{sent}` for prefill but `{received}` for decode", flag.join("."));
            let severity = (*severity).min(decode.always_refused());
            found.report(severity, entries.into_iter().flatten(), message, format!("give both the same: {because}"));
        }
    }
    check_cache_type(prefill, decode, found);
    prefill.engine.check_pair(prefill, decode, found);
}

/// A quantised cache on one side only. The other side's default matches only if the checkpoint asks for the same.
fn check_cache_type(prefill: &Worker, decode: &Worker, found: &mut Findings) {
    let entries = [prefill, decode].map(|worker| worker.knob(Knob::CacheType).next());
    let (stating, entry, other) = match entries.map(|entry| entry.filter(|it| it.node.as_str() != Some("auto"))) {
        [Some(entry), None] => (prefill, entry, decode),
        [None, Some(entry)] => (decode, entry, prefill),
        _ => return,
    };
    let Some(kind) = entry.node.as_str().filter(|kind| kind.contains("fp8") || kind.contains("fp4")) else { return };
    let message =
        format!("{}'s KV cache is `{kind}`, but {} leaves its type to the model", stating.name(), other.name());
    let finding = found.start(Severity::Warning, entry.node.span, message).help("state the same type for both");
    let span = other.knob(Knob::CacheType).next().map_or(other.span, |entry| entry.node.span);
    found.push(finding.related(span, format!("{} names no type", other.name())));
}

/// One spelling for values that mean the same. `None` for one that may turn out to match anything.
fn meaning(value: &str) -> Option<&str> {
    match value {
        "auto" | "DEFAULT" | "fake" | "MultiConnector" | "PdConnector" | "DecodeBenchConnector" => None,
        "bf16" => Some("bfloat16"),
        // vLLM's sparse latent attention packs an FP8 cache in this way, whichever name it is given.
        "fp8" | "fp8_ds_mla" => Some("fp8_e4m3"),
        other => Some(other),
    }
}
