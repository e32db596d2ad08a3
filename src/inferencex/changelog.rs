//! The entries of `perf-changelog.yaml` and of `perf-changelog/`: reading them, and the text of a new one.

use std::path::{Path, PathBuf};

use super::layout::{CHANGELOG, CHANGELOG_FOLDER};
use super::master::{Block, Scenario};
use super::references::matches_pattern;
use super::tree::Tree;
use crate::base::value::Node;
use crate::yaml;

pub(crate) const PULL_REQUESTS: &str = "https://github.com/SemiAnalysisAI/InferenceX/pull/";
pub(crate) const PLACEHOLDER: &str = "XXX";
/// How every entry starts, at the first column.
pub(crate) const OPENING: &str = "- config-keys:";

#[derive(Clone, Copy)]
pub(crate) struct LogEntry<'a>(pub(crate) Block<'a>);

impl Tree {
    /// Whether each pull request adds a file of its own.
    pub(crate) fn has_changelog_folder(&self) -> bool {
        self.has(&Path::new(CHANGELOG_FOLDER).join("README.md"))
    }

    pub(crate) fn changelog_files(&self) -> impl Iterator<Item = &Path> {
        let count = if self.has_changelog_folder() { usize::MAX } else { 0 };
        self.yaml_below(CHANGELOG_FOLDER).take(count)
    }

    /// Whether an entry can say that keys were deleted.
    pub(crate) fn can_retire(&self) -> bool {
        self.has_changelog_folder() || self.validator.has("retired-keys")
    }

    /// The entries of the single file.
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
        let added = self.changelog_files().filter(|path| !base.has(path));
        entries.extend(added.filter_map(|path| Block::of_item(&self.document(path)?.root)).map(LogEntry));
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
        !self.0.is_on("retired")
            && texts("config-keys").any(|pattern| matches_pattern(pattern, key))
            && (texts("scenario-type").next().is_none() || texts("scenario-type").any(|name| name == scenario.name()))
    }

    /// The keys that the entry says were deleted.
    pub(crate) fn retired_keys(self) -> &'a [Node] {
        self.0.items(if self.0.is_on("retired") { "config-keys" } else { "retired-keys" })
    }

    pub(crate) fn retires(self, key: &str) -> bool {
        self.retired_keys().iter().filter_map(|item| item.as_str()).any(|pattern| matches_pattern(pattern, key))
    }
}

/// The file of a pull request, from the root of the tree.
pub(crate) fn file_of(pull_request: u64) -> PathBuf {
    Path::new(CHANGELOG_FOLDER).join(format!("{pull_request}.yaml"))
}

pub(crate) fn pull_request_of(file: &Path) -> Option<u64> {
    let number = file.file_stem()?.to_str()?.parse().ok()?;
    (file_of(number) == file).then_some(number)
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
    /// The keys that were deleted.
    pub(crate) retired: Vec<String>,
    /// `None` runs every scenario of the keys.
    pub(crate) scenario: Option<Scenario>,
    pub(crate) description: Vec<String>,
    pub(crate) pull_request: Option<u64>,
    pub(crate) evals_only: bool,
}

impl NewEntry {
    /// An item of the single file, laid out as the merge gate demands and as the history is.
    pub(crate) fn text(&self) -> String {
        let number = self.pull_request.map_or_else(|| PLACEHOLDER.into(), |number| number.to_string());
        format!("- {}\n", self.lines(Some(format!("pr-link: {PULL_REQUESTS}{number}"))).join("\n  "))
    }

    /// The whole file of a pull request.
    pub(crate) fn file_text(&self) -> String {
        self.lines(None).join("\n") + "\n"
    }

    fn lines(&self, link: Option<String>) -> Vec<String> {
        let mut lines = Vec::new();
        let mut list = |name: &str, items: Vec<String>| {
            if !items.is_empty() {
                lines.push(format!("{name}:"));
                lines.extend(items.iter().map(|item| format!("  - {item}")));
            }
        };
        let quoted = |keys: &[String]| keys.iter().map(|key| yaml::quote(key)).collect();
        list("config-keys", quoted(&self.keys));
        // An entry that only retires keys has them in place of those to run.
        list(if self.keys.is_empty() { "config-keys" } else { "retired-keys" }, quoted(&self.retired));
        list("scenario-type", self.scenario.iter().map(|scenario| scenario.name().to_owned()).collect());
        list("description", self.description.iter().map(|line| double_quoted(line)).collect());
        lines.extend(link);
        if self.keys.is_empty() {
            lines.push("retired: true".into());
        } else if self.evals_only {
            lines.push("evals-only: true".into());
        }
        lines
    }
}

/// Descriptions are in double quotes by custom. Text that needs escapes is left to the YAML writer.
fn double_quoted(text: &str) -> String {
    let quoted = yaml::quote(text);
    if quoted == text { format!("\"{text}\"") } else { quoted }
}
