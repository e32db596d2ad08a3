//! Where constants, models and hardware are declared. Resolving folds them into the values that read them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::inventory::Inventory;
use crate::base::source::{FileId, Files, Sources, Span, normalize};
use crate::base::value::Text;
use crate::expr::{Datum, Term, TermKind};
use crate::language::resolve::{self, Action, Layer, Plan};
use crate::project::compile::Root;
use crate::syntax::{self, ast};

/// The recipe that is added to a copy of a file to read one of its constants.
const PROBE: &str = "reads a constant";

#[derive(Default)]
pub(super) struct Outline {
    constants: foldhash::HashMap<Text, Vec<Constant>>,
    /// Each statement of a `model` or `hardware` declaration, with the declaration's keyword and name.
    facts: Vec<(Span, String)>,
    imports: Vec<(FileId, PathBuf)>,
}

pub(super) struct Constant {
    name: Text,
    /// The `let`, or the head of the `for`.
    pub(super) span: Span,
    pub(super) expression: Span,
    /// In a loop: the loop's body, and the index among a layer's bindings.
    pub(super) binding: Option<(Span, usize)>,
    value: OnceLock<Option<Datum>>,
}

impl Outline {
    pub(super) fn of(inventory: &Inventory) -> Self {
        let mut outline = Self::default();
        for id in &inventory.input.source_files {
            let tree = syntax::parse(inventory.sources.file(*id), &mut Vec::new());
            outline.add(&tree.statements, Place::Top, 0, inventory.sources);
        }
        outline
    }

    fn add(&mut self, statements: &[ast::Statement], place: Place, mut bindings: usize, sources: &Sources) {
        for ast::Statement { kind, span } in statements {
            let mut constant = |name: &ast::Name, span, expression, binding| {
                let constant = Constant { name: name.text.clone(), span, expression, binding, value: OnceLock::new() };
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
            None => self.value.get_or_init(|| self.probe(inventory)).clone(),
        }
    }

    fn probe(&self, inventory: &Inventory) -> Option<Datum> {
        let path = inventory.sources.file(self.span.file).path.clone();
        let roots = [Root { relative: path.clone(), path }];
        let files = Probed { inventory, constant: self };
        let mut program = resolve::resolve(&roots, &files, &mut Sources::default(), &mut Vec::new()).ok()?;
        let layer = program.layers.pop().filter(|layer| layer.name == PROBE)?;
        match &layer.body.assignments.first()?.action {
            Action::Set { value: Term { kind: TermKind::Constant(datum), .. }, .. } => Some(datum.clone()),
            _ => None,
        }
    }
}

/// The source as it was read, with one more recipe that reads a constant.
struct Probed<'a> {
    inventory: &'a Inventory<'a>,
    constant: &'a Constant,
}

impl Files for Probed<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut files = self.inventory.input.source_files.iter().map(|id| self.inventory.sources.file(*id));
        let file = files.find(|file| normalize(&file.path) == normalize(path)).ok_or(io::ErrorKind::NotFound)?;
        Ok(match file.id == self.constant.span.file {
            true => format!("{}\nrecipe \"{PROBE}\" {{ flags.value = {} }}\n", file.text, self.constant.name).into(),
            false => file.text.clone().into(),
        })
    }
}
