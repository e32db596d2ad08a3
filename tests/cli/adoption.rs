//! Life after an import: the commands at the repository's root, and building back.

use crate::inferencex_check::tree::commit;
use crate::support::{Sandbox, available};

const OLDER: &str = r#"name: a
model: {path: dsr1, container: "lmsysorg/sglang:v0.5.17", precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}
backend: {sglang_config: {aggregated: {tp-size: 8, page-size: 64}}}
"#;

const NEWER: &str = r#"schema: 2
name: b
model: {path: dsr1, container: "lmsysorg/sglang:v0.5.17", precision: fp8}
resources: {gpu_type: b200, gpus_per_node: 8}
engine: sglang
roles: {agg: {nodes: 1, workers: 1, gpus: 8, args: {tp-size: 8}}}
"#;

/// Two folders of different schemas, committed as YAML and then moved to source one by one.
fn adopted() -> Option<Sandbox> {
    let files = [("recipes/h200/a.yaml", OLDER), ("recipes/b200/b.yaml", NEWER), ("recipes/other/b.yaml", NEWER)];
    let sandbox = available("git", &["--version"]).then(|| Sandbox::with(&files))?;
    commit(&sandbox);
    for folder in ["h200", "b200"] {
        let (yaml, source) = (format!("recipes/{folder}"), format!("source/{folder}"));
        sandbox.run(&["import", &yaml, "-o", &source]).exits(0).says(&format!("recipec build {source} --force"));
        sandbox.run(&["build", &source]).exits(2).says("pass --force");
        sandbox.run(&["build", &source, "--force"]).exits(0);
    }
    Some(sandbox)
}

#[test]
fn the_commands_work_at_the_root() {
    let Some(sandbox) = adopted() else { return };
    for paths in [&[][..], &["recipes"]] {
        sandbox.run(&[&["diff", "HEAD"], paths].concat()).exits(0).says("no deployment changes");
    }
    sandbox.run(&["build", "--check"]).exits(0).says("up to date");
    sandbox.run(&["check"]).exits(0);
    sandbox.run(&["list"]).exits(0).says("source/h200/h200.recipe").says("recipes/other");
    sandbox.run(&["show", "--recipe", "a"]).exits(0).says("page-size");
    sandbox.run(&["bump", "lmsysorg/sglang:v0.5.17", "lmsysorg/sglang:v0.5.18"]).exits(0).says("changed 3 files");
    sandbox.run(&["build", "--check"]).exits(1);
    sandbox.run(&["build"]).exits(0);
    assert!(sandbox.read("recipes/h200/a.yaml").contains("v0.5.18"));
    assert!(!sandbox.read("recipes/h200/a.yaml").contains("schema"));
    assert!(sandbox.read("recipes/b200/b.yaml").contains("v0.5.18"));
    sandbox.run(&["build", "-o", "out"]).exits(2).says("once for each");
}

#[test]
fn a_plain_build_writes_back() {
    let Some(sandbox) = adopted() else { return };
    commit(&sandbox);
    sandbox.write("source/h200/h200.recipe", sandbox.read("source/h200/h200.recipe").replace("= 64", "= 32"));
    let diff = sandbox.run(&["diff", "HEAD"]).exits(0).says("page-size");
    assert!(!diff.stdout.contains("schema"), "{diff:?}");
    sandbox.run(&["build", "source/h200", "--check"]).exits(1).says("stale");
    sandbox.run(&["build", "source/h200"]).exits(0).says("recipes/h200/");
    assert!(sandbox.read("recipes/h200/a.yaml").contains("page-size: 32"));
    assert!(!sandbox.path("build").exists());
}

#[test]
fn an_import_into_the_source_of_another_folder_says_where_it_would_be_built() {
    let sandbox = Sandbox::with(&[("one/a.yaml", OLDER), ("two/b.yaml", &OLDER.replace("name: a", "name: b"))]);
    sandbox.run(&["import", "one", "-o", "source"]).exits(0);
    sandbox.run(&["import", "two", "-o", "source"]).exits(0).says("builds into another folder than two/");
}

#[test]
fn a_project_has_one_destination() {
    let sandbox = Sandbox::with_source("recipe r : base {}");
    sandbox.write("recipec.toml", "into = \"a\"\nyaml-into = \"b\"\n");
    sandbox.run(&["build"]).exits(2).says("recipec.toml:2").says("one destination");
    sandbox.write("recipec.toml", "yaml-into = \"b\"\noutput-folder = \"out\"\n");
    sandbox.run(&["build"]).exits(0);
    assert!(sandbox.path("out/srt-slurm/r.yaml").exists());
}
