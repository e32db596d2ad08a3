//! Workflow commands, which GitHub Actions shows as annotations on a pull request.

use super::{Region, full_text, severity_name};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, printable};

pub(crate) fn github(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    diagnostics.iter().map(|diagnostic| annotation(diagnostic, sources)).collect()
}

fn annotation(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let Region { file, line, column, end_line, end_column } = Region::of(diagnostic.span, sources);
    let file = escape(&file).replace(':', "%3A").replace(',', "%2C");
    // GitHub takes columns only for an annotation on one line.
    let columns = if line == end_line { format!(",col={column},endColumn={end_column}") } else { String::new() };
    let related = diagnostic.related.iter().map(|it| format!("{}: {}", sources.place(it.span), it.message));
    let text: Vec<String> = full_text(diagnostic).into_iter().chain(related).map(|line| escape(&line)).collect();
    format!(
        "::{} file={file},line={line},endLine={end_line}{columns},title=recipec {}::{}\n",
        severity_name(diagnostic.severity),
        diagnostic.rule,
        text.join("%0A")
    )
}

/// Line breaks are spelt out too, so text from a file cannot start a command of its own.
fn escape(text: &str) -> String {
    printable(text).replace('%', "%25")
}
