//! Tells what a bump changed, and what it left to the user.

use std::collections::BTreeSet;

use super::Run;
use crate::base::source::Span;
use crate::base::wording::counted;
use crate::catalog::EngineKind;
use crate::cli::{Failure, did_you_mean, terminal};
use crate::project::inputs::Input;
use crate::rewrite::bump::Remark;
use crate::{disk, engine};

impl Run<'_> {
    pub(super) fn report(&self, is_dry_run: bool) -> Result<(), Failure> {
        let mut text = self.lines(self.outcome.done.clone()).concat();
        let left = self.left();
        if !left.is_empty() {
            text += &format!("\nleft to change by hand:\n{}", left.concat());
        }
        terminal::print_lines(&text)?;

        self.new_errors.iter().for_each(|(errors, sources)| terminal::diagnostics(errors, sources));
        self.engines
            .iter()
            .filter(|engine| **engine != EngineKind::Mocker)
            .filter_map(|engine| self.caveat(engine::of(*engine)))
            .for_each(|it| terminal::note(&it));
        let errors: usize = self.new_errors.iter().map(|(errors, _)| errors.len()).sum();
        let mut summary = format!(
            "{} {}",
            if is_dry_run { "would change" } else { "changed" },
            counted(self.outcome.texts.len(), "file")
        );
        summary
            .extend((!left.is_empty()).then(|| format!("; {} left to change by hand", counted(left.len(), "place"))));
        summary.extend((errors > 0).then(|| format!("; {} with the new image", counted(errors, "error"))));
        terminal::note(&summary);
        Ok(())
    }

    fn left(&self) -> Vec<String> {
        self.lines([self.outcome.left.clone(), self.mentions()].concat())
    }

    pub(super) fn note_retired(&mut self, retired: &[Input]) -> Result<(), Failure> {
        for input in retired.iter().filter(|_| !self.keys.are_given()) {
            let Ok(file) = self.sources.add(&input.path, disk::read(&input.path)?) else { continue };
            if !self.bump.old.mentions(self.sources.file(file)).is_empty() {
                let path = input.path.display();
                terminal::note(&format!(
                    "note: the retired keys in {path} keep the old image, unless you name that file"
                ));
            }
        }
        Ok(())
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
            .outcome
            .done
            .iter()
            .chain(&self.outcome.left)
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

    pub(super) fn report_nothing(&self) -> Result<(), Failure> {
        let (old, left) = (self.bump.old.as_str(), self.left());
        if !left.is_empty() {
            terminal::print_lines(&format!("left to change by hand:\n{}", left.concat()))?;
            terminal::note(&format!("error: `{old}` is named only where `bump` cannot change it"));
            return Ok(());
        }
        let hint = did_you_mean(old, self.images.iter().map(String::as_str));
        let place = if self.keys.are_given() { "no chosen key" } else { "no file" };
        terminal::note(&format!("error: {place} names the image `{old}`{hint}"));
        Ok(())
    }
}
