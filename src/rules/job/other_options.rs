//! The options that srtctl passes on to another program: Slurm's commands, and the routers.

use super::Rule;
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::{Entry, Value};
use crate::catalog::ProgramOptions;
use crate::srt::Common;

/// A finding if no known release of the program has this option. A slip away from a real one gets `of_slip`.
pub(super) fn unknown(rule: &Rule, program: &str, entry: &Entry, of_slip: Severity) -> Option<Diagnostic> {
    let (known, name) = (ProgramOptions::of(program)?, entry.key.split('=').next()?);
    if known.take(name) {
        return None;
    }
    let (bare, options) = (name.trim_start_matches('-'), || known.options.iter().copied());
    let slip = options()
        .find(|it| *it == bare)
        .or_else(|| suggest::nearest_within(bare, options(), if bare.len() < 10 { 1 } else { 2 }));
    let severity = if slip.is_some() { of_slip } else { Severity::Warning };
    let finding = rule.at(severity, entry.key_span, format!("{program} is not known to have an option `{name}`"));
    Some(finding.suggest(slip.or_else(|| suggest::nearest(name, options()))))
}

/// A recipe seldom tells its router's release, so only a slip away from a real option or value is reported.
pub(in crate::rules) fn check_router(rule: &Rule, job: &Common, found: &mut Vec<Diagnostic>) {
    let Some(args) = job.frontend_args().filter(|args| !args.is_empty() && job.frontend() != "dynamo") else { return };
    let router = job.frontend();
    let Some(known) = ProgramOptions::of(router) else { return };
    // The later releases of SGLang's router are published as `smg`, and an image may hold one of those.
    let later = ProgramOptions::of("smg").filter(|_| router == "sglang-router");
    for entry in args.iter().filter(|entry| !matches!(entry.node.value, Value::Null | Value::Bool(false))) {
        if later.is_none_or(|later| !later.take(&entry.key)) {
            found.extend(unknown(rule, router, entry, Severity::Error).filter(Diagnostic::is_error));
        }
        if let (Some(values), Some(text)) = (known.choices.get(entry.key.as_str()), entry.node.as_str())
            && !values.contains(&text)
            && let Some(nearest) = suggest::nearest_within(text, values.iter().copied(), 2)
        {
            let message = format!("{router} does not take `{text}` for `{}`", entry.key);
            found.push(RuleId::FlagValue.error(entry.node.span, message).suggest(Some(nearest)));
        }
    }
}
