//! InferenceX: the fields of its files, the checks between them, and the entries, recipes and scripts written for it.

pub(crate) mod fields;

pub(crate) use fields::settings::{SETTINGS, check_settings};
