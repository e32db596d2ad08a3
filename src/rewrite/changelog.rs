//! The entry that InferenceX's changelog needs for the keys that changed, or for a re-run.

use crate::base::failure::Failure;
use crate::base::source::{SourceFile, Sources};
use crate::base::suggest::did_you_mean;
use crate::inferencex::Tree;
use crate::inferencex::changelog::{self, NewEntry};
use crate::inferencex::changes::Change;
use crate::inferencex::master::Scenario;
use crate::inferencex::references::matches_pattern;
use crate::yaml;

pub(crate) struct Request<'a> {
    /// Patterns of the keys to run. None stands for the keys that changed.
    pub(crate) keys: &'a [String],
    /// The lines of the description, in place of the derived ones.
    pub(crate) message: &'a [String],
    pub(crate) pull_request: Option<u64>,
    pub(crate) evals_only: bool,
}

/// `None` if no key is named, and the entries written since the `base` cover every change.
pub(crate) fn entry(request: &Request, changes: &[Change], tree: &Tree, base: Option<&Tree>) -> Option<NewEntry> {
    let written = tree.new_entries(base);
    let mut retired = Vec::new();
    if let Some(base) = base
        && tree.can_retire()
    {
        let is_open = |name: &&str| tree.key(name).is_none() && !written.iter().any(|entry| entry.retires(name));
        retired.extend(base.keys().map(|key| key.name).filter(is_open).map(str::to_owned));
    }
    if request.keys.is_empty() {
        let open: Vec<&Change> = changes.iter().filter(|change| !change.is_covered_by(&written)).collect();
        if open.is_empty() && retired.is_empty() {
            return None;
        }
        let keys = open.iter().map(|change| change.key.name.to_owned()).collect();
        return Some(new_entry(keys, retired, &open, request));
    }
    let is_named = |change: &&Change| request.keys.iter().any(|pattern| matches_pattern(pattern, change.key.name));
    let named: Vec<&Change> = changes.iter().filter(is_named).collect();
    Some(NewEntry { scenario: None, ..new_entry(distinct(request.keys.iter().cloned()), retired, &named, request) })
}

pub(crate) fn refuse_unknown_keys(patterns: &[String], tree: &Tree) -> Result<(), Failure> {
    let names = || tree.keys().map(|key| key.name);
    let Some(unknown) = patterns.iter().find(|pattern| !names().any(|name| matches_pattern(pattern, name))) else {
        return Ok(());
    };
    let hint = did_you_mean(unknown, names());
    Err(Failure::Message(format!("no master has a key `{unknown}`{hint}")))
}

fn new_entry(keys: Vec<String>, retired: Vec<String>, changes: &[&Change], request: &Request) -> NewEntry {
    // Naming the scenario spares CI the others, where a key has several.
    let is_only = |scenario: &Scenario| changes.iter().all(|change| change.scenarios.iter().eq([scenario]));
    let spares_rows =
        |scenario: &Scenario| changes.iter().flat_map(|change| change.key.rows()).any(|row| row.scenario != *scenario);
    let mut description = request.message.to_vec();
    if description.is_empty() {
        description = describe(changes, keys.len());
        description.extend(retired.iter().map(|key| format!("Retire {key}")));
    }
    if description.is_empty() {
        description.push("Re-run with no change to the configuration".into());
    }
    NewEntry {
        keys,
        retired,
        scenario: Scenario::ALL.into_iter().filter(is_only).find(spares_rows),
        description,
        pull_request: request.pull_request,
        evals_only: request.evals_only,
    }
}

/// What holds for all the keys is said once, and the rest after its key.
fn describe(changes: &[&Change], key_count: usize) -> Vec<String> {
    let is_shared =
        |line: &String| changes.len() >= key_count && changes.iter().all(|change| change.description.contains(line));
    let lines = changes.iter().flat_map(|change| {
        change
            .description
            .iter()
            .map(|line| if is_shared(line) { line.clone() } else { format!("{}: {line}", change.key.name) })
    });
    distinct(lines)
}

fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(texts).into_iter().collect()
}

/// The history, byte for byte, and then the entry. `None` if that does not read as one more entry.
pub(crate) fn append(history: &SourceFile, entry: &str, entries: usize) -> Option<String> {
    let separator = changelog::separator(&history.text.replace("\r\n", "\n"));
    let text = history.text.clone() + &format!("{separator}{entry}").replace('\n', history.newline());
    let mut sources = Sources::default();
    let file = sources.add_text(&history.path, text.clone());
    (yaml::read(sources.file(file)).ok()?.root.as_list()?.len() == entries + 1).then_some(text)
}
