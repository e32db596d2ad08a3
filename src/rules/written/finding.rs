//! The finding for a requirement that does not hold: its words, its level, and the values that it points at.

use super::evaluate::Evaluator;
use super::operators::spelt;
use super::read::Subject;
use super::{Block, Scope, WrittenRule};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::source::Span;
use crate::base::value::Node;
use crate::expr::{Datum, Term, TermKind};

/// More related lines than this would hide the message.
const MOST_RELATED: usize = 6;
/// The most bytes of a value that a related line repeats.
const LONGEST_VALUE: usize = 40;

/// A place in the job that a condition read.
pub(super) struct Seen {
    pub(super) rank: Rank,
    pub(super) span: Span,
    pub(super) message: String,
}

/// How well a place suits a finding, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// The very flag, variable or field that the rule names.
    Stated,
    /// The section in which a field is missing.
    Section,
    /// A flag behind a value such as `parallel.dp`.
    Derived,
    /// The model or the GPU.
    Fact,
}

impl Seen {
    pub(super) fn of(rank: Rank, key: &str, node: &Node) -> Self {
        let value = node.to_text();
        let is_short = value.len() <= LONGEST_VALUE;
        let message = if is_short { format!("`{key}` is {value}") } else { format!("`{key}` is set here") };
        Self { rank, span: node.span, message }
    }
}

/// A requirement that does not hold.
pub(super) struct Unmet<'r> {
    pub(super) condition: &'r Term,
    pub(super) message: &'r Term,
    /// Each `when` around it with the block that was taken, the innermost first.
    pub(super) around: Vec<(&'r Term, &'r Block)>,
}

pub(super) fn severity(level: &Datum) -> Option<Severity> {
    match level {
        Datum::Str(level) if level == "error" => Some(Severity::Error),
        Datum::Str(level) if level == "warning" => Some(Severity::Warning),
        _ => None,
    }
}

pub(super) fn finding(rule: &WrittenRule, unmet: &Unmet, subject: Subject) -> Diagnostic {
    let scope = &rule.scope;
    // The conditions are evaluated again, this time with a note of each value that they read.
    let mut evaluator = Evaluator::new(subject);
    evaluator.seen = Some(Vec::new());
    for condition in [unmet.condition].into_iter().chain(unmet.around.iter().map(|(condition, _)| *condition)) {
        let _ = evaluator.holds(condition, scope);
    }
    let mut seen = evaluator.seen.take().unwrap_or_default();
    seen.retain(|it| it.span != Span::default());
    seen.sort_by_key(|it| it.rank);

    let blocks = || unmet.around.iter().map(|(_, block)| *block).chain([&rule.body]);
    let level = blocks().find_map(|block| block.level.as_ref()).map(|level| evaluator.value(level, scope));
    let level = level.map_or(Some(Severity::Error), |level| severity(&level.ok()?)).unwrap_or(Severity::Warning);
    let of_role = subject.worker.filter(|_| rule.reads(super::names::Name::is_per_role)).map(|worker| worker.span);
    let whole = of_role.or(subject.job.map(|job| job.span)).or(subject.worker.map(|it| it.span)).unwrap_or_default();
    // What is missing from a role is reported at the role, and not at the model or the GPU.
    let best = seen.first().filter(|it| it.rank != Rank::Fact || of_role.is_none());
    let mut finding =
        rule.id.finding(level, best.map_or(whole, |it| it.span), words(unmet.message, scope, &mut evaluator));
    finding.help = blocks().find_map(|block| block.help.as_ref()).map(|help| words(help, scope, &mut evaluator));
    for Seen { span, message, .. } in seen {
        if finding.related.len() < MOST_RELATED {
            finding = finding.related(span, message);
        }
    }
    finding
}

/// A message is given even if a value in it cannot be known.
fn words(term: &Term, scope: &Scope, evaluator: &mut Evaluator) -> String {
    let parts = if let TermKind::Text(parts) = &term.kind { &parts[..] } else { std::slice::from_ref(term) };
    let mut words = String::new();
    for part in parts {
        match evaluator.value(part, scope) {
            Ok(Datum::Null) => words += "not set",
            Ok(datum) => words += &spelt(&datum),
            Err(_) => words += "?",
        }
        if crate::base::limits::VALUE_BYTES.check(words.len(), term.span).is_err() {
            break;
        }
    }
    words
}
