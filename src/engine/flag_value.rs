//! The value that a flag has once the engine has parsed its command line, for rules that are written as source.

use std::borrow::Cow;

use super::flags::find;
use super::{Syntax, Worker, dashed};
use crate::base::source::Span;
use crate::base::value::{Entry, Node, Text, Value};
use crate::catalog::{Flag, FlagKind, Window};

pub(crate) struct FlagValue<'w> {
    /// The key that states it.
    pub(crate) entry: Option<&'w Entry>,
    /// Null if it is unset and has no default. `None` if its default is not known.
    pub(crate) value: Option<Cow<'w, Value>>,
}

impl Worker {
    /// A flag in any spelling, or a key inside it. `window` holds the releases whose defaults apply.
    pub(crate) fn flag_value(&self, name: &str, inside: &[Text], window: Window) -> FlagValue<'_> {
        let (catalog, syntax) = (self.engine.catalog(), self.engine.syntax());
        let (top, is_negated) = find(syntax, &catalog.flags, name).map_or((None, false), |(it, no)| (Some(it), no));
        let flag = inside.iter().fold(top, |flag, key| catalog.inner(flag?)?.get(key));
        let mut found = match self.stated_flag(top, name, inside) {
            Some((entry, value)) => FlagValue { entry: Some(entry), value: Some(typed(value, flag, window)) },
            None => FlagValue { entry: None, value: default(flag, window).map(Cow::Owned) },
        };
        if let (true, Some(is_on)) = (is_negated, found.value.as_deref().and_then(Value::as_bool)) {
            found.value = Some(Cow::Owned(Value::Bool(!is_on)));
        }
        found
    }

    /// The key that states a flag, or a key inside it.
    pub(crate) fn flag_entry(&self, name: &str, inside: &[Text]) -> Option<&Entry> {
        let flag = find(self.engine.syntax(), &self.engine.catalog().flags, name).map(|(flag, _)| flag);
        self.stated_flag(flag, name, inside).map(|(entry, _)| entry)
    }

    fn stated_flag(&self, flag: Option<&Flag>, name: &str, inside: &[Text]) -> Option<(&Entry, &Value)> {
        let written = self.flags.as_written();
        let entry = match flag {
            // A config file passes `false` on, as a command line does not.
            _ if self.engine.syntax() == Syntax::ConfigFile => {
                let top = written.entry(name)?;
                if inside.is_empty() { top } else { top.node.as_map()?.entry_at(inside)? }
            }
            Some(flag) if inside.is_empty() => {
                let stated = self.flags.deciding_key(flag)?;
                let is_json = matches!(flag.kind, FlagKind::Json | FlagKind::MapOrPath) || flag.holds_json;
                let value = match is_json.then(|| stated.json()) {
                    _ if stated.negated => &Value::Bool(false),
                    Some(Ok(parsed)) => parsed,
                    _ => &stated.entry.node,
                };
                return Some((stated.entry, value));
            }
            Some(flag) => self.flags.inside(flag.name, inside)?,
            None => {
                let name = dashed(name);
                let top = written.iter().find(|entry| entry.key.len() == name.len() && dashed(&entry.key) == name)?;
                let is_passed = top.node.as_bool() != Some(false);
                if inside.is_empty() {
                    Some(top).filter(|_| is_passed)?
                } else {
                    top.node.as_map()?.entry_at(inside)?
                }
            }
        };
        (!entry.node.is_null()).then_some((entry, &entry.node.value))
    }
}

/// What the engine's parser makes of a stated value.
fn typed<'w>(value: &'w Value, flag: Option<&Flag>, window: Window) -> Cow<'w, Value> {
    let parsed = match (flag.map(|flag| flag.kind_in(window)), value) {
        (Some(FlagKind::Int | FlagKind::Float), Value::Str(_)) => super::number(value),
        (Some(FlagKind::SizeInt), Value::Str(text)) => size(text).map(Value::Int),
        (Some(FlagKind::List), Value::Int(_) | Value::Str(_)) => {
            Some(Value::List(vec![Node::new(value.clone(), Span::default())]))
        }
        _ => None,
    };
    parsed.map_or(Cow::Borrowed(value), Cow::Owned)
}

/// `8k` is 8,000, and `8K` or `8Ki` is 8,192.
fn size(text: &str) -> Option<i64> {
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let factor: i64 = match suffix {
        "" => 1,
        "k" => 1000,
        "m" => 1_000_000,
        "K" | "Ki" => 1 << 10,
        "M" | "Mi" => 1 << 20,
        _ => return None,
    };
    digits.trim().parse::<i64>().ok()?.checked_mul(factor)
}

fn default(flag: Option<&Flag>, window: Window) -> Option<Value> {
    match flag {
        None => Some(Value::Null),
        Some(flag) if flag.life.meets(window) => {
            if flag.kind == FlagKind::Bool && flag.is_on_by_default(window) {
                return Some(Value::Bool(true));
            }
            Some(Node::from_serde(flag.default_in(window)?, Span::default()).value)
        }
        Some(flag) => Some(if flag.kind == FlagKind::Bool { Value::Bool(false) } else { Value::Null }),
    }
}
