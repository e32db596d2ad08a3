//! Values as Python prints them, which is how srtctl puts them into names and placeholders.

use crate::base::value::Value;

/// Python's `str`.
pub(super) fn text(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Decimal(_) => float(value.as_f64().unwrap_or_default()),
        Value::Int(_) | Value::Str(_) | Value::Date(_) => value.to_text().into(),
        Value::List(items) => format!("[{}]", joined(items.iter().map(|item| literal(item)).collect())),
        Value::Map(map) => {
            let entries = map.iter().map(|entry| format!("{}: {}", quoted(&entry.key), literal(&entry.node)));
            format!("{{{}}}", joined(entries.collect()))
        }
    }
}

fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| text(value), quoted)
}

fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t");
    if text.contains('\'') && !text.contains('"') {
        format!("\"{escaped}\"")
    } else {
        format!("'{}'", escaped.replace('\'', "\\'"))
    }
}

/// Rust and Python turn to an exponent at the same sizes, but Python gives it a sign and two digits.
fn float(number: f64) -> String {
    let digits = format!("{number:?}").to_lowercase();
    match digits.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => digits,
    }
}
