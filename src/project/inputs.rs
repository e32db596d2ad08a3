//! The files that a command's PATH arguments stand for, and the `recipec.toml` above them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::config::{self, Config, WriteBack};
use super::passed_over::PassedOver;
use super::records::Records;
use super::tree::{self, Base};
use crate::base::failure::Failure;
use crate::base::source::{Files, is_script, is_source, is_source_or_yaml, is_yaml, normalize, shown_folder};
use crate::language::resolve::Root;
use crate::srt::Target;

/// The files of one project that a command works on. None of them has been read yet.
#[derive(Clone, Default)]
pub(crate) struct Inputs {
    pub(crate) config: Config,
    /// The folder of `recipec.toml`, spelt as the PATH arguments are.
    pub(crate) root: Option<PathBuf>,
    pub(crate) paths: Vec<PathBuf>,
    /// No file comes twice.
    pub(crate) files: Vec<InputFile>,
    pub(crate) passed_over: PassedOver,
    /// The root of each InferenceX tree, with the revision that its changelog is checked against, if any.
    pub(crate) trees: BTreeMap<PathBuf, Option<Arc<Base>>>,
    /// The InferenceX checkout that imported source is built into, whose form that source is checked for.
    pub(crate) home: Option<PathBuf>,
    /// YAML that `build` wrote is read like any other. Otherwise its source stands for it.
    pub(crate) reads_generated: bool,
}

#[derive(Clone)]
pub(crate) struct InputFile {
    pub(crate) path: PathBuf,
    /// Relative to `recipec.toml`, else to the PATH argument.
    pub(crate) relative: PathBuf,
    /// Named on the command line, and not found in a folder.
    pub(crate) named: bool,
    pub(crate) kind: InputKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputKind {
    Source,
    Yaml,
    /// One of InferenceX's own files, such as a master, which is read with its tree.
    OfTree,
}

/// What a command looks for in its PATH arguments.
#[derive(Clone, Copy, Default)]
pub(crate) struct Search {
    pub(crate) wanted: Wanted,
    /// The srt-slurm version from the command line, which wins over `recipec.toml`'s.
    pub(crate) target: Option<Target>,
    /// Treat named files as if they were found in a folder.
    pub(crate) only_recipes: bool,
    /// Any file of an InferenceX tree stands for the tree too.
    pub(crate) enclosing_trees: bool,
}

/// The files that are taken from a folder. A named file is always taken.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Wanted {
    Source,
    Yaml,
    /// Both, and InferenceX trees.
    #[default]
    All,
}

impl Search {
    pub(crate) fn of(wanted: Wanted, target: Option<Target>) -> Self {
        Self { wanted, target, ..Self::default() }
    }
}

impl InputFile {
    /// A file that is named, and whose outputs lie at the top of the output folder.
    pub(crate) fn named(path: &Path, kind: InputKind) -> Self {
        Self { path: path.into(), relative: path.file_name().map_or(path, Path::new).into(), named: true, kind }
    }

    /// The same for a file that the user did not name.
    pub(crate) fn found(path: &Path, kind: InputKind) -> Self {
        Self { named: false, ..Self::named(path, kind) }
    }

    /// What a command that takes only one kind of file says of it.
    pub(crate) fn is_not(&self, kind: &str) -> String {
        let script = if is_script(&self.path) { ", and recipec reads no shell script" } else { "" };
        format!("{} is not {kind}{script}", self.path.display())
    }

    pub(super) fn root(&self) -> Root {
        Root { path: self.path.clone(), relative: self.relative.clone() }
    }
}

impl Inputs {
    /// For a command that works on one project. No paths means the current folder.
    pub(crate) fn find(paths: &[PathBuf], search: Search, files: &dyn Files) -> Result<Self, Failure> {
        let mut groups = by_root(paths, files)?.into_values();
        let paths = groups.next().unwrap_or_default();
        if let Some(others) = groups.next() {
            let (first, other) = (paths[0].display(), others[0].display());
            return Err(Failure::Message(format!(
                "{first} and {other} are not under the same {}: run the command once for each",
                config::FILE_NAME
            )));
        }
        let mut inputs = Self::around(&paths[0], files)?;
        let inner = inputs.fill(paths, search, files)?;
        let inner = inputs.take_imported(inner, search, files)?;
        let Some((folder, _)) = inner.first() else { return Ok(inputs) };
        Err(Failure::Message(format!(
            "{} has a {} of its own: name that folder alone, or name the others",
            shown_folder(folder),
            config::FILE_NAME
        )))
    }

    /// Each project that the paths lie in or hold. A tree that holds several belongs to the first.
    pub(crate) fn find_each(paths: &[PathBuf], search: Search, files: &dyn Files) -> Result<Vec<Self>, Failure> {
        let (mut waiting, mut projects) = (by_root(paths, files)?, Vec::new());
        let mut taken_trees = HashSet::default();
        // A folder sorts before those inside it, so each project is opened once, with all its paths.
        while let Some((_, paths)) = waiting.pop_first() {
            let mut inputs = Self::around(&paths[0], files)?;
            let mut inner = inputs.fill(paths, search, files)?;
            inner.dedup_by(|a, b| a.0 == b.0);
            for (folder, _) in inner {
                waiting.entry(Some(files.identity(&folder))).or_default().push(folder);
            }
            inputs.trees.retain(|root, _| taken_trees.insert(files.identity(root)));
            projects.push(inputs);
        }
        Ok(projects)
    }

    /// The settings of the project that a path lies in, with no files yet.
    pub(crate) fn around(path: &Path, files: &dyn Files) -> Result<Self, Failure> {
        let root = find_root(path, files);
        let config = root.as_ref().map(|root| Config::read(root, files)).transpose()?.flatten();
        Ok(Self::under(config.unwrap_or_default(), root))
    }

    pub(super) fn under(config: Config, root: Option<PathBuf>) -> Self {
        let home = match (&root, &config.write_back) {
            (Some(root), Some(WriteBack::Tree(tree))) => Some(normalize(&root.join(tree))),
            _ => None,
        };
        Self { config, root, home, ..Self::default() }
    }

    /// What the `paths` of this project stood for in a git revision, under the `recipec.toml` that it had then.
    ///
    /// The root stays, so that jobs keep their paths. `folder` stands in for it if there is none.
    pub(crate) fn in_revision(
        &self,
        paths: &[PathBuf],
        folder: &Path,
        search: Search,
        revision: &dyn Files,
    ) -> Result<Self, Failure> {
        let config = Config::read(&normalize(self.root.as_deref().unwrap_or(folder)), revision)?.unwrap_or_default();
        let mut inputs = Self::under(config, self.root.clone());
        let present = paths.iter().filter(|path| revision.kind(path).is_ok()).cloned().collect();
        let inner = inputs.fill(present, search, revision)?;
        let inner = inputs.take_imported(inner, search, revision)?;
        inputs.files.extend(inner.into_iter().map(|(_, file)| file));
        Ok(inputs)
    }

    /// Takes the files and trees of some paths. Gives those files that belong to a `recipec.toml` further down, each
    /// after the folder of that.
    pub(super) fn fill(
        &mut self,
        paths: Vec<PathBuf>,
        search: Search,
        files: &dyn Files,
    ) -> Result<Vec<(PathBuf, InputFile)>, Failure> {
        self.paths = paths;
        self.config.target = search.target.or(self.config.target);
        let inner = self.search(search.wanted, files)?;
        if search.only_recipes {
            self.files.retain(|file| is_source_or_yaml(&file.path) && !self.config.excludes(&file.relative));
            let mut records = Records::default();
            self.files.retain(|file| !file.named || !records.has(&file.path, files));
            self.files.iter_mut().for_each(|file| file.named = false);
        }
        if search.wanted == Wanted::All {
            self.add_trees(tree::among(self, search.enclosing_trees, files), files);
        }
        Ok(inner)
    }

    /// What the searches of several projects did not take.
    pub(crate) fn passed_over_by(projects: &[Self]) -> PassedOver {
        let mut all = PassedOver::default();
        projects.iter().for_each(|inputs| all.add(&inputs.passed_over));
        all
    }

    /// The same settings with other files, and no trees.
    pub(crate) fn with_files(&self, files: Vec<InputFile>) -> Self {
        Self { config: self.config.clone(), root: self.root.clone(), home: self.home.clone(), files, ..Self::default() }
    }

    pub(crate) fn add_trees(&mut self, roots: impl IntoIterator<Item = PathBuf>, files: &dyn Files) {
        // Each folder of an edit may name the same root, and each root costs a look at every file.
        let mut seen = HashSet::default();
        for root in roots.into_iter().filter(|root| seen.insert(root.clone())) {
            for file in self.files.iter_mut().filter(|file| file.kind == InputKind::Yaml) {
                if tree::is_own_file(&root, &file.path) {
                    file.kind = InputKind::OfTree;
                }
            }
            if self.trees.keys().all(|known| files.identity(known) != files.identity(&root)) {
                self.trees.insert(root, None);
            }
        }
    }

    pub(crate) fn of_kind(&self, kind: InputKind) -> impl Iterator<Item = &InputFile> {
        self.files.iter().filter(move |file| file.kind == kind)
    }

    /// The further folders that hold the recipes of an InferenceX tree.
    pub(crate) fn recipe_roots(&self) -> Vec<PathBuf> {
        let root = self.root.as_deref().unwrap_or(Path::new(""));
        self.config.recipe_roots.iter().map(|folder| root.join(folder)).collect()
    }

    /// Takes each named file, and the wanted files of each folder that are not excluded.
    pub(super) fn search(&mut self, wanted: Wanted, files: &dyn Files) -> Result<Vec<(PathBuf, InputFile)>, Failure> {
        let is_wanted = match wanted {
            Wanted::Source => is_source,
            Wanted::Yaml => is_yaml,
            Wanted::All => is_source_or_yaml,
        };
        let (mut inner, mut seen) = (Vec::new(), HashSet::default());
        let real_root = self.root.as_ref().map(|root| files.identity(root));
        for argument in &self.paths {
            let named = !files.is_folder(argument);
            let folder = if named { argument.parent().unwrap_or(Path::new("")) } else { argument };
            let real_folder = files.identity(folder);
            let below_root = real_root.as_ref().and_then(|root| real_folder.strip_prefix(root).ok());
            let inside = |path: &Path| {
                let path = normalize(path);
                path.strip_prefix(normalize(folder)).unwrap_or(&path).to_owned()
            };
            let relative = |path: &Path| below_root.unwrap_or(Path::new("")).join(inside(path));
            let is_config = |path: &Path| !named && path.ends_with(config::FILE_NAME) && files.is_file(path);
            let is_excluded = |path: &Path| self.config.excludes(&relative(path));
            let found = match named {
                true => vec![argument.clone()],
                false => {
                    let survey = files.survey(argument, &|path| is_wanted(path) || is_config(path), &is_excluded)?;
                    let is_of_run = Records::default().has(&argument.join("config.yaml"), files);
                    self.passed_over.sift(survey, is_of_run, files)
                }
            };
            let (configs, found): (Vec<_>, Vec<_>) = found.into_iter().partition(|path| is_config(path));
            let below = configs.iter().filter(|path| inside(path).iter().count() > 1);
            let roots: HashSet<&Path> = below.filter_map(|path| path.parent()).collect();
            for path in found {
                let kind = if is_source(&path) { InputKind::Source } else { InputKind::Yaml };
                let file = InputFile { relative: relative(&path), path, named, kind };
                if let Some(outermost) = file.path.ancestors().filter(|folder| roots.contains(folder)).last() {
                    inner.push((outermost.to_owned(), file));
                } else if seen.insert(real_folder.join(inside(&file.path))) {
                    self.files.push(file);
                }
            }
        }
        Ok(inner)
    }
}

/// The nearest folder at or above `path` that has a `recipec.toml`.
pub(crate) fn find_root(path: &Path, files: &dyn Files) -> Option<PathBuf> {
    let start = if files.is_folder(path) { path } else { path.parent()? };
    let real = files.identity(start);
    let has_config = |(_, folder): &(usize, &Path)| files.is_file(&folder.join(config::FILE_NAME));
    let (levels, root) = real.ancestors().enumerate().find(has_config)?;
    let spelt = normalize(&(0..levels).fold(start.to_owned(), |path, _| path.join("..")));
    Some(if files.identity(&spelt) == root { spelt } else { root.to_owned() })
}

/// The paths by the real folder of their `recipec.toml`. No paths means the current folder.
fn by_root(paths: &[PathBuf], files: &dyn Files) -> Result<BTreeMap<Option<PathBuf>, Vec<PathBuf>>, Failure> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in if paths.is_empty() { vec![PathBuf::from(".")] } else { paths.to_vec() } {
        files.kind(&path).map_err(|error| Failure::io("read", &path, &error))?;
        groups.entry(find_root(&path, files).map(|root| files.identity(&root))).or_default().push(path);
    }
    Ok(groups)
}
