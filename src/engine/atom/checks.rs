//! What ATOM asserts at start-up.
//!
//! Its images are mostly builds of the main branch, which lifts such limits often. So a limit is an error only in a
//! catalogued release, unless the flags contradict each other.

use super::{
    ACCEPTED, ACCEPTED_RATE, Atom, CONNECTORS, DCP, DP, DP_ATTENTION, DRAFT, EXPERT_PARALLEL, METHOD, PCP, PP,
    SIMULATED_EXPERTS, TOKENS, TP,
};
use crate::base::diagnostic::Severity::{self, Warning};
use crate::base::value::Entry;
use crate::base::version::Version;
use crate::engine::{Agreement, Cap, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, Method, Worker, product};

const CACHE_TYPE: FlagPath = &["kv_cache_dtype"];
const BLOCK_SIZE: FlagPath = &["block-size"];
const CAPTURE_SIZES: FlagPath = &["cudagraph-capture-sizes"];

const MOST_TP: i64 = 8;
/// For the methods that draft one token after another.
const MOST_DRAFTS: i64 = 4;
/// The tagged releases before this build ignore a draft model beside MTP.
const REFUSES_DRAFT_FOR_MTP: Version = Version::new(0, 1, 7).on_day(20260822);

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

    fn check_parallel(&self, worker: &Worker, found: &mut Findings) {
        let (layout, tp) = (&worker.layout, worker.flags.size(TP[0]));
        if tp > MOST_TP {
            let message = format!("ATOM takes a tensor parallel size of at most {MOST_TP}");
            found.report(worker.not_catalogued(), worker.flags.at(TP), message, "use several smaller workers");
        }
        let dcp = ("the decode context parallel size", layout.dcp);
        found.require_multiple(("the tensor parallel size", tp), dcp, worker.entries(&[DCP, TP]));
        let exclusive: [(bool, &[FlagPath], &str); 3] = [
            (layout.pp > 1 && layout.dp_attention, &[PP, DP_ATTENTION], "pipeline parallelism with DP attention"),
            (layout.pp > 1 && !layout.dp_attention && layout.dp > 1, &[PP, DP], "pipeline with data parallelism"),
            (
                layout.pcp > 1 && layout.dp_attention,
                &[PCP, DP_ATTENTION],
                "prefill context parallelism with DP attention",
            ),
        ];
        for (_, flags, what) in exclusive.into_iter().filter(|(holds, ..)| *holds) {
            let message = format!("ATOM does not combine {what}");
            found.report(worker.not_catalogued(), worker.entries(flags), message, "remove one of them");
        }
    }

    fn check_model(&self, worker: &Worker, found: &mut Findings) {
        let (layers, stages) = (worker.model().and_then(|model| model.count("layers")), worker.layout.pp);
        if let Some(layers) = layers.filter(|layers| *layers < stages) {
            let message = format!("{layers} layers cannot fill {stages} pipeline stages");
            found.report(worker.always_refused(), worker.flags.at(PP), message, format!("make it at most {layers}"));
        }
    }

    fn check_speculation(&self, worker: &Worker, found: &mut Findings) {
        let Some(speculation) = &worker.speculation else { return };
        // Later builds draft more. A checkpoint for DSpark may too, whatever the method is called.
        if speculation.tokens > MOST_DRAFTS && speculation.method != Method::Dspark && worker.window.certain {
            let severity = if worker.window.to < REFUSES_DRAFT_FOR_MTP { Severity::Error } else { Warning };
            let message = format!("{} drafts at most {MOST_DRAFTS} tokens", worker.title());
            found.report(severity, worker.flags.at(TOKENS), message, "draft fewer, or use a newer image");
        }
        if speculation.method == Method::Mtp && speculation.draft.is_some() && !worker.is_before(REFUSES_DRAFT_FOR_MTP)
        {
            let message = "MTP drafts with the model's own layers, so ATOM refuses a draft model";
            found.report(
                worker.not_catalogued(),
                worker.entries(&[DRAFT, METHOD]),
                message,
                "remove it, or use EAGLE3",
            );
        }
        if worker.entries(&[ACCEPTED, ACCEPTED_RATE]).count() > 1 {
            let message = "the acceptance is pinned both as a length and as a rate";
            found.report(
                worker.always_refused(),
                worker.entries(&[ACCEPTED_RATE, ACCEPTED]),
                message,
                "keep one of them",
            );
        }
        let is_impossible = |entry: &&Entry| entry.node.as_f64().is_some_and(|rate| !(0.0..=1.0).contains(&rate));
        let rate = worker.flags.at(ACCEPTED_RATE).filter(is_impossible);
        found.report(
            worker.always_refused(),
            rate,
            "an acceptance rate is a share of the drafts",
            "it lies between 0 and 1",
        );

        let arch = worker.setup.hardware.as_ref().and_then(|hardware| hardware.get("arch")?.as_str());
        if let Some(arch) = arch.filter(|arch| worker.layout.dcp > 1 && *arch != "gfx950") {
            let message = format!("speculation with decode context parallelism needs a gfx950 GPU, not {arch}");
            found.report(worker.not_catalogued(), worker.entries(&[DCP, METHOD]), message, "remove one of them");
        }
    }

    fn check_budget(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        // The cap is often far above the load, so a short step matters only if the benchmark fills it.
        let requests = load.client.peak.map_or(0, |(_, peak)| peak) / product(&[load.workers, worker.layout.dp]).max(1);
        if let Some((entry, tokens)) = worker.count(&["max-num-batched-tokens"])
            && requests > tokens / worker.step_tokens()
        {
            found.require_full_step(worker, (entry, tokens));
        }
        let Some((entry, threshold)) = worker.count(&["long-prefill-token-threshold"]) else { return };
        if let Some((other, context)) = worker.cap(Cap::Context).filter(|(_, context)| threshold > *context) {
            let message = format!("a prefill chunk of {threshold} tokens is longer than the context");
            found.report(worker.not_catalogued(), [entry, other], message, format!("make it at most {context}"));
        }
        if let Some((other, block)) = worker.count(BLOCK_SIZE).filter(|(_, block)| threshold < *block) {
            let message = format!("a prefill chunk of {threshold} tokens is shorter than a block");
            found.report(worker.not_catalogued(), [entry, other], message, format!("make it at least {block}"));
        }
    }

    fn check_conflicts(&self, worker: &Worker, found: &mut Findings) {
        if worker.flags.text(&["moe-backend"]) == Some("mega") && !worker.flags.is_on(EXPERT_PARALLEL[0]) {
            let (entry, message) = (worker.flags.get("moe-backend"), "this `moe-backend` needs expert parallelism");
            found.report(worker.not_catalogued(), entry, message, "add `enable-expert-parallel`");
        }
    }
}

/// The flag is one word that holds a list in Python's syntax, such as `[1,2,4]`.
fn capture_sizes(entry: &Entry) -> Option<Vec<i64>> {
    let sizes = entry.node.as_str()?.trim().strip_prefix('[')?.strip_suffix(']')?;
    sizes.split(',').map(|size| size.trim().parse().ok()).collect()
}
