use serde_json::{Value, json};

use super::{SOURCE, each, json, project, words};
use crate::support::{Sandbox, repository};

/// The value of the only group, and each assignment as "verdict line".
#[track_caller]
fn explained(sandbox: &Sandbox, arguments: &str) -> (Value, String) {
    let explanation = json(sandbox, &format!("explain {arguments}"));
    let [group] = explanation["groups"].as_array().unwrap().as_slice() else { panic!("{arguments}: {explanation:#}") };
    let steps = group["assignments"].as_array().unwrap().iter();
    let steps: Vec<String> =
        steps.map(|step| format!("{} {}", step["verdict"].as_str().unwrap(), step["line"])).collect();
    (group["value"].clone(), steps.join(", "))
}

#[test]
fn prints_the_winner_and_what_it_replaced() {
    let sandbox = project();
    let expected = "\
decode.batch = 32  (as flags.max-running-requests)
  in split (variant mtp)
  won       32   src/demo.recipe:25  variant mtp of recipe split
                 decode.batch = super / shrink
  replaced  128  src/demo.recipe:21  recipe split
                 decode.batch = 128
  reads shrink = 4, from src/demo.recipe:22
";
    for order in ["decode.batch src", "src decode.batch"] {
        assert_eq!(
            sandbox.run(&words(&format!("explain {order} --recipe split --variant mtp"))).exits(0).stdout,
            expected
        );
    }
    sandbox.run(&words("explain memory src -r single -c 64")).exits(0).says("because `conc >= 256` is false");
}

#[test]
fn takes_every_kind_of_name() {
    let sandbox = project();
    for (arguments, value, steps) in [
        ("decode.flags.max_running_requests -r split-mtp", json!(32), "won 25, replaced 21"),
        ("decode.max-running-requests -r split-mtp", json!(32), "won 25, replaced 21"),
        ("backend.sglang_config.decode.max-running-requests -r split-mtp", json!(32), "won 25, replaced 21"),
        ("flags.tp-size -b low", json!(4), "won 34, replaced 10"),
        ("flags.tensor-parallel-size -b low", json!(4), "won 34, replaced 10"),
        ("flags.ep-size -b low", json!(null), "won 34, replaced 10"),
        ("parallel -b high", json!("dep8"), "won 35, replaced 10"),
        ("parallel.ep -b high", json!(8), "won 35, replaced 10"),
        ("decode.flags.speculative-num-steps -r split-mtp", json!(2), "won 24"),
        ("memory -r single -c 64", json!(0.82), "not-applied 32, won 11"),
        ("memory -r single -c 300", json!(0.9), "won 32, replaced 11"),
        ("env.GREETING", json!("hello"), "won 12"),
        ("GREETING", json!("hello"), "won 12"),
        ("srt.dynamo.version", json!("0.8.0"), "won 14"),
        ("srt.dynamo.source.pypi", json!("0.8.0"), "won 14"),
        ("srt.benchmark.isl", json!(8192), "won 9"),
        ("model.repo", json!("org/demo"), "won 2, won 5"),
        ("conc -b high", json!([64, 128, 256, 512]), "won 35"),
        ("shrink", json!(4), "won 22"),
        ("wide", json!(8), "won 1"),
        ("srt.name -r split-mtp", json!("split-mtp"), ""),
        ("isl", json!(8192), ""),
        ("decode.nodes", json!(3), ""),
        ("decode.workers", json!(3), ""),
        ("capacity -r split-mtp", json!(96), ""),
        ("engine-version", json!("0.5.8.post1"), ""),
        ("context", json!(null), ""),
    ] {
        assert_eq!(explained(&sandbox, &format!("{arguments} src")), (value, steps.to_owned()), "{arguments}");
    }
}

#[test]
fn follows_raw_flags_unsets_maps_and_loops() {
    let more = r#"
for n in [2, 4] {
  recipe "loop\(n)" : common {
    topology = agg; conc = 1; batch = n
    flags.tp-size = n
    unset env.GREETING; env.COUNT = n
    srt.slurm { time_limit = "1:00:00"; account = "a" }
    srt.slurm.account = "b"
  }
}
"#;
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{SOURCE}{more}"))]);
    for (name, value, steps) in [
        ("n", json!(4), "won 38"),
        ("env.COUNT", json!("4"), "won 42"),
        ("parallel", json!("tp4"), "won 41, won 10"),
        ("env.GREETING", json!(null), "won 42, replaced 12"),
        ("srt.slurm", json!({"time_limit": "1:00:00", "account": "b"}), "won 44, replaced 43, won 43"),
    ] {
        assert_eq!(explained(&sandbox, &format!("{name} -r loop4")), (value, steps.to_owned()), "{name}");
    }
}

#[test]
fn a_pinned_length_wins_over_raw_flags() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("recipes"), "recipes");
    let name = "decode.flags.speculative-config.rejection_sample_method";
    let group = &json(&sandbox, &format!("explain {name} recipes/kimi-k3-gb300.recipe -b latency"))["groups"][0];
    assert_eq!(group["value"], "synthetic");
    assert!(group["assignments"][0]["text"].as_str().unwrap().contains("acceptance"), "{group:#}");
    assert_eq!([&group["assignments"][1]["value"], &group["assignments"][1]["verdict"]], ["block", "replaced"]);
}

#[test]
fn groups_points_by_value_and_origin() {
    let sandbox = project();
    let groups = &json(&sandbox, "explain memory src")["groups"];
    assert_eq!(each(groups, "/value"), json!([0.82, 0.9]));
    assert_eq!(each(&groups[1]["points"], "/concurrencies"), json!([[256, 512]]));
    sandbox.run(&words("explain memory src")).says("in all of split, single (band low), single (band high, conc 64)");
    assert_eq!(each(&json(&sandbox, "explain batch src -r split")["groups"], "/value"), json!([16, 128, 32]));
}

#[test]
fn explains_yaml_too() {
    let sandbox = project();
    assert_eq!(explained(&sandbox, "batch yaml/many.yaml:override_big"), (json!(256), "won 16, replaced 9".into()));
    assert_eq!(explained(&sandbox, "flags.tensor-parallel-size yaml/plain.yaml"), (json!(8), "won 7".into()));
    assert_eq!(explained(&sandbox, "benchmark.isl yaml/plain.yaml"), (json!(1024), "won 10".into()));
    assert_eq!(explained(&sandbox, "model.path yaml/plain.yaml"), (json!("my-model"), "won 2".into()));
    assert_eq!(explained(&sandbox, "parallel.tp yaml/plain.yaml").0, 8);
}

#[test]
fn prints_and_lists_rules_anywhere() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["explain", "world-size"]).exits(0).stdout.starts_with("## world-size\n"));
    sandbox.run(&["explain"]).exits(0).says("world-size").says("unused-assignment");
    assert!(each(&json(&sandbox, "explain"), "/rule").as_array().unwrap().contains(&json!("world-size")));
    sandbox.run(&["explain", "wrld-size"]).exits(2).says("did you mean `world-size`?");
    sandbox.run(&["explain", "memory"]).exits(2).says("there is no rule `memory`, and there is no recipe");
}

#[test]
fn says_what_is_wrong_with_a_name() {
    let sandbox = project();
    for (arguments, message) in [
        ("decode.bach src", "did you mean `decode.batch`?"),
        ("env.GRETING src", "did you mean `env.GREETING`?"),
        ("shrnk src", "did you mean `shrink`?"),
        ("decode.batch src -r single", "nothing here has decode workers, only `agg`"),
        ("flags src", "has many values"),
        ("flags..x src", "is no name of a value"),
        ("src/demo.recipe", "name the value to explain"),
    ] {
        sandbox.run(&words(&format!("explain {arguments}"))).exits(2).says(message);
    }
}

#[test]
fn explains_a_value_beside_an_error() {
    let sandbox = Sandbox::with(&[("a.recipe", &SOURCE.replace("  image =", "  # image ="))]);
    sandbox.run(&words("explain decode.batch -r split-mtp")).exits(1).says("has no `image`").says("decode.batch = 32");
}
