//! `recipec changelog`: appends an entry to InferenceX's changelog.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, did_you_mean, terminal};
use crate::base::source::{SourceFile, Sources};
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::inferencex::Tree;
use crate::inferencex::changelog::{self, NewEntry};
use crate::inferencex::changes::{self, Change, Side};
use crate::inferencex::layout::CHANGELOG;
use crate::inferencex::master::Scenario;
use crate::inferencex::references::matches_pattern;
use crate::project::tree;
use crate::yaml;

/// Append the InferenceX changelog entry for the keys that changed, or for a re-run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec changelog --base origin/main    An entry for the keys that this branch changes
  recipec changelog dsr1-fp8-b200-trt -m 'Run again after the driver update'")]
pub(super) struct Args {
    /// Master keys to run, changed or not; `*` stands for any text [default: the keys that changed]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// The InferenceX checkout [default: the one around the current folder]
    #[arg(long, value_name = "TREE")]
    tree: Option<PathBuf>,
    /// The git revision to compare with [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A line of the description, in place of the derived ones; may be repeated
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Vec<String>,
    /// The number of the pull request [default: the placeholder XXX]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u64).range(1..))]
    pr: Option<u64>,
    /// Run the accuracy jobs and no throughput jobs
    #[arg(long)]
    evals_only: bool,
    /// Write nothing, and print the entry
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let root = match &args.tree {
        Some(folder) => tree::find(folder).ok_or_else(|| tree::no_tree(folder))?,
        None => tree::above(Path::new(".")).ok_or_else(|| tree::no_tree(Path::new("the current folder")))?,
    };
    let mut sources = Sources::default();
    let mut tree = tree::read_own_files(&root, &[], &mut sources)?;
    if !tree.faults.is_empty() {
        terminal::diagnostics(&tree.faults, &sources);
        return Ok(Status::Findings);
    }
    tree.read_references(&Disk, &mut sources)?;
    let path = root.join(CHANGELOG);
    let file = tree.text(CHANGELOG).ok_or_else(|| Failure::Message(format!("there is no {}", path.display())))?;
    let history = sources.file(file);
    refuse_unknown_keys(&args.keys, &tree)?;

    let revision = args.base.as_deref().unwrap_or("HEAD");
    let base = match tree::read_revision(&root, revision) {
        // A re-run needs no history: it is looked at only to word the description.
        Err(_) if args.base.is_none() && !args.keys.is_empty() => None,
        base => Some(base?),
    };
    let changes = base.as_ref().map_or_else(Vec::new, |(old, old_sources)| {
        changes::between(Side { tree: old, sources: old_sources }, Side { tree: &tree, sources: &sources })
    });
    let entry = if args.keys.is_empty() {
        let written = tree.new_entries(base.as_ref().map(|(old, _)| old));
        let lacks_entry = |change: &&Change| !change.is_covered_by(&written);
        let open: Vec<&Change> = changes.iter().filter(lacks_entry).collect();
        if open.is_empty() {
            terminal::note(&match changes.len() {
                0 => format!(
                    "no key has changed since {revision}: pass --base for an older revision, or name keys to re-run"
                ),
                _ => format!("each key that changed since {revision} has an entry already"),
            });
            return Ok(Status::Success);
        }
        new_entry(open.iter().map(|change| change.key.name.to_owned()).collect(), &open, &args)
    } else {
        let is_named = |change: &&Change| args.keys.iter().any(|pattern| matches_pattern(pattern, change.key.name));
        let named: Vec<&Change> = changes.iter().filter(is_named).collect();
        NewEntry { scenario: None, ..new_entry(distinct(args.keys.iter().cloned()), &named, &args) }
    };

    let text = entry.text();
    let Some(appended) = append(history, &text, tree.changelog().len()) else {
        terminal::note(&format!("error: {} does not end in a list that an entry can be appended to", path.display()));
        return Ok(Status::Findings);
    };
    if !args.dry_run {
        let mut transaction = Transaction::default();
        transaction.edit(history, &appended)?;
        transaction.commit()?;
        terminal::note(&format!("appended to {}:", path.display()));
    }
    terminal::print(&text)?;
    Ok(Status::Success)
}

fn refuse_unknown_keys(patterns: &[String], tree: &Tree) -> Result<(), Failure> {
    let names = || tree.keys().map(|key| key.name);
    let Some(unknown) = patterns.iter().find(|pattern| !names().any(|name| matches_pattern(pattern, name))) else {
        return Ok(());
    };
    let hint = did_you_mean(unknown, names());
    Err(Failure::Message(format!("no master has a key `{unknown}`{hint}")))
}

fn new_entry(keys: Vec<String>, changes: &[&Change], args: &Args) -> NewEntry {
    // Naming the scenario spares CI the others, where a key has several.
    let is_only = |scenario: &Scenario| changes.iter().all(|change| change.scenarios.iter().eq([scenario]));
    let spares_rows =
        |scenario: &Scenario| changes.iter().flat_map(|change| change.key.rows()).any(|row| row.scenario != *scenario);
    let description = match (args.message.as_slice(), changes) {
        ([], []) => vec!["Re-run with no change to the configuration".into()],
        ([], _) => describe(changes, keys.len()),
        (lines, _) => lines.to_vec(),
    };
    NewEntry {
        keys,
        scenario: Scenario::ALL.into_iter().filter(is_only).find(spares_rows),
        description,
        pull_request: args.pr,
        evals_only: args.evals_only,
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
fn append(history: &SourceFile, entry: &str, entries: usize) -> Option<String> {
    let separator = changelog::separator(&history.text.replace("\r\n", "\n"));
    let text = history.text.clone() + &format!("{separator}{entry}").replace('\n', history.newline());
    let mut sources = Sources::default();
    let file = sources.add_text(&history.path, text.clone());
    (yaml::read(sources.file(file)).ok()?.root.as_list()?.len() == entries + 1).then_some(text)
}
