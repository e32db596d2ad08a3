//! `check --base REV`.

use super::tree::{CHANGELOG, HISTORY, MASTER, RECIPE, SCRIPT, commit, committed_tree, entry, replace, tree, verdicts};
use crate::rule_pages::files;
use crate::support::{RECIPEC, Run, Sandbox, available};

const BASE: &[&str] = &["--base", "HEAD"];

#[test]
fn each_changed_key_needs_an_entry() {
    let changes = [
        (MASTER, "v0.5.12", "v0.5.13", "single"),
        (MASTER, "conc-end: 16", "conc-end: 32", "single"),
        (SCRIPT, "--port", "--dsv4 --port", "single"),
        (RECIPE, "      ep-size: 8\n", "      ep-size: 8\n      stream-interval: 5\n", "multi"),
    ];
    for (path, old, new, key) in changes {
        let Some(tree) = committed_tree() else { return };
        replace(&tree, path, old, new);
        tree.run(&["check", "--base", "HEAD"]).exits(1).says(&format!("`{key}` has changed"));
        tree.write(CHANGELOG, format!("{HISTORY}\n{}", entry(key, "  scenario-type: [agentic-coding]\n")));
        assert_eq!(verdicts(&tree, BASE), ["error changelog-missing"]);
        tree.write(CHANGELOG, format!("{HISTORY}\n{}", entry(key, "")));
        assert_eq!(verdicts(&tree, BASE), [""; 0]);
    }
}

#[test]
fn comments_and_layout_are_no_change() {
    let Some(tree) = committed_tree() else { return };
    replace(
        &tree,
        MASTER,
        "conc-start: 4, conc-end: 16 }",
        "ep: 1, conc-list: [4] }\n      - { tp: 8, conc-list: [8, 16] }",
    );
    replace(&tree, RECIPE, "name: split", "# A note.\nname: 'split'");
    replace(&tree, SCRIPT, "run_", "# A note.\nrun_");
    assert_eq!(verdicts(&tree, BASE), [""; 0]);
}

#[test]
fn history_only_grows() {
    let Some(tree) = committed_tree() else { return };
    let (rewritten, new) = (&["error changelog-history"][..], entry("single", ""));
    let cases = [
        (HISTORY.replace(": \n", ":\n"), rewritten),
        (String::new(), rewritten),
        (format!("{new}\n{HISTORY}"), rewritten),
        (format!("{HISTORY}\n\n{new}"), rewritten),
        (format!("{HISTORY}# A note.\n"), rewritten),
        (HISTORY.replace("/7", "/8"), &[]),
        (format!("{}\n{new}", HISTORY.replace("/7", "/8")), rewritten),
        (format!("{HISTORY}\n{}", new.replace("XXX", "PRLINK_PLACEHOLDER")), &["error changelog-link"]),
        (format!("{HISTORY}\n{}", HISTORY.replace("First", "Second")), &["error changelog-unknown-key"]),
    ];
    for (text, expected) in cases {
        tree.write(CHANGELOG, &text);
        assert_eq!(verdicts(&tree, BASE), expected, "{text}");
    }
}

#[test]
fn spaces_on_the_line_before_an_entry_are_one_fault_with_a_fix() {
    let Some(tree) = committed_tree() else { return };
    tree.write(CHANGELOG, format!("{HISTORY}  \n{}", entry("single", "")));
    assert_eq!(verdicts(&tree, BASE), ["error changelog-format"]);
    tree.run(&["check", "--fix", "--base", "HEAD"]).exits(0);
    assert_eq!(tree.read(CHANGELOG), format!("{HISTORY}\n{}", entry("single", "")));
}

#[test]
fn an_append_only_entry_only_adds_points() {
    let Some(tree) = committed_tree() else { return };
    tree.write(CHANGELOG, format!("{HISTORY}\n{}", entry("single", "  append-only: true\n")));
    tree.run(&["check", "--base", "HEAD"]).exits(1).says("no new point");
    replace(&tree, MASTER, "conc-end: 16", "conc-end: 64");
    assert_eq!(verdicts(&tree, BASE), [""; 0]);
    replace(&tree, MASTER, "conc-start: 4", "conc-start: 8");
    tree.run(&["check", "--base", "HEAD"]).exits(1).says("changes more than by new points");
}

#[test]
fn a_tree_may_lie_below_the_top_of_its_repository() {
    let Some(inner) = committed_tree().map(|_| tree()) else { return };
    let outer = Sandbox::new();
    outer.copy(&inner.absolute(""), "a b/tree");
    commit(&outer);
    replace(&outer, &format!("a b/tree/{MASTER}"), "v0.5.12", "v0.5.13");
    assert_eq!(verdicts(&outer, &["--base", "HEAD", "a b/tree"]), ["error changelog-missing"]);
}

#[test]
fn the_examples_of_the_rules_that_need_a_base_do_what_their_pages_say() {
    let manual = Sandbox::new().run(&["check", "--show-rules"]).exits(0).stdout;
    let pages: Vec<&str> = manual.split("\n## ").filter(|page| page.contains("Bad, `HEAD:")).collect();
    assert_eq!(pages.len(), 3);
    for page in pages.into_iter().filter(|_| available("git", &["--version"])) {
        let (rule, bad) = (page.lines().next().unwrap(), files(page, "Bad"));
        let (committed, current): (Vec<_>, Vec<_>) = bad.into_iter().partition(|(name, _)| name.starts_with("HEAD:"));
        let tree = Sandbox::with(&current);
        // The changelog of a page is the change itself, unless the page shows its history.
        tree.write(CHANGELOG, "");
        committed.iter().for_each(|(name, content)| tree.write(&name["HEAD:".len()..], content));
        commit(&tree);
        current.iter().for_each(|(name, content)| tree.write(name, content));
        assert_eq!(verdicts(&tree, BASE), [format!("error {rule}")]);
        files(page, "Good").iter().for_each(|(name, content)| tree.write(name, content));
        assert_eq!(verdicts(&tree, BASE), [""; 0], "{rule}");
    }
}

#[test]
fn trouble_with_git_is_a_wrong_call() {
    let Some(repository) = committed_tree() else { return };
    for revision in
        ["--base=nowhere", "--base=--all", "--base=HEAD:configs", "--base=^HEAD", "--base=HEAD..HEAD", "--base="]
    {
        repository.run(&["check", revision]).exits(2).says("git knows no revision");
    }
    Run::of(repository.command(RECIPEC).args(["check", "--base", "HEAD"]).env("PATH", "")).exits(2).says("needs git");
    tree().run(&["check", "--base", "HEAD"]).exits(2).says("not in a git repository");
}
