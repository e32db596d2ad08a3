//! `diff`.

use serde_json::{Value, json};

use crate::inspect::{PLAIN, SOURCE, each, json, overrides, words};
use crate::support::{RECIPEC, Run, Sandbox, available};

/// A repository with these files in its one commit.
fn committed(files: &[(&str, &str)]) -> Option<Sandbox> {
    let sandbox = available("git", &["--version"]).then(|| Sandbox::with(files))?;
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    for command in ["init -q", "add -A", "commit -q -m first"] {
        let mut git = sandbox.command("git");
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        Run::of(git.args(words(identity)).args(words(command))).exits(0);
    }
    Some(sandbox)
}

/// Each change as "line: name old new, ...", with `-` before a line that is gone.
fn changes(diff: &Value) -> Vec<String> {
    let list =
        |array: &Value, item: &dyn Fn(&Value) -> String| array.as_array().unwrap().iter().map(item).collect::<Vec<_>>();
    let line = |edit: &Value| {
        edit["new"]["line"].as_u64().map_or_else(|| format!("-{}", edit["old"]["line"]), |line| line.to_string())
    };
    let value = |it: &Value| format!("{} {} {}", it["name"].as_str().unwrap(), it["old"], it["new"]);
    list(&diff["changes"], &|it| {
        format!("{}: {}", list(&it["edits"], &line).join(" "), list(&it["values"], &value).join(", "))
    })
}

#[test]
fn one_edit_to_a_profile_is_one_change() {
    let Some(sandbox) = committed(&[("demo.recipe", SOURCE)]) else { return };
    assert_eq!(sandbox.run(&["diff", "HEAD"]).exits(0).stdout, "no deployment changes since HEAD (7 jobs)\n");
    sandbox.write("demo.recipe", SOURCE.replace("0.82", "0.85"));
    let expected = "\
demo.recipe:11
  - memory = 0.82
  + memory = 0.85
  flags.mem-fraction-static  0.82 → 0.85
    in 5 jobs: split, split (variant mtp), single (band low, conc 1), single (band low, conc 32),
               single (band high, conc 64)

since HEAD: 5 jobs changed, 2 unchanged
";
    assert_eq!(sandbox.run(&["diff", "HEAD"]).exits(0).stdout, expected);
}

#[test]
fn finds_the_edited_line_behind_a_value() {
    let source = format!("{SOURCE}profile quiet {{ env.QUIET = 1; env.LEVEL = 0 }}\n");
    let Some(sandbox) = committed(&[("demo.recipe", &source)]) else { return };
    for (from, to, expected) in [
        ("shrink = 4", "shrink = 2", "22: flags.cuda-graph-max-bs 32 64, flags.max-running-requests 32 64"),
        ("conc >= 256", "conc >= 512", "32: flags.mem-fraction-static 0.9 0.82"),
        ("org/demo", "org/next", r#"2: srt.model.path "hf:org/demo" "hf:org/next""#),
        ("wide = 8", "wide = 16", "1: nodes 2 4, gpus 8 16, flags.tp-size 8 16, nodes 3 6"),
        ("2p3d", "2p4d", "18: workers 3 4, nodes 3 4"),
        ("  env.GREETING = \"hello\"\n", "", r#"-12: env.GREETING "hello" null"#),
        ("split : common", "split : common, quiet", r#"17: env.QUIET null "1", env.LEVEL null "0""#),
        ("conc == 128", "conc == 128 and recipe == \"x\"", ""),
        ("[32, 64, 128]", "[32, 64]", "19: conc [32,64,128] [32,64]"),
        ("shrink = 4", "shrink = 4; setup.a = \"true\"", r#"22: setup null ["true"]"#),
    ] {
        sandbox.write("demo.recipe", source.replace(from, to));
        assert_eq!(changes(&json(&sandbox, "diff HEAD")).join("\n"), expected, "{to}");
    }
}

#[test]
fn spelling_is_no_change() {
    let json_flag =
        |json: &str| PLAIN.replace("      trust", &format!("      json-model-override-args: '{json}'\n      trust"));
    let files = [("demo.recipe", SOURCE), ("a.yaml", &json_flag(r#"{"a": 1, "b": 0.5}"#))];
    let Some(sandbox) = committed(&files) else { return };
    let source = SOURCE
        .replace("memory = 0.82", "# Why.\n  flags.mem_fraction_static = 0.820")
        .replace("dynamo.version", "dynamo.source.pypi")
        .replace("tp(wide)", "tp(8)");
    sandbox.write("demo.recipe", source);
    let yaml = json_flag(r#"{"b":0.50,"a":1}"#)
        .replace("      tp-size: 8\n", "")
        .replace("true\n", "true\n      tensor_parallel_size: \"8\" # Moved.\n      disable-radix-cache: false\n")
        .replace("backend:\n", "backend:\n  type: sglang\n")
        .replace("agg_workers: 1", "agg_workers: 1, gpus_per_agg: 8")
        .replace("\"4x64\"", "[4, 64]");
    sandbox.write("a.yaml", yaml);
    sandbox.run(&["diff", "HEAD"]).exits(0).says("no deployment changes since HEAD (8 jobs)");
}

#[test]
fn the_same_edit_in_many_yaml_files_is_one_change() {
    let other = PLAIN.replace("demo", "other").replace("4x64", "8");
    let Some(sandbox) = committed(&[("a.yaml", PLAIN), ("b.yaml", &other), ("c.yaml", &overrides())]) else { return };
    for file in ["a.yaml", "b.yaml", "c.yaml"] {
        sandbox.write(file, sandbox.read(file).replace("requests: 64", "requests: 96"));
    }
    let diff = json(&sandbox, "diff HEAD");
    assert_eq!(changes(&diff), ["8 8 9: flags.max-running-requests 64 96"]);
    let labels = json!(["a.yaml", "b.yaml", "c.yaml:zip_override_memory[0]", "c.yaml:zip_override_memory[1]"]);
    assert_eq!((each(&diff["changed"], "/label"), &diff["unchanged"]), (labels, &json!(1)));
}

#[test]
fn lists_added_removed_and_renamed_jobs() {
    let gone = PLAIN.replace("demo", "gone").replace("4x64", "8");
    let files = [("demo.recipe", SOURCE), ("a.yaml", PLAIN), ("old/b.yaml", &gone), ("c.yaml", &overrides())];
    let Some(sandbox) = committed(&files) else { return };
    sandbox.write("demo.recipe", SOURCE.replace("64..512", "64..1024").replace("[1, 32]", "[2, 32]"));
    sandbox.write("c.yaml", overrides().replace("[0.7, 0.8]", "[0.7, 0.8, 0.6]"));
    std::fs::rename(sandbox.path("a.yaml"), sandbox.path("moved.yaml")).unwrap();
    std::fs::remove_dir_all(sandbox.path("old")).unwrap();
    let diff = json(&sandbox, "diff HEAD");
    let added = json!(["single (band low, conc 2)", "single (band high, conc 1024)", "c.yaml:zip_override_memory[2]"]);
    assert_eq!(each(&diff["added"], "/label"), added);
    assert_eq!(each(&diff["removed"], "/label"), json!(["single (band low, conc 1)", "old/b.yaml"]));
    assert_eq!(changes(&diff), [r#": file "a.yaml" "moved.yaml""#]);
    for path in ["old", "old/b.yaml"] {
        sandbox.run(&["diff", "HEAD", path]).exits(0).says("since HEAD: 1 job removed");
    }
}

#[test]
fn an_item_put_into_a_zip_list_is_one_added_job() {
    let Some(sandbox) = committed(&[("c.yaml", &overrides())]) else { return };
    sandbox.write("c.yaml", overrides().replace("[0.7, 0.8]", "[0.6, 0.7, 0.8]"));
    let diff = json(&sandbox, "diff HEAD");
    assert_eq!(each(&diff["added"], "/variant"), json!(["zip_override_memory[0]"]));
    let changes = changes(&diff).concat();
    assert!(changes.contains(r#"name "demo_memory_0" "demo_memory_1""#) && !changes.contains("flags"), "{changes}");
}

#[test]
fn each_side_has_its_own_imports_and_configuration() {
    let (shared, recipes) = SOURCE.split_at(SOURCE.find("recipe split").unwrap());
    let main = format!("import \"../shared.recipe\"\n{recipes}");
    let files = [("shared.recipe", shared), ("sub/main.recipe", &main), ("recipec.toml", "srt-slurm = \"1\"\n")];
    let Some(sandbox) = committed(&files) else { return };
    sandbox.write("shared.recipe", shared.replace("hello", "bye"));
    let run = Run::of(sandbox.command(RECIPEC).current_dir(sandbox.path("sub")).args(["diff", "HEAD"]));
    run.exits(0).says("../shared.recipe:12").says("7 jobs changed");
    sandbox.write("shared.recipe", shared);
    sandbox.write("recipec.toml", "srt-slurm = \"2\"\n");
    assert!(changes(&json(&sandbox, "diff HEAD sub")).concat().contains("srt-version 1 2"));
}

#[test]
fn text_stays_text_in_markdown() {
    let Some(sandbox) = committed(&[("demo.recipe", SOURCE)]) else { return };
    sandbox.write("demo.recipe", SOURCE.replace("hello", r"```<b>@all\n# x"));
    let markdown = sandbox.run(&words("diff HEAD --format markdown")).exits(0).stdout;
    let expected = r#"## Deployments

Since `HEAD`: 7 jobs changed.

### `demo.recipe:12`

````diff
- env.GREETING = "hello"
+ env.GREETING = "```<b>@all\n# x"
````

- `env.GREETING`: `"hello"` → ```` "```<b>@all\n# x" ````

<details><summary>In 7 jobs</summary>

- `split`
"#;
    assert!(markdown.starts_with(expected), "{markdown}");
}

#[test]
fn says_when_a_side_does_not_compile() {
    let broken = SOURCE.replace("topology = 2p3d", "topology = = 2p3d");
    let Some(sandbox) = committed(&[("demo.recipe", &broken), ("a.yaml", &PLAIN.replace("size: 8", "size: 16"))])
    else {
        return;
    };
    sandbox.write("demo.recipe", SOURCE);
    sandbox.write("a.yaml", PLAIN);
    let run = sandbox.run(&["diff", "HEAD"]).exits(1).says("HEAD does not compile").says("error[syntax]");
    run.says("since HEAD: 1 job changed, 2 not compared, 5 unchanged; errors may hide more");
    // A job that a rule refused is whole, and repairing it is an ordinary change.
    assert_eq!(changes(&json(&sandbox, "diff HEAD a.yaml")), ["7: flags.tp-size 16 8"]);

    sandbox.write("a.yaml", format!("{PLAIN}  - ["));
    sandbox.run(&words("diff HEAD a.yaml")).exits(1).says("yaml-syntax").says("1 job not compared");
}

#[test]
fn refuses_a_wrong_call() {
    let Some(sandbox) = committed(&[("demo.recipe", SOURCE)]) else { return };
    sandbox.run(&["diff", "nowhere"]).exits(2).says("git knows no revision `nowhere`");
    sandbox.run(&["diff", "demo.recipe"]).exits(2).says("the revision comes first");
    sandbox.run(&["diff", "HEAD", "nothing"]).exits(2).says("nothing is neither in the work tree nor in HEAD");
    let without_git = Run::of(sandbox.command(RECIPEC).env("PATH", sandbox.path("none")).args(["diff", "HEAD"]));
    without_git.exits(2).says("this needs git");
}

#[test]
fn a_change_tells_how_it_moves_the_estimate_of_memory() {
    let source = include_str!("../../src/cli/init/first.recipe");
    let Some(sandbox) = committed(&[("a.recipe", source)]) else { return };
    sandbox.write("a.recipe", source.replace("memory = 0.82", "memory = 0.85"));
    sandbox.run(&["diff", "HEAD"]).exits(0).says("estimated memory of a worker:\n  agg: KV cache ");
    sandbox.run(&["diff", "HEAD", "--format", "markdown"]).exits(0).says("requests that fit ");
    let diff: Value = serde_json::from_str(&sandbox.run(&["diff", "HEAD", "--format", "json"]).stdout).unwrap();
    assert_eq!(diff["memory"].as_array().unwrap().len(), 4);
    assert!(diff["memory"][0]["old"]["requests"].as_i64() < diff["memory"][0]["new"]["requests"].as_i64());

    sandbox.write("a.recipe", source.replace("batch = 32", "batch = 64"));
    assert!(!sandbox.run(&["diff", "HEAD"]).exits(0).says("32 → 64").stdout.contains("estimated"));
}
