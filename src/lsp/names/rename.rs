//! Renames a declaration or a `let` in every file, or says why that would change what the recipes mean.

use gen_lsp_types::{Range, RenameParams, TextDocumentPositionParams, WorkspaceEdit};
use indexmap::IndexMap;

use super::{Index, Mention, Space, in_source};
use crate::base::source::{Edit, FileId, apply_edits};
use crate::engine::RoleKind;
use crate::expr::{ReadOnly, Setting};
use crate::lsp::Answer;
use crate::lsp::analysis;
use crate::lsp::position::EditorPositions;
use crate::lsp::workspace::{Language, Workspace};
use crate::project::Overlay;
use crate::syntax::spell;

const NOT_DECLARED: &str = "only a name that the source declares can be renamed";

/// The text that the editor offers for editing: the name without its quotes.
pub(in crate::lsp) fn prepare_rename(workspace: &Workspace, params: TextDocumentPositionParams) -> Answer<Range> {
    let (document, offset) = in_source(workspace, &params).ok_or(NOT_DECLARED)?;
    let index = Index::of_workspace(workspace, document);
    let span = renamed(&index, offset)?.0.span;
    let quote = usize::from(is_quoted(index.sources.text(span)));
    Ok(document.file().editor_range(span.range().start + quote..span.range().end - quote))
}

pub(in crate::lsp) fn rename(workspace: &Workspace, params: RenameParams) -> Answer<WorkspaceEdit> {
    let (document, offset) = in_source(workspace, &params.text_document_position_params).ok_or(NOT_DECLARED)?;
    let index = Index::of_workspace(workspace, document);
    let (old, mentions) = renamed(&index, offset)?;
    let name = params.new_name.trim();
    if old.name != name {
        check_name(&index, old, name)?;
    }
    let edit = |mention: &&Mention| {
        let quoted = is_quoted(index.sources.text(mention.span));
        Edit { span: mention.span, text: if quoted { spell::string(name) } else { spell::name(name).into() } }
    };
    let edits: Vec<Edit> = mentions.iter().map(edit).collect();
    check_result(workspace, &index, &edits)?;
    Ok(workspace.edit(&index.sources, &edits))
}

fn renamed(index: &Index, offset: usize) -> Answer<(&Mention, Vec<&Mention>)> {
    let mention = index.mention_at(offset).ok_or(NOT_DECLARED)?;
    let all = index.same_as(mention);
    if all.iter().any(|mention| mention.defines) { Ok((mention, all)) } else { Err(NOT_DECLARED.into()) }
}

fn is_quoted(spelling: &str) -> bool {
    spelling.starts_with(['"', '\''])
}

/// Refuses a name that would compile, but would merge with another or hide it.
fn check_name(index: &Index, old: &Mention, name: &str) -> Answer<()> {
    let is_read_as_a_word = |space| !matches!(space, Space::Layer | Space::Band | Space::Variant);
    if name.is_empty() || !spell::is_spellable(name) {
        return Err("this cannot be a name".into());
    }
    if is_read_as_a_word(old.space) {
        let is_literal = name.parse::<f64>().is_ok() && !name.starts_with(char::is_alphabetic);
        if spell::name(name) != name || is_literal {
            return Err(format!("`{name}` is not a word of letters, digits, `_` and inner hyphens"));
        }
        let is_taken =
            Setting::named(name).is_some() || ReadOnly::named(name).is_some() || RoleKind::named(name).is_some();
        if is_taken || spell::is_keyword(name) {
            return Err(format!("`{name}` already has a meaning in the language"));
        }
    }
    let shares_space = |space| space == old.space || is_read_as_a_word(space) && is_read_as_a_word(old.space);
    let mentions = index.same_as(old);
    let meets = |other: &Mention| {
        mentions.iter().any(|own| match (own.owner, other.owner, old.space) {
            (Some(a), Some(b), Space::Band | Space::Variant | Space::Variable) => index.meet(a, b),
            _ => own.span.file == other.span.file,
        })
    };
    match index.mentions.iter().find(|other| other.name == name && shares_space(other.space) && meets(other)) {
        Some(other) => Err(format!("`{name}` is already used at {}", index.sources.place(other.span))),
        None => Ok(()),
    }
}

/// Compiles before and after, which catches what no index can see, such as a parent whose name a loop computes.
fn check_result(workspace: &Workspace, index: &Index, edits: &[Edit]) -> Answer<()> {
    let mut by_file = IndexMap::<FileId, Vec<Edit>>::new();
    edits.iter().for_each(|edit| by_file.entry(edit.span.file).or_default().push(edit.clone()));
    let mut overlay = Overlay::new();
    for (file, edits) in &by_file {
        let file = index.sources.file(*file);
        overlay.extend(apply_edits(&file.text, edits).map(|text| (file.path.clone(), text.into())));
    }
    let (project, _) = analysis::open(&index.importers_of(by_file.keys().copied()), Language::Source, workspace);
    let new = project.inputs.check_edit(&overlay, workspace, &project.sources);
    match new.errors().next() {
        Some(error) => Err(format!("the new name would break {}: {}", new.sources.place(error.span), error.message)),
        None => Ok(()),
    }
}
