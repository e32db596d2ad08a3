//! From the syntax trees of `.recipe` files to checked jobs: `resolve`, then `eval`, driven by `matrix`.

pub(crate) mod eval;
pub(crate) mod matrix;
pub(crate) mod resolve;
