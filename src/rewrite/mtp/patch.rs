//! Sets values in YAML text one at a time, reading it again after each edit.
//!
//! That is what makes anchors work: a value that an earlier edit already gave to an alias needs no edit of its own.

use super::refusal;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Edit, FileId, SourceFile, Span, apply_edits};
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::yaml::{self, Document, edit};

pub(super) struct Patch {
    original: FileId,
    /// The text as it is now.
    draft: SourceFile,
    document: Document,
    changes: Vec<String>,
}

impl Patch {
    pub(super) fn new(file: &SourceFile, document: Document) -> Self {
        Self { original: file.id, draft: SourceFile::draft("", file.text.clone()), document, changes: Vec::new() }
    }

    pub(super) fn document(&self) -> &Document {
        &self.document
    }

    /// Where a refusal belongs, since the places of the draft mean nothing in the user's file.
    pub(super) fn start(&self) -> Span {
        Span::new(self.original, 0..0)
    }

    pub(super) fn get(&self, path: &[Text]) -> Option<&Node> {
        self.document.root.as_map()?.get_at(path)
    }

    pub(super) fn finish(self) -> (String, Vec<String>) {
        (self.draft.text, self.changes)
    }

    pub(super) fn set(&mut self, path: &[Text], value: &Value) -> Result<(), Diagnostic> {
        let old = self.get(path).map(|node| node.value.clone());
        let is_done = |patch: &Self| patch.get(path).is_some_and(|node| node.value == *value);
        if is_done(self) {
            return Ok(());
        }
        // Each alias on the way takes one edit to open up.
        for _ in 0..=path.len() {
            let text = self.edits(path, value).and_then(|edits| apply_edits(&self.draft.text, &edits));
            let Some(draft) = text.map(|text| SourceFile::draft("", text)) else { break };
            let Ok(document) = yaml::read(&draft) else { break };
            (self.draft, self.document) = (draft, document);
            if is_done(self) {
                let old = old.map(|old| format!("{} -> ", yaml::flow(&old))).unwrap_or_default();
                self.changes.push(format!("{}: {old}{}", path.join("."), yaml::flow(value)));
                return Ok(());
            }
        }
        Err(refusal(self.start(), format!("`{}` cannot be set without changing the file's layout", path.join(".")))
            .help("write that section of the baseline in block style, without an alias"))
    }

    fn edits(&self, path: &[Text], value: &Value) -> Option<Vec<Edit>> {
        let (file, root) = (&self.draft, &self.document.root);
        let mut parent = root;
        for (depth, key) in path.iter().enumerate() {
            let entry = parent.as_map().and_then(|map| map.entry(key));
            let is_last = depth + 1 == path.len();
            match entry {
                Some(entry) if entry.node.indirect && parent.span.contains(entry.key_span) => {
                    return Some(vec![open_alias(file, entry, is_last.then_some(value))?]);
                }
                Some(entry) if !entry.node.indirect && is_last => return set_in_place(file, entry, value),
                Some(entry) if !entry.node.indirect => parent = &entry.node,
                // A key that a merge brings is written out, with all that it holds.
                absent_or_merged => {
                    let mut entries = Map::from_iter(absent_or_merged.cloned());
                    entries.set_at(&path[depth..], Node::new(value.clone(), Span::default()));
                    return Some(vec![edit::insert_entries(file, root, &path[..depth], entries)?]);
                }
            }
        }
        None
    }
}

/// Keeps the layout of a list where it can, so that only its changed items differ.
fn set_in_place(file: &SourceFile, entry: &Entry, value: &Value) -> Option<Vec<Edit>> {
    let (Some(old), Some(new)) = (entry.node.as_list(), value.as_list()) else {
        return Some(vec![edit::set_value(file, entry, value)?]);
    };
    let Some(last) = new.len().checked_sub(1).filter(|last| *last < old.len() && old.iter().all(|it| !it.indirect))
    else {
        return Some(vec![edit::set_value(file, entry, value)?]);
    };
    let changed = old.iter().zip(new).filter(|(old, new)| old.value != new.value);
    let mut edits = changed.map(|(old, new)| edit::replace_value(file, old, new)).collect::<Option<Vec<Edit>>>()?;
    let surplus = old[last].span.end as usize..old[old.len() - 1].span.end as usize;
    edits.push(Edit { span: Span::new(file.id, surplus), text: String::new() });
    Some(edits)
}

/// Replaces `key: *alias` with a value, or else with a map that merges the alias and can take keys of its own.
fn open_alias(file: &SourceFile, entry: &Entry, value: Option<&Value>) -> Option<Edit> {
    let after_key = file.text.get(entry.key_span.end as usize..)?;
    let after_colon = after_key.trim_start().strip_prefix(':')?;
    let from_alias = Some(after_colon.trim_start()).filter(|rest| rest.starts_with('*'))?;
    let alias = from_alias.split(|character: char| character.is_whitespace() || ",}]".contains(character)).next()?;
    let offset = |rest: &str| file.text.len() - rest.len();
    let indent = " ".repeat(file.position(entry.key_span.start as usize).1 + 1);
    let text = match value {
        Some(value) => format!(" {}", yaml::flow(value)),
        None => format!("{}{indent}<<: {alias}", file.newline()),
    };
    Some(Edit { span: Span::new(file.id, offset(after_colon)..offset(from_alias) + alias.len()), text })
}
