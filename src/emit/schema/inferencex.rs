//! InferenceX's files as JSON Schema. The fields of both generations are valid.

use serde_json::{Map, Value as Json, json};

use super::joined;
use crate::inferencex::fields::{Field, Kind, Presence};

pub(super) fn schema(kind: &Kind) -> Json {
    match *kind {
        Kind::Any => json!({}),
        Kind::Text => json!({"type": "string", "minLength": 1}),
        Kind::Choice(choices) => json!({"enum": choices}),
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Int { min, strict: true } => json!({"type": "integer", "minimum": min}),
        Kind::Int { min, strict: false } => {
            json!({"type": ["integer", "string"], "minimum": min, "pattern": "^[0-9]+$"})
        }
        Kind::Fraction => json!({"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
        Kind::List { item, may_be_empty } => {
            json!({"type": "array", "minItems": u8::from(!may_be_empty), "items": schema(item)})
        }
        Kind::MapOf(item) => json!({"type": "object", "additionalProperties": schema(item)}),
        Kind::Record(groups) => record(groups),
        Kind::Switch { key, on, off } => json!({
            "type": "object",
            "if": {"required": [key], "properties": {key: {"const": true}}},
            "then": schema(on),
            "else": schema(off),
        }),
    }
}

fn record(groups: &[&[Field]]) -> Json {
    let fields = || groups.iter().copied().flatten();
    let properties: Map<_, _> = fields().map(|field| (field.name.to_owned(), property(field))).collect();
    let required = fields().filter(|field| field.presence == Presence::Required && field.only.is_none());
    let required: Vec<&str> = required.map(|field| field.name).collect();
    json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
}

fn property(field: &Field) -> Json {
    let mut schema = joined(json!({"description": field.description}), schema(&field.kind));
    if field.presence == Presence::Optional {
        for (keyword, null) in [("type", json!("null")), ("enum", Json::Null)] {
            match schema.get_mut(keyword) {
                Some(Json::Array(allowed)) => allowed.push(null),
                Some(only) => *only = Json::Array(vec![only.take(), null]),
                None => {}
            }
        }
    }
    schema
}
