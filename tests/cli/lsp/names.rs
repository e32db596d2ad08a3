//! Definition, references and rename.

use serde_json::json;

use super::client::{Client, apply, covered};
use super::{COMMON, RECIPE};

const TWO_RECIPES: &str = r#"import "../common.recipe"
recipe a : h200-sglang {
  let width = 4
  band low { conc = 1 }
  when band == "low" { context = chunk }
  variant v { band low { batch = 2 } }
}
recipe b : h200-sglang {
  for n in [2, 4] { band "c\(n)" { conc = n } }
  band low { conc = 1 }
}
"#;

fn workspace() -> Client {
    let mut client =
        Client::start(&[("common.recipe", COMMON), ("a.recipe", RECIPE), ("sub dir/b.recipe", TWO_RECIPES)]);
    client.open("common.recipe");
    client.open("sub dir/b.recipe");
    client
}

fn ask(client: &mut Client, method: &str, path: &str, quotation: &str) -> Vec<String> {
    let locations = client.request(&format!("textDocument/{method}"), client.at(path, quotation));
    let mut found = client.quote(&locations);
    found.sort();
    found
}

#[test]
fn definitions_are_found_across_files_and_in_broken_text() {
    let client = &mut workspace();
    let path = "sub dir/b.recipe";
    assert_eq!(ask(client, "definition", path, ": h200-sg‸lang"), ["common.recipe:5: h200-sglang"]);
    assert_eq!(ask(client, "definition", path, "../com‸mon"), ["common.recipe:1: "]);
    assert_eq!(ask(client, "definition", path, "conc = n‸"), ["sub dir/b.recipe:9: n"]);
    assert_eq!(
        ask(client, "definition", "common.recipe", "😀\"; flags.chunked-prefill-size = ‸chunk"),
        ["common.recipe:2: chunk"]
    );
    assert_eq!(ask(client, "definition", "common.recipe", "model = ds‸r1"), ["common.recipe:1: dsr1"]);
    assert_eq!(ask(client, "definition", "common.recipe", "hardware = h2‸00"), [""; 0]);

    client.set(path, "import '../common.recipe'\nrecipe a : h200-sglang {\n  batch = (\n  context = chunk\n");
    assert_eq!(ask(client, "definition", path, "‸chunk"), ["common.recipe:2: chunk"]);
}

#[test]
fn references_reach_files_that_are_not_open() {
    let client = &mut workspace();
    assert_eq!(
        ask(client, "references", "common.recipe", "profile h‸200"),
        ["a.recipe:3", "common.recipe:5", "sub dir/b.recipe:2", "sub dir/b.recipe:8"]
            .map(|at| format!("{at}: h200-sglang"))
    );
    assert_eq!(
        ask(client, "references", "common.recipe", "tp(‸width)"),
        ["common.recipe:12: width", "common.recipe:13: width", "sub dir/b.recipe:3: width"]
    );
    // The band of the same name in recipe `b` is another band.
    assert_eq!(
        ask(client, "references", "sub dir/b.recipe", "band l‸ow"),
        ["sub dir/b.recipe:4: low", "sub dir/b.recipe:5: \"low\"", "sub dir/b.recipe:6: low"]
    );
}

#[test]
fn rename_edits_every_mention_and_nothing_else() {
    let mut client = workspace();
    let mut params = client.at("common.recipe", "size = chu‸nk");
    assert_eq!(covered(COMMON, &client.request("textDocument/prepareRename", params.clone())), "chunk");
    params["newName"] = json!("step");
    let changes = &client.request("textDocument/rename", params)["changes"];
    assert_eq!(changes.as_object().unwrap().len(), 2);
    let expected = COMMON.replace("let chunk", "let step").replace("= chunk", "= step");
    assert_eq!(apply(COMMON, &changes[client.uri("common.recipe")]), expected);
    assert_eq!(apply(TWO_RECIPES, &changes[client.uri("sub dir/b.recipe")]), TWO_RECIPES.replace("chunk", "step"));

    let changes = &client.request("textDocument/rename", client.at("sub dir/b.recipe", "band l‸ow"))["changes"];
    assert_eq!(apply(TWO_RECIPES, &changes[client.uri("sub dir/b.recipe")]), TWO_RECIPES.replacen("low", "renamed", 3));
}

#[test]
fn renaming_a_recipe_reaches_the_profile_that_tests_its_name() {
    let mut client = workspace();
    let common = COMMON.replace("let width = 8", "let width = if recipe in ['chat', 'b'] then 8 else 4");
    client.set("common.recipe", &common);
    client.open("a.recipe");
    let changes = &client.request("textDocument/rename", client.at("a.recipe", "recipe ‸chat"))["changes"];
    assert_eq!(apply(&common, &changes[client.uri("common.recipe")]), common.replace("'chat'", "\"renamed\""));
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let mut client = workspace();
    client.set("loop.recipe", "profile p1 { }\nfor n in [1] { profile \"q\\(n)\" : \"p\\(n)\" { } }\n");
    client.open("a.recipe");
    for (path, quotation, name, why) in [
        ("common.recipe", "let ‸chunk", "batch", "already has a meaning"),
        ("common.recipe", "let ‸chunk", "two words", "is not a word"),
        ("common.recipe", "let ‸chunk", "12", "is not a word"),
        ("common.recipe", "let ‸chunk", "h200", "already used"),
        ("common.recipe", "hardware = ‸h200", "x", "that the source declares"),
        ("a.recipe", "band ‸small", "large", "already used"),
        ("loop.recipe", "profile ‸p1", "first", "would break"),
    ] {
        let mut params = client.at(path, quotation);
        params["newName"] = json!(name);
        let response = client.call("textDocument/rename", params);
        assert!(
            response["error"]["message"].as_str().is_some_and(|message| message.contains(why)),
            "{name}: {response}"
        );
    }
}
