//! Facts about engines, models and hardware, embedded as data and parsed on first use.

use crate::source::Span;
use crate::value::Map;

/// A field that a `model` or `hardware` declaration may state.
pub(crate) struct FactField {
    pub(crate) name: &'static str,
    pub(crate) kind: FactKind,
    pub(crate) description: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FactKind {
    Text,
    /// An integer, not negative.
    Count,
    Counts,
    Texts,
}

/// A model's facts under the names of [`Model::FIELDS`]. The catalog's own entries have no span.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// The catalog's name, or the declared one if there is no base.
    pub(crate) name: crate::value::Text,
    /// Where the recipe names the model.
    pub(crate) span: Span,
    pub(crate) built_in: Option<&'static Map>,
    /// What source states, which replaces the built-in facts. Holds `repo`, `path` and `precision` too.
    pub(crate) stated: Map,
}

impl Model {
    pub(crate) const FIELDS: &[FactField] = &[];

    pub(crate) fn built_in(name: &str) -> Option<&'static Map> {
        todo!()
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        std::iter::empty()
    }

    /// The catalog's model that a path, repository or served name stands for.
    pub(crate) fn recognize(text: &str, span: Span) -> Option<Model> {
        todo!()
    }
}

/// A node's facts under the names of [`Hardware::FIELDS`], laid out as a [`Model`]'s are.
#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    /// srt-slurm's `gpu_type`: the catalog's name, or the declared one if there is no base.
    pub(crate) name: crate::value::Text,
    pub(crate) span: Span,
    pub(crate) built_in: Option<&'static Map>,
    /// `gpus-per-node`, `reserved-ports`, `dram-mib` and so on.
    pub(crate) stated: Map,
}

impl Hardware {
    pub(crate) const FIELDS: &[FactField] = &[];

    pub(crate) fn built_in(name: &str) -> Option<&'static Map> {
        todo!()
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        std::iter::empty()
    }

    /// The catalog's hardware for a `gpu_type`.
    pub(crate) fn recognize(text: &str, span: Span) -> Option<Hardware> {
        todo!()
    }
}
