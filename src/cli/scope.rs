//! What `list`, `show`, `explain` and `diff` share: their arguments, and reading the files that those name.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::{is_source_or_yaml, is_yaml};
use crate::disk::Disk;
use crate::inspect::{Inventory, Refusal, Selection};
use crate::project::{Project, Search, Wanted};
use crate::srt::Target;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Human,
    Json,
}

#[derive(clap::Args)]
pub(super) struct Scope {
    /// .recipe files, srt-slurm YAML, InferenceX trees and folders. FILE.yaml:SELECTOR picks variants
    /// [default: the current folder]
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// The InferenceX key, in a tree or in source; `*` stands for any text. May be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// The row of the key, counted from 1 as `list` does
    #[arg(long, value_name = "N")]
    row: Option<usize>,
    /// The recipe. The name of a YAML file, a launch script or a job also does
    #[arg(short, long, value_name = "NAME")]
    recipe: Option<String>,
    /// The band
    #[arg(short, long, value_name = "NAME")]
    band: Option<String>,
    /// The variant, or `none` for the recipe itself. In YAML, a selector or a sweep's `key=value`
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The workload, such as 8k1k or agentic
    #[arg(short, long, value_name = "NAME")]
    workload: Option<String>,
    /// The concurrency. It may lie anywhere in a band's range
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=limits::CONC.max as i64))]
    conc: Option<i64>,
    /// The srt-slurm version: 1, 2 or a release such as 1.0.53 [default: recipec.toml's, else 2]
    #[arg(long, value_name = "VERSION")]
    srt_slurm: Option<Target>,
}

impl Scope {
    pub(super) fn selection(&self) -> Selection {
        Selection {
            keys: self.keys.clone(),
            row: self.row,
            recipe: self.recipe.clone(),
            band: self.band.clone(),
            variant: self.variant.clone(),
            workload: self.workload.clone(),
            conc: self.conc,
            selectors: self.paths.iter().filter_map(|path| split_selector(path)).collect(),
        }
    }

    /// Reads the inputs, prints their errors and then what `command` makes of them. It may add errors of its own.
    pub(super) fn run(
        &self,
        command: impl FnOnce(&Inventory, &Selection, &mut Vec<Diagnostic>) -> Result<String, Refusal>,
    ) -> Outcome {
        let file = |path: &PathBuf| split_selector(path).map_or_else(|| path.clone(), |(file, _)| file);
        let paths: Vec<PathBuf> = self.paths.iter().map(file).collect();
        let is_name = |path: &&PathBuf| path.iter().count() == 1 && !is_source_or_yaml(path) && !path.exists();
        if let Some(name) = paths.iter().find(is_name).filter(|_| self.recipe.is_none()).map(|name| name.display()) {
            return Err(Failure::Message(format!(
                "cannot read {name}: there is no such file or folder; to choose a recipe, write `--recipe {name}`, \
                 and for an InferenceX key `--key {name}`"
            )));
        }
        let project = Project::open(&paths, Search::of(Wanted::All, self.srt_slurm), &Disk)?;
        terminal::note(&project.inputs.passed_over.note());
        let inventory = Inventory::new(&project);
        if inventory.is_empty() && inventory.errors.is_empty() {
            return Err(no_recipes(&paths));
        }
        let selection = self.selection();
        let mut errors = selection.errors(&inventory);
        let result = command(&inventory, &selection, &mut errors);
        terminal::diagnostics(&errors, &project.sources);
        match result {
            Ok(text) => {
                terminal::print(&text).map(|()| if errors.is_empty() { Status::Success } else { Status::Findings })
            }
            // The key may be in the master that cannot be read, whose error says all that is known.
            Err(Refusal::Call(_) | Refusal::Name { .. })
                if !self.keys.is_empty() && errors.iter().any(|error| inventory.hides_keys(error)) =>
            {
                Ok(Status::Findings)
            }
            // What was asked for may be missing only because of an error.
            Err(Refusal::Call(message) | Refusal::Name { message, .. })
                if errors.is_empty() || inventory.losses().next().is_none() =>
            {
                Err(Failure::Message(message))
            }
            Err(Refusal::Call(message) | Refusal::Name { message, .. } | Refusal::Point(message)) => {
                terminal::note(&format!("error: {message}"));
                Ok(Status::Findings)
            }
        }
    }
}

/// Splits `FILE.yaml:SELECTOR`, unless a file has that whole name.
pub(super) fn split_selector(path: &Path) -> Option<(PathBuf, String)> {
    let text = path.to_str().filter(|_| !path.exists())?;
    let at = text.match_indices(':').map(|(at, _)| at).find(|at| is_yaml(Path::new(&text[..*at])))?;
    Some((text[..at].into(), text[at + 1..].into()))
}

pub(super) fn no_recipes(paths: &[PathBuf]) -> Failure {
    let paths: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    let place = if paths.is_empty() { "the current folder".into() } else { paths.join(" or ") };
    Failure::Message(format!("there is no recipe in {place}, in source or in srt-slurm YAML"))
}
