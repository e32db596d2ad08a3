//! Clones with CRLF line endings, submodules and sparse checkouts give the results of a plain clone, or name the cause.

#![cfg(unix)]

use std::os::unix::fs::symlink;

use crate::check::HEALTHY;
use crate::inferencex_build::source;
use crate::inferencex_check::tree::{CHANGELOG, MASTER, commit, entry, replace, tree};
use crate::support::{BASE, RECIPEC, Run, Sandbox, available};

fn git(sandbox: &Sandbox, args: &[&str]) -> Run {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    Run::of(sandbox.command("git").args(identity).args(args)).exits(0)
}

fn clone(origin: &Sandbox, options: &[&str]) -> Sandbox {
    let clone = Sandbox::new();
    git(&clone, &[&["clone", "-q"], options, &[&origin.absolute(""), "."]].concat());
    clone
}

/// A committed InferenceX tree, with source and what it builds.
fn origin() -> Option<Sandbox> {
    let origin = available("git", &["--version"]).then(tree)?;
    origin.write("source/a.recipe", source("batch = 64"));
    origin.run(&["fmt"]).exits(0);
    origin.run(&["build", "source"]).exits(0);
    commit(&origin);
    Some(origin)
}

#[test]
fn a_crlf_clone_gives_what_a_plain_one_does() {
    let Some(origin) = origin() else { return };
    let [plain, crlf] = ["core.autocrlf=false", "core.autocrlf=true"].map(|setting| clone(&origin, &["-c", setting]));
    assert!(crlf.read(CHANGELOG).contains("\r\n"));
    let commands: [&[&str]; 13] = [
        &["check", "--base", "HEAD"],
        &["fmt", "--check"],
        &["diff", "HEAD"],
        &["list"],
        &["changelog"],
        &["build", "source", "--check"],
        &["bump", "lmsysorg/sglang:v0.5.11", "lmsysorg/sglang:v0.5.12"],
        &["diff", "HEAD"],
        &["check", "--base", "HEAD", "--only-new", "--format", "json"],
        &["changelog"],
        &["mtp", "--key", "multi"],
        &["build", "source", "--srt-slurm", "1", "--into", "."],
        &["check", "--base", "HEAD", "--format", "json"],
    ];
    for args in commands {
        let [plain, crlf] = [&plain, &crlf].map(|clone| clone.run(args));
        let stderr: String = crlf.stderr.split_inclusive('\n').filter(|line| !line.contains("CRLF")).collect();
        assert_eq!((crlf.code, crlf.stdout, stderr), (plain.code, plain.stdout, plain.stderr), "{args:?}");
    }
    assert_eq!(git(&crlf, &["diff"]).stdout, git(&plain, &["diff"]).stdout);
    assert_eq!(crlf.read(CHANGELOG), plain.read(CHANGELOG).replace('\n', "\r\n"));

    crlf.run(&["build", "source", "--check"]).exits(0).says("bash cannot run the 1 script with CRLF line endings");
    crlf.run(&["build", "source"]).exits(0).says("1 file written");
}

#[test]
fn line_endings_that_git_will_commit_are_named() {
    let Some(origin) = origin() else { return };
    git(&origin, &["config", "core.autocrlf", "false"]);
    origin.write(CHANGELOG, (origin.read(CHANGELOG) + "\n" + &entry("single", "")).replace('\n', "\r\n"));
    let run = origin.run(&["check", "--base", "HEAD"]).exits(1);
    run.says("error[changelog-format]").says("its line endings are now CRLF");
}

fn with_submodule() -> Option<Sandbox> {
    let files = [("lib/base.recipe", BASE), ("lib/job.yaml", HEALTHY)];
    let sandbox = available("git", &["--version"]).then(|| Sandbox::with(&files))?;
    sandbox.write("a.recipe", "import \"lib/base.recipe\"\nrecipe r : base {}\n");
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-q", "-m", "first"]] {
        git(&sandbox, &[&["-C", "lib"], args].concat());
    }
    commit(&sandbox);
    Some(sandbox)
}

#[test]
fn a_submodule_is_compared_with_the_commit_that_the_revision_names() {
    let Some(sandbox) = with_submodule() else { return };
    sandbox.run(&["diff", "HEAD"]).exits(0).says("no deployment changes");
    replace(&sandbox, "lib/base.recipe", "v0.5.17", "v0.5.18");
    replace(&sandbox, "lib/job.yaml", "4x8", "4,8");
    git(&sandbox, &["-C", "lib", "commit", "-qam", "second"]);
    sandbox.run(&["diff", "HEAD"]).says("v0.5.18");
    sandbox.run(&["check", "--base", "HEAD", "--only-new"]).exits(1).says("1 new error");
}

#[test]
fn a_submodule_that_is_not_checked_out_is_named() {
    let Some(origin) = with_submodule() else { return };
    let clone = clone(&origin, &[]);
    for args in [&["check"][..], &["check", "--format", "json"], &["build"], &["list"], &["diff", "HEAD"]] {
        clone.run(args).exits(1).says("the submodule lib is not checked out");
    }
}

#[test]
fn what_a_sparse_checkout_leaves_out_was_not_removed() {
    let Some(origin) = origin() else { return };
    origin.write("recipes/a.yaml", HEALTHY);
    commit(&origin);
    let clone = clone(&origin, &[]);
    git(&clone, &["sparse-checkout", "set", "configs", "runners", "benchmarks", "source"]);
    clone.run(&["diff", "HEAD"]).exits(0).says("no deployment changes").says("this sparse checkout leaves out");

    git(&clone, &["sparse-checkout", "set", "configs", "runners", "benchmarks/multi_node"]);
    clone.run(&["check", MASTER]).exits(1).says("error[dangling-reference]").says("this sparse checkout leaves out");
    clone.run(&["changelog"]).exits(0).says("no key has changed");
}

#[test]
fn links_are_followed_in_a_revision_as_on_disk() {
    if !available("git", &["--version"]) {
        return;
    }
    let outside = Sandbox::with(&[("job.yaml", HEALTHY)]);
    let sandbox = Sandbox::with(&[("real/base.recipe", BASE), ("real/job.yaml", HEALTHY)]);
    sandbox.write("a.recipe", "import \"linked/base.recipe\"\nrecipe r : base {}\n");
    symlink("real", sandbox.path("linked")).unwrap();
    symlink("linked/job.yaml", sandbox.path("through.yaml")).unwrap();
    symlink(outside.path("job.yaml"), sandbox.path("outside.yaml")).unwrap();
    commit(&sandbox);
    sandbox.run(&["diff", "HEAD"]).exits(0).says("no deployment changes");
    // The whole checkout may be reached through a link too.
    symlink(sandbox.path(""), outside.path("checkout")).unwrap();
    Run::of(outside.command(RECIPEC).args(["diff", "HEAD", "checkout"])).exits(0).says("no deployment changes");
}
