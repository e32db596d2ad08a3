//! Rules about YAML files as such, their keys and types, and override and sweep files.
//!
//! `yaml` and `srt` find most of these faults while they read, so those files hold only the page.

mod duplicate_key;
mod ignored_override;
mod missing_key;
mod sweep_placeholder;
mod sweep_values;
mod swept_switch;
mod unknown_key;
mod unsupported_field;
mod wrong_type;
mod yaml_syntax;
mod zip_length;
mod zip_null;
mod zip_quotes;

pub(crate) use duplicate_key::check_duplicates;

use super::Rule;

pub(super) const RULES: &[&Rule] = &[
    &yaml_syntax::RULE,
    &duplicate_key::RULE,
    &unknown_key::RULE,
    &missing_key::RULE,
    &wrong_type::RULE,
    &unsupported_field::RULE,
    &ignored_override::RULE,
    &zip_length::RULE,
    &zip_null::RULE,
    &zip_quotes::RULE,
    &sweep_values::RULE,
    &sweep_placeholder::RULE,
    &swept_switch::RULE,
];
