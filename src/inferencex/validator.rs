//! The field names in a tree's own validator. InferenceX adds fields every few weeks, and these names tell its age.

use std::collections::BTreeSet;

/// Where the validator is, the newest place first.
pub(super) const PATHS: [&str; 2] = ["infx/matrix/validation.py", "utils/matrix_logic/validation.py"];

/// The validator also checks the rows that InferenceX derives. Their fields do not belong in a master.
const OF_DERIVED_ROWS: [&str; 16] = [
    "batch-size",
    "conc",
    "decode-cpu-dram-gb",
    "duration",
    "eval-all-concs",
    "eval-conc",
    "eval-framework",
    "eval-only",
    "eval-suite",
    "exp-name",
    "max-model-len",
    "max-num-tokens",
    "node-count",
    "recipe-fingerprint",
    "run-eval",
    "total-cpu-dram-gb",
];

/// Values that the validator has always had, each for one field only.
const OLD_VALUES: [&str; 5] = ["after", "dram", "forbid", "mtp", "none"];

/// The default stands for a tree without a validator, which has just the fields that recipec knows.
#[derive(Default)]
pub(crate) struct Validator(BTreeSet<String>);

impl Validator {
    /// The text is searched for names in quotes and for the fields of classes, and is never run.
    /// `None` if it is no validator of masters.
    pub(super) fn read(text: &str) -> Option<Self> {
        let is_name =
            |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase() || b"-0123456789".contains(&byte));
        let names = text.split(['"', '\'']).chain(text.lines().filter_map(declared_field)).filter(is_name);
        let names = names.filter(|name| !OF_DERIVED_ROWS.contains(name) && !OLD_VALUES.contains(name));
        Some(Self(names.map(str::to_owned).collect())).filter(|validator| validator.has("search-space"))
    }

    pub(crate) fn has(&self, field: &str) -> bool {
        self.0.contains(field)
    }

    /// Whether the tree is certain not to know a field.
    pub(crate) fn lacks(&self, field: &str) -> bool {
        !self.0.is_empty() && !self.has(field)
    }
}

/// The name in a line such as `    retired: bool = False`. A field needs no quotes if YAML and Python spell it alike.
fn declared_field(line: &str) -> Option<&str> {
    let (name, _) = line.strip_prefix("    ")?.split_once(": ")?;
    Some(name)
}
