//! Applies the fixes that diagnostics offer, and keeps only those that a new check bears out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::{Edit, FileId, Sources, apply_edits};
use crate::project::overlay::Overlay;

/// Fixes converge in two or three passes. The rest is room to find, one at a time, a fix that does harm.
const MOST_PASSES: usize = 64;

/// The outcome of checking all files.
pub(crate) trait Findings {
    fn sources(&self) -> &Sources;
    fn diagnostics(&self) -> &[Diagnostic];
}

pub(crate) struct Repair<F> {
    pub(crate) files: Overlay,
    pub(crate) fixed: usize,
    /// The findings in the repaired files.
    pub(crate) remaining: F,
}

/// Fixes until nothing more can be fixed. `check` checks everything again, with the overlay in place of the disk.
///
/// A pass counts only if each edited file has fewer findings, and no file has more of any rule.
pub(crate) fn repair<F: Findings, E>(first: F, check: impl Fn(&Overlay) -> Result<F, E>) -> Result<Repair<F>, E> {
    let mut repair = Repair { files: Overlay::new(), fixed: 0, remaining: first };
    let mut doubts = Doubts::default();
    for _ in 0..MOST_PASSES {
        let before = &repair.remaining;
        let plans = plan(before, &doubts);
        if plans.is_empty() {
            break;
        }
        let mut files = repair.files.clone();
        for (&file, plan) in &plans {
            let file = before.sources().file(file);
            files.extend(
                apply_edits(&file.text, &plan.edits).map(|text| (file.path.clone(), file.encoding.encode(&text))),
            );
        }
        let after = check(&files)?;

        let (old, new) = (tally(before), tally(&after));
        let path = |file: &FileId| before.sources().file(*file).path.as_path();
        let total = |tally: &Tally, path| tally.get(path).map_or(0, |counts| counts.values().sum::<usize>());
        let grew = |path: &Path| {
            let was = |kind| old.get(path).and_then(|counts| counts.get(kind)).copied().unwrap_or(0);
            new.get(path).is_some_and(|counts| counts.iter().any(|(kind, count)| *count > was(kind)))
        };
        let is_worse = |file: &&FileId| grew(path(file)) || total(&new, path(file)) >= total(&old, path(file));
        let mut suspects: Vec<&FileId> = plans.keys().filter(is_worse).collect();
        if suspects.is_empty() && new.keys().any(|path| grew(path)) {
            // The harm shows in a file that was not edited, so any edit may be its cause.
            suspects.extend(plans.keys());
        }
        if suspects.is_empty() {
            let fixed = repair.fixed + plans.values().map(|plan| plan.fixes.len()).sum::<usize>();
            repair = Repair { files, fixed, remaining: after };
        } else {
            suspects.into_iter().for_each(|file| doubts.add(path(file), &plans[file]));
        }
    }
    Ok(repair)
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

fn plan(findings: &impl Findings, doubts: &Doubts) -> BTreeMap<FileId, Plan> {
    let mut plans: BTreeMap<FileId, Plan> = BTreeMap::new();
    for diagnostic in findings.diagnostics() {
        let (Some(fix), file) = (&diagnostic.fix, diagnostic.span.file) else { continue };
        let key = (diagnostic.span.start, diagnostic.rule, fix.title.clone());
        let is_doubted = |refused: &BTreeSet<FixKey>| plans.contains_key(&file) || refused.contains(&key);
        if fix.edits.iter().any(|edit| edit.span.file != file)
            || doubts.0.get(&findings.sources().file(file).path).is_some_and(is_doubted)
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

/// For each file, the number of findings of each rule and severity.
type Tally<'a> = BTreeMap<&'a Path, BTreeMap<(RuleId, Severity), usize>>;

fn tally(findings: &impl Findings) -> Tally<'_> {
    let mut tally = Tally::new();
    for diagnostic in findings.diagnostics() {
        let counts = tally.entry(&findings.sources().file(diagnostic.span.file).path).or_default();
        *counts.entry((diagnostic.rule, diagnostic.severity)).or_default() += 1;
    }
    tally
}
