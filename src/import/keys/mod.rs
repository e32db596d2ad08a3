//! Turns master keys of an InferenceX tree and their recipes into source that builds them back.
//!
//! `bundle` finds the jobs, each a `unit`. `settings` and `block` state them, `bands` joins them, and `draft` and
//! `shared` lay out the files. `prove` builds those in memory, and compares through `labels` and `jobs`.

mod band_names;
mod bands;
mod block;
mod bundle;
mod draft;
mod formula;
mod jobs;
mod labels;
mod prove;
mod remarks;
mod settings;
mod shared;
mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::bundle::{Bundle, refusal};
use self::draft::Drafter;
use self::prove::Build;
use super::{toml_path, version};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::emit::inferencex::splice;
use crate::inferencex::Tree;
use crate::inferencex::layout::MASTERS;
use crate::inferencex::master::Key;

#[derive(Default)]
pub(crate) struct ImportedKeys<'a> {
    /// What to write into the folder for the source.
    pub(crate) files: Vec<(PathBuf, String)>,
    pub(crate) keys: Vec<&'a str>,
    pub(crate) recipes: usize,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Each key that source cannot stand for, and why. All else here is without those keys.
    pub(crate) refusals: Vec<(&'a str, Diagnostic)>,
    /// These two are lines for a report: each key with the rules that its source allows, and each variant that no row
    /// runs.
    pub(crate) allowed: Vec<String>,
    pub(crate) unlisted: Vec<String>,
}

/// Imports the chosen keys, and any other that runs one of their recipe files.
///
/// `findings` are those of the tree as it is, and `taken` are the stems of the folder's existing source files.
pub(crate) fn import<'a>(
    tree: &'a Tree,
    sources: &Sources,
    chosen: &[Key<'a>],
    findings: &[Diagnostic],
    taken: &[String],
) -> ImportedKeys<'a> {
    let drafter = Drafter { tree, sources, taken };
    let settle = |keys: &Vec<Key<'a>>| {
        let mut bundle = Bundle::gather(keys, tree, sources)?;
        prove::settle(&mut bundle, &drafter, findings).map(|()| bundle)
    };
    let (mut imported, mut bundles) = (ImportedKeys::default(), Vec::new());
    let groups = bundle::neighbours(tree, chosen);
    for (keys, settled) in groups.iter().zip(groups.par_iter().map(settle).collect::<Vec<_>>()) {
        match settled {
            Ok(bundle) => bundles.push(bundle),
            Err(fault) => imported.refuse(keys, fault),
        }
    }
    imported.refuse_anchors_in_use(&mut bundles, tree, sources);
    let all: Vec<&Bundle> = bundles.iter().collect();
    let proved = |share| {
        let build = Build::of(drafter.draft(&all, share).ok()?, &drafter);
        Some((build.proves(&bundles, &drafter)?, build.files))
    };
    // Each bundle was proved alone, so that layout serves if sharing should change a job.
    match proved(true).or_else(|| proved(false)) {
        Some((warnings, files)) => {
            imported.warnings = warnings;
            imported.files = files.into_iter().map(|(name, text)| (name.into(), text)).collect();
            bundles.iter().for_each(|bundle| imported.record(bundle));
        }
        None => {
            for key in bundles.iter().flat_map(|bundle| &bundle.keys).map(|units| units.key) {
                let fault = refusal(key, key.fields.span, "its source clashes with that of another chosen key");
                imported.refusals.push((key.name, fault.help("import fewer keys at once")));
            }
        }
    }
    imported
}

impl<'a> ImportedKeys<'a> {
    fn refuse(&mut self, keys: &[Key<'a>], fault: Diagnostic) {
        let cause = keys.iter().find(|key| fault.subject == key.name).unwrap_or(&keys[0]);
        for key in keys.iter().filter(|key| key.name != cause.name) {
            let why = format!("it shares a recipe file with `{}`, which cannot be imported", cause.name);
            self.refusals.push((key.name, refusal(*key, key.fields.span, &why)));
        }
        let is_in_master = fault.span.file == cause.fields.span.file;
        self.refusals.push((
            cause.name,
            if is_in_master { fault } else { fault.related(cause.fields.span, "this key runs it") },
        ));
    }

    /// A built entry has no anchors, so a key cannot move while one that stays has an alias into it.
    fn refuse_anchors_in_use(&mut self, bundles: &mut Vec<Bundle<'a>>, tree: &'a Tree, sources: &Sources) {
        let masters = MASTERS.iter().filter_map(|name| Some((tree.text(name)?, tree.document(name)?.root.as_map()?)));
        let users: Vec<_> = masters.flat_map(|(file, keys)| splice::anchor_users(sources.file(file), keys)).collect();
        loop {
            let keys = |bundle: &Bundle<'a>| bundle.keys.iter().map(|units| units.key).collect::<Vec<_>>();
            let of_bundle = |(at, bundle)| keys(bundle).into_iter().map(move |key| (key.name, (at, key)));
            let moving: BTreeMap<&str, _> = bundles.iter().enumerate().flat_map(of_bundle).collect();
            let mut staying = users.iter().filter(|(_, user)| !moving.contains_key(user));
            let Some(((at, key), user)) = staying.find_map(|(owner, user)| Some((*moving.get(owner)?, user))) else {
                return;
            };
            let fault = refusal(key, key.fields.span, &format!("`{user}` uses an anchor of its entry, and stays"));
            let help = format!("import both with `--key {user}`, or write the value out in that entry");
            self.refuse(&keys(&bundles.remove(at)), fault.help(help));
        }
    }

    fn record(&mut self, bundle: &Bundle<'a>) {
        self.recipes += bundle.units().map(|unit| &unit.recipe).collect::<BTreeSet<_>>().len();
        for key in &bundle.keys {
            self.keys.push(key.key.name);
            if !key.allowed.is_empty() {
                self.allowed.push(format!("{}: {}", key.key.name, key.allowed.join(", ")));
            }
        }
        let unlisted = bundle.units().filter(|unit| !unit.has_row);
        self.unlisted.extend(unlisted.map(|unit| format!("{}:{}", unit.recipe.display(), unit.variant.selector())));
    }
}

/// The `recipec.toml` of source that is built into `origin`: the tree, from the source's folder.
pub(crate) fn project_settings(tree: &Tree, origin: &Path) -> String {
    format!(
        "# The generation of the InferenceX tree.\n\
         srt-slurm = \"{}\"\n\
         # Where the keys came from, and where `recipec build` writes them.\n\
         into = {}\n\n\
         # What `recipec build -o DIR` writes.\n\
         [outputs]\n\
         srt-slurm = false\n\
         launch = false\n",
        version(tree.generation),
        toml_path(origin)
    )
}
