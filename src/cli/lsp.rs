//! `recipec lsp`.

use super::{Failure, Outcome, Status};
use crate::lsp::{self, Ending};

/// Run the language server for .recipe files and srt-slurm YAML, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "An editor starts this command. Example, for Helix's languages.toml:
  [language-server.recipec]
  command = \"recipec\"
  args = [\"lsp\"]")]
pub(super) struct Args {
    /// Accepted because some editors always pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

pub(super) fn run(_: Args) -> Outcome {
    match lsp::serve() {
        Ok(Ending::ShutDown) => Ok(Status::Success),
        // The protocol asks for status 1 here.
        Ok(Ending::Abrupt) => Ok(Status::Findings),
        Err(error) => Err(Failure::Message(format!("cannot write to the editor: {error}"))),
    }
}
