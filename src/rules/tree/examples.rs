//! The small trees on the rules' pages. A file named `HEAD:PATH` is the committed version of `PATH`.

/// A master with a single-node key, from its runner and its one row.
macro_rules! single_node_master {
    ($runner:literal, $row:literal) => {
        (
            "configs/nvidia-master.yaml",
            concat!(
                "dsr1-fp8-b200-sglang:
  image: lmsysorg/sglang:v0.5.12
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: ",
                $runner,
                "
  precision: fp8
  framework: sglang
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - ",
                $row,
                "\n"
            ),
        )
    };
}

/// A master with one aggregated multi-node row, from its image's tag, its concurrencies and its worker count.
macro_rules! multi_node_master {
    ($tag:literal, $concurrencies:literal, $workers:literal) => {
        (
            "configs/nvidia-master.yaml",
            concat!(
                "dsr1-fp8-gb200-dynamo-sglang:
  image: lmsysorg/sglang:",
                $tag,
                "
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: gb200
  precision: fp8
  framework: dynamo-sglang
  multinode: true
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: ",
                $concurrencies,
                "
        prefill: {num-worker: ",
                $workers,
                ", tp: 8, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=recipes/agg.yaml]}
        decode: {num-worker: 0, tp: 8, ep: 1, dp-attn: false}
"
            ),
        )
    };
}

/// A changelog with one entry, from its key, the end of its link and any further lines.
macro_rules! changelog {
    ($key:literal, $number:literal $(, $more:literal)?) => {
        (
            "perf-changelog.yaml",
            concat!(
                "- config-keys:\n    - ",
                $key,
                "\n  description:\n    - \"Tune the batch size\"\n",
                "  pr-link: https://github.com/SemiAnalysisAI/InferenceX/pull/",
                $number,
                "\n"
                $(, $more)?
            ),
        )
    };
}

/// A 2.x fragment for one node, from the flag that gives its size and any further lines.
macro_rules! fragment {
    ($flag:literal $(, $more:literal)?) => {
        (
            "benchmarks/single_node/srt-slurm-recipes/dsr1/agg.yaml",
            concat!(
                "schema: 2
name: agg
resources: {gpu_type: b200, gpus_per_node: 8}
frontend: {type: sglang, enable_multiple_frontends: false}
engine: sglang
roles:
  agg: {nodes: 1, workers: 1, gpus: 8, args: {",
                $flag,
                ": 8}}\n"
                $(, $more)?
            ),
        )
    };
}

pub(super) type File = (&'static str, &'static str);

pub(super) const MASTER: File = single_node_master!("b200", "{tp: 8, conc-list: [4, 8]}");
pub(super) const COMMITTED_MASTER: File = ("HEAD:configs/nvidia-master.yaml", MASTER.1);
pub(super) const SCRIPT: File = ("benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200.sh", "#!/usr/bin/env bash\n");
pub(super) const NEW_ENTRY: File = changelog!("dsr1-fp8-b200-sglang", "XXX");

pub(super) const MULTI_NODE_MASTER: File = multi_node_master!("v0.5.12", "[4, 8]", "1");
pub(super) const RECIPE: File = (
    "benchmarks/multi_node/srt-slurm-recipes/agg.yaml",
    "name: agg
model: {path: dsr1, container: 'lmsysorg/sglang:v0.5.12', precision: fp8}
resources: {gpu_type: gb200, gpus_per_node: 4, agg_nodes: 2, agg_workers: 1}
backend: {type: sglang, sglang_config: {aggregated: {tp-size: 8}}}
benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: 4x8}
",
);

pub(super) const FRAGMENT_MASTER: File =
    single_node_master!("b200\n  srt-recipe-dir: dsr1", "{tp: 8, conc-list: [4, 8], srt-recipe: agg.yaml}");
pub(super) const FRAGMENT: File = fragment!("tensor-parallel-size");
