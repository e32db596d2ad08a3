//! The types that PyYAML gives to scalars, by the rules of YAML 1.1.

use granit_parser::Tag;

use super::error::fault;
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Value;

const TAG_PREFIX: &str = "tag:yaml.org,2002:";

pub(super) fn resolve(text: &str, plain: bool, tag: Option<&Tag>, span: Span) -> Result<Value, Diagnostic> {
    let Some(tag) = tag else { return if plain { resolve_plain(text, span) } else { Ok(text.into()) } };
    if tag.original() == "!" {
        return resolve_plain(text, span);
    }
    let value = match tag.suffix_in_namespace(TAG_PREFIX).as_deref() {
        Some("str" | "binary") => Some(text.into()),
        Some("null") => Some(Value::Null),
        Some("bool") => boolean(&text.to_lowercase()).map(Value::Bool),
        Some("int") => integer(text, span).transpose()?,
        Some("float") => float(text).or_else(|| text.replace('_', "").parse().ok().map(decimal)),
        Some("timestamp") => date(text, span).transpose()?,
        _ => return Err(unknown_tag(tag, span)),
    };
    value.ok_or_else(|| fault(span, format!("this text does not suit its tag `{}`", tag.original())))
}

pub(super) fn check_collection_tag(tag: Option<&Tag>, known: &[&str], span: Span) -> Result<(), Diagnostic> {
    let is_known = |tag: &Tag| tag.suffix_in_namespace(TAG_PREFIX).is_some_and(|name| known.contains(&&*name));
    match tag {
        Some(tag) if tag.original() != "!" && !is_known(tag) => Err(unknown_tag(tag, span)),
        _ => Ok(()),
    }
}

fn unknown_tag(tag: &Tag, span: Span) -> Diagnostic {
    fault(span, format!("the loader has no type `{}` for this value", tag.original()))
        .help("remove the tag, or put text that starts with `!` in quotes")
}

/// The value of a scalar that is written without quotes.
pub(crate) fn resolve_plain(text: &str, span: Span) -> Result<Value, Diagnostic> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "=" | "<<" => Err(fault(span, format!("`{text}` alone is a YAML sign, not text")).help("put it in quotes")),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => integer(text, span)
            .or_else(|| float(text).map(Ok))
            .or_else(|| date(text, span))
            .unwrap_or_else(|| Ok(text.into())),
        _ => Ok(boolean(text).map_or_else(|| text.into(), Value::Bool)),
    }
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn all_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

/// A number with optional parts in base 60, such as `4:00:00`.
fn is_sexagesimal(text: &str) -> bool {
    let mut parts = text.split(':');
    parts.next().is_some_and(|first| first.starts_with(|c: char| c.is_ascii_digit()) && all_digits(first, 10))
        && parts.all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn integer(text: &str, span: Span) -> Option<Result<Value, Diagnostic>> {
    let (negative, body) = split_sign(text);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x', _, ..] => (16, &body[2..]),
        [b'0', b'b', _, ..] => (2, &body[2..]),
        [b'0', ..] => (8, body),
        _ => (10, body),
    };
    if !if radix == 10 { is_sexagesimal(digits) } else { all_digits(digits, radix) } {
        return None;
    }
    if digits.bytes().all(|byte| byte == b'_') {
        return Some(Err(fault(span, "this number has no digits").help("put it in quotes")));
    }
    let part = |part: &str| {
        let mut digits = part.chars().filter_map(|c| c.to_digit(radix));
        digits.try_fold(0_i128, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()))
    };
    let size = digits.split(':').try_fold(0_i128, |sum, text| sum.checked_mul(60)?.checked_add(part(text)?));
    let number = size.and_then(|size| i64::try_from(if negative { -size } else { size }).ok());
    Some(
        number
            .map(Value::Int)
            .ok_or_else(|| limits::INTEGER_BITS.exceeded(span).help("if it is text, put it in quotes")),
    )
}

fn float(text: &str) -> Option<Value> {
    let (negative, body) = split_sign(text);
    let signed = body.len() != text.len();
    let (whole, rest) = body.split_once('.')?;
    match rest {
        "inf" | "Inf" | "INF" if whole.is_empty() => {
            return Some(decimal(if negative { -f64::INFINITY } else { f64::INFINITY }));
        }
        "nan" | "NaN" | "NAN" if whole.is_empty() && !signed => return Some(decimal(f64::NAN)),
        _ => {}
    }
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let exponent_fits = match exponent.as_bytes() {
        [] => true,
        [_, b'+' | b'-', digits @ ..] => {
            !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) && !whole.contains(':')
        }
        _ => false,
    };
    let whole_fits = if whole.is_empty() {
        !signed && fraction.starts_with(|c: char| c.is_ascii_digit())
    } else {
        is_sexagesimal(whole)
    };
    if !(whole_fits && exponent_fits && all_digits(fraction, 10)) {
        return None;
    }
    // The digits stay as they are if JSON and the recipe language can spell them so.
    let padded = whole.len() > 1 && whole.starts_with('0');
    if !(whole.is_empty() || fraction.is_empty() || padded || text.starts_with('+') || text.contains(['_', ':'])) {
        return Some(Value::Decimal(text.into()));
    }
    let size =
        body.replace('_', "").split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Some(decimal(if negative { -size } else { size }))
}

fn decimal(number: f64) -> Value {
    match number {
        f64::INFINITY => Value::Decimal(".inf".into()),
        f64::NEG_INFINITY => Value::Decimal("-.inf".into()),
        _ if number.is_nan() => Value::Decimal(".nan".into()),
        _ => Value::from_f64(number),
    }
}

/// `2026-01-31`, or a date with a time of day and perhaps a zone.
fn date(text: &str, span: Span) -> Option<Result<Value, Diagnostic>> {
    let mut rest = Digits(text);
    let (year, month, day) = (rest.number("", 4, 4)?, rest.number("-", 1, 2)?, rest.number("-", 1, 2)?);
    let mut time_exists = true;
    if rest.0.is_empty() {
        (text.len() == 10).then_some(())?;
    } else {
        let blanks = [' ', '\t'];
        rest.0 = rest
            .0
            .strip_prefix(['T', 't'])
            .or_else(|| Some(rest.0.strip_prefix(blanks)?.trim_start_matches(blanks)))?;
        let (hour, minute, second) = (rest.number("", 1, 2)?, rest.number(":", 2, 2)?, rest.number(":", 2, 2)?);
        time_exists = hour < 24 && minute < 60 && second < 60;
        let zone =
            rest.0.strip_prefix('.').map_or(rest.0, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        rest.0 = zone.trim_start_matches(blanks);
        if !zone.is_empty() && rest.0 != "Z" {
            rest.0 = rest.0.strip_prefix(['+', '-'])?;
            time_exists &= rest.number("", 1, 2)? < 24;
            if !rest.0.is_empty() {
                rest.number(":", 2, 2).filter(|_| rest.0.is_empty())?;
            }
        }
    }
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + u32::from(leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    Some(if year > 0 && (1..=days).contains(&day) && time_exists {
        Ok(Value::Date(text.into()))
    } else {
        Err(fault(span, "this is read as a date, and there is no such date").help("if it is text, put it in quotes"))
    })
}

struct Digits<'a>(&'a str);

impl Digits<'_> {
    /// Takes `mark` and then from `fewest` to `most` digits.
    fn number(&mut self, mark: &str, fewest: usize, most: usize) -> Option<u32> {
        let text = self.0.strip_prefix(mark)?;
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        (fewest..=most).contains(&digits.len()).then(|| digits.parse().ok())?
    }
}
