//! `list`, `show` and `explain` with `--key`.

use serde_json::json;

use super::{FRAGMENT, IMAGE, MASTER, SHARED, fields, fragments, json, real_tree, run};
use crate::inferencex_check::tree::{RECIPE, SCRIPT, replace, tree};
use crate::support::{BASE, Sandbox, corpus};

#[test]
fn a_tree_is_listed_by_key() {
    let tree = fragments();
    assert_eq!(tree.findings(&[]), [] as [serde_json::Value; 0]);
    let listed = json(&tree, "list");
    assert_eq!(
        fields(&listed["rows"], &["key", "row", "recipe", "variant", "workload", "concurrencies"]),
        [
            "plain 1 8k1k.yaml zip_override_narrow[0] 8k1k [4]",
            "plain 1 8k1k.yaml zip_override_narrow[1] 8k1k [8]",
            "plain 2 8k1k.yaml override_wide 8k1k [8,16]",
            "fast 1 8k1k.yaml override_fast 8k1k [4]",
        ]
    );
    assert_eq!(listed["rows"][0]["file"], FRAGMENT);
    assert_eq!(fields(&listed["curves"], &["key", "concurrencies"]), ["plain [4,8,16]", "fast [4]"]);
    run(&tree, "list").exits(0).says("key, row").says("row 2   8k1k      agg       tep8").says("5 jobs, 5 points");

    assert_eq!(fields(&json(&tree, "list --key f* --key fast")["rows"], &["key"]), ["fast"]);
    run(&tree, "list --key fast --key slow*").exits(2).says("there is no key `slow*`");
}

#[test]
fn a_file_is_seen_through_its_rows_only_with_a_key() {
    let tree = fragments();
    assert_eq!(fields(&json(&tree, &format!("list {FRAGMENT}"))["rows"], &["key"]), ["null"; 4]);
    assert_eq!(fields(&json(&tree, &format!("list {FRAGMENT} --key fast"))["rows"], &["variant"]), ["override_fast"]);
    let alone = json(&tree, "show --variant wide");
    assert_eq!([&alone["image"], &alone["roles"]["agg"]["workers"]], [&json!(null); 2]);
    assert_eq!(alone["roles"]["agg"]["flags"]["expert-parallel-size"], 8);
    assert_eq!(json(&tree, "show --variant wide --key plain --conc 16")["image"], IMAGE);
}

#[test]
fn show_prints_the_complete_job() {
    let tree = fragments();
    let shown = json(&tree, "show --key plain --conc 4");
    assert_eq!(
        (&shown["key"], &shown["gpus"], &shown["engine_version"]),
        (&json!("plain"), &json!(8), &json!("0.5.12"))
    );
    assert_eq!(shown["roles"]["agg"]["flags"]["max-running-requests"], 4);
    assert_eq!(shown["srt"]["benchmark"]["command"], "bash client.sh");
    assert_eq!(shown["inferencex"]["runner"], "b200");
    run(&tree, "show --key fast").exits(0).says(&format!("{SHARED}:3")).says(&format!("{MASTER}:22"));
    run(&tree, "show --key fast --format yaml").exits(0).says("hf:deepseek-ai/DeepSeek-R1-0528");

    run(&tree, "show").exits(2).says("--key: `plain`, `fast`");
    run(&tree, "show --key plain --conc 8").exits(2).says("--row 1: 8k1k, agg, tp8").says("--row 2: 8k1k, agg, tep8");
    assert_eq!(json(&tree, "show --key plain --conc 8 --row 2")["variant"], "override_wide");
    run(&tree, "show --key plain --conc 12").exits(2).says("listed are 4, 8, 16");
    run(&tree, "show --key plain --row 3").exits(2).says("`plain` has no row `3`");
    run(&tree, "show --key plian").exits(2).says("did you mean `plain`?");
}

#[test]
fn explain_names_the_recipe_the_shared_block_or_the_master() {
    let tree = fragments();
    let origin = |name: &str| {
        let explained = json(&tree, &format!("explain {name} --key plain --conc 4"));
        fields(&explained["groups"][0]["assignments"], &["verdict", "layer", "file", "line"])
    };
    assert_eq!(
        origin("batch"),
        [format!("won zip_override_narrow {FRAGMENT} 14"), format!("replaced base {FRAGMENT} 12")]
    );
    assert_eq!(origin("benchmark.command"), [format!("won shared block {SHARED} 3")]);
    for (name, line) in [("image", 2), ("isl", 12), ("gpus", 15), ("inferencex.runner", 5), ("runner", 5)] {
        assert_eq!(origin(name), [format!("won master {MASTER} {line}")], "{name}");
    }
    run(&tree, "explain image --key plain").exits(0).says("in all of plain");
    assert_eq!(fields(&json(&tree, "explain conc --key plain --row 2")["groups"], &["value"]), ["[8]", "[16]"]);
}

#[test]
fn only_the_errors_of_the_chosen_keys_count() {
    let tree = fragments();
    replace(&tree, FRAGMENT, "speculative-num-steps", "speculative-num-stepz");
    run(&tree, "list --key plain").exits(0);
    run(&tree, "list --key fast").exits(1).says("speculative-num-stepz");

    replace(&tree, MASTER, "conc-list: [4, 8]", "conc-list: [4, 8, 32]");
    run(&tree, "list --key plain").exits(1).says("it selects no variant");
    tree.write(MASTER, "plain: [");
    let broken = run(&tree, "list --key plain").exits(1).says("yaml-syntax");
    assert_eq!(broken.stderr.matches("error").count(), 1, "{}", broken.stderr);
}

#[test]
fn an_older_key_has_its_recipe_or_only_its_row() {
    let tree = tree();
    let rows = &json(&tree, "list")["rows"];
    assert_eq!(
        fields(rows, &["key", "file", "concurrencies"]),
        [format!("single {MASTER} [4,8,16]"), format!("multi {RECIPE} [32,64]")]
    );
    assert_eq!(fields(&rows[0]["jobs"], &["gpus", "nodes", "topology", "yaml"]), ["8 1 agg null"; 3]);
    assert_eq!(json(&tree, "show --key multi")["roles"]["decode"]["flags"]["dp-size"], 8);

    let unread = format!("its flags are in a script that recipec does not read: {SCRIPT}");
    run(&tree, "show --key single").exits(0).says(&unread).says("SGLang 0.5.12");
    run(&tree, "show --key single --format yaml").exits(1).says(&unread);
    run(&tree, "explain batch --key single").exits(1).says(&unread);
    run(&tree, "explain image --key single").exits(0).says(&format!("{MASTER}:3  master"));
}

#[test]
fn the_row_tells_the_layout_of_an_engine_without_facts() {
    let tree = fragments();
    let (plain, _) = super::MASTER_TEXT.split_once("      - { tp: 8, ep: 8").unwrap();
    tree.write(MASTER, plain.replace("framework: sglang", "framework: tokenspeed"));
    let args = "{attn-tp-size: 8, data-parallel-size: 1, ep-size: 1, pipeline-parallel-size: 1}";
    let roles = format!("roles: {{agg: {{nodes: 1, args: {args}}}}}");
    tree.write(
        FRAGMENT,
        format!("schema: 2\nname: demo\nresources: {{gpu_type: b200}}\nengine: tokenspeed\n{roles}\n"),
    );
    let role = &json(&tree, "show --key plain --conc 8")["roles"]["agg"];
    assert_eq!([&role["gpus_per_worker"], &role["parallel"]["tp"], &role["flags"]["attn-tp-size"]], [&json!(8); 3]);
}

#[test]
fn a_key_selects_the_source_that_gives_it() {
    let tree = fragments();
    let recipe = "recipe one: base { workload = 8k1k; conc = [4]; inferencex { key = \"mine\"; runner = \"h200\"; \
                  model-prefix = \"tiny\" }\n variant more { batch = 8 } }\nrecipe two: base { workload = 8k1k; conc = [4] }";
    tree.write("source/a.recipe", format!("{BASE}{recipe}\n"));
    let listed = |tree: &Sandbox| fields(&json(tree, "list --key mine*")["rows"], &["key", "recipe", "variant"]);
    assert_eq!(listed(&tree), ["mine one null", "mine-more one more"]);
    run(&tree, "build source --into .").exits(0);
    assert_eq!(listed(&tree), ["mine one null", "mine-more one more"]);
    assert_eq!(json(&tree, "show --key mine-more")["capacity"], 8);
    assert_eq!(json(&tree, &format!("show {MASTER} --key mine-more"))["row"], 1);
}

#[test]
fn every_key_of_the_real_trees_is_listed_and_shown() {
    for (name, count) in [("tree-1", 7), ("tree-2", 12), ("tree-3", 1)] {
        let Some(tree) = real_tree(name) else { return };
        let mut rows = json(&tree, "list")["rows"].as_array().unwrap().clone();
        rows.retain(|row| !row["key"].is_null());
        assert!(rows.iter().all(|row| row["note"].is_null() && row["jobs"][0]["gpus"].as_i64() > Some(0)), "{rows:#?}");
        rows.dedup_by_key(|row| row["key"].clone());
        assert_eq!(rows.len(), count);
        for row in rows {
            let key = row["key"].as_str().unwrap();
            let choice = format!("show --key {key} --row 1 --conc {}", row["concurrencies"][0]);
            // Some of these keys have true errors, which are printed beside the job.
            let shown = run(&tree, &choice);
            assert!(shown.stdout.starts_with(key) && shown.stdout.contains("srt-recipe-dir"), "{shown:?}");
            let has_errors = shown.stderr.contains("error[");
            shown.exits(i32::from(has_errors));
        }
    }
}

#[test]
fn every_key_of_the_older_tree_is_listed() {
    let Some(corpus) = corpus() else { return };
    let (here, root) = (Sandbox::new(), corpus.path("inferencex"));
    let mut listed = fields(&json(&here, &format!("list {root} --key *"))["rows"], &["key"]);
    listed.dedup();
    let masters =
        ["nvidia", "amd"].map(|name| std::fs::read_to_string(format!("{root}/configs/{name}-master.yaml")).unwrap());
    let lines = masters.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with([' ', '#']));
    assert_eq!(listed, lines.filter_map(|line| Some(line.split_once(':')?.0)).collect::<Vec<_>>());
}
