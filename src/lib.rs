//! The `recipec` command: a compiler and checker for LLM serving benchmark recipes.
//!
//! ```text
//!                  ┌─ .recipe ─ syntax ─ language ─┐                ┌─ findings
//! Files ─ Project ─┤                               ├─ Job ─ rules ──┼─ emit: YAML, scripts, InferenceX
//!                  └─ YAML ──── yaml ─── srt ──────┘                └─ import, rewrite, inspect
//! ```
//!
//! Every command opens one `Project`. Source and YAML meet in one `Job`, so each rule is written once. Only `disk`,
//! `lsp` and `cli` touch the outside world. `docs/architecture.md` gives the modules in the order of the pipeline.
//!
//! The command line is the stable interface. The only public Rust item is [`run`].

#![forbid(unsafe_code)]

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
mod plan;
mod project;
mod report;
mod results;
mod rewrite;
mod rules;
mod srt;
mod syntax;
mod yaml;

pub use cli::run;
