//! Reads, writes and edits YAML as PyYAML reads it.

mod alias;
mod dialect;
pub(crate) mod edit;
mod error;
mod read;
mod scalar;
#[cfg(test)]
pub(crate) mod tests;
mod write;

pub(crate) use read::read;
pub(crate) use scalar::resolve_plain;
pub(crate) use write::{flow, quote, write};

use crate::base::source::Span;
use crate::base::value::{Entry, Node};

/// One file's values. A block map or list spans from its first token to its last, without the comments after it.
/// A value that is left out, as in `key:`, has its key's span.
#[derive(Clone, Default)]
pub(crate) struct Document {
    /// With aliases and merge keys expanded. Null for an empty file.
    pub(crate) root: Node,
    /// Each from its `#` to the end of its line, in order.
    pub(crate) comments: Vec<Span>,
    pub(crate) duplicates: Vec<Duplicate>,
    /// The keys that are no text, such as `1` or `on`, in order. The tree holds them as they are spelt.
    pub(crate) non_text_keys: Vec<Node>,
    /// Each `&name`, in order.
    anchors: Vec<Span>,
    aliased: std::sync::OnceLock<alias::Aliased>,
}

impl Document {
    /// Whether an entry defines an anchor, so that other places may depend on it.
    pub(crate) fn has_anchor_in(&self, entry: &Entry) -> bool {
        let next = self.anchors.partition_point(|anchor| anchor.start < entry.key_span.start);
        self.anchors.get(next).is_some_and(|anchor| anchor.start < entry.node.span.end)
    }
}

/// A key that a mapping repeats. The tree holds the last.
#[derive(Clone)]
pub(crate) struct Duplicate {
    pub(crate) lost: Entry,
    pub(crate) kept: Entry,
}
