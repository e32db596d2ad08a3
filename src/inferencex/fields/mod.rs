//! The one definition of InferenceX's fields. It feeds the checker, the JSON Schemas and completion.

mod check;
mod master;
mod others;
pub(super) mod settings;

pub(crate) use check::check;
pub(crate) use master::MASTER;
pub(crate) use others::{CHANGELOG, CHANGELOG_FILE, RUNNERS};

use crate::srt::Schema;

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) presence: Presence,
    /// The one generation that has the field, if not both do.
    pub(crate) only: Option<Schema>,
    pub(crate) description: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Required,
    /// Required, unless this other field stands in its place.
    Unless(&'static str),
    /// May be left out or be null.
    Optional,
    /// May be left out, but not be null.
    Defaulted,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Any,
    /// Text that is not empty.
    Text,
    Choice(&'static [&'static str]),
    Bool,
    /// Unless it is `strict`, upstream also lets quoted digits through.
    Int {
        min: i64,
        strict: bool,
    },
    /// A number above 0 and at most 1.
    Fraction,
    List {
        item: &'static Kind,
        may_be_empty: bool,
    },
    /// Free keys.
    MapOf(&'static Kind),
    /// The fields of all these groups, and no others.
    Record(&'static [&'static [Field]]),
    /// A map that is `on` if its `key` is true, and otherwise `off`.
    Switch {
        key: &'static str,
        on: &'static Kind,
        off: &'static Kind,
    },
}

const COUNT: Kind = Kind::Int { min: 1, strict: false };

const fn list(item: &'static Kind) -> Kind {
    Kind::List { item, may_be_empty: true }
}

const fn filled_list(item: &'static Kind) -> Kind {
    Kind::List { item, may_be_empty: false }
}

const fn required(name: &'static str, kind: Kind, description: &'static str) -> Field {
    Field { name, kind, presence: Presence::Required, only: None, description }
}

const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Field {
    required(name, kind, description).with(Presence::Optional)
}

const fn defaulted(name: &'static str, kind: Kind, description: &'static str) -> Field {
    required(name, kind, description).with(Presence::Defaulted)
}

impl Kind {
    /// Whether a field of this name stands anywhere in such a value.
    fn has_field(&self, name: &str) -> bool {
        match self {
            Self::List { item, .. } | Self::MapOf(item) => item.has_field(name),
            Self::Switch { on, off, .. } => on.has_field(name) || off.has_field(name),
            Self::Record(groups) => {
                groups.iter().copied().flatten().any(|field| field.name == name || field.kind.has_field(name))
            }
            _ => false,
        }
    }
}

impl Field {
    const fn with(self, presence: Presence) -> Self {
        Self { presence, ..self }
    }

    const fn only(self, generation: Schema) -> Self {
        Self { only: Some(generation), ..self }
    }

    pub(crate) fn is_in(&self, generation: Schema) -> bool {
        self.only.is_none_or(|only| only == generation)
    }
}
