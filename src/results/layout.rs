//! The workers behind a result, as far as its file tells them.

use crate::base::value::Text;
use crate::base::wording::counted;
use crate::engine::{self, RoleKind};
use crate::inspect::{Workers, parallel_name};

#[derive(Clone)]
pub(super) struct Layout {
    /// One aggregated pool, or prefill and decode. Empty if only the number of GPUs is known.
    pub(super) pools: Vec<Pool>,
    /// Those that the workers use, and not the whole nodes.
    pub(super) gpus: i64,
}

/// The workers of one role. `None` is a size that the file does not tell.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pool {
    pub(super) kind: RoleKind,
    /// Of all its workers together.
    pub(super) gpus: i64,
    pub(super) workers: Option<i64>,
    pub(super) sizes: Sizes,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Sizes {
    pub(super) tp: Option<i64>,
    pub(super) ep: Option<i64>,
    pub(super) pp: Option<i64>,
    pub(super) dcp: Option<i64>,
    pub(super) pcp: Option<i64>,
    pub(super) dp_attention: Option<bool>,
}

impl Layout {
    pub(super) fn of_pools(pools: Vec<Pool>) -> Self {
        Self { gpus: pools.iter().map(|pool| pool.gpus).fold(0, i64::saturating_add), pools }
    }

    pub(super) fn of_gpus(gpus: i64) -> Self {
        Self { pools: Vec::new(), gpus }
    }

    pub(super) fn of_prefill_and_decode(prefill: i64, decode: i64) -> Self {
        Self::of_pools(vec![Pool::of_gpus(RoleKind::Prefill, prefill), Pool::of_gpus(RoleKind::Decode, decode)])
    }

    pub(super) fn of_one_worker(sizes: Sizes) -> Option<Self> {
        Some(Self::of_pools(vec![Pool { kind: RoleKind::Agg, gpus: sizes.gpus()?, workers: Some(1), sizes }]))
    }

    pub(super) fn of_workers(roles: &[Workers]) -> Self {
        let pool = |role: &Workers| Pool {
            kind: role.kind,
            gpus: role.gpus.saturating_mul(role.count),
            workers: Some(role.count),
            sizes: role.layout.map(Sizes::of_engine).unwrap_or_default(),
        };
        Self::of_pools(roles.iter().filter(|role| role.count > 0).map(pool).collect())
    }

    /// Whether the two agree in all that both tell. A bare number of GPUs tells too little to agree with anything.
    pub(super) fn agrees_with(&self, other: &Layout) -> bool {
        !self.pools.is_empty()
            && self.pools.len() == other.pools.len()
            && self.pools.iter().zip(&other.pools).all(|(own, other)| own.agrees_with(other))
    }

    /// `tp8`, `1p3d tp8/dep8`, or as little as `36 GPUs`.
    pub(super) fn name(&self) -> Text {
        let topology = match self.pools.as_slice() {
            [Pool { workers: Some(count @ 2..), .. }] => Some(format!("agg{count}")),
            [Pool { workers: Some(prefill), .. }, Pool { workers: Some(decode), .. }] => {
                Some(format!("{prefill}p{decode}d"))
            }
            _ => None,
        };
        let mut parallel: Vec<String> = self.pools.iter().filter_map(|pool| pool.sizes.name()).collect();
        parallel.dedup();
        let mut words: Vec<String> = topology.into_iter().collect();
        if !parallel.is_empty() {
            words.push(parallel.join("/"));
        }
        if self.pools.is_empty() || self.pools.iter().any(|pool| pool.implied_gpus() != Some(pool.gpus)) {
            words.push(match self.pools.as_slice() {
                [prefill, decode] => format!("{}+{} GPUs", prefill.gpus, decode.gpus),
                _ => counted(self.gpus, "GPU"),
            });
        }
        words.join(" ").into()
    }
}

impl Pool {
    pub(super) fn of_gpus(kind: RoleKind, gpus: i64) -> Self {
        Self { kind, gpus, workers: None, sizes: Sizes::default() }
    }

    pub(super) fn implied_gpus(&self) -> Option<i64> {
        Some(self.sizes.gpus()?.saturating_mul(self.workers?))
    }

    fn agrees_with(&self, other: &Pool) -> bool {
        let agree = |own: Option<i64>, other: Option<i64>| own.zip(other).is_none_or(|(own, other)| own == other);
        let counts = |pool: &Pool| {
            let Sizes { tp, ep, pp, dcp, pcp, dp_attention } = pool.sizes;
            [pool.workers, tp, ep, pp, dcp, pcp, dp_attention.map(i64::from)]
        };
        // A row copies its master's sizes beside the GPUs that really ran, and some masters state other sizes than run.
        let are_sizes_stated = self.kind != RoleKind::Agg && self.implied_gpus().and(other.implied_gpus()).is_some();
        counts(self).into_iter().zip(counts(other)).all(|(own, other)| agree(own, other))
            && (self.gpus == other.gpus || are_sizes_stated)
    }
}

impl Sizes {
    fn of_engine(layout: engine::Layout) -> Self {
        let [tp, ep, pp, dcp, pcp] = [layout.tp, layout.ep, layout.pp, layout.dcp, layout.pcp].map(Some);
        Self { tp, ep, pp, dcp, pcp, dp_attention: Some(layout.dp_attention) }
    }

    /// Of one worker. Experts and decode contexts are spread over these same GPUs.
    fn gpus(&self) -> Option<i64> {
        Some(self.tp?.saturating_mul(self.pp.unwrap_or(1)).saturating_mul(self.pcp.unwrap_or(1)))
    }

    fn name(&self) -> Option<String> {
        let [ep, pp, dcp, pcp] = [self.ep, self.pp, self.dcp, self.pcp].map(|size| size.unwrap_or(1));
        let dp_attention = self.dp_attention == Some(true);
        let Some(tp) = self.tp else {
            return self.ep.map(|ep| format!("ep{ep}{}", if dp_attention { "+dpa" } else { "" }));
        };
        Some(parallel_name(engine::Layout { tp, ep, dp: 1, pp, dcp, pcp, dp_attention, gpus: self.gpus()? }))
    }
}
