//! A file that PyYAML refuses.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "yaml-syntax",
    summary: "A file that PyYAML refuses",
    why: "srtctl and InferenceX read their files with PyYAML, so nothing in such a file runs. PyYAML is stricter \
          than most editors: it refuses a tab outside quotes and comments, a second document, and an anchor that is \
          defined twice. This is always an error.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
backend:
  sglang_config:
    aggregated:
      context-length: 4096
    trust-remote-code: true
      mem-fraction-static: 0.8
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
backend:
  sglang_config:
    aggregated:
      context-length: 4096
      trust-remote-code: true
      mem-fraction-static: 0.8
"#,
    )],
};
