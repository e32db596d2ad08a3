//! `mtp` and `bump` give the same jobs on YAML and on the source that is imported from it.

use serde_json::Value;

use crate::support::{Corpus, Run, Sandbox, available, corpus, repository};

/// What both ways give for one job: the YAML twin, and the twin that the source builds.
fn twins(model: &str, image: &str, backend: &str, options: &[&str]) -> [String; 2] {
    let job = format!(
        "name: demo\nmodel: {{path: {model}, container: \"{image}\", precision: fp8}}\nresources: {{gpu_type: b200, \
         gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, decode_workers: 1}}\nbackend:\n{backend}"
    );
    let job = match backend.contains("aggregated") {
        true => job.replace("prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, decode_", "agg_nodes: 1, agg_"),
        false => job,
    };
    let sandbox = Sandbox::with(&[("yaml/a.yaml", &job)]);
    sandbox.run(&["import", "yaml", "-o", "source"]).exits(0);
    let source = sandbox.files("source").into_iter().find(|file| file.ends_with(".recipe")).unwrap();
    sandbox.run(&[&["mtp", "yaml/a.yaml"], options].concat()).exits(0);
    sandbox.run(&[&["mtp", &format!("source/{source}")], options].concat()).exits(0);
    sandbox.run(&["build", "source", "-o", "out"]).exits(0);
    ["yaml/a-mtp.yaml", "out/srt-slurm/a-mtp.yaml"].map(|path| sandbox.read(path).replace('"', ""))
}

#[track_caller]
fn both_have(twins: [String; 2], text: &str, times: usize) {
    twins.iter().for_each(|twin| assert_eq!(twin.matches(text).count(), times, "{text} in\n{twin}"));
}

fn sglang(prefill: &str, decode: &str) -> String {
    format!("  sglang_config:\n    prefill: {{tp-size: 8{prefill}}}\n    decode: {{tp-size: 8{decode}}}\n")
}

#[test]
fn a_twin_keeps_what_its_baseline_states() {
    let backend = sglang("", "") + "  decode_environment: {SGLANG_ENABLE_SPEC_V2: \"1\"}\n";
    both_have(twins("dsr1", "site-sglang", &backend, &[]), "SGLANG_ENABLE_SPEC_V2: 1", 1);
}

#[test]
fn a_twin_gets_the_flags_that_sglang_demands() {
    let cache = sglang("", ", disaggregation-decode-enable-radix-cache: true");
    both_have(twins("dsr1", "lmsysorg/sglang:v0.5.17", &cache, &[]), "radix-cache: true", 0);
    both_have(twins("dsr1", "lmsysorg/sglang:v1.0.1", &cache, &[]), "radix-cache: true", 1);

    let one = "  sglang_config:\n    aggregated: {tp-size: 8}\n";
    both_have(twins("qwen3.5-fp8", "lmsysorg/sglang:v0.5.12", one, &[]), "strategy: extra_buffer", 1);
    both_have(twins("qwen3.5-fp8", "lmsysorg/sglang:v0.5.17", one, &[]), "strategy", 0);

    let ranks = sglang("", ", attn-dp-size: 8");
    let dspark = twins("dsr1", "lmsysorg/sglang:v1.0.1", &ranks, &["--method", "dspark", "--draft", "example/draft"]);
    both_have(dspark.clone(), "speculative-algorithm: DSPARK", 2);
    both_have(dspark, "enable-dp-lm-head: true", 1);
}

/// The corpus as `yaml`, and imported as `source`.
fn both_forms() -> Option<(Corpus, Sandbox)> {
    let corpus = corpus().filter(|_| available("python3", &["-c", "import yaml"]))?;
    let sandbox = Sandbox::new();
    sandbox.copy(&corpus.path("srt-slurm/recipes"), "yaml/srt-slurm");
    sandbox.copy(&corpus.path("inferencex/benchmarks/multi_node/srt-slurm-recipes"), "yaml/inferencex");
    sandbox.run(&["import", "yaml", "-o", "source"]).exits(0);
    Some((corpus, sandbox))
}

/// The number of jobs that are the same, and the names of those that only the YAML or only the source has.
fn compare(corpus: &Corpus, sandbox: &Sandbox) -> (u64, [Vec<Value>; 2]) {
    sandbox.run(&["build", "source", "-o", "out"]).exits(0);
    let arguments =
        ["-B", &repository("tests/cli/two_ways/compare.py"), &corpus.beside("tools"), "yaml", "out/srt-slurm"];
    let report: Value =
        serde_json::from_str(&Run::of(sandbox.command("python3").args(arguments)).exits(0).stdout).unwrap();
    assert_eq!(report["different"], serde_json::json!([]));
    (
        report["same"].as_u64().unwrap(),
        ["only_yaml", "only_source"].map(|side| report[side].as_array().unwrap().clone()),
    )
}

fn real_twins_are_the_same(options: &[&str]) {
    let Some((corpus, sandbox)) = both_forms() else { return };
    let (before, _) = compare(&corpus, &sandbox);
    let mut refusals = String::new();
    for (folder, ending) in [("yaml", ".yaml"), ("source", ".recipe")] {
        let files = sandbox.files(folder).into_iter().filter(|file| file.ends_with(ending));
        let paths: Vec<String> = files.map(|file| format!("{folder}/{file}")).collect();
        // Half of the corpus speculates already.
        let arguments = [&["mtp"], options, &Vec::from_iter(paths.iter().map(String::as_str))].concat();
        refusals = sandbox.run(&arguments).exits(1).stderr;
    }
    let (after, [only_yaml, _]) = compare(&corpus, &sandbox);
    assert!(after - before > 400, "{before} jobs, then {after}");
    // A source file gets all its twins or none, so one that has an error holds back its neighbours.
    let held_back: Vec<&str> = refusals.split("error[").filter(|it| it.contains("the twin would have")).collect();
    for name in only_yaml.iter().filter_map(Value::as_str) {
        let folder = format!("source/{}/", name.rsplit_once('/').unwrap().0);
        assert!(held_back.iter().any(|refusal| refusal.contains(&folder)), "{name}");
    }
}

#[test]
fn the_real_twins_are_the_same() {
    real_twins_are_the_same(&[]);
}

#[test]
fn the_real_twins_with_a_divided_cap_are_the_same() {
    real_twins_are_the_same(&["--batch-divisor", "4"]);
}

#[test]
fn the_real_jobs_are_the_same_after_each_has_a_new_image() {
    let Some((corpus, sandbox)) = both_forms() else { return };
    let (before, _) = compare(&corpus, &sandbox);
    let (sglang, vllm) = ("lmsysorg/sglang:v1.0.1", "vllm/vllm-openai:v0.35.0");
    for (old, new) in [
        ("lmsysorg/sglang:v0.5.8-cu130", sglang),
        ("lmsysorg/sglang:v0.5.8.post1-cu130", sglang),
        ("lmsysorg/sglang:v0.5.11-cu130", sglang),
        ("lmsysorg/sglang:v0.5.12", sglang),
        ("vllm/vllm-openai:v0.21.0", vllm),
    ] {
        let [by_yaml, by_source] = ["yaml", "source"].map(|folder| sandbox.run(&["bump", old, new, folder]));
        assert_eq!(by_yaml.says("changed").code, by_source.says("changed").code, "{old}");
    }
    // A flag without a successor is left in both, and must not keep the source from being built and compared.
    sandbox.write("source/recipec.toml", sandbox.read("source/recipec.toml") + "\n[rules]\nengine-flag = \"off\"\n");
    assert_eq!(compare(&corpus, &sandbox), (before, [Vec::new(), Vec::new()]));
}
