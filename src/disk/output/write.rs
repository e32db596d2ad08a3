//! Brings an output folder up to date without losing a file that recipec did not write.

use std::fs::{self, File};
use std::path::Path;
use std::{fmt, io};

use foldhash::HashSet;

use super::destination::{Changes, Destination, OnDisk};
use super::manifest;
use super::masters::Masters;
use crate::base::failure::Failure;
use crate::base::wording::counted;
use crate::disk::transaction::{self, Transaction};
use crate::emit::Output;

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
        turn.files.commit()?;
        changes.obsolete.iter().try_for_each(|path| self.remove(path))?;
        final_list.commit()?;
        Ok(Tally {
            written: changes.stale.len() + masters.changed.len(),
            unchanged: outputs.len() - changes.stale.len() + masters.unchanged,
            removed: changes.obsolete.len(),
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

    fn refuse_strangers(&self, changes: &Changes) -> Result<(), Failure> {
        let is_stranger = |(output, found): &&(&Output, OnDisk)| {
            matches!(found, OnDisk::Different(_)) && !changes.listed.sources.contains_key(&output.path)
        };
        let strangers: Vec<_> =
            changes.stale.iter().filter(is_stranger).map(|(output, _)| self.folder.join(&output.path)).collect();
        match strangers.as_slice() {
            [first, others @ ..] if !self.force => {
                let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
                Err(Failure::Message(format!(
                    "recipec did not write {}{more}; nothing was changed\nto overwrite, pass --force",
                    first.display()
                )))
            }
            _ => Ok(()),
        }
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
