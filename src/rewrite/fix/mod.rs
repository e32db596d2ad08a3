//! Applies the fixes that diagnostics offer, and keeps only those that a new check bears out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::diagnostic::RuleId;
use crate::base::source::{Edit, FileId, Files, Sources, apply_edits};
use crate::project::{Edited, Overlay, Project, Report};

/// Fixes converge in two or three passes. The rest is room to find, one at a time, a fix that does harm.
const MOST_PASSES: usize = 64;

pub(crate) struct Repair {
    pub(crate) files: Overlay,
    /// The same files as they were read.
    pub(crate) originals: Overlay,
    pub(crate) fixed: usize,
    /// The findings in the repaired files.
    pub(crate) remaining: Report,
}

/// Fixes until nothing more can be fixed.
///
/// A pass counts only if each edited file has fewer findings, and no file of its project has a new one.
pub(crate) fn repair(mut projects: Vec<Project>, files: &dyn Files) -> Repair {
    let mut repair =
        Repair { files: Overlay::new(), originals: Overlay::new(), fixed: 0, remaining: Report::of(&projects) };
    let mut doubts = Doubts::default();
    for _ in 0..MOST_PASSES {
        let before = &repair.remaining;
        let plans = plan(before, &doubts);
        if plans.is_empty() {
            break;
        }
        let mut edits = Overlay::new();
        for (&file, plan) in &plans {
            let file = before.sources.file(file);
            if let Some(text) = apply_edits(&file.text, &plan.edits) {
                repair.originals.entry(file.path.clone()).or_insert_with(|| file.encoding.encode(&file.text));
                edits.insert(file.path.clone(), file.encoding.encode(&text));
            }
        }
        let repaired = Edited::new(&repair.files, files);
        let harmed = harmed_files(&projects, &edits, &repaired);
        let inputs = projects.iter().map(|project| project.inputs.clone()).collect();
        let edited = Project::read_each(inputs, &Edited::new(&edits, &repaired), &projects);
        let after = Report::of(&edited);

        let (old, new) = (tally(before), tally(&after));
        let path = |file: &FileId| before.sources.file(*file).path.as_path();
        let is_worse = |file: &&FileId| harmed.contains(path(file)) || new.get(path(file)) >= old.get(path(file));
        let mut suspects: Vec<&FileId> = plans.keys().filter(is_worse).collect();
        if suspects.is_empty() && !harmed.is_empty() {
            // The harm shows in a file that was not edited, so any edit may be its cause.
            suspects.extend(plans.keys());
        }
        if suspects.is_empty() {
            repair.fixed += plans.values().map(|plan| plan.fixes.len()).sum::<usize>();
            repair.files.append(&mut edits);
            (projects, repair.remaining) = (edited, after);
        } else {
            suspects.into_iter().for_each(|file| doubts.add(path(file), &plans[file]));
        }
    }
    // A fix that is still on offer was tried, and did harm.
    repair.remaining.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.fix = None);
    repair
}

/// The files to which some edits bring a new finding.
fn harmed_files(projects: &[Project], edits: &Overlay, files: &dyn Files) -> BTreeSet<PathBuf> {
    let mut harmed = BTreeSet::new();
    for project in projects {
        let read: BTreeSet<PathBuf> = project.sources.iter().map(|file| files.identity(&file.path)).collect();
        let mut own = edits.clone();
        own.retain(|path, _| read.contains(&files.identity(path)));
        let new = project.inputs.check_edit(&own, files, &Sources::default());
        harmed.extend(new.diagnostics.iter().map(|finding| new.sources.file(finding.span.file).path.clone()));
    }
    harmed
}

/// The fixes of one pass in one file.
#[derive(Default)]
struct Plan {
    fixes: Vec<FixKey>,
    edits: Vec<Edit>,
}

/// A fix by its place, rule and title.
type FixKey = (u32, RuleId, String);

/// The files whose fixes did harm together, and are now tried one by one, each with those that did harm alone.
#[derive(Default)]
struct Doubts(BTreeMap<PathBuf, BTreeSet<FixKey>>);

impl Doubts {
    fn add(&mut self, path: &Path, plan: &Plan) {
        let refused = self.0.entry(path.to_owned()).or_default();
        if let [only] = plan.fixes.as_slice() {
            refused.insert(only.clone());
        }
    }
}

fn plan(report: &Report, doubts: &Doubts) -> BTreeMap<FileId, Plan> {
    let mut plans: BTreeMap<FileId, Plan> = BTreeMap::new();
    for diagnostic in &report.diagnostics {
        let (Some(fix), file) = (&diagnostic.fix, diagnostic.span.file) else { continue };
        let key = (diagnostic.span.start, diagnostic.rule, fix.title.clone());
        let is_doubted = |refused: &BTreeSet<FixKey>| plans.contains_key(&file) || refused.contains(&key);
        if fix.edits.iter().any(|edit| edit.span.file != file)
            || doubts.0.get(&report.sources.file(file).path).is_some_and(is_doubted)
        {
            continue;
        }
        let plan = plans.entry(file).or_default();
        let touch = |a: &Edit, b: &Edit| a.span.start < b.span.end && b.span.start < a.span.end || a.span == b.span;
        if !fix.edits.iter().any(|edit| plan.edits.iter().any(|planned| touch(edit, planned))) {
            plan.edits.extend(fix.edits.iter().cloned());
            plan.fixes.push(key);
        }
    }
    plans
}

/// The number of findings in each file that has any.
fn tally(report: &Report) -> BTreeMap<&Path, usize> {
    let mut tally = BTreeMap::new();
    for diagnostic in &report.diagnostics {
        *tally.entry(report.sources.file(diagnostic.span.file).path.as_path()).or_default() += 1;
    }
    tally
}
