//! A model from its `config.json`.

use serde_json::{Value, json};

use super::{assert_near, job, json_of, number};
use crate::support::{Sandbox, skip};

/// Four layers, of which the first is dense.
pub(super) fn config() -> Value {
    json!({
        "architectures": ["Qwen3MoeForCausalLM"], "hidden_size": 4096, "vocab_size": 100_000, "num_hidden_layers": 4,
        "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "intermediate_size": 8192,
        "num_experts": 64, "moe_intermediate_size": 1024, "mlp_only_layers": [0], "max_position_embeddings": 32768,
    })
}

const ATTENTION: f64 = 4.0 * 4096.0 * (2.0 * 4096.0 + 2.0 * 1024.0);
const EXPERTS: f64 = 3.0 * 64.0 * 3.0 * 4096.0 * 1024.0;
const DENSE: f64 = 3.0 * 4096.0 * 8192.0;
/// The routers, the embedding and the head.
const REST: f64 = 3.0 * 64.0 * 4096.0 + 2.0 * 100_000.0 * 4096.0;

const SOURCE: &str = "model m { config = \"m\"; path = \"/m\" }\nrecipe a : base { model = m; parallel = tp(1) }";

fn with_config(config: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::with_source(SOURCE);
    sandbox.write("m/config.json", config);
    sandbox
}

fn changed(key: &str, value: Value) -> String {
    let mut config = config();
    config[key] = value;
    format!("{config:#}")
}

/// Without the fitted margin.
fn counted_bytes(sandbox: &Sandbox) -> f64 {
    let terms = json_of(sandbox, &["explain", "memory"])["estimates"][0]["terms"].take();
    let is_counted = |term: &&Value| term["name"].as_str().unwrap().starts_with("weights") && term["fitted"].is_null();
    terms.as_array().unwrap().iter().filter(is_counted).map(|term| -number(term, "bytes")).sum()
}

#[test]
fn a_config_gives_the_facts_and_the_precision() {
    let sandbox = with_config(config().to_string());
    let params = (ATTENTION + EXPERTS + DENSE + REST) as i64;
    sandbox.run(&["explain", "model.params"]).exits(0).says(&format!("model.params = {params}"));
    sandbox.run(&["build", "--stdout"]).exits(0).says("precision: bf16");
    sandbox.write("a.recipe", sandbox.read("a.recipe").replace("tp(1)", "tp(3)"));
    sandbox.run(&["check"]).exits(1).says("error[model-shape]");
}

#[test]
fn each_quantiser_gives_each_part_its_width() {
    let int4 = json!({"group_0": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "group_size": 32}}});
    let cases = [
        (json!({"quant_method": "fp8", "modules_to_not_convert": ["gate", "lm_head"]}), ATTENTION + EXPERTS + DENSE),
        (
            json!({"quant_method": "compressed-tensors", "config_groups": int4,
                   "ignore": ["re:.*self_attn.*", "re:.*mlp\\.(gate|up|gate_up|down)_proj.*"]}),
            2.0 * (ATTENTION + DENSE) + EXPERTS * 9.0 / 16.0,
        ),
        (
            json!({"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4"}}, "exclude": ["*self_attn*"]}),
            2.0 * ATTENTION + (EXPERTS + DENSE) * 17.0 / 32.0,
        ),
    ];
    for (record, expected) in cases {
        assert_near(counted_bytes(&with_config(changed("quantization_config", record))), expected + 2.0 * REST, 1e-6);
    }
    let sandbox = with_config(config().to_string());
    let beside = json!({"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["model.layers.0*", "lm_head"]}});
    sandbox.write("m/hf_quant_config.json", beside.to_string());
    let expected = (ATTENTION * 0.75 + EXPERTS) * 9.0 / 16.0 + 2.0 * (ATTENTION * 0.25 + DENSE + REST);
    assert_near(counted_bytes(&sandbox), expected, 1e-6);
}

#[test]
fn a_config_is_read_as_python_and_windows_save_it() {
    let expected = counted_bytes(&with_config(config().to_string()));
    let text = changed("limit", json!("far")).replace("\"far\"", "[-Infinity, NaN]").replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        assert_eq!(counted_bytes(&with_config(bytes)), expected);
    }
}

#[test]
fn a_broken_config_is_refused_at_its_line() {
    let cases = [
        ("{\n  \"architectures\": [,]\n}".to_owned(), 2, "this is not JSON"),
        (String::new(), 1, "this is not JSON"),
        ("[]".to_owned(), 1, "a JSON object"),
        ("{}".to_owned(), 1, "names no `architectures`"),
        (changed("architectures", json!(["NewForCausalLM"])), 2, "cannot count the architecture `NewForCausalLM`"),
        (changed("hidden_size", json!("4096")), 5, "`hidden_size` must be a whole number"),
        (changed("num_attention_heads", json!(0)), 8, "`num_attention_heads` cannot be 0"),
        (changed("num_hidden_layers", json!(1_000_000)), 7, "cannot be more than"),
        (changed("num_experts", json!(null)), 1, "the config has no `n_routed_experts`"),
        (changed("layer_types", json!(["full_attention"])), 18, "there are more layers"),
        (changed("layer_types", json!(["new_attention"])), 18, "cannot count a layer with \"new_attention\""),
        (changed("quantization_config", json!({"quant_method": "aqlm"})), 19, "the quantisation `aqlm`"),
    ];
    for (text, line, message) in cases {
        let findings = with_config(&text).findings(&[]);
        let [finding] = findings.as_slice() else { panic!("{findings:#?}") };
        assert_eq!((&finding["rule"], &finding["file"]), (&json!("model-config"), &json!("m/config.json")));
        assert!(finding["line"] == line && finding["message"].as_str().unwrap().contains(message), "{finding:#}");
    }
}

#[test]
fn only_a_declaration_names_a_config_and_in_plain_text() {
    for (from, to, message) in [
        ("config = \"m\"", "config = \"\\(\"m\")\"", "is plain text"),
        ("model = m;", "model = m; model.config = \"m\";", "only a `model` declaration"),
    ] {
        let sandbox = with_config(config().to_string());
        sandbox.write("a.recipe", sandbox.read("a.recipe").replace(from, to));
        sandbox.run(&["check"]).exits(1).says(message);
    }
}

#[test]
fn the_site_file_gives_yaml_a_model_from_a_config() {
    let sandbox = Sandbox::with(&[
        ("recipec.toml", "site = \"site/site.recipe\"\n"),
        ("site/site.recipe", "model ours { config = \"ours.json\"; path = \"/ours\"; aliases = [\"house\"] }\n"),
        ("site/ours.json", &config().to_string()),
        ("a.yaml", &job("house", "h200", "sglang", "tp-size: 8")),
    ]);
    let memory = json_of(&sandbox, &["list", "a.yaml"])["rows"][0]["jobs"][0]["roles"]["agg"]["memory"].take();
    assert_near(number(&memory, "kv_bytes") / number(&memory, "kv_tokens"), 4.0 * 2.0 * 128.0 * 2.0, 1e-6);
    sandbox.run(&["fmt", "--check"]).exits(0);
    let options = ["--hardware", "h200", "--engine", "vllm", "--workload", "1k1k", "--nodes", "1", "-o", "b.recipe"];
    sandbox.run(&[&["plan", "house"], &options[..]].concat()).exits(0);
    assert!(sandbox.read("b.recipe").contains("  model = ours\n"));
}

#[test]
fn real_configs_are_counted_near_the_size_in_their_names() {
    let Some(folder) = std::env::var_os("RECIPEC_ENGINES") else { return skip("RECIPEC_ENGINES is not set") };
    let (sandbox, mut read, mut refused, mut far) = (Sandbox::new(), 0, Vec::new(), Vec::new());
    let folder = std::path::Path::new(&folder).join("models");
    for file in crate::support::files_below(&folder).iter().filter(|file| !file.contains("hf_quant")) {
        let path = folder.join(file).display().to_string();
        let source = format!("model m {{ config = {path:?}; path = \"m\" }}\nrecipe a : base {{ model = m }}");
        sandbox.write("a.recipe", format!("{}{source}", crate::support::BASE));
        let run = sandbox.run(&["explain", "model.params"]);
        let Some(params) = run.stdout.strip_prefix("model.params = ").and_then(|rest| rest.lines().next()) else {
            refused.push(run.says("cannot count the architecture").stderr);
            continue;
        };
        read += 1;
        // Llama 4 and Mixtral are named for the parameters that one token uses, or for one expert's.
        let named = file.split(['-', '_']).find_map(|word| word.strip_suffix('B')?.parse::<f64>().ok());
        let error =
            named.filter(|_| !file.contains("Llama-4")).map(|named| params.parse::<f64>().unwrap() / named / 1e9);
        far.extend(error.filter(|error| (error - 1.0).abs() > 0.08).map(|_| file.clone()));
    }
    assert!(read >= 70 && refused.len() <= 1, "{read} read, and {refused:#?}");
    // The makers round these two down: they have 4.3 and 7.6 billion parameters.
    assert_eq!(far, ["Qwen--Qwen3-VL-4B-Instruct_config.json", "XiaomiMiMo--MiMo-7B-Base_config.json"]);
}
