//! The engines' demands in `catalog/demands`: each is described, refuses its bad example and takes its good one.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Sandbox, files_below, repository};

fn demands() -> Vec<Value> {
    serde_json::from_str(&Sandbox::new().run(&["explain", "--demands", "--format", "json"]).exits(0).stdout).unwrap()
}

fn text<'a>(demand: &'a Value, field: &str) -> &'a str {
    demand[field].as_str().unwrap_or_else(|| panic!("{} has no {field}", demand["demand"]))
}

#[test]
fn every_rule_of_every_file_is_listed_once_with_its_source() {
    let mut written = Vec::new();
    for file in files_below(repository("catalog/demands").as_ref()) {
        let content = std::fs::read_to_string(repository(&format!("catalog/demands/{file}"))).unwrap();
        let heads = content.lines().filter_map(|line| line.strip_prefix("rule "));
        written.extend(heads.map(|head| head.split([' ', ':']).next().unwrap().to_owned()));
    }
    let demands = demands();
    let listed: BTreeSet<&str> = demands.iter().map(|demand| text(demand, "demand")).collect();
    assert_eq!(listed.len(), demands.len(), "two demands have one name");
    assert_eq!(listed, written.iter().map(String::as_str).collect());
    for demand in &demands {
        assert!(!text(demand, "source").is_empty());
        assert_ne!(demand["rule"], demand["demand"], "a demand is reported under one of the built-in rules");
    }
}

#[test]
fn each_demand_refuses_its_bad_example_and_takes_its_good_one() {
    let (demands, sandbox) = (demands(), Sandbox::new());
    for demand in &demands {
        for kind in ["bad", "good"] {
            sandbox.write(&format!("{}/{kind}/example.recipe", text(demand, "demand")), text(demand, kind));
        }
    }
    let (findings, mut wrong) = (sandbox.findings(&["."]), Vec::new());
    for demand in &demands {
        let name = text(demand, "demand");
        let of = |kind: &str| {
            let file = format!("{name}/{kind}/example.recipe");
            findings.iter().filter(move |finding| text(finding, "file").trim_start_matches("./") == file)
        };
        if !of("bad").any(|finding| finding["demand"] == name) {
            let others: Vec<_> = of("bad").map(|finding| text(finding, "message")).collect();
            wrong.push(format!("{name} takes its bad example, which gets {others:?}"));
        }
        for finding in of("good").filter(|finding| finding["demand"] == name || finding["severity"] == "error") {
            wrong.push(format!("the good example of {name} gets: {}", text(finding, "message")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_demand_on_both_sides_follows_the_image_of_each_role() {
    let role = |name: &str, page: u8, release: &str| {
        format!(
            "  {name}:\n    nodes: 1\n    workers: 1\n    engine: sglang\n    container: lmsysorg/sglang:v{release}\n    \
             args: {{tensor-parallel-size: 8, page-size: {page}}}\n"
        )
    };
    // Decode compares the sizes from 0.5.8 on.
    let cases = [("0.5.17", "0.5.17", Some("error")), ("0.5.7", "0.5.17", Some("warning")), ("0.5.17", "0.5.7", None)];
    for (prefill, decode, severity) in cases {
        let job = format!(
            "schema: 2\nname: x\nmodel: {{path: 'hf:Qwen/Qwen3-32B', container: local, precision: bf16}}\n\
             resources: {{gpu_type: h200, gpus_per_node: 8}}\nfrontend: {{type: sglang-router}}\nroles:\n{}{}",
            role("prefill", 32, prefill),
            role("decode", 64, decode)
        );
        let findings = Sandbox::with(&[("job.yaml", &job)]).findings(&["job.yaml"]);
        let found = findings.iter().find(|finding| finding["demand"] == "sglang-same-page-size");
        assert_eq!(found.map(|finding| text(finding, "severity")), severity, "{prefill} to {decode}: {findings:?}");
    }
}
