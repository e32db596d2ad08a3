//! Each format gives the right points, and a bad file hides no other.

use std::fs;

use serde_json::{Value, json};

use super::{assert_near, curves, fields, healthy, items, json_of, only_curve, points_with, row, save, saved, with};
use crate::support::{Run, Sandbox, available, repository};

pub(super) fn job_folders() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("tests/results"), ".");
    sandbox
}

fn client_result(conc: i64) -> Value {
    json!({
        "date": "20260501-101500", "model_id": "example/tiny", "max_concurrency": conc, "request_rate": "inf",
        "num_prompts": 10 * conc, "completed": 10 * conc - 1, "duration": 90.0, "total_token_throughput": 2400.0,
        "median_tpot_ms": 20.0, "mean_e2el_ms": 9000.0, "itls": [[0.02, 0.02], []], "generated_texts": ["a\"]", "{"],
    })
}

#[test]
fn the_folders_that_srt_slurm_wrote_give_their_true_gpus_and_faults() {
    let sandbox = job_folders();
    let curve = only_curve(&sandbox, &["outputs"]);
    let expected =
        json!([["tp4", 1, 4], ["tp4", 4, 4], ["tp4", 8, 4], ["1p2d tp8/tp4", 2, 16], ["1p2d tp8/tp4", 4, 16]]);
    assert_eq!(fields(&curve["points"], &["layout", "conc", "gpus"]), expected);

    let raw = sandbox.read("outputs/4101/logs/sa-bench_isl_32_osl_10/results_concurrency_1_gpus_8.json");
    let (raw, points): (Value, _) = (serde_json::from_str(&raw).unwrap(), &curve["points"]);
    assert_near(&points[0]["tokens_per_gpu"], raw["total_token_throughput"].as_f64().unwrap() / 4.0);
    assert_near(&points[0]["tokens_per_user"], 1000.0 / raw["median_tpot_ms"].as_f64().unwrap());
    assert_eq!(points_with(&curve, "queue"), json!([["tp4", 8]]));
    assert_eq!(
        points[2]["queue"]["cap"],
        json!({"requests": 4, "holds": true, "file": "outputs/4101/config.yaml", "line": 8})
    );
    assert_eq!(points[4]["failed"], json!({"requests": 8, "of": 40}));
    assert_eq!(points_with(&curve, "contradiction"), json!([]));
}

#[test]
fn a_rollup_stands_in_for_results_that_are_gone() {
    let sandbox = job_folders();
    let whole = only_curve(&sandbox, &["outputs/4101"]);
    fs::remove_dir_all(sandbox.path("outputs/4101/logs/sa-bench_isl_32_osl_10")).unwrap();
    let summed_up = only_curve(&sandbox, &["outputs/4101"]);
    assert_eq!((&summed_up["name"], items(&summed_up["points"]).len()), (&whole["name"], 3));
    for (point, original) in items(&summed_up["points"]).iter().zip(items(&whole["points"])) {
        assert_near(&point["tokens_per_gpu"], original["tokens_per_gpu"].as_f64().unwrap());
        assert_near(&point["tokens_per_user"], original["tokens_per_user"].as_f64().unwrap());
    }
    fs::remove_file(sandbox.path("outputs/4101/logs/benchmark-rollup.csv")).unwrap();
    sandbox
        .run(&["results", "outputs"])
        .exits(1)
        .says("benchmark-rollup.json: this rollup has no medians")
        .says("1p2d");
}

#[test]
fn an_old_folder_has_its_gpus_in_the_jobs_json() {
    let job = json!({"run_metadata": {"job_name": "old", "gpu_type": "gb200", "gpus_per_node": 4, "model_dir": "/m/tiny",
        "prefill_nodes": 4, "prefill_workers": 4, "decode_nodes": 2, "decode_workers": 1}});
    let result =
        "logs/4459_4P_1D_20260501/sa-bench_isl_1024_osl_1024/isl_1024_osl_1024_concurrency_8_req_rate_inf.json";
    let sandbox = Sandbox::with(&[
        ("logs/4459_4P_1D_20260501/4459.json", &job.to_string()),
        ("logs/4459_4P_1D_20260501/node_config.json", r#"{"config": {"tp": 4}}"#),
        (result, &client_result(8).to_string()),
    ]);
    let curve = only_curve(&sandbox, &["logs"]);
    assert_eq!(curve["name"], "tiny gb200 1k1k");
    assert_eq!(fields(&curve["points"], &["layout", "gpus", "tokens_per_gpu"]), json!([["4p1d 16+8 GPUs", 24, 100.0]]));
}

#[test]
fn a_result_that_ci_saved_three_times_is_one_point() {
    let row = json!({
        "hw": "cluster:h200-dgxc", "infmax_model_prefix": "tiny", "model": "/models/x", "framework": "sglang",
        "precision": "fp8", "spec_decoding": "none", "disagg": false, "is_multinode": false, "isl": 1024, "osl": 1024,
        "tp": 4, "pp": 2, "ep": 4, "dp_attention": "true", "conc": 8,
        "tput_per_gpu": 300.0, "median_intvty": 50.0, "mean_e2el": 9.0,
    });
    let sandbox = Sandbox::with(&[("ci/agg_a.json", &row.to_string()), ("ci/a.json", &client_result(8).to_string())]);
    save(&sandbox, "ci/agg_bmk.json", &[row]);
    let curve = only_curve(&sandbox, &["ci"]);
    assert_eq!(curve["name"], "tiny h200 sglang fp8 stp 1k1k");
    let expected = json!([["dep4+pp2", 8, "2026-05-01", {"requests": 1, "of": 80}]]);
    assert_eq!(fields(&curve["points"], &["layout", "gpus", "date", "failed"]), expected);
    sandbox.run(&["results", "ci/a.json"]).exits(1).says("ci/a.json:1: the result does not tell its GPUs");
}

#[test]
fn agentic_rows_use_the_slow_tail_and_pool_speculation() {
    let agentic = |speculation: &str, itl: f64| {
        json!({
            "hw": "b200", "infmax_model_prefix": "dsv4", "framework": "vllm", "precision": "fp4", "conc": 16, "tp": 8,
            "scenario_type": "agentic-coding", "spec_decoding": speculation, "kv_offloading": "dram",
            "num_requests_successful": 98, "request_accounting": {"records_error_dropped": 2},
            "request_metrics": {
                "latency": {"itl": {"p50": 0.001, "p90": itl}},
                "throughput": {"duration_seconds": 3600, "per_gpu": {"total_tput_tps": 9000.0}},
            },
        })
    };
    let sandbox = saved(&[agentic("none", 0.05), agentic("mtp", 0.025)]);
    let curve = only_curve(&sandbox, &["rows.json"]);
    assert_eq!(curve["name"], "dsv4 b200 vllm fp4 offload agentic");
    let points = fields(&curve["points"], &["layout", "tokens_per_user", "gpu_hours"]);
    assert_eq!(points, json!([["tp8 mtp", 40.0, 8.0], ["tp8", 20.0, 8.0]]));
    assert_eq!(curve["points"][0]["failed"], json!({"requests": 2, "of": 100}));
}

#[test]
fn the_apis_counts_of_gpus_are_corrected() {
    let dep8 = json!({"decode_ep": 8, "decode_dp_attention": true, "num_prefill_gpu": 64, "num_decode_gpu": 64});
    let sandbox = saved(&[with(row(8, 4, 50.0, 99.0), dep8), with(row(20, 4, 50.0, 99.0), json!({"disagg": true}))]);
    let points: Vec<Value> =
        curves(&sandbox, &["rows.json"]).iter().map(|it| fields(&it["points"], &["layout", "gpus"])).collect();
    assert_eq!(points, [json!([["dep8", 8]]), json!([["20 GPUs", 20]])]);
}

const SITE: &str = "# A licence\nModel,ISL,OSL,Hardware,Framework,Precision,TP,Concurrency,Date,Throughput/GPU (tok/s),\
Median TPOT (ms),Median Interactivity (tok/s/user),Mean E2E Latency (ms),Disaggregated,Num Prefill GPUs,Num Decode GPUs,\
Spec Decoding,EP,DP Attention,Is Multinode\n\
DeepSeek-R1-0528,1024,1024,gb200,dynamo-trt,fp4,24,256,2026-05-27,1000.5,0.02,50,19.5,true,8,16,mtp,16,true,true\n";

#[test]
fn the_sites_csv_holds_seconds_however_it_was_saved() {
    let utf16: Vec<u8> =
        [0xFEFF].into_iter().chain(SITE.replace(',', "\t").encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let spreadsheet =
        format!("\u{FEFF}Our runs\n\n{};;\n", SITE.replace(',', ";").replace('.', ",")).replace('\n', "\r\n");
    let old_mac = SITE.replace('\n', "\r");
    let milliseconds = SITE.replace("0.02,50,19.5", "20,50,19500").replace("/GPU (", "/Chip (");
    for content in [SITE.as_bytes(), &utf16, spreadsheet.as_bytes(), milliseconds.as_bytes(), old_mac.as_bytes()] {
        let sandbox = Sandbox::new();
        sandbox.write("site.csv", content);
        let curve = only_curve(&sandbox, &["site.csv"]);
        assert_eq!(curve["name"], "dsr1 gb200 dynamo-trt fp4 mtp disagg 1k1k");
        let names = ["gpus", "tokens_per_gpu", "tokens_per_user", "mean_latency_seconds", "contradiction"];
        assert_eq!(fields(&curve["points"], &names), json!([[24, 1000.5, 50.0, 19.5, null]]));
    }
}

#[test]
fn a_cell_that_could_mean_two_things_is_refused() {
    let cases = [
        ("2026-05-27", "05/06/2026", "site.csv:3: `date` is `05/06/2026`, which is not in the form YYYY-MM-DD"),
        (",256,", ",2.000,", "site.csv:3: `conc` is `2.000`, which is no plain whole number"),
        ("1000.5", "\"1,000\"", "site.csv:3: `tput_per_gpu` is `1,000`, which is no plain number"),
        (
            "true,true\n",
            "true,true\nTotal,1024,1024,,,,24,256,,1000.5,0.02,50,19.5,,8,16,,16,,\n",
            "site.csv:4: the row names no",
        ),
        ("1000.5", "1000,5", "site.csv:3: the row has 21 cells, and the headings 20"),
    ];
    for (good, bad, message) in cases {
        Sandbox::with(&[("site.csv", &SITE.replace(good, bad))]).run(&["results", "site.csv"]).exits(1).says(message);
    }
}

#[test]
fn gzip_and_json_lines_give_the_same_points() {
    let sandbox = saved(&healthy());
    let points = |path| fields(&only_curve(&sandbox, &[path])["points"], &["conc", "tokens_per_gpu"]);
    let plain = points("rows.json");
    sandbox.write("rows.jsonl", healthy().iter().map(|row| format!("{row}\n")).collect::<String>());
    assert_eq!(points("rows.jsonl"), plain);
    if available("gzip", &["--version"]) {
        Run::of(sandbox.command("gzip").arg("rows.json")).exits(0);
        assert_eq!(points("rows.json.gz"), plain);
        let packed = fs::read(sandbox.path("rows.json.gz")).unwrap();
        sandbox.write("cut.json.gz", &packed[..packed.len() - 4]);
        sandbox.run(&["results", "cut.json.gz"]).exits(1).says("error: cut.json.gz:");
    }
}

#[test]
fn a_bad_file_or_row_is_named_and_hides_no_other() {
    let whole = serde_json::to_string_pretty(&healthy()).unwrap();
    let no_speed = with(row(8, 128, 20.0, 600.0), json!({"metrics/median_intvty": null}));
    let all_failed = with(client_result(4), json!({"completed": 0}));
    let sandbox = Sandbox::with(&[
        ("all/a-cut.json", &whole.lines().take(30).collect::<Vec<_>>().join("\n")),
        ("all/b-deep.json", &"[".repeat(100_000)),
        ("all/c-empty.json", ""),
        ("all/d-failed_gpus_8.json", &all_failed.to_string()),
        ("all/e-rows.json", &format!("[{},\n{no_speed},\n{}]", row(8, 2, 120.0, 57.0), row(8, 1, 130.0, -1.0))),
        ("all/good.json", &whole),
        ("all/other.json", r#"{"name": "no result"}"#),
    ]);
    let report = json_of(&sandbox, &["results", "all"], 1);
    assert_eq!(items(&report["curves"][0]["points"]).len(), 6);
    let places = json!([
        ["all/a-cut.json", 30],
        ["all/b-deep.json", 1],
        ["all/c-empty.json", null],
        ["all/d-failed_gpus_8.json", 1],
        ["all/e-rows.json", 2],
        ["all/e-rows.json", 3],
    ]);
    assert_eq!(fields(&report["errors"], &["file", "line"]), places);
    let run = sandbox.run(&["results", "all", "gone.json"]).exits(2).says("gone.json: it cannot be read");
    run.says("ends before its JSON does").says("every request failed").says("has no tokens/s/user").says("6 points");
    sandbox.run(&["results", "all/other.json"]).exits(1).says("it holds no result");
    Sandbox::with(&[("a/other.json", "{}")]).run(&["results", "a"]).exits(2).says("there is no result in a");
}
