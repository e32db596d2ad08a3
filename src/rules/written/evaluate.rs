//! Evaluates a rule's terms. Unlike a recipe, a rule may read what is unset or cannot be known, so its logic has more
//! than two values: `false and x` is false whatever `x` is.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Scope;
use super::finding::Seen;
use super::names::Name;
use super::operators::{equal, spelt, truth};
use super::read::Subject;
use crate::base::diagnostic::RuleId;
use crate::base::limits;
use crate::base::value::Text;
use crate::base::version::Version;
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Failed, Function, Item, Ledger, Reference, Term, TermKind};
use crate::syntax::ast::Operator;

/// About as many as the demands on one worker compute.
const USUAL_LETS: usize = 48;

/// Why a term has no value.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Gap {
    /// It computes with a value that the job does not set.
    Unset,
    /// It needs a fact that recipec lacks, or it has a fault, which is then in the ledger.
    Unknown,
}

pub(super) type Outcome<T = Datum> = Result<T, Gap>;

impl From<Failed> for Gap {
    fn from(_: Failed) -> Self {
        Self::Unknown
    }
}

pub(super) struct Evaluator<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) ledger: Ledger,
    /// The values that were read. They are gathered only for a finding.
    pub(super) seen: Option<Vec<Seen>>,
    /// Each `let` that was computed, by the address of its term, with the release that it was last computed for.
    lets: HashMap<(usize, RoleKind), (Option<Version>, Outcome)>,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(subject: Subject<'a>) -> Self {
        Self { subject, ledger: Ledger::default(), seen: None, lets: HashMap::default(), depth: 0 }
    }

    /// Turns to another role, point or release of the same job.
    pub(super) fn turn_to(&mut self, subject: Subject<'a>) {
        if subject.conc != self.subject.conc {
            self.lets.clear();
        }
        self.subject = subject;
    }

    pub(super) fn holds(&mut self, term: &Term, scope: &Scope) -> Outcome<bool> {
        match &term.kind {
            TermKind::Not(inner) => Ok(!self.holds(inner, scope)?),
            TermKind::Binary(operator @ (Operator::And | Operator::Or), left, right) => {
                let deciding = Ok(*operator == Operator::Or);
                let left = self.holds(left, scope);
                if left == deciding {
                    return left;
                }
                match (left, self.holds(right, scope)) {
                    (_, right) if right == deciding => right,
                    (Err(a), Err(b)) => Err(a.max(b)),
                    (left, right) => left.and(right),
                }
            }
            TermKind::Has(inner) => self.has(inner, scope),
            TermKind::Binary(Operator::In, wanted, owner) => self.contains(owner, wanted, scope),
            TermKind::Binary(operator @ (Operator::Equal | Operator::NotEqual), left, right) => {
                let (left, right) = (self.operand(left, scope)?, self.operand(right, scope)?);
                Ok(self.equal(&left, &right, term)? == (*operator == Operator::Equal))
            }
            _ => {
                let datum = self.value(term, scope)?;
                truth(&datum)
                    .ok_or_else(|| self.ledger.fail(expr::mismatch("`true` or `false`", &datum, term.span)).into())
            }
        }
    }

    /// Null stands for what is unset.
    #[inline]
    pub(super) fn value(&mut self, term: &Term, scope: &Scope) -> Outcome {
        // Most terms are names, which need not pay for the large frame of `compute`.
        match &term.kind {
            TermKind::Read(Reference::OfRule(at)) => self.name(&scope.names[*at], scope, term),
            _ => self.compute(term, scope),
        }
    }

    /// A value that is only looked at, so that a constant is not copied.
    #[inline]
    fn operand<'t>(&mut self, term: &'t Term, scope: &Scope) -> Outcome<Cow<'t, Datum>> {
        match &term.kind {
            TermKind::Constant(datum) => Ok(Cow::Borrowed(datum)),
            _ => self.value(term, scope).map(Cow::Owned),
        }
    }

    fn compute(&mut self, term: &Term, scope: &Scope) -> Outcome {
        use Operator::{And, Equal, In, NotEqual, Or};
        let span = term.span;
        match &term.kind {
            TermKind::Constant(datum) => Ok(datum.clone()),
            TermKind::Has(_) | TermKind::Not(_) | TermKind::Binary(And | Or | In | Equal | NotEqual, ..) => {
                self.holds(term, scope).map(Datum::Bool)
            }
            TermKind::Binary(operator, left, right) => self.numeric(*operator, left, right, term, scope),
            TermKind::If(condition, then, otherwise) => {
                let branch = if self.holds(condition, scope)? { then } else { otherwise };
                self.value(branch, scope)
            }
            TermKind::Negate(inner) => {
                let (zero, number) = (Item::computed(Datum::int(0), span), self.number(inner, scope)?);
                Ok(expr::apply(Operator::Subtract, &zero, &number, span, &mut self.ledger)?)
            }
            TermKind::Text(parts) => {
                let mut text = Text::default();
                for part in parts {
                    text += &spelt(&self.value(part, scope)?);
                    self.ledger.check(limits::VALUE_BYTES, text.len(), span)?;
                }
                self.ledger.spend(text.len(), span)?;
                Ok(Datum::Str(text))
            }
            TermKind::List(terms) => {
                let mut items = Vec::with_capacity(terms.len());
                for term in terms {
                    items.push(Item::computed(self.value(term, scope)?, term.span));
                }
                Ok(Datum::list(items, span, &mut self.ledger)?)
            }
            TermKind::Field(owner, key) => {
                let field = self.value(owner, scope)?.field(&key.text, key.span, &mut self.ledger)?;
                Ok(field.map_or(Datum::Null, |item| item.datum))
            }
            TermKind::Index(owner, index) => match (self.value(owner, scope)?, self.value(index, scope)?) {
                (Datum::Null, _) | (_, Datum::Null) => Ok(Datum::Null),
                (map @ Datum::Map(_), key) => {
                    Ok(map.field(&spelt(&key), span, &mut self.ledger)?.map_or(Datum::Null, |item| item.datum))
                }
                (list, at) => Ok(expr::element(&list, owner.span, &at, index.span, &mut self.ledger)?),
            },
            TermKind::Call(function, arguments) => self.call(*function, arguments, term, scope),
            TermKind::Map(_) => {
                Err(self.ledger.fail(RuleId::Type.error(span, "a map in a rule holds only constants")).into())
            }
            TermKind::Read(_) | TermKind::Binding(_) | TermKind::Unknown(_) | TermKind::Failed => Err(Gap::Unknown),
        }
    }

    fn name(&mut self, name: &Name, scope: &Scope, at: &Term) -> Outcome {
        match name {
            Name::Let(index) => self.remembered(&scope.lets[*index], scope),
            Name::Shared(shared) => {
                let (term, scope) = shared.compiled();
                self.remembered(term, scope)
            }
            Name::InRole(role, name) => self.in_role(*role, |this| this.name(name, scope, at)).ok_or(Gap::Unknown)?,
            _ => self.subject.read(name, at.span, &mut self.ledger, self.seen.as_mut()).value,
        }
    }

    /// `None` if the job has no such role.
    fn in_role<T>(&mut self, role: RoleKind, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let other = self.subject.in_role(role)?;
        let own = std::mem::replace(&mut self.subject, other);
        let result = read(self);
        self.subject = own;
        Some(result)
    }

    fn remembered(&mut self, term: &Term, scope: &Scope) -> Outcome {
        let key = (std::ptr::from_ref(term).addr(), self.subject.role);
        if let Some((release, known)) = self.lets.get(&key)
            && *release == self.subject.release
        {
            return known.clone();
        }
        self.ledger.check(limits::READ_CHAIN, self.depth, term.span)?;
        self.depth += 1;
        let value = limits::with_stack(|| self.value(term, scope));
        self.depth -= 1;
        if self.lets.is_empty() {
            self.lets.reserve(USUAL_LETS);
        }
        self.lets.insert(key, (self.subject.release, value.clone()));
        value
    }

    fn has(&mut self, term: &Term, scope: &Scope) -> Outcome<bool> {
        match &term.kind {
            TermKind::Read(Reference::OfRule(at)) => self.is_stated(&scope.names[*at], scope, term),
            _ => Ok(!matches!(self.value(term, scope)?, Datum::Null)),
        }
    }

    fn is_stated(&mut self, name: &Name, scope: &Scope, at: &Term) -> Outcome<bool> {
        if self.seen.is_none()
            && let Some(is_stated) = self.subject.states_flag(name)
        {
            return Ok(is_stated);
        }
        match name {
            Name::Let(_) | Name::Shared(_) => Ok(!matches!(self.name(name, scope, at)?, Datum::Null)),
            Name::InRole(role, name) => {
                self.in_role(*role, |this| this.is_stated(name, scope, at)).unwrap_or(Ok(false))
            }
            _ => self.subject.read(name, at.span, &mut self.ledger, self.seen.as_mut()).is_stated.ok_or(Gap::Unknown),
        }
    }

    fn numeric(&mut self, operator: Operator, left: &Term, right: &Term, whole: &Term, scope: &Scope) -> Outcome {
        match (self.number(left, scope), self.number(right, scope)) {
            (Ok(left), Ok(right)) => Ok(expr::apply(operator, &left, &right, whole.span, &mut self.ledger)?),
            (Err(a), Err(b)) => Err(a.max(b)),
            (Err(gap), _) | (_, Err(gap)) => Err(gap),
        }
    }

    fn equal(&mut self, left: &Datum, right: &Datum, at: &Term) -> Outcome<bool> {
        if matches!(left, Datum::List(_) | Datum::Map(_)) {
            self.ledger.spend(left.deep_bytes(), at.span)?;
        }
        equal(left, right).ok_or_else(|| {
            let message = format!("{} and {} are never equal", left.kind(), right.kind());
            self.ledger.fail(RuleId::Type.error(at.span, message)).into()
        })
    }

    fn contains(&mut self, owner: &Term, wanted: &Term, scope: &Scope) -> Outcome<bool> {
        let value = self.operand(wanted, scope)?;
        // One item that cannot be known does not hide another that matches.
        if let TermKind::List(terms) = &owner.kind {
            let mut result = Ok(false);
            for term in terms {
                match self.operand(term, scope).and_then(|item| self.equal(&value, &item, term)) {
                    Ok(true) => return Ok(true),
                    other => result = result.and(other),
                }
            }
            return result;
        }
        match (&*self.operand(owner, scope)?, &*value) {
            (Datum::List(list), _) => {
                self.ledger.spend(list.content.len() * expr::STEP_BYTES, owner.span)?;
                for item in &list.content {
                    if self.equal(&value, &item.datum, wanted)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            (Datum::Null, _) | (_, Datum::Null) => Ok(false),
            (Datum::Map(record), key) => Ok(record.content.contains_key(&spelt(key))),
            (Datum::Str(text), part) => Ok(text.contains(spelt(part).as_str())),
            (other, _) => Err(self.ledger.fail(expr::mismatch("a list, a map or text", other, owner.span)).into()),
        }
    }

    /// A value that is set, and a number if its text spells one.
    fn number(&mut self, term: &Term, scope: &Scope) -> Outcome<Item> {
        match self.value(term, scope)? {
            Datum::Null => Err(Gap::Unset),
            text @ Datum::Str(_) => Ok(Item::computed(text.as_number().unwrap_or(text), term.span)),
            datum => Ok(Item::computed(datum, term.span)),
        }
    }

    fn call(&mut self, function: Function, arguments: &[Option<Term>], whole: &Term, scope: &Scope) -> Outcome {
        let mut items = Vec::with_capacity(arguments.len());
        for term in arguments {
            let Some(term) = term else {
                items.push(None);
                continue;
            };
            let datum = match function {
                Function::First | Function::Lower | Function::StartsWith | Function::Length => {
                    self.value(term, scope)?
                }
                _ => self.number(term, scope)?.datum,
            };
            let datum = match (function, datum) {
                (Function::First, Datum::Null) => continue,
                (Function::First, datum) | (Function::Lower, datum @ Datum::Null) => return Ok(datum),
                (Function::StartsWith, Datum::Null) => return Ok(Datum::Bool(false)),
                (Function::Length, Datum::Null) => return Ok(Datum::int(0)),
                (Function::Lower | Function::StartsWith, datum) => Datum::Str(spelt(&datum)),
                (Function::Sum | Function::Min | Function::Max, Datum::List(list)) => {
                    self.numbers(&list.content, term)?
                }
                (_, datum) => datum,
            };
            items.push(Some(Item::computed(datum, term.span)));
        }
        Ok(function.call(&items, whole.span, &mut self.ledger)?)
    }

    /// A list with each text that spells a number made one.
    fn numbers(&mut self, items: &[Item], at: &Term) -> Outcome {
        let number =
            |item: &Item| Item::computed(item.datum.as_number().unwrap_or_else(|| item.datum.clone()), at.span);
        Ok(Datum::list(items.iter().map(number).collect(), at.span, &mut self.ledger)?)
    }
}
