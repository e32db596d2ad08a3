//! Where constants, models and hardware are declared. Resolving folds them into the values that read them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::inventory::Inventory;
use crate::compile::Root;
use crate::expr::{Datum, Term, TermKind};
use crate::resolve::{self, Action, Layer, Plan};
use crate::source::{FileId, Files, Sources, Span, normalize};
use crate::syntax::{self, ast};
use crate::value::Text;

/// The recipe that is added to a copy of a file to read one of its constants.
const PROBE: &str = "reads a constant";

#[derive(Default)]
pub(super) struct Outline {
    constants: foldhash::HashMap<Text, Vec<Constant>>,
    /// Each `model` and `hardware` declaration, with its keyword and name.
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
                        self.facts.push((*span, format!("{} {}", it.kind.keyword(), sources.text(it.name.span))));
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

    /// "model dsr1", for a place inside that declaration.
    pub(super) fn facts_around(&self, span: Span) -> Option<&str> {
        self.facts.iter().find(|(whole, _)| whole.contains(span)).map(|(_, label)| label.as_str())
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

/// The words of an expression that may be names. Text in quotes, keys and the names of arguments are not.
pub(super) fn words(expression: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    // What ends each string, interpolation, bracket or comment that is open.
    let (mut words, mut open, mut rest, mut previous) = (Vec::new(), Vec::new(), expression, ' ');
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match (open.last(), c) {
            (Some(end), _) if *end == c => drop(open.pop()),
            (Some('"'), '\\') => {
                let escaped = rest[1..].chars().next();
                length += escaped.map_or(0, char::len_utf8);
                open.extend((escaped == Some('(')).then_some(')'));
            }
            (Some('"' | '\'' | '\n'), _) => {}
            (_, '"' | '\'') => open.push(c),
            (_, '(') => open.push(')'),
            (_, '#') => open.push('\n'),
            _ if c != '-' && is_letter(c) => {
                length = rest.find(|c| !is_letter(c)).unwrap_or(rest.len());
                let after = rest[length..].trim_start();
                let before = &expression[..expression.len() - rest.len()];
                let is_key =
                    previous == '.' && !before.ends_with("..") || after.starts_with('=') && !after.starts_with("==");
                words.extend((!is_key).then_some(&rest[..length]));
            }
            _ => {}
        }
        (rest, previous) = (&rest[length..], c);
    }
    words
}
