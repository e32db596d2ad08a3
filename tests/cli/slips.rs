//! Everyday slips outside the engine's flags, each beside its nearest healthy spellings.

use crate::support::Sandbox;

const JOB: &str = "schema: 2
name: demo
model: {path: deepseek-ai/DeepSeek-R1, container: 'lmsysorg/sglang:v0.5.17', precision: fp8}
resources: {gpu_type: b300, gpus_per_node: 8}
engine: sglang
roles:
  prefill: {nodes: 1, workers: 1, args: {tp-size: 8, attention-backend: trtllm_mla}}
  decode: {nodes: 2, workers: 2, args: {tp-size: 8, max-running-requests: 16}, env: {A: b}}
frontend: {type: sglang-router}
benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [28]}
";

/// Each case replaces a text of [`JOB`] and gives the findings. An empty text adds a line.
fn expect(cases: &[(&str, &str, &str)]) {
    let sandbox = Sandbox::new();
    for (at, (old, new, _)) in cases.iter().enumerate() {
        assert!(JOB.contains(old), "{old}");
        let text = if old.is_empty() { format!("{JOB}{new}\n") } else { JOB.replacen(old, new, 1) };
        sandbox.write(&format!("{at}.yaml"), text);
    }
    let findings = sandbox.findings(&[]);
    for (at, (_, new, expected)) in cases.iter().enumerate() {
        let own = findings.iter().filter(|finding| finding["file"] == format!("{at}.yaml"));
        let named: Vec<_> = own.map(|it| format!("{} {}", it["severity"], it["rule"]).replace('"', "")).collect();
        assert_eq!(named.join(", "), *expected, "{new}");
    }
}

#[test]
fn slurm_takes_the_time_limit_and_the_options() {
    let (error, warning) = ("error slurm-option", "warning slurm-option");
    expect(&[
        ("", "slurm: {time_limit: '1-12'}", ""),
        ("", "slurm: {time_limit: '90'}", ""),
        ("", "slurm: {time_limit: UNLIMITED}", ""),
        ("", "slurm: {time_limit: 2 hours}", error),
        ("", "slurm: {time_limit: '1:00:00:00'}", error),
        ("", "slurm: {time_limit: '04:00'}", warning),
        ("", "slurm: {time_limit: '00:30:00'}\nhealth_check: {max_attempts: 720}", warning),
        ("", "slurm: {time_limit: '02:00:00'}\nhealth_check: {max_attempts: 720}", ""),
        ("", "sbatch_directives: {mem: 500GB, exclusive: '', segment: '4', cpus-per-t: '8'}", ""),
        ("", "sbatch_directives: {cpus_per_task: '8'}", error),
        ("", "sbatch_directives: {--mem: '0'}", error),
        ("", "sbatch_directives: {mem: 1.5T}", error),
        ("", "sbatch_directives: {cpus-per-task: all}", error),
        ("", "sbatch_directives: {our-plugin: a}", warning),
        ("", "srun_options: {container-remap-root: '', cpu-bind: none}", ""),
        ("", "srun_options: {container-writeable: ''}", error),
    ]);
}

#[test]
fn a_router_takes_its_options() {
    let router = "type: sglang-router";
    expect(&[
        (router, "type: sglang-router, args: {policy: cache_aware, dp-aware: true, of-our-fork: 1}", ""),
        (router, "type: sglang-router, args: {request_timeout_secs: 9}", "error engine-flag"),
        (router, "type: sglang-router, args: {policy: cache-aware}", "error flag-value"),
        (router, "type: dynamo, args: {router-mod: kv}}\ndynamo: {source: {pypi: '1.4.2'}", "warning engine-flag"),
    ]);
}

#[test]
fn the_model_and_the_image_can_be_looked_up() {
    let (path, image, error) = ("deepseek-ai/DeepSeek-R1", "lmsysorg/sglang:v0.5.17", "error malformed-name");
    expect(&[
        (path, "'hf:deepseek-ai/DeepSeek-R1'", ""),
        (path, "'hf: deepseek-ai/DeepSeek-R1'", error),
        (path, "'hf://deepseek-ai/DeepSeek-R1'", error),
        (path, "'https://huggingface.co/deepseek-ai/DeepSeek-R1'", error),
        (path, "__MODEL_DIR__/DeepSeek-R1", "warning malformed-name"),
        (image, "/our images/sglang.sqsh", ""),
        (image, "docker://example.org:5000#lmsysorg/sglang:v0.5.17", ""),
        (image, "lmsysorg/sglang:", error),
        (image, "lmsysorg/sglang:v0.5.17:latest", error),
        (image, "lmsysorg/sglang:v0.5.17-cu129", "warning hardware-fact"),
        ("A: b", "A: <CACHE_DIR>", "warning malformed-name"),
        ("A: b", "A: -D__USE_GNU__", ""),
        ("b300", "b3000", "warning hardware-fact"),
        ("b300", "h800", ""),
    ]);
}

#[test]
fn a_variable_suits_its_type_and_the_worker() {
    expect(&[
        ("A: b", "SGLANG_DISAGGREGATION_WAITING_TIMEOUT: '100_000'", ""),
        ("A: b", "SGLANG_DISAGGREGATION_WAITING_TIMEOUT: 1h", "warning engine-variable"),
        ("A: b", "SGLANG_ENABLE_JIT_DEEPGEMM: 'False'", ""),
        ("A: b", "SGLANG_ENABLE_JIT_DEEPGEMM: disabled", "warning engine-variable"),
        ("A: b", "CUDA_VISIBLE_DEVICES: '0,1,2,3,4,5,6,7'", ""),
        ("A: b", "CUDA_VISIBLE_DEVICES: '0,1,2,3'", "error engine-variable"),
    ]);
}

#[test]
fn a_label_says_what_runs() {
    let warning = "warning label-mismatch";
    expect(&[
        ("demo", "demo-1p-2d-trtllm-conc28", ""),
        ("demo", "demo-1p-1d", warning),
        ("demo", "demo-vllm", warning),
        ("demo", "demo-conc14", ""),
        ("demo", "demo-conc16", warning),
        ("DeepSeek-R1", "DeepSeek-R1-NVFP4", warning),
        ("fp8", "fp88", warning),
        ("fp8", "fp6", ""),
    ]);
}

#[test]
fn deepseek_v4_needs_a_tokenizer_for_its_chat_template() {
    let sandbox = Sandbox::new();
    let job = JOB.replace("DeepSeek-R1", "DeepSeek-V4-Pro").replace("fp8", "fp4");
    for (fields, expected) in [
        ("use_chat_template: true, ", Some("error")),
        ("", Some("warning")),
        ("use_chat_template: false, ", None),
        ("custom_tokenizer: a.B, ", None),
    ] {
        sandbox.write("job.yaml", job.replace("isl:", &format!("{fields}isl:")));
        let findings = sandbox.findings(&[]);
        let own = findings.iter().find(|finding| finding["rule"] == "benchmark");
        assert_eq!(own.map(|finding| finding["severity"].as_str().unwrap()), expected, "{fields}");
    }
}
