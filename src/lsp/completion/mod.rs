//! What may be typed at the cursor. The editor narrows the list by the letters so far.

mod words;

use foldhash::HashSet;
use gen_lsp_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionItemTag, CompletionItemTextEdit, Documentation,
    TextDocumentPositionParams, TextEdit,
};

use super::context::{CursorContext, LazyContext};
use super::cursor::{Cursor, Expected, Operand};
use super::keys::{Key, Subject};
use super::names::{Index, Space};
use super::workspace::{Document, Language, Workspace};
use super::{Answer, markdown};
use crate::lsp::position::EditorPositions;
use crate::syntax::ast::DeclarationKind;
use crate::syntax::spell;
use crate::{rules, srt, yaml};

pub(super) fn complete(workspace: &Workspace, params: TextDocumentPositionParams) -> Answer<Vec<CompletionItem>> {
    let Some((document, offset)) = workspace.locate(&params) else { return Ok(Vec::new()) };
    if document.language == Language::Yaml && !srt::deployment::resembles_recipe(&document.file().text) {
        return Ok(Vec::new());
    }
    let request = Request { workspace, document, cursor: Cursor::at(document, offset) };
    let mut items = request.candidates();
    let mut seen = HashSet::default();
    items.retain(|item| seen.insert(item.label.clone()));

    // Editors differ on whether a hyphen is part of a word, so each item says what it replaces.
    let range = document.file().editor_range(request.cursor.word.clone());
    for (rank, item) in items.iter_mut().enumerate() {
        let new_text = item.insert_text.take().unwrap_or_else(|| item.label.clone());
        item.text_edit = Some(CompletionItemTextEdit::TextEdit(TextEdit { range, new_text }));
        item.sort_text = Some(format!("{}{rank:05}", u8::from(item.tags.is_some())));
    }
    Ok(items)
}

struct Request<'a> {
    workspace: &'a Workspace,
    document: &'a Document,
    cursor: Cursor<'a>,
}

impl Request<'_> {
    fn candidates(&self) -> Vec<CompletionItem> {
        match &self.cursor.expected {
            Expected::Nowhere => Vec::new(),
            Expected::Key { starts_statement } => self.statement(*starts_statement),
            Expected::Value(operand) => self.value(operand),
            Expected::Parent(kind @ (DeclarationKind::Model | DeclarationKind::Hardware)) => {
                words::facts(&self.index(), *kind)
            }
            Expected::Parent(DeclarationKind::Rule) => {
                rules::all().map(|rule| item(rule.id.name(), Kind::Constant, rule.summary)).collect()
            }
            Expected::Parent(_) => words::declared(&self.index(), Space::Layer, self.cursor.word.start),
            Expected::Removal(kind) => words::declared(&self.index(), Space::of(*kind), self.cursor.word.start),
            Expected::Import => self.importable_files(),
            Expected::Rule => {
                let allowed = rules::all().filter(|rule| rule.id.can_be_silenced());
                let (project, _) =
                    super::analysis::open(&[&self.document.path], self.document.language, self.workspace);
                let own = project
                    .program
                    .rules
                    .all()
                    .map(|it| item(it.id.name(), Kind::Constant, &it.summary(&project.sources)));
                allowed.map(|rule| item(rule.id.name(), Kind::Constant, rule.summary)).chain(own).collect()
            }
        }
    }

    fn index(&self) -> Index {
        Index::of_file(self.workspace, self.document)
    }

    fn context(&self) -> LazyContext<'_> {
        CursorContext::at(self.workspace, self.document, &self.cursor)
    }

    fn statement(&self, starts_statement: bool) -> Vec<CompletionItem> {
        let Cursor { path, declaration, in_string, .. } = &self.cursor;
        let is_source = self.document.language == Language::Source;
        let mut items = Vec::new();
        // A rule assigns nothing, but in its examples.
        if let (Some(DeclarationKind::Rule), ["bad" | "good", path @ ..]) = (declaration, &path[..]) {
            return self.keys(path);
        } else if declaration.is_some_and(|kind| kind != DeclarationKind::Rule) || !is_source {
            items = self.keys(path);
        }
        if is_source && starts_statement && !in_string {
            items.extend(words::keywords(*declaration, path.is_empty()));
        }
        items
    }

    fn keys(&self, path: &[&str]) -> Vec<CompletionItem> {
        let (subject, _) = Subject::of(self.document.language, path);
        let keys = subject.keys(&self.context()).into_iter();
        let after = &self.document.file().text[self.cursor.word.end..];
        let needs_colon = self.document.language == Language::Yaml && !after.starts_with([':', '"', '\'']);
        let complete = |Key { name, detail, about, deprecated, .. }| CompletionItem {
            insert_text: needs_colon.then(|| format!("{name}: ")),
            documentation: (!about.is_empty()).then(|| Documentation::MarkupContent(markdown(about))),
            tags: deprecated.then(|| vec![CompletionItemTag::Deprecated]),
            ..item(&name, Kind::Property, &detail)
        };
        keys.map(complete).collect()
    }

    fn value(&self, operand: &Operand) -> Vec<CompletionItem> {
        if !operand.qualifiers.is_empty() {
            return self.fields_of(&operand.qualifiers);
        }
        let mut items = if operand.is_whole { self.choices() } else { Vec::new() };
        if self.document.language == Language::Yaml || self.cursor.in_string {
            return items;
        }
        let index = self.index();
        if operand.is_whole {
            items.extend(words::values_of(&self.cursor.path, &index));
        }
        items.extend(operand.argument_of.map(words::parameters).unwrap_or_default());
        // A place with its own few values is not served by all the names that could compute one.
        if items.is_empty() || !operand.is_whole {
            items.extend(words::operands(&index, &self.cursor));
        }
        items
    }

    /// After a dot in an expression: the keys of a setting, or the facts of a declared model or hardware.
    fn fields_of(&self, qualifiers: &[&str]) -> Vec<CompletionItem> {
        match words::kind_of_facts(&self.index(), &qualifiers.join(".")) {
            Some(kind) => self.keys(&[kind.keyword()]),
            None => self.keys(qualifiers),
        }
    }

    fn choices(&self) -> Vec<CompletionItem> {
        let Some((name, parents)) = self.cursor.path.split_last() else { return Vec::new() };
        let (subject, _) = Subject::of(self.document.language, parents);
        let Some(key) = subject.key(name, &self.context()) else { return Vec::new() };
        let spelt = |choice: &str| match self.document.language {
            _ if self.cursor.in_string || !key.takes_text => choice.into(),
            Language::Source => spell::string(choice),
            Language::Yaml => yaml::flow(&choice.into()),
        };
        let complete =
            |choice: &String| CompletionItem { insert_text: Some(spelt(choice)), ..item(choice, Kind::EnumMember, "") };
        key.choices.iter().map(complete).collect()
    }

    /// The other source files, by their paths from this one's folder.
    fn importable_files(&self) -> Vec<CompletionItem> {
        let own = &self.document.path;
        let relative = |path: &std::path::Path| {
            let mut folders = own.ancestors().skip(1).enumerate();
            let (levels, rest) =
                folders.find_map(|(levels, folder)| Some((levels, path.strip_prefix(folder).ok()?)))?;
            Some("../".repeat(levels) + &rest.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
        };
        let others = self.workspace.sources_around(self.document).into_iter().filter(|path| path != own);
        let complete = |path: String| CompletionItem {
            insert_text: Some(if self.cursor.in_string { spell::escaped(&path) } else { spell::string(&path) }),
            ..item(&path, Kind::File, "")
        };
        others.filter_map(|path| relative(&path)).map(complete).collect()
    }
}

fn item(label: &str, kind: Kind, detail: &str) -> CompletionItem {
    let detail = (!detail.is_empty()).then(|| detail.into());
    CompletionItem { label: label.into(), kind: Some(kind), detail, ..CompletionItem::default() }
}
