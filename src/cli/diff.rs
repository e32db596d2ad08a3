//! `recipec diff`.

use std::path::{Path, PathBuf};

use super::scope::no_recipes;
use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Files, Sources};
use crate::base::wording::counted;
use crate::disk::Disk;
use crate::disk::git::{GitError, Revision};
use crate::inspect::{Inventory, diff};
use crate::project::{InputKind, Inputs, Project, Search, Wanted};
use crate::srt::Target;

/// Say what changes in the deployments since a git revision, and which edit each change comes from
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec diff HEAD                                      What the uncommitted edits do
  recipec diff origin/main recipes/ --format markdown    For a pull request")]
pub(super) struct Args {
    /// The commit, branch or tag to compare the work tree with
    #[arg(value_name = "REV")]
    revision: String,
    /// .recipe files, srt-slurm YAML, InferenceX trees and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The srt-slurm version: 1, 2 or a release [default: each side's recipec.toml, else 2]
    #[arg(long, value_name = "VERSION")]
    srt_slurm: Option<Target>,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
    /// Name every job and every place, however many there are
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Markdown,
    Json,
}

pub(super) fn run(args: Args) -> Outcome {
    let paths = if args.paths.is_empty() { vec![PathBuf::from(".")] } else { args.paths.clone() };
    let revision = open(&paths[0], &args.revision)?;
    let (present, gone): (Vec<PathBuf>, Vec<PathBuf>) = paths.iter().cloned().partition(|path| path.exists());
    if let Some(path) = gone.iter().find(|path| revision.kind(path).is_err()) {
        return Err(Failure::Message(format!(
            "{} is neither in the work tree nor in {}",
            path.display(),
            args.revision
        )));
    }
    let search = Search::of(Wanted::All, args.srt_slurm);
    // What was deleted still belongs to the project of the folder that held it.
    let above = paths[0].ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let mut inputs =
        if present.is_empty() { Inputs::around(above, &Disk)? } else { Inputs::find(&present, search, &Disk)? };
    terminal::note(&inputs.passed_over.note());
    revision.notes().iter().for_each(|note| terminal::note(note));
    let revision = revision.with_disk(&inputs.recipe_roots());
    let mut old_inputs = inputs.in_revision(&paths, above, search, &revision).inspect_err(|failure| {
        if matches!(failure, Failure::Faults(..)) {
            terminal::note(&format!("the configuration of {} cannot be read:", args.revision));
        }
    })?;
    // Without its source, generated YAML is all that tells what runs.
    let has_source = |inputs: &Inputs| inputs.of_kind(InputKind::Source).next().is_some();
    old_inputs.reads_generated = !has_source(&old_inputs);
    inputs.reads_generated = !has_source(&inputs);
    let old = Project::read(old_inputs, &revision, &Sources::default()).complete()?;
    let new = Project::read(inputs, &Disk, &old.sources).complete()?;
    let (old, new) = (Inventory::new(&old), Inventory::new(&new));
    // Any other error of the revision is history, and often what the edit repairs.
    let old_errors: Vec<Diagnostic> = old.losses().cloned().collect();
    if old.is_empty() && new.is_empty() && old_errors.is_empty() && new.errors.is_empty() {
        return Err(no_recipes(&args.paths));
    }
    if !old_errors.is_empty() {
        let errors = counted(old_errors.len(), "error");
        terminal::note(&format!(
            "{} does not compile, so not every job can be compared. It has {errors}:",
            args.revision
        ));
        terminal::diagnostics(&old_errors, new.sources);
        if !new.errors.is_empty() {
            terminal::note("in the work tree:");
        }
    }
    terminal::diagnostics(&new.errors, new.sources);

    let moved = diff::keys_moved_to_source(&old, &new);
    if moved > 0 {
        let (revision, keys) = (&args.revision, counted(moved, "key"));
        terminal::note(&format!("note: {revision} lacks the source of {keys}, so an edit shows only once it is built"));
    }
    let diff = diff::diff(&old, &new);
    terminal::print(&match args.format {
        Format::Human => diff.human(&args.revision, args.all),
        Format::Markdown => diff.markdown(&args.revision),
        Format::Json => diff.json(&args.revision),
    })?;
    Ok(if old_errors.is_empty() && new.errors.is_empty() { Status::Success } else { Status::Findings })
}

fn open(near: &Path, revision: &str) -> Result<Revision, Failure> {
    Revision::open(near, revision).map_err(|error| match error {
        GitError::UnknownRevision(message) if Path::new(revision).exists() => {
            Failure::Message(format!("{message}; the revision comes first, as in `recipec diff HEAD {revision}`"))
        }
        other => other.into(),
    })
}
