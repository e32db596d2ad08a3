//! At each listed point, a launch script starts the server that the point's YAML describes.
//!
//! PyYAML reads the YAML, and what srtctl would start from it is worked out here, without recipec's help.
#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::DSR1;
use super::random::{self, Extra};
use crate::support::{Run, Sandbox, available, repository};

/// Prints every YAML file below the named folders as one JSON object, by path.
const READ_YAML: &str = "
import json, pathlib, sys, yaml
loader = getattr(yaml, 'CSafeLoader', yaml.SafeLoader)
paths = [path for folder in sys.argv[1:] for path in pathlib.Path(folder).rglob('*.yaml')]
print(json.dumps({str(path): yaml.load(path.read_bytes(), loader) for path in paths}))
";

/// A script takes these from `MODEL_PATH` and `PORT`, and srtctl chooses them for itself.
const ADDRESS: &[&str] = &["model", "model-path", "host", "port", "server-port"];

/// The options of `trtllm-serve` that are not spelt as the key of the config file that they stand for.
const TRTLLM_OPTIONS: &[(&str, &str)] = &[
    ("tp_size", "tensor_parallel_size"),
    ("ep_size", "moe_expert_parallel_size"),
    ("pp_size", "pipeline_parallel_size"),
];

/// Each flag as `--name` and each variable as `$NAME`, with the words of its value.
type Server = BTreeMap<String, Vec<String>>;

/// One listed point, and what its script printed there.
struct Point {
    /// The call, for a failure's message.
    call: String,
    yaml: String,
    conc: i64,
    words: Vec<String>,
}

/// Splits a line that bash's `%q` wrote.
fn words(line: &str) -> Vec<String> {
    assert!(!line.contains(" $'"), "a word with control characters is not supported here: {line}");
    let mut words = vec![String::new()];
    let mut characters = line.trim_end_matches('\n').chars();
    while let Some(character) = characters.next() {
        match character {
            ' ' => words.push(String::new()),
            // An empty word is written as `''`, and any other quote has a backslash.
            '\'' => {}
            '\\' => words.last_mut().unwrap().extend(characters.next()),
            other => words.last_mut().unwrap().push(other),
        }
    }
    words
}

/// `ISL` and `OSL` for a workload that `list` spells as `8k1k` or `1000_500`.
fn lengths(workload: &str) -> Option<(String, String)> {
    if let Some((isl, osl)) = workload.split_once('_') {
        return Some((isl.into(), osl.into()));
    }
    let (isl, osl) = workload.strip_suffix('k')?.split_once('k')?;
    let tokens = |kilo: &str| (kilo.parse::<u32>().unwrap() * 1024).to_string();
    Some((tokens(isl), tokens(osl)))
}

fn dry_run_every_point(sandbox: &Sandbox, schema: &str) -> Vec<Point> {
    let list = sandbox.run(&["list", "--format", "json", "--srt-slurm", schema]).exits(0);
    let list: Value = serde_json::from_str(&list.stdout).unwrap();
    std::fs::create_dir(sandbox.path("scratch")).unwrap();
    let mut points = Vec::new();
    for row in list["rows"].as_array().unwrap() {
        let script = match (row["recipe"].as_str().unwrap(), row["variant"].as_str()) {
            (recipe, Some(variant)) => format!("build/launch/{recipe}-{variant}.sh"),
            (recipe, None) => format!("build/launch/{recipe}.sh"),
        };
        let mut choice = vec![("BAND", row["band"].as_str().unwrap_or_default().to_owned())];
        if let Some((isl, osl)) = row["workload"].as_str().and_then(lengths) {
            choice.extend([("ISL", isl), ("OSL", osl)]);
        }
        for job in row["jobs"].as_array().unwrap() {
            for conc in job["concurrencies"].as_array().unwrap() {
                let mut bash = sandbox.command("/bin/bash");
                bash.arg(&script).env_clear().envs(choice.clone());
                bash.env("CONC", conc.to_string()).env("DRY_RUN", "1").env("TMPDIR", "scratch");
                let run = Run::of(&mut bash);
                let call = format!("{script} in schema {schema} at CONC={conc} with {choice:?}");
                assert_eq!(run.code, Some(0), "{call}\n{}", run.stderr);
                let yaml = format!("build/srt-slurm/{}", job["yaml"].as_str().unwrap());
                points.push(Point { call, yaml, conc: conc.as_i64().unwrap(), words: words(&run.stdout) });
            }
        }
    }
    points
}

/// A flag's word. PyYAML reads `0.80` as 0.8, so a number has one spelling on both sides.
fn flag_word(word: &str) -> String {
    match word.parse::<f64>() {
        Ok(number) if word.contains('.') => number.to_string(),
        _ => word.into(),
    }
}

/// A key of the YAML as an option. `_` stands for `-` up to the first dot, after which comes a key of the flag's JSON.
fn option_name(key: &str) -> String {
    match key.split_once('.') {
        Some((name, inner)) => format!("--{}.{inner}", name.replace('_', "-")),
        None => format!("--{}", key.replace('_', "-")),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// Adds a key of TensorRT-LLM's config. A section gives one entry for each key inside it.
fn add_config(server: &mut Server, key: &str, value: &Value) {
    if value.is_object() {
        for (inner, value) in entries(value) {
            add_config(server, &format!("{key}.{inner}"), value);
        }
    } else {
        let earlier = server.insert(format!("--{key}"), vec![flag_word(&text(value))]);
        assert!(earlier.is_none(), "`{key}` is given twice");
    }
}

/// The aggregated worker that srtctl starts for a document.
fn described(document: &Value) -> Server {
    let backend = &document["backend"];
    let (engine, flags, own_variables) = if document["schema"] == 2 {
        let engine = document["engine"].as_str().or(document["engine"]["type"].as_str()).unwrap();
        (engine, &document["roles"]["agg"]["args"], &document["roles"]["agg"]["env"])
    } else {
        let engine = backend["type"].as_str().unwrap();
        (engine, &backend[format!("{engine}_config")]["aggregated"], &backend["aggregated_environment"])
    };

    let mut server = Server::new();
    for (key, value) in entries(flags) {
        if engine == "trtllm" {
            add_config(&mut server, key, value);
            continue;
        }
        let words = match value {
            Value::Null | Value::Bool(false) => continue,
            Value::Bool(true) => Vec::new(),
            Value::Array(items) => items.iter().map(|item| flag_word(&text(item))).collect(),
            other => vec![flag_word(&text(other))],
        };
        server.insert(if engine == "atom" { format!("--{key}") } else { option_name(key) }, words);
    }
    if engine == "atom" {
        server.insert("--tensor-parallel-size".into(), vec![text(&document["roles"]["agg"]["gpus"])]);
    }
    // srtctl applies the three sections in this order, and a later one wins.
    for (name, value) in entries(own_variables) {
        // For all but TensorRT-LLM the value goes through Python's `format`, which makes one brace of two.
        let value = if engine == "trtllm" { text(value) } else { text(value).replace("{{", "{").replace("}}", "}") };
        server.insert(format!("${name}"), vec![value]);
    }
    for section in [&document["environment"], &backend["mooncake_kv_store"]["env"]] {
        for (name, value) in entries(section) {
            server.insert(format!("${name}"), vec![text(value)]);
        }
    }
    server
}

/// The server that a script's command starts. `files` has the config file that the command may name.
fn started(mut words: &[String], files: &Map<String, Value>) -> Server {
    let mut server = Server::new();
    if words[0] == "env" {
        words = &words[1..];
        while let Some((name, value)) = words[0].split_once('=') {
            server.insert(format!("${name}"), vec![value.into()]);
            words = &words[1..];
        }
    }
    // The options before `trtllm-serve` are those of `mpirun`.
    let trtllm = words.iter().position(|word| word == "trtllm-serve");
    let words = &words[trtllm.unwrap_or(0)..];
    for option in words.chunk_by(|_, next| !next.starts_with("--")).skip(1) {
        let (name, values) = (&option[0]["--".len()..], &option[1..]);
        if trtllm.is_none() {
            let earlier = server.insert(format!("--{name}"), values.iter().map(|word| flag_word(word)).collect());
            assert!(earlier.is_none(), "`--{name}` is given twice in {words:?}");
        } else if name == "extra_llm_api_options" {
            for (key, value) in entries(&files[&values[0]]) {
                add_config(&mut server, key, value);
            }
        } else {
            let key = TRTLLM_OPTIONS.iter().find(|(option, _)| *option == name).map_or(name, |(_, key)| key);
            let value = if values.is_empty() { true.into() } else { values.join(" ").into() };
            add_config(&mut server, key, &value);
        }
    }
    server
}

/// vLLM's parser joins the dotted keys of a flag into its JSON, so both spellings start the same server.
fn with_joined_keys(server: &Server) -> Server {
    let mut joined = Server::new();
    for (name, words) in server {
        match (name.split_once('.').filter(|_| name.starts_with("--attention-config")), words.as_slice()) {
            (Some((flag, key)), [word]) => {
                let value = serde_json::from_str(word).unwrap_or_else(|_| Value::from(word.as_str()));
                joined.insert(flag.into(), vec![serde_json::json!({key: value}).to_string()])
            }
            _ => joined.insert(name.clone(), words.clone()),
        };
    }
    joined
}

/// Each flag or variable that one side lacks or has with another value.
fn differences(described: &Server, started: &Server) -> Vec<String> {
    let (described, started, mut found) = (with_joined_keys(described), with_joined_keys(started), Vec::new());
    for name in described.keys().chain(started.keys()).collect::<BTreeSet<_>>() {
        let (in_yaml, in_script) = (described.get(name), started.get(name));
        // Both srtctl and the script name the model themselves if the recipe does not.
        let is_default_name = name == "--served-model-name" && in_yaml.is_none();
        let is_address = name.strip_prefix("--").is_some_and(|name| ADDRESS.contains(&name));
        if in_yaml != in_script && !is_default_name && !is_address {
            found.push(format!("{name} is {in_yaml:?} in the YAML and {in_script:?} in the script"));
        }
    }
    found
}

/// Builds the sandbox's sources and compares every listed point. Their scripts must start this many `engines`.
#[track_caller]
fn assert_scripts_agree(sandbox: &Sandbox, schema: &str, engines: usize) {
    if !available("python3", &["-c", "import yaml"]) {
        return;
    }
    sandbox.run(&["build", "--srt-slurm", schema]).exits(0);
    let points = dry_run_every_point(sandbox, schema);
    let files = Run::of(sandbox.command("python3").args(["-c", READ_YAML, "build/srt-slurm", "scratch"])).exits(0);
    let files: Map<String, Value> = serde_json::from_str(&files.stdout).unwrap();

    let (mut wrong, mut programs_run) = (Vec::new(), BTreeSet::new());
    for Point { call, yaml, conc, words } in &points {
        let programs = ["srtctl", "sglang.launch_server", "trtllm-serve", "vllm", "atom.entrypoints.openai_server"];
        let program = programs.into_iter().find(|program| words.iter().any(|word| word == program)).unwrap();
        programs_run.insert(program);
        if program == "srtctl" {
            let mut narrowed = files[yaml].clone();
            if let Some(concurrencies) = narrowed["benchmark"].get_mut("concurrencies") {
                *concurrencies = conc.to_string().into();
            }
            let submitted = &files[words.last().unwrap()];
            if *submitted != narrowed {
                wrong.push(format!("{call}: it submits {}, which is not {yaml}", submitted["name"]));
            }
        } else {
            for difference in differences(&described(&files[yaml]), &started(words, &files)) {
                wrong.push(format!("{call}: {difference}"));
            }
        }
    }
    assert_eq!(programs_run.len(), engines + 1, "each engine and srtctl must be run: {programs_run:?}");
    let first = wrong[..wrong.len().min(10)].join("\n");
    assert!(wrong.is_empty(), "{} differences at {} points, first:\n{first}", wrong.len(), points.len());
}

#[test]
fn in_the_real_families() {
    for schema in ["1", "2"] {
        let sandbox = Sandbox::new();
        sandbox.copy(&repository("recipes"), ".");
        assert_scripts_agree(&sandbox, schema, 4);
    }
}

#[track_caller]
fn assert_random_scripts_agree(extra: Extra, schema: &str, seed: u64, recipes: usize) {
    let source = random::source(extra, seed, recipes);
    // The test runner shows this only if the test fails.
    println!("{source}");
    assert_scripts_agree(&Sandbox::with(&[("a.recipe", &source)]), schema, extra.engines().len());
}

#[test]
fn in_random_sources_for_schema_1() {
    assert_random_scripts_agree(Extra::Nothing, "1", 1, 12);
}

#[test]
fn in_random_sources_for_schema_2() {
    assert_random_scripts_agree(Extra::Nothing, "2", 2, 12);
}

#[test]
fn with_store_variables_in_schema_1() {
    assert_random_scripts_agree(Extra::StoreVariables, "1", 3, 4);
}

#[test]
fn with_store_variables_in_schema_2() {
    assert_random_scripts_agree(Extra::StoreVariables, "2", 4, 4);
}

#[test]
fn with_job_variables_in_schema_1() {
    assert_random_scripts_agree(Extra::JobVariables, "1", 5, 4);
}

#[test]
fn with_job_variables_in_schema_2() {
    assert_random_scripts_agree(Extra::JobVariables, "2", 6, 4);
}

#[test]
fn a_test_of_conc_in_an_srt_field_splits_the_band() {
    let store = r#"srt.backend.mooncake_kv_store.env.STORE = if conc > 16 then "big" else "small""#;
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{DSR1}recipe r : base {{ conc = [8, 64]; {store} }}\n"))]);
    sandbox.run(&["build"]).exits(0);
    for (conc, value) in [("8", "small"), ("64", "big")] {
        assert!(sandbox.read(&format!("build/srt-slurm/r-c{conc}.yaml")).contains(&format!("STORE: {value}\n")));
        let mut bash = sandbox.command("/bin/bash");
        bash.arg("build/launch/r.sh").env_clear().env("CONC", conc).env("DRY_RUN", "1");
        Run::of(&mut bash).exits(0).says(&format!("env STORE={value} "));
    }
}
