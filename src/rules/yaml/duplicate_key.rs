//! A map that has the same key twice.

use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::SourceFile;
use crate::rules::Rule;
use crate::srt;
use crate::yaml::{self, Document, Duplicate};

pub(super) const RULE: Rule = Rule {
    id: RuleId::DuplicateKey,
    checks: &[],
    summary: "A map that has the same key twice",
    why: "The loader keeps the last value and drops the first without a word, so the job may not be the one that \
          was meant. That is a warning. In an override file it is an error, because srtctl reads those with a \
          stricter library. `--fix` removes a repeat that has the same value.",
    bad: plain!(
        "backend:
  sglang_config:
    aggregated:
      mem-fraction-static: 0.8
      context-length: 4096
      mem-fraction-static: 0.7
"
    ),
    good: plain!(
        "backend:
  sglang_config:
    aggregated:
      mem-fraction-static: 0.8
      context-length: 4096
"
    ),
};

/// Reports the repeated keys of any YAML file.
pub(crate) fn check_duplicates(file: &SourceFile, document: &Document, diagnostics: &mut Vec<Diagnostic>) {
    let is_refused = !document.duplicates.is_empty() && srt::has_variants(document);
    for Duplicate { lost, kept } in &document.duplicates {
        let is_same = lost.node.value == kept.node.value;
        let (severity, outcome) = match (is_refused, is_same) {
            (true, _) => (Severity::Error, ", which srtctl refuses in an override file"),
            (false, true) => (Severity::Warning, ", with the same value"),
            (false, false) => (Severity::Warning, ", and this value replaces the first"),
        };
        let mut fault = RULE
            .id
            .finding(severity, kept.key_span, format!("`{}` is set twice{outcome}", kept.key))
            .related(lost.key_span, if is_same { "first set here" } else { "this value is lost" })
            .help(if is_same { "remove one of them" } else { "keep the one that you mean" });
        if is_same
            && !document.has_anchor_in(kept)
            && let Some(edit) = yaml::edit::remove_entry(file, kept)
        {
            fault = fault.fix("remove the repeat", vec![edit]);
        }
        diagnostics.push(fault);
    }
}
