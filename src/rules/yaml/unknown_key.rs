//! A key that its section does not have.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "unknown-key",
    summary: "A key that its section does not have",
    why: "srtctl and InferenceX refuse a file with an unknown key, so this is an error. With a release, as in \
          `--srt-slurm 1.0.53`, the key must exist in that release; without one, any release or pinned branch will \
          do. In schema 2 it is a warning, since srt-slurm gains keys faster than recipec's catalog. `--fix` \
          corrects a slip of one or two letters when only one key fits.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
health_check:
  max_attemps: 360
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
health_check:
  max_attempts: 360
"#,
    )],
};
