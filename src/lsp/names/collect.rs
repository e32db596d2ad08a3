//! Walks syntax trees for the mentions of declared names, looking each up in the order that `resolve` does.

use foldhash::HashMap;

use super::index::{Mention, Module, Space};
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::expr::{self, ReadOnly, Setting};
use crate::syntax::ast::{
    Declaration, Expr, ExprKind, MOST_NAME_PARTS, Name, Operator, Path, Statement, StatementKind, Template,
};

/// What one file declares for itself and for its importers.
type Exports = HashMap<(Space, Text), Span>;

pub(super) fn mentions(modules: &[Module]) -> Vec<Mention> {
    let mut exports = vec![Exports::default(); modules.len()];
    modules.iter().zip(&mut exports).for_each(|(module, found)| export(&module.tree.statements, true, found));
    let mut found = Vec::new();
    for (module, own) in modules.iter().zip(&exports) {
        let visible = [own].into_iter().chain(module.imports.iter().map(|(_, index)| &exports[*index])).collect();
        Walk { visible, bindings: Vec::new(), owner: None, found: &mut found }
            .block(&module.tree.statements, Space::Constant);
    }
    found
}

fn export(statements: &[Statement], at_top: bool, found: &mut Exports) {
    for statement in statements {
        match &statement.kind {
            StatementKind::Let { name, .. } if at_top => {
                found.entry((Space::Constant, name.text.clone())).or_insert(name.span);
            }
            StatementKind::Declaration(Declaration { kind, name, .. }) => {
                if let Some(text) = name.plain() {
                    found.entry((Space::of(*kind), text.clone())).or_insert(name.span);
                }
            }
            StatementKind::For { body, .. } => export(&body.statements, false, found),
            _ => {}
        }
    }
}

struct Walk<'a> {
    visible: Vec<&'a Exports>,
    bindings: Vec<&'a Name>,
    owner: Option<Span>,
    found: &'a mut Vec<Mention>,
}

impl<'a> Walk<'a> {
    /// `lets` is what a `let` in this block defines.
    fn block(&mut self, statements: &'a [Statement], lets: Space) {
        for statement in statements {
            match &statement.kind {
                StatementKind::Declaration(declaration) => self.declaration(declaration),
                StatementKind::Let { name, value } => {
                    self.expression(value);
                    self.define(lets, name);
                }
                StatementKind::For { variable, list, filter, body } => {
                    self.expression(list);
                    let outer = self.bindings.len();
                    self.define(Space::Binding, variable);
                    filter.iter().for_each(|filter| self.expression(filter));
                    self.block(&body.statements, Space::Binding);
                    self.bindings.truncate(outer);
                }
                StatementKind::When { condition, then, otherwise } => {
                    self.expression(condition);
                    [then].into_iter().chain(otherwise).for_each(|block| self.block(&block.statements, lets));
                }
                StatementKind::Assign { value, .. } => self.expression(value),
                StatementKind::Section { body, .. } => self.block(&body.statements, lets),
                StatementKind::UnsetDeclaration { kind, name } => drop(self.named(Space::of(*kind), name)),
                StatementKind::Require { condition, reason } | StatementKind::Skip { condition, reason } => {
                    self.expression(condition);
                    self.expression(reason);
                }
                StatementKind::Unset(path) => self.path(path),
                StatementKind::Import(_) | StatementKind::Allow { .. } => {}
            }
        }
    }

    fn declaration(&mut self, declaration: &'a Declaration) {
        let (space, outer) = (Space::of(declaration.kind), self.owner);
        if matches!(space, Space::Layer | Space::Rule) {
            self.owner = Some(declaration.name.span);
        }
        if let Some(mention) = self.named(space, &declaration.name) {
            mention.defines = true;
            mention.target = matches!(space, Space::Layer | Space::Facts).then_some(mention.span);
        }
        // What follows the colon of a rule is a built-in rule.
        for parent in declaration.parents.iter().filter(|_| space != Space::Rule) {
            let space = if space == Space::Facts { space } else { Space::Layer };
            // `hardware h200 : h200` names the one that it hides.
            let target =
                parent.plain().and_then(|name| self.definitions(space, name).find(|it| *it != declaration.name.span));
            if let Some(mention) = self.named(space, parent) {
                (mention.target, mention.inherits) = (target, true);
            }
        }
        self.block(&declaration.body.statements, Space::Variable);
        self.owner = outer;
    }

    fn expression(&mut self, expression: &'a Expr) {
        match &expression.kind {
            ExprKind::Path(path) => self.path(path),
            ExprKind::Map(block) => self.block(&block.statements, Space::Variable),
            ExprKind::Binary { operator: Operator::Equal | Operator::NotEqual | Operator::In, left, right } => {
                self.compared(left, right);
                self.compared(right, left);
            }
            _ => {}
        }
        expression.operands().into_iter().for_each(|operand| self.expression(operand));
    }

    /// The string in `band == "x"` names a band, and a rename that left it would silently change the recipe.
    fn compared(&mut self, subject: &Expr, texts: &'a Expr) {
        let ExprKind::Path(Path { segments, .. }) = &subject.kind else { return };
        let space = match segments.first().and_then(|word| ReadOnly::named(&word.text)) {
            Some(ReadOnly::Recipe) => Space::Layer,
            Some(ReadOnly::Band) => Space::Band,
            Some(ReadOnly::Variant) => Space::Variant,
            _ => return,
        };
        let texts = if let ExprKind::List(items) = &texts.kind { items } else { std::slice::from_ref(texts) };
        for text in texts {
            if let ExprKind::Str(template) = &text.kind
                && let Some(name) = template.plain()
            {
                let target = self.definitions(space, name).next().filter(|_| space == Space::Layer);
                self.add(space, name.clone(), text.span).target = target;
            }
        }
    }

    fn path(&mut self, path: &Path) {
        let Some(head) = path.segments.first() else { return };
        for length in (1..=path.segments.len().min(MOST_NAME_PARTS)).rev() {
            let words: Vec<&str> = path.segments[..length].iter().map(|segment| segment.text.as_str()).collect();
            let (name, span) = (Text::from(words.join(".")), head.span.to(path.segments[length - 1].span));
            let bound = self.bindings.iter().rfind(|binding| binding.text == name).map(|it| (Space::Binding, it.span));
            let declared = |space| Some((space, self.definitions(space, &name).next()?));
            let is_reserved = Setting::named(&name).is_some() || ReadOnly::named(&name).is_some() || name == "super";
            let facts = || declared(Space::Facts).filter(|_| !is_reserved);
            if let Some((space, target)) = bound.or_else(|| declared(Space::Constant)).or_else(facts) {
                self.add(space, name, span).target = Some(target);
                return;
            }
            if is_reserved || RoleKind::named(&name).is_some() || length > 1 && expr::built_in(&name).is_some() {
                return;
            }
        }
        // Any other word may be a `let` of another layer, which would hide even a built-in name.
        self.add(Space::Variable, head.text.clone(), head.span);
    }

    fn definitions(&self, space: Space, name: &Text) -> impl Iterator<Item = Span> {
        let key = (space, name.clone());
        self.visible.iter().filter_map(move |exports| exports.get(&key).copied())
    }

    fn define(&mut self, space: Space, name: &'a Name) {
        let mention = self.add(space, name.text.clone(), name.span);
        (mention.defines, mention.target) = (true, (space != Space::Variable).then_some(name.span));
        if space == Space::Binding {
            self.bindings.push(name);
        }
    }

    /// A computed name is no mention, but holds some.
    fn named(&mut self, space: Space, template: &'a Template) -> Option<&mut Mention> {
        template.interpolations().for_each(|inner| self.expression(inner));
        Some(self.add(space, template.plain()?.clone(), template.span))
    }

    fn add(&mut self, space: Space, name: Text, span: Span) -> &mut Mention {
        self.found.push_mut(Mention {
            space,
            name,
            span,
            defines: false,
            target: None,
            owner: self.owner,
            inherits: false,
        })
    }
}
