use super::Outcome;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(args: Args) -> Outcome {
    todo!()
}
