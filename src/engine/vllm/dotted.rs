//! Keys such as `attention-config.backend`, which vLLM's parser joins into the JSON of one flag.
//!
//! srtctl does not know them. It writes a dash for each underscore, also after the dot, where vLLM keeps the spelling,
//! and it writes a boolean or a list as it would for a plain flag.

use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::{EngineKind, FlagCatalog};
use crate::engine::{Findings, Origin, Stated, Worker, dashed};

/// Whether srtctl would pass a dotted key on as something else than it says.
fn is_mangled(entry: &Entry) -> bool {
    let Some((_, inner)) = entry.key.split_once('.') else { return false };
    !entry.node.is_null() && (inner.contains('_') || matches!(entry.node.value, Value::Bool(_) | Value::List(_)))
}

/// Joins the dotted keys of each flag that srtctl would mangle, as vLLM would. They replace the flag's own value.
pub(super) fn join(flags: &mut Map) {
    let flag_of = |entry: &Entry| dashed(entry.key.split('.').next().unwrap_or_default());
    let mut mangled: Vec<_> = flags.iter().filter(|entry| is_mangled(entry)).map(flag_of).collect();
    // Nothing says that an unknown flag takes JSON, and it has a finding of its own.
    mangled.retain(|flag| FlagCatalog::of(EngineKind::Vllm).flags.get(flag).is_some());
    if mangled.is_empty() {
        return;
    }
    let mut joined = Map::default();
    for entry in flags.iter() {
        let flag = flag_of(entry);
        if !mangled.contains(&flag) {
            joined.insert(entry.clone());
        } else if let Some((_, inner)) = entry.key.split_once('.').filter(|_| !entry.node.is_null()) {
            let path: Vec<&str> = [flag.as_str()].into_iter().chain(inner.trim_end_matches('+').split('.')).collect();
            joined.set_at(&path, parsed(&entry.node, inner.ends_with('+')));
        }
    }
    *flags = joined;
}

/// The parser reads a value as JSON if it can, and as a list with commas after a key that ends in `+`.
fn parsed(node: &Node, is_list: bool) -> Node {
    let Some(text) = node.as_str() else { return node.clone() };
    if is_list {
        return Node::new(Value::List(text.split(',').map(|item| Node::new(item, node.span)).collect()), node.span);
    }
    Node::parse_json(text, node.span).unwrap_or_else(|_| node.clone())
}

pub(super) fn check_spelling(worker: &Worker, found: &mut Findings) {
    if worker.setup.origin == Origin::Source {
        return;
    }
    for Stated { entry, flag: known, .. } in worker.flags.iter().filter(|stated| is_mangled(stated.entry)) {
        let Some((flag, inner)) = entry.key.split_once('.') else { continue };
        // A key that the flag does not have has its own finding.
        let keys = known.and_then(|known| worker.engine.catalog().inner(known));
        if keys.is_some_and(|keys| keys.get(inner.split(['.', '+']).next().unwrap_or(inner)).is_none()) {
            continue;
        }
        let (severity, message) = match entry.node.value {
            Value::Bool(false) => (Warning, format!("srtctl leaves `{}` out when it is false", entry.key)),
            _ if inner.contains('_') => (
                Error,
                format!("srtctl would pass `{}` as `{}`, which vLLM does not know", entry.key, dashed(&entry.key)),
            ),
            _ => (Error, format!("srtctl would not pass the value of `{}` as the one word that vLLM needs", entry.key)),
        };
        let mut json = Map::default();
        let path: Vec<&str> = inner.trim_end_matches('+').split('.').collect();
        json.set_at(&path, parsed(&entry.node, inner.ends_with('+')));
        let help = format!("write it as JSON: `{}: '{}'`", dashed(flag), Value::Map(json).to_json());
        found.push(found.start(severity, entry.key_span, message).help(help));
    }
}

pub(super) fn check_overridden(worker: &Worker, found: &mut Findings) {
    let mut reported = Vec::new();
    for dotted in worker.flags.iter().filter(|stated| stated.inner.is_some() && stated.is_passed()) {
        let Some(flag) = dotted.flag.filter(|flag| !reported.contains(&flag.name)) else { continue };
        reported.push(flag.name);
        if let Some(whole) = worker.flags.get(flag.name) {
            let message = format!("vLLM drops all of `{}` in favour of `{}`", whole.key, dotted.entry.key);
            found.report(Warning, [whole, dotted.entry], message, "put every key into the JSON");
        }
    }
}
