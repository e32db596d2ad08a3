//! Brings an output folder up to date without losing a file that recipec did not write.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::into::Masters;
use super::manifest::{self, Manifest};
use crate::cli::Failure;
use crate::cli::project::Project;
use crate::cli::transaction::Transaction;
use crate::compile::{Output, Root};
use crate::disk::{self, Disk};
use crate::emit::folded;
use crate::source::{Files, normalize};

pub(super) struct Destination<'a> {
    pub(super) folder: &'a Path,
    pub(super) project: &'a Project,
    pub(super) roots: &'a [Root],
    /// See [`crate::compile::Compiled::origins`].
    pub(super) origins: &'a [usize],
    pub(super) force: bool,
}

/// How a folder differs from a build.
pub(super) struct Changes<'o> {
    /// Each output that is missing or different.
    pub(super) stale: Vec<(&'o Output, OnDisk)>,
    /// Listed files that their source no longer gives.
    pub(super) obsolete: Vec<PathBuf>,
    listed: Manifest,
    next: Manifest,
}

pub(super) enum OnDisk {
    Missing,
    Different(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Tally {
    written: usize,
    unchanged: usize,
    removed: usize,
}

impl Destination<'_> {
    pub(super) fn write(&self, outputs: &[Output], masters: &Masters) -> Result<Tally, Failure> {
        let mut files = Transaction::default();
        files.make_folder(self.folder).map_err(|error| Failure::io("write", self.folder, &error))?;
        let _lock = lock(self.folder)?;
        let changes = self.compare(outputs)?;
        self.refuse_strangers(&changes)?;

        let touched =
            changes.stale.iter().map(|(output, _)| output.path.as_path()).chain([Path::new(manifest::FILE_NAME)]);
        touched
            .map(|path| self.folder.join(path.parent().unwrap_or(path)))
            .chain(masters.changed.iter().filter_map(|(path, _)| Some(path.parent()?.to_owned())))
            .collect::<HashSet<_>>()
            .iter()
            .for_each(|folder| remove_leftovers(folder));
        // The list goes first and names old and new files alike, so a build that is killed leaves no file unlisted.
        let mut both = changes.listed.clone();
        both.sources.extend(changes.next.sources.clone());
        let list_path = self.folder.join(manifest::FILE_NAME);
        if both != changes.listed {
            files.create(&list_path, both.to_json().as_bytes(), false)?;
        }
        for (output, _) in &changes.stale {
            files.create(&self.folder.join(&output.path), output.text.as_bytes(), output.is_script())?;
        }
        masters.stage(&mut files)?;
        let mut final_list = Transaction::default();
        if changes.next != both {
            final_list.create(&list_path, changes.next.to_json().as_bytes(), false)?;
        }
        files.commit()?;
        changes.obsolete.iter().try_for_each(|path| self.remove(path))?;
        final_list.commit()?;
        Ok(Tally {
            written: changes.stale.len() + masters.changed.len(),
            unchanged: outputs.len() - changes.stale.len() + masters.unchanged,
            removed: changes.obsolete.len(),
        })
    }

    pub(super) fn compare<'o>(&self, outputs: &'o [Output]) -> Result<Changes<'o>, Failure> {
        let mut listed = Manifest::read(self.folder)?;
        let real_folder = Disk.identity(self.folder);
        let from_folder = |root: &'_ Root| disk::relative(&Disk.identity(&root.path), &real_folder);
        let sources: Vec<PathBuf> = self.roots.iter().map(from_folder).collect();
        let by_name: HashMap<&Path, usize> = self.roots.iter().map(|root| root.relative.as_path()).zip(0..).collect();
        let built: HashSet<&PathBuf> = sources.iter().collect();

        let mut next = Manifest::default();
        for (at, output) in outputs.iter().enumerate() {
            let root = self.origins.get(at).or_else(|| by_name.get(output.source.as_path()));
            next.sources.insert(output.path.clone(), root.map(|root| sources[*root].clone()).unwrap_or_default());
        }
        let mut obsolete = Vec::new();
        for (path, source) in
            listed.sources.iter().filter(|(path, _)| !next.sources.contains_key(*path)).collect::<Vec<_>>()
        {
            // A source outside this build keeps its files. One that is gone from a folder of this build does not.
            let real_source = normalize(&real_folder.join(source));
            if built.contains(source) || (self.project.covers(&real_source) && !real_source.exists()) {
                obsolete.extend(self.folder.join(path).symlink_metadata().is_ok().then(|| path.clone()));
            } else {
                next.sources.insert(path.clone(), source.clone());
            }
        }
        self.keep_renamed(outputs, &mut obsolete, &mut listed);
        self.refuse_links(
            outputs.iter().map(|output| output.path.as_path()).chain(obsolete.iter().map(PathBuf::as_path)),
            &real_folder,
        )?;
        for output in outputs {
            let other = listed.sources.get(&output.path).filter(|source| !built.contains(*source) && !self.force);
            if let Some(other) = other
                .map(|source| normalize(&real_folder.join(source)))
                .filter(|source| source.exists() && !self.project.covers(source))
            {
                self.refuse_if_given_by_another(output, &other)?;
            }
        }

        let found: Vec<_> = outputs.par_iter().map(|output| self.on_disk(output)).collect::<Result<_, _>>()?;
        let stale = outputs.iter().zip(found).filter_map(|(output, found)| Some((output, found?))).collect();
        Ok(Changes { stale, obsolete, listed, next })
    }

    /// Where the file system ignores case, a name that changed only in case is still the same file, which must stay.
    fn keep_renamed(&self, outputs: &[Output], obsolete: &mut Vec<PathBuf>, listed: &mut Manifest) {
        if obsolete.is_empty() {
            return;
        }
        let new: HashMap<String, &Path> = outputs.iter().map(|output| (folded(&output.path), &*output.path)).collect();
        let real = |path: &Path| self.folder.join(path).canonicalize().ok();
        obsolete.retain(|old| {
            let Some(&new) = new.get(&folded(old)).filter(|new| real(new).is_some() && real(new) == real(old)) else {
                return true;
            };
            let source = listed.sources.get(old).cloned().unwrap_or_default();
            listed.sources.insert(new.into(), source);
            false
        });
    }

    /// Tells whether a source, by its path in its project, is built now or is gone from a folder that is.
    ///
    /// Another project may write here too, so a name counts only if no listed source outside the build has it.
    pub(super) fn own_sources(&self) -> Result<impl Fn(&Path) -> bool, Failure> {
        let real_folder = Disk.identity(self.folder);
        let built: HashSet<PathBuf> = self.roots.iter().map(|root| Disk.identity(&root.path)).collect();
        let listed =
            Manifest::read(self.folder)?.sources.into_values().map(|source| normalize(&real_folder.join(source)));
        let is_own = |source: &PathBuf| built.contains(source) || (self.project.covers(source) && !source.exists());
        let (own, others): (HashSet<_>, HashSet<_>) = listed.chain(built.iter().cloned()).partition(is_own);
        Ok(move |name: &Path| {
            own.iter().any(|source| source.ends_with(name)) && !others.iter().any(|source| source.ends_with(name))
        })
    }

    fn refuse_if_given_by_another(&self, output: &Output, other: &Path) -> Result<(), Failure> {
        if self.on_disk(output)?.is_none_or(|found| matches!(found, OnDisk::Missing)) {
            return Ok(());
        }
        let (path, other) = (self.folder.join(&output.path), disk::relative(other, &Disk.identity(Path::new("."))));
        Err(Failure::Message(format!(
            "{} was built from {}: build both together, or pass --force",
            path.display(),
            other.display()
        )))
    }

    /// `None` if the file is as it should be.
    fn on_disk(&self, output: &Output) -> Result<Option<OnDisk>, Failure> {
        let path = self.folder.join(&output.path);
        let read = || {
            if fs::metadata(&path)?.is_file() {
                fs::read(&path)
            } else {
                Err(io::Error::other("it is not a regular file"))
            }
        };
        match read() {
            Ok(bytes) => Ok((bytes != output.text.as_bytes()).then_some(OnDisk::Different(bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Some(OnDisk::Missing)),
            Err(error) => Err(Failure::io("write", &path, &error)),
        }
    }

    /// A linked folder must not lead a write or a deletion out of the output folder.
    pub(super) fn refuse_links<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path>,
        real_folder: &Path,
    ) -> Result<(), Failure> {
        let mut seen = HashSet::default();
        for folder in paths
            .flat_map(|path| path.ancestors().skip(1))
            .filter(|folder| !folder.as_os_str().is_empty() && seen.insert(*folder))
        {
            let path = self.folder.join(folder);
            if path.is_symlink() && !path.canonicalize().is_ok_and(|real| real.starts_with(real_folder)) {
                return Err(Failure::Message(format!(
                    "{} is a link that leads out of the output folder",
                    path.display()
                )));
            }
        }
        Ok(())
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

/// Makes a second build into the same folder wait. Where a folder cannot be locked, each file is still replaced whole.
fn lock(folder: &Path) -> Result<Option<File>, Failure> {
    if !folder.is_dir() {
        return Err(Failure::io("write", folder, &io::ErrorKind::NotADirectory.into()));
    }
    Ok(File::open(folder).ok().filter(|handle| handle.lock().is_ok()))
}

/// Clears away what a killed build had staged.
fn remove_leftovers(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(Transaction::STAGING_PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} written, {} unchanged", crate::wording::counted(self.written, "file"), self.unchanged)?;
        if self.removed > 0 { write!(f, ", {} removed", self.removed) } else { Ok(()) }
    }
}
