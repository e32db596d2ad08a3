//! Strings, brackets and blocks that never end.

use std::ops::Range;

use super::{Pair, Parser, Rule};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Span;
use crate::syntax::ast::{Block, DeclarationKind, Statement, StatementKind};

/// Indentation is only a hint, so it is not sought along a huge line.
const LONGEST_LINE: usize = 400;

/// The subject of the error for a string without its closing quote.
const OF_STRING: &str = "string";

/// The text from one triple quote to the next, if a syntax error lies on the first.
pub(super) fn triple_quoted(text: &str, error: usize) -> Option<Range<usize>> {
    let opening =
        |start: usize| Some((start, ["\"\"\"", "'''"].into_iter().find(|it| text.get(start..start + 3) == Some(it))?));
    let (start, quotes) = (error.saturating_sub(2)..=error).find_map(opening)?;
    Some(start..start + 3 + text[start + 3..].find(quotes)? + 3)
}

impl Parser<'_> {
    pub(super) fn unclosed_string(&self, span: Span) -> Diagnostic {
        let quote = self.at(span.start as usize);
        let help = format!("end it with `{}` on the same line; in `\"...\"`, `\\n` is a new line", self.source(quote));
        self.error(quote, "this string is never closed").help(help).subject(OF_STRING)
    }

    /// `fault` is what stands where the brackets at `span` should go on with `follower`.
    pub(super) fn unclosed_bracket(&self, span: Span, fault: &Pair, follower: &str) -> Diagnostic {
        let interpolates = self.source(span).starts_with('\\');
        let opening = Span { end: span.start + if interpolates { 2 } else { 1 }, ..span };
        let symbol = self.source(opening);
        let start = fault.as_span().start();
        if fault.as_rule() == Rule::skipped {
            let skipped = fault.as_str().split_inclusive('\n');
            let blank = skipped.take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
            return self.expected(start + blank.map(str::len).sum::<usize>(), follower);
        }
        let rest = self.rest_of_line(start);
        if rest.is_empty() || rest.starts_with([';', '}', '{', '#']) || interpolates && rest.starts_with('"') {
            let closer = if symbol == "[" { ']' } else { ')' };
            let error = self.error(opening, format!("this `{symbol}` is never closed")).help(format!("add `{closer}`"));
            return error.related(Span::new(self.file, start..start), format!("`{closer}` was expected here"));
        }
        self.expected(start, follower).related(opening, format!("inside this `{symbol}`"))
    }

    /// Reports a block without its `}`. An inner block that lacks one takes that of the block around it, which
    /// indentation gives away.
    pub(super) fn check_closing(&mut self, block: &Block, is_closed: bool) {
        let opening = self.at(block.span.start as usize);
        if is_closed {
            let closing = self.at(block.span.end as usize - 1);
            if self.outdented.is_none()
                && self.starts_line(closing.start)
                && self.indentation(closing.start) < self.indentation(opening.start)
            {
                self.outdented = Some((opening, closing));
            }
            return;
        }
        self.unclosed = Some(block.span.start);
        let lost_in_string = |error: &Diagnostic| {
            error.subject == OF_STRING && self.rest_of_line(error.span.start as usize).contains('}')
        };
        if self.errors.iter().any(lost_in_string) {
            return;
        }
        let never_closed = |at| self.error(at, "this `{` is never closed").help("add `}` where the block ends");
        let error = match self.outdented.filter(|(inner, _)| block.span.contains(*inner)) {
            Some((inner, closing)) => {
                never_closed(inner).related(closing, "by its indentation, this `}` closes an outer block")
            }
            None => never_closed(opening),
        };
        self.outdented = None;
        self.report(error);
    }

    /// Takes back the declarations that an unclosed block ran over, so that they are not reported as out of place.
    pub(super) fn take_swallowed(&self, statement: &mut Statement) -> Vec<Statement> {
        let body = match &mut statement.kind {
            StatementKind::Declaration(declaration) => &mut declaration.body,
            StatementKind::For { body, .. } | StatementKind::Section { body, .. } => body,
            StatementKind::When { then, otherwise, .. } => otherwise.as_mut().unwrap_or(then),
            _ => return Vec::new(),
        };
        if self.unclosed != Some(body.span.start) {
            return Vec::new();
        }
        let own = self.indentation(statement.span.start);
        let is_outside = |inner: &Statement| {
            let opens_a_part = match &inner.kind {
                StatementKind::Declaration(declaration) => {
                    own > Some(0) || !matches!(declaration.kind, DeclarationKind::Band | DeclarationKind::Variant)
                }
                other => matches!(other, StatementKind::For { .. } | StatementKind::Import(_)),
            };
            opens_a_part && self.starts_line(inner.span.start) && self.indentation(inner.span.start) <= own
        };
        let Some(first) = body.statements.iter().position(is_outside) else { return Vec::new() };
        body.span.end = body.statements[first].span.start;
        statement.span.end = body.span.end;
        body.statements.split_off(first)
    }

    /// What stands before an offset on its line.
    fn line_before(&self, offset: u32) -> Option<&str> {
        let from = self.text.floor_char_boundary((offset as usize).saturating_sub(LONGEST_LINE));
        let before = &self.text[from..offset as usize];
        before.rsplit_once(['\n', '\r']).map(|(_, line)| line).or((from == 0).then_some(before))
    }

    fn starts_line(&self, offset: u32) -> bool {
        self.line_before(offset).is_some_and(|before| before.trim().is_empty())
    }

    fn indentation(&self, offset: u32) -> Option<usize> {
        self.line_before(offset).map(|before| before.len() - before.trim_start().len())
    }
}
