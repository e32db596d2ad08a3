//! A role's flags, variables and counts.

use std::sync::{Arc, OnceLock};

use super::Point;
use super::replay::ENTRY_WEIGHT;
use super::slots::typed_slots;
use crate::base::diagnostic::RuleId;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::EngineKind;
use crate::engine::{self, Layout, RoleKind, Speculative};
use crate::expr::{self, Datum, Failed, Item, Setting};
use crate::srt::{self, derive};

/// What source assigns to one role.
pub(super) struct RoleSettings {
    pub(super) kind: RoleKind,
    pub(super) gpus: (i64, Span),
    /// As stated. Zero is `colocate`.
    pub(super) nodes: Option<(i64, Span)>,
    pub(super) flags: Map,
    pub(super) env: Map,
    /// The accepted length, which is not yet pinned in the flags.
    pub(super) acceptance: Option<Node>,
}

impl RoleSettings {
    /// The flags and variables with the accepted length pinned in them.
    pub(super) fn pinned(&self, engine: EngineKind) -> (Map, Map) {
        let (mut flags, mut env) = (self.flags.clone(), self.env.clone());
        if let Some(length) = &self.acceptance {
            engine::of(engine).pin_acceptance(length, &mut flags, &mut env);
        }
        (flags, env)
    }
}

impl Point<'_> {
    pub(super) fn role_settings(&mut self, kind: RoleKind) -> Result<Arc<RoleSettings>, Failed> {
        let weight = |role: &Arc<RoleSettings>| (1 + role.flags.len()) * size_of::<Entry>();
        self.replayed(&self.table.replays().roles, kind, weight, |point| {
            let (mut flags, env) = point.flags_and_env(kind)?;
            let typed = point.check_typed(kind);
            let gpus = point.replayed(&point.table.replays().gpus, kind, size_of_val, |point| point.gpus(kind));
            let nodes = point.nodes(kind);
            let acceptance = typed.and_then(|()| point.acceptance(kind, &flags, &env))?;
            let gpus = gpus?;
            srt::add_size_flag(point.engine()?, &mut flags, gpus.0, gpus.1);
            Ok(Arc::new(RoleSettings { kind, gpus, nodes: nodes?, flags, env, acceptance }))
        })
    }

    pub(super) fn flags_and_env(&mut self, role: RoleKind) -> Result<(Map, Map), Failed> {
        if let Some((bytes, span)) = self.table.sections(self.engine()?).copied {
            self.ledger.spend(bytes, span)?;
        }
        let (replays, weight) = (self.table.replays(), |map: &Map| map.len() * ENTRY_WEIGHT);
        let flags = self.replayed(&replays.flags, role, weight, |point| point.flags(role))?;
        let env = self.replayed(&replays.env, role, weight, |point| point.env(role))?;
        Ok((flags, env))
    }

    fn env(&mut self, role: RoleKind) -> Result<Map, Failed> {
        let slots = &self.table.sections(self.engine()?).env;
        Ok(self.section_of(slots, role, |point, key, key_span, item| {
            point.variable(Entry { key, key_span, node: Node::default() }, item)
        }))
    }

    fn flags(&mut self, role: RoleKind) -> Result<Map, Failed> {
        let engine = self.engine()?;
        Ok(self.section_of(&self.table.sections(engine).flags, role, |point, key, key_span, item| {
            let is_false = matches!(item.datum, Datum::Bool(false));
            Ok(match is_false.then(|| engine::of(engine).negation(&key, point.release().ok()?)).flatten() {
                Some(key) => Entry { key, key_span, node: Node::derived(true, item.span) },
                None => Entry { key, key_span, node: item.into_node() },
            })
        }))
    }

    /// Gives an entry the text of a value. An integer keeps its formula.
    pub(super) fn variable(&mut self, entry: Entry, item: Item) -> Result<Entry, Failed> {
        if !is_variable_name(&entry.key) {
            let fault =
                RuleId::UnsupportedSetting.error(entry.key_span, format!("a shell cannot export `{}`", entry.key));
            self.fail(fault.help("a variable's name has letters, digits and `_`, and does not start with a digit"));
        }
        match item.datum {
            Datum::Null => {
                let fault = expr::mismatch("a value for the variable", &item.datum, item.span);
                return Err(self.fail(fault.help(r#"write "" for an empty variable, or remove it with `unset`"#)));
            }
            Datum::List(_) | Datum::Map(_) => expr::pin(&item.datum, &mut self.ledger),
            _ => {}
        }
        let mut node = item.into_node();
        if node.as_str().is_none() {
            node.value = Value::Str(node.to_text());
        }
        Ok(Entry { node, ..entry })
    }

    /// A typed setting that stands for no flag of this engine would otherwise be dropped without a word.
    fn check_typed(&mut self, role: RoleKind) -> Result<(), Failed> {
        let engine = self.engine()?;
        let typed = [Setting::Parallel, Setting::Speculative, Setting::Batch, Setting::Memory, Setting::Context];
        for setting in
            typed.into_iter().filter(|setting| typed_slots(engine).iter().all(|(owner, ..)| owner != setting))
        {
            let found = self.find(self.table.steps(setting), 0, &[], Some(role))?;
            if let Some(found) = found.filter(|found| !matches!(found.item.datum, Datum::Speculative(None))) {
                let message = format!("`{}` has no meaning for {}", setting.name(), engine::of(engine).title());
                return Err(self.fail(RuleId::UnsupportedSetting.error(found.item.span, message)));
            }
        }
        Ok(())
    }

    /// Only the named flags, so that another flag may read what these give.
    fn some_flags(&mut self, names: &[Text], role: RoleKind) -> Result<Map, Failed> {
        let kind = self.engine()?;
        let mut flags = Map::with_capacity(names.len());
        for name in names {
            let Some(steps) = self.table.sections(kind).flags.get(name.as_str()) else { continue };
            if let Some(super::lookup::Found { item, step: Some(step) }) = self.find(steps, 1, &[], Some(role))? {
                expr::pin(&item.datum, &mut self.ledger);
                flags.set(step.key(0).0, item.into_node());
            }
        }
        Ok(flags)
    }

    pub(super) fn layout(&mut self, role: RoleKind) -> Result<Layout, Failed> {
        let kind = self.engine()?;
        Ok(engine::of(kind).layout(&self.some_flags(&inputs(kind).layout, role)?))
    }

    pub(super) fn speculation(&mut self, role: RoleKind) -> Result<Option<Speculative>, Failed> {
        let kind = self.engine()?;
        Ok(engine::of(kind).speculation(&self.some_flags(&inputs(kind).speculation, role)?, &Map::default()))
    }

    /// The GPUs of each worker, and the line that decides them.
    pub(super) fn gpus(&mut self, role: RoleKind) -> Result<(i64, Span), Failed> {
        if let Some(item) = self.stated(Setting::Gpus, &[], Some(role))? {
            return Ok((item.count(limits::WORKER_GPUS, &mut self.ledger)?, item.span));
        }
        let engine = engine::of(self.engine()?);
        let flags = self.some_flags(&inputs(engine.kind()).layout, role)?;
        let largest = flags.iter().max_by_key(|entry| entry.node.as_int());
        let span = largest.map_or(self.table.plan.recipe.span, |entry| entry.node.span);
        let gpus = engine.layout(&flags).gpus.max(1);
        self.ledger.check(limits::WORKER_GPUS, gpus as usize, span).map(|()| (gpus, span))
    }

    fn nodes(&mut self, role: RoleKind) -> Result<Option<(i64, Span)>, Failed> {
        let Some(item) = self.stated(Setting::Nodes, &[], Some(role))? else { return Ok(None) };
        match item.datum {
            Datum::Colocate if role == RoleKind::Decode => Ok(Some((0, item.span))),
            Datum::Colocate => {
                let fault = RuleId::Type
                    .error(item.span, format!("{} workers have no other role's nodes to share", role.name()));
                Err(self.fail(fault.help("write `decode.nodes = colocate`")))
            }
            _ => Ok(Some((item.count(limits::NODES, &mut self.ledger)?, item.span))),
        }
    }

    /// What a role that does not set `nodes` gets. `None` if the topology lacks it.
    pub(super) fn fewest_nodes(&mut self, role: RoleKind) -> Result<Option<i64>, Failed> {
        let topology = self.topology()?.0;
        // Where decode's `nodes` reads prefill's, it is a number and not `colocate`.
        let is_asked_by_decode = self
            .stack
            .iter()
            .any(|(task, step)| task.role == Some(RoleKind::Decode) && step.assignment.setting == Setting::Nodes);
        let mut sizes = Vec::new();
        for (other, workers) in topology.roles() {
            let is_guest = role == RoleKind::Prefill && other == RoleKind::Decode && !is_asked_by_decode;
            if other == role || (is_guest && matches!(self.nodes(other)?, Some((0, _)))) {
                sizes.push((workers, self.gpus(other)?.0));
            }
        }
        let (spread, gpus_per_node) = (self.spreads_workers()?, self.gpus_per_node()?.0);
        Ok((!sizes.is_empty()).then(|| derive::nodes_needed(&sizes, gpus_per_node, spread)))
    }

    fn acceptance(&mut self, role: RoleKind, flags: &Map, env: &Map) -> Result<Option<Node>, Failed> {
        let steps = self.table.steps(Setting::Speculative);
        let has_pin = |point: &mut Self| {
            let found = point.find(steps, 0, &[], Some(role))?;
            Ok(found.and_then(|found| match found.item.datum {
                Datum::Speculative(Some(stated)) => Some((stated.acceptance.clone()?, found.item.span)),
                _ => None,
            }))
        };
        let Some((pin, span)) = has_pin(self)?.filter(|_| !self.table.accuracy) else { return Ok(None) };
        let Some(speculation) = engine::of(self.engine()?).speculation(flags, env) else { return Ok(None) };
        let Value::List(curve) = pin else { return Ok(Some(Node::derived(pin, span))) };
        let length = usize::try_from(speculation.tokens.saturating_sub(1)).ok().and_then(|at| curve.get(at));
        length.map(|length| Some(Node::derived(length.value.clone(), span))).ok_or_else(|| {
            let message =
                format!("`acceptance` lists {} lengths, so it has none for k = {}", curve.len(), speculation.tokens);
            self.fail(RuleId::Type.error(span, message))
        })
    }

    /// Named lines of shell, in the order of their first assignment.
    pub(super) fn shell_lines(&mut self, setting: Setting, path: &[&str]) -> Vec<Text> {
        let mut lines = Vec::new();
        for entry in self.section(setting, path) {
            match entry.node.value {
                Value::Str(line) => lines.push(line),
                other => drop(self.fail(
                    RuleId::Type.error(entry.node.span, format!("expected a line of shell, found {}", other.kind())),
                )),
            }
        }
        lines
    }
}

/// The slots that an engine's layout and its speculation are read from.
struct Inputs {
    layout: Vec<Text>,
    speculation: Vec<Text>,
}

fn inputs(kind: EngineKind) -> &'static Inputs {
    static INPUTS: [OnceLock<Inputs>; EngineKind::ALL.len()] = [const { OnceLock::new() }; _];
    INPUTS[kind as usize].get_or_init(|| {
        let engine = engine::of(kind);
        let slots = |names: &[&str]| names.iter().map(|name| engine.slot(name).name).collect();
        Inputs { layout: slots(engine.layout_inputs()), speculation: slots(engine.speculation_inputs()) }
    })
}

pub(super) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() | (byte == b'_'))
}
