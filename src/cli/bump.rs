//! `recipec bump`.

mod keys;
mod recipes;
mod report;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::keys::Keys;
use super::project::{Input, Project};
use super::transaction::Transaction;
use super::{Outcome, Status, terminal};
use crate::deployment::EngineKind;
use crate::diagnostic::Diagnostic;
use crate::disk;
use crate::rewrite::bump::{self, Bump, Image};
use crate::source::{FileId, Sources};

/// Change an image wherever it is named, and migrate the flags that its engine renamed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec bump lmsysorg/sglang:v0.5.8.post1-cu130 lmsysorg/sglang:v1.0.1 recipes/h200
  recipec bump --dry-run --key 'qwen3.5-fp8-h100-*' lmsysorg/sglang:v0.5.16-cu130 lmsysorg/sglang:v0.5.17-cu130 InferenceX

Exit status: 0 if the files are ready to run, 1 if it refused or errors are left to fix by hand, 2 for a wrong call.")]
pub(super) struct Args {
    /// The image to replace
    old: Image,
    /// The image to put in its place
    new: Image,
    /// .recipe files, srt-slurm YAML, InferenceX trees and folders of them [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only this InferenceX key or this recipe of a .recipe file; `*` stands for any text. May be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

/// All that a bump gathers before it writes anything.
struct Run<'a> {
    bump: Bump,
    project: &'a Project,
    sources: Sources,
    keys: Keys<'a>,
    outcome: bump::Outcome,
    refusals: Vec<Diagnostic>,
    /// Errors that the edited files have and did not have, each with the sources that it points into.
    new_errors: Vec<(Vec<Diagnostic>, Sources)>,
    /// The files in which the old image should no longer appear.
    searched: BTreeSet<FileId>,
    /// The engines of the jobs and keys that move.
    engines: BTreeSet<EngineKind>,
    /// The images that jobs and keys run, for a suggestion.
    images: BTreeSet<String>,
}

pub(super) fn run(args: Args) -> Outcome {
    if args.old.is(args.new.as_str()) && args.new.is(args.old.as_str()) {
        return Err(super::Failure::Message("the old and the new image are the same".into()));
    }
    let mut sources = Sources::default();
    let project = Project::open(&args.paths, &mut sources)?;
    let inputs = project.inputs(|path| disk::is_yaml(path) || disk::is_source(path))?;
    let (source, yaml): (Vec<Input>, Vec<Input>) = inputs.into_iter().partition(|input| disk::is_source(&input.path));
    let mut run = Run {
        bump: Bump { old: args.old, new: args.new },
        project: &project,
        sources,
        keys: Keys::new(&args.keys),
        outcome: bump::Outcome::default(),
        refusals: Vec::new(),
        new_errors: Vec::new(),
        searched: BTreeSet::new(),
        engines: BTreeSet::new(),
        images: BTreeSet::new(),
    };
    let (retired, yaml): (Vec<Input>, Vec<Input>) = yaml.into_iter().partition(keys::is_retired);
    let mut yaml: Vec<PathBuf> = yaml.into_iter().map(|input| input.path).collect();
    run.follow_masters(&mut yaml)?;
    run.yaml_files(&yaml)?;
    run.source_files(source)?;
    run.keys.require_all_found()?;

    if !run.refusals.is_empty() {
        terminal::diagnostics(&run.refusals, &run.sources);
        terminal::note("no file was changed");
        return Ok(Status::Findings);
    }
    run.note_retired(&retired)?;
    if run.outcome.texts.is_empty() {
        run.report_nothing()?;
        return Ok(Status::Findings);
    }
    if !args.dry_run {
        let mut transaction = Transaction::default();
        for (file, text) in &run.outcome.texts {
            let file = run.sources.file(*file);
            transaction.edit(&file.path, &file.encoding.encode(text))?;
        }
        transaction.commit()?;
    }
    run.report(args.dry_run)?;
    Ok(if run.new_errors.is_empty() { Status::Success } else { Status::Findings })
}

impl Run<'_> {
    fn add(&mut self, outcome: bump::Outcome) {
        self.outcome.texts.extend(outcome.texts);
        self.outcome.done.extend(outcome.done);
        self.outcome.left.extend(outcome.left);
    }
}
