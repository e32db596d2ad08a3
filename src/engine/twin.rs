//! What must follow when a worker starts to speculate, or when its request cap is divided.

use super::{Cap, FlagPath, Flags, flags, of};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::EngineKind;
use crate::engine::RoleKind;

const SGLANG_GRAPH_BATCH: [FlagPath; 2] = [&["cuda-graph-max-bs"], &["cuda-graph-max-bs-decode"]];
const SGLANG_GRAPH_SIZES: [FlagPath; 2] = [&["cuda-graph-bs"], &["cuda-graph-bs-decode"]];
const VLLM_GRAPH_TOKENS: FlagPath = &["max-cudagraph-capture-size"];
const VLLM_GRAPH_SIZES: [FlagPath; 2] =
    [&["cudagraph-capture-sizes"], &["compilation-config", "cudagraph_capture_sizes"]];
const TRTLLM_GRAPH_BATCH: FlagPath = &["cuda_graph_config", "max_batch_size"];
const TRTLLM_GRAPH_SIZES: FlagPath = &["cuda_graph_config", "batch_sizes"];
const TRTLLM_TOKEN_BUDGET: FlagPath = &["max_num_tokens"];
const TRTLLM_SPLIT_LM_HEAD: FlagPath = &["enable_lm_head_tp_in_adp"];

/// What the user asked for, beside speculation itself.
#[derive(Clone, Default)]
pub(crate) struct Tuning {
    pub(crate) batch_divisor: Option<i64>,
    pub(crate) memory: Option<Value>,
}

/// A new value for one flag.
pub(crate) struct Adjustment {
    /// As the role spells it already, if it does.
    pub(crate) flag: Vec<Text>,
    pub(crate) value: Value,
    pub(crate) reason: Reason,
}

/// How a value comes about, so that source can state the rule and not one result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    Batch,
    Memory,
    /// The old value, divided as the cap is.
    Divided,
    /// One token for each request, and one for each of its drafts.
    TokensOfBatch,
    Fixed,
}

/// The flags of a decode or aggregated worker that change when it drafts `tokens`. The error says what is missing.
pub(crate) fn adjust(
    kind: EngineKind,
    role: RoleKind,
    map: &Map,
    tokens: i64,
    tuning: &Tuning,
) -> Result<Vec<Adjustment>, String> {
    let engine = of(kind);
    let mut adjuster = Adjuster { flags: Flags::new(kind, map), adjustments: Vec::new() };
    let (Some(cap_flag), Some(memory_flag)) = (engine.cap_flag(Cap::Batch), engine.cap_flag(Cap::Memory)) else {
        return Ok(Vec::new());
    };
    let old_cap = adjuster.flags.integer(cap_flag);
    let divisor = tuning.batch_divisor.filter(|divisor| *divisor > 1);
    if divisor.is_some() && old_cap.is_none() {
        return Err(format!("{} states no `{}` to divide", role.name(), cap_flag.join(".")));
    }
    if let Some(memory) = &tuning.memory {
        adjuster.set(memory_flag, memory.clone(), Reason::Memory);
    }
    let cap = divisor.and_then(|divisor| adjuster.divide(cap_flag, divisor, Reason::Batch)).or(old_cap);
    let step_tokens = cap.map(|cap| cap.saturating_mul(tokens.saturating_add(1)));

    if let (Some(divisor), Some(step_tokens)) = (divisor, step_tokens) {
        adjuster.follow_cap(kind, divisor, step_tokens);
    }
    if kind == EngineKind::Trtllm {
        // An aggregated worker's budget is for prefill too, so it may grow but never shrink.
        let is_only_for_batch = |budget: i64| role == RoleKind::Decode && Some(budget) == old_cap;
        let budget = adjuster.flags.integer(TRTLLM_TOKEN_BUDGET);
        if let Some(needed) =
            step_tokens.filter(|needed| budget.is_some_and(|it| it < *needed || is_only_for_batch(it)))
        {
            adjuster.set(TRTLLM_TOKEN_BUDGET, needed.into(), Reason::TokensOfBatch);
        }
        if role == RoleKind::Decode && engine.read_layout(&adjuster.flags).dp_attention {
            adjuster.set(TRTLLM_SPLIT_LM_HEAD, true.into(), Reason::Fixed);
        }
    }
    Ok(adjuster.adjustments)
}

/// What an engine does on its own when a worker speculates, if the user should know.
pub(crate) fn caveat(kind: EngineKind, map: &Map) -> Option<&'static str> {
    (kind == EngineKind::Sglang
        && of(kind).cap_flag(Cap::Batch).and_then(|cap| Flags::new(kind, map).integer(cap)).is_none())
    .then_some("with speculation and no `max-running-requests`, SGLang runs only 48 requests at once")
}

struct Adjuster<'a> {
    flags: Flags<'a>,
    adjustments: Vec<Adjustment>,
}

impl Adjuster<'_> {
    fn set(&mut self, path: FlagPath, value: Value, reason: Reason) {
        if self.flags.at(path).is_some_and(|entry| entry.node.value == value) {
            return;
        }
        let mut flag: Vec<Text> = path.iter().copied().map(Text::from).collect();
        if let Some(Entry { key, .. }) = self.flags.at(&path[..1]) {
            flag[0] = key.clone();
        }
        self.adjustments.push(Adjustment { flag, value, reason });
    }

    fn divide(&mut self, path: FlagPath, divisor: i64, reason: Reason) -> Option<i64> {
        let divided = (self.flags.integer(path).filter(|old| *old > 0)? / divisor).max(1);
        self.set(path, divided.into(), reason);
        Some(divided)
    }

    /// Keeps the graph sizes up to the largest one divided, which becomes the last.
    fn divide_sizes(&mut self, path: FlagPath, divisor: i64) {
        let Some(items) = self.flags.at(path).and_then(|entry| entry.node.as_list()) else {
            self.divide(path, divisor, Reason::Divided);
            return;
        };
        let Some(sizes) = items.iter().map(|item| flags::integer(item)).collect::<Option<Vec<i64>>>() else { return };
        let Some(largest) = sizes.iter().max().map(|largest| (largest / divisor).max(1)) else { return };
        let kept = sizes.into_iter().filter(|size| *size < largest).chain([largest]);
        self.set(path, kept.map(|size| Node::new(size, Span::default())).collect::<Vec<_>>().into(), Reason::Fixed);
    }

    fn follow_cap(&mut self, kind: EngineKind, divisor: i64, step_tokens: i64) {
        let (largest, lists): (&[FlagPath], &[FlagPath]) = match kind {
            EngineKind::Sglang => (&SGLANG_GRAPH_BATCH, &SGLANG_GRAPH_SIZES),
            EngineKind::Trtllm => (&[TRTLLM_GRAPH_BATCH], &[TRTLLM_GRAPH_SIZES]),
            EngineKind::Vllm | EngineKind::Mocker => (&[], &[]),
        };
        for path in largest {
            self.divide(path, divisor, Reason::Divided);
        }
        lists.iter().for_each(|path| self.divide_sizes(path, divisor));

        // vLLM counts a graph's tokens, drafts included, and refuses a largest size that differs from a stated list.
        let lists_sizes = VLLM_GRAPH_SIZES.iter().any(|path| self.flags.at(path).is_some());
        if let Some(old) = self.flags.integer(VLLM_GRAPH_TOKENS).filter(|_| kind == EngineKind::Vllm && !lists_sizes) {
            match old / divisor {
                divided if divided >= step_tokens => self.set(VLLM_GRAPH_TOKENS, divided.into(), Reason::Divided),
                _ if step_tokens < old => self.set(VLLM_GRAPH_TOKENS, step_tokens.into(), Reason::TokensOfBatch),
                _ => {}
            }
        }
    }
}
