//! JSON Schemas (draft-07) for editors, made from the definitions that the checker uses.

mod flags;
mod inferencex;
mod srt_fields;
mod srt_files;

use serde_json::{Value as Json, json};

use crate::base::value::joined;
use crate::inferencex::fields::{CHANGELOG, MASTER};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Kind {
    /// A recipe of either layout: plain, override, sweep or fragment
    SrtSlurm,
    /// A master config, such as nvidia-master.yaml
    InferencexMaster,
    /// perf-changelog.yaml
    InferencexChangelog,
    /// recipec.toml
    Config,
}

/// The text of a schema's file. `config` gives the schema of `recipec.toml`, which is defined with the project.
pub(crate) fn text(kind: Kind, config: fn() -> Json) -> String {
    let (title, body) = match kind {
        Kind::SrtSlurm => ("srt-slurm recipe", srt_files::schema()),
        Kind::InferencexMaster => ("InferenceX master config", inferencex::schema(&MASTER)),
        Kind::InferencexChangelog => ("InferenceX changelog", inferencex::schema(&CHANGELOG)),
        Kind::Config => ("recipec.toml", config()),
    };
    let mut schema = joined(json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": title}), body);
    schema["title"] = title.into();
    let mut text = String::new();
    write(&schema, 0, &mut text);
    text + "\n"
}

fn reference(name: &str) -> Json {
    json!({"$ref": format!("#/definitions/{name}")})
}

/// Puts each field and flag on one line, so that a change to one is one line of a diff.
fn write(json: &Json, depth: usize, text: &mut String) {
    fn has_parts(json: &Json) -> bool {
        match json {
            Json::Object(keys) => keys.iter().any(|(key, inner)| key == "properties" || has_parts(inner)),
            Json::Array(items) => items.iter().any(has_parts),
            _ => false,
        }
    }
    let is_table = |keys: &serde_json::Map<String, Json>| keys.len() > 1 && keys.values().all(Json::is_object);
    let (brackets, parts): (_, Vec<_>) = match json {
        Json::Object(keys) if has_parts(json) || is_table(keys) => {
            (['{', '}'], keys.iter().map(|(key, inner)| (Some(key), inner)).collect())
        }
        Json::Array(items) if has_parts(json) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        _ => return text.push_str(&json.to_string()),
    };
    text.push(brackets[0]);
    for (at, (key, inner)) in parts.into_iter().enumerate() {
        *text += if at == 0 { "\n" } else { ",\n" };
        *text += &"  ".repeat(depth + 1);
        if let Some(key) = key {
            *text += &format!("{}: ", Json::from(key.as_str()));
        }
        write(inner, depth + 1, text);
    }
    *text += &format!("\n{}{}", "  ".repeat(depth), brackets[1]);
}
