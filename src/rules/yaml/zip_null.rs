//! A null that does not work in a zip variant.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "zip-null",
    summary: "A null that does not work in a zip variant",
    why: "srtctl lays a zip variant over the base twice. So a null in the group removes nothing, and a null in the \
          base is lost, which matters for vLLM's `connector` and in TensorRT-LLM's config. The job runs with \
          another value than the file suggests, so this is a warning. `override_` variants have neither fault.",
    bad: &[(
        "demo.yaml",
        r#"base:
  name: demo
  model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
  slurm: {partition: batch}
zip_override_queue:
  slurm:
    partition: [debug, null]
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"base:
  name: demo
  model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
zip_override_queue:
  slurm:
    partition: [debug, null]
"#,
    )],
};
