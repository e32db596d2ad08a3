//! The formatter. It sets spaces and indentation, and breaks what is too wide. The author's own line breaks, blank
//! lines, comments and `;` rows stay.

mod outline;
mod print;

use unicode_width::UnicodeWidthStr;

use crate::base::diagnostic::Diagnostic;
use crate::base::source::SourceFile;

/// The formatted text, with the file's own line endings, or else its syntax errors.
pub(crate) fn format(file: &SourceFile) -> Result<String, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    let tree = super::parse(file, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    Ok(print::file(&outline::file(&tree, &file.text), file.newline()))
}

/// A part of a statement, or of an item in brackets.
enum Piece<'a> {
    Text(&'a str),
    /// The author went on in the next line.
    Break,
    Comment(Comment<'a>),
    Group(Group<'a>),
}

struct Comment<'a> {
    text: &'a str,
    /// Where the author lined it up, if it follows code by more than the usual gap.
    column: Option<usize>,
}

/// Braces or brackets with all that they hold.
struct Group<'a> {
    shape: Shape,
    /// Row 0 is the line of the opening bracket.
    rows: Vec<Row<'a>>,
    /// Its width on one line, unless it holds a line break.
    width: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Block,
    Map,
    List,
    Arguments,
    Parentheses,
    Index,
}

/// What the author put on one line of a group. A blank line is a row with nothing.
#[derive(Default)]
struct Row<'a> {
    items: Vec<Vec<Piece<'a>>>,
    comment: Option<Comment<'a>>,
}

/// The space between code and its comment.
const COMMENT_GAP: usize = 2;

impl Shape {
    fn brackets(self) -> (&'static str, &'static str) {
        match self {
            Self::Block | Self::Map => ("{", "}"),
            Self::List | Self::Index => ("[", "]"),
            Self::Arguments | Self::Parentheses => ("(", ")"),
        }
    }

    fn has_braces(self) -> bool {
        matches!(self, Self::Block | Self::Map)
    }

    fn has_commas(self) -> bool {
        matches!(self, Self::List | Self::Arguments)
    }

    fn separator(self) -> &'static str {
        if self == Self::Block { "; " } else { ", " }
    }

    /// The space inside the brackets on one line.
    fn padding(self, items: usize) -> (&'static str, &'static str) {
        match (self, items) {
            (Self::Block, 0) => (" ", ""),
            (Self::Block | Self::Map, 1..) => (" ", " "),
            _ => ("", ""),
        }
    }
}

impl<'a> Group<'a> {
    fn new(shape: Shape, mut rows: Vec<Row<'a>>) -> Self {
        if rows.iter().all(Row::is_blank) {
            rows.truncate(1);
        }
        let width = match rows.as_slice() {
            [row] => row.width().map(|inside| {
                let (before, after) = shape.padding(row.items.len());
                inside + before.len() + after.len() + 2
            }),
            _ => None,
        };
        Self { shape, rows, width }
    }
}

impl Row<'_> {
    fn is_blank(&self) -> bool {
        self.items.is_empty() && self.comment.is_none()
    }

    /// Without its comment.
    fn width(&self) -> Option<usize> {
        let separators = 2 * self.items.len().saturating_sub(1);
        self.items.iter().try_fold(separators, |sum, item| Some(sum + width(item)?))
    }
}

/// The width on one line, unless there is a line break.
fn width(pieces: &[Piece]) -> Option<usize> {
    let of = |piece: &Piece| match piece {
        Piece::Text(text) => Some(text.width()),
        Piece::Group(group) => group.width,
        Piece::Break | Piece::Comment(_) => None,
    };
    pieces.iter().map(of).sum()
}

/// The edited text of a file, formatted if the file was.
pub(crate) fn formatted_like(file: &SourceFile, text: String) -> String {
    let was_formatted = format(file).is_ok_and(|formatted| formatted == file.text);
    was_formatted.then(|| format(&SourceFile::draft("", text.clone())).ok()).flatten().unwrap_or(text)
}
