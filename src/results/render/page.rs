//! Writes the same headings, tables and lists for a terminal or as Markdown. Text stays text in both.

use super::Format;
use crate::base::source::printable;
use crate::inspect::text::{Table, wrapped};

const INDENT: usize = 2;
/// A wider cell of a terminal's table gets a line of its own.
const WIDEST_CELL: usize = 48;

pub(super) struct Page {
    is_markdown: bool,
    pub(super) text: String,
}

impl Page {
    pub(super) fn new(format: Format) -> Self {
        Self { is_markdown: format == Format::Markdown, text: String::new() }
    }

    pub(super) fn is_markdown(&self) -> bool {
        self.is_markdown
    }

    /// The text without the empty line after its last block.
    pub(super) fn finish(mut self) -> String {
        self.text.truncate(self.text.trim_end().len());
        self.text + "\n"
    }

    pub(super) fn heading(&mut self, text: &str) {
        self.text += &if self.is_markdown { format!("### {}\n\n", escaped(text)) } else { printable(text) + "\n" };
    }

    /// A paragraph under a heading.
    pub(super) fn paragraph(&mut self, text: &str) {
        self.item(if self.is_markdown { "" } else { "  " }, text);
        self.text.push('\n');
    }

    /// A paragraph that belongs to no heading.
    pub(super) fn closing(&mut self, text: &str) {
        self.item("", text);
        if self.is_markdown {
            self.text.push('\n');
        }
    }

    /// The line above a table or a list.
    pub(super) fn caption(&mut self, text: &str) {
        if self.is_markdown { self.text += &format!("**{}**\n\n", escaped(text)) } else { self.item("  ", text) }
    }

    /// Lines of equal-width characters, none of which comes from a file.
    pub(super) fn drawing(&mut self, lines: &[String]) {
        let (fence, indent) = if self.is_markdown { ("```\n", "") } else { ("", "  ") };
        self.text += fence;
        for line in lines {
            self.text.extend([indent, line.trim_end(), "\n"]);
        }
        self.text.extend([fence, "\n"]);
    }

    /// A column without a cell is left out. `numbers` are the columns that line up on the right.
    pub(super) fn table(&mut self, headings: &[&str], numbers: &'static [usize], rows: &[Vec<String>]) {
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        if self.is_markdown {
            let columns: Vec<usize> = (0..headings.len()).filter(is_used).collect();
            let mut line = |cell: &dyn Fn(usize) -> String| {
                self.text += &format!("| {} |\n", columns.iter().map(|at| cell(*at)).collect::<Vec<_>>().join(" | "));
            };
            line(&|at| headings[at].into());
            line(&|at| if numbers.contains(&at) { "--:" } else { "---" }.into());
            rows.iter().for_each(|row| line(&|at| escaped(&row[at])));
        } else {
            let mut table = Table::new(numbers, WIDEST_CELL);
            table.row((0..headings.len()).map(|at| if is_used(&at) { headings[at] } else { "" }));
            rows.iter().for_each(|row| table.row(row));
            table.write(INDENT, &mut self.text);
        }
        self.text.push('\n');
    }

    /// Each item has a word for its kind, and a sentence.
    pub(super) fn list(&mut self, items: &[(&str, String)]) {
        for (kind, text) in items {
            self.item(&if self.is_markdown { format!("- **{kind}:** ") } else { format!("  {kind}: ") }, text);
        }
        if !items.is_empty() {
            self.text.push('\n');
        }
    }

    pub(super) fn numbered(&mut self, items: &[String]) {
        for (number, text) in (1..).zip(items) {
            self.item(&format!("{}{number}. ", if self.is_markdown { "" } else { "  " }), text);
        }
        self.text.push('\n');
    }

    fn item(&mut self, lead: &str, text: &str) {
        let text = if self.is_markdown { escaped(text) } else { wrapped(text.split(' '), lead.len()) };
        self.text.extend([lead, &text, "\n"]);
    }
}

/// Text that Markdown shows as it is, and in which GitHub finds no link, mention or reference.
fn escaped(text: &str) -> String {
    const WORD_JOINER: char = '\u{2060}';
    let mut shown = String::with_capacity(text.len());
    for c in printable(text).chars() {
        if "\\`*_[]<>|~&#$".contains(c) || c == '/' && shown.ends_with(':') || c == '.' && shown.ends_with("www") {
            shown.push('\\');
        }
        shown.push(c);
        if c == '@' || c == '#' {
            shown.push(WORD_JOINER);
        }
    }
    shown
}
