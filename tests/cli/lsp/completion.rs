//! Completion knows the place, in text that is half typed.

use serde_json::{Value, json};

use super::client::{Client, apply, each, list};
use super::{COMMON, RECIPE, YAML};

/// The items at the `‸` of unsaved text.
fn complete(client: &mut Client, path: &str, marked: &str) -> Vec<Value> {
    client.set(path, &marked.replace('‸', ""));
    list(&client.request("textDocument/completion", client.after(path, marked.split('‸').next().unwrap())))
}

/// `expected` lists labels that must be offered and, after `!`, labels that must not.
#[track_caller]
fn assert_offers(client: &mut Client, path: &str, marked: &str, expected: &str) {
    let labels = each(&complete(client, path, marked), "label");
    assert!(!expected.is_empty() || labels.is_empty(), "{labels:?} in\n{marked}");
    for word in expected.split_whitespace() {
        let is_offered = labels.iter().any(|label| label == word.trim_start_matches('!'));
        assert_eq!(
            is_offered,
            !word.starts_with('!'),
            "{word} against {:?} in\n{marked}",
            &labels[..labels.len().min(40)]
        );
    }
}

fn in_recipe(statement: &str) -> String {
    RECIPE.replace("  batch = 64\n", &format!("  batch = 64\n  {statement}\n"))
}

#[test]
fn each_place_in_a_recipe_has_its_own_words() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    for (statement, expected) in [
        ("‸", "topology flags decode band when !import !trust-remote-code"),
        ("env.A = '中文😀'; to‸", "topology"),
        ("decode { ‸ }", "batch flags !topology !band"),
        ("prefill, decode { flags.‸ }", "disaggregation-mode"),
        ("when conc > 1 { flags { ‸ } } else { }", "tp-size tensor-parallel-size !max-num-seqs !batch"),
        ("when conc > 1 { } else { flags { a = 1, ‸", "tp-size"),
        ("flags = {\n    # a } in a comment\n    mem-‸\n  }", "mem-fraction-static"),
        ("flags.attention-backend = ‸", "flashinfer !chunk"),
        ("flags.attention_backend = \"fl‸\"", "flashinfer"),
        ("flags.trust-remote-code = ‸", "true false"),
        ("env.SGLANG_‸", "SGLANG_ENABLE_SPEC_V2"),
        ("srt { ‸ }", "frontend benchmark !batch"),
        ("srt.frontend.‸", "type enable_multiple_frontends"),
        ("srt.benchmark { type = ‸ }", "sa-bench"),
        ("srt.frontend.args.‸", "router-mode"),
        ("inferencex { ‸ }", "runner model-prefix"),
        ("inferencex.router.‸", "name version"),
        ("hardware = ‸", "h200 gb300 !dsr1"),
        ("model = ‸", "dsr1 deepseek-r1 !h200"),
        ("model.precision = ‸", "fp8"),
        ("hardware.‸", "gpus-per-node"),
        ("engine = ‸", "sglang vllm"),
        ("parallel = ‸", "tp dep !mtp"),
        ("parallel = tp(8, ‸)", "ep dp-attention width"),
        ("context = isl + ‸", "osl chunk width super max"),
        ("context = decode.‸", "batch"),
        ("context = parallel.‸", "tp"),
        ("name = \"a-\\(dsr1.‸)\"", "repo"),
        ("for n in [1] { band \"b\\(‸)\" { } }", "n chunk"),
        ("unset flags.‸", "tp-size"),
        ("variant v { unset band ‸ }", "small large"),
        ("band b : ‸", "h200-sglang !chat"),
        ("allow ‸", "world-size !syntax"),
        ("name = \"a ‸\"", ""),
        ("# flags.‸", ""),
        ("band ‸", ""),
    ] {
        assert_offers(&mut client, "a.recipe", &in_recipe(statement), expected);
    }
    for (text, expected) in [
        ("‸", "recipe import !batch"),
        ("import \"‸", "../common.recipe !a.recipe"),
        ("model m : ‸", "deepseek-r1 !h200"),
        ("hardware site : h200 { ‸", "reserved-ports !batch"),
        ("let a = 1\nlet b = ‸", "a !isl"),
    ] {
        assert_offers(&mut client, "new/a.recipe", text, expected);
    }
}

#[test]
fn flags_are_those_of_the_engine_release() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    let (old, new) = ("cuda-graph-max-bs !attn-dp-size", "attn-dp-size !cuda-graph-max-bs");
    for (text, expected) in [
        (in_recipe("flags.‸"), old),
        (in_recipe("let tag = '1.0.1'; image = \"lmsysorg/sglang:v\\(tag)\"; flags.‸"), new),
        (in_recipe("variant new { engine-version = '1.0.1'; flags { ‸ } }"), new),
        ("import 'common.recipe'\nrecipe r : h200-sglang {\n  flags {\n    ‸".into(), old),
        ("profile p { engine = vllm; flags.speculative-config.‸".into(), "method num_speculative_tokens !tp-size"),
        ("profile p { engine = trtllm; flags.kv_cache_config { ‸".into(), "enable_block_reuse"),
        ("profile p { flags.‸".into(), "tp-size max-num-seqs"),
    ] {
        assert_offers(&mut client, "a.recipe", &text, expected);
    }
}

#[test]
fn a_profile_takes_its_engine_from_the_recipes_that_use_it() {
    let user = RECIPE.replace(": h200-sglang", ": h200-sglang, tuning") + "import 'tuning.recipe'\n";
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", &user)]);
    assert_offers(
        &mut client,
        "tuning.recipe",
        "profile tuning {\n  flags.‸\n}\n",
        "tp-size !attn-dp-size !max-num-seqs",
    );
}

#[test]
fn yaml_has_the_fields_of_its_schema_and_the_flags_of_its_release() {
    let mut client = Client::start(&[]);
    let flag =
        |line: &str| YAML.replace("      tp-size: 8\n", &format!("      tp-size: 8\n\n      # 中文😀\n      {line}\n"));
    let nested = YAML.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let second = "schema: 2\nname: a\nengine: vllm\nroles:\n  agg:\n    nodes: 1\n";
    for (text, expected) in [
        (flag("cuda-‸"), "cuda-graph-max-bs !attn-dp-size !max-num-seqs"),
        (flag("attention-backend: ‸"), "flashinfer"),
        (flag("served-model-name: |\n        ‸"), ""),
        (flag("tp-size: 8 # recipec: allow ‸"), "world-size"),
        (format!("{YAML}‸"), "frontend backend !roles"),
        (YAML.replace("  gpu_type: h200", "  gpu_type: ‸"), "h200"),
        (YAML.replace("  agg_nodes", "  ‸\n  agg_nodes"), "gpus_per_agg"),
        (format!("base:\n{nested}override_a:\n  backend:\n    sglang_config:\n      decode:\n        ‸"), "tp-size"),
        (format!("{second}    args:\n      ‸"), "max-num-seqs !tp-size"),
        (format!("{second}    env:\n      VLLM_‸"), "VLLM_PORT"),
        (format!("{second}‸"), "roles !backend"),
        ("backend:\n  vllm_config:\n    decode:\n      ‸".into(), "max-num-seqs !tp-size"),
    ] {
        assert_offers(&mut client, "a.yaml", &text, expected);
    }
}

#[test]
fn an_item_replaces_the_whole_hyphenated_word() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    for (path, marked, label, expected) in [
        (
            "a.recipe",
            in_recipe("env.A = '中文😀'; flags.trust-re‸mo = 1"),
            "trust-remote-code",
            "flags.trust-remote-code = 1",
        ),
        ("a.recipe", in_recipe("flags.attention-backend = fl‸"), "flashinfer", "backend = \"flashinfer\"\n"),
        ("a.recipe", in_recipe("flags.attention-backend = \"fl‸\""), "flashinfer", "backend = \"flashinfer\"\n"),
        ("a.yaml", YAML.replace("tp-size: 8", "page-s‸"), "page-size", "      page-size: \n"),
        ("a.yaml", YAML.replace("tp-size: 8", "page-s‸: 8"), "page-size", "      page-size: 8\n"),
    ] {
        let items = complete(&mut client, path, &marked);
        let item = items.iter().find(|item| item["label"] == label).unwrap();
        let completed = apply(&client.text(path), &json!([item["textEdit"]]));
        assert!(completed.contains(expected), "{completed}");
    }
}
