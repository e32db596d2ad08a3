//! A sweep parameter that is no list of values.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::SweepValues,
    checks: &[],
    summary: "A sweep parameter that is no list of values",
    why: "A number in place of the list stops srtctl, and is an error. Text is swept letter by letter, a map key by \
          key, and an empty list leaves the sweep without jobs; these are warnings. A sweep has no `mode`: it \
          always runs every combination. A `sweep` under `benchmark` does \
          nothing, which is a warning too.",
    bad: plain!(
        r#"sweep:
  tries: 60
health_check: {max_attempts: "{tries}"}
"#
    ),
    good: plain!(
        r#"sweep:
  tries: [60]
health_check: {max_attempts: "{tries}"}
"#
    ),
};
