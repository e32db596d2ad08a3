//! `# recipec: allow rule-name` comments in YAML.
//!
//! Above the first key, a comment covers the file. At the end of a line, it covers that line and what is nested under
//! it. On a line of its own, it covers the next key in the same way. A finding about two files may be allowed in either.

use std::ops::Range;

use foldhash::HashMap;

use super::OwnRules;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, SourceFile, Span};

/// The bytes in which the comments of some files allow each rule.
#[derive(Default)]
pub(crate) struct Allowed(HashMap<(FileId, RuleId), Vec<Range<usize>>>);

/// Drops the diagnostics that a file's comments allow, and adds one for each such comment that is wrong.
pub(crate) fn apply_allow_comments(
    file: &SourceFile,
    comments: &[Span],
    own: &OwnRules,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut allowed = Allowed::default();
    let mut faults = allowed.read(file, comments, own);
    diagnostics.retain(|diagnostic| !allowed.covers(diagnostic));
    diagnostics.append(&mut faults);
}

impl Allowed {
    /// Gives a fault for each comment that is wrong. A file may be read only once.
    pub(crate) fn read(&mut self, file: &SourceFile, comments: &[Span], own: &OwnRules) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        // Comments in a row share the line that they speak of, which is looked for once.
        let mut subject: Option<(usize, Range<usize>)> = None;
        for &comment in comments {
            let Some(directive) = directive(&file.text[comment.range()]) else { continue };
            let names = rule_names(directive);
            if names.is_empty() {
                let fault = RuleId::Config.warning(comment, "this comment has no effect");
                faults.push(fault.help("write `# recipec: allow RULE`, with commas between rules"));
            }
            let line = file.line(comment.start as usize);
            let (_, scope) = match &mut subject {
                Some(known) if known.0 >= line => known,
                unknown => unknown.insert(subject_and_scope(file, line)),
            };
            for name in names {
                match super::to_silence(name, comment, own) {
                    Err(refusal) => faults.push(refusal.subject(name)),
                    Ok(rule) => {
                        // Scopes come in order and nest, so leaving out the inner ones keeps the list sorted and disjoint.
                        let scopes = self.0.entry((file.id, rule)).or_default();
                        if scopes.last().is_none_or(|last| last.end < scope.end) {
                            scopes.push(scope.clone());
                        }
                    }
                }
            }
        }
        faults
    }

    pub(crate) fn covers(&self, diagnostic: &Diagnostic) -> bool {
        let related = diagnostic.related.iter().map(|related| related.span);
        let in_other_files = related.filter(|span| span.file != diagnostic.span.file);
        in_other_files.chain([diagnostic.span]).any(|span| {
            let scopes = self.0.get(&(span.file, diagnostic.rule)).map_or(&[][..], Vec::as_slice);
            let start = span.start as usize;
            scopes.get(scopes.partition_point(|scope| scope.end <= start)).is_some_and(|scope| scope.start <= start)
        })
    }
}

/// The rules that a comment allows.
pub(crate) fn allowed_rules(comment: &str) -> Vec<&str> {
    directive(comment).map(rule_names).unwrap_or_default()
}

/// What follows `recipec:`, which may come after another comment on the line.
fn directive(comment: &str) -> Option<&str> {
    comment.split('#').find_map(|part| part.trim_start().strip_prefix("recipec:"))
}

/// The names in `allow a, b`. Whatever follows them is the reason.
fn rule_names(directive: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for part in directive.trim_start().strip_prefix("allow ").unwrap_or_default().split(',').map(str::trim) {
        let end = part.find(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').unwrap_or(part.len());
        names.extend((end > 0).then_some(&part[..end]));
        if end < part.len() {
            break;
        }
    }
    names
}

/// The first line with content at or after a comment's, and the bytes that the comment covers.
fn subject_and_scope(file: &SourceFile, comment_line: usize) -> (usize, Range<usize>) {
    let last_line = file.line(file.text.len());
    let text = |line: usize| &file.text[file.line_range(line)];
    let has_content =
        |line: &usize| !matches!(text(*line).trim_start().as_bytes(), [] | [b'#', ..] | [b'-', b'-', b'-', ..]);
    let indent = |line: usize| text(line).len() - text(line).trim_start().len();
    let is_item = |line: usize| text(line).trim_start().starts_with("- ");

    let subject = (comment_line..=last_line).find(has_content).unwrap_or(last_line);
    if !(1..=comment_line).rev().any(|line| has_content(&line)) {
        return (subject.saturating_sub(1), 0..usize::MAX);
    }
    // The items of a list may stand at the indentation of their key.
    let is_nested = |line: usize| (indent(line), is_item(line)) > (indent(subject), is_item(subject));
    let next = (subject + 1..=last_line).filter(has_content).find(|&line| !is_nested(line));
    (subject, file.line_range(subject).start..next.map_or(usize::MAX, |line| file.line_range(line).start))
}
