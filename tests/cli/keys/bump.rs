//! `bump` on keys whose recipes are fragments.

use std::collections::BTreeSet;

use super::{FRAGMENT, IMAGE, MASTER, fields, fragments, json, real_tree, run};
use crate::inferencex_check::tree::replace;
use crate::support::Sandbox;

const NEW: &str = "lmsysorg/sglang:v1.0.1";

fn with_flag_in_base(flag: &str) -> Sandbox {
    let tree = fragments();
    replace(&tree, FRAGMENT, "max-running-requests: 64\n", &format!("max-running-requests: 64\n        {flag}\n"));
    tree
}

#[test]
fn the_overrides_of_a_key_move_with_it_and_no_others() {
    let tree = fragments();
    run(&tree, &format!("bump {IMAGE} {NEW} --key fast")).exits(0).says("changed 1 file");
    let run = run(&tree, &format!("bump {IMAGE} {NEW} --key plain")).exits(0);
    assert!(!run.says("cuda-graph-max-bs -> cuda-graph-max-bs-decode").stdout.contains("by hand"));
    assert_eq!(tree.findings(&[]).len(), 0);
}

#[test]
fn a_base_moves_once_all_its_keys_do() {
    let tree = with_flag_in_base("disable-cuda-graph: true");
    // No row runs this override, so it holds nothing back.
    tree.write(FRAGMENT, tree.read(FRAGMENT) + "override_spare:\n  roles: {agg: {args: {tensor-parallel-size: 4}}}\n");
    run(&tree, &format!("bump {IMAGE} {NEW}")).exits(0);
    assert!(tree.read(FRAGMENT).contains("disable-decode-cuda-graph"));
}

#[test]
fn a_line_that_another_key_shares_is_left_and_that_key_is_named() {
    let tree = with_flag_in_base("disable-cuda-graph: true");
    let bumped = run(&tree, &format!("bump {IMAGE} {NEW} --key plain")).exits(1);
    bumped.says(&format!("{FRAGMENT}:13: SGLang 1.0.1 has no `disable-cuda-graph`")).says("`fast` keeps its image");
    assert!(tree.read(FRAGMENT).contains("disable-cuda-graph: true"));
    // The first key now waits for the same change.
    run(&tree, &format!("bump {IMAGE} {NEW} --key fast")).exits(0);
    assert_eq!(tree.findings(&[]).len(), 0);
}

#[test]
fn an_override_that_two_keys_run_is_shared_too() {
    let tree = fragments();
    replace(&tree, MASTER, "spec-decoding: mtp", "ep: 8");
    run(&tree, &format!("bump {IMAGE} {NEW} --key plain")).exits(1).says("`fast` keeps its image");
}

#[test]
fn a_base_that_a_row_selects_is_migrated() {
    let tree = with_flag_in_base("cuda-graph-max-bs: 64");
    replace(
        &tree,
        MASTER,
        "spec-decoding: mtp, conc-list: [4], srt-recipe: 8k1k.yaml",
        "conc-list: [4], srt-recipe: '8k1k.yaml:base'",
    );
    run(&tree, &format!("bump {IMAGE} {NEW} --key plain --dry-run")).exits(1).says("`fast` keeps its image");
    run(&tree, &format!("bump {IMAGE} {NEW}")).exits(0);
}

#[test]
fn each_real_image_moves_without_a_new_error_or_says_what_is_left() {
    let Some(original) = real_tree("tree-2") else { return };
    let errors = |tree: &Sandbox| {
        let found = fields(&tree.findings(&[]).into(), &["severity", "file", "rule", "path"]);
        found.into_iter().filter(|finding| finding.starts_with("error")).collect::<BTreeSet<_>>()
    };
    let (before, images) = (errors(&original), fields(&json(&original, "explain image --key *")["groups"], &["value"]));
    let images: BTreeSet<String> = images.into_iter().collect();
    assert_eq!(images.len(), 11);
    for image in images {
        let newest = [
            ("sglang", NEW),
            ("vllm", "vllm/vllm-openai:v0.35.0"),
            ("atom", "rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.5"),
            ("tensorrt", "nvcr.io/nvidia/tensorrt-llm/release:1.4.0"),
        ];
        let (_, newest) = newest.into_iter().find(|(engine, _)| image.contains(engine)).unwrap();
        let tree = real_tree("tree-2").unwrap();
        let bumped = run(&tree, &format!("bump {image} {newest}")).says("changed ");
        let new: Vec<String> = errors(&tree).difference(&before).cloned().collect();
        let bumped = bumped.exits(i32::from(!new.is_empty()));
        for error in new {
            assert!(bumped.stderr.contains(error.split(' ').nth(1).unwrap()), "{image}: {error}\n{}", bumped.stderr);
        }
    }
}
