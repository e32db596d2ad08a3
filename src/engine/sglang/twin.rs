//! What must follow when an SGLang worker starts to speculate.

use super::Sglang;
use crate::base::version::Version;
use crate::catalog::Notes;
use crate::engine::twin::{Adjuster, EngineTwin, Reason, Speculating};
use crate::engine::{Engine, FlagPath, Method, RoleKind};

const DECODE_CACHE: FlagPath = &["disaggregation-decode-enable-radix-cache"];
const LM_HEAD: FlagPath = &["enable-dp-lm-head"];
const NO_CACHE: FlagPath = &["disable-radix-cache"];
const STATE_STRATEGY: FlagPath = &["mamba-scheduler-strategy"];

/// From this release on, decode keeps its radix cache beside every method but n-grams.
const CACHES_DRAFTS: Version = Version::new(1, 0, 1);
/// These releases stop if a hybrid model speculates with a radix cache and the default strategy for its states.
const NEEDS_STATE_BUFFER: std::ops::Range<Version> = Version::new(0, 5, 10)..Version::new(0, 5, 14);

impl EngineTwin for Sglang {
    fn usual_draft_tokens(&self) -> i64 {
        2
    }

    fn follow_cap(&self, adjuster: &mut Adjuster, divisor: i64, _: i64) {
        adjuster.divide(&["cuda-graph-max-bs"], divisor, Reason::Divided);
        adjuster.divide(&["cuda-graph-max-bs-decode"], divisor, Reason::Divided);
        adjuster.divide_sizes(&["cuda-graph-bs"], divisor);
        adjuster.divide_sizes(&["cuda-graph-bs-decode"], divisor);
    }

    /// With these methods, decode reads the draft's KV cache as prefill wrote it.
    fn prefill_drafts(&self, method: Method) -> bool {
        matches!(method, Method::Dspark | Method::Dflash)
    }

    fn mend(&self, adjuster: &mut Adjuster, worker: &Speculating) {
        let method = worker.speculative.method;
        let Some(version) = worker.release.version().or(Notes::of(self.kind()).assumed_release()) else { return };
        let has_ranks = self.read_layout(&adjuster.flags).dp_attention;
        if self.prefill_drafts(method) && has_ranks && !adjuster.flags.is_on(LM_HEAD[0]) {
            adjuster.set(LM_HEAD, true.into(), Reason::Fixed);
        }
        // Offloading is built on the radix cache, so a worker that offloads has no twin without one.
        let may_drop_cache = !adjuster.flags.is_on("enable-hierarchical-cache");
        let refuses_cache = version < CACHES_DRAFTS || method == Method::Ngram;
        if worker.role == RoleKind::Decode && adjuster.flags.is_on(DECODE_CACHE[0]) && refuses_cache && may_drop_cache {
            adjuster.demand(DECODE_CACHE, false, "loses its radix cache, which SGLang refuses beside speculation");
        }
        if worker.role != RoleKind::Decode && NEEDS_STATE_BUFFER.contains(&version) {
            mend_states(adjuster, worker, may_drop_cache);
        }
    }

    fn uncapped_caveat(&self) -> Option<&'static str> {
        Some("with speculation and no `max-running-requests`, SGLang runs only 48 requests at once")
    }
}

/// Lets a hybrid model keep its radix cache, or turns the cache off where the model cannot.
fn mend_states(adjuster: &mut Adjuster, worker: &Speculating, may_drop_cache: bool) {
    // On ROCm the engine turns the cache off by itself.
    let is_amd = worker.hardware.and_then(|hardware| hardware.get("vendor")?.as_str()) == Some("amd");
    let has_buffer = adjuster.flags.text(STATE_STRATEGY).is_some_and(|name| name.starts_with("extra_buffer"));
    if is_amd || has_buffer || adjuster.flags.is_on(NO_CACHE[0]) {
        return;
    }
    match worker.model.and_then(|model| model.get("attention")?.as_str()) {
        Some("hybrid_linear_gqa") => {
            let why = "keeps a second state for each request, without which SGLang refuses its radix cache";
            adjuster.demand(STATE_STRATEGY, "extra_buffer", why);
        }
        Some("hybrid_mamba_gqa") if may_drop_cache => {
            adjuster.demand(NO_CACHE, true, "loses its radix cache, which SGLang refuses beside speculation");
        }
        _ => {}
    }
}
