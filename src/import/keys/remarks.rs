//! The comments inside a master entry, which `build` replaces along with it.

use super::unit::Unit;
use crate::base::source::{Sources, printable};
use crate::emit::inferencex::splice;
use crate::import::setting::{Action, Setting};
use crate::inferencex::Tree;
use crate::inferencex::layout::MASTERS;
use crate::inferencex::master::Key;

/// Each paragraph with the start of the row that it is about, if it is about one.
#[derive(Default)]
pub(super) struct Remarks(Vec<(Option<u32>, String)>);

impl Remarks {
    pub(super) fn of(key: Key, tree: &Tree, sources: &Sources) -> Self {
        let file = sources.file(key.fields.span.file);
        let master = MASTERS.into_iter().find(|master| tree.text(master) == Some(file.id));
        let Some(document) = master.and_then(|master| tree.document(master)) else { return Self::default() };
        let entries = document.root.as_map().map_or(&[][..], |entries| entries.iter().as_slice());
        let own = entries.iter().find(|entry| entry.key == key.name).into_iter().cloned().collect();
        let entry = splice::present(file, &own).get(key.name).map(|entry| entry.lines.clone());
        let starts: Vec<u32> = key.rows().map(|row| row.fields.span.start).collect();
        let has_no_code = |line: &usize| matches!(file.text[file.line_range(*line)].trim().as_bytes(), [] | [b'#', ..]);

        let (mut paragraphs, mut last_line) = (Vec::<(Option<u32>, String)>::new(), 0);
        for span in document
            .comments
            .iter()
            .filter(|span| entry.as_ref().is_some_and(|entry| entry.contains(&(span.start as usize))))
        {
            let (line, text) =
                (file.line(span.start as usize), printable(&file.text[span.range()].trim_end().replace('\t', " ")));
            // A comment is about the next line of YAML, which an entry always has.
            let subject = (line..).find(|line| !has_no_code(line)).unwrap_or(line);
            let row = starts.iter().copied().filter(|start| file.line(*start as usize) <= subject).max();
            match paragraphs.last_mut() {
                Some((known, paragraph)) if *known == row && last_line + 1 == line => paragraph.extend(["\n", &text]),
                _ => paragraphs.push((row, text)),
            }
            last_line = line;
        }
        Self(paragraphs)
    }

    pub(super) fn for_unit(&self, unit: &Unit) -> impl Iterator<Item = Setting> {
        let own = unit.has_row.then_some(unit.row.fields.span.start);
        let paragraphs = self.0.iter().filter(move |(row, _)| row.is_none() || *row == own);
        paragraphs.map(|(_, text)| Setting::bare(Action::Describe(text.clone())))
    }
}
