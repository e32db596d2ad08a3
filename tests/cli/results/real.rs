//! InferenceX's published results, which lie beside the corpus.

use serde_json::{Value, json};

use super::{curves, fields, items, json_of, only_curve, points_with};
use crate::support::{RECIPEC, Sandbox, corpus, files_below, repository};

const API: &str = "api-2026-05-09";

fn data(path: &str) -> Option<String> {
    Some(corpus()?.beside(&format!("data/results/{path}")))
}

fn all_points(curves: &[Value]) -> impl Iterator<Item = (&Value, &Value)> {
    curves.iter().flat_map(|curve| items(&curve["points"]).iter().map(move |point| (curve, point)))
}

#[test]
fn every_row_is_a_point_and_only_the_known_ones_contradict_their_latency() {
    let Some(folder) = data("") else { return };
    let curves = curves(&Sandbox::new(), &[&folder, "--all-runs"]);
    assert_eq!(all_points(&curves).count(), 4179 + 1345 + 13 + 9 + 1);
    // A wrong count of GPUs, or milliseconds for seconds, would make a point contradict itself.
    let faulty: Vec<_> = all_points(&curves).filter(|(_, point)| !point["contradiction"].is_null()).collect();
    let count = |model: &str, conc: i64| {
        faulty.iter().filter(|(it, point)| it["model"] == model && point["conc"] == conc).count()
    };
    assert_eq!((faulty.len(), count("gptoss", 512), count("dsv4", 256)), (14, 9, 1));
}

#[test]
fn most_listed_points_find_their_row_under_a_key_that_is_named_like_it() {
    let (Some(rows), Some(tree)) = (data(API), data("tree-2026-05-09")) else { return };
    let report = json_of(&Sandbox::new(), &["results", &rows, "--all-runs", "--recipes", &tree], 0);
    let count = |name: &str| report["recipes"][name].as_f64().unwrap();
    assert!(count("points_with_result") >= 0.85 * count("listed_points") && count("listed_points") > 2000.0);
    for (curve, point) in all_points(items(&report["curves"])).filter(|(_, point)| !point["key"].is_null()) {
        let [model, precision, hardware] = ["model", "precision", "hardware"].map(|name| curve[name].as_str().unwrap());
        assert!(point["key"].as_str().unwrap().starts_with(&format!("{model}-{precision}-{hardware}-")), "{point}");
    }
}

#[test]
fn the_sparse_b300_sweep_is_advised_a_point_between_1_and_32() {
    let (Some(rows), Some(extract)) = (data(API), data("extract")) else { return };
    for (path, words, size) in [(&rows, "dsv4,b300,sglang,stp,1k1k", 4), (&extract, "b300", 2)] {
        let curve = only_curve(&Sandbox::new(), &[path, "--only", words]);
        assert_eq!((items(&curve["points"]).len(), &curve["too_few_points"]), (size, &json!(true)));
        assert!(
            items(&curve["next"]).iter().any(|it| (2..32).contains(&it["conc"].as_i64().unwrap())),
            "{}",
            curve["next"]
        );
    }
}

#[test]
fn the_h200_twin_queues_at_the_line_of_its_cap() {
    let (Some(rows), recipes) = (data(API), repository("recipes/dsr1-h200.recipe")) else { return };
    let sandbox = Sandbox::new();
    let curve = only_curve(&sandbox, &[&rows, "--recipes", &recipes, "--only", "h200,dynamo-sglang,mtp,8k1k"]);
    assert!(items(&points_with(&curve, "queue")).contains(&json!(["2p3d tp8", 128])));
    let point = items(&curve["points"]).iter().find(|it| it["key"] == "bs64-2p3d-mtp" && it["conc"] == 128).unwrap();
    let cap = &point["queue"]["cap"];
    assert_eq!(fields(&json!([cap]), &["requests", "holds"]), json!([[48, true]]));
    let source = std::fs::read_to_string(recipes).unwrap();
    assert!(source.lines().nth(cap["line"].as_u64().unwrap() as usize - 1).unwrap().contains("batch = super / shrink"));

    let sides = ["stp", "mtp"].map(|word| format!("{rows}:h200,dynamo-sglang,8k1k,{word}"));
    let pair = &json_of(&sandbox, &["compare", &sides[0], &sides[1]], 0)["pairs"][0];
    let verdicts = fields(&pair["at_equal_layout_and_conc"], &["layout", "conc", "verdict"]);
    for expected in
        [json!(["1p3d tp8", 8, "better"]), json!(["1p6d tp8", 8, "better"]), json!(["2p3d tp8", 128, "mixed"])]
    {
        assert!(items(&verdicts).contains(&expected), "{verdicts}");
    }
}

#[test]
fn a_repeat_is_mostly_noise() {
    let (Some(before), Some(after)) = (data("aggregates-2025-10"), data(API)) else { return };
    let report = json_of(&Sandbox::new(), &["compare", &before, &after, "--only", "llama70b"], 0);
    let points: Vec<&Value> =
        items(&report["pairs"]).iter().flat_map(|it| items(&it["at_equal_layout_and_conc"])).collect();
    let noise = points.iter().filter(|point| point["verdict"] == "noise").count();
    assert!(points.len() > 600 && noise * 100 > points.len() * 85, "{noise} of {}", points.len());
}

#[test]
fn the_advice_gives_most_of_the_best_correction() {
    let (Some(corpus), Some(folder)) = (corpus(), data(API)) else { return };
    let rows = files_below(folder.as_ref()).into_iter().filter(|name| name.contains(".json"));
    let rows: Vec<String> = rows.map(|name| format!("{folder}/{name}")).collect();
    let args: Vec<&str> = [RECIPEC].into_iter().chain(rows.iter().map(String::as_str)).collect();
    let score = corpus.judge("score_advice.py", &args).exits(0).stdout;
    assert!(score.split('%').next().unwrap().parse::<u32>().unwrap() >= 68, "{score}");
}
