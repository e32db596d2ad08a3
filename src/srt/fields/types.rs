//! The types of srt-slurm's fields, and the values that its loader converts to each.

use serde::Deserialize;
use smallvec::SmallVec;

use crate::base::value::Value;
use crate::srt::deployment::integer;

/// What a field takes, from a spelling such as `list<int> | str?`.
#[derive(Deserialize)]
#[serde(try_from = "&str")]
pub(crate) struct Types {
    alternatives: SmallVec<[Type; 2]>,
    pub(crate) nullable: bool,
}

#[derive(PartialEq)]
pub(crate) enum Type {
    Text,
    Int,
    Float,
    Bool,
    /// One of the field's choices.
    Choice,
    /// A map of the field's children.
    Section,
    Any,
    List(Box<Type>),
    /// A map with free keys.
    Map(Box<Type>),
}

impl TryFrom<&str> for Types {
    type Error = String;

    fn try_from(text: &str) -> Result<Self, String> {
        let alternatives = text.trim_end_matches('?').split(" | ").map(Type::parse).collect::<Option<_>>();
        Ok(Self {
            alternatives: alternatives.ok_or_else(|| format!("no type `{text}`"))?,
            nullable: text.ends_with('?'),
        })
    }
}

impl Types {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Type> {
        self.alternatives.iter()
    }

    /// Looks into lists and free maps, but not into sections.
    pub(crate) fn accept(&self, value: &Value, choices: &[&str]) -> bool {
        (self.nullable && value.is_null()) || self.iter().any(|kind| kind.accepts(value, choices))
    }

    /// Completes "must be".
    pub(crate) fn describe(&self, choices: &[&str]) -> String {
        self.iter().map(|kind| kind.describe(choices)).collect::<Vec<_>>().join(" or ")
    }
}

impl Type {
    fn parse(text: &str) -> Option<Type> {
        Some(match text {
            "str" => Self::Text,
            "int" => Self::Int,
            "float" => Self::Float,
            "bool" => Self::Bool,
            "enum" => Self::Choice,
            "section" => Self::Section,
            "any" => Self::Any,
            _ => match text.strip_suffix('>')?.split_once('<')? {
                ("list", item) => Self::List(Box::new(Self::parse(item)?)),
                ("map", item) => Self::Map(Box::new(Self::parse(item)?)),
                _ => return None,
            },
        })
    }

    pub(super) fn accepts(&self, value: &Value, choices: &[&str]) -> bool {
        match (self, value) {
            (Self::Any, _) | (Self::Text, Value::Str(_)) | (Self::Section, Value::Map(_)) => true,
            (Self::Int | Self::Float, Value::Str(text)) if !underscores_join_digits(text) => false,
            (Self::Int, _) => integer(value).is_some(),
            (Self::Float, Value::Str(text)) => text.trim().replace('_', "").parse().is_ok_and(f64::is_finite),
            (Self::Float, _) => value.as_f64().is_some_and(f64::is_finite),
            (Self::Bool, _) => boolean(value).is_some(),
            (Self::Choice, Value::Str(text)) => choices.contains(&text.as_str()),
            (Self::List(item), Value::List(items)) => items.iter().all(|node| item.accepts(node, choices)),
            (Self::Map(item), Value::Map(map)) => map.iter().all(|entry| item.accepts(&entry.node, choices)),
            _ => false,
        }
    }

    pub(crate) fn describe(&self, choices: &[&str]) -> String {
        match self {
            Self::Text => "text".into(),
            Self::Int => "an integer".into(),
            Self::Float => "a number".into(),
            Self::Bool => "true or false".into(),
            Self::Choice if choices.len() == 1 => format!("`{}`", choices[0]),
            Self::Choice => format!("one of `{}`", choices.join("`, `")),
            Self::Section | Self::Map(_) => "a map".into(),
            Self::Any => "any value".into(),
            Self::List(_) => "a list".into(),
        }
    }
}

/// Python reads `1_000` as a number, but not `_1` or `1__0`.
fn underscores_join_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

/// A boolean as srtctl's loader converts it.
pub(crate) fn boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(value) => Some(*value),
        Value::Str(text) => match text.as_str() {
            "1" | "t" | "T" | "y" | "Y" | "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
                Some(true)
            }
            "0" | "f" | "F" | "n" | "N" | "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
                Some(false)
            }
            _ => None,
        },
        _ => value.as_f64().filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0),
    }
}
