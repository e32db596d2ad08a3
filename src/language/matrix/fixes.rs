//! Fits a rule's finding, which is worded for YAML, to the source that it points into.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Edit, Span};
use crate::language::resolve::{Action, Assignment, Plan};
use crate::syntax::spell;

/// The rules that judge one key or one value by itself.
const ONE_VALUE_RULES: [RuleId; 5] =
    [RuleId::EngineFlag, RuleId::EnvPlaceholder, RuleId::FlagValue, RuleId::UnknownKey, RuleId::WrongType];

/// A plan's assignments in the order of their places, since a job may have thousands of findings.
pub(super) struct Places<'p>(Vec<&'p Assignment>);

impl<'p> Places<'p> {
    pub(super) fn of(plan: &Plan<'p>) -> Self {
        let all = plan.layers.iter().flat_map(|layer| &layer.body.assignments);
        let mut assignments: Vec<_> = all.filter(|it| !matches!(it.action, Action::Respelt)).collect();
        assignments.sort_by_key(|assignment| assignment.span);
        // `a, b { ... }` makes several of one statement.
        assignments.dedup_by_key(|assignment| assignment.span);
        Self(assignments)
    }

    fn around(&self, span: Span) -> Option<&'p Assignment> {
        let after = self.0.partition_point(|it| (it.span.file, it.span.start) <= (span.file, span.start));
        self.0[..after].last().copied().filter(|assignment| assignment.span.contains(span))
    }

    /// Whether a place is the key or the value of a flag, a variable or a field that the plan spells out.
    pub(super) fn is_keyed(&self, span: Span) -> bool {
        self.around(span).is_some_and(|assignment| !assignment.keys.is_empty())
    }

    /// Whether a finding holds whatever the rest of the job turns out to be.
    pub(super) fn stands_alone(&self, found: &Diagnostic) -> bool {
        let is_key = || self.0.iter().any(|it| it.keys.iter().any(|key| key.span == found.span));
        ONE_VALUE_RULES.contains(&found.rule) && (self.around(found.span).is_some() || is_key())
    }

    /// Names the assignment at fault, and keeps the fix only if each edit replaces a whole key or a literal value.
    pub(super) fn adapt(&self, diagnostic: &mut Diagnostic) {
        diagnostic.path = self.around(diagnostic.span).map(Assignment::path);

        diagnostic.fix = diagnostic.fix.take().and_then(|mut fix| {
            // The key of an enclosing section lies outside its assignments.
            let anywhere = |edit| self.0.iter().find_map(|assignment| respell(edit, assignment));
            let edits = fix
                .edits
                .iter()
                .map(|edit| self.around(edit.span).map_or_else(|| anywhere(edit), |it| respell(edit, it)));
            fix.edits = edits.collect::<Option<_>>()?;
            Some(fix)
        });
    }
}

fn respell(edit: &Edit, assignment: &Assignment) -> Option<Edit> {
    let bare = edit.text.trim_matches(['"', '\'']);
    if bare.is_empty() || !bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) {
        return None;
    }
    let is_scalar = bare == edit.text && (matches!(bare, "true" | "false") || bare.parse::<i64>().is_ok());
    let text = match &assignment.action {
        _ if assignment.keys.iter().any(|key| key.span == edit.span) => spell::key(bare).to_string(),
        Action::Set { value, literal: true } if value.span == edit.span && is_scalar => bare.into(),
        Action::Set { value, literal: true } if value.span == edit.span => spell::string(bare).to_string(),
        _ => return None,
    };
    Some(Edit { span: edit.span, text })
}
