//! Finds what a recipe states in vain, and the names that no run has settled.

use foldhash::HashSet;

use super::replaced;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::expr::Setting;
use crate::language::resolve::{Action, Assignment, Body, GuardKind, Plan, Program};
use crate::rules;

const IN_PROFILE: &str =
    "the last assignment wins, and a role block gives no priority: move it below that one, or remove it";

/// Marks as used each assignment that might have had an effect. In a plan that failed, that is all of them.
pub(super) fn mark_used(plan: &Plan, fully_evaluated: bool) {
    let assignments = || plan.layers.iter().flat_map(|layer| &layer.body.assignments);
    plan.layers.iter().for_each(|layer| *layer.body.reached.get_or_init(|| ()));
    if !fully_evaluated {
        return assignments().for_each(Assignment::mark_won);
    }
    // A `let` is computed only when it is read, and the branch that reads it may not be taken here.
    let own = plan.layers.iter().filter(|layer| layer.body.in_recipe).flat_map(|layer| &layer.body.assignments);
    if own.filter(|assignment| assignment.setting == Setting::Let).all(Assignment::has_won) {
        return;
    }
    let mut open: HashSet<&str> =
        plan.layers.iter().flat_map(|layer| &layer.body.reads).map(|name| name.as_str()).collect();
    for variable in assignments().rev().filter(|assignment| assignment.setting == Setting::Let) {
        let name = variable.keys[0].text.as_str();
        if open.contains(name) {
            variable.mark_won();
        }
        if variable.scope.conditions.is_empty() {
            open.remove(name);
        }
    }
}

/// What can be said only once every recipe has been evaluated. `found` is all that was reported so far.
pub(super) fn report(program: &Program, found: &[Diagnostic]) -> Vec<Diagnostic> {
    let errors: HashSet<_> =
        found.iter().filter(|found| found.rule == RuleId::UnknownName).map(|found| found.span).collect();
    let mut diagnostics: Vec<Diagnostic> =
        program.unresolved_names.iter().filter(|name| !errors.contains(&name.span)).cloned().collect();
    let built: HashSet<_> = program.root_files.iter().collect();
    let mut seen = HashSet::default();
    for body in program.layers.iter().map(|layer| &layer.body).filter(|body| seen.insert(body.span)) {
        for guard in &body.guards {
            if let GuardKind::Allow(rule) = &guard.kind {
                diagnostics.extend(rules::to_silence(&rule.text, rule.span, &program.rules).err());
            }
        }
        if body.in_recipe && built.contains(&body.span.file) && body.reached.get().is_some() {
            let idle = body
                .assignments
                .iter()
                .filter(|assignment| !assignment.has_won() && !matches!(assignment.action, Action::Respelt));
            diagnostics.extend(idle.map(unused));
        } else if !body.in_recipe && built.contains(&body.span.file) && !allows_unused(body) {
            for (dead, later) in replaced::in_body(body) {
                diagnostics.push(unused(dead).related(later.span, "this always replaces it").help(IN_PROFILE));
            }
        }
    }
    diagnostics
}

fn allows_unused(body: &Body) -> bool {
    let names_it =
        |kind: &GuardKind| matches!(kind, GuardKind::Allow(rule) if rule.text == RuleId::UnusedAssignment.name());
    body.guards.iter().any(|guard| names_it(&guard.kind))
}

fn unused(assignment: &Assignment) -> Diagnostic {
    let help = match (assignment.setting, assignment.scope.roles.is_empty(), assignment.scope.conditions.is_empty()) {
        (Setting::Let, ..) => "nothing reads it, or a later `let` always replaces it",
        (_, false, _) => {
            "a later assignment always replaces it, even one for all roles, or the topology lacks this role"
        }
        (_, _, false) => "its condition never holds, or a later assignment always replaces it",
        _ => "a later assignment always replaces it; `recipec explain` shows which",
    };
    RuleId::UnusedAssignment
        .warning(assignment.span, format!("this assignment to `{}` has no effect", assignment.path()))
        .help(help)
}
