//! What the rules ask of SGLang, and the sizes that must divide each other. Its other demands are in catalog/demands.

use super::{ACCEPTED, ALGORITHM, ALL_TO_ALL, DRAFT, DRAFT_TOKENS, DSPARK_BLOCK, STEPS, Sglang};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::Entry;
use crate::engine::{Agreement, EngineChecks, Findings, FlagPath, Graphs, Knob, Load, RankFlags, Worker, product};

// Flags are read by their names in the catalog, which for the sizes are not the ones that `parallel` writes.
const TP: FlagPath = &["tp-size"];
const DP: FlagPath = &["dp-size"];
const EP: FlagPath = &["ep-size"];
const PP: FlagPath = &["pp-size"];
const ATTENTION_CP: FlagPath = &["attn-cp-size"];
const MOE_DP: FlagPath = &["moe-dp-size"];
const RANKS: &[FlagPath] = &[super::ATTENTION_DP, DP, super::DP_ATTENTION];
const CACHE_TYPE: FlagPath = &["kv-cache-dtype"];
const REDUNDANT_EXPERTS: FlagPath = &["ep-num-redundant-experts"];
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

    fn check_pair(&self, prefill: &Worker, decode: &Worker, found: &mut Findings) {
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
