//! `recipec mtp`.

mod source;

use std::collections::BTreeSet;
use std::fs;

use crate::support::{self, Sandbox};

const SGLANG: &str = r#"# A baseline.
name: "demo"   # shown in Slurm
model: {path: dsr1, container: "lmsysorg/sglang:v0.5.8", precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, decode_workers: 1}
backend:
  prefill_environment: &env
    PYTHONUNBUFFERED: "1"
  decode_environment: *env
  sglang_config:
    prefill: &flags
      tp-size: 8
      max_running_requests: 64   # tuned
    decode:
      <<: *flags
      cuda-graph-bs: [1, 8, 24, 64]
benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [16, 32], use_chat_template: false}
"#;

const VLLM: &str = "schema: 2
name: demo
model: {path: dsr1, container: my-image, precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8}
engine: vllm
roles:
  agg:
    nodes: 1
    workers: 1
    args:
      tensor-parallel-size: 8
";

/// The lines that a twin loses and gains.
fn difference(old: &str, new: &str) -> String {
    let only_in = |text: &str, other: &str, mark: &str| -> String {
        let mut others: Vec<&str> = other.lines().collect();
        let mut is_own = |line: &&str| others.iter().position(|it| it == line).map(|at| others.remove(at)).is_none();
        text.lines().filter(&mut is_own).map(|line| format!("{mark}{line}\n")).collect()
    };
    only_in(old, new, "-") + &only_in(new, old, "+")
}

fn twin(baseline: &str, options: &[&str]) -> String {
    let sandbox = Sandbox::with(&[("a.yaml", baseline)]);
    sandbox.run(&[&["mtp", "a.yaml"], options].concat()).exits(0).says("wrote a-mtp.yaml");
    assert_eq!(sandbox.read("a.yaml"), baseline);
    difference(baseline, &sandbox.read("a-mtp.yaml"))
}

#[test]
fn sglang_speculates_on_decode_and_keeps_comments_and_anchors() {
    let expected = r#"-name: "demo"   # shown in Slurm
-      cuda-graph-bs: [1, 8, 24, 64]
-benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [16, 32], use_chat_template: false}
+name: "demo-mtp"   # shown in Slurm
+    SGLANG_ENABLE_SPEC_V2: "1"
+      cuda-graph-bs: [1, 8, 16]
+      mem-fraction-static: 0.75
+      max_running_requests: 16
+      speculative-algorithm: EAGLE
+      speculative-num-steps: 3
+      speculative-eagle-topk: 1
+      speculative-num-draft-tokens: 4
+benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [16, 32], use_chat_template: true}
"#;
    assert_eq!(twin(SGLANG, &["--steps", "3", "--batch-divisor", "4", "--memory", "0.75"]), expected);
}

#[test]
fn tuning_changes_only_when_asked_and_a_small_cap_is_pointed_out() {
    let untuned = twin(SGLANG, &[]);
    assert!(
        !untuned.contains("requests") && !untuned.contains("graph") && untuned.contains("num-steps: 2"),
        "{untuned}"
    );
    let run = Sandbox::with(&[("a.yaml", SGLANG)]).run(&["mtp", "--batch-divisor", "4", "a.yaml"]).exits(0);
    run.says("decode.max_running_requests: 64 -> 16").says("down from 64, and no longer serves concurrency 32");
}

#[test]
fn an_alias_that_must_differ_becomes_a_merge() {
    let baseline =
        SGLANG.replace("    decode:\n      <<: *flags\n      cuda-graph-bs: [1, 8, 24, 64]", "    decode: *flags");
    assert!(twin(&baseline, &[]).contains("+    decode:\n+      <<: *flags\n+      speculative-algorithm: EAGLE\n"));
}

#[test]
fn vllm_gets_json_and_may_have_a_draft_model() {
    let expected = r#"+      speculative-config: '{"method":"eagle3","model":"org/draft","num_speculative_tokens":2}'"#;
    assert!(twin(VLLM, &["--method", "eagle3", "--draft", "org/draft"]).ends_with(&format!("{expected}\n")));
}

#[test]
fn trtllm_speculates_in_both_roles_with_room_for_the_drafts() {
    let roles = "  prefill: {nodes: 1, workers: 1, args: {tensor_parallel_size: 8}}
  decode:
    nodes: 1
    workers: 1
    args:
      tensor_parallel_size: 8
      enable_attention_dp: true
      max_batch_size: 32
      max_num_tokens: 32
";
    let baseline = format!("{}{roles}", VLLM.replace("vllm", "trtllm").split("  agg:").next().unwrap());
    let changes = twin(&baseline, &[]);
    assert_eq!(changes.matches("num_nextn_predict_layers: 3").count(), 2, "{changes}");
    assert!(changes.contains("+      max_num_tokens: 128\n+      enable_lm_head_tp_in_adp: true\n"), "{changes}");
}

#[test]
fn an_override_file_changes_in_its_base_and_where_a_variant_has_its_own_value() {
    let base: String = VLLM.lines().map(|line| format!("  {line}\n")).collect();
    let baseline = format!(
        "base:\n{base}        max-num-seqs: 64\noverride_a: {{}}\nzip_override_b:\n  name: [one, two]\n  \
         roles: {{agg: {{args: {{max-num-seqs: [8, 32]}}}}}}\n"
    );
    let changes = twin(&baseline, &["--batch-divisor", "2"]);
    let added: Vec<&str> = changes.lines().filter_map(|line| line.strip_prefix('+')).map(str::trim).collect();
    let speculation = r#"speculative-config: '{"method":"mtp","num_speculative_tokens":2}'"#;
    let zipped = "roles: {agg: {args: {max-num-seqs: [4, 16]}}}";
    assert_eq!(added, ["name: demo-mtp", "max-num-seqs: 32", speculation, "name: [one-mtp, two-mtp]", zipped]);
}

#[test]
fn the_twin_is_saved_as_its_baseline_was_and_may_go_to_another_folder() {
    let sandbox = Sandbox::with(&[("a.yml", &format!("\u{FEFF}{}", VLLM.replace('\n', "\r\n")))]);
    sandbox.run(&["mtp", "a.yml", "-o", "new/twins"]).exits(0);
    let twin = sandbox.read("new/twins/a-mtp.yml");
    assert!(twin.starts_with('\u{FEFF}') && twin.matches('\n').count() == twin.matches("\r\n").count());
}

#[test]
fn a_refusal_gives_its_reason_and_writes_nothing() {
    let refuses = |baseline: &str, options: &[&str], reason: &str| {
        let sandbox = Sandbox::with(&[("a.yaml", baseline)]);
        sandbox.run(&[&["mtp", "a.yaml"], options].concat()).exits(1).says(reason);
        assert_eq!(sandbox.files(""), ["a.yaml"]);
    };
    refuses(
        &format!("{SGLANG}\n").replace("tp-size: 8", "tp-size: 8\n      speculative-algo: EAGLE"),
        &[],
        "decode already speculates",
    );
    let base: String = VLLM.lines().map(|line| format!("  {line}\n")).collect();
    let variants = "override_stp: {name: a}\noverride_mtp:\n  roles: {agg: {args: {spec-method: mtp}}}\n";
    refuses(&format!("base:\n{base}{variants}"), &[], "already speculates in 1 of its 2 jobs");
    refuses(&VLLM.replace("dsr1", "Qwen/Qwen3-32B"), &[], "has no MTP layers");
    refuses(&VLLM.replace("vllm", "mocker"), &[], "does not know how this job's engine speculates");
    refuses(VLLM, &["--batch-divisor", "2"], "states no `max-num-seqs` to divide");
    refuses("a: 1\n", &[], "not an srt-slurm recipe");
    refuses(
        &format!("{SGLANG}frontend:\n  env: *env\n"),
        &[],
        "`frontend.env.SGLANG_ENABLE_SPEC_V2` would not come out",
    );
    refuses(
        &format!("{VLLM}      max-num-seqs: \"{{n}}\"\nsweep: {{n: [8, 16]}}\n"),
        &["--batch-divisor", "2"],
        "at each point",
    );
    let with_ranks = SGLANG.replace("tp-size: 8", "tp-size: 8\n      dp-size: 8\n      enable-dp-attention: true");
    refuses(&with_ranks, &["--batch-divisor", "16"], "the twin would have 1 new error");
}

#[test]
fn an_existing_twin_is_kept_and_does_not_stop_the_others() {
    let sandbox = Sandbox::with(&[("a.yaml", VLLM), ("a-mtp.yaml", "mine"), ("b.yaml", VLLM), ("c/b.yaml", VLLM)]);
    sandbox.run(&["mtp", "a.yaml", "b.yaml"]).exits(1).says("a-mtp.yaml exists already").says("wrote b-mtp.yaml");
    assert_eq!(sandbox.read("a-mtp.yaml"), "mine");
    sandbox.run(&["mtp", "b.yaml", "c/b.yaml", "-o", "out"]).exits(1).says("refused 1 of 2 files");
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::with(&[("a.yaml", VLLM)]);
    for options in [&["--steps", "0"][..], &["--memory", "75"], &["--method", "eagle3"], &["--draft", "x"], &["."]] {
        sandbox.run(&[&["mtp", "a.yaml"], options].concat()).exits(2);
    }
}

#[test]
fn three_published_twins_are_reproduced() {
    let Some(corpus) = support::corpus().filter(|_| support::available("python3", &["-c", "import yaml"])) else {
        return;
    };
    let sandbox = Sandbox::new();
    for pair in ["1k1k/bs256-1p6d-tp", "1k1k/low-latency-1p9d", "8k1k/bs4-1p7d"] {
        let baseline = corpus.path(&format!("srt-slurm/recipes/h200/{pair}.yaml"));
        sandbox
            .run(&["mtp", "--steps", "2", "--batch-divisor", "4", "--memory", "0.75", &baseline, "-o", "ours"])
            .exits(0);
        sandbox.write(
            &format!("theirs/{}-mtp.yaml", &pair[5..]),
            fs::read(baseline.replace(".yaml", "-mtp.yaml")).unwrap(),
        );
    }
    corpus.judge("same_recipes.py", &[&sandbox.absolute("theirs"), &sandbox.absolute("ours")]).exits(0);
}

#[test]
fn every_real_recipe_gets_a_twin_with_no_new_error_or_a_reason() {
    let Some(corpus) = support::corpus() else { return };
    let sandbox = Sandbox::new();
    sandbox.copy(&corpus.path("srt-slurm/recipes"), "srt");
    sandbox.copy(&corpus.path("inferencex/benchmarks/multi_node/srt-slurm-recipes"), "ix");
    let (twins, baselines): (Vec<String>, Vec<String>) = sandbox
        .files("")
        .into_iter()
        .filter(|file| file.ends_with(".yaml"))
        .partition(|file| file.ends_with("-mtp.yaml"));
    twins.iter().for_each(|file| fs::remove_file(sandbox.path(file)).unwrap());

    let run =
        sandbox.run(&["mtp"].into_iter().chain(baselines.iter().map(String::as_str)).collect::<Vec<_>>()).exits(1);
    let written: Vec<&str> = run.stdout.lines().filter_map(|line| line.strip_prefix("wrote ")).collect();
    let reasons: Vec<&str> = run.stderr.lines().filter(|line| line.starts_with("error")).collect();
    assert_eq!(written.len() + reasons.len(), baselines.len());
    let is_expected = |reason: &&str| {
        ["already speculates", "no MTP layers", "does not know how"].iter().any(|it| reason.contains(it))
    };
    assert!(written.len() > 450 && reasons.iter().all(is_expected), "{reasons:#?}");

    let errors = sandbox.findings(&[]).into_iter().filter(|finding| finding["severity"] == "error");
    let errors: BTreeSet<_> =
        errors.map(|it| (it["file"].as_str().unwrap().to_owned(), it["rule"].to_string())).collect();
    for (file, rule) in errors.iter().filter(|(file, _)| written.contains(&file.as_str())) {
        assert!(errors.contains(&(file.replace("-mtp.yaml", ".yaml"), rule.clone())), "{file}: {rule}");
    }
}
