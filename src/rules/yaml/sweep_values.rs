//! A sweep parameter that is no list of values.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "sweep-values",
    summary: "A sweep parameter that is no list of values",
    why: "A number in place of the list stops srtctl, and is an error. Text is swept letter by letter, a map key by \
          key, and an empty list leaves the sweep without jobs; these are warnings. A sweep has no `mode`: it \
          always runs every combination.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
sweep:
  tries: 60
health_check: {max_attempts: "{tries}"}
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
sweep:
  tries: [60]
health_check: {max_attempts: "{tries}"}
"#,
    )],
};
