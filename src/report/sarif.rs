//! SARIF 2.1.0, for code scanning services.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{Region, full_text, severity_name};
use crate::base::diagnostic::{Diagnostic, Fix};
use crate::base::source::{Sources, Span, printable_json};
use crate::rules;

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn sarif(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let first: BTreeMap<&str, &Diagnostic> = diagnostics.iter().rev().map(|it| (it.rule.name(), it)).collect();
    let rules: Vec<Value> = first.into_values().map(rule).collect();
    let results: Vec<Value> = diagnostics.iter().map(|diagnostic| result(diagnostic, sources)).collect();
    printable_json(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "recipec", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    }))
}

/// A project's own rule is described by its first finding.
fn rule(finding: &Diagnostic) -> Value {
    let name = finding.rule.name();
    let Some(rule) = rules::named(name) else {
        let help = finding.help.as_ref().unwrap_or(&finding.message);
        return json!({"id": name, "shortDescription": {"text": finding.message}, "help": {"text": help}});
    };
    json!({
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.why},
        "help": {"text": rule.why, "markdown": rules::page(name)},
    })
}

fn result(diagnostic: &Diagnostic, sources: &Sources) -> Value {
    let location = |span| json!({"artifactLocation": artifact(span, sources), "region": region(span, sources)});
    let related = diagnostic
        .related
        .iter()
        .enumerate()
        .map(|(id, it)| json!({"id": id, "physicalLocation": location(it.span), "message": {"text": it.message}}));
    json!({
        "ruleId": diagnostic.rule.name(),
        "level": severity_name(diagnostic.severity),
        "message": {"text": full_text(diagnostic).join("\n")},
        "locations": [{"physicalLocation": location(diagnostic.span)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "fixes": diagnostic.fix.iter().filter_map(|it| fix(it, sources)).collect::<Vec<_>>(),
    })
}

fn fix(fix: &Fix, sources: &Sources) -> Option<Value> {
    let changes = fix.edits.chunk_by(|a, b| a.span.file == b.span.file).map(|edits| {
        let replacements = edits
            .iter()
            .map(|edit| json!({"deletedRegion": region(edit.span, sources), "insertedContent": {"text": edit.text}}));
        json!({"artifactLocation": artifact(edits[0].span, sources), "replacements": replacements.collect::<Vec<_>>()})
    });
    let changes: Vec<Value> = changes.collect();
    (!changes.is_empty()).then(|| json!({"description": {"text": fix.title}, "artifactChanges": changes}))
}

fn artifact(span: Span, sources: &Sources) -> Value {
    let path = &sources.file(span.file).path;
    let scheme = if path.is_absolute() { "file://" } else { "" };
    json!({"uri": format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_URI))})
}

fn region(span: Span, sources: &Sources) -> Value {
    let Region { line, column, end_line, end_column, .. } = Region::of(span, sources);
    json!({"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column})
}
