//! Arithmetic, comparisons and ranges. Each keeps a formula in `conc`, or notes the test that it made.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Datum, Decimal, Failed, Item, Ledger, Test, mismatch, pin};
use crate::base::diagnostic::RuleId;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Arithmetic, Formula};
use crate::syntax::ast::Operator;

/// A longer formula would make a script unreadable, so the script gets its value for each segment instead.
const LONGEST_FORMULA: usize = 48;

/// Every operator but `and` and `or`, which choose what to evaluate.
pub(crate) fn apply(
    operator: Operator,
    left: &Item,
    right: &Item,
    span: Span,
    ledger: &mut Ledger,
) -> Result<Datum, Failed> {
    let wrong_types = || {
        let message = format!("`{}` does not take {} and {}", operator.symbol(), left.datum.kind(), right.datum.kind());
        RuleId::Type.error(span, message)
    };
    let arithmetic = match operator {
        Operator::Add => Arithmetic::Add,
        Operator::Subtract => Arithmetic::Subtract,
        Operator::Multiply => Arithmetic::Multiply,
        Operator::Divide => Arithmetic::Divide,
        Operator::Remainder => Arithmetic::Remainder,
        Operator::Doubling => return doubling(left, right, span, ledger),
        Operator::In => return contains(right, &left.datum, ledger).map(Datum::Bool),
        Operator::Equal | Operator::NotEqual => {
            let same = equal(&left.datum, &right.datum, ledger).ok_or_else(|| ledger.fail(wrong_types()))?;
            return Ok(Datum::Bool(same == (operator == Operator::Equal)));
        }
        _ => {
            return compare(&left.datum, operator, &right.datum, ledger)
                .map(Datum::Bool)
                .ok_or_else(|| ledger.fail(wrong_types()));
        }
    };
    match (&left.datum, &right.datum) {
        (Datum::Int(..), Datum::Int(..)) => integers(arithmetic, &left.datum, &right.datum, span, ledger),
        (Datum::List(first), Datum::List(second)) if operator == Operator::Add => {
            ledger.check(limits::VALUE_ITEMS, first.content.len() + second.content.len(), span)?;
            Datum::list([first.content.as_slice(), &second.content].concat(), span, ledger)
        }
        (Datum::Str(_), _) | (_, Datum::Str(_)) if operator == Operator::Add => {
            Err(ledger.fail(wrong_types().help(r#"join text by interpolation: "\(a)\(b)""#)))
        }
        (first, second) => {
            match Decimal::of(first).zip(Decimal::of(second)) {
                None => Err(ledger.fail(wrong_types())),
                Some(_) if matches!(operator, Operator::Divide | Operator::Remainder) => Err(ledger
                    .fail(wrong_types().help("it takes integers; to scale a decimal, multiply it, as in `x * 0.5`"))),
                Some((a, b)) => {
                    pin(first, ledger);
                    pin(second, ledger);
                    a.apply(operator, b)
                        .map(Datum::Decimal)
                        .ok_or_else(|| ledger.fail(limits::DECIMAL_DIGITS.exceeded(span)))
                }
            }
        }
    }
}

/// Arithmetic on two integers.
#[inline]
pub(super) fn integers(
    operator: Arithmetic,
    left: &Datum,
    right: &Datum,
    span: Span,
    ledger: &mut Ledger,
) -> Result<Datum, Failed> {
    let (Datum::Int(a, left_formula), Datum::Int(b, right_formula)) = (left, right) else {
        let other = if matches!(left, Datum::Int(..)) { right } else { left };
        return Err(ledger.fail(mismatch("an integer", other, span)));
    };
    let result = operator.apply(*a, *b);
    if let (Some(result), None, None) = (result, left_formula, right_formula) {
        return Ok(Datum::int(result));
    }
    if matches!(operator, Arithmetic::Divide | Arithmetic::Remainder)
        && compare(right, Operator::Equal, &Datum::int(0), ledger) == Some(true)
    {
        return Err(ledger.fail(RuleId::Type.error(span, "this divides by zero")));
    }
    let formula = (left_formula.is_some() || right_formula.is_some())
        .then(|| Formula::Apply(operator, formula_of(*a, left_formula), formula_of(*b, right_formula)))
        .filter(|formula| result.is_some() && formula.size() <= LONGEST_FORMULA);
    if formula.is_none() {
        pin(left, ledger);
        pin(right, ledger);
    }
    let result = result.ok_or_else(|| ledger.fail(limits::INTEGER_BITS.exceeded(span)))?;
    Ok(Datum::Int(result, formula.map(Arc::new)))
}

fn formula_of(value: i64, formula: &Option<Arc<Formula>>) -> Arc<Formula> {
    formula.clone().unwrap_or_else(|| Arc::new(Formula::Number(value)))
}

pub(super) fn satisfies(order: Ordering, relation: Operator) -> bool {
    match relation {
        Operator::Less => order.is_lt(),
        Operator::LessOrEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        Operator::GreaterOrEqual => order.is_ge(),
        Operator::NotEqual => order.is_ne(),
        _ => order.is_eq(),
    }
}

fn opposite(relation: Operator) -> Operator {
    match relation {
        Operator::Less => Operator::GreaterOrEqual,
        Operator::LessOrEqual => Operator::Greater,
        Operator::Greater => Operator::LessOrEqual,
        Operator::GreaterOrEqual => Operator::Less,
        Operator::NotEqual => Operator::Equal,
        _ => Operator::NotEqual,
    }
}

/// Compares two numbers. `None` for anything else.
pub(super) fn compare(left: &Datum, relation: Operator, right: &Datum, ledger: &mut Ledger) -> Option<bool> {
    if let (Datum::Int(a, left), Datum::Int(b, right)) = (left, right) {
        let holds = satisfies(a.cmp(b), relation);
        if left.is_some() || right.is_some() {
            let relation = if holds { relation } else { opposite(relation) };
            ledger.tests.push(Test { left: formula_of(*a, left), relation, right: formula_of(*b, right) });
        }
        return Some(holds);
    }
    let order = Decimal::of(left)?.compare(Decimal::of(right)?);
    pin(left, ledger);
    pin(right, ledger);
    Some(satisfies(order, relation))
}

/// `None` for kinds that are never equal, since comparing those is a slip.
fn equal(left: &Datum, right: &Datum, ledger: &mut Ledger) -> Option<bool> {
    let mut same = |a: &Item, b: &Item| equal(&a.datum, &b.datum, ledger) == Some(true);
    match (left, right) {
        (Datum::Null, other) | (other, Datum::Null) => Some(matches!(other, Datum::Null)),
        (Datum::Bool(a), Datum::Bool(b)) => Some(a == b),
        (Datum::List(a), Datum::List(b)) => {
            Some(a.content.len() == b.content.len() && a.content.iter().zip(&b.content).all(|(a, b)| same(a, b)))
        }
        (Datum::Map(a), Datum::Map(b)) => Some(
            a.content.len() == b.content.len()
                && a.content.iter().all(|(key, a)| b.content.get(key).is_some_and(|b| same(&a.item, &b.item))),
        ),
        (Datum::Parallel(a), Datum::Parallel(b)) => Some(a == b),
        (Datum::Speculative(a), Datum::Speculative(b)) => Some(a == b),
        (Datum::Int(..) | Datum::Decimal(_), _) | (_, Datum::Int(..) | Datum::Decimal(_)) => {
            compare(left, Operator::Equal, right, ledger)
        }
        (Datum::Bool(_) | Datum::List(_) | Datum::Map(_), _) | (_, Datum::Bool(_) | Datum::List(_) | Datum::Map(_)) => {
            None
        }
        (Datum::Str(a), Datum::Str(b)) => Some(a == b),
        (Datum::Str(text), word) | (word, Datum::Str(text)) => Some(*text == word.to_text()),
        _ => (left.kind() == right.kind()).then(|| left.to_text() == right.to_text()),
    }
}

fn contains(owner: &Item, wanted: &Datum, ledger: &mut Ledger) -> Result<bool, Failed> {
    match (&owner.datum, wanted) {
        (Datum::List(list), _) => {
            for item in &list.content {
                match equal(wanted, &item.datum, ledger) {
                    Some(true) => return Ok(true),
                    Some(false) => {}
                    None => return Err(ledger.fail(mismatch(wanted.kind(), &item.datum, item.span))),
                }
            }
            Ok(false)
        }
        (Datum::Str(text), Datum::Str(part)) => Ok(text.contains(part.as_str())),
        (other, _) => Err(ledger.fail(mismatch("a list", other, owner.span))),
    }
}

fn doubling(first: &Item, last: &Item, span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let (from, to) = (first.concrete_int(ledger)?, last.concrete_int(ledger)?);
    if from < 1 || from > to {
        let fault = RuleId::Type.error(span, format!("doubling from {from} never ends at {to}"));
        return Err(ledger.fail(fault.help("`a..b` needs 1 <= a <= b; for even steps use `range(a, b, step)`")));
    }
    let doubles = crate::inferencex::master::doubling(from, to).into_iter();
    Datum::list(doubles.map(|value| Item::computed(Datum::int(value), span)).collect(), span, ledger)
}

impl Item {
    /// An integer whose exact value decides what happens next.
    pub(crate) fn concrete_int(&self, ledger: &mut Ledger) -> Result<i64, Failed> {
        pin(&self.datum, ledger);
        match self.datum {
            Datum::Int(value, _) => Ok(value),
            _ => Err(ledger.fail(mismatch("an integer", &self.datum, self.span))),
        }
    }

    /// An integer from 1 up to a limit.
    pub(crate) fn count(&self, limit: limits::Limit, ledger: &mut Ledger) -> Result<i64, Failed> {
        let value = self.concrete_int(ledger)?;
        if value < 1 {
            return Err(ledger.fail(RuleId::Type.error(self.span, format!("expected 1 or more, found {value}"))));
        }
        ledger.check(limit, value as usize, self.span).map(|()| value)
    }
}
