//! How a zip variant comes to differ from what its file says, on srtctl's way through a second YAML library.

use super::fields::{self, Type};
use super::layout::{RolePart, role_part};
use super::python;
use super::read::{engine_of, is_fragment, schema_of};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::value::{Entry, Map, Node, Value};
use crate::srt::Schema;
use crate::yaml;

/// Gives `job` the values that really run, and reports those that the author will not expect.
pub(super) fn apply(base: &Map, item: &Map, group: &Entry, job: &mut Map, diagnostics: &mut Vec<Diagnostic>) {
    let schema = schema_of(job);
    item.walk(&[], &mut |path, entry| {
        if let Some(kept) = entry.node.is_null().then(|| job.get_at(path)).flatten().filter(|kept| !kept.is_null()) {
            let message = format!("null does not remove `{}` in a zip group, so the base's value stays", entry.key);
            let fault = RuleId::ZipNull.warning(entry.node.span, message).related(kept.span, "this value runs");
            diagnostics.push(fault.help("take the key out of `base`, or use an `override_` variant"));
        }
    });
    base.walk(&[], &mut |path, entry| {
        let is_lost = || job.get_at(path).is_none() && item.get_at(path).is_none();
        if entry.node.is_null() && is_lost() && differs_from_absent(path, job, schema) {
            let message = format!("zip variants lose the null of `{}` and get its default instead", entry.key);
            let fault = RuleId::ZipNull.warning(entry.key_span, message).related(group.key_span, "in this group");
            diagnostics.push(fault.help("use `override_` variants, which keep it"));
        }
    });
    // InferenceX's launcher writes a fragment's variant out itself, with its quotes.
    if schema == Schema::V1 || !is_fragment(job) {
        Retyping { schema, group, path: Vec::new(), diagnostics }.section(job);
    }
}

fn differs_from_absent(path: &[&str], job: &Map, schema: Schema) -> bool {
    match role_part(path) {
        Some((_, RolePart::Flags, [_, ..])) => {
            engine_of(job, schema).is_some_and(|kind| !crate::engine::of(kind).takes_command_line())
        }
        _ => fields::at(schema, path).is_some_and(|field| !field.default.is_null()),
    }
}

/// The values of a zip variant are written as YAML 1.2 and read again as YAML 1.1.
struct Retyping<'a> {
    schema: Schema,
    group: &'a Entry,
    path: Vec<crate::base::value::Text>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Retyping<'_> {
    fn section(&mut self, map: &mut Map) {
        for (key, node) in map.iter_mut() {
            self.path.push(key.clone());
            self.node(node);
            self.path.pop();
        }
    }

    fn node(&mut self, node: &mut Node) {
        match &mut node.value {
            Value::Map(map) => self.section(map),
            Value::List(items) => items.iter_mut().for_each(|item| self.node(item)),
            Value::Decimal(_) => {
                let digits = python::text(node);
                if digits.contains('e') && !digits.contains('.') {
                    *node = Node::derived(digits.as_str(), node.span);
                }
            }
            // Both versions read `true` and most numbers alike, so those keep their quotes.
            Value::Str(text) if !text.eq_ignore_ascii_case("true") && !text.eq_ignore_ascii_case("false") => {
                match yaml::resolve_plain(text, node.span) {
                    Ok(value @ Value::Bool(_)) => self.lose_quotes(node, value),
                    Ok(value @ (Value::Int(_) | Value::Decimal(_))) if text.contains(':') => {
                        self.lose_quotes(node, value)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn lose_quotes(&mut self, node: &mut Node, value: Value) {
        let field = (1..=self.path.len()).rev().find_map(|length| fields::at(self.schema, &self.path[..length]));
        let takes = |wanted: &Type| {
            let is_wanted = |kind: &Type| kind == wanted || matches!(kind, Type::Map(item) if **item == *wanted);
            field.is_some_and(|field| field.types.iter().any(is_wanted))
        };
        if takes(&Type::Bool) {
            return;
        }
        let is_number = value.as_bool().is_none() && (takes(&Type::Int) || takes(&Type::Float));
        let severity = if takes(&Type::Any) || is_number { Severity::Warning } else { Severity::Error };
        let outcome = if severity == Severity::Error { ", which the loader refuses here" } else { "" };
        let message =
            format!("in zip variants {} loses its quotes and becomes {}{outcome}", node.to_json(), value.to_text());
        let help = if value.as_bool().is_some() {
            "spell it another way, such as \"1\" or \"true\", or use `override_` variants"
        } else {
            "start it with a zero, as in \"04:00:00\", or use `override_` variants"
        };
        let fault = RuleId::ZipQuotes.finding(severity, node.span, message);
        self.diagnostics.push(fault.related(self.group.key_span, "in this group").help(help));
        // A refused value stays text, or the field check would advise the quotes that it has.
        if severity == Severity::Warning {
            *node = Node::derived(value, node.span);
        }
    }
}
