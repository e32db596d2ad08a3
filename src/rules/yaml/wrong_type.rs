//! A value of a type that its key does not take.

use crate::base::diagnostic::RuleId;
use crate::rules::{Check, Rule};
use crate::srt;

pub(super) const RULE: Rule = Rule {
    id: RuleId::WrongType,
    checks: &[Check::Job(srt::check_role_fields)],
    summary: "A value of a type that its key does not take",
    why: "The loader refuses the file, so this is an error. It converts `\"8\"` to an integer and `\"true\"` to a \
          boolean, but never a number to text: each variable's value needs quotes if YAML would read it as a \
          number, a boolean or a date. `--fix` adds them. An engine or other name that schema 2 may have gained \
          since recipec's catalog is only a warning.",
    bad: plain!("environment:\n  NCCL_CUMEM_ENABLE: 1\n"),
    good: plain!("environment:\n  NCCL_CUMEM_ENABLE: \"1\"\n"),
};
