//! A map that keeps the order and the places of its keys.

use std::sync::Arc;

use smallvec::SmallVec;

use super::key_index::KeyIndex;
use super::{Node, Text, Value};
use crate::base::source::Span;

#[derive(Clone, Debug)]
pub(crate) struct Map(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Own(Content),
    /// A change makes a copy first.
    Shared(Arc<Content>),
}

#[derive(Clone, Debug, Default)]
struct Content {
    entries: Vec<Entry>,
    index: KeyIndex,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Text,
    pub(crate) key_span: Span,
    pub(crate) node: Node,
}

impl Entry {
    /// An entry whose key has no place of its own.
    pub(crate) fn new(key: impl Into<Text>, node: Node) -> Self {
        Self { key: key.into(), key_span: node.span, node }
    }
}

impl Map {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Storage::Own(Content { entries: Vec::with_capacity(capacity), index: KeyIndex::default() }))
    }

    /// Makes clones cheap.
    pub(crate) fn into_shared(self) -> Self {
        match self.0 {
            Storage::Own(content) => Self(Storage::Shared(Arc::new(content))),
            Storage::Shared(_) => self,
        }
    }

    /// Does so in place, and gives a clone.
    pub(crate) fn share(&mut self) -> Self {
        *self = std::mem::take(self).into_shared();
        self.clone()
    }

    /// A number that only the clones of this shared map have, for as long as one of them exists.
    pub(crate) fn identity(&self) -> Option<usize> {
        if let Storage::Shared(shared) = &self.0 { Some(Arc::as_ptr(shared).addr()) } else { None }
    }

    fn content(&self) -> &Content {
        match &self.0 {
            Storage::Own(content) => content,
            Storage::Shared(shared) => shared,
        }
    }

    fn content_mut(&mut self) -> &mut Content {
        if matches!(self.0, Storage::Shared(_)) {
            self.unshare();
        }
        let Storage::Own(content) = &mut self.0 else { unreachable!("the content was just copied") };
        content
    }

    #[inline(never)]
    fn unshare(&mut self) {
        /// A copy is made to be changed, most often by adding the keys of the roles.
        const ROOM: usize = 6;
        let Content { entries, index } = self.content();
        let mut copies = Vec::with_capacity(entries.len() + ROOM);
        copies.extend_from_slice(entries);
        self.0 = Storage::Own(Content { entries: copies, index: index.clone() });
    }

    pub(crate) fn len(&self) -> usize {
        self.content().entries.len()
    }

    /// Roughly the bytes that it takes, with all below it.
    pub(crate) fn memory(&self) -> usize {
        self.size(size_of::<Entry>())
    }

    /// The bytes of all its keys and texts, and `each` more for every entry and item.
    pub(crate) fn size(&self, each: usize) -> usize {
        self.iter().map(|entry| entry.key.len() + entry.node.size(each)).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Entry> {
        self.content().entries.iter()
    }

    pub(crate) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.content_mut().entries.iter_mut().map(|entry| &mut entry.node)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Node)> {
        self.content_mut().entries.iter_mut().map(|entry| (&entry.key, &mut entry.node))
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

    fn position(&self, key: &str) -> Option<usize> {
        let Content { entries, index } = self.content();
        index.position(entries, key)
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.position(key).map(|at| &self.content().entries[at])
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|at| &mut self.content_mut().entries[at].node)
    }

    pub(crate) fn entry_at(&self, path: &[impl AsRef<str>]) -> Option<&Entry> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |map, key| map.get(key.as_ref())?.as_map())?.entry(last.as_ref())
    }

    pub(crate) fn get_at(&self, path: &[impl AsRef<str>]) -> Option<&Node> {
        self.entry_at(path).map(|entry| &entry.node)
    }

    pub(crate) fn get_at_mut(&mut self, path: &[impl AsRef<str>]) -> Option<&mut Node> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |map, key| map.get_mut(key.as_ref())?.value.as_map_mut())?.get_mut(last.as_ref())
    }

    /// Adds an entry at the end, or puts it in the place of the one with its key, which is returned.
    pub(crate) fn insert(&mut self, entry: Entry) -> Option<Entry> {
        match self.position(&entry.key) {
            Some(at) => Some(std::mem::replace(&mut self.content_mut().entries[at], entry)),
            None => {
                self.push(entry);
                None
            }
        }
    }

    /// Adds an entry whose key is known to be new.
    pub(crate) fn push(&mut self, entry: Entry) {
        let Content { entries, index } = self.content_mut();
        entries.push(entry);
        index.add_last(entries);
    }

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
        let value = &mut self.content_mut().entries[at].node.value;
        if value.as_map().is_none() {
            *value = Value::Map(Map::with_capacity(8));
        }
        value.as_map_mut().expect("the value was just made a map")
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Entry> {
        let at = self.position(key)?;
        let entry = self.content_mut().entries.remove(at);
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
        self.content_mut().entries.retain(keep);
        self.reindex();
    }

    /// A stable sort, so keys of equal rank keep their order.
    pub(crate) fn sort_by_key<Rank: Ord>(&mut self, mut rank: impl FnMut(&str) -> Rank) {
        self.sort_by_ranks(&self.iter().map(|entry| rank(&entry.key)).collect::<Vec<_>>());
    }

    /// Puts the entries in the order of `ranks`, which has one for each.
    pub(crate) fn sort_by_ranks(&mut self, ranks: &[impl Ord]) {
        if ranks.is_sorted() {
            return;
        }
        let mut order: SmallVec<[usize; 16]> = (0..self.len()).collect();
        order.sort_by_key(|at| &ranks[*at]);
        let entries = &mut self.content_mut().entries;
        for place in 0..order.len() {
            // An entry that stood at an earlier place has since been swapped to where `order` now says.
            while order[place] < place {
                order[place] = order[order[place]];
            }
            entries.swap(place, order[place]);
        }
        self.reindex();
    }

    fn reindex(&mut self) {
        let Content { entries, index } = self.content_mut();
        *index = KeyIndex::of(entries);
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::with_capacity(0)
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

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(&mut self.content_mut().entries).into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = &'a Entry;
    type IntoIter = std::slice::Iter<'a, Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
