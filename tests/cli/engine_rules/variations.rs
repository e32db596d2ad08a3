//! Faults in the forms that real recipes' history and a move between engines give them.

use super::{BENCHMARK, Job, expect, job, sglang, trtllm, vllm};

fn vllm8(flags: &str) -> Job {
    vllm(&format!("tensor-parallel-size: 8, {flags}"))
}

fn sglang8(flags: &str) -> Job {
    sglang(&format!("tp-size: 8, {flags}"))
}

#[test]
fn a_name_that_the_engine_looks_up_is_compared_with_the_known_ones() {
    expect(&[
        (vllm8("attention-backend: flashinfer"), ""),
        (vllm8("attention-backend: MY_PLUGIN"), ""),
        (vllm8("attention-backend: FLASHINFR"), "warning flag-value | `FLASHINFER`"),
        (vllm8("attention-config.backend: FLASHINFER"), ""),
        (vllm8(r#"attention-config: '{"backend": "FLASH_ATN"}'"#), "warning flag-value | `FLASH_ATTN`"),
        (vllm8("moe-backend: flashinfer_trtlm"), "error flag-value | `flashinfer_trtllm`"),
        (vllm8("reasoning-parser: deepsek_r1"), "warning flag-value | `deepseek_r1`"),
        (vllm8(r#"compilation-config: '{"cudagraph_mode": "full"}'"#), ""),
        (vllm8(r#"compilation-config: '{"cudagraph_mode": "DECODE"}'"#), "error flag-value | FULL_DECODE_ONLY"),
        (sglang8("tool-call-parser: deepseekv5"), ""),
        (sglang8("reasoning-parser: deepseek_r1"), "warning flag-value | `deepseek-r1`"),
        (sglang8("speculative-algorithm: MTP"), "warning flag-value | EAGLE"),
        (sglang8(r#"deepep-config: '{"a":'"#), "error flag-value | not valid JSON"),
        (sglang8("deepep-config: /configs/deepep.json"), ""),
        (sglang8("context-length: 0"), "error flag-value | at least 1"),
        (sglang8("").with("frontend: {args: {router-mode: round_robin}}"), "warning flag-value | `round-robin`"),
    ]);
}

#[test]
fn what_belongs_to_another_engine_names_its_counterpart() {
    expect(&[
        (vllm8("dp-size: 1"), "error engine-flag | `data-parallel-size`"),
        (sglang8("enable-expert-parallel: true"), "error engine-flag | `ep-size`"),
        (trtllm("tensor_parallel_size: 8, ep_size: 8"), "warning engine-flag | `moe_expert_parallel_size`"),
        (job("sglang", "vllm/vllm-openai:nightly", "tp-size: 8"), "warning label-mismatch | holds vllm"),
        (job("sglang", "me/vllm-and-more:1", "tp-size: 8"), ""),
    ]);
}

#[test]
fn the_two_sides_agree_on_the_cache_and_its_transfer() {
    let side = |connector: &str, role: &str| {
        format!(
            r#"tensor-parallel-size: 8, kv-transfer-config: '{{"kv_connector": "{connector}", "kv_role": {role}}}'"#
        )
    };
    let (both, nixl) = (r#""kv_both""#, "NixlConnector");
    let pair = |connector, role| vllm(&side(nixl, both)).decode(&side(connector, role));
    expect(&[
        (pair(nixl, r#""kv_consumer""#), ""),
        (pair("MultiConnector", both), ""),
        (pair("MooncakeConnector", both), "warning prefill-decode-mismatch | `MooncakeConnector` for decode"),
        (pair(nixl, "null"), "error flag-conflict | needs a `kv_role`"),
        (pair(nixl, r#""kv_producer""#), "warning flag-conflict | the other side's role"),
        (vllm(&side("NixlConector", both)), "warning flag-value | `NixlConnector`"),
        (vllm8("kv-cache-dtype: fp8").decode("tensor-parallel-size: 8"), "warning prefill-decode-mismatch | leaves"),
        (sglang8("kv-cache-dtype: auto").decode("tp-size: 8, kv-cache-dtype: fp8_e4m3"), "warning prefill-decode"),
        (
            trtllm("tensor_parallel_size: 8, cache_transceiver_config: {backend: UCX}")
                .decode("tensor_parallel_size: 8"),
            "warning prefill-decode-mismatch | decode names none",
        ),
        (sglang8("kv-cache-dtype: bf16").decode("tp-size: 8"), ""),
        (
            trtllm("tensor_parallel_size: 8, kv_cache_config: {dtype: fp8}").decode("tensor_parallel_size: 8"),
            "warning prefill-decode-mismatch | prefill's KV cache is `fp8`",
        ),
        (
            vllm8("no-disable-hybrid-kv-cache-manager: true")
                .decode("tensor-parallel-size: 8, disable-hybrid-kv-cache-manager: true"),
            "warning prefill-decode-mismatch | on for prefill but off for decode",
        ),
    ]);
}

#[test]
fn speculation_states_all_that_its_method_needs() {
    let tree = "speculative-algorithm: EAGLE, speculative-num-steps: 3, speculative-eagle-topk: 4";
    let dflash = "speculative-algorithm: DFLASH, speculative-draft-model-path: d, speculative-dflash-block-size: 8";
    let dspark = "speculative-algorithm: DSPARK, dp-size: 8, enable-dp-attention: true";
    expect(&[
        (sglang8("speculative-algorithm: EAGLE, speculative-num-steps: 3"), "error speculation | topk is missing"),
        (sglang8(tree), ""),
        (sglang8(tree).model("deepseek-v4-pro"), "error speculation | DeepSeek-V4"),
        (sglang8(&format!("{dflash}, speculative-num-draft-tokens: 8")), ""),
        (sglang8(&format!("{dflash}, speculative-num-draft-tokens: 4")), "error speculation | block of 8"),
        (sglang8(dspark), "error speculation | `enable-dp-lm-head`"),
        (sglang8(&format!("{dspark}, enable-dp-lm-head: true")), ""),
        (vllm8("spec-method: eagle3, spec-model: d"), "warning speculation | how many tokens"),
    ]);
}

#[test]
fn sizes_and_budgets_hold_with_the_engines_defaults_too() {
    let deepep = "dp-size: 8, enable-dp-attention: true, moe-a2a-backend: deepep";
    let short_step = "spec-method: mtp, spec-tokens: 2, max-num-seqs: 256, max-num-batched-tokens: 256";
    expect(&[
        (sglang8("enable-dp-attention: true"), "warning ineffective-flag | `dp-size: 8`"),
        (sglang8("moe-dp-size: 2, attn-cp-size: 2, ep-size: 4"), ""),
        (sglang8("moe-dp-size: 2, ep-size: 4"), "error parallel-shape | as many attention CP ranks"),
        (sglang8("moe-dp-size: 2, ep-size: 2"), "error parallel-shape | 1 or 4"),
        (vllm("data-parallel-size: 8, data-parallel-size-local: 16"), "error parallel-shape | at most 8"),
        (vllm("pipeline-parallel-size: 8, enable-expert-parallel: true, enable-eplb: true"), "error flag-conflict"),
        (sglang8(&format!("{deepep}, max-running-requests: 1024")), ""),
        (sglang8(&format!("{deepep}, cuda-graph-max-bs: 512")), "warning batch-budget | default limit of 128"),
        (
            sglang8(deepep).env("SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK: '2048'"),
            "warning batch-budget | at most 1024",
        ),
        (vllm8(short_step), ""),
        (vllm8(short_step).with(BENCHMARK), "warning batch-budget | only 85 of the 256"),
        (sglang8("cuda-graph-max-bs: 16").with(BENCHMARK), "warning graph-coverage | batches of up to 256"),
    ]);
}

#[test]
fn a_name_gives_the_batch_roughly() {
    let sandbox = crate::support::Sandbox::new();
    for name in ["bs4", "bs8", "bs128", "bs256", "batch1024"] {
        sandbox.write(&format!("{name}.yaml"), sglang8("max-running-requests: 128").with(BENCHMARK).yaml());
    }
    let findings = sandbox.findings(&[]);
    let files: Vec<_> = findings.iter().map(|finding| finding["file"].as_str().unwrap()).collect();
    assert_eq!(files, ["batch1024.yaml", "bs8.yaml"]);
}
