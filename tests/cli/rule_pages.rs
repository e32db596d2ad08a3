//! Every rule has a page, its examples do what the page says, and `docs/rules.md` holds all the pages.

use std::fs;

use crate::support::{self, Sandbox};

const MANUAL: &str = "docs/rules.md";

fn manual() -> String {
    Sandbox::new().run(&["check", "--show-rules"]).exits(0).stdout
}

/// The files under a heading, as name and content.
pub(crate) fn files<'a>(page: &'a str, heading: &str) -> Vec<(&'a str, &'a str)> {
    let file = |rest: &'a str| {
        let (name, rest) = rest.split_once("`:\n\n```").unwrap();
        let content = rest.split_once('\n').unwrap().1;
        (name, &content[..=content.find("\n```\n").unwrap()])
    };
    page.split(&format!("\n{heading}, `")).skip(1).map(file).collect()
}

#[test]
fn each_bad_example_has_its_fault_and_each_good_one_is_clean() {
    let (manual, mut wrong) = (manual(), String::new());
    for page in manual.split("\n## ").skip(1) {
        let (rule, bad, good) = (page.lines().next().unwrap(), files(page, "Bad"), files(page, "Good"));
        // No page can show bytes that are not text, and only `build --check` finds a stale output.
        if matches!(rule, "encoding" | "stale-output") {
            continue;
        }
        assert!(!bad.is_empty() && !good.is_empty(), "the page of {rule} lacks an example");
        // These compare with a git revision, and the tests of InferenceX trees run them.
        if bad.iter().any(|(name, _)| name.starts_with("HEAD:")) {
            continue;
        }
        let sandbox = Sandbox::with(&bad);
        let arguments: &[&str] = match bad.as_slice() {
            [(only, _)] if only.ends_with(".yaml") && !only.contains('/') => &["check", only],
            _ => &["check"],
        };
        let run = sandbox.run(arguments);
        if !run.stderr.contains(&format!("[{rule}]: ")) {
            wrong += &format!("--- the bad example of {rule} gives\n{}", run.stderr);
        }
        good.iter().for_each(|(name, content)| sandbox.write(name, content));
        let run = sandbox.run(arguments);
        if run.code != Some(0) || run.stderr.contains(&format!("[{rule}]: ")) {
            wrong += &format!("--- the good example of {rule} gives\n{}", run.stderr);
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn no_two_rules_share_a_name() {
    let manual = manual();
    let names: Vec<&str> = manual.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert!(names.len() > 50 && names.is_sorted_by(|a, b| a < b), "{names:?}");
}

#[test]
fn the_manual_is_current() {
    let (path, manual) = (support::repository(MANUAL), manual());
    if std::env::var_os("RECIPEC_UPDATE").is_some() {
        fs::write(&path, &manual).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == manual,
        "{MANUAL} is stale: run `RECIPEC_UPDATE=1 cargo test rule_pages`"
    );
}
