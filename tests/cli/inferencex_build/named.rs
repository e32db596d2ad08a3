//! Recipes whose place and labels source states.

use super::{MASTER, SPLIT, build, built};
use crate::support::Sandbox;

const SINGLE: &str = "build/inferencex/benchmarks/single_node/srt-slurm-recipes/dsr1/sglang/b200-fp8/8k1k";
const MULTI: &str = "build/inferencex/benchmarks/multi_node/srt-slurm-recipes/dsr1/sglang/b200-fp8/8k1k";

#[track_caller]
fn assert_has(sandbox: &Sandbox, path: &str, parts: &[&str]) {
    let text = sandbox.read(path);
    for part in parts {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
}

#[test]
fn single_node_rows_share_a_file_with_a_zip_group_for_each_layout() {
    let body = r#"inferencex { srt-recipe = "8k1k.yaml"; cpu-power = true }
        band low { batch = conc }
        band high { conc = [64, 96]; flags.ep-size = 8 }"#;
    let sandbox = built(body, "2");
    assert_eq!(sandbox.files(SINGLE), ["8k1k.yaml"]);
    let groups = ["\nzip_override_tp8_ep1:", "requests: [4, 8, 16]", "\nzip_override_tp8_ep8:", " ep-size: 8\n"];
    assert_has(&sandbox, &format!("{SINGLE}/8k1k.yaml"), &groups);
    assert_has(&sandbox, MASTER, &["{tp: 8, ep: 8, cpu-power: true, conc-list: [64, 96], srt-recipe: 8k1k.yaml}"]);
}

#[test]
fn a_selector_that_follows_conc_gives_each_point_a_row() {
    let sandbox = built(r#"inferencex.srt-recipe = "a.yaml:override_c\(conc)"; name = "job_c\(conc)""#, "2");
    assert_has(
        &sandbox,
        &format!("{SINGLE}/a.yaml"),
        &["  name: job\n", "\noverride_c4: {}\n", "\noverride_c16: {}\n"],
    );
    assert_has(&sandbox, MASTER, &["conc-list: [8], srt-recipe: a.yaml:override_c8"]);

    let sandbox = built(r#"inferencex.srt-recipe = "a.yaml:override_c\(conc)""#, "2");
    assert_eq!(sandbox.read(MASTER).matches("srt-recipe:").count(), 3);
}

#[test]
fn srt_variant_names_a_variant_that_the_row_does_not() {
    let body = r#"inferencex { srt-recipe = "a.yaml"; srt-variant = "override_all" }"#;
    let text = built(body, "2").read(&format!("{SINGLE}/a.yaml"));
    assert!(text.ends_with("\noverride_all: {}\n") && !text.contains("CONC"), "{text}");
    let text = built(&body.replace("override_all", "none"), "2").read(&format!("{SINGLE}/a.yaml"));
    assert!(text.contains("\nname: single\n") && !text.contains("base:"), "{text}");
}

#[test]
fn variants_of_any_shape_share_a_file() {
    let body = format!(
        r#"{SPLIT}
        band plain {{ inferencex.srt-recipe = "v.yaml:base"; flags.stream-interval = 5; env.A = 1 }}
        band other {{ inferencex.srt-recipe = "v.yaml:override_other"; env.A = 2 }}
        band first {{ inferencex.srt-recipe = "v.yaml:zip_override_z[0]"; flags.stream-interval = 5; env.A = 1; env.B = 1 }}
        band third {{ inferencex.srt-recipe = "v.yaml:zip_override_z[2]"; flags.stream-interval = 7; env.A = 1 }}"#
    );
    let parts = ["stream-interval: null", "name: [single-first, single-first, single-third]", "interval: [5, 5, 7]"];
    assert_has(&built(&body, "2"), &format!("{MULTI}/v.yaml"), &parts);
}

#[test]
fn an_accuracy_recipe_is_the_job_with_eval_true() {
    let body = format!(
        r#"{SPLIT}
        inferencex {{ srt-recipe = "v.yaml:override_run"; eval-srt-recipe = "v.yaml:override_eval" }}
        when eval {{ env.CAREFUL = 1 }}"#
    );
    let sandbox = built(&body, "2");
    let text = sandbox.read(&format!("{MULTI}/v.yaml"));
    let (before, run) = text.split_once("override_run:").unwrap();
    assert!(before.split_once("override_eval:").unwrap().1.contains("CAREFUL") && !run.contains("CAREFUL"), "{text}");
    assert!(!text.contains("context-length"), "{text}");
    assert_has(&sandbox, MASTER, &["eval-srt-recipe: ", "v.yaml:override_eval"]);
}

#[test]
fn config_file_takes_a_selector() {
    let body = format!(
        r#"{SPLIT}
        inferencex.eval-config-file = "recipes/eval-\(band).yaml"
        band a {{ inferencex.config-file = "recipes/v.yaml:zip_override_z[0]" }}
        band b {{ inferencex.config-file = "recipes/v.yaml:zip_override_z[1]"; conc = 32 }}"#
    );
    let (sandbox, folder) = (built(&body, "1"), "build/inferencex/benchmarks/multi_node/srt-slurm-recipes");
    assert_eq!(sandbox.files(folder), ["eval-a.yaml", "eval-b.yaml", "v.yaml"]);
    assert_has(&sandbox, &format!("{folder}/v.yaml"), &["name: [single-a, single-b]"]);
    assert_has(
        &sandbox,
        MASTER,
        &["CONFIG_FILE=recipes/v.yaml:zip_override_z[1]", "EVAL_CONFIG_FILE=recipes/eval-a.yaml"],
    );
}

#[test]
fn stated_labels_replace_the_derived_ones() {
    let body = r#"topology = agg(2); workload = agentic
        inferencex { runner = "cluster:b200"; disagg = true; kv-p2p-transfer = "nixl"; kv-offloading = null }
        inferencex { prefill.ep = 4; decode { tp = 1; additional-settings = ["DECODE_NODES=0"] } }"#;
    let (sandbox, run) = build(body, "1");
    run.exits(0);
    let decode = "num-worker: 0\n          tp: 1\n          ep: 1\n";
    assert_has(&sandbox, MASTER, &["disagg: true", "ep: 4", decode, "- DECODE_NODES=0"]);
    assert!(!sandbox.read(MASTER).contains("kv-offloading"));
    sandbox.run(&["check", "build/inferencex"]).says("the master has `ep: 4`");
}

#[test]
fn a_row_may_own_the_counts() {
    let sandbox = built(r#"topology = agg(2); inferencex { worker-counts = "row"; srt-recipe = "a.yaml" }"#, "2");
    let (master, text) = (sandbox.read(MASTER), sandbox.read(&format!("{MULTI}/a.yaml")));
    assert!(
        master.contains("num-worker: 2\n          gpus-per-worker: 8\n") && !master.contains("num-nodes"),
        "{master}"
    );
    assert!(text.contains("nodes: 2") && !text.contains("workers:") && !text.contains("gpus:"), "{text}");
}

#[test]
fn a_place_that_cannot_hold_its_jobs_is_an_error() {
    let cases = [
        (r#"inferencex.srt-recipe = "a.yaml:override_*""#, "does not name one variant"),
        (r#"inferencex.srt-recipe = "a.yaml:zip_override_a[99999999999]""#, "does not name one variant"),
        (r#"inferencex { srt-recipe = "a.yaml"; srt-variant = "low" }"#, "does not name one variant"),
        (r#"inferencex.srt-recipe = "../a.yaml""#, "is no YAML file below"),
        (r#"inferencex.srt-recipe = "a.sh""#, "is no YAML file below"),
        (r#"inferencex.srt-recipe = "a.yaml:base"; name = "a"; batch = conc"#, "`roles.agg.args.max-running-requests`"),
        (r#"inferencex.srt-recipe = "a.yaml"; band a {}; band b { memory = 0.8 }"#, "concurrency 4 matches 2 variants"),
        (
            r#"inferencex.srt-recipe = "a.yaml"; band a {}; band b { conc = 64; inferencex.srt-variant = "none" }"#,
            "both a plain recipe and an override file",
        ),
        (r#"inferencex.srt-recipe = "a.yaml:zip_override_a[0]"; flags.stream-interval = null"#, "cannot hold this job"),
    ];
    for (body, message) in cases {
        let (sandbox, run) = build(body, "2");
        run.exits(1).says(message);
        assert!(!sandbox.path("build").exists());
    }
}
