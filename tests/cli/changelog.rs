//! `recipec changelog`.

use crate::inferencex_check::tree::{CHANGELOG, HISTORY, MASTER, RECIPE, commit, committed_tree, replace, tree};
use crate::support::Sandbox;

fn appended(tree: &Sandbox) -> String {
    tree.read(CHANGELOG).strip_prefix(HISTORY).expect("history is kept").to_owned()
}

#[test]
fn an_image_bump_gets_an_entry_that_passes_the_gate_once() {
    let Some(tree) = committed_tree() else { return };
    replace(&tree, MASTER, "v0.5.12", "v0.5.13");
    tree.run(&["changelog"]).exits(0);
    let expected = "
- config-keys:
    - single
  description:
    - \"Update image from lmsysorg/sglang:v0.5.12 to lmsysorg/sglang:v0.5.13\"
  pr-link: https://github.com/SemiAnalysisAI/InferenceX/pull/XXX
";
    assert_eq!(appended(&tree), expected);
    tree.run(&["check", "--deny-warnings", "--base", "HEAD"]).exits(0);
    tree.run(&["changelog"]).exits(0).says("has an entry already");
    assert_eq!(appended(&tree), expected);
}

#[test]
fn each_key_of_a_committed_change_is_described() {
    let Some(tree) = committed_tree() else { return };
    replace(&tree, MASTER, "conc-start: 4, conc-end: 16", "conc-start: 8, conc-end: 64");
    replace(&tree, RECIPE, "      ep-size: 8\n", "      ep-size: 8\n      stream-interval: 5\n");
    commit(&tree);
    tree.run(&["changelog"]).exits(0).says("no key has changed since HEAD");
    tree.run(&["changelog", "--base", "HEAD~", "--pr", "12"])
        .exits(0)
        .says("single: Remove concurrency 4 for TP8 at 8192/1024")
        .says("single: Add concurrency 32, 64 for TP8 at 8192/1024")
        .says("multi: Update split.yaml")
        .says("/pull/12\n");
    tree.run(&["check", "--deny-warnings", "--base", "HEAD~"]).exits(0);
}

#[test]
fn a_re_run_needs_no_git_and_keeps_any_message_as_text() {
    let tree = tree();
    tree.run(&["changelog", "single"]).exits(0).says("Re-run");
    tree.run(&["changelog", "*lti", "--evals-only", "-m", "a: \"b\"\t#\n- c \\ \u{1b}"]).exits(0);
    assert_eq!(appended(&tree).matches("\n\n- config-keys:").count(), 1);
    assert!(appended(&tree).ends_with("  evals-only: true\n"));
    tree.run(&["check", "--deny-warnings"]).exits(0);
}

#[test]
fn one_empty_line_parts_the_entry_from_any_history() {
    for (history, separator) in
        [(HISTORY.trim_end().to_owned(), "\n\n"), (format!("{HISTORY}\n"), ""), (String::new(), "")]
    {
        let tree = tree();
        tree.write(CHANGELOG, &history);
        let entry = tree.run(&["changelog", "single"]).exits(0).stdout;
        assert_eq!(tree.read(CHANGELOG), format!("{history}{separator}{entry}"));
    }
}

#[test]
fn a_refusal_or_a_dry_run_changes_nothing() {
    let tree = tree();
    tree.run(&["changelog", "--dry-run", "single"]).exits(0).says("- single");
    tree.run(&["changelog", "singel"]).exits(2).says("did you mean `single`?");
    tree.run(&["changelog"]).exits(2).says("git");
    tree.run(&["changelog", "--tree", "configs", "single"]).exits(2).says("configs is no InferenceX tree");
    assert_eq!(tree.read(CHANGELOG), HISTORY);
    for broken in ["- config-keys: [\n", "[]\n", "a: b\n"] {
        tree.write(CHANGELOG, broken);
        tree.run(&["changelog", "single"]).exits(1);
        assert_eq!(tree.read(CHANGELOG), broken);
    }
    Sandbox::new().run(&["changelog"]).exits(2).says("no InferenceX tree");
}
