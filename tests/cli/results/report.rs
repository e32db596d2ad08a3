//! What the report finds on a curve, and what it advises.

use serde_json::json;

use super::{assert_near, curves, fields, healthy, items, only_curve, points_with, row, saved, waiting, with};

#[test]
fn a_healthy_curve_has_no_finding_and_no_advice() {
    let sandbox = saved(&healthy());
    let curve = only_curve(&sandbox, &["rows.json"]);
    assert!(items(&curve["points"]).iter().all(|point| point["frontier"] == true));
    assert_eq!(fields(&json!([curve]), &["gaps", "next", "too_few_points"]), json!([[[], [], false]]));
    assert!(!sandbox.run(&["results", "rows.json"]).exits(0).stdout.contains(": "));
}

#[test]
fn a_curve_is_its_newest_run_and_ci_rows_do_not_mix_with_it() {
    let newer = with(row(8, 4, 110.0, 104.0), json!({"date": "2026-05-02"}));
    let appended = with(row(8, 2, 130.0, 60.0), json!({"date": "2026-04-01", "curve_date": "2026-05-02"}));
    let of_ci = with(row(8, 4, 120.0, 112.0), json!({"date": null}));
    let sandbox = saved(&[healthy(), vec![newer, appended, of_ci]].concat());
    let sizes = |args: &[&str]| curves(&sandbox, args).iter().map(|it| items(&it["points"]).len()).collect::<Vec<_>>();
    assert_eq!(sizes(&["rows.json"]), [1, 2]);
    assert_eq!(sizes(&["rows.json", "--all-runs"]), [8]);
    assert_eq!(sizes(&["rows.json", "--only", "H200,stp,2026-05-01"]), [5]);
    sandbox.run(&["results", "rows.json", "--only", "h200,mtp"]).exits(2).says("no result of `h200` is `mtp`");
}

#[test]
fn only_a_point_that_loses_by_more_than_the_noise_is_dominated() {
    let sandbox = saved(&[healthy(), vec![row(4, 4, 60.0, 120.0), row(4, 8, 45.5, 345.0)]].concat());
    let curve = only_curve(&sandbox, &["rows.json"]);
    assert_eq!(points_with(&curve, "dominated_by"), json!([["tp4", 4]]));
    let [clearly, barely] = [&curve["points"][5], &curve["points"][6]];
    assert_eq!((&clearly["dominated_by"], &barely["frontier"]), (&json!({"layout": "tp8", "conc": 8}), &json!(false)));
    assert_near(&clearly["gpu_hours"], 1.03 * 10.0 * 15.36 * 4.0 / 3600.0);
}

#[test]
fn a_point_queues_if_it_waits_and_gains_nothing() {
    let more = vec![waiting(row(8, 128, 30.0, 700.0), 0.3), waiting(row(8, 256, 30.0, 705.0), 0.65)];
    let curve = only_curve(&saved(&[healthy(), more].concat()), &["rows.json"]);
    assert_eq!(points_with(&curve, "queue"), json!([["tp8", 256]]));
    assert_eq!(curve["points"][6]["queue"]["no_better_than"], 128);
    assert_near(&curve["points"][6]["queue"]["decoding"], 256.0 * 0.35);
}

#[test]
fn a_point_that_contradicts_itself_dominates_nothing() {
    let faulty = with(row(4, 64, 90.0, 900.0), json!({"metrics/mean_e2el": 3.0}));
    let curve = only_curve(&saved(&[healthy(), vec![faulty]].concat()), &["rows.json"]);
    assert_eq!(points_with(&curve, "contradiction"), json!([["tp4", 64]]));
    assert_eq!(points_with(&curve, "dominated_by"), json!([]));
}

#[test]
fn advice_goes_where_the_speeds_are_far_apart_and_not_the_concurrencies() {
    let rows = [row(8, 1, 105.0, 24.0), row(4, 32, 43.0, 650.0), row(4, 2048, 36.0, 900.0)];
    let sandbox = saved(&rows);
    let curve = only_curve(&sandbox, &["rows.json"]);
    assert_eq!(fields(&curve["gaps"], &["from", "to"]), json!([[43.0, 105.0]]));
    let next = fields(&curve["next"], &["layout", "conc", "reason"]);
    assert!(next[0][2] == "gap" && items(&next).contains(&json!(["tp4", 8, "gap"])), "{next}");
    assert_eq!(items(&curve["points"]).len(), 3);
    sandbox.run(&["results", "rows.json"]).exits(0).says("too few: ").says("tp4 at 8, in the gap from 43.0 to 105");
}
