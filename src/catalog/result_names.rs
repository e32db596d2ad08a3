//! One name for each model, framework and precision that results and recipes spell in several ways.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::value::Text;

#[derive(Deserialize)]
pub(crate) struct ResultNames {
    models: Spellings,
    model_name_ends: Vec<String>,
    pub(crate) frameworks: Spellings,
    pub(crate) precisions: Spellings,
    pub(crate) speculation: Spellings,
}

#[derive(Deserialize)]
pub(crate) struct Spellings(BTreeMap<String, Vec<String>>);

pub(crate) static RESULT_NAMES: LazyLock<ResultNames> =
    LazyLock::new(|| super::parse(include_str!("../../catalog/result-names.json")));

impl Spellings {
    pub(crate) fn known(&self, spelling: &str) -> Option<&str> {
        let is_same = |other: &String| other.eq_ignore_ascii_case(spelling);
        self.0.iter().find(|(name, others)| is_same(name) || others.iter().any(is_same)).map(|(name, _)| name.as_str())
    }

    /// A spelling that the catalog lacks stands for itself.
    pub(crate) fn name(&self, spelling: &str) -> Text {
        self.known(spelling).map_or_else(|| Text::from(spelling).to_lowercase(), Text::from)
    }
}

impl ResultNames {
    /// The model that a prefix, a repository or a path stands for. Unlike [`super::Model::recognize`], this keeps
    /// the releases of one architecture apart, since each has results of its own.
    pub(crate) fn model(&self, spelling: &str) -> Text {
        let last = spelling.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default().to_lowercase();
        let mut words: Vec<&str> = Vec::new();
        for word in last.split(['-', '_', ' ']).filter(|word| !word.is_empty()) {
            if !words.is_empty() && self.model_name_ends.iter().any(|end| end == word) {
                break;
            }
            words.push(word);
        }
        self.models.known(&words.concat()).map_or_else(|| words.join("-").into(), Text::from)
    }
}
