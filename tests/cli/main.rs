//! Tests that drive the real binary, a file for each feature.

mod bad_examples;
mod support;

mod agreement;
mod architecture;
mod build;
mod bump;
mod changelog;
mod check;
mod compatibility;
mod diff;
mod edits;
mod engine_rules;
mod fix;
mod fmt;
mod golden;
mod import;
mod inferencex_build;
mod inferencex_check;
mod inspect;
mod language;
mod launch;
mod limits;
mod lsp;
mod manual;
mod mtp;
mod mutations;
mod projects;
mod recipes;
mod robustness;
mod rule_pages;
mod schema;
mod sharing;
mod source_errors;
mod syntax;
mod yaml_input;
