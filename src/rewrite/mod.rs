//! Edits to files that people maintain.

pub(crate) mod bump;
pub(crate) mod changelog;
pub(crate) mod fix;
pub(crate) mod mtp;
