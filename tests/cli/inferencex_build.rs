//! The `inferencex/` output, and `build --into`.

mod checkout;
mod fragments;
mod into;
mod named;
mod pins;
mod scripts;

use crate::support::{Run, Sandbox, repository};

const MASTER: &str = "build/inferencex/configs/nvidia-master.yaml";

/// A source with one recipe, `single`. The body's lines come last, so they win.
pub(crate) fn source(body: &str) -> String {
    format!(
        r#"model dsr1 : deepseek-r1 {{ repo = "deepseek-ai/DeepSeek-R1-0528"; precision = fp8 }}
profile usual {{
  model = dsr1; hardware = b200; engine = sglang; image = "lmsysorg/sglang:v0.5.12"
  topology = agg; parallel = tp(8); workload = 8k1k; conc = 4..16
  inferencex {{ runner = "b200"; model-prefix = "dsr1" }}
}}
recipe single : usual {{
{body}
}}
"#
    )
}

fn build(body: &str, version: &str) -> (Sandbox, Run) {
    let sandbox = Sandbox::with(&[("a.recipe", &source(body))]);
    let run = sandbox.run(&["build", "--srt-slurm", version]);
    (sandbox, run)
}

#[track_caller]
fn built(body: &str, version: &str) -> Sandbox {
    let (sandbox, run) = build(body, version);
    run.exits(0);
    sandbox.run(&["check", "--deny-warnings", "build/inferencex"]).exits(0).says("InferenceX key");
    sandbox
}

/// The project's own recipes, built into `build/`.
fn built_recipes(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["build", &repository("recipes"), "-o", "build", "--srt-slurm", version]).exits(0);
    sandbox
}

#[test]
fn rows_follow_the_effective_flags() {
    let sandbox = built(
        r#"batch = conc
        band small { conc = 1..8 }
        band wide { conc = [64, 96]; parallel = tp(8, dp-attention = true); flags.moe-a2a-backend = "deepep" }
        band raw { conc = 32; flags.ep-size = 8 }
        variant mtp { speculative = mtp(2); skip conc > 4, "too slow" }"#,
        "1",
    );
    let master = sandbox.read(MASTER);
    let expected = "      search-space:
      - {tp: 8, ep: 1, conc-start: 1, conc-end: 8}
      - {tp: 8, ep: 8, dp-attn: true, conc-list: [64, 96]}
      - {tp: 8, ep: 8, conc-list: [32]}

single-mtp:
";
    assert!(master.contains(expected), "{master}");
    assert!(master.ends_with("      - {tp: 8, ep: 1, spec-decoding: mtp, conc-start: 1, conc-end: 4}\n"), "{master}");
    let scripts = ["dsr1_fp8_b200_sglang.sh", "dsr1_fp8_b200_sglang_mtp.sh"];
    assert_eq!(sandbox.files("build/inferencex/benchmarks/single_node/fixed_seq_len"), scripts);
}

const SPLIT: &str = r#"topology = 1p2d
flags.disaggregation-transfer-backend = "nixl"
prefill.flags.disaggregation-mode = "prefill"
decode.flags.disaggregation-mode = "decode"
"#;

#[test]
fn a_multi_node_recipe_lies_where_config_file_looks() {
    let recipes = "build/inferencex/benchmarks/multi_node/srt-slurm-recipes";
    let sandbox = built(&format!("{SPLIT}file = \"sglang/dsr1/split\""), "1");
    assert_eq!(sandbox.files(recipes), ["sglang/dsr1/split.yaml"]);
    let master = sandbox.read(MASTER);
    for line in [
        "framework: dynamo-sglang",
        "disagg: true",
        "kv-p2p-transfer: nixl",
        "num-worker: 2",
        "CONFIG_FILE=recipes/sglang/dsr1/split.yaml",
    ] {
        assert!(master.contains(line), "{line}: {master}");
    }
    let sandbox = built(&format!("{SPLIT}inferencex.config-file = \"recipes/x/y.yaml\""), "1");
    assert_eq!(sandbox.files(recipes), ["x/y.yaml"]);
}

#[test]
fn a_setting_that_has_no_place_is_named() {
    let body = r#"setup.a = "true"; client { flags.dsv4 = true; setup.b = "true" }"#;
    let all = "files of `single` leave out `setup`, `client.setup`, `client.flags`";
    assert!(!build(body, "1").1.exits(0).stderr.contains("leave out"));
    build(&format!("{body}; topology = agg(2)"), "1").1.exits(0).says(&format!("1.x {all}\n"));
    build("srt.benchmark.num_prompts_mult = 20", "1").1.exits(0).says("leave out `srt.benchmark.num_prompts_mult`\n");
    build("srt.setup_script = \"a.sh\"", "1").1.exits(0).says("leave out `srt.setup_script`\n");
    assert!(!build("srt.environment.A = \"1\"", "1").1.exits(0).stderr.contains("leave out"));
    let (sandbox, run) = build(&format!("{body}; srt.benchmark.num_prompts_mult = 20"), "2");
    run.exits(0).says(&format!("2.x {all}, `srt.benchmark.num_prompts_mult`\n"));
    sandbox.run(&["check", "--deny-warnings", "a.recipe"]).exits(0);
}

#[test]
fn a_variant_adds_its_name_to_an_inherited_key() {
    let body = r#"inferencex.key = "named"
        variant mtp { speculative = mtp(2) }
        variant other { inferencex { key = "own"; model-prefix = "r1" } }"#;
    let master = built(body, "1").read(MASTER);
    let keys: Vec<&str> = master.lines().filter(|line| line.starts_with(char::is_alphabetic)).collect();
    assert_eq!(keys, ["named:", "named-mtp:", "own:"]);
}

#[test]
fn what_inferencex_could_not_run_is_refused() {
    let cases = [
        ("inferencex.runer = \"x\"", "1", "unknown-key"),
        ("inferencex.tp = 4", "1", "set `parallel` instead"),
        ("inferencex.dram-utilization = 2", "1", "wrong-type"),
        ("unset inferencex.runner", "1", "missing-key"),
        ("unset conc", "1", "error"),
        ("workload = agentic", "1", "starts with `cluster:`"),
        ("inferencex.model-prefix = \"a_b\"", "1", "holds `_`"),
        ("inferencex.model-prefix = \"../../x\"", "1", "output-path"),
        ("inferencex.model-prefix = \"../../x\"", "2", "output-path"),
        ("inferencex.script = \"../x.sh\"", "1", "output-path"),
        ("topology = agg(2); inferencex.config-file = \"../x.yaml\"", "1", "output-path"),
        ("topology = agg(2); file = \"a b\"", "1", "one `NAME=value`"),
        ("topology = agg(2); inferencex.multinode = false", "1", "only srt-slurm can start"),
        ("band a { conc = 4 }\nband b { conc = 8; image = \"lmsysorg/sglang:v0.5.11\" }", "1", "can have one `image`"),
        ("band a { conc = [4, 32] }\nband b { conc = 8; memory = 0.8 }", "1", "ambiguous-point"),
        ("variant twin { memory = 0.8 }", "1", "ambiguous-point"),
        ("parallel = tp(4, pp = 2)", "2", "variant-selection"),
    ];
    for (body, version, expected) in cases {
        let (sandbox, run) = build(body, version);
        run.exits(1).says(expected);
        assert_eq!(sandbox.files("build"), [""; 0], "{body}");
        sandbox.run(&["check", "--srt-slurm", version]).exits(1).says(expected);
    }
}

#[test]
fn allow_silences_the_findings_of_this_output() {
    let cases = [
        ("client.flags.use-chat-templat = true", "script-client"),
        ("workload = agentic", "master-entry"),
        ("variant twin { memory = 0.8 }", "ambiguous-point"),
    ];
    for (body, rule) in cases {
        build(body, "1").1.says(&format!("[{rule}]"));
        let run = build(&format!("{body}\nallow {rule}, \"known\""), "1").1.exits(0);
        assert!(!run.stderr.contains(rule), "{}", run.stderr);
    }
}

#[test]
fn the_projects_recipes_pass_the_tree_check_in_both_generations() {
    for (version, keys) in [("1", 9), ("2", 10)] {
        let sandbox = built_recipes(version);
        sandbox
            .run(&["check", "--deny-warnings", "build/inferencex"])
            .exits(0)
            .says(&format!("{keys} InferenceX keys"));
        // Named files are checked even though they are generated.
        let files = sandbox.files("build/inferencex/benchmarks").into_iter().filter(|file| file.ends_with(".yaml"));
        let recipes: Vec<String> = files.map(|file| format!("build/inferencex/benchmarks/{file}")).collect();
        assert_eq!(
            sandbox.findings(&recipes.iter().map(String::as_str).collect::<Vec<_>>()),
            [(); 0].map(|()| serde_json::Value::Null)
        );
    }
}
