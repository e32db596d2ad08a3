//! What every other module builds on: files and places, findings, limits, and the tree of values.

pub(crate) mod diagnostic;
pub(crate) mod failure;
pub(crate) mod limits;
pub(crate) mod line_diff;
pub(crate) mod source;
pub(crate) mod suggest;
pub(crate) mod value;
pub(crate) mod version;
pub(crate) mod wording;
