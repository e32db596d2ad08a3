//! What each release wrote and offered still works.
//!
//! A release has a folder in `tests/releases`. Its `interface.txt` lists the commands, flags, rules, JSON fields and exit
//! statuses. Each folder beside that is a project, with the `build` folder that the release's own binary wrote. Nothing
//! there is ever rewritten.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::agreement::DSR1;
use crate::inferencex_check::tree::{self, commit};
use crate::support::{Run, Sandbox, available, corpus, repository};

fn folders_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            names.push(entry.file_name().into_string().unwrap());
        }
    }
    assert!(!names.is_empty(), "{} holds no folder", folder.display());
    names.sort();
    names
}

fn releases() -> Vec<String> {
    folders_in(Path::new(&repository("tests/releases")))
}

/// A copy of each project of each release.
fn projects() -> Vec<Sandbox> {
    let mut projects = Vec::new();
    for release in releases() {
        let folder = repository(&format!("tests/releases/{release}"));
        for name in folders_in(Path::new(&folder)) {
            projects.push(copy_of(&format!("{folder}/{name}")));
        }
    }
    projects
}

fn copy_of(folder: &str) -> Sandbox {
    let project = Sandbox::new();
    project.copy(folder, ".");
    // A copy has only the bytes of each file, and `build` makes its scripts executable.
    for file in project.files("") {
        fs::set_permissions(project.path(&file), fs::metadata(format!("{folder}/{file}")).unwrap().permissions())
            .unwrap();
    }
    project
}

fn contents(project: &Sandbox) -> BTreeMap<String, String> {
    project.files("").into_iter().map(|file| (file.clone(), project.read(&file))).collect()
}

/// Leaves out what InferenceX fragments once had wrong: Tachometer ran on one node, the acceptance was pinned, and the
/// parts of `identity` that the launcher fills in were missing. A dotted vLLM key that srtctl mangles is now JSON.
fn without_corrections(mut files: BTreeMap<String, String>) -> BTreeMap<String, String> {
    const SWITCH: &str = "  observability:\n    enabled: false\n    tachometer:\n      enabled: false\n";
    let is_corrected = |line: &str| {
        ["identity:", "  model: {}", "  container: {}"].contains(&line) || line.contains("SGLANG_SIMULATE_ACC")
    };
    for (file, text) in &mut files {
        *text = text.replace(
            r#"attention_config.use_fp4_indexer_cache: "True""#,
            r#"attention-config: '{"use_fp4_indexer_cache":"True"}'"#,
        );
        if file.starts_with("build/inferencex/benchmarks/") && text.contains("schema: 2\n") {
            let rest = text.replace(SWITCH, "");
            let lines = rest.lines().filter(|line| !is_corrected(line));
            *text = lines.flat_map(|line| [line.split("\"rejection_sample_method").next().unwrap(), "\n"]).collect();
        }
    }
    files
}

#[track_caller]
fn assert_is_up_to_date(project: &Sandbox) {
    let before = contents(project);
    let check = project.run(&["build", "--check"]);
    project.run(&["build"]).exits(0);
    let after = contents(project);
    check.exits(i32::from(after != before));
    assert!(without_corrections(after) == without_corrections(before), "`build` changed the project");
}

#[test]
fn a_released_project_is_up_to_date() {
    for project in projects() {
        project.run(&["check"]).exits(0);
        assert_is_up_to_date(&project);
    }
}

#[test]
fn a_released_project_builds_the_same_files_from_nothing() {
    for project in projects() {
        let released = contents(&project);
        fs::remove_dir_all(project.path("build")).unwrap();
        project.run(&["build"]).exits(0);
        assert_eq!(project.files("").iter().collect::<BTreeSet<_>>(), released.keys().collect());
        let built = without_corrections(contents(&project));
        for (file, text) in &without_corrections(released) {
            assert_eq!(built[file], *text, "{file}");
        }
    }
}

/// Each project has a `retired.recipe`, which nothing imports and which gives no master entry.
#[test]
fn a_released_manifest_still_tells_which_outputs_to_remove() {
    for project in projects() {
        let manifest: Value = serde_json::from_str(&project.read("build/.recipec-outputs")).unwrap();
        let stale = manifest["outputs"]["../retired.recipe"].as_array().unwrap();
        assert!(!stale.is_empty());
        project.write("build/srt-slurm/by-hand.yaml", "name: by-hand\n");
        let mut kept = project.files("build");
        kept.retain(|file| !stale.iter().any(|output| output == file));

        fs::remove_file(project.path("retired.recipe")).unwrap();
        project.run(&["build", "--check"]).exits(1).says("stale-output");
        project.run(&["build"]).exits(0);
        assert_eq!(project.files("build"), kept);
        project.run(&["build", "--check"]).exits(0);
    }
}

/// The archives beside the corpus hold larger projects, and `imported`: the source that `import` made of the corpus.
#[test]
fn the_projects_that_a_release_made_of_real_recipes_give_the_same_jobs() {
    let Some(corpus) = corpus() else { return };
    for release in releases() {
        let archive = Sandbox::new();
        Run::of(archive.command("tar").args(["-xzf", &corpus.beside(&format!("released/{release}.tar.gz"))])).exits(0);
        for name in folders_in(&archive.path("")) {
            if name != "imported" {
                assert_is_up_to_date(&copy_of(&archive.absolute(&name)));
            }
        }
        archive.run(&["build", "imported", "-o", "out"]).exits(0);
        let (theirs, ours) = (corpus.path("srt-slurm/recipes"), archive.absolute("out/srt-slurm"));
        corpus.judge("same_recipes.py", &[&theirs, &ours]).exits(0);
    }
}

/// Asserts that each line of these kinds, in each release's `interface.txt`, is one of `current`.
#[track_caller]
fn assert_still_offered(kinds: &[&str], current: &BTreeSet<String>) {
    for release in releases() {
        let interface = fs::read_to_string(repository(&format!("tests/releases/{release}/interface.txt"))).unwrap();
        for kind in kinds {
            let mut lines: Vec<&str> = interface.lines().filter(|line| line.starts_with(&format!("{kind} "))).collect();
            assert!(!lines.is_empty(), "release {release} lists no {kind}");
            lines.retain(|line| !current.contains(*line));
            assert!(lines.is_empty(), "release {release} had {lines:#?}");
        }
    }
}

/// The lines under a heading of `--help`, up to the next heading.
fn help_section<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let below = help.lines().skip_while(move |line| *line != heading).skip(1);
    below.take_while(|line| line.is_empty() || line.starts_with(' '))
}

#[test]
fn every_released_command_and_flag_is_there() {
    let (sandbox, mut current) = (Sandbox::new(), BTreeSet::new());
    let help = sandbox.run(&["--help"]).exits(0).stdout;
    for command in help_section(&help, "Commands:").filter_map(|line| line.split_whitespace().next()) {
        current.insert(format!("command {command}"));
        for line in sandbox.run(&["help", command]).exits(0).stdout.lines() {
            // An option's line starts with its spellings, as in `-o, --output <DIR>`.
            for flag in line.split_whitespace().take_while(|word| word.starts_with('-')) {
                current.insert(format!("flag {command} {}", flag.trim_end_matches(',')));
            }
        }
    }
    assert_still_offered(&["command", "flag"], &current);
}

#[test]
fn every_released_rule_is_there() {
    let rules = Sandbox::new().run(&["explain"]).exits(0).stdout;
    let names = rules.lines().filter_map(|line| line.split(' ').next());
    assert_still_offered(&["rule"], &names.map(|name| format!("rule {name}")).collect());
}

/// Adds a line such as `json list.rows[].line: number` for each value below `path`.
fn add_fields(lines: &mut BTreeSet<String>, path: &str, value: &Value) {
    let kind = match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                add_fields(lines, &format!("{path}.{key}"), field);
            }
            return;
        }
        Value::Array(items) => {
            for item in items {
                add_fields(lines, &format!("{path}[]"), item);
            }
            return;
        }
        Value::Null => return,
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "str",
    };
    lines.insert(format!("json {path}: {kind}"));
}

/// It has two roles, speculation, a skipped point and a gap, so that no field of the JSON stays empty.
const SPLIT: &str = r#"recipe split : base {
  topology = 1p1d; conc = [2, 4, 64]; speculative = mtp(2)
  batch = 64
  skip conc == 4, "it hangs"
}
"#;

/// A job with an error that has a path, a help line and related places.
const FAULTY_JOB: &str = "name: demo
model: {path: my-model, container: \"lmsysorg/sglang:v0.5.17\", precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}
backend: {sglang_config: {aggregated: {tp-size: 8, dp-size: 8}}}
";

#[test]
fn every_released_json_field_and_exit_status_is_there() {
    if !available("git", &["--version"]) {
        return;
    }
    let source = Sandbox::with(&[("a.recipe", &format!("{DSR1}{SPLIT}"))]);
    source.run(&["build"]).exits(0);
    commit(&source);
    tree::replace(&source, "a.recipe", "batch = 64", "batch = 128");
    let job = Sandbox::with(&[("job.yaml", FAULTY_JOB)]);
    // Only a file with several jobs names them in a finding.
    let tree = tree::tree();
    let base: String = FAULTY_JOB.lines().map(|line| format!("  {line}\n")).collect();
    let overrides = format!("base:\n{base}override_a: {{name: a}}\noverride_b: {{name: b}}\n");
    tree.write("benchmarks/multi_node/srt-slurm-recipes/overrides.yaml", overrides);

    // Each call has the name that `interface.txt` gives it.
    let calls: [(&str, &Sandbox, &[&str]); _] = [
        ("check", &job, &["check", "--format", "json"]),
        ("sarif", &job, &["check", "--format", "sarif"]),
        ("missing", &job, &["check", "missing.yaml"]),
        ("tree", &tree, &["check", "--format", "json"]),
        ("list", &source, &["list", "--format", "json"]),
        ("show", &source, &["show", "--format", "json"]),
        ("explain", &source, &["explain", "decode.batch", "--format", "json"]),
        ("diff", &source, &["diff", "HEAD", "--format", "json"]),
        ("stale", &source, &["build", "--check"]),
        ("schema", &source, &["schema", "config"]),
    ];
    let mut current = BTreeSet::new();
    for (name, sandbox, args) in calls {
        let run = sandbox.run(args);
        current.insert(format!("status {name} {}", run.code.unwrap()));
        if let Ok(json) = serde_json::from_str(&run.stdout) {
            add_fields(&mut current, name, &json);
        }
    }
    assert_still_offered(&["status", "json"], &current);
}
