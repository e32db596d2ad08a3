//! What the launcher of each 1.x fleet does about a pinned acceptance.

use super::Tree;
use super::layout;

/// Each is a step that only some launchers have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// It writes the master's `SYNTHETIC_ACCEPTANCE_LENGTH` into the recipe of a throughput job.
    AddsPin,
    /// It runs `EVAL_CONFIG_FILE` in an accuracy job.
    SwapsRecipe,
    /// It deletes TensorRT-LLM's pin from the recipe of an agentic accuracy job.
    RemovesPin,
}

/// The frameworks whose recipes a launcher can add a pin to. With any other it stops.
pub(crate) const PINNED_FRAMEWORKS: [&str; 2] = ["dynamo-sglang", "dynamo-vllm"];

impl Step {
    const ALL: [Step; 3] = [Self::AddsPin, Self::SwapsRecipe, Self::RemovesPin];

    /// The steps that a launcher's text shows.
    pub(super) fn of_launcher(text: &str) -> Vec<Step> {
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let has = |step: &Step| code.clone().any(|line| step.marks().iter().any(|mark| line.contains(mark)));
        Self::ALL.into_iter().filter(has).collect()
    }

    fn marks(self) -> &'static [&'static str] {
        match self {
            Self::AddsPin => &["inject_synthetic_acceptance", "SYNTHETIC_ACCEPTANCE"],
            Self::SwapsRecipe => &["EVAL_CONFIG_FILE"],
            Self::RemovesPin => &["FORCE_NUM_ACCEPTED_TOKENS"],
        }
    }

    /// The fleets that have it at InferenceX's `843c6254`, which count where a launcher is not at hand.
    pub(crate) fn known_fleets(self) -> &'static [&'static str] {
        match self {
            Self::AddsPin => &["gb200-nv", "gb300-nv", "b200-nscale"],
            Self::SwapsRecipe => &["gb300-nv", "b200-nscale", "b200-dgxc"],
            Self::RemovesPin => &["gb300-nv"],
        }
    }

    /// A fleet of a runner label whose launcher lacks this step.
    pub(crate) fn lacking<'a>(self, label: &'a str, tree: Option<&'a Tree>) -> Option<&'a str> {
        let fleets = tree.map_or_else(|| [layout::fleet(label)].into(), |tree| tree.fleets(label));
        fleets.into_iter().find(|fleet| match tree.and_then(|tree| tree.launcher_steps.get(*fleet)) {
            Some(steps) => !steps.contains(&self),
            // A label that only names a GPU may stand for any fleet that has it.
            None => !self.known_fleets().iter().any(|known| fleet.starts_with(known) || layout::gpu(known) == *fleet),
        })
    }
}
