//! The formats in which diagnostics are shown.

use crate::diagnostic::Diagnostic;
use crate::source::Sources;

pub(crate) fn human(diagnostics: &[Diagnostic], sources: &Sources, color: bool) -> String {
    diagnostics
        .iter()
        .map(|d| {
            format!(
                "{}: {:?}[{}] {} {:?} {:?}\n",
                sources.place(d.span),
                d.severity,
                d.rule,
                d.message,
                d.help,
                d.jobs.first()
            )
        })
        .collect()
}
