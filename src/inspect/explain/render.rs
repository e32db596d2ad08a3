//! An explanation for people and for programs.

use serde_json::json;

use super::trace::Step;
use super::{Explanation, Group, Read};
use crate::base::source::{Sources, printable_json};
use crate::base::value::Value;
use crate::engine::RoleKind;
use crate::inspect::inventory::Row;
use crate::inspect::text::{Table, abridged, joined, place_json, roll, statement, wrapped};
use crate::inspect::values::literal;
use crate::language::eval::history::Verdict;

/// A group names this many of its points.
const POINTS_NAMED: usize = 12;
const WIDEST_CELL: usize = 56;
/// A longer value is left to the heading and to the source text.
const WIDEST_VALUE: usize = 32;

impl Explanation<'_> {
    pub(crate) fn human(&self) -> String {
        let groups: Vec<String> = self.groups.iter().map(|group| self.group(group)).collect();
        groups.join("\n") + &self.sums.as_ref().map(|sums| sums.human()).unwrap_or_default()
    }

    fn group(&self, group: &Group) -> String {
        let (sources, first) = (self.inventory.sources, &group.first);
        let heading = match &first.value {
            Some(value) => format!("{} = {}", self.name, literal(value)),
            None if first.failed => format!("{} has an error", self.name),
            None => format!("{} is not set", self.name),
        };
        let flag = first.flag.as_ref().map(|flag| format!("  (as {flag})")).unwrap_or_default();
        let mut out = wrapped(format!("{heading}{flag}").split(' '), 4) + "\n";
        out += &roll("  in ", &self.labels(group), POINTS_NAMED);

        let mut table = Table::new(&[], WIDEST_CELL);
        first.derivation.iter().for_each(|how| table.line(&format!("derived: {how}")));
        for (step, count) in &group.steps {
            let partly = if *count < group.findings { ", at some of these points" } else { "" };
            let origin = [sources.place(step.span), step.layer.clone()].join("  ");
            let value = step.value.as_ref().map(literal).filter(|text| text.len() <= WIDEST_VALUE);
            let value = value.or_else(|| step.unsets.then(|| "unset".into())).unwrap_or_default();
            table.row([verdict_name(step), &value, &format!("{}{partly}", origin.trim_end())]);
            table.row(["", "", &statement(step.span, sources)]);
            conditions(step, sources).iter().for_each(|note| table.row(["", "", note]));
        }
        table.write(2, &mut out);
        for Read { name, values, origin } in &group.reads {
            let values: Vec<String> =
                values.iter().map(|value| value.as_ref().map_or("unset".into(), literal)).collect();
            let place = origin.map(|span| format!(", from {}", sources.place(span))).unwrap_or_default();
            let line = format!("{name} = {}{place}", abridged(&values, 6, " or "));
            out += &format!("  reads {}\n", wrapped(line.split(' '), 8));
        }
        out
    }

    /// A row, a role or a concurrency is named only where the recipe has others that differ.
    fn labels(&self, group: &Group) -> Vec<String> {
        let label = |points: &[(&Row, Option<RoleKind>, Vec<i64>)]| {
            let (row, _, concs) = &points[0];
            let has_all_roles = row.jobs.first().is_some_and(|job| job.roles.len() == points.len());
            let roles =
                points.iter().filter_map(|(_, role, _)| *role).filter(|_| !has_all_roles && self.name.role.is_none());
            let mut details: Vec<String> = roles.map(|role| role.name().to_owned()).collect();
            if !row.points.iter().all(|conc| concs.contains(conc)) {
                details.push(format!("conc {}", abridged(concs, POINTS_NAMED, " ")));
            }
            row.label(&details)
        };
        let mut labels = Vec::new();
        for points in group.points.chunk_by(|a, b| a.0.is_same_recipe(b.0)) {
            let row = points[0].0;
            let own: Vec<String> = points.chunk_by(|a, b| std::ptr::eq(a.0, b.0) && a.2 == b.2).map(label).collect();
            let all = self.inventory.rows_of_recipe(row).iter().filter(|row| !row.jobs.is_empty() && !row.is_hidden());
            match own.len() > 1 && all.map(|row| row.label(&[])).eq(own.iter().cloned()) {
                true if row.of_key().is_some() => labels.extend(row.keys.iter().map(|key| format!("all of {key}"))),
                true if row.is_source() => labels.push(format!("all of {}", row.recipe)),
                true => labels.push(format!("all of {}", row.path.display())),
                false => labels.extend(own),
            }
        }
        labels
    }

    pub(crate) fn json(&self) -> String {
        let sources = self.inventory.sources;
        let serde = |value: &Option<Value>| value.as_ref().map(Value::to_serde);
        let group = |group: &Group| {
            let point = |(row, role, concs): &(&Row, Option<RoleKind>, Vec<i64>)| {
                joined(row.to_json(sources), json!({"role": role.map(RoleKind::name), "concurrencies": concs}))
            };
            let step = |(step, count): &(Step, usize)| {
                let conditions = step.conditions.iter().map(|(span, needed)| {
                    let blocks = step.verdict == Verdict::NotApplied { condition: *span, needed: *needed };
                    json!({"text": sources.text(*span), "needed": needed, "blocks": blocks})
                });
                let about = json!({
                    "verdict": verdict_name(step).replace(' ', "-"),
                    "value": serde(&step.value),
                    "unsets": step.unsets,
                    "layer": step.layer,
                    "text": sources.text(step.span),
                    "conditions": conditions.collect::<Vec<_>>(),
                    "at_every_point": *count >= group.findings,
                });
                joined(about, place_json(step.span, sources))
            };
            let read = |Read { name, values, origin }: &Read| {
                let about = json!({"name": name.to_string(), "values": values.iter().map(serde).collect::<Vec<_>>()});
                joined(about, origin.map(|span| place_json(span, sources)).unwrap_or_default())
            };
            json!({
                "value": serde(&group.first.value),
                "set": group.first.value.is_some(),
                "flag": group.first.flag,
                "derived": group.first.derivation,
                "points": group.points.iter().map(point).collect::<Vec<_>>(),
                "assignments": group.steps.iter().map(step).collect::<Vec<_>>(),
                "reads": group.reads.iter().map(read).collect::<Vec<_>>(),
            })
        };
        let mut json =
            json!({"name": self.name.to_string(), "groups": self.groups.iter().map(group).collect::<Vec<_>>()});
        if let Some(sums) = &self.sums {
            json["estimates"] = sums.json(sources).into();
        }
        printable_json(&json)
    }
}

fn verdict_name(step: &Step) -> &'static str {
    match step.verdict {
        Verdict::Won => "won",
        Verdict::Replaced => "replaced",
        Verdict::NotApplied { .. } => "not applied",
        Verdict::Failed => "failed",
    }
}

/// Why an assignment under `when` applies, or why it does not.
fn conditions(step: &Step, sources: &Sources) -> Vec<String> {
    let note = |span, result: bool| format!("because `{}` is {result}", statement(span, sources));
    match step.verdict {
        Verdict::NotApplied { condition, needed } => vec![note(condition, !needed)],
        Verdict::Won => step.conditions.iter().map(|(span, needed)| note(*span, *needed)).collect(),
        Verdict::Replaced | Verdict::Failed => Vec::new(),
    }
}
