//! Lays the outline out in lines.

use unicode_width::UnicodeWidthStr;

use super::{COMMENT_GAP, Comment, Group, Piece, Row, Shape, width};

const WIDTH: usize = 120;
const INDENT: usize = 2;
/// Brackets this narrow are not worth three lines.
const NARROW: usize = 24;

pub(super) fn file(rows: &[Row], newline: &'static str) -> String {
    let mut printer = Printer { text: String::new(), column: 0, newline };
    printer.rows(rows, Shape::Block, 0);
    printer.start_line(0);
    printer.text
}

struct Printer {
    text: String,
    column: usize,
    newline: &'static str,
}

impl Printer {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.width();
    }

    fn pad_to(&mut self, column: usize) {
        self.text.extend(std::iter::repeat_n(' ', column - self.column));
        self.column = column;
    }

    fn start_line(&mut self, indent: usize) {
        if !self.text.is_empty() {
            self.text.push_str(self.newline);
        }
        self.column = 0;
        self.pad_to(indent);
    }

    fn fits(&self, width: Option<usize>, tail: usize) -> bool {
        width.is_some_and(|width| self.column + width + tail <= WIDTH)
    }

    fn comment_after_code(&mut self, comment: &Comment) {
        self.pad_to(comment.column.unwrap_or(0).max(self.column + COMMENT_GAP));
        self.write(comment.text);
    }

    /// Each row starts a line. Blank lines between them are kept, one at a time.
    fn rows(&mut self, rows: &[Row], shape: Shape, indent: usize) {
        let mut after_blank = false;
        for row in rows.iter().skip_while(|row| row.is_blank()) {
            if row.is_blank() {
                after_blank = true;
                continue;
            }
            if std::mem::take(&mut after_blank) {
                self.start_line(0);
            }
            self.start_line(indent);
            self.items(row, shape, indent);
            match &row.comment {
                Some(comment) if row.items.is_empty() => self.write(comment.text),
                Some(comment) => self.comment_after_code(comment),
                None => {}
            }
        }
    }

    /// A row that is too wide gives each statement a line, or fills lines with the items of a list.
    fn items(&mut self, row: &Row, shape: Shape, indent: usize) {
        let comma = if shape.has_commas() { "," } else { "" };
        let whole_row_fits = self.fits(row.width(), comma.len());
        let mut line_has_room = true;
        for (at, item) in row.items.iter().enumerate() {
            if at > 0 {
                let fills = shape.has_commas() && line_has_room && self.fits(width(item), ", ,".len());
                if whole_row_fits || fills {
                    self.write(shape.separator());
                } else {
                    self.write(comma);
                    self.start_line(indent);
                }
            }
            line_has_room = self.fits(width(item), comma.len());
            self.pieces(item, indent, comma.len());
        }
        if !row.items.is_empty() {
            self.write(comma);
        }
    }

    /// `tail` is the width of what must follow on the same line.
    fn pieces(&mut self, pieces: &[Piece], indent: usize, tail: usize) {
        let mut line_indent = indent;
        for (at, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => self.write(text),
                Piece::Comment(comment) if at > 0 && matches!(pieces[at - 1], Piece::Break) => self.write(comment.text),
                Piece::Comment(comment) => self.comment_after_code(comment),
                Piece::Break => {
                    line_indent = indent + INDENT;
                    self.start_line(line_indent);
                }
                Piece::Group(group) => {
                    let indent = if group.shape == Shape::Block { indent } else { line_indent };
                    self.group(group, indent, unbreakable_width(&pieces[at + 1..], tail));
                }
            }
        }
    }

    fn group(&mut self, group: &Group, indent: usize, tail: usize) {
        let (shape, (open, close)) = (group.shape, group.shape.brackets());
        let stays_on_its_line = match (group.rows.as_slice(), group.width) {
            ([row], _) if row.is_blank() || self.fits(group.width, tail) => true,
            ([_], _) if shape.has_braces() => false,
            ([_], Some(width)) if shape.has_commas() => width <= NARROW,
            // Brackets hug an item that spreads over lines by itself.
            (rows, _) => rows.len() == 1,
        };
        self.write(open);
        match group.rows.as_slice() {
            [row] if stays_on_its_line => {
                let (before, after) = shape.padding(row.items.len());
                self.write(before);
                for (at, item) in row.items.iter().enumerate() {
                    self.write(if at == 0 { "" } else { shape.separator() });
                    self.pieces(item, indent, if at + 1 == row.items.len() { tail + 1 } else { 1 });
                }
                self.write(after);
            }
            rows => {
                match rows {
                    [Row { items, comment: Some(comment) }, rest @ ..] if items.is_empty() => {
                        self.comment_after_code(comment);
                        self.rows(rest, shape, indent + INDENT);
                    }
                    _ => self.rows(rows, shape, indent + INDENT),
                }
                self.start_line(indent);
            }
        }
        self.write(close);
    }
}

/// The width up to the next place where the line may end.
fn unbreakable_width(pieces: &[Piece], tail: usize) -> usize {
    let mut sum = 0;
    for piece in pieces {
        match piece {
            Piece::Text(text) => sum += text.width(),
            Piece::Group(_) => return sum + 1,
            Piece::Break | Piece::Comment(_) => return sum,
        }
    }
    sum + tail
}
