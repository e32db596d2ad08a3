//! `recipec build`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::RuleId;
use crate::base::source::{Files, Sources, is_source, is_yaml, normalize, or_current, shown_folder};
use crate::base::wording::counted;
use crate::disk::Disk;
use crate::disk::output::stale::{self, Staleness};
use crate::disk::output::{checkout, destination, masters};
use crate::emit::Outputs;
use crate::emit::inferencex::Built;
use crate::inferencex::Tree;
use crate::project::config::WriteBack;
use crate::project::{Inputs, Keep, Project, Search, Wanted, config, tree};
use crate::srt::Target;

/// Check .recipe files, then write all their srt-slurm YAML, launch scripts and InferenceX files, or none
#[derive(Clone, clap::Args)]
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
    /// The output folder [default: `output-folder`, `into` or `yaml-into` in recipec.toml, else build]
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
    let search = Search::of(Wanted::Source, args.srt_slurm);
    let inputs = Inputs::find(&args.paths, search, &Disk)?;
    terminal::note(&inputs.passed_over.note());
    require_source(&inputs)?;
    if inputs.config.imported.is_empty() {
        return build(inputs, args);
    }
    // Each folder of imported source has a destination of its own.
    let mut projects = Inputs::find_each(&args.paths, search, &Disk)?;
    projects.retain(|inputs| !inputs.files.is_empty());
    if projects.len() > 1 && (args.output.is_some() || args.into.is_some()) {
        let folders: Vec<String> = projects.iter().map(|inputs| shown_folder(&inputs.paths[0])).collect();
        return Err(Failure::Message(format!(
            "{} are not under the same {}: with `-o` or `--into`, run the command once for each",
            folders.join(" and "),
            config::FILE_NAME
        )));
    }
    let mut status = Status::Success;
    for inputs in projects {
        if let Status::Findings = build(inputs, args.clone())? {
            status = Status::Findings;
        }
    }
    Ok(status)
}

/// Sends the build to where its source was imported from, unless another place is asked for.
fn write_back(inputs: &mut Inputs, args: &mut Args) {
    let is_told = args.output.is_some() || args.into.is_some() || args.stdout || inputs.config.output_folder.is_some();
    match (&inputs.root, &inputs.config.write_back) {
        (Some(root), Some(WriteBack::Tree(tree))) if !is_told => args.into = Some(from_project(root, tree)),
        (Some(root), Some(WriteBack::Yaml(folder))) if !is_told => {
            args.output = Some(from_project(root, folder));
            inputs.config.outputs = Outputs { srt_slurm: Some(PathBuf::new()), launch: None, inferencex: None };
        }
        _ => {}
    }
}

/// A folder that `recipec.toml` names, as the user would spell it.
fn from_project(root: &Path, folder: &Path) -> PathBuf {
    // Past a link, `..` leads elsewhere than it seems to.
    let (real, spelt) = (normalize(&Disk.identity(root).join(folder)), normalize(&root.join(folder)));
    if Disk.identity(&spelt) == Disk.identity(&real) { or_current(&spelt).to_owned() } else { real }
}

fn build(mut inputs: Inputs, mut args: Args) -> Outcome {
    write_back(&mut inputs, &mut args);
    let root = args.into.as_deref().map(|folder| tree::find(folder, &Disk).ok_or_else(|| tree::no_tree(folder, &Disk)));
    let root = root.transpose()?;
    if root.is_some() {
        inputs.home = None;
        inputs.config.outputs = Outputs { srt_slurm: None, launch: None, inferencex: Some(PathBuf::new()) };
    } else if args.stdout {
        inputs.config.outputs = Outputs { launch: None, inferencex: None, ..Outputs::default() };
    }
    let keep = if args.check { Keep::TextAndValues } else { Keep::Text };

    let project = Project::read(inputs, &Disk, &Sources::default()).complete()?;
    let (inputs, mut sources) = (&project.inputs, project.sources.clone());
    let configured =
        inputs.root.as_ref().zip(inputs.config.output_folder.as_ref()).map(|(root, folder)| root.join(folder));
    let folder = root.as_deref().map(|root| or_current(root).to_owned());
    let folder = folder.or(args.output).or(configured).unwrap_or_else(|| "build".into());
    if folder.as_os_str().is_empty() && !args.stdout {
        let advice = r#"write "." for the folder of that file, or remove the line for "build""#;
        return Err(Failure::Message(format!("`output-folder` in {} is empty: {advice}", config::FILE_NAME)));
    }
    let mut destination =
        destination::Destination { folder: &folder, inputs, force: args.force, in_use: BTreeSet::new() };
    // What a checkout gets depends on what it holds, so the turn starts before it is read.
    let early_turn = (root.is_some() && !args.check).then(|| destination.wait_for_turn()).transpose()?;
    let tree = root.map(|root| open_checkout(&root, &mut sources)).transpose()?;
    let checkout = tree.as_ref().map(|tree| checkout::of(tree, &destination, &sources)).transpose()?;
    let compiled = project.build_into(keep, checkout.as_ref());
    if let (Some(checkout), Some(built)) = (&checkout, &compiled.inferencex) {
        admit(checkout.tree, built, compiled.has_errors())?;
        destination.in_use = checkout::files_of_others(checkout, built);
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
        std::mem::forget((compiled, project));
        return Ok(Status::Success);
    }

    let turn = match early_turn {
        None if !args.check => Some(destination.wait_for_turn()?),
        turn => turn,
    };
    let masters = match (&inputs.config.outputs.inferencex, &compiled.inferencex) {
        (Some(below), Some(built)) => {
            masters::left_out(built, tree.is_some()).iter().for_each(|note| terminal::note(note));
            let plan = masters::Plan {
                below,
                built,
                checkout: tree.as_ref(),
                outputs: &compiled.outputs,
                destination: &destination,
                only_looks: args.check,
            };
            plan.masters(&mut sources)?
        }
        _ => masters::Masters::default(),
    };
    masters.notes.iter().for_each(|note| terminal::note(note));
    let Some(turn) = turn else {
        let stale = stale::find(&destination, &compiled.outputs, &masters, &mut sources)?;
        return Ok(report_stale(&stale, compiled.outputs.len() + masters.unchanged, &sources));
    };
    let tally = destination.write(turn, &compiled.outputs, &masters)?;
    for path in &tally.given_up {
        terminal::note(&format!("note: {} stays as it is, and is no longer listed as an output", path.display()));
    }
    let made = match (&tree, &compiled.inferencex) {
        (Some(_), Some(built)) => counted(built.entries.len(), "key"),
        _ => counted(compiled.jobs, "job"),
    };
    terminal::note(&format!("{made} in {}: {tally}", shown_folder(&folder)));
    Ok(Status::Success)
}

fn require_source(inputs: &Inputs) -> Result<(), Failure> {
    if let Some(other) = inputs.files.iter().find(|input| input.named && !is_source(&input.path)) {
        let advice = if is_yaml(&other.path) { "; `recipec import` turns YAML into one" } else { "" };
        return Err(Failure::Message(format!("{}{advice}", other.is_not("a .recipe file"))));
    }
    if inputs.files.is_empty() {
        let paths: Vec<String> = inputs.paths.iter().map(|path| path.display().to_string()).collect();
        let advice = match inputs.config.has_exclusions() {
            true => format!(" that {} does not exclude", config::FILE_NAME),
            false => "; `recipec init` writes a first one".into(),
        };
        return Err(Failure::Message(format!("there is no .recipe file in {}{advice}", paths.join(" or "))));
    }
    Ok(())
}

fn open_checkout(root: &Path, sources: &mut Sources) -> Result<Tree, Failure> {
    let tree = tree::read(root, &[], &Disk, sources)?;
    if tree.knows_all_keys() { Ok(tree) } else { Err(Failure::Faults(tree.faults, sources.clone())) }
}

/// Refuses a checkout of the other generation, and a build that has nothing for it.
fn admit(tree: &Tree, built: &Built, has_errors: bool) -> Result<(), Failure> {
    if built.entries.is_empty() && built.left_out.is_empty() && !has_errors {
        return Err(Failure::Message(
            "no recipe has an `inferencex` block, so there is nothing for `--into` to write".into(),
        ));
    }
    let [theirs, ours] = [tree.generation, built.generation].map(|generation| generation as u8 + 1);
    if theirs != ours {
        let root = shown_folder(&tree.root);
        return Err(Failure::Message(format!(
            "{root} runs srt-slurm {theirs}.x, but this build is for {ours}.x: pass `--srt-slurm {theirs}`"
        )));
    }
    Ok(())
}

fn report_stale(stale: &Staleness, all_files: usize, sources: &Sources) -> Status {
    terminal::diagnostics(&stale.diagnostics, sources);
    for path in &stale.obsolete {
        terminal::note(&format!("error[{}]: no source gives {} any more", RuleId::StaleOutput, path.display()));
    }
    if stale.with_crlf > 0 {
        terminal::note(&format!(
            "note: bash cannot run the {} with CRLF line endings; add `*.sh text eol=lf` to .gitattributes, and build",
            counted(stale.with_crlf, "script")
        ));
    }
    if stale.files == 0 {
        terminal::note(&format!("{} up to date", counted(all_files, "file")));
        return Status::Success;
    }
    terminal::note(&format!("{} stale: run `recipec build` without --check", counted(stale.files, "file")));
    Status::Findings
}
