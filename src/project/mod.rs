//! The one way in: the files that a command or the editor works on, under their `recipec.toml`.

pub(crate) mod check;
pub(crate) mod cluster;
pub(crate) mod compile;
pub(crate) mod config;
pub(crate) mod inputs;
pub(crate) mod overlay;
pub(crate) mod tree;
