//! Runs the rules for single jobs on the complete jobs of rows, and places the findings in the recipes.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::base::diagnostic::{Diagnostic, Related, RuleId};
use crate::base::source::{FileId, Span};
use crate::engine::Origin;
use crate::inferencex::RowJob;
use crate::inferencex::changes::Side;
use crate::rules::allow::Allowed;
use crate::rules::{self, OwnRules};
use crate::srt::{self, FileKind, Job};

/// Which findings of recipes that were checked alone give way to those of their rows.
#[derive(Default)]
pub(crate) struct RunByRows {
    /// The selectors, for each fragment, of the variants that were checked as complete jobs.
    variants: HashMap<FileId, HashSet<String>>,
    findings: HashSet<(Span, RuleId)>,
    files: HashSet<FileId>,
    pub(crate) unrecognized: rules::Unrecognized,
}

impl RunByRows {
    /// The variants of a file that need no check of their own.
    pub(crate) fn variants(&self, file: FileId) -> Option<&HashSet<String>> {
        self.variants.get(&file)
    }

    /// Whether some row runs a file.
    pub(crate) fn has_run(&self, file: FileId) -> bool {
        self.files.contains(&file)
    }

    /// Whether a row's job has a finding of this rule at this place.
    pub(crate) fn has_reported(&self, diagnostic: &Diagnostic) -> bool {
        self.findings.contains(&(diagnostic.span, diagnostic.rule))
    }
}

pub(super) fn check(
    jobs: &[RowJob],
    side: Side,
    allowed: &Allowed,
    own: &OwnRules,
    run: &mut RunByRows,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut by_file: BTreeMap<FileId, Vec<&RowJob>> = BTreeMap::new();
    for job in jobs {
        // What `build` wrote is checked in its source, and a recipe of another repository is not this one's to mend.
        if job.recipe.is_relative() && !side.sources.file(job.file).is_generated() {
            by_file.entry(job.file).or_default().push(job);
        }
    }
    let found: Vec<Diagnostic> =
        by_file.par_iter().flat_map_iter(|(_, jobs)| check_file(jobs, side, allowed, own)).collect();
    for job in by_file.values().flatten().filter(|job| job.job.origin == Origin::Completed) {
        run.variants.entry(job.file).or_default().insert(job.selector().to_owned());
    }
    run.files.extend(by_file.keys());
    by_file.values().flatten().for_each(|job| run.unrecognized.add(&job.job));
    run.findings.extend(found.iter().map(|diagnostic| (diagnostic.span, diagnostic.rule)));
    diagnostics.extend(found);
}

/// `jobs` are all that one recipe file gives.
fn check_file(jobs: &[&RowJob], side: Side, allowed: &Allowed, own: &OwnRules) -> Vec<Diagnostic> {
    let findings: Vec<Vec<Diagnostic>> = jobs.iter().map(|job| check_job(job, side, own)).collect();
    // The keys that share a line may have different images, so a fix must suit each job that has the line.
    let suits_all = |diagnostic: &Diagnostic| {
        let has_it = |found: &[Diagnostic]| found.iter().any(|other| other.fix == diagnostic.fix);
        let has_line = |job: &RowJob| srt::path_of(job.variant, diagnostic.span).is_some();
        jobs.iter().zip(&findings).all(|(job, found)| has_it(found) || !has_line(job))
    };
    let mut kept: Vec<Diagnostic> = Vec::new();
    let mut first: HashMap<_, (usize, Vec<&str>)> = HashMap::default();
    for (job, found) in jobs.iter().zip(&findings) {
        for diagnostic in found.iter().filter(|diagnostic| !allowed.covers(diagnostic)) {
            let mut diagnostic = diagnostic.clone();
            if diagnostic.fix.is_some() && !suits_all(&diagnostic) {
                diagnostic.fix = None;
            }
            let identity = (diagnostic.span, diagnostic.rule, diagnostic.severity, diagnostic.subject.clone());
            let (at, keys) = first.entry(identity).or_insert((kept.len(), vec![job.row.key.name]));
            kept.push(diagnostic);
            // Findings are merged into the first, which so names a row of each key.
            if !keys.contains(&job.row.key.name) {
                keys.push(job.row.key.name);
                kept[*at].related.push(row_of(job));
            }
        }
    }
    kept
}

fn row_of(job: &RowJob) -> Related {
    Related { span: job.named_at, message: format!("this row of `{}` runs the recipe", job.row.key.name) }
}

fn check_job(row_job: &RowJob, side: Side, own: &OwnRules) -> Vec<Diagnostic> {
    let RowJob { job, variant, recipe, .. } = row_job;
    let (Some(file), Some(document)) = (side.tree.recipe(recipe), side.tree.document(recipe)) else {
        return Vec::new();
    };
    // The name of a file with many jobs describes none of them, but its folders describe them all.
    let path = if file.kind == FileKind::Plain { recipe.clone() } else { recipe.with_file_name("_") };
    let findings = |job: &Job| {
        let mut found = Vec::new();
        rules::check(job, &path, own.of_site(), &mut found);
        if let Some(published) = &side.tree.published {
            published.excuse(job, &mut found);
        }
        found
    };
    let mut found = Vec::new();
    if job.origin == Origin::Completed {
        found = findings(job);
    } else if job.release != variant.release
        || job.model.is_some() != variant.model.is_some()
        || !own.site_files().is_empty()
    {
        // A complete recipe has a check of its own, so only what the row adds to that is reported.
        let alone: Vec<_> = findings(variant).iter().map(|it| (it.span, it.rule, it.severity)).collect();
        found = findings(job);
        found.retain(|it| !alone.contains(&(it.span, it.rule, it.severity)));
    }
    for diagnostic in &mut found {
        move_to_recipe(diagnostic, row_job.file);
        if diagnostic.path.is_none() {
            diagnostic.path = srt::path_of(job, diagnostic.span);
        }
        if file.jobs().len() > 1 {
            diagnostic.jobs.push(variant.selector().to_owned());
        }
        if diagnostic.span.file != row_job.named_at.file {
            diagnostic.related.push(row_of(row_job));
        } else {
            diagnostic.related.push(Related { span: job.span, message: "the row runs this recipe".into() });
        }
        let is_editable = |span: Span| span.file == row_job.file && !document.is_aliased(span);
        diagnostic.fix.take_if(|fix| !fix.edits.iter().all(|edit| is_editable(edit.span)));
    }
    found
}

/// Turns a finding about a value of the row around, if a line of the recipe takes part in it.
fn move_to_recipe(diagnostic: &mut Diagnostic, recipe: FileId) {
    if diagnostic.span.file == recipe {
        return;
    }
    if let Some(at) = diagnostic.related.iter().position(|related| related.span.file == recipe) {
        let of_row = Related { span: diagnostic.span, message: "the job gets this from its row".into() };
        diagnostic.span = std::mem::replace(&mut diagnostic.related[at], of_row).span;
    }
}
