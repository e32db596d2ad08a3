//! Launch scripts, run by bash against stand-ins for the engines and srtctl.
#![cfg(unix)]

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Run, Sandbox, available};

/// Prints its arguments and then each variable named `T_*`, all ended by NUL.
const RECORDER: &str = r#"printf '%s\0' "$@"; for name in ${!T_@}; do printf 'env:%s\0%s\0' "$name" "${!name}"; done"#;

fn built(source: &str) -> Sandbox {
    let sandbox = Sandbox::with_source(source);
    sandbox.run(&["build", "a.recipe"]).exits(0);
    sandbox.write_program("bin/python3", RECORDER);
    sandbox.write_program("bin/vllm", RECORDER);
    sandbox.write_program("bin/srtctl", r#"echo "$1 $2 CONC_LIST=$CONC_LIST"; printf '%s' "$(<"$3")""#);
    sandbox.write_program("bin/mpirun", r#"printf '%s' "$(<"${*: -1}")""#);
    sandbox
}

/// Runs a script with nothing but the stand-ins on its PATH.
fn launch(sandbox: &Sandbox, script: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = sandbox.command("/bin/bash");
    command
        .arg(format!("build/launch/{script}.sh"))
        .env_clear()
        .env("PATH", sandbox.path("bin"))
        .env("TMPDIR", sandbox.path(""));
    Run::of(command.envs(variables.iter().copied()))
}

/// The options and variables that the recorder saw, without the model and the address.
fn started(run: &Run) -> BTreeMap<String, Vec<String>> {
    let mut seen = BTreeMap::<String, Vec<String>>::new();
    let mut key = String::new();
    for word in run.stdout.split_terminator('\0') {
        if word.starts_with("--") || word.starts_with("env:") {
            key = word.trim_start_matches("--").into();
            seen.insert(key.clone(), Vec::new());
        } else if let Some(values) = seen.get_mut(&key) {
            values.push(word.into());
        }
    }
    seen.retain(|key, _| !["model-path", "served-model-name", "host", "port"].contains(&key.as_str()));
    seen
}

/// The same, as a document states them.
fn stated(document: &Value) -> BTreeMap<String, Vec<String>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let words = |value: &Value| match value {
        Value::Bool(true) => Vec::new(),
        Value::Array(items) => items.iter().map(text).collect(),
        other => vec![text(other)],
    };
    let section = |name: &str| document["roles"]["agg"][name].as_object().cloned().unwrap_or_default();
    let flags = section("args").into_iter().map(|(key, value)| (key, words(&value)));
    flags.chain(section("env").into_iter().map(|(key, value)| (format!("env:{key}"), words(&value)))).collect()
}

fn integer(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut operand = || integer(&mut random.fork(), depth - 1);
    if depth == 0 {
        return if random.bool() { "conc".into() } else { random.i32(-5..40).to_string() };
    }
    let (left, right) = (operand(), operand());
    match random.u8(..10) {
        0 => format!("min({left}, {right})"),
        1 => format!("max({left}, {right})"),
        2 => format!("round-up({left}, {})", random.u8(1..20)),
        3 => format!("(if {} then {left} else {right})", condition(random, depth - 1)),
        4 => format!("({left} / max(1, {right}))"),
        5 => format!("({left} % {})", random.u8(1..20)),
        other => format!("({left} {} {right})", ["+", "-", "*", "-"][other as usize - 6]),
    }
}

fn condition(random: &mut fastrand::Rng, depth: u32) -> String {
    let relation = random.choice(["<", "<=", ">", ">=", "==", "!="]).unwrap();
    match random.u8(..5) {
        0 => format!("conc in [{}, {}]", random.u8(1..40), random.u8(1..40)),
        _ => format!("{} {relation} {}", integer(random, depth), integer(random, 0)),
    }
}

#[test]
fn a_script_starts_what_the_compiler_evaluates_at_any_conc_that_it_accepts() {
    const HIGHEST: usize = 36;
    let mut source =
        String::from("profile free : base { allow engine-flag, \"made up\"; allow unused-assignment, \"random\" }\n");
    let mut twins = String::from("import \"a.recipe\"\n");
    for seed in 0..16 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let [a, b, c, d] = [3, 2, 2, 1].map(|depth| integer(random, depth));
        let (when, text) = (condition(random, 1), integer(random, 1));
        source += &format!(
            "recipe r{seed} : free {{\n  conc = [2, {HIGHEST}]\n  let x = {a}\n  flags.made-up-number = x\n  env.T_NUMBER = x - {b}\n  \
             flags.made-up-json {{ n = {c}; list = [1, {d}] }}\n  flags.made-up-list = [{d}, 2]\n  \
             when {when} {{ flags.made-up-switch = true }} else {{ env.T_TEXT = \"at \\({text} / 8)\" }}\n}}\n"
        );
        twins += &format!("for n in range(2, {HIGHEST}) {{ recipe \"r{seed}-\\(n)\" : r{seed} {{ conc = n }} }}\n");
    }
    let sandbox = built(&source);
    sandbox.write("twins.recipe", twins);
    let Some(documents) = sandbox.documents(&["twins.recipe"]) else { return };
    for (at, document) in documents.iter().enumerate() {
        let (seed, conc) = (at / (HIGHEST - 1), at % (HIGHEST - 1) + 2);
        let run = launch(&sandbox, &format!("r{seed}"), &[("CONC", &conc.to_string())]).exits(0);
        assert_eq!(started(&run), stated(document), "r{seed} at CONC={conc}");
    }
    assert_eq!(documents.len(), 16 * (HIGHEST - 1));
    shellcheck(&sandbox);
}

fn shellcheck(sandbox: &Sandbox) {
    if available("shellcheck", &["--version"]) {
        Run::of(
            sandbox.command("shellcheck").current_dir(sandbox.path("build/launch")).args(sandbox.files("build/launch")),
        )
        .exits(0);
    }
}

#[test]
fn awkward_text_arrives_unchanged_through_bash_and_pyyaml() {
    let texts = [
        "two words",
        "it's",
        "say \"hi\"",
        "$(touch pwned)",
        "`touch pwned`",
        "$HOME",
        "line\nbreak\n",
        "中文 😀",
        "back\\slash\\",
        "",
        " ",
        "*",
        "~",
        "a,b",
        "on",
        "1e5",
        "4:00:00",
        "# no comment",
        "; exit 1",
        "tab\there",
        "‘curly’",
        "!!",
        "'",
        "'\\''",
    ];
    let literal = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\t', "\\t"))
    };
    let lines: String = texts
        .iter()
        .enumerate()
        .map(|(at, text)| format!("  flags.made-up-{at} = {0}; env.T_{at} = {0}\n", literal(text)))
        .collect();
    let sandbox = built(&format!(
        "recipe r : base {{\n  allow engine-flag, \"made up\"\n  conc = [1, 2]\n{lines}  band \"it's $(b)\" {{}}\n  skip conc == 2, \"$(touch pwned)\"\n}}"
    ));
    let expected: BTreeMap<_, _> = texts
        .iter()
        .enumerate()
        .flat_map(|(at, text)| {
            [format!("made-up-{at}"), format!("env:T_{at}")].map(|key| (key, vec![text.to_string()]))
        })
        .collect();
    assert_eq!(started(&launch(&sandbox, "r", &[("CONC", "1"), ("BAND", "it's $(b)")]).exits(0)), expected);
    launch(&sandbox, "r", &[("CONC", "2")]).exits(2).says("$(touch pwned)");
    launch(&sandbox, "r", &[("CONC", "a[$(>pwned)]")]).exits(2).says("whole number");
    assert!(!sandbox.path("pwned").exists());
    shellcheck(&sandbox);
    if let Some(documents) = sandbox.documents(&[]) {
        assert_eq!(stated(&documents[0]), expected);
    }
}

#[test]
fn it_takes_exactly_one_band_or_refuses() {
    let sandbox = built(
        "recipe r : base {\n  workload = 8k1k; skip conc == 3, \"it hangs\"\n  band low { conc = [1, 8]; parallel = tp(4) }\n  band high { conc = [8, 16]; parallel = tp(8) }\n}",
    );
    let size = |variables: &[(&str, &str)]| {
        started(&launch(&sandbox, "r", variables).exits(0))["tensor-parallel-size"][0].clone()
    };
    assert_eq!([size(&[("CONC", "7")]), size(&[("CONC", "9")])], ["4", "8"]);
    assert_eq!([size(&[("CONC", "8"), ("BAND", "high")]), size(&[("CONC", "8"), ("TP", "4")])], ["8", "4"]);
    launch(&sandbox, "r", &[("CONC", "8")]).exits(2).says("2 bands take");
    launch(&sandbox, "r", &[("CONC", "17")]).exits(2).says("CONC 8..16  BAND=high");
    launch(&sandbox, "r", &[("CONC", "3")]).exits(2).says("it hangs");
    launch(&sandbox, "r", &[("CONC", "2"), ("TP", "8")]).exits(2);
    launch(&sandbox, "r", &[("CONC", "2"), ("ISL", "1024")]).exits(2).says("ISL=8192");
    launch(&sandbox, "r", &[]).exits(2).says("set CONC");
    let dry = launch(&sandbox, "r", &[("CONC", "2"), ("DRY_RUN", "1"), ("MODEL_PATH", "/my weights"), ("PORT", "9")])
        .exits(0);
    assert!(
        dry.stdout.starts_with("python3 -m sglang.launch_server --model-path /my\\ weights")
            && dry.stdout.contains("--port 9")
    );
}

#[test]
fn unlisted_values_are_refused_where_they_cannot_be_trusted() {
    let sandbox = built(
        "recipe failing : base { conc = [2, 64]; batch = conc; when conc > 8 and conc < 32 { memory = 1.5 } }\n\
         recipe jagged : base { conc = [1, 100]; env.T_LABEL = \"c\\(conc)\" }",
    );
    launch(&sandbox, "failing", &[("CONC", "8")]).exits(0);
    launch(&sandbox, "failing", &[("CONC", "20")]).exits(2).says("only the listed points");
    launch(&sandbox, "jagged", &[("CONC", "100")]).exits(0).says("c100");
    launch(&sandbox, "jagged", &[("CONC", "50")]).exits(2);
}

#[test]
fn host_memory_comes_from_the_master_row() {
    let sandbox = built(
        "recipe r : base {\n  hardware.dram-mib = 1000000; workload = agentic; conc = 1; parallel = tp(4)\n  \
         inferencex { runner = \"cluster:h200\"; model-prefix = \"tiny\"; dram-utilization = 0.5; kv-offload-backend.name = \"hicache\" }\n  \
         env.T_SHARE = dram / parallel.tp\n  require dram >= 100, \"too little\"\n}",
    );
    let share = |gigabytes| launch(&sandbox, "r", &[("CONC", "1"), ("TOTAL_CPU_DRAM_GB", gigabytes)]);
    assert_eq!(started(&share("").exits(0))["env:T_SHARE"], ["65"]);
    assert_eq!(started(&share("400").exits(0))["env:T_SHARE"], ["100"]);
    share("99").exits(2).says("262 GB");
}

#[test]
fn setup_lines_run_in_order_before_the_server_and_not_in_a_dry_run() {
    let sandbox = built(
        "recipe r : base { env.T_A = 1; setup { one = 'export T_B=$T_A'; two = 'export T_B=${T_B}2; echo ran >log' } }",
    );
    launch(&sandbox, "r", &[("DRY_RUN", "1")]).exits(0).says("env T_A=1 python3");
    assert!(!sandbox.path("log").exists());
    assert_eq!(started(&launch(&sandbox, "r", &[]).exits(0))["env:T_B"], ["12"]);
}

#[test]
fn doubled_braces_in_a_variable_become_single_as_they_do_under_srtctl() {
    let sandbox = built(r#"recipe r : base { env.T_JSON = '{{"a": 1}}' }"#);
    assert_eq!(started(&launch(&sandbox, "r", &[]).exits(0))["env:T_JSON"], [r#"{"a": 1}"#]);
}

#[test]
fn the_srt_slurm_version_splits_a_band_only_where_it_decides_a_variable() {
    let recipe =
        |more: &str| format!(r#"recipe r : base {{ conc = [8, 64]; when conc > 16 {{ srt-version = "1" }}; {more} }}"#);
    let sandbox = built(&recipe(r#"srt.environment.T_A = "shared""#));
    assert!(sandbox.read("build/launch/r.sh").contains("offer 1 8 64\n"));

    let sandbox = built(&recipe(r#"srt.environment.T_A = "shared"; srt.backend.mooncake_kv_store.env.T_A = "store""#));
    for (conc, winner) in [("16", "shared"), ("17", "store")] {
        assert_eq!(started(&launch(&sandbox, "r", &[("CONC", conc)]).exits(0))["env:T_A"], [winner]);
    }
}

#[test]
fn a_config_file_gets_its_formulas_computed() {
    let sandbox = built(
        "recipe r : base { engine = trtllm; image = \"trt\"; conc = [1, 64]; flags.cuda_graph_config.max_batch_size = conc * 2 }",
    );
    assert_eq!(launch(&sandbox, "r", &[("CONC", "21")]).exits(0).stdout, "cuda_graph_config:\n  max_batch_size: 42");
}

#[test]
fn a_multi_node_script_hands_srtctl_the_requested_conc_alone() {
    let sandbox = built(
        "recipe r : base { workload = 1k1k; band big { topology = 1p2d; conc = [16, 32, 64] }; band small { conc = 1..4 } }",
    );
    let run = launch(&sandbox, "r", &[("CONC", "32")]).exits(0);
    let narrowed =
        sandbox.read("build/srt-slurm/r-big.yaml").replace("\"16x32x64\"", "\"32\"").replace("16x32x64", "\"32\"");
    assert_eq!(format!("{}\n", run.stdout), format!("apply -f CONC_LIST=32\n{narrowed}"));
    launch(&sandbox, "r", &[("CONC", "20")]).exits(2);
    launch(&sandbox, "r", &[("CONC", "32"), ("DECODE_NUM_WORKERS", "3")]).exits(2);
    launch(&sandbox, "r", &[("CONC", "3"), ("recipe", "stray")]).exits(0).says("sglang.launch_server");
    shellcheck(&sandbox);
}

#[test]
fn a_band_without_conc_keeps_the_list_that_its_file_has() {
    let sandbox = built(
        "recipe r : base { topology = 1p1d; workload = 1k1k; srt.benchmark.concurrencies = \"4x8\" }\n\
         recipe mixed : r { band any {}; band listed { conc = 2 } }",
    );
    for script in ["r", "mixed"] {
        launch(&sandbox, script, &[]).exits(0).says("CONC_LIST=\n").says("4x8");
        launch(&sandbox, script, &[("CONC", "8")]).exits(0).says("CONC_LIST=8\n").says("concurrencies: \"8\"");
    }
    shellcheck(&sandbox);
}

#[test]
fn bands_that_share_a_config_file_keep_their_own_host_memory() {
    let sandbox = built(
        "recipe r : base {\n  engine = trtllm; image = \"trt\"; hardware.dram-mib = 1000000; workload = agentic; conc = 1\n  \
         inferencex { runner = \"cluster:h200\"; model-prefix = \"tiny\"; dram-utilization = 0.5; kv-offload-backend.name = \"native\" }\n  \
         flags.kv_cache_config.host_cache_size = dram * 1000\n  band a { parallel = tp(4) }; band b { parallel = tp(8) }\n}",
    );
    launch(&sandbox, "r", &[("CONC", "1"), ("TP", "4")]).exits(0).says("host_cache_size: 262000");
    launch(&sandbox, "r", &[("CONC", "1"), ("TP", "8")]).exits(0).says("host_cache_size: 524000");
}

#[test]
fn a_wide_band_is_split_exactly_where_a_test_changes() {
    let sandbox = built(
        "recipe r : base {\n  conc = [1, 1048576]\n  env.T_A = conc * 3 / 7 > 30000; env.T_B = conc % 400000 == 77\n  \
         env.T_C = max(5, 900000 - conc) == 5; env.T_D = 1000000 / conc >= 3\n}",
    );
    for conc in [76_i64, 77, 78, 70_002, 70_003, 333_333, 333_334, 400_077, 800_076, 800_077, 899_994, 899_995] {
        let seen = started(&launch(&sandbox, "r", &[("CONC", &conc.to_string())]).exits(0));
        let expected = [conc * 3 / 7 > 30_000, conc % 400_000 == 77, conc >= 899_995, 1_000_000 / conc >= 3];
        assert_eq!(seen.into_values().flatten().collect::<Vec<_>>(), expected.map(|it| it.to_string()), "{conc}");
    }
}
