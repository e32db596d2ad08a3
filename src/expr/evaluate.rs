//! Evaluates a term in a scope.

use std::sync::Arc;

use super::{
    Datum, Failed, Field, Function, Item, Ledger, ReadOnly, Record, Reference, SMALL_CONSTANT, STEP_BYTES, Scope,
    Setting, Term, TermKind, Test, operators,
};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Formula, Text};
use crate::base::{limits, suggest};
use crate::engine::RoleKind;
use crate::syntax::ast::{Name, Operator};

#[inline]
pub(crate) fn evaluate(term: &Term, scope: &mut impl Scope) -> Result<Datum, Failed> {
    scope.ledger().spend(STEP_BYTES, term.span)?;
    // `compute` takes any term. Most are integers or operators, which give no text and need not pay for its frame.
    match &term.kind {
        TermKind::Constant(Datum::Int(value, None)) => Ok(Datum::int(*value)),
        TermKind::Binary(operator, left, right) => binary(*operator, left, right, term.span, scope),
        _ => compute_and_count(term, scope),
    }
}

fn compute_and_count(term: &Term, scope: &mut impl Scope) -> Result<Datum, Failed> {
    let datum = compute(term, scope)?;
    if let Datum::Str(copy) = &datum
        && (copy.len() > SMALL_CONSTANT || !matches!(term.kind, TermKind::Constant(_)))
    {
        scope.ledger().spend(copy.len(), term.span)?;
    }
    Ok(datum)
}

fn binary(operator: Operator, left: &Term, right: &Term, span: Span, scope: &mut impl Scope) -> Result<Datum, Failed> {
    match operator {
        Operator::And => Ok(Datum::Bool(expect_bool(left, scope)? && expect_bool(right, scope)?)),
        Operator::Or => Ok(Datum::Bool(expect_bool(left, scope)? || expect_bool(right, scope)?)),
        _ => match (&operand(left, scope), &operand(right, scope)) {
            (Ok(left), Ok(right)) => operators::apply(operator, left, right, span, scope.ledger()),
            _ => Err(Failed),
        },
    }
}

fn compute(term: &Term, scope: &mut impl Scope) -> Result<Datum, Failed> {
    let span = term.span;
    match &term.kind {
        TermKind::Constant(datum) => Ok(datum.clone()),
        TermKind::Binding(index) => scope.binding(*index),
        TermKind::Read(reference) => scope.read(reference, span)?.ok_or_else(|| {
            let fault = unset(reference, scope.role(), span);
            scope.ledger().fail(fault)
        }),
        TermKind::Has(inner) => Ok(Datum::Bool(probe(inner, scope)?.is_some())),
        TermKind::Text(parts) => interpolate(parts, span, scope),
        TermKind::List(terms) => {
            // A fault in one item must not hide those in the rest.
            let mut items = Vec::with_capacity(terms.len());
            for term in terms {
                items.extend(item(term, scope).ok());
            }
            if items.len() < terms.len() { Err(Failed) } else { Datum::list(items, span, scope.ledger()) }
        }
        TermKind::Map(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(keys, term)| Ok((keys.as_slice(), item(term, scope)?))).collect();
            record(&entries.into_iter().collect::<Result<Vec<_>, _>>()?, span, scope.ledger())
        }
        TermKind::Field(owner, key) => {
            let owner = evaluate(owner, scope)?;
            field(&owner, &key.text, key.span, scope.ledger())
        }
        TermKind::Index(owner, index) => {
            let (owner_datum, index_datum) = (evaluate(owner, scope), evaluate(index, scope));
            element(&owner_datum?, owner.span, &index_datum?, index.span, scope.ledger())
        }
        TermKind::Negate(inner) => {
            let number = item(inner, scope)?;
            operators::apply(Operator::Subtract, &Item::computed(Datum::int(0), span), &number, span, scope.ledger())
        }
        TermKind::Not(inner) => Ok(Datum::Bool(!expect_bool(inner, scope)?)),
        TermKind::Binary(operator, left, right) => binary(*operator, left, right, span, scope),
        TermKind::If(condition, then, otherwise) => {
            let branch = if expect_bool(condition, scope)? { then } else { otherwise };
            evaluate(branch, scope)
        }
        TermKind::Call(Function::First, arguments) => {
            for term in arguments.iter().flatten() {
                if let Some(datum) = probe(term, scope)?.filter(|datum| !matches!(datum, Datum::Null)) {
                    return Ok(datum);
                }
            }
            Ok(Datum::Null)
        }
        TermKind::Call(function, arguments) => {
            let arguments: Vec<_> =
                arguments.iter().map(|term| term.as_ref().map(|term| operand(term, scope)).transpose()).collect();
            function.call(&arguments.into_iter().collect::<Result<Vec<_>, _>>()?, span, scope.ledger())
        }
        TermKind::Unknown(fault) => Err(scope.ledger().fail(fault.clone())),
        TermKind::Failed => Err(Failed),
    }
}

#[inline]
fn item(term: &Term, scope: &mut impl Scope) -> Result<Item, Failed> {
    Ok(Item::computed(evaluate(term, scope)?, term.span))
}

/// An operator or a function may visit every item, so each costs a step although none is copied.
#[inline]
fn operand(term: &Term, scope: &mut impl Scope) -> Result<Item, Failed> {
    let item = item(term, scope)?;
    if matches!(item.datum, Datum::List(_) | Datum::Map(_)) {
        scope.ledger().spend(item.datum.visit_bytes(), term.span)?;
    }
    Ok(item)
}

/// Evaluates a path, and gives `None` where reading it would be an error because it is unset.
fn probe(term: &Term, scope: &mut impl Scope) -> Result<Option<Datum>, Failed> {
    match &term.kind {
        TermKind::Read(reference) => scope.read(reference, term.span),
        TermKind::Field(owner, key) => match probe(owner, scope)? {
            Some(owner) => Ok(owner.field(&key.text, key.span, scope.ledger())?.map(|item| item.datum)),
            None => Ok(None),
        },
        _ => evaluate(term, scope).map(Some),
    }
}

fn unset(reference: &Reference, role: Option<RoleKind>, span: Span) -> Diagnostic {
    let advice = match reference {
        Reference::Super => {
            return RuleId::UnsetValue
                .error(span, "`super` has no value: nothing earlier assigns this")
                .help("a layer comes after its parents, and a variant after the recipe and its bands");
        }
        Reference::ReadOnly(ReadOnly::Dram) => "set `hardware.dram-mib` and `inferencex.dram-utilization`",
        Reference::ReadOnly(_) => "give the recipe a fixed `workload`, such as `8k1k`",
        Reference::Setting { setting: Setting::File | Setting::Name, .. } => {
            "its default cannot be read: assign it, use `recipe`, `band` and `variant`"
        }
        Reference::Setting { setting: Setting::Srt | Setting::SrtVersion, .. } => "a default cannot be read: assign it",
        _ => "assign it",
    };
    let place = match (reference, role) {
        (Reference::Setting { setting, role: None, .. }, Some(role))
            if setting.is_per_role() && role != RoleKind::Agg =>
        {
            format!("for {}", role.name())
        }
        _ => "here".into(),
    };
    RuleId::UnsetValue
        .error(span, format!("`{reference}` is not set {place}"))
        .help(format!("{advice}, or test for it with `has({reference})`"))
}

pub(crate) fn mismatch(expected: &str, found: &Datum, span: Span) -> Diagnostic {
    RuleId::Type.error(span, format!("expected {expected}, found {}", found.kind()))
}

pub(crate) fn expect_bool(term: &Term, scope: &mut impl Scope) -> Result<bool, Failed> {
    match evaluate(term, scope)? {
        Datum::Bool(value) => Ok(value),
        other => Err(scope.ledger().fail(mismatch("`true` or `false`", &other, term.span))),
    }
}

/// Text, or a word such as `h200` that stands for its spelling.
pub(crate) fn expect_text(datum: &Datum, span: Span, ledger: &mut Ledger) -> Result<Text, Failed> {
    match datum {
        Datum::Null | Datum::Bool(_) | Datum::Int(..) | Datum::Decimal(_) | Datum::List(_) | Datum::Map(_) => {
            Err(ledger.fail(mismatch("text", datum, span).help("write text in double quotes")))
        }
        _ => Ok(datum.to_text()),
    }
}

/// Notes that the result depends on the exact value of every integer in `datum`, so their formulas no longer apply.
pub(crate) fn pin(datum: &Datum, ledger: &mut Ledger) {
    match datum {
        Datum::Int(value, Some(formula)) => {
            ledger.tests.push(Test {
                left: formula.clone(),
                relation: Operator::Equal,
                right: Arc::new(Formula::Number(*value)),
            });
        }
        Datum::List(list) => list.content.iter().for_each(|item| pin(&item.datum, ledger)),
        Datum::Map(record) => record.content.values().for_each(|field| pin(&field.item.datum, ledger)),
        _ => {}
    }
}

fn interpolate(parts: &[Term], span: Span, scope: &mut impl Scope) -> Result<Datum, Failed> {
    let mut text = Ok(Text::default());
    for part in parts {
        // A part after a fault is evaluated for its own faults, and is not spelt out.
        let datum = evaluate(part, scope);
        text = text.and_then(|text| {
            let (datum, ledger) = (datum?, scope.ledger());
            pin(&datum, ledger);
            let piece = datum.to_text();
            ledger.spend(datum.visit_bytes() + piece.len(), span)?;
            ledger.check(limits::VALUE_BYTES, text.len() + piece.len(), span)?;
            Ok(text + &piece)
        });
    }
    text.map(Datum::Str)
}

/// Builds a map from dotted keys. The last assignment wins, as everywhere.
fn record(entries: &[(&[Name], Item)], span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let mut groups = indexmap::IndexMap::<&Text, Vec<&(&[Name], Item)>>::new();
    for entry in entries {
        let group = groups.entry(&entry.0[0].text).or_default();
        if entry.0.len() == 1 || group.last().is_some_and(|last| last.0.len() == 1) {
            group.clear();
        }
        group.push(entry);
    }
    let mut fields = Record::default();
    for (key, group) in groups {
        let (keys, first) = group[0];
        let item = if keys.len() == 1 {
            first.clone()
        } else {
            let below: Vec<_> = group.iter().map(|(keys, item)| (&keys[1..], item.clone())).collect();
            Item::computed(record(&below, span, ledger)?, keys[0].span)
        };
        fields.insert(key.clone(), Field { key_span: keys[0].span, item });
    }
    Datum::map(fields, span, ledger)
}

fn field(owner: &Datum, key: &str, span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    if let Some(item) = owner.field(key, span, ledger)? {
        return Ok(item.datum);
    }
    let keys: Vec<&str> = match owner {
        Datum::Map(record) => record.content.keys().map(Text::as_str).collect(),
        Datum::Model(facts) | Datum::Hardware(facts) => {
            facts.stated.iter().chain(facts.built_in.into_iter().flatten()).map(|entry| entry.key.as_str()).collect()
        }
        _ => {
            return Err(ledger.fail(RuleId::Type.error(span, format!("{} has no fields, so no `{key}`", owner.kind()))));
        }
    };
    let fault = RuleId::UnsetValue.error(span, format!("there is no `{key}` in this value"));
    Err(ledger.fail(fault.suggest(suggest::nearest(key, keys))))
}

pub(crate) fn element(
    owner: &Datum,
    owner_span: Span,
    index: &Datum,
    span: Span,
    ledger: &mut Ledger,
) -> Result<Datum, Failed> {
    pin(index, ledger);
    match (owner, index) {
        (Datum::List(list), Datum::Int(at, _)) => {
            let found = usize::try_from(*at).ok().and_then(|at| list.content.get(at));
            found.map(|item| item.datum.clone()).ok_or_else(|| {
                let message = format!("there is no item {at} in a list of {}", list.content.len());
                ledger.fail(RuleId::Type.error(span, message).help("the first item is `[0]`"))
            })
        }
        (Datum::List(_), _) => Err(ledger.fail(mismatch("an integer", index, span))),
        (Datum::Map(_), _) => field(owner, &index.to_text(), span, ledger),
        _ => Err(ledger.fail(mismatch("a list or a map", owner, owner_span))),
    }
}
