//! A value such as `@fabric.NAME` that the launcher cannot fill in.

use super::Pair;
use super::examples::{FRAGMENT_MASTER, File};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::base::value::Node;
use crate::inferencex::Tree;
use crate::inferencex::runners::srt_settings;
use crate::rules::Rule;
use crate::srt::placeholder;

const RUNNERS: File = (
    "configs/runners.yaml",
    "labels:
  b200: [b200-lab_0]
  cluster:b200-lab: [b200-lab_0]
clusters:
  b200-lab:
    gpus-per-node: 8
    slurm: {srt-slurm: {fabric: {socket-ifname: [eth0]}}}
",
);

pub(super) const RULE: Rule = Rule {
    id: RuleId::LauncherPlaceholder,
    checks: &[],
    summary: "a value such as `@fabric.NAME` that InferenceX's launcher cannot fill in",
    why: "The launcher replaces `@fabric.NAME` with that key of the cluster's `slurm.srt-slurm.fabric` in \
          `runners.yaml`, and `@dram.NAME` with a share of the host memory of a row that offloads. It refuses a key \
          that one of the runner's clusters lacks, a `@fabric` inside longer text, and a `@dram` in a row without \
          `kv-offloading: dram`. These are errors. A name that recipec does not know is a warning.",
    bad: &[
        FRAGMENT_MASTER,
        RUNNERS,
        fragment!("tensor-parallel-size", "environment: {NCCL_SOCKET_IFNAME: '@fabric.socket-name'}\n"),
    ],
    good: &[fragment!("tensor-parallel-size", "environment: {NCCL_SOCKET_IFNAME: '@fabric.socket-ifname'}\n")],
};

const DRAM_NAMES: [&str; 4] = ["total-gb", "total-bytes", "per-gpu-gb", "per-gpu-bytes"];

pub(super) fn check(pair: Pair, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    pair.job.for_each_text(&mut |node, text| {
        let fault = match placeholder::parts(text) {
            Some(("fabric", name)) => check_fabric(node, name, pair, tree),
            Some(("dram", name)) => check_dram(node, name, pair),
            Some((family, name)) => suggest::nearest(family, ["fabric", "dram"]).map(|meant| {
                RULE.id
                    .warning(node.span, format!("the launcher fills in no `@{family}`"))
                    .suggest(Some(&format!("@{meant}.{name}")))
            }),
            None if text.contains("@fabric.") => {
                let message = "the launcher fills in `@fabric.NAME` only as a whole value";
                Some(RULE.id.error(node.span, message).help("remove the text around it"))
            }
            // A JSON object in a flag may hold one as a value.
            None => text.split('"').find_map(|part| check_dram(node, part.strip_prefix("@dram.")?, pair)),
        };
        diagnostics.extend(fault.map(|fault| fault.related(pair.reference.span, "this row runs the recipe")));
    });
}

fn check_fabric(node: &Node, name: &str, pair: Pair, tree: &Tree) -> Option<Diagnostic> {
    tree.clusters(pair.row).into_iter().find_map(|(cluster, record)| {
        let settings = srt_settings(record)?;
        let fabric = settings.block("fabric");
        if fabric.is_some_and(|fabric| fabric.get(name).is_some()) {
            return None;
        }
        let names = fabric.into_iter().flat_map(|fabric| fabric.map).map(|entry| entry.key.as_str());
        let nearest = suggest::nearest(name, names).map(|name| format!("@fabric.{name}"));
        let message = format!("the fabric of the cluster `{cluster}` has no `{name}`");
        let diagnostic = RULE
            .id
            .error(node.span, message)
            .subject(cluster)
            .help("add it to the cluster's `fabric` in runners.yaml, or name a key that is there");
        let place = fabric.unwrap_or(settings).span;
        Some(diagnostic.suggest(nearest.as_deref()).related(place, "the cluster's facts are here"))
    })
}

fn check_dram(node: &Node, name: &str, pair: Pair) -> Option<Diagnostic> {
    if !DRAM_NAMES.contains(&name) {
        let message = format!("`@dram.{name}` is no size that the launcher is known to fill in");
        let help = format!("the sizes are `{}`", DRAM_NAMES.join("`, `"));
        return Some(RULE.id.warning(node.span, message).help(help));
    }
    if pair.row.offloads() {
        return None;
    }
    let message = format!("`@dram.{name}` has no value in a row that does not offload");
    let help = "move it into a variant for the rows with `kv-offloading: dram`";
    Some(RULE.id.error(node.span, message).help(help))
}
