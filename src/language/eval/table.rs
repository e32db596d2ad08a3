//! A plan's assignments, sorted by the slot that each one sets.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::replay::{Kept, Replays};
use super::slots::{Keys, Sections, Slots, Step, typed_slots};
use crate::base::source::Span;
use crate::catalog::EngineKind;
use crate::expr::{Datum, ReadOnly, Reference, Setting, Term, TermKind};
use crate::language::resolve::{Action, Assignment, Layer, Plan, Reach};
use crate::syntax::ast::Operator;

/// The tokens that an accuracy job gets beyond its input and output, as InferenceX gives them.
const ACCURACY_HEADROOM: i64 = 256;

/// The bytes of a step with its copy in a slot, and of that slot.
const STEP_WEIGHT: usize = 5 * size_of::<Step>();

pub(crate) struct Table<'p> {
    pub(crate) plan: &'p Plan<'p>,
    /// For a harness script's accuracy job.
    pub(super) accuracy: bool,
    sorted: Arc<Sorted<'p>>,
}

/// All that follows from a plan's bodies alone, and so is the same in each turn of a loop.
pub(crate) struct Sorted<'p> {
    /// By position.
    in_order: Vec<Step<'p>>,
    /// By setting, for those that have no slots.
    steps: [Vec<Step<'p>>; Setting::COUNT],
    variables: Slots<'p>,
    /// Which keys share a slot depends on the engine. Filled for each engine that the plan may choose.
    by_engine: [Sections<'p>; EngineKind::ALL.len()],
    replays: Replays,
}

/// The tables that one core has made for plans in loops.
#[derive(Default)]
// The tables of all cores lie side by side, and a core that locks its own must not take a cache line from the next.
#[repr(align(128))]
pub(crate) struct Tables<'p> {
    /// By the place of the recipe, and then of each body.
    by_bodies: HashMap<Vec<Span>, Arc<Sorted<'p>>>,
    kept: Kept,
}

impl<'p> Tables<'p> {
    pub(crate) fn sorted(&mut self, plan: &Plan<'p>) -> Arc<Sorted<'p>> {
        if plan.layers.iter().all(|layer| layer.bindings.is_empty()) {
            return Sorted::unshared(plan, None);
        }
        if self.kept.is_full() {
            *self = Self::default();
        }
        let bodies = [plan.recipe.span].into_iter().chain(plan.layers.iter().map(|layer| layer.body.span)).collect();
        self.by_bodies.entry(bodies).or_insert_with(|| Sorted::new(plan, None, &self.kept).into()).clone()
    }
}

impl<'p> Table<'p> {
    /// `accuracy` comes from [`accuracy_context`], and makes this the table of an accuracy job.
    pub(crate) fn new(plan: &'p Plan<'p>, accuracy: Option<&'p Assignment>) -> Self {
        Self { plan, accuracy: accuracy.is_some(), sorted: Sorted::unshared(plan, accuracy) }
    }

    /// `sorted` is what [`Tables::sorted`] gave for this plan.
    pub(crate) fn of_sorted(plan: &'p Plan<'p>, sorted: Arc<Sorted<'p>>) -> Self {
        Self { plan, accuracy: false, sorted }
    }

    /// The table of an accuracy job that has a recipe of its own, whose context stays as it is stated.
    pub(crate) fn of_accuracy_recipe(plan: &'p Plan<'p>) -> Self {
        Self { accuracy: true, ..Self::new(plan, None) }
    }

    #[inline]
    pub(super) fn step(&self, position: usize) -> &Step<'p> {
        &self.sorted.in_order[position]
    }

    #[inline]
    pub(super) fn steps(&self, setting: Setting) -> &[Step<'p>] {
        &self.sorted.steps[setting as usize]
    }

    #[inline]
    pub(super) fn variables(&self) -> &Slots<'p> {
        &self.sorted.variables
    }

    #[inline]
    pub(super) fn sections(&self, kind: EngineKind) -> &Sections<'p> {
        &self.sorted.by_engine[kind as usize]
    }

    #[inline]
    pub(super) fn replays(&self) -> &Replays {
        &self.sorted.replays
    }

    /// The values of the loops around a step.
    #[inline]
    pub(super) fn bindings(&self, step: &Step) -> &'p [Option<Datum>] {
        self.plan.layers.get(step.layer).map_or(&[], |layer| &layer.bindings)
    }

    pub(super) fn is_of_variant(&self, step: &Step) -> bool {
        step.layer >= self.plan.variant_start
    }
}

impl<'p> Sorted<'p> {
    /// For one plan alone, so its memory counts for no core.
    fn unshared(plan: &Plan<'p>, accuracy: Option<&'p Assignment>) -> Arc<Self> {
        Self::new(plan, accuracy, &Kept::default()).into()
    }

    fn new(plan: &Plan<'p>, accuracy: Option<&'p Assignment>, kept: &Kept) -> Self {
        let of_layer = |(at, layer): (usize, &&'p Layer)| layer.body.assignments.iter().map(move |it| (at, it));
        let stated = plan.layers.iter().enumerate().flat_map(of_layer);
        let step = |(position, (layer, assignment)): (usize, (usize, &'p Assignment))| Step {
            position,
            assignment,
            layer,
            keys: Keys::Stated(&assignment.keys),
            negated: false,
        };
        let in_order = stated.chain(accuracy.map(|it| (plan.layers.len(), it))).enumerate().map(step).collect();
        let (steps, variables, by_engine) = Default::default();
        let mut sorted = Self {
            in_order,
            steps,
            variables,
            by_engine,
            replays: Replays { kept: kept.clone(), ..Replays::default() },
        };
        // Flags and variables are found by their slots alone.
        let mut keyed = 0;
        for &step in &sorted.in_order {
            match step.assignment.setting {
                Setting::Flags | Setting::Env => keyed += 1,
                Setting::Let => sorted.variables.entry(step.key(0).0).or_default().push(step),
                setting => sorted.steps[setting as usize].push(step),
            }
        }
        kept.add(size_of::<Self>() + size_of_val(&plan.layers[..]) + sorted.in_order.len() * STEP_WEIGHT);
        for kind in EngineKind::ALL {
            if sorted.may_choose(kind) {
                let slots = || Slots::with_capacity_and_hasher(keyed + typed_slots(kind).len(), RandomState::default());
                let mut sections = Sections { flags: slots(), env: slots(), copied: None };
                let per_role = sorted.in_order.iter().filter(|step| step.assignment.setting.is_per_role());
                per_role.for_each(|step| sections.add(*step, kind));
                kept.add(sections.copied.map_or(0, |(bytes, _)| bytes));
                sorted.by_engine[kind as usize] = sections;
            }
        }
        sorted
    }

    fn may_choose(&self, kind: EngineKind) -> bool {
        self.steps[Setting::Engine as usize].iter().any(|step| match &step.assignment.action {
            Action::Set { value: Term { kind: TermKind::Constant(datum), .. }, .. } => {
                matches!(datum, Datum::Engine(stated) if *stated == kind)
            }
            action => matches!(action, Action::Set { .. }),
        })
    }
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
