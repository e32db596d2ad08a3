//! A changelog that did more than grow since the base revision.

use super::examples::{File, MASTER, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::inferencex::changelog::{self, OPENING, is_final_link};
use crate::inferencex::changes::Side;
use crate::inferencex::layout::CHANGELOG;
use crate::rules::Rule;

const MERGED: File = changelog!("dsr1-fp8-b200-sglang", "100");

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogHistory,
    checks: &[],
    summary: "a changelog whose old bytes changed since `--base`",
    why: "The merge gate wants the old file, byte for byte, at the start of the new one: even trimming a trailing \
          space fails it. The one edit that it allows is to replace old links with numbered ones, in a change that \
          adds no entry. A merged file of `perf-changelog/` may not change at all. It is an error. \
          If the base has moved on since you branched, rebase or pass the merge base.",
    bad: &[("HEAD:perf-changelog.yaml", MERGED.1), MASTER, SCRIPT, changelog!("dsr1-*", "100")],
    good: &[MERGED],
};

pub(super) fn check(side: Side, base: Side, diagnostics: &mut Vec<Diagnostic>) {
    let Some(old) = base.tree.text(CHANGELOG).map(|file| base.sources.file(file).text.as_str()) else { return };
    let Some(file) = side.tree.text(CHANGELOG).map(|file| side.sources.file(file)) else {
        let first_key = side.tree.keys().next().map(|key| key.fields.span);
        let deleted = |span| RULE.id.error(span, format!("{CHANGELOG} was deleted")).help("restore it");
        return diagnostics.extend(first_key.map(deleted));
    };
    let error = |line: usize, message: &str| {
        let range = file.line_range(line.min(file.line(file.text.len().saturating_sub(1))));
        let span = Span::new(file.id, range.start..range.start + file.text[range].trim_end_matches('\n').len());
        RULE.id.error(span, message)
    };
    if let Some(added) = file.text.strip_prefix(old) {
        let separator = changelog::separator(old);
        // An empty line that is missing, or that holds spaces, is reported as a fault of format.
        let entry = added.trim_start_matches(' ').strip_prefix(separator).unwrap_or(added);
        if !added.is_empty() && !entry.starts_with(OPENING) {
            let message = "what follows the history must be one empty line and a new entry";
            diagnostics.push(error(file.line(old.len()), message).help(format!("start the addition with `{OPENING}`")));
        }
        return;
    }

    let (old_lines, new_lines): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), file.text.split_inclusive('\n').collect());
    let changed: Vec<usize> = (0..old_lines.len()).filter(|&at| new_lines.get(at) != Some(&old_lines[at])).collect();
    let corrects_link = |at: &usize| {
        let link = new_lines.get(*at).and_then(|line| line.strip_prefix("  pr-link:"));
        old_lines[*at].starts_with("  pr-link:")
            && link.is_some_and(|link| is_final_link(link.trim().trim_matches(['"', '\''])))
    };
    diagnostics.extend(match changed.iter().find(|at| !corrects_link(at)) {
        Some(&at)
            if new_lines.get(at).is_some_and(|new| new.lines().eq(old_lines[at].lines()) && new.contains('\r')) =>
        {
            let help = "its line endings are now CRLF, and git will commit them: save it with LF line endings";
            Some(error(at + 1, "the changelog's history was changed from here on").help(help))
        }
        Some(&at) => {
            let help = format!(
                "line {} was `{}`: restore the file and append at its end",
                at + 1,
                old_lines[at].trim_end_matches('\n')
            );
            Some(error(at + 1, "the changelog's history was changed from here on").help(help))
        }
        None => changed.first().filter(|_| new_lines.len() > old_lines.len()).map(|at| {
            error(at + 1, "an old link is corrected in a change that also adds to the changelog")
                .help("make the correction in a pull request of its own")
        }),
    });
}
