//! Files as they would be after an edit, so that it can be checked before it is written.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::base::source::{Files, PathKind, PathTest, Unreadable};

/// New content for files, encoded as each was saved.
pub(crate) type Overlay = BTreeMap<PathBuf, Vec<u8>>;

pub(crate) struct Edited<'a> {
    /// By identity, so that an import finds the new content by any path.
    contents: HashMap<PathBuf, &'a [u8]>,
    below: &'a dyn Files,
}

impl<'a> Edited<'a> {
    pub(crate) fn new(overlay: &'a Overlay, below: &'a dyn Files) -> Self {
        Self { contents: overlay.iter().map(|(path, bytes)| (below.identity(path), bytes.as_slice())).collect(), below }
    }
}

impl Files for Edited<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.contents.get(&self.identity(path)).map_or_else(|| self.below.read(path), |bytes| Ok(bytes.to_vec()))
    }

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        self.below.kind(path)
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        self.below.walk(folder, wanted, excluded)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.below.identity(path)
    }
}

/// What lies below files that exist only in memory.
pub(crate) struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}
