//! `recipec show`.

use super::Outcome;
use super::scope::Scope;
use crate::inspect::show::{self, Format};

/// Print one resolved point: its workers, flags and variables, each with its line
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec show recipes/ --recipe bs64-2p3d --variant mtp
  recipec show dsv4.recipe --workload 1k1k --conc 100      Any concurrency in a band's range
  recipec show --key dsr1-fp8-b200-trt --row 1 --conc 64   A point of a master key, as its launcher completes it
  recipec show 8k1k.yaml:override_lowlat --format yaml     One variant of an override file, merged")]
pub(super) struct Args {
    #[command(flatten)]
    scope: Scope,
    /// How to print the point
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    args.scope.run(|inventory, selection, errors| show::show(inventory, selection, args.format, errors))
}
