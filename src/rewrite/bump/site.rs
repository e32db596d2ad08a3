//! The places in YAML or source that a bump may edit, and the edits, which are alike in both.

use crate::base::source::{Edit, Sources, Span};
use crate::base::value::{Text, Value};
use crate::engine::{self, RoleKind};
use crate::yaml;

#[derive(Default)]
pub(crate) struct Sites {
    /// Each text that is spelt out whole, since any of them may be an image.
    pub(super) texts: Vec<Literal>,
    pub(super) names: Vec<Site>,
}

impl Sites {
    pub(crate) fn forget_text(&mut self, span: Span) {
        self.texts.retain(|text| text.span != span);
    }

    /// Forgets the texts that lie outside all of these spans.
    pub(crate) fn keep_texts_in(&mut self, spans: &[Span]) {
        self.texts.retain(|text| spans.iter().any(|span| span.contains(text.span)));
    }
}

pub(super) struct Literal {
    pub(super) span: Span,
    pub(super) text: Text,
    /// The key that it stands under.
    pub(super) key: Text,
}

/// A place that names a flag or a variable.
pub(super) struct Site {
    pub(super) key: Text,
    pub(super) key_span: Span,
    pub(super) is_variable: bool,
    /// `None` if it is for more than one role.
    pub(super) role: Option<RoleKind>,
    /// The declaration, or the top-level key of an override file, that it stands in.
    pub(super) region: Span,
    /// The whole entry or statement. `None` where the name is only read, or its value stands somewhere else.
    pub(super) entry: Option<Span>,
    /// The values that it may take, if they are all spelt out.
    pub(super) values: Option<Vec<(Span, Value)>>,
    /// What stands between two entries on one line.
    pub(super) separator: char,
    /// The YAML block mapping that holds it and its number of entries, since it must not be left empty.
    pub(super) block: Option<(Span, usize)>,
}

/// Replaces a text, and keeps its kind of quotes. The new text needs no escapes.
pub(super) fn new_text(sources: &Sources, span: Span, text: &str) -> Edit {
    let text = match sources.text(span).chars().next() {
        Some(quote @ ('"' | '\'')) => format!("{quote}{text}{quote}"),
        _ => yaml::quote(text),
    };
    Edit { span, text }
}

impl Site {
    pub(super) fn rename(&self, name: &str) -> Edit {
        Edit { span: self.key_span, text: name.into() }
    }

    pub(super) fn invert(&self, name: &str) -> Option<Vec<Edit>> {
        let values = self.values.as_ref()?.iter().filter(|(_, value)| !value.is_null());
        let edits =
            values.map(|(span, value)| Some(Edit { span: *span, text: format!("\"{}\"", engine::opposite(value)?) }));
        edits.chain([Some(self.rename(name))]).collect()
    }

    /// Puts these flags in the place of a switch. A value other than `true` goes wherever the switch was on.
    pub(super) fn replace(&self, flags: &[(Text, Value)], sources: &Sources) -> Option<Vec<Edit>> {
        let ((name, value), others) = flags.split_last()?;
        let mut edits = Vec::new();
        for (other, value) in others {
            let entry = self.entry.filter(|_| *value == Value::Bool(true))?;
            let [before, after] =
                [Span { end: self.key_span.start, ..entry }, Span { start: self.key_span.end, ..entry }];
            let gap = match indentation(sources, entry) {
                Some(indent) => format!("{}{indent}", sources.file(entry.file).newline()),
                None => format!("{} ", self.separator),
            };
            let text = format!("{}{other}{}{gap}", sources.text(before), sources.text(after));
            edits.push(Edit { span: Span { end: entry.start, ..entry }, text });
        }
        edits.push(self.rename(name));
        if let Some(text) = value.as_str() {
            for (span, was) in self.values.as_ref()? {
                let is_on = was.as_bool().or(was.is_null().then_some(false))?;
                edits.push(Edit { span: *span, text: if is_on { format!("\"{text}\"") } else { "null".into() } });
            }
        }
        Some(edits)
    }

    /// Removes the entry and keeps the comment after it. `filler` takes its place, if the block would be empty.
    pub(super) fn remove(&self, filler: Option<&str>, sources: &Sources) -> Option<Edit> {
        let entry = self.entry?;
        let file = sources.file(entry.file);
        let line_end = file.line_range(file.line(entry.end as usize)).end;
        let rest = file.text.get(entry.end as usize..line_end)?;
        let next = rest.trim_start_matches(' ').strip_prefix(self.separator).unwrap_or(rest).trim_start_matches(' ');
        let start = entry.start as usize;
        let range = match (filler, indentation(sources, entry)) {
            (Some(filler), _) => return Some(Edit { span: entry, text: filler.into() }),
            (None, Some(indent)) if next.trim().is_empty() => start - indent.len()..line_end,
            (None, _) => start..line_end - next.len(),
        };
        Some(Edit { span: Span::new(entry.file, range), text: String::new() })
    }
}

/// The white space before a span, if nothing else stands before it on its line.
fn indentation(sources: &Sources, span: Span) -> Option<&str> {
    let file = sources.file(span.file);
    let line = file.line_range(file.line(span.start as usize));
    file.text.get(line.start..span.start as usize).filter(|before| before.trim().is_empty())
}
