//! Puts one fault at a time into the recipes and masters of three real trees, and counts those that are reported.

mod kinds;

use std::collections::BTreeSet;

use kinds::{Change, KINDS, Kind};

use crate::support::{Sandbox, corpus};

/// Decides at which of its possible lines each fault goes.
const SEED: u64 = 1;
const SITES_IN_A_TREE: usize = 2;

/// Each finding as its rule, and its file with its message. Lines are left out, since a fault may move them.
fn findings(tree: &Sandbox) -> BTreeSet<(String, String)> {
    let identity = |finding: &serde_json::Value| {
        let text = format!("{} {} {}", finding["severity"], finding["file"], finding["message"]);
        (finding["rule"].as_str().unwrap().to_owned(), text)
    };
    tree.findings(&[]).iter().map(identity).collect()
}

/// The text with the fault at a line, if it can go there.
fn with_fault(kind: &Kind, text: &str, at: usize) -> Option<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let line = lines[at].clone();
    let (before, after) = line.split_once(kind.at)?;
    if before.ends_with(|c: char| c.is_alphanumeric() || "-_".contains(c)) {
        return None;
    }
    let (value, rest) = after.split_at(after.find([',', '}', ']']).unwrap_or(after.len()));
    let with_value = |value: &str| format!("{before}{}{value}{rest}", kind.at);
    let indent = " ".repeat(before.len());
    lines[at] = match kind.change {
        Change::Text(new) => format!("{before}{new}{after}"),
        Change::Value(new) if new != value.trim() => with_value(new),
        Change::Suffix(more) => with_value(&format!("{}{more}", value.trim_end())),
        Change::Double => with_value(&(2 * value.trim().parse::<i64>().ok()?).to_string()),
        Change::Delete if before.trim().is_empty() => String::new(),
        Change::Beside(new) if before.contains('{') => format!("{before}{new}, {}{after}", kind.at),
        Change::Beside(new) if !text.contains(&format!("\n{indent}{}:", new.split(':').next()?)) => {
            format!("{before}{new}\n{indent}{}{after}", kind.at)
        }
        _ => return None,
    };
    Some(lines.join("\n") + "\n")
}

#[test]
fn faults_in_the_trees_of_today_are_reported() {
    let Some(corpus) = corpus() else { return };
    let mut random = fastrand::Rng::with_seed(SEED);
    let (mut planted, mut missed, mut used) = (0, Vec::new(), BTreeSet::new());
    for name in ["tree-1", "tree-2", "tree-3"] {
        let tree = Sandbox::new();
        tree.copy(&corpus.beside(&format!("data/current/{name}")), ".");
        let (healthy, files) = (findings(&tree), tree.files("."));
        for kind in KINDS {
            let mut sites = Vec::new();
            for file in files.iter().filter(|file| kind.files.iter().all(|part| file.contains(part))) {
                let text = tree.read(file);
                for (at, _) in text.lines().enumerate().filter(|(_, line)| line.contains(kind.at)) {
                    sites.extend(with_fault(kind, &text, at).map(|faulty| (file, at + 1, faulty)));
                }
            }
            random.shuffle(&mut sites);
            for (file, line, faulty) in sites.into_iter().take(SITES_IN_A_TREE) {
                let original = tree.read(file);
                tree.write(file, faulty);
                if !findings(&tree).difference(&healthy).any(|(rule, _)| kind.rules.contains(&rule.as_str())) {
                    missed.push(format!("{}: {name}/{file}:{line}", kind.name));
                }
                tree.write(file, original);
                planted += 1;
                used.insert(kind.name);
            }
        }
    }
    println!(
        "{} of {planted} faults of {} kinds are reported; missed: {missed:#?}",
        planted - missed.len(),
        used.len()
    );
    let unused: Vec<&str> = KINDS.iter().map(|kind| kind.name).filter(|name| !used.contains(name)).collect();
    assert!(unused.is_empty(), "no place for {unused:?}");
    assert!(missed.len() * 20 <= planted, "fewer than 95% are reported");
}
