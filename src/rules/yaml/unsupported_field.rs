//! An `srt` field that the srt-slurm version being built cannot express.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "unsupported-field",
    summary: "An `srt` field that the srt-slurm version being built cannot express",
    why: "The `srt` block takes the spellings of both schemas, and recipec converts them. Some fields exist in only \
          one schema, and leaving them out would change the job, so this is an error. So is a count, flag or \
          variable of a role under `srt`, where rules and launch scripts would not see it.",
    bad: &[(
        "demo.recipe",
        r#"recipe demo {
  model = deepseek-r1
  model.precision = fp8
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8"
  topology = agg
  parallel = tp(8)
  srt.host_setup.commands = ["nvidia-smi -pm 1"]
  srt-version = "1"
}
"#,
    )],
    good: &[(
        "demo.recipe",
        r#"recipe demo {
  model = deepseek-r1
  model.precision = fp8
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8"
  topology = agg
  parallel = tp(8)
  srt.host_setup.commands = ["nvidia-smi -pm 1"]
  srt-version = "2"
}
"#,
    )],
};
