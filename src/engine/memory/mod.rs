//! An estimate of what one GPU of a worker holds. It is for sizing: `docs/memory.md` gives its errors and its limits.

mod cache;
mod fit;
mod terms;
mod weights;

pub(super) use cache::{CacheLayout, ReservedStates, Windows, generation};
pub(crate) use fit::{Fit, gib, rounded};
pub(crate) use terms::{OUTSIDE, Term};
pub(super) use weights::Split;

use self::cache::CacheSizes;
use super::{Cap, Knob, RoleKind, Worker};
use crate::base::value::Value;
use crate::catalog::{ByPart, CacheKind, Checkpoint, Fitted, Format, Hints};

pub(crate) const GIB: f64 = (1_u64 << 30) as f64;

pub(crate) trait EngineMemory {
    /// How this worker shares out a GPU of `total` bytes. `None` if that is not known.
    fn budget(&self, _: &Worker, _: &Checkpoint, _total: f64) -> Option<Budget> {
        None
    }
}

/// What an engine's flags and defaults say about memory.
pub(crate) struct Budget {
    pub(super) split: Split,
    /// The memory fraction, as stated or by default.
    pub(super) fraction: f64,
    /// The most that it can be, where its default is only estimated.
    pub(super) largest_fraction: f64,
    pub(super) fraction_of: FractionOf,
    /// What the engine takes whatever the model, in GiB.
    pub(super) overhead: &'static [Fitted],
    /// The tokens of a full step on all ranks, if the engine keeps their activations out of the pool.
    pub(super) batched_tokens: f64,
    pub(super) cache: CacheLayout,
    /// `None` if states come out of the pool as requests need them.
    pub(super) states: Option<ReservedStates>,
    /// The pool's size, if a flag states it.
    pub(super) stated_bytes: Option<f64>,
    pub(super) most_bytes: Option<f64>,
    pub(super) most_tokens: Option<f64>,
    /// Why the pool cannot be estimated, if that is so.
    pub(super) unknown_pool: Option<&'static str>,
}

/// What the memory fraction is a fraction of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FractionOf {
    Gpu,
    /// What is free before the weights are loaded.
    FreeAtStart,
    /// What is free at the peak of a step.
    FreeAtPeak,
}

/// Sizes are in bytes, for one GPU.
pub(crate) struct Memory {
    budget: Budget,
    total: f64,
    parts: ByPart,
    mtp: f64,
    activations: f64,
    sizes: CacheSizes,
    ranks: f64,
    /// The tokens of one request in a decode step, each of which needs a state.
    step_tokens: f64,
    pool: Pool,
    pub(crate) weights: f64,
}

#[derive(Clone, Copy)]
struct Pool {
    /// What is left for the pool and the states. It may be negative.
    room: f64,
    states: f64,
    /// The requests of one rank that have a state.
    state_slots: f64,
    bytes: f64,
}

pub(super) fn estimate(worker: &Worker) -> Option<Memory> {
    let checkpoint = worker.model()?.checkpoint.as_deref()?;
    let total = worker.setup.hardware.as_ref()?.usable_memory()?;
    if offloads_weights(worker) || !worker.has_readable_sizes() {
        return None;
    }
    let budget = worker.engine.budget(worker, checkpoint, total)?;
    let parts = budget.split.parts(&checkpoint.shape, &checkpoint.storage.widths);
    let mtp = if uses_own_draft(worker) { budget.split.mtp(checkpoint) } else { 0.0 };
    let weights = (parts.sum() + mtp) * (1.0 + Fitted::WeightsMargin.value());
    let activations = budget.batched_tokens * checkpoint.shape.hidden_size as f64 * Fitted::ActivationBytes.value();
    let sizes = budget.cache.sizes(&checkpoint.shape, &budget.split, worker.speculation.as_ref());
    let pool = budget.pool(total, budget.overhead_bytes(), weights + activations, &sizes);
    let (ranks, step_tokens) = (worker.layout.dp as f64, worker.step_tokens() as f64);
    Some(Memory { budget, total, parts, mtp, activations, sizes, ranks, step_tokens, pool, weights })
}

/// Why a worker has no estimate, if it has none.
pub(crate) fn why_unknown(worker: &Worker) -> &'static str {
    match (worker.model(), &worker.setup.hardware) {
        (None, _) => "the model is unknown, or a flag changes its shape; a site file can declare it with its `config`",
        (Some(model), _) if model.checkpoint.is_none() => "the model's shape is unknown; state its `config`",
        (_, hardware) if hardware.as_ref().and_then(|it| it.usable_memory()).is_none() => {
            "the GPU's size is unknown; a `hardware` declaration can state its `memory`"
        }
        _ if offloads_weights(worker) => "the worker offloads weights",
        _ if !worker.has_readable_sizes() => "a parallel size is not a positive integer",
        _ => "only SGLang, vLLM and TensorRT-LLM are estimated",
    }
}

/// Whether a flag keeps weights somewhere else than on the worker's GPUs.
pub(crate) fn offloads_weights(worker: &Worker) -> bool {
    worker.knob(Knob::Offload).any(|entry| entry.node.as_f64() != Some(0.0))
}

fn uses_own_draft(worker: &Worker) -> bool {
    worker.speculation.as_ref().is_some_and(|speculation| speculation.method == super::Method::Mtp)
}

/// The memory fraction that a worker states, if it is one.
pub(super) fn stated_fraction(worker: &Worker) -> Option<f64> {
    decimal(worker, worker.engine.cap_flag(Cap::Memory)?).filter(|fraction| *fraction <= 1.0)
}

/// A flag's value, if it is a positive number.
pub(super) fn decimal(worker: &Worker, flag: super::FlagPath) -> Option<f64> {
    super::number(&worker.flags.at(flag)?.node)?.as_f64().filter(|number| *number > 0.0 && number.is_finite())
}

/// A positive size, which may end in `k`, `m` or `g` for powers of 1000, or in their capitals for powers of 1024.
pub(super) fn scaled_size(worker: &Worker, flag: super::FlagPath) -> Option<f64> {
    let suffixed = || {
        let Value::Str(text) = &worker.flags.at(flag)?.node.value else { return None };
        let units = [('k', 1e3), ('m', 1e6), ('g', 1e9), ('K', 1024.0), ('M', GIB / 1024.0), ('G', GIB)];
        units.iter().find_map(|(unit, scale)| Some(text.strip_suffix(*unit)?.parse::<f64>().ok()? * scale))
    };
    decimal(worker, flag).or_else(suffixed).filter(|size| *size > 0.0 && size.is_finite())
}

impl Budget {
    fn overhead_bytes(&self) -> f64 {
        self.overhead.iter().map(|constant| constant.value() * GIB).sum()
    }

    /// What is left of a GPU for the pool and the states, after the overhead and what is `taken` with the model.
    fn room(&self, total: f64, fraction: f64, overhead: f64, taken: f64) -> f64 {
        match self.fraction_of {
            FractionOf::Gpu => fraction * total - overhead - taken,
            FractionOf::FreeAtStart => fraction * (total - overhead) - taken,
            FractionOf::FreeAtPeak => fraction * (total - overhead - taken),
        }
    }

    fn pool(&self, total: f64, overhead: f64, taken: f64, sizes: &CacheSizes) -> Pool {
        let room = self.stated_bytes.unwrap_or_else(|| self.room(total, self.fraction, overhead, taken));
        let (states, state_slots) = match self.states {
            Some(states) if sizes.state > 0.0 => states.reserve(room, sizes.state),
            _ => (0.0, f64::INFINITY),
        };
        let most = [self.most_bytes, self.most_tokens.map(|tokens| tokens * sizes.token())];
        let bytes = most.into_iter().flatten().fold((room - states).max(0.0), f64::min);
        Pool { room, states, state_slots, bytes }
    }
}

impl Memory {
    /// Why there is no figure for the pool, if there is none.
    pub(crate) fn unknown_pool(&self) -> Option<&'static str> {
        let is_taken_by_activations =
            self.pool.room <= 0.0 && self.pool_after(self.budget.overhead_bytes(), self.weights).room > 0.0;
        let reason = "the estimate of a full step's activations leaves no pool, and that estimate is often too high";
        self.budget.unknown_pool.or(is_taken_by_activations.then_some(reason))
    }

    pub(crate) fn kv_bytes(&self) -> Option<f64> {
        self.unknown_pool().is_none().then_some(self.pool.bytes)
    }

    /// The tokens that the pool of one rank holds.
    pub(crate) fn kv_tokens(&self) -> Option<i64> {
        let token = Some(self.sizes.token()).filter(|bytes| *bytes > 0.0)?;
        Some((self.kv_bytes()? / token + 1e-6) as i64)
    }

    /// The bytes that one token takes on one GPU.
    pub(crate) fn token_bytes(&self) -> Option<f64> {
        self.budget.unknown_pool.is_none().then(|| self.sizes.token())
    }

    /// The bytes of the state that a request holds on one GPU, whatever its length.
    pub(crate) fn state_bytes(&self) -> f64 {
        self.sizes.state
    }

    /// The requests of a length that the worker holds at once, whatever its cap.
    pub(crate) fn requests(&self, length: i64) -> Option<i64> {
        self.unknown_pool().is_none().then(|| self.requests_in(self.pool, length))
    }

    /// The same with no fitted term, which a rule can rely on.
    pub(crate) fn most_requests(&self, length: i64) -> Option<i64> {
        self.budget
            .unknown_pool
            .is_none()
            .then(|| self.requests_in(self.pool_after(0.0, self.counted_weights()), length))
    }

    /// The same as [`Memory::requests`], if the cap were chosen to fit. It differs where states follow the cap.
    pub(crate) fn largest_cap(&self, length: i64) -> Option<i64> {
        let Some(ReservedStates::Counted { states, requests }) = self.budget.states else {
            return self.requests(length);
        };
        let states_of_one = if requests.is_finite() { states / requests.max(1.0) } else { 1.0 };
        let each = self.sizes.request(length.max(1) as f64) + states_of_one * self.sizes.state;
        self.kv_bytes().map(|_| (self.ranks * (self.pool.room.max(0.0) / each).floor()) as i64)
    }

    /// Whether the estimate leaves anything for the pool, even if its size is not known.
    pub(crate) fn has_room(&self) -> bool {
        self.pool.room > 0.0
    }

    fn pool_after(&self, overhead: f64, taken: f64) -> Pool {
        self.budget.pool(self.total, overhead, taken, &self.sizes)
    }

    fn requests_in(&self, pool: Pool, length: i64) -> i64 {
        let state = if self.budget.states.is_none() { self.sizes.state * self.step_tokens } else { 0.0 };
        let each = self.sizes.request(length.max(1) as f64) + state;
        (self.ranks * (pool.bytes / each + 1e-6).min(pool.state_slots).floor()) as i64
    }

    /// The weights without the fitted margin.
    pub(crate) fn counted_weights(&self) -> f64 {
        self.parts.sum() + self.mtp
    }

    /// What the weights may take at most, as estimated.
    pub(crate) fn room_for_weights(&self) -> f64 {
        let Budget { fraction, fraction_of, stated_bytes, .. } = self.budget;
        let fraction = if fraction_of == FractionOf::FreeAtPeak || stated_bytes.is_some() { 1.0 } else { fraction };
        self.budget.room(self.total, fraction, self.budget.overhead_bytes(), 0.0)
    }

    /// What the weights may take at most, with no fitted term.
    pub(crate) fn ceiling(&self) -> f64 {
        let is_fraction_unused =
            self.budget.fraction_of == FractionOf::FreeAtPeak || self.budget.stated_bytes.is_some();
        self.total * if is_fraction_unused { 1.0 } else { self.budget.largest_fraction }
    }

    /// The bytes that the engine sets aside for states, with the most that can be left for them.
    pub(crate) fn reserved_states(&self) -> (f64, f64) {
        (self.pool.states, self.ceiling() - self.parts.sum())
    }

    /// The share of the GPU that the engine may use.
    pub(crate) fn fraction(&self) -> f64 {
        self.budget.fraction
    }
}

/// The least that a worker's weights can take on one GPU, and the format that it assumes for them.
pub(crate) fn least_weights(worker: &Worker) -> Option<(f64, Format)> {
    let (model, hints): (_, Hints) =
        (worker.model()?, super::served::hints(worker.engine, &worker.flags, &worker.setup));
    let (Some(memory), Some(checkpoint)) = (worker.memory(), model.checkpoint.as_deref()) else {
        let (params, narrowest) = (model.count("params")? as f64, model.narrowest_format(hints));
        let gpus = worker.engine.gpus_per_copy(worker).max(1) as f64;
        return Some((params * narrowest.bytes() / gpus, narrowest));
    };
    if model.certain_checkpoint(hints).is_some() {
        return Some((memory.parts.sum(), checkpoint.storage.format));
    }
    let narrowest = model.narrowest_format(hints);
    let widths = ByPart::from_fn(|part| checkpoint.storage.widths[part].min(narrowest.bytes()));
    Some((memory.budget.split.parts(&checkpoint.shape, &widths).sum(), narrowest))
}

/// The tokens that a request of a workload holds in a worker at its longest.
pub(crate) fn request_length(worker: &Worker, (isl, osl): (i64, i64)) -> i64 {
    if worker.kind == RoleKind::Prefill { isl } else { isl.saturating_add(osl) }
}

/// What makes an estimate less sure than the measured errors say, each as a sentence without its full stop.
pub(crate) fn caveats(worker: &Worker) -> Vec<&'static str> {
    let (Some(memory), Some(checkpoint)) = (worker.memory(), worker.model().and_then(|it| it.checkpoint.as_deref()))
    else {
        return Vec::new();
    };
    let (shape, budget) = (&checkpoint.shape, &memory.budget);
    let has_windows = shape.caches.iter().any(|cache| cache.kind == CacheKind::Heads && cache.tokens > 0);
    let has_draft_model =
        worker.speculation.as_ref().is_some_and(|it| it.method != super::Method::Ngram) && memory.mtp == 0.0;
    let caveats = [
        (checkpoint.is_assumed, "the widths are assumed, since this checkpoint's own config is not at hand"),
        (has_draft_model, "the weights of the draft model are not counted"),
        (
            shape.has(CacheKind::Compressed) && worker.layout.ep < worker.layout.tp,
            "some backends pad these experts when GPUs share each, and then the weights take a quarter to a half more",
        ),
        (
            budget.batched_tokens > 0.0 && worker.layout.dp_attention,
            "the activations of DP ranks are unvalidated, and often less than this",
        ),
        (
            has_windows && matches!(budget.cache.windows, Windows::Share(_)),
            "the share of the pool that goes to windowed layers is unvalidated",
        ),
        (
            memory.sizes.state > 0.0 && budget.states.is_none(),
            "the states are unvalidated on this engine, which may pad them",
        ),
        (budget.cache.context_split > 1.0, "context parallelism is unvalidated"),
    ];
    caveats.into_iter().filter(|(holds, _)| *holds).map(|(_, caveat)| caveat).collect()
}
