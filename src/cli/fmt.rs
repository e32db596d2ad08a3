//! `recipec fmt`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{Files, Sources, is_source};
use crate::base::wording::counted;
use crate::base::{diagnostic, line_diff};
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::project::{Inputs, Search, Wanted};
use crate::syntax;

/// Format .recipe files in place
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec fmt recipes/    Format every .recipe file below recipes/
  recipec fmt --check     In CI: show what would change, and fail if anything would")]
pub(super) struct Args {
    /// .recipe files and folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing, print the differences, and fail if there are any
    #[arg(long)]
    check: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut sources = Sources::default();
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    let projects = Inputs::find_each(&args.paths, Search::of(Wanted::Source, None), &Disk)?;
    terminal::note(&Inputs::passed_over_by(&projects).note());
    for input in projects.iter().flat_map(|inputs| &inputs.files) {
        if !is_source(&input.path) {
            return Err(Failure::Message(input.is_not("a .recipe file")));
        }
        match sources.add(&input.path, Disk.bytes(&input.path)?) {
            Ok(file) => files.push(file),
            Err(error) => errors.push(error),
        }
    }
    let results: Vec<_> =
        files.par_iter().map(|&file| (sources.file(file), syntax::format(sources.file(file)))).collect();

    let mut transaction = Transaction::default();
    let (mut changed, mut unreadable) = (0, errors.len());
    let total = files.len() + unreadable;
    for (file, result) in results {
        match result {
            Ok(formatted) if formatted == file.text => continue,
            Ok(formatted) if args.check => terminal::print_lines(&difference(&file.path, &file.text, &formatted))?,
            Ok(formatted) => transaction.edit(file, &formatted)?,
            Err(mut found) => {
                errors.append(&mut found);
                unreadable += 1;
                continue;
            }
        }
        changed += 1;
    }
    transaction.commit()?;

    terminal::diagnostics(&diagnostic::merge(errors), &sources);
    let verb = if args.check { "would format" } else { "formatted" };
    let left = if unreadable > 0 { format!(", and left {unreadable} with errors untouched") } else { String::new() };
    terminal::note(&format!("{verb} {changed} of {}{left}", counted(total, "file")));
    Ok(if unreadable > 0 || (args.check && changed > 0) { Status::Findings } else { Status::Success })
}

fn difference(path: &Path, before: &str, after: &str) -> String {
    format!("--- {0}\n+++ {0} (formatted)\n{1}", path.display(), line_diff::unified(before, after))
}
