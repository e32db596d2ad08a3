//! Real files, typed one character at a time.

use std::path::Path;

use rayon::prelude::*;

use super::YAML;
use super::client::Client;
use crate::support::{files_below, repository};

const REQUESTS: [&str; 10] = [
    "completion",
    "hover",
    "definition",
    "references",
    "prepareRename",
    "rename",
    "codeAction",
    "documentSymbol",
    "formatting",
    "inlayHint",
];

/// A debug build would need minutes for the real recipes, so only `cargo test --release` stops at every character.
const CHARACTERS_IN_A_STEP: usize = if cfg!(debug_assertions) { 37 } else { 1 };

/// Waits for the diagnostics of every step, so that the server can skip none, and then makes the requests in turn.
fn type_out(client: &mut Client, path: &str, text: &str, step: usize) {
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).step_by(step);
    for (end, request) in ends.zip(REQUESTS.iter().cycle()) {
        client.set(path, &text[..end]);
        let response = client.call(&format!("textDocument/{request}"), client.after(path, &text[..end]));
        let is_refused_rename = request.ends_with("ename") && response["error"]["code"] == -32803;
        assert!(response["error"].is_null() || is_refused_rename, "{request}: {response} after\n{}", &text[..end]);
    }
}

#[test]
fn every_shipped_recipe() {
    let folder = repository("recipes");
    let mut paths = files_below(Path::new(&folder));
    paths.retain(|path| path.ends_with(".recipe"));
    assert!(!paths.is_empty());
    paths.par_iter().for_each(|path| {
        let mut client = Client::start(&[]);
        client.sandbox.copy(&folder, ".");
        let text = client.sandbox.read(path);
        type_out(&mut client, path, &text, CHARACTERS_IN_A_STEP);
    });
}

#[test]
fn yaml_and_awkward_source() {
    let mut client = Client::start(&[]);
    type_out(&mut client, "a.yaml", &format!("# 中文😀\r\n{YAML}sweep:\n  - a: &x 'b'\n    c: *x\n"), 1);
    let awkward =
        "é\r\n}])\"\\(\"\\(😀)\" '\\\nrecipe \"\" : . { .a..b = \"\\\"\\中\" ,, unset band '' \n for in { let = ( ] }";
    for shift in 0..REQUESTS.len() {
        type_out(&mut client, "a.recipe", &format!("{}{awkward}", " ".repeat(shift)), 1);
    }
}
