//! A role's flags with every spelling resolved, as the engine would read them.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Slot;
use crate::base::value::{Entry, Map, Node, Text, Value, quick_hash};
use crate::catalog::{EngineKind, Flag, FlagCatalog, FlagKind, FlagSet, Release, Window};

const HASHES: usize = 256;

pub(crate) struct Flags<'a> {
    stated: Vec<Stated<'a>>,
    spellings: Cow<'a, Spellings>,
}

/// What the keys of a map name.
#[derive(Clone)]
struct Spellings {
    /// For each key, its flag and whether it negates it.
    meanings: Vec<(Option<&'static Flag>, bool)>,
    /// For each hash of a flag's name, the stretch of keys that holds all with it. The rules ask for a hundred flags,
    /// most of them absent, and this saves the search.
    stretches: Box<[(u32, u32); HASHES]>,
}

impl Spellings {
    fn of(engine: EngineKind, map: &Map) -> Self {
        let known = &FlagCatalog::of(engine).flags;
        let meaning = |entry: &Entry| {
            let key = split(engine, &entry.key).0;
            let found = find(engine, known, key);
            (found.map(|(flag, _)| flag).or_else(|| abbreviated(engine, known, key)), matches!(found, Some((_, true))))
        };
        let meanings: Vec<_> = map.iter().map(meaning).collect();
        let mut stretches = Box::new([(0, 0); _]);
        for (at, flag) in (0..).zip(&meanings).filter_map(|(at, (flag, _))| Some((at, (*flag)?))) {
            let (start, end) = &mut stretches[name_hash(flag.name)];
            (*start, *end) = (if *end == 0 { at } else { *start }, at + 1);
        }
        Self { meanings, stretches }
    }
}

fn name_hash(name: &str) -> usize {
    quick_hash(name) % HASHES
}

/// One key of a role's flags.
pub(crate) struct Stated<'a> {
    pub(crate) entry: &'a Entry,
    /// The flag that the key names, or alone abbreviates, in some release.
    pub(crate) flag: Option<&'static Flag>,
    /// The key was `no-NAME`.
    pub(crate) negated: bool,
    /// What follows the first dot of a key such as `attention-config.backend`.
    pub(crate) inner: Option<&'a str>,
    json: OnceCell<Result<Node, String>>,
}

impl<'a> Flags<'a> {
    pub(crate) fn new(engine: EngineKind, map: &'a Map) -> Self {
        let resolve = || Spellings::of(engine, map);
        let spellings = map.note(engine, resolve).map_or_else(|| Cow::Owned(resolve()), Cow::Borrowed);
        let stated = map.iter().zip(&spellings.meanings).map(|(entry, &(flag, negated))| Stated {
            entry,
            flag,
            negated,
            inner: split(engine, &entry.key).1,
            json: OnceCell::new(),
        });
        Self { stated: stated.collect(), spellings }
    }

    /// Every key that may name a flag, among few others.
    fn candidates(&self, name: &str) -> std::slice::Iter<'_, Stated<'a>> {
        let (start, end) = self.spellings.stretches[name_hash(name)];
        self.stated[start as usize..end as usize].iter()
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Stated<'a>> {
        self.stated.iter()
    }

    /// The key that decides a flag. srtctl sorts the keys, and the engine keeps the last.
    #[inline]
    pub(super) fn stated(&self, name: &str) -> Option<&Stated<'a>> {
        let candidates = self.candidates(name);
        if candidates.len() == 0 { None } else { deciding(candidates, name) }
    }

    /// Whether some spelling of a flag reaches the engine.
    pub(crate) fn states(&self, flag: &Flag) -> bool {
        self.stated(flag.name).is_some()
    }

    /// Each key that loses to another spelling of its flag, with the key that wins.
    pub(crate) fn repeated(&self) -> impl Iterator<Item = (&Stated<'a>, &Stated<'a>)> {
        // Two keys cannot both be the flag's own name.
        let others = self.iter().filter(|stated| stated.is_passed() && stated.inner.is_none());
        let others =
            others.filter_map(|stated| Some((stated, stated.flag.filter(|flag| flag.name != stated.entry.key)?)));
        others.filter_map(|(stated, flag)| {
            let kept = self.stated(flag.name)?;
            let own_name = || self.iter().find(|other| other.entry.key == flag.name && other.is_passed());
            Some((if std::ptr::eq(kept, stated) { own_name()? } else { stated }, kept))
        })
    }

    /// A flag that reaches the engine, by its name in the catalog.
    pub(super) fn get(&self, name: &str) -> Option<&'a Entry> {
        self.stated(name).filter(|stated| !stated.negated).map(|stated| stated.entry)
    }

    /// A flag, or a key inside it, whether that is in a map, in JSON text or behind a dot.
    #[inline]
    pub(crate) fn at(&self, path: &[&str]) -> Option<&Entry> {
        let (name, rest) = path.split_first()?;
        if rest.is_empty() { self.get(name) } else { self.inside(name, rest) }
    }

    fn inside(&self, name: &str, rest: &[&str]) -> Option<&Entry> {
        let dotted = self.candidates(name).find(|stated| {
            stated.inner.is_some_and(|inner| inner.split('.').eq(rest.iter().copied()))
                && stated.flag.is_some_and(|flag| flag.name == name)
        });
        let entry = dotted.map(|stated| stated.entry).or_else(|| self.stated(name)?.content()?.entry_at(rest));
        entry.filter(|entry| !entry.node.is_null())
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

    /// Whether a switch is turned off by `no-NAME`.
    pub(super) fn negation(&self, name: &str) -> Option<&'a Entry> {
        self.stated(name).filter(|stated| stated.negated).map(|stated| stated.entry)
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        let is_false = |text: &str| text.eq_ignore_ascii_case("false");
        self.get(name).is_some_and(|entry| !entry.node.as_str().is_some_and(is_false))
    }
}

#[inline(never)]
fn deciding<'s, 'a>(candidates: std::slice::Iter<'s, Stated<'a>>, name: &str) -> Option<&'s Stated<'a>> {
    let sets_it = |stated: &&Stated| stated.flag.is_some_and(|flag| flag.name == name) && stated.inner.is_none();
    candidates.filter(sets_it).filter(|stated| stated.is_passed()).max_by_key(|stated| &stated.entry.key)
}

impl Stated<'_> {
    /// srtctl writes nothing for `false` and null.
    pub(crate) fn is_passed(&self) -> bool {
        !matches!(self.entry.node.value, Value::Null | Value::Bool(false))
    }

    /// The value, with text read as JSON.
    pub(crate) fn json(&self) -> Result<&Node, &str> {
        let node = &self.entry.node;
        let Some(text) = node.as_str() else { return Ok(node) };
        self.json.get_or_init(|| Node::parse_json(text, node.span)).as_ref().map_err(String::as_str)
    }

    fn content(&self) -> Option<&Map> {
        self.json().ok()?.as_map()
    }
}

/// An integer as an argument parser reads it, so quoted digits count.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok())
}

pub(super) fn slot(engine: EngineKind, key: &str) -> Slot {
    if engine == EngineKind::Trtllm {
        return Slot { name: key.into(), negated: false };
    }
    let (key, inner) = split(engine, key);
    let (mut name, negated) = match find(engine, &FlagCatalog::of(engine).flags, key) {
        Some((flag, negated)) => (Text::const_new(flag.name), negated),
        None => {
            let name = dashed(key);
            match name.strip_prefix("no-").filter(|_| engine == EngineKind::Vllm) {
                Some(positive) => (positive.into(), true),
                None => (name, false),
            }
        }
    };
    name.extend(inner.into_iter().flat_map(|inner| [".", inner]));
    Slot { name, negated }
}

pub(super) fn negation(engine: EngineKind, key: &str, release: Release) -> Option<Text> {
    let catalog = FlagCatalog::of(engine);
    let (flag, negated) = find(engine, &catalog.flags, key)?;
    let flag = Some(flag).filter(|flag| flag.negatable && flag.kind_in(catalog.window(release)) == FlagKind::Bool)?;
    Some(if negated { flag.name.into() } else { compact_str::format_compact!("no-{}", dashed(key)) })
}

/// A key as srtctl puts it on a command line.
pub(crate) fn dashed(key: &str) -> Text {
    if key.contains('_') { key.replace('_', "-").into() } else { key.into() }
}

/// Only vLLM reads a dot in a flag as a key inside it.
fn split(engine: EngineKind, key: &str) -> (&str, Option<&str>) {
    match (engine == EngineKind::Vllm).then(|| key.split_once('.')).flatten() {
        Some((flag, inner)) => (flag, Some(inner)),
        None => (key, None),
    }
}

/// The flag that a key spells out, and whether the key negates it.
fn find(engine: EngineKind, known: &'static FlagSet, key: &str) -> Option<(&'static Flag, bool)> {
    if let Some(flag) = known.get(key) {
        return Some((flag, false));
    }
    if engine == EngineKind::Trtllm {
        return None;
    }
    let key = dashed(key);
    let negated = || known.get(key.strip_prefix("no-")?).filter(|flag| flag.negatable);
    known.get(&key).map(|flag| (flag, false)).or_else(|| Some((negated()?, true)))
}

fn abbreviated(engine: EngineKind, known: &'static FlagSet, key: &str) -> Option<&'static Flag> {
    let key = (engine != EngineKind::Trtllm).then(|| dashed(key))?;
    let mut longer = known.starting_with(&key, Window::ANY);
    longer.next().filter(|_| longer.next().is_none())
}
