//! A file that PyYAML refuses.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::YamlSyntax,
    checks: &[],
    summary: "A file that PyYAML refuses",
    why: "srtctl and InferenceX read their files with PyYAML, so nothing in such a file runs. PyYAML is stricter \
          than most editors: it refuses a tab outside quotes and comments, a second document, and an anchor that is \
          defined twice. This is always an error.",
    bad: plain!(
        "backend:
  sglang_config:
    aggregated:
      context-length: 4096
    trust-remote-code: true
      mem-fraction-static: 0.8
"
    ),
    good: plain!(
        "backend:
  sglang_config:
    aggregated:
      context-length: 4096
      trust-remote-code: true
      mem-fraction-static: 0.8
"
    ),
};
