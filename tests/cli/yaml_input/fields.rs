//! Keys and types, by schema and by release.

use super::{HEAD, assert_finds, assert_healthy};

const V2: &str = r#"schema: 2
name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8}
roles: {agg: {nodes: 1, workers: 8}}
"#;

#[test]
fn values_are_converted_as_the_loader_converts_them() {
    assert_healthy(
        &format!(
            "{HEAD}health_check: {{max_attempts: ' 1_0 ', interval_seconds: 8.9}}\ndynamo: {{install: 'y'}}\nlock: 1\n"
        ),
        &[],
    );
    for (field, words) in [
        ("health_check: {max_attempts: true}", "must be an integer"),
        ("health_check: {max_attempts: '8.0'}", "the text `8.0`"),
        ("health_check: {max_attempts: '1__0'}", "the text `1__0`"),
        ("dynamo: {install: 2}", "true or false"),
        ("dynamo: {request_plane: tpc}", "did you mean `tcp`"),
        ("slurm: {time_limit: 4:00:00}", "the number 14400"),
        ("slurm: {account: 2026-01-01}", "a date"),
        ("frontend:", "write `{}`"),
        ("extra_mount: /a:/b", "write `[\"/a:/b\"]`"),
        ("backend: {aggregated_environment: {A: yes}}", "the boolean true"),
        ("environment: {1: a}", "a key must be text"),
    ] {
        assert_finds(&format!("{HEAD}{field}\n"), &[], "4 error wrong-type", words);
    }
}

#[test]
fn an_unknown_key_says_what_was_meant() {
    for (field, words) in [
        ("benchmark: {random-ratio: 1}", "did you mean `random_range_ratio`"),
        ("time_limit: a", "belongs under `slurm`"),
        ("backend: {connector: null}", "a key of vllm, but the engine is sglang"),
        ("backend: {sglang_config: {tp-size: 1}}", "`prefill`, `decode`, `aggregated`"),
        ("frontend: {placement: {node: head}}", "frontend.orchestrator_placement"),
    ] {
        assert_finds(&format!("{HEAD}{field}\n"), &[], "4 error unknown-key", words);
    }
    assert_finds(&HEAD.replace("model:", "modle:"), &[], "2 error unknown-key", "did you mean `model`");
}

#[test]
fn a_release_decides_which_keys_exist() {
    for (field, release, words) in [
        ("frontend: {dedicated_node: false}", "1.0.53", "added in 1.0.62"),
        ("telemetry: {provider: dcgm-power}", "1", "1.0.58 is the last"),
        ("benchmark: {tokenizer_mode: auto}", "1.0.68", "only the branch"),
    ] {
        let text = format!("{HEAD}{field}\n");
        assert_healthy(&text, &[]);
        assert_finds(&text, &["--srt-slurm", release], "4 error unknown-key", words);
    }
    assert_finds(
        &format!("{HEAD}benchmark: {{aiperf_server_metrics: true}}"),
        &[],
        "4 warning unknown-key",
        "no release",
    );
}

#[test]
fn schema_2_only_warns_of_what_may_be_new() {
    assert_healthy(V2, &[]);
    assert_finds(&format!("{V2}brand_new: 1"), &[], "6 warning unknown-key", "newer than");
    assert_finds(&format!("{V2}engine: brand-new"), &[], "6 warning wrong-type", "one of");
    assert_finds(&format!("{V2}engine: sglnag"), &[], "6 error wrong-type", "did you mean `sglang`");
    assert_finds(&format!("{V2}dynamo: {{hash: a}}"), &[], "6 warning unknown-key", "dynamo.source.rev");
    assert_finds(&format!("{V2}dynamo: {{hash: a}}"), &["--srt-slurm", "2.66.2"], "6 error unknown-key", "schema 1");
    assert_finds(&V2.replace("schema: 2", "schema: '2'"), &[], "1 error wrong-type", "the integer 2");
    assert_finds(&V2.replace("schema: 2\n", ""), &[], "1 error missing-key", "schema: 2");
}

#[test]
fn a_fragment_needs_no_model_but_a_recipe_does() {
    let fragment: String = V2.split_inclusive('\n').filter(|line| !line.starts_with("model")).collect();
    assert_healthy(&fragment, &[]);
    let recipe = format!("{fragment}benchmark: {{type: sa-bench, isl: 128, osl: 128, concurrencies: [4]}}");
    assert_finds(&recipe, &[], "1 error missing-key", "no `model`");
}
