//! A small plot of one curve for the terminal.

use super::{tick_label, ticks};
use crate::results::curve::Curve;
use crate::results::point::Point;

const COLUMNS: usize = 60;
const ROWS: usize = 10;

/// The letter of a point's layout: a capital on the frontier. Layouts past the alphabet share one sign.
pub(super) fn letter(point: &Point) -> char {
    match ('A'..='Z').nth(point.layout_index) {
        Some(letter) if point.is_on_frontier => letter,
        Some(letter) => letter.to_ascii_lowercase(),
        None if point.is_on_frontier => '*',
        None => '+',
    }
}

pub(super) fn lines(curve: &Curve) -> Vec<String> {
    let spline = curve.spline();
    let (slowest, fastest) = spline.range();
    let (across, up) = (ticks(fastest, 6), ticks(spline.knots[0].1, ROWS));
    let (width, height) = (across[across.len() - 1], up[up.len() - 1]);
    let column = |speed: f64| ((speed / width * COLUMNS as f64).round() as usize).min(COLUMNS);
    let row = |throughput: f64| ((throughput / height * ROWS as f64).round() as usize).min(ROWS);

    let mut cells = [[' '; COLUMNS + 1]; ROWS + 1];
    let speeds = (column(slowest) + 1..column(fastest)).map(|at| at as f64 * width / COLUMNS as f64);
    for speed in speeds {
        cells[row(spline.read(speed))][column(speed)] = if spline.is_in_gap(speed) { '?' } else { '·' };
    }
    for is_on_frontier in [false, true] {
        for point in curve.points.iter().filter(|point| point.is_on_frontier == is_on_frontier) {
            cells[row(point.position().1)][column(point.position().0)] = letter(point);
        }
    }

    let margin = [height, height / 2.0].map(|tick| tick_label(tick).len()).into_iter().max().unwrap_or(0);
    let mut lines = vec![format!("{:margin$} tokens/s/GPU", "")];
    for (at, cells) in cells.iter().enumerate().rev() {
        let is_labelled = at % (ROWS / 2) == 0;
        let label = if is_labelled { tick_label(height * at as f64 / ROWS as f64) } else { String::new() };
        lines.push(format!("{label:>margin$} {}{}", if is_labelled { '┤' } else { '│' }, String::from_iter(cells)));
    }
    let (mut axis, mut labels) = (['─'; COLUMNS + 1], String::new());
    for tick in across {
        axis[column(tick)] = '┬';
        labels = format!("{labels:<0$}{1}", column(tick), tick_label(tick));
    }
    lines.push(format!("{:margin$} └{}", "", String::from_iter(axis)));
    lines.push(format!("{:margin$}  {labels} tokens/s/user", ""));
    lines
}
