//! A key that its section does not have.

use crate::base::diagnostic::RuleId;
use crate::rules::{Check, Rule};
use crate::srt;

pub(super) const RULE: Rule = Rule {
    id: RuleId::UnknownKey,
    checks: &[Check::Common(srt::check_fields)],
    summary: "A key that its section does not have",
    why: "srtctl and InferenceX refuse a file with an unknown key, so this is an error. With a release, as in \
          `--srt-slurm 1.0.53`, the key must exist in that release; without one, any release or pinned branch will \
          do. In schema 2 it is a warning, since srt-slurm gains keys faster than recipec's catalog. `--fix` \
          corrects a slip of one or two letters when only one key fits.",
    bad: plain!("health_check:\n  max_attemps: 360\n"),
    good: plain!("health_check:\n  max_attempts: 360\n"),
};
