//! Results go to standard output; diagnostics and notes for people go to standard error.

use std::io::{self, IoSlice, IsTerminal, Write};

use super::Failure;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Sources, printable};
use crate::disk::git;
use crate::report;

/// Prints a result as it is. A reader that has gone away, such as `head`, is no failure.
pub(super) fn print(text: &str) -> Result<(), Failure> {
    print_all([text])
}

/// Prints many pieces in a few large writes.
pub(super) fn print_all<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Result<(), Failure> {
    let mut pieces: Vec<IoSlice> = pieces.into_iter().map(|piece| IoSlice::new(piece.as_bytes())).collect();
    match write_pieces(&mut pieces, &mut io::stdout().lock()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Message(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Many pieces in one call, and none copied first.
fn write_pieces(mut pieces: &mut [IoSlice], out: &mut impl Write) -> io::Result<()> {
    IoSlice::advance_slices(&mut pieces, 0);
    while !pieces.is_empty() {
        match out.write_vectored(pieces) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut pieces, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    out.flush()
}

/// Prints lines for people as a result, with control characters spelt out.
pub(super) fn print_lines(text: &str) -> Result<(), Failure> {
    print(&printable_lines(text))
}

/// Tells the user something on standard error.
pub(super) fn note(text: &str) {
    // With standard error closed there is nowhere left to say so.
    let _ = io::stderr().write_all(printable_lines(text).as_bytes());
}

pub(super) fn diagnostics(diagnostics: &[Diagnostic], sources: &Sources) {
    let color = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let _ = io::stderr().write_all(report::human(diagnostics, sources, color).as_bytes());
    missing_files(diagnostics, sources);
}

/// Where a file was not found, says what the checkout lacks.
pub(super) fn missing_files(diagnostics: &[Diagnostic], sources: &Sources) {
    let misses_file = |it: &&Diagnostic| it.is_error() && matches!(it.rule, RuleId::Import | RuleId::DanglingReference);
    if let Some(first) = diagnostics.iter().find(misses_file) {
        git::reasons_for_missing_files(&sources.file(first.span.file).path).iter().for_each(|reason| note(reason));
    }
}

pub(super) fn failure(failure: &Failure) {
    match failure {
        Failure::Message(message) => note(&format!("error: {message}")),
        Failure::Faults(faults, sources) => diagnostics(faults, sources),
    }
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line) + "\n").collect()
}
