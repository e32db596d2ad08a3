//! What `build --into` takes from a 2.x checkout, and what it says of the entries that it replaces.

use std::collections::BTreeSet;

use super::source;
use crate::inferencex_check::tree::replace;
use crate::support::{Sandbox, corpus, repository};

const MASTER: &str = "configs/nvidia-master.yaml";
const FOLDER: &str = "benchmarks/single_node/srt-slurm-recipes/ours";
const RECIPE: &str = "benchmarks/single_node/srt-slurm-recipes/ours/8k1k.yaml";
const INTO: [&str; 5] = ["build", "a.recipe", "--into", ".", "--force"];
const NAMED: &str = r#"inferencex { srt-recipe = "8k1k.yaml"; cpu-power = true }"#;

fn entry(key: &str, row: &str) -> String {
    format!(
        "{key}:
  image: lmsysorg/sglang:v0.5.12
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: ours
  scenarios:
    fixed-seq-len:
    - {{isl: 8192, osl: 1024, search-space: [{{tp: 8, srt-recipe: 8k1k.yaml, {row}}}]}}
"
    )
}

/// The key `single`, written by hand, whose recipe also has a variant for `ep: 8` that no row runs.
fn checkout(body: &str) -> Sandbox {
    let recipe = "base:
  schema: 2
  name: by-hand
  resources: {gpu_type: b200, gpus_per_node: 8}
  frontend: {type: sglang, enable_multiple_frontends: false}
  engine: sglang
  roles: {agg: {nodes: 1, workers: 1, gpus: 8, args: {tensor-parallel-size: 8}}}
zip_override_tp: {benchmark: {env: {CONC: ['4', '8', '16']}}}
override_ep: {roles: {agg: {args: {ep-size: 8, stream-interval: 7}}}}
";
    let master = entry("single", "conc-list: [4, 8, 16], cpu-power: true");
    Sandbox::with(&[(MASTER, &master), (RECIPE, recipe), ("a.recipe", &source(body))])
}

#[test]
fn a_replaced_entry_keeps_its_folder_and_its_losses_are_named() {
    let tree = checkout("conc = [4, 8]");
    let run = tree.run(&INTO).exits(0).says("the new entry of `single` drops `cpu-power`");
    run.says("`single` no longer runs 8k1k at concurrency 16").says(&format!("no key runs {RECIPE}"));
    assert_eq!(tree.files(FOLDER), ["8k1k.yaml", "agg-single-variants.yaml"]);
    assert!(tree.read(MASTER).contains("srt-recipe-dir: ours\n"));
    assert_eq!(tree.run(&INTO).exits(0).stderr.lines().count(), 1);
}

#[test]
fn an_overwritten_recipe_names_the_variants_that_it_loses() {
    let run = checkout(NAMED).run(&INTO).exits(0).says("8k1k.yaml loses `override_ep`, which no row runs");
    assert_eq!(run.stderr.lines().count(), 2, "{}", run.stderr);
}

#[test]
fn a_key_outside_the_build_keeps_its_variants_and_its_file() {
    let tree = checkout(NAMED);
    tree.write(MASTER, tree.read(MASTER) + &entry("neighbour", "conc-list: [64], ep: 8"));
    tree.run(&INTO).exits(0).says("keeps the variants of `neighbour`");
    assert!(tree.read(RECIPE).split_once("override_ep:").unwrap().1.contains("stream-interval: 7"));
    tree.run(&["check", "--deny-warnings", "."]).exits(0);
    tree.run(&["build", "a.recipe", "--into", ".", "--check"]).exits(0);

    replace(&tree, "a.recipe", "srt-recipe = ", "srt-variant = \"none\"; srt-recipe = ");
    tree.run(&INTO).exits(1).says("`neighbour` is not in this build, and could no longer run");
    replace(&tree, "a.recipe", "8k1k.yaml", "own.yaml");
    tree.run(&INTO).exits(0);
    assert_eq!(tree.files(FOLDER), ["8k1k.yaml", "own.yaml"]);
}

#[test]
fn a_key_outside_the_build_that_runs_a_generated_job_is_named() {
    let tree = checkout(NAMED);
    tree.write(MASTER, tree.read(MASTER) + &entry("neighbour", "conc-list: [4]"));
    tree.run(&INTO).exits(0).says("warning: `neighbour` is not in this build, but it runs a generated job");
}

#[test]
fn rows_own_the_counts_where_the_validator_says_so() {
    let tree = checkout(
        r#"workload = agentic
        inferencex { runner = "cluster:b200"; srt-recipe = "8k1k.yaml"; dram-utilization = 0.8 }
        inferencex.kv-offload-backend.name = "hicache""#,
    );
    tree.write("infx/matrix/validation.py", "'search-space', 'gpus-per-worker'");
    tree.run(&INTO).exits(0).says("leave out `inferencex.dram-utilization`");
    let (master, recipe) = (tree.read(MASTER), tree.read(RECIPE));
    assert!(master.contains("gpus-per-worker: 8") && !master.contains("dram-utilization"), "{master}");
    assert!(!recipe.contains("workers:") && !recipe.contains("gpus:"), "{recipe}");
}

/// `check` passes over generated files, so their marks are removed first.
#[test]
fn the_projects_recipes_add_no_finding_to_a_real_tree() {
    let Some(corpus) = corpus() else { return };
    for name in ["tree-1", "tree-2", "tree-3"] {
        let tree = Sandbox::new();
        tree.copy(&corpus.beside(&format!("data/current/{name}/inferencex-e2e")), ".");
        let findings = || -> BTreeSet<String> {
            tree.findings(&["."]).iter().map(|found| format!("{} {}", found["rule"], found["message"])).collect()
        };
        let before = findings();
        tree.run(&["build", &repository("recipes"), "--into", ".", "--force"]).exits(0).says("runners.yaml has no");
        for file in tree.files("benchmarks") {
            let file = format!("benchmarks/{file}");
            tree.write(&file, tree.read(&file).replace("# Generated by recipec", "#"));
        }
        // These trees list only the runners of their own keys, and the variable has an `allow` in its source.
        let is_known = |found: &str| found.contains("unknown-runner") || found.contains("SGLANG_ENABLE_SPEC_V2");
        let is_new = |found: &String| !before.contains(found) && !is_known(found);
        assert_eq!(findings().into_iter().filter(is_new).collect::<Vec<_>>(), [""; 0], "{name}");
    }
}
