//! `recipec bump` on YAML recipes, sources and InferenceX trees.

mod cases;
mod skipped;

use crate::support::{Sandbox, corpus, repository};

const OLD: &str = "lmsysorg/sglang:v0.5.8.post1-cu130";
const NEW: &str = "lmsysorg/sglang:v1.0.1";

/// An aggregated job, with further lines of its `backend`.
fn recipe(image: &str, backend: &str) -> String {
    format!(
        "name: demo\nmodel:\n  path: my-model\n  container: \"{image}\"\n  precision: fp8\n\
         resources: {{gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}}\nbackend:\n{backend}"
    )
}

fn with_flags(image: &str, flags: &str) -> String {
    recipe(image, &format!("  sglang_config:\n    aggregated: {{tp-size: 8{flags}}}\n"))
}

/// Bumps one file, and compares it with `after`, in which the old image stands for the new.
#[track_caller]
fn bumps(path: &str, before: &str, after: &str) {
    let sandbox = Sandbox::with(&[(path, before)]);
    let run = sandbox.run(&["bump", OLD, NEW]).exits(0);
    assert_eq!(sandbox.read(path), after.replace(OLD, NEW));
    assert!(!run.stdout.contains("by hand"), "{}", run.stdout);
    sandbox.run(&["check"]).exits(0);
}

#[test]
fn yaml_keeps_its_comments_and_line_endings() {
    let before = "  aggregated_environment:
    SGLANG_ENABLE_SPEC_V2: \"1\"  # 重叠调度
  sglang_config:
    aggregated:
      tp-size: 8
      data-parallel-size: 8  # one rank on each GPU
      enable-dp-attention: true  # DEP
      disable-cuda-graph: true  # while debugging
      enable-flashinfer-allreduce-fusion: true
      attention-backend: 'nsa'
      prefill-round-robin-balance: true
environment:
  SGL_ENABLE_JIT_DEEPGEMM: \"0\"
  SGLANG_DISABLE_TP_MEMORY_INBALANCE_CHECK: \"1\"
";
    let after = "  aggregated_environment:
    {}  # 重叠调度
  sglang_config:
    aggregated:
      tp-size: 8
      attn-dp-size: 8  # one rank on each GPU
      # DEP
      disable-decode-cuda-graph: true
      disable-prefill-cuda-graph: true  # while debugging
      flashinfer-allreduce-fusion-backend: \"auto\"
      attention-backend: 'dsa'
environment:
  SGLANG_ENABLE_JIT_DEEPGEMM: \"0\"
  SGLANG_ENABLE_TP_MEMORY_INBALANCE_CHECK: \"0\"
";
    for newline in ["\n", "\r\n"] {
        let [before, after] = [before, after].map(|backend| recipe(OLD, backend).replace('\n', newline));
        bumps("a.yaml", &before, &after);
    }
}

#[test]
fn replicas_stay_replicas() {
    let flags = |flags: &str| recipe(OLD, &format!("  sglang_config:\n    aggregated: {{{flags}}}\n"));
    bumps("a.yaml", &flags("enable-dp-attention: false, tp-size: 4, dp-size: 2"), &flags("tp-size: 4, dp-size: 2"));
}

#[test]
fn overrides_keep_replacing_what_they_replaced() {
    let file = |flags: [&str; 3]| {
        let base: String = with_flags(OLD, flags[0]).lines().map(|line| format!("  {line}\n")).collect();
        let layer =
            |name: &str, flags: &str| format!("{name}:\n  backend:\n    sglang_config:\n      aggregated:\n{flags}");
        format!("base:\n{base}{}{}", layer("override_tp", flags[1]), layer("zip_override_sizes", flags[2]))
    };
    let before = [
        ", enable-dp-attention: true, dp-size: 8, cuda-graph-max-bs: 64",
        "        dp-size: 1\n        enable-dp-attention: false\n        cuda-graph-max-bs: null\n",
        "        dp-size: [2, 4]\n        cuda-graph-max-bs: [16, 32]\n",
    ];
    let after = [
        ", attn-dp-size: 8, cuda-graph-max-bs-decode: 64",
        "        attn-dp-size: 1\n        cuda-graph-max-bs-decode: null\n",
        "        attn-dp-size: [2, 4]\n        cuda-graph-max-bs-decode: [16, 32]\n",
    ];
    bumps("a.yaml", &file(before), &file(after));
}

const FAMILY: &str = r#"model small { path = "small"; precision = fp8 }

profile common {
  model = small
  hardware = h200
  engine = sglang
  topology = agg
  parallel = dep(8)
  batch = 64
"#;

#[test]
fn source_is_renamed_where_it_is_set_read_and_unset() {
    let source = |image: &str, flag: &str, version: &str, variable: &str| {
        format!(
            "let stable = '{image}'\n{FAMILY}  image = stable\n  engine-version = \"{version}\"\n  \
             flags {{ {flag} = batch }}\n{variable}}}\n\n\
             recipe a : common {{\n  speculative = mtp(2)\n  flags.stream-interval = flags.{flag} / 2\n}}\n\n\
             recipe b : common {{ agg {{ unset flags.{flag} }} }}\n"
        )
    };
    let before = source(OLD, "cuda-graph-max-bs", "0.5.8.post1", "  env.SGLANG_ENABLE_SPEC_V2 = 1  # overlap\n");
    bumps("a.recipe", &before, &source(OLD, "cuda-graph-max-bs-decode", "1.0.1", "  # overlap\n"));
}

#[test]
fn a_key_chooses_one_recipe_of_a_source() {
    let own =
        format!("{FAMILY}}}\nrecipe a : common {{ image = \"{OLD}\" }}\nrecipe b : common {{ image = \"{OLD}\" }}\n");
    let sandbox = Sandbox::with(&[("a.recipe", &own)]);
    sandbox.run(&["bump", OLD, NEW, "--key", "c"]).exits(2).says("is named `c`");
    sandbox.run(&["bump", OLD, NEW, "--key", "a"]).exits(0);
    assert_eq!(sandbox.read("a.recipe"), own.replacen(OLD, NEW, 1));

    let shared = format!("{FAMILY}  image = \"{OLD}\"\n}}\nrecipe a : common {{ }}\nrecipe b : common {{ }}\n");
    sandbox.write("a.recipe", &shared);
    sandbox.run(&["bump", OLD, NEW, "--key", "a"]).exits(1).says("shared with a job that `--key` does not choose");
    assert_eq!(sandbox.read("a.recipe"), shared);
}

#[test]
fn a_line_that_another_image_needs_is_split_until_its_last_job_moves() {
    const OTHER: &str = "lmsysorg/sglang:v0.5.9";
    let source = |lines: &str| {
        format!(
            "{FAMILY}{lines}}}\nrecipe a : common {{ image = \"{OLD}\" }}\nrecipe b : common {{ image = \"{OTHER}\" }}\n"
        )
    };
    let before = source("  flags.cuda-graph-max-bs = 8  # tuned\n  env.SGLANG_ENABLE_SPEC_V2 = 1\n");
    let sandbox = Sandbox::with(&[("a.recipe", &before)]);
    let job = |name: &str| sandbox.run(&["show", "a.recipe", "--recipe", name, "--format", "yaml"]).exits(0).stdout;
    let staying = job("b");
    sandbox.run(&["bump", OLD, NEW]).exits(0).says("cuda-graph-max-bs-decode, for the new image only");
    assert!(job("a").contains("cuda-graph-max-bs-decode: 8") && !job("a").contains("SPEC_V2"));
    assert_eq!(job("b"), staying);
    sandbox.run(&["bump", OTHER, NEW]).exits(0);
    let after = source("  flags.cuda-graph-max-bs-decode = 8  # tuned\n");
    assert_eq!(sandbox.read("a.recipe"), after.replace(OLD, NEW).replace(OTHER, NEW));
}

#[test]
fn a_base_is_migrated_once_its_last_override_has_moved() {
    const OTHER: &str = "lmsysorg/sglang:v0.5.9";
    let base: String = with_flags(OLD, ", cuda-graph-max-bs: 8").lines().map(|line| format!("  {line}\n")).collect();
    let file = format!("base:\n{base}override_a: {{name: a}}\noverride_b: {{model: {{container: \"{OTHER}\"}}}}\n");
    let sandbox = Sandbox::with(&[("a.yaml", &file)]);
    sandbox.run(&["bump", OLD, NEW]).exits(1).says("a job that keeps its image shares it");
    sandbox.run(&["bump", OTHER, NEW]).exits(0).says("cuda-graph-max-bs -> cuda-graph-max-bs-decode");
    sandbox.run(&["check"]).exits(0);
}

#[test]
fn an_edit_that_would_change_the_layout_is_left() {
    // The count comes from `parallel`, so removing the switch alone would turn ranks into replicas.
    let source = format!(
        "{FAMILY}}}\nrecipe a : common {{\n  image = \"{OLD}\"\n  parallel = tp(8, dp = 8)\n  \
         flags.enable-dp-attention = true\n  flags.cuda-graph-max-bs = 8\n}}\n"
    );
    let sandbox = Sandbox::with(&[("a.recipe", &source)]);
    sandbox.run(&["bump", OLD, NEW]).exits(1).says("a.recipe:14: SGLang 1.0.1 has no `enable-dp-attention`");
    assert_eq!(sandbox.read("a.recipe"), source.replace(OLD, NEW).replace("max-bs", "max-bs-decode"));
}

#[test]
fn what_has_no_successor_is_listed() {
    let before = format!("# Tuned on {OLD}.\n{}", with_flags(OLD, ", torchao-config: int8dq"));
    let sandbox = Sandbox::with(&[("a.yaml", &before)]);
    let run = sandbox.run(&["bump", OLD, NEW]).exits(1);
    run.says("a.yaml:1: this still names the old image").says("a.yaml:10: SGLang 1.0.1 has no `torchao-config`");
}

#[test]
fn a_small_step_changes_only_the_image() {
    let [old, new] = ["lmsysorg/sglang:v0.5.16", "lmsysorg/sglang:v0.5.17"];
    let file = |image| with_flags(image, ", cuda-graph-max-bs: 8") + "environment: {SGLANG_ENABLE_SPEC_V2: \"1\"}\n";
    let sandbox = Sandbox::with(&[("a.yaml", &file(old))]);
    sandbox.run(&["bump", old, new]).exits(0);
    assert_eq!(sandbox.read("a.yaml"), file(new));
}

#[test]
fn going_back_restores_the_older_names() {
    let sandbox = Sandbox::with(&[("a.yaml", &with_flags(NEW, ", cuda-graph-max-bs-decode: 8"))]);
    sandbox.run(&["bump", NEW, OLD]).exits(0);
    assert_eq!(sandbox.read("a.yaml"), with_flags(OLD, ", cuda-graph-max-bs: 8"));
}

#[test]
fn a_tag_without_a_version_migrates_nothing_and_says_so() {
    const NIGHTLY: &str = "lmsysorg/sglang:nightly-dev";
    let sandbox = Sandbox::with(&[("a.yaml", &with_flags(OLD, ", cuda-graph-max-bs: 8"))]);
    sandbox.run(&["bump", OLD, NIGHTLY]).exits(0).says("does not tell its SGLang version");
    assert_eq!(sandbox.read("a.yaml"), with_flags(NIGHTLY, ", cuda-graph-max-bs: 8"));
}

#[test]
fn each_file_keeps_its_spelling_of_the_registry() {
    let file = |version: &str| {
        let backend = "  type: trtllm\n  trtllm_config:\n    aggregated: {tensor_parallel_size: 8}\n";
        let identity = format!(
            "identity:\n  container:\n    image: nvcr.io/nvidia/tensorrt-llm/release:{version}\n  \
             frameworks:\n    tensorrt_llm: {version}\n    dynamo: \"1.2.1\"\n"
        );
        recipe(&format!("nvcr.io#nvidia/tensorrt-llm/release:{version}"), backend) + &identity
    };
    let sandbox = Sandbox::with(&[("a.yaml", &file("1.3.0rc18")), ("b.yaml", &file("1.3.0rc18.post1"))]);
    let [old, new] = ["1.3.0rc18", "1.3.0rc24"].map(|tag| format!("nvcr.io/nvidia/tensorrt-llm/release:{tag}"));
    sandbox.run(&["bump", &old, &new]).exits(0).says("changed 1 file");
    assert_eq!(sandbox.read("a.yaml"), file("1.3.0rc24"));
}

#[test]
fn a_clusters_alias_moves_the_recipes_that_use_it() {
    let cluster = format!("containers:\n  stable: {OLD}\n");
    let sandbox =
        Sandbox::with(&[("srtslurm.yaml", &cluster), ("a.yaml", &with_flags("stable", ", cuda-graph-max-bs: 8"))]);
    sandbox.run(&["bump", OLD, NEW]).exits(0);
    assert_eq!(sandbox.read("srtslurm.yaml"), cluster.replace(OLD, NEW));
    assert_eq!(sandbox.read("a.yaml"), with_flags("stable", ", cuda-graph-max-bs-decode: 8"));
}

#[test]
fn all_files_change_or_none() {
    let healthy = with_flags(OLD, "");
    let sandbox = Sandbox::with(&[("a.yaml", &healthy), ("b.yaml", &healthy)]);
    sandbox.run(&["bump", "--dry-run", OLD, NEW]).exits(0).says("would change 2 files").says("a.yaml:4: ");
    sandbox.run(&["bump", &OLD.replace("130", "131"), NEW]).exits(1).says(&format!("did you mean `{OLD}`"));
    sandbox.run(&["bump", OLD, OLD]).exits(2);
    sandbox.run(&["bump", OLD, "an \"image\""]).exits(2);

    sandbox.write("c.yaml", format!("{healthy}  broken: [\n"));
    sandbox.run(&["bump", OLD, NEW]).exits(1).says("c.yaml").says("no file was changed");
    sandbox.write("c.yaml", &healthy);
    let mut permissions = std::fs::metadata(sandbox.path("c.yaml")).unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(sandbox.path("c.yaml"), permissions).unwrap();
    sandbox.run(&["bump", OLD, NEW]).exits(2).says("read-only");
    assert_eq!(sandbox.files("."), ["a.yaml", "b.yaml", "c.yaml"]);
    assert!(sandbox.files(".").iter().all(|file| sandbox.read(file) == healthy));
}

const MASTER: &str = "configs/nvidia-master.yaml";
const RECIPES: &str = "benchmarks/multi_node/srt-slurm-recipes";

fn entry(key: &str, image: &str, recipe: &str) -> String {
    format!(
        "{key}:\n  image: {image}  # pinned\n  framework: dynamo-sglang\n  multinode: true\n  scenarios:\n    \
         fixed-seq-len:\n    \
         - search-space:\n      - prefill:\n          additional-settings: [\"CONFIG_FILE=recipes/{recipe}\"]\n"
    )
}

fn tree() -> Sandbox {
    let keys = [("one", "one.yaml"), ("aliased", "aliased.yaml"), ("two", "two.yaml"), ("two-again", "two.yaml")];
    let sandbox = Sandbox::with(&[(MASTER, &keys.map(|(key, recipe)| entry(key, OLD, recipe)).concat())]);
    sandbox.write("perf-changelog.yaml", format!("- description: [\"{OLD}\"]\n"));
    for (name, image) in [("one", OLD), ("two", OLD), ("aliased", "dynamo-sglang")] {
        sandbox.write(&format!("{RECIPES}/{name}.yaml"), with_flags(image, ", cuda-graph-max-bs: 8"));
    }
    sandbox
}

#[test]
fn a_key_moves_with_its_recipes_and_no_others() {
    let (sandbox, migrated) = (tree(), ", cuda-graph-max-bs-decode: 8");
    let (master, changelog) = (sandbox.read(MASTER), sandbox.read("perf-changelog.yaml"));
    let recipe = |name: &str| sandbox.read(&format!("{RECIPES}/{name}.yaml"));
    sandbox.run(&["bump", OLD, NEW, "--key", "onw"]).exits(2).says("did you mean `one`");
    sandbox.run(&["bump", OLD, NEW, "--key", "two"]).exits(1).says("--key two-again");
    assert_eq!(sandbox.read(MASTER), master);

    sandbox.run(&["bump", OLD, NEW, "--key", "one", "--key", "ali*", MASTER]).exits(0).says("changed 3 files");
    assert_eq!(sandbox.read(MASTER), master.replacen(OLD, NEW, 2));
    assert_eq!(recipe("one"), with_flags(NEW, migrated));
    assert_eq!(recipe("aliased"), with_flags("dynamo-sglang", migrated));
    assert_eq!(recipe("two"), with_flags(OLD, ", cuda-graph-max-bs: 8"));

    sandbox.run(&["bump", OLD, NEW]).exits(0);
    assert_eq!(sandbox.read(MASTER), master.replace(OLD, NEW));
    assert_eq!(recipe("two"), with_flags(NEW, migrated));
    assert_eq!(sandbox.read("perf-changelog.yaml"), changelog);
}

#[test]
fn retired_keys_move_only_if_their_file_is_named() {
    let (sandbox, retired) = (tree(), "configs/deprecated/old-master.yaml");
    sandbox.write(retired, entry("one", OLD, "gone.yaml"));
    sandbox.run(&["bump", OLD, NEW, "--key", "one"]).exits(0);
    sandbox.run(&["bump", OLD, NEW]).exits(0).says("retired keys in configs/deprecated/old-master.yaml");
    assert!(sandbox.read(retired).contains(OLD));
    sandbox.run(&["bump", OLD, NEW, retired]).exits(0);
    assert!(sandbox.read(retired).contains(NEW));
}

#[test]
fn what_does_not_move_with_its_key_is_listed() {
    let sandbox = tree();
    sandbox.write(&format!("{RECIPES}/one.yaml"), with_flags("lmsysorg/sglang:v0.5.9", ""));
    sandbox.write("runners/launch_h100.sh", format!("#!/bin/bash\nKEY=\"{OLD}\"\n"));
    sandbox.write(MASTER, sandbox.read(MASTER) + &entry("stays", "lmsysorg/sglang:v0.5.9", "aliased.yaml"));
    // The recipe that cannot be migrated keeps a flag which the new image of one of its keys lacks.
    let run = sandbox.run(&["bump", OLD, NEW]).exits(1).says("no longer has `cuda-graph-max-bs`");
    run.says("recipe of `one` names `lmsysorg/sglang:v0.5.9`")
        .says("recipe of `aliased` was not migrated")
        .says("launch_h100.sh:2: this still names the old image");
}

#[test]
fn an_entry_that_build_wrote_is_left_to_its_source() {
    let mark = "one:\n  # Generated by recipec from a.recipe. Do not edit.\n";
    let master = entry("one", OLD, "one.yaml").replace("one:\n", mark);
    let sandbox = Sandbox::with(&[(MASTER, &master)]);
    let run = sandbox.run(&["bump", OLD, NEW]).exits(1).says("once a.recipe has the new image");
    assert_eq!((sandbox.read(MASTER), run.stdout.lines().count()), (master, 2));
}

#[test]
fn an_alias_is_replaced_only_where_an_image_is_expected() {
    let sandbox = tree();
    let master = sandbox.read(MASTER);
    sandbox.run(&["bump", "dynamo-sglang", OLD]).exits(0).says("changed 1 file");
    assert_eq!(sandbox.read(MASTER), master);
}

#[test]
fn an_anchor_does_not_carry_the_image_to_another_key() {
    let master = entry("one", &format!("&stable {OLD}"), "one.yaml") + &entry("two", "*stable", "two.yaml");
    let sandbox = Sandbox::with(&[(MASTER, &master)]);
    sandbox.run(&["bump", OLD, NEW, "--key", "one"]).exits(1).says("through an anchor");
    sandbox.run(&["bump", OLD, NEW]).exits(0);
    assert_eq!(sandbox.read(MASTER), master.replace(OLD, NEW));
}

fn text_below(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.files(folder).iter().map(|file| sandbox.read(&format!("{folder}/{file}")) + "\n").collect()
}

/// Bumps the H200 family, which must keep its comments and its sizes, and get no error. `yaml` gives its jobs.
fn keeps_its_shape(sandbox: &Sandbox, yaml: impl Fn() -> String) {
    let shape = || {
        let is_size = |line: &&str| {
            ["-size:", "nodes:", "workers:", "gpus:", "max-running-requests:"].iter().any(|key| line.contains(key))
        };
        let as_replicas = |line: &str| {
            ["attn-dp-size", "data-parallel-size"]
                .iter()
                .fold(line.to_owned(), |line, key| line.replace(key, "dp-size"))
        };
        let sizes: Vec<String> = yaml().lines().filter(is_size).map(as_replicas).collect();
        let comments: Vec<String> =
            text_below(sandbox, "h200").lines().filter_map(|line| Some(line.split_once('#')?.1.into())).collect();
        (sizes, comments)
    };
    let (before, with_ranks) = (shape(), yaml().matches("enable-dp-attention: true").count());
    let run = sandbox.run(&["bump", OLD, NEW, "h200"]).exits(0);
    assert!(!run.stdout.contains("by hand"), "{}", run.stdout);
    sandbox.run(&["check", "h200"]).exits(0);
    assert_eq!(shape(), before);
    assert_eq!((with_ranks, yaml().matches("attn-dp-size: 8").count()), (6, 6));
    assert!(!yaml().contains("SPEC_V2"));
}

#[test]
fn the_h200_source_keeps_its_gpus_ranks_and_caps() {
    let source = std::fs::read_to_string(repository("recipes/dsr1-h200.recipe")).unwrap();
    let sandbox = Sandbox::with(&[("h200/a.recipe", &source)]);
    keeps_its_shape(&sandbox, || sandbox.run(&["build", "--stdout", "h200"]).exits(0).stdout);
}

#[test]
fn the_real_h200_recipes_keep_their_gpus_ranks_and_caps() {
    let Some(corpus) = corpus() else { return };
    let sandbox = Sandbox::new();
    sandbox.copy(&corpus.path("srt-slurm/recipes/h200"), "h200");
    keeps_its_shape(&sandbox, || text_below(&sandbox, "h200"));
}
