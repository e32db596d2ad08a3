//! AMD's ATOM, whose size srtctl takes from the role and whose flags keep their spelling.

use serde_json::json;

use crate::support::{Sandbox, corpus};

const NIGHTLY: &str = "rocm/atom-dev:nightly_202610010000";
const OLD: &str = "rocm/atom:rocm7.2.1-atom0.1.2";
const RELEASE: &str = "rocm/atom:rocm7.2.4_atom0.1.5";

fn yaml(image: &str, gpus: i64, args: &str) -> String {
    format!(
        "schema: 2
name: demo
model: {{path: 'hf:deepseek-ai/DeepSeek-R1', container: '{image}', precision: fp8}}
resources: {{gpu_type: mi300x, gpus_per_node: 8}}
engine: atom
frontend: {{type: atomesh}}
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: {gpus}
    args:
      {}
benchmark: {{type: sa-bench, isl: 8192, osl: 1024, concurrencies: [64]}}
",
        args.replace("; ", "\n      ")
    )
}

fn source(image: &str, lines: &str) -> Sandbox {
    let text = format!(
        "model m : deepseek-r1 {{ repo = \"a/b\"; precision = fp8 }}
recipe r {{
  model = m; hardware = mi355x; engine = atom; image = \"{image}\"; topology = agg; workload = 8k1k; conc = 8
  {lines}
}}
"
    );
    Sandbox::with(&[("r.recipe", &text)])
}

fn server(sandbox: &Sandbox) -> String {
    let mut script = sandbox.command("bash");
    script.arg("build/launch/r.sh").envs([("CONC", "8"), ("DRY_RUN", "1"), ("MODEL_PATH", "/staged")]);
    crate::support::Run::of(&mut script).exits(0).stdout
}

#[test]
fn each_fault_gets_its_rule() {
    let cases = [
        (NIGHTLY, 8, "method: mtp; num-speculative-tokens: 5; kv-cache-dtype: fp8; no-enable-prefix-caching: true", ""),
        (NIGHTLY, 8, "tool-call-parser: a; all2all-backend: rccl; extra-kv-connectors: [{kv_connector: a}]", ""),
        (NIGHTLY, 8, "enable-dp-attention: true; data-parallel-size: 1; max-num-seqs: 4; enable-tbo: true", ""),
        (RELEASE, 8, "kv-cache-dtype: fp8", "error engine-flag"),
        (RELEASE, 8, "no-enable-prefix-caching: true", "error engine-flag"),
        (RELEASE, 8, "tool-call-parser: a", "warning engine-flag"),
        (RELEASE, 8, "method: dspark", "error flag-value"),
        (RELEASE, 8, "method: mtp; num-speculative-tokens: 5", "error speculation"),
        (NIGHTLY, 8, "max-num-seq: 64; max-modle-len: 9999", "warning engine-flag"),
        (NIGHTLY, 8, "enable_prefix_caching: false", "warning ineffective-flag"),
        (NIGHTLY, 8, "tensor_parallel_size: 8", "error role-engine"),
        (NIGHTLY, 8, "data-parallel-size: 2", "error world-size"),
        (NIGHTLY, 8, "decode-context-parallel-size: 3", "error parallel-shape"),
        (NIGHTLY, 1, "block-size: 16", "error weights-fit"),
        (NIGHTLY, 8, "max-model-len: 4096", "error context-too-short"),
        (NIGHTLY, 8, "max-num-seqs: 4", "warning concurrency-over-cap"),
        (NIGHTLY, 8, "cudagraph-capture-sizes: '[1, 2, 4]'", "warning graph-coverage"),
        (RELEASE, 8, "cudagraph-capture-sizes: [1, 64]", "error flag-value"),
        (NIGHTLY, 8, "method: eagle3", "error speculation"),
        (NIGHTLY, 8, "method: mtp; draft-model: a/b", "warning speculation"),
        (NIGHTLY, 8, "method: mtp; num-speculative-tokens: 2; spec-decode-acceptance-length: 3.5", "error speculation"),
        (NIGHTLY, 8, "method: mtp; spec-decode-acceptance-rate: 2", "error speculation"),
        (NIGHTLY, 8, "method: mtp; decode-context-parallel-size: 8", "warning speculation"),
        (NIGHTLY, 8, "moe-backend: mega", "warning flag-conflict"),
        (NIGHTLY, 8, "long-prefill-token-threshold: 8; block-size: 16", "warning batch-budget"),
    ];
    for (image, gpus, args, expected) in cases {
        let findings = Sandbox::with(&[("job.yaml", &yaml(image, gpus, args))]).findings(&[]);
        let found: Vec<String> = findings.iter().map(|it| format!("{} {}", it["severity"], it["rule"])).collect();
        assert_eq!(found.join(", ").replace('"', ""), expected, "{args}");
    }
    let behind_dynamo = yaml(NIGHTLY, 8, "level: 3").replace("frontend: {type: atomesh}\n", "");
    Sandbox::with(&[("job.yaml", &behind_dynamo)]).run(&["check"]).exits(1).says("only behind the `atomesh`");
}

#[test]
fn typed_settings_leave_the_size_to_srtctl_and_give_it_to_the_script() {
    let lines = "parallel = dep(8); speculative = mtp(3, acceptance = 2.5); batch = 64; memory = 0.8; context = 10240
                 flags { enable_prefix_caching = false; extra-kv-connectors = [{ kv_connector = \"a\" }] }";
    let sandbox = source(NIGHTLY, lines);
    let job = &sandbox.documents(&[]).unwrap()[0];
    assert_eq!((&job["frontend"]["type"], &job["roles"]["agg"]["gpus"]), (&json!("atomesh"), &json!(8)));
    let args = json!({
        "enable-expert-parallel": true, "enable-dp-attention": true, "method": "mtp", "num-speculative-tokens": 3,
        "spec-decode-acceptance-length": 2.5, "max-num-seqs": 64, "gpu-memory-utilization": 0.8, "max-model-len": 10240,
        "no-enable_prefix_caching": true, "extra-kv-connectors": [{"kv_connector": "a"}],
    });
    assert_eq!(job["roles"]["agg"]["args"], args);
    sandbox.run(&["build"]).exits(0);
    let command = server(&sandbox);
    let start = "--model /staged --served-model-name a/b --host 0.0.0.0 --server-port 8000 --tensor-parallel-size 8";
    for part in [start, "--no-enable_prefix_caching", "--kv-transfer-config"] {
        assert!(command.contains(part), "{command}");
    }
}

#[test]
fn an_old_release_gets_only_flags_that_it_has() {
    let sandbox = source(OLD, "gpus = 8; flags.enable_prefix_caching = false");
    sandbox.run(&["build"]).exits(0);
    assert!(
        server(&sandbox).trim().ends_with("--model a/b --host 0.0.0.0 --server-port 8000 --tensor-parallel-size 8")
    );
}

#[test]
fn stages_share_out_the_gpus_of_a_worker() {
    source(NIGHTLY, "parallel = tp(2, pp = 4)").run(&["check"]).exits(0);
    source(NIGHTLY, "parallel = tp(4); flags.prefill-context-parallel-size = 2").run(&["check"]).exits(0);
}

#[test]
fn source_that_srtctl_cannot_run_is_refused() {
    for (lines, cause) in [
        ("parallel = tp(4); gpus = 8", "to the 8 GPUs"),
        ("parallel = tp(4); flags.data-parallel-size = 2", "no GPUs are left"),
        ("parallel = tp(16)", "cannot span nodes"),
        ("parallel = tp(8, ep = 4)", "`ep` is 1 or 8"),
        ("parallel = tp(8); speculative = ngram(3)", "ATOM has no `ngram`"),
        ("parallel = tp(8); srt-version = \"1\"", "cannot run `atom`"),
    ] {
        source(NIGHTLY, lines).run(&["check"]).exits(1).says(cause);
    }
}

#[test]
fn inferencex_gets_a_script_in_1_and_fragments_in_2() {
    let sandbox = source(NIGHTLY, "parallel = dep(8); inferencex { runner = \"mi355x\"; model-prefix = \"dsr1\" }");
    for (version, ending) in [("1", "_atom.sh"), ("2", ".yaml")] {
        sandbox.run(&["build", "--srt-slurm", version, "-o", version]).exits(0);
        assert!(sandbox.read(&format!("{version}/inferencex/configs/amd-master.yaml")).contains("framework: atom\n"));
        assert!(sandbox.files(&format!("{version}/inferencex/benchmarks")).iter().all(|file| file.ends_with(ending)));
        assert!(sandbox.read(&format!("{version}/srt-slurm/r.yaml")).contains("schema: 2"));
    }
}

#[test]
fn a_row_is_compared_with_its_switches() {
    let sandbox = source(NIGHTLY, "parallel = dep(8); inferencex { runner = \"mi355x\"; model-prefix = \"dsr1\" }");
    sandbox.run(&["build"]).exits(0);
    sandbox.run(&["check", "build/inferencex"]).exits(0);
    let path = "build/inferencex/configs/amd-master.yaml";
    let master = sandbox.read(path);
    for (old, new, cause) in [
        ("ep: 8", "ep: 4", "`ep` is 1 or 8"),
        ("ep: 8", "ep: 1", "`enable-expert-parallel` is true"),
        ("dp-attn: true", "dp-attn: false", "`enable-dp-attention` is true"),
        ("dp-attn: true", "dp-attn: true, spec-decoding: mtp", "does not speculate"),
    ] {
        sandbox.write(path, master.replace(old, new));
        sandbox.run(&["check", "build/inferencex"]).exits(1).says(cause);
    }
}

#[test]
fn import_mtp_and_bump_know_it() {
    let sandbox = Sandbox::with(&[("y/job.yaml", &yaml(NIGHTLY, 8, "enable-dp-attention: true; kv-cache-dtype: fp8"))]);
    sandbox.run(&["import", "y", "-o", "source"]).exits(0);
    let file = sandbox.files("source").into_iter().find(|file| file.ends_with(".recipe")).unwrap();
    assert!(sandbox.read(&format!("source/{file}")).contains("parallel = tp(8, dp-attention = true)"));

    sandbox.run(&["mtp", "y/job.yaml"]).exits(0);
    let twin = sandbox.read("y/job-mtp.yaml");
    assert!(twin.contains("method: mtp\n      num-speculative-tokens: 3") && !twin.contains("tensor"), "{twin}");

    sandbox.write("z/job.yaml", yaml(NIGHTLY, 8, "kv-cache-dtype: fp8; no-enable-prefix-caching: true"));
    sandbox.run(&["bump", NIGHTLY, RELEASE, "z"]).exits(0);
    assert_eq!(sandbox.read("z/job.yaml"), yaml(RELEASE, 8, "kv_cache_dtype: fp8; no-enable_prefix_caching: true"));
}

#[test]
fn the_examples_of_srt_slurm_have_one_true_error() {
    let Some(corpus) = corpus() else { return };
    let findings = Sandbox::new().findings(&[&corpus.beside("data/current/srt-slurm")]);
    let found: Vec<_> =
        findings.iter().map(|it| (it["severity"].as_str().unwrap(), it["rule"].as_str().unwrap())).collect();
    assert_eq!(found, [("warning", "unknown-key"), ("error", "frontend")]);
}
