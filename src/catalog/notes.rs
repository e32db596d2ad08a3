//! Facts about each engine that cannot be read from its argument parser.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;

use super::EngineKind;
use super::releases::Tag;
use super::{Flag, FlagKind};
use crate::base::value::{Text, Value};
use crate::base::version::Version;

/// `catalog/engines.json` says what each field means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub(crate) struct Notes {
    assumed: Option<Tag>,
    pub(super) abbreviations: HashMap<&'static str, &'static str>,
    methods: HashMap<&'static str, Tag>,
    pub(super) counts: Vec<&'static str>,
    pub(super) fractions: Vec<&'static str>,
    pub(super) json: Vec<&'static str>,
    pub(super) registries: Vec<Registry>,
    pub(super) closed: Vec<&'static str>,
    pub(super) refusing: Vec<&'static str>,
    foreign: HashMap<&'static str, &'static str>,
    pub(super) on_by_default: Vec<&'static str>,
    pub(super) undeclared: Vec<&'static str>,
    successors: HashMap<&'static str, Successor>,
    values: HashMap<&'static str, HashMap<&'static str, &'static str>>,
    values_since: HashMap<&'static str, Tag>,
    pub(crate) cases: Vec<Case>,
    variables: HashMap<&'static str, Removal>,
    old_prefix: Option<OldPrefix>,
    newer: HashMap<&'static str, Vec<&'static str>>,
    days: HashMap<Tag, u32>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(super) struct Registry {
    pub(super) flags: Vec<&'static str>,
    pub(super) names: Vec<&'static str>,
}

/// What takes the place of a removed flag or variable.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Successor {
    /// Nothing, since it has no effect any more.
    Drop,
    /// The same value under another name.
    Rename(Text),
    /// A variable that means the opposite.
    Invert(Text),
    /// These flags, in place of a switch that is on.
    #[serde(skip)]
    Replace(Vec<(Text, Value)>),
    /// A person must decide. The text completes "use".
    See(Text),
    /// The catalog does not say.
    #[serde(skip)]
    Unknown,
}

/// A part of a migration that depends on a role's other flags.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: &'static str,
    since: Tag,
    from_before: Option<Tag>,
    #[serde(default)]
    pub(crate) values: Vec<&'static str>,
    #[serde(default)]
    pub(crate) unless: Vec<&'static str>,
    #[serde(default)]
    pub(crate) with: HashMap<&'static str, Vec<&'static str>>,
    #[serde(default)]
    pub(crate) without: Vec<&'static str>,
    pub(crate) then: Consequence,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Consequence {
    Drop,
    /// A flag without a value is a switch.
    Add {
        flag: &'static str,
        value: Option<&'static str>,
    },
}

impl Case {
    /// Whether a move between two releases crosses this one's. An unknown old release is taken for a recent one.
    pub(crate) fn is_between(&self, old: Option<Version>, new: Version) -> bool {
        let is_early_enough = self.from_before.is_none_or(|limit| old.is_some_and(|old| old < limit.0));
        self.since.0 <= new && old.is_none_or(|old| old < self.since.0) && is_early_enough
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Removal {
    refused_since: Option<Tag>,
    pub(crate) then: Successor,
}

#[derive(Deserialize)]
struct OldPrefix {
    old: &'static str,
    new: &'static str,
    refused_since: Tag,
}

impl Notes {
    pub(crate) fn of(engine: EngineKind) -> &'static Notes {
        #[derive(Deserialize)]
        #[serde(bound(deserialize = "'de: 'static"))]
        struct File {
            #[serde(rename = "key")]
            _key: serde::de::IgnoredAny,
            undeclared: Vec<&'static str>,
            #[serde(flatten)]
            engines: HashMap<&'static str, Notes>,
        }
        static NOTES: LazyLock<[Notes; EngineKind::ALL.len()]> = LazyLock::new(|| {
            let mut file: File = super::parse(include_str!("../../catalog/engines.json"));
            EngineKind::ALL.map(|engine| {
                let mut notes = file.engines.remove(engine.name()).unwrap_or_default();
                notes.undeclared.extend(&file.undeclared);
                notes
            })
        });
        &NOTES[engine as usize]
    }

    /// The release that typed settings are spelt for when the image does not tell.
    pub(crate) fn assumed_release(&self) -> Option<Version> {
        self.assumed.map(|tag| tag.0)
    }

    /// The newest release that had been made by a day, which is written as in 20260131.
    pub(crate) fn release_by(&self, day: u32) -> Option<Version> {
        self.days.iter().filter(|(_, made)| **made <= day).map(|(tag, _)| tag.0).max()
    }

    /// The values that builds newer than the catalog add to a flag, if they add any or add the flag itself.
    pub(crate) fn newer_values(&self, flag: &str) -> Option<&[&'static str]> {
        self.newer.get(flag).map(Vec::as_slice)
    }

    /// The first release that has a speculation method, if not all have it.
    pub(crate) fn method_since(&self, method: &str) -> Option<Version> {
        self.methods.get(method).map(|tag| tag.0)
    }

    /// What the notes say replaces a flag, else what the engine's parser said.
    pub(crate) fn successor(&self, flag: &Flag) -> Option<Successor> {
        if let Some(noted) = self.successors.get(flag.name) {
            return Some(noted.clone());
        }
        match &flag.replacement {
            Some(advice) => Some(Successor::read(advice, flag.kind == FlagKind::Bool)),
            None => (flag.inert || flag.is_rejected_in(Version::new(u32::MAX, 0, 0))).then_some(Successor::Drop),
        }
    }

    /// This engine's flag for what another engine calls `name`, which is spelt with dashes.
    pub(crate) fn counterpart(&self, name: &str) -> Option<&'static str> {
        self.foreign.get(name).copied()
    }

    pub(crate) fn renamed_value(&self, flag: &Flag, value: &str) -> Option<&'static str> {
        self.values.get(flag.name)?.get(value).copied()
    }

    /// The same for a flag whose values the flag catalog does not date, if this release refuses the old one.
    pub(crate) fn refused_value(&self, flag: &Flag, value: &str, release: Version) -> Option<&'static str> {
        self.values_since.get(flag.name).filter(|since| since.0 <= release)?;
        self.renamed_value(flag, value)
    }

    /// What became of a variable. `is_declared` says whether the engine has a variable of some name.
    pub(crate) fn removal(&self, name: &str, is_declared: impl Fn(&str) -> bool) -> Option<Removal> {
        self.variables.get(name).cloned().or_else(|| {
            let prefix = self.old_prefix.as_ref()?;
            let renamed = compact_str::format_compact!("{}{}", prefix.new, name.strip_prefix(prefix.old)?);
            let refused_since = Some(prefix.refused_since);
            is_declared(&renamed).then_some(Removal { refused_since, then: Successor::Rename(renamed) })
        })
    }
}

impl Removal {
    /// Whether the engine stops at start-up while the variable is set.
    pub(crate) fn is_refused_in(&self, release: Version) -> bool {
        self.refused_since.is_some_and(|since| since.0 <= release)
    }
}

impl Successor {
    /// Reads a parser's advice, such as `--a`, `--a=b`, `--a b` or `--a --b`. Any other is left to a person.
    fn read(advice: &str, is_switch: bool) -> Self {
        let is_word = |word: &str| word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'-' | b'0'..=b'9'));
        let option = |option: &str| {
            let words: Vec<&str> = option.split([' ', '=']).filter(|word| !word.is_empty()).collect();
            match words[..] {
                [name] if is_word(name) => Some((name.into(), Value::Bool(true))),
                [name, value] if is_switch && is_word(name) && is_word(value) => Some((name.into(), value.into())),
                _ => None,
            }
        };
        let options: Option<Vec<(Text, Value)>> =
            advice.strip_prefix("--").and_then(|options| options.split(" --").map(option).collect());
        match options.as_deref() {
            Some([(name, Value::Bool(_))]) => Self::Rename(name.clone()),
            Some(several) if is_switch => Self::Replace(several.to_vec()),
            _ => Self::See(format!("`{}`", advice.replace("--", "")).into()),
        }
    }

    /// The flags or variables that it puts in the old one's place.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Text> {
        let (one, several) = match self {
            Self::Rename(name) | Self::Invert(name) => (Some(name), &[][..]),
            Self::Replace(flags) => (None, flags.as_slice()),
            Self::Drop | Self::See(_) | Self::Unknown => (None, &[][..]),
        };
        one.into_iter().chain(several.iter().map(|(name, _)| name))
    }

    /// What to write, for a diagnostic's help.
    pub(crate) fn advice(&self) -> String {
        match self {
            Self::Drop => "remove it; nothing takes its place".into(),
            Self::Rename(name) => format!("write `{name}`"),
            Self::Invert(name) => format!("write `{name}`, with the opposite value"),
            Self::Replace(flags) => {
                let spell = |(name, value): &(Text, Value)| match value {
                    Value::Bool(_) => format!("`{name}`"),
                    value => format!("`{name}` with the value `{}`", value.to_text()),
                };
                format!("write {}", flags.iter().map(spell).collect::<Vec<_>>().join(" and "))
            }
            Self::See(advice) => format!("use {advice}"),
            Self::Unknown => "see the release notes for what takes its place".into(),
        }
    }
}
