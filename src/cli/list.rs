//! `recipec list`.

use super::Outcome;
use super::scope::{Format, Scope};
use crate::inspect::list;

/// List the matrix: each band's GPUs, capacity and concurrencies, and the gaps between the points
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec list recipes/                          Source, or srt-slurm YAML
  recipec list recipes/ --variant mtp            Only the MTP twins
  recipec list InferenceX --key 'dsr1-*'         The rows of some master keys
  recipec list b200-fp8/8k1k.yaml --format json  The jobs of an override file, for a program")]
pub(super) struct Args {
    #[command(flatten)]
    scope: Scope,
    /// How to print the matrix
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    args.scope.run(|inventory, selection, _| {
        let rows = selection.rows(inventory)?;
        Ok(match args.format {
            Format::Human => list::human(inventory, &rows),
            Format::Json => list::json(inventory, &rows),
        })
    })
}
