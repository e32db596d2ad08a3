//! Sends the findings of `check` to the editor, and offers their fixes.

use std::collections::BTreeMap;

use gen_lsp_types as lsp;
use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, PublishDiagnosticsParams, Uri};
use rayon::prelude::*;

use super::Answer;
use super::analysis::Analysis;
use super::workspace::{Document, Workspace};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::base::wording::abridged;

/// A fault in a shared profile may reach hundreds of jobs.
const MOST_JOBS_NAMED: usize = 4;

/// Remembers what the editor was last told about each file.
#[derive(Default)]
pub(super) struct Publisher {
    generation: u64,
    told: BTreeMap<String, PublishDiagnosticsParams>,
}

impl Publisher {
    /// The files whose version or diagnostics are new. A fault shows where `check` puts it, which may be in an import.
    pub(super) fn changes(&mut self, workspace: &Workspace) -> Vec<PublishDiagnosticsParams> {
        if std::mem::replace(&mut self.generation, workspace.generation()) == workspace.generation() {
            return Vec::new();
        }
        let empty =
            |uri: &Uri, version| PublishDiagnosticsParams { uri: uri.clone(), version, diagnostics: Vec::new() };
        let mut now: BTreeMap<_, _> =
            workspace.documents().map(|open| (open.uri.0.clone(), empty(&open.uri, Some(open.version)))).collect();
        for (uri, finding) in findings(workspace) {
            now.entry(uri.0.clone()).or_insert_with(|| empty(&uri, None)).diagnostics.push(finding.shown);
        }
        let cleared = self.told.values().filter(|old| !now.contains_key(&old.uri.0)).map(|old| empty(&old.uri, None));
        let changed = now.values().filter(|new| self.told.get(&new.uri.0) != Some(new)).cloned();
        let changes = cleared.chain(changed).collect();
        self.told = now;
        changes
    }
}

pub(super) fn code_actions(workspace: &Workspace, params: CodeActionParams) -> Answer<Vec<CodeAction>> {
    let is_wanted = |kind: &CodeActionKind| matches!(kind, CodeActionKind::QuickFix | CodeActionKind::Empty);
    if params.context.only.is_some_and(|kinds| !kinds.iter().any(is_wanted)) {
        return Ok(Vec::new());
    }
    // Whole lines count, since a terminal editor's cursor is seldom on the very word.
    let is_near =
        |range: lsp::Range| range.start.line <= params.range.end.line && params.range.start.line <= range.end.line;
    let here =
        findings(workspace).filter(|(uri, found)| *uri == params.text_document.uri && is_near(found.shown.range));
    let actions = here.filter_map(|(_, Finding { shown, fix })| {
        let (title, edit) = fix?;
        Some(CodeAction {
            title,
            kind: Some(CodeActionKind::QuickFix),
            diagnostics: Some(vec![shown]),
            is_preferred: Some(true),
            edit: Some(edit),
            ..CodeAction::default()
        })
    });
    Ok(actions.collect())
}

struct Finding {
    shown: lsp::Diagnostic,
    fix: Option<(String, lsp::WorkspaceEdit)>,
}

/// The findings of all open documents. Those in a file that several of them import come once.
fn findings(workspace: &Workspace) -> impl Iterator<Item = (Uri, Finding)> {
    let mut merged = indexmap::IndexMap::<_, Finding>::new();
    // An edit to a shared file makes every open importer stale at once.
    let documents: Vec<&Document> = workspace.documents().collect();
    let checked: Vec<&Analysis> = documents.into_par_iter().map(|document| document.analysis(workspace)).collect();
    for Analysis { sources, diagnostics, .. } in checked {
        for diagnostic in diagnostics {
            let lsp::Location { uri, range } = workspace.location(sources, diagnostic.span);
            let fix = diagnostic.fix.as_ref().map(|fix| (fix.title.clone(), workspace.edit(sources, &fix.edits)));
            let key = (uri, diagnostic.span.range(), diagnostic.rule, diagnostic.severity, &diagnostic.subject);
            let first = merged
                .entry(key)
                .or_insert_with(|| Finding { shown: show(diagnostic, range, sources, workspace), fix: fix.clone() });
            // A shared line may be edited only if that suits every job.
            first.fix.take_if(|first| Some(&*first) != fix.as_ref());
        }
    }
    merged.into_iter().map(|((uri, ..), finding)| (uri, finding))
}

fn show(diagnostic: &Diagnostic, range: lsp::Range, sources: &Sources, workspace: &Workspace) -> lsp::Diagnostic {
    let mut lines = vec![diagnostic.message.clone()];
    lines.extend(diagnostic.help.iter().map(|help| format!("help: {help}")));
    if !diagnostic.jobs.is_empty() {
        lines.push(format!("in {}", some_of(&diagnostic.jobs, MOST_JOBS_NAMED)));
    }
    let related = diagnostic.related.iter().map(|related| lsp::DiagnosticRelatedInformation {
        location: workspace.location(sources, related.span),
        message: related.message.clone(),
    });
    let severity =
        if diagnostic.is_error() { lsp::DiagnosticSeverity::Error } else { lsp::DiagnosticSeverity::Warning };
    lsp::Diagnostic {
        range,
        severity: Some(severity),
        code: Some(lsp::Code::String(diagnostic.rule.to_string())),
        source: Some("recipec".into()),
        message: lsp::Message::String(
            lines.iter().map(|line| crate::base::source::printable(line)).collect::<Vec<_>>().join("\n"),
        ),
        related_information: Some(related.collect()).filter(|related: &Vec<_>| !related.is_empty()),
        ..lsp::Diagnostic::default()
    }
}

/// The first few names, and how many are left. A single one that is left is named too.
pub(super) fn some_of(names: &[String], most: usize) -> String {
    abridged(names, if names.len() == most + 1 { names.len() } else { most }, ", ")
}
