//! The points that no other beats, and the line that InferenceX's site draws through them.

/// Neighbours on the frontier that are further apart than this in tokens/s/user have a gap between them.
const WIDEST_STEP: f64 = 2.0;

/// Tokens/s/user, and then tokens/s/GPU.
pub(super) type Position = (f64, f64);

/// The indices of the positions that no other matches on both axes, by rising first coordinate.
pub(super) fn undominated(positions: &[Position]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..positions.len()).collect();
    order.sort_by(|a, b| {
        let (a, b) = (positions[*a], positions[*b]);
        b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1))
    });
    let mut highest = f64::NEG_INFINITY;
    order.retain(|at| {
        let is_higher = positions[*at].1 > highest;
        highest = highest.max(positions[*at].1);
        is_higher
    });
    order.reverse();
    order
}

pub(super) fn is_gap(slower: Position, faster: Position) -> bool {
    faster.0 > WIDEST_STEP * slower.0
}

/// Steffen's monotone cubic through a frontier, on linear axes.
pub(super) struct Spline {
    /// Never empty.
    pub(super) knots: Vec<Position>,
    slopes: Vec<f64>,
}

impl Spline {
    /// Through the frontier of these positions, of which there is at least one.
    pub(super) fn through(positions: &[Position]) -> Self {
        let knots: Vec<Position> = undominated(positions).into_iter().map(|at| positions[at]).collect();
        let width = |at: usize| knots[at + 1].0 - knots[at].0;
        let chord = |at: usize| (knots[at + 1].1 - knots[at].1) / width(at);
        let (mut slopes, last) = (vec![0.0; knots.len()], knots.len() - 1);
        for (at, slope) in slopes.iter_mut().enumerate().take(last).skip(1) {
            let parabola = (chord(at - 1) * width(at) + chord(at) * width(at - 1)) / (width(at - 1) + width(at));
            // A frontier only falls, so the gentlest of the three is the largest.
            *slope = parabola.max(2.0 * chord(at - 1)).max(2.0 * chord(at));
        }
        if last == 1 {
            slopes.fill(chord(0));
        } else if last > 1 {
            slopes[0] = 1.5 * chord(0) - slopes[1] / 2.0;
            slopes[last] = 1.5 * chord(last - 1) - slopes[last - 1] / 2.0;
        }
        Self { knots, slopes }
    }

    /// The least and the most tokens/s/user.
    pub(super) fn range(&self) -> (f64, f64) {
        (self.knots[0].0, self.knots[self.knots.len() - 1].0)
    }

    /// The piece that holds some tokens/s/user, by the index of its first knot. `None` outside the range.
    fn piece_at(&self, speed: f64) -> Option<usize> {
        self.knots.partition_point(|knot| knot.0 <= speed).checked_sub(1).filter(|at| at + 1 < self.knots.len())
    }

    /// The four control points of a piece as a Bézier curve.
    pub(super) fn controls(&self, piece: usize) -> [Position; 4] {
        let (from, to) = (self.knots[piece], self.knots[piece + 1]);
        let third = (to.0 - from.0) / 3.0;
        let inner = |knot: Position, step: f64, slope: f64| (knot.0 + step, knot.1 + step * slope);
        [from, inner(from, third, self.slopes[piece]), inner(to, -third, self.slopes[piece + 1]), to]
    }

    /// The tokens/s/GPU at some tokens/s/user. Outside the range it is that of the nearest end, as on the site.
    pub(super) fn read(&self, speed: f64) -> f64 {
        let Some(piece) = self.piece_at(speed) else {
            return if speed < self.knots[0].0 { self.knots[0].1 } else { self.knots[self.knots.len() - 1].1 };
        };
        let [a, b, c, d] = self.controls(piece);
        let done = (speed - a.0) / (d.0 - a.0);
        let left = 1.0 - done;
        left * left * (left * a.1 + 3.0 * done * b.1) + done * done * (3.0 * left * c.1 + done * d.1)
    }

    pub(super) fn is_in_gap(&self, speed: f64) -> bool {
        let is_inside = |piece: usize| self.knots[piece].0 < speed && is_gap(self.knots[piece], self.knots[piece + 1]);
        self.piece_at(speed).is_some_and(is_inside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spline_has_steffens_slopes_and_clamps() {
        let spline = Spline::through(&[(10.0, 100.0), (15.0, 30.0), (20.0, 40.0), (40.0, 20.0)]);
        assert_eq!(spline.knots, [(10.0, 100.0), (20.0, 40.0), (40.0, 20.0)]);
        assert_eq!(spline.slopes, [-8.0, -2.0, -0.5]);
        assert!((spline.read(15.0) - 62.5).abs() < 1e-9);
        assert_eq!([spline.read(1.0), spline.read(20.0), spline.read(99.0)], [100.0, 40.0, 20.0]);
    }
}
