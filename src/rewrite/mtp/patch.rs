//! Sets values in YAML text, and reads it again after each round of edits.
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
        let is_done = |patch: &Self| patch.get(path).is_some_and(|node| node.value == *value);
        if is_done(self) {
            return Ok(());
        }
        let change = self.change(path, value);
        // Each alias on the way takes one edit to open up.
        for _ in 0..=path.len() {
            let Some(edited) = self.edits(path, value).and_then(|edits| self.edited(&edits)) else { break };
            (self.draft, self.document) = edited;
            if is_done(self) {
                self.changes.push(change);
                return Ok(());
            }
        }
        Err(refusal(self.start(), format!("`{}` cannot be set without changing the file's layout", path.join(".")))
            .help("write that section of the baseline in block style, without an alias"))
    }

    /// Sets values in different overrides. The text is read again a few times in all, and not once for each.
    pub(super) fn set_each(&mut self, assignments: &[(Vec<Text>, Value)]) -> Result<(), Diagnostic> {
        let mut changes = vec![None; assignments.len()];
        let longest = assignments.iter().map(|(path, _)| path.len()).max().unwrap_or(0);
        for _ in 0..=2 * longest {
            let is_open = |at: &usize| self.get(&assignments[*at].0).is_none_or(|it| it.value != assignments[*at].1);
            let (aliased, direct): (Vec<usize>, Vec<usize>) =
                (0..assignments.len()).filter(is_open).partition(|at| self.passes_alias(&assignments[*at].0));
            // An edit of an anchor may settle its aliases, so those wait.
            let round = if direct.is_empty() { aliased } else { direct };
            let edits = round.iter().map(|at| self.edits(&assignments[*at].0, &assignments[*at].1));
            let Some(edits) = edits.collect::<Option<Vec<_>>>().filter(|edits| !edits.is_empty()) else { break };
            let Some((draft, document)) = self.edited(&edits.concat()) else { break };
            for at in round {
                changes[at].get_or_insert_with(|| self.change(&assignments[at].0, &assignments[at].1));
            }
            (self.draft, self.document) = (draft, document);
        }
        self.changes.extend(changes.into_iter().flatten());
        // Whatever is left is set or refused by itself.
        assignments.iter().try_for_each(|(path, value)| self.set(path, value))
    }

    fn passes_alias(&self, path: &[Text]) -> bool {
        (1..=path.len()).filter_map(|depth| self.get(&path[..depth])).any(|node| node.indirect)
    }

    fn edited(&self, edits: &[Edit]) -> Option<(SourceFile, Document)> {
        let draft = SourceFile::draft("", apply_edits(&self.draft.text, edits)?);
        let document = yaml::read(&draft).ok()?;
        Some((draft, document))
    }

    /// The line of the report for a value that is about to be set.
    fn change(&self, path: &[Text], value: &Value) -> String {
        let old = self.get(path).map(|old| format!("{} -> ", yaml::flow(&old.value))).unwrap_or_default();
        format!("{}: {old}{}", path.join("."), yaml::flow(value))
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
