//! Which points to run next.
//!
//! Every candidate's position is predicted from its layout's measured points. The best one brings the drawn curve
//! nearest to the curve through all predictions. The predictions are too rough to show, and stay in this file.

use super::curve::{Curve, REVIEW_POINTS};
use super::frontier::{Position, Spline, is_gap};
use super::point::Point;
use crate::base::limits;

/// Between two points of a layout, the times of a token and of a request are linear in this power of the concurrency.
const TIME_EXPONENT: f64 = 0.75;
/// Beyond them, tokens/s/user follows this power of the concurrency: the median of published layouts.
const SPEED_EXPONENT: f64 = -0.33;
/// Nothing tells how many more requests a layout has room for, so advice goes about this far past its highest point.
const MOST_GROWTH: f64 = 2.0;
/// A candidate is at least this many times above or below each measured concurrency of its layout.
const LEAST_STEP: f64 = 1.4;
/// Two points that are too close for a power of two between them get a candidate if their speeds differ this much.
const WIDE_STEP: f64 = 1.5;
/// A point that moves the curve by less is not worth a run.
const LEAST_CORRECTION: f64 = 0.005;
/// Further points are advised only for gaps, since each result changes what is best after it.
const MOST_CORRECTIONS: usize = 3;
/// Curves are compared at this many speeds.
const SAMPLES: usize = 40;

pub(super) struct Advice {
    /// The index of the measured point of the same layout that is nearest to it.
    pub(super) beside: usize,
    pub(super) conc: i64,
    pub(super) reason: Reason,
    /// The mean change of the curve's readings that is expected, once the advice before it has been followed.
    pub(super) correction: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    /// It should fall into the gap between these tokens/s/user.
    Gap(f64, f64),
    /// It lies between these concurrencies of its layout.
    Between(i64, i64),
    /// The curve has too few points, and this one lies beyond an end.
    End,
}

#[derive(Clone, Copy)]
struct Candidate {
    beside: usize,
    conc: i64,
    reason: Reason,
    predicted: Position,
}

pub(super) fn next(curve: &Curve) -> Vec<Advice> {
    let frontier = curve.sound_frontier();
    if frontier.is_empty() {
        return Vec::new();
    }
    let mut known: Vec<Position> = frontier.iter().map(|at| curve.points[*at].position()).collect();
    let gaps =
        frontier.windows(2).filter(|pair| is_gap(curve.points[pair[0]].position(), curve.points[pair[1]].position()));
    let gaps: Vec<&[usize]> = gaps.collect();

    let is_useful = |candidate: &Candidate| {
        let (speed, throughput) = candidate.predicted;
        is_open(curve, candidate) && !known.iter().any(|point| point.0 >= speed && point.1 >= throughput)
    };
    let mut candidates: Vec<Candidate> = within_layouts(curve).into_iter().filter(is_useful).collect();
    let mut gap_reasons = Vec::new();
    for gap in gaps {
        let (low, high) = (curve.points[gap[0]].position().0, curve.points[gap[1]].position().0);
        let is_inside = |candidate: &Candidate| low < candidate.predicted.0 && candidate.predicted.0 < high;
        if !candidates.iter().any(is_inside) {
            let towards_middle = gap.iter().map(|end| towards(curve, *end, (low * high).sqrt()));
            candidates.extend(towards_middle.filter(is_inside).filter(is_useful));
        }
        candidates.iter_mut().filter(|it| is_inside(it)).for_each(|it| it.reason = Reason::Gap(low, high));
        gap_reasons.push(Reason::Gap(low, high));
    }

    let (target, mut advice) = (Target::new(&known, &candidates), Vec::<Advice>::new());
    while advice.len() < MOST_CORRECTIONS
        && let Some(best) = target.take_best(&mut candidates, &mut known, &|_| true, LEAST_CORRECTION)
    {
        advice.push(best);
    }
    for reason in gap_reasons {
        if advice.iter().all(|chosen| chosen.reason != reason) {
            advice.extend(target.take_best(&mut candidates, &mut known, &|it| it.reason == reason, f64::MIN));
        }
    }
    if curve.review_points() + advice.len() < REVIEW_POINTS {
        for Candidate { beside, conc, reason, .. } in beyond_ends(curve, &frontier) {
            let layout = |at: usize| curve.points[at].layout_index;
            if advice.iter().all(|chosen| (layout(chosen.beside), chosen.conc) != (layout(beside), conc)) {
                advice.push(Advice { beside, conc, reason, correction: 0.0 });
            }
        }
    }
    advice
}

/// Whether a candidate has neither a result nor a `skip`.
fn is_open(curve: &Curve, candidate: &Candidate) -> bool {
    let beside = &curve.points[candidate.beside];
    let place = |point: &Point| (point.layout_index, point.conc());
    (1..=limits::CONC.max as i64).contains(&candidate.conc)
        && curve.points.binary_search_by_key(&(beside.layout_index, candidate.conc), place).is_err()
        && beside.listed().is_none_or(|listed| !listed.skipped.contains(&candidate.conc))
}

/// The powers of two between the neighbouring points of each layout.
fn within_layouts(curve: &Curve) -> Vec<Candidate> {
    let sound: Vec<(usize, &Point)> = curve.points.iter().enumerate().filter(|(_, point)| point.is_sound()).collect();
    let mut candidates = Vec::new();
    for pair in sound.windows(2).filter(|pair| pair[0].1.layout_index == pair[1].1.layout_index) {
        let (lower, higher) = (pair[0].1, pair[1].1);
        let (from, to) = (lower.conc() as f64, higher.conc() as f64);
        let powers = (1..).map(|exponent| f64::powi(2.0, exponent)).take_while(|conc| conc * LEAST_STEP <= to);
        let mut concs: Vec<f64> = powers.filter(|conc| *conc >= from * LEAST_STEP).collect();
        if concs.is_empty() && lower.position().0 > WIDE_STEP * higher.position().0 {
            concs.push(((from + to) / 2.0).round());
        }
        candidates.extend(concs.into_iter().map(|conc| Candidate {
            beside: if conc / from < to / conc { pair[0].0 } else { pair[1].0 },
            conc: conc as i64,
            reason: Reason::Between(lower.conc(), higher.conc()),
            predicted: interpolated(lower, higher, conc),
        }));
    }
    candidates
}

fn interpolated(lower: &Point, higher: &Point, conc: f64) -> Position {
    let [from, to, at] = [lower.conc() as f64, higher.conc() as f64, conc].map(|conc| conc.powf(TIME_EXPONENT));
    let between = |time: &dyn Fn(&Point) -> f64| time(lower) + (time(higher) - time(lower)) * (at - from) / (to - from);
    let token_time = between(&|point| 1.0 / point.position().0);
    // By Little's law this is a request's time, up to a factor that is the same at every point.
    let request_time = between(&|point| point.conc() as f64 / point.position().1);
    (1.0 / token_time, conc / request_time)
}

/// The power of two at which a point's layout should come nearest to a speed.
fn towards(curve: &Curve, beside: usize, speed: f64) -> Candidate {
    let point = &curve.points[beside];
    let conc = point.conc() as f64 * (speed / point.position().0).powf(1.0 / SPEED_EXPONENT);
    extrapolated(curve, beside, conc.min(MOST_GROWTH * point.conc() as f64).log2().round().exp2().max(1.0))
}

fn extrapolated(curve: &Curve, beside: usize, conc: f64) -> Candidate {
    let point = &curve.points[beside];
    let ((speed, throughput), growth) = (point.position(), conc / point.conc() as f64);
    // More requests only wait longer at a point whose requests wait already.
    let growth = if point.waits() { growth.min(1.0) } else { growth };
    let slowing = growth.powf(SPEED_EXPONENT);
    Candidate {
        beside,
        conc: conc as i64,
        reason: Reason::End,
        predicted: (speed * slowing, throughput * growth * slowing),
    }
}

/// Half the concurrency of the fastest point, and twice that of the busiest unless its layout went further.
fn beyond_ends(curve: &Curve, frontier: &[usize]) -> Vec<Candidate> {
    let (busiest, fastest) = (frontier[0], frontier[frontier.len() - 1]);
    let is_last = curve.points.get(busiest + 1).is_none_or(|next| !next.has_servers_of(&curve.points[busiest]));
    let mut ends = vec![extrapolated(curve, fastest, (curve.points[fastest].conc() / 2) as f64)];
    if is_last && !curve.points[busiest].waits() {
        ends.push(extrapolated(curve, busiest, curve.points[busiest].conc() as f64 * 2.0));
    }
    ends.retain(|candidate| is_open(curve, candidate));
    ends
}

/// The readings of the curve through every known and predicted point.
struct Target(Vec<Position>);

impl Target {
    fn new(known: &[Position], candidates: &[Candidate]) -> Self {
        if candidates.is_empty() {
            return Self(Vec::new());
        }
        let all: Vec<Position> = known.iter().copied().chain(candidates.iter().map(|it| it.predicted)).collect();
        let (whole, (low, high)) = (Spline::through(&all), (known[0].0, known[known.len() - 1].0));
        let speeds = (0..SAMPLES).map(|at| low * (high / low).powf(at as f64 / (SAMPLES - 1) as f64));
        Self(speeds.map(|speed| (speed, whole.read(speed))).collect())
    }

    /// The mean relative error of the curve through some points.
    fn distance(&self, positions: &[Position]) -> f64 {
        let spline = Spline::through(positions);
        self.0.iter().map(|(speed, throughput)| (spline.read(*speed) / throughput).ln().abs()).sum::<f64>()
            / SAMPLES as f64
    }

    /// Moves the wanted candidate that corrects the curve most, and by at least `least`, to the known points.
    fn take_best(
        &self,
        candidates: &mut Vec<Candidate>,
        known: &mut Vec<Position>,
        is_wanted: &dyn Fn(&Candidate) -> bool,
        least: f64,
    ) -> Option<Advice> {
        let before = self.distance(known);
        let wanted = candidates.iter().enumerate().filter(|(_, candidate)| is_wanted(candidate));
        let corrections = wanted.map(|(at, it)| (at, before - self.distance(&[&known[..], &[it.predicted]].concat())));
        let (at, correction) = corrections.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|best| best.1 >= least)?;
        let Candidate { beside, conc, reason, predicted } = candidates.remove(at);
        known.push(predicted);
        Some(Advice { beside, conc, reason, correction: correction.max(0.0) })
    }
}
