//! What differs between engines, behind one interface. No other module names a flag.

mod atom;
mod checks;
mod command;
pub(crate) mod first_day;
mod flag_value;
mod flags;
mod image;
pub(crate) mod inferencex;
pub(crate) mod launcher;
mod likeness;
mod load;
pub(crate) mod memory;
mod migration;
mod mocker;
mod role;
mod served;
mod sglang;
mod spelling;
mod support;
mod trtllm;
pub(crate) mod twin;
mod vllm;
mod worker;

pub(crate) use checks::{Agreement, Connectors, EngineChecks, Findings, Graphs, Knob};
pub(crate) use flags::{Flags, Stated, Syntax, dashed, integer};
pub(crate) use image::{Images, engine_of_image};
pub(crate) use load::{Client, Load};
pub(crate) use migration::{Migration, RankFlags, opposite};
pub(crate) use role::{Origin, RoleKind};
pub(crate) use spelling::{Guess, guess, guess_among, is_keying_error};
pub(crate) use support::{FlagSupport, VariableSupport, flag_support, variable_support};
pub(crate) use worker::{Setup, Worker, involving};

use crate::base::source::Span;
use crate::base::value::{Map, Node, Text, Value};
use crate::catalog::{EngineKind, Flag, FlagCatalog, Notes, Release, Successor, Window};

pub(crate) fn of(kind: EngineKind) -> &'static dyn Engine {
    match kind {
        EngineKind::Sglang => &sglang::Sglang,
        EngineKind::Vllm => &vllm::Vllm,
        EngineKind::Trtllm => &trtllm::Trtllm,
        EngineKind::Atom => &atom::Atom,
        EngineKind::Mocker => &mocker::Mocker,
    }
}

/// A flag and the keys below it, such as `["speculative-config", "method"]`.
pub(crate) type FlagPath = &'static [&'static str];

pub(crate) trait Engine:
    EngineChecks + inferencex::EngineRows + memory::EngineMemory + twin::EngineTwin + Sync
{
    fn kind(&self) -> EngineKind;

    /// The engine's name as its makers write it.
    fn title(&self) -> &'static str;

    /// With a release, if that is known.
    fn title_of(&self, release: Release) -> String {
        release.version().map_or_else(|| self.title().into(), |version| format!("{} {version}", self.title()))
    }

    /// Its flags and variables by release.
    fn catalog(&self) -> &'static FlagCatalog {
        FlagCatalog::of(self.kind())
    }

    /// The flag of an older release that was renamed to this one.
    fn predecessor(&self, flag: &Flag, window: Window) -> Option<&'static Flag> {
        let renamed = Some(Successor::Rename(flag.name.into()));
        self.catalog().flags.iter(window).find(|older| Notes::of(self.kind()).successor(older) == renamed)
    }

    /// The images that its makers and Dynamo's publish.
    fn images(&self) -> Images;

    /// The release that an image runs.
    fn release_of(&self, image: &str, span: Span) -> Release {
        image::release(self.kind(), image, span)
    }

    /// The slot that a key sets, the same for all its spellings. An unknown key gets one with its dashes normalised.
    fn slot(&self, key: &str) -> Slot {
        flags::slot(self.kind(), key)
    }

    /// The key to write for `key = false` from source, with the value true, if `false` alone would write nothing.
    fn negation(&self, key: &str, release: Release) -> Option<Text> {
        flags::negation(self.kind(), key, release)
    }

    /// How the keys of a role's flags reach it.
    fn syntax(&self) -> Syntax;

    /// Whether its flags are a command line, on which a map is JSON, and not a config file.
    fn takes_command_line(&self) -> bool {
        self.syntax() != Syntax::ConfigFile
    }

    /// Rewrites the flags of source that srtctl would not pass on as a script does.
    fn respell_for_srtctl(&self, _: &mut Map) {}

    /// The flag that `batch`, `memory` or `context` stands for.
    fn cap_flag(&self, cap: Cap) -> Option<FlagPath>;

    /// Every flag that `parallel` sets or unsets.
    fn parallel_slots(&self) -> &'static [FlagPath];

    /// The error says what this engine or release cannot do.
    fn write_parallel(&self, parallel: &Parallel, release: Release) -> Result<Settings, String>;

    /// Every flag that `speculative` sets or unsets. A slot covers all the keys below it.
    fn speculative_slots(&self) -> &'static [FlagPath];

    /// Every variable that `speculative` sets or unsets.
    fn speculative_variables(&self) -> &'static [&'static str];

    /// `by_convention` is true outside a role block, where the engine's convention decides what `role` gets.
    fn write_speculative(
        &self,
        speculative: &Speculative,
        role: RoleKind,
        by_convention: bool,
        release: Release,
    ) -> Result<Settings, String>;

    /// Pins the accepted length (a number) over a role's final flags and variables.
    fn pin_acceptance(&self, length: &Node, flags: &mut Map, env: &mut Map);

    /// The parallelism that a role's flags give, with the engine's defaults and rewrites.
    fn layout(&self, flags: &Map) -> Layout {
        self.read_layout(&Flags::new(self.kind(), flags))
    }

    /// Every top-level flag that [`Engine::layout`] reads.
    fn layout_inputs(&self) -> &'static [&'static str];

    /// Every top-level flag that [`Engine::speculation`] reads.
    fn speculation_inputs(&self) -> &'static [&'static str];

    fn read_layout(&self, flags: &Flags) -> Layout;

    /// The speculation that a role's flags and variables ask for.
    fn speculation(&self, flags: &Map, env: &Map) -> Option<Speculative> {
        self.read_speculation(&Flags::new(self.kind(), flags), env)
    }

    fn read_speculation(&self, flags: &Flags, env: &Map) -> Option<Speculative>;

    /// The requests that one worker runs at once under a request cap.
    fn running_requests(&self, cap: i64, layout: &Layout) -> i64;

    /// How to start one server on one node. `None` for an engine that only srtctl can start.
    fn command(&self, flags: &Map, release: Release) -> Option<Command>;
}

/// Refuses a method that is newer than the release. A patched build may have it already.
fn require_method(engine: &dyn Engine, method: Method, release: Release) -> Result<(), String> {
    match (release, Notes::of(engine.kind()).method_since(method.name())) {
        (Release::Exact(version, _), Some(since)) if version < since => {
            Err(format!("{} {version} has no `{}`: it was added in {since}", engine.title(), method.name()))
        }
        _ => Ok(()),
    }
}

/// The product of sizes that a recipe states, which may be absurd.
fn product(sizes: &[i64]) -> i64 {
    sizes.iter().fold(1, |product, size| product.saturating_mul(*size))
}

/// A number, which a variable holds as text.
pub(crate) fn number(value: &Value) -> Option<Value> {
    let Some(text) = value.as_str().map(str::trim) else { return value.as_f64().map(|_| value.clone()) };
    let is_decimal = || text.contains('.') && text.parse::<f64>().is_ok_and(f64::is_finite);
    text.parse().ok().map(Value::Int).or_else(|| is_decimal().then(|| Value::Decimal(text.into())))
}

/// The name that a role's flags give the model for clients. srtctl reads it in these two spellings.
pub(crate) fn served_name(flags: &Map) -> Option<&Node> {
    flags.get("served-model-name").or_else(|| flags.get("served_model_name")).filter(|name| !name.is_null())
}

/// The largest of a list of sizes, or the one size.
fn largest(sizes: &Value) -> Option<i64> {
    let largest =
        sizes.as_list().map_or_else(|| integer(sizes), |list| list.iter().filter_map(|size| integer(size)).max());
    largest.filter(|size| *size > 0)
}

/// If a pinned length is the golden one for another number of drafted tokens: that number, and the right length.
pub(crate) fn misplaced_acceptance(model: &str, method: Method, tokens: i64, length: f64) -> Option<(usize, f64)> {
    let at = usize::try_from(tokens.checked_sub(1)?).ok()?;
    let is_length = |golden: &f64| (golden - length).abs() < 0.001;
    let mut curves = crate::catalog::golden_lengths(model, method.name());
    if curves.clone().any(|curve| curve.get(at).is_some_and(is_length)) {
        return None;
    }
    curves.find_map(|curve| Some((curve.iter().position(is_length)? + 1, *curve.get(at)?)))
}

pub(crate) struct Slot {
    pub(crate) name: Text,
    /// The key was `no-NAME`, so its value means the opposite.
    pub(crate) negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cap {
    Batch,
    Memory,
    Context,
}

/// The arguments stated in `tp(...)`, `tep(...)` or `dep(...)`. Each size is from 1 to the worker size limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Parallel {
    pub(crate) tp: i64,
    pub(crate) ep: Option<i64>,
    pub(crate) dp: Option<i64>,
    pub(crate) pp: Option<i64>,
    pub(crate) dcp: Option<i64>,
    pub(crate) dp_attention: Option<bool>,
}

/// A worker's parallelism in the terms of `parallel` and of an InferenceX master: DEP8 is tp 8 on every engine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) tp: i64,
    pub(crate) ep: i64,
    pub(crate) dp: i64,
    pub(crate) pp: i64,
    pub(crate) dcp: i64,
    pub(crate) pcp: i64,
    pub(crate) dp_attention: bool,
    /// The GPUs that one worker needs.
    pub(crate) gpus: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Speculative {
    pub(crate) method: Method,
    /// Drafted tokens in a step, without the verified one.
    pub(crate) tokens: i64,
    pub(crate) draft: Option<Text>,
    pub(crate) topk: Option<i64>,
    /// The pinned accepted length. `write_speculative` leaves it to `pin_acceptance`.
    pub(crate) acceptance: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    Mtp,
    Eagle,
    Eagle3,
    Dspark,
    Dflash,
    Ngram,
}

impl Method {
    pub(crate) const ALL: [Method; 6] = [Self::Mtp, Self::Eagle, Self::Eagle3, Self::Dspark, Self::Dflash, Self::Ngram];

    pub(crate) fn name(self) -> &'static str {
        ["mtp", "eagle", "eagle3", "dspark", "dflash", "ngram"][self as usize]
    }
}

/// What a typed setting stands for, as its release spells it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Each path is one of the setting's slots, or lies below one.
    pub(crate) flags: Vec<(FlagPath, Value)>,
    pub(crate) env: Vec<(&'static str, Value)>,
    /// Says which releases refuse this spelling, if the image may be one of them.
    pub(crate) caveat: Option<&'static str>,
}

impl Settings {
    /// Writes a flag if it has a value.
    fn flag(&mut self, path: FlagPath, value: Option<impl Into<Value>>) {
        self.flags.extend(value.map(|value| (path, value.into())));
    }
}

/// A server's command line, for a script to spell.
pub(crate) struct Command {
    /// The program, with any wrapper.
    pub(crate) program: &'static [&'static str],
    /// One row for each option with its values. The model and the address come first.
    pub(crate) rows: Vec<Vec<Word>>,
    /// The content of the file that [`Word::ConfigFile`] names.
    pub(crate) config: Option<Map>,
    /// The benchmark client's name for this server's API.
    pub(crate) client_backend: &'static str,
}

pub(crate) enum Word {
    Literal(Text),
    /// One word: a scalar's text, or JSON. It keeps its formulas.
    Value(Node),
    /// Known only when the script runs.
    ModelPath,
    /// The name that clients ask for, unless the flags state one.
    ServedName,
    Port,
    ConfigFile,
}
