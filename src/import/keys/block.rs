//! The `inferencex` block of a job: its labels in the master, and its place among the recipes.

use std::collections::BTreeSet;
use std::path::Path;

use super::bundle::KeyUnits;
use super::unit::Unit;
use crate::base::diagnostic::Diagnostic;
use crate::base::value::Node;
use crate::catalog::EngineKind;
use crate::emit;
use crate::import::describe::{self};
use crate::import::literal;
use crate::import::setting::{Action, Bond, Setting};
use crate::import::sweep::Sweep;
use crate::inferencex::Tree;
use crate::inferencex::layout::MULTI_NODE_RECIPES;
use crate::srt::Schema;
use crate::syntax::spell;

/// A setting of the `inferencex` block that holds a value of the master. Without a value it leaves the field out.
pub(super) fn label(path: &[&str], node: Option<&Node>) -> Result<Setting, Diagnostic> {
    let value = match node {
        Some(node) => literal::value(node, &Sweep::default()).map_err(|cause| describe::refusal(node.span, &cause))?,
        None => "null".into(),
    };
    Ok(Setting::new(None, &[&["inferencex"], path].concat(), Action::Set(value)))
}

/// The `inferencex` block of one unit.
pub(super) struct Block<'a> {
    pub(super) unit: &'a Unit<'a>,
    pub(super) settings: &'a mut Vec<Setting>,
}

impl Block<'_> {
    fn set(&mut self, name: &str, value: String) {
        self.settings.push(Setting::new(None, &["inferencex", name], Action::Set(value)));
    }

    pub(super) fn list(&mut self, name: &str, items: BTreeSet<&impl AsRef<str>>) {
        if !items.is_empty() {
            let items: Vec<String> = items.into_iter().map(|item| spell::string(item.as_ref())).collect();
            self.set(name, format!("[{}]", items.join(", ")));
        }
    }

    /// The fields that `build` never derives. A proof adds those that it derives otherwise.
    pub(super) fn labels(&mut self, key: &KeyUnits, tree: &Tree) -> Result<(), Diagnostic> {
        let Unit { row, has_row, variant, .. } = *self.unit;
        let mut fields = vec![(row.key.fields, &["runner", "model-prefix", "srt-recipe-dir", "router"][..])];
        fields.push((row.workload, &["dram-utilization"]));
        if has_row {
            fields.push((row.fields, &["kv-offload-backend"]));
        } else {
            self.set("has-row", "false".into());
        }
        for (block, names) in fields {
            for (name, node) in names.iter().filter_map(|name| Some((name, block.get(name)?))) {
                self.settings.push(label(&[name], Some(node))?);
            }
        }
        // One server is a single-node key unless it runs Dynamo.
        let seems_multinode = |unit: &Unit| unit.is_spread() || unit.subject.frontend() == "dynamo";
        if row.key.is_multinode() != key.units.iter().filter(|unit| unit.has_row).any(seems_multinode) {
            self.set("multinode", row.key.is_multinode().to_string());
        }
        let row_has_counts = variant.roles.iter().all(|role| role.workers.is_none() && role.gpus.is_none());
        if tree.generation == Schema::V2 && row_has_counts != tree.rows_own_counts {
            self.set("worker-counts", spell::string(if row_has_counts { "row" } else { "recipe" }));
        }
        let states_observability = |name| variant.fields.get_at(&["observability", name]).is_some();
        if !row.key.is_multinode() {
            self.tachometer(states_observability("enabled") || states_observability("tachometer"));
        }
        if has_row { self.launcher_settings(tree) } else { Ok(()) }
    }

    /// `build` switches Tachometer off on one node, unless source speaks of it.
    fn tachometer(&mut self, is_stated: bool) {
        let is_about = |setting: &Setting| setting.key.path.starts_with(&["srt".into(), "observability".into()]);
        let stated = self.settings.iter().filter(|setting| is_about(setting));
        let stated: BTreeSet<(String, Option<&str>)> = stated.map(|it| (it.key.dotted(), it.value())).collect();
        let switches = ["srt.observability.enabled", "srt.observability.tachometer.enabled"];
        if stated == switches.map(|switch| (switch.to_owned(), Some("false"))).into() {
            self.settings.retain(|setting| !is_about(setting));
        } else if !is_stated {
            self.set("tachometer", "true".into());
        }
    }

    /// The `additional-settings` that no other setting gives.
    fn launcher_settings(&mut self, tree: &Tree) -> Result<(), Diagnostic> {
        let row = self.unit.row;
        let mut given =
            if tree.generation == Schema::V1 { vec!["CONFIG_FILE", "EVAL_CONFIG_FILE"] } else { Vec::new() };
        if tree.generation == Schema::V1 && self.pin_acceptance() {
            given.extend(["SYNTHETIC_ACCEPTANCE", "SYNTHETIC_ACCEPTANCE_LENGTH"]);
        }
        let is_given = |item: &Node| {
            item.as_str().and_then(|text| text.split_once('=')).is_some_and(|(name, _)| given.contains(&name))
        };
        for (pool, path) in [("worker", &[][..]), ("prefill", &[]), ("decode", &["decode"])] {
            let Some(pool) = row.fields.block(pool) else { continue };
            let items: Vec<Node> =
                pool.items("additional-settings").iter().filter(|item| !is_given(item)).cloned().collect();
            if !items.is_empty() {
                self.settings
                    .push(label(&[path, &["additional-settings"]].concat(), Some(&Node::derived(items, pool.span)))?);
            }
        }
        Ok(())
    }

    /// Moves the master's pin into `speculative`, if `build` would write it back from there.
    fn pin_acceptance(&mut self) -> bool {
        let Unit { row, subject, accuracy, repairs, .. } = self.unit;
        let is_on = row.setting("SYNTHETIC_ACCEPTANCE").is_some_and(|(value, _)| value == "true");
        let length = row.setting("SYNTHETIC_ACCEPTANCE_LENGTH").map(|(length, _)| length);
        let length =
            length.filter(|length| length.parse::<f64>().is_ok_and(|number| number >= 1.0)).and_then(literal::variable);
        // One server gets its pin in the recipe, as does TensorRT-LLM.
        let reaches_master = self.unit.is_spread()
            && subject.engine != Some(EngineKind::Trtllm)
            && accuracy.is_none()
            && !repairs.is_plain;
        let Some(length) = length.filter(|_| is_on && reaches_master) else { return false };
        let mut is_pinned = false;
        for setting in
            self.settings.iter_mut().filter(|setting| setting.bond == Bond::Speculation && setting.is("speculative"))
        {
            if let Some(call) = setting.value().and_then(|value| value.strip_suffix(')')) {
                (setting.action, is_pinned) = (Action::Set(format!("{call}, acceptance = {length})")), true);
            }
        }
        is_pinned
    }

    /// The file and the variant of the job, and those of its accuracy job.
    pub(super) fn place(&mut self, tree: &Tree) {
        let unit = self.unit;
        let name = |unit: &Unit| match unit.variant.selector() {
            selector if unit.is_selected => spell::string(&format!("{}:{selector}", unit.spelt)),
            _ => spell::string(unit.spelt),
        };
        let field = if tree.generation == Schema::V1 { "config-file" } else { "srt-recipe" };
        self.set(field, name(unit));
        if let Some(accuracy) = &unit.accuracy {
            self.set(&format!("eval-{field}"), name(accuracy));
        }
        match unit.variant.selector() {
            "" if !unit.row.key.is_multinode() => self.set("srt-variant", spell::string("none")),
            selector if !selector.is_empty() && !unit.is_selected && !unit.is_picked_by_conc() => {
                self.set("srt-variant", spell::string(selector));
            }
            _ => {}
        }
        // A launcher may know a folder of recipes by another name.
        let kept_at = unit.recipe.strip_prefix(MULTI_NODE_RECIPES).ok().filter(|_| tree.generation == Schema::V1);
        if let Some(path) = kept_at.filter(|path| !Path::new(unit.spelt).ends_with(path)) {
            let path = spell::string(&emit::portable(path));
            self.settings.push(Setting::new(None, &["file"], Action::Set(path)));
        }
    }
}
