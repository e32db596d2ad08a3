//! Definitions, references and rename. They need only syntax trees, so they work in files that do not compile.

mod collect;
mod index;
mod rename;

pub(super) use index::{Index, Mention, Space, touches};
pub(super) use rename::{prepare_rename, rename};

use gen_lsp_types::{Location, ReferenceParams, TextDocumentPositionParams};

use super::Answer;
use super::workspace::{Document, Language, Workspace};
use crate::base::source::Span;

/// A band, a variant or a body's `let` may have several definitions, one in each layer.
pub(super) fn definition(workspace: &Workspace, params: TextDocumentPositionParams) -> Answer<Vec<Location>> {
    let Some((document, offset)) = in_source(workspace, &params) else { return Ok(Vec::new()) };
    let find = |index: Index| -> Option<Vec<Location>> {
        let spans = match index.import_at(offset) {
            Some(file) => vec![Span::new(file, 0..0)],
            None => index.same_as(index.mention_at(offset)?).iter().filter(|it| it.defines).map(|it| it.span).collect(),
        };
        Some(spans.into_iter().map(|span| workspace.location(&index.sources, span)).collect())
    };
    Ok(match find(Index::of_file(workspace, document)) {
        // A profile may read a `let` that only the recipes in other files define.
        Some(found) if found.is_empty() => find(Index::of_workspace(workspace, document)).unwrap_or_default(),
        found => found.unwrap_or_default(),
    })
}

pub(super) fn references(workspace: &Workspace, params: ReferenceParams) -> Answer<Vec<Location>> {
    let Some((document, offset)) = in_source(workspace, &params.text_document_position_params) else {
        return Ok(Vec::new());
    };
    let index = Index::of_workspace(workspace, document);
    let mentions = index.mention_at(offset).map(|mention| index.same_as(mention)).unwrap_or_default();
    let wanted = mentions.into_iter().filter(|mention| params.context.include_declaration || !mention.defines);
    Ok(wanted.map(|mention| workspace.location(&index.sources, mention.span)).collect())
}

fn in_source<'w>(workspace: &'w Workspace, params: &TextDocumentPositionParams) -> Option<(&'w Document, usize)> {
    workspace.locate(params).filter(|(document, _)| document.language == Language::Source)
}
