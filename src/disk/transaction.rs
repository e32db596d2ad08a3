//! Writes files whole or not at all, and never over what another program has put there in the meantime.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use tempfile::{NamedTempFile, TempPath};

use crate::base::failure::Failure;
use crate::base::source::{Files, SourceFile};
use crate::disk::Disk;
use crate::project::records::Records;

const STAGING_PREFIX: &str = ".recipec-tmp-";

/// Files to write together. Until [`Transaction::commit`], a failure or a kill leaves every one as it was.
#[derive(Default)]
pub(crate) struct Transaction {
    staged: Vec<Staged>,
    /// Folders made on the way, outermost first, to take back if nothing is committed.
    made: Vec<PathBuf>,
    records: Records,
}

struct Staged {
    content: TempPath,
    place: PathBuf,
    /// The place as the user spells it, which may be a link.
    name: PathBuf,
    replaces: Replaces,
    /// The file is written into, since a new one could not have its owner or its other names.
    in_place: bool,
}

enum Replaces {
    Anything,
    Nothing,
    /// The content that the edit was made from, and its result, which a second run may have written first.
    Either([Vec<u8>; 2]),
}

impl Transaction {
    /// Stages new text for a user's file, in that file's encoding.
    pub(crate) fn edit(&mut self, file: &SourceFile, text: &str) -> Result<(), Failure> {
        self.edit_bytes(&file.path, file.encoding.encode(&file.text), file.encoding.encode(text))
    }

    /// Stages new content for a user's file. It keeps its links, its owner, its group and its permissions.
    pub(crate) fn edit_bytes(&mut self, path: &Path, before: Vec<u8>, after: Vec<u8>) -> Result<(), Failure> {
        if self.records.has(&Disk.identity(path), &Disk) {
            return Err(record_refusal(path));
        }
        let mut stage = || {
            let place = path.canonicalize()?;
            let metadata = fs::metadata(&place)?;
            if metadata.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
            let file = self.stage(&place, &after, false)?;
            let can_replace = take_owner(file.as_file(), &metadata) && !has_other_names(&metadata);
            file.as_file().set_permissions(metadata.permissions())?;
            // A network file system may tell of a full disk only now.
            file.as_file().sync_data()?;
            if !can_replace {
                File::options().write(true).open(&place)?;
            }
            Ok((file.into_temp_path(), place, !can_replace))
        };
        let (content, place, in_place) = stage().map_err(|error| Failure::io("write", path, &error))?;
        let replaces = Replaces::Either([before, after]);
        self.staged.push(Staged { content, place, name: path.into(), replaces, in_place });
        Ok(())
    }

    /// Stages a file that must not exist yet, and makes its folders.
    pub(crate) fn create(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Failure> {
        if self.records.has(path, &Disk) {
            let path = path.display();
            return Err(Failure::Message(format!(
                "{path} would lie among srtctl's records of a past run; nothing was changed\n\
                 write it elsewhere with `-o`"
            )));
        }
        let file = self.stage(path, bytes, false).and_then(|file| file.as_file().sync_data().map(|()| file));
        self.push(file, path, Replaces::Nothing)
    }

    /// Stages a file that `build` owns and can always write again, and makes its folders.
    pub(crate) fn overwrite(&mut self, path: &Path, bytes: &[u8], executable: bool) -> Result<(), Failure> {
        let file = self.stage(path, bytes, executable);
        if let (Ok(file), Ok(old)) = (&file, path.symlink_metadata()) {
            take_owner(file.as_file(), &old);
        }
        self.push(file, path, Replaces::Anything)
    }

    fn push(&mut self, file: io::Result<NamedTempFile>, path: &Path, replaces: Replaces) -> Result<(), Failure> {
        let content = file.map_err(|error| Failure::io("write", path, &error))?.into_temp_path();
        self.staged.push(Staged { content, place: path.into(), name: path.into(), replaces, in_place: false });
        Ok(())
    }

    fn stage(&mut self, path: &Path, bytes: &[u8], executable: bool) -> io::Result<NamedTempFile> {
        if path.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        self.make_folder(folder_of(path))?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o777 } else { 0o666 });
        let open = |path: &Path| options.write(true).create_new(true).open(path);
        let mut file = tempfile::Builder::new().prefix(&staging_prefix(path)).make_in(folder_of(path), open)?;
        file.as_file_mut().write_all(bytes)?;
        Ok(file)
    }

    pub(crate) fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<&Path> =
            folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists()).collect();
        self.made.extend(missing.into_iter().rev().map(Path::to_owned));
        fs::create_dir_all(folder)
    }

    /// Renames the staged files into place, in the order of their staging.
    pub(crate) fn commit(mut self) -> Result<(), Failure> {
        self.staged.iter().try_for_each(Staged::refuse_if_overtaken)?;
        // Whatever else is staged for these places is a killed run's, or is about to be refused as overtaken.
        let guarded = self.staged.iter().filter(|staged| !matches!(staged.replaces, Replaces::Anything));
        let (folders, prefixes): (HashSet<PathBuf>, HashSet<PathBuf>) = guarded
            .map(|Staged { place, .. }| (folder_of(place).to_owned(), folder_of(place).join(staging_prefix(place))))
            .unzip();
        std::mem::take(&mut self.staged).into_iter().try_for_each(Staged::put_in_place)?;
        self.made.clear();
        for leftover in folders.iter().flat_map(|folder| staged_in(folder)) {
            let name = leftover.file_name().unwrap_or_default().to_string_lossy();
            if prefixes.contains(&leftover.with_file_name(name.trim_end_matches(char::is_alphanumeric))) {
                let _ = fs::remove_file(&leftover);
            }
        }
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

impl Staged {
    fn refuse_if_overtaken(&self) -> Result<(), Failure> {
        let is_as_expected = match &self.replaces {
            Replaces::Anything => true,
            Replaces::Nothing => self.place.symlink_metadata().is_err(),
            Replaces::Either(contents) => Disk.read(&self.place).is_ok_and(|now| contents.contains(&now)),
        };
        if is_as_expected { Ok(()) } else { Err(overtaken(&self.name)) }
    }

    fn put_in_place(self) -> Result<(), Failure> {
        // No second run gets between the last look at a file and its replacement. Elsewhere a lock would bar the look.
        let is_edit = cfg!(unix) && matches!(self.replaces, Replaces::Either(_));
        let handle = is_edit.then(|| File::options().write(true).open(&self.place));
        let _lock = handle.and_then(Result::ok).filter(|handle| handle.lock().is_ok());
        self.refuse_if_overtaken()?;
        let renamed = match self.replaces {
            Replaces::Either([_, after]) if self.in_place => {
                return write_into(&self.place, &after).map_err(|error| Failure::io("write", &self.name, &error));
            }
            Replaces::Nothing => self.content.persist_noclobber(&self.place),
            _ => self.content.persist(&self.place),
        };
        renamed.map_err(|failure| match failure.error.kind() {
            // A second run has taken the place, or has filled it and cleared the staged file away.
            io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound => overtaken(&self.name),
            _ => Failure::io("write", &self.name, &failure.error),
        })
    }
}

/// Gives a new file the owner and the group of an old one, as far as this user may. Says whether it has both.
#[cfg(unix)]
fn take_owner(new: &File, old: &fs::Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    if new.metadata().is_ok_and(|new| (new.uid(), new.gid()) == (old.uid(), old.gid())) {
        return true;
    }
    let has_group = fchown(new, None, Some(old.gid())).is_ok();
    fchown(new, Some(old.uid()), None).is_ok() && has_group
}

#[cfg(not(unix))]
fn take_owner(_: &File, _: &fs::Metadata) -> bool {
    true
}

#[cfg(unix)]
fn has_other_names(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(file) > 1
}

#[cfg(not(unix))]
fn has_other_names(_: &fs::Metadata) -> bool {
    false
}

/// The file grows first, so that a full disk is found before any old byte is lost.
fn write_into(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    let old_length = file.seek(io::SeekFrom::End(0))?;
    let (start, growth) = bytes.split_at(bytes.len().min(old_length as usize));
    if let Err(error) = file.write_all(growth).and_then(|()| file.sync_data()) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

/// Fails if the folder of one of these files cannot be changed, which is better known before any file is.
pub(crate) fn require_removable(paths: &[PathBuf]) -> Result<(), Failure> {
    let mut seen = HashSet::default();
    for path in paths.iter().filter(|path| seen.insert(folder_of(path))) {
        let open = |path: &Path| File::create_new(path);
        let trial = tempfile::Builder::new().prefix(STAGING_PREFIX).make_in(folder_of(path), open);
        trial.map_err(|error| Failure::io("remove", path, &error))?;
    }
    Ok(())
}

pub(crate) fn record_refusal(path: &Path) -> Failure {
    Failure::Message(format!(
        "{} is srtctl's record of a past run; nothing was changed\nto use it again, copy it elsewhere under a new name",
        path.display()
    ))
}

fn overtaken(path: &Path) -> Failure {
    Failure::Message(format!("another program changed {} in the meantime: run the command again", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Tells which file a staged one is for. The name itself could be too long to add to.
fn staging_prefix(path: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    path.file_name().hash(&mut hasher);
    format!("{STAGING_PREFIX}{:x}-", hasher.finish())
}

/// The files that any run, at work or killed, has staged in a folder.
pub(crate) fn staged_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_staged = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes());
    fs::read_dir(folder).into_iter().flatten().flatten().filter(is_staged).map(|entry| entry.path())
}

/// Refuses if one of these paths below an output folder is a link that leads out of it, or passes through one.
pub(crate) fn refuse_links<'p>(folder: &Path, paths: impl Iterator<Item = &'p Path>) -> Result<(), Failure> {
    let (real_folder, mut seen) = (Disk.identity(folder), HashSet::default());
    for below in paths.flat_map(Path::ancestors).filter(|path| !path.as_os_str().is_empty() && seen.insert(*path)) {
        let path = folder.join(below);
        if path.is_symlink() && !path.canonicalize().is_ok_and(|real| real.starts_with(&real_folder)) {
            return Err(Failure::Message(format!("{} is a link that leads out of the output folder", path.display())));
        }
    }
    Ok(())
}
