//! Finds and reads files, for the command line and the language server alike.

pub(crate) mod git;
pub(crate) mod output;
pub(crate) mod transaction;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::base::limits;
use crate::base::source::{Files, Unreadable, normalize};
use crate::project::config;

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

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Unreadable> {
    Disk.read(path).map_err(|error| Unreadable { path: path.into(), error })
}

/// The way from one absolute folder to an absolute path.
pub(crate) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.iter().zip(folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

/// A folder as a message names it.
pub(crate) fn shown(folder: &Path) -> String {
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

pub(crate) fn is_source_or_yaml(path: &Path) -> bool {
    is_source(path) || is_yaml(path)
}

/// The wanted files below a folder, sorted. Hidden entries and linked folders are not entered.
pub(crate) fn walk(
    folder: &Path,
    wanted: impl Fn(&Path) -> bool,
    excluded: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Unreadable> {
    let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !(is_hidden(entry) || excluded(entry.path()))) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.depth() == 0 => {
                return Err(Unreadable {
                    path: folder.into(),
                    error: fs::read_dir(folder).err().unwrap_or_else(|| error.into()),
                });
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

/// The nearest folder at or above `path` that has a `recipec.toml`.
pub(crate) fn find_root(path: &Path) -> Option<PathBuf> {
    let start = if path.is_dir() { path } else { path.parent()? };
    let real = Disk.identity(start);
    let (levels, root) = real.ancestors().enumerate().find(|(_, folder)| folder.join(config::FILE_NAME).is_file())?;
    let spelt = normalize(&(0..levels).fold(start.to_owned(), |path, _| path.join("..")));
    Some(if Disk.identity(&spelt) == root { spelt } else { root.to_owned() })
}
