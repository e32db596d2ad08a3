//! States each job of a master key as settings.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::block::Block;
use super::bundle::KeyUnits;
use super::remarks::Remarks;
use super::unit::Unit;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::base::value::{Text, Value};
use crate::engine;
use crate::import::comments::Comments;
use crate::import::describe::{self, Context, Declarations, Description, RowFacts};
use crate::import::family;
use crate::import::folder::Recipe;
use crate::import::setting::{Action, Setting};
use crate::import::sweep::Sweep;
use crate::inferencex::Tree;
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
