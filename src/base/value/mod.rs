//! The ordered tree of values, each with its place. YAML is read into it and source is evaluated into it.

mod formula;
mod json;

mod map;

use std::sync::Arc;

pub(crate) use formula::{Arithmetic, Formula};
pub(crate) use json::joined;

pub(crate) use map::{Entry, Map};

use crate::base::source::Span;

pub(crate) type Text = compact_str::CompactString;

/// Equality ignores spans, the order of keys and how a decimal is spelt.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// The digits as written, in a form that PyYAML reads as a float. Writers copy them unchanged.
    Decimal(Text),
    Str(Text),
    /// An unquoted YAML date or time, which srtctl refuses where it wants text.
    Date(Text),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) value: Value,
    pub(crate) span: Span,
    /// Reached through an alias, a zip list, a placeholder or an expression, so its text may not be edited.
    pub(crate) indirect: bool,
    /// How an integer follows from `conc` and `dram`. It stays when the integer becomes a variable's text.
    pub(crate) formula: Option<Arc<Formula>>,
}

impl Node {
    #[inline]
    pub(crate) fn new(value: impl Into<Value>, span: Span) -> Self {
        Self { value: value.into(), span, indirect: false, formula: None }
    }

    /// A value that `span` stands for but does not spell.
    pub(crate) fn derived(value: impl Into<Value>, span: Span) -> Self {
        Self { indirect: true, ..Self::new(value, span) }
    }

    /// Marks this value and all below it as not editable.
    pub(crate) fn mark_indirect(&mut self) {
        self.indirect = true;
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(Node::mark_indirect),
            Value::Map(map) => map.nodes_mut().for_each(Node::mark_indirect),
            _ => {}
        }
    }
}

impl std::ops::Deref for Node {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Value {
    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// An integer or a decimal.
    pub(crate) fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            // YAML spells infinity `.inf` and NaN `.nan`.
            Self::Decimal(digits) => digits.parse().or_else(|_| digits.replacen('.', "", 1).parse()).ok(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub(crate) fn as_list(&self) -> Option<&[Node]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    #[inline]
    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn into_map(self) -> Option<Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// How many lists and maps deep the value is.
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(|item| item.depth()).max().unwrap_or(0),
            Self::Map(map) => 1 + map.iter().map(|entry| entry.node.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// The bytes of all its keys and texts, and `each` more for itself and every value below it.
    pub(crate) fn size(&self, each: usize) -> usize {
        each + match self {
            Self::Str(text) | Self::Decimal(text) | Self::Date(text) => text.len(),
            Self::List(items) => items.iter().map(|item| item.size(each)).sum(),
            Self::Map(map) => map.size(each),
            _ => 0,
        }
    }

    /// The kind of value with its article, for messages.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Decimal(_) => "a decimal",
            Self::Str(_) => "text",
            Self::Date(_) => "a date",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// Text as it is, a scalar as source spells it, and a list or map as JSON.
    pub(crate) fn to_text(&self) -> Text {
        match self {
            Self::Str(text) | Self::Date(text) | Self::Decimal(text) => text.clone(),
            Self::Int(value) => compact_str::ToCompactString::to_compact_string(value),
            other => other.to_json().into(),
        }
    }

    /// Equality in which the order of keys and the digits of a decimal count too.
    pub(crate) fn is_spelt_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Decimal(a), Self::Decimal(b)) => a == b,
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_spelt_as(b)),
            (Self::Map(a), Self::Map(b)) => a.is_spelt_as(b),
            _ => self == other,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Decimal(a), Self::Decimal(b)) => a == b || self.as_f64() == other.as_f64(),
            (Self::Str(a), Self::Str(b)) | (Self::Date(a), Self::Date(b)) => a == b,
            (Self::List(a), Self::List(b)) => a.iter().map(|node| &node.value).eq(b.iter().map(|node| &node.value)),
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

macro_rules! into_value {
    ($($from:ty => $variant:ident),*) => {
        $(impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

into_value!(bool => Bool, i64 => Int, &str => Str, Text => Str, Vec<Node> => List, Map => Map);
