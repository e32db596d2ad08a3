//! Finds an InferenceX tree and reads it, from the disk or from a git revision.

use std::path::{Path, PathBuf};

use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Files, Sources, normalize};
use crate::cli::Failure;
use crate::disk::git::Revision;
use crate::disk::{self, Disk};
use crate::inferencex::changes::Side;
use crate::inferencex::layout::{CHANGELOG, EARLY_MASTER, FOLDERS, MASTERS, MOVED_ROOT, NVIDIA_MASTER};
use crate::inferencex::tree::Listing;
use crate::inferencex::{Counts, Tree};
use crate::project::inputs::Project;
use crate::rules;

/// The root of the tree that a folder is, or that it holds in the folder to which upstream moved it.
pub(crate) fn find(folder: &Path) -> Option<PathBuf> {
    let has_master = |root: &PathBuf| MASTERS.iter().any(|master| root.join(master).is_file());
    [folder.to_owned(), folder.join(MOVED_ROOT)].into_iter().find(has_master).map(|root| normalize(&root))
}

/// The root of the tree that a file or folder is in.
pub(crate) fn above(path: &Path) -> Option<PathBuf> {
    let start = if path.is_dir() { path } else { path.parent()? };
    let levels = Disk.identity(start).ancestors().position(|folder| find(folder).is_some())?;
    find(&normalize(&(0..levels).fold(start.to_owned(), |path, _| path.join(".."))))
}

pub(crate) fn no_tree(folder: &Path) -> Failure {
    let early = normalize(&folder.join(EARLY_MASTER));
    if early.is_file() {
        return Failure::Message(format!(
            "{} belongs to a layout of InferenceX that recipec does not read: \
             rebase onto a commit that has {NVIDIA_MASTER}",
            early.display()
        ));
    }
    Failure::Message(format!("{} is no InferenceX tree: it has no {NVIDIA_MASTER} and no AMD master", folder.display()))
}

/// Checks InferenceX's own files and how they agree with its scripts and recipes.
pub(crate) fn check(
    root: &Path,
    project: &Project,
    base: Option<&str>,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Counts, Failure> {
    let base = base.map(|revision| read_revision(root, revision)).transpose()?;
    let mut tree = read_own_files(root, &project.recipe_roots(), sources)?;
    tree.read_references(&Disk, sources)?;
    let base = base.as_ref().map(|(tree, sources)| Side { tree, sources });
    Ok(rules::tree::check(Side { tree: &tree, sources }, base, diagnostics))
}

pub(crate) fn read_own_files(root: &Path, recipe_roots: &[PathBuf], sources: &mut Sources) -> Result<Tree, Failure> {
    let mut files = vec![root.join(CHANGELOG)];
    files.retain(|changelog| changelog.is_file());
    for folder in FOLDERS.map(|folder| root.join(folder)).iter().filter(|folder| folder.is_dir()) {
        files.extend(disk::walk(folder, Path::is_file, |_| false)?);
    }
    let mut listing = listing(root, files);
    for folder in recipe_roots {
        let folder = folder.canonicalize().map_err(|error| Failure::io("read the recipe root", folder, &error))?;
        listing.files.extend(disk::walk(&folder, disk::is_yaml, |_| false)?);
        listing.recipe_roots.push(folder);
    }
    Ok(Tree::read(listing, &Disk, sources)?)
}

/// The tree as a revision has it. It is refused if its masters or its changelog cannot be read.
pub(crate) fn read_revision(root: &Path, name: &str) -> Result<(Tree, Sources), Failure> {
    let revision = Revision::open(root, name)?;
    let files = FOLDERS.iter().chain(&[CHANGELOG]).flat_map(|path| revision.files_below(&root.join(path))).collect();
    let mut sources = Sources::default();
    let mut tree = Tree::read(listing(root, files), &revision, &mut sources)?;
    if let Some(fault) = tree.faults.first() {
        let place = sources.place(fault.span);
        return Err(Failure::Message(format!("cannot compare with `{name}`: at {place} there, {}", fault.message)));
    }
    tree.read_references(&revision, &mut sources)?;
    Ok((tree, sources))
}

fn listing(root: &Path, files: Vec<PathBuf>) -> Listing {
    let root = normalize(root);
    let files = files.iter().filter_map(|path| Some(normalize(path).strip_prefix(&root).ok()?.to_owned())).collect();
    Listing { root, files, recipe_roots: Vec::new() }
}
