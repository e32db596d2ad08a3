//! `build --into`, and the editing of masters.

use super::{built, source};
use crate::inferencex_check::tree::{CHANGELOG, MASTER, MASTER_TEXT, committed_tree, replace, tree};
use crate::support::Sandbox;

const INTO: [&str; 6] = ["build", "a.recipe", "--srt-slurm", "1", "--into", "."];
const SCRIPT: &str = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200_sglang.sh";

fn with(more: &'static str) -> Vec<&'static str> {
    [&INTO[..], &[more]].concat()
}

#[test]
fn an_entry_is_replaced_in_place_and_every_other_byte_stays() {
    for newline in ["\n", "\r\n"] {
        let tree = tree();
        let before = MASTER_TEXT.replace("multi:", "multi:  ").replace('\n', newline);
        tree.write(MASTER, &before);
        tree.write("a.recipe", source("conc = [2, 3]"));
        tree.run(&INTO).exits(2).says("recipec did not write `single`").says("--force");
        assert_eq!((tree.read(MASTER), tree.path(SCRIPT).exists()), (before.clone(), false));

        tree.run(&with("--force")).exits(0).says("1 key in ./");
        let after = tree.read(MASTER);
        let (head, tail) = (&before[..before.find("single:").unwrap()], &before[before.find("16 }").unwrap() + 4..]);
        assert!(after.starts_with(head) && after.ends_with(&format!("conc-list: [2, 3]}}{tail}")), "{after}");
        assert_eq!(after.matches('\n').count(), after.matches(newline).count());
        assert!(tree.path(SCRIPT).exists() && !tree.path("build").exists());
        tree.run(&INTO).exits(0).says("0 files written");
    }
}

#[test]
fn a_key_that_its_source_no_longer_gives_is_taken_back() {
    let tree = tree();
    tree.write("a.recipe", source("inferencex { key = \"extra\"; model-prefix = \"r1\" }"));
    tree.run(&INTO).exits(0);
    assert!(tree.read(MASTER).starts_with(&format!("{MASTER_TEXT}\nextra:\n")));
    replace(&tree, "a.recipe", "\"extra\"", "\"renamed\"");
    tree.run(&with("--check")).exits(1).says("no source gives `extra`").says("gives for `renamed`");
    tree.run(&INTO).exits(0).says("no source gives `extra`");
    assert!(tree.read(MASTER).starts_with(&format!("{MASTER_TEXT}\nrenamed:\n")));
    tree.run(&with("--check")).exits(0);
}

#[test]
fn an_output_folder_keeps_the_entries_of_sources_outside_the_build() {
    let sandbox = built("", "1");
    sandbox.write("b.recipe", source("inferencex.model-prefix = \"r1\"").replace("recipe single", "recipe second"));
    sandbox.run(&["build", "b.recipe", "--srt-slurm", "1"]).exits(0);
    let has = |key: &str| sandbox.read(super::MASTER).contains(&format!("\n{key}:\n"));
    assert!(has("single") && has("second"));
    std::fs::remove_file(sandbox.path("a.recipe")).unwrap();
    sandbox.run(&["build", "--srt-slurm", "1"]).exits(0);
    assert!(!has("single") && has("second"));
}

#[test]
fn sources_of_one_name_under_two_arguments_keep_their_own_files_and_keys() {
    let sandbox = Sandbox::new();
    for name in ["x", "y"] {
        let body = format!("inferencex {{ key = \"{name}-key\"; model-prefix = \"{name}\" }}");
        sandbox.write(&format!("{name}/a.recipe"), source(&body).replace("recipe single", &format!("recipe {name}")));
    }
    sandbox.run(&["build", "x", "y", "--srt-slurm", "1"]).exits(0);
    let before = (sandbox.files("build"), sandbox.read(super::MASTER));
    for name in ["y", "x"] {
        sandbox.run(&["build", name, "--srt-slurm", "1"]).exits(0);
        assert_eq!((sandbox.files("build"), sandbox.read(super::MASTER)), before);
    }
    replace(&sandbox, "y/a.recipe", "y-key", "x-key");
    sandbox.run(&["build", "x", "y", "--srt-slurm", "1"]).exits(1).says("two files give the InferenceX key `x-key`");
}

#[test]
fn a_script_that_another_key_runs_is_not_taken_over() {
    let tree = tree();
    tree.write("a.recipe", source("inferencex.key = \"extra\""));
    tree.run(&INTO).exits(2).says("`single` is not in this build");
    assert_eq!(tree.read(MASTER), MASTER_TEXT);
}

#[test]
fn a_script_that_hides_the_generated_one_is_pointed_out() {
    let tree = tree();
    tree.write("a.recipe", source("hardware = h200; inferencex { key = \"extra\"; runner = \"h200\" }"));
    assert!(!tree.run(&INTO).exits(0).stderr.contains("a launcher picks"));
    tree.write("benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200_sglang.sh", "");
    tree.run(&INTO).exits(0).says("for `extra` a launcher picks").says("dsr1_fp8_h200_sglang.sh");
}

#[test]
fn what_a_killed_build_staged_beside_a_master_is_cleared() {
    let tree = tree();
    tree.write("a.recipe", source(""));
    tree.write("configs/.recipec-tmp-left", "half");
    tree.run(&with("--force")).exits(0);
    assert!(!tree.path("configs/.recipec-tmp-left").exists());
}

#[test]
fn a_field_that_the_trees_validator_lacks_is_pointed_out() {
    let tree = tree();
    tree.write("a.recipe", source(""));
    tree.write("utils/matrix_logic/validation.py", "'search-space', 'model-prefix', 'conc-start'");
    let run = tree.run(&with("--force")).exits(0).says("validator has no `conc-end`, which `single` needs");
    assert_eq!(run.stderr.matches("validator").count(), 1);
}

#[test]
fn a_master_that_cannot_be_edited_safely_is_left_alone() {
    let aliased =
        MASTER_TEXT.replacen("precision: fp8", "precision: &p fp8", 1).replace("precision: fp8", "precision: *p");
    for (text, expected) in
        [(aliased.as_str(), "without changing its other entries"), ("a: [\n", "yaml-syntax"), ("- a\n", "not a map")]
    {
        let tree = tree();
        tree.write(MASTER, text);
        tree.write("a.recipe", source(""));
        tree.run(&with("--force")).exits(2).says(expected);
        assert_eq!((tree.read(MASTER).as_str(), tree.path(SCRIPT).exists()), (text, false));
    }
}

#[test]
fn a_tree_of_the_other_generation_is_refused() {
    let older = tree();
    older.write("a.recipe", source(""));
    older.run(&["build", "a.recipe", "--into", "."]).exits(2).says("pass `--srt-slurm 1`");
    older.run(&["build", "a.recipe", "--into", "configs"]).exits(2).says("no InferenceX tree");

    let newer = Sandbox::with(&[("a.recipe", &source("")), ("inferencex-e2e/configs/nvidia-master.yaml", "")]);
    newer.run(&INTO).exits(2).says("pass `--srt-slurm 2`");
    newer.run(&["build", "a.recipe", "--into", "."]).exits(0);
    newer.run(&["check", "--deny-warnings", "inferencex-e2e"]).exits(0).says("1 InferenceX key");
}

#[test]
fn a_recipe_of_the_other_generation_is_left_out_with_a_note() {
    let tree = tree();
    tree.write("a.recipe", source("srt-version = \"2\""));
    tree.run(&INTO).exits(0).says("`single` is left out");
    assert_eq!(tree.read(MASTER), MASTER_TEXT);
}

#[test]
fn a_change_in_source_reaches_the_changelog() {
    let Some(tree) = committed_tree() else { return };
    tree.write("a.recipe", source("image = \"lmsysorg/sglang:v0.5.13\""));
    tree.run(&with("--force")).exits(0);
    tree.run(&["check", "--srt-slurm", "1", "--base", "HEAD"]).exits(1).says("changelog-missing");
    tree.run(&["changelog"]).exits(0);
    assert!(tree.read(CHANGELOG).contains("to lmsysorg/sglang:v0.5.13"));
    tree.run(&["check", "--srt-slurm", "1", "--base", "HEAD"]).exits(0);
}
