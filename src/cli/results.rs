//! `recipec results`, and what `compare` shares with it.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, scope, terminal};
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::inspect::Inventory;
use crate::project::{Project, Search, Wanted};
use crate::results::apply::{self, Action};
use crate::results::read::{self, Fault, Results};
use crate::results::{self, Curve, Filter, render};

/// Read benchmark results: draw each curve, lead from its points to their recipes, and say what to run next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec results outputs/ --recipes recipes/             srt-slurm's job folders
  recipec results agg_bmk.json --recipes InferenceX       A CI artifact, with the master rows of its points
  recipec results api.json --only h200,8k1k --plot a.svg  Some curves of a saved answer of the API
  recipec results outputs/ --recipes . --apply add        Add the advised points to the source")]
pub(super) struct Args {
    /// srt-slurm's output folders, or InferenceX's CI files, API answers and CSV, plain or gzipped
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The source, srt-slurm YAML or InferenceX tree that the results came from. May be repeated
    #[arg(long, value_name = "PATH")]
    recipes: Vec<PathBuf>,
    /// Edit the source. For a master or YAML, print the line and its new list
    #[arg(long, value_enum, value_name = "EDIT", requires = "recipes", conflicts_with = "all_runs")]
    apply: Option<Edit>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub(super) struct Options {
    /// Keep every result, and not only each curve's newest
    #[arg(long)]
    pub(super) all_runs: bool,
    /// Keep the results that have all these words in their curve's name or as their date, such as h200,mtp,8k1k
    #[arg(long, value_name = "WORDS")]
    pub(super) only: Option<Filter>,
    /// Also draw the curves into this file
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    plot: Option<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Edit {
    /// Add each point to run next to its band
    Add,
    /// Skip the points that are clearly dominated or only queue
    Drop,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "human")]
    Text,
    Markdown,
    Csv,
    Json,
}

/// The picture replaces whatever has its name, so that name must not be a result's or a recipe's.
fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = Path::new(text).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
    if is_svg { Ok(text.into()) } else { Err("the picture is an SVG file, so its name must end in .svg") }
}

impl Options {
    pub(super) fn format(&self) -> render::Format {
        match self.format {
            Format::Text => render::Format::Text,
            Format::Markdown => render::Format::Markdown,
            Format::Csv => render::Format::Csv,
            Format::Json => render::Format::Json,
        }
    }

    pub(super) fn draw(&self, picture: &dyn Fn() -> String) -> Result<(), Failure> {
        let Some(path) = &self.plot else { return Ok(()) };
        let mut transaction = Transaction::default();
        transaction.overwrite(path, picture().as_bytes(), false)?;
        transaction.commit()?;
        terminal::note(&format!("wrote {}", path.display()));
        Ok(())
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let Results { mut measurements, faults } = read(&args.paths)?;
    let filter = args.options.only.clone().unwrap_or_default();
    if !measurements.is_empty() {
        filter.apply(&mut measurements).map_err(|message| refusal(&faults, message))?;
    }
    let project = match args.recipes.is_empty() {
        true => None,
        false => Some(Project::open(&args.recipes, Search::of(Wanted::All, None), &Disk)?),
    };
    let (mut coverage, mut has_errors) = (None, false);
    if let Some(project) = &project {
        let inventory = Inventory::new(project);
        if inventory.is_empty() && inventory.errors.is_empty() {
            terminal::note(&project.inputs.passed_over.note());
            return Err(scope::no_recipes(&args.recipes));
        }
        let losses: Vec<_> = inventory.losses().cloned().collect();
        terminal::diagnostics(&losses, &project.sources);
        has_errors = !losses.is_empty();
        coverage = Some(results::join(&mut measurements, &inventory, &filter, &Disk));
    }
    let curves = results::curves(measurements, args.options.all_runs, coverage.as_ref());

    let format = args.options.format();
    let has_report = format != render::Format::Text || args.apply.is_none() && !curves.is_empty();
    if has_report {
        terminal::print(&render::curves(&curves, coverage.as_ref(), &faults, format))?;
    }
    let status = conclude(&faults);
    if !curves.is_empty() {
        args.options.draw(&|| render::curves_picture(&curves))?;
    }
    if let (Some(edit), Some(project)) = (args.apply, &project) {
        if has_errors || !faults.is_empty() {
            terminal::note("error: nothing is edited while a result or a recipe cannot be read");
        } else {
            has_errors = !apply(edit, &curves, project, has_report)?;
        }
    }
    Ok(if has_errors && faults.is_empty() { Status::Findings } else { status })
}

/// Fails if the paths hold no result file at all.
pub(super) fn read(paths: &[PathBuf]) -> Result<Results, Failure> {
    let results = read::read(paths, &Disk);
    if results.measurements.is_empty() && results.faults.is_empty() {
        let paths: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        return Err(Failure::Message(format!(
            "there is no result in {}: recipec reads the JSON and CSV files of srt-slurm's sa-bench and of InferenceX",
            paths.join(" or ")
        )));
    }
    Ok(results)
}

/// What was asked for may be missing only because of a fault, so the faults are named too.
pub(super) fn refusal(faults: &[Fault], message: String) -> Failure {
    conclude(faults);
    Failure::Message(message)
}

/// Names the faults, and gives the status that they call for.
pub(super) fn conclude(faults: &[Fault]) -> Status {
    const MOST_FOR_ONE_FILE: usize = 10;
    for of_file in faults.chunk_by(Fault::is_beside) {
        of_file.iter().take(MOST_FOR_ONE_FILE).for_each(|fault| terminal::note(&format!("error: {fault}")));
        if of_file.len() > MOST_FOR_ONE_FILE {
            terminal::note(&format!("error: and {} more in that file", of_file.len() - MOST_FOR_ONE_FILE));
        }
    }
    match faults {
        [] => Status::Success,
        _ if faults.iter().any(|fault| fault.is_unreadable) => Status::Incomplete,
        _ => Status::Findings,
    }
}

/// Gives false if an edit was refused.
fn apply(edit: Edit, curves: &[Curve], project: &Project, has_report: bool) -> Result<bool, Failure> {
    let (action, nothing) = match edit {
        Edit::Add => (Action::Add, "nothing to add: no curve of these recipes has a point to run next"),
        Edit::Drop => (Action::Drop, "nothing to drop: no listed point is clearly dominated or only queues"),
    };
    let edits = apply::edits(action, curves, project, &Disk);
    let mut transaction = Transaction::default();
    for (file, text) in &edits.texts {
        transaction.edit(project.sources.file(*file), text)?;
    }
    transaction.commit()?;

    let lines =
        if edits.lines.is_empty() && edits.refusals.is_empty() { nothing.into() } else { edits.lines.join("\n") };
    if has_report {
        terminal::note(&lines);
    } else {
        terminal::print_lines(&lines)?;
    }
    terminal::diagnostics(&edits.new_findings.diagnostics, &edits.new_findings.sources);
    edits.refusals.iter().for_each(|refusal| terminal::note(&format!("error: {refusal}")));
    Ok(edits.refusals.is_empty())
}
