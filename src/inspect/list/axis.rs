//! A recipe's points on a logarithmic axis, where a region that no point measures stands out.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::json;

use crate::base::limits;
use crate::inspect::inventory::Row;
use crate::inspect::text::{Table, WIDTH};

/// Real sweeps step by two or four times. Anything wider is a gap.
pub(super) const WIDEST_STEP: i64 = 4;
const COLUMNS_FOR_A_DOUBLING: usize = 3;
/// The columns of a line that are kept for the margins and for naming its gaps.
const RESERVED: usize = 32;

/// The points that end up on one plotted line: all the bands of a recipe or a variant, or all the rows of a key,
/// at one workload.
pub(super) struct Curve<'a> {
    row: &'a Row<'a>,
    points: BTreeSet<i64>,
    skipped: BTreeSet<i64>,
}

pub(super) fn curves<'a>(rows: &[&'a Row<'a>]) -> Vec<Curve<'a>> {
    let mut curves = IndexMap::new();
    for &row in rows {
        let curve = Curve { row, points: BTreeSet::new(), skipped: BTreeSet::new() };
        let path = row.of_key().map_or(&row.path, |own| &own.master);
        let curve = curves.entry((path, curve.name(), curve.variant(), row.workload)).or_insert(curve);
        curve.points.extend(row.points.iter().filter(|conc| **conc > 0));
        curve.skipped.extend(row.skipped.iter().filter_map(|point| point.conc));
    }
    curves.into_values().filter(|curve| !curve.points.is_empty() || !curve.skipped.is_empty()).collect()
}

pub(super) fn draw(curves: &[Curve], out: &mut String) {
    let highest = curves.iter().flat_map(|curve| curve.points.last().max(curve.skipped.last())).max();
    let Some(end) = highest.map(|conc| column(*conc)) else { return };
    let ticks = (0..=end / COLUMNS_FOR_A_DOUBLING).step_by(2).map(|doublings| match doublings {
        ..10 => (1 << doublings).to_string(),
        10..20 => format!("{}k", 1 << (doublings - 10)),
        _ => format!("{}M", 1 << (doublings - 20)),
    });
    let ticks: String = ticks.map(|tick| format!("{tick:0$}", 2 * COLUMNS_FOR_A_DOUBLING)).collect();
    let mut table = Table::new(&[], WIDTH - RESERVED - end);
    table.fixed(1);
    table.row(["", ticks.trim_end(), ""]);
    for curve in curves {
        let gaps: Vec<String> = curve.gaps().map(|(from, to)| format!("{from}-{to}")).collect();
        let note = match gaps.len() {
            0 => String::new(),
            1 => format!("gap {}", gaps[0]),
            _ => format!("gaps {}", gaps.join(", ")),
        };
        table.row([curve.label(), curve.line(), note]);
    }
    out.push('\n');
    table.write(2, out);
}

fn column(conc: i64) -> usize {
    ((conc.min(limits::CONC.max as i64) as f64).log2() * COLUMNS_FOR_A_DOUBLING as f64).round() as usize
}

impl<'a> Curve<'a> {
    /// The variants of an override or sweep file are parts of one curve, as bands are.
    fn variant(&self) -> Option<&'a str> {
        self.row.variant.as_deref().filter(|_| self.row.is_source())
    }

    fn name(&self) -> &'a str {
        self.row.of_key().map_or(&self.row.recipe, |own| own.row.key.name)
    }

    fn label(&self) -> String {
        let workload = self.row.workload.map(|workload| workload.to_string());
        [Some(self.name()), self.variant(), workload.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn steps(&self) -> impl Iterator<Item = (i64, i64)> {
        self.points.iter().copied().zip(self.points.iter().copied().skip(1))
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = (i64, i64)> {
        self.steps().filter(|step| is_gap(*step))
    }

    fn line(&self) -> String {
        let end = self.points.last().max(self.skipped.last()).map_or(0, |conc| column(*conc));
        let mut line = vec![' '; end + 1];
        for (from, to) in self.steps() {
            line[column(from)..column(to)].fill(if is_gap((from, to)) { '.' } else { '-' });
        }
        self.skipped.iter().for_each(|conc| line[column(*conc)] = 'x');
        self.points.iter().for_each(|conc| line[column(*conc)] = 'o');
        line.into_iter().collect()
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        json!({
            "file": self.row.path.display().to_string(),
            "recipe": self.row.recipe,
            "key": self.row.keys.first(),
            "variant": self.variant(),
            "workload": self.row.workload.map(|workload| workload.to_string()),
            "concurrencies": self.points,
            "gaps": self.gaps().map(|(from, to)| json!({"from": from, "to": to})).collect::<Vec<_>>(),
        })
    }
}

fn is_gap((from, to): (i64, i64)) -> bool {
    to > from.saturating_mul(WIDEST_STEP)
}
