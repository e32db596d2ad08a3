//! Values to and from JSON, the form in which engines take nested flags.

use super::{Entry, Node, Value};
use crate::base::limits;
use crate::base::source::Span;

impl Value {
    /// JSON on one line. Decimals keep their digits.
    pub(crate) fn to_json(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Decimal(digits) => digits.to_string(),
            Self::List(items) => format!("[{}]", items.iter().map(|item| item.to_json()).collect::<Vec<_>>().join(",")),
            Self::Map(map) => {
                let entries = map.iter().map(|entry| format!("{}:{}", quoted(&entry.key), entry.node.to_json()));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
            }
            scalar => scalar.to_serde().to_string(),
        }
    }

    /// For the `--format json` outputs. A decimal that JSON cannot hold becomes null.
    pub(crate) fn to_serde(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(value) => (*value).into(),
            Self::Decimal(_) => self.as_f64().into(),
            Self::Str(text) | Self::Date(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(|item| item.to_serde()).collect(),
            Self::Map(map) => map.iter().map(|entry| (entry.key.as_str(), entry.node.to_serde())).collect(),
        }
    }

    /// A finite number as a decimal with a dot and no exponent, which JSON and PyYAML both read as a float.
    pub(crate) fn from_f64(number: f64) -> Value {
        let digits = number.to_string();
        Value::Decimal(if digits.contains('.') { digits } else { digits + ".0" }.into())
    }
}

impl Node {
    /// Parses JSON held in a string. Every part gets the string's span. The error says why it is not JSON.
    pub(crate) fn parse_json(text: &str, span: Span) -> Result<Node, String> {
        let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, text.bytes());
        while let Some(byte) = bytes.next() {
            match (byte, is_quoted) {
                (b'"', _) => is_quoted = !is_quoted,
                (b'\\', true) => _ = bytes.next(),
                (b'[' | b'{', false) => depth += 1,
                (b']' | b'}', false) => depth = depth.saturating_sub(1),
                _ => {}
            }
            limits::NESTING.check(depth, span).map_err(|fault| fault.message.clone())?;
        }
        Ok(Node::from_serde(&serde_json::from_str(text).map_err(|error| error.to_string())?, span))
    }

    pub(crate) fn from_serde(json: &serde_json::Value, span: Span) -> Node {
        let value = match json {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::Bool(value) => Value::Bool(*value),
            serde_json::Value::Number(number) => {
                number.as_i64().map_or_else(|| Value::from_f64(number.as_f64().unwrap_or_default()), Value::Int)
            }
            serde_json::Value::String(text) => Value::Str(text.into()),
            serde_json::Value::Array(items) => {
                Value::List(items.iter().map(|item| Node::from_serde(item, span)).collect())
            }
            serde_json::Value::Object(map) => {
                Value::Map(map.iter().map(|(key, item)| Entry::new(key, Node::from_serde(item, span))).collect())
            }
        };
        Node::derived(value, span)
    }
}

/// One JSON object with the fields of both.
pub(crate) fn joined(mut first: serde_json::Value, second: serde_json::Value) -> serde_json::Value {
    if let (Some(first), serde_json::Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
