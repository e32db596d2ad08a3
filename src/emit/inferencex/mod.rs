//! The `inferencex/` output: master entries, recipes and harness scripts, laid out as that repository is.

mod adjust;
mod entry;
mod files;
mod fragment;
mod harness;
mod key;
mod key_name;
mod names;
mod pin;
mod recipes;
pub(crate) mod splice;
mod unused;
mod variants;

use std::path::{Path, PathBuf};

pub(crate) use key_name::{KeyChoice, KeyNames};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::emit::{self, Output};
use crate::inferencex::Tree;
use crate::inferencex::layout::{AMD_MASTER, NVIDIA_MASTER};
use crate::inferencex::master::{Block, Key, Scenario};
use crate::language::matrix::{Family, Options};
use crate::rules;
use crate::srt::Schema;

/// What a build gives InferenceX, apart from whole files.
pub(crate) struct Built {
    pub(crate) generation: Schema,
    pub(crate) entries: Vec<MasterEntry>,
    /// The families whose own `srt-version` is of the other generation.
    pub(crate) left_out: Vec<String>,
    /// What the build means for the keys of a checkout that are not in it.
    pub(crate) notes: Vec<String>,
}

/// The tree that a build is written into.
pub(crate) struct Checkout<'a> {
    /// With its references read.
    pub(crate) tree: &'a Tree,
    /// Its keys that no source of this build has generated.
    pub(crate) others: Vec<Key<'a>>,
}

pub(crate) struct MasterEntry {
    pub(crate) key: Text,
    /// The master that gets it, unless the other has the key already.
    pub(crate) master: &'static str,
    /// The source file, relative to the project.
    pub(crate) source: String,
    pub(crate) span: Span,
    pub(crate) fields: Node,
    /// The settings that the entry and its files have no place for.
    pub(crate) unused: Vec<String>,
    /// Source pins an acceptance, which a 2.x launcher decides instead.
    pub(crate) leaves_acceptance: bool,
    /// The lines below the key.
    body: String,
}

impl MasterEntry {
    pub(crate) fn view(&self) -> Option<Key<'_>> {
        Some(Key { name: &self.key, fields: Block { map: self.fields.as_map()?, span: self.span } })
    }
}

/// Whether any job of a family has an `inferencex` block.
pub(crate) fn concerns(family: &Family) -> bool {
    family.is_sound && family.jobs().any(|job| job.extras.inferencex.is_some())
}

/// Adds the recipes and scripts below `folder` to `outputs`, and gives the master entries.
pub(crate) fn build(
    families: &[Family],
    options: Options,
    checkout: Option<&Checkout>,
    folder: &Path,
    outputs: &mut Vec<Output>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Built {
    let generation = generation(families, options);
    // A harness script needs no srt-slurm, so it can start an engine that schema 1 lacks.
    let has_script = |job: &crate::srt::Job| {
        let is_multinode = job.extras.setting("multinode").is_some_and(|stated| stated.as_bool() == Some(true));
        job.backend().config.is_none() && job.is_one_server() && !is_multinode
    };
    let is_other = |family: &&Family| family.jobs().any(|job| job.target.schema != generation && !has_script(job));
    let (left_out, families): (Vec<&Family>, Vec<&Family>) = families.iter().partition(is_other);

    let mut writer = Writer { folder, outputs, diagnostics: Vec::new() };
    // These faults lose a key, so no level applies to them.
    let keys = key::gather(&families, generation, checkout.map(|checkout| checkout.tree), diagnostics);
    let mut files = files::Files::default();
    let mut entries = Vec::new();
    for key in &keys {
        let first_finding = writer.diagnostics.len();
        files.key = key.name.to_string();
        let placed = recipes::place(key, &mut files, &mut writer);
        let fields = entry::fields(key, &placed);
        let view = Key { name: &key.name, fields: Block { map: &fields, span: key.span } };
        rules::tree::check_entry(view, &mut writer.diagnostics);
        for &member in &key.members {
            pin::check(member, key, &mut writer.diagnostics);
            let has_script = generation == Schema::V1 && !key.multinode;
            let (job, label) = (member.job, |name: &str| member.setting(name));
            let shell = has_script.then(|| [&job.extras.setup[..], &job.extras.client_setup].concat());
            let store = label("kv-offload-backend").filter(|_| member.scenario() == Scenario::Agentic);
            rules::tree::check_components(label("router"), store, job, shell.as_deref(), &mut writer.diagnostics);
        }
        writer.drop_allowed(first_finding, key.members.iter().copied());
        let is_amd = key.first().hardware_vendor() == Some("amd");
        entries.push(MasterEntry {
            key: key.name.clone(),
            master: if is_amd { AMD_MASTER } else { NVIDIA_MASTER },
            source: emit::portable(key.first().family.source),
            span: key.span,
            unused: unused::settings(key),
            leaves_acceptance: generation == Schema::V2
                && key.members.iter().any(|member| member.job.extras.unpinned_roles.is_some()),
            body: entry::text(&fields),
            fields: Node::derived(fields, key.span),
        });
    }
    let names: Vec<&str> = keys.iter().map(|key| key.name.as_str()).collect();
    let notes = checkout.map(|checkout| files.keep_for_others(checkout, &names, &mut writer)).unwrap_or_default();
    for (key, view) in keys.iter().zip(entries.iter().filter_map(MasterEntry::view)) {
        let first_finding = writer.diagnostics.len();
        files.check_selection(view, &key.members, checkout.is_some(), &mut writer);
        writer.drop_allowed(first_finding, key.members.iter().copied());
    }
    files.write(&mut writer);
    if generation == Schema::V1 {
        harness::write(&keys, &mut writer);
    }
    diagnostics.extend(writer.diagnostics.extract_if(.., |found| found.rule == RuleId::OutputPath));
    options.levels.apply(&mut writer.diagnostics);
    diagnostics.append(&mut writer.diagnostics);
    let left_out = left_out.into_iter().map(Family::name).collect();
    Built { generation, entries, left_out, notes }
}

/// One tree has one generation: the one asked for, else the one that every recipe states, else the default.
fn generation(families: &[Family], options: Options) -> Schema {
    let usual = options.usual_target().schema;
    let schemas = || families.iter().flat_map(Family::jobs).map(|job| job.deployment.target.schema);
    let is_open = options.target.is_none() && schemas().all(|schema| schema != usual);
    schemas().next().filter(|_| is_open).unwrap_or(usual)
}

struct Writer<'a> {
    folder: &'a Path,
    outputs: &'a mut Vec<Output>,
    diagnostics: Vec<Diagnostic>,
}

impl Writer<'_> {
    fn add(&mut self, family: &Family, path: PathBuf, text: String, span: Span, values: Option<Map>) {
        self.outputs.push(Output { path, text, source: family.source.into(), root: family.root, span, values });
    }

    /// Drops the findings from `first` on that an `allow` of one of these jobs silences.
    fn drop_allowed<'a>(&mut self, first: usize, members: impl Iterator<Item = key::Member<'a>> + Clone) {
        let is_allowed = |found: &mut Diagnostic| {
            // A fault of a path loses a recipe, so nothing silences it.
            found.rule != RuleId::OutputPath
                && members.clone().any(|member| member.job.extras.allowed.contains(&found.rule))
        };
        self.diagnostics.extract_if(first.., is_allowed).for_each(drop);
    }

    /// The path of a name from source in a folder of the tree, which it may not leave.
    fn place(&mut self, tree_folder: &str, name: &Path, span: Span) -> Option<PathBuf> {
        let placed = emit::place(&self.folder.join(tree_folder), Path::new(""), name, span);
        placed.map_err(|fault| self.diagnostics.push(fault)).ok()
    }
}
