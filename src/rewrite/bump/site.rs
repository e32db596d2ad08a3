//! The places in YAML or source that a bump may edit, and the edits, which are alike in both.

use crate::base::source::{Edit, FileId, Sources, Span, apply_edits};
use crate::base::value::{Text, Value};
use crate::engine::{self, RoleKind};
use crate::yaml;

#[derive(Default)]
pub(crate) struct Sites {
    /// Each text that is spelt out whole, since any of them may be an image.
    pub(super) texts: Vec<Literal>,
    pub(super) names: Vec<Site>,
    /// Each `speculative` statement of source, by the place of that word, which its flags have for their keys.
    pub(super) settings: Vec<Site>,
    /// The files that the user did not give, whose sites are only reported.
    pub(super) read_only: Vec<FileId>,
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
    /// The innermost declaration, or the top-level key of an override file, that it stands in.
    pub(super) region: Span,
    /// The whole entry or statement. `None` where the name is only read, or its value stands somewhere else.
    pub(super) entry: Option<Span>,
    /// The values that it may take, if they are all spelt out.
    pub(super) values: Option<Vec<(Span, Value)>>,
    pub(super) form: Form,
    /// The YAML block mapping that holds it and its number of entries, since it must not be left empty.
    pub(super) block: Option<(Span, usize)>,
}

#[derive(Clone)]
pub(super) enum Form {
    Yaml,
    Source {
        /// It stands in a `when`.
        is_conditional: bool,
        fallback: Option<Fallback>,
    },
}

/// A `when` that keeps a statement for all images but one, as [`Site::only_for`] writes it.
#[derive(Clone)]
pub(super) struct Fallback {
    pub(super) image: Text,
    pub(super) whole: Span,
    /// The statements for that image, if there are any.
    pub(super) own: Option<Span>,
}

impl Fallback {
    /// Leaves only the statements for its image.
    pub(super) fn collapse(&self, sources: &Sources) -> Option<Edit> {
        match self.own {
            Some(own) => Some(Edit { span: self.whole, text: sources.text(own).into() }),
            None => removal(self.whole, ';', None, sources),
        }
    }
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
    /// What stands between two entries on one line.
    fn separator(&self) -> char {
        if matches!(self.form, Form::Yaml) { ',' } else { ';' }
    }

    /// What ends an entry that is put before this one.
    fn gap(&self, entry: Span, sources: &Sources) -> String {
        match indentation(sources, entry) {
            Some(indent) => format!("{}{indent}", sources.file(entry.file).newline()),
            None => format!("{} ", self.separator()),
        }
    }

    /// Puts a flag before this entry. `path` leads to it from there, and one without a value is a switch.
    pub(super) fn add_before(&self, path: &str, value: Option<&str>, sources: &Sources) -> Option<Edit> {
        let (entry, sign) = (self.entry?, if matches!(self.form, Form::Yaml) { ":" } else { " =" });
        let lead = sources.text(Span { end: self.key_span.start, ..entry });
        let value = value.map_or("true".into(), |text| format!("\"{text}\""));
        let text = format!("{lead}{path}{sign} {value}{}", self.gap(entry, sources));
        Some(Edit { span: Span { end: entry.start, ..entry }, text })
    }

    /// Makes edits to a statement of source count only for some images, and keeps it as it is for the others.
    /// Without edits, those images lose the statement.
    pub(super) fn only_for(&self, images: &[String], edits: Option<&[Edit]>, sources: &Sources) -> Option<Edit> {
        let entry = self.entry.filter(|_| matches!(self.form, Form::Source { .. }))?;
        let test = |operator: &str, joint: &str| {
            Vec::from_iter(images.iter().map(|image| format!("image {operator} \"{image}\""))).join(joint)
        };
        let old = sources.text(entry);
        let Some(edits) = edits else {
            return Some(Edit { span: entry, text: format!("when {} {{ {old} }}", test("!=", " and ")) });
        };
        let inside = |edit: &Edit| {
            let span =
                Span { start: edit.span.start.checked_sub(entry.start)?, end: edit.span.end - entry.start, ..entry };
            Some(Edit { span, text: edit.text.clone() })
        };
        let new = apply_edits(old, &edits.iter().map(inside).collect::<Option<Vec<Edit>>>()?)?;
        Some(Edit { span: entry, text: format!("when {} {{ {new} }} else {{ {old} }}", test("==", " or ")) })
    }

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
            let gap = self.gap(entry, sources);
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
        removal(self.entry?, self.separator(), filler, sources)
    }
}

fn removal(entry: Span, separator: char, filler: Option<&str>, sources: &Sources) -> Option<Edit> {
    let file = sources.file(entry.file);
    let line_end = file.line_range(file.line(entry.end as usize)).end;
    let rest = file.text.get(entry.end as usize..line_end)?;
    let next = rest.trim_start_matches(' ').strip_prefix(separator).unwrap_or(rest).trim_start_matches(' ');
    let start = entry.start as usize;
    let range = match (filler, indentation(sources, entry)) {
        (Some(filler), _) => return Some(Edit { span: entry, text: filler.into() }),
        (None, Some(indent)) if next.trim().is_empty() => start - indent.len()..line_end,
        (None, _) => start..line_end - next.len(),
    };
    Some(Edit { span: Span::new(entry.file, range), text: String::new() })
}

/// The white space before a span, if nothing else stands before it on its line.
fn indentation(sources: &Sources, span: Span) -> Option<&str> {
    let file = sources.file(span.file);
    let line = file.line_range(file.line(span.start as usize));
    file.text.get(line.start..span.start as usize).filter(|before| before.trim().is_empty())
}
