//! `recipec changelog`: appends an entry to InferenceX's changelog.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::Sources;
use crate::disk::Disk;
use crate::disk::git::Revision;
use crate::disk::transaction::Transaction;
use crate::inferencex::Tree;
use crate::inferencex::changelog::{NewEntry, file_of};
use crate::inferencex::changes::{self, Side};
use crate::inferencex::layout::CHANGELOG;
use crate::project::tree::{self, Base};
use crate::rewrite::changelog::{self, Request};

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
    /// The number of the pull request [default: the placeholder XXX; needed in a tree with perf-changelog/]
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
        Some(folder) => tree::find(folder, &Disk).ok_or_else(|| tree::no_tree(folder, &Disk))?,
        None => {
            tree::above(Path::new("."), &Disk).ok_or_else(|| tree::no_tree(Path::new("the current folder"), &Disk))?
        }
    };
    let mut sources = Sources::default();
    let tree = tree::read(&root, &[], &Disk, &mut sources)?;
    if !tree.faults.is_empty() {
        terminal::diagnostics(&tree.faults, &sources);
        return Ok(Status::Findings);
    }
    changelog::refuse_unknown_keys(&args.keys, &tree)?;

    let revision = args.base.as_deref().unwrap_or("HEAD");
    let read_base = || Base::read(&root, revision, &Revision::open(&root, revision)?);
    let base = match read_base() {
        // A re-run needs no history: it is looked at only to word the description.
        Err(_) if args.base.is_none() && !args.keys.is_empty() => None,
        base => Some(base?),
    };
    let base = base.as_ref().map(Base::side);
    let changes = base.map(|base| changes::between(base, Side { tree: &tree, sources: &sources })).unwrap_or_default();
    let request =
        Request { keys: &args.keys, message: &args.message, pull_request: args.pr, evals_only: args.evals_only };
    let Some(entry) = changelog::entry(&request, &changes, &tree, base.map(|base| base.tree)) else {
        terminal::note(&match changes.len() {
            0 => format!(
                "no key has changed since {revision}: pass --base for an older revision, or name keys to re-run"
            ),
            _ => format!("each key that changed since {revision} has an entry already"),
        });
        return Ok(Status::Success);
    };
    if tree.has_changelog_folder() {
        add_file(&entry, &tree, args.dry_run)
    } else {
        append_entry(&entry, &tree, &sources, args.dry_run)
    }
}

fn add_file(entry: &NewEntry, tree: &Tree, dry_run: bool) -> Outcome {
    let text = entry.file_text();
    if !dry_run {
        let unnumbered = || Failure::Message("this tree names a changelog file by its pull request: pass --pr".into());
        let file = file_of(entry.pull_request.ok_or_else(unnumbered)?);
        let path = tree.root.join(&file);
        if tree.has(&file) {
            let advice = "edit it, or delete it and run this again";
            return Err(Failure::Message(format!("{} exists already: {advice}", path.display())));
        }
        let mut transaction = Transaction::default();
        transaction.create(&path, text.as_bytes())?;
        transaction.commit()?;
        terminal::note(&format!("wrote {}:", path.display()));
    }
    terminal::print(&text)?;
    Ok(Status::Success)
}

fn append_entry(entry: &NewEntry, tree: &Tree, sources: &Sources, dry_run: bool) -> Outcome {
    let path = tree.root.join(CHANGELOG);
    let file = tree.text(CHANGELOG).ok_or_else(|| Failure::Message(format!("there is no {}", path.display())))?;
    let (history, text) = (sources.file(file), entry.text());
    let Some(appended) = changelog::append(history, &text, tree.changelog().len()) else {
        terminal::note(&format!("error: {} does not end in a list that an entry can be appended to", path.display()));
        return Ok(Status::Findings);
    };
    if !dry_run {
        let mut transaction = Transaction::default();
        transaction.edit(history, &appended)?;
        transaction.commit()?;
        terminal::note(&format!("appended to {}:", path.display()));
    }
    terminal::print(&text)?;
    Ok(Status::Success)
}
