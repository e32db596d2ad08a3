//! The one rule for merging: the last step that holds wins, and later steps below it change its keys.

use std::rc::Rc;
use std::sync::Arc;

use super::slots::{Keys, Slots, Step};
use super::{Frame, Point, Task};
use crate::base::diagnostic::RuleId;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::engine::{self, FlagPath, RoleKind, Settings};
use crate::expr::{self, Datum, Facts, Failed, Field, Item, Record, Setting, Term, TermKind};
use crate::language::resolve::{Action, Reach, check_fact, computed_section};

/// A slot's value, with the step whose spelling is written.
pub(super) struct Found<'t> {
    pub(super) item: Item,
    pub(super) step: Option<Step<'t>>,
}

type Lookup<'t> = Result<Option<Found<'t>>, Failed>;

impl<'t> Point<'t> {
    /// The value at `path` below a slot. All of `steps` agree on their first `depth` keys.
    pub(super) fn find(
        &mut self,
        steps: &[Step<'t>],
        depth: usize,
        path: &[&str],
        role: Option<RoleKind>,
    ) -> Lookup<'t> {
        if steps.is_empty() { Ok(None) } else { self.descend(steps, depth, None, path, role) }
    }

    fn descend(
        &mut self,
        steps: &[Step<'t>],
        depth: usize,
        inherited: Option<Item>,
        path: &[&str],
        role: Option<RoleKind>,
    ) -> Lookup<'t> {
        let (base, later) = match self.last_holding(steps, depth, role)? {
            Some(at) => {
                (self.value(&steps[at], role)?.map(|item| Found { item, step: Some(steps[at]) }), &steps[at + 1..])
            }
            None => (inherited.map(|item| Found { item, step: None }), steps),
        };
        let Some((key, rest)) = path.split_first() else {
            let is_plain =
                later.iter().all(|step| step.depth() <= depth && !matches!(step.assignment.action, Action::MakeMap));
            return if is_plain { Ok(base) } else { self.amend(base, later, depth, role) };
        };
        let below: Vec<Step> =
            later.iter().filter(|step| step.depth() > depth && step.key(depth).0 == *key).copied().collect();
        let inherited = match base {
            Some(Found { item, .. }) => self.opened(item.clone())?.field(key, item.span, &mut self.ledger)?,
            None => None,
        };
        self.descend(&below, depth + 1, inherited, rest, role)
    }

    /// The last step that holds and replaces the whole value at `depth`.
    #[inline]
    pub(super) fn last_holding(
        &mut self,
        steps: &[Step<'t>],
        depth: usize,
        role: Option<RoleKind>,
    ) -> Result<Option<usize>, Failed> {
        for (at, step) in steps.iter().enumerate().rev() {
            if step.depth() <= depth && !matches!(step.assignment.action, Action::MakeMap) && self.holds(step, role)? {
                step.assignment.mark_won();
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Applies the steps that reach below a value.
    fn amend(
        &mut self,
        base: Option<Found<'t>>,
        steps: &[Step<'t>],
        depth: usize,
        role: Option<RoleKind>,
    ) -> Lookup<'t> {
        let mut groups = Slots::default();
        let (mut last, mut keeps_empty) = (None, false);
        for step in steps {
            let makes_map = matches!(step.assignment.action, Action::MakeMap);
            if step.depth() > depth {
                groups.entry(step.key(depth).0).or_default().push(*step);
            } else if makes_map && self.holds(step, role)? {
                step.assignment.mark_won();
                (last, keeps_empty) = (Some(*step), true);
            }
        }
        let opened = base.as_ref().map(|found| self.opened(found.item.clone())).transpose()?;
        if let Some(Found { item, step }) = base.as_ref().filter(|_| depth == 0)
            && matches!(item.datum, Datum::Model(_) | Datum::Hardware(_))
        {
            let datum = self.with_facts(item, &groups)?;
            return Ok(Some(Found { item: Item::computed(datum, item.span), step: *step }));
        }
        let mut record =
            if let Some(Datum::Map(record)) = &opened { record.content.clone() } else { Record::default() };
        let (had_keys, mut failed) = (record.len(), false);
        for (key, group) in &groups {
            let inherited = record.get(*key).map(|field| field.item.clone());
            match self.descend(group, depth + 1, inherited, &[], role) {
                Ok(Some(Found { item, step: Some(step) })) => {
                    last = last.filter(|last: &Step| last.position > step.position).or(Some(step));
                    record.insert((*key).into(), Field { key_span: step.key(depth).1, item });
                }
                Ok(Some(Found { item, step: None })) => {
                    drop(record.entry((*key).into()).and_modify(|field| field.item = item))
                }
                Ok(None) => drop(record.shift_remove(*key)),
                Err(Failed) => failed = true,
            }
        }
        // The other keys of a section can still be checked, but an expression must not read a part for the whole.
        if failed && !(depth == 0 && self.is_lenient && self.stack.is_empty()) {
            return Err(Failed);
        }
        self.partial |= failed;
        if record.is_empty() && !keeps_empty {
            return Ok(base.filter(|_| had_keys == 0));
        }
        let step = last.or(base.as_ref().and_then(|found| found.step));
        let own_span = step.filter(|step| depth > 0 && step.depth() >= depth).map(|step| step.key(depth - 1).1);
        let span = base.as_ref().map(|found| found.item.span).or(own_span).unwrap_or(steps[0].assignment.span);
        Ok(Some(Found { item: Item::computed(Datum::map(record, span, &mut self.ledger)?, span), step }))
    }

    /// Text that holds a JSON object opens into a map, so that one key of a flag written as JSON can be set or read.
    fn opened(&mut self, item: Item) -> Result<Datum, Failed> {
        match &item.datum {
            Datum::Str(text) if text.trim_start().starts_with('{') => match Node::parse_json(text, item.span) {
                Ok(node) => Datum::from_value(&node, item.span, &mut self.ledger),
                Err(why) => Err(self
                    .fail(RuleId::Type.error(item.span, format!("a key of this is used, but it is not JSON: {why}")))),
            },
            _ => Ok(item.datum),
        }
    }

    /// A model or a node, with the fields that the recipe assigns or unsets.
    fn with_facts(&mut self, base: &Item, changes: &Slots<'t>) -> Result<Datum, Failed> {
        let (setting, mut facts) = match &base.datum {
            Datum::Model(facts) => (Setting::Model, Facts::clone(facts)),
            Datum::Hardware(facts) => (Setting::Hardware, Facts::clone(facts)),
            other => return Ok(other.clone()),
        };
        let mut result = Ok(());
        for (&key, steps) in changes {
            let inherited = base.datum.field(key, base.span, &mut self.ledger)?;
            let changed = self.descend(steps, 1, inherited, &[], None).and_then(|found| {
                match found {
                    Some(Found { item, step: Some(_) }) if key == "config" => {
                        let fault =
                            RuleId::ModelConfig.error(item.span, "only a `model` declaration can state `config`");
                        return Err(self.fail(fault));
                    }
                    Some(Found { item, step: Some(step) }) => {
                        check_fact(setting, key, &item, &mut self.ledger)?;
                        facts.stated.insert(Entry { key: key.into(), key_span: step.key(0).1, node: item.to_node() });
                    }
                    Some(_) => {}
                    // Null hides the catalog's value.
                    None if facts.built_in.is_some_and(|known| known.get(key).is_some()) => {
                        facts.stated.set(key, Node::derived(Value::Null, base.span));
                    }
                    None => drop(facts.stated.remove(key)),
                }
                Ok(())
            });
            result = result.and(changed);
        }
        if setting == Setting::Model {
            facts.follow_checkpoint();
        }
        result.map(|()| if setting == Setting::Model { Datum::Model } else { Datum::Hardware }(Arc::new(facts)))
    }

    #[inline]
    pub(super) fn holds(&mut self, step: &Step<'t>, role: Option<RoleKind>) -> Result<bool, Failed> {
        let scope = &step.assignment.scope;
        if !scope.includes(role) || scope.conditions.is_empty() {
            return Ok(scope.includes(role));
        }
        let task = Task { position: step.position, role, is_condition: true };
        Ok(matches!(self.run(task)?, Datum::Bool(true)))
    }

    /// What a step gives its slot.
    pub(super) fn value(&mut self, step: &Step<'t>, role: Option<RoleKind>) -> Result<Option<Item>, Failed> {
        let (Action::Set { value: Term { span, .. }, .. }, setting) =
            (&step.assignment.action, step.assignment.setting)
        else {
            return Ok(None);
        };
        let written = match (step.keys, role) {
            (Keys::Flag(slot), Some(role)) if setting.cap().is_none() => {
                at_slot(&*self.group(step, role)?, slot, *span)
            }
            (Keys::Variable(slot), Some(role)) => {
                self.group(step, role)?.env.iter().find(|(name, _)| *name == slot).map(|(_, value)| value.clone())
            }
            _ => return self.assigned(step, role)?.map(|item| self.checked(step, item)).transpose(),
        };
        written.map(|value| Ok(Item::computed(Datum::from_value(&value, *span, &mut self.ledger)?, *span))).transpose()
    }

    fn checked(&mut self, step: &Step<'t>, item: Item) -> Result<Item, Failed> {
        match (step.assignment.setting, step.keys, &item.datum) {
            (setting, Keys::Flag(_), _) => self.cap(setting, item),
            (Setting::Srt, Keys::Stated([section]), Datum::Map(_)) => {
                Err(self.fail(computed_section(&format!("srt.{}", section.text), item.span)))
            }
            _ => Ok(item),
        }
    }

    /// The value on the right of a step's assignment.
    pub(super) fn assigned(&mut self, step: &Step<'t>, role: Option<RoleKind>) -> Result<Option<Item>, Failed> {
        let Action::Set { value, literal } = &step.assignment.action else { return Ok(None) };
        let datum = match &value.kind {
            TermKind::Constant(datum) => datum.clone(),
            _ => self.run(Task { position: step.position, role, is_condition: false })?,
        };
        Ok(Some(Item { datum, span: value.span, literal: *literal }))
    }

    fn cap(&mut self, setting: Setting, item: Item) -> Result<Item, Failed> {
        match (setting, &item.datum) {
            // A key that a typed setting stands for is not in the text, so no fix may rename it.
            (_, Datum::Int(..)) | (Setting::Memory, Datum::Decimal(_)) => Ok(Item { literal: false, ..item }),
            (Setting::Memory, other) => Err(self.fail(expr::mismatch("a fraction such as 0.85", other, item.span))),
            (_, other) => Err(self.fail(expr::mismatch("an integer", other, item.span))),
        }
    }

    /// The flags and variables that a `parallel` or `speculative` assignment stands for.
    pub(super) fn group(&mut self, step: &Step<'t>, role: RoleKind) -> Result<Rc<Settings>, Failed> {
        let task = Task { position: step.position, role: Some(role), is_condition: false };
        let item = self.assigned(step, Some(role))?.ok_or(Failed)?;
        let (engine, release) = (engine::of(self.engine()?), self.release()?);
        // The kept settings are looked up only after their inputs were read, since a replay must ask for those too.
        if let Some((_, known)) = self.groups.iter().find(|(known, _)| *known == task) {
            return known.clone();
        }
        let unsupported = |why: String| RuleId::UnsupportedSetting.error(item.span, why);
        let by_convention = step.assignment.scope.roles.is_empty();
        let settings = match (step.assignment.setting, &item.datum) {
            (Setting::Parallel, Datum::Parallel(parallel)) => {
                engine.write_parallel(parallel, release).map_err(unsupported)
            }
            (Setting::Parallel, other) => Err(expr::mismatch("`tp(n)`, `tep(n)` or `dep(n)`", other, item.span)),
            (_, Datum::Speculative(None)) => Ok(Settings::default()),
            (_, Datum::Speculative(Some(speculative))) => {
                engine.write_speculative(speculative, role, by_convention, release).map_err(unsupported)
            }
            (_, other) => Err(expr::mismatch("`none`, or a method such as `mtp(2)`", other, item.span)),
        };
        let settings = settings.map(Rc::new).map_err(|fault| self.fail(fault));
        if let Some(caveat) = settings.as_ref().ok().and_then(|settings| settings.caveat) {
            let message = format!("{caveat}, and the image does not tell its release");
            let warning = RuleId::UnsupportedSetting.warning(item.span, message);
            self.ledger.diagnostics.push(warning.help("state the release in `engine-version`"));
        }
        self.groups.push((task, settings.clone()));
        settings
    }

    /// A role's flags or variables. `finish` makes a slot's entry.
    pub(super) fn section_of(
        &mut self,
        slots: &Slots<'t>,
        role: RoleKind,
        mut finish: impl FnMut(&mut Self, Text, Span, Item) -> Result<Entry, Failed>,
    ) -> Map {
        let mut map = Map::with_capacity(slots.len());
        for steps in slots.values() {
            let Some((key, key_span, item)) = self.slot_value(steps, Some(role)) else { continue };
            match finish(self, key, key_span, item) {
                Ok(entry) => map.push(entry),
                Err(Failed) => self.partial = true,
            }
        }
        map
    }

    /// A slot's value under the winner's spelling. One that fails is left out.
    pub(super) fn slot_value(&mut self, steps: &[Step<'t>], role: Option<RoleKind>) -> Option<(Text, Span, Item)> {
        let found = self.find(steps, 1, &[], role).and_then(|found| {
            if let Some(Found { item, .. }) = &found {
                let bytes = item.datum.deep_bytes();
                self.ledger.spend(if item.literal && bytes <= expr::SMALL_CONSTANT { 0 } else { bytes }, item.span)?;
            }
            Ok(found)
        });
        self.partial |= found.is_err();
        let Found { item, step } = found.ok()??;
        let (key, key_span) = step?.key(0);
        Some((key.into(), key_span, item))
    }
}

/// What a typed setting writes at one of its slots: a value, a map of those below it, or nothing.
fn at_slot(settings: &Settings, slot: FlagPath, span: Span) -> Option<Value> {
    let mut below: Option<Map> = None;
    for (path, value) in &settings.flags {
        match path.strip_prefix(slot) {
            Some([]) => return Some(value.clone()),
            Some(keys) => below.get_or_insert_default().set_at(keys, Node::derived(value.clone(), span)),
            None => {}
        }
    }
    below.map(Value::Map)
}

impl Frame<'_, '_> {
    pub(super) fn satisfies(&mut self, scope: &Reach) -> Result<bool, Failed> {
        for (condition, expected) in &scope.conditions {
            if expr::expect_bool(condition, self)? != *expected {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
