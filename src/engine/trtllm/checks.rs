//! What TensorRT-LLM asserts of its config file.

use super::{
    ACCEPTED, ATTENTION_DP, CP, DECODING, DRAFT, EP, MOE_TP, MTP_LAYERS, OLDER_DRAFT, PP, SPECULATION, TOKENS, TP,
    Trtllm,
};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::Entry;
use crate::engine::{
    Agreement, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, RoleKind, Worker, integer, largest, product,
};

const STEP_TOKENS: FlagPath = &["max_num_tokens"];
const GRAPH_SIZES: FlagPath = &["cuda_graph_config", "batch_sizes"];
const GRAPH_MAX: FlagPath = &["cuda_graph_config", "max_batch_size"];
const CACHE_TYPE: FlagPath = &["kv_cache_config", "dtype"];
const TRANSCEIVER: FlagPath = &["cache_transceiver_config", "backend"];
const SLOTS: FlagPath = &["moe_config", "load_balancer", "num_slots"];

impl EngineChecks for Trtllm {
    fn knob(&self, knob: Knob) -> &'static [FlagPath] {
        match knob {
            Knob::Gpus => &[TP, PP, CP],
            Knob::Ranks => &[ATTENTION_DP, TP],
            Knob::Method => &[DECODING],
            Knob::Tokens => &[TOKENS, MTP_LAYERS],
            Knob::Draft => &[DRAFT, OLDER_DRAFT],
            Knob::Quantization => &[],
            Knob::CacheType => &[CACHE_TYPE],
            Knob::Offload => &[&["dwdp_config"]],
            Knob::States => &[],
            Knob::ConfigOverride => &[&["model_kwargs"]],
            Knob::CaptureSizes => &[GRAPH_SIZES, GRAPH_MAX],
        }
    }

    fn agreements(&self) -> &'static [Agreement] {
        const UNREADABLE: &str = "decode is unlikely to read the KV cache that prefill sends";
        &[
            Agreement { flag: CACHE_TYPE, severity: Warning, because: UNREADABLE, default: None },
            Agreement {
                flag: &["kv_cache_config", "tokens_per_block"],
                severity: Warning,
                because: UNREADABLE,
                default: None,
            },
            Agreement {
                flag: TRANSCEIVER,
                severity: Warning,
                because: "the two sides are unlikely to connect",
                default: None,
            },
        ]
    }

    /// Its fraction is of the memory that the weights leave.
    fn weights_fraction<'w>(&self, _: &'w Worker) -> Option<(&'w Entry, f64)> {
        None
    }

    fn graphs<'w>(&self, worker: &'w Worker) -> Option<Graphs<'w>> {
        let entry = worker.knob(Knob::CaptureSizes).next()?;
        Some(Graphs { entry, requests: largest(&entry.node)? })
    }

    fn needs_draft(&self, worker: &Worker) -> bool {
        matches!(worker.flags.text(DECODING), Some("Eagle" | "Eagle3" | "DFlash" | "Draft_Target" | "PARD"))
    }

    fn pin<'w>(&self, worker: &'w Worker) -> Option<&'w Entry> {
        worker.variable(ACCEPTED)
    }

    fn check_parallel(&self, worker: &Worker, found: &mut Findings) {
        let width = product(&[worker.layout.tp, worker.layout.pcp]);
        let sizes = || worker.entries(&[EP, MOE_TP, TP, CP]);
        let whole = ("the tensor parallel size", width);
        match (worker.count(EP), worker.count(MOE_TP)) {
            (Some((_, ep)), Some((_, moe_tp))) if product(&[ep, moe_tp]) != width => {
                let message = format!("the MoE layers are split {ep} by {moe_tp} ways, but a stage has {width} GPUs");
                found.report(Error, sizes(), message, "state one of the two MoE sizes; the other follows from it");
            }
            (Some((_, ep)), None) => found.require_multiple(whole, ("the expert parallel size", ep), sizes()),
            (None, Some((_, moe_tp))) => {
                found.require_multiple(whole, ("the MoE tensor parallel size", moe_tp), sizes())
            }
            _ => {}
        }
    }

    fn check_model(&self, worker: &Worker, found: &mut Findings) {
        let Some((entry, slots)) = worker.count(SLOTS) else { return };
        let ep = ("the expert parallel size", worker.layout.ep);
        found.require_multiple(("the number of expert slots", slots), ep, worker.entries(&[SLOTS, EP]));
        let experts = worker.model().and_then(|model| model.count("routed-experts"));
        if let Some(experts) = experts.filter(|experts| slots < *experts) {
            let message = format!("{slots} slots cannot hold the model's {experts} experts");
            found.report(Error, [entry], message, format!("give at least {experts} slots"));
        }
    }

    fn check_speculation(&self, worker: &Worker, found: &mut Findings) {
        let Some(section) = worker.flags.at(&[SPECULATION]) else { return };
        let Some(keys) = section.node.as_map().filter(|keys| !keys.is_empty()) else { return };
        let Some(decoding) = worker.flags.text(DECODING) else {
            let message = "`speculative_config` does not say which kind of speculation it is";
            return found
                .push(found.start(Error, section.key_span, message).help("add `decoding_type`, such as `MTP`"));
        };
        if let Some(((_, new), (old_entry, old))) = worker.count(TOKENS).zip(worker.count(MTP_LAYERS))
            && new != old
        {
            let message = format!("`max_draft_len` wins, so {new} tokens are drafted and not {old}");
            found.report(Warning, [old_entry].into_iter().chain(worker.flags.at(TOKENS)), message, "keep one of them");
        }
        const EXCLUSIVE: &[FlagPath] = &[&[SPECULATION, "max_concurrency"], &[SPECULATION, "draft_len_schedule"]];
        if worker.entries(EXCLUSIVE).count() > 1 {
            let message = "`max_concurrency` and `draft_len_schedule` exclude each other";
            found.report(Error, worker.entries(EXCLUSIVE), message, "keep one of them");
        }
        let catalog = worker.engine.catalog();
        let known = catalog.flags.get(SPECULATION).and_then(|section| catalog.inner(section));
        let is_listed = known.and_then(|known| known.get(DECODING[1])?.life_of_choice(decoding)).is_some();
        // `Eagle` is read as `Eagle3`.
        let decoding = if decoding == "Eagle" { "Eagle3" } else { decoding };
        for entry in keys.iter().filter(|_| is_listed) {
            let kinds = known.and_then(|known| known.get(&entry.key)).map_or(&[][..], |key| &key.decoding_types);
            if !kinds.is_empty() && kinds.iter().all(|kind| kind != decoding) {
                let message = format!("`{}` goes with {}, not with {decoding}", entry.key, kinds.join(" or "));
                found.report(Warning, [entry].into_iter().chain(worker.flags.at(DECODING)), message, "remove it");
            }
        }
    }

    fn check_budget(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        let Some((entry, tokens)) = worker.count(STEP_TOKENS) else { return };
        found.require_full_step(worker, (entry, tokens));
        let reads_prompts = worker.kind != RoleKind::Decode && load.client.sends_stated_lengths;
        if let Some(isl) = load.client.isl.filter(|_| reads_prompts && !worker.flags.is_on("enable_chunked_prefill"))
            && let Some(length) = integer(isl).filter(|length| tokens < *length)
        {
            let message = format!("a step of {tokens} tokens cannot hold a prompt of {length}");
            let help = format!("allow at least {length} tokens, or set `enable_chunked_prefill`");
            found.push(
                found
                    .start(Warning, entry.node.span, message)
                    .subject("prompt")
                    .related(isl.span, "the input length")
                    .help(help),
            );
        }
    }

    fn check_pair(&self, prefill: &Worker, decode: &Worker, found: &mut Findings) {
        for (with, without) in [(prefill, decode), (decode, prefill)] {
            if let (Some(entry), None) = (with.flags.at(TRANSCEIVER), without.flags.at(TRANSCEIVER)) {
                let message = format!("{} has a cache transceiver, but {} names none", with.name(), without.name());
                let finding = found.start(Warning, without.span, message).related(entry.node.span, "the other side's");
                found.push(finding.help("give both the same `cache_transceiver_config.backend`"));
            }
        }
    }

    fn check_conflicts(&self, worker: &Worker, found: &mut Findings) {
        const LM_HEAD: FlagPath = &["enable_lm_head_tp_in_adp"];
        if worker.flags.is_on(LM_HEAD[0]) && !worker.layout.dp_attention {
            let stated = worker.flags.at(LM_HEAD).into_iter().chain(worker.flags.as_written().entry(ATTENTION_DP[0]));
            let message = "a tensor parallel LM head under attention DP needs attention DP";
            found.report(Error, stated, message, "set `enable_attention_dp`, or turn this off");
        }
        if let Some((entry, most)) = worker.count(GRAPH_MAX)
            && let Some(sizes) = worker.flags.at(GRAPH_SIZES)
            && let Some(listed) = largest(&sizes.node).filter(|listed| *listed != most)
        {
            let message = format!("the largest graph is {most} here, but {listed} in `batch_sizes`");
            found.report(Error, [entry, sizes], message, "state only one of them");
        }
    }
}
