//! A part of an override file that srtctl passes over.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::IgnoredOverride,
    checks: &[],
    summary: "A part of an override file that srtctl passes over",
    why: "srtctl reads only `base` and the keys that start with `override_` or `zip_override_`, so a misspelt \
          prefix drops a variant without a word. It also ignores the content of `override_base`, a zip group's \
          `name` unless that is a list, and item 0 of `zip_override_g` when there is an `override_g_0`. The other \
          jobs run, so this is a warning. A key that holds anchors is not reported.",
    bad: with_base!(
        r#"override_short: {slurm: {time_limit: "00:30:00"}}
overide_long: {slurm: {time_limit: "04:00:00"}}
"#
    ),
    good: with_base!(
        r#"override_short: {slurm: {time_limit: "00:30:00"}}
override_long: {slurm: {time_limit: "04:00:00"}}
"#
    ),
};
