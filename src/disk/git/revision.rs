//! The files of a git revision, under the paths that they have in the work tree.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use super::{GitError, git, left_out, not_run, run, sparse_note};
use crate::base::limits;
use crate::base::source::{Files, PathKind, PathTest, Survey, Unreadable, normalize, or_current};
use crate::disk::{self, Disk};
use crate::project::{cluster, manifest};

/// As many links as a path may pass through before it counts as a loop.
const MOST_LINKS: usize = 16;

pub(crate) struct Revision {
    /// The top of the work tree, with links resolved.
    top: PathBuf,
    /// By path below `top`.
    blobs: BTreeMap<PathBuf, Blob>,
    /// The submodules whose commit in the revision cannot be read, by path below `top`.
    submodules: Vec<PathBuf>,
    /// How many files of the revision a sparse checkout lacks. They are not among the blobs, so neither side has them.
    left_out: usize,
    /// One `git cat-file` serves every read of a repository, since starting git costs more than reading a recipe.
    readers: Vec<Mutex<(Child, BufReader<ChildStdout>)>>,
}

struct Blob {
    id: String,
    is_link: bool,
    /// Its place among the readers.
    reader: usize,
}

impl Revision {
    /// Opens `revision` of the repository that holds `near`, a file or a folder.
    pub(crate) fn open(near: &Path, revision: &str) -> Result<Revision, GitError> {
        let real = Disk.identity(near);
        let folder = real.ancestors().find(|folder| folder.is_dir()).unwrap_or(&real);
        let top = run(folder, &["rev-parse", "--show-toplevel"])?.map_err(|why| {
            let near = or_current(near);
            GitError::Other(format!("{} is not in a git repository that can be read: {why}", near.display()))
        })?;
        let top = Disk.identity(Path::new(top.trim_end_matches(['\r', '\n'])));

        let unknown = || GitError::UnknownRevision(format!("git knows no revision `{revision}` in {}", top.display()));
        // No revision starts with a dash, and git would take one that did for an option.
        if revision.starts_with('-') {
            return Err(unknown());
        }
        let resolve = |name: &str| run(&top, &["rev-parse", "--verify", "--quiet", name])?.map_err(|_| unknown());
        let object = resolve(revision)?;
        let commit = resolve(&format!("{}^{{commit}}", object.trim()))?;
        if commit.starts_with('^') {
            return Err(unknown());
        }
        let mut opened =
            Revision { top, blobs: BTreeMap::new(), submodules: Vec::new(), left_out: 0, readers: Vec::new() };
        let listed = opened.add(Path::new(""), commit.trim())?;
        listed.map_err(|why| GitError::Other(format!("git cannot list `{revision}`: {why}")))?;
        Ok(opened)
    }

    /// Adds a commit of the repository at `place` below the top, and those of its submodules. Gives git's complaint.
    fn add(&mut self, place: &Path, commit: &str) -> Result<Result<(), String>, GitError> {
        let folder = self.top.join(place);
        let listing = match run(&folder, &["ls-tree", "-r", "-z", "--full-tree", commit])? {
            Ok(listing) => listing,
            Err(why) => return Ok(Err(why)),
        };
        let mut command = git(&folder, &["cat-file", "--batch"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(not_run)?;
        let output = BufReader::new(child.stdout.take().expect("the output was piped"));
        let reader = self.readers.len();
        self.readers.push(Mutex::new((child, output)));

        for (mode, id, path) in listing.split('\0').filter_map(listed) {
            let path = place.join(path);
            if mode != "160000" {
                self.blobs.insert(path, Blob { id: id.into(), is_link: mode == "120000", reader });
            } else if !self.top.join(&path).join(".git").exists() || self.add(&path, id)?.is_err() {
                self.submodules.push(path);
            }
        }
        for path in left_out(&folder) {
            self.left_out += usize::from(self.blobs.remove(&place.join(path)).is_some());
        }
        Ok(Ok(()))
    }

    /// What a comparison with this revision cannot see.
    pub(crate) fn notes(&self) -> Vec<String> {
        let here = Disk.identity(Path::new("."));
        let present = self.submodules.iter().map(|path| self.top.join(path)).filter(|it| it.join(".git").exists());
        let of_submodules = present.map(|folder| {
            format!(
                "note: the submodule {} lacks the commit that the revision names, so its files count as unchanged",
                disk::relative(&folder, &here).display()
            )
        });
        sparse_note(self.left_out).into_iter().chain(of_submodules).collect()
    }

    /// Whether a path lies in the work tree of this repository.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.inside(path).is_some()
    }

    /// The wanted files that the work tree no longer has, from the current folder.
    pub(crate) fn gone(&self, wanted: PathTest) -> Vec<PathBuf> {
        let here = Disk.identity(Path::new("."));
        let paths = self.blobs.keys().filter(|path| wanted(path)).map(|path| self.top.join(path));
        paths.filter(|path| !path.exists()).map(|path| disk::relative(&path, &here)).collect()
    }

    /// The revision, with the disk standing in for what git does not have: unreadable submodules, all that lies
    /// outside the repository, and those of `folders` that the revision lacks.
    pub(crate) fn with_disk(&self, folders: &[PathBuf]) -> WithDisk<'_> {
        let lacking = folders.iter().filter(|folder| self.kind(folder).is_err()).filter_map(|it| self.inside(it));
        WithDisk { revision: self, folders: lacking.chain(self.submodules.iter().cloned()).collect() }
    }

    /// The files at or below a path of the work tree, relative to it.
    fn below(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let blobs = |inside: PathBuf| {
            self.blobs.range(inside.clone()..).map_while(move |(path, _)| path.strip_prefix(&inside).ok())
        };
        self.inside(path).into_iter().flat_map(blobs)
    }

    /// The path below the top of the work tree. The file, and folders above it, may be gone from the disk.
    fn inside(&self, path: &Path) -> Option<PathBuf> {
        let absolute = std::path::absolute(Path::new(".").join(path)).ok()?;
        let folder = absolute.ancestors().find(|folder| folder.is_dir())?;
        let real = normalize(&Disk.identity(folder).join(absolute.strip_prefix(folder).ok()?));
        Some(real.strip_prefix(&self.top).ok()?.to_owned())
    }

    fn content(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        let (child, output) = &mut *self.readers[blob.reader].lock().unwrap_or_else(PoisonError::into_inner);
        let input = child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{}\n", blob.id).as_bytes())?;
        let mut header = String::new();
        output.read_line(&mut header)?;
        let size: Option<u64> = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let size = size.ok_or_else(|| io::Error::other("git does not have its content"))?;
        let kept = size.min(limits::FILE_BYTES.max as u64 + 1);
        let mut bytes = vec![0; kept as usize];
        output.read_exact(&mut bytes)?;
        // A newline follows the content.
        io::copy(&mut output.take(size - kept + 1), &mut io::sink())?;
        Ok(bytes)
    }
}

impl Files for Revision {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if is_of_machine(path) {
            return Disk.read(path);
        }
        let mut inside = self.inside(path).ok_or(io::ErrorKind::NotFound)?;
        for _ in 0..MOST_LINKS {
            let blob = match self.blobs.get(&inside) {
                Some(blob) => blob,
                // Some projects commit their outputs but not the list of them.
                None if path.ends_with(manifest::FILE_NAME) => return Disk.read(path),
                None => return Err(io::ErrorKind::NotFound.into()),
            };
            let bytes = self.content(blob)?;
            if !blob.is_link {
                return Ok(bytes);
            }
            let target = self.top.join(&inside).with_file_name(&*String::from_utf8_lossy(&bytes));
            match self.inside(&target) {
                Some(next) => inside = next,
                None => return Disk.read(&target),
            }
        }
        Err(io::Error::other("its links form a loop"))
    }

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        match self.below(path).next() {
            _ if is_of_machine(path) => Ok(PathKind::File),
            Some(rest) if rest.as_os_str().is_empty() => Ok(PathKind::File),
            Some(_) => Ok(PathKind::Folder),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        let mut files = Vec::new();
        for below in self.below(folder) {
            let path = normalize(&folder.join(below));
            let is_hidden = below.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            if !is_hidden && wanted(&path) && !path.ancestors().take(below.iter().count()).any(excluded) {
                files.push(path);
            }
        }
        Ok(files)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.inside(path).map_or_else(|| Disk.identity(path), |inside| self.top.join(inside))
    }
}

pub(crate) struct WithDisk<'a> {
    revision: &'a Revision,
    /// Those that are read from the disk, by path below the top of the work tree.
    folders: Vec<PathBuf>,
}

impl WithDisk<'_> {
    fn is_on_disk(&self, path: &Path) -> bool {
        self.revision.inside(path).is_none_or(|inside| self.folders.iter().any(|folder| inside.starts_with(folder)))
    }
}

impl Files for WithDisk<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if self.is_on_disk(path) { Disk.read(path) } else { self.revision.read(path) }
    }

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        if self.is_on_disk(path) { Disk.kind(path) } else { self.revision.kind(path) }
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        Ok(self.survey(folder, wanted, excluded)?.files)
    }

    fn survey(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Survey, Unreadable> {
        let mut survey = Survey::default();
        if Disk.is_folder(folder) && (!self.folders.is_empty() || self.is_on_disk(folder)) {
            survey = Disk.survey(folder, &|path| wanted(path) && self.is_on_disk(path), excluded)?;
        }
        survey.files.extend(self.revision.walk(folder, wanted, excluded)?);
        survey.files.sort();
        Ok(survey)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.revision.identity(path)
    }
}

/// `srtslurm.yaml` describes a cluster and is seldom committed, so the one on disk holds for every revision.
fn is_of_machine(path: &Path) -> bool {
    cluster::is_cluster_file(path) && Disk.is_file(path)
}

impl Drop for Revision {
    fn drop(&mut self) {
        // Waiting closes git's input, which ends it.
        for reader in &mut self.readers {
            let _ = reader.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
        }
    }
}

/// Gives the mode, the id and the path of `MODE TYPE ID<tab>PATH`.
fn listed(line: &str) -> Option<(&str, &str, &str)> {
    let (about, path) = line.split_once('\t')?;
    Some((about.split_once(' ')?.0, about.rsplit_once(' ')?.1, path))
}
