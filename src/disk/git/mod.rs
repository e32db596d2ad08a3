//! Runs git, and asks it about the work tree.

pub(super) mod blame;
mod revision;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use foldhash::HashSet;
pub(crate) use revision::Revision;

use crate::base::failure::Failure;
use crate::base::source::Files;
use crate::base::wording::counted;
use crate::disk::{self, Disk};

/// Why a revision cannot be opened, with the message for the user.
pub(crate) enum GitError {
    UnknownRevision(String),
    Other(String),
}

impl From<GitError> for Failure {
    fn from((GitError::UnknownRevision(message) | GitError::Other(message)): GitError) -> Self {
        Self::Message(message)
    }
}

/// The files of rules that hold for a whole repository, the strongest first.
pub(super) fn exclude_files(top: &Path) -> Vec<PathBuf> {
    let mut own = top.join(".git/info/exclude");
    // A submodule and a second work tree keep their git folder elsewhere.
    if top.join(".git").is_file() {
        own = top.join(answer(top, &["rev-parse", "--git-path", "info/exclude"]).trim_end());
    }
    [own].into_iter().chain(ignore::gitignore::gitconfig_excludes_path()).collect()
}

/// The real paths of the files that git tracks although a rule would ignore them.
pub(super) fn tracked_despite_rules(top: &Path) -> HashSet<PathBuf> {
    let listing = answer(top, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
    listing.split_terminator('\0').map(|path| top.join(path)).collect()
}

/// Whether what git would store of a file differs from its bytes, as under `core.autocrlf`.
pub(super) fn converts_line_endings(path: &Path) -> bool {
    let real = Disk.identity(path);
    let (Some(folder), Some(name)) = (real.parent(), real.file_name().and_then(|name| name.to_str())) else {
        return false;
    };
    let stored = answer(folder, &["hash-object", "--", name]);
    !stored.is_empty() && stored != answer(folder, &["hash-object", "--no-filters", "--", name])
}

/// What a sparse checkout leaves off the disk, by path below the top of the work tree.
fn left_out(top: &Path) -> Vec<PathBuf> {
    let listing = answer(top, &["ls-files", "-z", "-t"]);
    let skipped = listing.split('\0').filter_map(|line| line.strip_prefix("S ")).map(PathBuf::from);
    skipped.filter(|path| top.join(path).symlink_metadata().is_err()).collect()
}

/// Why the checkout that holds a file may lack others that its repository has.
pub(crate) fn reasons_for_missing_files(near: &Path) -> Vec<String> {
    let real = Disk.identity(near);
    let top = answer(real.parent().unwrap_or(&real), &["rev-parse", "--show-toplevel"]);
    if top.is_empty() {
        return Vec::new();
    }
    let top = Path::new(top.trim_end_matches(['\r', '\n']));
    let mut reasons = Vec::from_iter(sparse_note(left_out(top).len()));
    let listing = answer(top, &["ls-files", "-z", "--stage"]);
    let submodules = listing.split('\0').filter_map(|line| line.strip_prefix("160000 ")?.split_once('\t'));
    for folder in submodules.map(|(_, path)| top.join(path)) {
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let shown = disk::relative(&folder, &Disk.identity(Path::new(".")));
            reasons.push(format!(
                "note: the submodule {} is not checked out; `git submodule update --init` brings its files",
                shown.display()
            ));
        }
    }
    reasons
}

fn sparse_note(left_out: usize) -> Option<String> {
    let files = counted(left_out, "file");
    (left_out > 0).then(|| format!("note: this sparse checkout leaves out {files}, which recipec does not see"))
}

/// Git's output, or nothing where there is no git or no repository.
fn answer(folder: &Path, args: &[&str]) -> String {
    run(folder, args).ok().and_then(Result::ok).unwrap_or_default()
}

fn git(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    // A hook runs with these set for the top of the work tree, and they would be misread from another folder.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").arg("-C").arg(folder).args(args);
    command
}

/// Gives git's output, or the first line of its complaint.
fn run(folder: &Path, args: &[&str]) -> Result<Result<String, String>, GitError> {
    let output = git(folder, args).output().map_err(not_run)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    Ok(match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(complaint.lines().next().unwrap_or_default().trim_start_matches("fatal: ").to_owned()),
    })
}

fn not_run(error: io::Error) -> GitError {
    GitError::Other(match error.kind() {
        io::ErrorKind::NotFound => "this needs git, which is not installed or not on PATH".into(),
        _ => format!("cannot run git: {error}"),
    })
}
