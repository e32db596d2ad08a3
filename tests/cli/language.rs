//! What source means: merging, roles, typed settings, expressions and names.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Each case is the body of a recipe on `base`, a place in its one document, and the value there.
fn assert_values(prelude: &str, cases: &[(&str, &str, Value)]) {
    let recipes: String =
        cases.iter().enumerate().map(|(at, (body, ..))| format!("recipe r{at} : base {{\n{body}\n}}\n")).collect();
    let Some(documents) = Sandbox::with_source(&format!("{prelude}\n{recipes}")).documents(&[]) else { return };
    assert_eq!(documents.len(), cases.len());
    for (document, (body, pointer, expected)) in documents.iter().zip(cases) {
        assert_eq!(document.pointer(pointer).unwrap_or(&json!("(absent)")), expected, "{body}");
    }
}

const ARGS: &str = "/roles/agg/args";

#[test]
fn expressions() {
    let cases = [
        ("1 + 2 * 3 - -4", "11"),
        ("-7 / 2", "-3"),
        ("-7 % 3", "-1"),
        ("0.1 + 0.2", "0.3"),
        ("0.90", "0.90"),
        ("0.85 - 1", "-0.15"),
        ("0.5 * 3", "1.5"),
        ("min(3, 1, 2) + max([4, 9])", "10"),
        ("max(1, 0.5)", "1"),
        ("round-up(65, 64) + round-up(-65, 64)", "64"),
        ("64..200", "[64,128,200]"),
        ("range(1, 10, step = 4) + range(3, 2)", "[1,5,9,10]"),
        ("[10, 20][1]", "20"),
        ("if 2 in [1, 2] and not false then \"y\" else 1 / 0", "y"),
        ("1 < 2 or 1 / 0 == 1", "true"),
        ("\"\\(fp8)-\\(h200)-\\(1p3d)-\\(8k1k)-\\(fixed(1000, 10))\"", "fp8-h200-1p3d-8k1k-1000_10"),
        ("\"\\({ a = 1, b.c = \"x\" })\"", r#"{"a":1,"b":{"c":"x"}}"#),
        ("'raw \\(x)\\n'", "raw \\(x)\\n"),
        ("hardware.gpus-per-node * 2", "16"),
        ("qwen3.5-397b.native-mtp-layers", "1"),
        ("engine == sglang and topology == \"agg\" and band == \"\"", "true"),
        ("has(batch) or has(isl) or has(nothing)", "false"),
        ("table[1][\"shape\"]", "2p1d"),
    ];
    let bodies: Vec<String> =
        cases.iter().map(|(source, _)| format!("allow env-placeholder, \"JSON\"; env.X = {source}")).collect();
    let cases: Vec<_> =
        bodies.iter().zip(cases).map(|(body, (_, text))| (body.as_str(), "/roles/agg/env/X", json!(text))).collect();
    assert_values("let table = [{ shape = 1p1d }, { shape = later }]\nlet later = 2p1d", &cases);
}

#[test]
fn a_flag_is_one_slot_however_it_is_spelt() {
    assert_values(
        "",
        &[
            ("batch = 8; flags.max_running_requests = super * 2", ARGS, json!({"max_running_requests": 16})),
            ("flags.max-running-requests = 8; batch = super + 1", ARGS, json!({"max-running-requests": 9})),
            ("parallel = tp(8); flags.tp-size = 4", ARGS, json!({"tp-size": 4})),
            ("parallel = tp(8); flags.tp-size = 4", "/roles/agg/gpus", json!(4)),
            ("flags.dp-size = 2; flags.ep-size = 2; parallel = tp(2)", ARGS, json!({"tensor-parallel-size": 2})),
            ("flags.tp-size = 4; env.X = parallel.tp", "/roles/agg/env/X", json!("4")),
            ("speculative = mtp(2); speculative = none; batch = 8", ARGS, json!({"max-running-requests": 8})),
            ("flags.page-size = 1; batch = 8; unset flags; context = 9", ARGS, json!({"context-length": 9})),
        ],
    );
}

#[test]
fn vllm_negates_switches_and_takes_json() {
    let on_vllm = |body: &str| format!("engine = vllm; image = \"vllm/vllm-openai:v0.27.1\"\n{body}");
    let bodies = [
        "flags.enable-prefix-caching = false",
        "flags.no-enable-prefix-caching = true; flags.enable_prefix_caching = not super",
        "parallel = dep(4)",
        "speculative = mtp(2); flags.speculative-config.num_speculative_tokens = super + 1",
        "flags.compilation-config = '{\"mode\": 3}'; flags.compilation-config.cudagraph_mode = \"NONE\"",
    ]
    .map(on_vllm);
    let expected = [
        json!({"no-enable-prefix-caching": true}),
        json!({"enable_prefix_caching": true}),
        json!({"tensor-parallel-size": 1, "data-parallel-size": 4, "enable-expert-parallel": true}),
        json!({"speculative-config": r#"{"method":"mtp","num_speculative_tokens":3}"#}),
        json!({"compilation-config": r#"{"mode":3,"cudagraph_mode":"NONE"}"#}),
    ];
    assert_values(
        "",
        &bodies.iter().zip(expected).map(|(body, value)| (body.as_str(), ARGS, value)).collect::<Vec<_>>(),
    );
}

#[test]
fn maps_merge_by_key_and_anything_else_replaces() {
    let on_trtllm = |body: &str| format!("engine = trtllm; image = \"trt\"\n{body}");
    let cases = [
        (
            "flags.cuda_graph_config = { enable_padding = true }\nflags.cuda_graph_config { max_batch_size = 4 }",
            json!({"enable_padding": true, "max_batch_size": 4}),
        ),
        ("flags.cuda_graph_config.enable_padding = true; flags.cuda_graph_config = null", json!(null)),
        ("flags.cuda_graph_config = null; flags.cuda_graph_config.max_batch_size = 4", json!({"max_batch_size": 4})),
        (
            "flags.cuda_graph_config.max_batch_size = 4; flags.cuda_graph_config = padded",
            json!({"enable_padding": true}),
        ),
        ("flags.cuda_graph_config = padded; unset flags.cuda_graph_config.enable_padding", json!("(absent)")),
        ("flags.cuda_graph_config = {}", json!({})),
        (
            "flags.cuda_graph_config { max_batch_size = 2; batch_sizes = [flags.cuda_graph_config.max_batch_size] }",
            json!({"max_batch_size": 2, "batch_sizes": [2]}),
        ),
    ];
    let bodies: Vec<String> = cases.iter().map(|(body, _)| on_trtllm(body)).collect();
    let cases: Vec<_> = bodies
        .iter()
        .zip(cases)
        .map(|(body, (_, value))| (body.as_str(), "/roles/agg/args/cuda_graph_config", value))
        .collect();
    assert_values("let padded = { enable_padding = true }", &cases);
}

#[test]
fn roles_and_nodes() {
    let counts = |nodes: Value, workers: i64, gpus: i64| json!({"nodes": nodes, "workers": workers, "gpus": gpus});
    assert_values(
        "",
        &[
            ("topology = 1p3d; decode.batch = 8; batch = 4", "/roles/decode/args/max-running-requests", json!(4)),
            ("topology = 1p1d; batch = 4; decode.batch = super * 2; env.X = batch", "/roles/decode/env/X", json!("8")),
            ("topology = 1p1d; decode.batch = 8; name = \"b\\(decode.batch)\"", "/name", json!("b8")),
            (
                "topology = 1p1d; batch = 4; speculative = mtp(2)",
                "/roles/prefill/args/speculative-algorithm",
                json!("(absent)"),
            ),
            (
                "topology = 1p1d; batch = 4; prefill.speculative = mtp(2)",
                "/roles/prefill/args/speculative-algorithm",
                json!("EAGLE"),
            ),
            ("topology = agg(5); gpus = 3", "/roles/agg", counts(json!(3), 5, 3)),
            ("topology = agg(2); gpus = 16", "/roles/agg", counts(json!(4), 2, 16)),
            ("topology = agg(2); srt.resources.spread_workers = true", "/roles/agg", counts(json!(2), 2, 1)),
            ("topology = 2p3d; gpus = 2; decode.nodes = colocate", "/roles/prefill", counts(json!(2), 2, 2)),
            ("topology = 2p3d; gpus = 2; decode.nodes = colocate", "/roles/decode", counts(json!("colocate"), 3, 2)),
        ],
    );
}

#[test]
fn implied_fields_lie_under_the_srt_block() {
    assert_values(
        "hardware site : gb300 { reserved-ports = [9401] }",
        &[
            ("", "/model/path", json!("hf:example/tiny")),
            ("model.path = \"/weights\"", "/model/path", json!("/weights")),
            ("hardware = site", "/resources", json!({"gpu_type": "gb300", "gpus_per_node": 4})),
            ("srt.model.container = \"alias\"", "/model/container", json!("alias")),
            (
                "workload = 1k8k; conc = [4, 2]",
                "/benchmark",
                json!({"type": "sa-bench", "isl": 1024, "osl": 8192, "concurrencies": "4x2"}),
            ),
            ("workload = 1k1k; conc = 4; unset srt.benchmark", "/benchmark", json!("(absent)")),
            ("workload = agentic; conc = 4; client.env.A = 1", "/benchmark/env/A", json!("1")),
            ("workload = agentic; conc = 4", "/benchmark/concurrencies", json!("(absent)")),
            (
                "srt.dynamo.source.pypi = \"1.0.0\"; srt.dynamo.version = \"0.9.1\"",
                "/dynamo/source/pypi",
                json!("0.9.1"),
            ),
            ("srt-version = 1; srt.dynamo.source.pypi = \"1.0.0\"", "/dynamo/version", json!("1.0.0")),
        ],
    );
}

#[test]
fn layers_apply_once_each_in_order() {
    let source = r#"
profile root { env.ORDER = "root"; band b { env.ORDER = "\(super) root.b" } }
profile left : root { env.ORDER = "\(super) left" }
profile right : root { env.ORDER = "\(super) right"; variant v { env.ORDER = "\(super) right.v" } }
profile extra { env.ORDER = "\(super) extra" }
recipe r : left, right {
  model = tiny; hardware = h200; engine = sglang; image = "x"; topology = agg
  variant v : extra { band b { env.ORDER = "\(super) v.b" }; env.ORDER = "\(super) v" }
  band b { env.ORDER = "\(super) b" }
  env.ORDER = "\(super) r"
}"#;
    let Some(documents) = Sandbox::with_source(source).documents(&[]) else { return };
    let orders: Vec<&Value> = documents.iter().map(|document| &document["roles"]["agg"]["env"]["ORDER"]).collect();
    assert_eq!(orders, ["root left right r root.b b", "root left right r root.b b right.v extra v v.b"]);
}

#[test]
fn file_names_say_what_varies() {
    let sandbox = Sandbox::with_source(
        r#"
recipe plain : base { workload = 1k1k; conc = [1, 2]; require conc > 0, "reading it here does not count" }
recipe full : base {
  workload = [1k1k]; conc = [1, 2, 4]; batch = conc
  skip conc == 4, "no"
  band a {}
  band gone { skip true, "never" }
  variant v { unset band a; band b { conc = 1 } }
}
recipe named : base { file = "x/y"; variant v {}; variant w { file = "own" } }
"#,
    );
    sandbox.run(&["build"]).exits(0);
    let yaml = ["full-a-1k1k-c1", "full-a-1k1k-c2", "full-b-1k1k-c1-v", "own", "plain", "x/y-v", "x/y"];
    assert_eq!(sandbox.files("build/srt-slurm"), yaml.map(|stem| format!("{stem}.yaml")));
    assert_eq!(
        sandbox.files("build/launch"),
        ["full-v.sh", "full.sh", "named-v.sh", "named-w.sh", "named.sh", "plain.sh"]
    );
    assert!(sandbox.read("build/srt-slurm/x/y-v.yaml").contains("\nname: y-v\n"));
}

#[test]
fn an_import_gives_its_own_declarations_and_builds_nothing() {
    let sandbox = Sandbox::with_source("let size = 8\nrecipe not-built : base {}");
    sandbox.write("sub/b.recipe", "import \"../a.recipe\"\nrecipe b : not-built { batch = size }\n");
    sandbox.write("sub/c.recipe", "import \"b.recipe\"\nrecipe c : b { batch = size }\n");
    sandbox.run(&["build", "sub/b.recipe"]).exits(0);
    assert_eq!(sandbox.files("build/srt-slurm"), ["b.yaml"]);
    sandbox.run(&["build", "sub/c.recipe"]).exits(1).says("there is nothing named `size`");
}

#[test]
fn acceptance_is_pinned_for_the_final_draft_length() {
    let curve = "batch = 8; speculative = mtp(3, acceptance = [1.9, 2.7, 3.4])";
    assert_values(
        "",
        &[
            (curve, "/roles/agg/env/SGLANG_SIMULATE_ACC_LEN", json!("3.4")),
            (
                &format!("{curve}; flags {{ speculative-num-steps = 2; speculative-num-draft-tokens = 3 }}"),
                "/roles/agg/env/SGLANG_SIMULATE_ACC_LEN",
                json!("2.7"),
            ),
            (
                &format!("engine = trtllm; image = \"trt\"; {curve}"),
                "/roles/agg/env/TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS",
                json!("2.4"),
            ),
        ],
    );
}

#[test]
fn nodes_reads_the_number_that_is_written() {
    let read = "/roles/decode/env/N";
    assert_values(
        "",
        &[
            ("topology = 1p3d; parallel = tp(4); env.N = nodes", read, json!("2")),
            ("topology = 2p1d; parallel = tp(4); decode.nodes = colocate; env.N = prefill.nodes", read, json!("2")),
            ("topology = 3p1d; parallel = tp(8); decode.nodes = prefill.nodes; env.N = nodes", read, json!("3")),
            ("topology = 1p1d; env.N = has(agg.nodes)", read, json!("false")),
        ],
    );
}

#[test]
fn a_field_of_a_model_can_be_unset() {
    assert_values(
        "model staged { repo = \"a/b\"; path = \"staged\"; precision = fp8 }",
        &[
            ("model = staged; unset model.path", "/model/path", json!("hf:a/b")),
            ("model = staged; when false { unset model.path }", "/model/path", json!("staged")),
            ("file = \"sub/x.yaml\"", "/name", json!("x")),
        ],
    );
}

#[test]
fn a_field_of_srt_is_read_in_either_spelling() {
    assert_values(
        "",
        &[
            (
                "srt.dynamo.hash = \"abc\"; srt.dynamo.source.rev = \"\\(super)def\"",
                "/dynamo/source/rev",
                json!("abcdef"),
            ),
            ("srt.dynamo.hash = \"abc\"; env.A = srt.dynamo.source.rev", "/roles/agg/env/A", json!("abc")),
        ],
    );
}

#[test]
fn an_allowed_field_of_the_other_schema_is_written_as_it_stands() {
    let field = "srt-version = 1; srt.host_setup.commands = [\"sync\"]";
    let findings = Sandbox::with_source(&format!("recipe r : base {{ {field} }}")).findings(&[]);
    assert_eq!(findings.iter().map(|finding| &finding["rule"]).collect::<Vec<_>>(), ["unsupported-field"]);
    let allowed = format!("{field}; allow unsupported-field, \"our fork has it\"");
    assert_values("", &[(&allowed, "/host_setup/commands", json!(["sync"]))]);
}
