//! `recipec init`.

use std::path::PathBuf;

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::normalize;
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
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::Message(format!("{} exists already; nothing was written", taken.display())));
    }
    let mut files = Transaction::default();
    for (path, (_, text)) in paths.iter().zip(FILES) {
        files.create(path, text.as_bytes())?;
    }
    files.commit()?;
    let argument =
        if folder.as_os_str().is_empty() { String::new() } else { format!(" {}", quote(&folder.to_string_lossy())) };
    terminal::note(&format!("wrote {} and {}\nnext: recipec build{argument}", paths[0].display(), paths[1].display()));
    Ok(Status::Success)
}
