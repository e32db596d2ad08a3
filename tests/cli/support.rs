//! A scratch folder to run the binary in, and the way to the real corpus.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const RECIPEC: &str = env!("CARGO_BIN_EXE_recipec");

/// A path in this repository.
pub(crate) fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Says that the running test checks nothing. It writes past the test runner, which would hide the line.
pub(crate) fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "skipped {test}: {reason}");
}

/// Real recipes, with the `tools`, `traces` and `faults` that judge them in folders beside it.
pub(crate) struct Corpus(PathBuf);

pub(crate) fn corpus() -> Option<Corpus> {
    let Some(folder) = env::var_os("RECIPEC_CORPUS").filter(|folder| !folder.is_empty()) else {
        skip("RECIPEC_CORPUS is not set");
        return None;
    };
    Some(Corpus(fs::canonicalize(folder).expect("RECIPEC_CORPUS names a folder")))
}

impl Corpus {
    pub(crate) fn path(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }

    /// A path in a folder beside the corpus, such as `traces/x.json`.
    pub(crate) fn beside(&self, path: &str) -> String {
        self.0.parent().unwrap().join(path).display().to_string()
    }

    /// Runs one of the judges, such as `same_recipes.py`.
    pub(crate) fn judge(&self, tool: &str, args: &[&str]) -> Run {
        Run::of(Command::new("python3").arg("-B").arg(self.beside(&format!("tools/{tool}"))).args(args))
    }
}

/// Whether a command succeeds here. If not, the test is skipped, except in CI, which installs every tool.
pub(crate) fn available(program: &str, args: &[&str]) -> bool {
    let works = Command::new(program).args(args).output().is_ok_and(|output| output.status.success());
    if !works {
        assert!(env::var_os("RECIPEC_REQUIRE_TOOLS").is_none(), "`{program} {}` fails", args.join(" "));
        skip(&format!("`{program} {}` does not work here", args.join(" ")));
    }
    works
}

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::Builder::new().prefix("recipec-test-").tempdir().unwrap())
    }

    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn absolute(&self, path: &str) -> String {
        self.path(path).display().to_string()
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Copies a folder in, as writable files.
    pub(crate) fn copy(&self, from: &str, to: &str) {
        for file in files_below(Path::new(from)) {
            self.write(&format!("{to}/{file}"), fs::read(Path::new(from).join(&file)).unwrap());
        }
    }

    pub(crate) fn files(&self, folder: &str) -> Vec<String> {
        files_below(&self.path(folder))
    }

    /// Any program, with the sandbox as its folder.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("SRTSLURM_CONFIG");
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(self.command(RECIPEC).args(args))
    }

    /// The findings of `check --format json`.
    pub(crate) fn findings(&self, args: &[&str]) -> Vec<Value> {
        let run = self.run(&[&["check", "--format", "json"], args].concat());
        serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:?}"))
    }
}

/// Sorted, and relative to the folder.
pub(crate) fn files_below(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_map(Result::ok);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[derive(Debug)]
pub(crate) struct Run {
    /// `None` if a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output or standard error holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

/// A profile `base` with all that a job needs. It ends with a line break, and a test's own source follows it.
pub(crate) const BASE: &str = r#"model tiny { repo = "example/tiny"; precision = fp8 }
profile base { model = tiny; hardware = h200; engine = sglang; image = "lmsysorg/sglang:v0.5.17"; topology = agg }
"#;

impl Sandbox {
    /// A sandbox whose `a.recipe` is [`BASE`] and then `source`.
    pub(crate) fn with_source(source: &str) -> Self {
        Self::with(&[("a.recipe", &format!("{BASE}{source}\n"))])
    }

    /// The documents of `build --stdout` as PyYAML reads them, or `None` where there is no PyYAML.
    pub(crate) fn documents(&self, args: &[&str]) -> Option<Vec<Value>> {
        if !available("python3", &["-c", "import yaml"]) {
            return None;
        }
        self.write(".stream", self.run(&[&["build", "--stdout"], args].concat()).exits(0).stdout);
        let load = "import json, yaml; print(json.dumps(list(yaml.safe_load_all(open('.stream', 'rb')))))";
        Some(serde_json::from_str(&Run::of(self.command("python3").args(["-c", load])).exits(0).stdout).unwrap())
    }

    /// Makes an executable bash script.
    #[cfg(unix)]
    pub(crate) fn write_program(&self, path: &str, body: &str) {
        self.write(&format!("{path}.text"), format!("#!/bin/bash\n{body}\n"));
        // Another thread's fork could hold a file that this process writes open, and running it would then fail.
        Run::of(self.command("install").args(["-m", "755", &format!("{path}.text"), path])).exits(0);
    }
}
