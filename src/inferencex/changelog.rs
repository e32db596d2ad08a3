//! The entries of `perf-changelog.yaml`: reading them, and the text of a new one.

use super::layout::CHANGELOG;
use super::master::{Block, Scenario};
use super::references::matches_pattern;
use super::tree::Tree;
use crate::yaml;

pub(crate) const PULL_REQUESTS: &str = "https://github.com/SemiAnalysisAI/InferenceX/pull/";
pub(crate) const PLACEHOLDER: &str = "XXX";
/// How every entry starts, at the first column.
pub(crate) const OPENING: &str = "- config-keys:";

#[derive(Clone, Copy)]
pub(crate) struct LogEntry<'a>(pub(crate) Block<'a>);

impl Tree {
    pub(crate) fn changelog(&self) -> Vec<LogEntry<'_>> {
        let items = self.document(CHANGELOG).and_then(|document| document.root.as_list()).unwrap_or_default();
        items.iter().filter_map(Block::of_item).map(LogEntry).collect()
    }

    /// The entries that `base` does not have. With no base, those whose link has no number yet.
    pub(crate) fn new_entries(&self, base: Option<&Tree>) -> Vec<LogEntry<'_>> {
        let mut entries = self.changelog();
        let Some(base) = base else {
            entries.retain(|entry| !entry.is_numbered());
            return entries;
        };
        let mut old = base.changelog();
        // Comparing by content keeps an entry that was put in the wrong place from making all later ones new.
        entries.retain(|entry| old.iter().position(|old| old.says_the_same(*entry)).map(|at| old.remove(at)).is_none());
        entries
    }
}

impl<'a> LogEntry<'a> {
    pub(crate) fn link(self) -> &'a str {
        self.0.text("pr-link").unwrap_or_default()
    }

    fn is_numbered(self) -> bool {
        self.link().split('/').any(is_number)
    }

    pub(crate) fn has_final_link(self) -> bool {
        is_final_link(self.link())
    }

    pub(crate) fn has_placeholder_link(self) -> bool {
        self.link().strip_prefix(PULL_REQUESTS).unwrap_or(self.link()) == PLACEHOLDER
    }

    fn says_the_same(self, other: LogEntry) -> bool {
        ["config-keys", "description"]
            .into_iter()
            .all(|field| self.0.get(field).map(|node| &node.value) == other.0.get(field).map(|node| &node.value))
    }

    /// Whether CI runs this scenario of this key for the entry.
    pub(crate) fn covers(self, key: &str, scenario: Scenario) -> bool {
        let texts = |field| self.0.items(field).iter().filter_map(|item| item.as_str());
        texts("config-keys").any(|pattern| matches_pattern(pattern, key))
            && (texts("scenario-type").next().is_none() || texts("scenario-type").any(|name| name == scenario.name()))
    }
}

pub(crate) fn is_final_link(link: &str) -> bool {
    link.strip_prefix(PULL_REQUESTS).is_some_and(is_number)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What must come between the history and a new entry, so that one empty line parts them.
pub(crate) fn separator(history: &str) -> &'static str {
    match history {
        _ if history.is_empty() || history.ends_with("\n\n") => "",
        _ if history.ends_with('\n') => "\n",
        _ => "\n\n",
    }
}

pub(crate) struct NewEntry {
    pub(crate) keys: Vec<String>,
    /// `None` runs every scenario of the keys.
    pub(crate) scenario: Option<Scenario>,
    pub(crate) description: Vec<String>,
    pub(crate) pull_request: Option<u64>,
    pub(crate) evals_only: bool,
}

impl NewEntry {
    /// Laid out as the merge gate demands and as the history is.
    pub(crate) fn text(&self) -> String {
        let mut lines = vec![OPENING.to_owned()];
        lines.extend(self.keys.iter().map(|key| format!("    - {}", yaml::quote(key))));
        lines.extend(self.scenario.map(|scenario| format!("  scenario-type:\n    - {}", scenario.name())));
        lines.push("  description:".into());
        lines.extend(self.description.iter().map(|line| format!("    - {}", double_quoted(line))));
        let number = self.pull_request.map_or_else(|| PLACEHOLDER.into(), |number| number.to_string());
        lines.push(format!("  pr-link: {PULL_REQUESTS}{number}"));
        lines.extend(self.evals_only.then(|| "  evals-only: true".into()));
        lines.join("\n") + "\n"
    }
}

/// Descriptions are in double quotes by custom. Text that needs escapes is left to the YAML writer.
fn double_quoted(text: &str) -> String {
    let quoted = yaml::quote(text);
    if quoted == text { format!("\"{text}\"") } else { quoted }
}
