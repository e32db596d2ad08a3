//! The turns of a loop share what they have in common, and each must still come out as it would alone.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{BASE, RECIPEC, Run, Sandbox};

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

/// Models of the catalog, whose sizes some rules need. They take one line.
const MODELS: &str = concat!(
    r#"model large : deepseek-r1 { repo = "example/large"; precision = fp8 }; "#,
    r#"model small : qwen3-32b { repo = "example/small"; precision = fp8 }"#,
);

/// The same recipes twice: as the turns of a loop, and written out with a number in place of each `@`.
struct Pair {
    body: String,
    looped: Sandbox,
    written_out: Sandbox,
}

/// A finding as it concerns one job. `line` is that in the loop, wherever the job was written out.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Finding {
    job: String,
    rule: String,
    severity: String,
    line: usize,
    column: u64,
}

impl Pair {
    fn new(body: &str) -> Self {
        let recipe = |turn: &str| format!("recipe \"r\\(@)\" : base {{\n{body}}}\n").replace('@', turn);
        // The variable and each number are two characters wide, so that columns are the same on both sides.
        let looped = format!("{MODELS}; for at in range(1, {TURNS}) {{\n{}}}", recipe("at"));
        let written_out: String = (1..=TURNS).map(|turn| recipe(&format!("{turn:2}"))).collect();
        Self {
            body: body.into(),
            looped: Sandbox::with_source(&looped),
            written_out: Sandbox::with_source(&format!("{MODELS}\n{written_out}")),
        }
    }

    /// The findings job by job, and their messages.
    fn check(&self, sandbox: &Sandbox) -> (BTreeSet<Finding>, BTreeSet<String>) {
        let mut command = sandbox.command(RECIPEC);
        // On one thread the turns run in order, so a later one is sure to meet what an earlier one has kept.
        command.args(["check", "--format", "json", "--srt-slurm", "1"]).env("RAYON_NUM_THREADS", "1");
        let run = Run::of(&mut command);
        let reported: Vec<Value> = serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:?}"));

        let (first_line, recipe_lines) = (BASE.lines().count() + 2, self.body.lines().count() + 2);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (mut findings, mut messages) = (BTreeSet::new(), BTreeSet::new());
        for found in &reported {
            // An assignment that wins in only some turns is used in the loop, and unused in the others' own copies.
            if found["rule"] == "unused-assignment" {
                continue;
            }
            let mut line = found["line"].as_u64().unwrap() as usize;
            if line >= first_line {
                line = first_line + (line - first_line) % recipe_lines;
            }
            let mut jobs: Vec<String> = found["jobs"].as_array().unwrap().iter().map(text).collect();
            if jobs.is_empty() {
                jobs.push("no job".into());
            }
            for job in jobs {
                let (rule, severity) = (text(&found["rule"]), text(&found["severity"]));
                findings.insert(Finding { job, rule, severity, line, column: found["column"].as_u64().unwrap() });
            }
            messages.insert(text(&found["message"]));
        }
        (findings, messages)
    }

    /// Asserts that each job has the same findings on both sides, and gives them.
    #[track_caller]
    fn same_findings(&self) -> BTreeSet<Finding> {
        let (looped, looped_messages) = self.check(&self.looped);
        let (alone, alone_messages) = self.check(&self.written_out);
        let (lost, gained): (Vec<_>, Vec<_>) =
            (alone.difference(&looped).collect(), looped.difference(&alone).collect());
        assert!(lost.is_empty() && gained.is_empty(), "{}the loop loses {lost:#?} and gains {gained:#?}", self.body);
        // A line's finding has the words of the first job that it reaches, so the loop has fewer messages.
        assert!(looped_messages.is_subset(&alone_messages), "{}{looped_messages:#?}\n{alone_messages:#?}", self.body);
        looped
    }
}

#[test]
fn each_turn_of_a_loop_comes_out_as_it_would_alone() {
    let mut random = fastrand::Rng::with_seed(7);
    let mixtures: Vec<_> = (0..40).map(|_| random.choose_multiple(STATEMENTS, 5)).collect();
    let mut built = 0;
    for statements in STATEMENTS.iter().map(|statement| vec![statement]).chain(mixtures) {
        let body: String = statements.iter().map(|statement| format!("{statement}\n")).collect();
        let pair = Pair::new(&format!("topology = 1p1d; conc = [8, 32]; env.A = 1\n{body}"));
        let outputs =
            [&pair.looped, &pair.written_out].map(|sandbox| sandbox.run(&["build", "--stdout", "--srt-slurm", "1"]));
        assert_eq!((outputs[0].code, &outputs[0].stdout), (outputs[1].code, &outputs[1].stdout), "{body}");
        pair.same_findings();
        built += usize::from(outputs[0].code == Some(0));
    }
    assert!(built > STATEMENTS.len(), "only {built} of the sources build");
}

/// Jobs whose workers have the same flags, although only some of them break a rule.
struct Case {
    rule: &'static str,
    /// What all the jobs state.
    common: &'static str,
    sound: &'static str,
    faulty: &'static str,
}

const CASES: &[Case] = &[
    // The hardware differs.
    Case { rule: "weights-fit", common: "model = large", sound: "hardware = b200", faulty: "hardware = h100" },
    Case {
        rule: "hardware-fact",
        common: r#"env.TORCH_CUDA_ARCH_LIST = "9.0""#,
        sound: "hardware = h200",
        faulty: "hardware = b200",
    },
    Case {
        rule: "parallel-shape",
        common: "parallel = tp(4, dp = 2)",
        sound: "hardware = b200",
        faulty: "hardware = gb200",
    },
    Case { rule: "world-size", common: "", sound: "gpus = 8", faulty: "gpus = 4" },
    // The model differs.
    Case { rule: "weights-fit", common: "parallel = tp(2)", sound: "model = small", faulty: "model = large" },
    Case {
        rule: "weights-fit",
        common: "model = large; parallel = tp(4)",
        sound: "model.precision = fp4",
        faulty: "model.precision = fp8",
    },
    Case { rule: "model-shape", common: "parallel = tp(6)", sound: "model = tiny", faulty: "model = small" },
    Case { rule: "speculation", common: "speculative = mtp(2)", sound: "model = large", faulty: "model = small" },
    // The release differs.
    Case {
        rule: "engine-flag",
        common: "flags.cuda-graph-max-bs = 64",
        sound: r#"image = "lmsysorg/sglang:v0.5.8""#,
        faulty: r#"image = "lmsysorg/sglang:v1.0.1""#,
    },
    Case {
        rule: "engine-variable",
        common: r#"image = "local"; env.SGLANG_ENABLE_SPEC_V2 = 1"#,
        sound: r#"engine-version = "0.5.12""#,
        faulty: r#"engine-version = "0.5.17""#,
    },
    // The frontend differs.
    Case {
        rule: "engine-flag",
        common: r#"engine = vllm; image = "vllm/vllm-openai:v0.27.1"; flags.enable-auto-tool-choice = true"#,
        sound: r#"srt.frontend { type = "vllm"; enable_multiple_frontends = false }"#,
        faulty: r#"srt.frontend.type = "dynamo""#,
    },
    // The workload differs.
    Case { rule: "context-too-short", common: "context = 4096", sound: "workload = 1k1k", faulty: "workload = 8k1k" },
    Case {
        rule: "batch-budget",
        common: r#"engine = trtllm; image = "local"; batch = 8; flags.max_num_tokens = 2048"#,
        sound: "workload = 1k1k",
        faulty: "workload = 8k1k",
    },
    Case {
        rule: "benchmark-policy",
        common: "speculative = mtp(2)",
        sound: "srt.benchmark.use_chat_template = true",
        faulty: "srt.benchmark.use_chat_template = false",
    },
    // The number of workers differs.
    Case {
        rule: "concurrency-over-cap",
        common: "batch = 16; conc = 64",
        sound: "topology = agg(4)",
        faulty: "topology = agg(1)",
    },
    Case {
        rule: "graph-coverage",
        common: "batch = 256; flags.cuda-graph-max-bs-decode = 64; conc = 256",
        sound: "topology = agg(4)",
        faulty: "topology = agg(1)",
    },
    Case { rule: "node-allocation", common: "nodes = 2", sound: "topology = agg(2)", faulty: "topology = agg(3)" },
    Case {
        rule: "frontend",
        common: r#"engine = vllm; image = "local"; srt.frontend { type = "vllm"; enable_multiple_frontends = false }"#,
        sound: "topology = agg(1)",
        faulty: "topology = agg(2)",
    },
    // The concurrency differs.
    Case { rule: "concurrency-over-cap", common: "batch = 16", sound: "conc = 16", faulty: "conc = 256" },
    Case {
        rule: "graph-coverage",
        common: "batch = 256; flags.cuda-graph-max-bs-decode = 64",
        sound: "conc = 64",
        faulty: "conc = 256",
    },
    // The worker on the other side differs.
    Case {
        rule: "prefill-decode-mismatch",
        common: r#"topology = 1p1d; flags.kv-cache-dtype = "fp8_e4m3""#,
        sound: "prefill.batch = 16",
        faulty: r#"prefill.flags.kv-cache-dtype = "bf16""#,
    },
    Case {
        rule: "prefill-decode-mismatch",
        common: "topology = 1p1d; flags.page-size = 64",
        sound: "prefill.batch = 16",
        faulty: "prefill.flags.page-size = 32",
    },
    Case {
        rule: "prefill-decode-mismatch",
        common: "topology = 1p1d; flags.page-size = 64",
        sound: "decode.batch = 16",
        faulty: "decode.flags.page-size = 32",
    },
    // Only a number differs, which a demand reads by its flag, through a shared name or in another spelling.
    Case { rule: "batch-budget", common: "parallel = dep(8)", sound: "batch = 8 + @", faulty: "batch = 1 + @ % 7" },
    Case {
        rule: "batch-budget",
        common: "model = small; flags.page-size = 64",
        sound: "flags.chunked-prefill-size = 8192 * @",
        faulty: "flags.chunked-prefill-size = 8192 + @",
    },
    Case {
        rule: "batch-budget",
        common: r#"parallel = dep(8); flags.moe-a2a-backend = "deepep""#,
        sound: "batch = 8 * @",
        faulty: "batch = 2048 + 8 * @",
    },
    Case {
        rule: "batch-budget",
        common: r#"engine = vllm; image = "vllm/vllm-openai:v0.27.1"; batch = 512"#,
        sound: "flags.max_num_batched_tokens = 8192 + @",
        faulty: "flags.max_num_batched_tokens = 256 + @",
    },
    // A demand that is not met reads none of the numbers that differ.
    Case {
        rule: "hardware-fact",
        common: r#"model = large; batch = 8 * @; flags.attention-backend = "trtllm_mla""#,
        sound: "hardware = b200",
        faulty: "hardware = h200",
    },
    // The job's name or its own variables differ.
    Case { rule: "label-mismatch", common: "", sound: r#"name = "job-1k1k""#, faulty: r#"name = "job-8k1k""# },
    Case {
        rule: "engine-variable",
        common: "",
        sound: r#"srt.environment.SGLANG_JIT_DEEPGEMM_FAST_WARMUP = "1""#,
        faulty: r#"srt.environment.SGLANG_JIT_DEEPGEMM_FAST_WARMPU = "1""#,
    },
];

#[test]
fn a_worker_with_the_same_flags_is_judged_anew_in_each_job() {
    for Case { rule, common, sound, faulty } in CASES {
        // With remainder 0 a sound job comes first, and could hide the fault. With 1 a faulty one does, and could
        // pass its finding on.
        for remainder in [0, 1] {
            let body = format!(
                "parallel = tp(8); workload = 1k1k; conc = 8\n{common}\n\
                 when @ % 3 == {remainder} {{ {faulty} }} else {{ {sound} }}\n"
            );
            let mut reached = BTreeSet::new();
            for finding in Pair::new(&body).same_findings() {
                if finding.rule == *rule {
                    // A label such as `r3 (conc 8)` starts with the recipe's name.
                    reached.insert(finding.job.split(' ').next().unwrap().to_owned());
                }
            }
            let faulty_turns = (1..=TURNS).filter(|turn| turn % 3 == remainder);
            assert_eq!(reached, faulty_turns.map(|turn| format!("r{turn}")).collect(), "{rule} in\n{body}");
        }
    }
}

#[test]
fn a_loop_too_varied_to_be_worth_keeping_is_built_and_checked_in_full() {
    // The first 400 turns all differ, which ends the keeping. The later ones repeat them, which starts it again.
    let body = "topology = 1p1d; parallel = tp(8); decode.batch = 1 + @ % 400; when @ % 400 == 399 { decode.gpus = 4 }";
    let recipe = |turn: &str| format!("recipe \"r\\(@)\" : base {{ {body} }}\n").replace('@', turn);
    let looped = Sandbox::with_source(&format!("for at in range(1, 1000) {{ {} }}", recipe("at")));
    let run = Run::of(looped.command(RECIPEC).args(["check", "--format", "json"]).env("RAYON_NUM_THREADS", "1"));
    let reported: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    let errors: Vec<_> = reported.iter().filter(|found| found["severity"] == "error").collect();
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert_eq!((&errors[0]["rule"], &errors[0]["jobs"]), (&json!("world-size"), &json!(["r399", "r799"])));

    let sound = |turn: &str| recipe(turn).replace("decode.gpus = 4", "decode.gpus = 8");
    let sources = [
        format!("for at in range(1, 1000) {{ {} }}", sound("at")),
        (1..=1000).map(|at| sound(&at.to_string())).collect(),
    ];
    let [looped, written_out] = sources.map(|source| {
        let sandbox = Sandbox::with_source(&source);
        Run::of(sandbox.command(RECIPEC).args(["build", "--stdout"]).env("RAYON_NUM_THREADS", "1")).stdout
    });
    assert_eq!(looped.matches("\nname: r").count(), 1000);
    assert!(looped == written_out, "the loop gives other YAML than its turns do alone");
}

#[test]
fn small_constants_count_for_no_job_whichever_comes_first() {
    let variables: String = (0..400).map(|at| format!("env.V{at} = \"{}\"\n", "x".repeat(150))).collect();
    let bands = r#"for i in range(1, 2500) { band "\(i)" {} }"#;
    let sandbox = Sandbox::with_source(&format!("recipe r : base {{\n{variables}{bands} }}"));
    Run::of(sandbox.command(RECIPEC).arg("check").env("RAYON_NUM_THREADS", "1")).exits(0).says("2500 jobs");
}

#[test]
fn workers_are_not_alike_if_a_variable_spells_its_number_differently() {
    let job = |limit: &str| {
        format!(
            "schema: 2\nname: r\nengine: sglang\nmodel: {{path: m, container: local, precision: fp8}}\n\
             resources: {{gpu_type: h200, gpus_per_node: 8}}\nroles:\n  agg:\n    nodes: 1\n    workers: 1\n    \
             env: {{SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK: {limit}}}\n    \
             args: {{tp-size: 8, dp-size: 8, ep-size: 8, enable-dp-attention: true, moe-a2a-backend: deepep,\n      \
             max-running-requests: 2048}}\n"
        )
    };
    // The demand cannot read the first as a number, so it finds nothing there.
    let sandbox = Sandbox::with(&[("a.yaml", &job("1.28e+2")), ("b.yaml", &job("128.0"))]);
    let run = Run::of(sandbox.command(RECIPEC).args(["check", "--format", "json"]).env("RAYON_NUM_THREADS", "1"));
    let reported: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    let unmet = reported.iter().filter(|found| found["demand"] == "sglang-deepep-buffer");
    assert_eq!(unmet.map(|found| &found["file"]).collect::<Vec<_>>(), ["b.yaml"], "{reported:#?}");
}

#[test]
fn families_come_out_in_order_whether_or_not_they_wait_for_others() {
    // Plain recipes wait. Those with bands, a warning, a skipped point or two workloads each end a wait in their way.
    let source = r#"for at in range(1, 700) {
      recipe "r\(at)" : base {
        parallel = tp(8); conc = [8, 16]; batch = 16 + at
        workload = if at % 11 == 0 then [1k1k, 8k1k] else 1k1k
        for b in [1, 2] if at % 7 == 0 { band "b\(b)" {} }
        for v in [1] if at % 3 == 0 { variant v { batch = 32 } }
        when at % 13 == 0 { conc = [8, 4096] }
        skip at % 17 == 0 and conc == 8, "too few"
      }
    }"#;
    let sandbox = Sandbox::with_source(source);
    let [alone, shared] = ["1", "5"]
        .map(|threads| Run::of(sandbox.command(RECIPEC).args(["build", "--stdout"]).env("RAYON_NUM_THREADS", threads)));
    assert_eq!(alone.code, Some(0), "{}", alone.stderr);
    assert!(alone.stdout == shared.stdout, "the YAML depends on the threads");
    assert_eq!(alone.stderr, shared.stderr);
    assert!(alone.stderr.contains("concurrency-over-cap"), "{}", alone.stderr);

    let names = alone.stdout.lines().filter_map(|line| line.strip_prefix("name: r"));
    let turns: Vec<usize> = names.map(|name| name.split('-').next().unwrap().parse().unwrap()).collect();
    let jobs_of =
        |at: usize| [3, 7, 11].iter().fold(1, |jobs, step| if at.is_multiple_of(*step) { 2 * jobs } else { jobs });
    assert_eq!(turns, (1..=700).flat_map(|at| vec![at; jobs_of(at)]).collect::<Vec<_>>());
}
