//! States each job of a master key as settings, its `inferencex` block included.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::remarks::Remarks;
use super::units::{KeyUnits, Unit};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::base::value::{Node, Text, Value};
use crate::catalog::EngineKind;
use crate::engine;
use crate::import::comments::Comments;
use crate::import::describe::{self, Context, Declarations, Description, RowFacts};
use crate::import::folder::Recipe;
use crate::import::setting::{Action, Bond, Setting};
use crate::import::sweep::Sweep;
use crate::import::{family, literal};
use crate::inferencex::Tree;
use crate::inferencex::layout::MULTI_NODE_RECIPES;
use crate::inferencex::master::Scenario;
use crate::srt::{Schema, Workload};
use crate::syntax::spell;

/// The settings of each unit, without its `conc`.
pub(super) fn of_key(
    key: &KeyUnits,
    tree: &Tree,
    sources: &Sources,
    declarations: &mut Declarations,
) -> Result<Vec<Recipe>, Diagnostic> {
    let all: Vec<&Unit> = key.units.iter().flat_map(Unit::with_accuracy).collect();
    let mut described = Vec::new();
    for unit in &all {
        described.push(describe(unit, tree, declarations)?);
    }
    attach_comments(&all, &mut described, tree, sources);

    let (remarks, spellings) = (Remarks::of(key.key, tree, sources), Spellings::of(&all));
    let mut jobs = all.iter().zip(described).map(|(unit, description)| job(unit, description, tree));
    let mut recipes = Vec::new();
    for unit in &key.units {
        let Some(mut recipe) = jobs.next() else { break };
        if let Some(accuracy) = unit.accuracy.as_ref().and_then(|_| jobs.next()) {
            let changes = family::changes_for_accuracy(&recipe, &accuracy).ok_or_else(|| {
                describe::refusal(unit.row.fields.span, "its accuracy recipe has other roles or another engine")
            })?;
            recipe.settings.extend(changes);
        }
        let mut block = Block { unit, settings: &mut recipe.settings };
        block.labels(key, tree)?;
        block.place(tree);
        block.list("spellings", spellings.for_unit(unit));
        block.list("leave-out", unit.with_accuracy().flat_map(|unit| &unit.repairs.left_out).collect());
        recipe.settings.extend(key.labels.iter().chain(&unit.repairs.labels).cloned());
        recipe.settings.extend(remarks.for_unit(unit));
        recipes.push(recipe);
    }
    Ok(recipes)
}

fn describe(unit: &Unit, tree: &Tree, declarations: &mut Declarations) -> Result<Description, Diagnostic> {
    let (entry, lengths) = (unit.row.key.fields, unit.row.workload);
    let missing = |block_span, field| describe::refusal(block_span, &format!("its master states no `{field}`"));
    let text = |field| entry.text(field).filter(|it| spell::is_spellable(it)).ok_or_else(|| missing(entry.span, field));
    let length = |field| lengths.number(field).ok_or_else(|| missing(lengths.span, field));
    let workload = match unit.row.scenario {
        Scenario::Agentic => Workload::Agentic,
        _ => Workload::Fixed { isl: length("isl")?, osl: length("osl")? },
    };
    let is_fragment = tree.generation == Schema::V2;
    let row = RowFacts { repo: text("model")?, image: text("image")?, workload, points: &unit.points, is_fragment };
    let context =
        Context { sweep: &Sweep::default(), schema: tree.generation, is_plain: unit.repairs.is_plain, row: Some(row) };
    describe::describe(&unit.subject, context, declarations)
}

fn attach_comments(units: &[&Unit], described: &mut [Description], tree: &Tree, sources: &Sources) {
    // What the master adds stands nowhere in the recipe.
    for setting in described.iter_mut().flat_map(|job| &mut job.settings) {
        setting.origins.retain(|origin| !origin.is_empty());
    }
    for file in units.iter().map(|unit| unit.file).collect::<BTreeSet<_>>() {
        let mut jobs: Vec<_> = units.iter().zip(&mut *described).filter(|(unit, _)| unit.file == file).collect();
        let Some(document) = tree.document(&jobs[0].0.recipe) else { continue };
        let names = jobs.iter().filter_map(|(_, job)| job.name_origin.clone());
        let origins = jobs.iter().flat_map(|(_, job)| &job.settings).flat_map(|setting| setting.origins.clone());
        let name_starts: HashSet<u32> = names.clone().map(|origin| origin.start).collect();
        let comments = Comments::of(sources.file(file), document, origins.chain(names).collect(), &name_starts);
        for (_, job) in &mut jobs {
            comments.attach(&mut job.settings, job.name_origin.as_ref().map(|origin| origin.start));
        }
    }
}

fn job(unit: &Unit, Description { mut settings, roles, mut name, .. }: Description, tree: &Tree) -> Recipe {
    if unit.is_picked() && !unit.keeps_place {
        // srtctl adds the variant's name to that of the base, which is the key's unless source says otherwise.
        let base = tree.recipe(&unit.recipe).and_then(|recipe| recipe.base.as_ref()?.fields.get("name")?.as_str());
        let is_derived = |base: &&str| name.as_ref().is_some_and(|name| name.starts_with(&format!("{base}_")));
        name = base.filter(is_derived).map(Text::from).or(name).filter(|name| name != unit.row.key.name);
    }
    // What stands above the model is about the job, and must stay with it when the model moves to a profile.
    if let Some(model) = settings.iter_mut().find(|setting| setting.is("model")) {
        let lines: Vec<String> = model.comments.extract_if(.., |it| !it.ends_line).map(|it| it.text).collect();
        settings.extend((!lines.is_empty()).then(|| Setting::bare(Action::Describe(lines.join("\n")))));
    }
    settings.extend(name.map(|name| Setting::new(None, &["name"], Action::Set(spell::string(&name)))));
    if unit.is_picked_by_conc() {
        settings.retain(|setting| {
            !setting.key.path.ends_with(&["env".into(), "CONC".into()]) || setting.key.role.is_some()
        });
    }
    Recipe { settings, roles, is_plain: unit.repairs.is_plain, ..Recipe::default() }
}

/// A setting of the `inferencex` block that holds a value of the master. Without a value it leaves the field out.
pub(super) fn label(path: &[&str], node: Option<&Node>) -> Result<Setting, Diagnostic> {
    let value = match node {
        Some(node) => literal::value(node, &Sweep::default()).map_err(|cause| describe::refusal(node.span, &cause))?,
        None => "null".into(),
    };
    Ok(Setting::new(None, &[&["inferencex"], path].concat(), Action::Set(value)))
}

/// The `inferencex` block of one unit.
struct Block<'a> {
    unit: &'a Unit<'a>,
    settings: &'a mut Vec<Setting>,
}

impl Block<'_> {
    fn set(&mut self, name: &str, value: String) {
        self.settings.push(Setting::new(None, &["inferencex", name], Action::Set(value)));
    }

    fn list(&mut self, name: &str, items: BTreeSet<&impl AsRef<str>>) {
        if !items.is_empty() {
            let items: Vec<String> = items.into_iter().map(|item| spell::string(item.as_ref())).collect();
            self.set(name, format!("[{}]", items.join(", ")));
        }
    }

    /// The fields that `build` never derives. A proof adds those that it derives otherwise.
    fn labels(&mut self, key: &KeyUnits, tree: &Tree) -> Result<(), Diagnostic> {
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
        let seems_multinode = |unit: &Unit| {
            let is_spread =
                unit.subject.roles.iter().any(|role| role.worker_count() > 1 || role.node_count() > Some(1));
            is_spread || unit.subject.is_disaggregated() || unit.subject.frontend() == "dynamo"
        };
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
        let is_about = |setting: &Setting| setting.key.path.get(1).is_some_and(|field| field == "observability");
        let stated = self
            .settings
            .iter()
            .filter(|setting| setting.key.path.first().is_some_and(|it| it == "srt") && is_about(setting));
        let stated: Vec<String> =
            stated.map(|it| format!("{} = {}", it.key.dotted(), it.value().unwrap_or_default())).collect();
        if stated == ["srt.observability.enabled = false", "srt.observability.tachometer.enabled = false"] {
            self.settings.retain(|setting| setting.key.path.first().is_none_or(|it| it != "srt") || !is_about(setting));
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
        let is_spread = subject.is_disaggregated()
            || subject.roles.iter().any(|role| role.worker_count() > 1 || role.node_count() > Some(1));
        let reaches_master =
            is_spread && subject.engine != Some(EngineKind::Trtllm) && accuracy.is_none() && !repairs.is_plain;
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
    fn place(&mut self, tree: &Tree) {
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
        if let Some(path) = kept_at.filter(|path| !std::path::Path::new(unit.spelt).ends_with(path)) {
            let path = spell::string(&crate::emit::portable(path));
            self.settings.push(Setting::new(None, &["file"], Action::Set(path)));
        }
    }
}

/// The spellings that the jobs of one key need.
struct Spellings<'a>(BTreeSet<&'a Text>);

impl<'a> Spellings<'a> {
    fn of(units: &[&'a Unit]) -> Self {
        Self(units.iter().flat_map(|unit| &unit.repairs.spellings).collect())
    }

    /// One list serves the whole key, unless the unit spells one of its flags in another way.
    fn for_unit(&self, unit: &'a Unit) -> BTreeSet<&'a Text> {
        let Some(engine) = unit.subject.engine.map(engine::of) else { return BTreeSet::new() };
        let mut stated = unit.with_accuracy().flat_map(|unit| &unit.subject.roles).flat_map(|role| &role.flags);
        let is_respelt =
            |key: &Text| self.0.iter().any(|it| *it != key && engine.slot(it).name == engine.slot(key).name);
        if stated.any(|flag| flag.node.value != Value::Bool(false) && is_respelt(&flag.key)) {
            return unit.with_accuracy().flat_map(|unit| &unit.repairs.spellings).collect();
        }
        self.0.clone()
    }
}
