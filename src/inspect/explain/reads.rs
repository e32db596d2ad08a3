//! The names that an expression reads.

use super::name::Name;
use super::trace::Tracer;
use crate::base::source::Span;
use crate::expr::{Term, TermKind};
use crate::language::resolve::{Action, Assignment};

impl Tracer<'_, '_> {
    /// Notes the names that an assignment reads, and says whether `super` is one.
    pub(super) fn read_assignment(&mut self, assignment: &Assignment) -> bool {
        matches!(&assignment.action, Action::Set { value, .. } if self.read_term(value))
    }

    pub(super) fn read_term(&mut self, term: &Term) -> bool {
        let mut reads_super = false;
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            if let TermKind::Read(reference) = &term.kind {
                match Name::of_reference(reference, self.role) {
                    Some(name) => drop(self.trace.reads.insert(name)),
                    None => reads_super = true,
                }
            }
            pending.extend(term.operands().into_iter().rev());
        }
        self.read_constants(term.span);
        reads_super
    }

    pub(super) fn read_constants(&mut self, expression: Span) {
        let (sources, Some((plan, _))) = (self.view.inventory.sources, &self.view.evaluation) else { return };
        for word in words(sources.text(expression)) {
            if let Some(constant) = self.view.outline().constant(word, Some(expression), plan) {
                // Every read of one constant gets the same place, so that it is listed once.
                let read_at = constant.binding.map_or(constant.span, |(body, _)| body);
                self.trace.reads.insert(Name { read_at: Some(read_at), ..Name::of(None, &[word]) });
            }
        }
    }
}

/// The words of an expression that may be names. Text in quotes, keys and the names of arguments are not.
fn words(expression: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    // What ends each string, interpolation, bracket or comment that is open.
    let (mut words, mut open, mut rest, mut previous) = (Vec::new(), Vec::new(), expression, ' ');
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match (open.last(), c) {
            (Some(end), _) if *end == c => drop(open.pop()),
            (Some('"'), '\\') => {
                let escaped = rest[1..].chars().next();
                length += escaped.map_or(0, char::len_utf8);
                open.extend((escaped == Some('(')).then_some(')'));
            }
            (Some('"' | '\'' | '\n'), _) => {}
            (_, '"' | '\'') => open.push(c),
            (_, '(') => open.push(')'),
            (_, '#') => open.push('\n'),
            _ if c != '-' && is_letter(c) => {
                length = rest.find(|c| !is_letter(c)).unwrap_or(rest.len());
                let after = rest[length..].trim_start();
                let before = &expression[..expression.len() - rest.len()];
                let is_key =
                    previous == '.' && !before.ends_with("..") || after.starts_with('=') && !after.starts_with("==");
                words.extend((!is_key).then_some(&rest[..length]));
            }
            _ => {}
        }
        (rest, previous) = (&rest[length..], c);
    }
    words
}
