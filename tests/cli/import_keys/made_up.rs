//! What the source looks like, what is refused, and what the next step does.

use crate::inferencex_check::tree::{self, MASTER, commit, replace};
use crate::support::{Sandbox, available};

const SINGLE: &str = "benchmarks/single_node/srt-slurm-recipes/tiny/h200/8k1k.yaml";
const SPLIT: &str = "benchmarks/multi_node/srt-slurm-recipes/tiny/h200/split.yaml";

const KEYS: &str = r#"tiny-fp8-h200-sglang:
  image: lmsysorg/sglang:v0.5.17
  model: example/tiny
  model-prefix: tiny
  runner: h200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: tiny/h200
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      # Half a node is enough at low load.
      - {tp: 4, conc-start: 4, conc-end: 32, srt-recipe: 8k1k.yaml}
      - {tp: 8, conc-list: [64], srt-recipe: 8k1k.yaml}

tiny-fp8-h200-dynamo-sglang:
  image: lmsysorg/sglang:v0.5.17
  model: example/tiny
  model-prefix: tiny
  runner: h200
  precision: fp8
  framework: dynamo-sglang
  kv-p2p-transfer: nixl
  multinode: true
  disagg: true
  srt-recipe-dir: tiny/h200
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [8, 16]
        srt-recipe: split.yaml:override_small
        eval-srt-recipe: split.yaml:override_small_eval
        prefill: {num-worker: 1, tp: 8, ep: 1, dp-attn: false}
        decode: {num-worker: 1, tp: 8, ep: 1, dp-attn: false}
"#;

const SINGLE_TEXT: &str = "base:
  schema: 2
  name: tiny-fp8-h200-sglang
  resources: {gpu_type: h200, gpus_per_node: 8}
  frontend: {type: sglang, enable_multiple_frontends: false}
  observability: {enabled: false, tachometer: {enabled: false}}
  engine: sglang
  roles:
    agg:
      nodes: 1
      workers: 1
      gpus: 4
      args:
        tensor-parallel-size: 4
        page-size: 64  # the kernel needs it
zip_override_half:
  roles: {agg: {args: {max-running-requests: [8, 16, 32, 64], stream-interval: [10, 10, 30, 30]}}}
  benchmark: {env: {CONC: ['4', '8', '16', '32']}}
override_whole:
  roles: {agg: {gpus: 8, args: {tensor-parallel-size: 8, max-running-requests: 128}}}
  benchmark: {env: {CONC: '64'}}
";

const SPLIT_TEXT: &str = "schema: 2
base:
  name: split
  resources: {gpu_type: h200, gpus_per_node: 8}
  frontend: {type: dynamo}
  engine: sglang
  roles:
    prefill: {nodes: 1, workers: 1, gpus: 8, args: {tp-size: 8, disaggregation-transfer-backend: nixl}}
    decode: {nodes: 1, workers: 1, gpus: 8, args: {tensor-parallel-size: 8, disaggregation-transfer-backend: nixl}}
override_small:
  roles: {decode: {args: {max-running-requests: 16}}}
override_small_eval:
  roles: {decode: {args: {max-running-requests: 16, reasoning-parser: qwen3}}}
override_spare:
  roles: {decode: {nodes: 2, workers: 2}}
";

fn checkout() -> Sandbox {
    let runners = "labels:\n  h200: [h200-a_00]\n";
    Sandbox::with(&[(MASTER, KEYS), ("configs/runners.yaml", runners), (SINGLE, SINGLE_TEXT), (SPLIT, SPLIT_TEXT)])
}

fn import(tree: &Sandbox, key: &str) -> crate::support::Run {
    tree.run(&["import", ".", "--key", key, "-o", "source"])
}

/// Imports all keys and builds them back, after which no key may count as changed.
fn adopt(tree: &Sandbox) {
    let has_git = available("git", &["--version"]);
    if has_git {
        commit(tree);
    }
    tree.run(&["import", ".", "--key", "*", "--keep-going", "-o", "source"])
        .exits(0)
        .says("recipec build source --force");
    tree.run(&["build", "source", "--force"]).exits(0);
    tree.run(&["build", "--check"]).exits(0);
    if has_git {
        tree.run(&["check", "--base", "HEAD", "--only-new"]).exits(0).says("no new findings");
        tree.run(&["diff", "HEAD"]).says("no deployment changes").says("an edit shows only once it is built");
    }
}

#[test]
fn rows_become_bands_with_formulas() {
    let tree = checkout();
    import(&tree, "*-h200-sglang").exits(0).says("Imported 1 key with 1 recipe file");
    assert_eq!(tree.files("source"), ["recipec.toml", "tiny-fp8-h200-sglang.recipe"]);
    assert_eq!(
        tree.read("source/tiny-fp8-h200-sglang.recipe"),
        r#"model tiny { repo = "example/tiny"; precision = fp8 }

recipe tiny-fp8-h200-sglang {
  model = tiny
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.17"
  topology = agg
  workload = 8k1k
  batch = conc * 2
  inferencex { runner = "h200"; model-prefix = "tiny"; srt-recipe-dir = "tiny/h200"; srt-recipe = "8k1k.yaml" }
  flags.page-size = 64  # the kernel needs it

  # Half a node is enough at low load.
  band half { conc = 4..32; parallel = tp(4); flags.stream-interval = if conc < 16 then 10 else 30 }
  band whole { conc = 64; parallel = tp(8) }
}
"#
    );
}

#[test]
fn selectors_spellings_and_variants_without_a_row_come_back() {
    let tree = checkout();
    adopt(&tree);
    let (master, recipe) = (tree.read(MASTER), tree.read(SPLIT));
    assert!(master.contains("srt-recipe: split.yaml:override_small\n"), "{master}");
    assert!(master.contains("eval-srt-recipe: split.yaml:override_small_eval\n"), "{master}");
    assert!(!master.contains("spare"), "{master}");
    for text in ["tp-size: 8", "tensor-parallel-size: 8", "override_spare:", "reasoning-parser"] {
        assert!(recipe.contains(text), "no {text} in {recipe}");
    }
    let source = tree.read("source/tiny-fp8-h200-dynamo-sglang.recipe");
    assert!(source.contains("when eval") && source.contains("has-row = false"), "{source}");
}

#[test]
fn fields_that_build_would_derive_otherwise_are_kept() {
    let tree = checkout();
    replace(&tree, MASTER, "  multinode: true\n", "  multinode: true\n  team: serving\n");
    replace(&tree, MASTER, "{tp: 8, conc-list: [64],", "{tp: 8, priority: low, conc-list: [64],");
    replace(&tree, MASTER, "decode: {num-worker: 1, tp: 8, ep: 1,", "decode: {num-worker: 1, tp: 8, ep: 8,");
    replace(&tree, SINGLE, "  resources: {gpu_type: h200, gpus_per_node: 8}\n", "");
    replace(&tree, SINGLE, "  observability: {enabled: false, tachometer: {enabled: false}}\n", "");
    adopt(&tree);
    let (master, recipe) = (tree.read(MASTER), tree.read(SINGLE));
    for text in ["team: serving", "priority: low", "ep: 8"] {
        assert_eq!(master.matches(text).count(), 1, "{text} in {master}");
    }
    assert!(!recipe.contains("resources") && !recipe.contains("observability"), "{recipe}");
}

#[test]
fn a_plain_build_writes_an_edit_into_the_tree() {
    let tree = checkout();
    adopt(&tree);
    replace(&tree, "source/tiny-fp8-h200-sglang.recipe", "conc = 64", "conc = 96");
    tree.run(&["build", "--check"]).exits(1);
    tree.run(&["build"]).exits(0).says("2 keys");
    assert!(tree.read(MASTER).contains("[96]") && tree.read(SINGLE).contains("192"));
    tree.run(&["list"]).exits(0).says("tiny-fp8-h200-sglang");
}

#[test]
fn the_twin_of_an_imported_key_gets_a_folder_of_its_own() {
    let tree = checkout();
    adopt(&tree);
    let before = tree.read(SPLIT);
    tree.run(&["mtp", "source/tiny-fp8-h200-dynamo-sglang.recipe"]).exits(0);
    tree.run(&["build"]).exits(0).says("3 keys");
    assert_eq!(tree.read(SPLIT), before);
    let twin = tree.read(&SPLIT.replace("h200", "h200-mtp"));
    assert!(twin.contains("speculative-algorithm") && !twin.contains("spare"), "{twin}");
}

#[test]
fn keys_can_be_imported_one_after_another() {
    let tree = checkout();
    import(&tree, "tiny-fp8-h200-sglang").exits(0);
    import(&tree, "tiny-fp8-h200-sglang").exits(0).says("nothing left to import");
    tree.run(&["build", "source", "--force"]).exits(0);
    import(&tree, "*").exits(0).says("have their source already").says("Imported 1 key");
    tree.run(&["build", "source", "--force"]).exits(0).says("2 keys");
}

#[test]
fn a_key_brings_along_the_keys_that_run_its_files() {
    let tree = checkout();
    let second = KEYS.split_once("\n\n").unwrap().1.replace("dynamo-sglang:", "dynamo-sglang-wide:");
    let second = second
        .replace("override_small\n", "override_spare\n")
        .replace("decode: {num-worker: 1", "decode: {num-worker: 2");
    tree.write(
        MASTER,
        format!("{KEYS}\n{}", second.replace("        eval-srt-recipe: split.yaml:override_small_eval\n", "")),
    );
    import(&tree, "*-wide").exits(0).says("imported too").says("Imported 2 keys with 1 recipe file into 1 source file");
}

#[test]
fn what_several_files_share_is_stated_once() {
    let tree = checkout();
    let limits = "  slurm: {time_limit: '04:00:00'}\n  health_check: {max_attempts: 720, interval_seconds: 10}\n  \
                  sbatch_directives: {cpus-per-task: '72', mem: '0'}\n  srun_options: {container-remap-root: ''}\n  engine: sglang\n";
    for file in [SINGLE, SPLIT] {
        replace(&tree, file, "  engine: sglang\n", limits);
    }
    adopt(&tree);
    let shared = tree.read("source/shared.recipe");
    assert!(shared.contains("time_limit") && shared.contains("model tiny"), "{shared}");
    let own = tree.read("source/tiny-fp8-h200-sglang.recipe");
    assert!(own.starts_with("import \"shared.recipe\"") && !own.contains("time_limit"), "{own}");
}

#[test]
fn a_key_that_cannot_be_proved_is_refused_at_its_line() {
    let tree = checkout();
    replace(&tree, MASTER, "conc-list: [64]", "conc-list: [64, 128]");
    import(&tree, "*").exits(1).says("nvidia-master.yaml:17").says("exactly one job").says("--keep-going");
    assert!(!tree.path("source").exists());
    tree.run(&["import", ".", "--key", "*", "--keep-going", "-o", "source"]).exits(0).says("stay as they are");

    let tree = checkout();
    replace(&tree, SINGLE, "page-size: 64", "page-size: .inf");
    import(&tree, "*-h200-sglang").exits(1).says("8k1k.yaml:15").says("this key runs it");
}

#[test]
fn an_error_is_allowed_and_a_warning_stays_in_sight() {
    let tree = checkout();
    replace(&tree, SINGLE, "page-size: 64", "made-up-flag: 1\n        mem-fraction-static: 1.5\n        page-size: 64");
    adopt(&tree);
    let source = tree.read("source/tiny-fp8-h200-sglang.recipe");
    assert!(source.contains("allow flag-value") && !source.contains("allow engine-flag"), "{source}");
    tree.run(&["check", "source"]).exits(0).says("made-up-flag");
}

/// Each is the rows of the single-node key, and what follows `base` in its recipe.
const FORMS_OF_VARIANTS: [(&str, &str); 5] = [
    ("{tp: 4, conc-list: [4], srt-recipe: '8k1k.yaml:base'}", "override_a: {roles: {agg: {args: {page-size: 1}}}}"),
    (
        "{tp: 4, conc-list: [4, 8], srt-recipe: 8k1k.yaml}",
        "override_a: {name: own, roles: {agg: {args: {page-size: null}}}}",
    ),
    (
        "{tp: 4, conc-list: [8], srt-recipe: '8k1k.yaml:zip_override_a[2]'}\n      \
         - {tp: 4, conc-list: [4], srt-recipe: '8k1k.yaml:zip_override_a[0]'}",
        "zip_override_a: {roles: {agg: {args: {page-size: [1, 2, 4]}}}, benchmark: {env: {CONC: ['4', '6', '8']}}}",
    ),
    (
        "{tp: 4, conc-list: [4, 8], srt-recipe: 8k1k.yaml}\n      \
         - {tp: 4, conc-list: [16], srt-recipe: '8k1k.yaml:zip_override_a[2]'}\n      \
         - {tp: 4, conc-list: [32], srt-recipe: '8k1k.yaml:override_b'}",
        "zip_override_a: {roles: {agg: {args: {page-size: [1, 2, 4, 8]}}}, benchmark: {env: {CONC: ['4', '8', '16', '64']}}}\n\
         override_b: {benchmark: {env: {CONC: '32'}}}",
    ),
    (
        "{tp: 4, conc-list: [4], srt-recipe: 8k1k.yaml}\n      - {tp: 4, conc-list: [4], srt-recipe: '8k1k.yaml:override_a'}",
        "override_a: {benchmark: {env: {CONC: '4'}}}\noverride_b: {benchmark: {env: {CONC: '8'}}}",
    ),
];

#[test]
fn every_way_to_name_a_variant_comes_back() {
    let start = KEYS.split_once("      # Half").unwrap().0;
    let base = SINGLE_TEXT.split_once("zip_override").unwrap().0;
    let plain: String = base.lines().skip(1).map(|line| format!("{}\n", &line[2..])).collect();
    let files = FORMS_OF_VARIANTS.map(|(rows, variants)| (rows, format!("{base}{variants}\n")));
    for (rows, recipe) in files.into_iter().chain([("{tp: 4, conc-list: [8, 4], srt-recipe: 8k1k.yaml}", plain)]) {
        let tree = checkout();
        tree.write(MASTER, format!("{start}      - {rows}\n"));
        tree.write(SINGLE, &recipe);
        adopt(&tree);
    }
}

#[test]
fn a_wrong_call_says_what_to_do() {
    let tree = checkout();
    import(&tree, "tiny-fp8-h200-sglng").exits(2).says("did you mean `tiny-fp8-h200-sglang`?");
    tree.run(&["import", "benchmarks", "-o", "source"]).exits(1).says("recipec import . --key");
    tree.write("source/recipec.toml", "srt-slurm = \"1\"\n");
    import(&tree, "*").exits(2).says("another generation");
    import(&Sandbox::new(), "*").exits(2).says("no InferenceX tree");
}

#[test]
fn in_an_older_tree_the_keys_with_recipes_are_imported() {
    let tree = tree::tree();
    import(&tree, "*").exits(1).says("hand-written script");
    adopt(&tree);
    assert!(tree.read(tree::RECIPE).starts_with("# Generated by recipec"));
    assert!(tree.read(MASTER).contains("CONFIG_FILE=recipes/sglang/dsr1/split.yaml"));
}

#[test]
fn a_key_whose_anchor_another_uses_moves_only_with_that_one() {
    let tree = checkout();
    replace(&tree, MASTER, "runner: h200", "runner: &fleet h200");
    replace(&tree, MASTER, "runner: h200", "runner: *fleet");
    import(&tree, "tiny-fp8-h200-sglang").exits(1).says("`tiny-fp8-h200-dynamo-sglang` uses an anchor of its entry");
    adopt(&tree);
}
