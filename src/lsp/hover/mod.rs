//! What the word under the pointer means, and which values it ends up with.

mod memory;
mod values;

use gen_lsp_types::{Contents, Hover, TextDocumentPositionParams};

use super::context::CursorContext;
use super::cursor::{Cursor, Expected};
use super::keys::Subject;
use super::names::{Index, Mention, Space};
use super::workspace::{Document, Language, Workspace};
use super::{Answer, analysis, markdown};
use crate::base::source::{SourceFile, Span};
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Function, ReadOnly, Reference};
use crate::lsp::position::EditorPositions;
use crate::{rules, srt};

pub(super) fn hover(workspace: &Workspace, params: TextDocumentPositionParams) -> Answer<Option<Hover>> {
    let Some((document, offset)) = workspace.locate(&params) else { return Ok(None) };
    let file = document.file();
    if document.language == Language::Yaml && !srt::deployment::resembles_recipe(&file.text) {
        return Ok(None);
    }
    let cursor = Cursor::at(document, offset);
    let request = Request { workspace, document, word: &file.text[cursor.word.clone()], cursor: &cursor };
    let paragraphs: Vec<String> =
        request.paragraphs(offset).into_iter().flatten().filter(|it| !it.is_empty()).collect();
    let contents = Contents::MarkupContent(markdown(paragraphs.join("\n\n")));
    Ok((!paragraphs.is_empty()).then(|| Hover { contents, range: Some(file.editor_range(cursor.word.clone())) }))
}

struct Request<'a> {
    workspace: &'a Workspace,
    document: &'a Document,
    cursor: &'a Cursor<'a>,
    word: &'a str,
}

/// What something is, then its values.
type Paragraphs = [Option<String>; 2];

impl Request<'_> {
    fn paragraphs(&self, offset: usize) -> Paragraphs {
        let is_source = self.document.language == Language::Source;
        if is_source {
            let index = Index::of_file(self.workspace, self.document);
            if let Some(mention) = index.mention_at(offset) {
                return self.name(&index, mention);
            }
        }
        match &self.cursor.expected {
            _ if self.word.is_empty() => [None, None],
            Expected::Rule => {
                let (project, _) = analysis::open(&[&self.document.path], self.document.language, self.workspace);
                [project.program.rules.named(self.word).map(|own| own.page(&project.sources)), rules::page(self.word)]
            }
            Expected::Key { .. } => self.key(&self.cursor.path),
            Expected::Value(operand) if is_source && !self.cursor.in_string => {
                let is_call = self.document.file().text[self.cursor.word.end..].starts_with('(');
                match (Function::all().find(|it| is_call && it.name() == self.word), ReadOnly::named(self.word)) {
                    (Some(function), _) => [Some(code(&function.signature())), None],
                    (_, Some(name)) if operand.qualifiers.is_empty() => [None, self.values(&Reference::ReadOnly(name))],
                    _ => self.key(&operand.qualifiers),
                }
            }
            _ => [None, None],
        }
    }

    /// A setting, flag, variable or field below `parents`.
    fn key(&self, parents: &[&str]) -> Paragraphs {
        let (language, path) = (self.document.language, [parents, &[self.word]].concat());
        if language == Language::Source && self.cursor.declaration.is_none() {
            return [None, None];
        }
        let around = CursorContext::at(self.workspace, self.document, self.cursor);
        let key = Subject::of(language, parents).0.key(self.word, &around);
        let about = key.map(|key| format!("**{}** ({})\n\n{}", key.name, key.detail, key.about));
        let (subject, role) = Subject::of(language, &path);
        let values = match language {
            Language::Source => subject.reference(role).and_then(|reference| self.values(&reference)),
            Language::Yaml => values::in_yaml(self.workspace, self.document, &path),
        };
        let role = role.or_else(|| parents.iter().find_map(|key| RoleKind::named(key)));
        let is_about_memory = memory::is_about_memory(self.word) && !parents.contains(&"hardware");
        let estimate =
            is_about_memory.then(|| memory::table(self.workspace, self.document, self.cursor.word.start, role));
        let below: Vec<String> = values.into_iter().chain(estimate.flatten()).collect();
        [about, Some(below.join("\n\n"))]
    }

    fn name(&self, index: &Index, mention: &Mention) -> Paragraphs {
        if let Some(target) = mention.target {
            return [Some(definition(index.sources.file(target.file), target)), None];
        }
        if mention.space != Space::Variable {
            return [None, None];
        }
        let values = self.values(&Reference::Variable { name: mention.name.clone(), hidden: None });
        [built_in(&mention.name).filter(|_| values.is_none()), values]
    }

    fn values(&self, reference: &Reference) -> Option<String> {
        values::in_source(self.workspace, self.document, self.cursor, reference)
    }
}

/// The line that defines a name, and the comment above it.
fn definition(file: &SourceFile, name: Span) -> String {
    let number = file.line(name.range().start);
    let line = |number| file.text[file.line_range(number)].trim();
    let mut comment: Vec<&str> =
        (1..number).rev().map_while(|above| line(above).strip_prefix('#')).map(str::trim).collect();
    comment.reverse();
    format!("{}\n\n{}", code(line(number).trim_end_matches('{').trim_end()), comment.join("\n"))
}

/// The catalog's facts about a model or hardware.
fn built_in(name: &str) -> Option<String> {
    let (Datum::Model(facts) | Datum::Hardware(facts)) = expr::built_in(name)? else { return None };
    let lines = facts.built_in?.iter().map(|fact| format!("{} = {}", fact.key, fact.node.to_json()));
    Some(code(&lines.collect::<Vec<_>>().join("\n")))
}

/// The fence is longer than any that a line of source is likely to hold.
fn code(text: &str) -> String {
    format!("````recipe\n{text}\n````")
}
