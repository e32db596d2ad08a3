//! A new changelog entry that names a key which no master has.

use super::examples::{MASTER, NEW_ENTRY, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::inferencex::Tree;
use crate::inferencex::changelog::LogEntry;
use crate::inferencex::references::matches_pattern;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogUnknownKey,
    checks: &[],
    summary: "a new changelog entry that names a key which no master has",
    why: "CI makes its jobs from the keys of the new entries, and stops at one that it cannot find, so this is an \
          error. Old entries may name retired keys, and so may `retired-keys` and an entry with `retired: true`. It is a \
          warning if a master still has one of those. An entry is new if `--base` does not have it, or, without \
          `--base`, if its link has no number.",
    bad: &[MASTER, SCRIPT, changelog!("dsr1-fp8-b200-sglnag", "XXX")],
    good: &[NEW_ENTRY],
};

pub(super) fn check(new: &[LogEntry], tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let names = || tree.masters().flatten().map(|entry| entry.key.as_str());
    if !tree.knows_all_keys() {
        return;
    }
    for item in new.iter().flat_map(|entry| entry.retired_keys()) {
        if let Some(key) = item.as_str().and_then(|name| tree.key(name)) {
            let message = format!("`{}` is called retired, but a master still has it", key.name);
            let diagnostic = RULE.id.warning(item.span, message).help("remove it from one of the two");
            diagnostics.push(diagnostic.related(key.fields.span, "the key is here"));
        }
    }
    let items = new.iter().filter(|entry| !entry.0.is_on("retired")).flat_map(|entry| entry.0.items("config-keys"));
    for (pattern, span) in items.filter_map(|item| Some((item.as_str()?, item.span))) {
        if !names().any(|name| matches_pattern(pattern, name)) {
            let nearest = suggest::nearest(pattern, names());
            let diagnostic = RULE.id.error(span, format!("no master has a key `{pattern}`"));
            let diagnostic =
                diagnostic.help("name a key of a master, or a pattern with `*` that matches one").suggest(nearest);
            let place = nearest.and_then(|name| tree.key(name)).map_or(span, |key| key.fields.span);
            diagnostics.push(diagnostic.related(place, "the nearest key is here"));
        }
    }
}
