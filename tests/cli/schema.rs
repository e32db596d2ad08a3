//! The JSON Schemas: fresh, right about real files, and useful in a real editor.

mod editor;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Run, Sandbox, available, corpus, files_below, repository};

const KINDS: [&str; 4] = ["srt-slurm", "inferencex-master", "inferencex-changelog", "config"];

const V1: &str = "name: demo\nmodel: {path: m, container: c, precision: fp8}\nresources: {gpu_type: h200}\n";

#[test]
fn the_committed_schemas_are_fresh() {
    for kind in KINDS {
        let printed = Sandbox::new().run(&["schema", kind]).exits(0).stdout;
        let path = repository(&format!("schema/{kind}.json"));
        if std::env::var_os("RECIPEC_UPDATE").is_some() {
            fs::write(&path, &printed).unwrap();
        }
        let is_fresh = fs::read_to_string(path).unwrap() == printed;
        assert!(is_fresh, "schema/{kind}.json is stale: run `RECIPEC_UPDATE=1 cargo test schemas_are_fresh`");
    }
}

#[test]
fn an_unknown_kind_is_a_wrong_call() {
    Sandbox::new().run(&["schema", "master"]).exits(2).says("inferencex-master");
}

/// The lines that Python's `jsonschema` prints about the files, or `None` if it is not installed.
fn rejections(kind: &str, files: &[String]) -> Option<String> {
    available("python3", &["-c", "import jsonschema, yaml"]).then(|| {
        let script = repository("tests/cli/schema/validate.py");
        Run::of(Command::new("python3").arg(script).arg(repository(&format!("schema/{kind}.json"))).args(files))
            .exits(0)
            .stdout
    })
}

/// Each case is a file with a word of its rejection, or with nothing if it is valid.
fn assert_verdicts(kind: &str, cases: &[(String, &str)]) {
    let sandbox = Sandbox::new();
    let files: Vec<String> = (0..cases.len()).map(|number| sandbox.absolute(&format!("{number}.yaml"))).collect();
    files.iter().zip(cases).for_each(|(file, (text, _))| sandbox.write(file, text));
    let Some(report) = rejections(kind, &files) else { return };
    for (file, (text, reason)) in files.iter().zip(cases) {
        let lines: Vec<&str> = report.lines().filter_map(|line| line.strip_prefix(file)).collect();
        let as_expected =
            if reason.is_empty() { lines.is_empty() } else { lines.iter().any(|line| line.contains(reason)) };
        assert!(as_expected, "{text}\nexpected {reason:?}, found {lines:?}");
    }
}

#[test]
fn faults_are_rejected_in_every_kind_of_recipe() {
    let mut cases = Vec::new();
    for layout in ["", "schema: 2\n"] {
        for (addition, reason) in [
            ("health_check: {max_attempts: '360'}\ndynamo: {install: 'no'}", ""),
            ("health_check: {max_attemps: 360}", "max_attemps"),
            ("health_check: {max_attempts: many}", "many"),
            ("environment: {PORT: 8000}", "8000"),
        ] {
            let base = V1.replace('\n', "\n  ");
            let nested = addition.replace('\n', "\n  ");
            cases.extend([
                (format!("{layout}{V1}{addition}"), reason),
                (format!("{layout}{V1}sweep: {{n: [1]}}\nbenchmark: {{isl: '{{n}}'}}\n{addition}"), reason),
                (format!("{layout}base:\n  {base}{nested}\noverride_a: {{slurm: null}}"), reason),
                (format!("{layout}base:\n  {base}\nzip_override_a:\n  benchmark: {{isl: [1, 2]}}\n  {nested}"), reason),
            ]);
        }
    }
    cases.extend([
        (format!("{V1}backend: {{sglang_config: {{decode: {{new-flag: 1, attention-backend: new}}}}}}"), ""),
        (format!("{V1}backend: {{decode_environment: {{A: 1}}}}"), "decode_environment"),
        (format!("{V1}roles: {{}}"), "roles"),
        (format!("schema: 2\n{V1}roles: {{agg: {{env: {{A: 1}}}}}}"), "roles.agg.env"),
        (format!("schema: 2\n{V1}backend: {{}}"), "backend"),
        (V1.replace(", precision: fp8", ""), "precision"),
        ("schema: 2\nname: a\nresources: {}".into(), ""),
        ("schema: 2\nname: a\nresources: {}\nbenchmark: {type: sa-bench}".into(), "model"),
    ]);
    assert_verdicts("srt-slurm", &cases);
}

#[test]
fn faults_are_rejected_in_the_other_files() {
    let master = "a:\n  {image: i, model: m, model-prefix: p, precision: fp8, framework: sglang, runner: r, \
                  multinode: false,\n   \
                  scenarios: {fixed-seq-len: [{isl: 1, osl: 1, search-space: [{tp: 8, conc-list: [4]}]}]}}";
    let (misspelt, mistyped) = (master.replace("conc-list", "conc-lst"), master.replace("[4]", "4"));
    assert_verdicts("inferencex-master", &[(master.into(), ""), (misspelt, "conc-lst"), (mistyped, "array")]);
    let entry = "- {config-keys: [a], description: [b], pr-link: c}";
    assert_verdicts("inferencex-changelog", &[(entry.into(), ""), (entry.replace("pr-link", "pr_link"), "pr_link")]);
    assert_verdicts(
        "config",
        &[("{srt-slurm: '1', rules: {topology: warning}}".into(), ""), ("exlude: []".into(), "exlude")],
    );
}

#[test]
fn real_recipes_are_valid_if_srtctl_accepts_them() {
    let Some(corpus) = corpus() else { return };
    let folders = ["srt-slurm", "inferencex/benchmarks/multi_node/srt-slurm-recipes", "sweeps", "schema2"]
        .map(|folder| corpus.path(folder));
    let below = |folder: &String| {
        files_below(Path::new(folder)).into_iter().map(|file| format!("{folder}/{file}")).collect::<Vec<_>>()
    };
    let files: Vec<String> = folders.iter().flat_map(below).filter(|file| file.ends_with(".yaml")).collect();
    assert_eq!(files.len(), 1024 + 4 + 18);
    let Some(report) = rejections("srt-slurm", &files) else { return };
    assert_eq!(report, "");
}

#[test]
fn the_real_masters_and_changelog_are_valid() {
    let Some(corpus) = corpus() else { return };
    let masters = ["nvidia", "amd"].map(|vendor| corpus.path(&format!("inferencex/configs/{vendor}-master.yaml")));
    let Some(report) = rejections("inferencex-master", &masters) else { return };
    assert_eq!(report, "");
    assert_eq!(rejections("inferencex-changelog", &[corpus.path("inferencex/perf-changelog.yaml")]).unwrap(), "");
}
