//! Comparisons in a rule. A job's values come as people wrote them, so `"8"` is 8 and `"true"` is true.

use crate::base::value::{Entry, Text};
use crate::engine::Parallel;
use crate::expr::{Datum, Decimal, Facts};

/// Whether a value holds as a condition. `None` for a kind that is neither true nor false.
pub(super) fn truth(datum: &Datum) -> Option<bool> {
    Some(match datum {
        Datum::Null => false,
        Datum::Bool(value) => *value,
        Datum::Int(value, _) => *value != 0,
        Datum::Decimal(digits) => digits.bytes().any(|digit| (b'1'..=b'9').contains(&digit)),
        Datum::Str(text) => !["", "0", "false", "no", "n", "off"].iter().any(|no| text.eq_ignore_ascii_case(no)),
        Datum::List(list) => !list.content.is_empty(),
        Datum::Map(record) => !record.content.is_empty(),
        _ => return None,
    })
}

/// `None` for two of the language's own kinds that are never equal, since comparing those is a slip.
pub(super) fn equal(left: &Datum, right: &Datum) -> Option<bool> {
    use Datum::{Bool, Decimal as Fraction, Hardware, Int, List, Map, Model, Null, Speculative, Str};
    Some(match (left, right) {
        (Str(a), Str(b)) => a == b,
        (Int(a, _), Int(b, _)) => a == b,
        (Null, other) | (other, Null) => matches!(other, Null | Speculative(None)),
        (Bool(a), other) | (other, Bool(a)) => truth(other)? == *a,
        (Model(a), Model(b)) | (Hardware(a), Hardware(b)) => is_same_kind(a, b),
        (Datum::Parallel(a), Datum::Parallel(b)) => sizes(a) == sizes(b),
        (Speculative(a), Speculative(b)) => {
            a.as_ref().map(|it| (it.method, it.tokens)) == b.as_ref().map(|it| (it.method, it.tokens))
        }
        (List(a), List(b)) => {
            a.content.len() == b.content.len()
                && a.content.iter().zip(&b.content).all(|(a, b)| equal(&a.datum, &b.datum) == Some(true))
        }
        (Map(a), Map(b)) => {
            let is_in_b = |key, value| b.content.get(key).is_some_and(|b| equal(value, &b.item.datum) == Some(true));
            a.content.len() == b.content.len() && a.content.iter().all(|(key, a)| is_in_b(key, &a.item.datum))
        }
        (List(_) | Map(_), other) | (other, List(_) | Map(_)) => return truth(other).map(|_| false),
        (number @ (Int(..) | Fraction(_)), other) | (other, number @ (Int(..) | Fraction(_))) => {
            truth(other)?;
            let other = other.as_number().as_ref().and_then(Decimal::of);
            Decimal::of(number).zip(other).is_some_and(|(a, b)| a.compare(b).is_eq())
        }
        (Str(text), word) | (word, Str(text)) => *text == spelt(word),
        _ if left.kind() == right.kind() => left.to_text() == right.to_text(),
        _ => return None,
    })
}

/// Whether the job's model or hardware is the named one, or builds on it. The job's own has no spelling.
fn is_same_kind(a: &Facts, b: &Facts) -> bool {
    let (of_job, named) = if b.spelling.is_empty() { (b, a) } else { (a, b) };
    let has = |fact: &Entry| of_job.stated.get(&fact.key).is_some_and(|own| own.value == fact.node.value);
    let has_its_facts = named.stated.entry("aliases").map_or_else(|| named.stated.iter().all(has), has);
    of_job.base == named.base && (named.spelling == named.base || has_its_facts)
}

/// A value as a message shows it.
pub(super) fn spelt(datum: &Datum) -> Text {
    match datum {
        Datum::Model(facts) | Datum::Hardware(facts) if facts.spelling.is_empty() => facts.base.clone(),
        other => other.to_text(),
    }
}

fn sizes(parallel: &Parallel) -> [i64; 6] {
    let Parallel { tp, ep, dp, pp, dcp, dp_attention } = *parallel;
    let has_ranks = dp_attention == Some(true);
    let dp = dp.unwrap_or(if has_ranks { tp } else { 1 });
    [tp, ep.unwrap_or(1), dp, pp.unwrap_or(1), dcp.unwrap_or(1), has_ranks.into()]
}
