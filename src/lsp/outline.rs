//! The symbols of one document: declarations and `let` in source, and sections in YAML.

use gen_lsp_types::{DocumentSymbol, DocumentSymbolParams, SymbolKind};

use super::Answer;
use super::workspace::{Language, Workspace};
use crate::base::source::{SourceFile, Span};
use crate::base::value::Map;
use crate::lsp::position::EditorPositions;
use crate::syntax::ast::{DeclarationKind, Statement, StatementKind};
use crate::{srt, syntax, yaml};

pub(super) fn symbols(workspace: &Workspace, params: DocumentSymbolParams) -> Answer<Vec<DocumentSymbol>> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(Vec::new()) };
    let file = document.file();
    Ok(match document.language {
        Language::Source => declarations(file, &syntax::parse(file, &mut Vec::new()).statements),
        Language::Yaml if srt::deployment::resembles_recipe(&file.text) => {
            let root = yaml::read(file).map(|document| document.root).unwrap_or_default();
            root.as_map().map_or_else(Vec::new, |map| sections(file, map, root.span))
        }
        Language::Yaml => Vec::new(),
    })
}

fn declarations(file: &SourceFile, statements: &[Statement]) -> Vec<DocumentSymbol> {
    let mut found = Vec::new();
    for statement in statements {
        match &statement.kind {
            StatementKind::Declaration(declaration) => {
                let kind = match declaration.kind {
                    DeclarationKind::Model | DeclarationKind::Hardware => SymbolKind::Struct,
                    DeclarationKind::Profile => SymbolKind::Interface,
                    DeclarationKind::Recipe => SymbolKind::Class,
                    DeclarationKind::Rule => SymbolKind::Function,
                    DeclarationKind::Band | DeclarationKind::Variant => SymbolKind::EnumMember,
                };
                let children = declarations(file, &declaration.body.statements);
                let detail = Some(declaration.kind.keyword().into());
                found.push(DocumentSymbol {
                    detail,
                    ..symbol(file, kind, declaration.name.span, statement.span, children)
                });
            }
            StatementKind::Let { name, .. } => {
                found.push(symbol(file, SymbolKind::Variable, name.span, statement.span, Vec::new()));
            }
            StatementKind::For { body, .. } => found.extend(declarations(file, &body.statements)),
            _ => {}
        }
    }
    found
}

/// Passes over what an alias brings in, whose text is elsewhere.
fn sections(file: &SourceFile, map: &Map, within: Span) -> Vec<DocumentSymbol> {
    let own = map.iter().filter(|entry| !entry.node.indirect && within.contains(entry.key_span));
    let found = own.filter_map(|entry| {
        let whole = entry.key_span.to(entry.node.span);
        let children = sections(file, entry.node.as_map()?, whole);
        whole.contains(entry.key_span).then(|| symbol(file, SymbolKind::Object, entry.key_span, whole, children))
    });
    found.filter(|symbol| !symbol.name.is_empty()).collect()
}

fn symbol(
    file: &SourceFile,
    kind: SymbolKind,
    name: Span,
    whole: Span,
    children: Vec<DocumentSymbol>,
) -> DocumentSymbol {
    let spelling = file.text.get(name.range()).unwrap_or_default().into();
    let (range, selection) = (file.editor_range(whole.range()), file.editor_range(name.range()));
    DocumentSymbol::new(spelling, None, kind, None, None, range, selection, Some(children))
}
