//! What must change in a role's flags and variables for another release to take them.

use std::collections::BTreeMap;

use super::{Engine, FlagSupport, Flags, Layout, Speculative, VariableSupport, flag_support, variable_support};
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::{Notes, Release, Successor, Window};

pub(crate) struct Migration {
    pub(crate) engine: &'static dyn Engine,
    from: Release,
    release: Release,
    window: Window,
}

/// A switch that turned replicas into attention DP ranks, and the flag that now counts those ranks.
#[derive(Clone, Copy)]
pub(crate) struct RankFlags {
    pub(crate) switch: &'static str,
    pub(crate) replicas: &'static str,
    pub(crate) ranks: &'static str,
}

/// What a role runs, in terms that a correct migration leaves as they were.
#[derive(PartialEq)]
pub(crate) struct Meaning {
    layout: Layout,
    speculation: Option<Speculative>,
    flags: BTreeMap<Text, Value>,
    env: BTreeMap<Text, Value>,
}

impl Migration {
    pub(crate) fn new(engine: &'static dyn Engine, from: Release, release: Release) -> Self {
        Self { engine, from, release, window: engine.catalog().window(release) }
    }

    /// The engine with its new release, for messages.
    pub(crate) fn title(&self) -> String {
        self.engine.title_of(self.release)
    }

    /// What takes the place of a flag that the release lacks.
    pub(crate) fn flag(&self, key: &str) -> Option<Successor> {
        let map = Map::from_iter([Entry::new(key, Node::default())]);
        let flags = Flags::new(self.engine.kind(), &map);
        let stated = flags.iter().next()?;
        let FlagSupport::Absent(flag, life) = flag_support(self.engine, stated, self.window) else { return None };
        let spelling = flag.spellings().find(|spelling| flag.life_of(spelling).meets(self.window));
        let is_gone = life.last_before(self.window).is_some();
        let successor = match spelling {
            Some(spelling) if stated.negated => return Some(Successor::Rename(format!("no-{spelling}").into())),
            Some(spelling) => Some(Successor::Rename(spelling.into())),
            None if is_gone => Notes::of(self.engine.kind()).successor(flag),
            None => self.engine.predecessor(flag, self.window).map(|older| Successor::Rename(older.name.into())),
        };
        let exists = |name: &Text| self.engine.catalog().flags.get(name).is_some_and(|it| it.life.meets(self.window));
        let is_plain = !stated.negated && stated.inner.is_none();
        let is_usable = |successor: &Successor| match successor {
            Successor::Rename(name) => is_plain && exists(name),
            Successor::Replace(flags) => is_plain && flags.iter().all(|(name, _)| exists(name)),
            _ => true,
        };
        Some(successor.filter(is_usable).unwrap_or(Successor::Unknown))
    }

    /// What takes the place of a value that the release no longer takes for a flag, or not yet.
    pub(crate) fn value(&self, key: &str, value: &Value) -> Option<Successor> {
        let flag = self.engine.catalog().flags.get(&self.engine.slot(key).name)?;
        let text = value.as_str().filter(|_| flag.life.meets(self.window) && flag.checks_choices(self.window))?;
        flag.life_of_choice(text).filter(|life| !life.meets(self.window))?;
        let is_taken = |new: &&str| flag.life_of_choice(new).is_some_and(|life| life.meets(self.window));
        let renamed = Notes::of(self.engine.kind()).renamed_value(flag, text).filter(is_taken);
        Some(renamed.map_or(Successor::Unknown, |new| Successor::Rename(new.into())))
    }

    /// What takes the place of a variable. One that the old release ignored too does no new harm, and stays.
    pub(crate) fn variable(&self, name: &str) -> Option<Successor> {
        let [before, after] = [self.from, self.release]
            .map(|release| variable_support(self.engine, name, release, self.engine.catalog().window(release)));
        match (before, after) {
            (VariableSupport::Removed { .. }, VariableSupport::Removed { refused: false, .. }) => None,
            (_, VariableSupport::Removed { successor, .. }) => Some(successor),
            _ => None,
        }
    }

    /// The flags that must move together, if the release has dropped their switch.
    pub(crate) fn rank_flags(&self) -> Option<RankFlags> {
        self.engine.rank_flags().filter(|flags| self.flag(flags.switch).is_some())
    }

    /// The typed settings are respelt by the compiler, so their flags count by what they mean.
    pub(crate) fn meaning(&self, stated_flags: &Map, stated_env: &Map) -> Meaning {
        let engine = self.engine;
        let typed = engine.parallel_slots().iter().chain(engine.speculative_slots());
        let typed: Vec<Text> = typed.map(|path| engine.slot(path[0]).name).collect();
        let (mut flags, mut env) = (BTreeMap::new(), BTreeMap::new());
        for entry in stated_flags.iter().filter(|entry| !matches!(entry.node.value, Value::Null | Value::Bool(false))) {
            for (key, value) in migrated(entry, self.flag(&entry.key)) {
                let value =
                    if let Some(Successor::Rename(new)) = self.value(&key, &value) { new.into() } else { value };
                flags.insert(engine.slot(&key).name, value);
            }
        }
        flags.retain(|slot, _| !typed.contains(slot));
        for entry in stated_env.iter().filter(|entry| !engine.speculative_variables().contains(&entry.key.as_str())) {
            env.extend(migrated(entry, self.variable(&entry.key)));
        }
        Meaning {
            layout: engine.layout(stated_flags),
            speculation: engine.speculation(stated_flags, stated_env),
            flags,
            env,
        }
    }
}

/// The text that turns a variable off if this value turns it on, and the other way round.
pub(crate) fn opposite(value: &Value) -> Option<&'static str> {
    match value.to_text().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "y" => Some("0"),
        "0" | "false" | "no" | "n" => Some("1"),
        _ => None,
    }
}

fn migrated(entry: &Entry, successor: Option<Successor>) -> Vec<(Text, Value)> {
    match successor {
        Some(Successor::Drop) => Vec::new(),
        Some(Successor::Rename(name)) => vec![(name, entry.node.value.clone())],
        Some(Successor::Invert(name)) => vec![(name, opposite(&entry.node).map_or(Value::Null, Value::from))],
        Some(Successor::Replace(flags)) => flags,
        Some(Successor::See(_) | Successor::Unknown) | None => vec![(entry.key.clone(), entry.node.value.clone())],
    }
}
