//! srt-slurm's fields as JSON Schema. A value is valid in every spelling that the loader converts.

use serde_json::{Map, Value as Json, json};

use super::{joined, reference};
use crate::catalog::Hardware;
use crate::srt::fields::{self, Field, Suggestions, Type};
use crate::srt::{RolePart, Schema, role_part};

const INTEGER: &str = r"\s*[+-]?[0-9][0-9_]*\s*";
const NUMBER: &str = r"\s*[+-]?[0-9_]*\.?[0-9_]+\.?([eE][+-]?[0-9]+)?\s*";
const BOOLEAN: &str = "[01tTyYfFnN]|[Tt]rue|TRUE|[Yy]es|YES|[Oo]n|ON|[Ff]alse|FALSE|[Nn]o|NO|[Oo]ff|OFF";
const PLACEHOLDER: &str = r".*\{.+\}.*";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    Exact,
    /// For variants and sweeps: any value may also be null, a list to zip or a placeholder.
    Loose,
}

/// The sections, each named for the first place that has it.
#[derive(Default)]
pub(super) struct Definitions {
    named: Map<String, Json>,
    prefix: String,
    path: Vec<&'static str>,
}

impl Definitions {
    /// A reference to the schema of one job, with no key required.
    pub(super) fn job(&mut self, schema: Schema, strictness: Strictness) -> Json {
        self.prefix =
            format!("v{}-{}", schema as u8 + 1, if strictness == Strictness::Exact { "job" } else { "variant" });
        let mut job = joined(json!({"type": "object"}), self.section(fields::top(schema), strictness));
        job["properties"][if strictness == Strictness::Exact { "lock" } else { "sweep" }] = json!({});
        self.add(&self.prefix.clone(), job)
    }

    pub(super) fn add(&mut self, name: &str, schema: Json) -> Json {
        match self.named.iter().find(|(_, earlier)| **earlier == schema) {
            Some((name, _)) => reference(name),
            None => {
                self.named.insert(name.to_owned(), schema);
                reference(name)
            }
        }
    }

    pub(super) fn finish(self) -> Json {
        self.named.into()
    }

    fn section(&mut self, fields: &'static [Field], strictness: Strictness) -> Json {
        let mut properties = Map::new();
        for field in fields {
            // Where engines differ on a field, the first definition is the widest.
            if !properties.contains_key(field.name) {
                self.path.push(field.name);
                properties.insert(field.name.into(), self.field(field, strictness));
                self.path.pop();
            }
        }
        json!({"properties": properties, "additionalProperties": false})
    }

    fn field(&mut self, field: &'static Field, strictness: Strictness) -> Json {
        let kinds: Vec<&Type> = field.types.iter().collect();
        let value = self.value(field, &kinds, field.types.nullable, strictness);
        let mut schema = joined(json!({"description": field.describe()}), value);
        let examples: Vec<&str> = match field.suggests {
            Some(Suggestions::Hardware) => Hardware::names().collect(),
            _ => field.choices.clone(),
        };
        if !examples.is_empty() && schema.get("enum").is_none() {
            schema["examples"] = examples.into();
        }
        // In schema 2 the flags depend on another field, so the file's schema adds them.
        let flags = match role_part(&self.path) {
            Some((_, RolePart::Flags, [])) => self.path[1].strip_suffix("_config"),
            _ => (field.suggests == Some(Suggestions::FrontendFlags)).then_some("frontend"),
        };
        if let Some(owner) = flags {
            schema["allOf"] = json!([reference(&format!("{owner}-flags"))]);
        }
        schema
    }

    /// Each keyword binds only its own JSON type, so one schema holds all alternatives, and its errors stay short.
    fn value(&mut self, field: &'static Field, kinds: &[&Type], nullable: bool, strictness: Strictness) -> Json {
        let loose = strictness == Strictness::Loose;
        match kinds {
            [Type::Any] => return json!({}),
            [Type::Choice] if !nullable && !loose => return json!({"enum": field.choices}),
            _ => {}
        }
        let mut schema = json!({"type": []});
        let mut types = indexmap::IndexSet::<&str>::new();
        let mut patterns = Vec::new();
        for kind in kinds {
            let (names, pattern): (&[&str], _) = match kind {
                Type::Text | Type::Any => (&["string"], None),
                Type::Int => (&["number", "string"], Some(INTEGER.to_owned())),
                Type::Float => (&["number", "string"], Some(NUMBER.to_owned())),
                Type::Bool => (&["boolean", "integer", "string"], Some(BOOLEAN.to_owned())),
                Type::Choice => (&["string"], Some(field.choices.join("|"))),
                Type::Section | Type::Map(_) => (&["object"], None),
                Type::List(_) => (&["array"], None),
            };
            types.extend(names);
            patterns.extend(pattern);
            schema = joined(schema, self.keywords(field, kind, strictness));
        }
        if loose && !kinds.iter().all(|kind| matches!(kind, Type::Section | Type::Map(_))) {
            let zipped = self.value(field, kinds, true, Strictness::Exact);
            schema["items"] = schema.get("items").map_or(zipped.clone(), |item| json!({"anyOf": [item, zipped]}));
            types.insert("string");
            patterns.push(PLACEHOLDER.to_owned());
        }
        types.extend(loose.then_some("array"));
        types.extend((nullable || loose).then_some("null"));
        if !patterns.is_empty() && !kinds.contains(&&Type::Text) {
            schema["pattern"] = format!("^({})$", patterns.join("|")).into();
            let expected: Vec<String> = kinds.iter().map(|kind| kind.describe(&field.choices)).collect();
            schema["patternErrorMessage"] = format!("Expected {}.", expected.join(" or ")).into();
        }
        schema["type"] = if types.len() == 1 { json!(types[0]) } else { json!(types) };
        schema
    }

    fn keywords(&mut self, field: &'static Field, kind: &Type, strictness: Strictness) -> Json {
        match kind {
            Type::Bool => json!({"minimum": 0, "maximum": 1}),
            Type::Section => {
                let section = self.section(&field.children, strictness);
                json!({"allOf": [self.add(&format!("{}.{}", self.prefix, self.path.join(".")), section)]})
            }
            Type::Map(item) if **item != Type::Any => {
                json!({"additionalProperties": self.value(field, &[item], false, strictness)})
            }
            // A variant replaces a list whole, so each section in it is complete.
            Type::List(item) if **item == Type::Section => {
                json!({"items": joined(self.value(field, &[item], false, strictness), required_keys(&field.children))})
            }
            Type::List(item) => json!({"items": self.value(field, &[item], false, strictness)}),
            _ => json!({}),
        }
    }
}

/// Demands the required keys of a section, and of the sections that it has.
pub(super) fn required_keys(fields: &[Field]) -> Json {
    let mut schema = json!({});
    let required: Vec<&str> = fields.iter().filter(|field| field.required).map(|field| field.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    for field in fields {
        let below = required_keys(&field.children);
        if below != json!({}) {
            schema["properties"][field.name] = below;
        }
    }
    schema
}
