//! `recipec catalog-entry`, which `tools/models` runs. It is hidden, and its output may change in any release.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{Sources, Span};
use crate::catalog::{Checkpoint, ConfigError, read_config};
use crate::disk::Disk;

/// Print what the catalog stores of a model's config
#[derive(clap::Args)]
#[command(hide = true)]
pub(super) struct Args {
    /// A config.json, or its folder
    config: PathBuf,
}

pub(super) fn run(args: Args) -> Outcome {
    let Checkpoint { shape, storage, .. } = read(&args.config)?;
    terminal::print(&format!("{}\n", serde_json::json!({ "shape": shape, "storage": storage })))?;
    Ok(Status::Success)
}

pub(super) fn read(path: &Path) -> Result<Checkpoint, Failure> {
    let mut sources = Sources::default();
    read_config(path, Span::default(), &Disk, &mut sources).map_err(|error| match error {
        ConfigError::Unreadable(unreadable) => unreadable.into(),
        ConfigError::Fault(fault) => Failure::Faults(vec![fault], sources),
    })
}
