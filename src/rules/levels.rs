//! The levels that a project gives to rules.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::diagnostic::{Diagnostic, RuleId, Severity};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Level {
    Off,
    Warning,
    Error,
}

#[derive(Clone, Default)]
pub(crate) struct Levels(pub(crate) HashMap<RuleId, Level>);

impl Levels {
    /// Gives each finding the level chosen for its rule.
    pub(crate) fn apply(&self, diagnostics: &mut Vec<Diagnostic>) {
        diagnostics.retain_mut(|diagnostic| {
            diagnostic.severity = match self.0.get(&diagnostic.rule) {
                None => diagnostic.severity,
                Some(Level::Off) => return false,
                Some(Level::Warning) => Severity::Warning,
                Some(Level::Error) => Severity::Error,
            };
            true
        });
    }
}
