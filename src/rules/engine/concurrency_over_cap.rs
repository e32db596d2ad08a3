//! The benchmark's concurrency against the requests that the workers run at once.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Cap, Findings, Knob, Load, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::ConcurrencyOverCap,
    checks: &[Check::Load(check)],
    summary: "A concurrency of more than twice what the workers run at once",
    why: "Requests beyond the capacity wait in a queue, so such a point measures the queue. Half of all real recipes \
          go somewhat past it to keep the batch full, so this warns only above twice the capacity.\n\nThe capacity is \
          the decode or aggregated workers times the requests of each. SGLang's cap covers a whole worker. The caps of \
          vLLM and TensorRT-LLM count for each attention DP rank.\n\nAn agentic row of InferenceX counts sessions, \
          which are often idle, so there it warns above ten times the capacity.",
    bad: example!(
        sglang,
        ["tp-size: 8", "max-running-requests: 32"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [32, 256]}"
    ),
    good: example!(
        sglang,
        ["tp-size: 8", "max-running-requests: 256"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [32, 256]}"
    ),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    if !worker.generates() {
        return;
    }
    let stated = worker.cap(Cap::Batch);
    let Some(cap) = stated.map(|(_, cap)| cap).or_else(|| worker.engine.implied_cap(worker)) else { return };
    let (each, workers) = (worker.engine.running_requests(cap, &worker.layout), load.workers);
    let capacity = each.saturating_mul(workers);
    let (tolerated, times) = if load.client.replays_sessions { (10, "ten times") } else { (2, "twice") };
    let peak = load.client.peak.filter(|(_, peak)| each > 0 && *peak > capacity.saturating_mul(tolerated));
    let Some((span, peak)) = peak else { return };

    let message = match workers {
        1 => format!(
            "concurrency {peak} is more than {times} the {capacity} requests that the {} worker runs at once",
            worker.name()
        ),
        _ => format!(
            "concurrency {peak} is more than {times} the {capacity} requests that {workers} {} workers run at once",
            worker.name()
        ),
    };
    let flag = worker.engine.cap_flag(Cap::Batch).unwrap_or_default().join(".");
    let help = match stated {
        Some(_) => format!("raise `{flag}`, add workers, or drop the points that only queue"),
        None => format!("set `{flag}`: with speculation, the engine's default is {cap}"),
    };
    let ranks = worker.knob(Knob::Ranks).filter(|_| each != cap);
    let speculation = worker.knob(Knob::Method).filter(|_| stated.is_none());
    let entries = stated.map(|(entry, _)| entry).into_iter().chain(ranks).chain(speculation).chain(load.stated_workers);
    found.push(involving(found.start(Severity::Warning, span, message).help(help), entries));
}
