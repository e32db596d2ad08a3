//! The slots that an assignment sets, and its step in each.

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::catalog::EngineKind;
use crate::engine::{self, FlagPath};
use crate::expr::Setting;
use crate::language::resolve::{Assignment, Reach};
use crate::syntax::ast::Name;

/// The slots of the flags and variables, as one engine names them.
#[derive(Default)]
pub(super) struct Sections<'p> {
    pub(super) flags: Slots<'p>,
    pub(super) env: Slots<'p>,
    /// The bytes of the steps that unsetting a whole section has added to its slots, and the last such statement.
    pub(super) copied: Option<(usize, Span)>,
}

/// The steps of each slot, in the order of first assignment.
pub(super) type Slots<'p> = IndexMap<&'p str, Vec<Step<'p>>, RandomState>;

/// One assignment's effect on one slot. `parallel` and `speculative` make a step for each slot of their group.
#[derive(Clone, Copy)]
pub(super) struct Step<'p> {
    /// Counts the plan's assignments, so a later one has a higher position.
    pub(super) position: usize,
    pub(super) assignment: &'p Assignment,
    /// The index of its layer in the plan.
    pub(super) layer: usize,
    pub(super) keys: Keys<'p>,
    /// It spells its flag `no-NAME`.
    pub(super) negated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Keys<'p> {
    Stated(&'p [Name]),
    /// A flag that a typed setting stands for.
    Flag(FlagPath),
    /// A variable that a typed setting stands for.
    Variable(&'static str),
}

impl<'p> Step<'p> {
    #[inline]
    pub(super) fn depth(&self) -> usize {
        match self.keys {
            Keys::Stated(keys) => keys.len(),
            Keys::Flag(path) => path.len(),
            Keys::Variable(_) => 1,
        }
    }

    /// A key as it is spelt, with its place.
    #[inline]
    pub(super) fn key(&self, depth: usize) -> (&'p str, Span) {
        match self.keys {
            Keys::Stated(keys) => (&keys[depth].text, keys[depth].span),
            Keys::Flag(path) => (path[depth], self.assignment.key_span),
            Keys::Variable(name) => (name, self.assignment.key_span),
        }
    }
}

impl<'p> Sections<'p> {
    pub(super) fn add(&mut self, step: Step<'p>, kind: EngineKind) {
        let assignment = step.assignment;
        match (assignment.setting, assignment.keys.first()) {
            (Setting::Flags, Some(key)) => {
                let slot = assignment.slots[kind as usize].get_or_init(|| engine::of(kind).slot(&key.text));
                slot_of(&mut self.flags, &slot.name).push(Step { negated: slot.negated, ..step });
            }
            (Setting::Env, Some(key)) => slot_of(&mut self.env, &key.text).push(step),
            (Setting::Flags | Setting::Env, None) => self.end_all(step),
            (setting, _) => {
                for (_, slot, path) in typed_slots(kind).iter().filter(|(owner, ..)| *owner == setting) {
                    slot_of(&mut self.flags, slot).push(Step { keys: Keys::Flag(path), ..step });
                }
                for name in engine::of(kind).speculative_variables().iter().filter(|_| setting == Setting::Speculative)
                {
                    slot_of(&mut self.env, name).push(Step { keys: Keys::Variable(name), ..step });
                }
            }
        }
    }

    /// Unsetting a whole section ends each slot that it has so far, but for those that are ended for good already.
    fn end_all(&mut self, step: Step<'p>) {
        let bytes = self.copied.map_or(0, |(bytes, _)| bytes);
        // Slots times statements can fill any memory. Past the limit, each job is refused for `copied`.
        if bytes > limits::COMPUTED_BYTES.max {
            return;
        }
        let is_final = |last: &Step| {
            let Reach { roles, conditions } = &last.assignment.scope;
            last.depth() == 0 && roles.is_empty() && conditions.is_empty()
        };
        let slots = if step.assignment.setting == Setting::Flags { &mut self.flags } else { &mut self.env };
        slots.values_mut().filter(|steps| !steps.last().is_some_and(is_final)).for_each(|steps| steps.push(step));
        self.copied = Some((bytes + slots.len() * size_of::<Step>(), step.assignment.span));
    }
}

fn slot_of<'s, 'p>(slots: &'s mut Slots<'p>, name: &'p str) -> &'s mut Vec<Step<'p>> {
    slots.entry(name).or_insert_with(|| Vec::with_capacity(2))
}

/// Each flag that a typed setting stands for, with the name of its slot.
pub(super) fn typed_slots(kind: EngineKind) -> &'static [(Setting, Text, FlagPath)] {
    static SLOTS: [OnceLock<Vec<(Setting, Text, FlagPath)>>; EngineKind::ALL.len()] = [const { OnceLock::new() }; _];
    SLOTS[kind as usize].get_or_init(|| {
        let engine = engine::of(kind);
        let parallel = engine.parallel_slots().iter().map(|path| (Setting::Parallel, *path));
        let speculative = engine.speculative_slots().iter().map(|path| (Setting::Speculative, *path));
        let caps = Setting::all().filter_map(|setting| Some((setting, engine.cap_flag(setting.cap()?)?)));
        parallel
            .chain(speculative)
            .chain(caps)
            .map(|(setting, path)| (setting, engine.slot(path[0]).name, path))
            .collect()
    })
}
