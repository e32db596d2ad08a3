//! `check` on real recipes, against the verdicts of the real loader.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::{self, RECIPEC, Sandbox};

const RECIPES: [&str; 2] = ["srt-slurm/recipes", "inferencex/benchmarks/multi_node/srt-slurm-recipes"];

fn files(findings: &[Value], keep: impl Fn(&Value) -> bool) -> BTreeSet<&str> {
    findings.iter().filter(|finding| keep(finding)).map(|finding| finding["file"].as_str().unwrap()).collect()
}

fn records(path: &str) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_recorded_fault_is_caught_at_its_line() {
    let Some(corpus) = support::corpus() else { return };
    if support::available("python3", &["--version"]) {
        corpus.judge("score_faults.py", &[RECIPEC, &corpus.beside("faults")]).exits(0).says("36 of 36");
    }
}

#[test]
fn each_file_that_srtctl_fails_on_has_an_error() {
    let Some(corpus) = support::corpus() else { return };
    let findings =
        Sandbox::new().findings(&["--srt-slurm", "1.0.68", &corpus.path(RECIPES[0]), &corpus.path(RECIPES[1])]);
    let with_errors = files(&findings, |finding| finding["severity"] == "error");
    let fails = |job: &Value| job["accepted"] == false || job["topology"]["late_errors"].get(0).is_some();
    let mut failing = 0;
    for verdict in ["srt-slurm", "inferencex"]
        .iter()
        .flat_map(|it| records(&corpus.path(&format!("verdicts/verdicts-{it}.jsonl"))))
    {
        if fails(&verdict) || verdict["variants"].as_array().is_some_and(|variants| variants.iter().any(fails)) {
            let path = verdict["path"].as_str().unwrap();
            assert!(with_errors.iter().any(|file| file.ends_with(path)), "{path}");
            failing += 1;
        }
    }
    assert_eq!(failing, 20);
}

#[test]
fn the_known_faults_of_real_recipes_are_found_with_little_noise() {
    let Some(corpus) = support::corpus() else { return };
    let findings = Sandbox::new().findings(&[&corpus.path(RECIPES[0]), &corpus.path(RECIPES[1])]);
    let known = [
        ("duplicate-key", "glm5/gb300-fp4/8k1k/disagg/stp/8k1k_stp_lowlat_", 5),
        ("duplicate-key", "kimi-k3/agentic/agg-gb200-", 2),
        ("duplicate-key", "1p1d-tp4-dep4-eagle3-8k1k", 1),
        ("zip-null", "gb200-fp4/glm5-mtp", 1),
        ("env-placeholder", "", 15),
        ("world-size", "gb300-fp4/glm5-mtp", 1),
        ("node-allocation", "", 1),
        ("benchmark", "gsm8k-bench", 2),
        ("context-too-short", "b200-fp4/1k1k/agg-tp1", 1),
        ("batch-budget", "ctx2_gen1_dep8_batch640_eplb0_mtp0_640", 1),
        ("label-mismatch", "trtllm/b300-fp8/", 14),
        ("label-mismatch", "gb300-fp4/1k8k/low-latency", 1),
        ("label-mismatch", "gb200-fp8/1k8k/max_tpt", 1),
        ("label-mismatch", "mtp/ctx1_gen2_dep16_batch16_eplb0_mtp3", 2),
        ("concurrencies", "dynchunk", 1),
        ("reserved-port", "1p1d-dep8-dpep-mtp-1k1k-gb300", 1),
    ];
    for (rule, part_of_path, count) in known {
        let reported = files(&findings, |it| it["rule"] == rule && it["file"].as_str().unwrap().contains(part_of_path));
        assert_eq!(reported.len(), count, "{rule} in {part_of_path}: {reported:#?}");
    }
    let warned = files(&findings, |finding| finding["severity"] == "warning").len();
    assert!(warned * 100 <= 1024 * 15, "{warned} files have a warning");
}

/// The allocator's own test compares the place of each worker. This one compares what a user is told.
#[test]
fn allocation_is_reported_as_the_real_allocator_decides() {
    let Some(corpus) = support::corpus() else { return };
    let (cases, sandbox) = (records(&corpus.path("verdicts/topology-cases.jsonl")), Sandbox::new());
    for (at, case) in cases.iter().enumerate() {
        let model = json!({"path": "m", "container": "c", "precision": "fp8"});
        let recipe = json!({"name": "n", "model": model, "resources": case["resources"], "backend": case["backend"]});
        sandbox.write(&format!("{at}.yaml"), recipe.to_string());
    }
    let findings = sandbox.findings(&[]);
    let refused = files(&findings, |finding| finding["rule"] == "node-allocation" && finding["severity"] == "error");
    for (at, case) in cases.iter().enumerate() {
        let fails = case["topology"]["gpus_double_booked"] != 0;
        assert_eq!(refused.contains(format!("{at}.yaml").as_str()), fails, "{case}");
    }
}
