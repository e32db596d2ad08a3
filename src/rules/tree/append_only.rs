//! An `append-only` changelog entry for a change that does more than add points.

use super::examples::{COMMITTED_MASTER, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::inferencex::Tree;
use crate::inferencex::changelog::LogEntry;
use crate::inferencex::changes::Change;
use crate::inferencex::master::Scenario;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogAppendOnly,
    checks: &[],
    summary: "an `append-only` changelog entry for a change that does more than add points",
    why: "Such an entry runs only the new points and joins them to the published curves. So every new entry must have \
          it, none may select accuracy jobs, and, against `--base`, its keys must keep every old point and gain at \
          least one on a curve that existed. InferenceX refuses anything else, so this is an error.",
    bad: &[
        COMMITTED_MASTER,
        single_node_master!("b200", "{tp: 8, conc-list: [4, 16]}"),
        SCRIPT,
        changelog!("dsr1-fp8-b200-sglang", "XXX", "  append-only: true\n"),
    ],
    good: &[single_node_master!("b200", "{tp: 8, conc-list: [4, 8, 16]}")],
};

const FIELD: &str = "append-only";

fn error(entry: &LogEntry, message: String) -> Diagnostic {
    RULE.id
        .error(entry.0.span_of(FIELD), message.clone())
        .subject(message)
        .help("remove `append-only`, so that whole curves run")
}

pub(super) fn check_fields(new: &[LogEntry], diagnostics: &mut Vec<Diagnostic>) {
    for entry in new.iter().filter(|entry| entry.0.is_on(FIELD)) {
        let is_set = |name: &&str| entry.0.get(name).is_some_and(|node| node.as_bool() != Some(false));
        if let Some(other) = ["evals-only", "all-evals", "eval-min-prefill-ep"].into_iter().find(is_set) {
            let diagnostic = error(entry, format!("`{FIELD}` cannot be combined with `{other}`"));
            diagnostics.push(diagnostic.related(entry.0.span_of(other), "it is set here"));
        }
    }
}

pub(super) fn check(changes: &[Change], new: &[LogEntry], tree: &Tree, base: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let Some(first) = new.iter().find(|entry| entry.0.is_on(FIELD)) else { return };
    if let Some(other) = new.iter().find(|entry| !entry.0.is_on(FIELD)) {
        let diagnostic = error(first, format!("either all new entries have `{FIELD}` or none"));
        return diagnostics.push(diagnostic.related(other.0.span, "this one does not"));
    }
    for change in changes.iter().filter(|change| !change.only_adds_points) {
        let diagnostic = error(first, format!("`{}` changes more than by new points on its curves", change.key.name));
        diagnostics.push(diagnostic.related(change.key.fields.span, change.description.join("; ")));
    }
    for removed in base.keys().filter(|key| tree.key(key.name).is_none()) {
        diagnostics.push(error(first, format!("`{}` was removed in the same change", removed.name)));
    }
    for entry in new {
        let is_named =
            |change: &Change| Scenario::ALL.into_iter().any(|scenario| entry.covers(change.key.name, scenario));
        if !changes.iter().any(|change| change.adds_points && is_named(change)) {
            diagnostics.push(error(entry, "the entry's keys have no new point to run".into()));
        }
    }
}
