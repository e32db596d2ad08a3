//! Formats source as `recipec fmt` does.

use gen_lsp_types::{DocumentFormattingParams, TextEdit};

use super::Answer;
use super::workspace::Workspace;
use crate::base::source::diff_lines;
use crate::lsp::position::EditorPositions;
use crate::syntax;

/// Leaves YAML alone, and text with a syntax error too: saving half-typed text should raise no alarm.
pub(super) fn format(workspace: &Workspace, params: DocumentFormattingParams) -> Answer<Option<Vec<TextEdit>>> {
    let Some(document) = workspace.source_document(&params.text_document.uri) else { return Ok(None) };
    let file = document.file();
    let Ok(formatted) = syntax::format(file) else { return Ok(None) };

    // Only the lines that change are replaced, so that the cursor and marks elsewhere stay where they are.
    let diff = diff_lines(&file.text, &formatted);
    let changes = diff.ops().iter().filter(|change| change.tag() != similar::DiffTag::Equal);
    let start_of = |line: usize| file.line_range(line + 1).start;
    let edits = changes.map(|change| TextEdit {
        range: file.editor_range(start_of(change.old_range().start)..start_of(change.old_range().end)),
        new_text: change.new_range().filter_map(|line| diff.new_slice(line)).collect(),
    });
    Ok(Some(edits.collect()))
}
