//! `recipec init`.

use std::path::PathBuf;

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{Files, normalize};
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::emit::shell::quote;
use crate::project::config;

const FILES: [(&str, &str); 2] =
    [(config::FILE_NAME, include_str!("init/config.toml")), ("first.recipe", include_str!("init/first.recipe"))];

/// Start a project: a recipec.toml and a first recipe
#[derive(clap::Args)]
#[command(after_help = "Example:\n  recipec init && recipec build")]
pub(super) struct Args {
    /// Where to write them [default: the current folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> Outcome {
    let folder = args.folder.unwrap_or_default();
    let paths = FILES.map(|(name, _)| normalize(&folder.join(name)));
    let mut wanted: Vec<_> = paths.iter().zip(FILES).map(|(path, (_, text))| (path, text.as_bytes())).collect();
    // A run that was killed may have written the first file and not the second.
    if Disk.read(wanted[0].0).is_ok_and(|bytes| bytes == wanted[0].1) {
        wanted.remove(0);
    }
    if let Some((taken, _)) = wanted.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Failure::Message(format!("{} exists already; nothing was written", taken.display())));
    }
    let mut files = Transaction::default();
    for (path, bytes) in &wanted {
        files.create(path, bytes)?;
    }
    files.commit()?;
    let argument =
        if folder.as_os_str().is_empty() { String::new() } else { format!(" {}", quote(&folder.to_string_lossy())) };
    let written: Vec<String> = wanted.iter().map(|(path, _)| path.display().to_string()).collect();
    terminal::note(&format!("wrote {}\nnext: recipec build{argument}", written.join(" and ")));
    Ok(Status::Success)
}
