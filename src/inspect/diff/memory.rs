//! How the changes move the estimates of memory.

use indexmap::IndexMap;
use serde_json::json;

use crate::engine::RoleKind;
use crate::engine::memory::{Fit, gib, rounded};
use crate::inspect::shape::Shape;

/// A role whose estimate differs, old and new.
#[derive(Clone, Copy)]
pub(super) struct Moved {
    role: RoleKind,
    fits: [Fit; 2],
}

pub(super) fn moved(old: &Shape, new: &Shape) -> Vec<Moved> {
    let before = |kind| old.roles.iter().find(|role| role.kind == kind).map(|role| role.memory);
    let roles =
        new.roles.iter().filter_map(|role| Some(Moved { role: role.kind, fits: [before(role.kind)?, role.memory] }));
    roles.filter(|moved| moved.describe().is_some()).collect()
}

/// Each description with the jobs that have it.
pub(super) fn gathered(all: &[(usize, Moved)]) -> IndexMap<String, Vec<usize>> {
    let mut jobs: IndexMap<String, Vec<usize>> = IndexMap::new();
    for (job, moved) in all {
        jobs.entry(moved.describe().unwrap_or_default()).or_default().push(*job);
    }
    jobs
}

impl Moved {
    /// "decode: KV cache 30.5 → 37.4 GiB, requests that fit 50 → 62". `None` if no figure differs as it is shown.
    fn describe(&self) -> Option<String> {
        let figure = |name: &str, unit: &str, spell: &dyn Fn(Fit) -> Option<String>| {
            let [old, new] = self.fits.map(|fit| spell(fit).unwrap_or_else(|| "unknown".into()));
            (old != new).then(|| format!("{name} {old} → {new}{unit}"))
        };
        let requests = figure("requests that fit", "", &|fit| fit.requests.map(|requests| requests.to_string()));
        let figures = [
            figure("weights", " GiB", &|fit| fit.weights_bytes.map(gib)),
            figure("KV cache", " GiB", &|fit| fit.kv_bytes.map(gib)),
            requests.or_else(|| figure("tokens", "", &|fit| fit.kv_tokens.map(rounded))),
        ];
        let figures: Vec<String> = figures.into_iter().flatten().collect();
        (!figures.is_empty()).then(|| format!("{}: {}", self.role.name(), figures.join(", ")))
    }

    pub(super) fn to_json(self, job: usize) -> serde_json::Value {
        json!({"job": job, "role": self.role.name(), "old": self.fits[0].to_json(), "new": self.fits[1].to_json()})
    }
}
