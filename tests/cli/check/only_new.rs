//! `check --base REV --only-new`.

use std::fs;

use super::{HEALTHY, places, with_error, with_warning};
use crate::inferencex_check::tree::{MASTER, RECIPE, commit, replace, tree};
use crate::keys;
use crate::support::{BASE, Run, Sandbox, available, corpus};

const ONLY_NEW: [&str; 3] = ["--base", "HEAD", "--only-new"];

fn committed(sandbox: Sandbox) -> Option<Sandbox> {
    available("git", &["--version"]).then(|| {
        commit(&sandbox);
        sandbox
    })
}

fn check(sandbox: &Sandbox, args: &[&str]) -> Run {
    sandbox.run(&[&["check"], &ONLY_NEW[..], args].concat())
}

fn new(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    places(&sandbox.findings(&[&ONLY_NEW[..], args].concat()))
}

#[test]
fn old_findings_are_counted_and_do_not_fail_in_any_format() {
    let files = Sandbox::with(&[("a.yaml", &with_error()), ("b.yaml", &with_warning())]);
    let Some(files) = committed(files) else { return };
    files.run(&["check"]).exits(1);
    for format in ["human", "json", "github", "sarif"] {
        let run = check(&files, &["--format", format, "--deny-warnings"]).exits(0);
        assert!(
            run.stderr.starts_with("checked 2 files (2 jobs): no new findings; left out 2 findings that HEAD has too")
        );
        assert!(!run.stdout.contains("node-allocation"), "{}", run.stdout);
    }
    files.write("a.yaml", with_error().replace("8192", "8102"));
    assert_eq!(new(&files, &[]), ["a.yaml:11 near-miss-number"]);
    check(&files, &[]).exits(0).says("1 new warning; left out 2 findings");
    check(&files, &["--deny-warnings"]).exits(1);
}

#[test]
fn moved_lines_and_renamed_files_are_old_and_copies_are_new() {
    let Some(files) = committed(Sandbox::with(&[("old/a.yaml", &with_error())])) else { return };
    let text = with_error();
    let (head, benchmark) = text.split_once("benchmark:").unwrap();
    let reordered = format!("# A note.\nbenchmark:{benchmark}{head}");
    files.write("old/a.yaml", &reordered);
    assert_eq!(new(&files, &[]), [""; 0]);

    files.write("new/b.yaml", &reordered);
    for paths in [&[][..], &["new"], &["new/b.yaml"]] {
        assert_eq!(new(&files, paths), ["new/b.yaml:12 node-allocation"]);
    }
    fs::remove_dir_all(files.path("old")).unwrap();
    for paths in [&[][..], &["new"], &["new/b.yaml"], &[&files.absolute("new")]] {
        check(&files, paths).exits(0).says("left out 1 finding");
    }
}

#[test]
fn another_fault_in_the_place_of_an_old_one_is_new() {
    let Some(files) = committed(Sandbox::with(&[("a.yaml", &with_warning())])) else { return };
    replace(&files, "a.yaml", "8102", "8102  # as measured");
    assert_eq!(new(&files, &[]), [""; 0]);
    replace(&files, "a.yaml", "8102", "8193");
    assert_eq!(new(&files, &[]), ["a.yaml:10 near-miss-number"]);
}

#[test]
fn each_side_has_its_own_configuration() {
    let files = Sandbox::with(&[("a.yaml", &with_warning()), ("recipec.toml", "")]);
    let Some(files) = committed(files) else { return };
    files.write("recipec.toml", "[rules]\nnear-miss-number = \"error\"\n");
    check(&files, &[]).exits(1).says("1 new error");
    commit(&files);
    files.write("recipec.toml", "[rules\n");
    commit(&files);
    files.write("recipec.toml", "");
    check(&files, &[]).exits(0).says("left out 1 finding");
}

#[test]
fn source_is_compared_through_its_imports() {
    let recipe = |name| format!("recipe {name}: base {{ workload = 8k1k; conc = [4]; flags.no-such-{name} = 1 }}\n");
    let main = format!("import \"base.recipe\"\n{}", recipe("one"));
    let Some(files) = committed(Sandbox::with(&[("base.recipe", BASE), ("a.recipe", &main)])) else { return };
    assert_eq!(places(&files.findings(&["a.recipe"])), ["a.recipe:2 engine-flag"]);
    files.write("a.recipe", format!("import \"base.recipe\"\n{}{}", recipe("two"), recipe("one")));
    assert_eq!(new(&files, &["a.recipe"]), ["a.recipe:2 engine-flag"]);
}

#[test]
fn a_finding_that_was_imported_with_its_yaml_is_old() {
    let Some(files) = committed(tree()) else { return };
    replace(&files, RECIPE, "tp-size: 8\n", "tp-size: 8\n      max-running-requests: 8\n");
    commit(&files);
    files.run(&["import", RECIPE, "-o", "source/split.recipe"]).exits(0);
    assert_eq!(new(&files, &["source"]).len(), 1);
    fs::remove_file(files.path(RECIPE)).unwrap();
    assert_eq!(new(&files, &[]).iter().filter(|place| place.starts_with("source")).count(), 0);
}

#[test]
fn in_a_tree_the_changelog_is_checked_too() {
    let files = tree();
    replace(&files, MASTER, "conc-list: [32, 64]", "conc-list: [32, 128]");
    let Some(files) = committed(files) else { return };
    assert_eq!(files.findings(&[]).len(), 1);
    replace(&files, MASTER, "# Keys", "\n\n# Keys");
    check(&files, &["--deny-warnings"]).exits(0).says("left out 1 finding");
    files.write("benchmarks/added.yaml", HEALTHY);
    assert_eq!(new(&files, &["benchmarks/added.yaml"]), [""; 0]);
    replace(&files, MASTER, "runner: b200", "runner: b201");
    let found = new(&files, &[]).concat();
    assert!(found.contains("unknown-runner") && found.contains("changelog-missing"), "{found}");
    assert!(!found.contains("conc-list-mismatch"), "{found}");
}

#[test]
fn an_old_error_is_new_for_a_further_key_that_runs_its_line() {
    let files = Sandbox::with(&keys::TREE);
    replace(&files, keys::FRAGMENT, "max-running-requests: 64", "disable-cuda-graph: true");
    replace(&files, MASTER, "v0.5.12", "v1.0.1");
    let Some(files) = committed(files) else { return };
    let is_reported = || new(&files, &[]).contains(&format!("{}:12 engine-flag", keys::FRAGMENT));
    replace(&files, MASTER, "v1.0.1", "v1.0.1-cu130");
    assert!(!is_reported());
    replace(&files, MASTER, "v0.5.12", "v1.0.1");
    assert!(is_reported());
}

#[test]
fn a_submodule_has_nothing_new() {
    let files = Sandbox::with(&[("a.yaml", HEALTHY), ("inner/b.yaml", &with_error())]);
    if !available("git", &["--version"]) {
        return;
    }
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-q", "--no-verify", "-m", "inner"]] {
        Run::of(files.command("git").args(["-C", "inner"]).args(identity).args(args)).exits(0);
    }
    commit(&files);
    check(&files, &[]).exits(0).says("left out 1 finding");
}

#[test]
fn wrong_calls_say_what_is_missing() {
    let files = Sandbox::with(&[("a.yaml", HEALTHY)]);
    files.run(&["check", "--only-new"]).exits(2).says("--base");
    check(&files, &["--fix"]).exits(2).says("--fix");
    let Some(files) = committed(files) else { return };
    files.run(&["check", "--only-new", "--base", "nowhere"]).exits(2).says("no revision `nowhere`");
    files.run(&["check", "--base", "HEAD"]).exits(2).says("--only-new");
    let other = Sandbox::with(&[("b.yaml", HEALTHY)]);
    check(&files, &[".", &other.absolute("b.yaml")]).exits(2).says("not in the same git repository");
}

#[test]
fn an_untouched_checkout_has_nothing_new() {
    let Some(corpus) = corpus() else { return };
    for folder in [corpus.path("inferencex"), corpus.beside("data/current")] {
        let files = Sandbox::new();
        files.copy(&folder, ".");
        let Some(files) = committed(files) else { return };
        check(&files, &["--deny-warnings"]).exits(0).says("no new findings; left out");
    }
}
