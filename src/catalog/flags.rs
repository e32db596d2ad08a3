//! The flags and variables of each engine and of Dynamo, by release.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use serde::Deserialize;

use super::Notes;
use super::flag::{Flag, Range};
use super::releases::{Life, Tag, Window};
use super::{EngineKind, Release};
use crate::base::version::Version;

pub(crate) struct FlagCatalog {
    pub(crate) flags: FlagSet,
    nested: HashMap<&'static str, FlagSet>,
    variables: HashMap<&'static str, Life>,
    releases: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct EngineFile {
    #[serde(default)]
    versions_read: Vec<Tag>,
    flags: Vec<Flag>,
    #[serde(default)]
    nested: HashMap<&'static str, Vec<Flag>>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: &'static str,
    versions: Life,
}

impl FlagCatalog {
    /// The mocker's catalog is empty.
    #[inline]
    pub(crate) fn of(engine: EngineKind) -> &'static FlagCatalog {
        static CATALOGS: [OnceLock<FlagCatalog>; EngineKind::ALL.len()] = [const { OnceLock::new() }; _];
        CATALOGS[engine as usize].get_or_init(|| Self::new(super::parse(engine.flags_json()), Notes::of(engine)))
    }

    fn new(file: EngineFile, notes: &'static Notes) -> Self {
        let EngineFile { versions_read, flags, mut nested, env } = file;
        assert!(versions_read.is_sorted_by_key(|tag| tag.0), "a catalog lists its releases from the oldest");
        // A config file's keys are listed by their dotted paths, and each section's path names the set below it.
        let sections: Vec<&str> = flags.iter().filter_map(|flag| Some(flag.name.rsplit_once('.')?.0)).collect();
        let mut top = Vec::with_capacity(flags.len());
        for mut flag in flags {
            flag.schema = flag.schema.or(sections.contains(&flag.name).then_some(flag.name));
            match flag.name.rsplit_once('.') {
                Some((section, name)) => nested.entry(section).or_default().push(Flag::renamed(flag, name)),
                None => top.push(flag),
            }
        }
        let mut flags = FlagSet::new(top);
        for (short, name) in &notes.abbreviations {
            flags.by_spelling.extend(flags.by_spelling.get(name).map(|&at| (*short, at)));
        }
        let declared = env.into_iter().map(|variable| (variable.name, variable.versions));
        let mut catalog = Self {
            flags,
            nested: nested.into_iter().map(|(name, flags)| (name, FlagSet::new(flags))).collect(),
            variables: notes.undeclared.iter().map(|&name| (name, Life::default())).chain(declared).collect(),
            releases: versions_read,
        };
        catalog.annotate(&notes.counts, |flag| flag.range = Some(Range::Count));
        catalog.annotate(&notes.fractions, |flag| flag.range = Some(Range::Fraction));
        catalog.annotate(&notes.json, |flag| flag.holds_json = true);
        catalog.annotate(&notes.on_by_default, |flag| flag.computed_on = true);
        catalog.annotate(&notes.closed, |flag| flag.is_closed = true);
        catalog.annotate(&notes.refusing, |flag| (flag.is_closed, flag.refuses_unlisted) = (true, true));
        for registry in &notes.registries {
            catalog.annotate(&registry.flags, |flag| flag.registered = &registry.names);
        }
        catalog
    }

    /// Each path is a flag, or a flag and a key inside it.
    fn annotate(&mut self, paths: &[&str], note: impl Fn(&mut Flag)) {
        for path in paths {
            let (set, name) = match path.split_once('.') {
                Some((flag, key)) => (self.flags.get(flag).and_then(|flag| self.nested.get_mut(flag.schema?)), key),
                None => (Some(&mut self.flags), *path),
            };
            note(set.and_then(|set| set.flags.get_mut(*set.by_spelling.get(name)?)).expect("the notes name a flag"));
        }
    }

    pub(crate) fn window(&self, release: Release) -> Window {
        Window::of(release, &self.releases)
    }

    /// The next catalogued release that is more than a patch of this one.
    pub(crate) fn release_after(&self, release: Version) -> Option<Version> {
        self.releases.iter().map(|tag| tag.0).find(|later| later.without_post() > release)
    }

    pub(crate) fn newest(&self) -> Option<Version> {
        self.releases.last().map(|tag| tag.0)
    }

    /// The keys inside a JSON flag or a section, if they are catalogued.
    #[inline]
    pub(crate) fn inner(&self, flag: &Flag) -> Option<&FlagSet> {
        self.nested.get(flag.schema?)
    }

    /// The releases that declare a variable. Engines read others too, so `None` is no fault.
    #[inline]
    pub(crate) fn variable(&self, name: &str) -> Option<&Life> {
        self.variables.get(name)
    }

    /// The variables of every release, in no order.
    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &'static str> {
        self.variables.keys().copied()
    }

    /// The variables that some release of the window declares, sorted.
    pub(crate) fn variables(&self, window: Window) -> Vec<&'static str> {
        let declared = self.variables.iter().filter(|(_, life)| life.meets(window));
        let mut names: Vec<&str> = declared.map(|(name, _)| *name).collect();
        names.sort_unstable();
        names
    }
}

/// The flags of one command, or the keys of one section.
pub(crate) struct FlagSet {
    flags: Vec<Flag>,
    by_spelling: HashMap<&'static str, usize>,
}

impl FlagSet {
    fn new(mut flags: Vec<Flag>) -> Self {
        let mut by_spelling = HashMap::with_capacity_and_hasher(flags.len() + 32, Default::default());
        for (at, flag) in flags.iter_mut().enumerate() {
            flag.number = at as u32;
            flag.complete_life();
            by_spelling.extend(flag.spellings().map(|spelling| (spelling, at)));
        }
        Self { flags, by_spelling }
    }

    /// The flag with this name, alias or common abbreviation, in any release.
    #[inline]
    pub(crate) fn get(&self, spelling: &str) -> Option<&Flag> {
        self.by_spelling.get(spelling).map(|&at| &self.flags[at])
    }

    /// The flag that a key names or negates.
    pub(crate) fn named(&self, key: &str) -> Option<&Flag> {
        self.get(key).or_else(|| self.get(key.strip_prefix("no-")?).filter(|flag| flag.negatable))
    }

    /// The flags that some release of the window has.
    pub(crate) fn iter(&self, window: Window) -> impl Iterator<Item = &Flag> {
        self.flags.iter().filter(move |flag| flag.life.meets(window))
    }

    /// The flags of the window that `prefix` abbreviates.
    pub(crate) fn starting_with(&self, prefix: &str, window: Window) -> impl Iterator<Item = &Flag> {
        self.iter(window).filter(move |flag| flag.spellings().any(|spelling| spelling.starts_with(prefix)))
    }
}

/// What Dynamo's workers and frontend add to the engines' flags, and the engine release that each Dynamo pins.
pub(crate) struct DynamoCatalog {
    components: HashMap<&'static str, FlagSet>,
    pins: HashMap<Tag, HashMap<&'static str, Tag>>,
}

impl DynamoCatalog {
    pub(crate) fn get() -> &'static DynamoCatalog {
        #[derive(Deserialize)]
        #[serde(bound(deserialize = "'de: 'static"))]
        struct File {
            engine_pins: HashMap<Tag, HashMap<&'static str, Tag>>,
            components: HashMap<&'static str, Vec<Flag>>,
        }
        static CATALOG: LazyLock<DynamoCatalog> = LazyLock::new(|| {
            let file: File = super::parse(include_str!("../../catalog/flags-dynamo.json"));
            let components = file.components.into_iter().map(|(name, flags)| (name, FlagSet::new(flags))).collect();
            DynamoCatalog { components, pins: file.engine_pins }
        });
        &CATALOG
    }

    pub(crate) fn worker(&self, engine: EngineKind) -> Option<&FlagSet> {
        self.components.get(engine.name())
    }

    pub(crate) fn frontend(&self) -> Option<&FlagSet> {
        self.components.get("frontend")
    }

    pub(crate) fn pinned(&self, dynamo: Version, engine: EngineKind) -> Option<Version> {
        // Some releases have an image, but a wheel only for their first post-release.
        let posts = || self.pins.iter().filter(|(tag, _)| tag.0.without_post() == dynamo).min_by_key(|(tag, _)| tag.0);
        let pins = self.pins.get(&Tag(dynamo)).or_else(|| Some(posts()?.1))?;
        Some(pins.get(engine.name())?.0)
    }
}
