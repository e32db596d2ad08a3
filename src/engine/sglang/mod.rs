//! SGLang: its spelling of the typed settings, and what its flags mean.

mod checks;
mod memory;
mod twin;

use super::command::{self, option};
use super::inferencex::{EngineRows, RowFlag, other_spelling};
use super::{
    Cap, Command, Engine, FlagPath, Flags, Images, Layout, Method, Parallel, Settings, Speculative, Syntax, Word,
    product,
};
use crate::base::value::{Map, Node, Value};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Notes, Release};
use crate::engine::RoleKind;

pub(super) struct Sglang;

const TP: FlagPath = &["tensor-parallel-size"];
const DP: FlagPath = &["data-parallel-size"];
const EP: FlagPath = &["expert-parallel-size"];
const PP: FlagPath = &["pipeline-parallel-size"];
const DCP: FlagPath = &["decode-context-parallel-size"];
const DP_ATTENTION: FlagPath = &["enable-dp-attention"];
const ATTENTION_DP: FlagPath = &["attn-dp-size"];
const ALL_TO_ALL: FlagPath = &["moe-a2a-backend"];
const WEIGHT_DP: FlagPath = &["dwdp-size"];
/// The names that releases have given to context parallel prefill.
const PREFILL_CP: [&str; 4] = [
    "enable-prefill-cp",
    "enable-prefill-context-parallel",
    "enable-dsa-prefill-context-parallel",
    "enable-nsa-prefill-context-parallel",
];

const ALGORITHM: FlagPath = &["speculative-algorithm"];
const DRAFT: FlagPath = &["speculative-draft-model-path"];
const STEPS: FlagPath = &["speculative-num-steps"];
const TOPK: FlagPath = &["speculative-eagle-topk"];
const DRAFT_TOKENS: FlagPath = &["speculative-num-draft-tokens"];
const DSPARK_BLOCK: FlagPath = &["speculative-dspark-block-size"];
const DFLASH_BLOCK: FlagPath = &["speculative-dflash-block-size"];
const NGRAM_BREADTH: FlagPath = &["speculative-ngram-max-bfs-breadth"];
/// With this flag the algorithm only names the hidden states to return, and nothing is drafted.
const CAPTURE: FlagPath = &["enable-return-aux-hidden-states"];

const OVERLAP: &str = "SGLANG_ENABLE_SPEC_V2";
/// From this release on, speculation always overlaps with scheduling and the variable is gone.
const ALWAYS_OVERLAPS: Version = Version::new(0, 5, 14);
const ACCEPTED: &str = "SGLANG_SIMULATE_ACC_LEN";
const ACCEPTANCE_METHOD: &str = "SGLANG_SIMULATE_ACC_METHOD";
const ACCEPTANCE_TOKENS: &str = "SGLANG_SIMULATE_ACC_TOKEN_MODE";

/// The steps that the engine picks when none are stated.
const DEFAULT_STEPS: i64 = 3;

impl Sglang {
    /// Whether the release that typed settings are spelt for has a flag.
    fn has(&self, flag: FlagPath, release: Release) -> bool {
        let version = release.version().or(Notes::of(self.kind()).assumed_release());
        let window =
            self.catalog().window(version.map_or(release, |version| Release::Exact(version, Default::default())));
        // Between two catalogued releases, the later one decides, since it is what the flags are moving to.
        let later = crate::catalog::Window { from: window.to, ..window };
        self.catalog().flags.get(flag[0]).is_some_and(|flag| flag.life.meets(later))
    }
}

impl Engine for Sglang {
    fn kind(&self) -> EngineKind {
        EngineKind::Sglang
    }

    fn title(&self) -> &'static str {
        "SGLang"
    }

    fn images(&self) -> Images {
        Images {
            repositories: &["sglang", "sglang-rocm", "sglang-runtime"],
            makers_marks: &["sglang:", "sglang+", "sglang-rocm:"],
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax::Dashed
    }

    fn cap_flag(&self, cap: Cap) -> Option<FlagPath> {
        Some(match cap {
            Cap::Batch => &["max-running-requests"],
            Cap::Memory => &["mem-fraction-static"],
            Cap::Context => &["context-length"],
        })
    }

    fn parallel_slots(&self) -> &'static [FlagPath] {
        &[TP, DP, ATTENTION_DP, EP, PP, DCP, DP_ATTENTION]
    }

    fn write_parallel(&self, parallel: &Parallel, release: Release) -> Result<Settings, String> {
        // A nightly may have dropped the switch already, and is sure to have its successor.
        let has_successor = matches!(release, Release::Nightly(..)) && self.has(ATTENTION_DP, release);
        let has_switch = self.has(DP_ATTENTION, release) && !has_successor;
        let mut settings = Settings::default();
        if parallel.dp_attention == Some(true) && release == Release::Unknown {
            settings.caveat = Some("DP attention is written as `enable-dp-attention`, which SGLang 1.0 refuses");
        }
        settings.flag(TP, Some(parallel.tp));
        match parallel.dp_attention {
            Some(true) => {
                settings.flag(if has_switch { DP } else { ATTENTION_DP }, Some(parallel.dp.unwrap_or(parallel.tp)))
            }
            _ => settings.flag(DP, parallel.dp),
        }
        settings.flag(EP, parallel.ep);
        settings.flag(PP, parallel.pp);
        match (parallel.dcp, release) {
            (Some(1), Release::Exact(..)) if !self.has(DCP, release) => {}
            (Some(_), Release::Exact(version, _)) if !self.has(DCP, release) => {
                return Err(format!("SGLang {version} has no decode context parallelism"));
            }
            (dcp, _) => settings.flag(DCP, dcp),
        }
        settings.flag(DP_ATTENTION, parallel.dp_attention.filter(|_| has_switch));
        Ok(settings)
    }

    fn speculative_slots(&self) -> &'static [FlagPath] {
        &[ALGORITHM, DRAFT, STEPS, TOPK, DRAFT_TOKENS, DSPARK_BLOCK, NGRAM_BREADTH]
    }

    fn speculative_variables(&self) -> &'static [&'static str] {
        &[OVERLAP, ACCEPTED, ACCEPTANCE_METHOD, ACCEPTANCE_TOKENS]
    }

    fn write_speculative(
        &self,
        speculative: &Speculative,
        role: RoleKind,
        by_convention: bool,
        release: Release,
    ) -> Result<Settings, String> {
        let Speculative { method, tokens, .. } = *speculative;
        super::require_method(self, method, release)?;
        let is_eagle = matches!(method, Method::Mtp | Method::Eagle | Method::Eagle3);
        let topk = speculative.topk.unwrap_or(1);
        if topk != 1 && !is_eagle {
            return Err(format!("SGLang's `{}` takes no `topk`", method.name()));
        }
        let mut settings = Settings::default();
        if let Release::Exact(version, _) | Release::AtLeast(version, _) = release
            && is_eagle
            && topk == 1
            && version < ALWAYS_OVERLAPS
        {
            settings.env.push((OVERLAP, "1".into()));
        }
        if by_convention && role == RoleKind::Prefill {
            return Ok(settings);
        }
        let algorithm = match method {
            Method::Mtp | Method::Eagle => "EAGLE",
            Method::Eagle3 => "EAGLE3",
            Method::Dspark => "DSPARK",
            Method::Dflash => "DFLASH",
            Method::Ngram => "NGRAM",
        };
        settings.flag(ALGORITHM, Some(algorithm));
        settings.flag(DRAFT, speculative.draft.clone());
        settings.flag(STEPS, is_eagle.then_some(tokens));
        settings.flag(TOPK, is_eagle.then_some(topk));
        match method {
            Method::Dspark => settings.flag(DSPARK_BLOCK, Some(tokens)),
            // A tree keeps `topk` drafts of each step, as on TensorRT-LLM.
            _ => settings.flag(DRAFT_TOKENS, Some(product(&[tokens, topk]).saturating_add(1))),
        }
        // The engine's own breadth makes a tree, which most attention backends cannot verify.
        settings.flag(NGRAM_BREADTH, (method == Method::Ngram).then_some(1_i64));
        Ok(settings)
    }

    fn pin_acceptance(&self, length: &Node, flags: &mut Map, env: &mut Map) {
        if self.speculation(flags, env).is_some() {
            env.set(ACCEPTED, Node::derived(length.to_text(), length.span));
            env.set(ACCEPTANCE_METHOD, Node::derived("match-expected", length.span));
            env.set(ACCEPTANCE_TOKENS, Node::derived("real-draft-token", length.span));
        }
    }

    fn layout_inputs(&self) -> &'static [&'static str] {
        const {
            &[
                TP[0],
                DP[0],
                EP[0],
                PP[0],
                DCP[0],
                DP_ATTENTION[0],
                ATTENTION_DP[0],
                ALL_TO_ALL[0],
                WEIGHT_DP[0],
                PREFILL_CP[0],
                PREFILL_CP[1],
                PREFILL_CP[2],
                PREFILL_CP[3],
            ]
        }
    }

    fn speculation_inputs(&self) -> &'static [&'static str] {
        const INPUTS: &[&str] =
            &[ALGORITHM[0], DRAFT[0], STEPS[0], TOPK[0], DRAFT_TOKENS[0], DSPARK_BLOCK[0], DFLASH_BLOCK[0], CAPTURE[0]];
        INPUTS
    }

    fn read_layout(&self, flags: &Flags) -> Layout {
        let [tp, dp, pp, weight_dp] = ["tp-size", "dp-size", "pp-size", WEIGHT_DP[0]].map(|name| flags.size(name));
        let attention_dp = if weight_dp > 1 { weight_dp } else { flags.size(ATTENTION_DP[0]) };
        let turns_ranks_on = || flags.is_on(DP_ATTENTION[0]) || PREFILL_CP.iter().any(|flag| flags.is_on(flag));
        let dp_attention = attention_dp > 1 || dp > 1 && turns_ranks_on();
        // Every all-to-all backend spreads the experts over the whole worker, whatever `ep-size` says.
        let spreads_experts = weight_dp > 1 || flags.text(ALL_TO_ALL).is_some_and(|backend| backend != "none");
        Layout {
            tp,
            ep: if spreads_experts { tp } else { flags.size("ep-size") },
            dp: if attention_dp > 1 { attention_dp } else { dp },
            pp,
            dcp: flags.size("dcp-size"),
            pcp: 1,
            dp_attention,
            gpus: product(&[tp, pp, if dp_attention { 1 } else { dp }]),
        }
    }

    fn read_speculation(&self, flags: &Flags, env: &Map) -> Option<Speculative> {
        let draft = flags.text(DRAFT);
        let method = match crate::base::value::Text::from(flags.text(ALGORITHM)?).to_ascii_uppercase().as_str() {
            "NONE" | "" => return None,
            _ if flags.is_on(CAPTURE[0]) => return None,
            "EAGLE" if draft.is_none() => Method::Mtp,
            "NEXTN" | "FROZEN_KV_MTP" => Method::Mtp,
            "EAGLE3" => Method::Eagle3,
            "DSPARK" => Method::Dspark,
            "DFLASH" => Method::Dflash,
            "NGRAM" => Method::Ngram,
            _ => Method::Eagle,
        };
        let drafted = |window: FlagPath| Some(flags.integer(window)?.saturating_sub(1));
        let tokens = match method {
            Method::Dspark => flags.integer(DSPARK_BLOCK).or_else(|| drafted(DRAFT_TOKENS)),
            Method::Dflash => drafted(DRAFT_TOKENS).or_else(|| drafted(DFLASH_BLOCK)),
            Method::Ngram => drafted(DRAFT_TOKENS),
            // Algorithms that have no method here, such as UNO, may state only the tokens.
            Method::Eagle => flags.integer(STEPS).or_else(|| drafted(DRAFT_TOKENS)),
            _ => flags.integer(STEPS),
        };
        Some(Speculative {
            method,
            tokens: tokens.unwrap_or(DEFAULT_STEPS),
            draft: draft.map(Into::into),
            topk: flags.integer(TOPK).filter(|topk| *topk != 1),
            // The engine's default, -1, means that nothing is pinned.
            acceptance: env.get(ACCEPTED).and_then(|node| super::number(node)).filter(is_positive),
        })
    }

    fn running_requests(&self, cap: i64, layout: &Layout) -> i64 {
        if layout.dp_attention { cap - cap % layout.dp } else { cap.saturating_mul(layout.dp) }
    }

    fn command(&self, flags: &Map, _: Release) -> Option<Command> {
        let mut rows = vec![option("--model-path", Word::ModelPath)];
        rows.extend(command::address(&Flags::new(self.kind(), flags)));
        rows.extend(command::rows(self.kind(), flags, &["model-path", "served-model-name", "host", "port"]));
        Some(Command {
            program: &["python3", "-m", "sglang.launch_server"],
            rows,
            config: None,
            client_backend: "vllm",
        })
    }
}

fn is_positive(number: &Value) -> bool {
    number.as_f64().is_some_and(|number| number > 0.0)
}

impl EngineRows for Sglang {
    fn row_flags(&self, flags: &Map, layout: Layout) -> Vec<RowFlag> {
        let tp = RowFlag::required(TP, layout.tp);
        let ep = RowFlag::optional(&["expert-parallel-size", "ep-size"], layout.ep).overruled();
        let ranks = if layout.dp_attention { layout.tp } else { 1 };
        // SGLang refuses the older pair of flags beside this one.
        if other_spelling(self.kind(), flags, ATTENTION_DP[0]).is_some() {
            return vec![tp, RowFlag::optional(ATTENTION_DP, ranks), ep];
        }
        vec![tp, RowFlag::optional(DP, ranks), ep, RowFlag::optional(DP_ATTENTION, layout.dp_attention)]
    }

    fn transfer_flag(&self) -> Option<FlagPath> {
        Some(&["disaggregation-transfer-backend"])
    }

    fn offloading_flags(&self) -> &'static [(FlagPath, &'static str)] {
        &[(&["enable-hierarchical-cache"], ""), (&["enable-lmcache"], "")]
    }
}
