//! Where an InferenceX repository keeps its files, and the names that its launchers look for.

use std::path::{Path, PathBuf};

use super::master::Scenario;
use crate::catalog::Hardware;

/// Later revisions keep the whole tree in this folder of the repository.
pub(crate) const MOVED_ROOT: &str = "inferencex-e2e";
pub(crate) const NVIDIA_MASTER: &str = "configs/nvidia-master.yaml";
pub(crate) const AMD_MASTER: &str = "configs/amd-master.yaml";
pub(crate) const MASTERS: [&str; 2] = [NVIDIA_MASTER, AMD_MASTER];
/// Where the masters were until July 2026, beside scripts and fields that have changed since.
pub(crate) const EARLY_MASTER: &str = ".github/configs/nvidia-master.yaml";
/// Entries that CI no longer runs.
pub(crate) const RETIRED: &str = "configs/deprecated";
pub(crate) const RUNNERS: &str = "configs/runners.yaml";
pub(crate) const CHANGELOG: &str = "perf-changelog.yaml";
/// Where each pull request adds a file in place of an entry of the changelog, in a tree that has its README.
pub(crate) const CHANGELOG_FOLDER: &str = "perf-changelog";
/// The blocks that the launcher lays under a fragment.
pub(crate) const SHARED_BLOCKS: &str = "configs/srt-recipes";
/// Where a recipe's `setup_script` is looked for: in the tree, and in its submodule of srt-slurm.
pub(crate) const SETUP_FOLDERS: [&str; 2] =
    ["benchmarks/multi_node/srt-slurm-recipes/configs", "utils/srt-slurm/configs"];
pub(crate) const GOLDEN_FOLDERS: [&str; 2] = ["golden_al_distribution", "infx/golden_al_distribution"];
/// The last part of both folders of recipes.
pub(crate) const RECIPES_FOLDER: &str = "srt-slurm-recipes";
pub(crate) const MULTI_NODE_RECIPES: &str = "benchmarks/multi_node/srt-slurm-recipes";
pub(crate) const SINGLE_NODE_RECIPES: &str = "benchmarks/single_node/srt-slurm-recipes";

/// The folders that hold all that a tree's checks read, apart from the changelog.
pub(crate) const FOLDERS: [&str; 8] = [
    "configs",
    "benchmarks",
    "runners",
    "golden_al_distribution",
    "infx",
    "utils/matrix_logic",
    SETUP_FOLDERS[1],
    CHANGELOG_FOLDER,
];

/// Whether a YAML file, by its path below the root of a tree, is one of InferenceX's own and so no recipe.
pub(crate) fn is_own_file(path: &Path) -> bool {
    path == Path::new(CHANGELOG)
        || ["configs", CHANGELOG_FOLDER].iter().chain(&GOLDEN_FOLDERS).any(|folder| path.starts_with(folder))
}

pub(crate) fn recipe_folder(multinode: bool) -> &'static str {
    if multinode { MULTI_NODE_RECIPES } else { SINGLE_NODE_RECIPES }
}

/// Finds each `cp .../srt-slurm-recipes/A recipes/B` of a launcher in which the names differ, and gives the copy and
/// the original.
pub(super) fn renamed_folders(launcher: &str) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    launcher.split(MULTI_NODE_RECIPES).skip(1).filter_map(|rest| {
        let mut words = rest.strip_prefix('/')?.split([' ', '\n', '"', '\\']).filter(|word| !word.is_empty());
        let (original, copy) = (words.next()?, words.next()?);
        (copy.strip_prefix("recipes/")? != original)
            .then(|| (copy.into(), Path::new(MULTI_NODE_RECIPES).join(original)))
    })
}

/// The fleet that a runner label names, or that a node belongs to.
pub(crate) fn fleet(label_or_node: &str) -> &str {
    let name = label_or_node.trim_start_matches("cluster:");
    name.split('_').next().unwrap_or(name)
}

/// The GPU's name in script names.
pub(crate) fn gpu(fleet: &str) -> &str {
    fleet.split('-').next().unwrap_or(fleet)
}

/// The size of a node, for a runner label that starts with the name of a GPU in the catalog.
pub(crate) fn gpus_per_node(label: &str) -> Option<i64> {
    Hardware::built_in(gpu(fleet(label)))?.get("gpus-per-node")?.as_int()
}

/// All that the name of a single-node script is made from, apart from the fleet.
pub(crate) struct ScriptName<'a> {
    pub(crate) scenario: Scenario,
    pub(crate) model_prefix: &'a str,
    pub(crate) precision: &'a str,
    pub(crate) framework: &'a str,
    pub(crate) speculates: bool,
}

impl ScriptName<'_> {
    /// The paths that a fleet's launcher tries, in its order. There is at least one.
    pub(crate) fn paths(&self, fleet: &str) -> Vec<String> {
        self.paths_under(fleet, false)
    }

    /// With `names_framework`, the launcher is known to put the framework in the name, whatever its fleet.
    pub(crate) fn paths_under(&self, fleet: &str, names_framework: bool) -> Vec<String> {
        let Self { model_prefix, precision, framework, .. } = *self;
        let (tagged, untagged) = match gpu(fleet) {
            "h100" | "mi300x" | "mi325x" => (false, true),
            "h200" if !fleet.starts_with("h200-dgxc") => (framework == "trt", framework != "trt"),
            "h200" | "b200" | "b300" => (true, framework != "trt"),
            "mi355x" => (true, framework != "atom"),
            _ => (true, true),
        };
        let stem = format!("{}/{model_prefix}_{precision}_{}", script_folder(self.scenario), gpu(fleet));
        let ending = if self.speculates { "_mtp.sh" } else { ".sh" };
        let paths = [
            (tagged || names_framework).then(|| format!("{stem}_{framework}{ending}")),
            untagged.then(|| format!("{stem}{ending}")),
        ];
        paths.into_iter().flatten().collect()
    }
}

pub(crate) fn script_folder(scenario: Scenario) -> &'static str {
    match scenario {
        Scenario::Fixed | Scenario::Video => "benchmarks/single_node/fixed_seq_len",
        Scenario::Agentic => "benchmarks/single_node/agentic",
    }
}

/// The fleet of a launcher that puts the framework in a script's name, as a site's own may do on any GPU.
pub(super) fn fleet_that_names_framework(path: &std::path::Path, text: &str) -> Option<String> {
    let is_name = |line: &str| line.contains("_${FRAMEWORK}") && line.contains(".sh") && !line.contains("multi_node");
    let fleet = path.file_stem()?.to_str()?.strip_prefix("launch_")?;
    text.lines().any(is_name).then(|| fleet.to_owned())
}
