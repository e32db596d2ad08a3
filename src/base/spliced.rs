//! Text in which the parts that many files have are kept once.

use std::sync::Arc;

/// Less room than this is not worth a copy.
const SPARE_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(crate) struct Spliced {
    /// All but the shared parts.
    pub(crate) own: String,
    /// Each with the offset in `own` at which it stands.
    shared: Vec<(usize, Arc<str>)>,
}

impl Spliced {
    pub(crate) fn push_shared(&mut self, part: Arc<str>) {
        self.shared.push((self.own.len(), part));
    }

    /// Gives back the room that growing has left, which may be as much as the text. Shrinking in place would not.
    pub(crate) fn trim(&mut self) {
        if self.own.capacity() - self.own.len() > SPARE_BYTES {
            self.own = self.own.as_str().to_owned();
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.own.len() + self.shared.iter().map(|(_, part)| part.len()).sum::<usize>()
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = &str> {
        let last = self.shared.last().map_or(0, |(at, _)| *at);
        let mut start = 0;
        let up_to_last =
            self.shared.iter().flat_map(move |(at, part)| [&self.own[std::mem::replace(&mut start, *at)..*at], part]);
        up_to_last.chain([&self.own[last..]])
    }

    pub(crate) fn into_string(self) -> String {
        if self.shared.is_empty() { self.own } else { self.joined() }
    }

    pub(crate) fn joined(&self) -> String {
        let mut text = String::with_capacity(self.len());
        text.extend(self.pieces());
        text
    }
}

impl From<String> for Spliced {
    fn from(own: String) -> Self {
        Self { own, shared: Vec::new() }
    }
}
