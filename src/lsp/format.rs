//! Formats source as `recipec fmt` does.

use gen_lsp_types::{DocumentFormattingParams, TextEdit};

use super::Answer;
use super::workspace::Workspace;
use crate::base::line_diff;
use crate::lsp::position::EditorPositions;
use crate::syntax;

/// Leaves YAML alone, and text with a syntax error too: saving half-typed text should raise no alarm.
pub(super) fn format(workspace: &Workspace, params: DocumentFormattingParams) -> Answer<Option<Vec<TextEdit>>> {
    let Some(document) = workspace.source_document(&params.text_document.uri) else { return Ok(None) };
    let file = document.file();
    let Ok(formatted) = syntax::format(file) else { return Ok(None) };

    // Only the lines that change are replaced, so that the cursor and marks elsewhere stay where they are.
    let mut lines: Vec<&str> = formatted.split_inclusive('\n').collect();
    lines.push("");
    let start_of = |line: usize| file.line_range(line + 1).start;
    let edits = line_diff::changes(&file.lines(), &lines).into_iter().map(|[old, new]| TextEdit {
        range: file.editor_range(start_of(old.start)..start_of(old.end)),
        new_text: lines[new].concat(),
    });
    Ok(Some(edits.collect()))
}
