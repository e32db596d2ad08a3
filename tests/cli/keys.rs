//! The commands that work by master key.

mod bump;
mod diff;
mod inspect;
mod mtp;

use serde_json::Value;

use crate::support::{Run, Sandbox, corpus};

pub(crate) const MASTER: &str = "configs/nvidia-master.yaml";
pub(crate) const FRAGMENT: &str = "benchmarks/single_node/srt-slurm-recipes/dsr1/sglang/b200-fp8/8k1k.yaml";
const SHARED: &str = "configs/srt-recipes/fixed-sequence-single.yaml";
const IMAGE: &str = "lmsysorg/sglang:v0.5.12";

/// Two keys that run different overrides of one fragment. The tests count its lines.
const MASTER_TEXT: &str = "plain:
  image: lmsysorg/sglang:v0.5.12
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: dsr1/sglang/b200-fp8
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - tp: 8  # the whole node
        conc-list: [4, 8]
        srt-recipe: 8k1k.yaml
      - { tp: 8, ep: 8, conc-list: [8, 16], srt-recipe: 8k1k.yaml }

# With speculation.
fast:
  image: lmsysorg/sglang:v0.5.12
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: dsr1/sglang/b200-fp8
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - { tp: 8, spec-decoding: mtp, conc-list: [4], srt-recipe: 8k1k.yaml }
";

const FRAGMENT_TEXT: &str = "base:
  schema: 2
  name: demo
  resources: {gpu_type: b200, gpus_per_node: 8}
  frontend: {type: sglang, enable_multiple_frontends: false}
  engine: sglang
  roles:
    agg:
      nodes: 1
      args:
        tensor-parallel-size: 8
        max-running-requests: 64
zip_override_narrow:
  roles: {agg: {args: {max-running-requests: [4, 8]}}}
  benchmark: {env: {CONC: ['4', '8']}}
override_wide:
  roles: {agg: {args: {expert-parallel-size: 8, cuda-graph-max-bs: 64}}}

# Drafts two tokens.
override_fast:
  roles:
    agg:
      args:
        speculative-algorithm: EAGLE
        speculative-num-steps: 2
        speculative-eagle-topk: 1
        speculative-num-draft-tokens: 3
";

pub(crate) const TREE: [(&str, &str); 4] = [
    (MASTER, MASTER_TEXT),
    (FRAGMENT, FRAGMENT_TEXT),
    (SHARED, "benchmark:\n  type: custom\n  command: bash client.sh\n"),
    ("configs/runners.yaml", "labels:\n  b200: [b200-lab_0]\n  b300: [b300-lab_0]\n"),
];

fn fragments() -> Sandbox {
    Sandbox::with(&TREE)
}

/// A copy of one of the real trees with fragments.
fn real_tree(name: &str) -> Option<Sandbox> {
    let (corpus, tree) = (corpus()?, Sandbox::new());
    tree.copy(&corpus.beside(&format!("data/current/{name}")), ".");
    Some(tree)
}

fn run(tree: &Sandbox, command: &str) -> Run {
    tree.run(&command.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn json(tree: &Sandbox, command: &str) -> Value {
    let run = run(tree, &format!("{command} --format json"));
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{command}: {error}: {run:?}"))
}

/// Some fields of each object, as one line.
fn fields(objects: &Value, names: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |object: &Value| names.iter().map(|name| text(&object[*name])).collect::<Vec<_>>().join(" ");
    objects.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_command_that_is_handed_a_script_says_that_it_reads_none() {
    let files = Sandbox::with(&[("serve.sh", "vllm serve x \\\n  --port: [8000\n")]);
    for command in ["check", "list", "show", "explain batch", "mtp", "bump a:1 a:2"] {
        run(&files, &format!("{command} serve.sh")).exits(1).says("this is a shell script, and recipec reads none");
    }
    for command in ["build", "fmt", "import -o source", "mtp --key a"] {
        run(&files, &format!("{command} serve.sh")).exits(2).says("reads no shell script");
    }
    run(&files, "check --only-recipes serve.sh").exits(0);
    assert_eq!(files.files("."), ["serve.sh"]);
}
