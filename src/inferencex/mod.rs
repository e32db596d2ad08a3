//! InferenceX's format: the fields of its files, where they lie, and how a tree is read and compared.

pub(crate) mod changelog;
pub(crate) mod changes;
mod complete;
pub(crate) mod fields;
pub(crate) mod fragment;
mod jobs;
pub(crate) mod launchers;
pub(crate) mod layout;
pub(crate) mod master;
mod other_engines;
pub(crate) mod references;
pub(crate) mod runners;
pub(crate) mod selection;
pub(crate) mod tree;
pub(crate) mod validator;

pub(crate) use fields::settings::{SETTINGS, check_settings};
pub(crate) use jobs::RowJob;
pub(crate) use layout::is_own_file;
pub(crate) use tree::{Counts, Tree};
