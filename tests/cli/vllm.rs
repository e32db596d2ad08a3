//! What the demands' own examples do not show of vLLM and TensorRT-LLM: releases, srtctl's part, and spelling.

use crate::support::Sandbox;

/// The findings of a disaggregated job whose roles both have `args`, each as its severity and its demand or rule.
fn found(image: &str, engine: &str, env: &str, args: &str) -> Vec<String> {
    let role = format!("{{nodes: 1, workers: 1, gpus: 8, env: {{{env}}}, args: {{{args}}}}}");
    let job = format!(
        "schema: 2\nname: demo\nmodel: {{path: dsr1, container: \"{image}\", precision: fp8}}\n\
         resources: {{gpu_type: b200, gpus_per_node: 8}}\nengine: {engine}\n\
         roles:\n  prefill: {role}\n  decode: {role}\n"
    );
    let findings = Sandbox::with(&[("job.yaml", &job)]).findings(&[]);
    let name = |it: &serde_json::Value| it["demand"].as_str().or(it["rule"].as_str()).unwrap().to_owned();
    let mut found: Vec<_> =
        findings.iter().map(|it| format!("{} {}", it["severity"].as_str().unwrap(), name(it))).collect();
    found.dedup();
    found
}

fn vllm(release: &str, engine: &str, env: &str, args: &str) -> Vec<String> {
    found(&format!("vllm/vllm-openai:{release}"), engine, env, &format!("tensor-parallel-size: 8, {args}"))
}

#[test]
fn the_connector_that_srtctl_adds_counts_in_the_releases_that_refuse_it() {
    const EXPANDABLE: &str = "PYTORCH_CUDA_ALLOC_CONF: 'expandable_segments:True'";
    assert_eq!(vllm("v0.27.1", "vllm", EXPANDABLE, ""), ["error vllm-connector-allocator"]);
    assert_eq!(vllm("nightly", "vllm", EXPANDABLE, ""), ["warning vllm-connector-allocator"]);
    assert_eq!(vllm("v0.20.1", "vllm", EXPANDABLE, ""), [""; 0]);

    let without = "{type: vllm, connector: null}";
    assert_eq!(vllm("v0.27.1", without, EXPANDABLE, ""), ["error vllm-dynamo-prefill-connector"]);
    assert_eq!(vllm("v0.27.1", without, EXPANDABLE, "connector: kvbm"), ["error vllm-connector-allocator"]);
}

#[test]
fn dynamo_must_come_from_somewhere() {
    let engine = "vllm\ndynamo: {install: false}";
    assert_eq!(vllm("v0.27.1", engine, "", ""), ["error dynamo-source"]);
    assert_eq!(vllm("kimi-k3", engine, "", ""), [""; 0]);
    assert_eq!(found("nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0", engine, "", "tensor-parallel-size: 8"), [""; 0]);
}

#[test]
fn newer_releases_turn_a_switch_off_by_the_opposite_word() {
    assert_eq!(vllm("v0.35.0", "vllm", "", "disable-log-requests: true, disable-prefix-caching: true"), [""; 0]);
    assert_eq!(vllm("v0.32.0", "vllm", "", "disable-log-requests: true"), ["error engine-flag"]);
    assert!(vllm("v0.32.0", "vllm", "", "disable-prefix-caching: true")[0].ends_with(" engine-flag"));
    let unchunked = "disable-chunked-prefill: true, max-num-batched-tokens: 8192";
    assert_eq!(vllm("v0.35.0", "vllm", "", unchunked), ["error vllm-unchunked-step-holds-context"]);
}

#[test]
fn a_dotted_key_that_srtctl_would_mangle_is_reported_in_yaml() {
    let of = |args| vllm("v0.27.1", "vllm", "", args);
    assert_eq!(of("attention-config.use_trtllm_attention: true"), ["error engine-flag"]);
    assert_eq!(of("attention-config.backend: FLASHINFER_MLA"), [""; 0]);
    assert_eq!(of("compilation-config.mode: 0, compilation-config: '{}'"), ["warning ineffective-flag"]);
}

#[test]
fn the_dotted_keys_of_source_become_json_where_srtctl_would_mangle_them() {
    let source = "recipe r {
        model = deepseek-r1; model.path = \"/m\"; model.precision = fp8; hardware = b200; engine = vllm
        image = \"vllm/vllm-openai:v0.27.1\"; topology = agg; workload = 1k1k; conc = 4; parallel = tp(8)
        flags {
            \"attention_config.use_trtllm_attention\" = true; \"attention-config.backend\" = \"FLASHINFER_MLA\"
            \"compilation-config.mode\" = 0
        }
    }";
    let built = Sandbox::with(&[("r.recipe", source)]).run(&["build", "--stdout"]).exits(0).stdout;
    assert!(
        built.contains(r#"attention-config: '{"use_trtllm_attention":true,"backend":"FLASHINFER_MLA"}'"#),
        "{built}"
    );
    assert!(built.contains("compilation-config.mode: 0") && !built.contains("config.backend"), "{built}");
}

#[test]
fn an_unknown_key_of_tensorrt_llm_is_reported_as_far_as_its_release_is_like_the_catalog() {
    let of = |release: &str, args: &str| {
        let image = format!("nvcr.io/nvidia/tensorrt-llm/release:{release}");
        found(&image, "trtllm", "", &format!("tensor_parallel_size: 8, {args}"))
    };
    assert_eq!(of("1.3.0rc24", "kv_cache_dtype: fp8"), ["error engine-flag"]);
    assert_eq!(of("1.3.0rc24", "something_else: 1"), ["warning engine-flag"]);
    assert_eq!(of("1.4.0rc1", "something_else: 1"), [""; 0]);
}
