//! The one definition of srt-slurm's fields. It feeds the checker, the `srt` block, the JSON Schemas and completion.

mod check;
mod published;
mod types;
mod unknown;

use std::ops::Deref;
use std::sync::{LazyLock, OnceLock};

pub(crate) use check::{check_fields, check_role_fields};
use indexmap::IndexMap;
pub(crate) use published::Published;
use serde::{Deserialize, Deserializer};
pub(crate) use types::{Type, Types, boolean};

use crate::base::version::Version;
use crate::srt::Schema;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../catalog/srt-slurm.json")).expect("the embedded catalog is valid")
});

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Catalog {
    /// A path with `<name>` in it stands for one path for each member of that group.
    groups: IndexMap<&'static str, Vec<&'static str>>,
    /// In the order in which files are written, and each after its parent.
    fields: Vec<Definition>,
    benchmark_shared: Vec<&'static str>,
    benchmark_types: IndexMap<&'static str, Vec<&'static str>>,
    cluster: IndexMap<&'static str, Types>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    path: &'static str,
    /// The one schema that has the field, if not both do.
    schema: Option<u8>,
    #[serde(rename = "type")]
    pub(crate) types: Types,
    #[serde(default)]
    pub(crate) required: bool,
    /// Null if there is none.
    #[serde(default)]
    pub(crate) default: serde_json::Value,
    /// The known values. The loader refuses others only where the type is [`Type::Choice`].
    #[serde(default)]
    pub(crate) choices: Vec<&'static str>,
    /// The engines that have the field; empty for all.
    #[serde(default)]
    pub(crate) engines: Vec<&'static str>,
    /// The first and last release of schema 1 with the field, where its section's differ.
    #[serde(default, deserialize_with = "release")]
    pub(crate) since: Option<Version>,
    #[serde(default, deserialize_with = "release")]
    pub(crate) until: Option<Version>,
    /// The branch that has a field which no release has, or `unpublished`.
    pub(crate) fork: Option<&'static str>,
    /// The other catalog that editors complete the field from.
    pub(crate) suggests: Option<Suggestions>,
    #[serde(rename = "about")]
    pub(crate) description: &'static str,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Suggestions {
    Hardware,
    FrontendFlags,
}

fn release<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Version>, D::Error> {
    Version::parse(<&str>::deserialize(deserializer)?).map(Some).ok_or_else(|| serde::de::Error::custom("no release"))
}

/// A field at its place in one layout.
pub(crate) struct Field {
    pub(crate) name: &'static str,
    definition: &'static Definition,
    /// The fields of a section, or of each section in a list. A name comes twice if engines differ on it.
    pub(crate) children: Fields,
}

/// The fields of one section, in the order in which files are written.
#[derive(Default)]
pub(crate) struct Fields(Vec<Field>);

impl Fields {
    pub(super) fn named(&self, name: &str) -> Option<&Field> {
        self.find(name, None)
    }

    /// The first field of a name that suits an engine.
    pub(super) fn find(&self, name: &str, engine: Option<&str>) -> Option<&Field> {
        self.iter().find(|field| field.name == name && field.suits(engine))
    }

    /// A name's place in the order. An unknown one comes last.
    pub(super) fn rank(&self, name: &str) -> usize {
        self.iter().position(|field| field.name == name).unwrap_or(usize::MAX)
    }
}

impl Deref for Fields {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0
    }
}

impl Deref for Field {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        self.definition
    }
}

impl Field {
    /// Without an engine, every field suits.
    pub(crate) fn suits(&self, engine: Option<&str>) -> bool {
        self.engines.is_empty() || engine.is_none_or(|engine| self.engines.contains(&engine))
    }

    /// Without a release, a field of any release or fork exists.
    pub(crate) fn exists_in(&self, release: Option<Version>) -> bool {
        release.is_none_or(|release| {
            release.major != 1
                || (self.fork.is_none()
                    && self.since.is_none_or(|since| since <= release)
                    && self.until.is_none_or(|until| release <= until))
        })
    }

    /// Whether the keys below it are free, as they are in `environment`.
    pub(crate) fn is_map(&self) -> bool {
        self.types.iter().any(|kind| matches!(kind, Type::Map(_)))
    }

    pub(crate) fn is_text_map(&self) -> bool {
        self.types.iter().any(|kind| matches!(kind, Type::Map(item) if **item == Type::Text))
    }

    /// A few sentences for an editor's hover and for JSON Schemas.
    pub(crate) fn describe(&self) -> String {
        let default = self.default.as_str().map_or_else(|| self.default.to_string(), str::to_owned);
        let sentences = [
            Some(self.description.to_owned()),
            (!self.default.is_null()).then(|| format!("Default: `{default}`.")),
            (!self.engines.is_empty()).then(|| format!("Only for {}.", self.engines.join(" and "))),
            self.since.map(|since| format!("In schema 1, since srt-slurm {since}.")),
            self.until.map(|until| format!("Removed after srt-slurm {until}.")),
            self.fork.map(|_| "No release of srt-slurm has it.".to_owned()),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// The top-level fields of a layout.
pub(crate) fn top(schema: Schema) -> &'static Fields {
    static TREES: [OnceLock<Fields>; 2] = [const { OnceLock::new() }; 2];
    TREES[schema as usize].get_or_init(|| {
        let mut fields = Fields::default();
        for definition in CATALOG.fields.iter().filter(|field| field.schema.is_none_or(|only| only == schema as u8 + 1))
        {
            add(&mut fields, definition.path, "", definition);
        }
        fields
    })
}

/// Adds a field at `path` and then `rest`, wherever this layout has the sections on the way.
fn add(fields: &mut Fields, path: &'static str, rest: &'static str, definition: &'static Definition) {
    let (first, below) = path.split_once('.').unwrap_or((path, ""));
    if first.starts_with('<') {
        return CATALOG.groups[first].iter().for_each(|member| add(fields, member, below, definition));
    }
    let (path, rest) = if below.is_empty() { (rest, "") } else { (below, rest) };
    if path.is_empty() {
        return fields.0.push(Field { name: first, definition, children: Fields::default() });
    }
    for parent in fields.0.iter_mut().filter(|field| field.name == first) {
        add(&mut parent.children, path, rest, definition);
    }
}

/// The field at a path. The items of a list have no step of their own: `["services", "name"]`.
pub(crate) fn at(schema: Schema, path: &[impl AsRef<str>]) -> Option<&'static Field> {
    let (last, parents) = path.split_last()?;
    children(schema, parents)?.named(last.as_ref())
}

fn children(schema: Schema, path: &[impl AsRef<str>]) -> Option<&'static Fields> {
    path.iter().try_fold(top(schema), |fields, key| Some(&fields.named(key.as_ref())?.children))
}

/// The fields that may stand below a path, each name once. Without a schema, as in source, those of both layouts.
pub(crate) fn below(schema: Option<Schema>, path: &[impl AsRef<str>], engine: Option<&str>) -> Vec<&'static Field> {
    let schemas = [Schema::V2, Schema::V1].into_iter().filter(|each| schema.is_none_or(|schema| schema == *each));
    let mut found: Vec<&Field> = Vec::new();
    for field in schemas
        .filter_map(|schema| children(schema, path))
        .flat_map(|fields| fields.iter())
        .filter(|field| field.suits(engine))
    {
        if found.iter().all(|earlier| earlier.name != field.name) {
            found.push(field);
        }
    }
    found
}

/// Whether schema 2 lets a type of benchmark set a key. `None` for a type that it does not know.
pub(crate) fn benchmark_uses(benchmark_type: &str, key: &str) -> Option<bool> {
    Some(CATALOG.benchmark_types.get(benchmark_type)?.contains(&key) || CATALOG.benchmark_shared.contains(&key))
}

/// The top-level keys of `srtslurm.yaml`, in either generation.
pub(super) fn cluster() -> &'static IndexMap<&'static str, Types> {
    &CATALOG.cluster
}
