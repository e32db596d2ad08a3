//! What the text before the cursor says about what comes next. No parser is asked, since the text is half typed.

mod source;
mod yaml;

use std::ops::Range;

use super::workspace::{Document, Language};
use crate::syntax::ast::DeclarationKind;

pub(super) struct Cursor<'t> {
    pub(super) expected: Expected<'t>,
    /// The keys that lead here: of the enclosing sections and of this statement, without the word at the cursor.
    pub(super) path: Vec<&'t str>,
    /// The word that the cursor is in or after, which may be empty. In a string, all that is between the quotes.
    pub(super) word: Range<usize>,
    pub(super) in_string: bool,
    /// The innermost declaration around it.
    pub(super) declaration: Option<DeclarationKind>,
    /// The statement or line being typed. Without it, the rest of the file may compile.
    pub(super) unfinished: Range<usize>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Expected<'t> {
    /// A comment, a new name, or anywhere else that nothing is known about.
    Nowhere,
    /// A key below `path`. At the start of a statement, a keyword may stand here too.
    Key {
        starts_statement: bool,
    },
    /// The value of `path`, or a part of it.
    Value(Operand<'t>),
    /// After the colon of a declaration.
    Parent(DeclarationKind),
    /// After `unset band` or `unset variant`.
    Removal(DeclarationKind),
    Import,
    Rule,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Operand<'t> {
    /// The dotted words before the cursor's, as in `decode.flags.`.
    pub(super) qualifiers: Vec<&'t str>,
    /// It is the value itself or an item of it, and not a term of a calculation or a condition.
    pub(super) is_whole: bool,
    /// The function, if an argument starts here.
    pub(super) argument_of: Option<&'t str>,
}

impl<'t> Cursor<'t> {
    pub(super) fn at(document: &'t Document, offset: usize) -> Self {
        match document.language {
            Language::Source => source::read(&document.file().text, offset),
            Language::Yaml => yaml::read(&document.file().text, offset),
        }
    }

    /// The file's text with spaces for the unfinished part, so that all else keeps its offset.
    pub(super) fn without_unfinished(&self, text: &str) -> String {
        [&text[..self.unfinished.start], &" ".repeat(self.unfinished.len()), &text[self.unfinished.end..]].concat()
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The longest run of `wanted` characters around `offset`.
fn run_around(text: &str, offset: usize, wanted: impl Fn(char) -> bool) -> Range<usize> {
    text[..offset].trim_end_matches(&wanted).len()..text.len() - text[offset..].trim_start_matches(&wanted).len()
}

fn unquoted(token: &str) -> &str {
    token.trim_matches(['"', '\''])
}
