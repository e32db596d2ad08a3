//! The turns of a loop share what they have in common, and each must still come out as it would alone.

use serde_json::Value;

use crate::support::{RECIPEC, Run, Sandbox};

const TURNS: usize = 12;

/// Statements in which `@` stands for the loop's variable. Each makes a job depend on it in another way.
const STATEMENTS: &[&str] = &[
    "batch = 8 * (1 + @ % 3)",
    "decode.batch = conc * (1 + @ % 2)",
    "when conc > 4 * @ { batch = 256 }",
    "flags.max-prefill-tokens = 1024 * decode.parallel.tp",
    "parallel = tp(if @ % 2 == 0 then 4 else 8)",
    "decode.parallel = if @ % 3 == 0 then dep(8) else tep(8)",
    "when @ % 2 == 1 { speculative = mtp(2) }",
    "speculative = if @ % 4 == 0 then none else mtp(1 + @ % 3)",
    "speculative = mtp(3, acceptance = [2.5, 2.50][@ % 2])",
    "memory = [0.8, 0.80, 0.9][@ % 3]",
    r#"engine = [sglang, vllm][@ / 2 % 2]; image = "local""#,
    r#"engine-version = ["0.5.8", "1.0.1"][@ % 2]"#,
    r#"image = "lmsysorg/sglang:v\(["0.5.8", "0.5.17", "1.0.1"][@ % 3])""#,
    "flags.enable-prefix-caching = @ % 2 == 0",
    r#"env.TURN = "\(@ % 2)-\(topology)""#,
    "when @ % 3 == 1 { unset env }",
    "let size = 16 * (1 + @ % 2); decode { flags.stream-interval = size; let size = 3 }",
    "flags.stream-interval = 5; flags.stream-interval = super + @ % 2",
    "flags.limits = { a = @ % 2 }; when @ > 5 { flags.limits.b = [1, 2] }",
    r#"srt.frontend.type = ["dynamo", "sglang-router"][@ % 2]"#,
    r#"when @ % 4 == 2 { srt.environment.SGLANG_JIT_DEEPGEMM_FAST_WARMPU = "1" }"#,
    "flags.mem-fraction-statc = 0.8",
    "when @ == 7 { flags.page-size = 1 / 0 }",
    "topology = disagg(1 + @ % 2, 1); prefill.nodes = 2 + @ % 3",
    "gpus = 8; when @ % 2 == 0 { unset gpus }",
    "hardware = [h200, b200, gb200][@ % 3]",
    "hardware.gpus-per-node = [4, 8, 16][@ % 3]",
    r#"model.precision = [fp8, bf16][@ % 2]; model.path = "m\(@ % 3)""#,
    "workload = [1k1k, 8k1k, fixed(8129, 1024), agentic][@ % 4]",
    "when @ % 3 == 0 { topology = agg(1 + @ % 2) }",
    "when @ % 2 == 0 { unset conc }; workload = 1k1k",
    r#"when @ % 2 == 0 { name = "n\(@)" }"#,
    r#"when @ % 3 == 0 { srt.name = "same" }"#,
    r#"when @ % 3 == 1 { srt.benchmark.concurrencies = "2x4" }"#,
    "when @ % 3 == 2 { unset srt.benchmark.concurrencies }",
    r#"srt.backend.mooncake_kv_store.env.STORE = "\(@ % 2)""#,
    r#"srt.dynamo.wheel = ["1.2.0", "a.whl"][@ / 11]"#,
    "srt.resources.spread_workers = @ % 2 == 0; parallel = tp(2); topology = 2p2d",
    r#"srt-version = ["1", "2"][@ % 2]"#,
];

#[test]
fn each_turn_of_a_loop_comes_out_as_it_would_alone() {
    let mut random = fastrand::Rng::with_seed(7);
    let mixtures: Vec<_> = (0..40).map(|_| random.choose_multiple(STATEMENTS, 5)).collect();
    let mut built = 0;
    for statements in STATEMENTS.iter().map(|statement| vec![statement]).chain(mixtures) {
        let body: String = statements.iter().map(|statement| format!("{statement}\n")).collect();
        let recipe = |turn: &str| {
            format!("recipe \"r\\(@)\" : base {{\ntopology = 1p1d; conc = [8, 32]; env.A = 1\n{body}}}\n")
                .replace('@', turn)
        };
        let looped = Sandbox::with_source(&format!("for i in range(1, {TURNS}) {{ {} }}", recipe("i")));
        // Each is in a loop of its own, so that its values are computed in the same way.
        let alone = (1..=TURNS).map(|turn| format!("for i in [{turn}] {{ {} }}\n", recipe("i")));
        let alone = Sandbox::with_source(&alone.collect::<String>());

        let outputs = [&looped, &alone].map(|sandbox| sandbox.run(&["build", "--stdout", "--srt-slurm", "1"]));
        assert_eq!((outputs[0].code, &outputs[0].stdout), (outputs[1].code, &outputs[1].stdout), "{body}");
        assert_eq!(rules_found(&looped), rules_found(&alone), "{body}");
        built += usize::from(outputs[0].code == Some(0));
    }
    assert!(built > STATEMENTS.len(), "only {built} of the sources build");
}

/// An assignment that wins in only some turns is used in the loop, and unused in the other turns' own copies.
fn rules_found(sandbox: &Sandbox) -> std::collections::BTreeSet<String> {
    let findings = sandbox.findings(&["--srt-slurm", "1"]);
    let rule = |finding: &Value| finding["rule"].as_str().unwrap().to_owned();
    findings.iter().map(rule).filter(|rule| rule != "unused-assignment").collect()
}

#[test]
fn small_constants_count_for_no_job_whichever_comes_first() {
    let variables: String = (0..400).map(|at| format!("env.V{at} = \"{}\"\n", "x".repeat(150))).collect();
    let bands = r#"for i in range(1, 2500) { band "\(i)" {} }"#;
    let sandbox = Sandbox::with_source(&format!("recipe r : base {{\n{variables}{bands} }}"));
    Run::of(sandbox.command(RECIPEC).arg("check").env("RAYON_NUM_THREADS", "1")).exits(0).says("2500 jobs");
}
