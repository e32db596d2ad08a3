//! The records of a CSV file, from its row of headings on.

use std::io::{self, BufRead, Read};

use csv_core::ReadFieldResult;

use super::record::{Cell, Record, field_named};

/// The headings lie within this much of the start. The site writes its licence above them.
const HEAD_BYTES: u64 = 64 * 1024;

/// Gives each row to `take`, or none if the table has no concurrency. The error is a line and a cause.
pub(super) fn read(text: &mut dyn BufRead, take: &mut dyn FnMut(Record)) -> Result<(), (usize, String)> {
    let mut head = Vec::new();
    text.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| (0, error.to_string()))?;
    let has_headings =
        |delimiter: &u8| Rows::new(&mut &head[..], *delimiter).flatten().any(|(_, cells)| headings(&cells).is_some());
    let Some(delimiter) = b",;\t|".iter().copied().find(has_headings) else { return Ok(()) };

    let mut fields = Vec::new();
    for row in Rows::new(&mut head.as_slice().chain(text), delimiter) {
        let (line, cells) = row.map_err(|error| (0, error.to_string()))?;
        // Files that were put end to end repeat their headings.
        if let Some(headings) = headings(&cells) {
            fields = headings;
            continue;
        }
        if fields.is_empty() || is_comment(&cells) || cells.iter().all(String::is_empty) {
            continue;
        }
        let is_too_long = cells.iter().skip(fields.len()).any(|cell| !cell.is_empty());
        if is_too_long || (2..fields.len()).contains(&cells.len()) {
            return Err((line, format!("the row has {} cells, and the headings {}", cells.len(), fields.len())));
        }
        let mut record = Record { line, has_decimal_comma: delimiter == b';', ..Record::default() };
        for (field, cell) in fields.iter().zip(cells) {
            if let (Some(name), false) = (field, cell.is_empty()) {
                record.cells.push((name, Cell::Text(cell.into())));
            }
        }
        take(record);
    }
    Ok(())
}

/// Each row's line, and its cells without the space around them.
struct Rows<'a> {
    text: &'a mut dyn BufRead,
    parser: csv_core::Reader,
}

impl<'a> Rows<'a> {
    fn new(text: &'a mut dyn BufRead, delimiter: u8) -> Self {
        Self { text, parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build() }
    }
}

impl Iterator for Rows<'_> {
    type Item = io::Result<(usize, Vec<String>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut line, mut cells, mut cell, mut piece) = (None, Vec::new(), Vec::new(), [0; 256]);
        loop {
            let (state, read, written) = match self.text.fill_buf() {
                Ok(input) => self.parser.read_field(input, &mut piece),
                Err(error) => return Some(Err(error)),
            };
            self.text.consume(read);
            cell.extend_from_slice(&piece[..written]);
            match state {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => return None,
                ReadFieldResult::Field { record_end } => {
                    let line = *line.get_or_insert(self.parser.line() as usize);
                    cells.push(String::from_utf8_lossy(&cell).trim().to_owned());
                    cell.clear();
                    if record_end {
                        return Some(Ok((line, cells)));
                    }
                }
            }
        }
    }
}

fn is_comment(cells: &[String]) -> bool {
    cells.first().is_some_and(|first| first.starts_with("# "))
}

/// The field of each column, if this is the row of headings.
fn headings(cells: &[String]) -> Option<Vec<Option<&'static str>>> {
    let is_concurrency = |cell: &String| cell.eq_ignore_ascii_case("conc") || cell.eq_ignore_ascii_case("concurrency");
    if is_comment(cells) || !cells.iter().any(is_concurrency) {
        return None;
    }
    // Later versions of the site call a GPU a chip.
    let field = |cell: &String| field_named(cell.to_lowercase().replace("chip", "gpu").split('(').next()?.trim_end());
    Some(cells.iter().map(field).collect())
}
