//! What the rules ask of vLLM. Its demands are data, in `catalog/demands/vllm`.

use super::{ACCEPTED, DP, DRAFT, METHOD, PCP, PP, TOKENS, TP, Vllm, dotted, either, transfer};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::Entry;
use crate::engine::{
    Agreement, Cap, Connectors, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, Worker, product,
};

const BATCHED_TOKENS: FlagPath = &["max-num-batched-tokens"];
const CACHE_TYPE: FlagPath = &["kv-cache-dtype"];
const CAPTURE_SIZES: &[FlagPath] = &[
    &["cudagraph-capture-sizes"],
    &["compilation-config", "cudagraph_capture_sizes"],
    &["max-cudagraph-capture-size"],
    &["compilation-config", "max_cudagraph_capture_size"],
];

impl EngineChecks for Vllm {
    fn knob(&self, knob: Knob) -> &'static [FlagPath] {
        match knob {
            Knob::Gpus => &[TP, DP, PP, PCP],
            Knob::Ranks => &[DP],
            Knob::Method => &METHOD,
            Knob::Tokens => &TOKENS,
            Knob::Draft => &DRAFT,
            Knob::Quantization => &[&["quantization"]],
            Knob::CacheType => &[CACHE_TYPE],
            Knob::Offload => &[&["cpu-offload-gb"], &["offload-group-size"]],
            Knob::States => &[],
            Knob::ConfigOverride => &[&["hf-overrides"]],
            Knob::CaptureSizes => CAPTURE_SIZES,
        }
    }

    fn agreements(&self) -> &'static [Agreement] {
        const HASHED: &str = "NIXL compares it when the two sides connect";
        &[
            Agreement { flag: CACHE_TYPE, severity: Error, because: HASHED, default: None },
            Agreement { flag: &["attention-backend"], severity: Warning, because: HASHED, default: None },
            Agreement {
                flag: transfer::CONNECTOR,
                severity: Warning,
                because: "the two sides are unlikely to connect",
                default: None,
            },
            Agreement { flag: &["dtype"], severity: Warning, because: HASHED, default: None },
            Agreement {
                flag: &["block-size"],
                severity: Warning,
                because: "few attention backends can read blocks of another size",
                default: None,
            },
            Agreement {
                flag: &["served-model-name"],
                severity: Warning,
                because: "the frontend takes them for two models",
                default: None,
            },
        ]
    }

    fn launcher_keys(&self) -> &'static [&'static str] {
        &["connector"]
    }

    fn gpus_per_copy(&self, worker: &Worker) -> i64 {
        // The experts spread over the DP ranks, but each rank of a dense model is a whole copy.
        let is_dense = worker.model().is_some_and(|model| model.count("routed-experts") == Some(0));
        worker.layout.gpus / if is_dense { worker.layout.dp } else { 1 }
    }

    fn graphs<'w>(&self, worker: &'w Worker) -> Option<Graphs<'w>> {
        let entry = worker.entries(CAPTURE_SIZES).next().filter(|_| !worker.flags.is_on("enforce-eager"))?;
        // These sizes count tokens.
        Some(Graphs { entry, requests: crate::engine::largest(&entry.node)? / worker.step_tokens() })
    }

    fn needs_draft(&self, worker: &Worker) -> bool {
        let method = either(&worker.flags, METHOD).and_then(|entry| entry.node.as_str());
        matches!(method, Some("eagle" | "eagle3" | "dflash" | "draft_model"))
    }

    fn pin<'w>(&self, worker: &'w Worker) -> Option<&'w Entry> {
        worker.flags.at(ACCEPTED)
    }

    fn impossible_pin(&self, worker: &Worker) -> crate::base::diagnostic::Severity {
        worker.always_refused()
    }

    fn connectors(&self, worker: &Worker) -> Option<Connectors> {
        transfer::connectors(worker)
    }

    fn check_budget(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        let (Some((entry, tokens)), Some((_, cap))) = (worker.count(BATCHED_TOKENS), worker.cap(Cap::Batch)) else {
            return;
        };
        // The cap is often far above the load, so a short step matters only if the benchmark fills it.
        if tokens >= cap && load_of_rank(worker, load) > tokens / worker.step_tokens() {
            found.require_full_step(worker, (entry, tokens));
        }
    }

    fn check_spelling(&self, worker: &Worker, found: &mut Findings) {
        dotted::check_spelling(worker, found);
    }

    fn check_overridden(&self, worker: &Worker, found: &mut Findings) {
        dotted::check_overridden(worker, found);
    }

    fn check_copies(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        transfer::check_engine_id(worker, load, found);
    }

    fn check_pair(&self, prefill: &Worker, decode: &Worker, found: &mut Findings) {
        transfer::check_pair(prefill, decode, found);
    }
}

/// A DP rank's share of the benchmark's largest concurrency, or 0 if the job states none.
fn load_of_rank(worker: &Worker, load: &Load) -> i64 {
    load.client.peak.map_or(0, |(_, peak)| peak) / product(&[load.workers, worker.layout.dp]).max(1)
}
