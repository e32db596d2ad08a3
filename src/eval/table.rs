//! A plan's assignments, sorted by the slot that each one sets.

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::deployment::EngineKind;
use crate::engine::{self, FlagPath};
use crate::expr::{Datum, ReadOnly, Reference, Setting, Term, TermKind};
use crate::resolve::{Action, Assignment, Plan, Reach};
use crate::source::Span;
use crate::syntax::ast::{Name, Operator};
use crate::value::Text;

/// The tokens that an accuracy job gets beyond its input and output, as InferenceX gives them.
const ACCURACY_HEADROOM: i64 = 256;

pub(crate) struct Table<'p> {
    pub(super) plan: &'p Plan<'p>,
    /// For a harness script's accuracy job.
    pub(super) accuracy: bool,
    /// The position of the variant's first assignment.
    pub(super) variant_start: usize,
    /// By setting, for those that have no slots.
    steps: [Vec<Step<'p>>; Setting::COUNT],
    pub(super) variables: Slots<'p>,
    /// Which keys share a slot depends on the engine. Filled for each engine that the plan may choose.
    by_engine: [Worker<'p>; EngineKind::ALL.len()],
}

#[derive(Default)]
pub(super) struct Worker<'p> {
    pub(super) flags: Slots<'p>,
    pub(super) env: Slots<'p>,
}

/// The steps of each slot, in the order of first assignment.
pub(super) type Slots<'p> = IndexMap<&'p str, Vec<Step<'p>>, RandomState>;

/// One assignment's effect on one slot. `parallel` and `speculative` make a step for each slot of their group.
#[derive(Clone, Copy)]
pub(super) struct Step<'p> {
    /// Counts the plan's assignments, so a later one has a higher position.
    pub(super) position: usize,
    pub(super) assignment: &'p Assignment,
    pub(super) bindings: &'p [Option<Datum>],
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
    pub(super) fn depth(&self) -> usize {
        match self.keys {
            Keys::Stated(keys) => keys.len(),
            Keys::Flag(path) => path.len(),
            Keys::Variable(_) => 1,
        }
    }

    /// A key as it is spelt, with its place.
    pub(super) fn key(&self, depth: usize) -> (&'p str, Span) {
        match self.keys {
            Keys::Stated(keys) => (&keys[depth].text, keys[depth].span),
            Keys::Flag(path) => (path[depth], self.assignment.key_span),
            Keys::Variable(name) => (name, self.assignment.key_span),
        }
    }
}

impl<'p> Table<'p> {
    /// `accuracy` comes from [`accuracy_context`], and makes this the table of an accuracy job.
    pub(crate) fn new(plan: &'p Plan<'p>, accuracy: Option<&'p Assignment>) -> Self {
        let stated = plan
            .layers
            .iter()
            .flat_map(|layer| layer.body.assignments.iter().map(|assignment| (assignment, layer.bindings.as_slice())));
        let step = |(position, (assignment, bindings)): (usize, (&'p Assignment, _))| Step {
            position,
            assignment,
            bindings,
            keys: Keys::Stated(&assignment.keys),
            negated: false,
        };
        let in_order = stated.chain(accuracy.map(|assignment| (assignment, &[][..]))).enumerate().map(step);
        let variant_start = plan.layers[..plan.variant_start].iter().map(|layer| layer.body.assignments.len()).sum();
        let (steps, variables, by_engine) = Default::default();
        let mut table = Self { plan, accuracy: accuracy.is_some(), variant_start, steps, variables, by_engine };
        // Flags and variables are found by their slots alone.
        let mut keyed = 0;
        for step in in_order.clone() {
            match step.assignment.setting {
                Setting::Flags | Setting::Env => keyed += 1,
                Setting::Let => table.variables.entry(step.key(0).0).or_default().push(step),
                setting => table.steps[setting as usize].push(step),
            }
        }
        for kind in EngineKind::ALL {
            if table.may_choose(kind) {
                let slots = || Slots::with_capacity_and_hasher(keyed + typed_slots(kind).len(), RandomState::default());
                let mut worker = Worker { flags: slots(), env: slots() };
                in_order
                    .clone()
                    .filter(|step| step.assignment.setting.is_per_role())
                    .for_each(|step| worker.add(step, kind));
                table.by_engine[kind as usize] = worker;
            }
        }
        table
    }

    pub(super) fn steps(&self, setting: Setting) -> &[Step<'p>] {
        &self.steps[setting as usize]
    }

    pub(super) fn worker(&self, kind: EngineKind) -> &Worker<'p> {
        &self.by_engine[kind as usize]
    }

    fn may_choose(&self, kind: EngineKind) -> bool {
        self.steps(Setting::Engine).iter().any(|step| match &step.assignment.action {
            Action::Set { value: Term { kind: TermKind::Constant(datum), .. }, .. } => {
                matches!(datum, Datum::Engine(stated) if *stated == kind)
            }
            action => matches!(action, Action::Set { .. }),
        })
    }
}

impl<'p> Worker<'p> {
    fn add(&mut self, step: Step<'p>, kind: EngineKind) {
        let assignment = step.assignment;
        match (assignment.setting, assignment.keys.first()) {
            (Setting::Flags, Some(key)) => {
                let slot = assignment.slots[kind as usize].get_or_init(|| engine::of(kind).slot(&key.text));
                slot_of(&mut self.flags, &slot.name).push(Step { negated: slot.negated, ..step });
            }
            (Setting::Env, Some(key)) => slot_of(&mut self.env, &key.text).push(step),
            (Setting::Flags, None) => end_all(&mut self.flags, step),
            (Setting::Env, None) => end_all(&mut self.env, step),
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
}

/// Unsetting a whole section ends each slot that it has so far, but for those that are ended for good already.
fn end_all<'p>(slots: &mut Slots<'p>, step: Step<'p>) {
    let is_final = |last: &Step| {
        let Reach { roles, conditions } = &last.assignment.scope;
        last.depth() == 0 && roles.is_empty() && conditions.is_empty()
    };
    slots.values_mut().filter(|steps| !steps.last().is_some_and(is_final)).for_each(|steps| steps.push(step));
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

/// `when has(isl) { context = isl + osl + 256 }`, which comes last in an accuracy job.
pub(crate) fn accuracy_context(span: Span) -> Assignment {
    let term = |kind| Box::new(Term { kind, span });
    let read = |name| term(TermKind::Read(Reference::ReadOnly(name)));
    let lengths = term(TermKind::Binary(Operator::Add, read(ReadOnly::Isl), read(ReadOnly::Osl)));
    let value =
        *term(TermKind::Binary(Operator::Add, lengths, term(TermKind::Constant(Datum::int(ACCURACY_HEADROOM)))));
    let scope = Reach { roles: Vec::new(), conditions: vec![(term(TermKind::Has(read(ReadOnly::Isl))).into(), true)] };
    Assignment::new(Setting::Context, Vec::new(), scope, Action::Set { value, literal: false }, span, span)
}
