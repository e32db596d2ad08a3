//! Replaces files whole.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Failure;

/// Files to replace together. Until [`Transaction::commit`], a failure or a kill leaves every one as it was.
#[derive(Default)]
pub(super) struct Transaction {
    staged: Vec<(TempPath, PathBuf)>,
    /// Folders made on the way, outermost first, to take back if nothing is committed.
    made: Vec<PathBuf>,
}

impl Transaction {
    pub(super) const STAGING_PREFIX: &str = ".recipec-tmp-";

    /// Stages new content for a user's file. A link keeps pointing at it, and it keeps its permissions.
    pub(super) fn edit(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Failure> {
        let failed = |error| Failure::io("write", path, &error);
        let real = path.canonicalize().map_err(failed)?;
        let permissions = fs::metadata(&real).map_err(failed)?.permissions();
        if permissions.readonly() {
            return Err(failed(io::Error::other("the file is read-only")));
        }
        let staged = self.stage(&real, bytes, false).map_err(failed)?;
        fs::set_permissions(&staged, permissions).map_err(failed)?;
        self.staged.push((staged, real));
        Ok(())
    }

    /// Stages a file of our own, and makes its folders.
    pub(super) fn create(&mut self, path: &Path, bytes: &[u8], executable: bool) -> Result<(), Failure> {
        let staged = self.stage(path, bytes, executable).map_err(|error| Failure::io("write", path, &error))?;
        self.staged.push((staged, path.to_owned()));
        Ok(())
    }

    fn stage(&mut self, path: &Path, bytes: &[u8], executable: bool) -> io::Result<TempPath> {
        if path.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        self.make_folder(folder)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if executable { 0o777 } else { 0o666 }));
        // The error's own text would name the staging file, which means nothing to the user.
        let mut file =
            builder.prefix(Self::STAGING_PREFIX).tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
        file.as_file_mut().write_all(bytes)?;
        Ok(file.into_temp_path())
    }

    pub(super) fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<&Path> =
            folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists()).collect();
        self.made.extend(missing.into_iter().rev().map(Path::to_owned));
        fs::create_dir_all(folder)
    }

    /// Renames the staged files into place, in the order of their staging.
    pub(super) fn commit(mut self) -> Result<(), Failure> {
        for (staged, path) in std::mem::take(&mut self.staged) {
            staged.persist(&path).map_err(|failure| Failure::io("write", &path, &failure.error))?;
        }
        self.made.clear();
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.staged.clear();
        // Only an empty folder can be removed, so nothing that another program put there is lost.
        self.made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
