//! What the rules ask of TensorRT-LLM. Its demands are data, in `catalog/demands/trtllm`.

use std::ops::RangeInclusive;

use super::{
    ACCEPTED, ATTENTION_DP, CP, DECODING, DRAFT, MTP_LAYERS, OLDER_DRAFT, PP, SPECULATION, TOKENS, TP, Trtllm,
};
use crate::base::diagnostic::Severity::Warning;
use crate::base::value::Entry;
use crate::base::version::Version;
use crate::catalog::Release;
use crate::engine::{
    Agreement, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, RoleKind, Worker, integer, largest,
};

/// The catalog is of one commit of the main branch, from the time of these releases.
const LIKE_CATALOG: RangeInclusive<Version> = Version::new(1, 3, 0).candidate(18)..=Version::new(1, 3, 0).candidate(29);

const STEP_TOKENS: FlagPath = &["max_num_tokens"];
const GRAPH_SIZES: FlagPath = &["cuda_graph_config", "batch_sizes"];
const GRAPH_MAX: FlagPath = &["cuda_graph_config", "max_batch_size"];
const CACHE_TYPE: FlagPath = &["kv_cache_config", "dtype"];
const TRANSCEIVER: FlagPath = &["cache_transceiver_config", "backend"];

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
            Agreement {
                flag: &["cache_transceiver_config", "transceiver_runtime"],
                severity: Warning,
                because: "the two transceivers speak different protocols",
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

    fn lists_every_key(&self, worker: &Worker) -> bool {
        matches!(worker.setup.release, Release::Exact(release, _) if LIKE_CATALOG.contains(&release))
    }

    fn check_speculation(&self, worker: &Worker, found: &mut Findings) {
        let keys = worker.flags.at(&[SPECULATION]).and_then(|section| section.node.as_map());
        let (Some(keys), Some(decoding)) = (keys, worker.flags.text(DECODING)) else { return };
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
}
