//! The files that a command's PATH arguments stand for, and the `recipec.toml` above them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::base::source::{Files, Sources, normalize};
use crate::cli::{Failure, terminal};
use crate::disk::{self, Disk};
use crate::project::compile::Root;
use crate::project::config::{self, Config};

pub(crate) struct Project {
    pub(crate) config: Config,
    /// The folder of `recipec.toml`, spelt as the PATH arguments are.
    pub(crate) root: Option<PathBuf>,
    pub(crate) paths: Vec<PathBuf>,
}

pub(crate) struct Input {
    pub(crate) path: PathBuf,
    /// Relative to `recipec.toml`, else to the PATH argument.
    pub(crate) relative: PathBuf,
    /// Named on the command line, and not found in a folder.
    pub(crate) named: bool,
}

impl From<Input> for Root {
    fn from(input: Input) -> Self {
        Self { path: input.path, relative: input.relative }
    }
}

impl Project {
    /// For a command that works on one project. No paths means the current folder.
    pub(crate) fn open(paths: &[PathBuf], sources: &mut Sources) -> Result<Project, Failure> {
        let mut groups = by_root(paths)?.into_values();
        let paths = groups.next().unwrap_or_default();
        if let Some(others) = groups.next() {
            let (first, other) = (paths[0].display(), others[0].display());
            return Err(Failure::Message(format!(
                "{first} and {other} are not under the same {}: run the command once for each",
                config::FILE_NAME
            )));
        }
        Self::around(paths, sources)
    }

    /// Each project that the paths lie in or hold, with its wanted files.
    pub(crate) fn open_each(
        paths: &[PathBuf],
        wanted: impl Fn(&Path) -> bool,
        sources: &mut Sources,
    ) -> Result<Vec<(Project, Vec<Input>)>, Failure> {
        let (mut waiting, mut projects) = (by_root(paths)?, Vec::new());
        // A folder sorts before those inside it, so each project is opened once, with all its paths.
        while let Some((_, paths)) = waiting.pop_first() {
            let project = Self::around(paths, sources)?;
            let (inputs, inner) = project.search(&wanted)?;
            inner.into_iter().for_each(|folder| waiting.entry(Some(Disk.identity(&folder))).or_default().push(folder));
            projects.push((project, inputs));
        }
        Ok(projects)
    }

    /// The wanted files of all those projects, for a command that needs nothing else of them.
    pub(crate) fn all_inputs(
        paths: &[PathBuf],
        wanted: impl Fn(&Path) -> bool,
        sources: &mut Sources,
    ) -> Result<Vec<Input>, Failure> {
        Ok(Self::open_each(paths, wanted, sources)?.into_iter().flat_map(|(_, inputs)| inputs).collect())
    }

    /// The paths are under one `recipec.toml`, or under none.
    fn around(paths: Vec<PathBuf>, sources: &mut Sources) -> Result<Project, Failure> {
        let root = paths.first().and_then(|path| disk::find_root(path));
        let config = match &root {
            Some(root) => read_config(&root.join(config::FILE_NAME), sources)?,
            None => Config::default(),
        };
        Ok(Project { config, root, paths })
    }

    /// The `.recipe` files to compile. There is at least one.
    pub(crate) fn roots(&self) -> Result<Vec<Root>, Failure> {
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

    /// The further folders that hold the recipes of an InferenceX tree.
    pub(crate) fn recipe_roots(&self) -> Vec<PathBuf> {
        let root = self.root.as_deref().unwrap_or(Path::new(""));
        self.config.recipe_roots.iter().map(|folder| root.join(folder)).collect()
    }

    /// Whether a file, given by its real path, lies in a folder that was named.
    pub(crate) fn covers(&self, real_path: &Path) -> bool {
        self.paths.iter().any(|path| path.is_dir() && real_path.starts_with(Disk.identity(path)))
    }

    /// Each named file, and the wanted files of each folder that are not excluded. No file comes twice.
    pub(crate) fn inputs(&self, wanted: impl Fn(&Path) -> bool) -> Result<Vec<Input>, Failure> {
        let (inputs, inner) = self.search(wanted)?;
        let Some(folder) = inner.first() else { return Ok(inputs) };
        Err(Failure::Message(format!(
            "{} has a {} of its own: name that folder alone, or name the others",
            disk::shown(folder),
            config::FILE_NAME
        )))
    }

    /// The project's own inputs, and the folders whose wanted files belong to a `recipec.toml` further down.
    fn search(&self, wanted: impl Fn(&Path) -> bool) -> Result<(Vec<Input>, Vec<PathBuf>), Failure> {
        let (mut inputs, mut inner) = (Vec::new(), IndexSet::new());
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
            let is_config = |path: &Path| !named && path.ends_with(config::FILE_NAME) && path.is_file();
            let is_wanted = |path: &Path| wanted(path) || is_config(path);
            let files = match named {
                true => vec![argument.clone()],
                false => disk::walk(argument, is_wanted, |path| self.config.excludes(&relative(path)))?,
            };
            let (configs, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_config(path));
            let below = configs.iter().filter(|path| inside(path).iter().count() > 1);
            let roots: HashSet<&Path> = below.filter_map(|path| path.parent()).collect();
            for path in files {
                if let Some(outermost) = path.ancestors().filter(|folder| roots.contains(folder)).last() {
                    inner.insert(outermost.to_owned());
                } else if seen.insert(real_folder.join(inside(&path))) {
                    inputs.push(Input { relative: relative(&path), path, named });
                }
            }
        }
        Ok((inputs, inner.into_iter().collect()))
    }
}

/// The paths by the real folder of their `recipec.toml`. No paths means the current folder.
fn by_root(paths: &[PathBuf]) -> Result<BTreeMap<Option<PathBuf>, Vec<PathBuf>>, Failure> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in if paths.is_empty() { vec![PathBuf::from(".")] } else { paths.to_vec() } {
        path.metadata().map_err(|error| Failure::io("read", &path, &error))?;
        groups.entry(disk::find_root(&path).map(|root| Disk.identity(&root))).or_default().push(path);
    }
    Ok(groups)
}

pub(crate) fn read_config(path: &Path, sources: &mut Sources) -> Result<Config, Failure> {
    let file = sources.add(path, disk::read(path)?);
    file.and_then(|file| Config::parse(sources.file(file))).map_err(|diagnostic| {
        terminal::diagnostics(&[diagnostic], sources);
        Failure::Reported
    })
}
