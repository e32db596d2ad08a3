//! An output folder, and how it differs from a build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::base::failure::Failure;
use crate::base::source::{Files, GENERATED_MARK, normalize};
use crate::disk::{self, Disk, transaction};
use crate::emit::{Output, folded};
use crate::project::manifest::{self, Manifest};
use crate::project::{InputFile, Inputs};

pub(crate) struct Destination<'a> {
    pub(crate) folder: &'a Path,
    /// The source files that are built.
    pub(crate) inputs: &'a Inputs,
    pub(crate) force: bool,
    /// The files that keys outside the build run, which stay even if no source gives them any more.
    pub(crate) in_use: BTreeSet<PathBuf>,
}

/// Gives the files that a master entry runs, which are seldom needed.
type EntryFiles<'a> = &'a dyn Fn() -> BTreeSet<PathBuf>;

/// How a folder differs from a build.
pub(crate) struct Changes<'o> {
    /// Each output that is missing or different.
    pub(crate) stale: Vec<(&'o Output, OnDisk)>,
    /// Listed files that their source no longer gives.
    pub(crate) obsolete: Vec<PathBuf>,
    /// The same, but without the header of `build`: somebody has put a file of their own there.
    pub(crate) taken_over: Vec<PathBuf>,
    pub(crate) listed: Manifest,
    pub(crate) next: Manifest,
}

pub(crate) enum OnDisk {
    Missing,
    Different(Vec<u8>),
    /// A script that is as it should be, but for CRLF line endings, which git may have given it and bash cannot run.
    WithCrlf,
}

/// Whether `build` may have written these bytes. A script has the header below its first line, and an empty file is
/// what a power cut can leave of any output.
pub(super) fn has_header(bytes: &[u8]) -> bool {
    let text = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    let line = text.split(|byte| *byte == b'\n').nth(usize::from(text.starts_with(b"#!")));
    text.is_empty() || line.is_some_and(|line| line.starts_with(GENERATED_MARK.as_bytes()))
}

impl Destination<'_> {
    pub(crate) fn manifest(&self) -> Result<Manifest, Failure> {
        let path = self.folder.join(manifest::FILE_NAME);
        let damaged = |why: &str| {
            let path = path.display();
            Failure::Message(format!("cannot use {path}: {why}\nto start afresh, delete it and build with --force"))
        };
        if path.exists() && !path.is_file() {
            return Err(damaged("it is not a regular file"));
        }
        match fs::read(&path) {
            Ok(bytes) => Manifest::parse(&bytes).map_err(|why| damaged(&why)),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Manifest::default())
            }
            Err(error) => Err(Failure::io("read", &path, &error)),
        }
    }

    pub(crate) fn compare<'o>(&self, outputs: &'o [Output]) -> Result<Changes<'o>, Failure> {
        let mut listed = self.manifest()?;
        let real_folder = Disk.identity(self.folder);
        let from_folder = |root: &InputFile| disk::relative(&Disk.identity(&root.path), &real_folder);
        let sources: Vec<PathBuf> = self.inputs.files.iter().map(from_folder).collect();
        let built: HashSet<&PathBuf> = sources.iter().collect();

        let mut next = Manifest::default();
        for output in outputs {
            next.sources.insert(output.path.clone(), sources[output.root].clone());
        }
        let mut obsolete = Vec::new();
        for (path, source) in
            listed.sources.iter().filter(|(path, _)| !next.sources.contains_key(*path)).collect::<Vec<_>>()
        {
            // A source outside this build keeps its files. One that is gone from a folder of this build does not.
            let is_own = built.contains(source) || self.is_gone(&normalize(&real_folder.join(source)));
            if is_own && !self.in_use.contains(path) {
                obsolete.extend(self.folder.join(path).symlink_metadata().is_ok().then(|| path.clone()));
            } else {
                next.sources.insert(path.clone(), source.clone());
            }
        }
        self.keep_renamed(outputs, &mut obsolete, &mut listed);
        // A link in the place of a file is itself replaced or removed, so only the folders count.
        let touched = outputs.iter().map(|output| &output.path).chain(&obsolete);
        transaction::refuse_links(self.folder, touched.filter_map(|path| path.parent()))?;
        let is_taken_over = |path: &mut PathBuf| match Disk.read(&self.folder.join(&*path)) {
            Ok(bytes) => !has_header(&bytes),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        let taken_over = obsolete.extract_if(.., is_taken_over).collect();
        for output in outputs {
            let other = listed.sources.get(&output.path).filter(|source| !built.contains(*source) && !self.force);
            if let Some(other) = other
                .map(|source| normalize(&real_folder.join(source)))
                .filter(|source| source.exists() && !self.covers(source))
            {
                self.refuse_if_given_by_another(output, &other)?;
            }
        }

        let found: Vec<_> = outputs.par_iter().map(|output| self.on_disk(output)).collect::<Result<_, _>>()?;
        let stale = outputs.iter().zip(found).filter_map(|(output, found)| Some((output, found?))).collect();
        Ok(Changes { stale, obsolete, taken_over, listed, next })
    }

    /// Whether a file, given by its real path, lies in a folder that was named.
    fn covers(&self, real_path: &Path) -> bool {
        self.inputs.paths.iter().any(|path| path.is_dir() && real_path.starts_with(Disk.identity(path)))
    }

    /// Whether a source, by its real path, lay in a folder of this build and no longer exists.
    fn is_gone(&self, source: &Path) -> bool {
        self.covers(source) && !source.exists()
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

    /// Tells whether a generated entry is this build's: whether its source is built now, or is gone from a folder that
    /// is. It takes the source's path in its project, and the files that the entry runs.
    ///
    /// Another project may write here too, with a source of the same name. The listed source of the files then decides.
    pub(crate) fn own_entries(&self) -> Result<impl Fn(&Path, EntryFiles) -> bool, Failure> {
        let real_folder = Disk.identity(self.folder);
        let built: HashSet<PathBuf> = self.inputs.files.iter().map(|root| Disk.identity(&root.path)).collect();
        let mut listed = self.manifest()?.sources;
        listed.values_mut().for_each(|source| *source = normalize(&real_folder.join(&*source)));
        let is_own = |source: &PathBuf| built.contains(source) || self.is_gone(source);
        let all: HashSet<PathBuf> = listed.values().chain(&built).cloned().collect();
        let (own, others): (HashSet<_>, HashSet<_>) = all.into_iter().partition(is_own);
        let names = |sources: &HashSet<PathBuf>| -> HashSet<PathBuf> {
            let ends = |path: &PathBuf| (0..path.iter().count()).map(|at| path.iter().skip(at).collect()).collect();
            sources.iter().flat_map(|path| -> Vec<PathBuf> { ends(path) }).collect()
        };
        let (own_names, other_names) = (names(&own), names(&others));
        Ok(move |name: &Path, files: EntryFiles| {
            if !own_names.contains(name) || !other_names.contains(name) {
                return own_names.contains(name);
            }
            let files = files();
            let sources: Vec<&PathBuf> = files.iter().filter_map(|file| listed.get(file)).collect();
            !sources.is_empty() && sources.into_iter().all(|source| own.contains(source))
        })
    }

    fn refuse_if_given_by_another(&self, output: &Output, other: &Path) -> Result<(), Failure> {
        if self.on_disk(output)?.is_none_or(|found| !matches!(found, OnDisk::Different(_))) {
            return Ok(());
        }
        let (path, other) = (self.folder.join(&output.path), disk::relative(other, &Disk.identity(Path::new("."))));
        Err(Failure::Message(format!(
            "{} was built from {}, and {} gives it too: build both together, or pass --force",
            path.display(),
            other.display(),
            output.source.display()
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
            Ok(bytes) if bytes == output.text.as_bytes() => Ok(None),
            Ok(bytes) if bytes.contains(&b'\r') && bytes == output.text.replace('\n', "\r\n").as_bytes() => {
                Ok(output.is_script().then_some(OnDisk::WithCrlf))
            }
            Ok(bytes) => Ok(Some(OnDisk::Different(bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Some(OnDisk::Missing)),
            Err(error) => Err(Failure::io("write", &path, &error)),
        }
    }
}
