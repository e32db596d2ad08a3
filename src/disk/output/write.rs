//! Brings an output folder up to date without losing a file that recipec did not write.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use foldhash::HashSet;

use super::destination::{Changes, Destination, OnDisk, has_header};
use super::masters::Masters;
use crate::base::failure::Failure;
use crate::base::wording::counted;
use crate::disk::Disk;
use crate::disk::transaction::{self, Transaction};
use crate::emit::Output;
use crate::project::manifest;
use crate::project::records::Records;

/// A build's turn at an output folder. It starts before anything there is read.
pub(crate) struct Turn {
    files: Transaction,
    _lock: Option<File>,
}

#[derive(Default)]
pub(crate) struct Tally {
    written: usize,
    unchanged: usize,
    removed: usize,
    /// Files of the user's that stand where an output was, and are no longer listed.
    pub(crate) given_up: Vec<PathBuf>,
}

impl Destination<'_> {
    /// Waits for any other build into this folder. Where a folder cannot be locked, each file is still replaced whole.
    pub(crate) fn wait_for_turn(&self) -> Result<Turn, Failure> {
        let mut files = Transaction::default();
        files.make_folder(self.folder).map_err(|error| Failure::io("write", self.folder, &error))?;
        if !self.folder.is_dir() {
            return Err(Failure::io("write", self.folder, &io::ErrorKind::NotADirectory.into()));
        }
        Ok(Turn { files, _lock: File::open(self.folder).ok().filter(|handle| handle.lock().is_ok()) })
    }

    pub(crate) fn write(&self, mut turn: Turn, outputs: &[Output], masters: &Masters) -> Result<Tally, Failure> {
        let changes = self.compare(outputs)?;
        self.refuse_strangers(&changes)?;

        self.remove_leftovers(&changes, masters);
        // The list goes first and names old and new files alike, so a build that is killed leaves no file unlisted.
        let mut both = changes.listed.clone();
        both.sources.extend(changes.next.sources.clone());
        let list_path = self.folder.join(manifest::FILE_NAME);
        if both != changes.listed {
            turn.files.overwrite(&list_path, both.to_json().as_bytes(), false)?;
        }
        for (output, _) in &changes.stale {
            turn.files.overwrite(&self.folder.join(&output.path), output.text.as_bytes(), output.is_script())?;
        }
        masters.stage(&mut turn.files)?;
        let mut final_list = Transaction::default();
        if changes.next != both {
            final_list.overwrite(&list_path, changes.next.to_json().as_bytes(), false)?;
        }
        let obsolete: Vec<PathBuf> = changes.obsolete.iter().map(|path| self.folder.join(path)).collect();
        transaction::require_removable(&obsolete)?;
        turn.files.commit()?;
        changes.obsolete.iter().try_for_each(|path| self.remove(path))?;
        final_list.commit()?;
        Ok(Tally {
            written: changes.stale.len() + masters.changed.len(),
            unchanged: outputs.len() - changes.stale.len() + masters.unchanged,
            removed: changes.obsolete.len(),
            given_up: changes.taken_over.iter().map(|path| self.folder.join(path)).collect(),
        })
    }

    /// Clears away what a killed build had staged, in the folders that this one writes to.
    fn remove_leftovers(&self, changes: &Changes, masters: &Masters) {
        let outputs = changes.stale.iter().map(|(output, _)| &output.path).chain(&changes.obsolete);
        let files = outputs.map(|path| self.folder.join(path)).chain(masters.changed.iter().map(|it| it.path.clone()));
        let folders = files.filter_map(|path| Some(path.parent()?.to_owned())).chain([self.folder.to_owned()]);
        for folder in folders.collect::<HashSet<_>>() {
            transaction::staged_in(&folder).for_each(|leftover| drop(fs::remove_file(leftover)));
        }
    }

    /// A file is ours only if it is listed and has the header.
    fn refuse_strangers(&self, changes: &Changes) -> Result<(), Failure> {
        let is_stranger = |(output, found): &&(&Output, OnDisk)| match found {
            OnDisk::Different(bytes) => !changes.listed.sources.contains_key(&output.path) || !has_header(bytes),
            OnDisk::Missing | OnDisk::WithCrlf => false,
        };
        let strangers: Vec<_> =
            changes.stale.iter().filter(is_stranger).map(|(output, _)| self.folder.join(&output.path)).collect();
        let mut records = Records::default();
        if let Some(record) = strangers.iter().find(|path| records.has(path, &Disk)) {
            return Err(transaction::record_refusal(record));
        }
        let taken_over: Vec<_> = changes.taken_over.iter().map(|path| self.folder.join(path)).collect();
        let given_up = "no source gives that file any more: to keep it as your own, pass --force";
        for (paths, advice) in [(strangers, "to overwrite, pass --force"), (taken_over, given_up)] {
            if let Some((first, others)) = paths.split_first().filter(|_| !self.force) {
                let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
                let first = first.display();
                let message = format!("recipec did not write {first}{more}; nothing was changed\n{advice}");
                return Err(Failure::Message(message));
            }
        }
        Ok(())
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&self, path: &Path) -> Result<(), Failure> {
        let whole = self.folder.join(path);
        fs::remove_file(&whole).map_err(|error| Failure::io("remove", &whole, &error))?;
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let _ = folders.map(|folder| self.folder.join(folder)).try_for_each(fs::remove_dir);
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} written, {} unchanged", counted(self.written, "file"), self.unchanged)?;
        if self.removed > 0 { write!(f, ", {} removed", self.removed) } else { Ok(()) }
    }
}
