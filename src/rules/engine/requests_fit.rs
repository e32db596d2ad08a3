//! The requests that the workers admit against those that their KV cache holds.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::memory::request_length;
use crate::engine::{Cap, Findings, Knob, Load, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::RequestsFit,
    checks: &[Check::Load(check)],
    summary: "A load of more than twice what the KV cache holds",
    why: "The load is the highest concurrency, or the request cap if that is lower. Requests that find no room wait or \
          are preempted, so such a point measures the queue. The size of the cache is an [estimate](memory.md), so \
          this is a warning, and only above twice what fits at the mean length if the engine itself took nothing.\n\n\
          It needs a workload of fixed lengths, and looks at decode and aggregated workers.",
    bad: example!(
        sglang,
        model "deepseek-r1",
        ["tp-size: 8", "max-running-requests: 1024"],
        "benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [64, 1024]}"
    ),
    good: example!(
        sglang,
        model "deepseek-r1",
        ["tp-size: 8", "max-running-requests: 64"],
        "benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [16, 64]}"
    ),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    let (Some((span, peak)), true) = (load.client.peak, worker.generates()) else { return };
    let (Some(lengths), Some(memory)) = (load.client.lengths(), worker.memory()) else { return };
    let length = request_length(worker, lengths);
    let mean = (length as f64 * (1.0 + load.client.range_ratio.clamp(0.0, 1.0)) / 2.0) as i64;
    // Weights and states that leave no cache have rules of their own.
    let Some(most) = memory.most_requests(mean).filter(|_| memory.most_requests(1) != Some(0)) else { return };
    let tolerated = most.saturating_mul(load.workers).saturating_mul(2);
    if peak <= tolerated {
        return;
    }
    let stated = worker.cap(Cap::Batch);
    let cap = stated.map(|(_, cap)| cap).or_else(|| worker.engine.implied_cap(worker));
    let capacity = cap.map(|cap| worker.engine.running_requests(cap, &worker.layout).saturating_mul(load.workers));
    let admitted = capacity.map_or(peak, |capacity| capacity.min(peak));
    if admitted <= tolerated {
        return;
    }

    let fit = memory.requests(length).unwrap_or(most).saturating_mul(load.workers);
    let holder = match load.workers {
        1 => format!("the {} worker", worker.name()),
        workers => format!("{workers} {} workers", worker.name()),
    };
    let message =
        format!("about {fit} requests of {length} tokens fit in the KV cache of {holder}, but {admitted} are let in");
    let finding = found
        .start(Severity::Warning, span, message)
        .help("drop the points that only queue, or make room with DP attention, more GPUs or an FP8 cache");
    let entries = stated.map(|(entry, _)| entry).into_iter().chain(worker.knob(Knob::Gpus).take(1));
    found.push(involving(finding, entries.chain(load.stated_workers.filter(|_| load.workers > 1))));
}
