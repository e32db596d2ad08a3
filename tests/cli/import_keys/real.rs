//! Real trees come back with the same rows and recipes, and with no new finding.

use crate::inferencex_check::tree::commit;
use crate::support::{Corpus, Run, Sandbox, available, corpus};

/// Imports every key that can be, builds without the old recipes, and gives what the import and the judge said.
fn round_trip(corpus: &Corpus, checkout: &str, tree: &str) -> Option<[Run; 2]> {
    let sandbox = available("git", &["--version"]).then(Sandbox::new)?;
    sandbox.copy(checkout, ".");
    commit(&sandbox);
    let import = sandbox.run(&["import", ".", "--key", "*", "--keep-going", "-o", "source"]).exits(0);
    sandbox.run(&["fmt", "--check", "source"]).exits(0);

    let bare = Sandbox::new();
    for file in sandbox.files(".").iter().filter(|file| !file.starts_with(".git/")) {
        if !(file.contains("srt-slurm-recipes/") && file.ends_with(".yaml")) {
            bare.write(file, std::fs::read(sandbox.path(file)).unwrap());
        }
    }
    bare.run(&["build", "source", "--into", ".", "--force"]).exits(0);
    let judged = corpus.judge("same_tree.py", &[&format!("{checkout}/{tree}"), &bare.absolute(tree)]);

    sandbox.run(&["build", "--force"]).exits(0);
    sandbox.run(&["check", "--base", "HEAD", "--only-new"]).exits(0).says("no new findings");
    sandbox.run(&["diff", "HEAD"]).says("no deployment changes");
    Some([import, judged])
}

#[test]
fn the_keys_of_late_trees_come_back() {
    let Some(corpus) = corpus() else { return };
    for (tree, same) in [("tree-1", "5 of 7 keys"), ("tree-2", "12 of 12 keys"), ("tree-3", "1 of 1 keys")] {
        let checkout = corpus.beside(&format!("data/current/{tree}"));
        let Some([_, judged]) = round_trip(&corpus, &checkout, "inferencex-e2e") else { return };
        judged.says(same);
    }
}

#[test]
fn every_key_of_an_older_tree_whose_recipes_it_holds_comes_back() {
    let Some(corpus) = corpus() else { return };
    let Some([import, judged]) = round_trip(&corpus, &corpus.path("inferencex"), ".") else { return };
    import.says("Imported 59 keys");
    judged.exits(0).says("208 of 208 keys");
}
