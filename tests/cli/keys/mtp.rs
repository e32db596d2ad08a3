//! `mtp --key`, and `mtp` on a fragment.

use super::{FRAGMENT, MASTER, MASTER_TEXT, fields, fragments, json, real_tree, run};
use crate::inferencex_check::tree::{RECIPE, replace, tree};
use crate::support::Sandbox;

const TWIN: &str = "benchmarks/single_node/srt-slurm-recipes/dsr1/sglang/b200-fp8-mtp/8k1k.yaml";

#[test]
fn a_twin_gets_an_entry_and_a_folder_of_its_own() {
    let tree = fragments();
    run(&tree, "mtp --key plain --steps 3").exits(0).says("added the key `plain-mtp`").says(&format!("wrote {TWIN}"));
    let (plain, rest) = MASTER_TEXT.split_once("\n# With").unwrap();
    let entry = plain
        .replace("plain:", "plain-mtp:")
        .replace("b200-fp8", "b200-fp8-mtp")
        .replace("        srt-recipe:", "        spec-decoding: mtp\n        srt-recipe:")
        .replace("16], ", "16], spec-decoding: mtp, ");
    assert_eq!(tree.read(MASTER), format!("{plain}\n{entry}\n# With{rest}"));
    let twin = tree.read(TWIN);
    assert!(!twin.contains("fast") && !twin.contains("Drafts"), "{twin}");
    assert_eq!(tree.findings(&[]).len(), 0);

    let role = &json(&tree, "show --key plain-mtp --conc 16")["roles"]["agg"];
    assert_eq!(role["speculative"]["tokens"], 3);
    // Only the master's image tells that this variable is needed.
    assert_eq!(role["env"]["SGLANG_ENABLE_SPEC_V2"], "1");
}

#[test]
fn a_twin_inherits_no_error() {
    let tree = fragments();
    replace(&tree, MASTER, "v0.5.12", "v0.5.22");
    let baseline = tree.read(FRAGMENT);
    replace(&tree, FRAGMENT, "max-running-requests: 64", "context-length: 4096");
    run(&tree, "mtp --key plain").exits(1).says("context-too-short");

    tree.write(FRAGMENT, &baseline);
    run(&tree, "mtp --key plain").exits(0).says("note: mended what the baseline has wrong");
    assert_eq!(fields(&tree.findings(&[]).into(), &["file", "rule"]), [format!("{FRAGMENT} engine-flag")]);
    assert_eq!(tree.read(FRAGMENT), baseline);
}

#[test]
fn several_keys_are_added_to_one_master_with_anchors_and_windows_line_endings() {
    let tree = fragments();
    replace(&tree, MASTER, "spec-decoding: mtp", "ep: 8");
    replace(&tree, MASTER, "runner: b200", "runner: &runner b200");
    replace(&tree, MASTER, "runner: b200", "runner: *runner");
    let (head, tail) =
        tree.read(MASTER).split_once("fast:").map(|(a, b)| (a.to_owned(), b.replace("b200-fp8", "other"))).unwrap();
    tree.write(MASTER, format!("{head}fast:{tail}").replace('\n', "\r\n"));
    tree.write(&FRAGMENT.replace("b200-fp8", "other"), tree.read(FRAGMENT));
    run(&tree, "mtp --key *").exits(0);
    let mut keys = fields(&json(&tree, "list --key *")["rows"], &["key"]);
    keys.dedup();
    assert_eq!(keys, ["plain", "plain-mtp", "fast", "fast-mtp"]);
    let master = tree.read(MASTER);
    assert_eq!((master.matches('&').count(), master.matches('\n').count()), (1, master.matches("\r\n").count()));
}

#[test]
fn an_older_key_gets_a_twin_if_its_recipes_are_in_the_tree() {
    let tree = tree();
    tree.write(
        "runners/launch_gb200-nv.sh",
        "cp -rT \"benchmarks/multi_node/srt-slurm-recipes/sglang/dsr1\" recipes/sglang/dsr1\n",
    );
    run(&tree, "mtp --key multi").exits(0).says("runners/launch_gb200-nv.sh names the baseline's folder");
    assert!(tree.read(MASTER).contains("CONFIG_FILE=recipes/sglang/dsr1-mtp/split.yaml"));
    assert!(tree.read(&RECIPE.replace("dsr1", "dsr1-mtp")).contains("speculative-algorithm"));
    assert_eq!(tree.findings(&[]).len(), 0);
    run(&tree, "mtp --key single").exits(1).says("this row runs a script");
}

#[test]
fn the_word_stp_in_a_path_becomes_mtp() {
    let tree = tree();
    replace(&tree, MASTER, "dsr1/split.yaml", "dsr1/stp/split-stp.yaml");
    tree.write(&RECIPE.replace("split", "stp/split-stp"), tree.read(RECIPE));
    run(&tree, "mtp --key multi").exits(0).says(&format!("wrote {}", RECIPE.replace("split", "mtp/split-mtp")));
    assert!(tree.read(MASTER).contains("CONFIG_FILE=recipes/sglang/dsr1/mtp/split-mtp.yaml"));
    assert_eq!(tree.findings(&[]).len(), 0);
}

#[test]
fn a_refused_key_changes_nothing() {
    let refuse = |tree: Sandbox, args: &str, code: i32, why: &str| {
        let before = (tree.files("."), tree.read(MASTER));
        run(&tree, &format!("mtp --key {args}")).exits(code).says(why);
        assert_eq!((tree.files("."), tree.read(MASTER)), before);
    };
    let edited = |old, new| {
        let tree = fragments();
        replace(&tree, MASTER, old, new);
        tree
    };
    refuse(fragments(), "fast", 1, "`fast` already speculates");
    refuse(fragments(), "plian", 2, "did you mean `plain`?");
    refuse(fragments(), "plain --method ngram", 1, "the twin would have");
    refuse(edited("fast:", "plain-mtp:"), "plain", 1, "`plain-mtp` exists already");
    refuse(edited("[4, 8]", "[4, 8, 32]"), "plain", 1, "does not give a job for each of its points");
    refuse(edited("deepseek-ai/DeepSeek-R1-0528", "openai/gpt-oss-120b"), "plain", 1, "has no MTP layers");
    let taken = fragments();
    taken.write(TWIN, "mine");
    refuse(taken, "plain", 1, "exists already");
}

#[test]
fn a_fragment_alone_points_to_its_key() {
    let tree = fragments();
    run(&tree, &format!("mtp {FRAGMENT}")).exits(1).says("`recipec mtp --key plain` writes");
    let plain = tree.read(FRAGMENT).split_once("\n# Drafts").unwrap().0.to_owned();
    tree.write(FRAGMENT, &plain);
    run(&tree, &format!("mtp {FRAGMENT}")).exits(0).says("no row runs this file").says("SGLANG_ENABLE_SPEC_V2");
    run(&Sandbox::with(&[("a.yaml", &plain)]), "mtp a.yaml").exits(0).says("names no model and no image");
}

#[test]
fn the_twins_of_real_keys_pass_the_check_of_their_tree() {
    let Some(tree) = real_tree("tree-2") else { return };
    for key in ["dsr1-fp4-b300-sglang", "dsr1-fp8-b200-trt"] {
        run(&tree, &format!("mtp --key {key}")).exits(0);
        run(&tree, &format!("list --key {key}-mtp")).exits(0).says("mtp(");
    }
    let twin = "inferencex-e2e/benchmarks/single_node/srt-slurm-recipes/dsr1/sglang/b300-fp4-mtp/8k1k.yaml";
    assert!(tree.read(twin).contains("name: dsr1-fp4-b300-sglang-8k1k-mtp"));
    let files = fields(&tree.findings(&[]).into(), &["file", "line"]);
    assert!(
        files.iter().all(|place| !place.contains("b300-fp4-mtp") && !place.contains("trtllm/b200-fp8-mtp")),
        "{files:?}"
    );
}

#[test]
fn of_many_keys_only_those_at_fault_are_refused() {
    let tree = fragments();
    let (entry, text) = (MASTER_TEXT.split_once("\n# With").unwrap().0, tree.read(FRAGMENT));
    let named =
        |text: &str, at: usize| text.replace("plain:", &format!("k{at}:")).replace("b200-fp8", &format!("f{at}"));
    tree.write(MASTER, (0..6).map(|at| named(entry, at)).collect::<Vec<_>>().join("\n"));
    for at in 0..6 {
        let fault = if at % 3 == 1 { "context-length: 4096" } else { "max-running-requests: 64" };
        tree.write(&named(FRAGMENT, at), text.replace("max-running-requests: 64", fault));
    }
    run(&tree, "mtp --key k*").exits(1).says("context-too-short").says("refused 2 of 6 keys");
    let master = tree.read(MASTER);
    let twins: Vec<&str> = master.lines().filter(|line| line.ends_with("-mtp:")).collect();
    assert_eq!(twins, ["k0-mtp:", "k2-mtp:", "k3-mtp:", "k5-mtp:"]);
    assert_eq!(tree.files("benchmarks").iter().filter(|path| path.contains("-mtp/")).count(), 4);
}
