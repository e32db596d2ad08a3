//! Words, numbers and strings.

use super::{Pair, Parsed, Parser, Parts, Rule};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::{Span, printable};
use crate::base::value::Text;
use crate::syntax::ast::{ExprKind, Name, Path, Template, TemplatePart};

impl<'a> Parser<'a> {
    pub(super) fn path(&self, pair: Pair<'a>) -> Parsed<Path> {
        let span = self.span(&pair);
        let mut segments = Vec::new();
        for key in pair.into_inner() {
            limits::NESTING.check(segments.len() + 1, self.span(&key))?;
            segments.push(self.name(key)?);
        }
        Ok(Path { segments, span })
    }

    /// A word, or a string that may not interpolate.
    pub(super) fn name(&self, pair: Pair<'a>) -> Parsed<Name> {
        let span = self.span(&pair);
        let quoted = pair.as_rule() == Rule::quoted_key;
        let inside = if quoted { Span { start: span.start + 1, end: span.end - 1, ..span } } else { span };
        let text = if pair.as_str().starts_with('"') { self.unescape(inside)? } else { self.verbatim(inside)? };
        Ok(Name { text, quoted, span })
    }

    /// A string, or a declared name.
    pub(super) fn template(&mut self, pair: Pair<'a>) -> Parsed<Template> {
        let span = self.span(&pair);
        if pair.as_rule() == Rule::dotted_word {
            return Ok(Template { parts: vec![TemplatePart::Text(self.verbatim(span)?)], span });
        }
        let mut parts = Vec::new();
        for part in Parts::of(pair) {
            limits::VALUE_ITEMS.check(parts.len() + 1, self.at(span.start as usize))?;
            parts.push(match part.as_rule() {
                Rule::text => TemplatePart::Text(self.unescape(self.span(&part))?),
                Rule::raw_text => TemplatePart::Text(self.verbatim(self.span(&part))?),
                Rule::interpolation => TemplatePart::Expr(*self.single(part, "`)`")?),
                _ => return Err(self.unclosed_string(span)),
            });
        }
        if parts.is_empty() {
            parts.push(TemplatePart::Text(Text::default()));
        }
        Ok(Template { parts, span })
    }

    fn verbatim(&self, span: Span) -> Parsed<Text> {
        self.checked(self.source(span).into(), span)
    }

    fn checked(&self, text: Text, span: Span) -> Parsed<Text> {
        limits::VALUE_BYTES.check(text.len(), self.at(span.start as usize))?;
        match self.source(span).find('\0') {
            Some(at) => Err(self
                .error(self.at(span.start as usize + at), "a string cannot hold a NUL character")
                .help("remove it: no command line or variable can carry one")),
            None => Ok(text),
        }
    }

    fn unescape(&self, span: Span) -> Parsed<Text> {
        let mut text = Text::default();
        let mut rest = self.source(span);
        while let Some((plain, escape)) = rest.split_once('\\') {
            text.push_str(plain);
            text.push(match escape.chars().next() {
                Some('n') => '\n',
                Some('t') => '\t',
                Some(same @ ('"' | '\\')) => same,
                other => return Err(self.bad_escape(span.end as usize - escape.len() - 1, other)),
            });
            rest = &escape[1..];
        }
        text.push_str(rest);
        self.checked(text, span)
    }

    fn bad_escape(&self, backslash: usize, escaped: Option<char>) -> Diagnostic {
        let span = Span::new(self.file, backslash..backslash + 1 + escaped.map_or(0, char::len_utf8));
        match escaped {
            None => self.error(span, "a string cannot go on over a line break").help("write `\\n` for a new line"),
            Some('(') => self.error(span, "this string cannot interpolate").help(
                "keys, imports and the reason of an `allow` are fixed text; write `\\\\(` for these two characters",
            ),
            Some(_) => self.error(span, format!("unknown escape `{}`", printable(self.source(span)))).help(
                "the escapes are `\\n`, `\\t`, `\\\"`, `\\\\` and `\\(value)`; \
                 in `'...'` a backslash stands for itself",
            ),
        }
    }

    /// Classifies dotted words as a literal or a path.
    pub(super) fn word_value(&self, pair: Pair<'a>) -> Parsed<ExprKind> {
        let (text, span) = (pair.as_str(), self.span(&pair));
        match text {
            "null" => Ok(ExprKind::Null),
            "true" | "false" => Ok(ExprKind::Bool(text == "true")),
            _ if is_number(text) => self.number(text, span),
            _ => {
                let path = self.path(pair)?;
                self.foreign_number(text, span).map_or(Ok(ExprKind::Path(path)), Err)
            }
        }
    }

    fn number(&self, text: &str, span: Span) -> Parsed<ExprKind> {
        let blame = if text.len() > 64 { self.at(span.start as usize) } else { span };
        let kind = if text.contains('.') {
            limits::DECIMAL_DIGITS.check(text.strip_prefix('0').unwrap_or(text).len() - 1, blame)?;
            ExprKind::Decimal(text.into())
        } else {
            ExprKind::Int(text.parse().map_err(|_| limits::INTEGER_BITS.exceeded(blame))?)
        };
        if text.starts_with('0') && text[1..].starts_with(|next: char| next != '.') {
            let error = self.error(blame, "a number cannot start with a needless 0");
            return Err(error.help("remove it, or put the digits in quotes to keep them as text"));
        }
        Ok(kind)
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_number(text: &str) -> bool {
    text.split_once('.').map_or(is_digits(text), |(whole, fraction)| is_digits(whole) && is_digits(fraction))
}
