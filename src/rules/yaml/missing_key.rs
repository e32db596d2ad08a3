//! A required key that is left out.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::MissingKey,
    checks: &[],
    summary: "A required key that is left out",
    why: "The loader refuses the file, so this is an error. An InferenceX fragment needs no `model`, because its \
          launcher adds one. A fragment is a schema-2 file that states neither a model nor a benchmark to run.",
    bad: &[(
        "demo.yaml",
        r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8"}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
    )],
    good: plain!(""),
};
