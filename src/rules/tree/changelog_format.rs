//! Bytes of the changelog that the merge gate refuses.

use super::examples::{MASTER, NEW_ENTRY, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Edit, Encoding, SourceFile, Span};
use crate::inferencex::changelog::{LogEntry, OPENING};
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ChangelogFormat,
    checks: &[],
    summary: "a changelog that InferenceX's merge gate refuses for its layout",
    why: "The merge tools work on the bytes of the file. It must be UTF-8 without tabs or carriage returns, and each \
          entry must start with `- config-keys:` in the first column. A new entry follows exactly one empty line, and \
          the file ends with exactly one newline. The check of a pull request lets most of this pass, so the fault \
          shows only when the sweep has run and the merge fails. It is an error.\n\nIn a tree with \
          `perf-changelog/`, a file that is not named `NUMBER.yaml` is an error. With `--base`, a second new file and \
          a new entry in the single file are warnings.",
    bad: &[MASTER, SCRIPT, changelog!("dsr1-fp8-b200-sglang", "XXX", "\n")],
    good: &[NEW_ENTRY],
};

/// `kept` is the length of the history, if a base shows that it is whole.
pub(super) fn check(
    file: &SourceFile,
    all: &[LogEntry],
    new: &[LogEntry],
    kept: Option<usize>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let text = file.text.as_str();
    let error = |range, message: &str| RULE.id.error(Span::new(file.id, range), message).subject(message);
    let edit = |range, text: &str| vec![Edit { span: Span::new(file.id, range), text: text.into() }];
    if !matches!(file.encoding, Encoding::Utf8 | Encoding::Utf8WithCrlf) {
        diagnostics
            .push(error(0..0, "the changelog is not plain UTF-8").help("save it as UTF-8 without a byte-order mark"));
    }
    let line_endings = "save it with LF line endings, not CRLF";
    for (character, name, help) in [('\r', "a carriage return", line_endings), ('\t', "a tab", "use spaces")] {
        if let Some(at) = text.find(character) {
            diagnostics.push(error(at..at + 1, &format!("the changelog holds {name}")).help(help));
        }
    }
    let line_start = |entry: &LogEntry| file.line_range(file.line(entry.0.span.start as usize)).start;
    for entry in all
        .iter()
        .filter(|entry| entry.0.get("config-keys").is_some() && !text[line_start(entry)..].starts_with(OPENING))
    {
        let message = format!("an entry must start with `{OPENING}` in the first column");
        diagnostics.push(error(entry.0.span.range(), &message).help("put `config-keys` first"));
    }

    let content_end = text.trim_end_matches('\n').len();
    let last_line = file.line_range(file.line(content_end)).start..content_end;
    if !text.is_empty() && content_end == text.len() {
        diagnostics.push(
            error(last_line, "the changelog does not end with a newline")
                .fix("add it", edit(content_end..content_end, "\n")),
        );
    } else if text.ends_with("\n\n") && all.last().zip(new.last()).is_some_and(|(last, new)| last.0.span == new.0.span)
    {
        let diagnostic = error(last_line, "an empty line follows the last entry").help("end the file with one newline");
        diagnostics.push(diagnostic.fix("remove it", edit(content_end + 1..text.len(), "")));
    }
    // An entry that merged ones follow is history, even if its link never got a number.
    let is_new = |entry: &&LogEntry| new.iter().any(|new| new.0.span == entry.0.span);
    let history = all.len() - all.iter().rev().take_while(is_new).count();
    for (at, entry) in all.iter().enumerate().skip(history.max(1)).filter(|_| !text.contains('\r')) {
        let (start, span) = (line_start(entry), entry.0.span.range());
        let before = &text[..start];
        let above = before.strip_suffix('\n').unwrap_or(before);
        let spaces = above.trim_end_matches(' ').len()..above.len();
        let is_added = kept.is_some_and(|kept| spaces.start >= kept) || at > history;
        if !spaces.is_empty() && above[..spaces.start].ends_with('\n') && is_added {
            let diagnostic = error(span, "the line before a new entry must be empty, but it holds spaces");
            diagnostics.push(diagnostic.help("remove them").fix("remove them", edit(spaces, "")));
        } else if !before.ends_with("\n\n") {
            let diagnostic = error(span, "a new entry needs an empty line before it").help("add one");
            diagnostics.push(diagnostic.fix("add it", edit(start..start, "\n")));
        } else if at > history && before.ends_with("\n\n\n") {
            // The lines before the first new entry may be history, which must stay.
            diagnostics.push(
                error(span, "new entries must have exactly one empty line between them").help("remove the others"),
            );
        }
    }
}
