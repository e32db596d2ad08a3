//! `recipec build`.

mod into;

use std::path::PathBuf;

use super::{Outcome, Status, terminal};
use crate::base::source::Sources;
use crate::base::wording::counted;
use crate::disk::output::{destination, masters, stale};
use crate::disk::{self, Disk};
use crate::emit::Outputs;
use crate::project::compile::{self, Keep};
use crate::project::inputs::Project;
use crate::srt::Target;

/// Check .recipe files, then write all their srt-slurm YAML, launch scripts and InferenceX files, or none
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec build recipes/                   Write build/srt-slurm/ and build/launch/
  recipec build recipes/ --srt-slurm 1     For srt-slurm 1.0.68 (schema 1)
  recipec build recipes/ --check           In CI: fail if the files on disk are stale
  recipec build recipes/ --into ../InferenceX
  recipec build dsr1.recipe --stdout       Look at the YAML")]
pub(super) struct Args {
    /// .recipe files and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The output folder [default: `output-folder` in recipec.toml, else build]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The srt-slurm version: 1, 2 or a release such as 1.0.53 [default: recipec.toml's, else 2]
    #[arg(long, value_name = "VERSION")]
    srt_slurm: Option<Target>,
    /// Write only master entries, recipes and scripts, into this InferenceX checkout
    #[arg(long, value_name = "TREE", conflicts_with_all = ["output", "stdout"])]
    into: Option<PathBuf>,
    /// Print the srt-slurm YAML as one stream, and write nothing
    #[arg(long, conflicts_with_all = ["output", "check", "force"])]
    stdout: bool,
    /// Write nothing, and fail if the files on disk are stale
    #[arg(long, conflicts_with = "force")]
    check: bool,
    /// Overwrite files and master entries that recipec did not write
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut sources = Sources::default();
    let project = Project::open(&args.paths, &mut sources)?;
    let roots = project.roots()?;
    let tree = args.into.as_deref().map(|folder| into::open(folder, &mut sources)).transpose()?;
    let mut config = project.config.clone();
    if tree.is_some() {
        config.outputs = Outputs { srt_slurm: None, launch: None, inferencex: Some(PathBuf::new()) };
    } else if args.stdout {
        config.outputs = Outputs { launch: None, inferencex: None, ..Outputs::default() };
    }
    let keep = if args.check { Keep::TextAndValues } else { Keep::Text };

    let compiled = compile::compile(&roots, &Disk, &mut sources, &config, args.srt_slurm, keep)?;
    if let (Some(tree), Some(built)) = (&tree, &compiled.inferencex) {
        into::admit(tree, built, compiled.has_errors())?;
    }
    terminal::diagnostics(&compiled.diagnostics, &sources);
    if compiled.has_errors() {
        let errors = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        terminal::note(&format!("{}; nothing was written", counted(errors, "error")));
        return Ok(Status::Findings);
    }
    if args.stdout {
        terminal::print_all(compiled.outputs.iter().flat_map(|output| ["---\n", &output.text]))?;
        // The process ends here, which frees thousands of texts faster than dropping them does.
        std::mem::forget(compiled);
        return Ok(Status::Success);
    }

    let configured =
        project.root.as_ref().zip(project.config.output_folder.as_ref()).map(|(root, folder)| root.join(folder));
    let checkout = tree.as_ref().map(into::folder);
    let folder = checkout.or(args.output).or(configured).unwrap_or_else(|| "build".into());
    let destination = destination::Destination { folder: &folder, project: &project, roots: &roots, force: args.force };
    let turn = (!args.check).then(|| destination.wait_for_turn()).transpose()?;
    let masters = match (&config.outputs.inferencex, &compiled.inferencex) {
        (Some(below), Some(built)) => {
            masters::note_left_out(built);
            let plan = masters::Plan {
                below,
                built,
                outputs: &compiled.outputs,
                destination: &destination,
                only_looks: args.check,
            };
            plan.masters(&mut sources)?
        }
        _ => masters::Masters::default(),
    };
    let Some(turn) = turn else { return stale::report(&destination, &compiled.outputs, masters, &mut sources) };
    let tally = destination.write(turn, &compiled.outputs, &masters)?;
    let made = match (&tree, &compiled.inferencex) {
        (Some(_), Some(built)) => counted(built.entries.len(), "key"),
        _ => counted(compiled.jobs, "job"),
    };
    terminal::note(&format!("{made} in {}: {tally}", disk::shown(&folder)));
    Ok(Status::Success)
}
