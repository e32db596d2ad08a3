//! Applies the fixes that diagnostics offer, and keeps only those that a new check bears out.

mod offers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::offers::{Batch, Refused};
use crate::base::source::{Files, Sources};
use crate::project::{Edited, Overlay, Project, Report};

pub(crate) struct Repair {
    pub(crate) files: Overlay,
    /// The same files as they were read.
    pub(crate) originals: Overlay,
    pub(crate) fixed: usize,
    /// The fixes that were tried and not kept.
    pub(crate) refused: usize,
    /// The findings in the repaired files.
    pub(crate) remaining: Report,
}

/// Fixes until nothing more can be fixed.
///
/// A batch counts only if each edited file has fewer findings, and no file of its project has a new one. So every turn
/// of the loop leaves fewer findings, or refuses a fix.
pub(crate) fn repair(mut projects: Vec<Project>, files: &dyn Files) -> Repair {
    let remaining = Report::of(&projects);
    let mut repair = Repair { files: Overlay::new(), originals: Overlay::new(), fixed: 0, refused: 0, remaining };
    let mut refused = Refused::default();
    loop {
        let mut batch = Batch::of(&repair.remaining, &refused, files);
        if batch.is_empty() {
            break;
        }
        while !batch.is_empty() {
            let (before, mut edits) = (&repair.remaining, batch.texts());
            let repaired = Edited::new(&repair.files, files);
            let harm = harm(&projects, &edits, &repaired);
            if !harm.is_empty() {
                batch.narrow_by(&harm, &mut refused);
                continue;
            }
            let inputs = projects.iter().map(|project| project.inputs.clone()).collect();
            let edited = Project::read_each(inputs, &Edited::new(&edits, &repaired), &projects);
            let after = Report::of(&edited);
            let (old, new) = (tally(before), tally(&after));
            let no_better: BTreeSet<&Path> =
                edits.keys().map(PathBuf::as_path).filter(|path| new.get(path) >= old.get(path)).collect();
            if !no_better.is_empty() {
                batch.halve(&no_better, &mut refused);
                continue;
            }
            for file in batch.files() {
                repair.originals.entry(file.path.clone()).or_insert_with(|| file.encoding.encode(&file.text));
            }
            repair.fixed += batch.accept(&mut refused);
            repair.files.append(&mut edits);
            (projects, repair.remaining) = (edited, after);
            break;
        }
    }
    repair.refused = repair.remaining.diagnostics.iter_mut().filter_map(|diagnostic| diagnostic.fix.take()).count();
    repair
}

/// The new findings that some edits bring, for each project that has any.
fn harm(projects: &[Project], edits: &Overlay, files: &dyn Files) -> Vec<Report> {
    let mut reports = Vec::new();
    for project in projects {
        let read: BTreeSet<PathBuf> = project.sources.iter().map(|file| files.identity(&file.path)).collect();
        let mut own = edits.clone();
        own.retain(|path, _| read.contains(&files.identity(path)));
        reports.push(project.inputs.check_edit(&own, files, &Sources::default()));
    }
    reports.retain(|report| !report.diagnostics.is_empty());
    reports
}

/// The number of findings in each file that has any.
fn tally(report: &Report) -> BTreeMap<&Path, usize> {
    let mut tally = BTreeMap::new();
    for diagnostic in &report.diagnostics {
        *tally.entry(report.sources.file(diagnostic.span.file).path.as_path()).or_default() += 1;
    }
    tally
}
