//! What the rules ask of ATOM. Its demands are data, in `catalog/demands/atom`.

use super::{ACCEPTED, Atom, CONNECTORS, DP, DP_ATTENTION, DRAFT, METHOD, PCP, PP, SIMULATED_EXPERTS, TOKENS, TP};
use crate::base::diagnostic::Severity::{self, Warning};
use crate::base::value::Entry;
use crate::engine::{Agreement, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, Worker, product};

const CACHE_TYPE: FlagPath = &["kv_cache_dtype"];
const BLOCK_SIZE: FlagPath = &["block-size"];
const CAPTURE_SIZES: FlagPath = &["cudagraph-capture-sizes"];

impl EngineChecks for Atom {
    fn knob(&self, knob: Knob) -> &'static [FlagPath] {
        match knob {
            Knob::Gpus => &[TP, DP, PP, PCP],
            Knob::Ranks => &[DP_ATTENTION, DP],
            Knob::Method => &[METHOD],
            Knob::Tokens => &[TOKENS],
            Knob::Draft => &[DRAFT],
            Knob::Quantization => &[&["online_quant_config"]],
            Knob::CacheType => &[CACHE_TYPE],
            Knob::Offload => &[SIMULATED_EXPERTS],
            Knob::States => &[],
            Knob::ConfigOverride => &[&["hf-overrides"]],
            Knob::CaptureSizes => &[CAPTURE_SIZES],
        }
    }

    fn agreements(&self) -> &'static [Agreement] {
        const COPIED: &str = "decode reads the blocks as prefill wrote them";
        &[
            Agreement { flag: CACHE_TYPE, severity: Warning, because: COPIED, default: Some("bf16") },
            Agreement { flag: BLOCK_SIZE, severity: Warning, because: COPIED, default: None },
        ]
    }

    fn launcher_keys(&self) -> &'static [&'static str] {
        &[CONNECTORS]
    }

    fn graphs<'w>(&self, worker: &'w Worker) -> Option<Graphs<'w>> {
        let entry = worker.flags.at(CAPTURE_SIZES).filter(|_| !worker.flags.is_on("enforce-eager"))?;
        Some(Graphs { entry, requests: capture_sizes(entry)?.into_iter().max()? })
    }

    fn needs_draft(&self, worker: &Worker) -> bool {
        worker.flags.text(METHOD) == Some("eagle3")
    }

    fn pin<'w>(&self, worker: &'w Worker) -> Option<&'w Entry> {
        worker.flags.at(ACCEPTED)
    }

    fn impossible_pin(&self, worker: &Worker) -> Severity {
        worker.always_refused()
    }

    fn check_budget(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        // The cap is often far above the load, so a short step matters only if the benchmark fills it.
        let requests = load.client.peak.map_or(0, |(_, peak)| peak) / product(&[load.workers, worker.layout.dp]).max(1);
        if let Some((entry, tokens)) = worker.count(&["max-num-batched-tokens"])
            && requests > tokens / worker.step_tokens()
        {
            found.require_full_step(worker, (entry, tokens));
        }
    }
}

/// The flag is one word that holds a list in Python's syntax, such as `[1,2,4]`.
fn capture_sizes(entry: &Entry) -> Option<Vec<i64>> {
    let sizes = entry.node.as_str()?.trim().strip_prefix('[')?.strip_suffix(']')?;
    sizes.split(',').map(|size| size.trim().parse().ok()).collect()
}
