//! The models of `catalog/models.json`, and which of a model's checkpoints a job serves.

use std::sync::{Arc, LazyLock, OnceLock};

use serde::Deserialize;

use super::checkpoint::{Checkpoint, Format, Storage};
use super::shape::Shape;
use crate::base::source::Span;

/// The names of the models. Each has a line of the file, which is parsed only if that model is used.
static MODELS: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let lines = include_str!("../../../catalog/models.json").lines().filter(|line| line.starts_with("  [\""));
    lines.map(BuiltIn::new).collect()
});

pub(super) struct BuiltIn {
    pub(super) name: &'static str,
    /// What paths and served names call it, its own name included.
    pub(super) spellings: Vec<&'static str>,
    json: &'static str,
    listed: OnceLock<Vec<Arc<Checkpoint>>>,
    /// For each format, the checkpoint that stands in where none is listed.
    usual: [OnceLock<Arc<Checkpoint>>; Format::ALL.len()],
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Details {
    shape: Shape,
    /// The official one comes first.
    checkpoints: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    repo: &'static str,
    format: Format,
    /// Without it, what is usual for the format.
    storage: Option<Storage>,
    /// The storage is that of a relative's config.
    #[serde(default)]
    assumed: bool,
    fp8_block: Option<i64>,
}

pub(super) fn all() -> &'static [BuiltIn] {
    &MODELS
}

pub(super) fn named(name: &str) -> Option<&'static BuiltIn> {
    MODELS.iter().find(|model| model.name == name)
}

impl BuiltIn {
    /// Reads the start of a line such as `["name", "spelling", {"shape": ...}],`.
    fn new(line: &'static str) -> Self {
        let (names, json) = line.split_at(line.find('{').expect("an embedded catalog is valid"));
        let spellings: Vec<&str> = names.split('"').skip(1).step_by(2).collect();
        let json = json.trim_end_matches([']', ',']);
        Self { name: spellings[0], spellings, json, listed: OnceLock::new(), usual: Default::default() }
    }

    pub(super) fn listed(&self) -> &[Arc<Checkpoint>] {
        self.listed.get_or_init(|| {
            let Details { shape, checkpoints } = crate::catalog::parse(self.json);
            let known =
                checkpoints.iter().find_map(|listed| listed.storage.clone()).expect("some checkpoint has a config");
            let read = |listed: Listed| {
                let is_assumed = listed.assumed || listed.storage.is_none() && listed.format != Format::Bf16;
                let storage = listed.storage.unwrap_or_else(|| Storage {
                    fp8_block: listed.fp8_block,
                    ..Storage::usual(listed.format, &shape, &known)
                });
                let checkpoint = Checkpoint::new(shape.clone(), storage, Span::default());
                Arc::new(Checkpoint { repo: Some(listed.repo), is_assumed, ..checkpoint })
            };
            checkpoints.into_iter().map(read).collect()
        })
    }

    pub(super) fn official(&self) -> &Arc<Checkpoint> {
        &self.listed()[0]
    }

    /// The checkpoint whose repository a path ends with.
    pub(super) fn at_path(&self, path: &str) -> Option<&Arc<Checkpoint>> {
        self.listed().iter().find(|checkpoint| checkpoint.repo.is_some_and(|repo| ends_with_repo(path, repo)))
    }

    pub(super) fn in_format(&self, format: Format) -> &Arc<Checkpoint> {
        let stored_as = |format| self.listed().iter().find(|checkpoint| checkpoint.storage.format == format);
        // Recipes call MXFP8 `fp8` too.
        let listed = stored_as(format).or_else(|| stored_as(Format::Mxfp8).filter(|_| format == Format::Fp8));
        listed.unwrap_or_else(|| self.usual(format))
    }

    pub(super) fn usual(&self, format: Format) -> &Arc<Checkpoint> {
        self.usual[format as usize].get_or_init(|| Arc::new(self.official().converted(format)))
    }
}

pub(super) fn ends_with_repo(path: &str, repo: &str) -> bool {
    let path = path.trim_end_matches('/').as_bytes();
    path.len().checked_sub(repo.len()).is_some_and(|at| path[at..].eq_ignore_ascii_case(repo.as_bytes()))
}
