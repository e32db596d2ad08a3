//! A map that keeps the order and the places of its keys.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Node, Text, Value};
use crate::base::source::Span;

/// Real maps are smaller than this, and are searched fastest by a scan.
const HASHED_FROM: usize = 64;

/// The counts of two roles, which writing a job adds to a copy of one section.
const SPARE_ENTRIES: usize = 6;

/// A clone shares the entries, and a change to shared entries copies them first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Map(Arc<Content>);

#[derive(Debug, Default)]
struct Content {
    entries: Vec<Entry>,
    /// The [`mark`] of every key that it has had. Rules mostly ask for absent keys, which this shows without a search.
    marks: u64,
    /// `None` below [`HASHED_FROM`] entries. It keeps a huge map from taking quadratic time to build.
    positions: Option<HashMap<Text, usize>>,
}

/// One bit, from a key's length and first byte. The factor spreads keys whose lengths and letters are both near.
#[inline]
fn mark(key: &str) -> u64 {
    1 << ((5 * key.len() + usize::from(key.bytes().next().unwrap_or(0))) % 64)
}

/// Entries are copied only to be changed, and often to get a few more.
impl Clone for Content {
    fn clone(&self) -> Self {
        let mut entries = Vec::with_capacity(self.entries.len() + SPARE_ENTRIES);
        entries.extend_from_slice(&self.entries);
        Self { entries, marks: self.marks, positions: self.positions.clone() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Text,
    pub(crate) key_span: Span,
    pub(crate) node: Node,
}

impl Entry {
    /// An entry whose key has no place of its own.
    #[inline]
    pub(crate) fn new(key: impl Into<Text>, node: Node) -> Self {
        Self { key: key.into(), key_span: node.span, node }
    }
}

impl Map {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Arc::new(Content { entries: Vec::with_capacity(capacity), ..Content::default() }))
    }

    /// A number that only the clones of this map have, for as long as one of them exists. `None` if it has no clone.
    #[inline]
    pub(crate) fn identity(&self) -> Option<usize> {
        (Arc::strong_count(&self.0) > 1).then(|| Arc::as_ptr(&self.0).addr())
    }

    /// As [`Value::is_spelt_as`].
    pub(crate) fn is_spelt_as(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Entry, &Entry)| own.key == other.key && own.node.is_spelt_as(&other.node);
        Arc::ptr_eq(&self.0, &other.0) || self.len() == other.len() && self.iter().zip(other).all(is_same)
    }

    #[inline]
    fn entries_mut(&mut self) -> &mut Vec<Entry> {
        &mut Arc::make_mut(&mut self.0).entries
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Roughly the bytes that it takes, with all below it.
    pub(crate) fn memory(&self) -> usize {
        self.size(size_of::<Entry>())
    }

    /// The bytes of all its keys and texts, and `each` more for every entry and item.
    pub(crate) fn size(&self, each: usize) -> usize {
        self.iter().map(|entry| entry.key.len() + entry.node.size(each)).sum()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Entry> {
        self.0.entries.iter()
    }

    pub(crate) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.entries_mut().iter_mut().map(|entry| &mut entry.node)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Node)> {
        self.entries_mut().iter_mut().map(|entry| (&entry.key, &mut entry.node))
    }

    /// Visits each entry and then those below it, with its path after `above`. Lists are not entered.
    pub(crate) fn walk<'a>(&'a self, above: &[&'a str], visit: &mut impl FnMut(&[&'a str], &'a Entry)) {
        let mut path = SmallVec::<[&str; 8]>::from_slice(above);
        for entry in self {
            path.push(&entry.key);
            visit(&path, entry);
            if let Value::Map(map) = &entry.node.value {
                map.walk(&path, visit);
            }
            path.pop();
        }
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.0.marks & mark(key) == 0 { None } else { self.search(key) }
    }

    fn search(&self, key: &str) -> Option<usize> {
        match &self.0.positions {
            Some(positions) => positions.get(key).copied(),
            None => self.iter().position(|entry| entry.key.as_str() == key),
        }
    }

    #[inline]
    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.position(key).map(|at| &self.0.entries[at])
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|at| &mut self.entries_mut()[at].node)
    }

    #[inline]
    pub(crate) fn entry_at(&self, path: &[impl AsRef<str>]) -> Option<&Entry> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |map, key| map.get(key.as_ref())?.as_map())?.entry(last.as_ref())
    }

    #[inline]
    pub(crate) fn get_at(&self, path: &[impl AsRef<str>]) -> Option<&Node> {
        self.entry_at(path).map(|entry| &entry.node)
    }

    pub(crate) fn get_at_mut(&mut self, path: &[impl AsRef<str>]) -> Option<&mut Node> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |map, key| map.get_mut(key.as_ref())?.value.as_map_mut())?.get_mut(last.as_ref())
    }

    /// Adds an entry at the end, or puts it in the place of the one with its key, which is returned.
    #[inline]
    pub(crate) fn insert(&mut self, entry: Entry) -> Option<Entry> {
        match self.position(&entry.key) {
            Some(at) => Some(std::mem::replace(&mut self.entries_mut()[at], entry)),
            None => {
                self.push(entry);
                None
            }
        }
    }

    /// Adds an entry whose key is known to be new.
    pub(crate) fn push(&mut self, entry: Entry) {
        let Content { entries, marks, positions } = Arc::make_mut(&mut self.0);
        *marks |= mark(&entry.key);
        entries.push(entry);
        if entries.len() >= HASHED_FROM {
            let positions = positions.get_or_insert_default();
            positions.extend((positions.len()..entries.len()).map(|at| (entries[at].key.clone(), at)));
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, key: impl Into<Text>, node: Node) {
        self.insert(Entry::new(key, node));
    }

    /// Sets a nested value. Sections on the way are made, and replace whatever is no map.
    pub(crate) fn set_at(&mut self, path: &[impl AsRef<str>], node: Node) {
        if let Some((last, parents)) = path.split_last() {
            let span = node.span;
            parents.iter().fold(self, |map, key| map.section(key.as_ref(), span)).set(last.as_ref(), node);
        }
    }

    /// The map under `key`, made at `span` if there is none.
    pub(crate) fn section(&mut self, key: &str, span: Span) -> &mut Map {
        let at = self.position(key).unwrap_or_else(|| {
            self.push(Entry::new(key, Node::derived(Value::Null, span)));
            self.len() - 1
        });
        let value = &mut self.entries_mut()[at].node.value;
        if value.as_map().is_none() {
            *value = Value::Map(Map::with_capacity(8));
        }
        value.as_map_mut().expect("the value was just made a map")
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Entry> {
        let at = self.position(key)?;
        let entry = self.entries_mut().remove(at);
        self.reindex();
        Some(entry)
    }

    /// Removes a nested value, and each section that this leaves empty.
    pub(crate) fn remove_at(&mut self, path: &[impl AsRef<str>]) -> Option<Entry> {
        let (first, rest) = path.split_first()?;
        if rest.is_empty() {
            return self.remove(first.as_ref());
        }
        let section = self.get_mut(first.as_ref())?.value.as_map_mut()?;
        let entry = section.remove_at(rest)?;
        if section.is_empty() {
            self.remove(first.as_ref());
        }
        Some(entry)
    }

    pub(crate) fn retain(&mut self, keep: impl FnMut(&Entry) -> bool) {
        self.entries_mut().retain(keep);
        self.reindex();
    }

    /// A stable sort, so keys of equal rank keep their order.
    pub(crate) fn sort_by_key<Rank: Ord>(&mut self, mut rank: impl FnMut(&str) -> Rank) {
        self.entries_mut().sort_by_cached_key(|entry| rank(&entry.key));
        self.reindex();
    }

    /// Finds the positions again after entries have moved.
    fn reindex(&mut self) {
        let Content { entries, positions, .. } = Arc::make_mut(&mut self.0);
        let keys = entries.iter().map(|entry| entry.key.clone());
        *positions = (entries.len() >= HASHED_FROM).then(|| keys.zip(0..).collect());
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self.iter().all(|entry| other.get(&entry.key).is_some_and(|node| node.value == entry.node.value))
    }
}

impl FromIterator<Entry> for Map {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut map = Map::default();
        map.extend(entries);
        map
    }
}

impl Extend<Entry> for Map {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        entries.into_iter().for_each(|entry| drop(self.insert(entry)));
    }
}

impl IntoIterator for Map {
    type Item = Entry;
    type IntoIter = std::vec::IntoIter<Entry>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = &'a Entry;
    type IntoIter = std::slice::Iter<'a, Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use crate::base::source::Span;
    use crate::base::value::{Map, Node};

    #[test]
    fn every_key_is_found_after_any_change() {
        let key = |at: usize| format!("k{at}");
        let mut random = fastrand::Rng::with_seed(3);
        for size in [4, 100, 200] {
            let (mut map, mut present) = (Map::default(), std::collections::BTreeSet::new());
            for _ in 0..4 * size {
                let at = random.usize(..size);
                match random.u8(..8) {
                    0 => map.sort_by_key(|_| random.u8(..)),
                    1 | 2 => assert_eq!(map.remove(&key(at)).is_some(), present.remove(&at)),
                    _ => {
                        map.set(key(at), Node::new(at as i64, Span::default()));
                        present.insert(at);
                    }
                }
                assert_eq!(map.len(), present.len());
                assert!(present.iter().all(|at| map.get(&key(*at)).and_then(|node| node.as_int()) == Some(*at as i64)));
            }
        }
    }
}
