//! Lowers the statements that declare and repeat, and says which of them are out of place.

use std::sync::Arc;

use super::Member;
use super::names::Resolver;
use super::outline::Constant;
use crate::base::diagnostic::RuleId;
use crate::base::source::Span;
use crate::expr::{Failed, Lower};
use crate::syntax::ast::{DeclarationKind, Name, Statement, StatementKind};

impl Resolver<'_> {
    /// Lowers a statement that declares. `owner` is the kind of the enclosing declaration.
    pub(super) fn member(&mut self, statement: &Statement, owner: Option<DeclarationKind>, members: &mut Vec<Member>) {
        let reads_settings = std::mem::replace(&mut self.enclosure.reads_settings, false);
        let member = self.try_member(statement, owner);
        self.enclosure.reads_settings = reads_settings;
        members.extend(member);
    }

    fn try_member(&mut self, statement: &Statement, owner: Option<DeclarationKind>) -> Result<Member, Failed> {
        match &statement.kind {
            StatementKind::Declaration(declaration) => {
                self.check_place(declaration.kind, owner, declaration.name.span)?;
                let name = self.template(&declaration.name);
                let parents = declaration.parents.iter().map(|parent| self.template(parent)).collect();
                Ok(Member::Declare {
                    kind: declaration.kind,
                    name,
                    parents,
                    body: Arc::new(self.body(declaration, statement.span)),
                })
            }
            StatementKind::UnsetDeclaration { kind, name } => {
                self.check_place(*kind, owner, statement.span)?;
                Ok(Member::Unset { kind: *kind, name: self.template(name) })
            }
            StatementKind::For { variable, list, filter, body } => {
                let list = self.lower_whole(list);
                let outer = self.enclosure.bindings.len();
                let outer_body = std::mem::replace(&mut self.enclosure.loop_body, body.span);
                self.bind(variable, statement.span.to(list.span), list.span);
                let filter = filter.as_ref().map(|filter| self.lower_whole(filter));
                let mut members = Vec::new();
                body.statements.iter().for_each(|statement| self.member(statement, owner, &mut members));
                self.enclosure.bindings.truncate(outer);
                self.enclosure.loop_body = outer_body;
                Ok(Member::For { list, filter, members })
            }
            StatementKind::Let { name, value } => {
                let value = self.lower_whole(value);
                self.bind(name, statement.span, value.span);
                Ok(Member::Let(value))
            }
            StatementKind::Import(_) => {
                Err(self.misplaced(statement.span, "`import` stands only at the top level of a file"))
            }
            _ if self.enclosure.bindings.is_empty() => {
                Err(self.misplaced(statement.span, "this must stand inside a profile or a recipe"))
            }
            _ => Err(self.misplaced(statement.span, "a loop repeats recipes or bands, so this must stand inside one")),
        }
    }

    /// Declares a variable or a constant of the innermost loop.
    fn bind(&mut self, name: &Name, span: Span, expression: Span) {
        let binding = Some((self.enclosure.loop_body, self.enclosure.bindings.len()));
        self.outline.add(name, Constant { span, expression, binding, value: None });
        self.enclosure.bindings.push(name.text.clone());
    }

    fn check_place(&mut self, kind: DeclarationKind, owner: Option<DeclarationKind>, span: Span) -> Result<(), Failed> {
        use DeclarationKind::{Band, Hardware, Model, Profile, Recipe, Rule, Variant};
        let message = match (kind, owner) {
            (Profile | Recipe, None) | (Band | Variant, Some(Profile | Recipe)) | (Band, Some(Variant)) => {
                return Ok(());
            }
            (Model | Hardware, _) => {
                "models and hardware are declared at the top level of a file, outside any loop".into()
            }
            (Rule, _) => "a rule is declared at the top level of a file, outside any loop".into(),
            (Variant, Some(Band)) => "a variant cannot stand in a band: put the band in the variant".into(),
            (_, None) => format!("a {} must stand inside a profile or a recipe", kind.keyword()),
            (_, Some(owner)) => format!("a {} cannot stand in a {}", kind.keyword(), owner.keyword()),
        };
        Err(self.misplaced(span, &message))
    }

    pub(super) fn misplaced(&mut self, span: Span, message: &str) -> Failed {
        self.fail(RuleId::Declaration.error(span, message))
    }
}
