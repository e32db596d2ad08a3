//! Diagnostics for people: a heading, the user's own lines, and what to do.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, SourceCode};
use rayon::prelude::*;

use super::excerpt::Excerpt;
use super::{reach, severity_name};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, printable};

/// A message that quotes a huge value is cut after this many characters.
const LONGEST_TEXT: usize = 1000;
/// No one reads more findings of one rule in one file.
const MOST_ALIKE: usize = 1000;

pub(crate) fn human(diagnostics: &[Diagnostic], sources: &Sources, color: bool) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    let is_drawn = |diagnostic: &&Diagnostic| {
        let count = counts.entry((diagnostic.span.file, diagnostic.severity, diagnostic.rule.name())).or_default();
        *count += 1;
        *count <= MOST_ALIKE
    };
    let drawn: Vec<&Diagnostic> = diagnostics.iter().filter(is_drawn).collect();
    let mut text: String = drawn.par_iter().with_min_len(16).map(|it| render(it, sources, color)).collect();
    for ((file, severity, rule), count) in counts.into_iter().filter(|(_, count)| *count > MOST_ALIKE) {
        let (path, more) = (shown(&sources.file(file).path.display().to_string()), count - MOST_ALIKE);
        let heading = format!("{}[{rule}]", severity_name(severity));
        let _ = writeln!(text, "{heading}: {more} more in {path}; `recipec check --format json` lists them all\n");
    }
    text
}

fn render(diagnostic: &Diagnostic, sources: &Sources, color: bool) -> String {
    let excerpt = Excerpt::of(diagnostic, sources);
    let mut theme = if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let styles = &mut theme.styles;
    let (help_style, note_style) = (styles.help, styles.advice);
    let main_style = if diagnostic.is_error() { styles.error } else { styles.warning };
    styles.error = if color { main_style.bold() } else { main_style };
    styles.highlights = excerpt.labels.iter().map(|it| if it.primary() { styles.error } else { note_style }).collect();
    // The heading takes the place of miette's icon, which keeps a finding's rule and message on one line for `grep`.
    theme.characters.error = format!("{}[{}]:", severity_name(diagnostic.severity), diagnostic.rule);
    (theme.characters.underline, theme.characters.underbar) = ('━', '┯');

    let handler = GraphicalReportHandler::new_themed(theme).with_context_lines(0).with_wrap_lines(false);
    let mut text = String::new();
    // Writing to a string cannot fail, and the excerpt holds every span that miette asks for.
    let _ = handler.render_report(&mut text, &Shown { message: shown(&diagnostic.message), excerpt });
    text.drain(..text.len() - text.trim_start().len());

    let fix = diagnostic.fix.as_ref().map(|fix| format!("{} (`recipec check --fix` does this)", fix.title));
    for (label, note) in [("note", reach(diagnostic)), ("help", diagnostic.help.clone()), ("fix", fix)] {
        for (at, line) in note.iter().flat_map(|note| note.split('\n')).enumerate() {
            let label = if at == 0 { format!("{label}:") } else { " ".repeat(label.len() + 1) };
            let _ = writeln!(text, "  {} {}", help_style.style(label), shown(line));
        }
    }
    text + "\n"
}

pub(super) fn shown(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// A diagnostic as miette takes it.
#[derive(Debug)]
struct Shown {
    message: String,
    excerpt: Excerpt,
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Shown {}

impl miette::Diagnostic for Shown {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpt)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpt.labels.iter().cloned()))
    }
}
