//! Flags as the words of a command line.

use compact_str::format_compact;

use super::{Flags, Word};
use crate::base::value::{Map, Node, Value};
use crate::catalog::{DynamoCatalog, EngineKind};

pub(super) fn option(name: &'static str, value: Word) -> Vec<Word> {
    vec![Word::Literal(name.into()), value]
}

/// The rows that tell a server its name and where to listen.
pub(super) fn address(flags: &Flags) -> [Vec<Word>; 3] {
    let name = flags.get("served-model-name").and_then(|entry| row("--served-model-name", &entry.node));
    [
        name.unwrap_or_else(|| option("--served-model-name", Word::ServedName)),
        option("--host", Word::Literal("0.0.0.0".into())),
        option("--port", Word::Port),
    ]
}

/// A row for each flag, but for those in `supplied` and those that only a Dynamo worker takes.
pub(super) fn rows(engine: EngineKind, map: &Map, supplied: &[&str]) -> Vec<Vec<Word>> {
    let flags = Flags::new(engine, map);
    let wanted = flags.iter().filter_map(|stated| {
        let key = &stated.entry.key;
        // The keys inside a flag keep their underscores.
        let (name, inner) = key.split_at(key.len() - stated.inner.map_or(0, |inner| inner.len() + 1));
        let name = super::of(engine).syntax().spell(name);
        let is_dynamos = || DynamoCatalog::get().worker(engine).is_some_and(|known| known.get(&name).is_some());
        let left_out = match stated.flag {
            Some(flag) => supplied.contains(&flag.name),
            None => supplied.contains(&name.as_str()) || is_dynamos(),
        };
        let option = format_compact!("--{name}{inner}");
        match (&stated.entry.node.value, stated.inner) {
            _ if left_out => None,
            (Value::Bool(_) | Value::List(_), Some(_)) => {
                Some(vec![Word::Literal(option), Word::Value(stated.entry.node.clone())])
            }
            _ => row(&option, &stated.entry.node),
        }
    });
    wanted.collect()
}

/// An option with its values. `false` and null give none.
pub(super) fn row(option: &str, node: &Node) -> Option<Vec<Word>> {
    let values = match &node.value {
        Value::Null | Value::Bool(false) => return None,
        Value::Bool(true) => &[],
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    Some([Word::Literal(option.into())].into_iter().chain(values.iter().cloned().map(Word::Value)).collect())
}
