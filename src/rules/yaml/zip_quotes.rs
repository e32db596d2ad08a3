//! Quoted text that a zip variant turns into a boolean or a number.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ZipQuotes,
    checks: &[],
    summary: "Quoted text that a zip variant turns into a boolean or a number",
    why: "srtctl writes zip variants as YAML 1.2 and reads them back as YAML 1.1. On the way `\"on\"`, `\"off\"`, \
          `\"yes\"`, `\"no\"` and times such as `\"4:00:00\"` lose their quotes, in the base too. Where the loader \
          needs text this is an error. Among engine flags the job starts with another value, and it is a warning.",
    bad: with_base!(
        r#"zip_override_time:
  slurm:
    time_limit: ["1:00:00", "4:00:00"]
"#
    ),
    good: with_base!(
        r#"zip_override_time:
  slurm:
    time_limit: ["01:00:00", "04:00:00"]
"#
    ),
};
