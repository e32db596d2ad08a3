//! Trees that are older or newer than the commit whose validator recipec follows.

use super::tree::{CHANGELOG, HISTORY, MASTER, MASTER_TEXT, RECIPE, entry, replace, tree, verdicts};
use super::{FRAGMENT, NEWER_MASTER, expect, newer_tree};
use crate::support::Sandbox;

const VALIDATOR: &str = "utils/matrix_logic/validation.py";

#[test]
fn a_tree_from_before_a_field_does_not_need_it() {
    let tree = tree();
    replace(&tree, MASTER, "  kv-p2p-transfer: nixl\n", "");
    let offloading = "agentic-coding:\n    - search-space:\n      - {tp: 8, conc-list: [4], kv-offloading: dram, \
                      kv-offload-backend: hicache}\n      dram-utilization: 0.5\n    fixed-seq-len:";
    replace(&tree, MASTER, "fixed-seq-len:", offloading);
    replace(&tree, MASTER, "runner: b200", "runner: cluster:b200-dgxc");
    tree.write("benchmarks/single_node/agentic/dsr1_fp8_b200.sh", "");
    let hardware = "hardware:\n  cluster:b200-dgxc: {available-cpu-dram-mib: 9, gpus-per-node: 8}\nlabels:";
    replace(&tree, "configs/runners.yaml", "labels:", hardware);
    tree.write(VALIDATOR, "A = 'search-space'\nB = 'kv-p2p-transfer'\n");
    assert_eq!(verdicts(&tree, &[]), ["error wrong-type", "error missing-key"]);
    tree.write(VALIDATOR, "A = 'search-space'\n");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}

#[test]
fn a_field_that_the_trees_own_validator_has_is_not_unknown() {
    let fresh = || {
        let tree = tree();
        tree.write(
            VALIDATOR,
            "'search-space', 'kv-p2p-transfer', \"warm-ups\", 'num-nodes', 'duration', 'isl', 'dram', 'dspark'\n    seed: int",
        );
        tree
    };
    let (unknown, row) = (&["error unknown-key"][..], "tp: 8, conc-start");
    expect(
        fresh,
        MASTER,
        &[
            (row, "warm-ups: 2, tp: 8, conc-start", &[]),
            (row, "seed: 2, tp: 8, conc-start", &[]),
            (row, "num-nodes: x, tp: 8, conc-start", &["error wrong-type"]),
            (row, "spec-decoding: dspark, tp: 8, conc-start", &[]),
            (row, "spec-decoding: dram, tp: 8, conc-start", &["error wrong-type"]),
            (row, "cool-downs: 2, tp: 8, conc-start", unknown),
            (row, "duration: 2, tp: 8, conc-start", unknown),
            (row, "isl: 2, tp: 8, conc-start", unknown),
        ],
    );
}

#[test]
fn the_python_package_alone_does_not_make_a_tree_newer() {
    let tree = tree();
    tree.write("infx/__init__.py", "");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}

#[test]
fn the_earliest_layout_is_named() {
    let early = Sandbox::with(&[(".github/configs/nvidia-master.yaml", MASTER_TEXT)]);
    early.run(&["changelog", "--tree", "."]).exits(2).says("a layout of InferenceX that recipec does not read");
}

#[test]
fn a_multi_node_row_may_run_a_script_of_its_own() {
    let tree = tree();
    replace(&tree, MASTER, "CONFIG_FILE=", "OTHER=");
    tree.run(&["check"]).exits(1).says("names no recipe");
    tree.write("benchmarks/multi_node/dsr1_fp8_gb200_dynamo-sglang.sh", "");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}

#[test]
fn a_forgotten_dcp_size_is_reported_once_for_its_key() {
    let tree = tree();
    replace(&tree, RECIPE, "{tp-size: 8,", "{tp-size: 8, dcp-size: 2,");
    replace(&tree, RECIPE, "      ep-size: 8\n", "      ep-size: 8\n      dcp-size: 2\n");
    let found = verdicts(&tree, &[]);
    assert_eq!(found.iter().filter(|it| *it == "warning master-recipe-mismatch").count(), 1, "{found:?}");
}

const AGGREGATED: &str = "inferencex-e2e/benchmarks/multi_node/srt-slurm-recipes/dsr1/agg.yaml";

fn aggregated_tree() -> Sandbox {
    let tree = newer_tree();
    let row =
        "conc-list: [4], srt-recipe: 'agg.yaml:override_a', num-nodes: 2, worker: {tp: 16, ep: 1, dp-attn: false}";
    replace(&tree, NEWER_MASTER, "tp: 8, conc-start: 4, conc-end: 16, srt-recipe: agg-variants.yaml", row);
    replace(&tree, NEWER_MASTER, "multinode: false", "multinode: true");
    replace(&tree, NEWER_MASTER, "      osl: 1024\n", "      osl: 1024\n      require-power: true\n");
    let base = tree.read(FRAGMENT).split("zip_").next().unwrap().replace("nodes: 1", "nodes: 2");
    let base = base.replace("gpus: 8", "gpus: 16").replace("size: 8", "size: 16");
    tree.write(AGGREGATED, base + "override_a: {name: a}\noverride_b: {name: b}\n");
    tree.write(&format!("inferencex-e2e/{CHANGELOG}"), format!("{HISTORY}\n{}", entry("single", "  no-evals: true\n")));
    tree
}

#[test]
fn an_aggregated_row_of_a_newer_tree_has_one_worker_block() {
    let differs = &["warning master-recipe-mismatch"][..];
    expect(
        aggregated_tree,
        NEWER_MASTER,
        &[
            ("{tp: 16", "{num-worker: 1, tp: 16", &[]),
            ("{tp: 16", "{num-worker: 2, tp: 16", differs),
            ("tp: 16", "tp: 8", differs),
            ("num-nodes: 2", "num-nodes: 1", differs),
            (", worker: {tp: 16, ep: 1, dp-attn: false}", "", &["error missing-key", "error missing-key"]),
            ("worker: {", "decode: {num-worker: 0, tp: 1, ep: 1, dp-attn: false}, worker: {", &["error master-entry"]),
            ("num-nodes: 2, ", "", &["error missing-key"]),
            ("num-nodes: 2, worker: {", "worker: {gpus-per-worker: 16, ", &[]),
            (":override_a", "", &["error variant-selection"]),
        ],
    );
    let refused = &["error fragment-field"][..];
    expect(
        aggregated_tree,
        AGGREGATED,
        &[
            ("name: a}", "name: a, benchmark: {env: {CONC: '4'}}}", refused),
            ("name: a}", "name: a, telemetry: {enabled: false}}", refused),
        ],
    );
}

#[test]
fn num_nodes_counts_dedicated_nodes_too() {
    let tree = aggregated_tree();
    replace(&tree, NEWER_MASTER, "num-nodes: 2", "num-nodes: 3");
    let dedicated = "frontend: {placement: {node: dedicated}}, benchmark: {placement: {node: dedicated}}";
    replace(&tree, AGGREGATED, "type: sglang,", "type: sglang-router,");
    replace(&tree, AGGREGATED, "name: a}", &format!("name: a, {dedicated}}}"));
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
    replace(&tree, AGGREGATED, "benchmark: {", "benchmark: {colocate_with_frontend: false, ");
    tree.run(&["check"]).says("the master has `num-nodes: 3`, but the recipe gives 4");
}
