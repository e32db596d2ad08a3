//! Builds the draft of some keys in memory, and drafts again until their entries and recipes come back as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::bundle::{Bundle, refusal};
use super::draft::Drafter;
use super::jobs::{added_fields, respelt, same_job};
use super::labels;
use super::unit::{Unit, stated_conc};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::base::value::Map;
use crate::emit::Outputs;
use crate::emit::inferencex::Checkout;
use crate::import::prove::failure;
use crate::import::version;
use crate::inferencex::master::{Block, Key};
use crate::project::{Edited, InputFile, InputKind, Inputs, Keep, NoFiles, Overlay, Project};
use crate::srt::{self, Job, ReadOptions, RecipeFile, Schema};
use crate::{syntax, yaml};

/// Each round settles one kind of difference for all jobs, and there are few kinds.
const MOST_ROUNDS: usize = 32;

/// What a draft gives.
pub(super) struct Build {
    /// Formatted, each under its name.
    pub(super) files: Vec<(String, String)>,
    findings: Vec<Diagnostic>,
    /// These two are read back from their text.
    entries: Map,
    recipes: BTreeMap<PathBuf, RecipeFile>,
}

/// Finds the repairs with which a bundle comes back the same.
///
/// An `allow` hides all that a rule finds, now and later, so a warning that the recipes have `already` gets none.
pub(super) fn settle(bundle: &mut Bundle, drafter: &Drafter, already: &[Diagnostic]) -> Result<(), Diagnostic> {
    let files: BTreeSet<_> = bundle.units().map(|unit| unit.file).collect();
    let known: Vec<&Diagnostic> =
        already.iter().filter(|old| !old.is_error() && files.contains(&old.span.file)).collect();
    let is_known = |found: &Diagnostic| {
        !found.is_error() && known.iter().any(|old| (old.rule, &old.message) == (found.rule, &found.message))
    };
    for _ in 0..MOST_ROUNDS {
        let build = Build::of(drafter.draft(&[bundle], false)?, drafter);
        let is_whole = bundle.keys.iter().all(|key| build.entry(key.key.name).is_some());
        let compared = is_whole.then(|| build.repair(bundle, drafter));
        if let Some(Ok(true)) = compared {
            // A finding may have come from what was just repaired.
            bundle.keys.iter_mut().for_each(|key| key.allowed.clear());
            continue;
        }
        let allowed = bundle.keys[0].allowed.clone();
        let may_allow = |found: &&Diagnostic| {
            found.rule.can_be_silenced() && !is_known(found) && !allowed.contains(&found.rule.name())
        };
        let rules: BTreeSet<&str> = build.findings.iter().filter(may_allow).map(|found| found.rule.name()).collect();
        if !rules.is_empty() {
            bundle.keys.iter_mut().for_each(|key| key.allowed.extend(&rules));
            continue;
        }
        let error = build.findings.iter().find(|found| found.is_error());
        match (error, compared) {
            (None, Some(result)) => return result.map(drop),
            _ if make_plain(bundle) => {}
            _ => return Err(failure(&bundle.keys[0].units[0].variant.deployment, error)),
        }
    }
    let key = bundle.keys[0].key;
    Err(refusal(key, key.fields.span, "no source was found that builds it back the same"))
}

/// Whether any job was not plain yet.
fn make_plain(bundle: &mut Bundle) -> bool {
    let was_typed = bundle.units().any(|unit| !unit.repairs.is_plain);
    for key in &mut bundle.keys {
        key.allowed.clear();
        key.units.iter_mut().for_each(Unit::make_plain);
    }
    was_typed
}

impl Build {
    pub(super) fn of(drafts: Vec<(String, String)>, drafter: &Drafter) -> Self {
        let mut scratch = Sources::default();
        let mut format = |(name, draft): (String, String)| {
            let file = scratch.add_text(&name, draft);
            // The compiler will report whatever stops the formatter.
            (name, syntax::format(scratch.file(file)).unwrap_or_else(|_| scratch.file(file).text.clone()))
        };
        let files: Vec<(String, String)> = drafts.into_iter().map(&mut format).collect();
        let overlay: Overlay = files.iter().map(|(name, text)| (name.into(), text.clone().into())).collect();

        let roots = files.iter().map(|(name, _)| InputFile::named(Path::new(name), InputKind::Source));
        let mut inputs = Inputs { files: roots.collect(), ..Inputs::default() };
        inputs.config.target = version(drafter.tree.generation).parse().ok();
        inputs.config.outputs = Outputs { srt_slurm: None, launch: None, inferencex: Some(PathBuf::new()) };
        let project = Project::read(inputs, &Edited::new(&overlay, &NoFiles), drafter.sources);
        // No other key runs a file of a bundle.
        let compiled = project.build_into(Keep::Text, Some(&Checkout { tree: drafter.tree, others: Vec::new() }));

        let mut read = |text: String| {
            let file = scratch.add_text("built.yaml", text);
            yaml::read(scratch.file(file)).ok()
        };
        let master = compiled.inferencex.iter().flat_map(|built| &built.entries).map(|entry| entry.text()).collect();
        let entries = read(master).and_then(|master| master.root.value.into_map()).unwrap_or_default();
        let mut recipes = BTreeMap::new();
        for output in compiled.outputs {
            let recipe = read(output.text).and_then(|text| srt::read(&text, ReadOptions::default(), &mut Vec::new()));
            recipes.extend(recipe.map(|recipe| (output.path, recipe)));
        }
        Self { files, findings: compiled.diagnostics, entries, recipes }
    }

    fn entry(&self, name: &str) -> Option<Key<'_>> {
        let entry = self.entries.entry(name)?;
        Some(Key { name: &entry.key, fields: Block::of_entry(entry)? })
    }

    /// If these bundles are just what it gives, the warnings for values that are built as they were meant.
    pub(super) fn proves(&self, bundles: &[Bundle], drafter: &Drafter) -> Option<Vec<Diagnostic>> {
        let paths: BTreeSet<&PathBuf> = bundles.iter().flat_map(Bundle::units).map(|unit| &unit.recipe).collect();
        if self.findings.iter().any(Diagnostic::is_error) || !self.recipes.keys().eq(paths) {
            return None;
        }
        let mut warnings = Vec::new();
        for key in bundles.iter().flat_map(|bundle| &bundle.keys) {
            labels::is_same(key, self.entry(key.key.name)?).then_some(())?;
            for unit in key.units.iter().flat_map(Unit::with_accuracy) {
                let built = self.counterpart(unit, drafter).ok()?;
                respelt(unit, built).is_empty().then_some(())?;
                warnings.append(&mut same_job(unit, built).ok()?);
            }
        }
        Some(warnings)
    }

    /// Adds the repairs that the differences call for, and tells whether there were any.
    fn repair(&self, bundle: &mut Bundle, drafter: &Drafter) -> Result<bool, Diagnostic> {
        let mut has_changed = false;
        for key in &mut bundle.keys {
            if let Some(built) = self.entry(key.key.name) {
                has_changed |= labels::repair(key, built)?;
            }
        }
        // The labels decide which variant a point gets.
        if has_changed {
            return Ok(true);
        }
        for unit in bundle.keys.iter_mut().flat_map(|key| &mut key.units) {
            let of_accuracy = unit.accuracy.as_mut().map_or(Ok(false), |accuracy| self.repair_job(accuracy, drafter));
            match of_accuracy.and_then(|changed| Ok(self.repair_job(unit, drafter)? || changed)) {
                Ok(changed) => has_changed |= changed,
                Err(difference) if unit.repairs.is_plain || self.findings.iter().any(Diagnostic::is_error) => {
                    return Err(difference);
                }
                Err(_) => {
                    unit.make_plain();
                    has_changed = true;
                }
            }
        }
        Ok(has_changed)
    }

    fn repair_job(&self, unit: &mut Unit, drafter: &Drafter) -> Result<bool, Diagnostic> {
        let built = self.counterpart(unit, drafter)?;
        let respelt = respelt(unit, built);
        if let Some(first) = respelt.first() {
            if respelt.iter().all(|flag| unit.repairs.spellings.contains(&flag.key)) {
                let cause = format!("source would not spell `{}` like this", first.key);
                return Err(refusal(unit.row.key, first.key_span, &cause));
            }
            unit.repairs.spellings.extend(respelt.iter().map(|flag| flag.key.clone()));
            return Ok(true);
        }
        let mut added = added_fields(unit, built);
        added.retain(|path| !unit.repairs.left_out.contains(path));
        if !added.is_empty() && drafter.tree.generation == Schema::V2 {
            unit.repairs.left_out.append(&mut added);
            return Ok(true);
        }
        same_job(unit, built).map(|_| false)
    }

    /// The built job that stands where a unit's stood.
    fn counterpart(&self, unit: &Unit, drafter: &Drafter) -> Result<&Job, Diagnostic> {
        let lost = |cause| refusal(unit.row.key, unit.variant.span, cause);
        let (built, original) = (self.recipes.get(&unit.recipe), drafter.tree.recipe(&unit.recipe));
        let (built, original) = built.zip(original).ok_or_else(|| lost("its source does not give this file"))?;
        if built.kind != original.kind || built.variants.len() != original.variants.len() {
            return Err(lost("its source gives this file other variants"));
        }
        let mut jobs = built.selected(if unit.is_picked_by_conc() { "" } else { unit.variant.selector() });
        if unit.is_picked_by_conc() {
            jobs.retain(|job| stated_conc(job) == stated_conc(unit.variant));
            let same = jobs.iter().find(|job| same_job(unit, job).is_ok());
            let of_row = || {
                jobs.iter().find(|job| drafter.tree.objection(job, unit.row, unit.points[0]).is_none() == unit.has_row)
            };
            jobs = Vec::from_iter(same.or_else(of_row).copied());
        }
        jobs.first().copied().ok_or_else(|| lost("its source does not give this variant"))
    }
}
