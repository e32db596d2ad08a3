//! The options of the other programs that a job starts, and how the engines read their variables.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;

use super::EngineKind;

/// The long options that any known release of a program takes.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(crate) struct ProgramOptions {
    /// Sorted.
    pub(crate) options: Vec<&'static str>,
    /// The values of the options that take only some.
    #[serde(default)]
    pub(crate) choices: HashMap<&'static str, Vec<&'static str>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VariableType {
    Integer,
    Number,
    Switch,
    Text,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Variables {
    types: HashMap<&'static str, VariableType>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct File {
    programs: HashMap<&'static str, ProgramOptions>,
    variables: HashMap<&'static str, Variables>,
}

static FILE: LazyLock<File> = LazyLock::new(|| super::parse(include_str!("../../catalog/options.json")));

pub(super) fn load() {
    LazyLock::force(&FILE);
}

impl ProgramOptions {
    /// `sbatch`, `srun`, or a router by its name as a frontend.
    pub(crate) fn of(program: &str) -> Option<&'static Self> {
        FILE.programs.get(program)
    }

    /// Whether an option is one of these, or the start of one, which the parsers take too.
    pub(crate) fn take(&self, name: &str) -> bool {
        let next = self.options.partition_point(|known| *known < name);
        self.options.get(next).is_some_and(|known| known.starts_with(name))
    }
}

impl VariableType {
    pub(crate) fn of(engine: EngineKind, name: &str) -> Self {
        FILE.variables.get(engine.name()).and_then(|known| known.types.get(name)).copied().unwrap_or(Self::Text)
    }
}
