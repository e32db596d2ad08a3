//! The schema of srt-slurm files: it tells the kind of file and the layout, and hands over to that layout's fields.

use serde_json::{Value as Json, json};

use super::srt_fields::{Definitions, Strictness, required_keys};
use super::{flags, joined, reference};
use crate::catalog::EngineKind;
use crate::engine::RoleKind;
use crate::srt::{Schema, fields};

const VARIANT_KEYS: &str = "^(zip_)?override_";

pub(super) fn schema() -> Json {
    let mut definitions = Definitions::default();
    let [v1, v2] = [Schema::V1, Schema::V2].map(|schema| file(schema, &mut definitions));
    let mut definitions = definitions.finish();
    for engine in EngineKind::ALL {
        definitions[format!("{}-flags", engine.name())] = flags::of_engine(engine);
    }
    definitions["frontend-flags"] = flags::of_frontend();
    let states_schema = json!({"type": "object", "required": ["schema"]});
    json!({
        "type": "object",
        "properties": {
            "schema": {
                "description": "2 for the layout with `engine` and `roles`. Without it, the layout has `backend`.",
                "const": 2,
            },
            "base": {"description": "What the `override_NAME` and `zip_override_NAME` variants of this file share."},
            "sweep": {
                "description": "Parameters, each with a list of values. \
                                One job runs for each combination, with \"{name}\" filled in.",
                "type": "object",
                "additionalProperties": {"type": "array"},
            },
        },
        "if": {"anyOf": [states_schema, at("base", states_schema.clone())]},
        "then": v2,
        "else": v1,
        "definitions": definitions,
    })
}

fn file(schema: Schema, definitions: &mut Definitions) -> Json {
    let [exact, loose] = [Strictness::Exact, Strictness::Loose].map(|strictness| definitions.job(schema, strictness));
    let mut overrides = vec![json!({"properties": {"base": exact}, "patternProperties": {VARIANT_KEYS: loose}})];
    let mut job = vec![json!({"if": {"required": ["sweep"]}, "then": loose, "else": exact}), required(schema)];
    for engine in EngineKind::ALL.into_iter().filter(|_| schema == Schema::V2) {
        let args = json!({"properties": {"args": reference(&format!("{}-flags", engine.name()))}});
        let roles: serde_json::Map<_, _> =
            RoleKind::ALL.iter().map(|role| (role.name().to_owned(), args.clone())).collect();
        let flags = definitions
            .add(&format!("v2-roles-of-{}", engine.name()), json!({"properties": {"roles": {"properties": roles}}}));
        job.push(json!({"if": runs(engine), "then": flags}));
        overrides.push(json!({
            "if": at("base", runs(engine)),
            "then": {"properties": {"base": flags}, "patternProperties": {VARIANT_KEYS: flags}},
        }));
    }
    json!({"if": {"required": ["base"]}, "then": {"allOf": overrides}, "else": {"allOf": job}})
}

/// A schema-2 job with neither a model nor a benchmark to run is an InferenceX fragment, whose launcher adds them.
fn required(schema: Schema) -> Json {
    let complete = required_keys(fields::top(schema));
    if schema == Schema::V1 {
        return complete;
    }
    let has_any =
        |keys: &[&str]| json!({"anyOf": keys.iter().map(|key| json!({"required": [key]})).collect::<Vec<_>>()});
    let signs = [
        at("model", has_any(&["path", "container", "precision"])),
        at("benchmark", has_any(&["command"])),
        at("benchmark", at("type", json!({"not": {"const": "custom"}}))),
    ];
    json!({"if": {"anyOf": signs}, "then": complete, "else": {"required": ["name", "resources"]}})
}

fn runs(engine: EngineKind) -> Json {
    let name = json!({"const": engine.name()});
    let named = json!({"anyOf": [name, joined(json!({"type": "object"}), at("type", name.clone()))]});
    if engine == EngineKind::Sglang { json!({"properties": {"engine": named}}) } else { at("engine", named) }
}

/// Holds of a map that has `key` with such a value.
fn at(key: &str, value: Json) -> Json {
    json!({"required": [key], "properties": {key: value}})
}
