//! `recipec bump`.

use std::path::PathBuf;

use super::{Failure, Outcome, Status, terminal};
use crate::base::wording::counted;
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::project::{Inputs, Report, Search};
use crate::rewrite::bump::{Bump, Image, Plan};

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

pub(super) fn run(args: Args) -> Outcome {
    if args.old.is(args.new.as_str()) && args.new.is(args.old.as_str()) {
        return Err(Failure::Message("the old and the new image are the same".into()));
    }
    let inputs = Inputs::find(&args.paths, Search::default(), &Disk)?;
    terminal::note(&inputs.passed_over.note());
    let plan = Plan::new(Bump { old: args.old, new: args.new }, &args.keys, inputs, &Disk)?;
    if !plan.refusals.is_empty() {
        terminal::diagnostics(&plan.refusals, &plan.sources);
        terminal::note("no file was changed");
        return Ok(Status::Findings);
    }
    plan.retired_notes()?.iter().for_each(|note| terminal::note(note));
    if plan.edits.texts.is_empty() {
        let left = plan.left();
        if !left.is_empty() {
            terminal::print_lines(&format!("left to change by hand:\n{}", left.concat()))?;
        }
        terminal::note(&format!("error: {}", plan.why_no_edit()));
        return Ok(Status::Findings);
    }
    let findings = plan.new_findings();
    if !args.dry_run {
        let mut transaction = Transaction::default();
        for (file, text) in &plan.edits.texts {
            transaction.edit(plan.sources.file(*file), text)?;
        }
        transaction.commit()?;
    }
    report(&plan, &findings, args.dry_run)?;
    Ok(if findings.errors().next().is_none() && plan.unread.is_empty() { Status::Success } else { Status::Findings })
}

fn report(plan: &Plan, findings: &Report, is_dry_run: bool) -> Result<(), Failure> {
    let (mut text, left) = (plan.done().concat(), plan.left());
    let verb = if is_dry_run { "would change" } else { "changed" };
    let mut summary = format!("{verb} {}", counted(plan.edits.texts.len(), "file"));
    if !left.is_empty() {
        text += &format!("\nleft to change by hand:\n{}", left.concat());
        summary += &format!("; {} left to change by hand", counted(left.len(), "place"));
    }
    let errors = findings.errors().count();
    for (count, kind) in [(errors, "error"), (findings.diagnostics.len() - errors, "warning")] {
        if count > 0 {
            summary += &format!("; {} with the new image", counted(count, kind));
        }
    }
    terminal::print_lines(&text)?;
    terminal::diagnostics(&findings.diagnostics, &findings.sources);
    plan.caveats().for_each(|note| terminal::note(&note));
    terminal::note(&summary);
    Ok(())
}
