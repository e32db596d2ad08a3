//! `recipec check`.

pub(crate) mod cluster;

use std::path::PathBuf;

use rayon::prelude::*;

use self::cluster::Clusters;
use super::project::{Input, Project};
use super::{Failure, Outcome, Status, disk, terminal};
use crate::check::{self, Checked};
use crate::deployment::Target;
use crate::diagnostic::Diagnostic;
use crate::report::{self, Summary};
use crate::source::{FileId, Sources, Span};

/// Find faults in srt-slurm YAML, in .recipe files or in an InferenceX tree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec check recipes/                        Every recipe below a folder
  recipec check --srt-slurm 1.0.53 job.yaml     Against one srt-slurm release
  recipec check --format github --base origin/main .
  recipec explain world-size                    What a rule finds, and why

Exit status: 0 with no errors, 1 with errors, 2 for a wrong call or a file that cannot be read.")]
pub(super) struct Args {
    /// Files and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The srt-slurm version to check against: 1, 2 or a release such as 1.0.53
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
    /// In an InferenceX tree, check the changelog against this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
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
    let findings = Findings::gather(&args)?;
    let Findings { sources, diagnostics, summary, failures } = &findings;
    match args.format {
        Format::Human => terminal::diagnostics(diagnostics, sources),
        Format::Json => terminal::print(&report::json(diagnostics, sources))?,
        Format::Github => terminal::print(&report::github(diagnostics, sources))?,
        Format::Sarif => terminal::print(&report::sarif(diagnostics, sources))?,
    }
    failures.iter().for_each(|failure| terminal::note(&format!("error: {failure}")));
    terminal::note(&summary.line(diagnostics));
    if !failures.is_empty() {
        return Err(Failure::Reported);
    }
    let fails = diagnostics.iter().any(|diagnostic| diagnostic.is_error() || args.deny_warnings);
    Ok(if fails { Status::Findings } else { Status::Success })
}

#[derive(Default)]
struct Findings {
    sources: Sources,
    diagnostics: Vec<Diagnostic>,
    summary: Summary,
    /// What could not be read or written. The other files are checked all the same.
    failures: Vec<String>,
}

impl Findings {
    fn gather(args: &Args) -> Result<Self, Failure> {
        let mut findings = Self::default();
        let project = Project::open(&args.paths, &mut findings.sources)?;
        let inputs = project.inputs(|path| disk::is_yaml(path) || disk::is_source(path))?;
        let (_source, yaml): (Vec<Input>, Vec<Input>) = inputs.into_iter().partition(|it| disk::is_source(&it.path));
        findings.check_yaml(&yaml, &project, args);
        Ok(findings)
    }

    fn check_yaml(&mut self, inputs: &[Input], project: &Project, args: &Args) {
        let mut clusters = Clusters::default();
        let files = self.read(inputs, &mut clusters);
        let checked: Vec<Checked> = files
            .par_iter()
            .map(|&(file, input)| {
                let cluster = clusters.of(&input.path);
                let options = check::Options { config: &project.config, target: args.srt_slurm, cluster };
                check::yaml(self.sources.file(file), options)
            })
            .collect();
        for ((file, input), mut checked) in files.into_iter().zip(checked) {
            if !checked.is_recipe && !input.named {
                self.summary.other_yaml += 1;
                continue;
            }
            if !checked.is_recipe && checked.diagnostics.is_empty() {
                checked.diagnostics.push(no_recipe(file));
            }
            self.summary.files += 1;
            self.summary.jobs += checked.jobs;
            self.diagnostics.append(&mut checked.diagnostics);
        }
        self.diagnostics.append(&mut clusters.diagnostics);
    }

    /// The files that can be read as text, without those that `build` wrote into a folder.
    fn read<'a>(&mut self, inputs: &'a [Input], clusters: &mut Clusters) -> Vec<(FileId, &'a Input)> {
        let contents: Vec<_> = inputs.par_iter().map(|input| disk::read(&input.path)).collect();
        let mut files = Vec::new();
        for (input, content) in inputs.iter().zip(contents) {
            match content.map(|bytes| self.sources.add(&input.path, bytes)) {
                Ok(Ok(file)) if !input.named && check::is_generated(self.sources.file(file)) => {
                    self.summary.generated += 1;
                }
                Ok(Ok(file)) => {
                    files.push((file, input));
                    let loaded = clusters.load_for(&input.path, &mut self.sources);
                    loaded.unwrap_or_else(|failure| self.could_not_read(failure));
                }
                Ok(Err(diagnostic)) => {
                    self.summary.files += 1;
                    self.diagnostics.push(diagnostic);
                }
                Err(failure) => self.could_not_read(failure),
            }
        }
        files
    }

    fn could_not_read(&mut self, failure: Failure) {
        self.summary.unreadable += 1;
        if let Failure::Message(message) = failure {
            self.failures.push(message);
        }
    }
}

fn no_recipe(file: FileId) -> Diagnostic {
    Diagnostic::error("not-a-recipe", Span::new(file, 0..0), "this file is not an srt-slurm recipe").help(
        "a recipe has `model` and `resources`, or a `base`; to check InferenceX's configs, name the checkout's folder",
    )
}
