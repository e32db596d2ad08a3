//! The batches that a benchmark reaches against those that have a CUDA graph.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Cap, Findings, Load, Worker, involving};

pub(super) const RULE: Rule = Rule {
    id: RuleId::GraphCoverage,
    checks: &[Check::Load(check)],
    summary: "Decode batches larger than the largest CUDA graph",
    why: "A batch that has no graph runs without one and is much slower, so the sweep's largest points understate the \
          hardware. A rank's batch is its share of the largest concurrency, up to its request cap. This is a \
          warning, since a full KV cache may keep real batches smaller.",
    bad: example!(
        sglang,
        ["tp-size: 8", "max-running-requests: 512", "cuda-graph-max-bs: 128"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [512]}"
    ),
    good: example!(
        sglang,
        ["tp-size: 8", "max-running-requests: 512", "cuda-graph-max-bs: 512"],
        "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [512]}"
    ),
};

fn check(worker: &Worker, load: &Load, found: &mut Findings) {
    let Some((entry, graphed)) = worker.generates().then(|| worker.graphs()).flatten() else { return };
    let stated = worker.cap(Cap::Batch);
    // Each engine's default lets at least this many requests run on a large GPU.
    const LEAST_DEFAULT: i64 = 256;
    let cap = stated.map(|(_, cap)| cap).or_else(|| worker.engine.implied_cap(worker)).unwrap_or(LEAST_DEFAULT);
    let layout = &worker.layout;
    let batches = layout.dp.saturating_mul(layout.pp);
    let most = worker.engine.running_requests(cap, layout) / batches;
    let (Some((span, peak)), false) = (load.client.peak, load.client.replays_sessions) else { return };
    let batch = most.min(peak / load.workers.max(1) / batches);
    if batch > graphed {
        let message = format!("{} runs batches of up to {batch}, but has graphs only up to {graphed}", worker.name());
        let finding = found
            .start(Severity::Warning, entry.node.span, message)
            .related(span, format!("the benchmark reaches concurrency {peak}"))
            .help(format!("capture graphs for batches of {batch}, or lower the request cap"));
        found.push(involving(finding, stated.map(|(entry, _)| entry)));
    }
}
