//! Spells values as source.

use super::sweep::Sweep;
use crate::base::limits;
use crate::base::value::{Node, Value};
use crate::syntax::spell;

/// Shorter runs read better item by item.
const SHORTEST_RANGE: usize = 5;
const SHORTEST_DOUBLING: usize = 4;
/// Up to here, the items take little more room than the pieces would.
const LONGEST_PLAIN_LIST: usize = 10;

/// The error says what source cannot hold. Placeholders of `sweep` become its loop variables.
pub(super) fn value(value: &Value, sweep: &Sweep) -> Result<String, String> {
    Ok(match value {
        Value::Null | Value::Bool(_) | Value::Int(_) => value.to_text().into(),
        Value::Decimal(digits) if is_decimal(digits) => digits.to_string(),
        Value::Decimal(digits) => {
            let plain = value.as_f64().map(|number| Value::from_f64(number).to_text());
            let limit = limits::DECIMAL_DIGITS.max;
            plain.filter(|plain| is_decimal(plain)).ok_or(format!("`{digits}` is no decimal of {limit} digits"))?.into()
        }
        Value::Str(text) | Value::Date(text) if !spell::is_spellable(text) => {
            return Err("a string in source cannot hold a carriage return or a NUL".into());
        }
        Value::Str(text) | Value::Date(text) => sweep.expression(text).unwrap_or_else(|| spell::string(text)),
        Value::List(items) => match items.iter().map(|item| item.as_int()).collect::<Option<Vec<i64>>>() {
            Some(numbers) => integers(&numbers),
            None => format!("[{}]", joined(items.iter().map(|item| self::value(item, sweep)))?),
        },
        Value::Map(map) if map.is_empty() => "{}".into(),
        Value::Map(map) => {
            let entries = map
                .iter()
                .map(|entry| Ok(format!("{} = {}", spell::key(&entry.key), self::value(&entry.node, sweep)?)));
            format!("{{ {} }}", joined(entries)?)
        }
    })
}

fn joined(items: impl Iterator<Item = Result<String, String>>) -> Result<String, String> {
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(", "))
}

/// A variable's value. It becomes text again, so what reads as a number or a boolean needs no quotes.
pub(super) fn variable(text: &str) -> Option<&str> {
    let is_integer = text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    (is_integer || matches!(text, "true" | "false") || is_decimal(text) && !text.starts_with('-')).then_some(text)
}

fn is_decimal(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix('-').unwrap_or(text).split_once('.').is_some_and(|(whole, fraction)| {
        is_digits(whole)
            && is_digits(fraction)
            && (whole == "0" || !whole.starts_with('0'))
            && whole.len() + fraction.len() <= limits::DECIMAL_DIGITS.max
    })
}

/// A list, with its long runs as `a..b` and `range(a, b, step)`.
pub(super) fn integers(numbers: &[i64]) -> String {
    let mut parts: Vec<String> = Vec::new();
    let mut loose: Vec<String> = Vec::new();
    let mut rest = numbers;
    let is_tame = numbers.iter().all(|number| (0..i64::from(i32::MAX)).contains(number));
    while let [first, others @ ..] = rest {
        let run = |follows: &dyn Fn(i64, i64) -> bool| {
            1 + rest.windows(2).take_while(|pair| is_tame && follows(pair[0], pair[1])).count()
        };
        let step = others.first().map_or(0, |second| second.saturating_sub(*first));
        let (even, doubling) = (run(&|a, b| step > 0 && b - a == step), run(&|a, b| a > 0 && b == 2 * a));
        let (length, part) = if even >= SHORTEST_RANGE {
            let step = if step == 1 { String::new() } else { format!(", {step}") };
            (even, format!("range({first}, {}{step})", rest[even - 1]))
        } else if doubling >= SHORTEST_DOUBLING || doubling == numbers.len() && doubling > 2 {
            // The last of a doubling run may be the start of an even one, as 8 is in 1, 2, 4, 8, 16, 24, 32.
            let length = doubling - shared_with_range(rest, doubling);
            let range = format!("{first}..{}", rest[length - 1]);
            match length {
                _ if length == numbers.len() => return range,
                SHORTEST_DOUBLING.. => (length, format!("({range})")),
                _ => (0, String::new()),
            }
        } else {
            (0, String::new())
        };
        if length == 0 {
            loose.push(first.to_string());
        } else {
            parts.extend((!loose.is_empty()).then(|| format!("[{}]", std::mem::take(&mut loose).join(", "))));
            parts.push(part);
        }
        rest = &rest[length.max(1)..];
    }
    if !loose.is_empty() || parts.is_empty() {
        parts.push(format!("[{}]", loose.join(", ")));
    }
    // A list in many pieces is no easier to read than its items.
    if parts.len() > 6 || parts.len() > 1 && numbers.len() <= LONGEST_PLAIN_LIST {
        return format!("[{}]", numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(", "));
    }
    parts.join(" + ")
}

/// How many of the last items of a doubling run start a long even one.
fn shared_with_range(numbers: &[i64], doubling: usize) -> usize {
    let starts_range = |shared: &usize| {
        let run = numbers[doubling - shared..].get(..SHORTEST_RANGE);
        run.is_some_and(|run| run[1] > run[0] && run.windows(2).all(|pair| pair[1] - pair[0] == run[1] - run[0]))
    };
    [2, 1].into_iter().find(starts_range).unwrap_or(0)
}

/// The map that a string of JSON holds, if writing that map gives the same JSON.
pub(super) fn json_map(node: &Node) -> Option<Node> {
    let text = node.as_str().filter(|text| text.trim_start().starts_with('{'))?;
    let parsed = Node::parse_json(text, node.span).ok()?;
    let is_exact =
        text.split_whitespace().flat_map(str::chars).eq(parsed.to_json().split_whitespace().flat_map(str::chars));
    (is_exact && !parsed.as_map()?.is_empty()).then_some(parsed)
}
