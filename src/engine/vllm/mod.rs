//! vLLM: its spelling of the typed settings, and what its flags mean.

mod checks;
mod dotted;
mod memory;
mod transfer;

use super::command;
use super::inferencex::{EngineRows, RowFlag};
use super::twin::{Adjuster, Drafting, EngineTwin, Reason};
use super::{
    Cap, Command, Engine, FlagPath, Flags, Images, Layout, Method, Parallel, Settings, Speculative, Syntax, Word,
    product,
};
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::{EngineKind, Release};
use crate::engine::RoleKind;

pub(super) struct Vllm;

const TP: FlagPath = &["tensor-parallel-size"];
const DP: FlagPath = &["data-parallel-size"];
const PP: FlagPath = &["pipeline-parallel-size"];
const DCP: FlagPath = &["decode-context-parallel-size"];
const PCP: FlagPath = &["prefill-context-parallel-size"];
const EXPERT_PARALLEL: FlagPath = &["enable-expert-parallel"];

const SPECULATION: &str = "speculative-config";
/// Each key of the JSON, with the flag that is short for it.
const METHOD: [FlagPath; 2] = [&[SPECULATION, "method"], &["spec-method"]];
const DRAFT: [FlagPath; 2] = [&[SPECULATION, "model"], &["spec-model"]];
const TOKENS: [FlagPath; 2] = [&[SPECULATION, "num_speculative_tokens"], &["spec-tokens"]];
const SAMPLING: FlagPath = &[SPECULATION, "rejection_sample_method"];
const ACCEPTED: FlagPath = &[SPECULATION, "synthetic_acceptance_length"];

fn either<'f>(flags: &'f Flags, spellings: [FlagPath; 2]) -> Option<&'f Entry> {
    spellings.into_iter().find_map(|path| flags.at(path))
}

impl Engine for Vllm {
    fn kind(&self) -> EngineKind {
        EngineKind::Vllm
    }

    fn title(&self) -> &'static str {
        "vLLM"
    }

    fn images(&self) -> Images {
        Images { repositories: &["vllm-openai", "vllm-openai-rocm", "vllm-runtime"], makers_marks: &["vllm-openai"] }
    }

    fn syntax(&self) -> Syntax {
        Syntax::Dotted
    }

    fn respell_for_srtctl(&self, flags: &mut Map) {
        dotted::join(flags);
    }

    fn cap_flag(&self, cap: Cap) -> Option<FlagPath> {
        Some(match cap {
            Cap::Batch => &["max-num-seqs"],
            Cap::Memory => &["gpu-memory-utilization"],
            Cap::Context => &["max-model-len"],
        })
    }

    fn parallel_slots(&self) -> &'static [FlagPath] {
        &[TP, DP, PP, DCP, EXPERT_PARALLEL]
    }

    fn write_parallel(&self, parallel: &Parallel, _: Release) -> Result<Settings, String> {
        let (tp, dp) = match parallel.dp_attention {
            Some(true) => {
                let ranks = parallel.dp.unwrap_or(parallel.tp);
                if parallel.tp.checked_rem(ranks) != Some(0) {
                    return Err(format!("{} GPUs cannot be split into {ranks} attention DP ranks", parallel.tp));
                }
                (parallel.tp / ranks, Some(ranks))
            }
            _ => (parallel.tp, parallel.dp),
        };
        let width = product(&[tp, dp.unwrap_or(1)]);
        if let Some(ep) = parallel.ep.filter(|&ep| ep != 1 && ep != width) {
            return Err(format!(
                "vLLM spreads experts over all {width} GPUs of a stage, so `ep` is 1 or {width}, not {ep}"
            ));
        }
        let mut settings = Settings::default();
        settings.flag(TP, Some(tp));
        settings.flag(DP, dp);
        settings.flag(PP, parallel.pp);
        settings.flag(DCP, parallel.dcp);
        settings.flag(EXPERT_PARALLEL, parallel.ep.is_some_and(|ep| ep > 1).then_some(true));
        Ok(settings)
    }

    fn speculative_slots(&self) -> &'static [FlagPath] {
        &[&[SPECULATION], METHOD[1], DRAFT[1], TOKENS[1]]
    }

    fn speculative_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn write_speculative(
        &self,
        speculative: &Speculative,
        _: RoleKind,
        _: bool,
        release: Release,
    ) -> Result<Settings, String> {
        super::require_method(self, speculative.method, release)?;
        if speculative.topk.is_some_and(|topk| topk != 1) {
            return Err("vLLM drafts one token at each step, so it takes no `topk`".into());
        }
        let mut settings = Settings::default();
        settings.flag(METHOD[0], Some(speculative.method.name()));
        settings.flag(DRAFT[0], speculative.draft.clone());
        settings.flag(TOKENS[0], Some(speculative.tokens));
        Ok(settings)
    }

    fn pin_acceptance(&self, length: &Node, flags: &mut Map, env: &mut Map) {
        if self.speculation(flags, env).is_none() {
            return;
        }
        let key = flags.iter().map(|entry| &entry.key).find(|key| self.slot(key).name == SPECULATION);
        let key = key.cloned().unwrap_or(SPECULATION.into());
        let text = flags.get(&key).and_then(|node| Some(Node::parse_json(node.as_str()?, node.span)));
        let pin = |config: &mut Map| {
            config.set(SAMPLING[1], Node::derived("synthetic", length.span));
            config.set(ACCEPTED[1], Node::derived(length.value.clone(), length.span));
        };
        match (text, flags.get_mut(&key)) {
            (Some(Ok(Node { value: Value::Map(mut config), .. })), Some(node)) => {
                pin(&mut config);
                *node = Node::derived(Value::Map(config).to_json().as_str(), node.span);
            }
            // Text that is no JSON object has its own finding.
            (Some(_), _) => {}
            (None, _) => pin(flags.section(&key, length.span)),
        }
    }

    fn layout_inputs(&self) -> &'static [&'static str] {
        const { &[TP[0], DP[0], PP[0], DCP[0], PCP[0], EXPERT_PARALLEL[0]] }
    }

    fn speculation_inputs(&self) -> &'static [&'static str] {
        const { &[SPECULATION, METHOD[1][0], DRAFT[1][0], TOKENS[1][0]] }
    }

    fn read_layout(&self, flags: &Flags) -> Layout {
        let [tp, dp, pp, dcp, pcp] = [TP, DP, PP, DCP, PCP].map(|path| flags.size(path[0]));
        Layout {
            tp: product(&[tp, dp]),
            ep: if flags.is_on(EXPERT_PARALLEL[0]) { product(&[tp, dp, pcp]) } else { 1 },
            dp,
            pp,
            dcp,
            pcp,
            dp_attention: dp > 1,
            gpus: product(&[tp, dp, pp, pcp]),
        }
    }

    fn read_speculation(&self, flags: &Flags, _: &Map) -> Option<Speculative> {
        let [method, draft, tokens] = [METHOD, DRAFT, TOKENS].map(|spellings| either(flags, spellings));
        method.or(draft).or(tokens)?;
        let draft = draft.and_then(|entry| entry.node.as_str());
        let method = match method.and_then(|entry| entry.node.as_str()) {
            Some(name) if name.ends_with("mtp") => Method::Mtp,
            Some("ngram_gpu" | "suffix") => Method::Ngram,
            Some(name) => Method::ALL.into_iter().find(|method| method.name() == name).unwrap_or(Method::Eagle),
            // Without a method, the engine goes by the draft model.
            None => draft.map_or(Method::Mtp, |_| Method::Eagle),
        };
        let is_pinned = flags.text(SAMPLING) == Some("synthetic");
        Some(Speculative {
            method,
            tokens: tokens.and_then(|entry| super::flags::integer(&entry.node)).unwrap_or(1),
            draft: draft.map(Into::into),
            topk: None,
            acceptance: flags.at(ACCEPTED).filter(|_| is_pinned).and_then(|entry| super::number(&entry.node)),
        })
    }

    fn running_requests(&self, cap: i64, layout: &Layout) -> i64 {
        cap.saturating_mul(layout.dp)
    }

    fn command(&self, flags: &Map, _: Release) -> Option<Command> {
        let mut rows = vec![vec![Word::ModelPath]];
        rows.extend(command::address(&Flags::new(self.kind(), flags)));
        rows.extend(command::rows(self.kind(), flags, &["model", "served-model-name", "host", "port", "connector"]));
        Some(Command { program: &["vllm", "serve"], rows, config: None, client_backend: "vllm" })
    }
}

impl EngineRows for Vllm {
    fn offloading_flags(&self) -> &'static [(FlagPath, &'static str)] {
        const TRANSFER: FlagPath = &["kv-transfer-config"];
        &[(&["kv-offloading-size"], ""), (TRANSFER, "Offload"), (TRANSFER, "LMCache"), (TRANSFER, "MooncakeStore")]
    }

    fn row_flags(&self, _: &Map, layout: Layout) -> Vec<RowFlag> {
        let dp = if layout.dp_attention { layout.dp } else { 1 };
        vec![
            RowFlag::optional(TP, layout.tp / dp.max(1)),
            RowFlag::optional(DP, dp),
            RowFlag::optional(EXPERT_PARALLEL, layout.ep > 1),
            RowFlag::optional(DCP, layout.dcp),
        ]
    }

    /// A row does not say how the GPUs are split between tensor and data parallelism.
    fn settle_row(&self, flags: &Map, row: Layout) -> Layout {
        match flags.get(DP[0]).and_then(|node| node.as_int()) {
            Some(dp @ 2..) if row.tp % dp == 0 => Layout { dp, ..row },
            _ => row,
        }
    }
}

impl EngineTwin for Vllm {
    fn usual_draft_tokens(&self) -> i64 {
        2
    }

    fn follow_drafts(&self, adjuster: &mut Adjuster, drafting: Drafting) {
        const BUDGET: FlagPath = &["max-num-batched-tokens"];
        if let Some((budget, needed)) = adjuster.flags.integer(BUDGET).zip(drafting.step_tokens)
            && budget < needed
        {
            adjuster.set(BUDGET, needed.into(), Reason::TokensOfBatch);
        }
    }

    /// vLLM counts a graph's tokens, drafts included, and refuses a largest size that differs from a stated list.
    fn follow_cap(&self, adjuster: &mut Adjuster, divisor: i64, step_tokens: i64) {
        const LARGEST: FlagPath = &["max-cudagraph-capture-size"];
        const LISTS: [FlagPath; 2] = [&["cudagraph-capture-sizes"], &["compilation-config", "cudagraph_capture_sizes"]];
        let (Some(old), None) = (adjuster.flags.integer(LARGEST), either(&adjuster.flags, LISTS)) else { return };
        match old / divisor {
            divided if divided >= step_tokens => adjuster.set(LARGEST, divided.into(), Reason::Divided),
            _ if step_tokens < old => adjuster.set(LARGEST, step_tokens.into(), Reason::TokensOfBatch),
            _ => {}
        }
    }
}
