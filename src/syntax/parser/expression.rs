//! Expressions: precedence, and the limits on their depth.

use super::{Pair, Parsed, Parser, Parts, Rule};
use crate::base::limits;
use crate::base::source::Span;
use crate::syntax::ast::{Argument, Expr, ExprKind, Operator};

const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const DOUBLING: u8 = 5;
const NEGATION: u8 = 8;

/// Each operator with how tightly it binds.
const OPERATORS: [(Operator, u8); 15] = [
    (Operator::Or, 1),
    (Operator::And, 2),
    (Operator::Equal, COMPARISON),
    (Operator::NotEqual, COMPARISON),
    (Operator::Less, COMPARISON),
    (Operator::LessOrEqual, COMPARISON),
    (Operator::Greater, COMPARISON),
    (Operator::GreaterOrEqual, COMPARISON),
    (Operator::In, COMPARISON),
    (Operator::Doubling, DOUBLING),
    (Operator::Add, 6),
    (Operator::Subtract, 6),
    (Operator::Multiply, 7),
    (Operator::Divide, 7),
    (Operator::Remainder, 7),
];

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self, pair: Pair<'a>) -> Parsed<Expr> {
        self.binary(&mut Parts::of(pair), 0)
    }

    /// Reads the inside of a block or of brackets.
    pub(super) fn nested<T>(
        &mut self,
        span: Span,
        enclosed: bool,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        limits::NESTING.check(self.nesting + 1, self.at(span.start as usize))?;
        let outer = std::mem::replace(&mut self.enclosed, enclosed);
        self.nesting += 1;
        let inside = read(self);
        self.nesting -= 1;
        self.enclosed = outer;
        inside
    }

    /// Reads operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, parts: &mut Parts<'a>, floor: u8) -> Parsed<Expr> {
        let start = parts.peek().map_or(self.text.len(), |first| first.as_span().start());
        limits::EXPRESSION_DEPTH.check(self.depth + 1, self.at(start))?;
        let siblings = std::mem::take(&mut self.deepest);
        self.depth += 1;
        let expression = self.chain(parts, floor);
        self.depth -= 1;
        self.deepest = self.deepest.max(siblings);
        expression
    }

    /// Counts a node above all that the current chain has read.
    fn node(&mut self, kind: ExprKind, span: Span, blame: Span) -> Parsed<Expr> {
        self.deepest += 1;
        limits::EXPRESSION_DEPTH.check(self.deepest, self.at(blame.start as usize))?;
        Ok(Expr { kind, span })
    }

    fn chain(&mut self, parts: &mut Parts<'a>, floor: u8) -> Parsed<Expr> {
        let mut left = self.operand(parts)?;
        let mut previous = 0;
        while let Some(symbol) = parts.peek()
            && let Some(&(operator, level)) = OPERATORS.iter().find(|(known, _)| known.symbol() == symbol.as_str())
            && level > floor
        {
            parts.next();
            let at = self.span(&symbol);
            if !self.enclosed && self.text[left.span.end as usize..at.start as usize].contains(['\n', '\r']) {
                let error = self.error(at, format!("a line cannot start with `{}`", operator.symbol()));
                return Err(error.help("to continue the line before, end it with the operator; a list is `[a, b]`"));
            }
            if level == previous && level == COMPARISON {
                return Err(self.error(at, "comparisons cannot be chained").help("join them: `a < b and b < c`"));
            }
            if level == previous && level == DOUBLING {
                let error = self.error(at, "`..` takes only a start and an end, and doubles between them");
                return Err(error.help("for even steps, write `range(start, end, step)`"));
            }
            previous = level;
            let right = self.binary(parts, level)?;
            let span = left.span.to(right.span);
            left = self.node(ExprKind::Binary { operator, left: left.into(), right: right.into() }, span, at)?;
        }
        Ok(left)
    }

    fn operand(&mut self, parts: &mut Parts<'a>) -> Parsed<Expr> {
        let first = self.expect(parts, "a value")?;
        let span = self.span(&first);
        let (wrap, level): (fn(Box<Expr>) -> ExprKind, u8) = match first.as_rule() {
            Rule::not => (ExprKind::Not, NOT),
            // The lowest integer is the only one whose digits alone are too large.
            Rule::minus if parts.peek().is_some_and(|digits| digits.as_str() == "9223372036854775808") => {
                let end = parts.next().map_or(span, |digits| self.span(&digits));
                return self.node(ExprKind::Int(i64::MIN), span.to(end), span);
            }
            Rule::minus => (ExprKind::Negate, NEGATION),
            _ => return self.indexed(first, parts),
        };
        let inner = self.binary(parts, level)?;
        let whole = span.to(inner.span);
        self.node(wrap(inner.into()), whole, span)
    }

    fn indexed(&mut self, first: Pair<'a>, parts: &mut Parts<'a>) -> Parsed<Expr> {
        let span = self.span(&first);
        let kind = self.primary(first)?;
        let mut list = self.node(kind, span, span)?;
        while let Some(brackets) = parts.next_if(Rule::index) {
            let at = self.span(&brackets);
            let index = self.single(brackets, "`]`")?;
            list = self.node(ExprKind::Index { list: list.into(), index }, span.to(at), at)?;
        }
        Ok(list)
    }

    fn primary(&mut self, pair: Pair<'a>) -> Parsed<ExprKind> {
        let span = self.span(&pair);
        Ok(match pair.as_rule() {
            Rule::path => self.word_value(pair)?,
            Rule::string | Rule::raw_string => ExprKind::Str(self.template(pair)?),
            Rule::block => ExprKind::Map(self.block(pair)?),
            Rule::group => ExprKind::Parenthesized(self.single(pair, "`)`")?),
            Rule::list => ExprKind::List(self.items(
                span,
                &mut Parts::of(pair),
                Rule::expression,
                "`,` or `]`",
                Self::expression,
            )?),
            Rule::call => {
                let parts = &mut Parts::of(pair);
                let function = self.name(self.expect(parts, "a function")?)?;
                let brackets = Span { start: function.span.end, ..span };
                let arguments = self.items(brackets, parts, Rule::argument, "`,` or `)`", Self::argument)?;
                ExprKind::Call { function, arguments }
            }
            Rule::choice => {
                let parts = &mut Parts::of(pair);
                ExprKind::If {
                    condition: self.value(parts, "a condition")?.into(),
                    then: self.value(parts, "`then`")?.into(),
                    otherwise: self.value(parts, "`else`")?.into(),
                }
            }
            _ => return Err(limits::EXPRESSION_DEPTH.exceeded(self.at(span.start as usize))),
        })
    }

    /// The one expression between brackets.
    pub(super) fn single(&mut self, pair: Pair<'a>, closer: &str) -> Parsed<Box<Expr>> {
        let span = self.span(&pair);
        let mut inner = self.items(span, &mut Parts::of(pair), Rule::expression, closer, Self::expression)?;
        inner.pop().map(Box::new).ok_or_else(|| self.expected(span.start as usize + 1, "a value"))
    }

    /// What stands between the brackets at `span`. `follower` is what may come after an item.
    fn items<T>(
        &mut self,
        span: Span,
        parts: &mut Parts<'a>,
        rule: Rule,
        follower: &str,
        read: fn(&mut Self, Pair<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.nested(span, true, |parser| {
            let mut items = Vec::new();
            while let Some(item) = parts.next_if(rule) {
                limits::VALUE_ITEMS.check(items.len() + 1, parser.at(span.start as usize))?;
                items.push(read(parser, item)?);
            }
            match parts.next() {
                Some(fault) => Err(parser.unclosed_bracket(span, &fault, follower)),
                None => Ok(items),
            }
        })
    }

    fn argument(&mut self, pair: Pair<'a>) -> Parsed<Argument> {
        let parts = &mut Parts::of(pair);
        let name = parts.next_if(Rule::word).map(|name| self.name(name)).transpose()?;
        Ok(Argument { name, value: self.value(parts, "a value")? })
    }
}
