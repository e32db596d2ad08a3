//! Files as they would be after an edit, so that it can be checked before it is written.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::base::source::{Files, PathKind, PathTest, Survey, Unreadable, normalize};

/// New content for files, which need not exist yet, encoded as each was saved.
pub(crate) type Overlay = BTreeMap<PathBuf, Vec<u8>>;

pub(crate) struct Edited<'a> {
    /// By identity, so that an import finds the new content by any path.
    contents: HashMap<PathBuf, &'a [u8]>,
    overlay: &'a Overlay,
    below: &'a dyn Files,
}

impl<'a> Edited<'a> {
    pub(crate) fn new(overlay: &'a Overlay, below: &'a dyn Files) -> Self {
        let contents = overlay.iter().map(|(path, bytes)| (below.identity(path), bytes.as_slice())).collect();
        Self { contents, overlay, below }
    }

    /// Adds the files that the edits create to those of a walk.
    fn add_new(&self, files: &mut Vec<PathBuf>, folder: &Path, wanted: PathTest, excluded: PathTest) {
        let (count, folder) = (files.len(), normalize(folder));
        for path in self.overlay.keys().filter(|path| self.below.kind(path).is_err()).map(|path| normalize(path)) {
            let Ok(inside) = path.strip_prefix(&folder) else { continue };
            if wanted(&path) && !path.ancestors().take(inside.iter().count()).any(excluded) {
                files.push(path);
            }
        }
        if files.len() > count {
            files.sort();
        }
    }
}

impl Files for Edited<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.contents.get(&self.identity(path)).map_or_else(|| self.below.read(path), |bytes| Ok(bytes.to_vec()))
    }

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        let is_added = || self.contents.contains_key(&self.identity(path));
        self.below.kind(path).or_else(|error| if is_added() { Ok(PathKind::File) } else { Err(error) })
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        let mut files = self.below.walk(folder, wanted, excluded)?;
        self.add_new(&mut files, folder, wanted, excluded);
        Ok(files)
    }

    fn survey(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Survey, Unreadable> {
        let mut survey = self.below.survey(folder, wanted, excluded)?;
        self.add_new(&mut survey.files, folder, wanted, excluded);
        Ok(survey)
    }

    fn is_committed_with_lf(&self, path: &Path) -> bool {
        self.below.is_committed_with_lf(path)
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
