//! Edits to YAML text that leave its comments, layout and line endings as they are.
//!
//! Each gives `None` where no safe edit exists, as for a value that is reached through an alias.

use super::write::{flow, needs_escape, quote, write_double_quoted, write_map, write_single_quoted};
use crate::base::source::{Edit, SourceFile, Span};
use crate::base::value::{Entry, Map, Node, Value};

/// Gives an entry another value. Text keeps its kind of quotes, and a list or map is written on one line.
pub(crate) fn set_value(file: &SourceFile, entry: &Entry, value: &Value) -> Option<Edit> {
    let colon = after_colon(file, entry)?;
    if is_absent(entry) {
        return Some(insertion(file, colon, format!(" {}", flow(value))));
    }
    let edit = replace_value(file, &entry.node, value)?;
    let gap = file.text.get(colon..edit.span.start as usize)?;
    if gap.trim().is_empty() && gap.contains('\n') {
        return Some(Edit { span: Span { start: colon as u32, ..edit.span }, text: format!(" {}", edit.text) });
    }
    // A block list may stand at the indentation of its key, where no other value may.
    (!gap.contains('\n') || column(file, edit.span.start) > column(file, entry.key_span.start)).then_some(edit)
}

/// Replaces a value in its place, such as an item of a list. Text keeps its kind of quotes.
pub(crate) fn replace_value(file: &SourceFile, node: &Node, value: &Value) -> Option<Edit> {
    let old = file.text.get(node.span.range()).filter(|_| !node.indirect)?;
    let mut text = String::new();
    match value.as_str() {
        Some(new) if old.starts_with('"') => write_double_quoted(new, &mut text),
        Some(new) if old.starts_with('\'') && !new.contains(needs_escape) => write_single_quoted(new, &mut text),
        _ => text = flow(value),
    }
    Some(Edit { span: node.span, text })
}

pub(crate) fn rename_key(entry: &Entry, key: &str) -> Option<Edit> {
    (!entry.node.indirect).then(|| Edit { span: entry.key_span, text: quote(key) })
}

/// Removes an entry, with the comment at the end of its line. The only entry of a block map leaves `{}`.
pub(crate) fn remove_entry(file: &SourceFile, entry: &Entry) -> Option<Edit> {
    let (text, start, end) = (&file.text, entry.key_span.start as usize, entry_end(file, entry)?);
    let (first, last) = (file.line(start), file.line(end.saturating_sub(1)));
    let lines = file.line_range(first).start..file.line_range(last).end;
    let (before, after) = (text.get(lines.start..start)?, text.get(end..lines.end)?.trim_start_matches(' '));
    let removal = |range| Some(Edit { span: Span::new(file.id, range), text: String::new() });

    if before.trim().is_empty() && is_blank(after.strip_prefix(',').unwrap_or(after)) {
        let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let above = text[..lines.start].lines().rev().find(|line| !is_blank(line));
        let below = text[lines.end..].lines().find(|line| !is_blank(line));
        let is_first =
            above.is_none_or(|line| indent(line) < before.len() && !line.contains('{') && !line.contains("- "));
        if is_first && below.is_none_or(|line| indent(line) < before.len()) {
            return Some(Edit { span: Span::new(file.id, start..end), text: "{}".into() });
        }
        return removal(lines);
    }
    if let Some(rest) = after.strip_prefix(',') {
        return removal(start..lines.end - rest.trim_start_matches(' ').len());
    }
    let kept = before.trim_end().strip_suffix(',').unwrap_or(before);
    after.starts_with('}').then(|| removal(lines.start + kept.len()..end))?
}

/// Adds entries at the end of the map at `path` below `root`, making the sections that are missing.
///
/// Gather all additions below one missing section into one call, since each call would make that section again.
pub(crate) fn insert_entries(file: &SourceFile, root: &Node, path: &[impl AsRef<str>], entries: Map) -> Option<Edit> {
    let (mut node, mut owner, mut found) = (root, None, 0);
    while let Some(entry) = path.get(found).and_then(|key| node.as_map()?.entry(key.as_ref())) {
        (node, owner, found) = (&entry.node, Some(entry), found + 1);
    }
    let nest = |map, key: &str| Map::from_iter([Entry::new(key, Node::new(map, Span::default()))]);
    let entries = path[found..].iter().map(AsRef::as_ref).rfold(entries, nest);

    match (&node.value, owner) {
        (Value::Null, Some(owner)) => {
            let end = entry_end(file, owner)?;
            if is_absent(owner) && starts_line(file, owner.key_span.start) && is_blank(rest_of_line(file, end)) {
                return Some(lines_after(file, end, column(file, owner.key_span.start) + 2, &entries));
            }
            set_value(file, owner, &Value::Map(entries))
        }
        (Value::Map(_), _) if node.indirect => None,
        (Value::Map(map), _) if file.text.get(node.span.range())?.starts_with('{') => {
            let inside = file.text.get(node.span.start as usize..node.span.end as usize - 1)?.trim_end();
            let text = flow_entries(entries);
            let last_line = inside.rsplit('\n').next().unwrap_or(inside);
            Some(if map.is_empty() {
                insertion(file, node.span.start as usize + 1, text)
            } else if last_line.contains(" #") {
                insertion(file, node.span.start as usize + 1, text + ", ")
            } else {
                let separator = if inside.ends_with(',') { " " } else { ", " };
                insertion(file, node.span.start as usize + inside.len(), format!("{separator}{text}"))
            })
        }
        (Value::Map(_), _) => Some(lines_after(file, node.span.end as usize, column(file, node.span.start), &entries)),
        _ => None,
    }
}

fn flow_entries(entries: Map) -> String {
    let braced = flow(&Value::Map(entries));
    braced[1..braced.len() - 1].to_owned()
}

/// Block entries below the line that holds `offset`.
fn lines_after(file: &SourceFile, offset: usize, indent: usize, entries: &Map) -> Edit {
    let mut text = String::from("\n");
    write_map(entries, indent, &mut text);
    let line_end = offset + rest_of_line(file, offset).len();
    insertion(file, line_end, text.trim_end().replace('\n', file.newline()))
}

fn insertion(file: &SourceFile, at: usize, text: String) -> Edit {
    Edit { span: Span::new(file.id, at..at), text }
}

fn is_absent(entry: &Entry) -> bool {
    entry.node.is_null() && entry.node.span == entry.key_span
}

fn after_colon(file: &SourceFile, entry: &Entry) -> Option<usize> {
    let rest = file.text.get(entry.key_span.end as usize..)?.trim_start_matches(' ').strip_prefix(':')?;
    Some(file.text.len() - rest.len())
}

fn entry_end(file: &SourceFile, entry: &Entry) -> Option<usize> {
    if is_absent(entry) {
        after_colon(file, entry)
    } else {
        (!entry.node.indirect).then_some(entry.node.span.end as usize)
    }
}

fn rest_of_line(file: &SourceFile, offset: usize) -> &str {
    file.text.get(offset..).unwrap_or_default().split(['\r', '\n']).next().unwrap_or_default()
}

fn is_blank(text: &str) -> bool {
    matches!(text.trim_start().chars().next(), None | Some('#'))
}

fn column(file: &SourceFile, offset: u32) -> usize {
    file.position(offset as usize).1 - 1
}

fn starts_line(file: &SourceFile, offset: u32) -> bool {
    let start = file.line_range(file.line(offset as usize)).start;
    file.text.get(start..offset as usize).is_some_and(|before| before.trim_matches([' ', '-']).is_empty())
}
