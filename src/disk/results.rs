//! Result files on the disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{Disk, git};
use crate::base::source::{PathTest, or_current};
use crate::base::value::Text;
use crate::results::read::ResultFiles;

impl ResultFiles for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        // Opening a pipe would wait for a writer.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            fs::read_dir(path)?;
        }
        if metadata.is_file() {
            Ok(Box::new(File::open(path)?))
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }

    fn files_below(&self, folder: &Path, wanted: PathTest) -> Vec<PathBuf> {
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut files = Vec::new();
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown) {
            match entry {
                Ok(entry) if !entry.file_type().is_dir() && wanted(entry.path()) => files.push(entry.into_path()),
                Ok(_) => {}
                // Opening it fails in the same way, and names it.
                Err(error) => files.push(error.path().unwrap_or(folder).to_owned()),
            }
        }
        files
    }

    fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(or_current(folder)).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| folder.join(entry.file_name())).collect();
        files.sort();
        files
    }

    fn line_dates(&self, path: &Path, since: &str) -> Vec<Option<Text>> {
        git::blame::line_dates(path, since)
    }
}
