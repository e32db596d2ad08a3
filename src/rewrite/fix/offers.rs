//! The fixes that are tried together, and which of them to blame when they do harm.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::base::diagnostic::{Diagnostic, Fix, RuleId};
use crate::base::source::{Edit, Files, SourceFile, Span, apply_edits};
use crate::project::records::Records;
use crate::project::{Overlay, Report};

/// The fixes of each file that did harm, by place, rule and title.
#[derive(Default)]
pub(super) struct Refused(BTreeMap<PathBuf, BTreeSet<(u32, RuleId, String)>>);

/// Fixes of which no two touch the same text.
pub(super) struct Batch<'a>(BTreeMap<&'a Path, OfFile<'a>>);

struct OfFile<'a> {
    file: &'a SourceFile,
    offers: Vec<Offer<'a>>,
}

#[derive(Clone, Copy)]
struct Offer<'a> {
    finding: &'a Diagnostic,
    fix: &'a Fix,
}

impl Offer<'_> {
    fn key(self) -> (u32, RuleId, String) {
        (self.finding.span.start, self.finding.rule, self.fix.title.clone())
    }
}

impl<'a> Batch<'a> {
    /// All that a report offers. A fix that touches an earlier one waits for the next batch.
    pub(super) fn of(report: &'a Report, refused: &Refused, files: &dyn Files) -> Self {
        let (mut batch, mut taken, mut records) = (BTreeMap::new(), BTreeSet::<Span>::new(), Records::default());
        for finding in &report.diagnostics {
            let (Some(fix), file) = (&finding.fix, report.sources.file(finding.span.file)) else { continue };
            let offer = Offer { finding, fix };
            let is_free = |Edit { span, .. }: &Edit| {
                let overlaps = |other: &Span| other.file == span.file && span.start < other.end;
                let last = taken.range(..Span { start: span.end, end: 0, ..*span }).next_back();
                span.file == file.id && !taken.contains(span) && !last.is_some_and(overlaps)
            };
            let is_refused = refused.0.get(&file.path).is_some_and(|keys| keys.contains(&offer.key()));
            if fix.edits.iter().all(is_free) && !is_refused && !records.has(&file.path, files) {
                taken.extend(fix.edits.iter().map(|edit| edit.span));
                batch.entry(file.path.as_path()).or_insert(OfFile { file, offers: Vec::new() }).offers.push(offer);
            }
        }
        Self(batch)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &'a SourceFile> {
        self.0.values().map(|of_file| of_file.file)
    }

    /// A file whose edits cannot be applied stays as it is, and so turns out no better.
    pub(super) fn texts(&self) -> Overlay {
        let text = |of_file @ OfFile { file, .. }: &OfFile| {
            let edited = apply_edits(&file.text, &of_file.edits());
            (file.path.clone(), file.encoding.encode(edited.as_ref().unwrap_or(&file.text)))
        };
        self.0.values().map(text).collect()
    }

    /// Gives the number of fixes, and moves the refused ones to their places in the new texts.
    pub(super) fn accept(self, refused: &mut Refused) -> usize {
        for (path, of_file) in &self.0 {
            let (Some(keys), moves) = (refused.0.get_mut(*path), Moves::of(of_file.edits())) else { continue };
            *keys = std::mem::take(keys).into_iter().map(|(at, rule, title)| (moves.after(at), rule, title)).collect();
        }
        self.0.values().map(|of_file| of_file.offers.len()).sum()
    }

    /// Makes the batch smaller after it has brought the findings of `harm`.
    ///
    /// A finding is put down to the fix on its line, or else to that of its job, so that a few checks serve any number
    /// of harmful fixes. Where several may be its cause, only the first stays in the batch.
    pub(super) fn narrow_by(&mut self, harm: &[Report], refused: &mut Refused) {
        let mut unexplained = BTreeSet::new();
        let mut verdicts: BTreeMap<&Path, (Suspects, BTreeMap<usize, bool>)> = BTreeMap::new();
        for (sources, finding) in harm.iter().flat_map(|it| it.diagnostics.iter().map(|found| (&it.sources, found))) {
            let edited = sources.file(finding.span.file);
            let Some((path, of_file)) = self.0.get_key_value(edited.path.as_path()) else {
                unexplained.insert(edited.path.as_path());
                continue;
            };
            let (suspects, dropped) =
                verdicts.entry(path).or_insert_with(|| (Suspects::of(of_file, edited), BTreeMap::new()));
            match suspects.for_finding(finding, edited).as_slice() {
                [] => drop(unexplained.insert(path)),
                [only] => drop(dropped.insert(*only, true)),
                [_, others @ ..] => others.iter().for_each(|at| _ = dropped.entry(*at).or_insert(false)),
            }
        }
        let verdicts: Vec<_> = verdicts.into_iter().map(|(path, (_, dropped))| (path, dropped)).collect();
        for (path, dropped) in &verdicts {
            if !dropped.is_empty() {
                unexplained.remove(path);
                self.drop_offers(path, |at| dropped.get(&at).copied(), refused);
            }
        }
        if unexplained.iter().any(|path| self.0.contains_key(path)) {
            self.halve(&unexplained, refused);
        } else if verdicts.is_empty() {
            // The harm shows only in files that were not edited, so any edit may be its cause.
            let paths: Vec<&Path> = self.0.keys().copied().collect();
            match paths.as_slice() {
                [only] => self.halve(&BTreeSet::from([*only]), refused),
                _ => drop(self.0.split_off(paths[paths.len() / 2])),
            }
        }
    }

    /// Keeps the first half of the fixes of some files. A file's only fix is refused.
    pub(super) fn halve(&mut self, paths: &BTreeSet<&Path>, refused: &mut Refused) {
        for path in paths {
            let count = self.0.get(path).map_or(0, |of_file| of_file.offers.len());
            self.drop_offers(path, |at| (at >= count / 2).then_some(count == 1), refused);
        }
    }

    /// `verdict` gives true for a fix to refuse, and false for one that waits for the next batch.
    fn drop_offers(&mut self, path: &Path, verdict: impl Fn(usize) -> Option<bool>, refused: &mut Refused) {
        let Some(of_file) = self.0.get_mut(path) else { return };
        for (at, offer) in std::mem::take(&mut of_file.offers).into_iter().enumerate() {
            match verdict(at) {
                None => of_file.offers.push(offer),
                Some(true) => drop(refused.0.entry(path.to_owned()).or_default().insert(offer.key())),
                Some(false) => {}
            }
        }
        if of_file.offers.is_empty() {
            self.0.remove(path);
        }
    }
}

impl OfFile<'_> {
    fn edits(&self) -> Vec<Edit> {
        self.offers.iter().flat_map(|offer| offer.fix.edits.iter().cloned()).collect()
    }
}

/// The fixes of one file by the lines of its edited text that they wrote, and by the jobs that they reach.
#[derive(Default)]
struct Suspects<'a> {
    by_line: HashMap<usize, Vec<usize>>,
    by_job: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Suspects<'a> {
    fn of(of_file: &OfFile<'a>, edited: &SourceFile) -> Self {
        let (moves, mut suspects) = (Moves::of(of_file.edits()), Self::default());
        for (at, offer) in of_file.offers.iter().enumerate() {
            for written in offer.fix.edits.iter().filter(|edit| !edit.text.is_empty()).map(|it| moves.written(it)) {
                for line in edited.line(written.start)..=edited.line(written.end - 1) {
                    suspects.by_line.entry(line).or_default().push(at);
                }
            }
            offer.finding.jobs.iter().for_each(|job| suspects.by_job.entry(job).or_default().push(at));
        }
        suspects
    }

    /// Their places in the batch, in order.
    fn for_finding(&self, finding: &Diagnostic, edited: &SourceFile) -> Vec<usize> {
        let spans = [finding.span].into_iter().chain(finding.related.iter().map(|related| related.span));
        let lines = spans.filter(|span| span.file == edited.id).map(|span| edited.line(span.start as usize));
        let mut found: BTreeSet<usize> = lines.filter_map(|line| self.by_line.get(&line)).flatten().copied().collect();
        if found.is_empty() {
            found.extend(finding.jobs.first().and_then(|job| self.by_job.get(job.as_str())).into_iter().flatten());
        }
        Vec::from_iter(found)
    }
}

/// The span of each edit, in order, with how far it and the edits before it move the text that follows.
struct Moves(Vec<(Span, i64)>);

impl Moves {
    fn of(mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| edit.span);
        let moved = edits.iter().scan(0, |sum, Edit { span, text }| {
            *sum += text.len() as i64 - span.range().len() as i64;
            Some((*span, *sum))
        });
        Self(moved.collect())
    }

    fn after(&self, offset: u32) -> u32 {
        self.moved(offset, self.0.partition_point(|(span, _)| span.end <= offset))
    }

    /// Where the text of one of the edits comes to stand.
    fn written(&self, edit: &Edit) -> Range<usize> {
        let start = self.moved(edit.span.start, self.0.partition_point(|(span, _)| *span < edit.span)) as usize;
        start..start + edit.text.len()
    }

    fn moved(&self, offset: u32, edits_before: usize) -> u32 {
        (i64::from(offset) + self.0[..edits_before].last().map_or(0, |(_, moved)| *moved)) as u32
    }
}
