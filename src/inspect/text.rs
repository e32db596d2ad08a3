//! Tables and lists for a terminal, measured in columns so that wide characters line up.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::base::source::{Sources, Span, printable};
pub(super) use crate::base::value::joined;
pub(super) use crate::base::wording::abridged;

/// Output is laid out for a terminal of this many columns.
pub(crate) const WIDTH: usize = 120;
pub(super) const GUTTER: usize = 2;
/// A last column that wraps gets at least this much.
const NARROWEST: usize = 12;

pub(crate) struct Table {
    lines: Vec<Line>,
    /// The columns of numbers.
    right: &'static [usize],
    /// A wider cell does not widen its column. The rest of its row goes on the next line.
    widest: usize,
    /// A column that is as wide as its widest cell all the same.
    fixed: Option<usize>,
}

enum Line {
    Cells(Vec<String>),
    Free(String),
}

impl Table {
    pub(crate) fn new(right: &'static [usize], widest: usize) -> Self {
        Self { lines: Vec::new(), right, widest, fixed: None }
    }

    pub(super) fn fixed(&mut self, column: usize) {
        self.fixed = Some(column);
    }

    pub(crate) fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.lines.push(Line::Cells(cells.into_iter().map(|cell| printable(cell.as_ref())).collect()));
    }

    /// A line that takes no part in the columns.
    pub(super) fn line(&mut self, text: &str) {
        self.lines.push(Line::Free(printable(text)));
    }

    /// A column with nothing in it takes no room. The last one wraps at spaces.
    pub(crate) fn write(&self, indent: usize, out: &mut String) {
        let widths = self.widths();
        for line in &self.lines {
            let mut text = " ".repeat(indent);
            match line {
                Line::Free(line) => text += line,
                Line::Cells(cells) => self.write_cells(cells, &widths, indent, &mut text),
            }
            text.lines().for_each(|line| _ = writeln!(out, "{}", line.trim_end()));
            if text.is_empty() {
                out.push('\n');
            }
        }
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths: Vec<usize> = Vec::new();
        for line in &self.lines {
            let Line::Cells(cells) = line else { continue };
            widths.resize(widths.len().max(cells.len()), 0);
            for (column, (width, cell)) in widths.iter_mut().zip(cells).enumerate() {
                let fits = cell.width() <= self.widest || self.fixed == Some(column);
                *width = (*width).max(if fits { cell.width() } else { 1 });
            }
        }
        widths
    }

    fn write_cells(&self, cells: &[String], widths: &[usize], indent: usize, text: &mut String) {
        let (mut start, mut cursor) = (indent, indent);
        for (column, (cell, &width)) in cells.iter().zip(widths).enumerate().filter(|(_, (_, width))| **width > 0) {
            if !cell.is_empty() {
                if cursor > start {
                    text.push('\n');
                    cursor = 0;
                }
                let at = start + if self.right.contains(&column) { width.saturating_sub(cell.width()) } else { 0 };
                text.extend(std::iter::repeat_n(' ', at - cursor));
                match column + 1 == widths.len() {
                    true => *text += &wrapped(cell.split(' '), at),
                    false => *text += cell,
                }
                text.extend(std::iter::repeat_n(' ', GUTTER));
                cursor = at + cell.width() + GUTTER;
            }
            start += width + GUTTER;
        }
    }
}

/// Words that start at a column, and go on at that column on further lines. No word is broken.
pub(crate) fn wrapped<S: AsRef<str>>(words: impl IntoIterator<Item = S>, column: usize) -> String {
    let room = WIDTH.saturating_sub(column).max(NARROWEST);
    let (mut text, mut used) = (String::new(), None);
    for word in words {
        let word = printable(word.as_ref());
        used = Some(match used {
            None => word.width(),
            Some(used) if used + 1 + word.width() <= room => {
                text.push(' ');
                used + 1 + word.width()
            }
            Some(_) => {
                text += &format!("\n{:column$}", "");
                word.width()
            }
        });
        text += &word;
    }
    text
}

/// A line that starts with `lead` and names the first `most` of many things.
pub(super) fn roll(lead: &str, names: &[String], most: usize) -> String {
    let shown = &names[..names.len().min(most)];
    let words =
        shown.iter().enumerate().map(|(at, name)| format!("{name}{}", if at + 1 < shown.len() { "," } else { "" }));
    let rest = (names.len() > most).then(|| format!("and {} more", names.len() - most));
    format!("{lead}{}\n", wrapped(words.chain(rest), lead.width().min(WIDTH / 4)))
}

/// A statement on one line, cut short if it is very long.
pub(super) fn statement(span: Span, sources: &Sources) -> String {
    const MOST_CHARACTERS: usize = 400;
    let text = sources.text(span).lines().map(str::trim).collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{} ...", &text[..end]),
        None => text,
    }
}

pub(super) fn place_json(span: Span, sources: &Sources) -> serde_json::Value {
    let file = sources.file(span.file);
    let (line, column) = file.position(span.start as usize);
    serde_json::json!({"file": file.path.display().to_string(), "line": line, "column": column})
}
