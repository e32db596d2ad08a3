//! The real InferenceX tree, and faults that people committed to it.

use std::collections::BTreeSet;

use crate::support::{RECIPEC, Sandbox, available, corpus};

#[test]
fn the_real_tree_has_its_known_faults_and_no_others() {
    let Some(corpus) = corpus() else { return };
    let root = corpus.path("inferencex");
    let sandbox = Sandbox::new();
    let findings = sandbox.findings(&[&root]);
    let own = findings.iter().filter(|finding| !finding["file"].as_str().unwrap().contains("/benchmarks/"));
    let mut counts = std::collections::BTreeMap::new();
    own.clone().for_each(|finding| *counts.entry(finding["rule"].as_str().unwrap()).or_insert(0) += 1);
    let expected = [
        ("changelog-link", 2),
        ("container-image-mismatch", 2),
        ("dangling-reference", 4),
        ("golden-acceptance", 4),
        ("master-recipe-mismatch", 5),
        ("unknown-runner", 8),
    ];
    assert_eq!(Vec::from_iter(counts), expected);

    let errors = own.filter(|finding| finding["severity"] == "error");
    let missing: BTreeSet<&str> =
        errors.map(|finding| finding["message"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    let expected = [
        "disagg-gb300-1p6d-dep4-tp4-agentic.yaml does not exist",
        "disagg-gb300-4p1d-dep4-dep8-24-c4096-agentic.yaml does not exist",
        "qwen3.5_fp8_h100.sh, which does not exist",
    ];
    assert_eq!(Vec::from_iter(missing), expected);
    sandbox.run(&["check", &root]).says("208 InferenceX keys (205 rows name recipes in another repository)");
}

#[test]
fn every_recorded_fault_is_caught() {
    let Some(corpus) = corpus().filter(|_| available("python3", &["--version"])) else { return };
    corpus.judge("score_faults.py", &[RECIPEC, &corpus.beside("faults")]).exits(0);
}
