//! Every assignment that bears on one value at a point, and what became of each.

use foldhash::HashSet;

use super::Point;
use super::slots::{Step, typed_slots};
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Failed, Setting};
use crate::language::resolve::{Action, Assignment, Layer, Plan};
use crate::srt;

pub(crate) struct Record<'t> {
    position: usize,
    pub(crate) assignment: &'t Assignment,
    pub(crate) verdict: Verdict,
    /// What it gives. `None` if it unsets the value, does not apply or cannot be computed.
    pub(crate) datum: Option<Datum>,
    pub(crate) unsets: bool,
}

/// In the order of how much of a say the assignment has.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// It decides the value, or a part of it.
    Won,
    Replaced,
    /// A `when` around it does not have the result that it needs.
    NotApplied {
        condition: Span,
        needed: bool,
    },
    /// Its condition has an error.
    Failed,
}

impl<'p> Plan<'p> {
    /// Each assignment with its layer, the last first.
    pub(crate) fn assignments_backwards(&self) -> impl Iterator<Item = (&'p Layer, &'p Assignment)> {
        self.layers.iter().rev().flat_map(|&layer| layer.body.assignments.iter().rev().map(move |it| (layer, it)))
    }
}

impl<'t> Point<'t> {
    /// The assignments that a role sees for a path, the last first.
    pub(crate) fn history(&mut self, setting: Setting, keys: &[Text], role: Option<RoleKind>) -> Vec<Record<'t>> {
        let mut records = match setting {
            Setting::Parallel | Setting::Speculative => self.group_history(setting, role),
            _ => self.path_history(setting, keys, role),
        };
        if setting == Setting::Srt {
            srt::other_spellings(keys).iter().for_each(|keys| records.extend(self.path_history(setting, keys, role)));
        }
        records.sort_by_key(|record| (std::cmp::Reverse(record.position), record.verdict));
        records.dedup_by_key(|record| record.position);
        records
    }

    /// The `let` names that the layers assign.
    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        self.table.variables().keys().copied()
    }

    /// Raw flags may replace any part of `parallel` or `speculative`, so theirs is the history of all their slots.
    fn group_history(&mut self, setting: Setting, role: Option<RoleKind>) -> Vec<Record<'t>> {
        let mut records = self.path_history(setting, &[], role);
        let Ok(kind) = self.engine() else { return records };
        for (_, _, path) in typed_slots(kind).iter().filter(|(owner, ..)| *owner == setting) {
            let keys: Vec<Text> = path.iter().copied().map(Text::const_new).collect();
            let of_slot = self.path_history(Setting::Flags, &keys, role);
            records.extend(of_slot.into_iter().filter(|record| record.assignment.setting != setting));
        }
        records
    }

    fn path_history(&mut self, setting: Setting, keys: &[Text], role: Option<RoleKind>) -> Vec<Record<'t>> {
        let keys: Vec<&str> = keys.iter().map(Text::as_str).collect();
        let (steps, depth, path) = match setting {
            Setting::Parallel | Setting::Speculative => (self.table.steps(setting), 0, &[][..]),
            _ => match self.path_steps(setting, &keys) {
                Ok(Some(found)) => (found.steps, found.depth, found.path),
                _ => return Vec::new(),
            },
        };
        let mut records = Vec::new();
        // The paths below the slot that a later assignment has replaced.
        let mut taken: HashSet<Vec<&str>> = HashSet::default();
        for step in steps.iter().rev().filter(|step| step.assignment.scope.includes(role)) {
            let own: Vec<&str> = (depth..step.depth()).map(|at| step.key(at).0).collect();
            let makes_map = matches!(step.assignment.action, Action::MakeMap);
            if own.iter().zip(path).any(|(a, b)| a != b) || (makes_map && own.len() < path.len()) {
                continue;
            }
            let reach = if own.len() > path.len() { own.as_slice() } else { path };
            let verdict = match self.holds(step, role) {
                Ok(true) if (0..=reach.len()).any(|length| taken.contains(&reach[..length])) => Verdict::Replaced,
                Ok(true) => Verdict::Won,
                Ok(false) => self.why_not(step, role),
                Err(Failed) => Verdict::Failed,
            };
            let given = match verdict {
                Verdict::NotApplied { .. } | Verdict::Failed => Err(Failed),
                _ if makes_map => Err(Failed),
                _ if own.len() > path.len() => self.value(step, role),
                _ => self.stated_before(setting, &keys, role, step.position + 1),
            };
            if verdict == Verdict::Won && !makes_map {
                taken.insert(reach.to_vec());
            }
            // The assignment to the other spelling stands for it.
            if !matches!(step.assignment.action, Action::Respelt) {
                let unsets = matches!(given, Ok(None));
                let datum = given.ok().flatten().map(|item| item.datum);
                records.push(Record { position: step.position, assignment: step.assignment, verdict, datum, unsets });
            }
        }
        records
    }

    fn why_not(&mut self, step: &Step<'t>, role: Option<RoleKind>) -> Verdict {
        let bindings = self.table.bindings(step);
        let mut frame = super::Frame { point: self, bindings, role, step: Some(*step) };
        let mut conditions = step.assignment.scope.conditions.iter();
        conditions
            .find(|(condition, needed)| expr::expect_bool(condition, &mut frame).is_ok_and(|holds| holds != *needed))
            .map_or(Verdict::Failed, |(condition, needed)| Verdict::NotApplied {
                condition: condition.span,
                needed: *needed,
            })
    }

    /// Whether some assignment sets or unsets a flag, in any spelling, or a variable.
    pub(crate) fn has_slot(&mut self, setting: Setting, name: &str) -> bool {
        matches!(self.path_steps(setting, &[name]), Ok(Some(_)))
    }
}
