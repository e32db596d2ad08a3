//! Every rule: its name, its page and its check. A rule serves source, both YAML layouts and the editor.

mod allow;
mod engine;
mod job;
mod language;
mod levels;
pub(crate) mod not_a_recipe;
mod page;
mod run;
pub(crate) mod tree;
mod unrecognized;
pub(crate) mod written;
pub(crate) mod yaml;

pub(crate) use allow::{allowed_rules, apply_allow_comments};
pub(crate) use levels::{Level, Levels};
pub(crate) use page::{manual, page};
use run::Check;
pub(crate) use run::check;
pub(crate) use unrecognized::Unrecognized;
pub(crate) use written::OwnRules;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::suggest;

/// A rule's name, its checks and its page in the manual.
pub(crate) struct Rule {
    pub(crate) id: RuleId,
    /// Empty for a fault that is found while a file is read or evaluated.
    checks: &'static [Check],
    /// What it finds, in one line.
    pub(crate) summary: &'static str,
    /// Why that matters, and when it is an error and when a warning.
    pub(crate) why: &'static str,
    /// Files, as name and content, on which `check` reports this rule.
    pub(crate) bad: &'static [(&'static str, &'static str)],
    /// The same files repaired. A file of `bad` that is not named here stays as it is.
    pub(crate) good: &'static [(&'static str, &'static str)],
}

pub(crate) fn all() -> impl Iterator<Item = &'static Rule> {
    [language::RULES, &[&not_a_recipe::RULE], yaml::RULES, job::RULES, engine::RULES, tree::RULES]
        .into_iter()
        .flatten()
        .copied()
}

pub(crate) fn named(name: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id.name() == name)
}

/// The rule that an `allow` or a level names, or why that name cannot be used there.
pub(crate) fn to_silence(name: &str, span: Span, own: &OwnRules) -> Result<RuleId, Diagnostic> {
    let ids = || all().map(|rule| rule.id).chain(own.all().map(|rule| rule.id));
    match named(name).map(|rule| rule.id).or_else(|| own.id_of(name)) {
        Some(id) if id.can_be_silenced() => Ok(id),
        Some(_) => Err(RuleId::Config.error(span, format!("the rule `{name}` cannot be silenced"))),
        None => Err(RuleId::UnknownName
            .error(span, format!("there is no rule `{name}`"))
            .suggest(suggest::nearest(name, ids().map(RuleId::name)))),
    }
}
