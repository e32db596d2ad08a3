//! Reading, finding and safely replacing files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use walkdir::WalkDir;

use super::Failure;
use crate::limits;
use crate::source::{Files, normalize};

pub(crate) struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        // Opening a pipe would wait for a writer.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            fs::read_dir(path)?;
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let most = limits::FILE_BYTES.max as u64 + 1;
        let mut bytes = Vec::with_capacity(metadata.len().min(most) as usize + 1);
        File::open(path)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        path.canonicalize().or_else(|_| std::path::absolute(path)).map_or_else(|_| path.into(), |path| normalize(&path))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    Disk.read(path).map_err(|error| Failure::io("read", path, &error))
}

/// The way from one absolute folder to an absolute path.
pub(super) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.iter().zip(folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

/// A folder as a message names it.
pub(super) fn shown(folder: &Path) -> String {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    format!("{}/", folder.display().to_string().trim_end_matches('/'))
}

pub(crate) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "recipe")
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml"))
}

/// The wanted files below a folder, sorted. Hidden entries and linked folders are not entered.
pub(crate) fn walk(
    folder: &Path,
    wanted: impl Fn(&Path) -> bool,
    excluded: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Failure> {
    let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !(is_hidden(entry) || excluded(entry.path()))) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.depth() == 0 => {
                return Err(Failure::Message(format!("cannot list {}: {error}", folder.display())));
            }
            // Reading it fails in the same way, and by then the other files have been found.
            Err(error) => {
                files.push(error.path().unwrap_or(folder).to_owned());
                continue;
            }
        };
        if !entry.file_type().is_dir() && wanted(entry.path()) {
            files.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
        }
    }
    Ok(files)
}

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
