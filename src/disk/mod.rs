//! The disk and git: the only place where files are found, read and written.

pub(crate) mod git;
mod ignored;
pub(crate) mod output;
mod results;
pub(crate) mod transaction;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::base::limits;
use crate::base::source::{Files, PathKind, PathTest, Survey, Unreadable, normalize, or_current};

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

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        Ok(match fs::metadata(path)? {
            found if found.is_file() => PathKind::File,
            found if found.is_dir() => PathKind::Folder,
            _ => PathKind::Other,
        })
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        Ok(entries(folder, wanted, excluded)?.files)
    }

    fn survey(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Survey, Unreadable> {
        let mut survey = entries(folder, wanted, excluded)?;
        survey.ignored = ignored::yaml_among(&survey.files, folder);
        Ok(survey)
    }

    fn is_committed_with_lf(&self, path: &Path) -> bool {
        git::converts_line_endings(path)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        let path = or_current(path);
        path.canonicalize().or_else(|_| std::path::absolute(path)).map_or_else(|_| path.into(), |path| normalize(&path))
    }
}

/// All of a survey but what git ignores.
fn entries(folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Survey, Unreadable> {
    let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut survey = Survey::default();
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
                survey.files.push(error.path().unwrap_or(folder).to_owned());
                continue;
            }
        };
        if entry.depth() == 0 || entry.file_type().is_dir() {
            continue;
        }
        let (path, is_link) = (entry.path().strip_prefix(".").unwrap_or(entry.path()), entry.path_is_symlink());
        if is_link && path.is_dir() {
            if !Disk.identity(path).starts_with(Disk.identity(folder)) {
                survey.linked_folders.push(path.to_owned());
            }
        } else if wanted(entry.path()) {
            survey.links.extend(is_link.then(|| path.to_owned()));
            survey.files.push(path.to_owned());
        }
    }
    Ok(survey)
}

/// The way from one absolute folder to an absolute path.
pub(crate) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.iter().zip(folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}
