//! `check` on an InferenceX tree.

mod ages;
mod base;
mod current;
mod jobs;
mod real;
mod seeded;
pub(crate) mod tree;

use tree::{CHANGELOG, HISTORY, MASTER, MASTER_TEXT, RECIPE, SCRIPT, entry, replace, tree, verdicts};

use crate::support::Sandbox;

/// Makes each edit in a fresh tree, and expects exactly these findings.
#[track_caller]
fn expect(fresh: fn() -> Sandbox, path: &str, cases: &[(&str, &str, &[&str])]) {
    for (old, new, expected) in cases {
        let tree = fresh();
        replace(&tree, path, old, new);
        assert_eq!(verdicts(&tree, &[]), *expected, "{old:?} -> {new:?}\n{}", tree.run(&["check"]).stderr);
    }
}

#[test]
fn a_healthy_tree_has_no_findings_and_its_keys_are_counted() {
    tree().run(&["check", "--deny-warnings"]).exits(0).says("2 InferenceX keys");
}

#[test]
fn fields_of_a_master_are_typed() {
    expect(
        tree,
        MASTER,
        &[
            ("  precision: fp8\n", "", &["error missing-key"]),
            ("  precision: fp8\n", "  precison: fp8\n", &["error unknown-key"]),
            ("tp: 8, conc-start", "tp: 8, dp_attn: true, conc-start", &["error unknown-key"]),
            ("tp: 8, conc-start", "tp: 0, conc-start", &["error wrong-type"]),
            ("tp: 8, conc-start", "tp: '8', conc-start", &["warning wrong-type"]),
            ("tp: 8, conc-start", "tp: 8, pp: '1', conc-start", &["error wrong-type"]),
            ("tp: 8, conc-start", "tp: 8, ep: null, conc-start", &[]),
            ("tp: 8, conc-start", "tp: 8, spec-decoding: eagle, conc-start", &["error wrong-type"]),
            ("  runner: b200\n", "  runner: b200\n  router: {name: r, version: 1.2}\n", &["error wrong-type"]),
            ("  runner: b200\n", "  runner: b200\n  srt-recipe-dir: x\n", &["error unknown-key"]),
            ("  runner: b200\n", "  runner: b200\n  runner: b200\n", &["warning duplicate-key"]),
            ("  kv-p2p-transfer: nixl\n", "", &["error missing-key"]),
            ("[32, 64]", "[32, 64", &["error yaml-syntax"]),
            (MASTER_TEXT, "", &["error wrong-type"]),
            (MASTER_TEXT, "a: 1\nb: []\n", &["error wrong-type", "error wrong-type"]),
        ],
    );
}

#[test]
fn fields_of_an_entry_must_fit_together() {
    let error = &["error master-entry"][..];
    expect(
        tree,
        MASTER,
        &[
            ("conc-end: 16", "conc-end: 2", error),
            ("conc-end: 16", "conc-end: 16, conc-list: [1]", error),
            (", conc-end: 16", "", error),
            ("conc-end: 16", "conc-end: 9223372036854775807", &[]),
            ("conc-start: 4, conc-end: 16", "conc-list: [4, 8, 4]", &["warning master-entry"]),
            ("tp: 8, conc-start", "tp: 64, conc-start", error),
            ("tp: 8, conc-start", "tp: 8, dcp-size: 3, conc-start", error),
            ("tp: 8, conc-start", "tp: 8, ep: 3, conc-start", &["warning master-entry"]),
            ("  multinode: false\n", "  multinode: false\n  disagg: true\n", error),
            ("single:", "sin*gle:", error),
            ("[32, 64]\n", "[32, 64]\n        kv-p2p-transfer: nixl\n", error),
            ("num-worker: 2,", "num-worker: 2, hardware: h100,", error),
            ("          - CONFIG_FILE", "          - A=b c\n          - CONFIG_FILE", error),
        ],
    );
}

#[test]
fn kv_offloading_needs_a_backend_a_share_and_a_cluster() {
    let tree = tree();
    tree.write("benchmarks/single_node/agentic/dsr1_fp8_b200.sh", "");
    replace(&tree, MASTER, "fixed-seq-len:\n    - isl: 8192\n      osl: 1024\n     ", "agentic-coding:\n    -");
    replace(&tree, MASTER, "tp: 8, conc-start", "tp: 8, kv-offloading: dram, conc-start");
    let run = tree.run(&["check"]).exits(1);
    run.says("starts with `cluster:`")
        .says("needs `kv-offload-backend`")
        .says("needs `dram-utilization`")
        .says("host memory");
}

#[test]
fn a_key_may_be_in_one_master_only() {
    let tree = tree();
    tree.write("configs/amd-master.yaml", MASTER_TEXT.split("# Two").next().unwrap());
    assert_eq!(verdicts(&tree, &[]), ["error duplicate-key"]);
}

#[test]
fn a_row_must_describe_its_recipe() {
    let differs = &["warning master-recipe-mismatch"][..];
    expect(
        tree,
        MASTER,
        &[
            ("num-worker: 2", "num-worker: 3", differs),
            ("          tp: 8", "          tp: 4", differs),
            ("ep: 8", "ep: 1", differs),
            ("dp-attn: true", "dp-attn: false", differs),
            ("- isl: 1024", "- isl: 8192", differs),
            ("disagg: true", "disagg: false", differs),
            ("transfer: nixl", "transfer: mooncake", differs),
            ("dynamo-sglang", "dynamo-vllm", differs),
            ("[32, 64]\n", "[32, 64]\n        spec-decoding: mtp\n", differs),
            ("[32, 64]", "[32]", &["warning conc-list-mismatch"]),
            ("[32, 64]", "[64]", &[]),
            ("[32, 64]", "[64, 32]", &[]),
            ("v0.5.11", "v0.5.10", &["warning container-image-mismatch"]),
            ("v0.5.11", "v0.5.10  # recipec: allow container-image-mismatch", &[]),
        ],
    );
    expect(tree, RECIPE, &[("'lmsysorg/sglang:v0.5.11'", "dynamo-sglang", &[])]);
}

#[test]
fn a_mismatch_has_a_line_in_each_file() {
    let tree = tree();
    replace(&tree, MASTER, "num-worker: 2", "num-worker: 3");
    let finding = &tree.findings(&[])[0];
    assert_eq!((finding["file"].as_str(), finding["line"].as_u64()), (Some(MASTER), Some(41)));
    assert!(finding["related"].as_array().unwrap().iter().any(|place| place["file"] == RECIPE && place["line"] == 3));
}

#[test]
fn scripts_and_recipes_must_exist() {
    let dangles = &["error dangling-reference"][..];
    expect(
        tree,
        MASTER,
        &[
            ("split.yaml", "spilt.yaml", dangles),
            ("split.yaml", "split.yaml:override_fast", dangles),
            ("          - CONFIG_FILE=", "          - CONFIG=", dangles),
            ("tp: 8, conc-start", "tp: 8, spec-decoding: mtp, conc-start", dangles),
            ("framework: sglang", "framework: trt", dangles),
            ("runner: b200", "runner: b200-new", &["warning unknown-runner"]),
        ],
    );
}

#[test]
fn each_launcher_behind_a_label_must_find_the_script() {
    let tree = tree();
    replace(&tree, MASTER, "runner: b200", "runner: h200");
    tree.write("benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200_sglang.sh", "");
    tree.run(&["check"]).exits(1).says("dsr1_fp8_h200.sh");
    tree.write("benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200.sh", "");
    tree.run(&["check"]).exits(0);
}

#[test]
fn a_recipe_of_another_repository_is_counted_until_its_root_is_named() {
    let (tree, other) = (tree(), Sandbox::new());
    replace(&tree, MASTER, "recipes/sglang/dsr1/", "recipes/gb200/");
    tree.run(&["check", "--deny-warnings"]).exits(0).says("1 row names a recipe in another repository");

    tree.write("recipec.toml", format!("recipe-roots = [{:?}]\n", other.absolute("")));
    assert_eq!(verdicts(&tree, &[]), ["warning dangling-reference"]);
    other.write("recipes/gb200/split.yaml", tree.read(RECIPE).replace("32x64", "8x16"));
    assert_eq!(verdicts(&tree, &[]), ["warning conc-list-mismatch"]);
}

#[test]
fn a_folder_that_a_launcher_copies_under_another_name_is_followed() {
    let tree = tree();
    replace(&tree, MASTER, "recipes/sglang/dsr1/", "recipes/renamed/");
    replace(&tree, MASTER, "num-worker: 2", "num-worker: 3");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
    let copy = "cp -rT \"$HERE/benchmarks/multi_node/srt-slurm-recipes/sglang/dsr1\" \\\n  recipes/renamed\n";
    tree.write("runners/launch_gb200-nv.sh", copy);
    assert_eq!(verdicts(&tree, &[]), ["warning master-recipe-mismatch"]);
}

#[test]
fn a_stray_word_in_the_client_call_is_found() {
    expect(
        tree,
        SCRIPT,
        &[
            ("    --port", "    EP_SIZE \\\n    --port", &["error script-client"]),
            ("    --port", "    --backend \\\n    vllm \\\n    $EXTRA \\\n    --port", &[]),
        ],
    );
}

#[test]
fn an_entry_without_a_number_is_new_and_must_pass_the_merge_gate() {
    let format = &["error changelog-format"][..];
    let cases: [(String, &[&str]); 9] = [
        (format!("\n{}", entry("s*le", "")), &[]),
        (format!("\n{}", entry("singel", "")), &["error changelog-unknown-key"]),
        (format!("\n{}", entry("single", "").replace("XXX", "TBD")), &["warning changelog-link"]),
        (format!("\n{}", entry("single", "  evals: true\n")), &["error unknown-key"]),
        (
            format!("\n{}", entry("single", "  evals-only: true\n  append-only: true\n")),
            &["error changelog-append-only"],
        ),
        (entry("single", ""), format),
        (format!("\n{}", entry("single", "\n")), format),
        (format!("\n{}", entry("single", "").trim_end()), format),
        ("\n- description: [x]\n  config-keys: [single]\n  pr-link: XXX\n".into(), format),
    ];
    for (added, expected) in cases {
        let tree = tree();
        tree.write(CHANGELOG, format!("{HISTORY}{added}"));
        assert_eq!(verdicts(&tree, &[]), expected, "{added}");
    }
}

const FRAGMENT: &str = "inferencex-e2e/benchmarks/single_node/srt-slurm-recipes/dsr1/agg-variants.yaml";
const NEWER_MASTER: &str = "inferencex-e2e/configs/nvidia-master.yaml";

fn newer_tree() -> Sandbox {
    let master = MASTER_TEXT.split("# Two").next().unwrap();
    let master = master
        .replace("  scenarios", "  srt-recipe-dir: dsr1\n  scenarios")
        .replace("16 }", "16, srt-recipe: agg-variants.yaml }");
    let fragment = "base:
  schema: 2
  name: agg
  resources: {gpu_type: b200, gpus_per_node: 8}
  frontend: {type: sglang, enable_multiple_frontends: false}
  engine: sglang
  roles:
    agg: {nodes: 1, workers: 1, gpus: 8, args: {tensor-parallel-size: 8}}
zip_override_concurrency:
  benchmark:
    env:
      CONC: ['4', '8', '16']
";
    Sandbox::with(&[(NEWER_MASTER, &master), (FRAGMENT, fragment)])
}

#[test]
fn each_point_of_a_newer_tree_matches_exactly_one_variant() {
    newer_tree().run(&["check", "--deny-warnings"]).exits(0).says("1 InferenceX key");
    let selection = &["error variant-selection"][..];
    expect(
        newer_tree,
        FRAGMENT,
        &[
            ("'16'", "'32'", selection),
            ("'16'", "'16', '16'", selection),
            ("tensor-parallel-size", "tp-size", selection),
            ("size: 8", "size: '8'", selection),
            ("size: 8", "size: 8, ep-size: 8", selection),
            ("      CONC:", "      ISL: ['8192']\n      CONC:", &["error fragment-field"]),
        ],
    );
    expect(
        newer_tree,
        NEWER_MASTER,
        &[
            ("tp: 8", "tp: 4", selection),
            ("tp: 8", "tp: 8, spec-decoding: mtp", selection),
            ("variants.yaml", "variants.yaml:zip_override_concurrency", &["error master-entry"]),
            ("agg-variants.yaml", "'agg-variants.yaml:zip_override_concurrency[1]'", selection),
            ("dir: dsr1", "dir: elsewhere", &["error dangling-reference"]),
            (", srt-recipe: agg-variants.yaml", "", &["error dangling-reference"]),
        ],
    );
}

#[test]
fn the_master_records_the_dynamo_and_the_offloading_that_run() {
    let (labelled, warning) = (tree(), ["warning master-recipe-mismatch"]);
    replace(&labelled, RECIPE, "benchmark:", "dynamo: {version: '1.2.1'}\nbenchmark:");
    replace(
        &labelled,
        MASTER,
        "  disagg: true\n",
        "  disagg: true\n  router: {name: dynamo-router, version: v1.2.1}\n",
    );
    assert_eq!(verdicts(&labelled, &[]), [""; 0]);
    replace(&labelled, MASTER, "v1.2.1", "'1.2.0'");
    assert_eq!(verdicts(&labelled, &[]), warning);

    let offloading = tree();
    let (_, multi) = MASTER_TEXT.split_once("# Two pools.\n").unwrap();
    let agentic = multi.replace("fixed-seq-len:\n    - isl: 1024\n      osl: 1024\n     ", "agentic-coding:\n    -");
    offloading.write(MASTER, agentic.replace("[32, 64]", "[32, 64]\n        kv-offloading: none"));
    let before = verdicts(&offloading, &[]).len();
    replace(&offloading, RECIPE, "prefill: {", "prefill: {enable-hierarchical-cache: true, ");
    assert_eq!(verdicts(&offloading, &[]).len(), before + 1);
    offloading.run(&["check"]).says("the recipe offloads with `enable-hierarchical-cache`");
}

#[test]
fn a_sites_launcher_may_put_the_framework_in_the_name_of_a_script() {
    let tree = tree();
    replace(&tree, MASTER, "runner: b200", "runner: h200-cw_0");
    replace(&tree, "configs/runners.yaml", "  b200:", "  h200-cw_0: [h200-cw_0]\n  b200:");
    tree.write("benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200_sglang.sh", tree.read(SCRIPT));
    assert_eq!(verdicts(&tree, &[]), ["error dangling-reference"]);
    tree.write("runners/launch_h200-cw.sh", "bash \"${NAME}_h200_${FRAMEWORK}.sh\"\n");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}
