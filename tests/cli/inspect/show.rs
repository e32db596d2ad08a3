use serde_json::json;

use super::{SOURCE, json, project, words};
use crate::support::Sandbox;

#[test]
fn prints_each_value_with_its_line() {
    let run = project().run(&words("show src --recipe split --variant mtp")).exits(0);
    let lines: Vec<String> =
        run.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "split (variant mtp)",
        "builds split-mtp.yaml",
        "topology 2p3d: 40 GPUs on 5 nodes",
        "decode: 3 workers of 8 GPUs on 3 nodes, tp8, mtp(2), 32 requests in each",
        "max-running-requests 32 line 25",
        "GREETING \"hello\" line 12",
        "dynamo.source.pypi \"0.8.0\" line 14",
    ] {
        assert!(lines.iter().any(|line| line == expected), "no {expected:?} in\n{}", run.stdout);
    }
}

#[test]
fn its_yaml_is_what_build_writes() {
    let sandbox = project();
    sandbox.run(&words("build src --srt-slurm 1")).exits(0);
    for (selection, file) in
        [("-r split-mtp", "split-mtp"), ("-r split", "split"), ("-r single -c 256", "single-high-c256")]
    {
        let shown = sandbox.run(&words(&format!("show src {selection} --srt-slurm 1 --format yaml"))).exits(0).stdout;
        assert!(
            shown.contains("sglang_config") && sandbox.read(&format!("build/srt-slurm/{file}.yaml")).ends_with(&shown)
        );
    }
}

#[test]
fn computes_a_concurrency_that_is_not_listed() {
    let sandbox = project();
    let point = json(&sandbox, "show src -r single -c 300");
    assert_eq!([&point["band"], &point["conc"], &point["listed"]], [&json!("high"), &json!(300), &json!(false)]);
    assert_eq!(point["roles"]["agg"]["flags"]["max-running-requests"], 600);
    assert_eq!(point["roles"]["agg"]["flags"]["mem-fraction-static"], 0.9);
    sandbox.run(&words("show src -r single -c 300")).says("the launch script takes it");
    sandbox.run(&words("show src -r split -c 100")).exits(0).says("the launch script refuses it");
    sandbox.run(&words("show src -r single -c 128")).exits(1).says("is skipped: it crashes (src/demo.recipe:33)");
}

#[test]
fn checks_a_concurrency_that_is_not_listed() {
    let source = SOURCE.replace("  band low", "  require conc != 20, \"not twenty\"\n  band low");
    let sandbox = Sandbox::with(&[("a.recipe", &source)]);
    sandbox.run(&words("show -r single -c 21")).exits(0);
    sandbox.run(&words("show -r single -c 20")).exits(1).says("not twenty").says("max-running-requests");
}

#[test]
fn selects_a_job_of_a_yaml_file() {
    let sandbox = project();
    for (selection, capacity) in [
        ("yaml/plain.yaml", 64),
        ("yaml --recipe plain", 64),
        ("yaml/many.yaml:override_big", 256),
        ("yaml/many.yaml --variant big", 256),
        ("yaml/many.yaml:base", 64),
        ("yaml/many.yaml:zip_override_memory[1]", 64),
        ("yaml/sweep.yaml:batch=128", 128),
    ] {
        assert_eq!(json(&sandbox, &format!("show {selection}"))["capacity"], capacity, "{selection}");
    }
}

#[test]
fn says_which_choices_there_are() {
    let sandbox = project();
    for (selection, message) in [
        ("src", "--recipe: `split`, `single`"),
        ("src -r single", "--band: `low`, `high`"),
        ("src -r single -b low", "choose one with `--conc`, out of 1, 32"),
        ("src -r singel", "there is no recipe `singel`; did you mean `single`?"),
        ("src -r split --variant mpt", "`split` has no variant `mpt`; did you mean `mtp`?"),
        ("src -r split -b low", "there are no bands to choose from"),
        ("src -w 1k1k", "the only workload is `8k1k`"),
        ("src -r single -c 40", "covered are 1 to 32, 64 to 512"),
        ("yaml/many.yaml", "--variant: `override_big`, `zip_override_memory[0]`"),
        ("yaml/many.yaml:override_bog", "did you mean `override_big`?"),
        ("yaml", "a file: `yaml/many.yaml`, `yaml/plain.yaml`"),
        ("src qwen3.5-tp4", "to choose a recipe, write `--recipe qwen3.5-tp4`"),
        ("missing.yaml", "cannot read missing.yaml"),
    ] {
        assert_eq!(sandbox.run(&words(&format!("show {selection}"))).exits(2).says(message).stdout, "");
    }
}
