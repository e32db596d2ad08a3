//! Fits a rule's finding, which is worded for YAML, to the source that it points into.

use crate::diagnostic::Diagnostic;
use crate::resolve::{Action, Assignment, Plan};
use crate::source::Edit;
use crate::syntax::spell;

/// Names the assignment at fault, and keeps the fix only if each edit replaces a whole key or a literal value.
pub(super) fn adapt(diagnostic: &mut Diagnostic, plan: &Plan) {
    let assignments = || {
        plan.layers.iter().flat_map(|layer| &layer.body.assignments).filter(|it| !matches!(it.action, Action::Respelt))
    };
    let span = diagnostic.span;
    diagnostic.path = assignments().find(|assignment| assignment.span.contains(span)).map(Assignment::path);
    diagnostic.fix = diagnostic.fix.take().and_then(|mut fix| {
        let edits = fix.edits.iter().map(|edit| assignments().find_map(|assignment| respell(edit, assignment)));
        fix.edits = edits.collect::<Option<_>>()?;
        Some(fix)
    });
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
