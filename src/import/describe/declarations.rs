//! The `model` and `hardware` declarations of one source file.

use crate::base::value::Text;
use crate::catalog::{Hardware, Model};
use crate::expr::PRECISIONS;
use crate::import::names::{self, Names};
use crate::syntax::spell;

#[derive(Default)]
pub(in crate::import) struct Declarations {
    pub(in crate::import) names: Names,
    /// Each declaration's name, and what follows the name.
    models: Vec<(String, String)>,
    hardware: Vec<(Text, Site)>,
}

#[derive(Clone)]
pub(super) struct Site {
    pub(super) name: String,
    /// What that name writes as the GPU's type.
    pub(super) gpu_type: String,
    pub(super) gpus_per_node: i64,
}

impl Declarations {
    /// Gives the name under which the model is declared. A master key tells its `repo`.
    pub(super) fn model(&mut self, path: &str, repo: Option<&str>, precision: &str, known: Option<&Model>) -> String {
        let base =
            known.filter(|model| model.built_in.is_some()).map(|model| format!(" : {}", spell::name(&model.name)));
        let place = match (path.strip_prefix("hf:").filter(|repo| !repo.is_empty()), repo) {
            (Some(own), _) if repo.is_none_or(|repo| repo == own) => format!("repo = {}", spell::string(own)),
            (_, Some(repo)) => format!("repo = {}; path = {}", spell::string(repo), spell::string(path)),
            _ => format!("path = {}", spell::string(path)),
        };
        let spelt = if PRECISIONS.contains(&precision) { precision.into() } else { spell::string(precision) };
        let rest = format!("{} {{ {place}; precision = {spelt} }}", base.unwrap_or_default());
        if let Some((name, _)) = self.models.iter().find(|(_, declared)| *declared == rest) {
            return name.clone();
        }
        let stem = names::slug(path.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(path));
        let longer = format!("{stem}-{}", names::slug(precision));
        let last_resort = format!("model-{longer}");
        let free =
            [stem, longer, names::slug(path.trim_start_matches("hf:"))].into_iter().filter(|name| names::is_free(name));
        let name = self.names.claim(free.chain([last_resort]));
        self.models.push((name.clone(), rest));
        name
    }

    pub(super) fn hardware(&mut self, gpu_type: &str, gpus_per_node: i64) -> Site {
        if let Some(facts) = Hardware::built_in(gpu_type) {
            let gpus_per_node = facts.get("gpus-per-node").and_then(|count| count.as_int()).unwrap_or(0);
            return Site { name: gpu_type.into(), gpu_type: gpu_type.into(), gpus_per_node };
        }
        if let Some((_, site)) = self.hardware.iter().find(|(known, _)| known == gpu_type) {
            return site.clone();
        }
        let is_fit = spell::is_word(gpu_type) && names::is_free(gpu_type);
        let name = self.names.claim([if is_fit { gpu_type.into() } else { format!("gpu-{}", names::slug(gpu_type)) }]);
        let site = Site { gpu_type: name.clone(), name, gpus_per_node };
        self.hardware.push((gpu_type.into(), site.clone()));
        site
    }

    /// The names, in the order of their declarations.
    pub(in crate::import) fn declared(&self) -> impl Iterator<Item = &str> {
        let models = self.models.iter().map(|(name, _)| name.as_str());
        models.chain(self.hardware.iter().map(|(_, site)| site.name.as_str()))
    }

    /// The declarations of the wanted names.
    pub(in crate::import) fn lines_of(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let models = self.models.iter().map(|(name, rest)| format!("model {name}{rest}"));
        let site =
            |(_, site): &(Text, Site)| format!("hardware {} {{ gpus-per-node = {} }}", site.name, site.gpus_per_node);
        let lines = self.declared().zip(models.chain(self.hardware.iter().map(site)));
        lines.filter(|(name, _)| is_wanted(name)).map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    }
}
