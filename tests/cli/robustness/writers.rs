//! Every command that writes, under each kind of mishap.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::with_file_limit;
use crate::check::HEALTHY;
use crate::inferencex_build::source;
use crate::inferencex_check::tree::{CHANGELOG, MASTER, RECIPE, tree};
use crate::support::{RECIPEC, Run, Sandbox, skip};

/// Each command, with a file of the user's that it edits.
const WRITERS: [(&[&str], Option<&str>); 10] = [
    (&["build", "a.recipe"], None),
    (&["build", "a.recipe", "--srt-slurm", "1", "--into", ".", "--force"], Some(MASTER)),
    (&["check", "--fix", "faulty.yaml"], Some("faulty.yaml")),
    (&["fmt"], Some("a.recipe")),
    (&["import", RECIPE, "-o", "imported"], None),
    (&["mtp", RECIPE], None),
    (&["mtp", "a.recipe"], Some("a.recipe")),
    (&["bump", "lmsysorg/sglang:v0.5.11", "lmsysorg/sglang:v0.5.12"], Some(MASTER)),
    (&["changelog", "single"], Some(CHANGELOG)),
    (&["init", "project"], None),
];

const NOBODY: u32 = 65534;

/// Gives each of the commands something to write.
fn workplace() -> Sandbox {
    let sandbox = tree();
    sandbox.write("a.recipe", source("batch=64"));
    sandbox.write("faulty.yaml", HEALTHY.replace("4x8", "4,8"));
    sandbox
}

fn contents(sandbox: &Sandbox) -> BTreeMap<String, String> {
    sandbox.files("").into_iter().map(|file| (file.clone(), sandbox.read(&file))).collect()
}

fn is_staged(file: &str) -> bool {
    file.contains(".recipec-tmp-")
}

#[test]
fn a_full_disk_changes_nothing() {
    let sandbox = workplace();
    let before = contents(&sandbox);
    for (args, _) in WRITERS {
        with_file_limit(&sandbox, 0, args).exits(2).says("cannot write");
        assert_eq!(contents(&sandbox), before, "{args:?}");
    }
}

#[test]
fn a_read_only_folder_changes_nothing() {
    let sandbox = workplace();
    let before = contents(&sandbox);
    let command = || {
        let mut command = sandbox.command(RECIPEC);
        // Permissions do not bind root.
        if sandbox.path("").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    let chmod = |mode| Run::of(sandbox.command("find").args([".", "-type", "d", "-exec", "chmod", mode, "{}", "+"]));
    if command().arg("--version").output().is_err() {
        return skip("only root can run the binary");
    }
    chmod("555").exits(0);
    let runs = WRITERS.map(|(args, _)| Run::of(command().args(args)));
    chmod("755").exits(0);
    for run in runs {
        run.exits(2).says("cannot write").says("Permission denied");
    }
    assert_eq!(contents(&sandbox), before);
}

#[test]
fn a_kill_changes_nothing_and_the_next_run_tidies_up() {
    for (args, _) in WRITERS {
        let (sandbox, undisturbed) = (workplace(), workplace());
        // The limit's signal ends the process at its first write.
        let script = r#"ulimit -c 0 -f 0; exec "$0" "$@""#;
        assert_eq!(Run::of(sandbox.command("bash").args(["-c", script, RECIPEC]).args(args)).code, None, "{args:?}");
        let (staged, others): (BTreeMap<_, _>, _) = contents(&sandbox).into_iter().partition(|it| is_staged(&it.0));
        assert_eq!((staged.len(), others), (1, contents(&undisturbed)), "{args:?}");

        sandbox.run(args).exits(0);
        undisturbed.run(args).exits(0);
        assert_eq!(contents(&sandbox), contents(&undisturbed), "{args:?}");
    }
}

#[test]
fn an_import_that_was_cut_short_is_finished_by_the_next() {
    let (sandbox, args) = (workplace(), ["import", "benchmarks", "-o", "imported"]);
    sandbox.write("benchmarks/other/a.yaml", HEALTHY);
    sandbox.run(&args).exits(0);
    let whole = contents(&sandbox);
    fs::remove_dir_all(sandbox.path("imported/other")).unwrap();
    sandbox.run(&args).exits(0);
    assert_eq!(contents(&sandbox), whole);
}

#[test]
fn a_change_made_while_a_command_runs_is_not_overwritten() {
    for (args, edited) in WRITERS.into_iter().filter_map(|(args, edited)| Some((args, edited?))) {
        let sandbox = workplace();
        // The lock holds the command back once it has read the file and staged the new one.
        let lock = File::options().write(true).open(sandbox.path(edited)).unwrap();
        lock.lock().unwrap();
        let mut child = sandbox.command(RECIPEC).args(args).stderr(Stdio::piped()).spawn().unwrap();
        while !sandbox.files("").iter().any(|file| is_staged(file)) && child.try_wait().unwrap().is_none() {}
        sandbox.write(edited, "# mine\n");
        lock.unlock().unwrap();

        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains("another program changed"), "{args:?}: {stderr}");
        assert_eq!(sandbox.read(edited), "# mine\n");
    }
}

#[test]
fn of_changelog_runs_at_the_same_time_each_that_succeeds_has_its_entry() {
    let sandbox = workplace();
    let start = |number: u32| {
        let mut command = sandbox.command(RECIPEC);
        command.args(["changelog", "single", "-m", &format!("Run {number}")]);
        (number, command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    };
    let ends = [1, 2, 3, 4, 5, 6].map(start).map(|(number, mut child)| (number, child.wait().unwrap().code()));
    assert!(ends.iter().any(|(_, code)| *code == Some(0)));
    for (number, code) in ends {
        assert_eq!(code, Some(if sandbox.read(CHANGELOG).contains(&format!("Run {number}")) { 0 } else { 2 }));
    }
}

#[test]
fn first_builds_at_the_same_time_keep_each_others_master_entries() {
    let (sandbox, keys) = (Sandbox::new(), ["one", "two", "three", "four"]);
    let builds = keys.map(|key| {
        let file = format!("{key}.recipe");
        sandbox.write(&file, source("").replace("recipe single", &format!("recipe {key}")));
        sandbox.command(RECIPEC).args(["build", &file]).stderr(Stdio::null()).spawn().unwrap()
    });
    builds.into_iter().for_each(|mut build| assert!(build.wait().unwrap().success()));
    let master = sandbox.read(&format!("build/inferencex/{MASTER}"));
    assert!(keys.iter().all(|key| master.contains(&format!("\n{key}:\n"))), "{master}");
}

#[test]
fn a_closed_pipe_stops_no_write() {
    for (args, _) in WRITERS {
        let (sandbox, undisturbed) = (workplace(), workplace());
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Run::of(sandbox.command(RECIPEC).args(args).stdout(writer.try_clone().unwrap()).stderr(writer)).exits(0);
        undisturbed.run(args).exits(0);
        assert_eq!(contents(&sandbox), contents(&undisturbed), "{args:?}");
    }
}

#[test]
fn a_link_leads_neither_an_import_nor_a_master_entry_out_of_its_folder() {
    let (sandbox, outside) = (workplace(), Sandbox::new());
    fs::create_dir(sandbox.path("imported")).unwrap();
    symlink(outside.path(""), sandbox.path("imported/multi_node")).unwrap();
    sandbox.run(&["import", "benchmarks", "-o", "imported"]).exits(2).says("leads out of the output folder");

    outside.write("master.yaml", sandbox.read(MASTER));
    let before = contents(&outside);
    fs::remove_file(sandbox.path(MASTER)).unwrap();
    symlink(outside.path("master.yaml"), sandbox.path(MASTER)).unwrap();
    let into = ["build", "a.recipe", "--srt-slurm", "1", "--into", ".", "--force"];
    sandbox.run(&into).exits(2).says("leads out of the output folder");
    assert_eq!((before.len(), contents(&outside)), (1, before));
}
