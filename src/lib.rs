//! The `recipec` command: a compiler and checker for LLM serving benchmark recipes.
//!
//! ```text
//! .recipe ─ syntax ─ resolve ─ eval ─┐                       ┌─ srt-slurm YAML
//!                                    ├─ Deployment ─ rules ──┼─ launch scripts
//! YAML ──── yaml ─── srt ────────────┘      │                └─ InferenceX
//!                                           └─ import ─ syntax
//! ```
//!
//! Source and YAML meet in one `Deployment`, so each rule is written once. Only `disk`, `lsp` and `cli` touch the
//! outside world. `docs/architecture.md` says what each module may know.
//!
//! The command line is the stable interface. The only public Rust item is [`run`].

mod base;
mod catalog;
mod cli;
mod disk;
mod emit;
mod engine;
mod expr;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzz;
mod import;
mod inferencex;
mod inspect;
mod language;
mod lsp;
mod project;
mod report;
mod rewrite;
mod rules;
mod srt;
mod syntax;
mod yaml;

pub use cli::run;
