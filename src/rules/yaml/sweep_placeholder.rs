//! A placeholder that is not filled in, or a parameter that nothing uses.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "sweep-placeholder",
    summary: "A placeholder that is not filled in, or a parameter that nothing uses",
    why: "srtctl leaves a `{name}` as it is when `sweep` has no such parameter, and in keys and the recipe's \
          `name`. A parameter that nothing uses runs each job several times. These are warnings. Without quotes, \
          YAML reads `{name}` as a map, which is an error.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{levle}"}
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{level}"}
"#,
    )],
};
