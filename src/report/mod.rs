//! The formats in which diagnostics are shown.

mod excerpt;
mod github;
mod human;
mod json;
mod sarif;
mod summary;

pub(crate) use github::github;
pub(crate) use human::human;
pub(crate) use json::json;
pub(crate) use sarif::sarif;
pub(crate) use summary::summary;

use serde::Serialize;

use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::source::{Sources, Span};
use crate::base::wording::{abridged, counted};

/// A line of text names this many of the jobs that a fault reaches.
const JOBS_NAMED: usize = 3;

/// A span as people and other programs count it: from 1, in characters, and ending after its last character.
#[derive(Serialize)]
struct Region {
    file: String,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

impl Region {
    fn of(span: Span, sources: &Sources) -> Self {
        let file = sources.file(span.file);
        let (line, column) = file.position(span.start as usize);
        let (end_line, end_column) = file.position(span.end.max(span.start) as usize);
        Self { file: file.path.display().to_string(), line, column, end_line, end_column }
    }
}

fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

/// "reaches 5 jobs: a, b, c and 2 more".
fn reach(diagnostic: &Diagnostic) -> Option<String> {
    let jobs = &diagnostic.jobs;
    (!jobs.is_empty()).then(|| format!("reaches {}: {}", counted(jobs.len(), "job"), abridged(jobs, JOBS_NAMED, ", ")))
}

/// The message with its help and its jobs, for formats that have one text for each finding.
fn full_text(diagnostic: &Diagnostic) -> Vec<String> {
    let help = diagnostic.help.as_ref().map(|help| format!("help: {help}"));
    [Some(diagnostic.message.clone()), help, reach(diagnostic)].into_iter().flatten().collect()
}
