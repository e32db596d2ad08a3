//! `recipec schema`.

use super::{Outcome, Status, terminal};
use crate::emit::schema::{self, Kind};
use crate::project::config;

/// Print a JSON Schema, with which editors complete and check YAML
#[derive(clap::Args)]
#[command(after_help = "Example:
  recipec schema srt-slurm > srt-slurm.json

Then start a recipe with this line:
  # yaml-language-server: $schema=srt-slurm.json")]
pub(super) struct Args {
    /// The kind of file that the schema describes
    #[arg(value_enum, default_value = "srt-slurm")]
    kind: Kind,
}

pub(super) fn run(args: Args) -> Outcome {
    terminal::print(&schema::text(args.kind, config::schema))?;
    Ok(Status::Success)
}
