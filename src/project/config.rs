//! `recipec.toml`: which outputs are written and where, the srt-slurm version, rule levels and exclusions.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use toml::Spanned;

use super::find_root;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::source::{Files, SourceFile, Sources, Span, is_source, normalize, or_current};
use crate::emit::Outputs;
use crate::language::matrix::{FolderOptions, Options};
use crate::language::resolve;
use crate::rules::{self, Level, Levels, OwnRules};
use crate::srt::Target;

pub(crate) const FILE_NAME: &str = "recipec.toml";

#[derive(Clone, Default)]
pub(crate) struct Config {
    pub(crate) target: Option<Target>,
    /// These three are relative to the folder of the file.
    pub(crate) output_folder: Option<PathBuf>,
    pub(crate) write_back: Option<WriteBack>,
    pub(crate) recipe_roots: Vec<PathBuf>,
    pub(crate) outputs: Outputs,
    pub(crate) yaml_schema: Option<String>,
    pub(crate) levels: Levels,
    /// The site file, from where the command runs.
    pub(crate) site: Option<PathBuf>,
    exclude: GlobSet,
    /// The folders of imported source further down, which have files of their own.
    pub(crate) imported: Vec<FolderOptions>,
}

/// Where imported source came from, and so where a plain `build` writes.
#[derive(Clone)]
pub(crate) enum WriteBack {
    /// An InferenceX checkout.
    Tree(PathBuf),
    /// A folder of srt-slurm YAML.
    Yaml(PathBuf),
}

/// Settings for the recipes in this folder and below it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ConfigFile {
    /// The srt-slurm version to build for and to check against: "1", "2" or a release such as "1.0.53".
    #[schemars(with = "Option<VersionSetting>")]
    srt_slurm: Option<Spanned<VersionSetting>>,
    /// Where `build` writes when it is given no `-o`, relative to this file.
    output_folder: Option<PathBuf>,
    /// The InferenceX checkout that `build` writes into, as with `--into`, relative to this file. `output-folder` wins.
    into: Option<PathBuf>,
    /// The folder that `build` writes the srt-slurm YAML straight into, relative to this file. `output-folder` wins.
    #[schemars(with = "Option<PathBuf>")]
    yaml_into: Option<Spanned<PathBuf>>,
    /// Which outputs `build` writes, and where below the output folder.
    #[serde(default)]
    outputs: OutputSettings,
    /// The URL or path of a JSON Schema, named for editors in a comment of each YAML file that is built.
    yaml_schema: Option<String>,
    /// A `.recipe` file whose rules, models and hardware hold for every job of the project, relative to this file.
    #[schemars(with = "Option<PathBuf>")]
    site: Option<Spanned<PathBuf>>,
    /// The level of a rule, by its name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Level>")]
    rules: BTreeMap<Spanned<String>, Level>,
    /// Globs, relative to this file, for files and folders to pass over.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    exclude: Vec<Spanned<String>>,
    /// More folders in which the recipes of an InferenceX tree are looked up, relative to this file.
    #[serde(default)]
    recipe_roots: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected \"1\", \"2\" or a release such as \"1.0.53\"")]
enum VersionSetting {
    Schema(u8),
    Release(String),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct OutputSettings {
    /// srt-slurm YAML: a folder, true for "srt-slurm", or false.
    #[schemars(with = "Option<OutputSetting>")]
    srt_slurm: Option<Spanned<OutputSetting>>,
    /// Launch scripts: a folder, true for "launch", or false.
    #[schemars(with = "Option<OutputSetting>")]
    launch: Option<Spanned<OutputSetting>>,
    /// Master entries, recipes and harness scripts for InferenceX: a folder, true for "inferencex", or false.
    #[schemars(with = "Option<OutputSetting>")]
    inferencex: Option<Spanned<OutputSetting>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a folder, true or false")]
enum OutputSetting {
    Enabled(bool),
    Folder(PathBuf),
}

/// The JSON Schema of the file.
pub(crate) fn schema() -> serde_json::Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<ConfigFile>().into()
}

impl Config {
    /// The `recipec.toml` of a folder, if it has one.
    pub(crate) fn read(folder: &Path, files: &dyn Files) -> Result<Option<Config>, Failure> {
        let path = folder.join(FILE_NAME);
        if !files.is_file(&path) {
            return Ok(None);
        }
        let mut sources = Sources::default();
        let config = sources.add(&path, files.bytes(&path)?).and_then(|file| Self::parse(sources.file(file), files));
        config.map(Some).map_err(|fault| Failure::Faults(vec![fault], sources))
    }

    fn parse(file: &SourceFile, files: &dyn Files) -> Result<Config, Diagnostic> {
        let fault = |range, message: &str| RuleId::Config.error(Span::new(file.id, range), message);
        let stated: ConfigFile = toml::from_str(&file.text).map_err(|error| {
            let range = error.span().unwrap_or(0..0);
            let line = &file.text[file.line_range(file.line(range.start))];
            let fault = fault(range, error.message());
            match line.chars().find(|character| character.is_whitespace() && !character.is_ascii()) {
                Some(space) => fault.help(format!("this line has U+{:04X}: use plain spaces", u32::from(space))),
                None => fault,
            }
        })?;

        let target = stated.srt_slurm.map(|version| {
            let text = match version.get_ref() {
                VersionSetting::Schema(number) => number.to_string(),
                VersionSetting::Release(text) => text.clone(),
            };
            text.parse().map_err(|why: String| fault(version.span(), &why))
        });
        let folder = |setting: Option<Spanned<OutputSetting>>, usual: Option<PathBuf>| {
            let Some(setting) = setting else { return Ok(usual) };
            match setting.get_ref() {
                OutputSetting::Enabled(enabled) => Ok(usual.filter(|_| *enabled)),
                OutputSetting::Folder(path) if stays_inside(path) => Ok(Some(normalize(path))),
                OutputSetting::Folder(_) => Err(fault(setting.span(), "this folder is outside the output folder")
                    .help("to write somewhere else, set `output-folder` or pass `-o`")),
            }
        };
        let usual = Outputs::default();
        let outputs = Outputs {
            srt_slurm: folder(stated.outputs.srt_slurm, usual.srt_slurm)?,
            launch: folder(stated.outputs.launch, usual.launch)?,
            inferencex: folder(stated.outputs.inferencex, usual.inferencex)?,
        };

        let write_back = match (stated.into, stated.yaml_into) {
            (Some(_), Some(folder)) => {
                return Err(fault(folder.span(), "`build` has one destination, and `into` names another")
                    .help("remove `into` or `yaml-into`"));
            }
            (Some(tree), None) => Some(WriteBack::Tree(tree)),
            (None, folder) => folder.map(|folder| WriteBack::Yaml(folder.into_inner())),
        };

        let beside = |path: &Path| normalize(&file.path.with_file_name(path));
        let site = stated.site.as_ref().map(|site| beside(site.get_ref()));
        if let Some((path, stated)) = site.as_ref().zip(stated.site) {
            if let Err(error) = files.read(path) {
                return Err(fault(stated.span(), &format!("cannot read `{}`: {error}", path.display()))
                    .help("the path is relative to this file, and includes `.recipe`"));
            }
            if !is_source(path) {
                return Err(fault(stated.span(), "the site file must be a `.recipe` file"));
            }
        }
        // Imported source belongs to the repository around it, and so is under that site.
        let site =
            site.or_else(|| write_back.as_ref().and_then(|_| site_above(&beside(Path::new("..")), &file.path, files)));
        let of_site = LazyCell::new(|| site_rules(site.as_deref(), files));
        let mut levels = Levels::default();
        for (name, level) in &stated.rules {
            let (name, span) = (name.get_ref(), Span::new(file.id, name.span()));
            let rule = rules::to_silence(name, span, OwnRules::none()).or_else(|_| match &*of_site {
                Some(own) => rules::to_silence(name, span, own),
                None => Ok(RuleId::declared(name)),
            });
            levels.0.insert(rule?, *level);
        }
        let mut exclude = GlobSetBuilder::new();
        for pattern in &stated.exclude {
            let glob = GlobBuilder::new(pattern.get_ref().trim_end_matches('/')).literal_separator(true).build();
            exclude.add(glob.map_err(|error| fault(pattern.span(), &error.kind().to_string()))?);
        }
        Ok(Config {
            target: target.transpose()?,
            output_folder: stated.output_folder,
            write_back,
            imported: Vec::new(),
            recipe_roots: stated.recipe_roots,
            outputs,
            yaml_schema: stated.yaml_schema,
            levels,
            site,
            exclude: exclude.build().map_err(|error| fault(0..0, &error.to_string()))?,
        })
    }

    /// How to evaluate and check under this configuration.
    pub(crate) fn options(&self) -> Options<'_> {
        Options {
            levels: &self.levels,
            target: self.target,
            rules: OwnRules::none(),
            published: None,
            folders: &self.imported,
        }
    }

    pub(crate) fn has_exclusions(&self) -> bool {
        !self.exclude.is_empty()
    }

    /// Whether a path, relative to the folder of the file, or a folder above it is excluded.
    pub(crate) fn excludes(&self, path: &Path) -> bool {
        self.has_exclusions() && path.ancestors().any(|path| self.exclude.is_match(path))
    }
}

/// The site file of the project that a folder lies in. `own` is the `recipec.toml` that asks.
fn site_above(folder: &Path, own: &Path, files: &dyn Files) -> Option<PathBuf> {
    let root = find_root(or_current(folder), files)?;
    // The root of the file system is its own parent, and a link may lead further down.
    let (outer, inner) = (files.identity(&root), files.identity(own.parent()?));
    (outer != inner && inner.starts_with(&outer)).then(|| Config::read(&root, files).ok()??.site)?
}

/// `None` if the site file has an error, which may hide a rule and is reported with the project's findings.
fn site_rules(site: Option<&Path>, files: &dyn Files) -> Option<Arc<OwnRules>> {
    let mut faults = Vec::new();
    let program = resolve::resolve(&[], site, files, &mut Sources::default(), &mut faults).ok()?;
    (!faults.iter().any(Diagnostic::is_error)).then_some(program.rules)
}

pub(super) fn stays_inside(path: &Path) -> bool {
    path.is_relative() && !normalize(path).starts_with("..")
}
