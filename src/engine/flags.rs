//! A role's flags with every spelling resolved, as the engine would read them.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::Slot;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::{EngineKind, Flag, FlagCatalog, FlagKind, FlagSet, Release, Window};

/// How the keys of a role's flags reach an engine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// On a command line, with each underscore made a dash.
    Dashed,
    /// The same, and a dot leads to a key inside a flag.
    Dotted,
    /// On a command line, exactly as they are spelt.
    Verbatim,
    /// As the keys of a YAML file.
    ConfigFile,
}

impl Syntax {
    /// A key as the engine gets it.
    pub(super) fn spell(self, key: &str) -> Text {
        match self {
            Self::Dashed | Self::Dotted => dashed(key),
            Self::Verbatim | Self::ConfigFile => key.into(),
        }
    }
}

pub(crate) struct Flags<'a> {
    syntax: Syntax,
    map: Cow<'a, Map>,
    /// For each key of the map.
    meanings: Vec<Meaning>,
    known: &'static FlagSet,
    /// For each key that names a flag: the flag's number and the key's position, sorted. The rules ask for a hundred
    /// flags, most of them absent.
    by_flag: Vec<(u32, u32)>,
}

struct Meaning {
    flag: Option<&'static Flag>,
    negated: bool,
    json: OnceLock<Box<Result<Node, String>>>,
}

/// One key of a role's flags.
#[derive(Clone, Copy)]
pub(crate) struct Stated<'a> {
    pub(crate) entry: &'a Entry,
    /// The flag that the key names, or alone abbreviates, in some release.
    pub(crate) flag: Option<&'static Flag>,
    /// The key was `no-NAME`, or another spelling that turns a switch off.
    pub(crate) negated: bool,
    /// What follows the first dot of a key such as `attention-config.backend`.
    pub(crate) inner: Option<&'a str>,
    json: &'a OnceLock<Box<Result<Node, String>>>,
}

impl<'a> Flags<'a> {
    pub(crate) fn new(engine: EngineKind, map: &'a Map) -> Self {
        Self::resolve(engine, Cow::Borrowed(map))
    }

    pub(super) fn resolve(engine: EngineKind, map: Cow<'a, Map>) -> Self {
        let (known, syntax) = (&FlagCatalog::of(engine).flags, super::of(engine).syntax());
        let mut meanings = Vec::with_capacity(map.len());
        let mut by_flag = Vec::with_capacity(map.len());
        for (at, entry) in map.iter().enumerate() {
            let key = split(syntax, &entry.key).0;
            let (flag, negated) = match find(syntax, known, key) {
                Some((flag, negated)) => (Some(flag), negated),
                None => match inverted(syntax, known, key) {
                    Some(flag) => (Some(flag), true),
                    None => (abbreviated(syntax, known, key), false),
                },
            };
            meanings.push(Meaning { flag, negated, json: OnceLock::new() });
            if let Some(flag) = flag {
                by_flag.push((flag.number, at as u32));
            }
        }
        by_flag.sort_unstable();
        Self { syntax, map, meanings, known, by_flag }
    }

    /// The keys and values as the recipe spells them.
    pub(crate) fn as_written(&self) -> &Map {
        &self.map
    }

    #[inline]
    fn key<'f>(&self, entry: &'f Entry, Meaning { flag, negated, json }: &'f Meaning) -> Stated<'f> {
        Stated { entry, flag: *flag, negated: *negated, inner: split(self.syntax, &entry.key).1, json }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Stated<'_>> {
        self.map.iter().zip(&self.meanings).map(|(entry, meaning)| self.key(entry, meaning))
    }

    /// Every key that names a flag, or a key inside it. The flag is one of the engine's own, and no inner key.
    #[inline]
    fn keys_of(&self, flag: &Flag) -> impl Iterator<Item = Stated<'_>> {
        debug_assert!(self.known.get(flag.name).is_some_and(|own| std::ptr::eq(own, flag)), "{}", flag.name);
        let wanted = flag.number;
        let from_first = &self.by_flag[self.by_flag.partition_point(|(number, _)| *number < wanted)..];
        from_first.iter().take_while(move |(number, _)| *number == wanted).map(|(_, at)| self.key_at(*at as usize))
    }

    /// The flag that the catalog lists under this very name.
    #[inline]
    fn flag(&self, name: &str) -> Option<&'static Flag> {
        self.known.get(name).filter(|flag| flag.name == name)
    }

    #[inline]
    fn key_at(&self, at: usize) -> Stated<'_> {
        self.key(&self.map.iter().as_slice()[at], &self.meanings[at])
    }

    /// The key that decides a flag, by its name in the catalog.
    #[inline]
    pub(super) fn stated(&self, name: &str) -> Option<Stated<'_>> {
        self.deciding_key(self.flag(name)?)
    }

    /// srtctl sorts the keys, and the engine keeps the last of a flag.
    pub(super) fn deciding_key(&self, flag: &Flag) -> Option<Stated<'_>> {
        let mut last: Option<Stated> = None;
        for key in self.keys_of(flag) {
            if key.inner.is_none() && key.is_passed() && last.is_none_or(|last| last.entry.key < key.entry.key) {
                last = Some(key);
            }
        }
        last
    }

    /// Whether any key names a flag, or a key inside it. `name` is the catalog's, or else has dashes.
    pub(crate) fn names(&self, name: &str) -> bool {
        let is_it = |entry: &Entry| entry.key.len() == name.len() && dashed(&entry.key) == name;
        match self.flag(name) {
            Some(flag) => self.keys_of(flag).next().is_some(),
            None => self.by_flag.len() < self.map.len() && self.map.iter().any(is_it),
        }
    }

    /// Whether some spelling of a flag reaches the engine.
    pub(crate) fn states(&self, flag: &Flag) -> bool {
        self.stated(flag.name).is_some()
    }

    /// Each key that loses to another spelling of its flag, with the key that wins.
    pub(crate) fn repeated(&self) -> Vec<(Stated<'_>, Stated<'_>)> {
        let mut of_flags: Vec<_> = self.by_flag.chunk_by(|a, b| a.0 == b.0).filter(|keys| keys.len() > 1).collect();
        of_flags.sort_unstable_by_key(|keys| keys[0].1);
        let mut repeated = Vec::new();
        for (_, at) in of_flags.into_iter().flatten() {
            let lost = self.key_at(*at as usize);
            // A flag may have any number of dotted keys, so those are passed over before the search among them.
            if lost.inner.is_none()
                && lost.is_passed()
                && let Some(kept) = lost.flag.and_then(|flag| self.deciding_key(flag))
                && lost.entry.key != kept.entry.key
            {
                repeated.push((lost, kept));
            }
        }
        repeated
    }

    /// A flag that reaches the engine, by its name in the catalog.
    #[inline]
    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
        self.stated(name).filter(|stated| !stated.negated).map(|stated| stated.entry)
    }

    /// A flag, or a key inside it, whether that is in a map, in JSON text or behind a dot.
    #[inline]
    pub(crate) fn at(&self, path: &[&str]) -> Option<&Entry> {
        let (name, rest) = path.split_first()?;
        if rest.is_empty() { self.get(name) } else { self.inside(name, rest) }
    }

    pub(super) fn inside(&self, name: &str, rest: &[impl AsRef<str>]) -> Option<&Entry> {
        let is_path = |inner: &str| inner.split('.').eq(rest.iter().map(AsRef::as_ref));
        let flag = self.flag(name)?;
        let dotted = self.keys_of(flag).find(|stated| stated.inner.is_some_and(is_path));
        let entry = dotted.map(|stated| stated.entry).or_else(|| self.deciding_key(flag)?.content()?.entry_at(rest));
        entry.filter(|entry| !entry.node.is_null())
    }

    /// Visits each key inside a flag, at any depth, whether it is in a map, in JSON text or behind a dot.
    pub(super) fn for_each_key_inside(&self, name: &str, mut visit: impl FnMut(&str)) {
        let Some(flag) = self.flag(name) else { return };
        for stated in self.keys_of(flag) {
            if let Some(inner) = stated.inner {
                visit(inner);
            }
            if let Some(content) = stated.content() {
                content.walk(&[], &mut |_, entry| visit(&entry.key));
            }
        }
    }

    /// A count of GPUs or ranks. Anything that is no positive integer has its own finding, and counts as 1.
    pub(super) fn size(&self, name: &str) -> i64 {
        self.integer(&[name]).filter(|size| *size > 0).unwrap_or(1)
    }

    pub(super) fn integer(&self, path: &[&str]) -> Option<i64> {
        integer(&self.at(path)?.node)
    }

    pub(super) fn text(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.node.as_str()
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        let is_false = |text: &str| text.eq_ignore_ascii_case("false");
        self.get(name).is_some_and(|entry| !entry.node.as_str().is_some_and(is_false))
    }
}

impl<'a> Stated<'a> {
    /// srtctl writes nothing for `false` and null.
    pub(crate) fn is_passed(&self) -> bool {
        !matches!(self.entry.node.value, Value::Null | Value::Bool(false))
    }

    /// The value, with text read as JSON.
    pub(crate) fn json(self) -> Result<&'a Node, &'a str> {
        let node = &self.entry.node;
        let Some(text) = node.as_str() else { return Ok(node) };
        let parsed: &Result<_, _> = self.json.get_or_init(|| Node::parse_json(text, node.span).into());
        parsed.as_ref().map_err(String::as_str)
    }

    fn content(self) -> Option<&'a Map> {
        self.json().ok()?.as_map()
    }
}

/// An integer as an argument parser reads it, so quoted digits count.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok())
}

pub(super) fn slot(engine: EngineKind, key: &str) -> Slot {
    let syntax = super::of(engine).syntax();
    if syntax == Syntax::ConfigFile {
        return Slot { name: key.into(), negated: false };
    }
    let (key, inner) = split(syntax, key);
    let (mut name, negated) = match find(syntax, &FlagCatalog::of(engine).flags, key) {
        Some((flag, negated)) => (Text::const_new(flag.name), negated),
        None => {
            let name = dashed(key);
            match name.strip_prefix("no-").filter(|_| syntax == Syntax::Dotted) {
                Some(positive) => (positive.into(), true),
                None => (name, false),
            }
        }
    };
    name.extend(inner.into_iter().flat_map(|inner| [".", inner]));
    Slot { name, negated }
}

pub(super) fn negation(engine: EngineKind, key: &str, release: Release) -> Option<Text> {
    let (catalog, syntax) = (FlagCatalog::of(engine), super::of(engine).syntax());
    let (flag, negated) = find(syntax, &catalog.flags, key)?;
    let flag = Some(flag).filter(|flag| flag.negatable && flag.kind_in(catalog.window(release)) == FlagKind::Bool)?;
    // An older release may have the switch, off by default, without its `no-` form.
    if syntax == Syntax::Verbatim && !negated && flag.was_off_by_default(catalog.window(release)) {
        return None;
    }
    Some(if negated { flag.name.into() } else { compact_str::format_compact!("no-{}", syntax.spell(key)) })
}

/// A key with dashes for its underscores.
pub(crate) fn dashed(key: &str) -> Text {
    if key.as_bytes().contains(&b'_') { key.replace('_', "-").into() } else { key.into() }
}

/// A flag's name, and the path of a key inside it.
#[inline]
fn split(syntax: Syntax, key: &str) -> (&str, Option<&str>) {
    match (syntax == Syntax::Dotted).then(|| key.split_once('.')).flatten() {
        Some((flag, inner)) => (flag, Some(inner)),
        None => (key, None),
    }
}

/// The flag that a key spells out, and whether the key negates it.
#[inline]
pub(super) fn find(syntax: Syntax, known: &'static FlagSet, key: &str) -> Option<(&'static Flag, bool)> {
    if let Some(flag) = known.get(key) {
        return Some((flag, false));
    }
    if syntax == Syntax::ConfigFile {
        return None;
    }
    let key = syntax.spell(key);
    let negated = || known.get(key.strip_prefix("no-")?).filter(|flag| flag.negatable);
    known.get(&key).map(|flag| (flag, false)).or_else(|| Some((negated()?, true)))
}

/// The switch that vLLM turns off by this key: `enable-NAME` for `disable-NAME`, and the other way round.
pub(super) fn inverted(syntax: Syntax, known: &'static FlagSet, key: &str) -> Option<&'static Flag> {
    let key = (syntax == Syntax::Dotted).then(|| dashed(key))?;
    let name = match key.split_once('-')? {
        ("disable", rest) => format!("enable-{rest}"),
        ("enable", rest) => format!("disable-{rest}"),
        _ => return None,
    };
    known.get(&name).filter(|flag| flag.negatable)
}

fn abbreviated(syntax: Syntax, known: &'static FlagSet, key: &str) -> Option<&'static Flag> {
    let key = (syntax != Syntax::ConfigFile).then(|| syntax.spell(key))?;
    let mut longer = known.starting_with(&key, Window::ANY);
    longer.next().filter(|_| longer.next().is_none())
}
