//! A placeholder that is not filled in, or a parameter that nothing uses.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::SweepPlaceholder,
    checks: &[],
    summary: "A placeholder that is not filled in, or a parameter that nothing uses",
    why: "srtctl leaves a `{name}` as it is when `sweep` has no such parameter, and in keys and the recipe's \
          `name`. A parameter that nothing uses runs each job several times. These are warnings. Without quotes, \
          YAML reads `{name}` as a map, which is an error.",
    bad: plain!(
        r#"sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{levle}"}
"#
    ),
    good: plain!(
        r#"sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{level}"}
"#
    ),
};
