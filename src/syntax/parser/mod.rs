//! Builds the syntax tree from what `grammar/recipe.pest` matched, and reports the faults that it marked.

mod expression;
mod literal;
mod mistake;
mod statement;
mod unclosed;

use std::borrow::Cow;
use std::num::NonZeroUsize;

use pest::Parser as _;

use super::ast::File;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::{FileId, SourceFile, Span};
use grammar::{Grammar, Rule};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "../grammar/recipe.pest"]
    pub(super) struct Grammar;
}

/// Past this many, the file is not source at all, and more messages would not help.
const MOST_ERRORS: usize = 100;
/// Each of these costs one more reading of the file.
const MOST_TRIPLE_QUOTES: usize = 8;
/// Larger than any real file.
const FIRST_READING: usize = 256 * 1024;
/// Enough for the deepest text that the grammar follows, in an unoptimized build.
const STACK_BYTES: usize = 8 * 1024 * 1024;

/// Gives all that could be read, and reports every syntax error.
pub(crate) fn parse(file: &SourceFile, diagnostics: &mut Vec<Diagnostic>) -> File {
    let (mut text, mut long_strings) = (Cow::from(&file.text), Vec::new());
    loop {
        let (tree, mut errors) = parse_text(&text, file.id);
        // What triple quotes hold is no source, so the file is read again without it.
        let range = errors.iter().find_map(|error| unclosed::triple_quoted(&text, error.span.start as usize));
        let Some(range) = range.filter(|_| long_strings.len() < MOST_TRIPLE_QUOTES) else {
            errors.append(&mut long_strings);
            errors.sort_by_key(|error| error.span.start);
            diagnostics.append(&mut errors);
            return tree;
        };
        let span = Span::new(file.id, range.start..range.start + 3);
        let error = RuleId::Syntax.error(span, "there are no multi-line strings, and no triple quotes");
        long_strings.push(error.help(r#"write the text on one line in `"..."`, where `\n` is a new line"#));
        text.to_mut().replace_range(range.start + 2..range.end, &" ".repeat(range.len() - 2));
    }
}

/// The errors come in order of place.
fn parse_text(whole: &str, file: FileId) -> (File, Vec<Diagnostic>) {
    let (mut tree, mut errors) = (File::default(), Vec::new());
    let mut read = |text| {
        let mut parser = Parser { text, file, ..Parser::default() };
        tree = stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || parser.file());
        errors = parser.errors;
        parser.stopped
    };
    // The start of a huge file is read first, so that one past a limit is refused without the cost of the rest.
    let start = &whole[..whole.floor_char_boundary(FIRST_READING)];
    if !read(start) && start.len() < whole.len() {
        if let Some(offset) = token_starts(whole).nth(limits::SOURCE_TOKENS.max) {
            let span = Span::new(file, offset..whole.ceil_char_boundary(offset + 1));
            return (File::default(), vec![limits::SOURCE_TOKENS.exceeded(span).help("split it into several files")]);
        }
        read(whole);
    }
    errors.sort_by_key(|error| error.span.start);
    (tree, errors)
}

/// The offset of each word, symbol and line break, in strings and comments too. Their number bounds the tree's size.
fn token_starts(text: &str) -> impl Iterator<Item = usize> {
    let mut in_word = false;
    text.bytes().enumerate().filter_map(move |(offset, byte)| {
        let was_in_word = in_word;
        in_word = byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
        let starts_token = if in_word { !was_in_word } else { !matches!(byte, b' ' | b'\t') };
        starts_token.then_some(offset)
    })
}

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Parsed<T> = Result<T, Diagnostic>;

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    file: FileId,
    errors: Vec<Diagnostic>,
    /// A limit was passed, or the text is not source at all, so the rest of the file is not read.
    stopped: bool,
    /// Open blocks and brackets.
    nesting: usize,
    /// Expressions that are being read, one inside the other.
    depth: usize,
    /// The depth of the deepest expression read so far in the innermost map value.
    deepest: usize,
    /// Directly inside `( )` or `[ ]`, where a line break ends nothing.
    enclosed: bool,
    /// The end of the last block that was read.
    blocks_read_to: usize,
    /// The first `{` whose `}` is indented less than its own line, which suggests that its own `}` was forgotten.
    outdented: Option<(Span, Span)>,
    /// The start of the last block found to lack its `}`.
    unclosed: Option<u32>,
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> File {
        // Each open bracket looks past the white space that follows, so a file's size alone does not bound the work.
        pest::set_call_limit(NonZeroUsize::new(limits::PARSE_STEPS.max));
        // The grammar accepts every text, so only that limit can stop it.
        let Ok(pairs) = Grammar::parse(Rule::file, self.text) else {
            self.report(limits::PARSE_STEPS.exceeded(self.at(0)).help("shorten its longest lines, or split it"));
            return File::default();
        };
        File { statements: self.statements(pairs) }
    }

    fn report(&mut self, error: Diagnostic) {
        if self.stopped {
            return;
        }
        self.stopped = error.rule == RuleId::Limit;
        if self.errors.len() < MOST_ERRORS {
            self.errors.push(error);
        } else {
            self.stopped = true;
            let message = format!("the file has more than {MOST_ERRORS} syntax errors, so the rest is not read");
            self.errors.push(self.error(error.span, message));
        }
    }

    fn error(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        RuleId::Syntax.error(span, message)
    }

    fn span(&self, pair: &Pair) -> Span {
        let span = pair.as_span();
        Span::new(self.file, span.start()..span.end())
    }

    /// The character at an offset.
    fn at(&self, offset: usize) -> Span {
        Span::new(self.file, offset..self.text.ceil_char_boundary(offset + 1))
    }

    fn source(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// The next part, unless the grammar marked it as missing. `what` completes "expected".
    fn expect(&self, parts: &mut Parts<'a>, what: &str) -> Parsed<Pair<'a>> {
        match parts.next() {
            Some(part) if part.as_rule() != Rule::missing => Ok(part),
            part => Err(self.expected(part.map_or(self.text.len(), |part| part.as_span().start()), what)),
        }
    }
}

/// The children of a pair, without comments.
struct Parts<'a>(pest::iterators::Pairs<'a, Rule>);

impl<'a> Parts<'a> {
    fn of(pair: Pair<'a>) -> Self {
        Self(pair.into_inner())
    }

    fn peek(&mut self) -> Option<Pair<'a>> {
        while self.0.peek()?.as_rule() == Rule::comment {
            self.0.next();
        }
        self.0.peek()
    }

    fn next_if(&mut self, rule: Rule) -> Option<Pair<'a>> {
        self.peek().filter(|part| part.as_rule() == rule).and_then(|_| self.0.next())
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Pair<'a>;

    fn next(&mut self) -> Option<Pair<'a>> {
        self.0.find(|part| part.as_rule() != Rule::comment)
    }
}
