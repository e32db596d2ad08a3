//! Looking into recipes, source or YAML: `list`, `show`, `explain` and `diff`.
//!
//! A project's [`Inventory`] has one small row for each band at each workload, for each job of a YAML file, and for
//! each variant that a row of a master key runs. A [`View`] computes one point of a row in full, when a command needs it.

pub(crate) mod diff;
pub(crate) mod explain;
mod inventory;
mod keys;
pub(crate) mod list;
mod listing;
mod select;
mod shape;
pub(crate) mod show;
pub(crate) mod text;
mod values;
mod view;

pub(crate) use inventory::Inventory;
pub(crate) use listing::{Listing, Workers, differences, workers_of};
pub(crate) use select::{Refusal, Selection};
pub(crate) use shape::parallel_name;
use view::View;
