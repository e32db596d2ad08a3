//! What a recipe says of one srt-slurm job. Source and YAML both become this, so rules and writers need not know which
//! it was.

mod allocation;
mod field;
pub(crate) mod key;
mod meaning;
pub(crate) mod names;
mod nodes;
pub(crate) mod ports;
mod service;

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::str::FromStr;

pub(crate) use allocation::Allocation;
pub(crate) use field::{Field, Key};
pub(crate) use meaning::{Layer, integer, resembles_recipe};
pub(crate) use service::Service;

use crate::base::source::Span;
use crate::base::value::{Entry, Map};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Hardware, Model, Release};
use crate::engine::{Origin, RoleKind};

/// Holds what the recipe states, wrong types and unknown keys included. Defaults are never filled in.
#[derive(Clone, Debug)]
pub(crate) struct Deployment {
    pub(crate) common: Common,
    pub(crate) release: Release,
    /// Each role that states anything, in the order of [`RoleKind::ALL`].
    pub(crate) roles: Vec<Role>,
}

/// All of a deployment but its roles. The jobs of a loop often differ only in those, in their name and in their
/// concurrencies, so this type has no method that reads any of the three.
#[derive(Clone, Debug)]
pub(crate) struct Common {
    pub(crate) origin: Origin,
    /// Where a finding about the whole job belongs: the recipe's name, or the first key of its YAML.
    pub(crate) span: Span,
    /// The layout of `fields`, and the release whose rules apply.
    pub(crate) target: Target,
    /// `None` for an engine that recipec has no facts about.
    pub(crate) engine: Option<EngineKind>,
    pub(crate) model: Option<Model>,
    pub(crate) hardware: Option<Hardware>,
    /// Every other field, the engine's name included.
    pub(crate) fields: Map,
}

impl Deref for Deployment {
    type Target = Common;

    fn deref(&self) -> &Common {
        &self.common
    }
}

impl DerefMut for Deployment {
    fn deref_mut(&mut self) -> &mut Common {
        &mut self.common
    }
}

impl Deployment {
    #[inline]
    pub(crate) fn role(&self, kind: RoleKind) -> Option<&Role> {
        self.roles.iter().find(|role| role.kind == kind)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Role {
    pub(crate) kind: RoleKind,
    /// Where a finding about the whole role belongs.
    pub(crate) span: Span,
    /// As the target's layout has it: shared nodes are `0` in schema 1 and `colocate` in schema 2.
    pub(crate) nodes: Option<Entry>,
    pub(crate) workers: Option<Entry>,
    /// GPUs in each worker.
    pub(crate) gpus: Option<Entry>,
    /// Keys as they were spelt. An empty map that YAML states stays in the deployment's `fields`.
    pub(crate) flags: Map,
    pub(crate) env: Map,
}

impl Role {
    pub(crate) fn bare(kind: RoleKind, span: Span) -> Self {
        let (nodes, workers, gpus, flags, env) = Default::default();
        Self { kind, span, nodes, workers, gpus, flags, env }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Schema {
    V1,
    V2,
}

/// An srt-slurm version: `1`, `2` or a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) schema: Schema,
    /// `None` accepts what any release or pinned fork of the schema has.
    pub(crate) release: Option<Version>,
}

impl Target {
    pub(crate) const LAST_V1: Version = Version::new(1, 0, 68);

    pub(crate) const fn any(schema: Schema) -> Self {
        Self { schema, release: None }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, Version::parse(text)) {
            ("1", _) => Ok(Self { schema: Schema::V1, release: Some(Self::LAST_V1) }),
            ("2", _) => Ok(Self::any(Schema::V2)),
            (_, release @ Some(Version { major: 1, .. })) => Ok(Self { schema: Schema::V1, release }),
            (_, release @ Some(Version { major: 2, .. })) => Ok(Self { schema: Schema::V2, release }),
            _ => Err(format!("`{text}` is no srt-slurm version: give 1, 2 or a release such as 1.0.53")),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.release {
            Some(release) => release.fmt(f),
            None => f.write_str(["1.x", "2.x"][self.schema as usize]),
        }
    }
}
