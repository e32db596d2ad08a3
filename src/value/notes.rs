//! What has been worked out about a value that many deployments share.

use std::any::Any;
use std::sync::OnceLock;

/// A list that only grows, so that it lends its items without a lock.
#[derive(Debug, Default)]
pub(super) struct Notes(OnceLock<Box<Link>>);

#[derive(Debug)]
struct Link {
    note: Box<dyn Any + Send + Sync>,
    rest: Notes,
}

impl Notes {
    pub(super) fn get_or_add<Key, Note>(&self, key: Key, compute: impl FnOnce() -> Note) -> &Note
    where
        Key: PartialEq + Clone + Any + Send + Sync,
        Note: Any + Send + Sync,
    {
        let (mut notes, mut compute, mut made) = (self, Some(compute), None);
        loop {
            // Computing may add notes of its own, and so may another core.
            if notes.0.get().is_none() {
                made = made.or_else(|| Some(Box::new((key.clone(), compute.take()?()))));
            }
            let link = notes.0.get_or_init(|| {
                Box::new(Link { note: made.take().expect("a note is made for an empty place"), rest: Self::default() })
            });
            match link.note.downcast_ref::<(Key, Note)>() {
                Some((own_key, note)) if *own_key == key => return note,
                _ => notes = &link.rest,
            }
        }
    }
}
