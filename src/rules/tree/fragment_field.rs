//! A 2.x fragment that sets what the launcher writes.

use super::examples::{FRAGMENT, FRAGMENT_MASTER};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::{Entry, Map, Node, Value};
use crate::inferencex::fragment::{self, COMPONENT_VERSIONS};
use crate::inferencex::master::{Row, Scenario};
use crate::inferencex::references::Reference;
use crate::rules::Rule;
use crate::srt::deployment::Layer;

pub(super) const RULE: Rule = Rule {
    id: RuleId::FragmentField,
    checks: &[],
    summary: "a recipe in a 2.x InferenceX tree that sets a field which the launcher writes",
    why: "The launcher fills in the model, the image, the precision, the workload, the switches for telemetry and the \
          versions of the router and the offload backend from the master row, and hands the row's variables to the \
          client. It refuses a file that states one of them, even with the same value or in a variant that no row \
          runs, so this is an error. Only a single-node variant may name its point, with `CONC`, `KV_OFFLOADING` and \
          `TOTAL_CPU_DRAM_GB` in `benchmark.env`, and `CONC` may not stand in `base`.",
    bad: &[FRAGMENT_MASTER, fragment!("tensor-parallel-size", "benchmark: {env: {ISL: '8192'}}\n")],
    good: &[FRAGMENT],
};

/// `file` is the whole recipe file, since the launcher looks at all of it before it picks a variant.
pub(super) fn check(row: Row, reference: &Reference, file: &Map, diagnostics: &mut Vec<Diagnostic>) {
    let mut refuse = |entry: &Entry, path: String, help: &str| {
        let message = format!("the launcher writes `{path}`, and refuses a recipe that sets it");
        let mut diagnostic = RULE.id.error(entry.key_span, message).help(help);
        diagnostic.path = Some(path);
        diagnostics.push(diagnostic.related(reference.span, "this row runs the recipe"));
    };
    let blocks: Vec<(Option<Layer>, &Map)> = match file.get("base") {
        Some(_) => file.iter().filter_map(|entry| Some((Layer::of(&entry.key), entry.node.as_map()?))).collect(),
        None => vec![(Some(Layer::Base), file)],
    };
    let selects_by_point = !row.key.is_multinode() && row.scenario != Scenario::Video;
    let written: Vec<_> = fragment::launcher_fields(row.scenario, row.key.is_multinode()).collect();
    for (layer, block) in blocks {
        for path in &written {
            if let Some(entry) = block.entry_at(path) {
                refuse(entry, path.join("."), "remove it");
            }
        }
        if selects_by_point
            && layer == Some(Layer::Base)
            && let Some(entry) = block.entry_at(&fragment::CONC)
        {
            refuse(entry, fragment::CONC.join("."), "remove it, or move it into the variant that is tuned for it");
        }
        let mut versions = Vec::new();
        find_versions(block, "", &mut versions);
        for (entry, path) in versions {
            refuse(entry, path, "remove it, and give the `version` in the master");
        }
    }
}

/// Finds the versions of components in any map of variables, those of services included.
fn find_versions<'a>(map: &'a Map, above: &str, found: &mut Vec<(&'a Entry, String)>) {
    for entry in map {
        let inner: &[Node] = match &entry.node.value {
            Value::List(items) => items,
            Value::Map(_) => std::slice::from_ref(&entry.node),
            _ => continue,
        };
        let path = format!("{above}{}.", entry.key);
        for section in inner.iter().filter_map(|node| node.as_map()) {
            if matches!(entry.key.as_str(), "env" | "environment") {
                let stated = COMPONENT_VERSIONS.iter().filter_map(|name| section.entry(name));
                found.extend(stated.map(|variable| (variable, format!("{path}{}", variable.key))));
            } else {
                find_versions(section, &path, found);
            }
        }
    }
}
