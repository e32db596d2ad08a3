//! Where a row's recipe is kept, and which of its variants the row runs.

use std::path::{Path, PathBuf};

use super::key::{KeyJobs, Member};
use super::recipes::PlacedRow;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{is_yaml, normalize};
use crate::base::value::Node;
use crate::emit;
use crate::inferencex::Tree;
use crate::inferencex::layout::MULTI_NODE_RECIPES;
use crate::inferencex::master::Scenario;
use crate::srt::Workload;

/// A zip group is filled up to its highest index, so that index is bounded.
const MOST_ZIP_ITEMS: usize = 1000;

/// The part of a recipe file that holds a job.
#[derive(Clone, PartialEq)]
pub(super) enum Part {
    /// The file has no variants.
    Whole,
    Base,
    Override(String),
    ZipItem(String, usize),
    /// Any variant that states the job's `CONC`, preferably in the zip group of this name.
    OfPoint(String),
}

impl Part {
    /// `None` unless the selector names one variant.
    pub(super) fn selected_by(selector: &str) -> Option<Self> {
        let name =
            |name: &str| (!name.is_empty() && !name.contains(['*', '?', '[', ']', ':'])).then(|| name.to_owned());
        if let Some(item) = selector.strip_prefix("zip_override_") {
            let (group, index) = item.strip_suffix(']')?.split_once('[')?;
            return Some(Self::ZipItem(name(group)?, index.parse().ok().filter(|index| *index < MOST_ZIP_ITEMS)?));
        }
        match selector {
            "base" => Some(Self::Base),
            "override_base" => None,
            _ => name(selector.strip_prefix("override_")?).map(Self::Override),
        }
    }
}

/// A recipe that source names, as `FILE` or `FILE:SELECTOR`.
pub(super) struct Named {
    /// Below the tree's folder of recipes.
    pub(super) path: PathBuf,
    /// `None` without a selector.
    pub(super) selected: Option<Part>,
}

fn split(stated: &Node) -> Result<(&str, Option<Part>), Diagnostic> {
    let text = stated.as_str().unwrap_or_default();
    let Some((file, selector)) = text.split_once(':') else { return Ok((text, None)) };
    let part = Part::selected_by(selector).ok_or_else(|| {
        RuleId::OutputPath.error(stated.span, format!("`{selector}` does not name one variant")).help(format!(
            "write `base`, `override_NAME` or `zip_override_NAME[INDEX]`, with INDEX below {MOST_ZIP_ITEMS}"
        ))
    })?;
    Ok((file, Some(part)))
}

/// The value of `srt-recipe` or `eval-srt-recipe`.
pub(super) fn in_folder(folder: &str, stated: &Node) -> Result<Named, Diagnostic> {
    let (file, selected) = split(stated)?;
    if file.split('/').any(|part| matches!(part, "" | "." | "..")) || !is_yaml(Path::new(file)) {
        let message = format!("`{file}` is no YAML file below the key's `srt-recipe-dir`");
        let help = "write a name such as `8k1k.yaml`, without `.`, `..` or a spare `/`";
        return Err(RuleId::OutputPath.error(stated.span, message).help(help));
    }
    Ok(Named { path: Path::new(folder).join(file), selected })
}

/// The value of `config-file` or `eval-config-file`, by which a 1.x launcher knows its copy of the recipe.
pub(super) fn config_file(member: Member, stated: &Node) -> Result<Named, Diagnostic> {
    let (file, selected) = split(stated)?;
    let (own, named) = (own_path(member), normalize(Path::new(file)));
    let below = named.strip_prefix("recipes").or_else(|_| named.strip_prefix(MULTI_NODE_RECIPES)).unwrap_or(&named);
    // A launcher may copy a folder to another name. Then `file` says where the recipe is kept.
    let states_file = member.job.file_span != member.span();
    let path = if states_file && own.file_name() == below.file_name() { own } else { below.into() };
    Ok(Named { path, selected })
}

fn own_path(member: Member) -> PathBuf {
    normalize(&member.family.folder().join(&member.job.file))
}

/// The path of a 1.x recipe that source does not name, and its `CONFIG_FILE`.
pub(super) fn usual_config_file(member: Member) -> (PathBuf, Node) {
    let path = own_path(member);
    let name = format!("recipes/{}", emit::portable(&path));
    (path, Node::derived(name.as_str(), member.job.file_span))
}

/// Where a job stands in a file that its row names without a selector.
pub(super) fn unselected_part(member: Member, multinode: bool) -> Result<Part, Diagnostic> {
    let Some(stated) = member.setting("srt-variant") else {
        return Ok(if multinode { Part::Whole } else { Part::OfPoint(group_name(member)) });
    };
    let text = stated.as_str().unwrap_or_default();
    let part = if text == "none" { Some(Part::Whole) } else { Part::selected_by(text) };
    part.ok_or_else(|| {
        RuleId::OutputPath
            .error(stated.span, format!("`{text}` does not name one variant"))
            .help("write `override_NAME`, `zip_override_NAME[INDEX]`, `base`, or `none` for a file without variants")
    })
}

/// Such as `tp8_ep8_dpa`.
fn group_name(member: Member) -> String {
    let layout = member.job.workers.first().map(|worker| worker.layout);
    let parts = [
        layout.map(|layout| format!("tp{}_ep{}", layout.tp, layout.ep)),
        layout.is_some_and(|layout| layout.dp_attention).then(|| "dpa".into()),
        member.setting("kv-offload-backend").map(|_| "dram".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("_")
}

/// The folder that source names, else that of the entry which is replaced, else
/// `<model-prefix>/<engine>/<gpu>-<precision>/<workload>`.
pub(super) fn recipe_folder(key: &KeyJobs, tree: Option<&Tree>) -> String {
    let first = key.first();
    if let Some(stated) = first.setting("srt-recipe-dir") {
        return stated.to_text().into();
    }
    if let Some(folder) = tree.and_then(|tree| tree.key(&key.name)?.fields.text("srt-recipe-dir")) {
        return folder.into();
    }
    let workload = match first.workload {
        _ if key.members.iter().all(|member| member.scenario() == Scenario::Agentic) => "agentx".into(),
        workload if key.members.iter().all(|member| member.workload == workload) => workload.to_string(),
        _ => "fixed-seq-len".into(),
    };
    let gpu = first.job.deployment.hardware.as_ref().map_or("", |hardware| &hardware.name);
    format!("{}/{}/{gpu}-{}/{workload}", key.text("model-prefix"), first.engine.name(), key.text("precision"))
        .to_lowercase()
}

pub(super) fn multi_node_name(member: Member) -> String {
    let name = member.job.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let shape = if member.job.deployment.is_disaggregated() { "disagg" } else { "agg" };
    if name.starts_with(shape) { name } else { format!("{shape}-{name}") }
}

/// `agg-<key>[-<band>][-<workload>][-c<first point>]-variants.yaml`, with the parts that tell the key's rows apart.
pub(super) fn single_node_name(key: &KeyJobs, row: &PlacedRow, rows: &[PlacedRow]) -> String {
    let (band, workload): (_, Workload) = (row.member.band.name(), row.member.workload);
    let is_alike = |other: &&PlacedRow| other.member.band.name() == band && other.member.workload == workload;
    let parts = [
        band.map(str::to_owned),
        rows.iter().any(|other| other.member.workload != workload).then(|| workload.to_string()),
        rows.iter().filter(is_alike).nth(1).and(row.points.first()).map(|(conc, _)| format!("c{conc}")),
    ];
    let parts: String = parts.into_iter().flatten().map(|part| format!("-{part}")).collect();
    // A colon would start a selector.
    format!("agg-{}{parts}-variants.yaml", key.name).to_lowercase().replace([':', '/'], "-")
}
