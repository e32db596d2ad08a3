//! `recipec completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, Status, terminal};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(recipec completions bash)
  recipec completions fish > ~/.config/fish/completions/recipec.fish")]
pub(super) struct Args {
    shell: Shell,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "recipec", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(Status::Success)
}
