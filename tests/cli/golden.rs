//! Whole outputs and whole reports, compared with the files in `tests/golden`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;
use similar::TextDiff;

use crate::bad_examples::bad_examples;
use crate::support::{Sandbox, available, files_below, repository};

/// Enough of one file's difference to see what changed, while a change to every file stays readable.
const MOST_LINES_SHOWN: usize = 60;

/// Asserts that a folder below `tests/golden` holds exactly these files. `RECIPEC_UPDATE` makes it so.
#[track_caller]
fn assert_golden(folder: &str, actual: &BTreeMap<String, String>) {
    let folder = format!("tests/golden/{folder}");
    let root = repository(&folder);
    let root = Path::new(&root);
    if env::var_os("RECIPEC_UPDATE").is_some() {
        if root.exists() {
            fs::remove_dir_all(root).unwrap();
        }
        for (name, text) in actual {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
    }

    let mut wrong = String::new();
    for name in files_below(root) {
        if !actual.contains_key(&name) {
            wrong += &format!("{folder}/{name} is there, but nothing gives it\n");
        }
    }
    for (name, text) in actual {
        match fs::read_to_string(root.join(name)) {
            Ok(golden) if golden == *text => {}
            Ok(golden) => wrong += &format!("{folder}/{name} differs:\n{}", difference(&golden, text)),
            Err(error) => wrong += &format!("{folder}/{name} cannot be read: {error}\n"),
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}\nIf that is meant, run `RECIPEC_UPDATE=1 cargo test golden`");
}

/// A unified diff in which each hunk names the heading that it stands under.
fn difference(golden: &str, actual: &str) -> String {
    let diff = TextDiff::from_lines(golden, actual);
    let mut text = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        let above = golden.lines().take(hunk.ops()[0].old_range().end.max(1));
        let heading = above.filter(|line| line.starts_with("==> ")).last().unwrap_or_default();
        text += &format!("under {heading}\n{hunk}");
    }
    let lines: Vec<&str> = text.lines().collect();
    if lines.len() <= MOST_LINES_SHOWN {
        return text;
    }
    format!("{}\nand {} more lines\n", lines[..MOST_LINES_SHOWN].join("\n"), lines.len() - MOST_LINES_SHOWN)
}

fn section(heading: &str, text: &str) -> String {
    format!("==> {heading} <==\n{text}\n")
}

/// Builds a folder of this repository. Each source's outputs make one golden file, and the rest make `_shared.txt`.
#[track_caller]
fn assert_builds_golden(folder: &str, schema: &str) {
    let sandbox = Sandbox::new();
    // The sources are copied because the manifest holds the way from the outputs to them.
    sandbox.copy(&repository(folder), folder);
    sandbox.run(&["build", folder, "--srt-slurm", schema]).exits(0);

    let manifest: Value = serde_json::from_str(&sandbox.read("build/.recipec-outputs")).unwrap();
    let mut golden_file_of = BTreeMap::new();
    for (source, outputs) in manifest["outputs"].as_object().unwrap() {
        let Some(stem) = source.strip_prefix(&format!("../{folder}/")).and_then(|name| name.strip_suffix(".recipe"))
        else {
            continue;
        };
        for output in outputs.as_array().unwrap() {
            golden_file_of.insert(output.as_str().unwrap(), stem);
        }
    }

    let mut actual = BTreeMap::<String, String>::new();
    for output in sandbox.files("build") {
        // A master holds the entries of several sources, although the manifest can name only one.
        let is_master = output.starts_with("inferencex/configs/") && output.ends_with("-master.yaml");
        let stem = match golden_file_of.get(output.as_str()) {
            Some(stem) if !is_master => stem,
            _ => "_shared",
        };
        *actual.entry(format!("{stem}.txt")).or_default() +=
            &section(&output, &sandbox.read(&format!("build/{output}")));
    }
    assert_golden(&format!("{folder}/schema-{schema}"), &actual);
}

#[test]
fn recipes_in_schema_1() {
    assert_builds_golden("recipes", "1");
}

#[test]
fn recipes_in_schema_2() {
    assert_builds_golden("recipes", "2");
}

#[test]
fn examples_in_schema_1() {
    assert_builds_golden("examples", "1");
}

#[test]
fn examples_in_schema_2() {
    assert_builds_golden("examples", "2");
}

#[test]
fn the_report_on_each_bad_example() {
    if !available("git", &["--version"]) {
        return;
    }
    let mut reports = String::new();
    for example in bad_examples() {
        let rule = &example.rule;
        for (name, text) in &example.files {
            reports += &section(&format!("{rule}: {name}"), text);
        }
        let mut arguments = vec!["check", example.path()];
        if example.needs_base() {
            arguments.extend(["--base", "HEAD"]);
        }
        let run = example.sandbox().run(&arguments);
        let heading = format!("{rule}: `recipec {}` exits with {}", arguments.join(" "), run.code.unwrap());
        // Most examples have a made-up model, which has no part in their finding.
        let said = run.stdout + &run.stderr;
        let said = said.split_once("; some rules did not run").map_or(said.clone(), |(start, _)| format!("{start}\n"));
        reports += &section(&heading, &said);
    }
    assert_golden("rules", &BTreeMap::from([("reports.txt".into(), reports)]));
}
