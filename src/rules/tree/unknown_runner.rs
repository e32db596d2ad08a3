//! A runner label that `runners.yaml` does not list, or whose nodes have no launcher.

use std::path::Path;

use super::examples::{MASTER, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::inferencex::Tree;
use crate::inferencex::master::Key;
use crate::rules::Rule;
use crate::srt::Schema;

pub(super) const RULE: Rule = Rule {
    id: RuleId::UnknownRunner,
    checks: &[],
    summary: "a master's runner that `runners.yaml` does not list, or that has no launcher",
    why: "A job waits for a machine with its label, and that machine's name picks `runners/launch_FLEET.sh`. It is a \
          warning, because the labels that count are those on the CI host, and some there are missing from the file.",
    bad: &[
        single_node_master!("b200-dxgc", "{tp: 8, conc-list: [4, 8]}"),
        ("configs/runners.yaml", "labels:\n  b200: [b200-dgxc_0]\n"),
        SCRIPT,
    ],
    good: &[MASTER],
};

pub(super) fn check(key: Key, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let (Some(label), Some(labels)) = (key.fields.text("runner"), tree.runners("labels")) else { return };
    let span = key.fields.span_of("runner");
    let Some(listed) = labels.map.entry(label) else {
        let diagnostic = RULE.id.warning(span, format!("runners.yaml has no label `{label}`"));
        let names = || labels.map.iter().map(|entry| entry.key.as_str());
        let same_fleet = names().find(|name| name.strip_prefix("cluster:") == Some(label));
        let diagnostic = diagnostic.help("add the label there, or use one that is listed");
        let nearest = same_fleet.or_else(|| suggest::nearest_within(label, names(), 1));
        return diagnostics.push(diagnostic.suggest(nearest).related(labels.span, "the labels are here"));
    };
    if tree.generation == Schema::V1 && tree.has_folder(Path::new("runners")) {
        let launchers = tree.fleets(label).into_iter().map(|fleet| format!("runners/launch_{fleet}.sh"));
        for launcher in launchers.filter(|launcher| !tree.has(Path::new(launcher))) {
            let message = format!("`{label}` has nodes that need {launcher}, which does not exist");
            let diagnostic = RULE.id.warning(span, message).help("add the launcher, or use another label");
            diagnostics.push(diagnostic.subject(launcher).related(listed.key_span, "the nodes are here"));
        }
    }
}
