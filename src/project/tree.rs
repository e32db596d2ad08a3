//! Finds an InferenceX tree and reads it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Inputs;
use crate::base::failure::Failure;
use crate::base::source::{Files, GENERATED_MARK, Sources, is_yaml, normalize};
use crate::inferencex::changes::Side;
use crate::inferencex::layout::{
    CHANGELOG, CHANGELOG_FOLDER, EARLY_MASTER, FOLDERS, MASTERS, MOVED_ROOT, NVIDIA_MASTER,
};
use crate::inferencex::tree::{Known, Listing};
use crate::inferencex::{self, Tree};

/// The root of the tree that a folder is, or that it holds in the folder to which upstream moved it.
pub(crate) fn find(folder: &Path, files: &dyn Files) -> Option<PathBuf> {
    let has_master = |root: &PathBuf| MASTERS.iter().any(|master| files.is_file(&root.join(master)));
    [folder.to_owned(), folder.join(MOVED_ROOT)].into_iter().find(has_master).map(|root| normalize(&root))
}

/// The root of the tree that a file or folder is in.
pub(crate) fn above(path: &Path, files: &dyn Files) -> Option<PathBuf> {
    let start = if files.is_folder(path) { path } else { path.parent()? };
    let levels = files.identity(start).ancestors().position(|folder| find(folder, files).is_some())?;
    find(&normalize(&(0..levels).fold(start.to_owned(), |path, _| path.join(".."))), files)
}

/// The trees that the arguments hold, or name by one of their own files or, if `by_any_file`, by any.
pub(super) fn among(inputs: &Inputs, by_any_file: bool, files: &dyn Files) -> BTreeSet<PathBuf> {
    let is_master = |path: &&Path| MASTERS.iter().any(|master| path.ends_with(master));
    let is_maintained = |path: &&Path| files.read(path).is_ok_and(|it| !it.starts_with(GENERATED_MARK.as_bytes()));
    let masters = inputs.files.iter().map(|input| input.path.as_path()).filter(is_master).filter(is_maintained);
    let mut roots: HashMap<&Path, Option<PathBuf>> = HashMap::default();
    let mut trees = BTreeSet::new();
    for path in inputs.paths.iter().map(PathBuf::as_path).chain(masters) {
        let folder = if files.is_folder(path) { path } else { path.parent().unwrap_or(path) };
        let Some(root) = roots.entry(folder).or_insert_with(|| above(path, files)) else { continue };
        if by_any_file || find(path, files).is_some() || is_own_file(root, path) {
            trees.insert(root.clone());
        }
    }
    trees
}

pub(super) fn is_own_file(root: &Path, path: &Path) -> bool {
    let absolute = |path: &Path| std::path::absolute(Path::new(".").join(path)).map(|path| normalize(&path));
    let (Ok(root), Ok(path)) = (absolute(root), absolute(path)) else { return false };
    path.strip_prefix(root).is_ok_and(inferencex::is_own_file)
}

pub(crate) fn no_tree(folder: &Path, files: &dyn Files) -> Failure {
    let early = normalize(&folder.join(EARLY_MASTER));
    if files.is_file(&early) {
        return Failure::Message(format!(
            "{} belongs to a layout of InferenceX that recipec does not read: \
             rebase onto a commit that has {NVIDIA_MASTER}",
            early.display()
        ));
    }
    Failure::Message(format!("{} is no InferenceX tree: it has no {NVIDIA_MASTER} and no AMD master", folder.display()))
}

/// InferenceX's own files, and the scripts and recipes that its rows name.
pub(crate) fn read(
    root: &Path,
    recipe_roots: &[PathBuf],
    files: &dyn Files,
    sources: &mut Sources,
) -> Result<Tree, Failure> {
    read_with(&Known::default(), root, recipe_roots, files, sources)
}

pub(super) fn read_with(
    known: &Known,
    root: &Path,
    recipe_roots: &[PathBuf],
    files: &dyn Files,
    sources: &mut Sources,
) -> Result<Tree, Failure> {
    let mut listing = list(root, recipe_roots, files)?;
    if known.is_all {
        // The changelog is the longest file of a tree, and has no part in any job.
        listing.files.retain(|path| path != Path::new(CHANGELOG) && !path.starts_with(CHANGELOG_FOLDER));
    }
    let mut tree = Tree::read(listing, files, sources)?;
    tree.read_references(known, files, sources)?;
    Ok(tree)
}

pub(crate) fn read_own_files(
    root: &Path,
    recipe_roots: &[PathBuf],
    files: &dyn Files,
    sources: &mut Sources,
) -> Result<Tree, Failure> {
    Ok(Tree::read(list(root, recipe_roots, files)?, files, sources)?)
}

fn list(root: &Path, recipe_roots: &[PathBuf], files: &dyn Files) -> Result<Listing, Failure> {
    let mut paths = vec![root.join(CHANGELOG)];
    paths.retain(|changelog| files.is_file(changelog));
    for folder in FOLDERS.map(|folder| root.join(folder)).iter().filter(|folder| files.is_folder(folder)) {
        paths.extend(files.walk(folder, &|path| files.is_file(path), &|_| false)?);
    }
    let root = normalize(root);
    let own = paths.iter().filter_map(|path| Some(normalize(path).strip_prefix(&root).ok()?.to_owned())).collect();
    let mut listing = Listing { root, files: own, recipe_roots: Vec::new() };
    for folder in recipe_roots {
        files.kind(folder).map_err(|error| Failure::io("read the recipe root", folder, &error))?;
        let folder = files.identity(folder);
        listing.files.extend(files.walk(&folder, &is_yaml, &|_| false)?);
        listing.recipe_roots.push(folder);
    }
    Ok(listing)
}

/// A tree as a git revision has it, to compare with.
pub(crate) struct Base {
    tree: Tree,
    sources: Sources,
}

impl Base {
    /// It is refused if its masters or its changelog cannot be read. `name` is the revision's.
    pub(crate) fn read(root: &Path, name: &str, revision: &dyn Files) -> Result<Self, Failure> {
        let mut sources = Sources::default();
        let tree = read(root, &[], revision, &mut sources)?;
        let Some(fault) = tree.faults.first() else { return Ok(Self { tree, sources }) };
        let place = sources.place(fault.span);
        Err(Failure::Message(format!("cannot compare with `{name}`: at {place} there, {}", fault.message)))
    }

    pub(crate) fn side(&self) -> Side<'_> {
        Side { tree: &self.tree, sources: &self.sources }
    }
}
