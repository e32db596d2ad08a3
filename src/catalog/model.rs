//! The shape and size of a model.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::FactField;
use super::FactKind::{Count, Text};
use super::weights::{Checkpoint, Weights};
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
}

struct BuiltIn {
    name: String,
    facts: Map,
    details: Details,
}

#[derive(Deserialize)]
struct Details {
    #[serde(rename = "match")]
    spellings: Vec<String>,
    params: f64,
    /// The official checkpoint comes first.
    weight_bytes: IndexMap<String, Checkpoint>,
}

static MODELS: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        models: IndexMap<String, serde_json::Value>,
    }
    let file: File = super::parse(include_str!("../../catalog/models.json"));
    let read = |(name, entry)| BuiltIn {
        name,
        facts: super::facts(Model::FIELDS, &entry),
        details: serde_json::from_value(entry).expect("an embedded catalog is valid"),
    };
    file.models.into_iter().map(read).collect()
});

/// Words that mark a relative of a catalogued model, which shares its name and not its shape.
const RELATIVES: &[&str] = &["air", "distill", "flash", "lite", "mini", "nano", "pruned", "reap", "small", "tiny"];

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
        FactField::new("architecture", Text, "The class that the checkpoint's config names"),
        FactField::new("params", Count, "The number of parameters"),
        FactField::new("attention-params", Count, "The parameters that each attention DP rank holds a copy of")
            .from("params_attention"),
        FactField::new("layers", Count, "The number of layers"),
        FactField::new("hidden-size", Count, "The width of the hidden state"),
        FactField::new("attention", Text, "The kind of attention, such as mla or gqa"),
        FactField::new("attention-heads", Count, "The number of query heads"),
        FactField::new("kv-heads", Count, "The number of key and value heads"),
        FactField::new("routed-experts", Count, "The routed experts in a layer; 0 for a dense model"),
        FactField::new("expert-size", Count, "The intermediate size of one expert").from("moe_intermediate_size"),
        FactField::new("native-mtp-layers", Count, "The MTP layers in the checkpoint; 0 if it needs a draft model"),
        FactField::new("max-context", Count, "The longest context that the config declares"),
    ];

    pub(crate) fn built_in(name: &str) -> Option<&'static Map> {
        MODELS.iter().find(|model| model.name == name).map(|model| &model.facts)
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        MODELS.iter().map(|model| model.name.as_str())
    }

    /// The catalog's model that a path, repository or served name stands for.
    pub(crate) fn recognize(text: &str, span: Span) -> Option<Model> {
        let text = text.to_ascii_lowercase();
        let (model, at) = MODELS.iter().find_map(|model| {
            Some((model, model.details.spellings.iter().find_map(|spelling| text.rfind(spelling.as_str()))?))
        })?;
        let is_other_model = |word: &str| {
            let billions = word.strip_suffix('b').and_then(|number| number.parse::<f64>().ok());
            RELATIVES.contains(&word)
                || billions.is_some_and(|billions| (billions * 1e9 / model.details.params - 1.0).abs() > 0.2)
        };
        (!text[at..].split(['-', '_', '/']).any(is_other_model)).then(|| Model {
            name: model.name.as_str().into(),
            span,
            built_in: Some(&model.facts),
            stated: Map::default(),
        })
    }

    /// A fact as stated, else as the catalog has it.
    pub(crate) fn get(&self, field: &str) -> Option<&Node> {
        self.stated.get(field).or_else(|| self.built_in?.get(field))
    }

    /// The size of the smallest checkpoint that the hints allow. A hint is any text that may name a precision.
    pub(crate) fn weights<'a>(&self, hints: impl Iterator<Item = &'a str>) -> Option<Weights> {
        let params = self.count("params")? as f64;
        let catalogued = MODELS.iter().find(|model| model.name == self.name && model.details.params == params);
        let checkpoints = catalogued.iter().flat_map(|model| &model.details.weight_bytes);
        let checkpoints = checkpoints.map(|(precision, checkpoint)| (precision.as_str(), checkpoint));
        Some(Weights::smallest(params, self.count("attention-params").unwrap_or(0) as f64, checkpoints, hints))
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
