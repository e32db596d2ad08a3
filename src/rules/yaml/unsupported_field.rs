//! An `srt` field that the srt-slurm version being built cannot express.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

macro_rules! built_for {
    ($version:literal) => {
        &[(
            "demo.recipe",
            concat!(
                r#"recipe demo {
  model = deepseek-r1
  model.repo = "deepseek-ai/DeepSeek-R1"
  model.precision = fp8
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8"
  topology = agg
  parallel = tp(8)
  srt.host_setup.commands = ["nvidia-smi -pm 1"]
  srt-version = ""#,
                $version,
                "\"\n}\n"
            ),
        )]
    };
}

pub(super) const RULE: Rule = Rule {
    id: RuleId::UnsupportedField,
    checks: &[],
    summary: "An `srt` field that the srt-slurm version being built cannot express",
    why: "The `srt` block takes the spellings of both schemas, and recipec converts them. Some fields exist in only \
          one schema, and leaving them out would change the job, so this is an error. So is a count, flag or \
          variable of a role under `srt`, where rules and launch scripts would not see it.",
    bad: built_for!("1"),
    good: built_for!("2"),
};
