//! `recipec check`.

mod findings;

use std::path::PathBuf;

use self::findings::Findings;
use super::{Failure, Outcome, Status, terminal};
use crate::base::source::SourceFile;
use crate::disk::transaction::Transaction;
use crate::project::overlay::Overlay;
use crate::rewrite::fix::{self, Repair};
use crate::srt::Target;
use crate::{disk, report, rules};

/// Find faults in srt-slurm YAML, in .recipe files or in an InferenceX tree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec check recipes/                        Every recipe below a folder
  recipec check --srt-slurm 1.0.53 job.yaml     Against one srt-slurm release
  recipec check --format github --base origin/main .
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
    /// In an InferenceX tree, check the changelog against this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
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
    let findings = Findings::gather(&args, &Overlay::new())?;
    let findings = if args.fix { fix(findings, &args)? } else { findings };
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

/// Writes the repaired files, and gives what is still wrong with them.
fn fix(found: Findings, args: &Args) -> Result<Findings, Failure> {
    let as_read = |file: &SourceFile| (file.path.clone(), file.encoding.encode(&file.text));
    let mut originals: Overlay = found.sources.iter().map(as_read).collect();
    let Repair { files, fixed, mut remaining } = fix::repair(found, |overlay| Findings::gather(args, overlay))?;
    let mut transaction = Transaction::default();
    for (path, repaired) in files {
        let original = originals.remove(&path).map_or_else(|| disk::read(&path), Ok)?;
        transaction.edit_bytes(&path, original, repaired)?;
    }
    transaction.commit()?;
    // A fix that is still on offer was tried, and did harm.
    remaining.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.fix = None);
    remaining.summary.fixed = fixed;
    Ok(remaining)
}
