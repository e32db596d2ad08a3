//! `recipec mtp` on `.recipe` files.

use super::difference;
use crate::support::Sandbox;

const PROFILE: &str = r#"model dsr1 : deepseek-r1 { repo = "deepseek-ai/DeepSeek-R1"; precision = fp8 }

profile common {
  model = dsr1
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.12"
  parallel = tp(8)
  workload = 1k1k
  conc = [4, 32]
  batch = 64
}
"#;

/// The lines that `mtp` adds after the profile, and the YAML that the file then builds.
fn twin(recipes: &str, options: &[&str]) -> (String, String) {
    let source = format!("{PROFILE}\n{recipes}");
    let sandbox = Sandbox::with(&[("a.recipe", &source)]);
    sandbox.run(&[&["mtp", "a.recipe"], options].concat()).exits(0).says("added the variant `mtp` to a.recipe");
    sandbox.run(&["fmt", "--check", "a.recipe"]).exits(0);
    (difference(&source, &sandbox.read("a.recipe")), sandbox.run(&["build", "--stdout", "a.recipe"]).exits(0).stdout)
}

#[test]
fn a_recipe_gains_a_variant() {
    let (added, yaml) = twin("recipe a : common {\n  topology = agg  # one node\n}\n", &[]);
    assert_eq!(added, "+\n+  variant mtp { speculative = mtp(2) }\n");
    assert!(yaml.contains("name: a-mtp") && yaml.contains("speculative-num-steps: 2"), "{yaml}");
}

#[test]
fn only_a_graph_size_that_does_not_follow_the_batch_gets_a_line() {
    let recipe = "recipe a : common {
  topology = 1p1d
  band follows { decode.flags.cuda-graph-max-bs = batch }
  band fixed { decode.flags.cuda-graph-max-bs = 64 }
}
";
    let (added, yaml) = twin(recipe, &["--batch-divisor", "2", "--memory", "0.7"]);
    assert!(added.contains("+    decode { batch = max(1, super / 2); memory = 0.7 }\n"), "{added}");
    assert!(
        added.contains("+    when band == \"fixed\" { decode.flags.cuda-graph-max-bs = max(1, super / 2) }\n"),
        "{added}"
    );
    assert_eq!(yaml.matches("cuda-graph-max-bs: 32").count(), 2, "{yaml}");
}

#[test]
fn a_recipe_that_inherits_the_variant_is_divided_once() {
    let recipes = "recipe a : common {\n  topology = agg\n}\n\nrecipe b : a {\n  batch = 128\n}\n";
    let (added, yaml) = twin(recipes, &["--batch-divisor", "2"]);
    assert_eq!(added.matches("variant mtp").count(), 1, "{added}");
    assert_eq!([32, 64].map(|cap| yaml.matches(&format!("max-running-requests: {cap}\n")).count()), [1, 2], "{yaml}");
}

#[test]
fn trtllm_gets_its_token_budget_in_every_turn_of_a_loop() {
    let recipes = r#"for n in [1, 2] {
  recipe "a\(n)" : common {
    engine = trtllm
    image = "my-image"
    topology = disagg(1, n)
    decode { parallel = dep(8); flags.max_num_tokens = batch }
  }
}
"#;
    let (added, yaml) = twin(recipes, &[]);
    assert!(added.contains("decode.flags.max_num_tokens = batch * 4"), "{added}");
    assert_eq!([yaml.matches("max_num_tokens: 256").count(), yaml.matches("lm_head_tp_in_adp: true").count()], [2, 2]);
}

#[test]
fn recipes_that_cannot_have_a_twin_are_named_and_left() {
    let recipes = "recipe a : common { topology = agg }\nrecipe b : common { topology = agg; speculative = mtp(1) }\n";
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{PROFILE}{recipes}"))]);
    sandbox.run(&["mtp", "a.recipe"]).exits(0).says("b is left as it is: agg already speculates");
    let once = sandbox.read("a.recipe");
    sandbox.run(&["mtp", "a.recipe"]).exits(1).says("`a` has a variant `mtp` already");
    assert_eq!(sandbox.read("a.recipe"), once);

    sandbox.write("b.recipe", format!("{PROFILE}recipe a : comon {{ topology = agg }}\n"));
    sandbox.run(&["mtp", "b.recipe"]).exits(1).says("the file does not build").says("comon");
    sandbox.run(&["mtp", "b.recipe", "-o", "out"]).exits(2);
}

#[test]
fn a_token_budget_that_follows_the_cap_ends_where_its_yaml_twin_does() {
    let recipe = "recipe a : common {
  engine = trtllm
  image = \"my-image\"
  band split { topology = 1p1d; prefill.flags.max_num_tokens = 8192; decode.flags.max_num_tokens = batch }
  band whole { topology = agg; flags.max_num_tokens = batch * 64 }
}
";
    let (_, yaml) = twin(recipe, &["--batch-divisor", "4"]);
    assert_eq!([64, 4096].map(|budget| yaml.matches(&format!("max_num_tokens: {budget}\n")).count()), [2, 2], "{yaml}");
}

#[test]
fn a_recipe_that_needs_another_variant_than_its_parent_does_not_inherit_it() {
    let recipes = "recipe a : common { topology = 1p1d }

recipe b : a { topology = agg }

recipe c : a { speculative = mtp(1) }
";
    let (added, yaml) = twin(recipes, &["--batch-divisor", "2"]);
    assert_eq!(added.matches("unset variant mtp").count(), 2, "{added}");
    assert_eq!(yaml.matches("max-running-requests: 32\n").count(), 2, "{yaml}");
    assert!(!yaml.contains("name: c-mtp"), "{yaml}");
}
