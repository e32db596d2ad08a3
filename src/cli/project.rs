//! The files that a command's PATH arguments stand for, and the `recipec.toml` above them.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::disk::{self, Disk};
use super::{Failure, terminal};
use crate::config::{self, Config};
use crate::source::{Files, Sources, normalize};

pub(crate) struct Project {
    pub(crate) config: Config,
    /// The folder of `recipec.toml`, spelt as the PATH arguments are.
    pub(crate) root: Option<PathBuf>,
    paths: Vec<PathBuf>,
}

pub(crate) struct Input {
    pub(crate) path: PathBuf,
    /// Relative to `recipec.toml`, else to the PATH argument.
    pub(crate) relative: PathBuf,
    /// Named on the command line, and not found in a folder.
    pub(crate) named: bool,
}

impl Project {
    /// No paths means the current folder.
    pub(crate) fn open(paths: &[PathBuf], sources: &mut Sources) -> Result<Project, Failure> {
        let paths = if paths.is_empty() { vec![PathBuf::from(".")] } else { paths.to_vec() };
        let mut roots: Vec<Option<PathBuf>> = Vec::new();
        for path in &paths {
            path.metadata().map_err(|error| Failure::io("read", path, &error))?;
            roots.push(find_root(path));
        }
        let identity = |root: &Option<PathBuf>| root.as_deref().map(|root| Disk.identity(root));
        if let Some(other) = roots.iter().position(|root| identity(root) != identity(&roots[0])) {
            let (first, other) = (paths[0].display(), paths[other].display());
            return Err(Failure::Message(format!(
                "{first} and {other} are not under the same {}: run the command once for each",
                config::FILE_NAME
            )));
        }
        let root = roots.swap_remove(0);
        let config = match &root {
            Some(root) => read_config(&root.join(config::FILE_NAME), sources)?,
            None => Config::default(),
        };
        Ok(Project { config, root, paths })
    }

    /// Each named file, and the wanted files of each folder that are not excluded. No file comes twice.
    pub(crate) fn inputs(&self, wanted: impl Fn(&Path) -> bool) -> Result<Vec<Input>, Failure> {
        let mut inputs = Vec::new();
        let mut seen = HashSet::default();
        for argument in &self.paths {
            let named = !argument.is_dir();
            let folder = if named { argument.parent().unwrap_or(Path::new("")) } else { argument };
            let real_folder = Disk.identity(folder);
            let below_root = self.root.as_ref().and_then(|root| real_folder.strip_prefix(Disk.identity(root)).ok());
            let inside = |path: &Path| {
                let path = normalize(path);
                path.strip_prefix(normalize(folder)).unwrap_or(&path).to_owned()
            };
            let relative = |path: &Path| below_root.unwrap_or(Path::new("")).join(inside(path));
            let files = match named {
                true => vec![argument.clone()],
                false => disk::walk(argument, &wanted, |path| self.config.excludes(&relative(path)))?,
            };
            for path in files.into_iter().filter(|path| seen.insert(real_folder.join(inside(path)))) {
                inputs.push(Input { relative: relative(&path), path, named });
            }
        }
        Ok(inputs)
    }
}

/// The nearest folder at or above `path` that has a `recipec.toml`.
pub(crate) fn find_root(path: &Path) -> Option<PathBuf> {
    let start = if path.is_dir() { path } else { path.parent()? };
    let real = Disk.identity(start);
    let (levels, root) = real.ancestors().enumerate().find(|(_, folder)| folder.join(config::FILE_NAME).is_file())?;
    let spelt = normalize(&(0..levels).fold(start.to_owned(), |path, _| path.join("..")));
    Some(if Disk.identity(&spelt) == root { spelt } else { root.to_owned() })
}

fn read_config(path: &Path, sources: &mut Sources) -> Result<Config, Failure> {
    let file = sources.add(path, disk::read(path)?);
    file.and_then(|file| Config::parse(sources.file(file))).map_err(|diagnostic| {
        terminal::diagnostics(&[diagnostic], sources);
        Failure::Reported
    })
}
