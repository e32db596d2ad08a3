//! The order of the modules, as the table in `docs/architecture.md` gives it.

use std::fs;
use std::path::Path;

use crate::support::{files_below, repository};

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
    for file in files_below(Path::new(&repository("src"))) {
        let Some(path) = file.strip_suffix(".rs").filter(|path| !["lib", "main"].contains(path)) else { continue };
        let own = rank(first_word(path));
        let text = fs::read_to_string(repository(&format!("src/{file}"))).unwrap();
        let later = modules_used(&text).filter(|used| rank(used) > own);
        upward.extend(later.map(|used| format!("src/{file} uses `{used}`")));
    }
    assert!(upward.is_empty(), "{upward:#?}");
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
