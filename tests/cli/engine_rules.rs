//! The rules about engine flags, variables, parallelism and the model.

mod variations;

use serde_json::Value;

use crate::support::{Run, Sandbox, corpus};

/// A job in schema 1 with one worker of eight H200s in each role.
#[derive(Clone)]
struct Job {
    engine: &'static str,
    image: &'static str,
    model: &'static str,
    /// Each role's flags, as the inside of a flow mapping.
    roles: Vec<(&'static str, String)>,
    env: &'static str,
    rest: &'static str,
}

const BENCHMARK: &str = "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4, 256]}";
const NIGHTLY: &str = "lmsysorg/sglang:nightly-dev-20260818";

fn job(engine: &'static str, image: &'static str, flags: &str) -> Job {
    Job { engine, image, model: "my-model", roles: vec![("aggregated", flags.into())], env: "", rest: "" }
}

fn sglang(flags: &str) -> Job {
    job("sglang", "lmsysorg/sglang:v0.5.17", flags)
}

fn vllm(flags: &str) -> Job {
    job("vllm", "vllm/vllm-openai:v0.27.1", flags)
}

fn trtllm(flags: &str) -> Job {
    job("trtllm", "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc21", flags)
}

impl Job {
    fn image(self, image: &'static str) -> Self {
        Self { image, ..self }
    }

    fn model(self, model: &'static str) -> Self {
        Self { model, ..self }
    }

    fn env(self, env: &'static str) -> Self {
        Self { env, ..self }
    }

    fn with(self, rest: &'static str) -> Self {
        Self { rest, ..self }
    }

    /// The flags so far become prefill's.
    fn decode(self, flags: &str) -> Self {
        Self { roles: vec![("prefill", self.roles[0].1.clone()), ("decode", flags.into())], ..self }
    }

    fn yaml(&self) -> String {
        let Self { engine, image, model, roles, env, rest } = self;
        let (mut counts, mut variables, mut flags) = (String::new(), String::new(), String::new());
        for (role, stated) in roles {
            let short = role.replace("aggregated", "agg");
            counts += &format!(", {short}_nodes: 1, {short}_workers: 1");
            variables += &format!("  {role}_environment: {{{env}}}\n");
            flags += &format!("    {role}: {{{stated}}}\n");
        }
        format!(
            "name: demo\nmodel: {{path: {model}, container: \"{image}\", precision: fp8}}\n\
             resources: {{gpu_type: h200, gpus_per_node: 8{counts}}}\n\
             backend:\n  type: {engine}\n{variables}  {engine}_config:\n{flags}{rest}\n"
        )
    }
}

fn describe(finding: &Value) -> String {
    let text = |field: &str| finding[field].as_str().unwrap_or_default();
    format!("{} {}: {}; {}", text("severity"), text("rule"), text("message"), text("help"))
}

/// Each job must give no finding (`""`), or only findings that start with the text before ` | ` and hold the rest.
#[track_caller]
fn expect(cases: &[(Job, &str)]) {
    let sandbox = Sandbox::new();
    cases.iter().enumerate().for_each(|(at, (job, _))| sandbox.write(&format!("{at:03}.yaml"), job.yaml()));
    let findings = sandbox.findings(&[]);
    let mut wrong = String::new();
    for (at, (job, expected)) in cases.iter().enumerate() {
        let of_file = findings.iter().filter(|finding| finding["file"] == format!("{at:03}.yaml"));
        let found: Vec<String> = of_file.map(describe).collect();
        let (start, part) = expected.split_once(" | ").unwrap_or((expected, ""));
        if found.is_empty() != expected.is_empty() || !found.iter().all(|it| it.starts_with(start) && it.contains(part))
        {
            wrong += &format!("\n{}expected {expected:?}\nfound {found:#?}\n", job.yaml());
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn gpus_follow_each_engines_arithmetic() {
    expect(&[
        (sglang("tp-size: 8, dp-size: 8, ep-size: 8, enable-dp-attention: true"), ""),
        (sglang("tp-size: 8, dp-size: 8"), "error world-size | needs 64 GPUs but each worker has 8"),
        (sglang("tp: 4, dp: '2'"), ""),
        (sglang("tensor_parallel_size: 4"), "warning world-size | uses 4 GPUs"),
        (sglang("tp-size: 8, attn-dp-size: 8").image("lmsysorg/sglang:v1.0.1"), ""),
        (sglang("tp-size: 9223372036854775807, pp-size: 9223372036854775807"), "error world-size"),
        (vllm("tensor-parallel-size: 4, pipeline-parallel-size: 4"), "error world-size | needs 16"),
        (vllm("tensor-parallel-size: 8, decode-context-parallel-size: 8"), ""),
        (trtllm("tensor_parallel_size: 8, moe_expert_parallel_size: 8, enable_attention_dp: true"), ""),
        (trtllm("tensor_parallel_size: 8, context_parallel_size: 2"), "error world-size | needs 16"),
        (sglang("tp-size: 8, dp-size: 3, enable-dp-attention: true"), "error parallel-shape | split by 1, 2, 4, 8"),
        (vllm("tensor-parallel-size: 8, decode-context-parallel-size: 3"), "error parallel-shape"),
        (
            trtllm("tensor_parallel_size: 8, moe_expert_parallel_size: 4, moe_tensor_parallel_size: 4"),
            "error parallel-shape",
        ),
    ]);
}

#[test]
fn sizes_must_suit_the_model() {
    let experts = "tp-size: 8, moe-a2a-backend: deepep, ep-num-redundant-experts: 4";
    expect(&[
        (sglang(experts).model("dsr1"), "error model-shape | experts (260)"),
        (sglang(experts), ""),
        (vllm("tensor-parallel-size: 8, enable-expert-parallel: true").model("Qwen/Qwen3-32B"), "error model-shape"),
        (
            vllm("tensor-parallel-size: 8, decode-context-parallel-size: 2").model("qwen3-32b"),
            "error model-shape | 8 KV heads",
        ),
        (
            trtllm("tensor_parallel_size: 8, moe_config: {load_balancer: {num_slots: 128}}").model("dsr1"),
            "error model-shape",
        ),
        (sglang("tp-size: 8").model("kimi-k3"), "error weights-fit | 4-bit"),
        (sglang("tp-size: 8, cpu-offload-gb: 100").model("kimi-k3"), ""),
        // This checkpoint has four-bit experts, whatever its label says.
        (sglang("tp-size: 8").model("deepseek-v4-pro"), ""),
        (sglang("tp-size: 8, mem-fraction-static: 0.5").model("dsr1"), "error weights-fit"),
        (sglang("tp-size: 8, mem-fraction-static: 0.57").model("dsr1"), "warning weights-fit"),
        (trtllm("tensor_parallel_size: 8, kv_cache_config: {free_gpu_memory_fraction: 0.3}").model("dsr1"), ""),
        (sglang("tp-size: 1, dp-size: 8").model("DeepSeek-R1-Distill-Qwen-7B"), ""),
    ]);
}

#[test]
fn flags_are_checked_against_the_images_release() {
    let (old, new) = ("lmsysorg/sglang:v0.5.8", "lmsysorg/sglang:v1.0.1");
    expect(&[
        (sglang("tp-size: 8, trust-remot-code: true"), "error engine-flag | did you mean `trust-remote-code`"),
        (sglang("tp-size: 8, trust-remot-code: true").image(NIGHTLY), "warning engine-flag | `trust-remote-code`"),
        (sglang("tp-size: 8, trust-remot-code: false"), "warning engine-flag | `trust-remote-code`"),
        (sglang("tp-size: 8, brand-new-thing: 1"), "warning engine-flag"),
        (sglang("tp-size: 8, cuda-graph-max-bs: 8").image(new), "error engine-flag | `cuda-graph-max-bs-decode`"),
        (sglang("tp-size: 8, cuda-graph-max-bs: 8").image("lmsysorg/sglang:v1.2.0"), "warning engine-flag"),
        (sglang("tp-size: 8, cuda-graph-max-bs: 8").image(NIGHTLY), ""),
        (sglang("tp-size: 8, cuda-graph-max-bs-decode: 8").image(old), "error engine-flag | added in 0.5.14"),
        (sglang("tp-size: 8, cuda-graph-max-bs-decode: 8").image("lmsysorg/sglang:v0.5.8-20260301"), ""),
        (sglang("tp-size: 8, dp-size: 8, enable-dp-attention: true").image(new), "error engine-flag | `attn-dp-size`"),
        (sglang("tp-size: 8, enable-dp-attention: false").image(new), ""),
        (sglang("tp-size: 8, mem-fraction: 0.8"), ""),
        (sglang("tp-size: 8, pp: 1"), "error engine-flag | is short for"),
        (sglang("tp-size: 8, --page-size: 64").image(NIGHTLY), "error engine-flag | `page-size`"),
        (sglang("tp-size: 8, max-num-seqs: 64"), "error engine-flag | `max-running-requests`"),
        (vllm("tensor-parallel-size: 8, cudagraph_mode: FULL"), "error engine-flag | inside `compilation-config`"),
        (
            vllm("tensor-parallel-size: 8, compilation-config.cudagraph_mod: FULL"),
            "error engine-flag | `cudagraph_mode`",
        ),
        (
            vllm(r#"tensor-parallel-size: 8, compilation-config: '{"pass_config": {"fuse_atn_quant": true}}'"#),
            "error engine-flag | `fuse_attn_quant`",
        ),
        (trtllm("tensor_parallel_size: 8, max-batch-size: 8"), "error engine-flag | `max_batch_size`"),
        (trtllm("tensor_parallel_size: 8, free_gpu_memory_fraction: 0.8"), "error engine-flag | `kv_cache_config`"),
        (
            trtllm("tensor_parallel_size: 8, kv_cache_config: {enable_blok_reuse: true}"),
            "warning engine-flag | `enable_block_reuse`",
        ),
        (trtllm("tensor_parallel_size: 8, brand_new_thing: 1"), "warning engine-flag | has no key"),
    ]);
}

#[test]
fn flags_depend_on_the_entry_point() {
    const OWN_SERVER: &str = "frontend: {type: vllm, enable_multiple_frontends: false}";
    expect(&[
        (vllm("tensor-parallel-size: 8, tool-call-parser: hermes"), "error engine-flag | `dyn-tool-call-parser`"),
        (vllm("tensor-parallel-size: 8, tool-call-parser: hermes").with(OWN_SERVER), ""),
        (vllm("tensor-parallel-size: 8, dyn-tool-call-parser: hermes, connector: nixl"), ""),
        (
            vllm("tensor-parallel-size: 8, dyn-tool-call-parser: hermes").with(OWN_SERVER),
            "error engine-flag | Dynamo worker",
        ),
        (sglang("tp-size: 8").with("frontend: {args: {router_mode: kv}}"), "warning engine-flag | `router-mode`"),
        (sglang("tp-size: 8").with("frontend: {args: {router-mode: kv, brand-new: 1}}"), ""),
    ]);
}

#[test]
fn values_are_read_as_the_engine_reads_them() {
    expect(&[
        (sglang("tp-size: eight"), "error flag-value | takes an integer"),
        (sglang("tp-size: 0"), "error flag-value | at least 1"),
        (sglang("tp-size: 8, page-size: 64.0"), "error flag-value"),
        (sglang("tp-size: 8, mem-fraction-static: .nan"), "error flag-value"),
        (sglang("tp-size: 8, mem-fraction-static: 82").image(NIGHTLY), "error flag-value | write 0.82"),
        (sglang("tp-size: 8, mem-fraction-static: 82").image("lmsysorg/sglang:v2.0.0"), "warning flag-value"),
        (sglang("tp-size: 8, trust-remote-code: 'true'"), "error flag-value | without quotes"),
        (sglang("tp-size: 8, quantization: yes"), "error flag-value | takes text"),
        (sglang("tp-size: 8, attention-backend: flashinfre"), "error flag-value | `flashinfer`"),
        (sglang("tp-size: 8, attention-backend: flashinfre").image(NIGHTLY), "warning flag-value"),
        (
            sglang("tp-size: 8, attention-backend: nsa").image("lmsysorg/sglang:v1.0.1"),
            "error flag-value | write `dsa`",
        ),
        (sglang("tp-size: 8, speculative-algorithm: EAGEL"), "warning flag-value | `EAGLE`"),
        (sglang("tp-size: 8, cuda-graph-bs: [1, two]"), "error flag-value | `two`"),
        (sglang("tp-size: 8, cuda-graph-bs: 8, context-length: 8k, chunked-prefill-size: -1"), ""),
        (sglang(r#"tp-size: 8, json-model-override-args: '{"a": True}'"#), "error flag-value | not valid JSON"),
        (vllm("tensor-parallel-size: 8, compilation-config: {mode: 0}"), r#"error flag-value | '{"mode":0}'"#),
        (
            vllm(r#"tensor-parallel-size: 8, speculative-config: '{"method": "mtp", "num_speculative_tokens": 0}'"#),
            "error flag-value",
        ),
        (trtllm("tensor_parallel_size: 8, moe_config: {backend: cutlass}"), "warning flag-value | `CUTLASS`"),
        (
            trtllm(
                "tensor_parallel_size: 8, enable_attention_dp: true, moe_config: {backend: WIDEEP}, cuda_graph_config: null",
            ),
            "",
        ),
        (trtllm("tensor_parallel_size: 8, kv_cache_config: {free_gpu_memory_fraction: 1.5}"), "error flag-value"),
        (
            sglang("tp-size: 8, tensor-parallel-size: 4"),
            "warning flag-spelt-twice | `tensor-parallel-size` has no effect",
        ),
        (vllm("tensor-parallel-size: 8, enforce-eager: true, no-enforce-eager: true"), "warning flag-spelt-twice"),
        (vllm("tensor-parallel-size: 8, enable-prefix-caching: false"), "warning ineffective-flag"),
        (vllm("tensor-parallel-size: 8, enable-prefix-caching: false, no-enable-prefix-caching: true"), ""),
        (vllm("tensor-parallel-size: 8, enforce-eager: false"), ""),
    ]);
}

#[test]
fn variables_are_reported_only_when_misspelt_or_removed() {
    let (plain, new) = (|| sglang("tp-size: 8"), "lmsysorg/sglang:v1.0.1");
    expect(&[
        (plain().env("SGLANG_DISAGGREGATION_WAITNG_TIMEOUT: '1'"), "warning engine-variable | WAITING_TIMEOUT"),
        (plain().env("NCCL_CUMEM_ENABEL: '1'"), "warning engine-variable | `NCCL_CUMEM_ENABLE`"),
        (plain().env("SGLANG_SOMETHING_OF_OUR_OWN: '1', MY_VARIABLE: '1'"), ""),
        (plain().env("SGLANG_ENABLE_SPEC_V2: '1'"), "warning engine-variable | nothing takes its place"),
        (plain().env("SGLANG_ENABLE_SPEC_V2: '1'").image(NIGHTLY), ""),
        (plain().env("SGL_DISABLE_TP_MEMORY_INBALANCE_CHECK: '1'").image(new), ""),
        (plain().env("SGL_ENABLE_JIT_DEEPGEMM: '1'"), ""),
        (
            plain().env("SGL_ENABLE_JIT_DEEPGEMM: '1'").image(new),
            "error engine-variable | `SGLANG_ENABLE_JIT_DEEPGEMM`",
        ),
        (
            vllm("tensor-parallel-size: 8").env("VLLM_ATTENTION_BACKEND: X"),
            "warning engine-variable | `attention-backend`",
        ),
    ]);
}

#[test]
fn speculation_needs_a_draft_and_consistent_numbers() {
    let mtp = "tp-size: 8, speculative-algorithm: EAGLE, speculative-num-steps: 2, speculative-eagle-topk: 1";
    let pinned = |tokens: u8, length: f64| {
        let config = format!(
            r#"{{"method": "mtp", "num_speculative_tokens": {tokens}, "rejection_sample_method": "synthetic", "synthetic_acceptance_length": {length}}}"#
        );
        vllm(&format!("tensor-parallel-size: 8, speculative-config: '{config}'")).model("dsv4")
    };
    expect(&[
        (sglang(mtp).model("dsr1"), ""),
        (sglang(mtp).model("kimi-k2.5"), "error speculation | no MTP layers"),
        (sglang(&format!("{mtp}, speculative-num-draft-tokens: 4")), "warning speculation | set it to 3"),
        (sglang("tp-size: 8, speculative-num-steps: 2"), "warning speculation | is off"),
        (sglang("tp-size: 8, speculative-algorithm: EAGLE, speculative-eagle-topk: 1"), "error speculation | steps"),
        (sglang("tp-size: 4, pp-size: 2, speculative-algorithm: EAGLE"), "error speculation | pipeline"),
        (
            sglang("tp-size: 8, speculative-algorithm: DSPARK").image("lmsysorg/sglang:v0.5.14"),
            "error speculation | 0.5.16",
        ),
        (vllm("tensor-parallel-size: 8, spec-method: eagle3, spec-tokens: 3"), "error speculation | draft model"),
        (
            trtllm("tensor_parallel_size: 8, speculative_config: {max_draft_len: 3}"),
            "error speculation | `decoding_type`",
        ),
        (pinned(2, 2.27), ""),
        (pinned(2, 2.49), "warning benchmark-policy | the length for 2 is 2.27"),
        (pinned(2, 3.5), "error speculation | between 1 and 3"),
        (sglang(mtp).env("SGLANG_SIMULATE_ACC_LEN: '2'").with("benchmark: {type: gsm8k}"), "warning benchmark-policy"),
    ]);
}

#[test]
fn prefill_and_decode_must_agree() {
    let speculating = "tensor-parallel-size: 8, spec-method: mtp, spec-tokens: 1";
    expect(&[
        (sglang("tp-size: 8, kv-cache-dtype: bf16").decode("tp-size: 8, kv-cache-dtype: bfloat16, page-size: 64"), ""),
        (
            sglang("tp-size: 8, kv-cache-dtype: bf16").decode("tp-size: 8, kv-cache-dtype: fp8_e4m3"),
            "error prefill-decode-mismatch",
        ),
        (
            sglang("tp-size: 8, disaggregation-transfer-backend: nixl").decode("tp-size: 8"),
            "error prefill-decode-mismatch | `mooncake`",
        ),
        (sglang("tp-size: 8").decode("tp-size: 4, pp-size: 2"), "error prefill-decode-mismatch | pipeline"),
        (sglang("tp-size: 8").decode("tp-size: 8, disaggregation-mode: prefill"), "error flag-conflict"),
        (sglang("tp-size: 8").decode("tp-size: 8, enable-hierarchical-cache: true"), "error flag-conflict | radix"),
        (vllm("tensor-parallel-size: 8").decode(speculating), ""),
        (
            vllm("tensor-parallel-size: 8").decode(speculating).image("vllm/vllm-openai:v0.30.0"),
            "warning prefill-decode-mismatch",
        ),
    ]);
}

#[test]
fn load_is_weighed_for_each_rank() {
    let dep = "tp-size: 8, dp-size: 8, enable-dp-attention: true";
    let cases = [
        (sglang("tp-size: 8, max-running-requests: 128"), ""),
        (sglang("tp-size: 8, max-running-requests: 127"), "warning concurrency-over-cap | twice the 127"),
        (sglang("tp-size: 8, speculative-algorithm: EAGLE"), "warning concurrency-over-cap | default is 48"),
        (sglang(&format!("{dep}, max-running-requests: 64")), "warning concurrency-over-cap"),
        (trtllm("tensor_parallel_size: 8, enable_attention_dp: true, max_batch_size: 16"), ""),
        (trtllm("tensor_parallel_size: 8, max_batch_size: 16"), "warning concurrency-over-cap"),
        (sglang(&format!("{dep}, max-running-requests: 4")), "error batch-budget | leave each rank none"),
        (sglang(&format!("{dep}, chunked-prefill-size: 256, page-size: 64")), "error batch-budget | multiple of 512"),
        (vllm("tensor-parallel-size: 8, max-num-seqs: 256, max-num-batched-tokens: 128"), "error batch-budget"),
        (sglang(&format!("{dep}, max-running-requests: 256, cuda-graph-max-bs: 32")), ""),
        (
            sglang(&format!("{dep}, max-running-requests: 256, cuda-graph-max-bs: 16")),
            "warning graph-coverage | up to 32",
        ),
        (sglang("tp-size: 8, max-running-requests: 4096, cuda-graph-max-bs: 256"), ""),
        (sglang("tp-size: 8, context-length: 2047"), "warning context-too-short"),
        (sglang("tp-size: 8, context-length: 512"), "error context-too-short"),
        (trtllm("tensor_parallel_size: 8, max_seq_len: 1064").decode("tensor_parallel_size: 8, max_seq_len: 2088"), ""),
    ];
    expect(&cases.map(|(job, expected)| (job.with(BENCHMARK), expected)));
}

/// A recipe of one worker in each role, from source.
fn built(engine: &str, image: &str, settings: &str) -> Run {
    let source = format!(
        "model small {{ path = \"small\"; precision = fp8 }}\nrecipe a {{\n  model = small; hardware = h200; topology = 1p1d\n  \
         engine = {engine}; image = \"{image}\"\n  {settings}\n}}\n"
    );
    Sandbox::with(&[("a.recipe", &source)]).run(&["build", "--stdout"])
}

#[test]
fn typed_settings_are_spelt_for_the_release() {
    const SPECULATING: &str = "parallel = dep(8); speculative = mtp(3, acceptance = 2.78)";
    let (sglang, trtllm) = ("lmsysorg/sglang:", "nvcr.io/nvidia/tensorrt-llm/release:");
    // Each line of the YAML comes with the number of roles that have it.
    type Lines = &'static [(&'static str, usize)];
    let cases: [(&str, String, Lines); 8] = [
        (
            "sglang",
            format!("{sglang}v0.5.13"),
            &[("enable-dp-attention: true", 2), ("SPEC_V2", 2), ("draft-tokens: 4", 1), ("ACC_LEN: \"2.78\"", 1)],
        ),
        ("sglang", format!("{sglang}v1.0.1"), &[("attn-dp-size: 8", 2), ("data-parallel-size", 0), ("SPEC_V2", 0)]),
        ("sglang", format!("{sglang}nightly-dev-20261107"), &[("attn-dp-size: 8", 2), ("enable-dp-attention", 0)]),
        ("sglang", format!("{sglang}nightly-dev-20260527"), &[("enable-dp-attention: true", 2), ("SPEC_V2", 0)]),
        ("sglang", format!("{sglang}nightly"), &[("data-parallel-size: 8", 2), ("SPEC_V2", 0)]),
        (
            "vllm",
            "vllm/vllm-openai:v0.27.1".into(),
            &[("tensor-parallel-size: 1", 2), ("data-parallel-size: 8", 2), ("_length\":2.78}", 2)],
        ),
        (
            "trtllm",
            format!("{trtllm}1.3.0rc17"),
            &[("num_nextn_predict_layers: 3", 2), ("ACCEPTED_TOKENS: \"1.78\"", 2)],
        ),
        ("trtllm", format!("{trtllm}1.3.0rc18"), &[("max_draft_len: 3", 2), ("enable_attention_dp: true", 2)]),
    ];
    for (engine, image, lines) in cases {
        let yaml = built(engine, &image, SPECULATING).exits(0).stdout;
        lines.iter().for_each(|(line, roles)| assert_eq!(yaml.matches(line).count(), *roles, "{line} in\n{yaml}"));
    }
    built("vllm", "x", "parallel = tp(8, ep = 4)").exits(1).says("`ep` is 1 or 8, not 4");
    built("trtllm", "x", "parallel = tp(8); speculative = eagle(2, draft = \"d\")").exits(1).says("write `eagle3`");
    built("sglang", "v0.5.8", "parallel = tp(8, dcp = 8)").exits(1).says("no decode context parallelism");
}

#[test]
fn a_spelling_that_depends_on_an_unknown_release_is_reported() {
    let warns = |image, settings| built("sglang", image, settings).exits(0).stderr.contains("SGLang 1.0 refuses");
    assert!(warns("lmsysorg/sglang:latest", "parallel = dep(8)"));
    assert!(!warns("lmsysorg/sglang:latest", "parallel = dep(8); engine-version = \"1.0.1\""));
    assert!(!warns("lmsysorg/sglang:latest", "parallel = tep(8)"));
    assert!(!warns("lmsysorg/sglang:nightly-dev-20260818", "parallel = dep(8)"));
}

#[test]
fn sglang_drafts_what_the_other_engines_draft() {
    let yaml = |settings| built("sglang", "lmsysorg/sglang:v0.5.17", settings).exits(0).stdout;
    assert!(yaml("parallel = tp(8); speculative = ngram(3)").contains("speculative-ngram-max-bfs-breadth: 1"));
    assert!(yaml("parallel = tp(8); speculative = eagle3(3, draft = \"d\", topk = 4)").contains("draft-tokens: 13"));
}

#[test]
fn sglangs_own_rewrites_come_before_its_checks() {
    let newest = "lmsysorg/sglang:v1.0.1";
    let adaptive = "tp-size: 8, speculative-algorithm: EAGLE, speculative-adaptive: true, speculative-eagle-topk: 1";
    let ranks = "dp-size: 8, enable-dp-attention: true";
    expect(&[
        (sglang("tp-size: 8, dp-size: 8, dwdp-size: 8"), ""),
        (sglang("tp-size: 8, dp-size: 2, enable-prefill-cp: true, cp-strategy: zigzag").model("dsr1"), ""),
        (sglang("tp-size: 8, page-size: 256, chunked-prefill-size: 8256").model("glm-5-fp8"), ""),
        (sglang("tp-size: 8, chunked-prefill-size: 8256").model("deepseek-v4-pro"), "error batch-budget | size 256"),
        (sglang("tp-size: 8, page-size: 256").decode("tp-size: 8, page-size: 128").model("deepseek-v4-pro"), ""),
        (sglang(adaptive), ""),
        (sglang(&format!("{adaptive}, speculative-num-steps: 0")), ""),
        (sglang(&format!("{adaptive}, {ranks}")), "error speculation | steps are missing"),
        (sglang("tp-size: 8, speculative-algorithm: DFLY, speculative-num-draft-tokens: 8").image(newest), ""),
        (sglang("tp-size: 8, speculative-algorithm: EAGLE3, enable-return-aux-hidden-states: true").image(newest), ""),
        (sglang(&format!("tp-size: 8, {ranks}, max-running-requests: 4")).image("sglang"), "warning batch-budget"),
    ]);
}

#[test]
fn a_demand_holds_in_the_releases_that_make_it() {
    let dispatch = || sglang("tp-size: 8, ep-size: 8, ep-dispatch-algorithm: static");
    expect(&[
        (dispatch(), "error flag-conflict | all-to-all"),
        (dispatch().image("lmsysorg/sglang:v0.5.16"), ""),
        (dispatch().image("lmsysorg/sglang:nightly-dev-20260527"), ""),
        (dispatch().image(NIGHTLY), "warning flag-conflict | all-to-all"),
        // 0.5.13 came two weeks later, and takes this size.
        (sglang("tp-size: 8, moe-dense-tp-size: 8").image("lmsysorg/sglang:nightly-dev-20260527"), ""),
        (sglang("tp-size: 8, moe-dense-tp-size: 8").image("lmsysorg/sglang:v0.5.12"), "error parallel-shape"),
    ]);
}

#[test]
fn source_gets_the_findings_that_yaml_gets() {
    let image = "vllm/vllm-openai:v0.27.1";
    built("vllm", image, "parallel = tp(8); flags.compilation-config.mode = 0; flags.enable-prefix-caching = false")
        .exits(0)
        .says("no-enable-prefix-caching: true");
    built("vllm", image, "parallel = tp(8); flags.compilation-config.cudagraph_mod = 0")
        .exits(1)
        .says("`cudagraph_mode`");
    built("vllm", image, "parallel = tp(8); memory = 0.9; gpus = 4")
        .exits(1)
        .says("needs 8 GPUs but each worker has 4");
}

#[test]
fn fixes_rename_only_what_is_certain() {
    let before = sglang("tp-size: 8, cuda-graph-max-bs: 8, trust-remot-code: true, enable-metrics: 'true', xp-size: 1");
    let sandbox = Sandbox::with(&[("a.yaml", &before.image("lmsysorg/sglang:v1.0.1").yaml())]);
    sandbox.run(&["check", "--fix"]).exits(1).says("`xp-size`");
    let after = "tp-size: 8, cuda-graph-max-bs-decode: 8, trust-remote-code: true, enable-metrics: true, xp-size: 1";
    assert_eq!(sandbox.read("a.yaml"), sglang(after).image("lmsysorg/sglang:v1.0.1").yaml());
}

#[test]
fn real_recipes_get_no_engine_error_and_few_warnings() {
    let Some(corpus) = corpus() else { return };
    const RULES: &str = "batch-budget benchmark-policy concurrency-over-cap context-too-short engine-flag \
        engine-variable flag-conflict flag-spelt-twice flag-value graph-coverage ineffective-flag model-shape \
        parallel-shape prefill-decode-mismatch speculation weights-fit world-size";
    let folders = ["srt-slurm", "inferencex/benchmarks/multi_node/srt-slurm-recipes"].map(|folder| corpus.path(folder));
    let mut findings = Sandbox::new().findings(&[&folders[0], &folders[1]]);
    findings.retain(|finding| RULES.split_whitespace().any(|rule| finding["rule"] == rule));
    let errors: Vec<&Value> = findings.iter().filter(|finding| finding["severity"] == "error").collect();
    assert!(errors.is_empty(), "{errors:#?}");

    let mut files: Vec<&str> = findings.iter().map(|finding| finding["file"].as_str().unwrap()).collect();
    files.dedup();
    assert!(files.len() <= 72, "{} of 1,024 files have a warning", files.len());
    for (rule, file) in [
        ("world-size", "gb300-fp4/glm5-mtp.yaml"),
        ("context-too-short", "1k1k/agg-tp1.yaml"),
        ("batch-budget", "ctx2_gen1_dep8_batch640_eplb0_mtp0_640.yaml"),
        ("concurrency-over-cap", "h200/8k1k/bs128-agg-tp-mtp.yaml"),
    ] {
        let is_it = |finding: &Value| finding["rule"] == rule && finding["file"].as_str().unwrap().ends_with(file);
        assert!(findings.iter().any(is_it), "no {rule} in {file}");
    }
}

#[test]
fn a_dynamo_worker_takes_the_flags_of_its_router() {
    let job = "name: x\nmodel: {path: m, container: c, precision: fp8}\n\
               resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}\n\
               backend: {sglang_config: {aggregated: {tp-size: 8, router-mode: kv}}}\n";
    Sandbox::with(&[("a.yaml", job)]).run(&["check", "--deny-warnings"]).exits(0);
    let without_dynamo = format!("{job}frontend: {{type: sglang}}\n");
    Sandbox::with(&[("a.yaml", &without_dynamo)]).run(&["check"]).exits(1).says("only a Dynamo worker takes it");
}
