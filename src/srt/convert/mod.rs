//! Respells the fields that source states, in either layout's spelling, for the layout that is built.

mod spellings;
mod to_v1;
mod to_v2;

pub(crate) use spellings::other_spellings;
pub(super) use spellings::successor;

use super::fields::{self, Fields};
use super::layout::{RolePart, role_part};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::srt::{Deployment, Schema, Target};

/// Respells the `fields` of a deployment from source, which may mix both layouts, for its target.
///
/// `frontend.type` comes in with schema 2's meaning. The roles are already in the target's form. A field that the
/// target cannot express is an error at that field. Numbers and booleans in maps of text, such as `frontend.env`,
/// become text.
pub(crate) fn convert(deployment: &mut Deployment, diagnostics: &mut Vec<Diagnostic>) {
    let mut conversion = Conversion { deployment, diagnostics };
    conversion.refuse_role_parts();
    let (schema, other) = match conversion.deployment.target.schema {
        Schema::V1 => {
            to_v1::convert(&mut conversion);
            (Schema::V1, Schema::V2)
        }
        Schema::V2 => {
            to_v2::convert(&mut conversion);
            (Schema::V2, Schema::V1)
        }
    };
    let mut left = Vec::new();
    finish(conversion.fields(), fields::top(schema), Some(fields::top(other)), &mut left);
    left.into_iter().for_each(|(path, span)| conversion.unsupported(&path, span));
}

struct Conversion<'a> {
    deployment: &'a mut Deployment,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Conversion<'_> {
    fn fields(&mut self) -> &mut Map {
        &mut self.deployment.fields
    }

    fn target(&self) -> Target {
        self.deployment.target
    }

    fn get(&self, path: &[&str]) -> Option<&Node> {
        self.deployment.fields.get_at(path).filter(|node| !node.is_null())
    }

    /// Removes a field. A null says no more than leaving the field out, so it is not given back.
    fn take(&mut self, path: &[&str]) -> Option<Entry> {
        self.fields().remove_at(path).filter(|entry| !entry.node.is_null())
    }

    /// Sets a field, unless the target's own spelling has set it.
    fn put(&mut self, path: &[&str], entry: Entry) {
        let Some((key, sections)) = path.split_last() else { return };
        let section = sections.iter().fold(self.fields(), |map, key| map.section(key, entry.key_span));
        if section.get(key).is_none() {
            section.push(Entry { key: (*key).into(), ..entry });
        }
    }

    fn rename(&mut self, from: &[&str], to: &[&str]) {
        if let Some(entry) = self.take(from) {
            self.put(to, entry);
        }
    }

    /// Takes a field that should be a map. Anything else is reported, since it would leave the checked fields.
    fn take_map(&mut self, path: &[&str]) -> Option<(Span, Map)> {
        let entry = self.take(path)?;
        if entry.node.as_map().is_none() {
            self.wrong_type(&path.join("."), "a map", &entry.node);
        }
        Some((entry.key_span, entry.node.value.into_map()?))
    }

    fn take_switch(&mut self, path: &[&str]) -> Option<(Span, bool)> {
        let entry = self.take(path)?;
        let value = fields::boolean(&entry.node);
        if value.is_none() {
            self.wrong_type(&path.join("."), "true or false", &entry.node);
        }
        Some((entry.node.span, value?))
    }

    /// Takes a number above zero and gives it to `convert`.
    fn take_positive(&mut self, path: &[&str], convert: impl FnOnce(f64) -> Value) -> Option<Entry> {
        let mut entry = self.take(path)?;
        let number = entry.node.as_f64().or_else(|| entry.node.as_str()?.parse().ok());
        let Some(number) = number.filter(|number| number.is_finite() && *number > 0.0) else {
            self.wrong_type(&path.join("."), "a number above 0", &entry.node);
            return None;
        };
        entry.node = Node::derived(convert(number), entry.node.span);
        Some(entry)
    }

    fn wrong_type(&mut self, path: &str, expected: &str, node: &Node) {
        let message = format!("`{path}` must be {expected}, but it is {}", node.to_json());
        self.diagnostics.push(RuleId::WrongType.error(node.span, message).subject(path));
    }

    fn unsupported(&mut self, path: &str, span: Span) {
        let other = if self.target().schema == Schema::V1 { 2 } else { 1 };
        let help = format!("remove it, or set `srt-version = \"{other}\"` in this recipe");
        self.refuse(span, format!("srt-slurm {} has nothing like `{path}`", self.target()), &help);
    }

    fn refuse(&mut self, span: Span, message: String, help: &str) {
        self.diagnostics.push(RuleId::UnsupportedField.error(span, &message).subject(message).help(help));
    }

    /// Reports the keys that are left in a section whose known keys were taken.
    fn refuse_rest(&mut self, path: &[&str], section: Map) {
        let known = [Schema::V1, Schema::V2].map(|schema| fields::at(schema, path).map(|field| &field.children));
        for entry in section {
            let dotted = format!("{}.{}", path.join("."), entry.key);
            if known.iter().flatten().any(|fields| fields.named(&entry.key).is_some()) {
                self.unsupported(&dotted, entry.key_span);
            } else {
                let nearest = crate::base::suggest::nearest(
                    &entry.key,
                    known.into_iter().flatten().flat_map(|fields| fields.iter()).map(|field| field.name),
                );
                let message = format!("`{}` has no key `{}`", path.join("."), entry.key);
                self.diagnostics
                    .push(RuleId::UnknownKey.error(entry.key_span, message).subject(dotted).suggest(nearest));
            }
        }
    }

    /// Counts, flags and variables come from their own settings, or rules and scripts would not see them.
    ///
    /// A null, an empty map and whatever else leaves a role without workers do nothing. They are kept in the
    /// target's spelling, as an imported file had them.
    fn refuse_role_parts(&mut self) {
        let mut found = Vec::new();
        for (name, schema) in [("resources", Schema::V1), ("backend", Schema::V1), ("roles", Schema::V2)] {
            let Some(section) = self.deployment.fields.get(name).and_then(|node| node.as_map()) else { continue };
            section.walk(&[name], &mut |path, entry| {
                if path != ["resources", "gpu_type"]
                    && path != ["resources", "gpus_per_node"]
                    && let Some((role, part, [])) = role_part(path)
                {
                    let asks_for_gpus =
                        matches!(part, RolePart::Nodes | RolePart::Workers) && entry.node.as_int() != Some(0);
                    let is_idle = entry.node.is_null()
                        || entry.node.as_map().is_some_and(Map::is_empty)
                        || (self.deployment.role(role).is_none() && !asks_for_gpus);
                    if !is_idle || schema != self.deployment.target.schema {
                        let path: Vec<String> = path.iter().map(|key| (*key).to_owned()).collect();
                        found.push((path, part, (!is_idle).then_some(entry.key_span)));
                    }
                }
            });
        }
        for (path, part, stated) in found {
            self.fields().remove_at(&path);
            let setting = match part {
                RolePart::Nodes => "nodes",
                RolePart::Workers => "topology",
                RolePart::Gpus => "gpus",
                RolePart::Env => "env",
                RolePart::Flags => "flags",
            };
            if let Some(span) = stated {
                let message = format!("`srt` cannot set `{}`", path.join("."));
                let mut refusal = RuleId::UnsupportedField.error(span, &message).subject(message);
                refusal.is_about_source = true;
                self.diagnostics.push(refusal.help(format!("use the setting `{setting}`")));
            }
        }
    }
}

/// Turns scalars in maps of text into text, and lists the fields that only the `other` layout has.
/// Those stay, so that a recipe for a fork that has them can allow the finding and lose nothing.
fn finish(section: &mut Map, known: &Fields, other: Option<&Fields>, left: &mut Vec<(String, Span)>) {
    let first_left = left.len();
    let mut foreign = Vec::new();
    for (key, node) in section.iter_mut() {
        let in_other = || other?.named(key);
        let Some(field) = known.named(key) else {
            foreign.extend(in_other().map(|field| field.name));
            continue;
        };
        let sections = match &mut node.value {
            Value::Map(map) if field.is_text_map() => {
                map.nodes_mut().for_each(make_text);
                continue;
            }
            _ if field.children.is_empty() => continue,
            Value::List(items) => items.as_mut_slice(),
            _ => std::slice::from_mut(node),
        };
        let before = left.len();
        for map in sections.iter_mut().filter_map(|node| node.value.as_map_mut()) {
            finish(map, &field.children, in_other().map(|field| &field.children), left);
        }
        left[before..].iter_mut().for_each(|(path, _)| *path = format!("{key}.{path}"));
    }
    if foreign.is_empty() {
        return;
    }
    let entries = foreign.into_iter().filter_map(|name| section.entry(name));
    left.splice(first_left..first_left, entries.map(|entry| (entry.key.to_string(), entry.key_span)));
}

fn make_text(node: &mut Node) {
    if matches!(node.value, Value::Bool(_) | Value::Int(_) | Value::Decimal(_) | Value::Map(_) | Value::List(_)) {
        node.value = Value::Str(node.to_text());
    }
}

/// An entry for a value that the field at `span` stands for.
fn derived(value: impl Into<Value>, span: Span) -> Entry {
    Entry::new("", Node::derived(value, span))
}
