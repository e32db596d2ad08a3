//! A value of a type that its key does not take.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "wrong-type",
    summary: "A value of a type that its key does not take",
    why: "The loader refuses the file, so this is an error. It converts `\"8\"` to an integer and `\"true\"` to a \
          boolean, but never a number to text: each variable's value needs quotes if YAML would read it as a \
          number, a boolean or a date. `--fix` adds them. An engine or other name that schema 2 may have gained \
          since recipec's catalog is only a warning.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
environment:
  NCCL_CUMEM_ENABLE: 1
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
environment:
  NCCL_CUMEM_ENABLE: "1"
"#,
    )],
};
