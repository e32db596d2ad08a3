//! What to say about a name that means nothing where it stands.

use super::names::{Resolver, Space, join};
use crate::base::diagnostic::{Details, Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::Text;
use crate::base::wording::listing;
use crate::engine::RoleKind;
use crate::expr::{self, Failed, Function, Lower, ReadOnly, Reference, Setting, Term, TermKind, fields};
use crate::syntax::ast::{self, MOST_NAME_PARTS, Name};

/// Past this many faults the cause is one and the same, and suggestions would only cost time.
pub(super) const MOST_SUGGESTIONS: usize = 100;
/// The search for the nearest declared name compares at most this many pairs of characters.
const MOST_COMPARISONS: usize = 1_000_000;

impl Resolver<'_> {
    pub(super) fn unknown(&mut self, path: &ast::Path) -> Result<TermKind, Failed> {
        let head = &path.segments[0];
        let variable = || {
            let kind = TermKind::Read(Reference::Variable { name: head.text.clone(), hidden: None });
            fields(Term { kind, span: head.span }, &path.segments[1..])
        };
        if self.enclosure.reads_settings && self.tested.contains(&head.text) {
            return Ok(variable());
        }
        if self.visible_modules().any(|module| self.modules[module].incomplete) {
            return Err(Failed);
        }
        let whole = join(&path.segments);
        let mut fault = RuleId::UnknownName.error(path.span, format!("there is nothing named `{whole}`"));
        if self.ledger.diagnostics.len() + self.unresolved_names.len() < MOST_SUGGESTIONS {
            fault = match self.declared_out_of_sight(&whole).or_else(|| self.declared_out_of_sight(&head.text)) {
                Some(span) => not_imported(fault, span),
                None => fault.help(self.advice(&whole, &head.text)),
            };
        }
        if self.enclosure.reads_settings && !self.enclosure.in_recipe {
            self.ledger.spend(2 * size_of::<Details>(), path.span)?;
            let mut doubt = fault.clone();
            doubt.severity = Severity::Warning;
            self.unresolved_names.push(doubt);
            return Ok(TermKind::Unknown(fault));
        }
        Err(self.fail(fault))
    }

    /// A constant, a model or hardware of this name in a file that was read before this one.
    fn declared_out_of_sight(&self, name: &Text) -> Option<Span> {
        let keys = [Space::Constant, Space::Facts].map(|space| (space, name.clone()));
        self.definitions.iter().find_map(|defined| keys.iter().find_map(|key| defined.get(key))).map(|found| found.span)
    }

    fn advice(&self, whole: &str, head: &str) -> String {
        let declared =
            self.visible_modules().flat_map(|module| self.definitions[module].keys()).map(|(_, name)| name.as_str());
        let declared = declared.chain(self.variables.iter().copied());
        let room = declared.clone().try_fold(MOST_COMPARISONS, |left, name| left.checked_sub(name.len() * whole.len()));
        let mut known: Vec<&str> = if room.is_some() { declared.collect() } else { Vec::new() };
        // Hash order would make the choice between equally near names differ from run to run.
        known.sort_unstable();
        known.extend(self.enclosure.bindings.iter().map(Text::as_str));
        known.extend(Setting::all().map(|setting| setting.name() as &str));
        known.extend(ReadOnly::ALL.map(ReadOnly::name));
        known.push("super");
        let is_operand = |word: &str| known.contains(&word) || word.parse::<i64>().is_ok();
        let difference = whole.match_indices('-').take(MOST_NAME_PARTS).map(|(at, _)| (&whole[..at], &whole[at + 1..]));
        if let Some((left, right)) = difference.into_iter().find(|(left, right)| is_operand(left) && is_operand(right))
        {
            return format!("a hyphen joins a name; to subtract, write `{left} - {right}`");
        }
        if let Some(function) =
            Function::all().find(|function| function.name() == whole.trim_end_matches(char::is_numeric))
        {
            let argument = Some(&whole[function.name().len()..]).filter(|digits| !digits.is_empty());
            return format!("write `{}({})`", function.name(), argument.unwrap_or("..."));
        }
        if expr::built_in(&whole.to_lowercase()).is_some() {
            return format!("did you mean `{}`? If this is text, write \"{whole}\"", whole.to_lowercase());
        }
        known.extend(expr::built_in_names().map(|name| name as &str));
        match suggest::nearest(whole, known.iter().copied()).or_else(|| suggest::nearest(head, known.iter().copied())) {
            Some(name) => format!("did you mean `{name}`? If this is text, write \"{whole}\""),
            None => format!("a bare word is a name; if this is text, write \"{whole}\""),
        }
    }
}

pub(super) fn not_imported(fault: Diagnostic, declared: Span) -> Diagnostic {
    fault
        .related(declared, "declared here, in a file that is not imported")
        .help("import that file here too: imports are not passed on")
}

pub(super) fn not_per_role(name: &Name) -> Diagnostic {
    let per_role: Vec<&str> = Setting::all().filter(|setting| setting.is_per_role()).map(Setting::name).collect();
    RuleId::Declaration
        .error(name.span, format!("`{}` is not a setting of a role", name.text))
        .help(format!("a role has {}", listing(&per_role)))
        .suggest(suggest::nearest(&name.text, per_role))
}

pub(super) fn unknown_setting(name: &Name) -> Diagnostic {
    let text = &name.text;
    if ReadOnly::named(text).is_some() {
        let fault = RuleId::Declaration.error(name.span, format!("`{text}` can be read but not assigned"));
        return if text.ends_with("sl") {
            fault.help("write `workload = 8k1k` or `workload = fixed(isl, osl)`")
        } else {
            fault
        };
    }
    let known = Setting::all().map(Setting::name).chain(RoleKind::ALL.map(RoleKind::name));
    RuleId::UnknownName
        .error(name.span, format!("there is no setting `{text}`"))
        .help(format!(
            "write `flags.{text}` for an engine flag, `srt.{text}` for an srt-slurm field, \
             or `let {text}` for a value of your own"
        ))
        .suggest(suggest::nearest(text, known))
}
