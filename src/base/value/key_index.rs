//! Finds a key among a map's entries.

use foldhash::HashMap;

use super::{Entry, Text};

/// Real maps are smaller than this, and are searched fastest by a scan.
const HASHED_FROM: usize = 64;

const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);

#[derive(Clone, Debug, Default)]
pub(super) struct KeyIndex {
    /// A byte for each of the first eight keys. The rules ask small sections for hundreds of keys, and this tells where
    /// each may be without a scan.
    tags: u64,
    /// Keeps a huge map from taking quadratic time to build.
    positions: Option<Box<Positions>>,
}

#[derive(Clone, Debug)]
struct Positions(HashMap<Text, usize>);

impl KeyIndex {
    pub(super) fn of(entries: &[Entry]) -> Self {
        let tags = entries.iter().take(8).rev().fold(0, |tags, entry| tags << 8 | tag(&entry.key));
        let positions = || entries.iter().enumerate().map(|(at, entry)| (entry.key.clone(), at)).collect();
        Self { tags, positions: (entries.len() >= HASHED_FROM).then(|| Box::new(Positions(positions()))) }
    }

    /// Takes in the last of the entries, which is new.
    pub(super) fn add_last(&mut self, entries: &[Entry]) {
        let at = entries.len() - 1;
        match &mut self.positions {
            None if at < 8 => self.tags |= tag(&entries[at].key) << (8 * at),
            None if entries.len() < HASHED_FROM => {}
            None => *self = Self::of(entries),
            Some(positions) => _ = positions.0.insert(entries[at].key.clone(), at),
        }
    }

    pub(super) fn position(&self, entries: &[Entry], key: &str) -> Option<usize> {
        if let Some(positions) = &self.positions {
            return positions.0.get(key).copied();
        }
        // A byte is zero where the tags agree, and the lowest zero byte is the first whose top bit a borrow sets.
        let differences = self.tags ^ (tag(key) * EACH_BYTE);
        let matches = differences.wrapping_sub(EACH_BYTE) & !differences & (EACH_BYTE << 7);
        let first = matches.trailing_zeros() as usize / 8;
        entries.get(first..)?.iter().position(|entry| is_same_key(&entry.key, key)).map(|at| first + at)
    }
}

fn tag(key: &str) -> u64 {
    u64::from(quick_hash(key) as u8)
}

/// Tells most names apart at the cost of a few instructions.
pub(crate) fn quick_hash(name: &str) -> usize {
    let byte = |byte: Option<u8>| usize::from(byte.unwrap_or(0));
    name.len() * 11 + byte(name.bytes().next()) * 5 + byte(name.bytes().next_back())
}

/// Equality without the call to `memcmp`, which costs more than the comparison of a short key.
#[inline]
pub(crate) fn is_same_key(first: &str, second: &str) -> bool {
    fn ends<const BYTES: usize>(text: &str) -> Option<(&[u8; BYTES], &[u8; BYTES])> {
        text.as_bytes().first_chunk().zip(text.as_bytes().last_chunk())
    }
    first.len() == second.len()
        && match first.len() {
            4..=8 => ends::<4>(first) == ends(second),
            9..=16 => ends::<8>(first) == ends(second),
            17..=32 => ends::<16>(first) == ends(second),
            _ => first == second,
        }
}

#[cfg(test)]
mod tests {
    use crate::base::source::Span;
    use crate::base::value::{Map, Node};

    #[test]
    fn every_key_is_found_after_any_change() {
        // Keys that differ only inside share a tag, and their lengths cross each way of comparing them.
        let key = |at: usize| format!("k{}{:03}{}s", "-".repeat(at % 19), at, "-".repeat(at % 19));
        let mut random = fastrand::Rng::with_seed(3);
        for size in [4, 9, 40, 200] {
            let (mut map, mut present) = (Map::default(), std::collections::BTreeSet::new());
            for _ in 0..4 * size {
                let at = random.usize(..size) * if size < 10 { 19 } else { 1 };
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
