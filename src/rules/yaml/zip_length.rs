//! A zip group whose lists do not pair up.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ZipLength,
    checks: &[],
    summary: "A zip group whose lists do not pair up",
    why: "Variant i of a group takes item i of every list, so the lists need one length. A list of one item is \
          repeated. srtctl refuses the file when lengths differ, when a list is empty, and when the group has no \
          list, so this is an error.",
    bad: with_base!(
        "zip_override_wait:
  health_check:
    max_attempts: [60, 120, 240]
    interval_seconds: [20, 10]
"
    ),
    good: with_base!(
        "zip_override_wait:
  health_check:
    max_attempts: [60, 120, 240]
    interval_seconds: [20, 10, 5]
"
    ),
};
