//! Moves the comments of a YAML file to the settings that they describe.

use std::collections::BTreeMap;
use std::ops::Range;

use super::setting::{Action, Comment, Setting};
use crate::base::source::{GENERATED_MARK, SourceFile, Span, printable};
use crate::rules;
use crate::yaml::Document;

/// Comments that speak to a tool about the YAML file itself.
const NOT_CARRIED: [&str; 2] = ["# yaml-language-server:", GENERATED_MARK];

/// The comments of one file, by the start of the YAML entry that each is about.
#[derive(Default)]
pub(super) struct Comments {
    of_every_job: Vec<Setting>,
    of_entries: BTreeMap<u32, Vec<Placed>>,
}

enum Placed {
    OnValue(Comment),
    OnJob(String),
}

/// Comment lines in a row at one indentation, or one at the end of a line.
struct Block {
    text: String,
    span: Span,
    indent: usize,
    ends_line: bool,
}

impl Comments {
    /// `origins` are the entries that any job of the file has a setting for. `names` are those of the jobs' names.
    pub(super) fn of(
        file: &SourceFile,
        document: &Document,
        mut origins: Vec<Range<u32>>,
        names: &foldhash::HashSet<u32>,
    ) -> Self {
        origins.sort_by_key(|origin| origin.start);
        let mut comments = Self::default();
        let text = |line: usize| &file.text[file.line_range(line)];
        let mut next_line = 0;
        for block in blocks(file, &document.comments, &mut comments.of_every_job) {
            let next = origins.partition_point(|origin| origin.start < block.span.start);
            let (before, after) = (next.checked_sub(1).map(|at| &origins[at]), origins.get(next));
            let line = file.line(block.span.start as usize);
            let last_line = file.line(block.span.end as usize);
            // Comments in a row share the next line of YAML, which is looked for once.
            next_line = next_line.max(last_line + 1);
            while matches!(text(next_line).trim().as_bytes(), [] | [b'#', ..]) && !text(next_line).is_empty() {
                next_line += 1;
            }
            let next_code = text(next_line);
            let stands_apart = text(last_line + 1).trim().is_empty();
            let is_deeper = block.indent > next_code.len() - next_code.trim_start().len();
            let ends_section = is_deeper && (stands_apart || !text(line - 1).trim().is_empty());

            let is_about_previous = before.is_some_and(|before| {
                let is_inside = before.end > block.span.start;
                let on_its_line = file.line(before.end as usize) == line || file.line(before.start as usize) == line;
                is_inside || if block.ends_line { on_its_line } else { ends_section }
            });
            let is_at_margin = block.indent == 0 && !block.ends_line && !is_about_previous;
            let placed = match if is_about_previous { before } else { after } {
                Some(_) if is_at_margin && before.is_none() => Err(Action::Describe(block.text)),
                Some(subject) if names.contains(&subject.start) => Ok((subject, Placed::OnJob(block.text))),
                Some(subject) if is_at_margin && (stands_apart || starts_variant(next_code)) => {
                    Ok((subject, Placed::OnJob(block.text)))
                }
                Some(subject) => {
                    let is_inside = subject.start < block.span.start && block.span.start < subject.end;
                    let ends_line = block.ends_line && is_about_previous && !is_inside;
                    Ok((subject, Placed::OnValue(Comment { text: block.text, ends_line })))
                }
                None => Err(Action::Remark(block.text)),
            };
            match placed {
                Ok((subject, placed)) => comments.of_entries.entry(subject.start).or_default().push(placed),
                Err(action) => comments.of_every_job.push(Setting::bare(action)),
            }
        }
        for duplicate in &document.duplicates {
            let lost = &duplicate.lost;
            let text =
                printable(&format!("# The YAML repeats this key, and loses `{}: {}`", lost.key, lost.node.to_text()));
            let at = origins.partition_point(|origin| origin.start < duplicate.kept.key_span.start);
            match origins.get(at) {
                Some(kept) => comments
                    .of_entries
                    .entry(kept.start)
                    .or_default()
                    .push(Placed::OnValue(Comment { text, ends_line: false })),
                None => comments.of_every_job.push(Setting::bare(Action::Remark(text))),
            }
        }
        comments
    }

    /// Gives one job of the file its comments.
    pub(super) fn attach(&self, settings: &mut Vec<Setting>, name: Option<u32>) {
        let mut about_job = Vec::new();
        let placed_at =
            |start: u32| self.of_entries.get(&start).into_iter().flatten().map(move |placed| (start, placed));
        for setting in settings.iter_mut() {
            for (start, placed) in setting.origins.iter().flat_map(|origin| placed_at(origin.start)) {
                match placed {
                    Placed::OnValue(comment) => setting.comments.extend(statements(comment)),
                    Placed::OnJob(text) => about_job.push((start, text)),
                }
            }
        }
        about_job.extend(name.into_iter().flat_map(placed_at).map(|(start, placed)| match placed {
            Placed::OnJob(text) | Placed::OnValue(Comment { text, .. }) => (start, text),
        }));
        about_job.sort_by_key(|(start, _)| *start);
        settings.extend(self.of_every_job.iter().cloned());
        settings.extend(about_job.into_iter().map(|(_, text)| Setting::bare(Action::Describe(text.clone()))));
    }
}

/// Splits a comment where a line starts a new thought, so that each is written once however files combine them.
fn statements(comment: &Comment) -> Vec<Comment> {
    let mut parts: Vec<Comment> = Vec::new();
    for line in comment.text.lines() {
        let starts_sentence = line.trim_start_matches(['#', ' ']).starts_with(char::is_uppercase);
        let next = Comment { text: line.into(), ends_line: comment.ends_line };
        let is_apart =
            |last: &Comment| last.is_heading() || next.is_heading() || starts_sentence && last.text.ends_with('.');
        match parts.last_mut() {
            Some(last) if comment.ends_line || line == "#" || !is_apart(last) => last.text.extend(["\n", line]),
            _ => parts.push(next),
        }
    }
    parts
}

fn starts_variant(line: &str) -> bool {
    line.trim_start_matches("zip_").starts_with("override_")
}

/// Groups the comments. One that allows a rule becomes an `allow` in `settings`.
fn blocks(file: &SourceFile, comments: &[Span], settings: &mut Vec<Setting>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for &span in comments {
        let text = file.text[span.range()].trim_end();
        let allowed = rules::allowed_rules(text)
            .into_iter()
            .filter(|rule| rules::to_silence(rule, span, rules::OwnRules::none()).is_ok());
        settings.extend(allowed.map(|rule| Setting::bare(Action::Allow(rule.into()))));
        if NOT_CARRIED.iter().any(|start| text.starts_with(start)) {
            continue;
        }
        let line = file.line(span.start as usize);
        let before = &file.text[file.line_range(line).start..span.start as usize];
        let (text, indent, ends_line) = (printable(&text.replace('\t', " ")), before.len(), !before.trim().is_empty());
        match blocks.last_mut() {
            // A comment may go on below one that ends a line, in the same column.
            Some(last) if !ends_line && last.indent == indent && file.line(last.span.end as usize) + 1 == line => {
                last.text.extend(["\n", &text]);
                last.span = last.span.to(span);
            }
            _ => blocks.push(Block { text, span, indent, ends_line }),
        }
    }
    blocks
}
