//! `recipec check`.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{Files, is_source_or_yaml};
use crate::disk::Disk;
use crate::disk::git::Revision;
use crate::disk::transaction::Transaction;
use crate::project::config::{self, Config};
use crate::project::tree::{self, Base};
use crate::project::{Earlier, Edited, Inputs, Overlay, Project, Report, Search, Wanted};
use crate::rewrite::fix;
use crate::srt::Target;
use crate::{report, rules};

/// Find faults in srt-slurm YAML, in .recipe files or in an InferenceX tree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec check recipes/                        Every recipe below a folder
  recipec check --srt-slurm 1.0.53 job.yaml     Against one srt-slurm release
  recipec check --base origin/main --only-new   Only what a branch adds
  recipec check --format github .               Annotations for GitHub Actions
  recipec explain world-size                    What a rule finds, and why

Exit status: 0 with no errors, 1 with errors, 2 for a wrong call or a file that cannot be read or written.")]
pub(super) struct Args {
    /// .recipe files, srt-slurm YAML, InferenceX trees and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The srt-slurm version: 1, 2 or a release such as 1.0.53 [default: recipec.toml's, if any]
    #[arg(long, value_name = "VERSION")]
    srt_slurm: Option<Target>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
    /// Apply the safe fixes, and report what is left
    #[arg(long)]
    fix: bool,
    /// Exit with status 1 on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Treat named files as if found in a folder, for a hook that names every changed file
    #[arg(long)]
    only_recipes: bool,
    /// The git revision to compare with: for --only-new, and for the changelog of an InferenceX tree
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Report only the findings that the revision of --base did not have
    #[arg(long, requires = "base", conflicts_with = "fix")]
    only_new: bool,
    /// Print the page of every rule, in Markdown, and check nothing
    #[arg(long, exclusive = true, hide = true)]
    show_rules: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Source lines with notes, on standard error
    Human,
    /// One array
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0
    Sarif,
}

pub(super) fn run(args: Args) -> Outcome {
    if args.show_rules {
        return terminal::print(&rules::manual()).map(|()| Status::Success);
    }
    let (paths, mut failures) = existing(&args.paths);
    if paths.is_empty() {
        failures.iter().for_each(terminal::failure);
        return Ok(Status::Incomplete);
    }
    let mut projects = Project::read_each(find_inputs(&paths, &args)?, &Disk, &[]);
    let settings: Vec<Inputs> = projects.iter().map(|project| project.inputs.with_files(Vec::new())).collect();
    failures.extend(projects.iter_mut().flat_map(|project| project.unreadable.drain(..)));
    // The process ends soon, which frees thousands of jobs faster than dropping them does.
    let (mut found, fixed) = if args.fix { fix(projects)? } else { (Report::of(projects.leak()), [0; 2]) };
    let left_out = match (&args.base, args.only_new) {
        (Some(name), true) => Some((name.as_str(), drop_known(&mut found, &paths, &settings, name, args.search())?)),
        _ => None,
    };

    let Report { sources, diagnostics, .. } = &found;
    match args.format {
        Format::Human => terminal::diagnostics(diagnostics, sources),
        Format::Json => terminal::print(&report::json(diagnostics, sources))?,
        Format::Github => terminal::print(&report::github(diagnostics, sources))?,
        Format::Sarif => terminal::print(&report::sarif(diagnostics, sources))?,
    }
    if !matches!(args.format, Format::Human) {
        terminal::missing_files(diagnostics, sources);
    }
    failures.iter().for_each(terminal::failure);
    terminal::note(&report::summary(&found, fixed, left_out, failures.len()));
    if !failures.is_empty() {
        return Ok(Status::Incomplete);
    }
    let fails = diagnostics.iter().any(|diagnostic| diagnostic.is_error() || args.deny_warnings);
    Ok(if fails { Status::Findings } else { Status::Success })
}

/// The arguments that name something, and a failure for each of the others.
fn existing(arguments: &[PathBuf]) -> (Vec<PathBuf>, Vec<Failure>) {
    let (mut paths, mut failures) = (Vec::new(), Vec::new());
    for path in if arguments.is_empty() { vec![".".into()] } else { arguments.to_vec() } {
        match Disk.kind(&path) {
            Ok(_) => paths.push(path),
            Err(error) => failures.push(Failure::io("read", &path, &error)),
        }
    }
    (paths, failures)
}

impl Args {
    fn search(&self) -> Search {
        let (only_recipes, enclosing_trees) = (self.only_recipes, self.base.is_some());
        Search { wanted: Wanted::All, target: self.srt_slurm, only_recipes, enclosing_trees }
    }
}

fn find_inputs(paths: &[PathBuf], args: &Args) -> Result<Vec<Inputs>, Failure> {
    let mut all = Inputs::find_each(paths, args.search(), &Disk)?;
    if let Some(name) = &args.base {
        if !args.only_new && all.iter().all(|inputs| inputs.trees.is_empty()) {
            return Err(match tree::no_tree(&paths[0], &Disk) {
                Failure::Message(why) => Failure::Message(format!("{why}\n  elsewhere, `--base` needs `--only-new`")),
                other => other,
            });
        }
        for (root, base) in all.iter_mut().flat_map(|inputs| &mut inputs.trees) {
            *base = Some(Arc::new(Base::read(root, name, &Revision::open(root, name)?)?));
        }
    }
    Ok(all)
}

/// Drops the findings that the revision had, and gives their number. `settings` are those of today's projects.
fn drop_known(
    report: &mut Report,
    paths: &[PathBuf],
    settings: &[Inputs],
    name: &str,
    search: Search,
) -> Result<usize, Failure> {
    let revision = Revision::open(&paths[0], name)?;
    if let Some(other) = paths.iter().find(|path| !revision.covers(path)) {
        let (first, other) = (paths[0].display(), other.display());
        return Err(Failure::Message(format!(
            "{first} and {other} are not in the same git repository: run the command once for each"
        )));
    }
    let files = revision.with_disk(&settings.iter().flat_map(Inputs::recipe_roots).collect::<Vec<_>>());
    let gone = revision.gone(&is_source_or_yaml);
    // The change may be what mends a recipec.toml, so today's stands in for one that cannot be read.
    let mut mended = Overlay::new();
    for root in settings.iter().filter_map(|inputs| inputs.root.as_ref()) {
        if Config::read(root, &files).is_err() {
            let path = root.join(config::FILE_NAME);
            mended.insert(path.clone(), Disk.bytes(&path)?);
        }
    }
    report.drop_known(paths, search, &Earlier { files: &Edited::new(&mended, &files), gone }, &Disk)
}

/// Writes the repaired files. Gives what is still wrong with them, and how many fixes were made and left out.
fn fix(projects: Vec<Project>) -> Result<(Report, [usize; 2]), Failure> {
    let mut repair = fix::repair(projects, &Disk);
    let mut transaction = Transaction::default();
    for (path, repaired) in repair.files {
        transaction.edit_bytes(&path, repair.originals.remove(&path).unwrap_or_default(), repaired)?;
    }
    transaction.commit()?;
    Ok((repair.remaining, [repair.fixed, repair.refused]))
}
