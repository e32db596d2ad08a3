//! `results` and `compare`. Every figure in these tests is made up, except those that `real` reads.

pub(crate) mod apply;
mod compare;
mod formats;
mod join;
mod reading;
mod real;
mod report;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A row of the API for one node of the `base` profile at 1k1k. Its latency agrees with its throughput.
fn row(tp: i64, conc: i64, tokens_per_user: f64, tokens_per_gpu: f64) -> Value {
    let latency = conc as f64 * 0.9 * 2048.0 / (tokens_per_gpu * tp as f64);
    json!({
        "model": "tiny", "hardware": "h200", "framework": "dynamo-sglang", "precision": "fp8", "spec_method": "none",
        "disagg": false, "is_multinode": false, "isl": 1024, "osl": 1024, "conc": conc, "date": "2026-05-01",
        "decode_tp": tp, "decode_ep": 1, "decode_dp_attention": false, "num_prefill_gpu": tp, "num_decode_gpu": tp,
        "metrics": {
            "tput_per_gpu": tokens_per_gpu, "median_intvty": tokens_per_user,
            "mean_e2el": latency, "median_e2el": latency, "mean_ttft": latency / 20.0,
        },
    })
}

/// The same row with other fields, which are paths such as `metrics/mean_ttft`.
fn with(mut row: Value, fields: Value) -> Value {
    for (path, value) in fields.as_object().unwrap() {
        *path.split('/').fold(&mut row, |map, key| &mut map[key]) = value.clone();
    }
    row
}

fn all_with(rows: Vec<Value>, fields: &Value) -> Vec<Value> {
    rows.into_iter().map(|row| with(row, fields.clone())).collect()
}

/// The row with this share of its latency before the first token.
fn waiting(row: Value, share: f64) -> Value {
    let ttft = row["metrics"]["mean_e2el"].as_f64().unwrap() * share;
    with(row, json!({"metrics/mean_ttft": ttft}))
}

/// Five points of tp8 from 4 to 64, with no fault.
fn healthy() -> Vec<Value> {
    let points = [(4, 100.0, 95.0), (8, 80.0, 150.0), (16, 62.0, 235.0), (32, 47.0, 355.0), (64, 34.0, 515.0)];
    points.into_iter().map(|(conc, speed, throughput)| row(8, conc, speed, throughput)).collect()
}

fn save(sandbox: &Sandbox, path: &str, rows: &[Value]) {
    sandbox.write(path, serde_json::to_string_pretty(rows).unwrap());
}

fn saved(rows: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    save(&sandbox, "rows.json", rows);
    sandbox
}

#[track_caller]
fn json_of(sandbox: &Sandbox, args: &[&str], status: i32) -> Value {
    serde_json::from_str(&sandbox.run(&[args, &["--format", "json"]].concat()).exits(status).stdout).unwrap()
}

#[track_caller]
fn curves(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    items(&json_of(sandbox, &[&["results"], args].concat(), 0)["curves"]).to_vec()
}

#[track_caller]
fn only_curve(sandbox: &Sandbox, args: &[&str]) -> Value {
    let mut curves = curves(sandbox, args);
    assert_eq!(curves.len(), 1, "{:?}", curves.iter().map(|curve| &curve["name"]).collect::<Vec<_>>());
    curves.remove(0)
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list"))
}

/// Some fields of each item of a list.
fn fields(list: &Value, names: &[&str]) -> Value {
    items(list).iter().map(|item| Value::from_iter(names.iter().map(|name| item[name].clone()))).collect()
}

/// The layout and concurrency of each point that has a field.
fn points_with(curve: &Value, field: &str) -> Value {
    let points = items(&curve["points"]).iter().filter(|point| !point[field].is_null()).cloned().collect();
    fields(&points, &["layout", "conc"])
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 1e-3, "{value} is not {expected}");
}
