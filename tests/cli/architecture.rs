//! The invariants of `docs/architecture.md`, checked on the text of the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::{files_below, repository};

struct SourceFile {
    path: String,
    /// The folder below `src`.
    module: String,
    /// Without comments and unit tests.
    code: String,
}

fn source_files() -> Vec<SourceFile> {
    let mut files = Vec::new();
    for path in files_below(Path::new(&repository("src"))) {
        if !path.ends_with(".rs") || path.ends_with("/tests.rs") || ["lib.rs", "main.rs"].contains(&path.as_str()) {
            continue;
        }
        let text = fs::read_to_string(repository(&format!("src/{path}"))).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        files.push(SourceFile { module: first_word(&path).into(), path, code: lines.join("\n") });
    }
    files
}

#[test]
fn a_module_uses_only_those_before_it() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.split_once("## Modules").unwrap().1.split("\n## ").next().unwrap();
    let first_cells = table.lines().filter_map(|row| row.strip_prefix("| `")?.split("` |").next());
    let order: Vec<&str> = first_cells.flat_map(|cell| cell.split("`, `")).collect();
    let rank = |name: &str| {
        order.iter().position(|module| *module == name).unwrap_or_else(|| panic!("the table lacks `{name}`"))
    };

    let mut upward = Vec::new();
    for file in source_files() {
        let later = modules_used(&file.code).filter(|used| rank(used) > rank(&file.module));
        upward.extend(later.map(|used| format!("src/{} uses `{used}`", file.path)));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// A method that a later module adds to a type could be called from an earlier one with no `use` to show it.
#[test]
fn a_type_has_its_methods_in_its_own_module() {
    let files = source_files();
    let mut homes: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for file in &files {
        for rest in ["struct ", "enum "].iter().flat_map(|keyword| file.code.split(keyword).skip(1)) {
            homes.entry(first_word(rest)).or_default().insert(&file.module);
        }
    }
    let mut blocks = 0;
    for file in &files {
        for line in file.code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for ")) {
            let after_parameters = if line.starts_with("impl<") { line.split_once("> ") } else { line.split_once(' ') };
            let name = first_word(after_parameters.unwrap().1);
            assert!(homes[name].contains(file.module.as_str()), "src/{} has `{line}`", file.path);
            blocks += 1;
        }
    }
    assert!(blocks > 100, "only {blocks} blocks were found");
}

#[test]
fn each_of_these_is_used_only_where_it_belongs() {
    const OUTSIDE: &[&str] = &["disk", "lsp", "cli"];
    let confined: [(&str, &[&str]); 10] = [
        ("fs::", OUTSIDE),
        ("std::process", OUTSIDE),
        (".exists()", OUTSIDE),
        ("stdout()", &["lsp", "cli"]),
        ("stderr()", &["lsp", "cli"]),
        ("pest::", &["syntax"]),
        ("granit_parser", &["yaml"]),
        ("miette", &["report"]),
        ("resolve::resolve(", &["project"]),
        ("matrix::expand(", &["project"]),
    ];
    let files = source_files();
    for (text, modules) in confined {
        let users: Vec<&SourceFile> = files.iter().filter(|file| file.code.contains(text)).collect();
        assert!(!users.is_empty(), "nothing uses `{text}`");
        for file in users {
            assert!(modules.contains(&file.module.as_str()), "src/{} uses `{text}`", file.path);
        }
    }
}

#[test]
fn no_code_branches_on_the_text_of_a_message() {
    for file in source_files() {
        for test in ["message ==", "message.contains(", "message.starts_with(", "message.ends_with("] {
            assert!(!file.code.contains(test), "src/{} has `{test}`", file.path);
        }
    }
}

/// The `a` of each `crate::a`, and the `a` and `b` of each `crate::{a, b}`.
fn modules_used(text: &str) -> impl Iterator<Item = &str> {
    let paths = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| first_word(path.trim_start())).filter(|name| !name.is_empty())
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}
