//! The changelog of a tree in which each pull request adds a file. These are findings of the other changelog rules.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::inferencex::Tree;
use crate::inferencex::changelog::{LogEntry, pull_request_of};
use crate::inferencex::changes::Side;
use crate::inferencex::layout::{CHANGELOG, CHANGELOG_FOLDER};

pub(super) fn check_names(tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    for path in tree.changelog_files().filter(|path| pull_request_of(path).is_none()) {
        let Some(file) = tree.text(path) else { continue };
        let message = "a changelog file must be named by the number of its pull request";
        let diagnostic = RuleId::ChangelogFormat.error(Span::new(file, 0..0), message);
        diagnostics.push(diagnostic.help(format!("rename it to {CHANGELOG_FOLDER}/NUMBER.yaml")));
    }
}

/// `new` are the entries that `base` does not have.
pub(super) fn check_changes(side: Side, base: Side, new: &[LogEntry], diagnostics: &mut Vec<Diagnostic>) {
    let Some(first_key) = side.tree.keys().next() else { return };
    for path in base.tree.changelog_files() {
        let old = base.tree.text(path).map(|file| &base.sources.file(file).text);
        let (span, fate) = match side.tree.text(path) {
            Some(file) if old.is_some_and(|old| old.lines().eq(side.sources.file(file).text.lines())) => continue,
            Some(file) => (Span::new(file, 0..0), "changed"),
            None => (first_key.fields.span, "deleted"),
        };
        let message = format!("{} was {fate} after it was merged", path.display());
        let diagnostic = RuleId::ChangelogHistory.error(span, message.clone()).subject(message);
        diagnostics.push(diagnostic.help("restore it, and add a file for this pull request"));
    }
    // A branch that is older than the folder keeps the rules of the single file.
    if !base.tree.has_changelog_folder() {
        return;
    }
    let frozen = side.tree.text(CHANGELOG);
    let (appended, files): (Vec<&LogEntry>, Vec<_>) = new.iter().partition(|entry| Some(entry.0.span.file) == frozen);
    if let Some(entry) = appended.first() {
        let message = format!("{CHANGELOG} takes entries only from pull requests older than {CHANGELOG_FOLDER}/");
        let help = "`recipec changelog --pr NUMBER` writes a file of its own";
        diagnostics.push(RuleId::ChangelogFormat.warning(entry.0.span, message).help(help));
    }
    if let [first, second, ..] = files[..] {
        let diagnostic = RuleId::ChangelogFormat.warning(second.0.span, "a pull request adds one file");
        diagnostics.push(diagnostic.related(first.0.span, "this one is new too").help("join them"));
    }
    for removed in base.tree.keys().filter(|key| side.tree.key(key.name).is_none()) {
        if !new.iter().any(|entry| entry.retires(removed.name)) {
            let span = new.last().map_or(first_key.fields.span, |entry| entry.0.span);
            let message = format!("`{}` was removed, but no new changelog entry retires it", removed.name);
            let diagnostic = RuleId::ChangelogMissing.error(span, message).subject(removed.name);
            diagnostics.push(diagnostic.help("list it under `retired-keys`, as `recipec changelog` does"));
        }
    }
}
