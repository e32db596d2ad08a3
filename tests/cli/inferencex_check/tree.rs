//! A small, healthy InferenceX tree, and git for it.

use crate::support::{Run, Sandbox, available};

pub(crate) const MASTER: &str = "configs/nvidia-master.yaml";
pub(crate) const CHANGELOG: &str = "perf-changelog.yaml";
pub(crate) const SCRIPT: &str = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200.sh";
pub(crate) const RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/sglang/dsr1/split.yaml";

pub(crate) const MASTER_TEXT: &str = "# Keys for NVIDIA.
single:
  image: lmsysorg/sglang:v0.5.12
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - { tp: 8, conc-start: 4, conc-end: 16 }

# Two pools.
multi:
  image: lmsysorg/sglang:v0.5.11
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: gb200
  precision: fp8
  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - conc-list: [32, 64]
        prefill:
          num-worker: 1
          tp: 8
          ep: 1
          dp-attn: false
          additional-settings:
          - CONFIG_FILE=recipes/sglang/dsr1/split.yaml
        decode: { num-worker: 2, tp: 8, ep: 8, dp-attn: true }
";

const RECIPE_TEXT: &str = "name: split
model: {path: dsr1, container: 'lmsysorg/sglang:v0.5.11', precision: fp8}
resources: {gpu_type: gb200, gpus_per_node: 4, prefill_nodes: 2, prefill_workers: 1, decode_nodes: 4, decode_workers: 2}
backend:
  type: sglang
  sglang_config:
    prefill: {tp-size: 8, disaggregation-mode: prefill, disaggregation-transfer-backend: nixl}
    decode:
      tp-size: 8
      dp-size: 8
      ep-size: 8
      enable-dp-attention: true
      disaggregation-mode: decode
      disaggregation-transfer-backend: nixl
benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: 32x64}
";

/// With a trailing space and a retired key, as real history has.
pub(crate) const HISTORY: &str = "- config-keys:\n    - retired\n  description: \n    - \"First run\"\n  \
                                  pr-link: https://github.com/SemiAnalysisAI/InferenceX/pull/7\n";

const RUNNERS: &str = "labels:
  b200: [b200-dgxc_0]
  gb200: [gb200-nv_0]
  h200: [h200-cw_0, h200-dgxc-slurm_0]
  cluster:b200-dgxc: [b200-dgxc_0]
";

pub(crate) fn tree() -> Sandbox {
    let tree = Sandbox::with(&[
        (MASTER, MASTER_TEXT),
        (CHANGELOG, HISTORY),
        (RECIPE, RECIPE_TEXT),
        ("configs/runners.yaml", RUNNERS),
    ]);
    tree.write(SCRIPT, "run_benchmark_serving \\\n    --model \"$MODEL\" \\\n    --port \"$PORT\"\n");
    for fleet in ["b200-dgxc", "gb200-nv", "h200-cw", "h200-dgxc-slurm"] {
        tree.write(&format!("runners/launch_{fleet}.sh"), "");
    }
    tree
}

/// The tree as the one commit of a repository, or `None` without git.
pub(crate) fn committed_tree() -> Option<Sandbox> {
    available("git", &["--version"]).then(|| {
        let tree = tree();
        commit(&tree);
        tree
    })
}

pub(crate) fn commit(tree: &Sandbox) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-q", "--no-verify", "-m", "tree"]] {
        Run::of(tree.command("git").args(identity).args(args)).exits(0);
    }
}

#[track_caller]
pub(crate) fn replace(tree: &Sandbox, path: &str, old: &str, new: &str) {
    let text = tree.read(path);
    assert!(text.contains(old), "{path} has no {old:?}");
    tree.write(path, text.replacen(old, new, 1));
}

pub(crate) fn entry(key: &str, more: &str) -> String {
    format!("- config-keys:\n    - {key}\n  description:\n    - \"Tune\"\n  pr-link: XXX\n{more}")
}

/// Each finding of `check` as `SEVERITY RULE`.
pub(crate) fn verdicts(tree: &Sandbox, args: &[&str]) -> Vec<String> {
    let verdict = |finding: &serde_json::Value| {
        format!("{} {}", finding["severity"].as_str().unwrap(), finding["rule"].as_str().unwrap())
    };
    tree.findings(args).iter().map(verdict).collect()
}
