//! Statements and blocks. A fault costs only its own statement.

use super::{Pair, Parsed, Parser, Parts, Rule};
use crate::base::limits;
use crate::syntax::ast::{Block, Declaration, DeclarationKind, Expr, Statement, StatementKind};

/// After this many bytes that make no statement, nothing that follows is worth reading.
const LONGEST_JUNK: usize = 64 * 1024;

impl<'a> Parser<'a> {
    pub(super) fn statements(&mut self, pairs: impl Iterator<Item = Pair<'a>>) -> Vec<Statement> {
        let mut statements = Vec::new();
        for pair in pairs {
            match pair.as_rule() {
                _ if self.stopped => break,
                Rule::too_deep => self.report(limits::NESTING.exceeded(self.at(pair.as_span().start()))),
                Rule::stray_brace => self.report(
                    self.error(self.span(&pair), "this `}` closes nothing").help("remove it, or add the missing `{`"),
                ),
                Rule::statement => match self.statement(pair.clone()) {
                    Ok(_) if self.stopped => break,
                    Ok(mut statement) => {
                        let swallowed = self.take_swallowed(&mut statement);
                        statements.push(statement);
                        statements.extend(swallowed);
                    }
                    Err(error) => {
                        self.report(error);
                        let is_noise = |part: Pair| part.as_rule() == Rule::junk && part.as_str().len() > LONGEST_JUNK;
                        self.stopped |= pair.clone().into_inner().any(is_noise);
                        self.check_unread_blocks(pair);
                    }
                },
                _ => {}
            }
        }
        statements
    }

    /// Reports the faults in the blocks of a statement that could not be read itself.
    fn check_unread_blocks(&mut self, statement: Pair<'a>) {
        for block in statement.into_inner().flatten().filter(|pair| pair.as_rule() == Rule::block) {
            let is_unread = block.as_span().start() >= self.blocks_read_to;
            // A block in a comment of another language, or JSON after a `:`, is part of the fault just reported.
            if !self.stopped && is_unread && block.as_str().contains(['=', '\n']) {
                self.block(block).map(drop).unwrap_or_else(|error| self.report(error));
            }
        }
    }

    pub(super) fn block(&mut self, pair: Pair<'a>) -> Parsed<Block> {
        let span = self.span(&pair);
        let is_closed = pair.clone().into_inner().next_back().is_none_or(|last| last.as_rule() != Rule::missing);
        let statements = self.nested(span, false, |parser| Ok(parser.statements(pair.into_inner())))?;
        self.blocks_read_to = span.end as usize;
        let block = Block { statements, span };
        self.check_closing(&block, is_closed);
        Ok(block)
    }

    fn body(&mut self, parts: &mut Parts<'a>) -> Parsed<Block> {
        let body = self.expect(parts, "`{`")?;
        if body.as_rule() != Rule::late_block {
            return self.block(body);
        }
        let block = self.expect(&mut Parts::of(body), "`{`")?;
        let error = self.error(self.at(block.as_span().start()), "a block's `{` cannot start a line");
        self.report(error.help("move it to the end of the line before"));
        self.block(block)
    }

    fn statement(&mut self, pair: Pair<'a>) -> Parsed<Statement> {
        let mut parts = Parts::of(pair);
        let form = self.expect(&mut parts, "a statement")?;
        if form.as_rule() == Rule::junk {
            return Err(self.not_a_statement(self.span(&form)));
        }
        let statement = self.form(form)?;
        let Some(junk) = parts.next() else { return Ok(statement) };
        let error = self.trailing(&statement, self.span(&junk));
        if matches!(statement.kind, StatementKind::Declaration(_)) {
            self.report(error);
            return Ok(statement);
        }
        Err(error)
    }

    fn form(&mut self, pair: Pair<'a>) -> Parsed<Statement> {
        let (rule, span) = (pair.as_rule(), self.span(&pair));
        let parts = &mut Parts::of(pair);
        let kind = match rule {
            Rule::assignment => {
                let path = self.path(self.expect(parts, "a key")?)?;
                StatementKind::Assign { path, value: self.value(parts, "a value")? }
            }
            Rule::section => self.section(parts)?,
            Rule::import => StatementKind::Import(self.name(self.expect(parts, "a file name in quotes")?)?),
            Rule::declaration => StatementKind::Declaration(self.declaration(parts)?),
            Rule::binding => {
                let name = self.name(self.expect(parts, "a name after `let`")?)?;
                StatementKind::Let { name, value: self.value(parts, "`=`")? }
            }
            Rule::repetition => {
                let variable = self.name(self.expect(parts, "a name after `for`")?)?;
                let list = self.value(parts, "`in`")?;
                let filter = parts.next_if(Rule::expression).map(|filter| self.expression(filter)).transpose()?;
                StatementKind::For { variable, list, filter, body: self.body(parts)? }
            }
            Rule::condition => self.condition(parts)?,
            Rule::removal => self.removal(parts)?,
            Rule::requirement | Rule::skip => {
                let condition = self.value(parts, "a condition")?;
                let reason = self.value(parts, "`,` and a reason in quotes")?;
                match rule {
                    Rule::skip => StatementKind::Skip { condition, reason },
                    _ => StatementKind::Require { condition, reason },
                }
            }
            _ => {
                let rule = self.name(self.expect(parts, "a rule's name")?)?;
                StatementKind::Allow { rule, reason: self.name(self.expect(parts, "`,` and a reason in quotes")?)? }
            }
        };
        Ok(Statement { kind, span })
    }

    /// `what` is the token that should have led to the value.
    pub(super) fn value(&mut self, parts: &mut Parts<'a>, what: &str) -> Parsed<Expr> {
        let expression = self.expect(parts, what)?;
        self.expression(expression)
    }

    fn section(&mut self, parts: &mut Parts<'a>) -> Parsed<StatementKind> {
        let mut paths = Vec::new();
        while let Some(path) = parts.next_if(Rule::path) {
            limits::VALUE_ITEMS.check(paths.len() + 1, self.span(&path))?;
            paths.push(self.path(path)?);
        }
        match (paths.as_slice(), parts.peek()) {
            ([path], Some(next))
                if next.as_rule() == Rule::missing && next.as_span().start() as u32 == path.span.end =>
            {
                Err(self.lone_path(path.span))
            }
            _ => Ok(StatementKind::Section { paths, body: self.body(parts)? }),
        }
    }

    fn declaration(&mut self, parts: &mut Parts<'a>) -> Parsed<Declaration> {
        let kind = declaration_kind(&self.expect(parts, "a declaration")?);
        let name = self.expect(parts, &format!("the {}'s name", kind.keyword()))?;
        let name = self.template(name)?;
        let mut parents = Vec::new();
        // The last part is the body. A declaration whose parent is still being typed is kept for the editor.
        while parts.peek().is_some() && parts.0.clone().nth(1).is_some() {
            match self.expect(parts, "the name of a parent") {
                Ok(parent) => {
                    limits::VALUE_ITEMS.check(parents.len() + 1, self.span(&parent))?;
                    parents.push(self.template(parent)?);
                }
                Err(error) if parts.peek().is_some_and(|next| next.as_rule() == Rule::block) => self.report(error),
                Err(error) => return Err(error),
            }
        }
        Ok(Declaration { kind, name, parents, body: self.body(parts)? })
    }

    fn condition(&mut self, parts: &mut Parts<'a>) -> Parsed<StatementKind> {
        let condition = self.value(parts, "a condition")?;
        let then = self.body(parts)?;
        let otherwise = match parts.peek() {
            Some(chained) if matches!(chained.as_rule(), Rule::condition | Rule::too_deep) => {
                let span = self.span(&chained);
                let statement = self.nested(span, false, |parser| match chained.as_rule() {
                    Rule::too_deep => Err(limits::NESTING.exceeded(parser.at(span.start as usize))),
                    _ => parser.form(chained),
                })?;
                Some(Block { statements: vec![statement], span })
            }
            Some(_) => Some(self.body(parts)?),
            None => None,
        };
        Ok(StatementKind::When { condition, then, otherwise })
    }

    fn removal(&mut self, parts: &mut Parts<'a>) -> Parsed<StatementKind> {
        let first = self.expect(parts, "what to unset")?;
        if first.as_rule() == Rule::path {
            return Ok(StatementKind::Unset(self.path(first)?));
        }
        let kind = declaration_kind(&first);
        if !matches!(kind, DeclarationKind::Band | DeclarationKind::Variant) {
            let error = self.error(self.span(&first), format!("a {} cannot be unset", kind.keyword()));
            return Err(error.help("`unset` takes a setting, `band NAME` or `variant NAME`"));
        }
        let name = self.expect(parts, "a name")?;
        Ok(StatementKind::UnsetDeclaration { kind, name: self.template(name)? })
    }
}

fn declaration_kind(keyword: &Pair) -> DeclarationKind {
    DeclarationKind::named(keyword.as_str()).expect("the grammar knows the same keywords")
}
