//! One fault at a time is put into healthy real recipes, and `check` must report it at that line.

mod kinds;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Sandbox, corpus, files_below};

const SEED: u64 = 20_261_225;
/// The recipes of each engine that each kind of fault is put into.
const SAMPLES: usize = 6;
const ENGINES: [&str; 3] = ["sglang", "vllm", "trtllm"];
const FOLDERS: [&str; 2] = ["srt-slurm/recipes", "inferencex/benchmarks/multi_node/srt-slurm-recipes"];

struct Recipe {
    path: String,
    engine: &'static str,
    text: String,
    lines: Vec<Line>,
}

/// A `key: value` line of a block mapping.
struct Line {
    /// From 1.
    number: usize,
    indent: usize,
    /// The keys above it, outermost first.
    parents: Vec<String>,
    key: String,
    value: String,
}

impl Recipe {
    /// Only plain files without anchors, where a line belongs to one job and one role.
    fn read(path: String, text: String) -> Option<Self> {
        let engine = ENGINES.into_iter().find(|engine| text.contains(&format!("  {engine}_config:")))?;
        let mut open: Vec<(usize, String)> = Vec::new();
        let mut lines = Vec::new();
        for (at, line) in text.lines().enumerate() {
            let content = line.split(" #").next().unwrap().trim();
            let Some((key, value)) = content.split_once(':').filter(|_| !content.starts_with(['#', '-'])) else {
                continue;
            };
            let indent = line.len() - line.trim_start().len();
            open.retain(|(outer, _)| *outer < indent);
            let parents = open.iter().map(|(_, key)| key.clone()).collect();
            open.push((indent, key.into()));
            lines.push(Line { number: at + 1, indent, parents, key: key.into(), value: value.trim().into() });
        }
        let is_plain = lines.iter().all(|line| line.key != "base" && !line.value.starts_with(['&', '*', '|', '>']));
        is_plain.then_some(Self { path, engine, text, lines })
    }

    fn states(&self, key: &str, value: &str) -> bool {
        self.lines.iter().any(|line| line.key == key && line.text() == value)
    }

    fn with_line(&self, line: &Line, new: &str) -> String {
        let mut lines: Vec<String> = self.text.lines().map(str::to_owned).collect();
        let indented: Vec<String> = new.lines().map(|new| format!("{}{new}", " ".repeat(line.indent))).collect();
        lines[line.number - 1] = indented.join("\n");
        lines.join("\n") + "\n"
    }
}

impl Line {
    fn text(&self) -> &str {
        self.value.trim_matches(['"', '\''])
    }

    fn is_below(&self, key: &str) -> bool {
        self.parents.iter().any(|parent| parent == key)
    }
}

struct Mutant {
    kind: &'static str,
    engine: &'static str,
    path: String,
    /// The lines that took the place of the changed one.
    lines: std::ops::Range<u64>,
}

#[test]
fn a_single_fault_in_a_healthy_recipe_is_reported_at_its_line() {
    let Some(corpus) = corpus() else { return };
    let sandbox = Sandbox::new();
    let mut recipes = Vec::new();
    for folder in FOLDERS.map(|folder| corpus.path(folder)) {
        let findings = sandbox.findings(&[&folder]);
        let faulty: BTreeSet<&str> = findings.iter().map(|finding| finding["file"].as_str().unwrap()).collect();
        let paths = files_below(Path::new(&folder)).into_iter().filter(|path| path.ends_with(".yaml"));
        for path in paths.filter(|path| !faulty.contains(format!("{folder}/{path}").as_str())) {
            let text = fs::read_to_string(format!("{folder}/{path}")).unwrap();
            recipes.extend(Recipe::read(path, text));
        }
    }

    let mut random = fastrand::Rng::with_seed(SEED);
    let mut mutants = Vec::new();
    for (kind, mutate) in kinds::ALL {
        for engine in ENGINES {
            random.shuffle(&mut recipes);
            let changes = recipes.iter().filter(|recipe| recipe.engine == engine).filter_map(|recipe| {
                let possible: Vec<_> =
                    recipe.lines.iter().filter_map(|line| Some((line, mutate(line, recipe)?))).collect();
                random.choice(possible).map(|(line, new)| (recipe, line, new))
            });
            for (recipe, line, new) in changes.take(SAMPLES) {
                let path = format!("m/{:04}/{}", mutants.len(), recipe.path);
                sandbox.write(&path, recipe.with_line(line, &new));
                let lines = line.number as u64..(line.number + new.lines().count()) as u64;
                mutants.push(Mutant { kind, engine, path, lines });
            }
        }
    }

    let findings = sandbox.findings(&["m"]);
    let mut by_file: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    findings.iter().for_each(|finding| by_file.entry(finding["file"].as_str().unwrap()).or_default().push(finding));
    let (mut rules, mut misses) = (BTreeSet::new(), Vec::new());
    for Mutant { kind, engine, path, lines } in &mutants {
        let is_at_change = |finding: &&&Value| {
            let mut places = [**finding].into_iter().chain(finding["related"].as_array().into_iter().flatten());
            places.any(|place| lines.contains(&place["line"].as_u64().unwrap()))
        };
        let reported: Vec<&&Value> = by_file.get(path.as_str()).into_iter().flatten().filter(is_at_change).collect();
        rules.extend(reported.iter().map(|finding| finding["rule"].as_str().unwrap()));
        if reported.is_empty() {
            let changed = sandbox.read(path).lines().nth(lines.start as usize - 1).unwrap().trim().to_owned();
            misses.push(format!("{kind} on {engine}: {path}:{}: {changed}", lines.start));
        }
    }

    let unused: Vec<&str> =
        kinds::ALL.iter().map(|kind| kind.0).filter(|kind| mutants.iter().all(|it| it.kind != *kind)).collect();
    assert!(unused.is_empty(), "no recipe could take {unused:?}");
    for engine in ENGINES {
        let kinds: BTreeSet<&str> = mutants.iter().filter(|it| it.engine == engine).map(|it| it.kind).collect();
        assert!(kinds.len() >= 20, "only {} kinds of fault were tried on {engine}", kinds.len());
    }
    let summary = format!(
        "{} of {} faults of {} kinds were reported, by {} rules\n{}",
        mutants.len() - misses.len(),
        mutants.len(),
        kinds::ALL.len(),
        rules.len(),
        misses.join("\n")
    );
    println!("{summary}");
    assert!(misses.len() * 50 <= mutants.len() && rules.len() >= 20, "{summary}");
}
