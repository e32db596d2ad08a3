//! The kinds of fault, each with the rules that may report it.

use Change::{Beside, Delete, Double, Suffix, Text, Value};

pub(super) struct Kind {
    pub(super) name: &'static str,
    /// The path of the file holds each of these.
    pub(super) files: &'static [&'static str],
    /// The text at which the fault goes.
    pub(super) at: &'static str,
    pub(super) change: Change,
    pub(super) rules: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    /// Replaces the text itself.
    Text(&'static str),
    /// Replaces the value that follows it.
    Value(&'static str),
    Suffix(&'static str),
    Double,
    Delete,
    /// Adds another key to the same map.
    Beside(&'static str),
}

type Names = &'static [&'static str];

const fn kind(name: &'static str, files: Names, at: &'static str, change: Change, rules: Names) -> Kind {
    Kind { name, files, at, change, rules }
}

const MASTER: Names = &["-master.yaml"];
const RECIPE: Names = &["benchmarks/"];
const SINGLE: Names = &["single_node/"];
const FIXED: Names = &["single_node/", "8k1k"];
const FIXED_SGLANG: Names = &["single_node/", "sglang", "8k1k"];
const MULTI: Names = &["multi_node/"];

const ENTRY: Names = &["master-entry"];
const DANGLING: Names = &["dangling-reference"];
const WRITTEN: Names = &["fragment-field"];
const PLACEHOLDER: Names = &["launcher-placeholder"];
const DISAGREES: Names = &["variant-selection", "master-recipe-mismatch", "world-size", "node-allocation"];

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("no num-nodes", MASTER, "num-nodes: ", Delete, &["missing-key"]),
    kind("wrong num-nodes", MASTER, "num-nodes: ", Double, DISAGREES),
    kind("num-nodes beside pools", MASTER, "prefill:", Beside("num-nodes: 2"), ENTRY),
    kind("pools in an aggregated entry", MASTER, "disagg: true", Text("disagg: false"), ENTRY),
    kind("a worker in a split entry", MASTER, "disagg: false", Text("disagg: true"), ENTRY),
    kind("no recipe", MASTER, "srt-recipe: ", Delete, DANGLING),
    kind("no recipe folder", MASTER, "srt-recipe-dir: ", Delete, DANGLING),
    kind("missing recipe", MASTER, "srt-recipe: ", Text("srt-recipe: old-"), DANGLING),
    kind("missing variant", MASTER, "srt-recipe: disagg-", Suffix("_old"), DANGLING),
    kind("CONFIG_FILE", MASTER, "num-worker: ", Beside("additional-settings: [CONFIG_FILE=a.yaml]"), DANGLING),
    kind("selector with a star", MASTER, "srt-recipe: agg-", Suffix("*"), ENTRY),
    kind("group without an index", MASTER, "srt-recipe: 8k1k.yaml", Suffix(":zip_override_concurrency"), ENTRY),
    kind("path with two dots", MASTER, "srt-recipe: ", Text("srt-recipe: a/../"), ENTRY),
    kind("repeated concurrency", MASTER, "conc-list: [", Text("conc-list: [3, 3, "), ENTRY),
    kind("half a range", MASTER, "conc-list: ", Beside("conc-end: 64"), ENTRY),
    kind("point without a variant", MASTER, "conc-end: ", Value("1000"), DISAGREES),
    kind("cpu-power alone", MASTER, "worker:", Beside("cpu-power: true"), ENTRY),
    kind("misspelt row field", MASTER, "spec-decoding: ", Text("spec-decodng: "), &["unknown-key"]),
    kind("wrong tp", MASTER, "tp: ", Double, DISAGREES),
    kind("wrong ep", MASTER, "ep: ", Double, DISAGREES),
    kind("wrong DP attention", MASTER, "dp-attn: true", Text("dp-attn: false"), DISAGREES),
    kind("wrong worker count", MASTER, "num-worker: ", Double, DISAGREES),
    kind("wrong worker size", MASTER, "gpus-per-worker: ", Double, DISAGREES),
    kind("wrong speculation label", MASTER, "spec-decoding: mtp", Text("spec-decoding: none"), DISAGREES),
    kind("wrong framework", MASTER, "framework: dynamo-", Value("trt"), DISAGREES),
    kind("runner of other GPUs", MASTER, "runner: cluster:gb300-nv", Text("runner: cluster:mi355x-amds"), DISAGREES),
    kind("unlisted runner", MASTER, "runner: ", Suffix("x"), &["unknown-runner"]),
    kind("image for other GPUs", MASTER, "image: lmsysorg/sglang:v0.5.12", Value("-rocm720"), &["hardware-fact"]),
    kind("image that lacks a flag", MASTER, "image: lmsysorg/sglang:v0.5.", Value("9"), &["engine-flag", "flag-value"]),
    kind("image of another engine", MASTER, "image: vllm/", Text("image: lmsysorg/sglang:"), &["label-mismatch"]),
    kind("mistyped length", MASTER, "isl: ", Value("8102"), &["near-miss-number"]),
    kind("wrong share of host memory", MASTER, "dram-utilization: 0.51", Suffix("9"), DISAGREES),
    kind("CONC in base", FIXED, "engine:", Text("benchmark: {env: {CONC: '4'}}\n  engine:"), WRITTEN),
    kind("SPEC_DECODING", SINGLE, "CONC: ", Beside("SPEC_DECODING: mtp"), WRITTEN),
    kind("SPEC_ALGORITHM", SINGLE, "CONC: ", Beside("SPEC_ALGORITHM: eagle"), WRITTEN),
    kind("SPEC_DRAFT_MODEL", SINGLE, "CONC: ", Beside("SPEC_DRAFT_MODEL: a/b"), WRITTEN),
    kind("CPU exporter", RECIPE, "resources:", Beside("telemetry: {cpu_power_exporter: {source: acpi}}"), WRITTEN),
    kind("required telemetry", SINGLE, "resources:", Beside("telemetry: {required: true}"), WRITTEN),
    kind("router version", RECIPE, "resources:", Beside("environment: {ROUTER_VERSION: '1'}"), WRITTEN),
    kind("backend version", RECIPE, "PYTHONUNBUFFERED: ", Beside("KV_OFFLOAD_BACKEND_VERSION: '1'"), WRITTEN),
    kind("image in a fragment", RECIPE, "resources:", Beside("model: {container: 'a/b:1'}"), WRITTEN),
    kind("unknown fabric key", MULTI, "@fabric.", Text("@fabric.x"), PLACEHOLDER),
    kind("fabric inside text", MULTI, "@fabric.", Text("=@fabric."), PLACEHOLDER),
    kind("unknown DRAM size", RECIPE, "@dram.", Text("@dram.x"), PLACEHOLDER),
    kind("missing setup script", RECIPE, "resources:", Beside("setup_script: none.sh"), DANGLING),
    kind("context too short", FIXED_SGLANG, "tensor-parallel-size: ", Beside("context-length: 4096"), &["context-too-short"]),
    kind("cap far too low", FIXED_SGLANG, "max-running-requests: ", Value("2"), &["concurrency-over-cap"]),
    kind("misspelt flag", RECIPE, "mem-fraction-static: ", Text("mem-fraction-statc: "), &["engine-flag"]),
    kind("share above one", RECIPE, "gpu-memory-utilization: ", Value("9.2"), &["flag-value"]),
    kind("spelling that the launcher lacks", FIXED_SGLANG, "tensor-parallel-size: ", Text("tp-size: "), DISAGREES),
    kind("wrong parallel size", RECIPE, "tensor-parallel-size: ", Double, DISAGREES),
    kind("wrong GPU count", RECIPE, "gpus: ", Double, DISAGREES),
    kind("n-gram speculation", SINGLE, "speculative-algorithm: ", Value("NGRAM"), DISAGREES),
    kind("wrong host memory", SINGLE, "TOTAL_CPU_DRAM_GB: ", Value("'1500'"), DISAGREES),
    kind("wrong GPU type", RECIPE, "gpu_type: ", Value("h200"), DISAGREES),
    kind("misspelt field", RECIPE, "gpus_per_node: ", Text("gpu_per_node: "), &["unknown-key"]),
];
