//! Words what a bump changed, and what it left to the user.

use std::collections::BTreeSet;

use super::{Plan, Remark};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, Span, Unreadable};
use crate::base::suggest::did_you_mean;
use crate::catalog::EngineKind;
use crate::engine;

impl Plan<'_> {
    /// A line for each edit.
    pub(crate) fn done(&self) -> Vec<String> {
        self.lines(self.edits.done.clone())
    }

    /// A line for each place that the user must change by hand.
    pub(crate) fn left(&self) -> Vec<String> {
        let unread =
            |fault: &Diagnostic| (fault.span, format!("jobs that this hides were not migrated: {}", fault.message));
        self.lines([self.edits.left.clone(), self.mentions(), self.unread.iter().map(unread).collect()].concat())
    }

    pub(crate) fn retired_notes(&self) -> Result<Vec<String>, Unreadable> {
        let (mut notes, mut sources) = (Vec::new(), Sources::default());
        for input in if self.keys.are_given() { &[][..] } else { &self.retired } {
            let Ok(file) = sources.add(&input.path, self.files.bytes(&input.path)?) else { continue };
            if !self.bump.old.mentions(sources.file(file)).is_empty() {
                let path = input.path.display();
                notes.push(format!("note: the retired keys in {path} keep the old image, unless you name that file"));
            }
        }
        Ok(notes)
    }

    pub(crate) fn caveats(&self) -> impl Iterator<Item = String> {
        let engines = self.engines.iter().filter(|engine| **engine != EngineKind::Mocker);
        engines.filter_map(|engine| self.caveat(engine::of(*engine)))
    }

    /// By file and line, each once.
    fn lines(&self, mut remarks: Vec<Remark>) -> Vec<String> {
        let place = |span: Span| (&self.sources.file(span.file).path, span.start);
        remarks.sort_by(|a, b| (place(a.0), &a.1).cmp(&(place(b.0), &b.1)));
        let mut lines: Vec<String> =
            remarks.iter().map(|(span, text)| format!("{}: {text}\n", self.sources.place(*span))).collect();
        lines.dedup();
        lines
    }

    /// Where the old image is named in a comment or inside a longer text.
    fn mentions(&self) -> Vec<Remark> {
        let told: BTreeSet<Span> = self
            .edits
            .done
            .iter()
            .chain(&self.edits.left)
            .filter(|(span, _)| span.start < span.end)
            .map(|(span, _)| *span)
            .collect();
        let is_told = |span: &Span| {
            told.range(..=Span { end: u32::MAX, ..*span }).next_back().is_some_and(|told| told.contains(*span))
        };
        let all = self.searched.iter().flat_map(|file| self.bump.old.mentions(self.sources.file(*file)));
        all.filter(|span| !is_told(span)).map(|span| (span, "this still names the old image".into())).collect()
    }

    /// Why an engine's flags were not migrated, or not all the way.
    fn caveat(&self, engine: &dyn engine::Engine) -> Option<String> {
        let (new, title) = (self.bump.new.as_str(), engine.title());
        match (engine.release_of(new, Span::default()).version(), engine.catalog().newest()) {
            (None, _) => Some(format!("note: `{new}` does not tell its {title} version, so no flag was migrated")),
            (Some(_), None) => Some(format!("note: recipec has no history of {title}'s keys, so none was migrated")),
            (Some(version), Some(newest)) if version > newest => Some(format!(
                "note: {title} {version} is newer than the catalog, so flags were migrated as far as {newest}"
            )),
            _ => None,
        }
    }

    pub(crate) fn why_no_edit(&self) -> String {
        let old = self.bump.old.as_str();
        if !self.left().is_empty() {
            return format!("`{old}` is named only where `bump` cannot change it");
        }
        let hint = did_you_mean(old, self.images.iter().map(String::as_str));
        let place = if self.keys.are_given() { "no chosen key" } else { "no file" };
        format!("{place} names the image `{old}`{hint}")
    }
}
