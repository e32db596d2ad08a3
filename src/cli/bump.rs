//! `recipec bump`.

mod keys;
mod report;
mod source;
mod yaml;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::keys::Keys;
use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Sources};
use crate::catalog::EngineKind;
use crate::disk;
use crate::disk::transaction::Transaction;
use crate::project::inputs::{Input, Project};
use crate::rewrite::bump::{self, Bump, Image, Job};
use crate::rewrite::mtp::new_findings;

/// Change an image wherever it is named, and migrate the flags that its engine renamed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec bump lmsysorg/sglang:v0.5.8.post1-cu130 lmsysorg/sglang:v1.0.1 recipes/h200
  recipec bump --dry-run --key 'qwen3.5-fp8-h100-*' lmsysorg/sglang:v0.5.16 lmsysorg/sglang:v0.5.17 InferenceX

Exit status: 0 if the files are ready to run, 1 if it refused or errors are left to fix by hand, 2 for a wrong call
or a file that cannot be read or written.")]
pub(super) struct Args {
    /// The image to replace
    old: Image,
    /// The image to put in its place
    new: Image,
    /// .recipe files, srt-slurm YAML, InferenceX trees and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only this InferenceX key or this recipe of a .recipe file; `*` stands for any text. May be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// Write nothing, and say what would change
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
        return Err(Failure::Message("the old and the new image are the same".into()));
    }
    let mut sources = Sources::default();
    let project = Project::open(&args.paths, &mut sources)?;
    let inputs = project.inputs(disk::is_source_or_yaml)?;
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
            transaction.edit(run.sources.file(*file), text)?;
        }
        transaction.commit()?;
    }
    run.report(args.dry_run)?;
    Ok(if run.new_errors.is_empty() { Status::Success } else { Status::Findings })
}

impl Run<'_> {
    /// `checked` holds the findings before and after, and the sources of the latter.
    fn finish(
        &mut self,
        jobs: &[(Job, bool)],
        outcome: bump::Outcome,
        checked: Option<(Vec<Diagnostic>, Vec<Diagnostic>, Sources)>,
    ) {
        for (job, moves) in jobs {
            self.engines.extend(job.deployment.engine.filter(|_| *moves));
            self.images.extend(job.images().filter(|_| !self.keys.are_given()).map(str::to_owned));
        }
        if let Some((before, mut after, sources)) = checked {
            after.retain(Diagnostic::is_error);
            let new = new_findings(&before, after);
            self.new_errors.extend((!new.is_empty()).then_some((new, sources)));
        }
        self.add(outcome);
    }

    fn add(&mut self, outcome: bump::Outcome) {
        self.outcome.texts.extend(outcome.texts);
        self.outcome.done.extend(outcome.done);
        self.outcome.left.extend(outcome.left);
    }
}
