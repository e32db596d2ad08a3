//! The life of a connection, bad messages, and the requests about a whole document.

use serde_json::{Value, json};

use super::client::{Client, apply, each, list};
use super::{COMMON, RECIPE, YAML};

#[test]
fn the_exit_status_says_whether_the_server_was_shut_down() {
    let mut client = Client::spawn(&[]);
    assert_eq!(client.call("shutdown", Value::Null)["error"]["code"], -32002);
    let capabilities = &client.request("initialize", json!({ "capabilities": {} }))["capabilities"];
    assert_eq!(capabilities["positionEncoding"], "utf-16");
    client.request("shutdown", Value::Null);
    assert_eq!(client.call("textDocument/hover", json!({}))["error"]["code"], -32600);
    client.notify("exit", Value::Null);
    assert_eq!(client.exit_code(), Some(0));

    let mut client = Client::start(&[]);
    client.notify("exit", Value::Null);
    assert_eq!(client.exit_code(), Some(1));
}

#[test]
fn malformed_messages_are_refused_and_the_server_goes_on() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    let refusal = |client: &mut Client| client.wait_for(|message| message["error"].is_object());
    for (body, code) in [("{not json", -32700), ("", -32700), (&"[".repeat(100_000), -32700), ("[1]", -32600)] {
        client.send(body);
        assert_eq!(refusal(&mut client)["error"]["code"], code);
    }
    for (body, id) in [(r#"{"id": 7, "method": 5}"#, json!(7)), (r#"{"id": 1.5, "method": "shutdown"}"#, json!(1.5))] {
        client.send(body);
        assert_eq!(refusal(&mut client)["id"], id);
    }
    client.write(b"Content-Length: many\r\n\r\n{}\xFF stray bytes");
    client.notify("textDocument/didOpen", json!({ "textDocument": 3 }));
    client.wait_for(|message| message["method"] == "window/logMessage");
    client.notify("$/unknown", Value::Null);
    assert_eq!(client.call("textDocument/unknown", Value::Null)["error"]["code"], -32601);
    assert_eq!(client.call("textDocument/hover", json!({ "position": "here" }))["error"]["code"], -32602);

    let mut params = client.at("common.recipe", "‸model");
    assert_eq!(client.request("textDocument/hover", params.clone()), Value::Null, "the file is not open");
    client.open("common.recipe");
    for (line, character) in [(u32::MAX, u32::MAX), (0, u32::MAX), (13, 17)] {
        params["position"] = json!({ "line": line, "character": character });
        client.request("textDocument/completion", params.clone());
    }
    assert_eq!(list(&client.request("textDocument/documentSymbol", params)).len(), 3);
}

#[test]
fn ranged_edits_count_in_utf16_and_an_unsaved_buffer_is_served() {
    let mut client = Client::start(&[]);
    let uri = "untitled:Untitled-1";
    let document = json!({ "uri": uri, "languageId": "recipe", "version": 1, "text": "let a = '😀中'; let b = 1\r\n" });
    client.notify("textDocument/didOpen", json!({ "textDocument": document }));
    let range = json!({ "start": { "line": 0, "character": 19 }, "end": { "line": 0, "character": 20 } });
    let changes = json!([{ "range": range, "text": "second" }]);
    client.notify(
        "textDocument/didChange",
        json!({ "textDocument": { "uri": uri, "version": 2 }, "contentChanges": changes }),
    );
    assert_eq!(client.wait_for(|message| message["params"]["version"] == 2)["params"]["diagnostics"], json!([]));
    let symbols = client.request("textDocument/documentSymbol", json!({ "textDocument": { "uri": uri } }));
    assert_eq!(each(&list(&symbols), "name"), ["a", "second"]);
}

#[test]
fn symbols_nest_and_survive_a_syntax_error() {
    let mut client = Client::start(&[("common.recipe", COMMON)]);
    client.set("a.recipe", &RECIPE.replace("batch = 64", "batch = ("));
    let symbols = list(&client.request("textDocument/documentSymbol", client.document("a.recipe")));
    assert_eq!(each(&symbols, "name"), ["chat"]);
    assert_eq!(each(&list(&symbols[0]["children"]), "name"), ["small", "large", "mtp"]);

    client.set("a.yaml", YAML);
    let symbols = list(&client.request("textDocument/documentSymbol", client.document("a.yaml")));
    assert_eq!(each(&symbols, "name"), ["model", "resources", "backend", "benchmark"]);
}

#[test]
fn formatting_gives_what_fmt_writes() {
    let untidy = "let a = '中文😀'\nlet   b=2\r\nprofile p{\nbatch=a   # 😀\n}";
    let mut client = Client::start(&[("a.recipe", untidy)]);
    client.open("a.recipe");
    let params = client.after("a.recipe", "");
    let edits = client.request("textDocument/formatting", params.clone());
    client.sandbox.run(&["fmt", "a.recipe"]).exits(0);
    assert_eq!(apply(untidy, &edits), client.sandbox.read("a.recipe"));
    assert_eq!(edits[0]["range"]["start"]["line"], 1, "the tidy line is left alone");

    client.set("a.recipe", "profile p{ batch=");
    assert_eq!(client.request("textDocument/formatting", params), Value::Null);
}
