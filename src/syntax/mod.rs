//! Parses and formats `.recipe` source. The only user of pest.

pub(crate) mod ast;

use crate::diagnostic::Diagnostic;
use crate::source::SourceFile;

/// Gives all that could be read, and reports every syntax error.
pub(crate) fn parse(file: &SourceFile, diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    todo!()
}
