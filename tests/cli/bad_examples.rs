//! The bad example on each rule's page, as files to run commands on.

use crate::inferencex_check::tree::{CHANGELOG, commit};
use crate::rule_pages::files;
use crate::support::Sandbox;

/// How a page marks a file as that of the last commit.
const COMMITTED: &str = "HEAD:";

pub(crate) struct BadExample {
    pub(crate) rule: String,
    /// Name and content, in the page's order.
    pub(crate) files: Vec<(String, String)>,
}

/// One for each rule whose page has an example. The tests of the pages say which may lack one.
pub(crate) fn bad_examples() -> Vec<BadExample> {
    let manual = Sandbox::new().run(&["check", "--show-rules"]).exits(0).stdout;
    let mut examples = Vec::new();
    for page in manual.split("\n## ").skip(1) {
        let files: Vec<_> = files(page, "Bad").into_iter().map(|(name, text)| (name.into(), text.into())).collect();
        if !files.is_empty() {
            examples.push(BadExample { rule: page.lines().next().unwrap().into(), files });
        }
    }
    assert!(examples.len() > 50, "only {} pages have a bad example", examples.len());
    examples
}

impl BadExample {
    /// Whether the fault is a difference from a git revision, which only `check --base` looks for.
    pub(crate) fn needs_base(&self) -> bool {
        self.files.iter().any(|(name, _)| name.starts_with(COMMITTED))
    }

    /// The PATH argument. A lone YAML file is named, because in a folder it is passed over if it is no recipe.
    pub(crate) fn path(&self) -> &str {
        match self.files.as_slice() {
            [(only, _)] if only.ends_with(".yaml") && !only.contains('/') => only,
            _ => ".",
        }
    }

    /// The example's files. If it needs a base, they are the work tree of a git repository.
    pub(crate) fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        self.write_work_tree(&sandbox);
        if self.needs_base() {
            // The changelog of a page is the change itself, unless the page shows its history.
            sandbox.write(CHANGELOG, "");
            for (name, text) in &self.files {
                if let Some(name) = name.strip_prefix(COMMITTED) {
                    sandbox.write(name, text);
                }
            }
            commit(&sandbox);
            self.write_work_tree(&sandbox);
        }
        sandbox
    }

    fn write_work_tree(&self, sandbox: &Sandbox) {
        for (name, text) in &self.files {
            if !name.starts_with(COMMITTED) {
                sandbox.write(name, text);
            }
        }
    }
}
