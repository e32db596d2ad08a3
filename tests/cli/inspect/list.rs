use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::{PLAIN, SOURCE, each, json, project, words};
use crate::support::{Sandbox, corpus, repository};

#[test]
fn prints_the_matrix_and_the_axis() {
    let run = project().run(&["list", "src"]).exits(0);
    assert_eq!(run.stderr, "", "warnings are left to `check`");
    let expected = "\
src/demo.recipe
  recipe, band  variant  workload  topology  parallel  spec    GPUs  nodes  capacity  concurrencies
  split                  8k1k      2p3d      tp8                 40      5       384  32 64 128
  split         mtp      8k1k      2p3d      tp8       mtp(2)    40      5        96  32 64 128
  single
    low                  8k1k      agg       tp4                  4      1      8-64  1 32
    high                 8k1k      agg       dep8                 8      1  128-1024  64 256 512
      skipped 128: it crashes (src/demo.recipe:33)

                  1     4     16    64    256
  split 8k1k                     o--o--o
  split mtp 8k1k                 o--o--o
  single 8k1k     o..............o--o--x--o--o  gap 1-32

7 jobs, 11 points, 1 skipped (x), 1 gap (...) between points more than 4 times apart
";
    assert_eq!(run.stdout, expected);
}

#[test]
fn gives_rows_and_curves_as_json() {
    let sandbox = project();
    let list = json(&sandbox, "list src");
    assert_eq!(each(&list["rows"], "/band"), json!([null, null, "low", "high"]));
    assert_eq!(each(&list["rows"], "/jobs/0/capacity"), json!([384, 96, 8, 128]));
    assert_eq!(list["rows"][1]["jobs"][0]["roles"]["decode"]["speculative"]["tokens"], 2);
    assert_eq!(each(&list["rows"][2]["jobs"], "/yaml"), json!(["single-low-c1.yaml", "single-low-c32.yaml"]));
    assert_eq!(each(&list["rows"][3]["skipped"], "/reason"), json!(["it crashes"]));
    assert_eq!(list["curves"][2]["gaps"], json!([{"from": 1, "to": 32}]));
    assert_eq!(each(&json(&sandbox, "list src --variant mtp --srt-slurm 1")["rows"], "/recipe"), json!(["split"]));
}

#[test]
fn expands_override_and_sweep_files_and_passes_over_other_yaml() {
    let sandbox = project();
    sandbox.run(&words("build src -o yaml/built")).exits(0);
    let rows = &json(&sandbox, "list yaml")["rows"];
    let variants =
        json!(["override_big", "zip_override_memory[0]", "zip_override_memory[1]", null, "batch=32", "batch=128"]);
    assert_eq!(each(rows, "/variant"), variants);
    assert_eq!(each(rows, "/jobs/0/capacity"), json!([256, 64, 64, 64, 32, 128]));
    assert_eq!(json(&sandbox, "list yaml/many.yaml:zip_override_memory")["rows"].as_array().unwrap().len(), 2);
    sandbox.run(&["list", "yaml/other.yaml"]).exits(1).says("not an srt-slurm recipe");
    Sandbox::new().run(&["list"]).exits(2).says("there is no recipe in the current folder");
}

#[test]
fn a_fragment_has_the_concurrency_of_its_client() {
    let fragment = "schema: 2\nname: a\nresources: {gpu_type: h200, gpus_per_node: 1}\nengine: sglang\n\
                    roles: {agg: {nodes: 1, workers: 1}}\nbenchmark: {env: {CONC: \"16\"}}\n";
    assert_eq!(json(&Sandbox::with(&[("a.yaml", fragment)]), "list")["rows"][0]["concurrencies"], json!([16]));
}

#[test]
fn lines_up_wide_characters_and_spells_out_controls() {
    let source = SOURCE.replace("recipe split", "recipe \"低延迟配置\"");
    let sandbox = Sandbox::with(&[("a.recipe", &source), ("控\u{1b}[2J.yaml", PLAIN)]);
    let stdout = sandbox.run(&["list"]).exits(0).stdout;
    assert!(!stdout.contains('\u{1b}') && stdout.contains(r"控\u{1b}[2J.yaml"), "{stdout}");
    let column = |start: &str, word: &str| {
        let line = stdout.lines().find(|line| line.trim_start().starts_with(start)).unwrap();
        line[..line.find(word).unwrap()].width()
    };
    assert_eq!(column("低延迟配置", "8k1k"), column("recipe, band", "workload"));
    assert_eq!(column("控", "1k1k"), column("file", "workload"));
}

#[test]
fn shows_what_it_can_beside_an_error() {
    let sandbox = Sandbox::with(&[("a.recipe", &SOURCE.replace("topology = 2p3d", "topology = 7"))]);
    let run = sandbox.run(&["list"]).exits(1).says("error[type]").says("it has an error, and gives no job");
    assert!(run.stdout.contains("64 256 512"), "{}", run.stdout);
}

fn assert_fits_a_terminal(folder: &str) {
    let sandbox = Sandbox::new();
    sandbox.copy(folder, "recipes");
    let stdout = sandbox.run(&["list", "recipes"]).exits(0).stdout;
    assert!(stdout.lines().count() > 40);
    assert_eq!(stdout.lines().find(|line| line.width() > 120), None);
}

#[test]
fn our_recipes_fit_120_columns() {
    assert_fits_a_terminal(&repository("recipes"));
}

#[test]
fn real_yaml_fits_120_columns() {
    let Some(corpus) = corpus() else { return };
    assert_fits_a_terminal(&corpus.path("srt-slurm/recipes/h200"));
}
