//! Master entries into the masters of an output folder or, with `--into`, of an InferenceX checkout.
//!
//! A master also holds other people's entries, so it is edited and never listed as a file that `build` may delete.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::checkout;
use super::destination::Destination;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, GENERATED_MARK, Sources, normalize};
use crate::base::value::Map;
use crate::base::wording::listing;
use crate::disk::Disk;
use crate::disk::transaction::{self, Transaction};
use crate::emit::Output;
use crate::emit::inferencex::splice::{self, Present};
use crate::emit::inferencex::{Built, MasterEntry};
use crate::inferencex::Tree;
use crate::inferencex::layout::MASTERS;
use crate::inferencex::master::Key;
use crate::inferencex::references::Kind;
use crate::project::tree;
use crate::yaml;

/// What a build could not give InferenceX. Only `in_full` names each key's settings, which matter once they run.
pub(crate) fn left_out(built: &Built, in_full: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let (ours, theirs) = (built.generation as u8 + 1, 2 - built.generation as u8);
    for name in &built.left_out {
        notes.push(format!(
            "note: `{name}` is left out of the InferenceX {ours}.x output, since its `srt-version` is {theirs}.x"
        ));
    }
    let lacking = built.entries.iter().filter(|entry| !entry.unused.is_empty() || entry.leaves_acceptance).count();
    if lacking > 1 && !in_full {
        notes.push(format!(
            "note: the InferenceX {ours}.x files of {lacking} keys leave out some settings; `build --into` names them"
        ));
        return notes;
    }
    for entry in built.entries.iter().filter(|entry| !entry.unused.is_empty()) {
        let (key, names) = (&entry.key, entry.unused.join("`, `"));
        notes.push(format!("note: the InferenceX {ours}.x files of `{key}` leave out `{names}`"));
    }
    let pinned: Vec<_> = built.entries.iter().filter(|entry| entry.leaves_acceptance).map(|it| &it.key).collect();
    if !pinned.is_empty() {
        notes.push(format!(
            "note: the InferenceX 2.x files of {} leave out `acceptance`, which the launcher sets: \
             to the golden value in an agentic throughput job, and to none in any other",
            listing(&pinned)
        ));
    }
    notes
}

/// What a build does to the masters.
#[derive(Default)]
pub(crate) struct Masters {
    pub(crate) changed: Vec<Changed>,
    /// Those that hold entries of this build just as it gives them.
    pub(crate) unchanged: usize,
    /// One for each entry that is missing, different or no longer given.
    pub(crate) stale: Vec<Diagnostic>,
    /// Notes and warnings for the user.
    pub(crate) notes: Vec<String>,
    removed: Vec<String>,
}

pub(crate) struct Changed {
    pub(crate) path: PathBuf,
    /// `None` for a master that does not exist yet.
    before: Option<Vec<u8>>,
    after: Vec<u8>,
}

impl Masters {
    pub(crate) fn stage(&self, transaction: &mut Transaction) -> Result<(), Failure> {
        self.changed.iter().try_for_each(|Changed { path, before, after }| match before {
            Some(before) => transaction.edit_bytes(path, before.clone(), after.clone()),
            None => transaction.create(path, after),
        })
    }
}

pub(crate) struct Plan<'a> {
    /// The tree's folder below the destination's.
    pub(crate) below: &'a Path,
    pub(crate) built: &'a Built,
    /// The tree as it is now, with `--into`.
    pub(crate) checkout: Option<&'a Tree>,
    pub(crate) outputs: &'a [Output],
    pub(crate) destination: &'a Destination<'a>,
    /// Nothing will be written, so nothing needs to be refused.
    pub(crate) only_looks: bool,
}

struct Master {
    name: &'static str,
    exists: bool,
    file: FileId,
    entries: Map,
}

impl Plan<'_> {
    pub(crate) fn masters(&self, sources: &mut Sources) -> Result<Masters, Failure> {
        let root = normalize(&self.destination.folder.join(self.below));
        let exists = MASTERS.iter().any(|master| root.join(master).exists());
        if self.built.entries.is_empty() && !exists {
            return Ok(Masters::default());
        }
        let mut plan = Masters::default();
        let paths = MASTERS.map(|master| self.below.join(master));
        transaction::refuse_links(self.destination.folder, paths.iter().map(PathBuf::as_path))?;
        let masters = [read(&root, MASTERS[0], sources)?, read(&root, MASTERS[1], sources)?];
        let tree = match self.checkout {
            None if exists => Some(&tree::read_own_files(&root, &[], &Disk, sources)?),
            checkout => checkout,
        };
        let own_entries = self.destination.own_entries()?;
        let is_own = |entry: &Present| {
            let files = || {
                let files = tree.and_then(|tree| Some(checkout::files_of(tree, tree.key(entry.key)?)));
                files.iter().flatten().map(|path| self.below.join(path)).collect()
            };
            entry.source.is_some_and(|source| own_entries(Path::new(source), &files))
        };
        for master in &masters {
            let has = |master: &&Master, entry: &MasterEntry| master.entries.get(&entry.key).is_some();
            let is_home = |entry: &&MasterEntry| {
                masters.iter().find(|master| has(master, entry)).map_or(entry.master, |master| master.name)
                    == master.name
            };
            let entries: Vec<&MasterEntry> = self.built.entries.iter().filter(is_home).collect();
            self.edit(master, &entries, &is_own, sources, &mut plan)?;
        }
        if let Some(tree) = tree.filter(|_| !self.only_looks) {
            self.check_script_names(tree, &plan.removed, &mut plan.notes)?;
            checkout::warn_of_unknown_names(self.built, tree, &mut plan.notes);
            if self.checkout.is_some() {
                plan.notes.extend_from_slice(&self.built.notes);
                checkout::note_dropped_fields(self.built, tree, &mut plan.notes);
                let listed = self.destination.manifest()?;
                checkout::note_unused_recipes(self, tree, &plan.removed, &listed, &mut plan.notes);
            }
            plan.notes.extend(plan.removed.iter().map(|key| format!("note: no source gives `{key}` any more")));
        }
        Ok(plan)
    }

    fn edit(
        &self,
        master: &Master,
        entries: &[&MasterEntry],
        is_own: &dyn Fn(&Present) -> bool,
        sources: &Sources,
        plan: &mut Masters,
    ) -> Result<(), Failure> {
        let file = sources.file(master.file);
        let present = splice::present(file, &master.entries);
        let old_of = |entry: &MasterEntry| present.get(entry.key.as_str());
        let mut by_hand = entries.iter().filter_map(|entry| old_of(entry)).filter(|old| old.source.is_none());
        if let Some(first) = by_hand.next().filter(|_| !self.destination.force && !self.only_looks) {
            let more = Some(by_hand.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
            let (key, place, more) = (first.key, sources.place(first.span), more.unwrap_or_default());
            return Err(Failure::Message(format!(
                "recipec did not write `{key}` at {place}{more}; nothing was changed\nto replace it, pass --force"
            )));
        }

        let given: BTreeSet<&str> = entries.iter().map(|entry| entry.key.as_str()).collect();
        let is_obsolete = |old: &&Present| !given.contains(old.key) && is_own(old);
        let obsolete: Vec<&Present> = present.values().filter(is_obsolete).collect();
        let is_stale = |entry: &&MasterEntry| old_of(entry).is_none_or(|old| !old.reads_as(entry, file));
        let stale: Vec<&MasterEntry> = entries.iter().copied().filter(is_stale).collect();
        if stale.is_empty() && obsolete.is_empty() {
            plan.unchanged += usize::from(!entries.is_empty());
            return Ok(());
        }
        let removed: Vec<&str> = obsolete.iter().map(|old| old.key).collect();
        let text = splice::splice(file, &master.entries, &stale, &removed).ok_or_else(|| {
            let goes = |key: &str| given.contains(key) || removed.contains(&key);
            let mut users = splice::anchor_users(file, &master.entries).into_iter();
            let why = match users.find(|(owner, user)| goes(owner) && !goes(user)) {
                Some((owner, user)) => format!("`{user}` uses an anchor of `{owner}`, so write that value out there"),
                None => "write it as a block mapping, with each key once".into(),
            };
            Failure::Message(format!("cannot edit {} without changing its other entries: {why}", file.path.display()))
        })?;
        let before = master.exists.then(|| file.encoding.encode(&file.text));
        plan.changed.push(Changed { path: file.path.clone(), before, after: file.encoding.encode(&text) });
        plan.removed.extend(removed.into_iter().map(str::to_owned));
        for entry in stale {
            let message =
                format!("{} does not have the entry that this gives for `{}`", file.path.display(), entry.key);
            let fault = RuleId::StaleOutput.error(entry.span, message).subject(entry.key.as_str());
            plan.stale.push(fault.related(old_of(entry).map_or(entry.span, |old| old.span), "on disk"));
        }
        plan.stale.extend(
            obsolete
                .iter()
                .map(|old| RuleId::StaleOutput.error(old.span, format!("no source gives `{}` any more", old.key))),
        );
        Ok(())
    }

    /// Launchers find a script by its name alone, so a key may run another than the one written for it.
    fn check_script_names(&self, tree: &Tree, removed: &[String], notes: &mut Vec<String>) -> Result<(), Failure> {
        let scripts = self.outputs.iter().filter(|output| output.is_script());
        let written: BTreeSet<&Path> = scripts.filter_map(|output| output.path.strip_prefix(self.below).ok()).collect();
        let scripts_of = |key: Key| -> BTreeSet<PathBuf> {
            let lookups = key.rows().flat_map(|row| tree.references(row)).filter(|lookup| lookup.kind == Kind::Script);
            let exists = |path: &&PathBuf| written.contains(path.as_path()) || tree.has(path);
            lookups.filter_map(|lookup| lookup.paths.iter().find(exists).or(lookup.paths.first()).cloned()).collect()
        };
        let entries = self.built.entries.iter();
        let ours: BTreeSet<&str> =
            entries.clone().map(|entry| entry.key.as_str()).chain(removed.iter().map(String::as_str)).collect();
        for key in tree.keys().filter(|key| !ours.contains(key.name)) {
            if let Some(script) = scripts_of(key).iter().find(|path| written.contains(path.as_path())) {
                let fact =
                    format!("`{}` is not in this build, but it would run the generated {}", key.name, script.display());
                if !self.destination.force {
                    return Err(Failure::Message(format!(
                        "{fact}; nothing was changed\nbuild that key from a recipe too, or pass --force"
                    )));
                }
                notes.push(format!("warning: {fact}"));
            }
        }
        // Only a checkout says which launchers a label reaches.
        for key in entries.filter(|_| tree.runners("labels").is_some()).filter_map(MasterEntry::view) {
            for script in scripts_of(key).iter().filter(|path| !written.contains(path.as_path())) {
                notes.push(format!(
                    "warning: for `{}` a launcher picks {}, not the generated script",
                    key.name,
                    script.display()
                ));
            }
        }
        Ok(())
    }
}

/// A master that does not exist yet reads as one with no entries.
fn read(root: &Path, name: &'static str, sources: &mut Sources) -> Result<Master, Failure> {
    let path = root.join(name);
    let exists = path.exists();
    let bytes = if exists {
        Disk.bytes(&path)?
    } else {
        format!("{GENERATED_MARK}. Each entry names its source.\n").into_bytes()
    };
    let read = sources.add(&path, bytes).and_then(|file| Ok((file, yaml::read(sources.file(file))?.root)));
    let (file, content) = read.map_err(|fault| Failure::Faults(vec![fault], sources.clone()))?;
    let entries = if content.is_null() { Some(Map::default()) } else { content.value.into_map() };
    let entries = entries
        .ok_or_else(|| Failure::Message(format!("{} is no master config: it is not a map of keys", path.display())))?;
    Ok(Master { name, exists, file, entries })
}
