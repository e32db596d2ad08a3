//! Reads, writes and edits YAML as PyYAML reads it.

use crate::diagnostic::Diagnostic;
use crate::source::{SourceFile, Span};
use crate::value::{Entry, Map, Node};

pub(crate) struct Document {
    /// With aliases and merge keys expanded. Null for an empty file.
    pub(crate) root: Node,
    /// Each from its `#` to the end of its line, in order.
    pub(crate) comments: Vec<Span>,
    pub(crate) duplicates: Vec<Duplicate>,
}

/// A key that a mapping repeats. The tree holds the last.
pub(crate) struct Duplicate {
    pub(crate) lost: Entry,
    pub(crate) kept: Entry,
}

pub(crate) fn read(file: &SourceFile) -> Result<Document, Diagnostic> {
    todo!()
}

/// Appends a mapping in block style with two-space indent.
pub(crate) fn write(map: &Map, out: &mut String) {
    todo!()
}
