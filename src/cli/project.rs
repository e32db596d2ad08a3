//! The files that a command's PATH arguments stand for, and the `recipec.toml` above them.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{Failure, terminal};
use crate::compile::Root;
use crate::config::{self, Config};
use crate::disk::{self, Disk};
use crate::source::{Files, Sources, normalize};

pub(super) struct Project {
    pub(super) config: Config,
    /// The folder of `recipec.toml`, spelt as the PATH arguments are.
    pub(super) root: Option<PathBuf>,
    paths: Vec<PathBuf>,
}

pub(super) struct Input {
    pub(super) path: PathBuf,
    /// Relative to `recipec.toml`, else to the PATH argument.
    pub(super) relative: PathBuf,
    /// Named on the command line, and not found in a folder.
    pub(super) named: bool,
}

impl From<Input> for Root {
    fn from(input: Input) -> Self {
        Self { path: input.path, relative: input.relative }
    }
}

impl Project {
    /// No paths means the current folder.
    pub(super) fn open(paths: &[PathBuf], sources: &mut Sources) -> Result<Project, Failure> {
        let paths = if paths.is_empty() { vec![PathBuf::from(".")] } else { paths.to_vec() };
        let mut roots: Vec<Option<PathBuf>> = Vec::new();
        for path in &paths {
            path.metadata().map_err(|error| Failure::io("read", path, &error))?;
            roots.push(disk::find_root(path));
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

    /// The `.recipe` files to compile. There is at least one.
    pub(super) fn roots(&self) -> Result<Vec<Root>, Failure> {
        let inputs = self.inputs(disk::is_source)?;
        if let Some(other) = inputs.iter().find(|input| input.named && !disk::is_source(&input.path)) {
            let advice = if disk::is_yaml(&other.path) { "; `recipec import` turns YAML into one" } else { "" };
            return Err(Failure::Message(format!("{} is not a .recipe file{advice}", other.path.display())));
        }
        if inputs.is_empty() {
            let paths: Vec<String> = self.paths.iter().map(|path| path.display().to_string()).collect();
            let advice = match self.config.has_exclusions() {
                true => format!(" that {} does not exclude", config::FILE_NAME),
                false => "; `recipec init` writes a first one".into(),
            };
            return Err(Failure::Message(format!("there is no .recipe file in {}{advice}", paths.join(" or "))));
        }
        Ok(inputs.into_iter().map(Root::from).collect())
    }

    /// Whether a file, given by its real path, lies in a folder that was named.
    pub(super) fn covers(&self, real_path: &Path) -> bool {
        self.paths.iter().any(|path| path.is_dir() && real_path.starts_with(Disk.identity(path)))
    }

    /// Each named file, and the wanted files of each folder that are not excluded. No file comes twice.
    pub(super) fn inputs(&self, wanted: impl Fn(&Path) -> bool) -> Result<Vec<Input>, Failure> {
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

fn read_config(path: &Path, sources: &mut Sources) -> Result<Config, Failure> {
    let file = sources.add(path, disk::read(path)?);
    file.and_then(|file| Config::parse(sources.file(file))).map_err(|diagnostic| {
        terminal::diagnostics(&[diagnostic], sources);
        Failure::Reported
    })
}
