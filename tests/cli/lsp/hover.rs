//! Hover and inlay hints.

use serde_json::json;

use super::client::{Client, each, list};
use super::{COMMON, RECIPE, YAML};
use crate::keys::{FRAGMENT, MASTER, TREE};

#[track_caller]
fn assert_hover(client: &mut Client, path: &str, quotation: &str, expected: &[&str]) {
    let hover = client.request("textDocument/hover", client.at(path, quotation));
    let text = hover["contents"]["value"].as_str().unwrap_or_default();
    expected.iter().for_each(|part| assert!(text.contains(part), "no {part:?} at {quotation} in\n{text}"));
}

/// `line: label` for each hint.
fn hints(client: &mut Client, path: &str) -> Vec<String> {
    let mut params = client.after(path, &client.text(path));
    params["range"]["start"] = json!({ "line": 0, "character": 0 });
    let hints = list(&client.request("textDocument/inlayHint", params));
    let line = |hint: &serde_json::Value| hint["position"]["line"].as_u64().unwrap() + 1;
    hints.iter().map(|hint| format!("{}: {}", line(hint), hint["label"].as_str().unwrap())).collect()
}

fn with_override() -> String {
    let base: String = YAML.lines().map(|line| format!("  {line}\n")).collect();
    let flags = "  backend:\n    sglang_config:\n      aggregated:\n        max-running-requests: 32\n";
    format!("base:\n{base}override_two:\n  resources: {{ agg_nodes: 2, agg_workers: 2 }}\noverride_less:\n{flags}")
}

#[test]
fn a_flag_shows_its_type_default_and_releases() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    client.set(
        "a.recipe",
        &RECIPE.replace("batch = 64", "env.A = '中文😀'; flags { watchdog_timeout = 9; attn-dp-size = 1 }"),
    );
    let expected = ["SGLang", "a number)\n\nDefault: `300`", "Releases: 0.5.4.post3 to"];
    assert_hover(&mut client, "a.recipe", "‸watchdog_timeout", &expected);
    assert_hover(&mut client, "a.recipe", "attn-dp‸-size", &["Releases: 0.5.22 to"]);
    client.set("a.yaml", YAML);
    assert_hover(&mut client, "a.yaml", "tp-‸size", &["an integer", "Default: `1`", "tensor-parallel-size"]);
    assert_hover(&mut client, "a.yaml", "gpus_per‸_node", &["Default: `4`"]);
}

#[test]
fn a_setting_shows_its_final_values_across_bands_and_variants() {
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", RECIPE)]);
    client.open("a.recipe");
    let values = ["`64` | small |", "`256` | large |", "`32` | mtp small |", "`128` | mtp large |"];
    assert_hover(&mut client, "a.recipe", "‸batch = 64", &values);
    assert_hover(&mut client, "a.recipe", "‸topology", &["`agg2` | large, mtp large |"]);

    let text = RECIPE.replace("batch = 256", "parallel = dep(8)");
    client.set("a.recipe", &text);
    assert_hover(
        &mut client,
        "a.recipe",
        "‸parallel",
        &["`tp(8)` | small,", "`tp(8, ep = 8, dp-attention = true)` | large,"],
    );

    // The recipes that use this profile are in another file.
    client.open("common.recipe");
    assert_hover(&mut client, "common.recipe", "‸chunked-prefill-size", &["Final value: `8192`"]);
    assert_hover(&mut client, "common.recipe", "tp(wi‸dth)", &["Final value: `8`"]);

    client.set("a.yaml", &with_override());
    assert_hover(&mut client, "a.yaml", "max-‸running", &["`64` | override_two |", "`32` | override_less |"]);
}

#[test]
fn other_names_say_what_they_are() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    client.set("a.recipe", &RECIPE.replace("batch = 64", "hardware = h200; context = chunk; allow world-size, 'why'"));
    assert_hover(&mut client, "a.recipe", "h200-‸sglang", &["profile h200-sglang", "What every H200 recipe shares."]);
    assert_hover(&mut client, "a.recipe", "= ch‸unk", &["let chunk = 8192"]);
    assert_hover(&mut client, "a.recipe", "= h2‸00", &["gpus-per-node = 8"]);
    assert_hover(&mut client, "a.recipe", "m‸tp(2)", &["mtp(k, draft ="]);
    assert_hover(&mut client, "a.recipe", "world‸-size", &["GPUs"]);
}

#[test]
fn a_cap_shows_what_fits() {
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", RECIPE)]);
    client.open("a.recipe");
    assert_hover(&mut client, "a.recipe", "‸batch = 64", &["| Requests that fit |", "| small 1k1k agg"]);
    client.set("a.yaml", &with_override());
    assert_hover(&mut client, "a.yaml", "max-running‸-requests: 32", &["Estimated memory: about ", "GiB of KV cache"]);
}

#[test]
fn hints_give_the_gpus_nodes_and_capacity_of_each_band() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    client.set("a.recipe", RECIPE);
    assert_eq!(
        hints(&mut client, "a.recipe"),
        [
            "5: 8 GPUs, 1 node, capacity 64, about 317 fit",
            "6: 16 GPUs, 2 nodes, capacity 512, about 634 fit",
            "7: 8-16 GPUs, 1-2 nodes, capacity 32-256, about 297-594 fit"
        ]
    );
    client.set("a.recipe", "import 'common.recipe'\nrecipe r : h200-sglang { topology = 1p3d; conc = 8 }\n");
    assert_eq!(hints(&mut client, "a.recipe"), ["2: 32 GPUs, 4 nodes, about 1050 fit"]);

    client.set("a.yaml", YAML);
    assert_eq!(hints(&mut client, "a.yaml"), ["1: 8 GPUs, 1 node, capacity 64, about 317 fit"]);
    client.set("a.yaml", &with_override());
    assert_eq!(
        hints(&mut client, "a.yaml"),
        ["15: 16 GPUs, 2 nodes, capacity 128, about 634 fit", "17: 8 GPUs, 1 node, capacity 32, about 317 fit"]
    );
}

#[test]
fn a_fragment_is_completed_by_the_rows_of_its_tree() {
    let mut client = Client::start(&TREE);
    assert_eq!(client.open(FRAGMENT).len(), 0);
    assert_eq!(
        hints(&mut client, FRAGMENT)[..2],
        ["13: 8 GPUs, 1 node, capacity 4-8, about 114 fit", "16: 8 GPUs, 1 node, capacity 64, about 116 fit"]
    );

    let master = client.sandbox.read(MASTER);
    client.set(MASTER, &master.replace("v0.5.12", "v1.0.1"));
    let shown = client.set(FRAGMENT, &client.text(FRAGMENT));
    assert_eq!(each(&shown, "code"), ["engine-flag"]);
    assert!(shown[0]["relatedInformation"].to_string().contains(MASTER));
}
