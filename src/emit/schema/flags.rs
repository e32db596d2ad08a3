//! Engine flags for completion and hover. They refuse nothing, since a nightly image may have any flag and value.

use serde_json::{Map, Value as Json, json};

use crate::catalog::{DynamoCatalog, EngineKind, Flag, FlagCatalog, FlagKind, Window};
use crate::engine;

pub(super) fn of_engine(kind: EngineKind) -> Json {
    let engine = engine::of(kind);
    let catalog = engine.catalog();
    if !engine.takes_command_line() {
        return listed(catalog.flags.iter(Window::ANY), Some(catalog));
    }
    let of_dynamo = DynamoCatalog::get().worker(kind).into_iter().flat_map(|flags| flags.iter(Window::ANY));
    listed(catalog.flags.iter(Window::ANY).chain(of_dynamo), None)
}

pub(super) fn of_frontend() -> Json {
    listed(DynamoCatalog::get().frontend().into_iter().flat_map(|flags| flags.iter(Window::ANY)), None)
}

/// `sections` is given where a flag's value is a map of more flags, and not JSON text.
fn listed<'a>(flags: impl Iterator<Item = &'a Flag>, sections: Option<&FlagCatalog>) -> Json {
    let mut properties = Map::new();
    for flag in flags {
        let inner = sections.and_then(|catalog| catalog.inner(flag));
        let mut schema = inner.map_or_else(|| json!({}), |inner| listed(inner.iter(Window::ANY), sections));
        schema["description"] = flag.describe().into();
        let values = examples(flag);
        if !values.is_empty() {
            schema["examples"] = values.into();
        }
        for spelling in flag.spellings() {
            properties.entry(spelling).or_insert_with(|| schema.clone());
            if flag.negatable {
                let negation = json!({"description": format!("Turns `{spelling}` off."), "examples": [true]});
                properties.entry(format!("no-{spelling}")).or_insert(negation);
            }
        }
    }
    json!({"properties": properties})
}

fn examples(flag: &Flag) -> Vec<Json> {
    let typed = |value: String| match flag.kind {
        FlagKind::Int | FlagKind::Float => serde_json::from_str(&value).unwrap_or(Json::String(value)),
        _ => Json::String(value),
    };
    match flag.kind {
        FlagKind::Bool => vec![true.into(), false.into()],
        _ => flag.values(Window::ANY).into_iter().map(typed).collect(),
    }
}
