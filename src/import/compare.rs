//! Tells whether a built job is the job that was imported.

use super::describe::refusal;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text, Value};
use crate::engine;
use crate::srt::deployment::key;
use crate::srt::{self, Deployment, Schema, normal};

/// Gives warnings for what came back as srtctl needs it and not as it was, or else the first real difference.
pub(super) fn compare(
    original: &Deployment,
    built: &Deployment,
    is_swept: bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut comparison = Comparison { is_swept, path: Vec::new(), repairs: Vec::new() };
    comparison.maps(&normal::document(original), &normal::document(built), original.span)?;
    let reads_json = original.engine.is_some_and(|kind| engine::of(kind).takes_command_line());
    for entry in original.roles.iter().flat_map(|role| &role.flags) {
        if reads_json && entry.node.as_map().is_some() {
            comparison.repairs.push(repair(entry.key_span, &entry.key, "JSON"));
        }
    }
    // A sweep turns each of its values into text.
    let counts = original.roles.iter().flat_map(|role| [&role.nodes, &role.workers, &role.gpus]).flatten();
    for count in counts.filter(|count| !is_swept && count.node.as_int().is_none()) {
        if let Some(number) = srt::deployment::integer(&count.node) {
            let message = format!("{} will be built as the integer {number}, as srtctl reads it", count.node.to_json());
            comparison.repairs.push(RuleId::Import.warning(count.node.span, message));
        }
    }
    let per_node = original.get(key::GPUS_PER_NODE);
    if original.target.schema == Schema::V2 && !per_node.is_set() {
        let message =
            format!("the cluster decides {per_node} here, but source states it, as {}", built.gpus_per_node());
        let help = "if the cluster has another number, correct `gpus-per-node`, `gpus` and `nodes` in the source";
        comparison.repairs.push(RuleId::Import.warning(per_node.span, message).help(help));
    }
    Ok(comparison.repairs)
}

fn repair(span: Span, path: &str, form: &str) -> Diagnostic {
    RuleId::Import.warning(span, format!("`{path}` will be built as {form}, since it cannot work as it is"))
}

struct Comparison {
    is_swept: bool,
    path: Vec<Text>,
    repairs: Vec<Diagnostic>,
}

impl Comparison {
    /// `span` is the place of `original`.
    fn maps(&mut self, original: &Map, built: &Map, span: Span) -> Result<(), Diagnostic> {
        let added = built.iter().filter(|entry| original.get(&entry.key).is_none());
        for key in original.iter().chain(added).map(|entry| &entry.key) {
            self.path.push(key.clone());
            match (original.entry(key), built.get(key)) {
                (Some(was), Some(now)) => self.values(&was.node, now, was.key_span)?,
                (was, now) => {
                    let span = was.map_or(span, |was| was.key_span);
                    return Err(self.difference(was.map(|was| &was.node), now, span));
                }
            }
            self.path.pop();
        }
        Ok(())
    }

    fn values(&mut self, original: &Node, built: &Node, span: Span) -> Result<(), Diagnostic> {
        match (&original.value, &built.value) {
            (was, now) if was == now => Ok(()),
            (Value::Map(was), Value::Map(now)) => self.maps(was, now, span),
            (Value::List(was), Value::List(now)) if was.len() == now.len() => {
                was.iter().zip(now).try_for_each(|(was, now)| self.values(was, now, span))
            }
            // A sweep turns each of its values into text.
            (Value::Str(was), now) if self.is_swept && *was == now.to_text() => Ok(()),
            (was, Value::Str(now)) if was.to_text() == now => {
                self.repairs.push(repair(original.span, &self.path.join("."), "text"));
                Ok(())
            }
            // The normal form of the text `8` is the list of its one concurrency.
            (was @ Value::Int(_), Value::List(now))
                if self.path == ["benchmark", "concurrencies"] && matches!(&now[..], [only] if only.value == *was) =>
            {
                self.repairs.push(repair(original.span, &self.path.join("."), "text"));
                Ok(())
            }
            _ => Err(self.difference(Some(original), Some(built), span)),
        }
    }

    fn difference(&self, original: Option<&Node>, built: Option<&Node>, span: Span) -> Diagnostic {
        let shown = |node: &Node| {
            let json = node.to_json();
            if json.len() > 80 { node.kind().to_owned() } else { json }
        };
        let path = self.path.join(".");
        let cause = match (original.map(shown), built.map(shown)) {
            (Some(was), Some(now)) => format!("`{path}` is {was}, but source would build {now}"),
            (None, Some(now)) => format!("it has no `{path}`, and source always writes one, here {now}"),
            _ => format!("source has no way to write this `{path}`"),
        };
        let help = if original.is_some() { "change or remove it in the YAML" } else { "state it in the YAML" };
        refusal(span, &cause).help(help)
    }
}
