//! Migrations that depend on a role's other flags, on YAML and on the source that is imported from it.

use super::{NEW, recipe};
use crate::support::Sandbox;

const EAGLE: &str = "speculative-algorithm: EAGLE, speculative-num-steps: 2, speculative-eagle-topk: 1, speculative-num-draft-tokens: 3";

#[test]
fn a_job_keeps_its_meaning_where_a_rename_alone_would_not() {
    let context = "enable-nsa-prefill-context-parallel: true";
    let with_mode = format!("{context}, nsa-prefill-cp-mode: in-seq-split");
    let dspark = "speculative-algorithm: DSPARK, speculative-draft-model-path: example/draft, speculative-num-steps: 5";
    for (old, flags, overlap, gained, lost) in [
        ("0.5.17", context, "", "cp-strategy: interleave", "nsa"),
        ("0.5.8", context, "", "cp-strategy: zigzag", "nsa"),
        ("0.5.17", &with_mode, "", "cp-strategy: zigzag", "nsa"),
        ("0.5.17", "enable-prefill-context-parallel: true", "", "cp-strategy: zigzag", "context-parallel"),
        (
            "0.5.17",
            "tool-call-parser: glm45, reasoning-parser: glm45",
            "",
            "reasoning-parser: glm45",
            "call-parser: glm45",
        ),
        ("0.5.17", "tool-call-parser: qwen25", "", "tool-call-parser: qwen", "qwen25"),
        ("0.5.17", dspark, "", "DSPARK", "num-steps"),
        ("0.5.12", EAGLE, "0", "disable-overlap-schedule: true", "SPEC_V2"),
        ("0.5.12", EAGLE, "1", "speculative-num-steps: 2", "disable-overlap"),
        ("0.5.12", "page-size: 64", "0", "page-size: 64", "disable-overlap"),
        ("0.5.17", EAGLE, "0", "SPEC_V2", "disable-overlap"),
    ] {
        for section in ["  aggregated_environment", "environment"] {
            let image = format!("lmsysorg/sglang:v{old}");
            let mut backend = format!("  sglang_config:\n    aggregated: {{tp-size: 8, {flags}}}\n");
            if !overlap.is_empty() {
                backend += &format!("{section}: {{SGLANG_ENABLE_SPEC_V2: \"{overlap}\", A: b}}\n");
            }
            let sandbox = Sandbox::with(&[("yaml/a.yaml", &recipe(&image, &backend))]);
            sandbox.run(&["import", "yaml", "-o", "source"]).exits(0);
            sandbox.run(&["bump", &image, NEW, "yaml"]).exits(0);
            sandbox.run(&["bump", &image, NEW, "source"]).exits(0);
            let built = sandbox.run(&["build", "--stdout", "source"]).exits(0).stdout;
            for text in [sandbox.read("yaml/a.yaml"), built].map(|text| text.replace('"', "")) {
                assert!(text.contains(gained) && !text.contains(lost), "{old} {flags}:\n{text}");
            }
        }
    }
}
