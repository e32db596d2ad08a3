//! The kinds of fault. Each gives the text for a line that can take it, going by the recipe alone.

use super::{Line, Recipe};

type Mutation = fn(&Line, &Recipe) -> Option<String>;

const TP: &[&str] = &["tp-size", "tensor-parallel-size", "tensor_parallel_size"];
const EP: &[&str] = &["ep-size", "expert-parallel-size", "moe_expert_parallel_size"];
const CAP: &[&str] = &["max-running-requests", "max-num-seqs", "max_batch_size"];
const MEMORY: &[&str] = &["mem-fraction-static", "gpu-memory-utilization", "free_gpu_memory_fraction"];
const CONTEXT: &[&str] = &["context-length", "max-model-len", "max_seq_len"];
const METHOD: &[&str] = &["speculative-algorithm", "speculative-algo", "speculative-config", "decoding_type"];

pub(super) const ALL: &[(&str, Mutation)] = &[
    // The file and srt-slurm's fields.
    ("tab in the indentation", |line, _| is_flag(line).then(|| format!("\t{}: {}", line.key, line.value))),
    ("duplicate key", |line, _| named(line, CAP).map(|_| format!("{0}: 7\n{0}: {1}", line.key, line.value))),
    ("misspelt field", |line, _| {
        let is_field =
            line.parents.len() == 1 && ["resources", "benchmark", "model"].contains(&line.parents[0].as_str());
        (is_field && line.key.len() > 4).then(|| misspelt(line))?
    }),
    ("word for a count", |line, _| set(line, &["isl", "prefill_nodes", "agg_workers"], "many")),
    ("unquoted variable", |line, _| (is_variable(line) && line.value == "\"1\"").then(|| format!("{}: 1", line.key))),
    // The job.
    ("unknown benchmark", |line, _| set(line, &["type"], "sa-benchmark").filter(|_| line.is_below("benchmark"))),
    ("unknown frontend", |line, _| set(line, &["type"], "dinamo").filter(|_| line.is_below("frontend"))),
    ("more GPUs than a node has", |line, _| set(line, &["gpus_per_node"], "16").filter(|_| line.is_below("resources"))),
    ("more workers than fit", |line, recipe| {
        set(line, &["decode_workers"], "300").filter(|_| recipe.lines.iter().any(|line| line.key == "gpus_per_decode"))
    }),
    ("near miss in a length", |line, _| set(line, &["isl"], "8129").filter(|_| line.value == "8192")),
    ("commas in the concurrencies", |line, recipe| {
        set(line, &["concurrencies"], "\"4,8\"").filter(|_| !line.value.is_empty() && is_fixed_length(recipe))
    }),
    ("GPU of another folder", |line, recipe| {
        set(line, &["gpu_type"], "gb300").filter(|_| line.text() == "gb200" && recipe.path.contains("gb200"))
    }),
    ("JSON in a variable", |line, recipe| {
        (is_variable(line) && recipe.engine != "trtllm").then(|| format!("{}: '{{\"a\": 1}}'", line.key))
    }),
    // Flags and variables, one at a time.
    ("misspelt flag", |line, _| is_flag(line).then(|| misspelt(line))?),
    ("misspelt key in a section", |line, _| {
        (line.is_below("trtllm_config") && line.parents.len() == 4).then(|| misspelt(line))?
    }),
    ("misspelt key in JSON", |line, _| replace(line, "\"kv_role\"", "\"kv_rolle\"")),
    ("broken JSON", |line, _| replace(line, "\"}'", "\",}'").filter(|_| line.key.ends_with("-config"))),
    ("mapping for JSON", |line, _| {
        (is_flag(line) && line.value.starts_with("'{")).then(|| format!("{}: {}", line.key, line.text()))
    }),
    ("misspelt choice", |line, _| {
        let is_section = line.is_below("moe_config") || line.is_below("cache_transceiver_config");
        let keys: &[&str] =
            if is_section { &["backend"] } else { &["attention-backend", "kv-cache-dtype", "all2all-backend"] };
        set(line, keys, &format!("{}x", line.text()))
    }),
    ("percentage for a fraction", |line, _| set(line, MEMORY, "85")),
    ("word for an integer", |line, _| set(line, CAP, "large")),
    ("zero for a count", |line, _| set(line, TP, "0")),
    ("quoted switch", |line, recipe| {
        (is_flag(line) && line.value == "true" && recipe.engine != "trtllm").then(|| format!("{}: \"true\"", line.key))
    }),
    ("flag under two spellings", |line, _| {
        named(line, &CAP[..2]).map(|_| format!("{}: {}\n{}: 7", line.key, line.value, line.key.replace('-', "_")))
    }),
    ("flag of another engine", |line, recipe| {
        let other = if recipe.engine == "vllm" { CAP[0] } else { CAP[1] };
        named(line, CAP).filter(|_| is_flag(line)).map(|_| format!("{other}: {}", line.value))
    }),
    ("flag of a later release", |line, recipe| {
        let is_older = recipe.states("container", "lmsysorg/sglang:v0.5.8.post1-cu130");
        named(line, &["cuda-graph-max-bs"]).filter(|_| is_older).map(|_| format!("{}-decode: {}", line.key, line.value))
    }),
    ("server flag under Dynamo", |line, recipe| {
        named(line, &["dyn-tool-call-parser"])
            .filter(|_| recipe.engine == "vllm")
            .map(|_| format!("tool-call-parser: {}", line.value))
    }),
    ("false on a default", |line, _| {
        named(line, &["no-enable-prefix-caching"]).map(|_| "enable-prefix-caching: false".into())
    }),
    ("misspelt variable", |line, _| {
        let is_engines = ["SGLANG_", "VLLM_", "TRTLLM_"].iter().any(|prefix| line.key.starts_with(prefix));
        (is_variable(line) && is_engines).then(|| misspelt(line))?
    }),
    // Values against each other.
    ("twice the GPUs", |line, _| set(line, TP, &(line.value.parse::<u32>().ok()? * 2).to_string())),
    ("half the GPUs", |line, _| set(line, TP, &(line.value.parse::<u32>().ok().filter(|tp| *tp > 1)? / 2).to_string())),
    ("experts that do not divide", |line, _| set(line, EP, "7")),
    ("weights on too small a GPU", |line, recipe| {
        let has_small_worker = recipe.lines.iter().any(|line| named(line, TP).is_some() && line.value == "4")
            && !recipe.text.contains("data-parallel-size");
        set(line, &["gpu_type"], "h100").filter(|_| has_small_worker && recipe.text.contains("dsr1"))
    }),
    ("short context", |line, recipe| {
        set(line, CONTEXT, "1000").filter(|_| is_fixed_length(recipe) && !line.is_below("cuda_graph_config"))
    }),
    ("concurrency far past the cap", |line, recipe| {
        let has_cap = recipe.lines.iter().any(|line| named(line, CAP).is_some() && generates(line));
        set(line, &["concurrencies"], "[1000000]").filter(|_| has_cap && !line.value.is_empty())
    }),
    ("step smaller than the batch", |line, recipe| {
        let is_large_cap = |cap: &Line| named(cap, CAP).is_some() && cap.parents == line.parents && cap.value != "1";
        set(line, &["max-num-batched-tokens", "max_num_tokens"], "1")
            .filter(|_| generates(line) && recipe.lines.iter().any(is_large_cap))
    }),
    ("near miss in a graph size", |line, _| {
        set(line, &["max-cudagraph-capture-size"], "2084").filter(|_| line.value == "2048")
    }),
    ("other KV cache type on decode", |line, recipe| {
        let is_on_prefill =
            |other: &Line| other.key == line.key && other.is_below("prefill") && other.text().starts_with("fp8");
        let other = if recipe.engine == "trtllm" { "nvfp4" } else { "fp8_e5m2" };
        set(line, &["kv-cache-dtype", "dtype"], other)
            .filter(|_| line.is_below("decode") && recipe.lines.iter().any(is_on_prefill))
    }),
    ("mode of the other role", |line, _| {
        set(line, &["disaggregation-mode"], "prefill").filter(|_| line.is_below("decode"))
    }),
    ("attention DP off under its LM head", |line, recipe| {
        let needs_it = |other: &Line| {
            other.key == "enable_lm_head_tp_in_adp" && other.value == "true" && other.parents == line.parents
        };
        set(line, &["enable_attention_dp"], "false").filter(|_| recipe.lines.iter().any(needs_it))
    }),
    ("draft tokens of other steps", |line, _| set(line, &["speculative-num-draft-tokens"], "9")),
    ("method without its draft", |line, recipe| match recipe.engine {
        "sglang" => set(line, METHOD, "EAGLE3").filter(|_| !recipe.text.contains("draft-model")),
        "vllm" => replace(line, "\"mtp\"", "\"eagle3\""),
        _ => set(line, METHOD, "Eagle3").filter(|_| line.text() == "MTP"),
    }),
    ("speculation without the chat template", |line, recipe| {
        let speculates = recipe.lines.iter().any(|line| named(line, METHOD).is_some());
        let is_pinned = ["SIMULATE_ACC", "synthetic", "FORCE_NUM_ACCEPTED"].iter().any(|pin| recipe.text.contains(pin));
        set(line, &["use_chat_template"], "false").filter(|_| speculates && !is_pinned && is_fixed_length(recipe))
    }),
];

fn is_flag(line: &Line) -> bool {
    line.parents.len() == 3 && line.parents[1].ends_with("_config") && line.parents[1] != "kv_events_config"
}

fn is_variable(line: &Line) -> bool {
    line.parents.last().is_some_and(|parent| parent.ends_with("_environment"))
}

fn generates(line: &Line) -> bool {
    is_flag(line) && !line.is_below("prefill")
}

fn is_fixed_length(recipe: &Recipe) -> bool {
    recipe.states("type", "sa-bench")
}

fn named<'a>(line: &'a Line, keys: &[&str]) -> Option<&'a Line> {
    keys.contains(&line.key.as_str()).then_some(line)
}

fn set(line: &Line, keys: &[&str], value: &str) -> Option<String> {
    named(line, keys).map(|line| format!("{}: {value}", line.key))
}

fn replace(line: &Line, old: &str, new: &str) -> Option<String> {
    (is_flag(line) && line.value.contains(old)).then(|| format!("{}: {}", line.key, line.value.replace(old, new)))
}

/// Swaps two neighbouring letters, at a place that varies with the line.
fn misspelt(line: &Line) -> Option<String> {
    let mut key = line.key.clone().into_bytes();
    let is_pair = |at: &usize| key[*at] != key[at + 1] && key[*at..at + 2].iter().all(u8::is_ascii_alphabetic);
    let pairs: Vec<usize> = (0..key.len().saturating_sub(1)).filter(is_pair).collect();
    let at = *pairs.get(line.number % pairs.len().max(1))?;
    key.swap(at, at + 1);
    Some(format!("{}: {}", String::from_utf8(key).unwrap(), line.value))
}
