use std::process::ExitCode;

// A build makes many small, short-lived values on every core, which the system allocator handles slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    recipec::run()
}
