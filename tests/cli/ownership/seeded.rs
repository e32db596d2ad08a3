//! Random trees of source, outputs, hand-written files, ignored files and records, under every command that writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::{NEW, OLD, job};
use crate::inferencex_check::tree::{CHANGELOG, MASTER, commit, tree};
use crate::results::apply::sparse;
use crate::support::{BASE, Sandbox, available};

const SEEDS: u64 = 8;
const FOLDERS: [&str; 6] = ["", "recipes/", "recipes/h200/", "source/", "build/", "build/srt-slurm/"];

/// What a file is to the user. Any other file is one that a command has made.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Source,
    /// A recipe in YAML, which may be an edited copy of an output.
    HandWritten,
    /// A master or the changelog.
    OfTree,
    /// Ignored by git, a run's record, or no recipe at all.
    Untouchable,
}

/// Each command, with the kinds of the user's files that it may edit.
const COMMANDS: &[(&[&str], &[Kind])] = &[
    (&["build", "source"], &[]),
    (&["build", "source", "-o", "recipes"], &[]),
    (&["build", "source", "--srt-slurm", "1", "--into", "."], &[Kind::OfTree]),
    (&["check", "--fix"], &[Kind::Source, Kind::HandWritten, Kind::OfTree]),
    (&["fmt"], &[Kind::Source]),
    (&["bump", OLD, NEW], &[Kind::Source, Kind::HandWritten, Kind::OfTree]),
    (&["mtp", "recipes/first.yaml"], &[]),
    (&["mtp", "recipes/first.yaml", "-o", "build"], &[]),
    (&["mtp", "source/a.recipe"], &[Kind::Source]),
    (&["mtp", "--key", "multi"], &[Kind::OfTree]),
    (&["import", "recipes", "--keep-going", "-o", "imported"], &[]),
    (&["import", ".", "--key", "multi", "-o", "keys"], &[]),
    (&["changelog", "single"], &[Kind::OfTree]),
    (&["init", "project"], &[]),
    (&["plan", "deepseek-r1", "--hardware", "b200", "--engine", "sglang", "-w", "8k1k", "-o", "new.recipe"], &[]),
    (&["results", "rows.json", "--recipes", ".", "--apply", "add"], &[Kind::Source]),
    (&["results", "rows.json", "--plot", "recipes/curves.svg"], &[]),
    (&["compare", "rows.json", "rows.json", "--plot", "both.svg"], &[]),
];

struct Workplace {
    sandbox: Sandbox,
    kinds: BTreeMap<String, Kind>,
}

impl Workplace {
    fn new(random: &mut Rng, has_git: bool) -> Self {
        let sandbox = tree();
        let kind = |path: &str| if [MASTER, CHANGELOG].contains(&path) { Kind::OfTree } else { Kind::Untouchable };
        let kinds = sandbox.files("").into_iter().map(|path| (path.clone(), kind(&path))).collect();
        let mut place = Self { sandbox, kinds };
        place.add("source/a.recipe", &source(&["r0", "r1", "r2"]), Kind::Source);
        place.add("recipes/first.yaml", &job(), Kind::HandWritten);
        place.add(".gitignore", "*.local.yaml\nscratch/\n", Kind::Untouchable);
        place.add("rows.json", &serde_json::to_string(&sparse()).unwrap(), Kind::Untouchable);
        place.sandbox.run(&["build", "source"]).exits(0);
        let output = place.sandbox.read("build/srt-slurm/r0.yaml");

        // Each has the old image and a fault that `--fix` repairs, so only its kind protects it.
        let faulty = job().replace("4x8", "4,8");
        for at in 0..16 {
            let folder = FOLDERS[random.usize(..FOLDERS.len())];
            let mut add = |name: String, text: &str, kind| place.add(&format!("{folder}{name}"), text, kind);
            match random.u8(..8) {
                0 => add(format!("hand{at}.yaml"), &faulty, Kind::HandWritten),
                1 => add(format!("copy{at}.yaml"), &output, Kind::HandWritten),
                2 => add(format!("n{at}.local.yaml"), &faulty, Kind::Untouchable),
                3 => add(format!("scratch/n{at}.yaml"), &faulty, Kind::Untouchable),
                4 => add(format!("n{at}.lock.yaml"), &faulty, Kind::Untouchable),
                5 => add(format!("notes{at}.md"), OLD, Kind::Untouchable),
                _ => {
                    let run = format!("{}/{at}", if random.bool() { "outputs" } else { "runs" });
                    for name in ["config.yaml", "logs/config.yaml", "sbatch_script.sh"] {
                        add(format!("{run}/{name}"), &faulty, Kind::Untouchable);
                    }
                }
            }
        }
        // The user may have put a file where an output is, or where one will be.
        for path in ["build/srt-slurm/r1.yaml", "build/srt-slurm/r2.yaml", "recipes/srt-slurm/r0.yaml"] {
            if random.u8(..5) == 0 {
                place.add(path, &job(), Kind::HandWritten);
            }
        }
        place.add("source/a.recipe", &source(&["r0", "r1", "r3"]), Kind::Source);
        if has_git {
            commit(&place.sandbox);
        }
        place
    }

    fn add(&mut self, path: &str, text: &str, kind: Kind) {
        self.sandbox.write(path, text);
        self.kinds.insert(path.to_owned(), kind);
    }

    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let paths = self.sandbox.files("").into_iter().filter(|path| !path.starts_with(".git/"));
        paths.map(|path| (path.clone(), fs::read(self.sandbox.path(&path)).unwrap())).collect()
    }
}

/// Not formatted, so that `fmt` has work.
fn source(recipes: &[&str]) -> String {
    let recipe = |name: &&str| {
        let block = format!("inferencex {{ runner = \"h200\"; model-prefix = \"{name}\" }}");
        format!("recipe  {name} : base {{ workload = 8k1k; conc = 4; parallel = tp(8); {block} }}\n")
    };
    let measured = "recipe measured : base { workload = 1k1k; parallel = tp(8); conc = [1, 2, 4, 16, 32] }\n";
    BASE.to_owned() + measured + &recipes.iter().map(recipe).collect::<String>()
}

/// The outputs that a manifest lists and that have the header.
fn outputs(contents: &BTreeMap<String, Vec<u8>>) -> BTreeSet<String> {
    let mut outputs = BTreeSet::new();
    for (path, bytes) in contents.iter().filter(|(path, _)| path.ends_with(".recipec-outputs")) {
        let manifest: serde_json::Value = serde_json::from_slice(bytes).unwrap();
        for name in manifest["outputs"].as_object().unwrap().values().flat_map(|names| names.as_array().unwrap()) {
            outputs.insert(Path::new(path).with_file_name(name.as_str().unwrap()).display().to_string());
        }
    }
    let has_header = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("# Generated by recipec");
    outputs.retain(|path| contents.get(path).is_some_and(has_header));
    outputs
}

#[test]
fn every_command_that_writes_leaves_what_it_does_not_own() {
    let has_git = available("git", &["--version"]);
    let mut has_written = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let place = Workplace::new(&mut random, has_git && seed % 2 == 0);
        let mut commands = COMMANDS.to_vec();
        random.shuffle(&mut commands);
        for (args, edits) in commands {
            let before = place.contents();
            let run = place.sandbox.run(args);
            assert!(matches!(run.code, Some(0..=2)), "seed {seed}, {args:?}: {run:?}");
            let (after, outputs) = (place.contents(), outputs(&before));
            for (path, _) in before.iter().filter(|(path, bytes)| after.get(*path) != Some(bytes)) {
                let is_own = match place.kinds.get(path) {
                    _ if outputs.contains(path) || path.ends_with(".recipec-outputs") => args[0] == "build",
                    Some(kind) => edits.contains(kind) && after.contains_key(path),
                    // A generated master, or a twin or imported source that is now the user's.
                    None => !edits.is_empty() || (args[0] == "build" && path.ends_with("master.yaml")),
                };
                assert!(is_own, "seed {seed}: {args:?} changed {path}, which is {:?}", place.kinds.get(path));
            }
            has_written.extend((after != before).then_some(args));
        }
    }
    let idle: Vec<_> = COMMANDS.iter().filter(|(args, _)| !has_written.contains(args)).collect();
    assert!(idle.is_empty(), "these never wrote, so nothing was shown of them: {idle:?}");
}
