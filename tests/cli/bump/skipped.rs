//! Whatever `bump` cannot read or may not edit is named, and its status says so.

use super::{FAMILY, NEW, OLD, with_flags};
use crate::support::Sandbox;

#[test]
fn a_file_whose_jobs_cannot_be_read_stops_the_bump() {
    let (good, source) = (with_flags(OLD, ", cuda-graph-max-bs: 8"), format!("{FAMILY}  image = \"{OLD}\"\n}}\n"));
    let axes: String = (0..20).map(|at| format!("  p{at}: [1, 2]\n")).collect();
    let in_gbk = |text: &str| [b"# \xB2\xE2\xCA\xD4\n", text.as_bytes()].concat();
    for (path, bytes) in [
        ("b.yaml", in_gbk(&good)),
        ("b.recipe", in_gbk(&source)),
        ("b.yaml", good.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("b.yaml", format!("{good}sweep:\n{axes}").into_bytes()),
    ] {
        let sandbox = Sandbox::with(&[("a.yaml", &good)]);
        sandbox.write(path, bytes);
        sandbox.run(&["bump", OLD, NEW]).exits(1).says(path).says("no file was changed");
        assert_eq!(sandbox.read("a.yaml"), good);
    }
}

#[test]
fn a_recipe_that_cannot_be_computed_is_named() {
    let recipes = "recipe a : common { }\nrecipe b : common { batch = 1 / 0; flags.cuda-graph-max-bs = 8 }\n";
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{FAMILY}  image = \"{OLD}\"\n}}\n{recipes}"))]);
    sandbox.run(&["bump", OLD, NEW]).exits(1).says("jobs that this hides were not migrated");
}

#[test]
fn a_shared_file_is_migrated_for_its_importers_whose_own_lines_are_named() {
    let common = format!("{FAMILY}  image = \"{OLD}\"\n  flags.cuda-graph-max-bs = 8\n}}\n");
    let importer = "import \"common.recipe\"\nrecipe a : common { flags.attention-backend = \"nsa\" }\n";
    let sandbox = Sandbox::with(&[("common.recipe", &common), ("a.recipe", importer)]);
    sandbox.run(&["bump", OLD, NEW, "common.recipe"]).exits(1).says("`dsa` (its file is not among the given paths)");
    assert!(sandbox.read("common.recipe").contains("cuda-graph-max-bs-decode"));
    assert_eq!(sandbox.read("a.recipe"), importer);

    let alone = Sandbox::with(&[("common.recipe", &common)]);
    alone.run(&["bump", OLD, NEW]).says("has no `cuda-graph-max-bs`").says("no job uses this line");
}

#[test]
fn what_a_setting_no_longer_writes_is_named() {
    let source = format!("{FAMILY}}}\nrecipe a : common {{ image = \"{OLD}\"; speculative = mtp(2) }}\n");
    let sandbox = Sandbox::with(&[("a.recipe", &source)]);
    sandbox.run(&["bump", OLD, "site-sglang"]).exits(0).says("writes no SGLANG_ENABLE_SPEC_V2 for the new image");
}
