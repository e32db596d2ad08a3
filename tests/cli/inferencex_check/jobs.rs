//! Each point of a row is checked as the complete job that the launcher makes of it.

use serde_json::Value;

use super::current::{SPLIT, offloading_tree, split_tree};
use super::tree::{RECIPE, replace, tree, verdicts};
use super::{FRAGMENT, NEWER_MASTER, expect, newer_tree};
use crate::support::{RECIPEC, Run, Sandbox};

const FLAGS: &str = "tensor-parallel-size: 8";

fn with_flag(tree: Sandbox, flag: &str) -> Sandbox {
    replace(&tree, FRAGMENT, FLAGS, &format!("{FLAGS}, {flag}"));
    tree
}

#[track_caller]
fn only_finding(tree: &Sandbox, args: &[&str]) -> Value {
    let mut findings = tree.findings(args);
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings.remove(0)
}

/// The master's image no longer has the flag.
fn tree_with_lost_flag() -> Sandbox {
    let tree = with_flag(newer_tree(), "cuda-graph-max-bs: 16");
    replace(&tree, NEWER_MASTER, "v0.5.12", "v0.5.22");
    tree
}

#[test]
fn a_finding_stands_once_in_the_recipe_and_names_the_master() {
    let cases = [
        (tree_with_lost_flag(), "engine-flag"),
        (with_flag(newer_tree(), "context-length: 4096"), "context-too-short"),
        (with_flag(newer_tree(), "max-running-requests: 2"), "concurrency-over-cap"),
        (with_flag(newer_tree(), "mem-fraction-statc: 0.8"), "engine-flag"),
    ];
    for (tree, rule) in cases {
        for args in [&[][..], &[FRAGMENT], &[NEWER_MASTER], &["inferencex-e2e/benchmarks"]] {
            let finding = only_finding(&tree, args);
            assert_eq!(
                (&finding["rule"], &finding["file"], &finding["line"]),
                (&rule.into(), &FRAGMENT.into(), &8.into())
            );
            assert!(finding["related"].as_array().unwrap().iter().any(|related| related["file"] == NEWER_MASTER));
        }
    }
}

#[test]
fn the_row_gives_the_model_and_the_counts() {
    let tree = newer_tree();
    replace(&tree, FRAGMENT, "workers: 1, gpus: 8, args: {tensor-parallel-size: 8", "args: {tensor-parallel-size: 1");
    replace(&tree, NEWER_MASTER, "tp: 8", "tp: 1");
    assert_eq!(verdicts(&tree, &[]), ["error weights-fit"]);
    expect(
        split_tree,
        NEWER_MASTER,
        &[
            ("num-worker: 2", "num-worker: 2", &[]),
            ("num-worker: 2", "num-worker: 3", &["error node-allocation"]),
            (
                "runner: b200",
                "runner: gb200",
                &["error hardware-fact", "warning master-recipe-mismatch", "warning unknown-runner"],
            ),
        ],
    );
}

#[test]
fn a_shared_block_lies_under_the_fragment() {
    let tree = newer_tree();
    let block = "inferencex-e2e/configs/srt-recipes/fixed-sequence-single.yaml";
    tree.write(block, "benchmark: {type: custom, command: run}\nslurm: {time_limit: [1]}\n");
    assert_eq!(only_finding(&tree, &[])["file"], block);
    replace(&tree, FRAGMENT, "  engine:", "  slurm: {time_limit: '1:00:00'}\n  engine:");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}

#[test]
fn a_fragment_without_a_row_gets_what_can_be_known() {
    let alone = Sandbox::with(&[("split.yaml", &split_tree().read(SPLIT))]);
    assert_eq!(verdicts(&alone, &[]), [""; 0]);
    replace(&alone, "split.yaml", FLAGS, &format!("{FLAGS}, mem-fraction-statc: 0.8"));
    assert_eq!(verdicts(&alone, &[]), ["warning engine-flag"]);

    let tree = newer_tree();
    let unused = "override_spare: {roles: {agg: {args: {page-sise: 1}}}, benchmark: {env: {CONC: '99'}}}\nzip_";
    replace(&tree, FRAGMENT, "zip_", unused);
    assert_eq!(verdicts(&tree, &[]), ["warning engine-flag"]);
}

#[test]
fn a_comment_in_either_file_allows_a_finding() {
    let allow = "# recipec: allow engine-flag";
    let places = [(FRAGMENT, "bs: 16}}"), (NEWER_MASTER, "single:"), (NEWER_MASTER, "agg-variants.yaml }")];
    for (file, line_end) in places {
        let tree = tree_with_lost_flag();
        replace(&tree, FRAGMENT, "size: 8,", "size: 8, mem-fraction-statc: 0.8,");
        replace(&tree, file, line_end, &format!("{line_end} {allow}"));
        assert_eq!(verdicts(&tree, &[]), [""; 0], "{line_end}");
    }
}

#[test]
fn a_fix_must_suit_every_key_that_shares_the_line() {
    let tree = tree_with_lost_flag();
    let (master, fragment) = (tree.read(NEWER_MASTER), tree.read(FRAGMENT));
    tree.write(NEWER_MASTER, format!("{master}{}", master.replace("single:", "older:").replace("v0.5.22", "v0.5.12")));
    tree.run(&["check", "--fix"]).exits(1);
    assert_eq!(tree.read(FRAGMENT), fragment);

    tree.write(NEWER_MASTER, &master);
    tree.run(&["check", "--fix"]).exits(0);
    assert_eq!(tree.read(FRAGMENT), fragment.replace("max-bs", "max-bs-decode"));
    assert_eq!(tree.read(NEWER_MASTER), master);
}

#[test]
fn a_placeholder_is_a_value_that_is_not_known() {
    assert_eq!(verdicts(&with_flag(offloading_tree(), "hicache-size: '@dram.per-gpu-gb'"), &[]), [""; 0]);
    assert_eq!(verdicts(&with_flag(offloading_tree(), "hicache-size: large"), &[]), ["error flag-value"]);
}

#[test]
fn agentic_sessions_may_far_outnumber_the_running_requests() {
    assert_eq!(verdicts(&with_flag(offloading_tree(), "max-running-requests: 4"), &[]), [""; 0]);
    let found = verdicts(&with_flag(offloading_tree(), "max-running-requests: 1"), &[]);
    assert_eq!(found, ["warning concurrency-over-cap"]);
}

#[test]
fn a_graph_size_may_be_rounded_down_to_whole_requests() {
    let fragment = |size: i64| {
        let flags = format!(
            "speculative-config: '{{\"method\":\"mtp\",\"num_speculative_tokens\":5}}', max-cudagraph-capture-size: {size}"
        );
        let text = format!("schema: 2\nname: a\nengine: vllm\nroles:\n  agg: {{nodes: 1, args: {{{flags}}}}}\n");
        verdicts(&Sandbox::with(&[("a.yaml", &(text + "resources: {gpu_type: b200}\n"))]), &[])
    };
    assert_eq!(fragment(4092), [""; 0]);
    assert_eq!(fragment(4086), ["warning near-miss-number"]);
}

#[test]
fn an_alias_in_an_older_tree_stands_for_the_masters_image() {
    let tree = tree();
    replace(&tree, RECIPE, "'lmsysorg/sglang:v0.5.11'", "dynamo-sglang");
    replace(&tree, RECIPE, "      ep-size: 8\n", "      ep-size: 8\n      cuda-graph-max-bs-decode: 64\n");
    assert_eq!(verdicts(&tree, &[RECIPE]), [""; 0]);
    assert_eq!(verdicts(&tree, &[]), ["error engine-flag"]);
}

#[test]
fn a_fragment_finds_its_rows_from_its_own_folder() {
    let (tree, (folder, name)) = (tree_with_lost_flag(), FRAGMENT.rsplit_once('/').unwrap());
    let run = Run::of(tree.command(RECIPEC).current_dir(tree.path(folder)).args(["check", name]));
    run.exits(1).says("no longer has `cuda-graph-max-bs`").says(": 1 error");
}

#[test]
fn an_excluded_fragment_is_not_checked_through_its_rows() {
    let tree = tree_with_lost_flag();
    tree.write("recipec.toml", "exclude = [\"inferencex-e2e/benchmarks\"]\n");
    assert_eq!(verdicts(&tree, &[]), [""; 0]);
}
