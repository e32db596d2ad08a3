//! What must change in a role's flags and variables for another release to take them.

use std::collections::BTreeMap;

use super::{Engine, FlagSupport, Flags, Layout, Speculative, VariableSupport, flag_support, variable_support};
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::base::version::Version;
use crate::catalog::{Case, Consequence, Notes, Release, Successor, Window};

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

    pub(crate) fn version(&self) -> Option<Version> {
        self.release.version()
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
        if let Some((text, release)) = value.as_str().zip(self.release.version())
            && let Some(new) = Notes::of(self.engine.kind()).refused_value(flag, text, release)
        {
            return Some(Successor::Rename(new.into()));
        }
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

    /// The cases that hold for a role, each with the flag or variable that it is about. `env` is all that it gets.
    pub(crate) fn cases<'m>(&self, flags: &'m Map, env: &'m Map) -> Vec<(&'m Entry, &'static Case)> {
        let Some(new) = self.release.version() else { return Vec::new() };
        let is_among = |entry: &Entry, values: &[&str]| {
            values.iter().any(|value| entry.node.to_text().eq_ignore_ascii_case(value))
        };
        let mut found: Vec<(&Entry, &Case)> = Vec::new();
        for case in Notes::of(self.engine.kind()).cases.iter().filter(|it| it.is_between(self.from.version(), new)) {
            let Some(entry) = self.stated(flags, case.name).or_else(|| env.entry(case.name)) else { continue };
            let has_value = (case.values.is_empty() || is_among(entry, &case.values)) && !is_among(entry, &case.unless);
            let is_met = |(name, values): (&&str, &Vec<&str>)| {
                self.stated(flags, name).is_some_and(|entry| is_among(entry, values))
            };
            let is_first = found.iter().all(|(_, earlier)| earlier.name != case.name);
            let is_blocked = case.without.iter().any(|name| self.stated(flags, name).is_some());
            if has_value && is_first && !is_blocked && case.with.iter().all(is_met) {
                found.push((entry, case));
            }
        }
        found
    }

    /// A flag that reaches the engine, under any spelling.
    pub(crate) fn stated<'m>(&self, flags: &'m Map, name: &str) -> Option<&'m Entry> {
        let slot = self.engine.slot(name).name;
        flags.iter().find(|entry| is_passed(entry) && self.engine.slot(&entry.key).name == slot)
    }

    /// Whether a job on `release` needs the same changes to these flags and variables as one on the new release.
    pub(crate) fn suits(&self, release: Release, flags: &Map, env: &Map) -> bool {
        let own = Self::new(self.engine, self.from, release);
        let agrees = |entry: &Entry| {
            own.flag(&entry.key) == self.flag(&entry.key)
                && own.value(&entry.key, &entry.node) == self.value(&entry.key, &entry.node)
        };
        release.version().is_some()
            && own.rank_flags().is_some() == self.rank_flags().is_some()
            && own.cases(flags, env).len() == self.cases(flags, env).len()
            && flags.iter().all(agrees)
            && env.iter().all(|entry| own.variable(&entry.key) == self.variable(&entry.key))
    }

    /// The typed settings are respelt by the compiler, so their flags count by what they mean.
    pub(crate) fn meaning(&self, stated_flags: &Map, stated_env: &Map) -> Meaning {
        let engine = self.engine;
        let typed = engine.parallel_slots().iter().chain(engine.speculative_slots());
        let typed: Vec<Text> = typed.map(|path| engine.slot(path[0]).name).collect();
        let (mut flags, mut env) = (BTreeMap::new(), BTreeMap::new());
        for (_, case) in self.cases(stated_flags, stated_env) {
            if let Consequence::Add { flag, value } = case.then {
                flags.insert(engine.slot(flag).name, value.map_or(true.into(), Value::from));
            }
        }
        for entry in stated_flags.iter().filter(|entry| is_passed(entry)) {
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

/// srtctl writes nothing for `false` and null.
fn is_passed(entry: &Entry) -> bool {
    !matches!(entry.node.value, Value::Null | Value::Bool(false))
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
