//! The files that a build writes, as text. Where they go on disk is up to `cli`.

pub(crate) mod dispatch;
pub(crate) mod inferencex;
mod launch;
pub(crate) mod schema;
pub(crate) mod server;
pub(crate) mod shell;

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
pub(crate) use launch::launch_script;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{GENERATED_MARK, Span, normalize, printable};
use crate::base::value::Map;
use crate::srt::{self, Deployment};
use crate::yaml;

/// Common file systems refuse a longer name.
const LONGEST_NAME: usize = 255;

/// Room for most recipes.
const USUAL_TEXT: usize = 4096;

/// Each output's folder below the output folder, or `None` if it is not written.
#[derive(Clone)]
pub(crate) struct Outputs {
    pub(crate) srt_slurm: Option<PathBuf>,
    pub(crate) launch: Option<PathBuf>,
    pub(crate) inferencex: Option<PathBuf>,
}

impl Default for Outputs {
    fn default() -> Self {
        Self {
            srt_slurm: Some("srt-slurm".into()),
            launch: Some("launch".into()),
            inferencex: Some("inferencex".into()),
        }
    }
}

pub(crate) struct Output {
    /// Relative to the output folder.
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    /// The source file, relative to the project.
    pub(crate) source: PathBuf,
    /// The index of that file among the roots.
    pub(crate) root: usize,
    /// The line that gives it its name.
    pub(crate) span: Span,
    /// Its values with their places, kept only to explain a difference.
    pub(crate) values: Option<Map>,
}

impl Output {
    pub(crate) fn is_script(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "sh")
    }
}

/// The comment that starts a generated file, without a line end.
pub(crate) fn header(source: &Path) -> String {
    [GENERATED_MARK, " from ", &printable(&portable(source)), ". Edit that file, not this one."].concat()
}

/// A relative path with `/` between its parts on every system, so that a build gives the same bytes everywhere.
pub(crate) fn portable(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The lines that start each YAML file from one source.
pub(crate) fn yaml_header(source: &Path, schema_link: Option<&str>) -> String {
    let link = schema_link.map(|link| format!("# yaml-language-server: $schema={}\n", printable(link)));
    header(source) + "\n" + &link.unwrap_or_default()
}

/// A deployment's YAML below its header, and the values that it holds.
pub(crate) fn recipe_yaml(deployment: Deployment, header: &str) -> (String, Map) {
    let mut text = String::with_capacity(USUAL_TEXT);
    text += header;
    let document = srt::document(deployment);
    yaml::write(&document, &mut text);
    (text, document)
}

/// Joins an output's folder, the source's folder and a name from source, or says why that is no place to write.
pub(crate) fn place(
    output_folder: &Path,
    source_folder: &Path,
    name: &Path,
    span: Span,
) -> Result<PathBuf, Diagnostic> {
    let inside = normalize(&source_folder.join(name));
    let spelt = name.to_string_lossy();
    let fault = if !inside.components().all(|part| matches!(part, Component::Normal(_))) {
        "leaves the output folder"
    } else if spelt.contains(|c: char| c.is_control() || c == '\\') {
        "has a control character or a backslash"
    } else if inside.as_os_str().len() > LONGEST_NAME && inside.iter().any(|part| part.len() > LONGEST_NAME) {
        "has a part longer than 255 bytes"
    } else if normalize(name).iter().any(|part| part != ".." && part.as_encoded_bytes().starts_with(b".")) {
        "has an empty or hidden name"
    } else {
        return Ok(output_folder.join(inside));
    };
    let shown: String = spelt.chars().take(LONGEST_NAME).collect();
    Err(RuleId::OutputPath.error(span, format!("the path `{shown}` {fault}")))
}

/// A path as macOS and Windows compare it.
pub(crate) fn folded(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

fn clash(path: &Path, span: Span, first: Span) -> Diagnostic {
    RuleId::OutputPath
        .error(span, format!("two outputs would be written to `{}`", portable(path)))
        .related(first, "the other is named here")
        .help(r#"make `file` tell them apart, with "\(band)", "\(workload)" or "\(conc)"; case does not count"#)
}

/// Reports two outputs on one path, ignoring case.
pub(crate) fn check_clashes<'a>(outputs: impl Iterator<Item = (&'a Path, Span)>, diagnostics: &mut Vec<Diagnostic>) {
    let mut taken = HashMap::<String, Span>::with_capacity_and_hasher(outputs.size_hint().0, Default::default());
    let mut folders: HashMap<&OsStr, Span> = HashMap::default();
    for (path, span) in outputs {
        folders.entry(path.parent().unwrap_or(path).as_os_str()).or_insert(span);
        if let Some(first) = taken.insert(folded(path), span) {
            diagnostics.push(clash(path, span, first));
        }
    }
    let mut folders: Vec<_> = folders.into_iter().map(|(folder, span)| (Path::new(folder), span)).collect();
    folders.sort();
    for (folder, span) in
        folders.iter().flat_map(|(folder, span)| folder.ancestors().map(move |folder| (folder, *span)))
    {
        if let Some(file) = taken.get(&folded(folder)) {
            let message = format!("`{}` would be both a file and a folder", portable(folder));
            diagnostics.push(RuleId::OutputPath.error(span, message).related(*file, "the file is named here"));
        }
    }
}
