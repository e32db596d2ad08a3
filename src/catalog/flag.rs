//! One flag, or one key inside a flag: its type, values and releases.

use std::fmt::Write;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::releases::{Life, Tag, Window};
use crate::base::version::Version;

#[derive(Debug, Deserialize)]
pub(crate) struct Flag {
    /// Without leading dashes.
    #[serde(deserialize_with = "without_dashes")]
    pub(crate) name: &'static str,
    /// Its place in its [`FlagSet`](super::FlagSet).
    #[serde(skip)]
    pub(crate) number: u32,
    /// In the newest release that has the flag, as `default` and `choices` are.
    #[serde(rename = "type")]
    pub(crate) kind: FlagKind,
    /// The type of a list's items.
    pub(crate) item: Option<FlagKind>,
    /// Null if there is none, or if the engine computes it.
    #[serde(default)]
    pub(crate) default: Json,
    /// `no-NAME` exists too.
    #[serde(default)]
    pub(crate) negatable: bool,
    #[serde(default)]
    pub(crate) value_optional: bool,
    #[serde(default)]
    pub(crate) deprecated: bool,
    /// Still parsed, but it does nothing.
    #[serde(default, rename = "no_effect_or_error")]
    pub(crate) inert: bool,
    /// The engine's own words for what to use instead.
    pub(crate) replacement: Option<String>,
    /// The values of `decoding_type` that this key goes with; empty for all.
    #[serde(default)]
    pub(crate) decoding_types: Vec<String>,
    pub(crate) ge: Option<f64>,
    pub(crate) gt: Option<f64>,
    pub(crate) le: Option<f64>,
    pub(crate) lt: Option<f64>,
    #[serde(default, rename = "present")]
    pub(crate) life: Life,
    /// Set by [`Notes`](super::Notes): the value has this range in every release.
    #[serde(skip)]
    pub(crate) range: Option<Range>,
    /// Set by the notes too: the parser takes text, which the engine then reads as JSON.
    #[serde(skip)]
    pub(crate) holds_json: bool,
    #[serde(skip)]
    pub(super) computed_on: bool,
    /// Set by the notes: the parser takes any text, but the engine has only the listed names.
    #[serde(skip)]
    pub(crate) is_closed: bool,
    /// Every catalogued release stops on a name that is not listed.
    #[serde(skip)]
    pub(crate) refuses_unlisted: bool,
    /// Set by the notes: the names that the engine looks the value up among.
    #[serde(skip)]
    pub(super) registered: &'static [&'static str],
    group: Option<&'static str>,
    /// Names the set of its inner keys.
    pub(super) schema: Option<&'static str>,
    #[serde(default)]
    aliases: Vec<&'static str>,
    first: Option<Tag>,
    last: Option<Tag>,
    rejected_since: Option<Tag>,
    deprecated_since: Option<Tag>,
    spelling_versions: Option<Box<IndexMap<&'static str, Life>>>,
    #[serde(default)]
    choices: Vec<Json>,
    #[serde(default)]
    older_choices: Vec<Json>,
    #[serde(default)]
    suggested: Vec<Json>,
    #[serde(default)]
    choices_dynamic: bool,
    choice_versions: Option<Box<IndexMap<String, Life>>>,
    choices_unchecked_in: Option<Life>,
    #[serde(default)]
    type_history: Vec<(Tag, FlagKind)>,
    #[serde(default)]
    default_history: Vec<(Tag, Json)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FlagKind {
    /// On a command line, a switch that takes no value.
    Bool,
    Int,
    /// An integer that may have a suffix, as in `8k`.
    SizeInt,
    Float,
    String,
    List,
    Json,
    /// A section of a config file, all of whose keys are known.
    Map,
    MapOrPath,
    BoolOrAuto,
    /// The engine has a parser of its own for it.
    #[serde(other)]
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Range {
    /// An integer from 1.
    Count,
    /// Above 0 and at most 1.
    Fraction,
}

impl FlagKind {
    /// What a value must be, for messages.
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Bool => "true or false",
            Self::Int => "an integer",
            Self::SizeInt => "an integer, or a size such as 8k",
            Self::Float => "a number",
            Self::String => "text",
            Self::List => "a list",
            Self::Json => "JSON",
            Self::Map => "a map",
            Self::MapOrPath => "a map or a path",
            Self::BoolOrAuto => "true, false or auto",
            Self::Any => "a value",
        }
    }
}

fn without_dashes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'de str, D::Error> {
    Ok(<&str>::deserialize(deserializer)?.trim_start_matches('-'))
}

fn choice_text(choice: &Json) -> String {
    choice.as_str().map_or_else(|| choice.to_string(), str::to_owned)
}

/// The entries of a history that hold somewhere in the window.
fn during<T>(history: &[(Tag, T)], window: Window) -> impl Iterator<Item = &T> {
    let current = history.iter().rposition(|(since, _)| since.0 <= window.from).unwrap_or(0);
    history[current..].iter().take_while(move |(since, _)| since.0 <= window.to).map(|(_, value)| value)
}

impl Flag {
    pub(super) fn renamed(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// The file gives `present` only where there is a gap between `first` and `last`.
    pub(super) fn complete_life(&mut self) {
        if let (false, Some(first), Some(last)) = (self.life.is_recorded(), self.first, self.last) {
            self.life = Life::between(first.0, last.0);
        }
    }

    /// The other long names. A short one such as `-tp` cannot be written in a recipe, whose keys get two dashes.
    pub(crate) fn aliases(&self) -> impl Iterator<Item = &'static str> {
        self.aliases.iter().filter_map(|alias| alias.strip_prefix("--"))
    }

    pub(crate) fn short_names(&self) -> impl Iterator<Item = &'static str> {
        self.aliases.iter().filter_map(|alias| alias.strip_prefix('-')).filter(|alias| !alias.starts_with('-'))
    }

    /// The name and its aliases.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.aliases())
    }

    /// Whether some of its spellings came or went while it stayed.
    pub(crate) fn has_dated_spellings(&self) -> bool {
        self.spelling_versions.is_some()
    }

    /// The releases that take this spelling of the flag.
    pub(crate) fn life_of(&self, spelling: &str) -> &Life {
        let mut special = self.spelling_versions.iter().flat_map(|lives| lives.iter());
        special.find(|(name, _)| name.strip_prefix("--") == Some(spelling)).map_or(&self.life, |(_, life)| life)
    }

    /// Whether the name is registered only to fail, so that it is not read as a prefix of a longer flag.
    pub(crate) fn is_rejected_in(&self, release: Version) -> bool {
        self.rejected_since.is_some_and(|since| since.0 <= release)
    }

    /// The type throughout the window, or [`FlagKind::Any`] if it changes there.
    #[inline]
    pub(crate) fn kind_in(&self, window: Window) -> FlagKind {
        if self.type_history.is_empty() {
            return self.kind;
        }
        let mut kinds = during(&self.type_history, window);
        let first = kinds.next().unwrap_or(&self.kind);
        if kinds.all(|kind| kind == first) { *first } else { FlagKind::Any }
    }

    /// The default throughout the window. `None` if it changes there, or if the engine computes it.
    pub(crate) fn default_in(&self, window: Window) -> Option<&Json> {
        let mut defaults = during(&self.default_history, window);
        let first = defaults.next().unwrap_or(&self.default);
        (first != "<computed>" && defaults.all(|default| default == first)).then_some(first)
    }

    /// Whether a switch is on unless it is turned off, throughout the window.
    pub(crate) fn is_on_by_default(&self, window: Window) -> bool {
        let is_on = |default: &Json| *default == true || self.computed_on && default.is_null();
        match self.default_history.is_empty() {
            true => is_on(&self.default),
            false => during(&self.default_history, window).all(is_on),
        }
    }

    /// Whether a switch whose default has changed is off throughout the window.
    pub(crate) fn was_off_by_default(&self, window: Window) -> bool {
        !self.default_history.is_empty() && during(&self.default_history, window).all(|default| *default == false)
    }

    /// Whether only the engine's own API server takes it, and not a worker that is started without one.
    pub(crate) fn is_for_server(&self) -> bool {
        self.group == Some("frontend")
    }

    /// Whether the catalog lists values for it, be they all that work or not.
    #[inline]
    pub(crate) fn lists_values(&self) -> bool {
        !(self.choices.is_empty()
            && self.older_choices.is_empty()
            && self.suggested.is_empty()
            && self.registered.is_empty())
    }

    pub(crate) fn suggests(&self, value: &str) -> bool {
        let suggested = self.suggested.iter().filter_map(Json::as_str);
        suggested.chain(self.registered.iter().copied()).any(|known| known.eq_ignore_ascii_case(value))
    }

    /// Whether the engine refuses every value but its choices, throughout the window.
    pub(crate) fn checks_choices(&self, window: Window) -> bool {
        !(self.choices_dynamic
            || self.choices.is_empty() && self.older_choices.is_empty()
            || self.choices_unchecked_in.as_ref().is_some_and(|life| life.meets(window)))
    }

    /// The releases that take a value, if any does.
    pub(crate) fn life_of_choice(&self, value: &str) -> Option<&Life> {
        let is_value = |choice: &Json| match choice {
            Json::String(text) => text == value,
            other => value.parse::<f64>().ok().is_some_and(|number| other.as_f64() == Some(number)),
        };
        let special = self.choice_versions.as_ref().and_then(|lives| lives.get(value));
        special.or_else(|| self.choices.iter().chain(&self.older_choices).any(is_value).then_some(&self.life))
    }

    /// The values known to work somewhere in the window. Others may work too, unless [`Flag::checks_choices`].
    pub(crate) fn values(&self, window: Window) -> Vec<String> {
        let listed = self.choices.iter().chain(&self.older_choices).filter(|choice| !choice.is_null()).map(choice_text);
        let gone = self.choice_versions.iter().flat_map(|lives| lives.keys().cloned());
        let present =
            listed.chain(gone).filter(|value| self.life_of_choice(value).is_some_and(|life| life.meets(window)));
        let open = self.suggested.iter().map(choice_text).chain(self.registered.iter().map(|name| (*name).to_owned()));
        let values: indexmap::IndexSet<String> = present.chain(open).collect();
        values.into_iter().collect()
    }

    /// Whether it is deprecated throughout the window. For any release, the newest decides.
    pub(crate) fn is_deprecated_in(&self, window: Window) -> bool {
        self.deprecated && (window == Window::ANY || self.deprecated_since.is_none_or(|since| since.0 <= window.from))
    }

    /// A few sentences for JSON Schemas, about the newest release that has it.
    pub(crate) fn describe(&self) -> String {
        self.describe_in(Window::ANY)
    }

    /// A few sentences for an editor's hover, about the last release of the window.
    pub(crate) fn describe_in(&self, window: Window) -> String {
        let kind = during(&self.type_history, window).last().unwrap_or(&self.kind);
        let default = during(&self.default_history, window).last().unwrap_or(&self.default);
        let mut text = format!("Takes {}.", kind.description());
        if !default.is_null() && default != "<computed>" {
            let _ = write!(text, " Default: `{}`.", choice_text(default));
        }
        let others: Vec<String> = self.aliases().map(|alias| format!("`{alias}`")).collect();
        if !others.is_empty() {
            let _ = write!(text, " Spelt `{}` or {}.", self.name, others.join(" or "));
        }
        if self.life.is_recorded() {
            let _ = write!(text, " Releases: {}.", self.life);
        }
        match &self.replacement {
            _ if !self.is_deprecated_in(window) && window != Window::ANY => {}
            Some(replacement) => drop(write!(text, " Replaced by `{}`.", replacement.replace("--", ""))),
            None if self.deprecated => text += " Deprecated.",
            None => {}
        }
        text
    }
}
