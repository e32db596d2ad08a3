//! What has been worked out about a value that many deployments share.

use std::any::Any;
use std::sync::OnceLock;

/// Jobs that share a value in more ways than this work things out for themselves, or the search would grow with them.
const MOST_NOTES: usize = 32;

/// A list that only grows, so that it lends its items without a lock.
#[derive(Debug, Default)]
pub(super) struct Notes(OnceLock<Box<Link>>);

#[derive(Debug)]
struct Link {
    note: Box<dyn Any + Send + Sync>,
    rest: Notes,
}

impl Notes {
    pub(super) fn get_or_add<Key, Note>(&self, key: Key, compute: impl FnOnce() -> Note) -> Option<&Note>
    where
        Key: PartialEq + Clone + Any + Send + Sync,
        Note: Any + Send + Sync,
    {
        let (mut notes, mut compute, mut made) = (self, Some(compute), None);
        for _ in 0..MOST_NOTES {
            // Computing may add notes of its own, and so may another core.
            if notes.0.get().is_none() {
                made = made.or_else(|| Some(Box::new((key.clone(), compute.take()?()))));
            }
            let link = notes.0.get_or_init(|| {
                Box::new(Link { note: made.take().expect("a note is made for an empty place"), rest: Self::default() })
            });
            match link.note.downcast_ref::<(Key, Note)>() {
                Some((own_key, note)) if *own_key == key => return Some(note),
                _ => notes = &link.rest,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_made_once_for_each_key_until_the_list_is_full() {
        let notes = Notes::default();
        for key in 0..MOST_NOTES {
            assert_eq!(notes.get_or_add(key, || 2 * key), Some(&(2 * key)));
        }
        assert_eq!(notes.get_or_add(3_usize, || 0_usize), Some(&6));
        assert_eq!(notes.get_or_add(MOST_NOTES, || 0_usize), None);
    }
}
