//! The lines that one diagnostic points at, from any number of files, as one source that miette can draw.
//!
//! miette counts columns in bytes, prints control characters raw and panics on a very long line. So it is given only
//! these lines, cropped and made printable, together with their real places.

use std::ops::Range;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use super::human::shown;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{SourceFile, Sources, Span, printable};

/// Labels at most this many lines apart share a frame.
const NEAR_LINES: usize = 3;
/// The bytes shown of a long line, and how many of them come before the label.
const LINE_WIDTH: usize = 160;
const LEAD_WIDTH: usize = 40;
const MOST_RELATED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Excerpt {
    text: String,
    rows: Vec<Row>,
    /// In order of their offsets in `text`.
    pub(super) labels: Vec<LabeledSpan>,
    /// The real column of each label, from 1.
    columns: Vec<usize>,
    /// The file name of each frame.
    frames: Vec<String>,
}

#[derive(Debug)]
struct Row {
    frame: usize,
    line: usize,
    /// In the excerpt's text, with the line break.
    range: Range<usize>,
}

/// A span cut down to one line.
struct Mark<'a> {
    file: &'a SourceFile,
    line: usize,
    range: Range<usize>,
    /// `None` for the place of the fault itself.
    label: Option<&'a str>,
}

impl<'a> Mark<'a> {
    fn new(span: Span, label: Option<&'a str>, sources: &'a Sources) -> Self {
        let file = sources.file(span.file);
        let text = &file.text;
        let mut start = text.floor_char_boundary(span.start as usize);
        // There is no line to draw after the last line break, so the end of the last text stands for it.
        if start == text.len() {
            start = text.trim_end().len();
        }
        let line = file.line(start);
        let line_end = content(file, line).end;
        let end = text.floor_char_boundary((span.end as usize).max(start).min(line_end));
        Self { file, line, range: start.min(line_end)..end, label }
    }

    fn shares_frame_with(&self, next: &Mark) -> bool {
        let too_wide = self.line == next.line && content(self.file, self.line).len() > LINE_WIDTH;
        self.file.id == next.file.id && next.line - self.line <= NEAR_LINES && !too_wide
    }
}

/// A line without its line break.
fn content(file: &SourceFile, line: usize) -> Range<usize> {
    let range = file.line_range(line);
    range.start..range.start + file.text[range].trim_end_matches(['\r', '\n']).len()
}

impl Excerpt {
    pub(super) fn of(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let related = diagnostic.related.iter().take(MOST_RELATED);
        let mut marks: Vec<Mark> = related.map(|it| Mark::new(it.span, Some(&it.message), sources)).collect();
        marks.push(Mark::new(diagnostic.span, None, sources));
        marks.sort_by_key(|mark| (mark.file.id, mark.range.start));
        let mut frames: Vec<&[Mark]> = marks.chunk_by(Mark::shares_frame_with).collect();
        frames
            .sort_by_key(|frame| (frame[0].file.id != diagnostic.span.file, frame.iter().all(|it| it.label.is_some())));

        let mut excerpt = Self::default();
        for frame in frames {
            let (first, last) = (&frame[0], &frame[frame.len() - 1]);
            for line in first.line..=last.line {
                let marks: Vec<&Mark> = frame.iter().filter(|mark| mark.line == line).collect();
                excerpt.push_row(first.file, line, &marks);
            }
            excerpt.frames.push(printable(&first.file.path.display().to_string()));
        }
        excerpt
    }

    fn push_row(&mut self, file: &SourceFile, line: usize, marks: &[&Mark]) {
        let whole = content(file, line);
        let mut kept = whole.clone();
        if whole.len() > LINE_WIDTH {
            let focus = marks.first().map_or(whole.start, |mark| mark.range.start);
            kept.start = file.text.floor_char_boundary(focus.saturating_sub(LEAD_WIDTH).max(whole.start));
            kept.end = file.text.floor_char_boundary((kept.start + LINE_WIDTH).min(whole.end));
        }
        let spelt = |range: Range<usize>| printable(&file.text[range].replace('\t', "    "));

        let row_start = self.text.len();
        self.text += if kept.start > whole.start { "…" } else { "" };
        for mark in marks {
            let start = self.text.len() + spelt(kept.start..mark.range.start).len();
            // An empty span is drawn on the character that follows it.
            let end = file.text.ceil_char_boundary(mark.range.end.max(mark.range.start + 1)).min(kept.end);
            let span = (start, spelt(mark.range.start..end).len().max(1));
            self.labels.push(match mark.label {
                None => LabeledSpan::new_primary_with_span(None, span),
                Some(label) => LabeledSpan::new_with_span(Some(shown(label)), span),
            });
            self.columns.push(file.position(mark.range.start).1);
        }
        self.text += &spelt(kept.clone());
        self.text += if kept.end < whole.end { "…" } else { "" };
        self.text += if marks.iter().any(|mark| mark.range.start == whole.end) { " \n" } else { "\n" };
        self.rows.push(Row { frame: self.frames.len(), line, range: row_start..self.text.len() });
    }

    fn row_at(&self, offset: usize) -> Result<&Row, MietteError> {
        self.rows.iter().find(|row| row.range.contains(&offset)).ok_or(MietteError::OutOfBounds)
    }
}

impl SourceCode for Excerpt {
    /// miette joins two labels into one frame if it can read a span that covers both.
    fn read_span(&self, span: &SourceSpan, _: usize, _: usize) -> Result<Box<dyn SpanContents<'_> + '_>, MietteError> {
        let (first, last) = (self.row_at(span.offset())?, self.row_at(span.offset() + span.len().saturating_sub(1))?);
        if first.frame != last.frame {
            return Err(MietteError::OutOfBounds);
        }
        let range = first.range.start..last.range.end;
        let label = self.labels.iter().position(|label| label.offset() == span.offset());
        Ok(Box::new(MietteSpanContents::new_named(
            self.frames[first.frame].clone(),
            self.text[range.clone()].as_bytes(),
            range.into(),
            first.line - 1,
            label.map_or(0, |label| self.columns[label] - 1),
            last.line - first.line + NEAR_LINES,
        )))
    }
}
