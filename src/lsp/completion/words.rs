//! The words of the language, and the names that the source declares.

use gen_lsp_types::{CompletionItem, CompletionItemKind as Kind};

use super::item;
use crate::catalog::{EngineKind, Hardware, Model};
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Function, ReadOnly, Setting};
use crate::lsp::cursor::Cursor;
use crate::lsp::keys::Subject;
use crate::lsp::names::{Index, Space};
use crate::lsp::workspace::Language;
use crate::syntax::ast::{DeclarationKind, StatementKind};
use crate::syntax::spell;

/// The statements that a block may hold, apart from assignments.
pub(super) fn keywords(within: Option<DeclarationKind>, outside_sections: bool) -> Vec<CompletionItem> {
    let (statements, declarations): (&[&str], &[&str]) = match within {
        None => (&[], &["import", "model", "hardware", "profile", "recipe", "rule", "let", "for"]),
        Some(DeclarationKind::Rule) => (&["when", "require", "let"], &["summary", "help", "level", "bad", "good"]),
        Some(DeclarationKind::Model | DeclarationKind::Hardware) => (&[], &[]),
        Some(DeclarationKind::Band) => (&["when", "unset"], &["let", "require", "skip", "allow"]),
        Some(DeclarationKind::Variant) => (&["when", "unset"], &["let", "require", "skip", "allow", "band", "for"]),
        Some(_) => (&["when", "unset"], &["let", "require", "skip", "allow", "band", "variant", "for"]),
    };
    let words = statements.iter().chain(declarations.iter().filter(|_| outside_sections));
    words.map(|word| item(word, Kind::Keyword, "")).collect()
}

/// The names of one space that can be read at an offset of the document.
pub(super) fn declared(index: &Index, space: Space, offset: usize) -> Vec<CompletionItem> {
    let (kind, detail) = match space {
        Space::Layer => (Kind::Interface, "profile or recipe"),
        Space::Facts => (Kind::Struct, "model or hardware"),
        Space::Constant | Space::Binding => (Kind::Constant, "constant"),
        Space::Variable => (Kind::Variable, "let"),
        Space::Band => (Kind::EnumMember, "band"),
        Space::Variant => (Kind::EnumMember, "variant"),
        Space::Rule => (Kind::Function, "rule"),
    };
    let complete =
        |name: &str| CompletionItem { insert_text: Some(spell::name(name).into()), ..item(name, kind, detail) };
    index.visible_at(space, offset).map(|mention| complete(&mention.name)).collect()
}

/// The declared models or hardware, then the catalog's.
pub(super) fn facts(index: &Index, kind: DeclarationKind) -> Vec<CompletionItem> {
    let declared =
        declared_facts(index).filter(|(own, _)| *own == kind).map(|(_, name)| item(name, Kind::Struct, "declared"));
    let built_in: Vec<&str> =
        if kind == DeclarationKind::Model { Model::names().collect() } else { Hardware::names().collect() };
    declared.chain(built_in.into_iter().map(|name| item(name, Kind::Struct, "built in"))).collect()
}

/// Whether a name is a model or hardware.
pub(super) fn kind_of_facts(index: &Index, name: &str) -> Option<DeclarationKind> {
    declared_facts(index).find(|(_, own)| *own == name).map(|(kind, _)| kind).or_else(|| match expr::built_in(name)? {
        Datum::Model(_) => Some(DeclarationKind::Model),
        Datum::Hardware(_) => Some(DeclarationKind::Hardware),
        _ => None,
    })
}

fn declared_facts(index: &Index) -> impl Iterator<Item = (DeclarationKind, &str)> {
    index.visible_modules().flat_map(|module| &module.tree.statements).filter_map(|statement| match &statement.kind {
        StatementKind::Declaration(it) if Space::of(it.kind) == Space::Facts => {
            Some((it.kind, it.name.plain()?.as_str()))
        }
        _ => None,
    })
}

/// The values of a setting that has a type of its own.
pub(super) fn values_of(path: &[&str], index: &Index) -> Vec<CompletionItem> {
    let words = |words: &[&str]| words.iter().map(|word| item(word, Kind::EnumMember, "")).collect::<Vec<_>>();
    let with = |plain: &[&str], wanted: fn(Function) -> bool| [words(plain), functions(wanted)].concat();
    match Subject::of(Language::Source, path).0 {
        Subject::Setting(Setting::Model, []) => facts(index, DeclarationKind::Model),
        Subject::Setting(Setting::Model, ["precision"]) => words(&expr::PRECISIONS),
        Subject::Setting(Setting::Hardware, []) => facts(index, DeclarationKind::Hardware),
        Subject::Setting(Setting::Engine, []) => words(&EngineKind::ALL.map(EngineKind::name)),
        Subject::Setting(Setting::Topology, []) => with(&["agg", "1p1d"], |it| matches!(it, Function::Disagg)),
        Subject::Setting(Setting::Workload, []) => {
            with(&["1k1k", "8k1k", "1k8k", "agentic"], |it| matches!(it, Function::Fixed))
        }
        Subject::Setting(Setting::Parallel, []) => {
            functions(|it| matches!(it, Function::Tp | Function::Tep | Function::Dep))
        }
        Subject::Setting(Setting::Speculative, []) => with(&["none"], |it| matches!(it, Function::Speculate(_))),
        Subject::Setting(Setting::Nodes, []) => words(&["colocate"]),
        _ => Vec::new(),
    }
}

fn functions(wanted: fn(Function) -> bool) -> Vec<CompletionItem> {
    Function::all()
        .filter(|function| wanted(*function))
        .map(|it| item(it.name(), Kind::Function, &it.signature()))
        .collect()
}

/// A function's optional parameters, which are given by name.
pub(super) fn parameters(name: &str) -> Vec<CompletionItem> {
    let Some(function) = Function::all().find(|function| function.name() == name) else { return Vec::new() };
    let parameters = function.parameters();
    let complete = |name: &&str| CompletionItem {
        insert_text: Some(format!("{name} = ")),
        ..item(name, Kind::Field, &function.signature())
    };
    parameters.names.iter().skip(parameters.required).map(complete).collect()
}

/// All that an expression may start with. Outside a body, it reads only constants.
pub(super) fn operands(index: &Index, cursor: &Cursor) -> Vec<CompletionItem> {
    let spaces = [Space::Binding, Space::Variable, Space::Constant, Space::Facts];
    let mut items = spaces.map(|space| declared(index, space, cursor.word.start)).concat();
    if cursor.declaration.is_some_and(|kind| Space::of(kind) != Space::Facts) {
        items.extend(Setting::all().map(|setting| item(setting.name(), Kind::Property, "setting")));
        items.extend(RoleKind::ALL.map(|role| item(role.name(), Kind::Property, "role")));
        items.extend(ReadOnly::ALL.map(|name| item(name.name(), Kind::Variable, "read only")));
        items.extend([
            item("super", Kind::Keyword, "the value being replaced"),
            item("has", Kind::Function, "has(path)"),
        ]);
    }
    items.extend(functions(|_| true));
    items.extend(["true", "false", "null", "if", "not"].map(|word| item(word, Kind::Keyword, "")));
    items
}
