//! One JSON array, for scripts.

use serde::Serialize;

use super::{Region, severity_name};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, printable_json};

pub(crate) fn json(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    printable_json(&diagnostics.iter().map(|diagnostic| Finding::of(diagnostic, sources)).collect::<Vec<_>>())
}

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    demand: Option<&'a str>,
    severity: &'a str,
    message: &'a str,
    #[serde(flatten)]
    place: Region,
    path: Option<&'a str>,
    help: Option<&'a str>,
    related: Vec<Related<'a>>,
    jobs: &'a [String],
}

#[derive(Serialize)]
struct Related<'a> {
    file: String,
    line: usize,
    column: usize,
    message: &'a str,
}

impl<'a> Finding<'a> {
    fn of(diagnostic: &'a Diagnostic, sources: &Sources) -> Self {
        let related = diagnostic.related.iter().map(|related| {
            let Region { file, line, column, .. } = Region::of(related.span, sources);
            Related { file, line, column, message: &related.message }
        });
        Self {
            rule: diagnostic.rule.name(),
            demand: diagnostic.demand,
            severity: severity_name(diagnostic.severity),
            message: &diagnostic.message,
            place: Region::of(diagnostic.span, sources),
            path: diagnostic.path.as_deref(),
            help: diagnostic.help.as_deref(),
            related: related.collect(),
            jobs: &diagnostic.jobs,
        }
    }
}
