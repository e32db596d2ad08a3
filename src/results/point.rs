//! A result on its curve, with what is wrong with it.

use std::sync::Arc;

use super::capacity::{Bound, Capacity};
use super::frontier::Position;
use super::join::{Change, Link};
use super::listed::Listed;
use super::measurement::Measurement;
use crate::base::value::Text;

/// A repeat of a point moves it by less than this factor nine times in ten.
pub(super) const NOISE: f64 = 1.05;
/// Of published rows, 99% have from 0.90 to 1.02 of the throughput that Little's law gives. A run whose requests all
/// have their full length has a ninth more.
const CONSISTENT: std::ops::RangeInclusive<f64> = 0.75..=1.25;
/// InferenceX fails a run in which more of the requests fail.
const TOLERATED_FAILURES: f64 = 0.05;
/// Below its capacity a job spends a twentieth of a request's time before the first token.
const QUEUEING_SHARE: f64 = 0.25;
/// Throughput that grows more slowly than this power of the concurrency, a tenth for a doubling, has stopped growing.
const STALLED_GROWTH: f64 = 0.14;
/// Past its capacity a job decodes 0.97 of that in the median, so a bound this near is the one that holds.
const NEAR_BOUND: f64 = 0.8;

pub(super) struct Point {
    pub(super) result: Measurement,
    /// The layout's name. No other layout of the curve has it.
    pub(super) layout: Text,
    /// The layout's place among those of the curve.
    pub(super) layout_index: usize,
    pub(super) is_on_frontier: bool,
    /// It is on the frontier of throughput against end-to-end latency.
    pub(super) counts_for_review: bool,
    /// The index of a sound point that is better on both axes by more than the noise.
    pub(super) dominated_by: Option<usize>,
    pub(super) queue: Option<Queue>,
}

pub(super) struct Queue {
    /// The index of the point of less concurrency that gives as much, if one was measured.
    pub(super) no_better_than: Option<usize>,
    /// The requests that decode at once.
    pub(super) decoding: f64,
}

impl Point {
    pub(super) fn conc(&self) -> i64 {
        self.result.figures.conc
    }

    pub(super) fn position(&self) -> Position {
        (self.result.figures.tokens_per_user, self.result.tokens_per_gpu)
    }

    /// "tp8 at 64"
    pub(super) fn name(&self) -> String {
        format!("{} at {}", self.layout, self.conc())
    }

    pub(super) fn listed(&self) -> Option<&Arc<Listed>> {
        if let Some(Link::One(listed, _)) = &self.result.link { Some(listed) } else { None }
    }

    pub(super) fn change(&self) -> Option<&Change> {
        if let Some(Link::One(_, change)) = &self.result.link { change.as_ref() } else { None }
    }

    /// Whether the same servers gave both points, as far as their files tell.
    pub(super) fn has_servers_of(&self, other: &Point) -> bool {
        self.layout_index == other.layout_index && self.result.run == other.result.run
    }

    /// Its throughput as a share of what its latency implies, if the two contradict each other.
    pub(super) fn contradiction(&self) -> Option<f64> {
        self.result.share_of_expected_throughput().filter(|share| !CONSISTENT.contains(share))
    }

    /// Whether its figures can be relied on to judge other points.
    pub(super) fn is_sound(&self) -> bool {
        let has_failed =
            self.result.figures.requests.is_some_and(|it| it.failed as f64 > TOLERATED_FAILURES * it.sent as f64);
        !has_failed && self.contradiction().is_none()
    }

    pub(super) fn waits(&self) -> bool {
        self.result.waiting_share().is_some_and(|share| share >= QUEUEING_SHARE)
    }

    /// That of the listed job, whose lines can be edited, unless the job that ran had other values.
    pub(super) fn capacity(&self) -> Option<&Capacity> {
        let listed = self.listed().filter(|_| !matches!(self.change(), Some(Change::Values { .. })));
        listed.map(|listed| &listed.capacity).or(self.result.job.as_ref().map(|job| &job.capacity))
    }

    /// `lower` is the point of the same servers and less concurrency that has the most throughput, with its index.
    pub(super) fn find_queue(&self, lower: Option<(usize, &Point)>) -> Option<Queue> {
        let waiting = self.result.waiting_share().filter(|_| self.waits() && self.is_sound())?;
        let decoding = self.conc() as f64 * (1.0 - waiting);
        let Some((at, lower)) = lower else {
            let cap = self.capacity()?.cap.as_ref()?;
            return (self.conc() / 2 > cap.requests).then_some(Queue { no_better_than: None, decoding });
        };
        let least_gain = (self.conc() as f64 / lower.conc() as f64).powf(STALLED_GROWTH);
        let has_stalled = self.result.tokens_per_gpu < least_gain * lower.result.tokens_per_gpu;
        has_stalled.then_some(Queue { no_better_than: Some(at), decoding })
    }
}

impl Queue {
    pub(super) fn is_held_by(&self, bound: &Bound) -> bool {
        let requests = bound.requests as f64;
        (NEAR_BOUND * requests..=requests / NEAR_BOUND).contains(&self.decoding)
    }
}
