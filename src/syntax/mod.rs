//! Parses and formats `.recipe` source. The only user of pest.

pub(crate) mod ast;
mod format;
mod parser;
pub(crate) mod spell;

pub(crate) use format::{format, formatted_like};
pub(crate) use parser::parse;
