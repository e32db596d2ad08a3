//! Where constants, models and hardware are declared. Resolving folds them into the values that read them.

use std::path::PathBuf;

use super::inventory::Inventory;
use crate::base::source::{FileId, Sources, Span, normalize};
use crate::base::value::Text;
use crate::expr::Datum;
use crate::language::resolve::{Layer, Plan};
use crate::syntax::{self, ast};

#[derive(Default)]
pub(super) struct Outline {
    constants: foldhash::HashMap<Text, Vec<Constant>>,
    /// Each statement of a `model` or `hardware` declaration, with the declaration's keyword and name.
    facts: Vec<(Span, String)>,
    imports: Vec<(FileId, PathBuf)>,
}

pub(super) struct Constant {
    name_span: Span,
    /// The `let`, or the head of the `for`.
    pub(super) span: Span,
    pub(super) expression: Span,
    /// In a loop: the loop's body, and the index among a layer's bindings.
    pub(super) binding: Option<(Span, usize)>,
}

impl Outline {
    pub(super) fn of(inventory: &Inventory) -> Self {
        let mut outline = Self::default();
        for id in &inventory.project.source_files {
            let tree = syntax::parse(inventory.sources.file(*id), &mut Vec::new());
            outline.add(&tree.statements, Place::Top, 0, inventory.sources);
        }
        outline
    }

    fn add(&mut self, statements: &[ast::Statement], place: Place, mut bindings: usize, sources: &Sources) {
        for ast::Statement { kind, span } in statements {
            let mut constant = |name: &ast::Name, span, expression, binding| {
                let constant = Constant { name_span: name.span, span, expression, binding };
                self.constants.entry(name.text.clone()).or_default().push(constant);
            };
            match (kind, place) {
                (ast::StatementKind::Let { name, value }, Place::Top) => constant(name, *span, value.span, None),
                (ast::StatementKind::Let { name, value }, Place::Loop(body)) => {
                    constant(name, *span, value.span, Some((body, bindings)));
                    bindings += 1;
                }
                (ast::StatementKind::For { variable, list, body, .. }, _) => {
                    constant(variable, span.to(list.span), list.span, Some((body.span, bindings)));
                    self.add(&body.statements, Place::Loop(body.span), bindings + 1, sources);
                }
                (ast::StatementKind::Declaration(it), _) => match it.kind {
                    ast::DeclarationKind::Model | ast::DeclarationKind::Hardware => {
                        let label = format!("{} {}", it.kind.keyword(), sources.text(it.name.span));
                        self.facts.extend(it.body.statements.iter().map(|statement| (statement.span, label.clone())));
                    }
                    _ => self.add(&it.body.statements, Place::Body, bindings, sources),
                },
                (ast::StatementKind::Import(name), _) => {
                    let path = sources.file(span.file).path.with_file_name(name.text.as_str());
                    self.imports.push((span.file, normalize(&path)));
                }
                _ => {}
            }
        }
    }

    pub(super) fn constant_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.constants.keys().map(Text::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The constant that a name means in a plan, looking from a place in it first.
    pub(super) fn constant(&self, name: &str, from: Option<Span>, plan: &Plan, sources: &Sources) -> Option<&Constant> {
        let declared = self.constants.get(name)?;
        let seen_from = |place: Span| {
            let in_loop = |it: &&Constant| it.binding.is_some_and(|(body, _)| body.contains(place));
            let is_visible = |it: &&Constant| {
                let import = (place.file, normalize(&sources.file(it.span.file).path));
                it.binding.is_none() && (it.span.file == place.file || self.imports.contains(&import))
            };
            declared.iter().rfind(in_loop).or_else(|| declared.iter().find(is_visible))
        };
        from.map_or_else(|| plan.layers.iter().rev().find_map(|layer| seen_from(layer.span)), seen_from)
    }

    /// The statement of a fact around a place, and its declaration, such as "model dsr1".
    pub(super) fn fact_at(&self, span: Span) -> Option<(Span, &str)> {
        self.facts.iter().find(|(whole, _)| whole.contains(span)).map(|(whole, label)| (*whole, label.as_str()))
    }
}

#[derive(Clone, Copy)]
enum Place {
    Top,
    Loop(Span),
    Body,
}

impl Constant {
    pub(super) fn value(&self, plan: &Plan, inventory: &Inventory) -> Option<Datum> {
        match self.binding {
            Some((body, index)) => {
                let layer: &Layer = plan.layers.iter().rfind(|layer| body.contains(layer.span))?;
                layer.bindings.get(index)?.clone()
            }
            None => inventory.project.program.constants.get(&self.name_span).cloned(),
        }
    }
}
