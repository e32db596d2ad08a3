//! What must follow when a worker starts to speculate, or when its request cap is divided.

use super::{Cap, FlagPath, Flags, Method, Speculative, flags, of};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::{EngineKind, Hardware, Model, Release};
use crate::engine::RoleKind;

/// What an engine needs in a twin, beside the flags of speculation itself.
pub(crate) trait EngineTwin {
    /// The number of drafted tokens that most of its published recipes use.
    fn usual_draft_tokens(&self) -> i64;

    /// Makes the graph sizes follow a request cap that was divided. A full batch then takes `step_tokens`.
    fn follow_cap(&self, _: &mut Adjuster, _divisor: i64, _step_tokens: i64) {}

    /// Makes room for the drafts.
    fn follow_drafts(&self, _: &mut Adjuster, _: Drafting) {}

    /// Whether prefill must run a method too, where the engine's convention leaves it to decode.
    fn prefill_drafts(&self, _: Method) -> bool {
        false
    }

    /// Changes the flags that the engine refuses beside speculation, where only one change can be meant.
    fn mend(&self, _: &mut Adjuster, _: &Speculating) {}

    /// What it does on its own to a worker that speculates and states no request cap, if the user should know.
    fn uncapped_caveat(&self) -> Option<&'static str> {
        None
    }
}

/// A worker that starts to speculate.
pub(crate) struct Speculating<'a> {
    pub(crate) role: RoleKind,
    pub(crate) speculative: &'a Speculative,
    pub(crate) release: Release,
    pub(crate) model: Option<&'a Model>,
    pub(crate) hardware: Option<&'a Hardware>,
}

/// The sizes of a decode or aggregated worker that starts to speculate.
#[derive(Clone, Copy)]
pub(crate) struct Drafting {
    pub(super) role: RoleKind,
    /// The request cap of the baseline.
    pub(super) old_cap: Option<i64>,
    /// The tokens that a full batch takes in one step.
    pub(super) step_tokens: Option<i64>,
}

/// What the user asked for, beside speculation itself.
#[derive(Clone, Default)]
pub(crate) struct Tuning {
    pub(crate) batch_divisor: Option<i64>,
    pub(crate) memory: Option<Value>,
}

/// The value that one flag has in the twin. It may be the baseline's, which source must then keep from moving.
pub(crate) struct Adjustment {
    /// As the role spells it already, if it does.
    pub(crate) flag: Vec<Text>,
    pub(crate) value: Value,
    pub(crate) reason: Reason,
    /// Why it changes, where the user would not expect it.
    pub(crate) note: Option<&'static str>,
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

/// The flags of a worker that depend on its speculation or on the tuning. The error says what is missing.
pub(crate) fn adjust(
    kind: EngineKind,
    map: &Map,
    worker: &Speculating,
    tuning: &Tuning,
) -> Result<Vec<Adjustment>, String> {
    let (engine, role, tokens) = (of(kind), worker.role, worker.speculative.tokens);
    let mut adjuster = Adjuster { flags: Flags::new(kind, map), adjustments: Vec::new() };
    if role == RoleKind::Prefill {
        if engine.prefill_drafts(worker.speculative.method) {
            engine.mend(&mut adjuster, worker);
        }
        return Ok(adjuster.adjustments);
    }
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
        engine.follow_cap(&mut adjuster, divisor, step_tokens);
    }
    engine.follow_drafts(&mut adjuster, Drafting { role, old_cap, step_tokens });
    engine.mend(&mut adjuster, worker);
    Ok(adjuster.adjustments)
}

/// What an engine does on its own when a worker speculates, if the user should know.
pub(crate) fn caveat(kind: EngineKind, map: &Map) -> Option<&'static str> {
    let cap = of(kind).cap_flag(Cap::Batch).and_then(|cap| Flags::new(kind, map).integer(cap));
    if cap.is_none() { of(kind).uncapped_caveat() } else { None }
}

/// Collects the changes to one role's flags.
pub(crate) struct Adjuster<'a> {
    pub(super) flags: Flags<'a>,
    adjustments: Vec<Adjustment>,
}

impl Adjuster<'_> {
    pub(super) fn set(&mut self, path: FlagPath, value: Value, reason: Reason) {
        let mut flag: Vec<Text> = path.iter().copied().map(Text::from).collect();
        if let Some(Entry { key, .. }) = self.flags.at(&path[..1]) {
            flag[0] = key.clone();
        }
        self.adjustments.push(Adjustment { flag, value, reason, note: None });
    }

    /// Sets a flag that the engine demands, and says why.
    pub(super) fn demand(&mut self, path: FlagPath, value: impl Into<Value>, why: &'static str) {
        self.set(path, value.into(), Reason::Fixed);
        self.adjustments.last_mut().into_iter().for_each(|last| last.note = Some(why));
    }

    pub(super) fn divide(&mut self, path: FlagPath, divisor: i64, reason: Reason) -> Option<i64> {
        let divided = (self.flags.integer(path).filter(|old| *old > 0)? / divisor).max(1);
        self.set(path, divided.into(), reason);
        Some(divided)
    }

    /// Keeps the graph sizes up to the largest one divided, which becomes the last.
    pub(super) fn divide_sizes(&mut self, path: FlagPath, divisor: i64) {
        let Some(items) = self.flags.at(path).and_then(|entry| entry.node.as_list()) else {
            self.divide(path, divisor, Reason::Divided);
            return;
        };
        let Some(sizes) = items.iter().map(|item| flags::integer(item)).collect::<Option<Vec<i64>>>() else { return };
        let Some(largest) = sizes.iter().max().map(|largest| (largest / divisor).max(1)) else { return };
        let kept = sizes.into_iter().filter(|size| *size < largest).chain([largest]);
        self.set(path, kept.map(|size| Node::new(size, Span::default())).collect::<Vec<_>>().into(), Reason::Fixed);
    }
}
