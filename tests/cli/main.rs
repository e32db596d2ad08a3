//! Tests that drive the real binary, a file for each feature.

mod support;

mod bump;
mod changelog;
mod check;
mod engine_rules;
mod fix;
mod fmt;
mod import;
mod inferencex_build;
mod inferencex_check;
mod lsp;
mod mtp;
mod mutations;
mod rule_pages;
mod schema;
mod syntax;
mod yaml_input;
