//! What the validator and the launcher of a tree with fragments demand.

use super::tree::{commit, replace, verdicts};
use super::{FRAGMENT, NEWER_MASTER, expect, newer_tree};
use crate::support::{Sandbox, available};

pub(super) const SPLIT: &str = "inferencex-e2e/benchmarks/multi_node/srt-slurm-recipes/dsr1/split.yaml";
const RUNNERS: &str = "inferencex-e2e/configs/runners.yaml";
const RUNNERS_TEXT: &str = "labels:
  b200: [b200-lab_0]
  cluster:b200-lab: [b200-lab_0]
clusters:
  b200-lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 1_000_000
    slurm: {srt-slurm: {fabric: {socket-ifname: [eth0]}}}
";
const SINGLE_ROW: &str = "tp: 8, conc-start: 4, conc-end: 16, srt-recipe: agg-variants.yaml";
const SELECTION: &[&str] = &["error variant-selection"];
const ENTRY: &[&str] = &["error master-entry"];

/// One key whose row owns the counts of its two pools.
pub(super) fn split_tree() -> Sandbox {
    let tree = newer_tree();
    let row = "conc-list: [4, 8], srt-recipe: split.yaml,
          prefill: {num-worker: 2, gpus-per-worker: 8, tp: 8, ep: 1, dp-attn: false},
          decode: {num-worker: 1, gpus-per-worker: 8, tp: 8, ep: 1, dp-attn: false}";
    replace(&tree, NEWER_MASTER, SINGLE_ROW, row);
    replace(&tree, NEWER_MASTER, "multinode: false", "multinode: true\n  disagg: true\n  kv-p2p-transfer: nixl");
    replace(&tree, NEWER_MASTER, "framework: sglang", "framework: sglang-disagg");
    let fragment = "schema: 2
name: split
resources: {gpu_type: b200, gpus_per_node: 8}
frontend: {type: sglang-router}
engine: sglang
environment: {NCCL_SOCKET_IFNAME: '@fabric.socket-ifname'}
roles:
  prefill: {nodes: 2, args: {tensor-parallel-size: 8, disaggregation-transfer-backend: nixl}}
  decode: {nodes: 1, args: {tensor-parallel-size: 8, disaggregation-transfer-backend: nixl}}
";
    tree.write(SPLIT, fragment);
    tree.write(RUNNERS, RUNNERS_TEXT);
    tree
}

#[test]
fn a_row_obeys_the_newer_validator() {
    let dangling = &["error dangling-reference"][..];
    expect(
        split_tree,
        NEWER_MASTER,
        &[
            ("[4, 8]", "[4, 8], power: true, cpu-power: true", &[]),
            ("[4, 8]", "[4, 8], cpu-power: true", ENTRY),
            ("[4, 8]", "[4, 8], num-nodes: 3", ENTRY),
            ("[4, 8]", "[4, 4]", ENTRY),
            ("[4, 8]", "[4, 8], conc-end: 8", ENTRY),
            ("split.yaml", "../dsr1/split.yaml", ENTRY),
            ("disagg: true", "disagg: false", &["warning master-recipe-mismatch", "error master-entry"]),
            (" srt-recipe: split.yaml,", "", dangling),
            ("dp-attn: false}", "dp-attn: false, additional-settings: [CONFIG_FILE=a.yaml]}", dangling),
        ],
    );
    expect(
        newer_tree,
        NEWER_MASTER,
        &[
            ("tp: 8", "tp: 8, cpu-power: true, gpus-per-worker: 8", &[]),
            ("tp: 8", "tp: 8, num-nodes: 1", ENTRY),
            ("agg-variants.yaml", "'agg-variants.yaml:zip_*'", ENTRY),
        ],
    );
}

#[test]
fn a_fragment_leaves_out_what_the_launcher_writes() {
    let refused = &["error fragment-field"][..];
    let start = "  engine: sglang\n";
    let with = |line: &str| format!("{start}  {line}\n");
    let lines = [
        "benchmark: {env: {CONC: '4'}}",
        "benchmark: {env: {SPEC_DECODING: mtp}}",
        "benchmark: {env: {SPEC_ALGORITHM: mtp}}",
        "telemetry: {required: false}",
        "environment: {ROUTER_VERSION: '1'}",
        "services: [{name: a, command: [sleep], env: {KV_OFFLOAD_BACKEND_VERSION: '1'}}]",
    ];
    for line in lines {
        expect(newer_tree, FRAGMENT, &[(start, &with(line), refused)]);
    }
    let unused = "override_spare: {benchmark: {env: {CONC: '99', ISL: '1'}}}\nzip_";
    expect(newer_tree, FRAGMENT, &[("zip_", unused, refused)]);
}

#[test]
fn a_placeholder_must_have_a_value_on_the_rows_cluster() {
    let (refused, known) = (&["error launcher-placeholder"][..], "@fabric.socket-ifname");
    expect(
        split_tree,
        SPLIT,
        &[
            (known, "@fabric.rdma-devices", refused),
            (known, "=@fabric.socket-ifname", refused),
            (known, "@dram.total-gb", refused),
            (known, "@fabrik.socket-ifname", &["warning launcher-placeholder"]),
        ],
    );
}

#[test]
fn a_setup_script_is_looked_for_in_the_tree_and_its_srt_slurm() {
    let tree = split_tree();
    replace(&tree, SPLIT, "engine:", "setup_script: tune.sh\nengine:");
    assert_eq!(verdicts(&tree, &[]), ["warning dangling-reference"]);
    tree.write(".gitmodules", "path = inferencex-e2e/utils/srt-slurm\n");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
    tree.write("inferencex-e2e/utils/srt-slurm/configs/other.sh", "");
    assert_eq!(verdicts(&tree, &[]), ["error dangling-reference"]);
    tree.write("inferencex-e2e/utils/srt-slurm/configs/patches/tune.sh", "");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}

/// Offloads half of 1,000,000 MiB, which is 524 GB.
pub(super) fn offloading_tree() -> Sandbox {
    let tree = newer_tree();
    tree.write(RUNNERS, RUNNERS_TEXT);
    replace(&tree, NEWER_MASTER, "runner: b200", "runner: cluster:b200-lab");
    let workload = "fixed-seq-len:\n    - isl: 8192\n      osl: 1024";
    replace(&tree, NEWER_MASTER, workload, "agentic-coding:\n    - dram-utilization: 0.5");
    replace(&tree, NEWER_MASTER, "tp: 8", "tp: 8, kv-offloading: dram, kv-offload-backend: {name: hicache}");
    replace(&tree, FRAGMENT, "args: {", "args: {enable-hierarchical-cache: true, ");
    replace(&tree, FRAGMENT, "      CONC:", "      TOTAL_CPU_DRAM_GB: '524'\n      CONC:");
    tree
}

#[test]
fn a_stated_host_memory_is_the_rows_share_of_its_node() {
    expect(offloading_tree, FRAGMENT, &[("'524'", "'524'", &[]), ("'524'", "'525'", SELECTION)]);
    let tree = offloading_tree();
    replace(&tree, RUNNERS, "1_000_000", "4_000_000");
    tree.run(&["check"]).exits(1).says("the row gets 1499");
}

#[test]
fn context_parallelism_and_the_method_of_speculation_select_a_variant() {
    let tree = newer_tree();
    replace(&tree, NEWER_MASTER, "v0.5.12", "nightly");
    replace(&tree, NEWER_MASTER, "tp: 8", "tp: 8, dcp-size: 2");
    assert_eq!(verdicts(&tree, &[]), SELECTION);
    replace(&tree, FRAGMENT, "size: 8", "size: 8, dcp-size: 2");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);

    let tree = newer_tree();
    replace(&tree, NEWER_MASTER, "tp: 8", "tp: 8, spec-decoding: mtp");
    replace(&tree, FRAGMENT, "size: 8", "size: 8, speculative-algorithm: NGRAM");
    tree.run(&["check"]).exits(1).says("it drafts with ngram");
}

fn tree_of(engine: &str, tp: i64, flags: &str) -> Sandbox {
    let tree = newer_tree();
    replace(&tree, NEWER_MASTER, "framework: sglang", &format!("framework: {engine}"));
    replace(&tree, NEWER_MASTER, "lmsysorg/sglang:v0.5.12", "example/server:1");
    replace(&tree, NEWER_MASTER, "tp: 8", &format!("tp: {tp}"));
    replace(&tree, FRAGMENT, "engine: sglang", &format!("engine: {engine}"));
    replace(&tree, FRAGMENT, "type: sglang", "type: smg");
    replace(&tree, FRAGMENT, "workers: 1, gpus: 8, args: {tensor-parallel-size: 8}", &format!("args: {{{flags}}}"));
    tree
}

#[test]
fn engines_without_other_facts_are_selected_by_their_own_flags() {
    let fresh =
        || tree_of("tokenspeed", 8, "attn-tp-size: 8, data-parallel-size: 1, ep-size: 1, pipeline-parallel-size: 1");
    expect(
        fresh,
        FRAGMENT,
        &[
            ("ep-size: 1", "ep-size: 1", &[]),
            ("ep-size: 1", "ep-size: 8", SELECTION),
            ("ep-size: 1, ", "", SELECTION),
            ("size: 8, data-parallel-size: 1", "size: 4, data-parallel-size: 2", SELECTION),
            ("ep-size: 1", "ep-size: 1, speculative-algorithm: MTP", SELECTION),
        ],
    );
    let errors = |tp| {
        let found = verdicts(&tree_of("llamacpp", tp, "ctx-size: 16384"), &[]);
        found.into_iter().filter(|verdict| verdict.starts_with("error")).collect::<Vec<_>>()
    };
    assert_eq!(errors(1), [""; 0]);
    assert_eq!(errors(2), SELECTION);
}

fn video_tree() -> Sandbox {
    let tree = newer_tree();
    let workload = "fixed-seq-len:\n    - isl: 8192\n      osl: 1024";
    replace(&tree, NEWER_MASTER, workload, "video-generation:\n    - spec: clips.yaml\n      set: short");
    replace(&tree, NEWER_MASTER, "tp: 8, conc-start: 4, conc-end: 16", "gpus: 2, conc-list: [1]");
    let service = "{name: server, type: generic, nodes: 1, command: [serve]}";
    tree.write(FRAGMENT, format!("schema: 2\nname: clips\nresources: {{gpu_type: b200}}\nservices: [{service}]\n"));
    tree
}

#[test]
fn a_video_row_runs_a_fragment_that_has_only_services() {
    assert_eq!(verdicts(&video_tree(), &[]), [""; 0]);
    expect(
        video_tree,
        NEWER_MASTER,
        &[
            ("agg-variants", "other", &["error dangling-reference"]),
            ("gpus: 2", "gpus: 16", ENTRY),
            ("      set: short\n", "", &["error missing-key"]),
        ],
    );
}

#[test]
fn an_entry_may_retire_keys() {
    let tree = newer_tree();
    let log = |keys: &str| {
        tree.write("inferencex-e2e/perf-changelog.yaml", format!("- {keys}\n  description: [Tidy]\n  pr-link: XXX\n"));
        verdicts(&tree, &[])
    };
    assert_eq!(log("config-keys: [gone]\n  retired: true"), [""; 0]);
    assert_eq!(log("config-keys: [single]\n  retired-keys: [gone]"), [""; 0]);
    assert_eq!(log("config-keys: [single]\n  retired: true"), ["warning changelog-unknown-key"]);
}

/// Two keys and one merged file in the changelog's folder, committed.
fn tree_with_changelog_folder() -> Option<Sandbox> {
    if !available("git", &["--version"]) {
        return None;
    }
    let tree = newer_tree();
    let master = tree.read(NEWER_MASTER);
    tree.write(NEWER_MASTER, format!("{master}{}", master.replace("single:", "spare:")));
    tree.write("inferencex-e2e/perf-changelog/README.md", "");
    tree.write("inferencex-e2e/perf-changelog/6.yaml", "config-keys: [gone]\ndescription: [First run]\n");
    commit(&tree);
    Some(tree)
}

#[test]
fn each_pull_request_adds_a_file_that_covers_its_changes() {
    let Some(tree) = tree_with_changelog_folder() else { return };
    let since_head = || verdicts(&tree, &["--base", "HEAD"]);
    assert_eq!(since_head(), [""; 0]);
    let master = tree.read(NEWER_MASTER);
    tree.write(NEWER_MASTER, master.split("spare:").next().unwrap().replace("v0.5.12", "v0.5.13"));
    assert_eq!(since_head(), ["error changelog-missing"; 2]);

    tree.run(&["changelog"]).exits(2).says("--pr");
    tree.run(&["changelog", "--pr", "6"]).exits(2).says("exists already");
    tree.run(&["changelog", "--pr", "7", "-m", "Newer image"]).exits(0);
    let file = "inferencex-e2e/perf-changelog/7.yaml";
    assert_eq!(
        tree.read(file),
        "config-keys:\n  - single\nretired-keys:\n  - spare\ndescription:\n  - \"Newer image\"\n"
    );
    assert_eq!(since_head(), [""; 0]);

    replace(&tree, file, "description", "pr-link: XXX\ndescription");
    replace(&tree, "inferencex-e2e/perf-changelog/6.yaml", "First", "Second");
    assert_eq!(since_head(), ["error changelog-history", "error unknown-key"]);
}

#[test]
fn a_change_that_only_deletes_keys_is_a_retirement() {
    let Some(tree) = tree_with_changelog_folder() else { return };
    tree.write(NEWER_MASTER, tree.read(NEWER_MASTER).split("spare:").next().unwrap());
    tree.run(&["changelog", "--pr", "8"]).exits(0).says("retired: true");
    assert_eq!(verdicts(&tree, &["--base", "HEAD"]), [""; 0]);
    tree.write("inferencex-e2e/perf-changelog/mine.yaml", "config-keys: [single]\ndescription: [Again]\n");
    assert_eq!(verdicts(&tree, &[]), ["error changelog-format"]);
}
