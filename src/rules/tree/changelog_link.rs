//! A changelog link that is no pull request's URL.

use super::examples::{MASTER, NEW_ENTRY, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::inferencex::changelog::{LogEntry, PLACEHOLDER, PULL_REQUESTS};
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogLink,
    checks: &[],
    summary: "a `pr-link` that is neither a pull request's URL nor the placeholder `XXX`",
    why: "The merge tool replaces `XXX` with the pull request's number, and refuses any other placeholder. That is an \
          error in an entry that `--base` shows to be new. Otherwise it is a warning, as is an `XXX` that was merged \
          without being filled in.",
    bad: &[MASTER, SCRIPT, changelog!("dsr1-fp8-b200-sglang", "TBD")],
    good: &[NEW_ENTRY],
};

/// `has_base` says that `new` is certain, and not guessed from the links.
pub(super) fn check(all: &[LogEntry], new: &[LogEntry], has_base: bool, diagnostics: &mut Vec<Diagnostic>) {
    let last_merged = all.iter().rposition(|entry| entry.has_final_link()).unwrap_or(0);
    for (at, entry) in all.iter().enumerate().filter(|(_, entry)| !entry.link().is_empty() && !entry.has_final_link()) {
        let is_new = has_base && new.iter().any(|new| new.0.span == entry.0.span);
        let (message, help) = match entry.has_placeholder_link() {
            true if is_new || at >= last_merged => continue,
            true => {
                ("this entry was merged without its pull request's number", format!("write `{PULL_REQUESTS}NUMBER`"))
            }
            false => (
                "this is no link to a pull request",
                format!("write `{PULL_REQUESTS}NUMBER`, with `{PLACEHOLDER}` until the number is known"),
            ),
        };
        let severity = if is_new { Severity::Error } else { Severity::Warning };
        diagnostics.push(RULE.id.finding(severity, entry.0.span_of("pr-link"), message).help(help));
    }
}
