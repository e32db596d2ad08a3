//! Every rule: its name, its page and its check. A rule serves source, both YAML layouts and the editor.

mod allow;
pub(crate) mod engine;
pub(crate) mod job;
mod language;
mod levels;
pub(crate) mod not_a_recipe;
mod page;
pub(crate) mod tree;
pub(crate) mod yaml;

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use allow::{allowed_rules, apply_allow_comments};
pub(crate) use job::check_labels;
pub(crate) use levels::{Level, Levels};
pub(crate) use page::{manual, page};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::suggest;
use crate::srt::{self, Deployment};

/// A rule's name and its page in the manual.
pub(crate) struct Rule {
    pub(crate) id: RuleId,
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

/// Runs every rule that looks at one deployment.
pub(crate) fn check(deployment: &Deployment, diagnostics: &mut Vec<Diagnostic>) {
    check_unless_passed(deployment, &AtomicBool::new(false), diagnostics);
}

/// The same for one of many deployments that differ only in their roles, name and concurrencies.
///
/// `has_passed` remembers for them all that the rules which read none of those have found nothing.
pub(crate) fn check_unless_passed(deployment: &Deployment, has_passed: &AtomicBool, found: &mut Vec<Diagnostic>) {
    let is_skipped = has_passed.load(Ordering::Relaxed);
    // The tests run them anyway, which catches a rule that reads more than it may.
    if !is_skipped || cfg!(debug_assertions) {
        let before = found.len();
        srt::check_fields(deployment, found);
        job::check_fields_alone(deployment, found);
        debug_assert!(!is_skipped || found.len() == before, "a skipped rule has a finding");
        has_passed.store(found.len() == before, Ordering::Relaxed);
    }
    srt::check_role_fields(deployment, found);
    job::check(deployment, found);
    engine::check(deployment, found);
}

/// The rule that an `allow` or a level names, or why that name cannot be used there.
pub(crate) fn to_silence(name: &str, span: Span) -> Result<RuleId, Diagnostic> {
    match named(name) {
        Some(rule) if rule.id.can_be_silenced() => Ok(rule.id),
        Some(_) => Err(Diagnostic::error(RuleId::Config, span, format!("the rule `{name}` cannot be silenced"))),
        None => Err(Diagnostic::error(RuleId::UnknownName, span, format!("there is no rule `{name}`"))
            .suggest(suggest::nearest(name, all().map(|rule| rule.id.name())))),
    }
}
