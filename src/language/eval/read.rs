//! What a name reads at a point.

use super::lookup::Found;
use super::slots::{Slots, Step, typed_slots};
use super::{Point, Stage, tracked};
use crate::base::diagnostic::RuleId;
use crate::base::source::Span;
use crate::base::value::{Formula, Text};
use crate::engine::{self, RoleKind};
use crate::expr::{self, Datum, Decimal, Failed, Field, Item, ReadOnly, Record, Reference, Setting};
use crate::language::resolve::Layer;
use crate::srt::{self, Workload};

/// InferenceX gives a job at most this much host memory, however much the node has.
const MOST_DRAM_MIB: i64 = 2_861_022;

type Read = Result<Option<Datum>, Failed>;
type Stated = Result<Option<Item>, Failed>;

impl<'t> Point<'t> {
    /// The final value of a name, as an expression computed for `role` sees it.
    pub(crate) fn read(&mut self, reference: &Reference, role: Option<RoleKind>, span: Span) -> Read {
        match reference {
            Reference::ReadOnly(name) => self.read_only(*name, span),
            Reference::Variable { name, hidden } => {
                Ok(self.stated(Setting::Let, &[name], role)?.map(|item| item.datum).or_else(|| hidden.clone()))
            }
            Reference::Setting { setting, role: named, keys } => {
                let keys: Vec<&str> = keys.iter().map(Text::as_str).collect();
                match (setting.is_per_role(), named.or(role)) {
                    (false, _) => self.shared(*setting, &keys, span),
                    (true, _) if !matches!(self.stage, Stage::At { .. }) => Err(self.too_early(reference, span)),
                    (true, Some(role)) => self.per_role(*setting, &keys, role, span),
                    (true, None) => {
                        let fault = RuleId::UnsetValue
                            .error(span, format!("`{reference}` is per role, and this is computed for no role"));
                        Err(self.fail(fault.help(format!("name one, as in `decode.{reference}` or `agg.{reference}`"))))
                    }
                }
            }
            Reference::Super | Reference::OfRule(_) => Ok(None),
        }
    }

    /// What `super` reads in a step's value.
    pub(super) fn replaced_by(&mut self, step: &Step<'t>, role: Option<RoleKind>) -> Read {
        let keys: Vec<&str> = step.assignment.keys.iter().map(|key| key.text.as_str()).collect();
        if step.assignment.setting == Setting::Srt {
            return self.srt_field(&keys, step.position);
        }
        Ok(self.stated_before(step.assignment.setting, &keys, role, step.position)?.map(|item| item.datum))
    }

    /// A field of `srt` in whichever layout's spelling it was assigned.
    fn srt_field(&mut self, keys: &[&str], before: usize) -> Read {
        let others = srt::other_spellings(&keys.iter().copied().map(Text::from).collect::<Vec<_>>());
        // An assignment comes right after the steps by which it unsets its other spellings.
        let before = before.saturating_sub(others.len());
        let mut found = self.stated_before(Setting::Srt, keys, None, before)?;
        for other in &others {
            if found.is_none() {
                found = self.stated_before(
                    Setting::Srt,
                    &other.iter().map(Text::as_str).collect::<Vec<_>>(),
                    None,
                    before,
                )?;
            }
        }
        Ok(found.map(|item| item.datum))
    }

    /// The value that all the assignments together give a path.
    pub(super) fn stated(&mut self, setting: Setting, keys: &[&str], role: Option<RoleKind>) -> Stated {
        self.stated_before(setting, keys, role, usize::MAX)
    }

    /// The value that the assignments before a position give a path.
    pub(super) fn stated_before(
        &mut self,
        setting: Setting,
        keys: &[&str],
        role: Option<RoleKind>,
        before: usize,
    ) -> Stated {
        let Some(PathSteps { steps, depth, path, negated }) = self.path_steps(setting, keys)? else { return Ok(None) };
        let steps = match steps.last() {
            None => return Ok(None),
            Some(last) if last.position < before => steps,
            Some(_) => &steps[..steps.partition_point(|step| step.position < before)],
        };
        Ok(self.find(steps, depth, path, role)?.map(|Found { item, step }| match item.datum {
            Datum::Bool(value) if negated != step.is_some_and(|step| step.negated) => {
                Item { datum: Datum::Bool(!value), ..item }
            }
            _ => item,
        }))
    }

    /// The steps that decide a path.
    #[inline]
    pub(super) fn path_steps<'k>(
        &mut self,
        setting: Setting,
        keys: &'k [&'k str],
    ) -> Result<Option<PathSteps<'t, 'k>>, Failed> {
        let table = self.table;
        let slot = |slots: &'t Slots<'t>, name: &str, path, negated| {
            Some(PathSteps { steps: slots.get(name)?, depth: 1, path, negated })
        };
        Ok(match (setting, keys) {
            (Setting::Let, [name, path @ ..]) => slot(table.variables(), name, path, false),
            (Setting::Env, [name, path @ ..]) => slot(&table.sections(self.engine()?).env, name, path, false),
            (Setting::Flags, [name, path @ ..]) => {
                let kind = self.engine()?;
                let found = engine::of(kind).slot(name);
                slot(&table.sections(kind).flags, &found.name, path, found.negated)
            }
            (Setting::Batch | Setting::Memory | Setting::Context, _) => {
                let kind = self.engine()?;
                let typed = typed_slots(kind).iter().find(|(owner, ..)| *owner == setting);
                typed.and_then(|(_, name, path)| slot(&table.sections(kind).flags, name, &path[1..], false))
            }
            _ => Some(PathSteps { steps: table.steps(setting), depth: 0, path: keys, negated: false }),
        })
    }

    fn shared(&mut self, setting: Setting, keys: &[&str], span: Span) -> Read {
        Ok(match (setting, self.stage) {
            (Setting::Workload, _) => self.workload(span)?.map(Datum::Workload),
            (Setting::Conc, Stage::At { conc: None, .. }) if self.axes_failed => return Err(Failed),
            (Setting::Conc, Stage::At { conc, .. }) => {
                self.read_conc |= conc.is_some();
                conc.map(|conc| tracked(conc, Formula::Conc))
            }
            (Setting::Conc, _) => return Err(self.too_early(&"conc", span)),
            (Setting::Srt, _) => self.srt_field(keys, usize::MAX)?,
            (Setting::EngineVersion, _) => {
                self.release()?.version().map(|version| Datum::Str(version.to_string().into()))
            }
            (Setting::File | Setting::Name, _) => self.label(setting)?.map(|(text, _)| Datum::Str(text)),
            _ => self.stated(setting, keys, None)?.map(|item| item.datum),
        })
    }

    fn per_role(&mut self, setting: Setting, keys: &[&str], role: RoleKind, span: Span) -> Read {
        Ok(match (setting, keys) {
            (Setting::Parallel, [part, ..]) => {
                let layout = self.layout(role)?;
                let sizes = [
                    ("tp", layout.tp),
                    ("ep", layout.ep),
                    ("dp", layout.dp),
                    ("pp", layout.pp),
                    ("dcp", layout.dcp),
                    ("gpus", layout.gpus),
                ];
                Some(
                    sizes
                        .iter()
                        .find(|(name, _)| name == part)
                        .map_or(Datum::Bool(layout.dp_attention), |(_, size)| Datum::int(*size)),
                )
            }
            (Setting::Speculative, [part, ..]) => self.speculation(role)?.and_then(|speculative| match *part {
                "method" => Some(Datum::Str(speculative.method.name().into())),
                "tokens" => Some(Datum::int(speculative.tokens)),
                "draft" => speculative.draft.map(Datum::Str),
                _ => Some(Datum::int(speculative.topk.unwrap_or(1))),
            }),
            (Setting::Nodes, _) => match self.stated(setting, keys, Some(role))? {
                Some(item) => Some(item.datum),
                None => self.fewest_nodes(role)?.map(Datum::int),
            },
            (Setting::Gpus, _) => Some(Datum::int(self.gpus(role)?.0)),
            (Setting::Flags | Setting::Env, []) => {
                let sections = self.table.sections(self.engine()?);
                let slots = if setting == Setting::Flags { &sections.flags } else { &sections.env };
                let values = slots.values().filter_map(|steps| self.slot_value(steps, Some(role)));
                let record: Record = values.map(|(key, key_span, item)| (key, Field { key_span, item })).collect();
                Some(Datum::map(record, span, &mut self.ledger)?)
            }
            _ => self.stated(setting, keys, Some(role))?.map(|item| item.datum),
        })
    }

    fn read_only(&mut self, name: ReadOnly, span: Span) -> Read {
        let plan = self.table.plan;
        let name_of =
            |layer: Option<&Layer>| Some(Datum::Str(layer.map(|layer| layer.name.clone()).unwrap_or_default()));
        Ok(match name {
            ReadOnly::Isl | ReadOnly::Osl => match self.workload(span)? {
                Some(Workload::Fixed { isl, osl }) => Some(Datum::int(if name == ReadOnly::Isl { isl } else { osl })),
                _ => None,
            },
            ReadOnly::Recipe => name_of(Some(plan.recipe)),
            ReadOnly::Band => name_of(plan.band),
            ReadOnly::Variant => name_of(plan.variant),
            ReadOnly::Eval => Some(Datum::Bool(self.table.accuracy)),
            ReadOnly::Dram if !matches!(self.stage, Stage::At { .. }) => return Err(self.too_early(&"dram", span)),
            ReadOnly::Dram => self.dram()?,
        })
    }

    fn workload(&mut self, span: Span) -> Result<Option<Workload>, Failed> {
        match self.stage {
            Stage::Workload => Err(self.too_early(&"the workload", span)),
            Stage::At { workload: None, .. } if self.axes_failed => Err(Failed),
            Stage::Conc(workload) | Stage::At { workload, .. } => Ok(workload),
        }
    }

    fn too_early(&mut self, what: &dyn std::fmt::Display, span: Span) -> Failed {
        let stage = if self.stage == Stage::Workload { "workload" } else { "conc" };
        let fault = RuleId::Cycle.error(span, format!("`{stage}` cannot depend on `{what}`"));
        self.fail(fault.help(
            "`workload` is computed first, then `conc`, then the rest; \
             `super` is the value that an assignment replaces",
        ))
    }

    /// The host GB for KV offload: the first role's share of the node, as InferenceX computes it.
    pub(super) fn dram(&mut self) -> Read {
        if self.dram.is_some() {
            return Ok(self.dram.clone());
        }
        let node = self.stated(Setting::Hardware, &["dram-mib"], None)?;
        let utilization = self.stated(Setting::Inferencex, &["dram-utilization"], None)?;
        let (Some(node), Some(utilization)) = (node, utilization) else { return Ok(None) };
        let mib = node.concrete_int(&mut self.ledger)?.min(MOST_DRAM_MIB);
        let role = self.topology()?.0.roles().next().ok_or(Failed)?.0;
        let per_node = self.gpus_per_node()?.0;
        let bytes = (i128::from(mib) << 20) * i128::from(self.gpus(role)?.0.min(per_node));
        expr::pin(&utilization.datum, &mut self.ledger);
        let gigabytes = Decimal::of(&utilization.datum)
            .and_then(|share| share.share_of(bytes, i128::from(per_node) * 1_000_000_000));
        let gigabytes = gigabytes
            .ok_or_else(|| self.fail(expr::mismatch("a fraction such as 0.8", &utilization.datum, utilization.span)))?;
        self.dram = Some(tracked(gigabytes, Formula::Dram));
        Ok(self.dram.clone())
    }
}

/// The steps of a slot, which agree on their first `depth` keys, and the path that is wanted below those.
pub(super) struct PathSteps<'t, 'k> {
    pub(super) steps: &'t [Step<'t>],
    pub(super) depth: usize,
    pub(super) path: &'k [&'k str],
    /// The name was spelt `no-NAME`.
    negated: bool,
}
