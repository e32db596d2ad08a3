//! The models and GPUs that recipec has no facts about, so that the rules which need those did not run.

use std::collections::BTreeSet;

use crate::base::value::Text;
use crate::srt::Common;
use crate::srt::deployment::key;

#[derive(Default)]
pub(crate) struct Unrecognized {
    pub(crate) models: BTreeSet<Text>,
    pub(crate) gpus: BTreeSet<Text>,
}

impl Unrecognized {
    pub(crate) fn add(&mut self, job: &Common) {
        match &job.model {
            Some(model) if model.get("layers").or(model.get("params")).is_some() => {}
            Some(model) => drop(self.models.insert(model.name.clone())),
            None => self.models.extend(job.get(key::MODEL_PATH).text().map(Text::from)),
        }
        match &job.hardware {
            Some(hardware) if hardware.get("memory").is_some() => {}
            Some(hardware) => drop(self.gpus.insert(hardware.name.clone())),
            None => self.gpus.extend(job.get(key::GPU_TYPE).text().map(Text::from)),
        }
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        // A set's own `append` builds it anew, and this runs for each recipe.
        self.models.extend(std::mem::take(&mut other.models));
        self.gpus.extend(std::mem::take(&mut other.gpus));
    }
}
