//! Where constants, models and hardware are declared. Resolving folds them into the values that read them, and
//! `explain` leads back from there.

use foldhash::{HashMap, HashSet};

use super::Plan;
use crate::base::source::{FileId, Sources, Span};
use crate::base::value::Text;
use crate::expr::Datum;
use crate::syntax::ast::{DeclarationKind, Name};

#[derive(Default)]
pub(crate) struct Outline {
    constants: HashMap<Text, Vec<Constant>>,
    /// Each statement of a `model` or `hardware` declaration, with the declaration's kind and name.
    pub(super) facts: Vec<(Span, DeclarationKind, Span)>,
    /// Each file with one that it imports.
    pub(super) imports: HashSet<(FileId, FileId)>,
}

pub(crate) struct Constant {
    /// The `let`, or the head of the `for`.
    pub(crate) span: Span,
    pub(crate) expression: Span,
    /// In a loop: the loop's body, and the index among a layer's bindings.
    pub(crate) binding: Option<(Span, usize)>,
    /// `None` in a loop, and if it has an error.
    pub(super) value: Option<Datum>,
}

impl Outline {
    pub(super) fn add(&mut self, name: &Name, constant: Constant) {
        self.constants.entry(name.text.clone()).or_default().push(constant);
    }

    pub(crate) fn constant_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.constants.keys().map(Text::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The constant that a name means in a plan, looking from a place in it first.
    pub(crate) fn constant(&self, name: &str, from: Option<Span>, plan: &Plan) -> Option<&Constant> {
        let declared = self.constants.get(name)?;
        let seen_from = |place: Span| {
            let in_loop = |it: &&Constant| it.binding.is_some_and(|(body, _)| body.contains(place));
            let is_visible = |it: &&Constant| {
                it.binding.is_none()
                    && (it.span.file == place.file || self.imports.contains(&(place.file, it.span.file)))
            };
            declared.iter().rfind(in_loop).or_else(|| declared.iter().filter(is_visible).min_by_key(|it| it.span))
        };
        from.map_or_else(|| plan.layers.iter().rev().find_map(|layer| seen_from(layer.span)), seen_from)
    }

    /// Whether two files are the same, or one imports the other, directly or not.
    pub(crate) fn are_connected(&self, one: FileId, other: FileId) -> bool {
        let leads = |from: FileId, to: FileId| {
            let (mut seen, mut waiting) = (HashSet::from_iter([from]), vec![from]);
            while let Some(file) = waiting.pop() {
                waiting.extend(self.imports.iter().filter(|it| it.0 == file && seen.insert(it.1)).map(|it| it.1));
            }
            seen.contains(&to)
        };
        leads(one, other) || leads(other, one)
    }

    /// The statement of a fact around a place, and its declaration, such as "model dsr1".
    pub(crate) fn fact_at(&self, span: Span, sources: &Sources) -> Option<(Span, String)> {
        let (whole, kind, name) = self.facts.iter().find(|(whole, ..)| whole.contains(span))?;
        Some((*whole, format!("{} {}", kind.keyword(), sources.text(*name))))
    }
}

impl Constant {
    pub(crate) fn value(&self, plan: &Plan) -> Option<Datum> {
        let Some((body, index)) = self.binding else { return self.value.clone() };
        plan.layers.iter().rfind(|layer| body.contains(layer.span))?.bindings.get(index)?.clone()
    }
}
