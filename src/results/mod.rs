//! Benchmark results: `results` and `compare`.
//!
//! ```text
//! files ─ read ─ Measurement ─ join (to a recipe's line) ─ Curve ─ advice ─┬─ render
//!                                                                          ├─ compare
//!                                                                          └─ apply
//! ```

mod advice;
pub(crate) mod apply;
mod capacity;
mod compare;
mod curve;
mod filter;
mod frontier;
mod join;
mod layout;
mod listed;
mod measurement;
mod point;
pub(crate) mod read;
pub(crate) mod render;
mod series;

pub(crate) use compare::Comparison;
pub(crate) use curve::{Curve, curves};
pub(crate) use filter::Filter;
pub(crate) use join::{Coverage, join};
