//! A key that changed without a changelog entry.

use super::examples::{COMMITTED_MASTER, NEW_ENTRY, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{SourceFile, Span};
use crate::inferencex::changelog::LogEntry;
use crate::inferencex::changes::Change;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogMissing,
    checks: &[],
    summary: "a key that changed since `--base` and has no new changelog entry",
    why: "CI runs only the keys that new entries name, so the published results would no longer be those of the \
          configuration. A key has changed if its fields, its points, its script or its recipe have. Comments and \
          layout do not count. A key that was removed counts only in a tree with `perf-changelog/`, where an entry \
          must retire it. It is an error.",
    bad: &[COMMITTED_MASTER, single_node_master!("b200", "{tp: 8, conc-list: [4, 16]}"), SCRIPT],
    good: &[NEW_ENTRY],
};

pub(super) fn check(
    changes: &[Change],
    new: &[LogEntry],
    changelog: Option<&SourceFile>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    for change in changes.iter().filter(|change| !change.is_covered_by(new)) {
        let message = format!("`{}` has changed, but no new changelog entry runs it", change.key.name);
        let help = format!("`recipec changelog` writes the entry: {}", change.description.join("; "));
        let mut diagnostic = RULE.id.error(change.key.fields.span, message).help(help);
        for file in &change.files {
            diagnostic = diagnostic.related(*file, "this file changed");
        }
        if let Some(file) = changelog {
            let end = file.text.trim_end().len();
            let last_line = Span::new(file.id, file.line_range(file.line(end)).start..end);
            diagnostic = diagnostic.related(last_line, "the entry goes after this line");
        }
        diagnostics.push(diagnostic);
    }
}
