//! The shape and size of a model.

mod built_in;
mod checkpoint;
mod config;
mod names;
mod shape;

use std::sync::Arc;

pub(crate) use checkpoint::{Checkpoint, Format};
pub(crate) use config::{ConfigError, is_shape_key, read_config};
pub(crate) use shape::{ByPart, Cache, CacheKind, Part, Shape};

use super::FactField;
use super::FactKind::{Count, Switch, Text};
use crate::base::source::Span;
use crate::base::value::{Map, Node};

/// A model's facts under the names of [`Model::FIELDS`]. The catalog's own entries have no span.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// The catalog's name, or the declared one if there is no base.
    pub(crate) name: crate::base::value::Text,
    /// Where the recipe names the model.
    pub(crate) span: Span,
    pub(crate) built_in: Option<&'static Map>,
    /// What source states, which replaces the built-in facts. Holds `repo`, `path` and `precision` too.
    pub(crate) stated: Map,
    /// Known from a config or from a repository's name. A worker's model has it whenever the shape is known.
    pub(crate) checkpoint: Option<Arc<Checkpoint>>,
}

/// What a job says of its checkpoint, beside the model's own facts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hints<'a> {
    /// Its path and its precision, the more telling first.
    pub(crate) names: &'a [crate::base::value::Text],
    /// The format that the engine is told to load.
    pub(crate) quantization: Option<&'a str>,
    /// There a bare `fp4` is MXFP4.
    pub(crate) is_amd: bool,
}

/// The facts that an estimate of memory rests on.
const SHAPE_FACTS: &[&str] =
    &["params", "layers", "hidden-size", "attention", "attention-heads", "kv-heads", "routed-experts", "expert-size"];

impl Model {
    pub(crate) const FIELDS: &[FactField] = &[
        FactField::new("repo", Text, "The Hugging Face repository"),
        FactField::new(
            "path",
            Text,
            "srt-slurm's `model.path`: a folder or a cluster alias; by default `hf:` and the repo",
        ),
        FactField::new(
            "aliases",
            super::FactKind::Texts,
            "In the site file: the other names that `model.path` has for it",
        ),
        FactField::new("precision", Text, "The checkpoint's precision, such as fp8 or fp4"),
        FactField::new("config", Text, "The checkpoint's `config.json` or its folder, relative to this file"),
        FactField::new("architecture", Text, "The class that the checkpoint's config names"),
        FactField::new("params", Count, "The number of parameters"),
        FactField::new("attention-params", Count, "The parameters that each attention DP rank holds a copy of"),
        FactField::new("layers", Count, "The number of layers"),
        FactField::new("hidden-size", Count, "The width of the hidden state"),
        FactField::new("attention", Text, "The kind of attention, such as mla or gqa"),
        FactField::new("sparse-attention", Switch, "Whether an indexer picks the tokens that latent attention reads"),
        FactField::new("attention-heads", Count, "The number of query heads"),
        FactField::new("kv-heads", Count, "The number of key and value heads"),
        FactField::new("routed-experts", Count, "The routed experts in a layer; 0 for a dense model"),
        FactField::new("expert-size", Count, "The intermediate size of one expert"),
        FactField::new("native-mtp-layers", Count, "The MTP layers in the checkpoint; 0 if it needs a draft model"),
        FactField::new("bundled-draft", Text, "The method of a draft model inside the checkpoint: dspark or none"),
        FactField::new("max-context", Count, "The longest context that the config declares"),
        FactField::new("quantization", Text, "The format of the experts or the MLP, such as fp8 or nvfp4"),
        FactField::new("fp8-block", Count, "The block size of a checkpoint in block FP8"),
    ];

    pub(crate) fn built_in(name: &str) -> Option<&'static Map> {
        Some(&built_in::named(name)?.official().facts)
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        built_in::all().iter().map(|model| model.name)
    }

    /// The checkpoints that the catalog lists for a model, the official one first.
    pub(crate) fn checkpoints(name: &str) -> &'static [Arc<Checkpoint>] {
        built_in::named(name).map_or(&[], |model| model.listed())
    }

    /// The catalog's model that a path, repository or served name stands for.
    pub(crate) fn recognize(text: &str, span: Span) -> Option<Model> {
        let model = names::recognize(text)?;
        let checkpoint = model.at_path(text);
        Some(Model {
            name: model.name.into(),
            span,
            built_in: Some(&checkpoint.unwrap_or(model.official()).facts),
            stated: Map::default(),
            checkpoint: checkpoint.cloned(),
        })
    }

    /// Settles which checkpoint is served, and takes its facts.
    pub(crate) fn choose_checkpoint(&mut self, hints: Hints) {
        let catalogued = self.built_in.and_then(|_| built_in::named(&self.name));
        let loaded_as = hints.quantization.and_then(|name| Format::named_in(name, Format::Nvfp4));
        let at_path = || self.texts(hints).find_map(|text| catalogued?.at_path(text)).cloned();
        if let Some(known) = self.checkpoint.clone().or_else(at_path) {
            let narrowed = loaded_as.filter(|format| format.bits() < known.storage.format.bits());
            match (catalogued, narrowed) {
                (Some(model), Some(format)) => self.take(model.usual(format)),
                (Some(model), None) => {
                    self.take(model.listed().iter().find(|it| Arc::ptr_eq(it, &known)).unwrap_or(model.official()))
                }
                (None, Some(format)) => self.checkpoint = Some(Arc::new(known.converted(format))),
                (None, None) => {}
            }
        } else if let Some(model) = catalogued {
            let official = model.official().storage.format;
            let plain_fp4 = if hints.is_amd || official == Format::Mxfp4 { Format::Mxfp4 } else { Format::Nvfp4 };
            let named = self.texts(hints).find_map(|text| {
                let format = Format::named_in(text, plain_fp4)?;
                // Recipes call a checkpoint by any format that it holds, so only a repository or folder can be wider.
                let is_official = format.bits() > official.bits() && !text.contains('/');
                Some(if is_official { official } else { format })
            });
            let format = named.unwrap_or(official);
            self.take(model.in_format(loaded_as.filter(|loaded| loaded.bits() < format.bits()).unwrap_or(format)));
        }
        let differs = |checkpoint: &Checkpoint| {
            let mut stated = self.stated.iter().filter(|entry| SHAPE_FACTS.contains(&entry.key.as_str()));
            stated.any(|entry| checkpoint.facts.get(&entry.key).is_none_or(|own| own.value != entry.node.value))
        };
        if self.checkpoint.as_deref().is_some_and(differs) {
            self.checkpoint = None;
        }
    }

    fn take(&mut self, checkpoint: &'static Arc<Checkpoint>) {
        self.built_in = Some(&checkpoint.facts);
        self.checkpoint = Some(checkpoint.clone());
    }

    /// Whatever may name the checkpoint or its format, the most telling first.
    fn texts<'a>(&'a self, hints: Hints<'a>) -> impl Iterator<Item = &'a str> {
        let stated = |name| self.stated.get(name).and_then(|node| node.as_str());
        let of_job = hints.names.iter().map(|name| name.as_str());
        [stated("repo"), stated("path")].into_iter().flatten().chain(of_job).chain(stated("precision"))
    }

    /// The narrowest format that the weights may have. A precision is only a label, so each hint counts, and the
    /// official checkpoint too.
    pub(crate) fn narrowest_format(&self, hints: Hints) -> Format {
        let named =
            self.texts(hints).chain(hints.quantization).filter_map(|text| Format::named_in(text, Format::Mxfp4));
        let named = named.min_by_key(|format| format.bits()).unwrap_or(Format::Mxfp4);
        let official = self.built_in.and_then(|_| Some(built_in::named(&self.name)?.official().storage.format));
        match official.map_or(named.bits(), |official| official.bits().min(named.bits())) {
            4 => Format::Mxfp4,
            8 => Format::Fp8,
            _ => Format::Bf16,
        }
    }

    /// The checkpoint, if its config was read and the job names that very one.
    pub(crate) fn certain_checkpoint(&self, hints: Hints) -> Option<&Checkpoint> {
        let checkpoint = self.checkpoint.as_deref().filter(|checkpoint| !checkpoint.is_assumed)?;
        let is_named = |repo| self.texts(hints).any(|text| built_in::ends_with_repo(text, repo));
        checkpoint.repo.is_none_or(is_named).then_some(checkpoint)
    }

    /// A fact as stated, else as the catalog has it.
    pub(crate) fn get(&self, field: &str) -> Option<&Node> {
        self.stated.get(field).or_else(|| self.built_in?.get(field))
    }

    /// The KV heads of a model whose attention splits them over GPUs, as latent attention does not.
    pub(crate) fn grouped_kv_heads(&self) -> Option<i64> {
        let is_grouped = self.get("attention").and_then(|kind| kind.as_str()).is_none_or(|kind| kind.ends_with("gqa"));
        self.count("kv-heads").filter(|heads| *heads > 0 && is_grouped)
    }

    pub(crate) fn count(&self, field: &str) -> Option<i64> {
        self.get(field)?.as_int()
    }
}
