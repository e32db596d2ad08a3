//! From a result to the line of its recipe.

use serde_json::json;

use super::reading::job_folders;
use super::{all_with, fields, healthy, items, json_of, only_curve, points_with, row, save, waiting, with};
use crate::support::{Run, Sandbox, available};

pub(super) const MASTER: &str = "\
tiny-sglang:
  image: lmsysorg/sglang:v0.5.17
  model: example/tiny
  model-prefix: tiny
  runner: h200-dgxc
  precision: fp8
  framework: dynamo-sglang
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - { tp: 8, conc-start: 4, conc-end: 128 }
      - { tp: 8, ep: 8, conc-list: [4] }
      - { tp: 4, conc-list: [4, 64] }
";

const BANDS: &str = "recipe r : base {
  workload = 1k1k; parallel = tp(8)
  band low { conc = 4..16 }
  band high {
    conc = 32..256
    batch = 60
  }
}";

#[test]
fn a_row_finds_its_own_row_of_a_master_and_no_other() {
    let sandbox = Sandbox::with(&[("tree/configs/nvidia-master.yaml", MASTER)]);
    let others =
        [json!({"model": "tiny2"}), json!({"precision": "fp4"}), json!({"spec_method": "mtp"}), json!({"conc": 5})];
    let others = others.map(|fields| with(row(8, 4, 99.0, 94.0), fields));
    let old_image = with(row(4, 4, 70.0, 130.0), json!({"image": "lmsysorg/sglang:v0.5.9"}));
    let same_image = all_with(healthy(), &json!({"image": "lmsysorg#sglang:v0.5.17"}));
    save(&sandbox, "rows.json", &[same_image, others.to_vec(), vec![old_image]].concat());

    let report = json_of(&sandbox, &["results", "rows.json", "--recipes", "tree"], 0);
    let recipes = fields(&json!([report["recipes"]]), &["listed_points", "points_with_result", "results_not_listed"]);
    assert_eq!(recipes, json!([[9, 6, 4]]));
    let curve =
        items(&report["curves"]).iter().find(|it| it["name"] == "tiny h200 dynamo-sglang fp8 stp 1k1k").unwrap();
    let first = json!(["tiny-sglang", 1, "tree/configs/nvidia-master.yaml", 14]);
    assert_eq!(fields(&curve["points"], &["key", "row", "file", "line"])[0], first);
    assert_eq!(fields(&curve["missing"], &["line", "concurrencies"]), json!([[14, [128]], [15, [4]], [16, [64]]]));
    assert_eq!(points_with(curve, "stale"), json!([["tp4", 4]]));
}

#[test]
fn a_point_of_source_names_its_band_and_the_cap_that_holds_it() {
    let sandbox = Sandbox::with_source(BANDS);
    save(&sandbox, "rows.json", &[healthy(), vec![waiting(row(8, 128, 34.0, 520.0), 0.55)]].concat());
    let curve = only_curve(&sandbox, &["rows.json", "--recipes", "."]);
    let places = fields(&curve["points"], &["key", "band", "line"]);
    assert_eq!([&places[0], &places[5]], [&json!(["r", "low", 5]), &json!(["r", "high", 6])]);
    let run = sandbox.run(&["results", "rows.json", "--recipes", "."]).exits(0);
    run.says("The cap allows 60").says("(a.recipe:8)").says("no result: tp8 at 256 in r, band high (a.recipe:6)");
}

#[test]
fn a_pool_that_is_smaller_than_the_cap_is_named() {
    let model = "model m : deepseek-r1 { repo = \"deepseek-ai/DeepSeek-R1\"; precision = fp8 }";
    let recipe = "recipe r : base { model = m; workload = 1k1k; parallel = tp(8); conc = 4..128; batch = 512";
    let sandbox = Sandbox::with_source(&format!("{model}\n{recipe}\nflags.max-total-tokens = 110000 }}"));
    let rows = [healthy(), vec![waiting(row(8, 128, 34.0, 520.0), 0.55)]].concat();
    save(&sandbox, "rows.json", &all_with(rows, &json!({"model": "dsr1"})));
    let queue = &only_curve(&sandbox, &["rows.json", "--recipes", "."])["points"][5]["queue"];
    assert_eq!(
        fields(&json!([queue["cap"], queue["estimated_pool"]]), &["holds", "line"]),
        json!([[false, 4], [true, 5]])
    );
}

#[test]
fn a_row_that_two_recipes_could_have_given_belongs_to_neither() {
    let sandbox =
        Sandbox::with_source(&format!("{BANDS}\nrecipe s : base {{ workload = 1k1k; parallel = tp(8); conc = 4 }}"));
    save(&sandbox, "rows.json", &healthy());
    let point = &only_curve(&sandbox, &["rows.json", "--recipes", "."])["points"][0];
    assert_eq!((&point["key"], fields(&point["ambiguous"], &["key"])), (&json!(null), json!([["r"], ["s"]])));
}

#[test]
fn a_job_folder_is_matched_by_its_values_and_not_by_its_name() {
    let sandbox = job_folders();
    let joined = |recipes| only_curve(&sandbox, &["outputs", "--recipes", recipes]);
    let one_node = sandbox.read("recipes/one-node.yaml");
    sandbox.write("recipes/one-node.yaml", one_node.replace("requests: 4", "requests: 16"));
    sandbox.write(
        "recipes/renamed.yaml",
        one_node.replace("name: one-node", "name: other").replace("tp-size", "tensor-parallel-size"),
    );
    // The copies that were saved with the jobs lie below this folder too.
    let curve = joined(".");
    let keys = fields(&curve["points"], &["key", "stale"]);
    assert_eq!([&keys[0], &keys[3]], [&json!(["renamed", null]), &json!(["split.yaml:override_large", null])]);

    let stale = &joined("recipes/one-node.yaml")["points"][0]["stale"];
    assert_eq!(fields(&json!([stale]), &["values", "line"]), json!([[["agg.flags.max-running-requests"], 8]]));

    sandbox.run(&["import", "recipes/renamed.yaml", "-o", "source"]).exits(0);
    let point = &joined("source")["points"][0];
    assert!(point["file"].as_str().unwrap().ends_with(".recipe") && point["stale"].is_null(), "{point}");
}

#[test]
fn a_folder_finds_its_source_in_either_schema_and_a_rerun_replaces_only_its_points() {
    let result = |date: &str, throughput: f64| {
        json!({"date": date, "total_token_throughput": throughput, "median_tpot_ms": 20.0}).to_string()
    };
    for schema in ["1", "2"] {
        let sandbox = Sandbox::with_source(BANDS);
        sandbox.run(&["build", "a.recipe", "--srt-slurm", schema]).exits(0);
        for (job, conc, date) in [(1, 4, "20260501-100000"), (1, 8, "20260501-100500"), (2, 8, "20260502-090000")] {
            sandbox.write(&format!("out/{job}/config.yaml"), sandbox.read("build/srt-slurm/r-low.yaml"));
            let path = format!("out/{job}/logs/sa-bench_isl_1024_osl_1024/results_concurrency_{conc}_gpus_8.json");
            sandbox.write(&path, result(date, f64::from(job) * 800.0));
        }
        let curve = only_curve(&sandbox, &["out", "--recipes", "a.recipe"]);
        let expected = json!([[4, 100.0, "low", null], [8, 200.0, "low", null]]);
        assert_eq!(fields(&curve["points"], &["conc", "tokens_per_gpu", "band", "stale"]), expected);
    }
}

#[test]
fn a_row_is_stale_if_git_has_a_later_edit_of_its_values() {
    if !available("git", &["--version"]) {
        return;
    }
    let sandbox = Sandbox::with_source(BANDS);
    let commit = |date: &str| {
        let script = "git init -q . && git add a.recipe && git -c user.name=t -c user.email=t@example.com commit -qm x";
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, format!("{date}T12:00:00Z")));
        Run::of(sandbox.command("bash").args(["-c", script]).envs(dates)).exits(0);
    };
    let stale = || only_curve(&sandbox, &["rows.json", "--recipes", "a.recipe"]);
    save(&sandbox, "rows.json", &healthy());
    commit("2026-04-01");
    sandbox.write("a.recipe", sandbox.read("a.recipe").replace("32..256", "32..512"));
    commit("2026-05-03");
    assert_eq!(points_with(&stale(), "stale"), json!([]));

    sandbox.write("a.recipe", sandbox.read("a.recipe").replace("batch = 60", "batch = 90"));
    assert_eq!(points_with(&stale(), "stale"), json!([["tp8", 32], ["tp8", 64]]));
    commit("2026-05-04");
    assert_eq!(fields(&json!([stale()["points"][3]["stale"]]), &["line", "date"]), json!([[8, "2026-05-04"]]));
}
