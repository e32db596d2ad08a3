//! What limits the requests that a job's decode or aggregated workers run at once.

use super::measurement::Place;
use crate::base::source::{Sources, Span};
use crate::engine::memory::Fit;
use crate::engine::{Cap, integer};
use crate::srt::Job;

#[derive(Clone, Default)]
pub(super) struct Capacity {
    pub(super) cap: Option<Bound>,
    /// An estimate of the requests whose KV cache fits in memory.
    pub(super) pool: Option<Bound>,
}

#[derive(Clone)]
pub(super) struct Bound {
    /// Of all workers together.
    pub(super) requests: i64,
    /// What sets it, such as "`max-running-requests` is 16".
    pub(super) cause: String,
    pub(super) place: Place,
}

impl Capacity {
    pub(super) fn of(job: &Job, sources: &Sources) -> Self {
        let Some((role, worker)) = job.running_workers().find(|(_, worker)| worker.generates()) else {
            return Self::default();
        };
        let bound = |each: i64, cause: String, span: Span| Bound {
            requests: each.saturating_mul(role.worker_count()),
            cause,
            place: Place::of(sources.file(span.file), span.start),
        };
        let running = |cap| worker.engine.running_requests(cap, &worker.layout);
        let cap = match (worker.cap(Cap::Batch), worker.engine.implied_cap(worker)) {
            (Some((entry, cap)), _) => Some(bound(running(cap), format!("`{}` is {cap}", entry.key), entry.node.span)),
            (None, Some(cap)) => Some(bound(running(cap), format!("the engine's default is {cap}"), worker.span)),
            (None, None) => None,
        };
        let fit = Fit::of(worker, job.lengths());
        let pool = fit.requests.zip(fit.kv_tokens).map(|(requests, tokens)| {
            // A flag that states the pool's very size has decided it, and else the memory fraction has.
            let mut flags = worker.flags.iter().map(|stated| stated.entry);
            let size = flags.find(|entry| integer(&entry.node) == Some(tokens));
            match size.or(worker.engine.cap_flag(Cap::Memory).and_then(|path| worker.flags.at(path))) {
                Some(entry) => bound(requests, format!("`{}` is {}", entry.key, entry.node.to_text()), entry.node.span),
                None => bound(requests, "no flag sets its size".into(), worker.span),
            }
        });
        Self { cap, pool }
    }
}
