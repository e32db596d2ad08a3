//! `--apply` changes the advised points, and no others.

use serde_json::{Value, json};

use super::join::MASTER;
use super::{all_with, fields, healthy, json_of, row, save, waiting};
use crate::support::{Run, Sandbox};

fn project(source: &str, rows: &[Value]) -> Sandbox {
    let sandbox = Sandbox::with_source(source);
    save(&sandbox, "rows.json", rows);
    sandbox
}

fn apply(sandbox: &Sandbox, edit: &str) -> Run {
    sandbox.run(&["results", "rows.json", "--recipes", ".", "--apply", edit])
}

fn listed(sandbox: &Sandbox) -> Value {
    fields(&json_of(sandbox, &["list"], 0)["rows"], &["concurrencies"])
}

/// A gap that 8 falls into, and nothing else to correct.
pub(crate) fn sparse() -> Vec<Value> {
    vec![
        row(8, 1, 110.0, 27.0),
        row(8, 2, 105.0, 50.0),
        row(8, 4, 100.0, 95.0),
        row(8, 16, 45.0, 170.0),
        row(8, 32, 38.0, 290.0),
    ]
}

#[test]
fn add_writes_the_point_into_its_list_once() {
    let sandbox =
        project("recipe r : base { workload = 1k1k; parallel = tp(8); conc = [1, 2, 4, 16, 32] }  # ours", &sparse());
    apply(&sandbox, "add").exits(0).says("added conc 8 at 1k1k in r (a.recipe:3)");
    let edited = sandbox.read("a.recipe");
    assert!(edited.ends_with("conc = [1, 2, 4, 8, 16, 32] }  # ours\n"), "{edited}");
    apply(&sandbox, "add").exits(0).says("is listed already");
    assert_eq!(sandbox.read("a.recipe"), edited);
}

#[test]
fn add_spares_the_variants_and_workloads_that_share_the_statement() {
    let recipe = "recipe r : base {\n  workload = [1k1k, 8k1k]; parallel = tp(8)\n  conc = (1..4) + [16, 32]  # ours\n";
    for variant in ["", "; conc = super + [64]"] {
        let sandbox = project(&format!("{recipe}  variant mtp {{ speculative = mtp(2){variant} }}\n}}"), &sparse());
        sandbox.write("a.recipe", sandbox.read("a.recipe").replace('\n', "\r\n"));
        let mut expected = listed(&sandbox);
        expected[0] = json!([[1, 2, 4, 8, 16, 32]]);
        apply(&sandbox, "add").exits(0);
        assert_eq!(listed(&sandbox), expected);
        let edited = sandbox.read("a.recipe");
        assert!(edited.contains("# ours\r\n  when ") && !edited.replace("\r\n", "").contains('\n'), "{edited}");
    }
}

#[test]
fn add_serves_several_readers_of_one_statement_and_leaves_it_in_use() {
    let twin = all_with(sparse(), &json!({"spec_method": "mtp"}));
    let recipe = "workload = 1k1k; parallel = tp(8); conc = [1, 2, 4, 16, 32]; variant mtp { speculative = mtp(2) }";
    let sandbox = project(&format!("recipe r : base {{ {recipe} }}"), &[sparse(), twin].concat());
    assert_eq!(apply(&sandbox, "add").exits(0).stderr, "");
    assert_eq!(listed(&sandbox), json!([[[1, 2, 4, 8, 16, 32]], [[1, 2, 4, 8, 16, 32]]]));
}

#[test]
fn add_leaves_out_a_point_that_would_fail_or_run_another_layout() {
    let cases = [
        ("parallel = tp(8); require conc != 8, \"it crashes\"", "it would give the error `require`: it crashes", 1),
        ("parallel = tp(if conc == 8 then 4 else 8)", "the band runs tp4 there, and not tp8", 0),
    ];
    for (settings, reason, status) in cases {
        let sandbox =
            project(&format!("recipe r : base {{ workload = 1k1k; conc = [1, 2, 4, 16, 32]; {settings} }}"), &sparse());
        let before = sandbox.read("a.recipe");
        apply(&sandbox, "add").exits(status).says(reason);
        assert_eq!(sandbox.read("a.recipe"), before);
    }
}

const TWO_BANDS: &str = "recipe r : base {
  workload = 1k1k
  band wide {
    parallel = tp(8); conc = 4..128
  }
  band narrow { parallel = tp(4); conc = [2, 3] }
  variant mtp { speculative = mtp(2) }
}";

#[test]
fn drop_skips_with_the_reason_and_the_date() {
    let more = vec![row(4, 2, 70.0, 70.0), waiting(row(8, 128, 34.0, 512.0), 0.55)];
    let sandbox = project(TWO_BANDS, &[healthy(), more].concat());
    apply(&sandbox, "drop").exits(0);
    let edited = sandbox.read("a.recipe");
    assert!(edited.contains(r#"skip conc == 2 and variant == "", "dominated by tp8 at 8 on 2026-05-01""#), "{edited}");
    assert!(edited.contains("\n    skip conc == 128 and variant == \"\", \"only queued on 2026-05-01\"\n"), "{edited}");
    assert_eq!(listed(&sandbox), json!([[[4, 8, 16, 32, 64]], [[3]], [[4, 8, 16, 32, 64, 128]], [[2, 3]]]));
    apply(&sandbox, "drop").exits(0).says("nothing to drop");
}

#[test]
fn drop_leaves_five_frontier_points_and_needs_the_better_point_to_stay() {
    let fifth = waiting(row(8, 128, 33.0, 530.0), 0.55);
    let more = vec![fifth, row(4, 2, 110.0, 20.0), row(2, 1, 130.0, 25.0)];
    let sandbox = project(TWO_BANDS, &[&healthy()[2..], &more].concat());
    let before = sandbox.read("a.recipe");
    apply(&sandbox, "drop")
        .exits(0)
        .says("kept conc 128 at 1k1k in r, band wide (a.recipe:5): the curve would have fewer than 5");
    assert_eq!(sandbox.read("a.recipe"), before);

    let sandbox = project(TWO_BANDS, &[healthy(), vec![row(4, 2, 110.0, 20.0), row(2, 1, 130.0, 25.0)]].concat());
    apply(&sandbox, "drop").exits(0).says("tp2 at 1, which beats it, is not listed");
    assert_eq!(sandbox.read("a.recipe"), before);
}

#[test]
fn a_master_gets_its_line_and_its_new_list_and_no_edit() {
    let sandbox = Sandbox::with(&[("configs/nvidia-master.yaml", MASTER)]);
    save(&sandbox, "rows.json", &[healthy(), vec![row(4, 4, 60.0, 120.0)]].concat());
    let line = "tiny-sglang, row 3 (configs/nvidia-master.yaml:16): write `conc-list: [64]` in place of 4, 64";
    apply(&sandbox, "drop").exits(0).says(line);
    assert_eq!(sandbox.read("configs/nvidia-master.yaml"), MASTER);
}
