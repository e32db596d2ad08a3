//! Where files come from, and what their names say.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::normalize;

/// The disk, a git revision, an editor's buffers, or any of them with edits laid over it.
pub(crate) trait Files: Sync {
    /// Reads a file. More than one byte past `limits::FILE_BYTES` need not be read.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// What a path leads to, after links.
    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        self.read(path).map(|_| PathKind::File)
    }

    /// The wanted files below a folder, sorted. Hidden and excluded entries and linked folders are not entered.
    fn walk(&self, _folder: &Path, _wanted: PathTest, _excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        Ok(Vec::new())
    }

    /// The same walk, with what a search for inputs must know of its entries.
    fn survey(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Survey, Unreadable> {
        Ok(Survey { files: self.walk(folder, wanted, excluded)?, ..Survey::default() })
    }

    /// Whether git turns the CRLF line endings of this file into LF when it is committed.
    fn is_committed_with_lf(&self, _path: &Path) -> bool {
        false
    }

    /// A name that is equal for every path to one file.
    fn identity(&self, path: &Path) -> PathBuf {
        normalize(path)
    }

    fn is_file(&self, path: &Path) -> bool {
        matches!(self.kind(path), Ok(PathKind::File))
    }

    fn is_folder(&self, path: &Path) -> bool {
        matches!(self.kind(path), Ok(PathKind::Folder))
    }

    /// Reads a file, and names it if that fails.
    fn bytes(&self, path: &Path) -> Result<Vec<u8>, Unreadable> {
        self.read(path).map_err(|error| Unreadable { path: path.into(), error })
    }
}

pub(crate) type PathTest<'a> = &'a dyn Fn(&Path) -> bool;

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) files: Vec<PathBuf>,
    /// The YAML among the files that git ignores.
    pub(crate) ignored: HashSet<PathBuf>,
    /// Those of the files that are links.
    pub(crate) links: HashSet<PathBuf>,
    /// The links that lead to a folder outside the walk.
    pub(crate) linked_folders: Vec<PathBuf>,
}

pub(crate) enum PathKind {
    File,
    Folder,
    /// Such as a pipe or a device.
    Other,
}

/// A file or folder that could not be read.
pub(crate) struct Unreadable {
    pub(crate) path: PathBuf,
    pub(crate) error: io::Error,
}

pub(crate) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "recipe")
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml"))
}

pub(crate) fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sh")
}

pub(crate) fn is_source_or_yaml(path: &Path) -> bool {
    is_source(path) || is_yaml(path)
}

/// A folder as a message names it.
pub(crate) fn shown_folder(folder: &Path) -> String {
    format!("{}/", or_current(folder).display().to_string().trim_end_matches('/'))
}

/// The current folder is the empty path once it is normalized, which no system call takes.
pub(crate) fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}
