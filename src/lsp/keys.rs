//! The keys that may stand below a path, from every catalog. Completion lists them, and hover describes one.

use super::context::{CursorContext, LazyContext};
use super::workspace::Language;
use crate::catalog::{DynamoCatalog, FactField, Flag, FlagCatalog, FlagKind, FlagSet, Hardware, Release, Window};
use crate::engine::{self, RoleKind};
use crate::expr::{Reference, Setting, Shape};
use crate::inferencex;
use crate::inferencex::fields::Kind;
use crate::srt::fields::{Suggestions, Type};
use crate::srt::{self, RolePart};

#[derive(Clone, Default)]
pub(super) struct Key {
    pub(super) name: String,
    /// A few words beside the name: whose key it is, and what it takes.
    pub(super) detail: String,
    /// Markdown.
    pub(super) about: String,
    /// The values that are known to work.
    pub(super) choices: Vec<String>,
    /// The choices are text, which needs quotes in source.
    pub(super) takes_text: bool,
    pub(super) deprecated: bool,
}

/// What a path leads into.
#[derive(Clone, Copy)]
pub(super) enum Subject<'p> {
    /// The settings of source, or those of one role.
    Settings {
        per_role: bool,
    },
    /// A setting that is none of the below, with the keys after it.
    Setting(Setting, &'p [&'p str]),
    /// The engine's flags, with the keys that lead into one of them.
    Flags(&'p [&'p str]),
    Variables(&'p [&'p str]),
    /// srt-slurm's fields, with the path among them.
    Fields(&'p [&'p str]),
    Unknown,
}

impl<'p> Subject<'p> {
    /// Also gives the role that the path names.
    pub(super) fn of(language: Language, path: &'p [&'p str]) -> (Self, Option<RoleKind>) {
        match language {
            Language::Source => Self::in_source(path),
            Language::Yaml => Self::in_yaml(path),
        }
    }

    fn in_source(path: &'p [&'p str]) -> (Self, Option<RoleKind>) {
        let role = path.first().and_then(|first| RoleKind::named(first));
        let Some((first, keys)) = path[usize::from(role.is_some())..].split_first() else {
            return (Self::Settings { per_role: role.is_some() }, role);
        };
        let subject = match Setting::named(first) {
            Some(Setting::Flags) => Self::Flags(keys),
            Some(Setting::Env) => Self::Variables(keys),
            Some(Setting::Srt) => Self::Fields(keys),
            Some(setting) => Self::Setting(setting, keys),
            None => Self::Unknown,
        };
        (subject, role)
    }

    fn in_yaml(path: &'p [&'p str]) -> (Self, Option<RoleKind>) {
        let path = without_layer(path);
        match srt::role_part(path) {
            Some((role, RolePart::Flags, keys)) => (Self::Flags(keys), Some(role)),
            Some((role, RolePart::Env, keys)) => (Self::Variables(keys), Some(role)),
            other => (Self::Fields(path), other.map(|(role, ..)| role)),
        }
    }

    /// How an expression would read it. A whole section has too many values to be of use.
    pub(super) fn reference(self, role: Option<RoleKind>) -> Option<Reference> {
        let (setting, keys) = match self {
            Self::Setting(setting, keys) => (setting, keys),
            Self::Flags(keys) => (Setting::Flags, keys),
            Self::Variables(keys) => (Setting::Env, keys),
            Self::Fields(keys) => (Setting::Srt, keys),
            Self::Settings { .. } | Self::Unknown => return None,
        };
        let is_one_value = setting.shape() != Shape::Section || !keys.is_empty();
        is_one_value.then(|| Reference::Setting { setting, role, keys: keys.iter().map(|&key| key.into()).collect() })
    }

    /// `around` is costly in a large workspace, and is worked out only for the keys that depend on it.
    pub(super) fn keys(self, around: &LazyContext) -> Vec<Key> {
        match self {
            Self::Settings { per_role } => settings(per_role),
            Self::Setting(setting, []) if setting.shape() == Shape::Facts => facts(setting.fact_fields()),
            Self::Setting(Setting::Inferencex, path) => master_fields(path),
            Self::Setting(setting, []) => {
                setting.parts().iter().map(|part| Key::named(part, setting.name(), "")).collect()
            }
            Self::Flags(path) => engine_flags(path, around, |catalog, release| catalog.window(release)),
            Self::Variables([]) => variables(around),
            Self::Fields(path) if path == srt::SHARED_ENV => variables(around),
            Self::Fields(path) if path == srt::FRONTEND_ARGS && around.uses_dynamo => {
                let frontend = DynamoCatalog::get().frontend();
                frontend.into_iter().flat_map(|set| flags(set, "Dynamo frontend", Window::ANY, Window::ANY)).collect()
            }
            Self::Fields(path) => srt_fields(path, around),
            Self::Setting(..) | Self::Variables(_) | Self::Unknown => Vec::new(),
        }
    }

    /// The key in any of its spellings. A flag that this release lacks is found too, and tells its releases.
    pub(super) fn key(self, name: &str, around: &LazyContext) -> Option<Key> {
        let Self::Flags(path) = self else { return self.keys(around).into_iter().find(|key| key.name == name) };
        let mut names = vec![name.into()];
        if path.is_empty() {
            names.extend(around.engines.iter().map(|(kind, _)| engine::of(*kind).slot(name).name));
        }
        let keys = engine_flags(path, around, |_, _| Window::ANY);
        names.iter().find_map(|name| keys.iter().find(|key| key.name == name)).cloned()
    }
}

/// The path inside `base` or an override.
pub(super) fn without_layer<'p>(path: &'p [&'p str]) -> &'p [&'p str] {
    path.split_first().filter(|(first, _)| srt::deployment::Layer::of(first).is_some()).map_or(path, |(_, rest)| rest)
}

impl Key {
    fn named(name: &str, detail: &str, about: &str) -> Self {
        Self { name: name.into(), detail: detail.into(), about: about.into(), ..Self::default() }
    }

    /// `None` stands for true and false.
    fn choosing(self, texts: Option<&[&str]>) -> Self {
        let choices = texts.unwrap_or(&["true", "false"]).iter().map(|choice| choice.to_string()).collect();
        Self { choices, takes_text: texts.is_some(), ..self }
    }
}

fn settings(per_role: bool) -> Vec<Key> {
    let settings = Setting::all().filter(|setting| !per_role || setting.is_per_role()).map(|setting| {
        let detail = if setting.shape() == Shape::Section { "section" } else { "setting" };
        Key::named(setting.name(), detail, setting.description())
    });
    let role = |role: RoleKind| Key::named(role.name(), "role", "Settings for the workers of this role alone");
    settings.chain(RoleKind::ALL.into_iter().filter(|_| !per_role).map(role)).collect()
}

fn facts(fields: &[FactField]) -> Vec<Key> {
    fields.iter().map(|field| Key::named(field.name, "fact", field.description)).collect()
}

fn master_fields(path: &[&str]) -> Vec<Key> {
    let fields = path.iter().fold(inferencex::SETTINGS.to_vec(), |fields, key| {
        match fields.iter().find(|field| field.name == *key).map(|field| field.kind) {
            Some(Kind::Record(groups)) => groups.concat(),
            _ => Vec::new(),
        }
    });
    let key = |field: inferencex::fields::Field| {
        Key::named(field.name, "InferenceX field", field.description).choosing(match field.kind {
            Kind::Bool => None,
            Kind::Choice(choices) => Some(choices),
            _ => Some(&[]),
        })
    };
    fields.into_iter().map(key).collect()
}

fn srt_fields(path: &[&str], around: &CursorContext) -> Vec<Key> {
    let engine = if let [(only, _)] = around.engines.as_slice() { Some(only.name()) } else { None };
    let fields = srt::fields::below(around.schema, path, engine).into_iter();
    let key = |field: &srt::fields::Field| {
        let is_switch = field.choices.is_empty() && field.types.iter().any(|kind| *kind == Type::Bool);
        let key = Key::named(field.name, &field.types.describe(&field.choices), &field.describe());
        let is_gpu = field.suggests == Some(Suggestions::Hardware);
        let choices = if is_gpu { Hardware::names().collect() } else { field.choices.clone() };
        key.choosing((!is_switch).then_some(&choices))
    };
    fields.filter(|field| field.exists_in(around.srt_release)).map(key).collect()
}

fn variables(around: &CursorContext) -> Vec<Key> {
    let mut keys = Vec::new();
    for (engine, release) in around.engines.iter().map(|(kind, release)| (engine::of(*kind), *release)) {
        let catalog = engine.catalog();
        for name in catalog.variables(catalog.window(release)) {
            let about = catalog.variable(name).map(|life| format!("Releases: {life}.")).unwrap_or_default();
            keys.push(Key::named(name, &format!("{} variable", engine.title()), &about));
        }
    }
    keys
}

/// `listed` gives the releases whose flags are wanted. Types and choices are always those of the recipe's release.
fn engine_flags(path: &[&str], around: &CursorContext, listed: fn(&FlagCatalog, Release) -> Window) -> Vec<Key> {
    let mut keys = Vec::new();
    for &(kind, release) in &around.engines {
        let (engine, catalog) = (engine::of(kind), FlagCatalog::of(kind));
        let inside =
            |set: &FlagSet, key: &&str| catalog.inner(set.get(key).or_else(|| set.get(&engine.slot(key).name))?);
        if let Some(set) = path.iter().try_fold(&catalog.flags, inside) {
            keys.extend(flags(set, engine.title(), listed(catalog, release), catalog.window(release)));
        }
        // Dynamo's options are no part of a config file.
        if path.is_empty() && around.uses_dynamo && engine.takes_command_line() {
            let worker = DynamoCatalog::get().worker(kind);
            keys.extend(worker.into_iter().flat_map(|set| flags(set, "Dynamo worker", Window::ANY, Window::ANY)));
        }
    }
    keys
}

fn flags<'a>(set: &'a FlagSet, owner: &'a str, listed: Window, release: Window) -> impl Iterator<Item = Key> + 'a {
    set.iter(listed).flat_map(move |flag| {
        let key = describe(flag, owner, release);
        let spellings = flag.spellings().filter(move |spelling| flag.life_of(spelling).meets(listed));
        spellings.map(move |spelling| Key { name: spelling.into(), ..key.clone() })
    })
}

fn describe(flag: &Flag, owner: &str, release: Window) -> Key {
    let kind = flag.kind_in(release);
    let choices = if kind == FlagKind::Bool { vec!["true".into(), "false".into()] } else { flag.values(release) };
    // The heading gives the type already.
    let mut about = flag.describe_in(release).replacen(&format!("Takes {}. ", kind.description()), "", 1);
    if kind != FlagKind::Bool && !choices.is_empty() {
        let heading = if flag.checks_choices(release) { "Choices" } else { "Known values" };
        about += &format!("\n\n{heading}: `{}`.", choices.join("`, `"));
    }
    Key {
        name: flag.name.into(),
        detail: format!("{owner}: {}", kind.description()),
        about,
        choices,
        takes_text: !matches!(kind, FlagKind::Bool | FlagKind::Int | FlagKind::Float)
            && flag.item != Some(FlagKind::Int),
        deprecated: flag.is_deprecated_in(release),
    }
}
