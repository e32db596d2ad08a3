//! The estimate of a worker's memory, where it shows, and the rules that rest on it.

mod configs;
mod plan;

use serde_json::{Value, json};

use crate::support::{RECIPEC, Sandbox, corpus};

const GIB: f64 = (1_u64 << 30) as f64;

/// One aggregated worker at 8k1k. `flags` is the inside of a flow mapping.
fn job(model: &str, gpu: &str, engine: &str, flags: &str) -> String {
    let image = match engine {
        "sglang" => "lmsysorg/sglang:v0.5.17",
        "vllm" => "vllm/vllm-openai:v0.27.1",
        _ => "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc21",
    };
    format!(
        "name: demo\nmodel: {{path: \"{model}\", container: \"{image}\", precision: fp8}}\n\
         resources: {{gpu_type: {gpu}, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}}\n\
         backend:\n  type: {engine}\n  {engine}_config:\n    aggregated: {{{flags}}}\n\
         benchmark: {{type: sa-bench, isl: 8192, osl: 1024, concurrencies: [4]}}\n"
    )
}

fn json_of(sandbox: &Sandbox, args: &[&str]) -> Value {
    let run = sandbox.run(&[args, &["--format", "json"]].concat());
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:?}"))
}

/// The `memory` of each job's aggregated worker.
fn estimates(jobs: &[String]) -> Vec<Value> {
    let sandbox = Sandbox::new();
    jobs.iter().enumerate().for_each(|(at, job)| sandbox.write(&format!("{at:03}.yaml"), job));
    let rows = json_of(&sandbox, &["list"])["rows"].take();
    let all: Vec<Value> =
        rows.as_array().unwrap().iter().map(|row| row["jobs"][0]["roles"]["agg"]["memory"].clone()).collect();
    assert_eq!(all.len(), jobs.len());
    all
}

fn number(memory: &Value, name: &str) -> f64 {
    memory[name].as_f64().unwrap_or_else(|| panic!("no {name} in {memory}"))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not within {share} of {expected}");
}

#[test]
fn a_token_takes_what_its_kind_of_attention_needs() {
    const MTP: &str = "tp-size: 8, speculative-algorithm: EAGLE, speculative-num-steps: 2";
    let (llama, glm) = ("hf:meta-llama/Llama-3.1-70B-Instruct", "hf:zai-org/GLM-5.2-FP8");
    let cases = [
        (job(llama, "h200", "vllm", "tensor-parallel-size: 4"), 80 * 2 * 2 * 128 * 2),
        (job(llama, "h200", "vllm", "tensor-parallel-size: 4, kv-cache-dtype: fp8"), 80 * 2 * 2 * 128),
        (job(llama, "h200", "vllm", "tensor-parallel-size: 4, pipeline-parallel-size: 2"), 40 * 2 * 2 * 128 * 2),
        // Four KV heads cannot be split eight ways.
        (job("hf:Qwen/Qwen3-235B-A22B", "h200", "trtllm", "tensor_parallel_size: 8"), 94 * 2 * 128 * 2),
        (job("dsr1", "h200", "sglang", "tp-size: 8"), 61 * 576 * 2),
        (job("dsr1", "h200", "sglang", MTP), 62 * 576 * 2),
        (job("dsr1", "h200", "vllm", "tensor-parallel-size: 8, decode-context-parallel-size: 8"), 61 * 576 * 2 / 8),
        (job("dsr1-fp4", "b200", "sglang", "tp-size: 8"), 61 * 576),
        (job(glm, "h200", "sglang", "tp-size: 8, kv-cache-dtype: fp8_e4m3"), 78 * (656 + 132)),
        (job(glm, "mi355x", "sglang", "tp-size: 8, kv-cache-dtype: fp8_e4m3"), 78 * (576 + 132)),
        (job("qwen3.5-fp8", "h200", "sglang", "tp-size: 8"), 15 * 2 * 256 * 2),
        (job("dsv4", "b300", "sglang", "tp-size: 8, swa-full-tokens-ratio: 0.15"), 13_735),
    ];
    let jobs: Vec<String> = cases.iter().map(|(job, _)| job.clone()).collect();
    for ((job, expected), memory) in cases.iter().zip(estimates(&jobs)) {
        let each = number(&memory, "kv_bytes") / number(&memory, "kv_tokens");
        assert!((each - f64::from(*expected)).abs() < 1.0, "{each} and not {expected} for\n{job}");
    }
}

#[test]
fn the_pool_is_near_what_each_engine_logged() {
    let all = estimates(&[
        job("hf:meta-llama/Llama-3.1-8B-Instruct", "h100", "vllm", "gpu-memory-utilization: 0.95"),
        job("hf:nvidia/Llama-3.1-8B-Instruct-FP8", "h100", "trtllm", "max_num_tokens: 8192"),
        job("hf:nvidia/GLM-5.2-NVFP4", "b300", "sglang", "tp-size: 8, mem-fraction-static: 0.85"),
    ]);
    assert_near(number(&all[0], "weights_bytes") / GIB, 14.99, 0.03);
    for (memory, logged) in all.iter().zip([58.11, 61.17, 169.98]) {
        assert_near(number(memory, "kv_bytes") / GIB, logged, 0.03);
    }
}

#[test]
fn requests_count_every_rank_and_only_the_window_of_a_windowed_layer() {
    let all = estimates(&[
        job("dsr1", "h200", "sglang", "tp-size: 8, dp-size: 8, enable-dp-attention: true, mem-fraction-static: 0.85"),
        job("hf:openai/gpt-oss-120b", "h200", "vllm", "tensor-parallel-size: 8"),
        job("dsr1", "h200", "sglang", "tp-size: 8, max-total-tokens: 92160"),
        job("qwen3.5-fp8", "h200", "sglang", "tp-size: 8, max-mamba-cache-size: 100"),
        job("dsr1", "h200", "vllm", "tensor-parallel-size: 8, kv-cache-memory-bytes: 10G"),
    ]);
    assert_eq!(number(&all[0], "requests"), 8.0 * (number(&all[0], "kv_tokens") / 9216.0).floor());
    assert_near(number(&all[1], "requests"), number(&all[1], "kv_tokens") * 2.0 / (9216.0 + 128.0), 0.01);
    assert_eq!([&all[2]["kv_tokens"], &all[2]["requests"], &all[3]["requests"]], [92160, 10, 20]);
    assert_eq!(number(&all[4], "kv_bytes"), 10.0 * GIB);
}

#[test]
fn what_is_not_known_is_null() {
    let all = estimates(&[
        job("my-model", "h200", "sglang", "tp-size: 8"),
        job("dsr1", "next-gpu", "sglang", "tp-size: 8"),
        job("dsr1", "h200", "sglang", "tp-size: 8, cpu-offload-gb: 50"),
        job("dsr1", "h200", "vllm", "tensor-parallel-size: 8, hf-overrides.num_hidden_layers: 4"),
        job("dsv4", "b300", "vllm", "tensor-parallel-size: 8"),
    ]);
    let nothing = json!({"weights_bytes": null, "kv_bytes": null, "kv_tokens": null, "requests": null});
    all[..4].iter().for_each(|memory| assert_eq!(*memory, nothing));
    assert!(all[4]["weights_bytes"].is_i64() && all[4]["kv_bytes"].is_null() && all[4]["requests"].is_null());
}

#[test]
fn a_name_stands_for_its_model_and_never_for_a_relative() {
    let cases = [
        ("dsr1", "deepseek-r1"),
        ("/mnt/flash/dsr1-0528-nvfp4-v2/", "deepseek-r1"),
        ("/hub/models--deepseek-ai--DeepSeek-R1-0528/snapshots/4236a6af", "deepseek-r1"),
        ("hf:amd/DeepSeek-R1-0528-MXFP4-Preview", "deepseek-r1"),
        ("deepseekv4-fp4", "deepseek-v4-pro"),
        ("dsv4flash", "deepseek-v4-flash"),
        ("gptoss20b", "gpt-oss-20b"),
        ("gptoss", "gpt-oss-120b"),
        ("GLM-5.3", "glm-5.3"),
        ("kimi-k25-nvfp4", "kimi-k2.5"),
        ("Kimi-K2-Instruct", "kimi-k2"),
        ("qwen3_5_fp8", "qwen3.5-397b"),
        ("Qwen/Qwen3.5-35B-A3B-FP8", "qwen3.5-35b"),
        ("nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-NVFP4", "nemotron-3-super"),
        ("dsv41flash", ""),
        ("deepseek-ai/DeepSeek-V4.1", ""),
        ("zai-org/GLM-5.3-Flash", ""),
        ("GLM-5V", ""),
        ("Kimi-K3.1-Pro", ""),
        ("Qwen/Qwen3.5-9B", ""),
        ("Qwen/Qwen3-30B-A3B-Instruct-2507", ""),
        ("DeepSeek-R1-0528-Qwen3-8B", ""),
        ("/models/deepseek-r1/distill-7b", ""),
        ("Kimi-K2.5-NVFP4-eagle3", ""),
    ];
    for (path, expected) in cases {
        let sandbox = Sandbox::with(&[("a.yaml", &job(path, "b300", "sglang", "tp-size: 8"))]);
        let text = sandbox.run(&["explain", "memory"]).stdout;
        let found = text.split_once("in GiB, for ").map_or("", |(_, rest)| rest.split(' ').next().unwrap());
        assert_eq!(found, expected, "{path}");
    }
}

#[test]
fn a_models_facts_follow_its_checkpoint() {
    let sandbox = Sandbox::with_source(
        r#"model eight : glm-5.2 { repo = "zai-org/GLM-5.2-FP8"; precision = fp8 }
model four : glm-5.2 { path = "glm"; precision = fp4 }
recipe a : base {
  model = eight; parallel = tp(8)
  require model.fp8-block == 128 and model.sparse-attention and model.bundled-draft == "none", "eight"
  require minimax-m2.7.max-context == 204800 and kimi-k2.max-context == 131072, "contexts"
}
recipe b : base {
  model = four; hardware = b200; parallel = tp(8)
  require model.quantization == nvfp4 and not has(model.fp8-block), "four"
}"#,
    );
    sandbox.run(&["check"]).exits(0).says("no findings");
}

/// The findings of the three rules in one job, as "severity rule: message".
fn fit_findings(job: &str) -> Vec<String> {
    let findings = Sandbox::with(&[("a.yaml", job)]).findings(&[]);
    let text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    let own = findings.iter().filter(|finding| text(finding, "rule").ends_with("-fit"));
    own.map(|it| format!("{} {}: {}", text(it, "severity"), text(it, "rule"), text(it, "message"))).collect()
}

#[test]
fn weights_are_an_error_only_above_the_ceiling_and_with_the_shape_unchanged() {
    let one_gpu = |flags: &str| fit_findings(&job("dsr1", "h200", "sglang", &format!("tp-size: 1, {flags}")));
    assert!(one_gpu("").concat().starts_with("error weights-fit"));
    assert!(one_gpu(r#"json-model-override-args: '{"max_position_embeddings": 9}'"#).concat().starts_with("error"));
    assert_eq!(one_gpu(r#"json-model-override-args: '{"text_config": {"num_hidden_layers": 4}}'"#), [""; 0]);
    assert_eq!(one_gpu("enable-paged-experts: true"), [""; 0]);

    // A label may be wrong, so only a checkpoint that the job names is taken at its own widths.
    let flags = "tensor-parallel-size: 8, gpu-memory-utilization: 0.9";
    assert!(fit_findings(&job("hf:zai-org/GLM-5.2", "h200", "vllm", flags)).concat().starts_with("error"));
    let unsure = job("glm-5.2-bf16", "h200", "vllm", flags);
    assert!(fit_findings(&unsure).concat().starts_with("warning weights-fit"));
}

#[test]
fn a_load_far_beyond_the_pool_is_told_how_many_requests_fit() {
    let source = |load: &str| {
        let model = "model glm : glm-5.2 { repo = \"zai-org/GLM-5.2-FP8\"; precision = fp8 }";
        format!(
            "{model}\nrecipe a : base {{ model = glm; hardware = mi300x; workload = 8k1k; parallel = tp(8); {load} }}"
        )
    };
    let sandbox = Sandbox::with_source(&source("batch = 4096; conc = 4096"));
    let job = json_of(&sandbox, &["list"])["rows"][0]["jobs"][0].take();
    let fit = job["roles"]["agg"]["memory"]["requests"].as_i64().unwrap();
    assert!((50..150).contains(&fit) && job["capacity"] == 4096, "{job}");
    sandbox.run(&["check"]).exits(0).says(&format!("warning[requests-fit]: about {fit} requests of 9216 tokens fit"));
    sandbox.run(&["show"]).exits(0).says(&format!("room for {fit} requests"));
    sandbox.run(&["list"]).exits(0).says(&format!("4096  ~{fit}"));
    for load in ["batch = 4096; conc = 128", "batch = 128; conc = 4096"] {
        assert!(!Sandbox::with_source(&source(load)).run(&["check"]).exits(0).stderr.contains("requests-fit"));
    }
}

#[test]
fn the_states_of_drafted_tokens_count_too() {
    let flags = "tp-size: 8, disable-radix-cache: true, max-running-requests: 2048";
    assert_eq!(fit_findings(&job("qwen3.5-fp8", "h200", "sglang", flags)), [""; 0]);
    let flags = format!("{flags}, speculative-algorithm: EAGLE, speculative-num-steps: 3");
    assert!(fit_findings(&job("qwen3.5-fp8", "h200", "sglang", &flags)).concat().starts_with("warning states-fit"));
}

#[test]
fn the_terms_of_explain_add_up_to_the_pool() {
    let sandbox = Sandbox::with(&[
        ("a.yaml", &job("qwen3.5-fp8", "h200", "sglang", "tp-size: 8")),
        ("b.yaml", &job("dsr1", "h200", "vllm", "tensor-parallel-size: 8")),
        ("c.yaml", &job("dsr1", "h200", "trtllm", "tensor_parallel_size: 8, kv_cache_config: {max_tokens: 9999}")),
    ]);
    let estimates = json_of(&sandbox, &["explain", "agg.memory.kv_bytes"])["estimates"].take();
    assert_eq!(estimates.as_array().unwrap().len(), 3);
    for estimate in estimates.as_array().unwrap() {
        let sum: f64 = estimate["terms"].as_array().unwrap().iter().map(|term| number(term, "bytes")).sum();
        assert_near(sum, number(&estimate["memory"], "kv_bytes"), 1e-6);
    }
}

#[test]
fn absurd_sizes_give_figures_or_findings_and_no_crash() {
    let huge = i64::MAX;
    let jobs = [
        job("qwen3.5", "h200", "sglang", &format!("tp-size: {huge}, pp-size: {huge}, max-running-requests: {huge}")),
        job("dsv4", "h200", "sglang", "tp-size: 8, swa-full-tokens-ratio: .inf, mem-fraction-static: .nan"),
        job("qwen3.5", "h200", "sglang", "tp-size: 8, max-mamba-cache-size: 1, moe-dense-tp-size: 0"),
        job("dsr1", "h200", "vllm", &format!("data-parallel-size: {huge}, max-num-batched-tokens: {huge}")),
    ];
    for memory in estimates(&jobs) {
        assert!(memory.as_object().unwrap().values().all(|it| it.is_null() || it.as_i64() >= Some(0)), "{memory}");
    }
}

#[test]
fn the_estimates_are_near_what_real_engines_logged() {
    let Some(corpus) = corpus() else { return };
    corpus.judge("score_memory.py", &[RECIPEC, &corpus.beside("data/memory/observations.jsonl")]).exits(0);
}
