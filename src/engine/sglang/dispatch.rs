//! The tokens of a decode step against the buffer that DeepEP dispatches them through.

use super::ALL_TO_ALL;
use super::checks::ranks;
use crate::base::diagnostic::Severity::Warning;
use crate::engine::{Cap, Findings, Knob, Worker, integer, product};

const LIMIT: &str = "SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK";
const DEFAULT_LIMIT: i64 = 128;
const LARGEST_LIMIT: i64 = 1024;

pub(super) fn check(worker: &Worker, found: &mut Findings) {
    if worker.flags.text(ALL_TO_ALL) != Some("deepep") {
        return;
    }
    let stated = worker.variable(LIMIT);
    let Some(limit) = stated.map_or(Some(DEFAULT_LIMIT), |entry| integer(&entry.node)) else { return };
    if limit > LARGEST_LIMIT {
        let message = format!("DeepEP dispatches at most {LARGEST_LIMIT} tokens for a rank, not {limit}");
        return found.report(Warning, stated, message, format!("set it to {LARGEST_LIMIT} or less"));
    }
    if !worker.generates() || worker.flags.text(&["deepep-mode"]) == Some("normal") {
        return;
    }
    let (cap, graphs) = (worker.cap(Cap::Batch), worker.engine.graphs(worker));
    let share = cap.map(|(_, cap)| cap).or_else(|| worker.engine.implied_cap(worker)).map(|cap| cap / ranks(worker));
    let Some(requests) = share.into_iter().chain(graphs.as_ref().map(|graphs| graphs.requests)).min() else { return };
    // The GPUs of a rank each dispatch their share of its tokens.
    let tokens = product(&[requests, worker.step_tokens()]) / worker.engine.attention_tp(worker);
    // Recipes whose experts bypass DeepEP set the limit to 0 to save its buffer.
    if (1..tokens).contains(&limit) {
        let message = format!(
            "a rank may dispatch {tokens} tokens in a step ({requests} requests of {}), past DeepEP's {} of {limit}",
            worker.step_tokens(),
            if stated.is_some() { "limit" } else { "default limit" }
        );
        let sizes = [stated, cap.map(|(entry, _)| entry), graphs.map(|graphs| graphs.entry)].into_iter().flatten();
        let help = format!("raise `{LIMIT}`, which takes at most {LARGEST_LIMIT}, or lower the request cap");
        found.report(Warning, sizes.chain(worker.knob(Knob::Tokens)), message, help);
    }
}
