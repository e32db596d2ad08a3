//! A null that does not work in a zip variant.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ZipNull,
    checks: &[],
    summary: "A null that does not work in a zip variant",
    why: "srtctl lays a zip variant over the base twice. So a null in the group removes nothing, and a null in the \
          base is lost, which matters for vLLM's `connector` and in TensorRT-LLM's config. The job runs with \
          another value than the file suggests, so this is a warning. `override_` variants have neither fault.",
    bad: with_base!(
        "  slurm: {partition: batch}
zip_override_queue:
  slurm:
    partition: [debug, null]
"
    ),
    good: with_base!(
        "zip_override_queue:
  slurm:
    partition: [debug, null]
"
    ),
};
