//! No command changes a file that it does not own, and each says what it passed over.

#![cfg(unix)]

mod seeded;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;

use crate::check::HEALTHY;
use crate::inferencex_build::source;
use crate::inferencex_check::tree::{MASTER, commit, replace, tree};
use crate::support::{RECIPEC, Run, Sandbox, available, skip};

const OLD: &str = "lmsysorg/sglang:v0.5.17";
const NEW: &str = "lmsysorg/sglang:v0.5.18";

/// A healthy job that runs the image [`OLD`].
fn job() -> String {
    format!(
        "name: small
model: {{path: dsr1, container: '{OLD}', precision: fp8}}
resources: {{gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}}
backend:
  sglang_config:
    aggregated:
      tp-size: 8
benchmark: {{type: sa-bench, isl: 1024, osl: 1024, concurrencies: '4x8'}}
"
    )
}

fn with_jobs(paths: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    paths.iter().for_each(|path| sandbox.write(path, job()));
    sandbox
}

fn bumped(sandbox: &Sandbox) -> Vec<String> {
    let is_bumped = |path: &String| !path.starts_with(".git/") && sandbox.read(path).contains(NEW);
    sandbox.files("").into_iter().filter(is_bumped).collect()
}

#[test]
fn every_command_passes_over_the_records_of_runs_without_git() {
    let sandbox = with_jobs(&[
        "a.yaml",
        "outputs/1/config.yaml",
        "scratch/2/config.yaml",
        "scratch/2/logs/config_tp8.yaml",
        "renamed/config.yaml",
        "kept/best.lock.yaml",
        "dry-runs/a_sweep_20260101_120000/job_001_a/config.yaml",
        // Neither a number nor a `config.yaml` alone makes a run.
        "8192/config.yaml",
    ]);
    sandbox.write("scratch/2/2.json", "{}");
    sandbox.write("renamed/sbatch_script.sh", "");
    symlink("outputs/1/config.yaml", sandbox.path("latest.yaml")).unwrap();
    let passed_over = "passed over 7 files of past srtctl runs";
    sandbox.run(&["check"]).exits(0).says("checked 2 files").says(passed_over);
    for args in [&["list"][..], &["import", ".", "-o", "source"], &["bump", OLD, NEW, "--dry-run"]] {
        let run = sandbox.run(args).exits(0).says(passed_over);
        assert!(!run.stdout.contains("outputs"), "{}", run.stdout);
    }
    fs::remove_dir_all(sandbox.path("source")).unwrap();
    sandbox.run(&["bump", OLD, NEW]).exits(0);
    assert_eq!(bumped(&sandbox), ["8192/config.yaml", "a.yaml"]);
}

#[test]
fn a_named_record_is_read_and_never_edited() {
    let (record, text) = ("outputs/1/config.yaml", job().replace("4x8", "4,8"));
    let sandbox = Sandbox::with(&[(record, &text)]);
    for path in [record, "outputs/1"] {
        sandbox.run(&["check", "--fix", path]).exits(1).says("error[concurrencies]");
        sandbox.run(&["bump", OLD, NEW, path]).exits(2).says("record of a past run");
    }
    sandbox.run(&["mtp", record]).exits(2).says("records of a past run");
    sandbox.run(&["mtp", record, "-o", "twins"]).exits(0);
    sandbox.run(&["import", record, "-o", "source"]).exits(0);
    sandbox.run(&["build", "source", "--force"]).exits(2).says("record of a past run");
    assert_eq!((sandbox.files("outputs").len(), sandbox.read(record)), (1, text));
}

#[test]
fn yaml_that_git_ignores_is_passed_over_unless_it_is_tracked_or_named() {
    if !available("git", &["--version"]) {
        return;
    }
    let sandbox = with_jobs(&["r/a.yaml", "r/tracked.local.yaml"]);
    commit(&sandbox);
    let others = ["r/b.local.yaml", "r/keep.local.yaml", "r/tmp/c.yaml", "r/own/d.yaml", "r/excluded.yaml"];
    others.iter().for_each(|path| sandbox.write(path, job()));
    sandbox.write(".gitignore", "\u{FEFF}*.local.yaml\r\n!keep.local.yaml\r\ntmp/\r\n");
    sandbox.write("r/own/.gitignore", "*\n");
    sandbox.write(".git/info/exclude", "/r/excluded.yaml\n");

    let passed_over = "passed over 4 YAML files that git ignores";
    for folder in [".", "r", &sandbox.absolute("r")] {
        sandbox.run(&["check", folder]).exits(0).says("checked 3 files").says(passed_over);
    }
    let diff = sandbox.run(&["diff", "HEAD", "--format", "json"]).exits(0).says(passed_over).stdout;
    assert!(diff.contains("keep.local") && !diff.contains("tracked") && !diff.contains("c.yaml"), "{diff}");
    sandbox.run(&["bump", OLD, NEW]).exits(0).says(passed_over);
    assert_eq!(bumped(&sandbox), ["r/a.yaml", "r/keep.local.yaml", "r/tracked.local.yaml"]);
    sandbox.run(&["bump", OLD, NEW, "r/b.local.yaml", "r/tmp", "r/own"]).exits(0).says("changed 3 files");
}

#[test]
fn source_is_built_wherever_it_lies() {
    let sandbox = Sandbox::with(&[(".gitignore", "outputs/\n"), ("outputs/1/a.recipe", &source("batch = 64"))]);
    sandbox.write("outputs/1/config.yaml", job());
    sandbox.run(&["build"]).exits(0).says("1 job in build/");
}

#[test]
fn a_linked_folder_is_named() {
    let sandbox = with_jobs(&["real/a.yaml", "top/inner/a.yaml"]);
    symlink("../real", sandbox.path("top/link")).unwrap();
    symlink("inner", sandbox.path("top/covered")).unwrap();
    sandbox.run(&["check", "top"]).exits(0).says("checked 1 file").says("passed over 1 linked folder");
    for args in [&["list"][..], &["fmt"], &["build"], &["bump", OLD, NEW], &["import", "-o", "source"]] {
        sandbox.run(&[args, &["top"]].concat()).says("passed over 1 linked folder: top/link");
    }
    sandbox.run(&["check", "top/link"]).exits(0).says("checked 1 file");
}

#[test]
fn a_listed_file_without_the_header_is_the_users() {
    let sandbox = Sandbox::with_source("recipe one : base {}");
    sandbox.run(&["build"]).exits(0);
    for output in ["build/srt-slurm/one.yaml", "build/launch/one.sh"] {
        sandbox.write(output, HEALTHY);
        sandbox.run(&["build"]).exits(2).says(&format!("recipec did not write {output}"));
        assert_eq!(sandbox.read(output), HEALTHY);
        sandbox.run(&["build", "--force"]).exits(0);
    }
    sandbox.write("build/srt-slurm/one.yaml", HEALTHY);
    replace(&sandbox, "a.recipe", "recipe one", "recipe two");
    sandbox.run(&["build"]).exits(2).says("recipec did not write build/srt-slurm/one.yaml");
    sandbox.run(&["build", "--force"]).exits(0).says("no longer listed");
    sandbox.run(&["build"]).exits(0);
    assert_eq!(sandbox.read("build/srt-slurm/one.yaml"), HEALTHY);
    assert_eq!(sandbox.files("build/launch"), ["two.sh"]);
}

#[test]
fn a_copy_of_an_output_is_the_users() {
    let sandbox = Sandbox::with_source("recipe one : base { parallel = tp(8) }");
    sandbox.run(&["build"]).exits(0);
    let output = sandbox.read("build/srt-slurm/one.yaml");
    sandbox.write("mine/a.yaml", &output);
    sandbox.write("build/srt-slurm/copy.yaml", output.replace("size: 8", "size: 16"));
    sandbox.run(&["check", "build"]).exits(1).says("error[world-size]").says("passed over 1 generated file");
    sandbox.run(&["list", "mine"]).exits(0);
    sandbox.run(&["bump", OLD, NEW, "build", "mine"]).exits(0);
    assert_eq!(bumped(&sandbox), ["build/srt-slurm/copy.yaml", "mine/a.yaml"]);
}

#[test]
fn sources_of_one_name_each_keep_their_own_keys() {
    let tree = tree();
    let build = |folder: &str| tree.run(&["build", folder, "--srt-slurm", "1", "--into", "."]).exits(0);
    let named = |key: &str, prefix: &str| {
        let block = format!("inferencex {{ runner = \"h200\"; key = \"{key}\"; model-prefix = \"{prefix}\" }}");
        format!("{}recipe r : base {{ workload = 8k1k; conc = 4; {block} }}", crate::support::BASE)
    };
    tree.write("p/a.recipe", named("first", "p"));
    tree.write("q/a.recipe", named("other", "q"));
    build("p");
    build("q");
    tree.write("p/a.recipe", named("second", "p"));
    build("p").says("no source gives `first` any more");
    let master = tree.read(MASTER);
    assert!(master.contains("\nsecond:") && master.contains("\nother:") && !master.contains("\nfirst:"), "{master}");
}

#[test]
fn an_edit_reaches_every_name_of_a_file() {
    let sandbox = with_jobs(&["a.yaml"]);
    fs::hard_link(sandbox.path("a.yaml"), sandbox.path("a.txt")).unwrap();
    for (old, new) in [(OLD, "lmsysorg/sglang:v0.5.17-cu130"), ("lmsysorg/sglang:v0.5.17-cu130", NEW)] {
        sandbox.run(&["bump", old, new]).exits(0);
        assert_eq!(sandbox.read("a.txt"), job().replace(OLD, new));
    }
    assert_eq!(sandbox.files(""), ["a.txt", "a.yaml"]);
}

#[test]
fn an_edit_keeps_the_owner_and_the_group() {
    let sandbox = Sandbox::with_source("recipe  one : base {}");
    sandbox.write("a.yaml", job().replace("4x8", "4,8"));
    if chown(sandbox.path("a.yaml"), Some(1001), Some(2000)).is_err() {
        return skip("only root can give a file away");
    }
    chown(sandbox.path("a.recipe"), Some(1001), Some(2000)).unwrap();
    Run::of(sandbox.command("install").args(["-m", "755", RECIPEC, "recipec"])).exits(0);
    for (path, mode) in [("", 0o777), ("a.yaml", 0o660), ("a.recipe", 0o660)] {
        fs::set_permissions(sandbox.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    let commands: [(&[&str], u32); 4] =
        [(&["fmt"], 1002), (&["check", "--fix"], 0), (&["bump", OLD, NEW], 1002), (&["bump", NEW, OLD], 0)];
    for (args, user) in commands {
        let before = ["a.yaml", "a.recipe"].map(|path| sandbox.read(path));
        Run::of(sandbox.command(&sandbox.absolute("recipec")).args(args).uid(user).gid(2000)).exits(0);
        assert_ne!(["a.yaml", "a.recipe"].map(|path| sandbox.read(path)), before, "{args:?}");
        for file in ["a.yaml", "a.recipe"].map(|path| fs::metadata(sandbox.path(path)).unwrap()) {
            assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (1001, 2000, 0o660), "{args:?}");
        }
    }
}

#[test]
fn an_output_that_cannot_be_removed_stops_every_write() {
    let sandbox = Sandbox::with_source("recipe one : base { file = \"old/one\" }\nrecipe two : base { batch = 8 }");
    Run::of(sandbox.command("install").args(["-m", "755", RECIPEC, "recipec"])).exits(0);
    fs::set_permissions(sandbox.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    // Permissions do not bind root.
    let owner = fs::metadata(sandbox.path("")).unwrap().uid();
    let user = if owner == 0 { 65534 } else { owner };
    let build = || Run::of(sandbox.command(&sandbox.absolute("recipec")).arg("build").uid(user));
    build().exits(0);
    let before = sandbox.read("build/srt-slurm/two.yaml");
    replace(&sandbox, "a.recipe", "old/one", "one");
    replace(&sandbox, "a.recipe", "batch = 8", "batch = 16");
    let set_mode = |mode| fs::set_permissions(sandbox.path("build/srt-slurm/old"), fs::Permissions::from_mode(mode));
    set_mode(0o555).unwrap();
    build().exits(2).says("cannot remove build/srt-slurm/old/one.yaml");
    assert_eq!(sandbox.read("build/srt-slurm/two.yaml"), before);
    set_mode(0o755).unwrap();
    build().exits(0).says("1 removed");
}

#[test]
fn an_init_that_was_cut_short_is_finished_by_the_next() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0);
    sandbox.run(&["init"]).exits(2).says("exists already");
    fs::remove_file(sandbox.path("first.recipe")).unwrap();
    sandbox.run(&["init"]).exits(0).says("wrote first.recipe\n");
    sandbox.write("recipec.toml", "output-folder = \"\"\n");
    sandbox.run(&["build"]).exits(2).says("`output-folder` in recipec.toml is empty");
}
