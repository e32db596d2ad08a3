//! One plain diagnostic. The formats that show it are in `report`.

mod rule_id;
mod shared;

use std::ops::{Deref, DerefMut};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub(crate) use rule_id::RuleId;
pub(crate) use shared::Shared;

use crate::base::source::{Edit, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Severity {
    Warning,
    /// The job cannot work. Anything less certain is a warning.
    Error,
}

/// Boxed, because it is the error type of most results.
#[derive(Clone, Debug)]
pub(crate) struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub(crate) rule: RuleId,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) span: Span,
    /// Tells apart the findings of one rule at one span, which are otherwise merged.
    pub(crate) subject: String,
    /// The name of the engine's demand that is not met, if the catalog states it as a rule.
    pub(crate) demand: Option<&'static str>,
    /// The dotted path of the value at fault.
    pub(crate) path: Option<String>,
    pub(crate) help: Option<String>,
    pub(crate) related: Vec<Related>,
    pub(crate) fix: Option<Fix>,
    /// The jobs that the fault reaches, when its file gives more than one.
    pub(crate) jobs: Vec<String>,
    /// It is about how source spells a value, and so means nothing to someone who has only the YAML.
    pub(crate) is_about_source: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Related {
    pub(crate) span: Span,
    pub(crate) message: String,
}

/// Edits that are safe to apply without a person reading them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fix {
    pub(crate) title: String,
    pub(crate) edits: Vec<Edit>,
}

impl RuleId {
    pub(crate) fn finding(self, severity: Severity, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(Details {
            rule: self,
            severity,
            message: message.into(),
            span,
            subject: String::new(),
            demand: None,
            path: None,
            help: None,
            related: Vec::new(),
            fix: None,
            jobs: Vec::new(),
            is_about_source: false,
        }))
    }

    pub(crate) fn error(self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.finding(Severity::Error, span, message)
    }

    pub(crate) fn warning(self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.finding(Severity::Warning, span, message)
    }
}

impl Diagnostic {
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn subject(mut self, subject: impl Into<String>) -> Self {
        self.subject = subject.into();
        self
    }

    pub(crate) fn related(mut self, span: Span, message: impl Into<String>) -> Self {
        if span != self.span && self.related.iter().all(|related| related.span != span) {
            self.related.push(Related { span, message: message.into() });
        }
        self
    }

    pub(crate) fn fix(mut self, title: impl Into<String>, edits: Vec<Edit>) -> Self {
        self.fix = Some(Fix { title: title.into(), edits });
        self
    }

    /// Names the nearest valid name, if there is one.
    pub(crate) fn suggest(self, nearest: Option<&str>) -> Self {
        match nearest {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// Reports each fault once, with all the jobs that it reaches, in order of place.
///
/// The first wording is kept, so the result does not depend on threads if the order of the input does not.
pub(crate) fn merge(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: IndexMap<_, Diagnostic, RandomState> = IndexMap::default();
    for mut diagnostic in diagnostics {
        let key = (diagnostic.span, diagnostic.rule, diagnostic.severity, diagnostic.subject.clone());
        match merged.get_mut(&key) {
            Some(first) => {
                // A shared line may be edited only if that suits every job.
                if first.fix != diagnostic.fix {
                    first.fix = None;
                }
                first.jobs.append(&mut diagnostic.jobs);
            }
            None => drop(merged.insert(key, diagnostic)),
        }
    }
    let mut merged: Vec<Diagnostic> = merged.into_values().collect();
    merged.iter_mut().for_each(|diagnostic| diagnostic.jobs.dedup());
    merged.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start, diagnostic.rule.name()));
    merged
}
