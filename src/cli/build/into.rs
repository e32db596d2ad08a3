//! The InferenceX checkout that `--into` names.

use std::path::{Path, PathBuf};

use crate::base::source::Sources;
use crate::cli::{Failure, terminal};
use crate::disk;
use crate::emit::inferencex::Built;
use crate::inferencex::Tree;
use crate::project::tree;

pub(super) fn open(folder: &Path, sources: &mut Sources) -> Result<Tree, Failure> {
    let tree = tree::read_own_files(&tree::find(folder).ok_or_else(|| tree::no_tree(folder))?, &[], sources)?;
    if tree.knows_all_keys() {
        return Ok(tree);
    }
    terminal::diagnostics(&tree.faults, sources);
    Err(Failure::Reported)
}

/// The root of a checkout, which is the empty path when it is the current folder.
pub(super) fn folder(tree: &Tree) -> PathBuf {
    if tree.root.as_os_str().is_empty() { ".".into() } else { tree.root.clone() }
}

/// Refuses a checkout of the other generation, and a build that has nothing for it.
pub(super) fn admit(tree: &Tree, built: &Built, has_errors: bool) -> Result<(), Failure> {
    if built.entries.is_empty() && built.left_out.is_empty() && !has_errors {
        return Err(Failure::Message(
            "no recipe has an `inferencex` block, so there is nothing for `--into` to write".into(),
        ));
    }
    let [theirs, ours] = [tree.generation, built.generation].map(|generation| generation as u8 + 1);
    if theirs != ours {
        let root = disk::shown(&folder(tree));
        return Err(Failure::Message(format!(
            "{root} runs srt-slurm {theirs}.x, but this build is for {ours}.x: pass `--srt-slurm {theirs}`"
        )));
    }
    Ok(())
}
