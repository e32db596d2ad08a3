//! Curves and comparisons as text, Markdown, CSV, JSON and pictures.

mod comparison;
mod csv;
mod findings;
mod json;
mod labels;
mod page;
mod picture;
mod report;
mod sketch;

use super::read::Fault;
use super::{Comparison, Coverage, Curve};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Text,
    Markdown,
    Csv,
    Json,
}

pub(crate) fn curves(curves: &[Curve], coverage: Option<&Coverage>, faults: &[Fault], format: Format) -> String {
    match format {
        Format::Text | Format::Markdown => report::write(curves, coverage, faults, format),
        Format::Csv => csv::curves(curves),
        Format::Json => json::curves(curves, coverage, faults),
    }
}

pub(crate) fn comparison(comparison: &Comparison, faults: &[Fault], format: Format) -> String {
    match format {
        Format::Text | Format::Markdown => comparison::write(comparison, faults, format),
        Format::Csv => csv::comparison(comparison),
        Format::Json => json::comparison(comparison, faults),
    }
}

pub(crate) use picture::{comparison_picture, curves_picture};

/// A measured figure with about three digits.
fn figure(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 0.995);
    format!("{value:.decimals$}")
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A ratio as a change: "+12%" for 1.12.
fn gain(ratio: f64) -> String {
    // Adding zero takes the sign off a negative zero.
    format!("{:+}%", ((ratio - 1.0) * 100.0).round() + 0.0)
}

/// "2026-05-01", or "2026-04-24 to 2026-04-29".
fn dates(curve: &Curve) -> Option<String> {
    curve.dates().map(|(first, last)| if first == last { first.into() } else { format!("{first} to {last}") })
}

/// The curve's name, and its dates if it has any.
fn title(curve: &Curve) -> String {
    let name = Some(curve.series.name()).filter(|name| !name.is_empty()).unwrap_or("results".into());
    dates(curve).map_or_else(|| name.clone(), |dates| format!("{name} ({dates})"))
}

/// The ticks of an axis from 0 to at least `most`: at most `count` steps of 1, 2 or 5 times a power of ten.
fn ticks(most: f64, count: usize) -> Vec<f64> {
    let unit = 10_f64.powf((most / count as f64).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * unit);
    let step = steps.find(|step| step * count as f64 >= most).unwrap_or(10.0 * unit);
    (0..=(most / step).ceil() as usize).map(|at| at as f64 * step).collect()
}

fn tick_label(tick: f64) -> String {
    (tick as f32).to_string()
}
