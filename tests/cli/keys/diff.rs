//! `diff` on the masters of a tree.

use serde_json::Value;

use super::{FRAGMENT, MASTER, SHARED, fields, fragments, json, run};
use crate::inferencex_check::tree::{commit, replace, tree};
use crate::support::{Sandbox, available};

/// Each value that one edit changes, with the edited line, and then each job that it adds or removes.
fn after_edit(fresh: fn() -> Sandbox, path: &str, old: &str, new: &str) -> Vec<String> {
    let tree = fresh();
    commit(&tree);
    replace(&tree, path, old, new);
    let diff = json(&tree, "diff HEAD");
    let mut lines = Vec::new();
    for change in diff["changes"].as_array().unwrap() {
        let edit: &Value = &change["edits"][0]["new"];
        assert_eq!(edit["file"], path);
        let values = fields(&change["values"], &["name", "new"]);
        lines.extend(
            values
                .iter()
                .map(|value| format!("{}: {value} in {}", edit["line"], change["jobs"].as_array().unwrap().len())),
        );
    }
    for list in ["added", "removed", "not_compared"] {
        lines.extend(fields(&diff[list], &["key", "concurrencies"]).iter().map(|job| format!("{list} {job}")));
    }
    lines
}

#[test]
fn a_change_of_a_master_is_a_change_of_its_jobs() {
    if !available("git", &["--version"]) {
        return;
    }
    let new_row = "search-space:\n      - { tp: 8, ep: 8, conc-list: [32], srt-recipe: 8k1k.yaml }\n";
    let cases: [(&str, &str, &str, &[&str]); 10] = [
        (MASTER, "plain:", "# A note.\nplain:", &[]),
        (MASTER, "{ tp: 8, ep: 8,", "{ tp: 8, ep: 8, pp: 1, dp-attn: false, spec-decoding: none,", &[]),
        (MASTER, "v0.5.12", "v0.5.13", &["2: image lmsysorg/sglang:v0.5.13 in 4"]),
        (MASTER, "[8, 16]", "[16, 32]", &["added plain [32]", "removed plain [8]"]),
        (MASTER, "[4, 8]", "[8]", &["removed plain [4]"]),
        (MASTER, "search-space:\n", new_row, &["added plain [32]"]),
        (MASTER, "fast:", "quick:", &["added quick [4]", "removed fast [4]"]),
        (MASTER, "model-prefix: dsr1", "model-prefix: dsr2", &["4: inferencex.model-prefix dsr2 in 4"]),
        (SHARED, "client.sh", "other.sh", &["3: srt.benchmark.command bash other.sh in 5"]),
        (FRAGMENT, "requests: 64", "requests: 32", &["12: flags.max-running-requests 32 in 3"]),
    ];
    for (path, old, new, expected) in cases {
        assert_eq!(after_edit(fragments, path, old, new), expected, "{new}");
    }
    assert_eq!(after_edit(tree, MASTER, "v0.5.12", "v0.5.13"), ["3: image lmsysorg/sglang:v0.5.13 in 3"]);
    assert_eq!(after_edit(tree, MASTER, "conc-end: 16", "conc-end: 32"), ["added single [32]"]);
    assert_eq!(after_edit(tree, MASTER, "{ tp: 8,", "{ tp: 4,"), ["15: inferencex.tp 4 in 3"]);
    assert_eq!(after_edit(tree, MASTER, "[32, 64]", "[32]"), ["33: inferencex.conc-list [32] in 1"]);
}

#[test]
fn a_key_that_an_error_hides_is_not_called_removed() {
    if !available("git", &["--version"]) {
        return;
    }
    for path in [MASTER, FRAGMENT] {
        let tree = fragments();
        commit(&tree);
        tree.write(path, "base: [");
        let diff = json(&tree, "diff HEAD");
        assert_eq!([&diff["removed"], &diff["added"]], [&serde_json::json!([]); 2], "{path}");
        run(&tree, "diff HEAD").exits(1).says("not compared");
    }
}
