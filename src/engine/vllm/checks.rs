//! What vLLM asserts at start-up.

use super::{ACCEPTED, DCP, DP, DRAFT, EXPERT_PARALLEL, METHOD, PCP, PP, TOKENS, TP, Vllm, either, transfer};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::Entry;
use crate::engine::{
    Agreement, Cap, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, Method, Speculative, Worker, product,
};

const BATCHED_TOKENS: FlagPath = &["max-num-batched-tokens"];
const CACHE_TYPE: FlagPath = &["kv-cache-dtype"];
const REDUNDANT_EXPERTS: FlagPath = &["eplb-config", "num_redundant_experts"];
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

    fn check_parallel(&self, worker: &Worker, found: &mut Findings) {
        let (layout, tp) = (&worker.layout, self.attention_tp(worker));
        if let Some((entry, local)) = worker.count(&["data-parallel-size-local"]).filter(|(_, size)| *size > layout.dp)
        {
            let message = format!("a node cannot run {local} of {} data parallel ranks", layout.dp);
            let stated = [entry].into_iter().chain(worker.flags.at(DP));
            found.report(worker.always_refused(), stated, message, format!("make it at most {}", layout.dp));
        }
        if layout.pcp == 1 {
            let dcp = ("the decode context parallel size", layout.dcp);
            found.require_multiple(("the tensor parallel size", tp), dcp, worker.entries(&[DCP, TP]));
        } else if layout.dp > 1 {
            let message = "vLLM does not combine prefill context parallelism with data parallelism";
            found.report(worker.not_catalogued(), worker.entries(&[PCP, DP]), message, "set one of them to 1");
        } else if ![1, layout.pcp, product(&[tp, layout.pcp])].contains(&layout.dcp) {
            let message = format!("a decode context parallel size of {} does not suit this prefill one", layout.dcp);
            let help = format!("set it to 1, {} or {}", layout.pcp, product(&[tp, layout.pcp]));
            found.report(worker.not_catalogued(), worker.entries(&[DCP, PCP, TP]), message, help);
        }
    }

    fn check_model(&self, worker: &Worker, found: &mut Findings) {
        let Some(model) = worker.model() else { return };
        if model.count("routed-experts") == Some(0) && worker.flags.is_on(EXPERT_PARALLEL[0]) {
            let message = format!("`{}` has no experts to spread", model.name);
            found.report(worker.always_refused(), worker.flags.at(EXPERT_PARALLEL), message, "remove the flag");
        }
        let (tp, dcp) = (self.attention_tp(worker), worker.layout.dcp);
        if let Some(kv_heads) = model.grouped_kv_heads().filter(|kv_heads| dcp > 1 && dcp > tp / kv_heads) {
            let message =
                format!("{kv_heads} KV heads on {tp} GPUs leave no room for a decode context parallel size of {dcp}");
            let help = format!("it can be at most {}", (tp / kv_heads).max(1));
            found.report(worker.always_refused(), worker.entries(&[DCP, TP]), message, help);
        }
    }

    fn check_speculation(&self, worker: &Worker, found: &mut Findings) {
        for spellings in [METHOD, DRAFT, TOKENS].iter().filter(|spellings| worker.entries(*spellings).count() > 1) {
            let message = format!("`{}` is given both in the JSON and as `{}`", spellings[0][1], spellings[1][0]);
            found.report(worker.always_refused(), worker.entries(spellings), message, "keep one of them");
        }
        // Only an MTP checkpoint is sure to tell the number itself.
        let needs_count =
            worker.speculation.as_ref().is_some_and(|it| matches!(it.method, Method::Eagle | Method::Eagle3));
        if needs_count && either(&worker.flags, TOKENS).is_none() {
            let message = "the speculation does not say how many tokens to draft";
            found.report(Warning, either(&worker.flags, METHOD), message, "add `num_speculative_tokens`");
        }
    }

    fn check_budget(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        let Some((entry, tokens)) = worker.count(BATCHED_TOKENS) else { return };
        // Only methods that draft a whole block at once take slots from the step.
        let drafts_at_once = |speculation: &&Speculative| matches!(speculation.method, Method::Dspark | Method::Dflash);
        let drafts = worker.speculation.as_ref().filter(drafts_at_once).map_or(0, |speculation| speculation.tokens);
        match worker.cap(Cap::Batch) {
            Some((cap_entry, cap)) if tokens < cap => {
                let message = format!("a step of {tokens} tokens cannot hold {cap} sequences");
                found.report(
                    worker.always_refused(),
                    [entry, cap_entry],
                    message,
                    format!("allow at least {cap} tokens"),
                );
            }
            Some((cap_entry, cap)) if drafts > 1 && tokens <= product(&[cap, drafts - 1]) => {
                let message = format!("the draft slots of {cap} sequences may use up a step of {tokens} tokens");
                let help = format!("a full batch takes {} tokens", product(&[cap, worker.step_tokens()]));
                found.report(Warning, [entry, cap_entry].into_iter().chain(worker.knob(Knob::Tokens)), message, help);
            }
            // The cap is often far above the load, so a short step matters only if the benchmark fills it.
            Some((_, cap))
                if tokens < product(&[cap, worker.step_tokens()])
                    && load_of_rank(worker, load) > tokens / worker.step_tokens() =>
            {
                found.require_full_step(worker, (entry, tokens));
            }
            _ => {}
        }
        if let Some(unchunked) = worker.flags.negation("enable-chunked-prefill")
            && let Some((context_entry, context)) = worker.cap(Cap::Context).filter(|&(_, context)| tokens < context)
        {
            let message =
                format!("without chunked prefill, a step of {tokens} tokens must hold the context of {context}");
            let help = format!("allow at least {context} tokens, or turn chunked prefill on");
            found.report(worker.always_refused(), [entry, context_entry, unchunked], message, help);
        }
    }

    fn check_conflicts(&self, worker: &Worker, found: &mut Findings) {
        let (flags, refused) = (&worker.flags, worker.always_refused());
        let mega_moe = flags.get("moe-backend").filter(|entry| entry.node.as_str() == Some("deep_gemm_mega_moe"));
        if !flags.is_on(EXPERT_PARALLEL[0]) {
            for entry in mega_moe.into_iter().chain(flags.get("enable-eplb")) {
                let message = format!("this `{}` needs expert parallelism", entry.key);
                found.report(refused, [entry], message, "add `enable-expert-parallel`");
            }
        }
        if flags.is_on(EXPERT_PARALLEL[0]) && worker.layout.ep == 1 {
            let message = "the load balancer needs more than one GPU to move experts between";
            found.report(refused, flags.get("enable-eplb"), message, "remove the flag, or widen the worker");
        }
        if let Some((entry, _)) = worker.count(REDUNDANT_EXPERTS).filter(|_| !flags.is_on("enable-eplb")) {
            found.report(refused, [entry], "redundant experts need the load balancer", "add `enable-eplb`");
        }
        transfer::check(worker, found);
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
