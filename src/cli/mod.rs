//! The command line. It holds arguments and printing.

mod build;
mod bump;
mod catalog_entry;
mod changelog;
mod check;
mod compare;
mod completions;
mod diff;
mod explain;
mod fmt;
mod import;
mod init;
mod list;
mod lsp;
mod mtp;
mod plan;
mod results;
mod schema;
mod scope;
mod show;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::base::failure::Failure;

/// Room for the deepest input that the limits admit, whatever stack the system gives a thread.
const STACK_BYTES: usize = 16 * 1024 * 1024;

/// A typed recipe language, compiler and checker for LLM serving benchmarks
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  recipec check recipes/    Find faults in srt-slurm YAML or in .recipe files
  recipec build recipes/    Write YAML and launch scripts to build/

Exit status: 0 for success, 1 for errors, 2 for a wrong call or a file that cannot be read or written."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Plan(plan::Args),
    Build(build::Args),
    Check(check::Args),
    Import(import::Args),
    Mtp(mtp::Args),
    Bump(bump::Args),
    List(list::Args),
    Show(show::Args),
    Explain(explain::Args),
    Diff(diff::Args),
    Results(results::Args),
    Compare(compare::Args),
    Changelog(changelog::Args),
    Fmt(fmt::Args),
    Schema(schema::Args),
    Lsp(lsp::Args),
    Completions(completions::Args),
    CatalogEntry(catalog_entry::Args),
}

/// Runs the command line of this process, and gives its exit status.
pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    // The only failure is a pool that exists already, which serves as well.
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    match stacker::grow(STACK_BYTES, || dispatch(command)) {
        Ok(Status::Success) => ExitCode::SUCCESS,
        Ok(Status::Findings) => ExitCode::from(1),
        Ok(Status::Incomplete) => ExitCode::from(2),
        Err(failure) => {
            terminal::failure(&failure);
            ExitCode::from(2)
        }
    }
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Build(args) => build::run(args),
        Command::Check(args) => check::run(args),
        Command::Import(args) => import::run(args),
        Command::Mtp(args) => mtp::run(args),
        Command::Bump(args) => bump::run(args),
        Command::Changelog(args) => changelog::run(args),
        Command::List(args) => list::run(args),
        Command::Show(args) => show::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Results(args) => results::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Init(args) => init::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Schema(args) => schema::run(args),
        Command::CatalogEntry(args) => catalog_entry::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Lsp(args) => lsp::run(args),
    }
}

type Outcome = Result<Status, Failure>;

enum Status {
    Success,
    /// The input has faults, or the command refuses it: exit status 1.
    Findings,
    /// The command went on without a file that it could not read: exit status 2.
    Incomplete,
}
