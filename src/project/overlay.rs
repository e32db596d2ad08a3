//! Files as they would be after an edit, so that it can be checked before it is written.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::source::Files;

/// New content for files, encoded as each was saved.
pub(crate) type Overlay = BTreeMap<PathBuf, Vec<u8>>;

pub(crate) struct Edited<'a> {
    pub(crate) overlay: &'a Overlay,
    pub(crate) below: &'a dyn Files,
}

impl Files for Edited<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.overlay.get(path).cloned().map_or_else(|| self.below.read(path), Ok)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.below.identity(path)
    }
}
