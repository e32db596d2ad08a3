//! Facts about engines, models and hardware, embedded as data and parsed on first use.

mod acceptance;
mod demands;
mod engine;
mod fitted;
mod flag;
mod flags;
mod hardware;
mod model;
mod notes;
mod options;
mod releases;
mod result_names;
mod site;

pub(crate) use acceptance::golden_lengths;
pub(crate) use demands::demand_files;
pub(crate) use engine::{EngineKind, Release};
pub(crate) use fitted::Fitted;
pub(crate) use flag::{Flag, FlagKind, Range};
pub(crate) use flags::{DynamoCatalog, FlagCatalog, FlagSet};
pub(crate) use hardware::Hardware;
pub(crate) use model::{
    ByPart, Cache, CacheKind, Checkpoint, ConfigError, Format, Hints, Model, Part, Shape, is_shape_key, read_config,
};
pub(crate) use notes::{Case, Consequence, Notes, Successor};
pub(crate) use options::{ProgramOptions, VariableType};
pub(crate) use releases::{Life, Window};
pub(crate) use result_names::{RESULT_NAMES, Spellings};
pub(crate) use site::SiteFacts;

use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};

/// A field that a `model` or `hardware` declaration may state.
pub(crate) struct FactField {
    pub(crate) name: &'static str,
    pub(crate) kind: FactKind,
    pub(crate) description: &'static str,
    /// Its name in the catalog's file, where that is not its own with `_` for `-`.
    source: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FactKind {
    Text,
    /// An integer, not negative.
    Count,
    Counts,
    Texts,
    /// `true` or `false`.
    Switch,
}

impl FactField {
    const fn new(name: &'static str, kind: FactKind, description: &'static str) -> Self {
        Self { name, kind, description, source: None }
    }

    const fn from(self, source: &'static str) -> Self {
        Self { source: Some(source), ..self }
    }
}

/// The facts of a catalog entry under the names of `fields`.
fn facts(fields: &[FactField], entry: &serde_json::Value) -> Map {
    let fact = |field: &FactField| {
        let source = field.source.map_or_else(|| field.name.replace('-', "_"), str::to_owned);
        let value = entry.get(source).filter(|value| !value.is_null())?;
        Some(Entry::new(field.name, Node::from_serde(value, Span::default())))
    };
    fields.iter().filter_map(fact).collect()
}

/// Parses the catalogs that every job of an engine needs, ahead of their first use.
pub(crate) fn load(engine: EngineKind) {
    FlagCatalog::of(engine);
    options::load();
}

/// Reads a file that is part of the binary, so a failure is a fault of the build and every test shows it.
fn parse<T: serde::Deserialize<'static>>(json: &'static str) -> T {
    serde_json::from_str(json).expect("an embedded catalog is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_catalog_parses() {
        for engine in [EngineKind::Sglang, EngineKind::Vllm, EngineKind::Trtllm] {
            assert!(FlagCatalog::of(engine).flags.iter(Window::ANY).count() > 50);
            assert!(DynamoCatalog::get().worker(engine).is_some());
        }
        assert!(Hardware::names().all(|name| Hardware::built_in(name).unwrap().get("arch").is_some()));
        assert!(Model::names().all(|name| Model::built_in(name).unwrap().get("params").is_some()));
    }
}
