//! The places in a `.recipe` file that a bump may edit.

use super::site::{Fallback, Form, Literal, Site, Sites};
use crate::base::source::Span;
use crate::base::value::{Text, Value};
use crate::engine::RoleKind;
use crate::srt;
use crate::syntax::ast::{Block, Expr, ExprKind, File, Name, Operator, Statement, StatementKind};

pub(crate) fn add_sites(file: &File, sites: &mut Sites) {
    for statement in &file.statements {
        Walk { sites, region: statement.span, key: Text::default() }.statement(statement, &Prefix::default());
    }
}

struct Walk<'a> {
    sites: &'a mut Sites,
    region: Span,
    /// What the statement at hand assigns to.
    key: Text,
}

/// The paths of the sections around a statement.
#[derive(Clone, Default)]
struct Prefix<'a> {
    segments: Vec<&'a Name>,
    /// A section names several roles.
    is_shared: bool,
    is_conditional: bool,
    fallback: Option<Fallback>,
}

impl<'a> Prefix<'a> {
    fn with(&self, segments: &'a [Name], is_shared: bool) -> Self {
        Self {
            segments: self.segments.iter().copied().chain(segments).collect(),
            is_shared: self.is_shared || is_shared,
            is_conditional: self.is_conditional,
            fallback: None,
        }
    }
}

impl Walk<'_> {
    fn block(&mut self, block: &Block, prefix: &Prefix) {
        block.statements.iter().for_each(|statement| self.statement(statement, prefix));
    }

    fn statement(&mut self, statement: &Statement, prefix: &Prefix) {
        self.key = match &statement.kind {
            StatementKind::Let { name, .. } => name.text.clone(),
            StatementKind::Assign { path, .. } => {
                path.segments.last().map(|name| name.text.clone()).unwrap_or_default()
            }
            _ => Text::default(),
        };
        match &statement.kind {
            StatementKind::Declaration(declaration) => {
                let outer = std::mem::replace(&mut self.region, statement.span);
                self.block(&declaration.body, &Prefix::default());
                self.region = outer;
            }
            StatementKind::Let { value, .. } => self.expression(value),
            StatementKind::For { list, filter, body, .. } => {
                [list].into_iter().chain(filter).for_each(|expr| self.expression(expr));
                self.block(body, prefix);
            }
            StatementKind::When { condition, then, otherwise } => {
                if tests_image(condition) {
                    self.key = "image".into();
                }
                self.expression(condition);
                let (for_others, fallback) = fallback(statement.span, condition, then, otherwise.as_ref()).unzip();
                for block in [then].into_iter().chain(otherwise) {
                    let fallback = fallback.clone().filter(|_| for_others == Some(block.span));
                    self.block(block, &Prefix { is_conditional: true, fallback, ..prefix.clone() });
                }
            }
            StatementKind::Assign { path, value } => {
                self.name(prefix, &path.segments, Some(statement.span), values(value));
                match &value.kind {
                    ExprKind::Map(block) => self.block(block, &prefix.with(&path.segments, false)),
                    _ => self.expression(value),
                }
            }
            StatementKind::Section { paths, body } => {
                paths.iter().for_each(|path| self.name(prefix, &path.segments, None, None));
                if let Some(first) = paths.first() {
                    self.block(body, &prefix.with(&first.segments, paths.len() > 1));
                }
            }
            StatementKind::Unset(path) => self.name(prefix, &path.segments, Some(statement.span), Some(Vec::new())),
            StatementKind::Require { condition, reason } | StatementKind::Skip { condition, reason } => {
                [condition, reason].into_iter().for_each(|expr| self.expression(expr));
            }
            StatementKind::Import(_) | StatementKind::UnsetDeclaration { .. } | StatementKind::Allow { .. } => {}
        }
    }

    /// Notes a path whose own segments name a flag or a variable.
    fn name(&mut self, prefix: &Prefix, own: &[Name], entry: Option<Span>, values: Option<Vec<(Span, Value)>>) {
        let segments = prefix.with(own, false).segments;
        let role = segments.first().and_then(|first| RoleKind::named(&first.text));
        let words: Vec<&str> = segments.iter().skip(usize::from(role.is_some())).map(|it| it.text.as_str()).collect();
        let (depth, is_variable) = match words[..] {
            ["flags", _, ..] => (1, false),
            ["env", _, ..] => (1, true),
            ["srt", field, _, ..] if [field] == srt::SHARED_ENV => (2, true),
            ["speculative"] => (0, false),
            _ => return,
        };
        let at = usize::from(role.is_some()) + depth;
        if at < prefix.segments.len() {
            return;
        }
        let list = if depth == 0 { &mut self.sites.settings } else { &mut self.sites.names };
        list.push(Site {
            key: segments[at].text.clone(),
            key_span: segments[at].span,
            is_variable,
            role: role.filter(|_| !prefix.is_shared),
            region: self.region,
            entry,
            values,
            form: Form::Source { is_conditional: prefix.is_conditional, fallback: prefix.fallback.clone() },
            block: None,
        });
    }

    fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Str(template) => {
                let literal = |text: &Text| Literal { span: expr.span, text: text.clone(), key: self.key.clone() };
                self.sites.texts.extend(template.plain().map(literal));
            }
            ExprKind::Path(path) => self.name(&Prefix::default(), &path.segments, None, None),
            // The keys of a computed map are no settings, so only its values are looked into.
            ExprKind::Map(block) => {
                let no_setting = Name { text: "".into(), quoted: true, span: expr.span };
                self.block(block, &Prefix { segments: vec![&no_setting], ..Prefix::default() });
            }
            _ => {}
        }
        expr.operands().into_iter().for_each(|operand| self.expression(operand));
    }
}

fn is_image(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Path(path) if matches!(&path.segments[..], [name] if name.text == "image"))
}

fn tests_image(condition: &Expr) -> bool {
    is_image(condition) || condition.operands().into_iter().any(tests_image)
}

/// If a `when` keeps one statement for all images but one: the block of that statement, and the `when`.
fn fallback(whole: Span, condition: &Expr, then: &Block, otherwise: Option<&Block>) -> Option<(Span, Fallback)> {
    let ExprKind::Binary { operator, left, right } = &condition.kind else { return None };
    let ExprKind::Str(image) = &right.kind else { return None };
    let (for_others, own) = match (operator, otherwise) {
        (Operator::Equal, Some(otherwise)) => {
            (otherwise, Some(then.statements.first()?.span.to(then.statements.last()?.span)))
        }
        (Operator::NotEqual, None) => (then, None),
        _ => return None,
    };
    let fallback = Fallback { image: image.plain()?.clone(), whole, own };
    (is_image(left) && for_others.statements.len() == 1).then_some((for_others.span, fallback))
}

/// The literals that an expression chooses between.
fn values(expr: &Expr) -> Option<Vec<(Span, Value)>> {
    let value = match &expr.kind {
        ExprKind::If { then, otherwise, .. } => return Some([values(then)?, values(otherwise)?].concat()),
        ExprKind::Null => Value::Null,
        ExprKind::Int(value) => Value::Int(*value),
        ExprKind::Bool(value) => Value::Bool(*value),
        ExprKind::Str(template) => template.plain()?.clone().into(),
        _ => return None,
    };
    Some(vec![(expr.span, value)])
}
