//! Turns an expression into a term. Whatever reads only constants is computed here, once.

use super::{Datum, Failed, Function, Ledger, Reference, Scope, Term, TermKind, evaluate};
use crate::base::diagnostic::{Details, Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::{limits, suggest};
use crate::syntax::ast::{self, Argument, Expr, ExprKind, Name, StatementKind, TemplatePart};

/// The scope of what reads only constants and the values of loops.
pub(crate) struct Constants<'a> {
    pub(crate) bindings: &'a [Option<Datum>],
    pub(crate) ledger: &'a mut Ledger,
}

impl Scope for Constants<'_> {
    fn binding(&self, index: usize) -> Result<Datum, Failed> {
        self.bindings.get(index).cloned().flatten().ok_or(Failed)
    }

    fn read(&mut self, _: &Reference, _: Span) -> Result<Option<Datum>, Failed> {
        Err(Failed)
    }

    fn ledger(&mut self) -> &mut Ledger {
        self.ledger
    }
}

/// A path as its owner, followed by fields.
pub(crate) fn fields(owner: Term, keys: &[Name]) -> TermKind {
    let field = |owner: Term, key: &Name| Term {
        span: owner.span.to(key.span),
        kind: TermKind::Field(Box::new(owner), key.clone()),
    };
    keys.iter().fold(owner, field).kind
}

/// A recipe and a rule have the same expressions, and differ in what their names mean.
pub(crate) trait Lower {
    fn ledger(&mut self) -> &mut Ledger;

    /// What a path means where it stands.
    fn path(&mut self, path: &ast::Path) -> Result<TermKind, Failed>;

    /// Says that `has` tests for this path, before it is lowered.
    fn note_test(&mut self, _: &ast::Path) {}

    /// A call of a function that only this kind of body has.
    fn own_call(&mut self, _: &Name, _: &[Argument]) -> Result<Option<TermKind>, Failed> {
        Ok(None)
    }

    fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        // Sections multiply a fault as they do any statement.
        let _ = self.ledger().spend(size_of::<Details>(), diagnostic.span);
        self.ledger().fail(diagnostic)
    }

    fn constant(&mut self, term: &Term) -> Result<Datum, Failed> {
        evaluate(term, &mut Constants { bindings: &[], ledger: self.ledger() })
    }

    fn lower(&mut self, expr: &Expr) -> Term {
        let kind = self.lower_kind(expr).unwrap_or(TermKind::Failed);
        self.fold(Term { kind, span: expr.span })
    }

    /// Lowers what is always evaluated if it is reached, so that a fault among its constants is reported now.
    fn lower_whole(&mut self, expr: &Expr) -> Term {
        let term = self.lower(expr);
        let before = self.ledger().diagnostics.len();
        if matches!(term.kind, TermKind::Constant(_) | TermKind::Unknown(_)) || self.constant(&term).is_ok() {
            return term;
        }
        self.ledger().diagnostics.extract_if(before.., |fault| fault.rule == RuleId::UnknownName).for_each(drop);
        if self.ledger().diagnostics.len() > before { Term { kind: TermKind::Failed, ..term } } else { term }
    }

    fn lower_kind(&mut self, expr: &Expr) -> Result<TermKind, Failed> {
        self.ledger().spend(size_of::<Term>(), expr.span)?;
        let mut boxed = |expr: &Expr| Box::new(self.lower(expr));
        Ok(match &expr.kind {
            ExprKind::Null => TermKind::Constant(Datum::Null),
            ExprKind::Bool(value) => TermKind::Constant(Datum::Bool(*value)),
            ExprKind::Int(value) => TermKind::Constant(Datum::int(*value)),
            ExprKind::Decimal(digits) => TermKind::Constant(Datum::Decimal(digits.clone())),
            ExprKind::Str(template) => self.template(template).kind,
            ExprKind::Path(path) => self.path(path)?,
            ExprKind::List(items) => TermKind::List(items.iter().map(|item| self.lower(item)).collect()),
            ExprKind::Map(block) => {
                let mut entries = Vec::new();
                self.map_entries(block, &[], &mut entries)?;
                TermKind::Map(entries)
            }
            ExprKind::Parenthesized(inner) => self.lower(inner).kind,
            ExprKind::Negate(inner) => TermKind::Negate(boxed(inner)),
            ExprKind::Not(inner) => TermKind::Not(boxed(inner)),
            ExprKind::Binary { operator, left, right } => TermKind::Binary(*operator, boxed(left), boxed(right)),
            ExprKind::If { condition, then, otherwise } => {
                TermKind::If(boxed(condition), boxed(then), boxed(otherwise))
            }
            ExprKind::Index { list, index } => TermKind::Index(boxed(list), boxed(index)),
            ExprKind::Call { function, arguments } if function.text == "has" => self.has(arguments, expr.span)?,
            ExprKind::Call { function, arguments } => self.call(function, arguments, expr.span)?,
        })
    }

    fn template(&mut self, template: &ast::Template) -> Term {
        let span = template.span;
        if let Some(text) = template.plain() {
            return Term { kind: TermKind::Constant(Datum::Str(text.clone())), span };
        }
        let parts = template.parts.iter().map(|part| match part {
            TemplatePart::Text(text) => Term { kind: TermKind::Constant(Datum::Str(text.clone())), span },
            TemplatePart::Expr(expr) => self.lower(expr),
        });
        let kind = TermKind::Text(parts.collect());
        self.fold(Term { kind, span })
    }

    /// A fault stays for the evaluation to report, since this may be a branch that is never taken.
    fn fold(&mut self, term: Term) -> Term {
        use TermKind::{Binding, Constant, Has, Read, Unknown};
        let is_computed =
            !matches!(term.kind, Constant(_) | Binding(_) | Read(_) | Has(_) | Unknown(_) | TermKind::Failed);
        if !is_computed || !term.operands().iter().all(|operand| matches!(operand.kind, Constant(_))) {
            return term;
        }
        let before = self.ledger().diagnostics.len();
        match self.constant(&term) {
            Ok(datum) => Term { kind: TermKind::Constant(datum), ..term },
            Err(Failed) if self.ledger().is_exhausted() => Term { kind: TermKind::Failed, ..term },
            Err(Failed) => {
                self.ledger().diagnostics.truncate(before);
                term
            }
        }
    }

    fn map_entries(
        &mut self,
        block: &ast::Block,
        prefix: &[Name],
        entries: &mut Vec<(Vec<Name>, Term)>,
    ) -> Result<(), Failed> {
        for statement in &block.statements {
            let (paths, nested) = match &statement.kind {
                StatementKind::Assign { path, value: Expr { kind: ExprKind::Map(block), .. } } => {
                    (std::slice::from_ref(path), Ok(block))
                }
                StatementKind::Assign { path, value } => (std::slice::from_ref(path), Err(value)),
                StatementKind::Section { paths, body } => (paths.as_slice(), Ok(body)),
                _ => {
                    return Err(self.fail(
                        RuleId::Declaration.error(statement.span, "a map value holds only `key = value` entries"),
                    ));
                }
            };
            for path in paths {
                let keys = [prefix, &path.segments].concat();
                let within = limits::NESTING
                    .check(keys.len(), path.span)
                    .and(limits::VALUE_ITEMS.check(entries.len(), path.span));
                within.map_err(|fault| self.fail(fault))?;
                // `a, b { c, d { ... } }` multiplies the keys and the values below it.
                let copied: usize = keys.iter().map(|key| size_of::<Name>() + key.text.len()).sum();
                self.ledger().spend(copied + statement.head_len(), path.span)?;
                match nested {
                    Ok(block) if !block.statements.is_empty() => self.map_entries(block, &keys, entries)?,
                    Ok(block) => entries.push((keys, Term { kind: TermKind::Map(Vec::new()), span: block.span })),
                    Err(value) => entries.push((keys, self.lower(value))),
                }
            }
        }
        Ok(())
    }

    fn has(&mut self, arguments: &[Argument], span: Span) -> Result<TermKind, Failed> {
        let [Argument { name: None, value: Expr { kind: ExprKind::Path(path), .. } }] = arguments else {
            return Err(self.fail(RuleId::Type.error(span, "`has` takes one path, as in `has(flags.page-size)`")));
        };
        self.note_test(path);
        Ok(TermKind::Has(Box::new(Term { kind: self.path(path)?, span: path.span })))
    }

    fn call(&mut self, name: &Name, arguments: &[Argument], span: Span) -> Result<TermKind, Failed> {
        if let Some(kind) = self.own_call(name, arguments)? {
            return Ok(kind);
        }
        let terms: Vec<Term> = arguments.iter().map(|argument| self.lower(&argument.value)).collect();
        let Some(function) = Function::all().find(|function| function.name() == name.text) else {
            let fault = RuleId::UnknownName.error(name.span, format!("there is no function `{}`", name.text));
            return Err(self.fail(
                fault.suggest(suggest::nearest(&name.text, Function::all().map(Function::name).chain(["has"]))),
            ));
        };
        let parameters = function.parameters();
        let wrong =
            |span, message: String| RuleId::Type.error(span, message).help(format!("write `{}`", function.signature()));
        let count = if parameters.names.is_empty() { terms.len().max(1) } else { parameters.names.len() };
        let mut slots: Vec<Option<Term>> = (0..count).map(|_| None).collect();
        for (position, (argument, term)) in arguments.iter().zip(terms).enumerate() {
            let slot = match &argument.name {
                None if position < parameters.positional => Ok(position),
                None => Err(wrong(term.span, format!("`{}` takes no argument without a name here", name.text))),
                Some(key) => parameters.names.iter().position(|known| *known == key.text).ok_or_else(|| {
                    wrong(key.span, format!("`{}` has no argument `{}`", name.text, key.text))
                        .suggest(suggest::nearest(&key.text, parameters.names.iter().copied()))
                }),
            };
            let term_span = term.span;
            if slots[slot.map_err(|fault| self.fail(fault))?].replace(term).is_some() {
                return Err(self.fail(wrong(term_span, "this argument is given twice".into())));
            }
        }
        if slots[..parameters.required].iter().any(Option::is_none) {
            return Err(self.fail(wrong(span, format!("`{}` lacks an argument", name.text))));
        }
        Ok(TermKind::Call(function, slots))
    }
}
