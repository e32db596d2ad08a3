//! Two sets of curves side by side: before and after, with and without speculation, or on two GPUs.

use foldhash::HashMap;

use super::curve::Curve;
use super::frontier::Spline;
use super::point::{NOISE, Point};

/// Between its points a curve's reading is off by a tenth in the median.
const READING_NOISE: f64 = 1.10;
/// The speeds at which two curves are read.
const READINGS: usize = 6;

pub(crate) struct Comparison<'c> {
    pub(super) pairs: Vec<Pair<'c>>,
    /// The curves of A, and of B, that have no partner.
    pub(super) unpaired: [Vec<&'c Curve>; 2],
}

pub(super) struct Pair<'c> {
    pub(super) curves: [&'c Curve; 2],
    /// At equal tokens/s/user.
    pub(super) readings: Vec<Reading>,
    /// At equal layout and concurrency.
    pub(super) points: Vec<[&'c Point; 2]>,
}

pub(super) struct Reading {
    pub(super) tokens_per_user: f64,
    /// Read from each curve's spline.
    pub(super) tokens_per_gpu: [f64; 2],
    pub(super) verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Better,
    Worse,
    /// Better on one axis, and worse on the other.
    Mixed,
    Noise,
    Gap,
    /// A point has failed requests, or contradicts itself.
    Unsound,
}

impl<'c> Comparison<'c> {
    /// Pairs the curves that are the same. If none are, it pairs those of one model and workload that differ least.
    pub(crate) fn new(a: &'c [Curve], b: &'c [Curve]) -> Self {
        let are_alone = a.len() == 1 && b.len() == 1;
        let mut nearest: (usize, Vec<[usize; 2]>) = (usize::MAX, Vec::new());
        for (of_a, one) in a.iter().enumerate() {
            for (of_b, other) in b.iter().enumerate() {
                if !are_alone && !one.series.is_comparable(&other.series) {
                    continue;
                }
                let distance = one.series.distance(&other.series);
                if distance < nearest.0 {
                    nearest = (distance, Vec::new());
                }
                if distance == nearest.0 {
                    nearest.1.push([of_a, of_b]);
                }
            }
        }
        let unpaired = |curves: &'c [Curve], side: usize| {
            let has_no_partner = |at: &usize| nearest.1.iter().all(|pair| pair[side] != *at);
            (0..curves.len()).filter(has_no_partner).map(|at| &curves[at]).collect()
        };
        let pairs = nearest.1.iter().map(|[of_a, of_b]| Pair::new([&a[*of_a], &b[*of_b]])).collect();
        Self { pairs, unpaired: [unpaired(a, 0), unpaired(b, 1)] }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }
}

impl<'c> Pair<'c> {
    fn new(curves: [&'c Curve; 2]) -> Self {
        let mut by_conc: HashMap<i64, Vec<&Point>> = HashMap::default();
        curves[1].points.iter().for_each(|point| by_conc.entry(point.conc()).or_default().push(point));
        let partner = |point: &'c Point| {
            let others = || by_conc.get(&point.conc()).into_iter().flatten();
            let mut alike = others().filter(|other| other.result.layout.agrees_with(&point.result.layout));
            let named = others().find(|other| other.layout == point.layout);
            Some([point, *named.or(alike.next().filter(|_| alike.next().is_none()))?])
        };
        Self { curves, readings: readings(curves), points: curves[0].points.iter().filter_map(partner).collect() }
    }

    /// The ways in which B covers less than A. A curve that has all of A's points is only slower.
    pub(super) fn lost_coverage(&self) -> Vec<Loss> {
        let [a, b] = self.curves;
        if self.points.len() == a.points.len() {
            return Vec::new();
        }
        let ((low_a, high_a), (low_b, high_b)) = (a.spline().range(), b.spline().range());
        let peak = |curve: &Curve| curve.points[curve.frontier[0]].position().1;
        let mut losses = Vec::new();
        if b.points.len() < a.points.len() {
            losses.push(Loss::Points(a.points.len(), b.points.len()));
        }
        if high_b * READING_NOISE < high_a {
            losses.push(Loss::FastEnd(high_a, high_b));
        }
        if low_b > low_a * READING_NOISE && peak(b) * READING_NOISE < peak(a) {
            losses.push(Loss::BusyEnd(peak(a), peak(b)));
        }
        losses
    }
}

/// Each has A's figure and then B's.
pub(super) enum Loss {
    Points(usize, usize),
    /// The most tokens/s/user.
    FastEnd(f64, f64),
    /// The most tokens/s/GPU.
    BusyEnd(f64, f64),
}

/// Both curves at round speeds across the range that they share. A point that is not sound is left out of its curve.
fn readings(curves: [&Curve; 2]) -> Vec<Reading> {
    let spline = |curve: &Curve| {
        let positions: Vec<_> = curve.sound_frontier().iter().map(|at| curve.points[*at].position()).collect();
        (!positions.is_empty()).then(|| Spline::through(&positions))
    };
    let [Some(a), Some(b)] = curves.map(spline) else { return Vec::new() };
    let (low, high) = (a.range().0.max(b.range().0), a.range().1.min(b.range().1));
    if low > high {
        return Vec::new();
    }
    let is_in_gap = |speed: f64| a.is_in_gap(speed) || b.is_in_gap(speed);
    let spread = (0..READINGS).map(|at| low * (high / low).powf((at as f64 + 0.5) / READINGS as f64));
    let mut speeds: Vec<f64> = spread.map(|speed| rounded(speed, low, high)).collect();
    // A short stretch between gaps may be all that both curves have measured, so each gets a reading.
    let mut knots: Vec<f64> = a.knots.iter().chain(&b.knots).map(|knot| knot.0.clamp(low, high)).collect();
    knots.sort_by(f64::total_cmp);
    for stretch in knots.chunk_by(|from, to| !is_in_gap(from.midpoint(*to))) {
        let (from, to) = (stretch[0], stretch[stretch.len() - 1]);
        if from < to && !speeds.iter().any(|speed| (from..=to).contains(speed)) {
            speeds.push(rounded(from.midpoint(to), from, to));
        }
    }
    speeds.sort_by(f64::total_cmp);
    speeds.dedup();
    let reading = |speed: f64| {
        let tokens_per_gpu = [a.read(speed), b.read(speed)];
        let verdict = if is_in_gap(speed) {
            Verdict::Gap
        } else {
            Verdict::of(tokens_per_gpu[1] / tokens_per_gpu[0], READING_NOISE)
        };
        Reading { tokens_per_user: speed, tokens_per_gpu, verdict }
    };
    speeds.into_iter().map(reading).collect()
}

/// Two digits of a speed, as far as that stays in a range.
fn rounded(speed: f64, low: f64, high: f64) -> f64 {
    let unit = 10_f64.powf(speed.log10().floor() - 1.0);
    ((speed / unit).round() * unit).clamp(low, high)
}

/// B over A, in tokens/s/user and in tokens/s/GPU.
pub(super) fn ratios([a, b]: [&Point; 2]) -> (f64, f64) {
    (b.position().0 / a.position().0, b.position().1 / a.position().1)
}

impl Verdict {
    fn of(ratio: f64, noise: f64) -> Self {
        if ratio > noise {
            Self::Better
        } else if ratio < 1.0 / noise {
            Self::Worse
        } else {
            Self::Noise
        }
    }

    pub(super) fn of_points(points: [&Point; 2]) -> Self {
        let (speed, throughput) = ratios(points);
        match (Self::of(speed, NOISE), Self::of(throughput, NOISE)) {
            _ if !points.iter().all(|point| point.is_sound()) => Self::Unsound,
            (Self::Noise, verdict) | (verdict, Self::Noise) => verdict,
            (one, other) if one == other => one,
            _ => Self::Mixed,
        }
    }

    /// As JSON and CSV give it.
    pub(super) fn name(self) -> &'static str {
        ["better", "worse", "mixed", "noise", "gap", "unsound"][self as usize]
    }
}
