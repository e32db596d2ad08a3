//! `recipec diff`.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::scope::{no_recipes, read};
use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Files, Sources, normalize};
use crate::base::wording::counted;
use crate::disk::git::Revision;
use crate::disk::{self, Disk};
use crate::inspect::{Inventory, diff};
use crate::project::config::{self, Config};
use crate::project::inputs::{Input, Project};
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
    /// .recipe files, srt-slurm YAML and folders [default: the current folder]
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
    if let Some(path) = gone.iter().find(|path| revision.files_below(path).is_empty()) {
        return Err(Failure::Message(format!(
            "{} is neither in the work tree nor in {}",
            path.display(),
            args.revision
        )));
    }
    let mut sources = Sources::default();
    // What was deleted still belongs to the project of the folder that held it.
    let above = paths[0].ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let anchors = if present.is_empty() { vec![above.to_owned()] } else { present.clone() };
    let project = Project::open(&anchors, &mut sources)?;
    let inputs = if present.is_empty() { Vec::new() } else { project.inputs(disk::is_source_or_yaml)? };
    let old_config = old_config(&revision, &args.revision, project.root.as_deref().unwrap_or(above), &mut sources)?;
    let old_inputs = old_inputs(&revision, &paths, &project, &old_config);

    let [old_options, options] = [&old_config, &project.config].map(|config| config.options(args.srt_slurm));
    let old = read(old_inputs, &revision, &mut sources, old_options)?;
    let new = read(inputs, &Disk, &mut sources, options)?;
    let (old, new) = (Inventory::new(&old, &sources, old_options), Inventory::new(&new, &sources, options));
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
        terminal::diagnostics(&old_errors, &sources);
        if !new.errors.is_empty() {
            terminal::note("in the work tree:");
        }
    }
    terminal::diagnostics(&new.errors, &sources);

    let diff = diff::diff(&old, &new);
    terminal::print(&match args.format {
        Format::Human => diff.human(&args.revision, args.all),
        Format::Markdown => diff.markdown(&args.revision),
        Format::Json => diff.json(&args.revision),
    })?;
    Ok(if old_errors.is_empty() && new.errors.is_empty() { Status::Success } else { Status::Findings })
}

fn open(near: &Path, revision: &str) -> Result<Revision, Failure> {
    Revision::open(near, revision).map_err(|failure| match failure {
        Failure::Message(message) if Path::new(revision).exists() && message.contains(revision) => {
            Failure::Message(format!("{message}; the revision comes first, as in `recipec diff HEAD {revision}`"))
        }
        other => other,
    })
}

/// The revision's own `recipec.toml`, since its srt-slurm version decides what the jobs were.
fn old_config(revision: &Revision, name: &str, root: &Path, sources: &mut Sources) -> Result<Config, Failure> {
    let path = normalize(&root.join(config::FILE_NAME));
    let bytes = match revision.read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Config::default()),
        other => other.map_err(|error| Failure::io("read", &path, &error))?,
    };
    sources.add(&path, bytes).and_then(|file| Config::parse(sources.file(file))).map_err(|fault| {
        terminal::note(&format!("the configuration of {name} cannot be read:"));
        terminal::diagnostics(&[fault], sources);
        Failure::Reported
    })
}

/// What [`Project::inputs`] would have given in the revision.
fn old_inputs(revision: &Revision, paths: &[PathBuf], project: &Project, config: &Config) -> Vec<Input> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::default());
    for argument in paths {
        for path in revision.files_below(argument) {
            let named = path == normalize(argument);
            let folder = if named { argument.parent().unwrap_or(Path::new("")) } else { argument };
            let inside = path.strip_prefix(normalize(folder)).unwrap_or(&path);
            let (real, root) = (revision.identity(folder), project.root.as_deref().map(|root| revision.identity(root)));
            let relative = root.and_then(|root| real.strip_prefix(root).ok()).unwrap_or(Path::new("")).join(inside);
            let is_excluded = || relative.ancestors().take(inside.iter().count()).any(|path| config.excludes(path));
            if (named || disk::is_source_or_yaml(&path) && !is_excluded()) && seen.insert(real.join(inside)) {
                inputs.push(Input { path, relative, named });
            }
        }
    }
    inputs
}
