//! The findings of `check` on unsaved text, and their fixes.

use serde_json::{Value, json};

use super::client::{Client, apply, covered, each, list};
use super::{COMMON, RECIPE, YAML};

#[test]
fn they_are_those_of_check() {
    let source = RECIPE.replace("batch = 64", "batch = 64; memory = 1.5; flags.trust-remote-coed = true");
    let yaml = YAML.replace("tp-size: 8", "tp-size: 16").replace("gpu_type", "gpu_typ");
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", &source), ("a.yaml", &yaml)]);
    for path in ["a.recipe", "a.yaml"] {
        let from_one = |line: &Value| json!(line.as_u64().unwrap() + 1);
        let shown = client.open(path);
        let shown: Vec<_> =
            shown.iter().map(|it| (it["code"].clone(), from_one(&it["range"]["start"]["line"]))).collect();
        let checked = client.sandbox.findings(&[path]);
        assert!(checked.len() >= 2, "{checked:?}");
        assert_eq!(shown, checked.iter().map(|it| (it["rule"].clone(), it["line"].clone())).collect::<Vec<_>>());
    }
    assert_eq!(client.set("a.recipe", RECIPE), [] as [Value; 0]);
    assert_eq!(client.set("a.yaml", YAML), [] as [Value; 0]);
}

#[test]
fn a_fix_is_placed_right_after_wide_characters() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    let source = RECIPE.replace("batch = 64", r#"batch = 64; env.A = "中文😀"; flags.trust-remote-code = true"#);
    let flags = r#"aggregated: { served-model-name: "中文😀", trust-remote-code: true, tp-size: 8 }"#;
    let yaml = YAML.replace("aggregated:\n      tp-size: 8\n      max-running-requests: 64", flags);
    for (path, good) in [("新 recipe.recipe", source), ("新 recipe.yaml", yaml)] {
        let bad = good.replace("trust-remote-code", "trust-remote-coed");
        let found = client.set(path, &bad);
        assert_eq!(covered(&bad, &found[0]["range"]), "trust-remote-coed");
        let actions = client.request("textDocument/codeAction", client.at(path, "‸trust-remote-coed"));
        assert_eq!(apply(&bad, &actions[0]["edit"]["changes"][client.uri(path)]), good);
        assert_eq!(client.request("textDocument/codeAction", client.after(path, "")), json!([]));
    }
}

#[test]
fn an_unsaved_edit_reaches_the_open_files_that_import_it() {
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", RECIPE)]);
    client.open("a.recipe");
    client.set("common.recipe", &COMMON.replace("profile h200-sglang", "profile h200-sglang2"));
    let found = client.diagnostics("a.recipe");
    assert_eq!(each(&found, "code"), ["unknown-name"]);
    assert_eq!(covered(RECIPE, &found[0]["range"]), "h200-sglang");

    // The text on disk holds again.
    client.notify("textDocument/didClose", client.document("common.recipe"));
    assert_eq!(client.diagnostics("a.recipe"), [] as [Value; 0]);
}

#[test]
fn a_fault_in_a_shared_profile_shows_there_once_and_goes_with_its_last_user() {
    let common = COMMON.replace("let width = 8", "let width = 8; memory = 1.5");
    let other = RECIPE.replace("chat", "other");
    let mut client = Client::start(&[("common.recipe", &common), ("a.recipe", RECIPE), ("b.recipe", &other)]);
    client.open("a.recipe");
    assert_eq!(client.diagnostics("common.recipe").len(), 1);
    client.open("b.recipe");
    assert_eq!(client.open("common.recipe").len(), 1);
    for path in ["common.recipe", "a.recipe", "b.recipe"] {
        client.notify("textDocument/didClose", client.document(path));
    }
    while !client.diagnostics("common.recipe").is_empty() {}
}

#[test]
fn changes_on_disk_are_picked_up() {
    let mut client = Client::start(&[("a.recipe", &RECIPE.replace("batch = 64", "batch = 64; memory = 1.5"))]);
    assert_eq!(each(&client.open("a.recipe"), "code"), ["import"]);
    let changed = |client: &mut Client, path: &str, text: &str, shown_in: &str| {
        client.sandbox.write(path, text);
        client
            .notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": client.uri(path), "type": 1 }] }));
        client.diagnostics(shown_in)
    };
    let found = changed(&mut client, "common.recipe", COMMON, "a.recipe");
    assert_eq!(found[0]["severity"], 1);
    let levels = format!("[rules]\n{} = \"warning\"\n", found[0]["code"]);
    assert_eq!(changed(&mut client, "recipec.toml", &levels, "a.recipe")[0]["severity"], 2);
    assert_eq!(each(&changed(&mut client, "recipec.toml", "rulez = 1", "recipec.toml"), "code"), ["config"]);
}

#[test]
fn other_yaml_is_left_alone() {
    let mut client = Client::start(&[]);
    for text in ["kind: Pod\nspec:\n  a: 1\n", "kind: [Pod\n"] {
        assert_eq!(client.set("pod.yaml", text), [] as [Value; 0]);
        assert!(list(&client.request("textDocument/completion", client.after("pod.yaml", ""))).is_empty());
    }
    assert_eq!(client.set("a.yaml", &YAML.replace("[4]", "[4")).len(), 1);
}

#[test]
fn an_unsaved_site_rule_reaches_open_yaml() {
    let rule = |limit| format!("rule small {{ require batch <= {limit}, \"too many\" }}");
    let (config, site) = (("recipec.toml", "site = \"site.recipe\""), rule(64));
    let mut client = Client::start(&[config, ("site.recipe", &site), ("a.yaml", YAML)]);
    assert_eq!(client.open("a.yaml"), [] as [Value; 0]);
    client.set("site.recipe", &rule(32));
    let found = client.diagnostics("a.yaml");
    assert_eq!(each(&found, "code"), ["small"]);
    assert_eq!(covered(YAML, &found[0]["range"]), "64");

    client.set("b.recipe", "profile p { allow small, \"why\" }");
    let hover = client.request("textDocument/hover", client.at("b.recipe", "allow ‸small"));
    assert!(hover["contents"]["value"].as_str().unwrap().contains("batch <= 32"), "{hover}");
}

#[cfg(unix)]
#[test]
fn a_file_and_a_link_to_it_may_both_be_open() {
    let mut client = Client::start(&[("common.recipe", COMMON), ("a.recipe", RECIPE)]);
    std::os::unix::fs::symlink("a.recipe", client.sandbox.path("link.recipe")).unwrap();
    client.open("a.recipe");
    client.open("link.recipe");
    let faulty = RECIPE.replace("batch = 64", "batch = \"x\"");
    assert_eq!(client.set("a.recipe", &faulty).len(), 1);
    client.notify("textDocument/didClose", client.document("link.recipe"));
    assert_eq!(client.set("a.recipe", &format!("{faulty}\n")).len(), 1);
    assert!(!client.request("textDocument/hover", client.at("a.recipe", "‸batch")).is_null());
}
