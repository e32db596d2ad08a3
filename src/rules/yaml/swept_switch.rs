//! A switch or a null that a sweep turns into text.

use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    name: "swept-switch",
    summary: "A switch or a null that a sweep turns into text",
    why: "A sweep puts every value in as text, so a switch becomes `--flag True` or `--flag False`. SGLang and vLLM \
          refuse both, which is an error. A swept null reaches the engine as the word `None`, which is a warning. \
          Override files keep the types of their values.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
sweep:
  uncached: [true, false]
backend:
  sglang_config:
    aggregated:
      disable-radix-cache: "{uncached}"
"#,
    )],
    good: &[(
        "demo.yaml",
        r#"base:
  name: demo
  model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
zip_override_cache:
  backend:
    sglang_config:
      aggregated:
        disable-radix-cache: [true, false]
"#,
    )],
};
