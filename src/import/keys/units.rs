//! The jobs that the source of some master keys must give.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, Sources, Span};
use crate::base::value::{Entry, Node, Text};
use crate::engine;
use crate::import::setting::Setting;
use crate::inferencex::fragment::client_variable;
use crate::inferencex::master::{Key, Row, Scenario};
use crate::inferencex::references::{Kind, Reference};
use crate::inferencex::{RowJob, Tree};
use crate::srt::deployment::integer;
use crate::srt::{self, Deployment, FileKind, Job, Schema};

/// Keys that run the same recipe files. `build` writes a file whole, so they move to source together.
pub(super) struct Bundle<'a> {
    pub(super) keys: Vec<KeyUnits<'a>>,
}

pub(super) struct KeyUnits<'a> {
    pub(super) key: Key<'a>,
    /// Never empty. Those with a row come first, in the order of the rows.
    pub(super) units: Vec<Unit<'a>>,
    /// Settings for the fields of the entry that `build` derives otherwise.
    pub(super) labels: Vec<Setting>,
    /// The rules that have a finding in its source.
    pub(super) allowed: Vec<&'static str>,
}

/// A multi-node row, one point of a single-node row, or a job of a recipe file that is neither.
pub(super) struct Unit<'a> {
    /// Without a row of its own, one that names its file.
    pub(super) row: Row<'a>,
    pub(super) has_row: bool,
    pub(super) points: Vec<i64>,
    /// The job as its file has it.
    pub(super) variant: &'a Job,
    /// The same with what source states in any case, such as the model.
    pub(super) subject: Deployment,
    /// From the root of the tree.
    pub(super) recipe: PathBuf,
    pub(super) file: FileId,
    /// The file as the row spells it, and whether the row names a variant too.
    pub(super) spelt: &'a str,
    pub(super) is_selected: bool,
    /// Some row names this variant, or another of its zip group.
    pub(super) keeps_place: bool,
    /// What the row's accuracy jobs run instead.
    pub(super) accuracy: Option<Box<Unit<'a>>>,
    pub(super) repairs: Repairs,
}

/// What earlier drafts have shown that a unit needs.
#[derive(Default)]
pub(super) struct Repairs {
    /// It gets no typed flags and no formulas.
    pub(super) is_plain: bool,
    /// Settings for the fields of its row and its scenario that `build` derives otherwise.
    pub(super) labels: Vec<Setting>,
    /// Its flags that typed settings spell otherwise.
    pub(super) spellings: Vec<Text>,
    /// The fields that `build` would add to its recipe.
    pub(super) left_out: Vec<String>,
}

pub(super) fn stated_conc(job: &Deployment) -> Option<i64> {
    integer(client_variable(job, "CONC")?)
}

impl Unit<'_> {
    pub(super) fn with_accuracy(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.accuracy.as_deref())
    }

    /// The launcher picks it from a file of variants by the point, so its name is free.
    pub(super) fn is_picked(&self) -> bool {
        !self.is_selected && !self.row.key.is_multinode() && !self.variant.selector().is_empty()
    }

    /// The same, and by its `CONC`, which `build` then writes.
    pub(super) fn is_picked_by_conc(&self) -> bool {
        self.is_picked()
            && !self.keeps_place
            && self.variant.selector() != "base"
            && stated_conc(self.variant).is_some()
    }

    /// What upstream calls the job: the name of its variant, or else of its file.
    pub(super) fn stem(&self) -> &str {
        let variant = self.variant.key().trim_start_matches("zip_").strip_prefix("override_");
        variant.or_else(|| self.recipe.file_stem()?.to_str()).unwrap_or_default()
    }
}

pub(super) fn refusal(key: Key, span: Span, cause: &str) -> Diagnostic {
    RuleId::Import.error(span, format!("cannot import `{}`: {cause}", key.name)).subject(key.name)
}

/// Parts the chosen keys into those that share recipe files, with every other key that runs one of those files.
pub(super) fn neighbours<'a>(tree: &'a Tree, chosen: &[Key<'a>]) -> Vec<Vec<Key<'a>>> {
    let keys: Vec<Key> = tree.keys().collect();
    let recipes_of = |key: &Key| -> Vec<PathBuf> {
        let references = key.rows().flat_map(|row| tree.references(row)).filter(is_recipe);
        references
            .filter_map(|reference| tree.find(&reference).filter(|path| path.is_relative()).map(Path::to_owned))
            .collect()
    };
    let recipes: Vec<Vec<PathBuf>> = keys.iter().map(recipes_of).collect();
    let mut users: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for (at, paths) in recipes.iter().enumerate() {
        paths.iter().for_each(|path| users.entry(path).or_default().push(at));
    }
    let (mut groups, mut is_placed) = (Vec::new(), vec![false; keys.len()]);
    for start in (0..keys.len()).filter(|at| chosen.iter().any(|key| key.name == keys[*at].name)) {
        let (mut members, mut waiting) = (Vec::new(), vec![start]);
        while let Some(at) = waiting.pop() {
            if !std::mem::replace(&mut is_placed[at], true) {
                members.push(at);
                waiting.extend(recipes[at].iter().flat_map(|path| &users[path.as_path()]));
            }
        }
        members.sort_unstable();
        if !members.is_empty() {
            groups.push(members.into_iter().map(|at| keys[at]).collect());
        }
    }
    groups
}

fn is_recipe(reference: &Reference) -> bool {
    matches!(reference.kind, Kind::Recipe | Kind::EvalRecipe)
}

impl<'a> Bundle<'a> {
    pub(super) fn gather(keys: &[Key<'a>], tree: &'a Tree, sources: &Sources) -> Result<Self, Diagnostic> {
        let mut bundle = Self { keys: Vec::new() };
        for &key in keys {
            let jobs = tree.jobs(key);
            key.rows().try_for_each(|row| check_row(row, &jobs, tree, sources))?;
            let (accuracy, throughput): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job.is_eval);
            if throughput.is_empty() {
                return Err(refusal(key, key.fields.span, "it has no row"));
            }
            let unit = |job: &RowJob<'a>| {
                let accuracy = accuracy.iter().find(|other| std::ptr::eq(other.row.fields.map, job.row.fields.map));
                Unit { accuracy: accuracy.map(|job| Box::new(Unit::of(job, tree))), ..Unit::of(job, tree) }
            };
            let units = throughput.iter().map(unit).collect();
            bundle.keys.push(KeyUnits { key, units, labels: Vec::new(), allowed: Vec::new() });
        }
        // A variant that no row runs is part of its file all the same.
        for at in 0..bundle.keys.len() {
            let mut unlisted: Vec<Unit> = Vec::new();
            for user in bundle.keys[at].units.iter().flat_map(Unit::with_accuracy) {
                for variant in tree.recipe(&user.recipe).into_iter().flat_map(|recipe| &recipe.variants) {
                    if bundle.units().chain(&unlisted).all(|unit| !std::ptr::eq(unit.variant, variant)) {
                        unlisted.push(user.sibling(variant, tree));
                    }
                }
            }
            unlisted.sort_by_key(|unit| unit.points.first().copied());
            bundle.keys[at].units.append(&mut unlisted);
        }
        // A variant that one row names must stay in its place, and so must all of its zip group.
        let named: Vec<(FileId, &str)> =
            bundle.units().filter(|unit| unit.has_row && unit.is_selected).map(Unit::group).collect();
        for unit in bundle.keys.iter_mut().flat_map(|key| &mut key.units) {
            unit.keeps_place = named.contains(&unit.group());
        }
        Ok(bundle)
    }

    /// Those of accuracy jobs too.
    pub(super) fn units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.keys.iter().flat_map(|key| &key.units).flat_map(Unit::with_accuracy)
    }
}

/// Refuses a row unless each of its points runs one job of a recipe that the tree holds.
fn check_row(row: Row, jobs: &[RowJob], tree: &Tree, sources: &Sources) -> Result<(), Diagnostic> {
    let refuse = |span, cause: &str, help: &str| Err(refusal(row.key, span, cause).help(help));
    let (keep, check) = ("keep the key as it is", "`recipec check` on the tree says what is wrong");
    let references = tree.references(row);
    if row.scenario == Scenario::Video {
        return refuse(row.workload.span, "source has no workload for video generation", keep);
    }
    if tree.generation == Schema::V2 && !tree.names_recipes_in_rows {
        return refuse(row.key.fields.span, "`build` writes `srt-recipe-dir`, which this tree does not have yet", keep);
    }
    if references.iter().any(|reference| !is_recipe(reference)) {
        return refuse(row.key.fields.span, "it runs a hand-written script, and recipec reads none", keep);
    }
    if references.iter().all(|reference| reference.kind != Kind::Recipe) || row.concurrencies().is_empty() {
        return refuse(row.fields.span, "this row names no recipe, or no concurrency", check);
    }
    for reference in references {
        let Some(path) = tree.find(&reference).filter(|path| path.is_relative()) else {
            return refuse(
                reference.span,
                "this recipe is not in the tree",
                "copy it there first, or keep the key as it is",
            );
        };
        if tree.text(path).is_some_and(|file| sources.file(file).is_generated()) {
            return refuse(reference.span, "this recipe is built from source already", "add the key to that source");
        }
        if tree.recipe(path).is_some_and(|recipe| recipe.kind == FileKind::Sweep) {
            return refuse(reference.span, "this recipe is a sweep, which `build` does not write", keep);
        }
        let is_its = |job: &&RowJob| std::ptr::eq(job.row.fields.map, row.fields.map) && job.named_at == reference.span;
        let wanted = if row.key.is_multinode() { 1 } else { row.concurrencies().len() };
        if jobs.iter().filter(is_its).count() != wanted {
            return refuse(
                reference.span,
                "this recipe does not give exactly one job for each point of the row",
                check,
            );
        }
    }
    Ok(())
}

impl<'a> Unit<'a> {
    fn of(job: &RowJob<'a>, tree: &Tree) -> Self {
        let RowJob { row, variant, file, is_eval, .. } = *job;
        let name = match tree.generation {
            Schema::V1 => row.setting(if is_eval { "EVAL_CONFIG_FILE" } else { "CONFIG_FILE" }).map(|(name, _)| name),
            Schema::V2 => row.fields.text(if is_eval { "eval-srt-recipe" } else { "srt-recipe" }),
        };
        let name = name.unwrap_or_default();
        let (spelt, selector) = name.split_once(':').unwrap_or((name, ""));
        Self {
            row,
            has_row: true,
            points: job.job.id.conc.map_or_else(|| row.concurrencies(), |conc| vec![conc]),
            variant,
            subject: subject(variant, &job.job, tree),
            recipe: job.recipe.clone(),
            file,
            spelt,
            is_selected: !selector.is_empty(),
            keeps_place: false,
            accuracy: None,
            repairs: Repairs::default(),
        }
    }

    /// Its file, and its key there.
    fn group(&self) -> (FileId, &'a str) {
        (self.file, self.variant.key())
    }

    /// Another variant of the same file, which no row runs.
    fn sibling(&self, variant: &'a Job, tree: &Tree) -> Self {
        let conc = stated_conc(variant);
        let mut completed = self.subject.clone();
        completed.roles.clear();
        Self {
            has_row: false,
            points: conc.map_or_else(|| variant.points.clone(), |conc| vec![conc]),
            variant,
            subject: subject(variant, &completed, tree),
            recipe: self.recipe.clone(),
            accuracy: None,
            repairs: Repairs::default(),
            ..*self
        }
    }
}

/// A variant with the model, the node and the counts of a `completed` job, where it has none.
fn subject(variant: &Job, completed: &Deployment, tree: &Tree) -> Deployment {
    let mut subject = variant.deployment.clone();
    if tree.generation == Schema::V2 {
        for path in [
            ["model", "path"],
            ["model", "container"],
            ["model", "precision"],
            ["resources", "gpu_type"],
            ["resources", "gpus_per_node"],
        ] {
            if let (None, Some(node)) = (subject.fields.get_at(&path), completed.fields.get_at(&path)) {
                subject.fields.set_at(&path, Node::derived(node.value.clone(), Span::new(variant.span.file, 0..0)));
            }
        }
        let (engine, span) = (subject.engine, Span::new(variant.span.file, 0..0));
        for role in &mut subject.roles {
            let count = |key, stated: Option<&Entry>, usual: i64| {
                Entry::new(key, Node::derived(stated.and_then(|it| integer(&it.node)).unwrap_or(usual), span))
            };
            let of_row = completed.role(role.kind);
            if role.gpus.is_none() && (role.workers.is_none() || of_row.is_some_and(|it| it.gpus.is_some())) {
                let needed = engine.map_or(1, |kind| engine::of(kind).layout(&role.flags).gpus);
                role.gpus = Some(count("gpus", of_row.and_then(|it| it.gpus.as_ref()), needed));
            }
            role.workers.get_or_insert_with(|| count("workers", of_row.and_then(|it| it.workers.as_ref()), 1));
        }
        subject.origin = engine::Origin::Completed;
        srt::recognize(&mut subject);
    }
    if subject.model.is_none() {
        subject.model.clone_from(&completed.model);
    }
    subject
}
