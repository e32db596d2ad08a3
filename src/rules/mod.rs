//! Every rule: its name, its page and its check. A rule serves source, both YAML layouts and the editor.

mod allow;
pub(crate) mod engine;
pub(crate) mod job;
mod language;
pub(crate) mod not_a_recipe;
mod page;
pub(crate) mod tree;
pub(crate) mod yaml;

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use allow::{allowed_rules, apply_allow_comments};
pub(crate) use job::check_labels;
pub(crate) use page::{manual, page};

use crate::base::diagnostic::Diagnostic;
use crate::srt::{self, Deployment};

/// A rule's name and its page in the manual.
pub(crate) struct Rule {
    pub(crate) name: &'static str,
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
    all().find(|rule| rule.name == name)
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

/// Faults that leave nothing to check or to write, so that silencing them would only hide a lost job.
const ALWAYS_ON: &[&str] = &[
    "syntax",
    "yaml-syntax",
    "encoding",
    "config",
    "limit",
    "import",
    "unknown-name",
    "declaration",
    "cycle",
    "type",
    "unset-value",
    "output-path",
];

/// Says why a rule cannot be allowed or given another level, if it cannot.
pub(crate) fn refuse_silencing(name: &str, span: crate::base::source::Span) -> Option<Diagnostic> {
    if ALWAYS_ON.contains(&name) {
        return Some(Diagnostic::error("config", span, format!("the rule `{name}` cannot be silenced")));
    }
    let names = || all().map(|rule| rule.name);
    (!names().any(|known| known == name)).then(|| {
        Diagnostic::error("unknown-name", span, format!("there is no rule `{name}`"))
            .suggest(crate::base::suggest::nearest(name, names()))
    })
}
