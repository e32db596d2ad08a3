//! The names that a recipe assigns, and those that it only reads.

use crate::catalog::{FactField, Hardware, Model};
use crate::engine::Cap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Setting {
    Model,
    Hardware,
    Engine,
    Image,
    EngineVersion,
    Topology,
    Workload,
    Conc,
    Parallel,
    Speculative,
    Batch,
    Memory,
    Context,
    Nodes,
    Gpus,
    Flags,
    Env,
    Srt,
    SrtVersion,
    File,
    Name,
    Setup,
    Client,
    Inferencex,
    /// A body's `let`, kept as a key of this setting so that it merges as the others do.
    Let,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Single,
    /// One value, whose fields may also be assigned.
    Facts,
    /// Only its keys are assigned.
    Section,
}

struct Definition {
    setting: Setting,
    name: &'static str,
    shape: Shape,
    per_role: bool,
    description: &'static str,
}

const fn shared(setting: Setting, name: &'static str, shape: Shape, description: &'static str) -> Definition {
    Definition { setting, name, shape, per_role: false, description }
}

const fn per_role(setting: Setting, name: &'static str, shape: Shape, description: &'static str) -> Definition {
    Definition { setting, name, shape, per_role: true, description }
}

/// In the order of [`Setting`].
const DEFINITIONS: [Definition; Setting::COUNT] = [
    shared(Setting::Model, "model", Shape::Facts, "The model: a declared or built-in name"),
    shared(
        Setting::Hardware,
        "hardware",
        Shape::Facts,
        "The kind of node: a declared or built-in name, such as `h200`",
    ),
    shared(Setting::Engine, "engine", Shape::Single, "`sglang`, `vllm`, `trtllm` or `mocker`"),
    shared(Setting::Image, "image", Shape::Single, "The container image. Its tag gives the engine's release"),
    shared(
        Setting::EngineVersion,
        "engine-version",
        Shape::Single,
        "The engine's release, where the image's tag does not tell",
    ),
    shared(Setting::Topology, "topology", Shape::Single, "The workers: `agg`, `agg(n)`, `1p3d` or `disagg(p, d)`"),
    shared(Setting::Workload, "workload", Shape::Single, "`8k1k`, `fixed(isl, osl)`, `agentic`, or a list of them"),
    shared(
        Setting::Conc,
        "conc",
        Shape::Single,
        "The concurrencies: a number, a list, or `a..b`. In an expression, the current one",
    ),
    per_role(
        Setting::Parallel,
        "parallel",
        Shape::Single,
        "A worker's parallelism: `tp(n, ...)`, `tep(n, ...)` or `dep(n, ...)`",
    ),
    per_role(
        Setting::Speculative,
        "speculative",
        Shape::Single,
        "`none`, `mtp(k)`, `eagle(k, ...)`, `eagle3`, `dspark`, `dflash` or `ngram`",
    ),
    per_role(Setting::Batch, "batch", Shape::Single, "The engine's cap on running requests"),
    per_role(Setting::Memory, "memory", Shape::Single, "The engine's fraction of GPU memory"),
    per_role(Setting::Context, "context", Shape::Single, "The engine's limit on the length of a request"),
    per_role(
        Setting::Nodes,
        "nodes",
        Shape::Single,
        "The role's nodes, or `colocate` for decode. By default the fewest that hold its workers",
    ),
    per_role(Setting::Gpus, "gpus", Shape::Single, "The GPUs of each worker. By default what its parallelism needs"),
    per_role(Setting::Flags, "flags", Shape::Section, "The engine's flags, or the keys of TensorRT-LLM's config file"),
    per_role(Setting::Env, "env", Shape::Section, "The workers' environment variables"),
    shared(Setting::Srt, "srt", Shape::Section, "Any other srt-slurm field, in either layout's spelling"),
    shared(Setting::SrtVersion, "srt-version", Shape::Single, "The srt-slurm version that this recipe is built for"),
    shared(Setting::File, "file", Shape::Single, "The YAML's path below the source's folder, without `.yaml`"),
    shared(Setting::Name, "name", Shape::Single, "The job's name. By default the file's stem"),
    shared(Setting::Setup, "setup", Shape::Section, "Named lines of shell that scripts run before the server"),
    shared(Setting::Client, "client", Shape::Section, "The benchmark client's `flags`, `env` and `setup`"),
    shared(Setting::Inferencex, "inferencex", Shape::Section, "Fields of the InferenceX master entry"),
    shared(Setting::Let, "let", Shape::Section, "A value that a later layer may replace"),
];

impl Setting {
    pub(crate) const COUNT: usize = Self::Let as usize + 1;

    /// The settings that source names.
    pub(crate) fn all() -> impl Iterator<Item = Setting> {
        DEFINITIONS[..Self::Let as usize].iter().map(|definition| definition.setting)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|setting| setting.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        DEFINITIONS[self as usize].name
    }

    pub(crate) fn shape(self) -> Shape {
        DEFINITIONS[self as usize].shape
    }

    pub(crate) fn is_per_role(self) -> bool {
        DEFINITIONS[self as usize].per_role
    }

    pub(crate) fn description(self) -> &'static str {
        DEFINITIONS[self as usize].description
    }

    pub(crate) fn cap(self) -> Option<Cap> {
        match self {
            Self::Batch => Some(Cap::Batch),
            Self::Memory => Some(Cap::Memory),
            Self::Context => Some(Cap::Context),
            _ => None,
        }
    }

    /// The fields of `model` or `hardware`.
    pub(crate) fn fact_fields(self) -> &'static [FactField] {
        match self {
            Self::Model => Model::FIELDS,
            Self::Hardware => Hardware::FIELDS,
            _ => &[],
        }
    }

    /// The keys that it has, where they are a closed list.
    pub(crate) fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Parallel => &["tp", "ep", "dp", "pp", "dcp", "dp-attention", "gpus"],
            Self::Speculative => &["method", "tokens", "draft", "topk"],
            Self::Client => &["flags", "env", "setup"],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadOnly {
    Isl,
    Osl,
    Recipe,
    Band,
    Variant,
    Eval,
    Dram,
}

impl ReadOnly {
    pub(crate) const ALL: [ReadOnly; 7] =
        [Self::Isl, Self::Osl, Self::Recipe, Self::Band, Self::Variant, Self::Eval, Self::Dram];

    pub(crate) fn name(self) -> &'static str {
        ["isl", "osl", "recipe", "band", "variant", "eval", "dram"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }
}
