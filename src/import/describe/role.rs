//! A role's counts, flags and variables.

use std::ops::Range;

use super::{Described, Describer, count, refusal, typed};
use crate::base::limits;
use crate::base::source::{Span, printable};
use crate::base::value::{Entry, Map, Text, Value};
use crate::catalog::EngineKind;
use crate::engine::{self, Cap, Engine, Flags, RoleKind};
use crate::import::literal;
use crate::import::setting::{Action, Bond, Setting, merge_roles, origin};
use crate::srt::{self, Role, derive};
use crate::syntax::spell;

/// A value that is no map, or an empty one.
#[derive(Clone)]
pub(super) struct Leaf {
    /// As source spells it, from `flags`, `env` or `srt`.
    pub(super) path: Vec<Text>,
    /// The same with a flag's one name for all its spellings.
    pub(super) slot: Vec<Text>,
    pub(super) value: Value,
    pub(super) span: Span,
    pub(super) origin: Option<Range<u32>>,
}

/// The values of one role that no typed setting stands for yet.
pub(super) struct Unclaimed<'a> {
    pub(super) role: &'a Role,
    pub(super) leaves: Vec<Leaf>,
}

pub(super) fn flatten(map: &Map, path: &mut Vec<Text>, leaves: &mut Vec<Leaf>) {
    map.iter().for_each(|entry| flatten_entry(entry, path, leaves));
}

fn flatten_entry(entry: &Entry, path: &mut Vec<Text>, leaves: &mut Vec<Leaf>) {
    path.push(entry.key.clone());
    match &entry.node.value {
        Value::Map(inner) if !inner.is_empty() => flatten(inner, path, leaves),
        value => {
            let (value, span) = (value.clone(), entry.node.span);
            leaves.push(Leaf { path: path.clone(), slot: path.clone(), value, span, origin: Some(origin(entry)) });
        }
    }
    path.pop();
}

impl Describer<'_> {
    pub(super) fn roles(&mut self, roles: &[&Role]) -> Described {
        let engine = engine::of(self.deployment.engine.unwrap_or(EngineKind::Mocker));
        let mut unclaimed: Vec<Unclaimed> = roles.iter().map(|role| self.unclaimed(engine, role)).collect();
        if !self.context.is_plain {
            for role in &mut unclaimed {
                self.settings.extend(typed::parallel(engine, self.release, role));
            }
            self.speculation(engine, &mut unclaimed)?;
            unclaimed.iter_mut().for_each(|role| self.caps(engine, role));
        }
        for Unclaimed { role, leaves } in unclaimed {
            self.counts(engine, role);
            for leaf in leaves {
                let setting = self.raw(Some(role.kind), &leaf)?;
                self.settings.push(setting);
            }
        }
        Ok(())
    }

    fn unclaimed<'r>(&mut self, engine: &dyn Engine, role: &'r Role) -> Unclaimed<'r> {
        let mut leaves = Vec::new();
        flatten(&role.env, &mut vec!["env".into()], &mut leaves);
        let flags = Flags::new(engine.kind(), &role.flags);
        let winners = srt::normal::deciding_keys(engine, &role.flags);
        for stated in flags.iter() {
            let entry = stated.entry;
            let would_negate =
                entry.node.as_bool() == Some(false) && engine.negation(&entry.key, self.release).is_some();
            if would_negate || !winners.contains(&entry.key) {
                let why =
                    if stated.is_passed() { "another spelling of it wins" } else { "srtctl passes nothing for it" };
                let line = format!("# Left out, as {why}: {} = {}", spell::key(&entry.key), entry.node.to_json());
                let remark = Setting::new(Some(role.kind), &[""; 0], Action::Remark(printable(&line)));
                self.settings.push(Setting { origins: vec![origin(entry)], ..remark });
                continue;
            }
            let json = literal::json_map(&entry.node).filter(|_| engine.takes_command_line() && !self.context.is_plain);
            let first = leaves.len();
            match json {
                Some(node) => flatten_entry(&Entry { node, ..entry.clone() }, &mut vec!["flags".into()], &mut leaves),
                None => flatten_entry(entry, &mut vec!["flags".into()], &mut leaves),
            }
            for (at, leaf) in leaves[first..].iter_mut().enumerate() {
                // The keys in a string of JSON share its place, and its comment belongs above the first.
                if at > 0 && entry.node.as_str().is_some() {
                    leaf.origin = None;
                }
                if let Some(flag) = stated.flag.filter(|_| !stated.negated && stated.inner.is_none()) {
                    leaf.slot[1] = flag.name.into();
                }
            }
        }
        Unclaimed { role, leaves }
    }

    fn speculation(&mut self, engine: &dyn Engine, roles: &mut [Unclaimed]) -> Described {
        let release = self.release;
        let kinds: Vec<RoleKind> = roles.iter().map(|unclaimed| unclaimed.role.kind).collect();
        let (mut settings, leftovers) = typed::speculative(engine, release, roles, self.context.row.is_some());
        let is_for_all = settings.iter().any(|setting| setting.key.role.is_none());
        let leftovers = leftovers.iter().map(|(role, leaf)| self.raw(Some(*role), leaf)).collect::<Described<_>>()?;
        settings.extend(merge_roles(leftovers, &kinds, |_| is_for_all));
        self.settings.extend(settings.into_iter().map(|setting| Setting { bond: Bond::Speculation, ..setting }));
        Ok(())
    }

    fn caps(&mut self, engine: &dyn Engine, unclaimed: &mut Unclaimed) {
        for (cap, name) in [(Cap::Batch, "batch"), (Cap::Memory, "memory"), (Cap::Context, "context")] {
            let Some(slot) = engine.cap_flag(cap).map(|path| typed::flag_slot(engine, path)) else { continue };
            let suits = |value: &Value| match cap {
                Cap::Memory => {
                    matches!(value, Value::Decimal(_)) && value.as_f64().is_some_and(|n| n > 0.0 && n <= 1.0)
                }
                _ => self.is_count(value),
            };
            if let Some(at) = unclaimed.leaves.iter().position(|leaf| leaf.slot == slot && suits(&leaf.value))
                && let Ok(mut setting) = self.raw(Some(unclaimed.role.kind), &unclaimed.leaves[at])
            {
                unclaimed.leaves.remove(at);
                setting.key.path = vec![name.into()];
                self.settings.push(setting);
            }
        }
    }

    /// States `gpus` and `nodes` where they are not what the compiler would work out.
    fn counts(&mut self, engine: &dyn Engine, role: &Role) {
        let (sweep, per_node) = (self.context.sweep, self.deployment.gpus_per_node());
        let [workers, nodes, gpus] = [&role.workers, &role.nodes, &role.gpus].map(|entry| count(entry.as_ref(), sweep));
        let is_swept = |count: &Option<String>| count.as_ref().is_some_and(|count| sweep.is_read_by(count));
        let size = self.deployment.gpus_per_worker(role);
        let gpus = match (gpus, &nodes, &workers) {
            (Some(gpus), ..) => gpus,
            (None, Some(n), Some(w)) if is_swept(&nodes) || is_swept(&workers) => format!("{n} * {per_node} / {w}"),
            _ => size.to_string(),
        };
        let is_fixed = sweep.is_empty()
            || !is_swept(&Some(gpus.clone())) && sweep.expression(&Value::Map(role.flags.clone()).to_json()).is_none();
        if !is_fixed || engine.layout(&role.flags).gpus != size {
            self.set(Some(role.kind), &["gpus"], gpus, None);
        }
        match (nodes, role.node_count()) {
            (_, Some(0)) if role.kind == RoleKind::Decode => {
                self.set(Some(role.kind), &["nodes"], "colocate".into(), None)
            }
            (Some(nodes), stated)
                if stated != self.fewest_nodes(role)
                    || is_swept(&workers)
                    || is_swept(&count(role.gpus.as_ref(), sweep)) =>
            {
                self.set(Some(role.kind), &["nodes"], nodes, None);
            }
            _ => {}
        }
    }

    /// The nodes that the compiler gives a role that does not state them.
    fn fewest_nodes(&self, role: &Role) -> Option<i64> {
        let guest = self.deployment.role(RoleKind::Decode).filter(|decode| decode.node_count() == Some(0));
        let size = |role: &Role| (role.worker_count(), self.deployment.gpus_per_worker(role));
        let sizes: Vec<(i64, i64)> = [role].into_iter().chain(guest).map(size).collect();
        let per_node = self.deployment.gpus_per_node();
        let is_usable = |count: i64| (1..=limits::WORKERS.max as i64).contains(&count);
        (is_usable(per_node) && sizes.iter().all(|&(workers, gpus)| is_usable(workers) && is_usable(gpus)))
            .then(|| derive::nodes_needed(&sizes, per_node, derive::spreads_workers(&self.deployment.fields)))
    }

    pub(super) fn raw(&self, role: Option<RoleKind>, leaf: &Leaf) -> Described<Setting> {
        let is_variable = match leaf.path.as_slice() {
            [first, section @ .., _] if first == "srt" => {
                srt::fields::at(self.deployment.target.schema, section).is_some_and(|field| field.is_text_map())
            }
            path => path[0] == "env",
        };
        let short = match &leaf.value {
            Value::Str(text) if is_variable => literal::variable(text),
            _ => None,
        };
        let value = match short.or_else(|| self.reference(&leaf.value)) {
            Some(short) => short.to_owned(),
            None => literal::value(&leaf.value, self.context.sweep)
                .map_err(|cause| refusal(leaf.span, &cause).help("change or remove it in the YAML"))?,
        };
        Ok(Setting {
            origins: Vec::from_iter(leaf.origin.clone()),
            ..Setting::new(role, &leaf.path, Action::Set(value))
        })
    }
}
