//! TensorRT-LLM, whose flags are the keys of a config file.

mod checks;
mod memory;

use super::command::{self, option};
use super::inferencex::{EngineRows, RowFlag};
use super::twin::{Adjuster, Drafting, EngineTwin, Reason};
use super::{
    Cap, Command, Engine, FlagPath, Flags, Images, Layout, Method, Parallel, Settings, Speculative, Syntax, Word,
    product,
};
use crate::base::value::{Map, Node, Text, Value};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Release};
use crate::engine::RoleKind;

pub(super) struct Trtllm;

const TP: FlagPath = &["tensor_parallel_size"];
const EP: FlagPath = &["moe_expert_parallel_size"];
const PP: FlagPath = &["pipeline_parallel_size"];
const CP: FlagPath = &["context_parallel_size"];
const ATTENTION_DP: FlagPath = &["enable_attention_dp"];
const MOE_TP: FlagPath = &["moe_tensor_parallel_size"];

const SPECULATION: &str = "speculative_config";
const DECODING: FlagPath = &[SPECULATION, "decoding_type"];
const DRAFT: FlagPath = &[SPECULATION, "speculative_model"];
const OLDER_DRAFT: FlagPath = &[SPECULATION, "speculative_model_dir"];
const TOKENS: FlagPath = &[SPECULATION, "max_draft_len"];
const MTP_LAYERS: FlagPath = &[SPECULATION, "num_nextn_predict_layers"];
const TREE: FlagPath = &[SPECULATION, "use_dynamic_tree"];
const TOPK: FlagPath = &[SPECULATION, "dynamic_tree_max_topK"];
/// From this release on, MTP counts its tokens as the other methods do.
const MTP_TAKES_DRAFT_LEN: Version = Version::new(1, 3, 0).candidate(18);

/// Counts the accepted drafts, which is one less than the accepted length.
const ACCEPTED: &str = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS";

/// The keys that `trtllm-serve` takes as options, with their names there.
const OPTIONS: &[(&str, &str)] = &[
    ("trust_remote_code", "--trust_remote_code"),
    ("backend", "--backend"),
    ("max_batch_size", "--max_batch_size"),
    ("max_seq_len", "--max_seq_len"),
    ("max_num_tokens", "--max_num_tokens"),
    (TP[0], "--tp_size"),
    (EP[0], "--ep_size"),
    (PP[0], "--pp_size"),
];

impl Engine for Trtllm {
    fn kind(&self) -> EngineKind {
        EngineKind::Trtllm
    }

    fn title(&self) -> &'static str {
        "TensorRT-LLM"
    }

    fn images(&self) -> Images {
        Images { repositories: &["tensorrtllm-runtime", "tensorrt-llm/release"], makers_marks: &["tensorrt-llm"] }
    }

    fn syntax(&self) -> Syntax {
        Syntax::ConfigFile
    }

    fn cap_flag(&self, cap: Cap) -> Option<FlagPath> {
        Some(match cap {
            Cap::Batch => &["max_batch_size"],
            Cap::Memory => &["kv_cache_config", "free_gpu_memory_fraction"],
            Cap::Context => &["max_seq_len"],
        })
    }

    fn parallel_slots(&self) -> &'static [FlagPath] {
        &[TP, EP, PP, ATTENTION_DP]
    }

    fn write_parallel(&self, parallel: &Parallel, _: Release) -> Result<Settings, String> {
        let ranks = if parallel.dp_attention == Some(true) { parallel.tp } else { 1 };
        if let Some(dp) = parallel.dp.filter(|&dp| dp != ranks) {
            return Err(format!(
                "TensorRT-LLM has one rank for each GPU with DP attention and one without, so `dp` is {ranks}, not {dp}"
            ));
        }
        if parallel.dcp.is_some_and(|dcp| dcp != 1) {
            return Err(
                "TensorRT-LLM has no `dcp`; its `context_parallel_size` adds GPUs, and is set in `flags`".into()
            );
        }
        let mut settings = Settings::default();
        settings.flag(TP, Some(parallel.tp));
        settings.flag(EP, parallel.ep);
        settings.flag(PP, parallel.pp);
        settings.flag(ATTENTION_DP, parallel.dp_attention);
        Ok(settings)
    }

    fn speculative_slots(&self) -> &'static [FlagPath] {
        &[&[SPECULATION]]
    }

    fn speculative_variables(&self) -> &'static [&'static str] {
        &[ACCEPTED]
    }

    fn write_speculative(
        &self,
        speculative: &Speculative,
        _: RoleKind,
        _: bool,
        release: Release,
    ) -> Result<Settings, String> {
        super::require_method(self, speculative.method, release)?;
        let decoding = match speculative.method {
            Method::Eagle => return Err("TensorRT-LLM runs only EAGLE3 drafts: write `eagle3`".into()),
            Method::Mtp => "MTP",
            Method::Eagle3 => "Eagle3",
            Method::Dspark => "DSpark",
            Method::Dflash => "DFlash",
            Method::Ngram => "NGram",
        };
        let is_older = release.version().is_none_or(|version| version < MTP_TAKES_DRAFT_LEN);
        let tokens = if speculative.method == Method::Mtp && is_older { MTP_LAYERS } else { TOKENS };
        let topk = speculative.topk.filter(|&topk| topk != 1);
        let mut settings = Settings::default();
        settings.flag(DECODING, Some(decoding));
        settings.flag(tokens, Some(speculative.tokens));
        settings.flag(DRAFT, speculative.draft.clone());
        settings.flag(TREE, topk.map(|_| true));
        settings.flag(TOPK, topk);
        Ok(settings)
    }

    fn pin_acceptance(&self, length: &Node, flags: &mut Map, env: &mut Map) {
        if let (Some(_), Some(drafts)) = (self.speculation(flags, env), add(length, -1)) {
            env.set(ACCEPTED, Node::derived(drafts.to_text(), length.span));
        }
    }

    fn layout_inputs(&self) -> &'static [&'static str] {
        const { &[TP[0], EP[0], PP[0], CP[0], ATTENTION_DP[0], MOE_TP[0]] }
    }

    fn speculation_inputs(&self) -> &'static [&'static str] {
        &[SPECULATION]
    }

    fn read_layout(&self, flags: &Flags) -> Layout {
        let [tp, pp, cp] = [TP, PP, CP].map(|path| flags.size(path[0]));
        let dp_attention = flags.is_on(ATTENTION_DP[0]);
        let stated = |path| flags.integer(path).filter(|size| *size > 0);
        let derived = || stated(MOE_TP).map(|moe_tp| (product(&[tp, cp]) / moe_tp).max(1));
        Layout {
            tp,
            ep: stated(EP).or_else(derived).unwrap_or(1),
            dp: if dp_attention { tp } else { 1 },
            pp,
            dcp: 1,
            pcp: cp,
            dp_attention,
            gpus: product(&[tp, pp, cp]),
        }
    }

    fn read_speculation(&self, flags: &Flags, env: &Map) -> Option<Speculative> {
        let method = match flags.text(DECODING)? {
            "MTP" => Method::Mtp,
            "Eagle" | "Eagle3" => Method::Eagle3,
            "DSpark" => Method::Dspark,
            "DFlash" => Method::Dflash,
            "NGram" | "SA" | "AUTO" => Method::Ngram,
            _ => Method::Eagle,
        };
        let accepted = env.get(ACCEPTED).and_then(|node| super::number(node));
        Some(Speculative {
            method,
            tokens: flags.integer(TOKENS).or_else(|| flags.integer(MTP_LAYERS)).unwrap_or(1),
            draft: flags.text(DRAFT).or_else(|| flags.text(OLDER_DRAFT)).map(Into::into),
            topk: flags.integer(TOPK).filter(|topk| *topk != 1),
            // Zero, the engine's default, pins nothing.
            acceptance: accepted.filter(|drafts| drafts.as_f64() != Some(0.0)).and_then(|drafts| add(&drafts, 1)),
        })
    }

    fn running_requests(&self, cap: i64, layout: &Layout) -> i64 {
        product(&[cap, layout.pp, layout.dp])
    }

    fn command(&self, flags: &Map, _: Release) -> Option<Command> {
        let mut config = flags.clone();
        let mut rows = vec![vec![Word::ModelPath], option("--port", Word::Port)];
        rows.extend(OPTIONS.iter().filter_map(|(key, name)| command::row(name, &config.remove(key)?.node)));
        rows.extend((!config.is_empty()).then(|| option("--extra_llm_api_options", Word::ConfigFile)));
        Some(Command {
            program: &["mpirun", "-n", "1", "--oversubscribe", "--allow-run-as-root", "trtllm-serve"],
            rows,
            config: Some(config).filter(|config| !config.is_empty()),
            client_backend: "openai",
        })
    }
}

/// Adds to a number's whole part and keeps its other digits, where floats would turn 2.78 - 1 into 1.7799999999999998.
fn add(number: &Value, step: i64) -> Option<Value> {
    let digits = number.to_text();
    match digits.split_once('.') {
        Some((whole, fraction)) => {
            let whole = whole.parse::<u32>().ok().map(|whole| i64::from(whole) + step).filter(|whole| *whole >= 0)?;
            Some(Value::Decimal(Text::from(format!("{whole}.{fraction}"))))
        }
        None => number.as_int()?.checked_add(step).map(Value::Int),
    }
}

impl EngineRows for Trtllm {
    fn transfer_flag(&self) -> Option<FlagPath> {
        Some(&["cache_transceiver_config", "backend"])
    }

    fn offloading_flags(&self) -> &'static [(FlagPath, &'static str)] {
        &[(&["kv_cache_config", "host_cache_size"], "")]
    }

    fn row_flags(&self, _: &Map, layout: Layout) -> Vec<RowFlag> {
        vec![
            RowFlag::required(TP, layout.tp),
            RowFlag::required(EP, layout.ep),
            RowFlag::optional(ATTENTION_DP, layout.dp_attention),
        ]
    }

    fn framework(&self, _: bool) -> Option<&'static str> {
        Some("trt")
    }
}

impl EngineTwin for Trtllm {
    fn usual_draft_tokens(&self) -> i64 {
        3
    }

    fn follow_cap(&self, adjuster: &mut Adjuster, divisor: i64, _: i64) {
        adjuster.divide(&["cuda_graph_config", "max_batch_size"], divisor, Reason::Divided);
        adjuster.divide_sizes(&["cuda_graph_config", "batch_sizes"], divisor);
    }

    fn follow_drafts(&self, adjuster: &mut Adjuster, Drafting { role, old_cap, step_tokens }: Drafting) {
        const BUDGET: FlagPath = &["max_num_tokens"];
        // An aggregated worker's budget is for prefill too, so it may grow but never shrink.
        if let (Some(budget), Some(needed)) = (adjuster.flags.integer(BUDGET), step_tokens)
            && (budget < needed || role == RoleKind::Decode && Some(budget) == old_cap)
        {
            adjuster.set(BUDGET, needed.into(), Reason::TokensOfBatch);
        }
        if role == RoleKind::Decode && self.read_layout(&adjuster.flags).dp_attention {
            adjuster.set(&["enable_lm_head_tp_in_adp"], true.into(), Reason::Fixed);
        }
    }
}
