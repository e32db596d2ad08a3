//! The name of every rule, as a type, so that a misspelt one does not compile.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

macro_rules! rule_ids {
    ($($id:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) enum RuleId {
            $($id,)*
            /// A rule that a project declares.
            Own(&'static str),
        }

        impl RuleId {
            /// As findings, `allow` and `recipec.toml` spell it.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$id => $name,)*
                    Self::Own(name) => name,
                }
            }

            pub(crate) fn built_in(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$id),)*
                    _ => None,
                }
            }
        }
    };
}

rule_ids! {
    AmbiguousPoint "ambiguous-point"
    BatchBudget "batch-budget"
    Benchmark "benchmark"
    BenchmarkPolicy "benchmark-policy"
    ChangelogAppendOnly "changelog-append-only"
    ChangelogFormat "changelog-format"
    ChangelogHistory "changelog-history"
    ChangelogLink "changelog-link"
    ChangelogMissing "changelog-missing"
    ChangelogUnknownKey "changelog-unknown-key"
    ConcListMismatch "conc-list-mismatch"
    Concurrencies "concurrencies"
    ConcurrencyOverCap "concurrency-over-cap"
    Config "config"
    ContainerImageMismatch "container-image-mismatch"
    ContextTooShort "context-too-short"
    Cycle "cycle"
    DanglingReference "dangling-reference"
    Declaration "declaration"
    DpLayout "dp-layout"
    DuplicateKey "duplicate-key"
    DynamoSource "dynamo-source"
    Encoding "encoding"
    EngineFlag "engine-flag"
    EngineVariable "engine-variable"
    EnvPlaceholder "env-placeholder"
    FactUnit "fact-unit"
    FlagConflict "flag-conflict"
    FlagSpeltTwice "flag-spelt-twice"
    FlagValue "flag-value"
    FragmentField "fragment-field"
    Frontend "frontend"
    GoldenAcceptance "golden-acceptance"
    GraphCoverage "graph-coverage"
    HardwareFact "hardware-fact"
    IgnoredOverride "ignored-override"
    Import "import"
    IneffectiveFlag "ineffective-flag"
    LabelMismatch "label-mismatch"
    LauncherPlaceholder "launcher-placeholder"
    Limit "limit"
    LiteralVariable "literal-variable"
    MalformedName "malformed-name"
    MasterEntry "master-entry"
    MasterRecipeMismatch "master-recipe-mismatch"
    MissingKey "missing-key"
    MissingSetting "missing-setting"
    ModelConfig "model-config"
    ModelShape "model-shape"
    MooncakeStore "mooncake-store"
    Mount "mount"
    NearMissNumber "near-miss-number"
    NodeAllocation "node-allocation"
    NotARecipe "not-a-recipe"
    OutputPath "output-path"
    ParallelShape "parallel-shape"
    Placement "placement"
    PrefillDecodeMismatch "prefill-decode-mismatch"
    Profiling "profiling"
    Require "require"
    RequestsFit "requests-fit"
    ReservedPort "reserved-port"
    RoleEngine "role-engine"
    ScriptClient "script-client"
    Services "services"
    SlurmOption "slurm-option"
    Speculation "speculation"
    StatesFit "states-fit"
    StaleOutput "stale-output"
    SweepPlaceholder "sweep-placeholder"
    SweepValues "sweep-values"
    SweptSwitch "swept-switch"
    Syntax "syntax"
    Telemetry "telemetry"
    Topology "topology"
    Type "type"
    UnknownKey "unknown-key"
    UnknownName "unknown-name"
    UnknownRunner "unknown-runner"
    UnsetValue "unset-value"
    UnsupportedField "unsupported-field"
    UnsupportedSetting "unsupported-setting"
    UnusedAssignment "unused-assignment"
    VariantSelection "variant-selection"
    WeightsFit "weights-fit"
    WorldSize "world-size"
    WrongType "wrong-type"
    YamlSyntax "yaml-syntax"
    ZipLength "zip-length"
    ZipNull "zip-null"
    ZipQuotes "zip-quotes"

    // These have no page and no level: a command's refusal to edit, and a fault of recipec itself.
    Bump "bump"
    Internal "internal"
    Mtp "mtp"
}

impl RuleId {
    /// The id of a declared rule. It shares a built-in name, so that no later release can take a project's name away.
    pub(crate) fn declared(name: &str) -> Self {
        // Each name is kept once and for good, so that an id can be copied.
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        Self::built_in(name).unwrap_or_else(|| {
            let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
            let kept = names.get(name).copied().unwrap_or_else(|| String::from(name).leak());
            names.insert(kept);
            Self::Own(kept)
        })
    }

    /// False for the faults that leave nothing to check or to write. Silencing one would only hide a lost job.
    pub(crate) fn can_be_silenced(self) -> bool {
        use RuleId::*;
        let of_reading = matches!(self, Syntax | YamlSyntax | Encoding | Config | Limit | Import | ModelConfig);
        let of_evaluating = matches!(self, UnknownName | Declaration | Cycle | Type | UnsetValue | OutputPath);
        !(of_reading || of_evaluating || matches!(self, Bump | Internal | Mtp))
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
