//! Harness scripts, run against stubs.

use super::{built, built_recipes, source};
use crate::support::{Run, Sandbox, available, corpus};

const FIXED: &str = "build/inferencex/benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200_sglang.sh";
const AGENTIC: &str = "build/inferencex/benchmarks/single_node/agentic/dsr1_fp8_b200_sglang.sh";

/// Every command that a script may start writes a line to `steps`, with a bar after each word.
const LIBRARY: &str = r#"PORT=8888
step() { printf '%s|' "$@" >>steps; echo >>steps; }
for name in hf pip start_gpu_monitor stop_gpu_monitor setup_eval_context run_eval append_lm_eval_summary \
  resolve_trace_source install_agentic_deps; do
  eval "$name() { step $name \"\$@\"; }"
done
check_env_vars() { :; }
write_command() { :; }
stop_background_process_tree() { step stop; }
python3() { step server "$@" "NOTE=${NOTE:-}" "PIN=${SGLANG_SIMULATE_ACC_LEN:-}"; }
wait_for_server_ready() { wait; step ready; }
run_benchmark_serving() { [[ $EVAL_ONLY == true ]] || step client "$@" "NOTE=${NOTE:-}"; }
build_replay_cmd() { REPLAY_CMD=replay; }
run_agentic_replay_and_write_outputs() { step $REPLAY_CMD; }
"#;

fn run(sandbox: &Sandbox, script: &str, variables: &[&str]) -> (Run, Vec<String>) {
    sandbox.write("build/inferencex/benchmarks/benchmark_lib.sh", LIBRARY);
    sandbox.write("steps", "");
    let usual = ["MODEL=org/model", "TP=8", "CONC=8", "ISL=8192", "OSL=1024", "RESULT_DIR=results"];
    let mut command = sandbox.command("bash");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.envs(usual.iter().chain(variables).map(|pair| pair.split_once('=').unwrap()));
    (Run::of(command.arg(script)), sandbox.read("steps").lines().map(str::to_owned).collect())
}

#[track_caller]
fn steps(sandbox: &Sandbox, script: &str, variables: &[&str]) -> Vec<String> {
    let (run, steps) = run(sandbox, script, variables);
    run.exits(0);
    steps
}

fn names(steps: &[String]) -> String {
    steps.iter().map(|step| step.split('|').next().unwrap()).collect::<Vec<_>>().join(" ")
}

fn has_bash() -> bool {
    available("bash", &["--version"])
}

#[test]
fn a_fixed_job_downloads_launches_waits_and_measures_in_that_order() {
    if !has_bash() {
        return;
    }
    let body = r#"speculative = mtp(2); batch = 2 * conc; inferencex.script = "dsr1_fp8_b200_sglang"
        setup.draft = "hf download org/draft"; client { setup.data = "pip install data"; env.NOTE = "client" }"#;
    let sandbox = Sandbox::with(&[("a.recipe", &source(body))]);
    sandbox.run(&["build", "--srt-slurm", "1"]).exits(0);
    let found = steps(&sandbox, FIXED, &["CONC=5"]);
    assert_eq!(names(&found), "hf hf start_gpu_monitor server ready pip client stop_gpu_monitor");
    assert_eq!(found[0], "hf|download|org/model|");
    assert!(
        found[3].contains("|--max-running-requests|10|")
            && found[3].contains("|NOTE=|")
            && !found[3].contains("context"),
        "{found:?}"
    );
    assert!(
        found[6].contains("|--num-prompts|50|") && found[6].ends_with("|--use-chat-template|NOTE=client|"),
        "{found:?}"
    );

    let found = steps(&sandbox, FIXED, &["EVAL_ONLY=true", "RUN_EVAL=true"]);
    let expected =
        "hf setup_eval_context hf start_gpu_monitor server ready pip run_eval append_lm_eval_summary stop_gpu_monitor";
    assert_eq!(names(&found), expected);
    assert!(found[4].contains("|--context-length|9472|"), "{found:?}");
}

#[test]
fn a_setup_line_may_use_the_port_and_add_to_the_server() {
    if !has_bash() {
        return;
    }
    let body = r#"setup { a = 'export NOTE="at $PORT"'; b = 'server+=(--extra "${MODEL_PATH:-$MODEL}/file")' }"#;
    let found = steps(&built(body, "1"), FIXED, &[]);
    assert!(found[2].contains("|--extra|org/model/file|NOTE=at 8888|"), "{found:?}");
}

#[test]
fn weights_are_fetched_only_where_they_are_missing() {
    if !has_bash() {
        return;
    }
    let sandbox = built("", "1");
    assert_eq!(steps(&sandbox, FIXED, &["MODEL_PATH=weights"])[0], "hf|download|org/model|--local-dir|weights|");
    sandbox.write("weights/config.json", "{}");
    assert!(
        steps(&sandbox, FIXED, &["MODEL_PATH=weights"])[1]
            .contains("|--model-path|weights|--served-model-name|org/model|")
    );
    assert!(names(&steps(&sandbox, FIXED, &["MODEL=/weights"])).starts_with("start_gpu_monitor"));
}

#[test]
fn an_agentic_job_pins_acceptance_unless_it_measures_accuracy() {
    if !has_bash() {
        return;
    }
    let body = r#"workload = agentic; speculative = mtp(2, acceptance = 2.27); client.flags.apply-chat-template = true
        inferencex { runner = "cluster:b200-dgxc"; spec-decoding = "none" }"#;
    let sandbox = built(body, "1");
    let found = steps(&sandbox, AGENTIC, &["ISL=0", "OSL=0", "SPEC_DECODING=none"]);
    assert_eq!(names(&found), "hf resolve_trace_source install_agentic_deps server ready replay stop");
    assert!(found[3].ends_with("|PIN=2.27|") && found[5] == "replay|--apply-chat-template|", "{found:?}");
    let found = steps(&sandbox, AGENTIC, &["ISL=0", "OSL=0", "EVAL_ONLY=true"]);
    assert!(found[3].ends_with("|PIN=|") && found[5].starts_with("run_eval"), "{found:?}");
}

#[test]
fn a_row_that_no_band_describes_is_refused_before_anything_starts() {
    if !has_bash() {
        return;
    }
    let sandbox = built("", "1");
    for variable in ["CONC=32", "CONC=x", "TP=4", "ISL=1024", "DP_ATTENTION=true", "SPEC_DECODING=mtp"] {
        let (run, steps) = run(&sandbox, FIXED, &[variable]);
        run.exits(2).says("CONC 4..16");
        assert_eq!(steps, [""; 0], "{variable}");
    }
}

#[test]
fn keys_with_one_script_name_share_the_script() {
    if !has_bash() {
        return;
    }
    let body = r#"memory = 0.8
        variant next { image = "lmsysorg/sglang:v0.5.13"; memory = 0.7; flags.served-model-name = "other" }
        variant short { workload = 1k1k; memory = 0.6 }"#;
    let sandbox = built(body, "1");
    assert_eq!(sandbox.files("build/inferencex/benchmarks").len(), 1);
    let cases = [
        ("v0.5.12", "8192", "0.8", "org/model"),
        ("v0.5.13", "8192", "0.7", "other|--tokenizer|org/model"),
        ("v0.5.12", "1024", "0.6", "org/model"),
    ];
    for (tag, isl, memory, model) in cases {
        let found = steps(&sandbox, FIXED, &[&format!("IMAGE=lmsysorg/sglang:{tag}"), &format!("ISL={isl}")]);
        assert!(found[2].contains(&format!("|--mem-fraction-static|{memory}|")), "{found:?}");
        assert!(found[4].contains(&format!("|--model|{model}|")), "{found:?}");
    }
}

#[test]
fn text_stays_text() {
    if !has_bash() {
        return;
    }
    let sandbox = built(
        r#"env.NOTE = "a 'b' $(touch x) `y`"; client.flags.tokenizer = "$HOME; *"; inferencex.key = "a\nb: #""#,
        "1",
    );
    let found = steps(&sandbox, FIXED, &[]);
    assert!(
        found[2].contains("|NOTE=a 'b' $(touch x) `y`|") && found[4].contains("|--tokenizer|$HOME; *|"),
        "{found:?}"
    );
    assert!(!sandbox.path("x").exists());
}

#[test]
fn scripts_are_clean_under_shellcheck() {
    if !available("shellcheck", &["--version"]) {
        return;
    }
    let body = r#"inferencex.runner = "cluster:b200-dgxc"; env.NOTE = "$x"
        client { flags.tokenizer = "t"; env.NOTE = 1 }
        band fixed { setup.a = "echo a"; when eval { env.CHECKED = 1 } else { flags.stream-interval = 5 } }
        band short { workload = 1k1k; client.setup.a = "echo b" }
        band replay { workload = agentic }"#;
    for sandbox in [built_recipes("1"), built(body, "1")] {
        let scripts = sandbox.files("build/inferencex").into_iter().filter(|file| file.ends_with(".sh"));
        Run::of(sandbox.command("shellcheck").args(scripts.map(|script| format!("build/inferencex/{script}"))))
            .exits(0);
    }
}

#[test]
fn scripts_start_what_the_real_ones_do() {
    let Some(corpus) = corpus().filter(|_| available("python3", &["-c", "import yaml"])) else { return };
    let keys = [
        "dsv4-fp4-b300-sglang.pr2192",
        "dsv4-fp4-b300-sglang-mtp",
        "qwen3.5-fp8-h100-sglang-agentic-mtp",
        "dsr1-fp8-b200-trt",
        "dsv4-fp4-b300-vllm-mtp",
        "dsr1-fp4-b200-trt-mtp",
        "dsr1-fp4-mi355x-sglang",
    ];
    let (traces, sandbox) = (keys.map(|key| corpus.beside(&format!("traces/{key}.json"))), built_recipes("1"));
    let tree = sandbox.absolute("build/inferencex");
    let options = [
        "--tree",
        &tree,
        "--level",
        "alias",
        "--kind",
        "benchmark",
        "--kind",
        "eval",
        "--ignore",
        "MODEL_PATH|served.model.name",
    ];
    let args: Vec<&str> = ["compare"].into_iter().chain(traces.iter().map(String::as_str)).chain(options).collect();
    corpus.judge("trace.py", &args).exits(0).says("93/93 points match");
}
