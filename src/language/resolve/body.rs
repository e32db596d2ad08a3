//! Flattens a declaration's statements into assignments and guards.

use std::sync::Arc;

use super::names::{Resolver, Space};
use super::unknown::{not_per_role, unknown_setting};
use super::{Action, Assignment, Body, Guard, GuardKind, Reach};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::Span;
use crate::engine::RoleKind;
use crate::expr::{Datum, Failed, Lower, ReadOnly, Setting, Shape, Term, TermKind};
use crate::rules::written;
use crate::srt::{self};
use crate::syntax::ast::{self, Block, DeclarationKind, Expr, ExprKind, Name, Statement, StatementKind};

/// What the enclosing sections and conditions have said so far.
#[derive(Clone, Default)]
struct Prefix {
    scope: Reach,
    setting: Option<Setting>,
    keys: Vec<Name>,
    key_span: Span,
}

impl Resolver<'_> {
    pub(super) fn body(&mut self, declaration: &ast::Declaration, span: Span) -> Body {
        let outer = (self.enclosure.in_recipe, std::mem::take(&mut self.enclosure.reads));
        self.enclosure.in_recipe |= declaration.kind == DeclarationKind::Recipe;
        self.enclosure.reads_settings = true;
        let faults_before = self.ledger.diagnostics.len();
        let mut body = Body { span, in_recipe: self.enclosure.in_recipe, ..Body::default() };
        for statement in &declaration.body.statements {
            match statement.kind {
                StatementKind::Declaration(_) | StatementKind::UnsetDeclaration { .. } | StatementKind::For { .. } => {
                    self.member(statement, Some(declaration.kind), &mut body.members);
                }
                _ => drop(self.statement(statement, &Prefix::default(), &mut body)),
            }
        }
        let has_syntax_error = self.modules[self.enclosure.module].faults.iter().any(|fault| span.contains(*fault));
        body.damaged = has_syntax_error || self.ledger.diagnostics.len() > faults_before;
        self.enclosure.in_recipe = outer.0;
        body.reads = std::mem::replace(&mut self.enclosure.reads, outer.1);
        body
    }

    /// The statements of a `model` or `hardware` declaration.
    pub(super) fn fact_assignments(&mut self, setting: Setting, block: &Block) -> Vec<Assignment> {
        let mut body = Body::default();
        let prefix = Prefix { setting: Some(setting), ..Prefix::default() };
        for statement in &block.statements {
            let _ = match statement.kind {
                StatementKind::Assign { .. } => self.statement(statement, &prefix, &mut body),
                _ => Err(self.misplaced(statement.span, "a fact is stated as `name = value`")),
            };
        }
        body.assignments
    }

    fn block(&mut self, block: &Block, prefix: &Prefix, body: &mut Body) {
        block.statements.iter().for_each(|statement| _ = self.statement(statement, prefix, body));
    }

    fn statement(&mut self, statement: &Statement, prefix: &Prefix, body: &mut Body) -> Result<(), Failed> {
        let span = statement.span;
        // `a, b { c, d { ... } }` multiplies, so a short file can stand for a great many statements.
        let copied = size_of_val(prefix.keys.as_slice()) + size_of_val(prefix.scope.conditions.as_slice());
        let key_text: usize = prefix.keys.iter().map(|key| key.text.len()).sum();
        self.ledger.spend(size_of::<Assignment>() + 2 * copied + key_text + statement.head_len(), span)?;
        let mut guard = |kind| body.guards.push(Guard { kind, scope: prefix.scope.clone() });
        match &statement.kind {
            StatementKind::Assign { path, value: Expr { kind: ExprKind::Map(block), .. } } => {
                self.section(std::slice::from_ref(path), block, prefix, body)?
            }
            StatementKind::Section { paths, body: block } => self.section(paths, block, prefix, body)?,
            StatementKind::Assign { path, value } => {
                let (target, action) = (self.extend(prefix, path), self.value(value));
                self.assign(target?, action, span, body)?;
            }
            StatementKind::Unset(path) => {
                let target = self.extend(prefix, path)?;
                self.assign(target, Action::Unset, span, body)?;
            }
            StatementKind::Let { name, value } => {
                let action = self.value(value);
                self.check_variable(name, prefix)?;
                body.assignments.push(Assignment::new(
                    Setting::Let,
                    vec![name.clone()],
                    prefix.scope.clone(),
                    action,
                    name.span,
                    span,
                ));
            }
            StatementKind::When { condition, then, otherwise } => {
                let condition = Arc::new(self.lower_whole(condition));
                for (block, expected) in [(Some(then), true), (otherwise.as_ref(), false)] {
                    let mut inner = prefix.clone();
                    inner.scope.conditions.push((condition.clone(), expected));
                    block.into_iter().for_each(|block| self.block(block, &inner, body));
                }
            }
            StatementKind::Require { condition, reason } => {
                guard(GuardKind::Require { condition: self.lower_whole(condition), reason: self.lower_whole(reason) })
            }
            StatementKind::Skip { condition, reason } => {
                guard(GuardKind::Skip { condition: self.lower_whole(condition), reason: self.lower_whole(reason) })
            }
            StatementKind::Allow { rule, .. } => guard(GuardKind::Allow(rule.clone())),
            StatementKind::Import(_) => {
                return Err(self.misplaced(span, "`import` stands only at the top level of a file"));
            }
            StatementKind::Declaration(_) | StatementKind::UnsetDeclaration { .. } | StatementKind::For { .. } => {
                let fault = RuleId::Declaration
                    .error(span, "a band, a variant or a loop cannot stand in a section or a `when`");
                return Err(
                    self.fail(fault.help(r#"move it out; to set something in one band only, test `band == "name"`"#))
                );
            }
        }
        Ok(())
    }

    fn value(&mut self, value: &Expr) -> Action {
        let literal = match &value.kind {
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Decimal(_) => true,
            ExprKind::Str(template) => template.plain().is_some(),
            _ => false,
        };
        self.enclosure.in_assignment = true;
        let value = self.lower_whole(value);
        self.enclosure.in_assignment = false;
        Action::Set { value, literal }
    }

    fn check_variable(&mut self, name: &Name, prefix: &Prefix) -> Result<(), Failed> {
        if prefix.setting.is_some() || !prefix.scope.roles.is_empty() {
            return Err(self.misplaced(name.span, "a `let` cannot stand in a section or a role block"));
        }
        let constant = self.definers(Space::Constant, name).first().map(|(_, span)| *span);
        let taken_by = if constant.is_some() || self.binding(name)?.is_some() {
            "a constant"
        } else if Setting::named(&name.text).is_some() || ReadOnly::named(&name.text).is_some() || name.text == "super"
        {
            "a setting"
        } else {
            return Ok(());
        };
        let fault = RuleId::Declaration.error(name.span, format!("`{}` is already the name of {taken_by}", name.text));
        Err(self.fail(
            constant
                .into_iter()
                .fold(fault.help("choose another name"), |fault, span| fault.related(span, "declared here")),
        ))
    }

    fn section(&mut self, paths: &[ast::Path], block: &Block, prefix: &Prefix, body: &mut Body) -> Result<(), Failed> {
        let mut targets: Vec<Prefix> = paths.iter().map(|path| self.extend(prefix, path)).collect::<Result<_, _>>()?;
        // `prefill, decode { }` is one set of assignments, which has won if it wins in either role.
        if targets.iter().all(|target| target.setting.is_none()) {
            targets[0].scope.roles = targets.iter().flat_map(|target| target.scope.roles.clone()).collect();
            targets.truncate(1);
        }
        for target in targets {
            if let Some(setting) = target.setting.filter(|setting| setting.shape() == Shape::Single) {
                let fault =
                    RuleId::Type.error(target.key_span, format!("`{}` takes one value, not a map", setting.name()));
                return Err(self.fail(fault.help(setting.description())));
            }
            self.block(block, &target, body);
            if block.statements.is_empty() && !target.keys.is_empty() {
                let span = target.key_span.to(block.span);
                self.assign(target, Action::MakeMap, span, body)?;
            }
        }
        Ok(())
    }

    fn extend(&mut self, prefix: &Prefix, path: &ast::Path) -> Result<Prefix, Failed> {
        limits::NESTING.check(prefix.keys.len() + path.segments.len(), path.span).map_err(|fault| self.fail(fault))?;
        let mut target = prefix.clone();
        for segment in &path.segments {
            target.key_span = segment.span;
            let in_role = !target.scope.roles.is_empty();
            match (target.setting, RoleKind::named(&segment.text), Setting::named(&segment.text)) {
                (Some(setting), ..) => {
                    if target.keys.is_empty() {
                        self.check_key(setting, segment)?;
                    }
                    target.keys.push(segment.clone());
                }
                (None, Some(role), _) if !in_role => target.scope.roles = vec![role],
                (None, _, Some(setting)) if !in_role || setting.is_per_role() => target.setting = Some(setting),
                (None, ..) if in_role => return Err(self.fail(not_per_role(segment))),
                (None, ..) => return Err(self.fail(unknown_setting(segment))),
            }
        }
        Ok(target)
    }

    fn assign(&mut self, target: Prefix, action: Action, span: Span, body: &mut Body) -> Result<(), Failed> {
        let Prefix { scope, setting, keys, key_span } = target;
        let Some(setting) = setting else {
            return Err(self
                .misplaced(key_span, "a role takes no value itself: name one of its settings, as in `decode.batch`"));
        };
        let is_section = match setting.shape() {
            Shape::Single if !keys.is_empty() => {
                let fault = RuleId::Type.error(key_span, format!("`{}` is assigned whole", setting.name()));
                return Err(self.fail(fault.help(setting.description())));
            }
            Shape::Section => keys.len() <= usize::from(setting == Setting::Client),
            _ => false,
        };
        if let Action::Set { value: Term { kind: TermKind::Constant(Datum::Engine(engine)), .. }, .. } = action {
            written::preload(engine);
        }
        let assignment = Assignment::new(setting, keys, scope, action, key_span, span);
        if let (true, Action::Set { value, .. }) = (is_section, &assignment.action) {
            return Err(self.fail(computed_section(&assignment.path(), value.span)));
        }
        if setting == Setting::Srt && !matches!(assignment.action, Action::MakeMap) {
            let path: Vec<_> = assignment.keys.iter().map(|key| key.text.clone()).collect();
            for other in srt::other_spellings(&path) {
                let keys = other.into_iter().map(|text| Name { text, quoted: false, span: key_span }).collect();
                body.assignments.push(Assignment::new(
                    setting,
                    keys,
                    assignment.scope.clone(),
                    Action::Respelt,
                    key_span,
                    span,
                ));
            }
        }
        body.assignments.push(assignment);
        Ok(())
    }
}

/// The keys of a section are slots, which must be known before any value is.
pub(crate) fn computed_section(path: &str, span: Span) -> Diagnostic {
    RuleId::Type.error(span, format!("`{path}` is a section, so it takes only a map that is written out")).help(
        format!("write `{path} {{ key = value }}`, inside `when` if need be; to share several keys, use a profile"),
    )
}
