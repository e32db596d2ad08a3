//! What SGLang asserts at start-up, and what it changes without being asked.

use super::{ACCEPTED, ALGORITHM, ALL_TO_ALL, DRAFT, DRAFT_TOKENS, DSPARK_BLOCK, STEPS, Sglang};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::Entry;
use crate::base::version::Version;
use crate::engine::{
    Agreement, Cap, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, RankFlags, RoleKind, Worker, product,
};

// Flags are read by their names in the catalog, which for the sizes are not the ones that `parallel` writes.
const TP: FlagPath = &["tp-size"];
const DP: FlagPath = &["dp-size"];
const EP: FlagPath = &["ep-size"];
pub(super) const PP: FlagPath = &["pp-size"];
const ATTENTION_CP: FlagPath = &["attn-cp-size"];
const MOE_DP: FlagPath = &["moe-dp-size"];
pub(super) const RANKS: &[FlagPath] = &[super::ATTENTION_DP, DP, super::DP_ATTENTION];
const CACHE_TYPE: FlagPath = &["kv-cache-dtype"];
const REDUNDANT_EXPERTS: FlagPath = &["ep-num-redundant-experts"];
pub(super) const PAGE: FlagPath = &["page-size"];
const MODE: FlagPath = &["disaggregation-mode"];
const GRAPH_SIZES: &[FlagPath] =
    &[&["cuda-graph-bs-decode"], &["cuda-graph-bs"], &["cuda-graph-max-bs-decode"], &["cuda-graph-max-bs"]];

const CAP_UNDER_SPECULATION: i64 = 48;

impl EngineChecks for Sglang {
    fn knob(&self, knob: Knob) -> &'static [FlagPath] {
        match knob {
            Knob::Gpus => &[TP, PP, DP, super::DP_ATTENTION, super::ATTENTION_DP],
            Knob::Ranks => RANKS,
            Knob::Method => &[ALGORITHM],
            Knob::Tokens => &[STEPS, DSPARK_BLOCK, DRAFT_TOKENS],
            Knob::Draft => &[DRAFT],
            Knob::Quantization => &[&["quantization"]],
            Knob::CacheType => &[CACHE_TYPE],
            Knob::Offload => &[
                &["cpu-offload-gb"],
                &["offload-group-size"],
                &["kt-weight-path"],
                &["dwdp-size"],
                &["enable-paged-experts"],
            ],
            Knob::States => &[&["max-mamba-cache-size"], &["max-running-requests"]],
            Knob::ConfigOverride => &[&["json-model-override-args"]],
            Knob::CaptureSizes => GRAPH_SIZES,
        }
    }

    fn agreements(&self) -> &'static [Agreement] {
        const REFUSED: &str = "decode cannot use the KV cache that prefill sends";
        &[
            Agreement { flag: PAGE, severity: Error, because: REFUSED, default: None },
            Agreement { flag: CACHE_TYPE, severity: Error, because: REFUSED, default: None },
            Agreement {
                flag: &["disaggregation-transfer-backend"],
                severity: Error,
                because: "the two sides never connect",
                default: Some("mooncake"),
            },
            Agreement {
                flag: &["served-model-name"],
                severity: Warning,
                because: "srtctl gives both sides prefill's name",
                default: None,
            },
        ]
    }

    fn rank_flags(&self) -> Option<RankFlags> {
        Some(RankFlags { switch: super::DP_ATTENTION[0], replicas: DP[0], ranks: super::ATTENTION_DP[0] })
    }

    fn attention_tp(&self, worker: &Worker) -> i64 {
        (worker.layout.tp / product(&[ranks(worker), worker.flags.size(ATTENTION_CP[0])])).max(1)
    }

    fn gpus_per_copy(&self, worker: &Worker) -> i64 {
        product(&[worker.layout.tp, worker.layout.pp])
    }

    fn implied_cap(&self, worker: &Worker) -> Option<i64> {
        worker.speculation.as_ref().map(|_| CAP_UNDER_SPECULATION)
    }

    fn graphs<'w>(&self, worker: &'w Worker) -> Option<Graphs<'w>> {
        let entry = worker.entries(GRAPH_SIZES).next()?;
        let is_off = || ["disable-cuda-graph", "disable-decode-cuda-graph"].iter().any(|flag| worker.flags.is_on(flag));
        Some(Graphs { entry, requests: crate::engine::largest(&entry.node).filter(|_| !is_off())? })
    }

    fn needs_draft(&self, worker: &Worker) -> bool {
        let algorithm = worker.flags.text(ALGORITHM).unwrap_or_default();
        ["EAGLE3", "DFLASH", "STANDALONE"].iter().any(|name| name.eq_ignore_ascii_case(algorithm))
    }

    fn pin<'w>(&self, worker: &'w Worker) -> Option<&'w Entry> {
        worker.variable(ACCEPTED)
    }

    fn check_parallel(&self, worker: &Worker, found: &mut Findings) {
        let (flags, layout) = (&worker.flags, &worker.layout);
        let tp = ("the tensor parallel size", layout.tp);
        let with_tp = |paths| worker.entries(paths).chain(flags.at(TP));
        let (attention_cp, moe_dp) = (flags.size(ATTENTION_CP[0]), flags.size(MOE_DP[0]));
        match attention_cp {
            1 => found.require_multiple(tp, ("the attention DP size", ranks(worker)), with_tp(RANKS)),
            _ => found.require_multiple(
                tp,
                ("attention DP times attention CP", product(&[ranks(worker), attention_cp])),
                with_tp(&[ATTENTION_CP, super::ATTENTION_DP, DP]),
            ),
        }
        found.require_multiple(tp, ("the expert parallel size", layout.ep), with_tp(&[EP]));
        found.require_multiple(tp, ("the MoE DP size", moe_dp), with_tp(&[MOE_DP]));
        found.require_multiple(tp, ("the decode context parallel size", layout.dcp), with_tp(&[&["dcp-size"]]));
        if moe_dp > 1 && layout.pp > 1 {
            let message = "SGLang does not combine MoE DP with pipeline parallelism";
            found.report(worker.always_refused(), worker.entries(&[MOE_DP, PP]), message, "set one of them to 1");
        }
        if moe_dp > 1 && layout.ep > 1 && layout.tp % moe_dp == 0 && product(&[layout.ep, moe_dp]) != layout.tp {
            let message = format!("{moe_dp} MoE DP groups of {} GPUs are not the {} of a stage", layout.ep, layout.tp);
            let help = format!("set the expert parallel size to 1 or {}", layout.tp / moe_dp);
            found.report(worker.always_refused(), with_tp(&[EP, MOE_DP]), message, help);
        }
        if let Some((entry, size)) =
            worker.count(&["moe-dense-tp-size"]).filter(|&(_, size)| size != 1 && size != layout.tp)
        {
            let message = format!("dense layers cannot run at a tensor parallel size of {size}");
            found.report(worker.always_refused(), [entry], message, "set it to 1, or remove it");
        }
        if flags.size(super::ATTENTION_DP[0]) > 1 && flags.size(DP[0]) > 1 {
            let message = "SGLang does not combine attention DP ranks with data parallel replicas";
            found.report(worker.always_refused(), worker.entries(RANKS), message, "keep only `attn-dp-size`");
        }
    }

    fn check_nodes(&self, worker: &Worker, load: &Load, found: &mut Findings) {
        let layout = &worker.layout;
        if layout.dp > 1 && !layout.dp_attention && layout.gpus == load.gpus && load.gpus > load.gpus_per_node {
            let message = "data parallel replicas without DP attention cannot span nodes";
            found.report(
                worker.always_refused(),
                worker.entries(&[DP, TP]),
                message,
                "give each replica a worker of its own",
            );
        }
    }

    fn check_model(&self, worker: &Worker, found: &mut Findings) {
        let Some(model) = worker.model() else { return };
        let Some(routed) = model.count("routed-experts").filter(|experts| *experts > 0) else { return };
        // A size that does not divide the worker is reported as that.
        if worker.layout.tp % worker.layout.ep != 0 {
            return;
        }
        let redundant = worker.flags.integer(REDUNDANT_EXPERTS).unwrap_or(0);
        let name = if redundant == 0 { "the number of experts" } else { "the number of routed and redundant experts" };
        let sizes = || worker.entries(&[EP, TP, ALL_TO_ALL, REDUNDANT_EXPERTS]);
        found.require_multiple(
            (name, routed.saturating_add(redundant)),
            ("the expert parallel size", worker.layout.ep),
            sizes(),
        );
        if let Some(size) = model.count("expert-size") {
            let moe_tp = worker.layout.tp / product(&[worker.layout.ep, worker.flags.size(MOE_DP[0])]);
            found.require_multiple(
                ("an expert's intermediate size", size),
                ("the GPUs that share an expert", moe_tp),
                sizes(),
            );
        }
    }

    fn check_speculation(&self, worker: &Worker, found: &mut Findings) {
        super::speculation::check(worker, found);
    }

    fn check_budget(&self, worker: &Worker, _: &Load, found: &mut Findings) {
        let ranks = ranks(worker);
        let cap = worker.cap(Cap::Batch);
        if let Some((entry, cap)) = cap.filter(|&(_, cap)| cap < ranks) {
            // Later releases raise each rank's share to one.
            let is_raised = worker.setup.release.version().is_some_and(|release| release >= Version::new(0, 5, 23));
            let message = format!("{cap} running requests over {ranks} attention DP ranks leave each rank none");
            let help = format!("the cap covers the whole worker: make it at least {ranks}");
            found.report(
                if is_raised { Warning } else { Error },
                [entry].into_iter().chain(worker.entries(RANKS)),
                message,
                help,
            );
        }
        let chunk = worker.count(&["chunked-prefill-size"]).filter(|_| worker.kind != RoleKind::Decode);
        if let Some(((entry, chunk), (page_entry, page))) = chunk.zip(worker.count(PAGE))
            && chunk / ranks % page != 0
        {
            let message =
                format!("a rank's prefill chunk of {} tokens is not a multiple of the page size {page}", chunk / ranks);
            let help = format!("make the chunk a multiple of {}", product(&[page, ranks]));
            found.report(
                worker.always_refused(),
                [entry, page_entry].into_iter().chain(worker.entries(RANKS)),
                message,
                help,
            );
        }
        super::dispatch::check(worker, found);
    }

    fn check_conflicts(&self, worker: &Worker, found: &mut Findings) {
        let (flags, refused) = (&worker.flags, worker.always_refused());
        let expected = if worker.kind == RoleKind::Agg { "null" } else { worker.name() };
        if let Some(mode) =
            flags.text(MODE).filter(|mode| *mode != expected && ["null", "prefill", "decode"].contains(mode))
        {
            let message = format!("the {} workers would start in `{mode}` mode", worker.name());
            found.report(Error, flags.at(MODE), message, "remove the flag: srtctl passes the role's own mode");
        }
        if let Some(cache) = flags.get("enable-hierarchical-cache") {
            let has_radix_cache = flags.is_on("disaggregation-decode-enable-radix-cache");
            if worker.kind == RoleKind::Decode && !has_radix_cache {
                let message = "the hierarchical cache needs the radix cache, which a decode worker turns off";
                found.report(refused, [cache], message, "add `disaggregation-decode-enable-radix-cache`");
            } else if let Some(off) = flags.get("disable-radix-cache").filter(|_| !has_radix_cache) {
                found.report(
                    refused,
                    [cache, off],
                    "the hierarchical cache needs the radix cache",
                    "remove one of them",
                );
            }
        }
        // At a DP size of 1 the engine turns the LM head's DP off before it looks.
        if worker.layout.dp > 1 && !worker.layout.dp_attention {
            let stated = flags.get("enable-dp-lm-head").map(|head| [head].into_iter().chain(worker.entries(RANKS)));
            let message = "a data parallel LM head needs DP attention";
            found.report(refused, stated.into_iter().flatten(), message, "turn on DP attention, or remove this flag");
        }
    }

    fn check_overridden(&self, worker: &Worker, found: &mut Findings) {
        let flags = &worker.flags;
        let message = "srtctl drops this flag and passes a port of its own";
        found.report(Warning, flags.get("nccl-port"), message, "remove it");
        let lacks_ranks =
            |_: &&Entry| worker.layout.tp > 1 && worker.entries(&[DP, super::ATTENTION_DP]).next().is_none();
        if let Some(switch) = flags.at(super::DP_ATTENTION).filter(lacks_ranks) {
            let message = "SGLang turns DP attention off, since no data parallel size is stated";
            found.report(
                Warning,
                [switch],
                message,
                format!("add `dp-size: {}`, or remove this flag", worker.layout.tp),
            );
        }
        if let Some((_, stated)) = worker.count(EP).filter(|&(_, stated)| stated != worker.layout.ep) {
            let ep = worker.layout.ep;
            let message = format!("the all-to-all backend makes the expert parallel size {ep}, not {stated}");
            found.report(Warning, worker.entries(&[EP, ALL_TO_ALL, TP]), message, format!("write {ep}, or remove it"));
        }
    }

    fn check_pair(&self, prefill: &Worker, decode: &Worker, found: &mut Findings) {
        let (prefill_pp, decode_pp) = (prefill.layout.pp, decode.layout.pp);
        if decode_pp != 1 && decode_pp != prefill_pp {
            let message = format!("decode has {decode_pp} pipeline stages and prefill has {prefill_pp}");
            let stated = decode.flags.at(PP).into_iter().chain(prefill.flags.at(PP));
            found.report(decode.always_refused(), stated, message, "give decode one stage, or as many as prefill");
        }
        if let Some((entry, _)) = decode.count(ATTENTION_CP).filter(|(_, size)| *size > 1) {
            let message = "decode cannot receive a KV cache under attention context parallelism";
            found.report(decode.always_refused(), [entry], message, "set it for prefill only");
        }
        let (sent, received) = (self.attention_tp(prefill), self.attention_tp(decode));
        if sent % received != 0 && received % sent != 0 {
            let message =
                format!("neither attention TP size is a multiple of the other: prefill has {sent}, decode {received}");
            let stated = decode.knob(Knob::Gpus).chain(prefill.knob(Knob::Gpus));
            found.report(Warning, stated, message, "SGLang maps the ranks of one side onto whole groups of the other");
        }
    }
}

/// The attention DP ranks of one replica.
pub(super) fn ranks(worker: &Worker) -> i64 {
    if worker.layout.dp_attention { worker.layout.dp } else { 1 }
}
