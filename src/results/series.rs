//! What the results of one curve have in common.

use crate::base::value::Text;
use crate::catalog::RESULT_NAMES;
use crate::inferencex::layout;
use crate::srt::Workload;

/// Each name is the catalog's, and is empty if the file does not tell it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Series {
    pub(super) model: Text,
    pub(super) hardware: Text,
    pub(super) framework: Text,
    pub(super) precision: Text,
    /// `none` or `mtp`.
    pub(super) speculation: Text,
    /// `None` where one curve holds both kinds of job.
    pub(super) is_disaggregated: Option<bool>,
    /// The KV cache is offloaded to the host.
    pub(super) offloads: bool,
    pub(super) workload: Option<Workload>,
    /// The prompts of a benchmark that has no lengths.
    pub(super) dataset: Text,
}

impl Series {
    /// The parts of its name.
    pub(super) fn words(&self) -> Vec<Text> {
        let when = |holds: bool, word: &str| if holds { Text::from(word) } else { Text::default() };
        let words = [
            self.model.clone(),
            self.hardware.clone(),
            self.framework.clone(),
            self.precision.clone(),
            if self.speculation == "none" { "stp".into() } else { self.speculation.clone() },
            when(self.is_disaggregated == Some(true), "disagg"),
            when(self.offloads, "offload"),
            self.workload.map(|workload| workload.to_string().into()).unwrap_or_default(),
            self.dataset.clone(),
        ];
        words.into_iter().filter(|word| !word.is_empty()).collect()
    }

    pub(super) fn name(&self) -> String {
        self.words().join(" ")
    }

    /// Whether a word, in any of its spellings, describes it.
    pub(super) fn has_word(&self, word: &str) -> bool {
        let names = &*RESULT_NAMES;
        self.words().iter().any(|own| own.eq_ignore_ascii_case(word))
            || word == "agg" && self.is_disaggregated == Some(false)
            || is_same_model(&self.model, &names.model(word))
            || self.framework == names.frameworks.name(word)
            || self.precision == names.precisions.name(word)
            || self.speculation == names.speculation.name(word)
    }

    /// The site draws agentic results with and without speculation as one curve.
    pub(super) fn pools_speculation(&self) -> bool {
        self.workload == Some(Workload::Agentic)
    }

    pub(super) fn has_same_workload(&self, other: &Series) -> bool {
        self.workload == other.workload && self.dataset == other.dataset
    }

    /// Whether the same model did the same work in both.
    pub(super) fn is_comparable(&self, other: &Series) -> bool {
        self.has_same_workload(other) && is_same_model(&self.model, &other.model)
    }

    /// In how many parts two series differ.
    pub(super) fn distance(&self, other: &Series) -> usize {
        let differences = [
            !is_same_model(&self.model, &other.model),
            self.hardware != other.hardware,
            self.framework != other.framework,
            self.precision != other.precision,
            self.speculation != other.speculation,
            self.is_disaggregated.zip(other.is_disaggregated).is_some_and(|(own, other)| own != other),
            self.offloads != other.offloads,
            !self.has_same_workload(other),
        ];
        differences.into_iter().filter(|differs| *differs).count()
    }
}

/// A model that the catalog lacks keeps the hyphens of its repository, which its prefix does not have.
pub(super) fn is_same_model(one: &str, other: &str) -> bool {
    let letters = |name| str::chars(name).filter(|c| *c != '-');
    letters(one).eq(letters(other))
}

/// The GPU of a runner's label, such as `cluster:b200-dgxc`.
pub(super) fn hardware_name(label: &str) -> Text {
    Text::from(layout::gpu(layout::fleet(label))).to_lowercase()
}
