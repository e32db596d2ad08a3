//! `recipec compare`.

use std::path::{Path, PathBuf};

use super::results::{Options, conclude, read, refusal};
use super::{Outcome, terminal};
use crate::results::{self, Comparison, Filter, render};

/// Compare two sets of results: before and after, with and without MTP, or on two GPUs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec compare before/ after/                          The curves that both have
  recipec compare api.json:stp api.json:mtp --only h200   Without and with speculation
  recipec compare api.json:b200 api.json:b300 --only 8k1k Two GPUs")]
pub(super) struct Args {
    /// The old results, or the baseline: a file or folder as `results` reads it. PATH:WORDS keeps some, as --only does
    #[arg(value_name = "A")]
    a: PathBuf,
    /// The new results, in the same form
    #[arg(value_name = "B")]
    b: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(args: Args) -> Outcome {
    let (options, mut faults, mut sides) = (&args.options, Vec::new(), Vec::new());
    for side in [&args.a, &args.b] {
        let (path, filter) = split_words(side);
        let mut results = read(&[path])?;
        faults.append(&mut results.faults);
        if results.measurements.is_empty() {
            return Ok(conclude(&faults));
        }
        let filtered = options.only.clone().unwrap_or_default().and(&filter).apply(&mut results.measurements);
        filtered.map_err(|message| refusal(&faults, format!("{}: {message}", side.display())))?;
        sides.push(results::curves(results.measurements, options.all_runs, None));
    }
    let comparison = Comparison::new(&sides[0], &sides[1]);
    if comparison.is_empty() {
        let message = "A and B have no model and workload in common: choose one curve of each with PATH:WORDS";
        return Err(refusal(&faults, message.into()));
    }
    terminal::print(&render::comparison(&comparison, &faults, options.format()))?;
    let status = conclude(&faults);
    options.draw(&|| render::comparison_picture(&comparison))?;
    Ok(status)
}

/// Splits `PATH:WORDS`, unless a file has that whole name.
fn split_words(side: &Path) -> (PathBuf, Filter) {
    match side.to_str().filter(|_| !side.exists()).and_then(|text| text.rsplit_once(':')) {
        Some((path, words)) => (path.into(), words.into()),
        None => (side.into(), Filter::default()),
    }
}
