//! `compare` gives both kinds of gain, and a verdict only where it can.

use serde_json::{Value, json};

use super::{all_with, assert_near, fields, healthy, items, json_of, row, save, saved};
use crate::support::Sandbox;

fn scaled(factor: f64) -> Vec<Value> {
    let scale = |it: &Value| {
        let figure = |name: &str| it["metrics"][name].as_f64().unwrap() * factor;
        row(8, it["conc"].as_i64().unwrap(), figure("median_intvty"), figure("tput_per_gpu"))
    };
    healthy().iter().map(scale).collect()
}

fn pair(a: &[Value], b: &[Value]) -> Value {
    let sandbox = Sandbox::new();
    save(&sandbox, "a.json", a);
    save(&sandbox, "b.json", b);
    json_of(&sandbox, &["compare", "a.json", "b.json"], 0)["pairs"][0].clone()
}

fn verdicts(list: &Value) -> Vec<&str> {
    let mut verdicts: Vec<&str> = items(list).iter().map(|item| item["verdict"].as_str().unwrap()).collect();
    verdicts.dedup();
    verdicts
}

#[test]
fn the_two_kinds_of_gain_differ_and_are_named() {
    let sandbox = saved(&[healthy(), all_with(scaled(1.3), &json!({"spec_method": "mtp"}))].concat());
    let args = ["compare", "rows.json:stp", "rows.json:mtp"];
    let pair = &json_of(&sandbox, &args, 0)["pairs"][0];
    assert_near(&pair["at_equal_layout_and_conc"][0]["tokens_per_gpu"]["ratio"], 1.3);
    assert!(items(&pair["at_equal_tokens_per_user"]).iter().all(|it| it["ratio"].as_f64().unwrap() > 1.6));
    assert_eq!((verdicts(&pair["at_equal_tokens_per_user"]), &pair["warnings"]), (vec!["better"], &json!([])));
    sandbox.run(&args).exits(0).says("At equal tokens/s/user").says("At equal layout and concurrency").says("+30%");
}

#[test]
fn a_small_change_gets_no_verdict_and_a_slower_run_covers_as_much() {
    let repeat = pair(&healthy(), &scaled(1.02));
    assert_eq!(verdicts(&repeat["at_equal_tokens_per_user"]), ["noise"]);
    assert_eq!(verdicts(&repeat["at_equal_layout_and_conc"]), ["noise"]);
    let slower = pair(&healthy(), &scaled(0.7));
    assert_eq!((verdicts(&slower["at_equal_layout_and_conc"]), &slower["covers_less"]), (vec!["worse"], &json!(false)));
}

#[test]
fn a_gap_gets_no_figure_and_a_narrow_run_a_warning() {
    let faster = scaled(1.3);
    let pair = pair(&healthy(), &[faster[0].clone(), faster[3].clone()]);
    assert!(
        items(&fields(&pair["at_equal_tokens_per_user"], &["verdict", "ratio"]))
            .iter()
            .all(|it| *it == json!(["gap", null]))
    );
    assert_eq!(verdicts(&pair["at_equal_tokens_per_user"]), ["gap"]);
    assert!(pair["warnings"][0].as_str().unwrap().starts_with("B covers less than A: it has 2 points against 5"));
}

#[test]
fn a_short_stretch_beside_a_gap_is_compared() {
    let curve =
        |factor: f64| [row(8, 1, 100.0, 25.0 * factor), row(8, 2, 97.0, 48.0 * factor), row(8, 256, 10.0, 600.0)];
    assert_eq!(verdicts(&pair(&curve(1.0), &curve(1.5))["at_equal_tokens_per_user"]), ["gap", "better"]);
}

#[test]
fn two_gpus_are_paired_by_all_else() {
    let both = [healthy(), all_with(healthy(), &json!({"precision": "fp4"}))].concat();
    let other_gpu = all_with(both.clone(), &json!({"hardware": "b200"}));
    let sandbox = saved(&[both, other_gpu].concat());
    let report = json_of(&sandbox, &["compare", "rows.json:h200", "rows.json:b200"], 0);
    let precisions: Value =
        items(&report["pairs"]).iter().map(|it| json!([it["a"]["precision"], it["b"]["precision"]])).collect();
    assert_eq!(precisions, json!([["fp4", "fp4"], ["fp8", "fp8"]]));
}
