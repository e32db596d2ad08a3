//! The families in `recipes/` and the lessons in `examples/`, and their agreement with upstream.

use crate::support::{Run, Sandbox, available, corpus, repository};

fn built(folder: &str, version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["build", &repository(folder), "--srt-slurm", version, "-o", "out"]).exits(0);
    sandbox
}

#[test]
fn they_are_formatted_and_have_no_finding_for_either_schema() {
    for folder in [repository("recipes"), repository("examples")] {
        let sandbox = Sandbox::new();
        sandbox.run(&["fmt", "--check", &folder]).exits(0);
        for version in ["1", "2"] {
            sandbox.run(&["check", "--deny-warnings", "--srt-slurm", version, &folder]).exits(0);
        }
    }
}

#[test]
fn their_scripts_are_clean_under_shellcheck() {
    if !available("shellcheck", &["--version"]) {
        return;
    }
    for folder in ["recipes", "examples"] {
        let sandbox = built(folder, "2");
        let scripts = sandbox.files("out/launch");
        assert!(scripts.len() > 10);
        Run::of(sandbox.command("shellcheck").current_dir(sandbox.path("out/launch")).args(scripts)).exits(0);
    }
}

#[test]
fn schema_1_gives_upstreams_jobs() {
    let Some(corpus) = corpus() else { return };
    let sandbox = built("recipes", "1");
    let kimi = "trtllm/kimi-k2.5/disagg/trtllm_dynamo/b200-fp4";
    for (root, folder, files) in
        [("srt-slurm/recipes", "h200", 20), ("inferencex/benchmarks/multi_node/srt-slurm-recipes", kimi, 11)]
    {
        let (theirs, ours) =
            (corpus.path(&format!("{root}/{folder}")), sandbox.absolute(&format!("out/srt-slurm/{folder}")));
        corpus
            .judge("same_recipes.py", &[&theirs, &ours])
            .exits(0)
            .says(&format!("{files} of {files} files are the same"));
    }
}

#[test]
fn schema_2_gives_upstreams_migrated_job() {
    let Some(corpus) = corpus() else { return };
    let sandbox = built("recipes", "2");
    sandbox.write("theirs/job.yaml", std::fs::read(corpus.path("schema2/pairs/sglang-disagg-mtp.v2.yaml")).unwrap());
    sandbox.write("ours/job.yaml", sandbox.read("out/srt-slurm/h200/8k1k/bs64-2p3d-mtp.yaml"));
    corpus.judge("same_recipes.py", &[&sandbox.absolute("theirs"), &sandbox.absolute("ours")]).exits(0);
}

#[test]
fn kimi_k3_states_its_telemetry_once_and_may_not_use_the_reserved_port() {
    let source = std::fs::read_to_string(repository("recipes/kimi-k3-gb300.recipe")).unwrap();
    let sandbox = Sandbox::with(&[("k3.recipe", &source)]);
    assert_eq!(source.matches("19401").count(), 1);
    assert_eq!(sandbox.run(&["build", "--stdout"]).exits(0).stdout.matches("port: 19401").count(), 4);

    sandbox.write("k3.recipe", source.replace("19401", "9401"));
    let findings = sandbox.findings(&[]);
    let line = source.lines().position(|line| line.contains("19401")).unwrap() + 1;
    assert_eq!(findings.len(), 1);
    assert_eq!(
        (&findings[0]["rule"], &findings[0]["severity"], &findings[0]["line"]),
        (&"reserved-port".into(), &"error".into(), &line.into())
    );
}

#[test]
fn launch_scripts_start_the_traced_servers() {
    let Some(corpus) = corpus() else { return };
    let sandbox = built("recipes", "2");
    let keys = [
        ("dsv4-fp4-b300-sglang", ".pr2192"),
        ("dsv4-fp4-b300-sglang-mtp", ""),
        ("qwen3.5-fp8-h100-sglang-agentic-mtp", ""),
        ("dsr1-fp8-b200-trt", ""),
        ("dsv4-fp4-mi355x-atom-mtp", ""),
    ];
    for (key, revision) in keys {
        let (script, trace) =
            (sandbox.absolute(&format!("out/launch/{key}.sh")), corpus.beside(&format!("traces/{key}{revision}.json")));
        corpus.judge("check_launch.py", &[&script, &trace]).exits(0);
    }
}
