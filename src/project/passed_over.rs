//! What a search of folders finds and does not take, so that a command can say so.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::records::Records;
use crate::base::source::{Files, Survey};
use crate::base::wording::{abridged, counted};

#[derive(Clone, Default)]
pub(crate) struct PassedOver {
    ignored: BTreeSet<PathBuf>,
    records: BTreeSet<PathBuf>,
    linked_folders: BTreeSet<PathBuf>,
}

impl PassedOver {
    /// Gives the files of a survey that are the project's, and keeps the others. Source is never among those.
    ///
    /// `is_of_run` says that the user named the folder of a run, whose records are then read.
    pub(super) fn sift(&mut self, survey: Survey, is_of_run: bool, files: &dyn Files) -> Vec<PathBuf> {
        let (mut records, mut taken) = (Records::default(), Vec::new());
        for path in survey.files {
            let leads_to_record = survey.links.contains(&path) && records.has(&files.identity(&path), files);
            if !is_of_run && (leads_to_record || records.has(&path, files)) {
                self.records.insert(path);
            } else if survey.ignored.contains(&path) {
                self.ignored.insert(path);
            } else {
                taken.push(path);
            }
        }
        self.linked_folders.extend(survey.linked_folders);
        taken
    }

    pub(crate) fn add(&mut self, other: &PassedOver) {
        self.ignored.extend(other.ignored.iter().cloned());
        self.records.extend(other.records.iter().cloned());
        self.linked_folders.extend(other.linked_folders.iter().cloned());
    }

    /// Each kind with its number, for a list after "passed over".
    pub(crate) fn counts(&self) -> Vec<String> {
        self.kinds().map(|(count, _)| count).collect()
    }

    /// A line for each kind, with the first paths.
    pub(crate) fn note(&self) -> String {
        let line = |(count, paths): (String, &BTreeSet<PathBuf>)| {
            let paths: Vec<_> = paths.iter().map(|path| path.display()).collect();
            format!("note: passed over {count}: {}\n", abridged(&paths, 2, ", "))
        };
        self.kinds().map(line).collect()
    }

    fn kinds(&self) -> impl Iterator<Item = (String, &BTreeSet<PathBuf>)> {
        let kinds = [
            (&self.ignored, "YAML file", " that git ignores"),
            (&self.records, "file", " of past srtctl runs"),
            (&self.linked_folders, "linked folder", ""),
        ];
        let found = kinds.into_iter().filter(|(paths, ..)| !paths.is_empty());
        found.map(|(paths, noun, rest)| (counted(paths.len(), noun) + rest, paths))
    }
}
