//! Writing under a kill, a full disk, a rival build and hostile links; and output to a closed pipe or a terminal.
#![cfg(unix)]

mod writers;

use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::support::{BASE, RECIPEC, Run, Sandbox};

fn many(batch: u32) -> String {
    format!("{BASE}for i in range(1, 150) {{ recipe \"r\\(i)\" : base {{ batch = {batch} }} }}\n")
}

/// The request cap of each YAML file. A half-written file has none.
fn caps(sandbox: &Sandbox) -> Vec<u32> {
    let files = sandbox.files("build/srt-slurm").into_iter().filter(|file| file.ends_with(".yaml"));
    let cap = |text: String| text.split_once("max-running-requests: ").unwrap().1.trim_end().parse().unwrap();
    files.map(|file| cap(sandbox.read(&format!("build/srt-slurm/{file}")))).collect()
}

#[test]
fn a_killed_build_leaves_whole_files_and_the_next_one_tidies_up() {
    let sandbox = Sandbox::with(&[("a.recipe", &many(1))]);
    sandbox.run(&["build"]).exits(0);
    sandbox.write("a.recipe", many(2));
    let mut build = sandbox.command(RECIPEC).arg("build").stderr(Stdio::null()).spawn().unwrap();
    let is_staging = || sandbox.files("build/srt-slurm").iter().any(|file| file.starts_with('.'));
    while !is_staging() && build.try_wait().unwrap().is_none() {}
    let _ = build.kill();
    build.wait().unwrap();
    assert_eq!(caps(&sandbox).len(), 150);
    sandbox.run(&["build"]).exits(0);
    assert_eq!(caps(&sandbox), [2; 150]);
    assert_eq!(sandbox.files("build").len(), 301);
}

#[test]
fn builds_at_the_same_time_take_turns() {
    let sandbox = Sandbox::new();
    let builds = [1, 2, 3].map(|batch| {
        sandbox.write(&format!("{batch}/a.recipe"), many(batch));
        sandbox.command(RECIPEC).args(["build", "--force", &batch.to_string()]).stderr(Stdio::null()).spawn().unwrap()
    });
    builds.into_iter().for_each(|mut build| assert!(build.wait().unwrap().success()));
    let caps = caps(&sandbox);
    assert_eq!(caps, [caps[0]; 150]);
    assert_eq!(sandbox.files("build").len(), 301);
}

/// Runs a command that may write no file longer than `blocks` KiB, which fails a write as a full disk does.
fn with_file_limit(sandbox: &Sandbox, blocks: u32, args: &[&str]) -> Run {
    let script = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" "$@""#);
    Run::of(sandbox.command("bash").args(["-c", &script, RECIPEC]).args(args))
}

#[test]
fn a_full_disk_changes_no_file() {
    let source = |batch: u32, padding: usize| {
        format!(
            "{BASE}recipe a : base {{ batch = {batch} }}\nrecipe b : base {{ env.A = \"{}\";  batch = {batch} }}\n",
            "x".repeat(padding)
        )
    };
    let sandbox = Sandbox::with(&[("a.recipe", &source(1, 1))]);
    sandbox.run(&["build"]).exits(0);
    let files = sandbox.files("");
    sandbox.write("a.recipe", source(2, 9000));
    with_file_limit(&sandbox, 8, &["build"]).exits(2).says("cannot write build/srt-slurm/b.yaml");
    with_file_limit(&sandbox, 8, &["build", "-o", "new/folder"]).exits(2);
    with_file_limit(&sandbox, 8, &["fmt"]).exits(2).says("cannot write a.recipe");
    with_file_limit(&sandbox, 0, &["init", "project"]).exits(2);
    assert_eq!((sandbox.files(""), caps(&sandbox), sandbox.read("a.recipe")), (files, vec![1, 1], source(2, 9000)));
    assert!(!sandbox.path("new").exists() && !sandbox.path("project").exists());
}

#[test]
fn a_link_leads_no_write_or_deletion_out_of_the_output_folder() {
    let sandbox = Sandbox::with_source("recipe a : base { file = \"sub/a\" }");
    sandbox.run(&["build"]).exits(0);
    sandbox.write("outside/a.yaml", "precious");
    std::fs::remove_dir_all(sandbox.path("build/srt-slurm/sub")).unwrap();
    symlink(sandbox.path("outside"), sandbox.path("build/srt-slurm/sub")).unwrap();
    sandbox.run(&["build", "--force"]).exits(2).says("leads out of the output folder");
    sandbox.write("a.recipe", format!("{BASE}recipe a : base {{}}\n"));
    sandbox.run(&["build", "--force"]).exits(2).says("leads out of the output folder");

    std::fs::remove_file(sandbox.path("build/srt-slurm/sub")).unwrap();
    symlink(sandbox.path("outside/a.yaml"), sandbox.path("build/srt-slurm/a.yaml")).unwrap();
    sandbox.run(&["build", "--force"]).exits(0);
    sandbox.write("build/.recipec-outputs", r#"{"format": 1, "outputs": {"../a.recipe": ["../outside/a.yaml"]}}"#);
    sandbox.run(&["build"]).exits(2).says("outside its folder");
    assert_eq!(sandbox.read("outside/a.yaml"), "precious");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with(&[("a.recipe", &many(1))]);
    for args in [&["build", "--stdout"][..], &["list"], &["schema", "srt-slurm"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(sandbox.command(RECIPEC).args(args).stdout(writer)).exits(0).stderr, "");
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("a\x1b[31m.yaml", "name: \"\\e[2J\"\nmodel: {path: \"\\e]0;x\\a\"}\nresources: {\"\\e[1m\": 1}\n");
    sandbox.write("b\x1b[31m.recipe", format!("{BASE}recipe r : base {{ flags.\"\x1b[2J\" = nope }} # \x1b[2J\n"));
    for args in [
        &["check"][..],
        &["check", "--format", "github"],
        &["check", "--format", "json"],
        &["build"],
        &["list"],
        &["fmt"],
    ] {
        let run = sandbox.run(args);
        assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07']), "{args:?}");
    }
}
