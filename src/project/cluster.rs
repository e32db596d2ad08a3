//! Finds and reads the `srtslurm.yaml` whose aliases and defaults apply to a recipe.

use std::env;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::source::{FileId, Files, Sources, Unreadable, normalize};
use crate::base::value::Map;
use crate::{srt, yaml};

const FILE_NAME: &str = "srtslurm.yaml";
const VARIABLE: &str = "SRTSLURM_CONFIG";

#[derive(Default)]
pub(super) struct Clusters {
    /// The nearest file for each folder seen so far.
    nearest: HashMap<PathBuf, Option<PathBuf>>,
    content: HashMap<PathBuf, Option<Map>>,
    /// Those that were read.
    pub(super) files: Vec<FileId>,
    /// Warnings about the files that have a fault, which srtctl ignores.
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Clusters {
    /// Reads the file that `$SRTSLURM_CONFIG` names, or else the nearest one at or above a recipe's folder.
    pub(super) fn load_for(
        &mut self,
        recipe: &Path,
        published: Option<&srt::Published>,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> Result<(), Unreadable> {
        let folder = recipe.parent().unwrap_or(Path::new(""));
        if self.nearest.contains_key(folder) {
            return Ok(());
        }
        let path = locate(folder, files);
        self.nearest.insert(folder.to_owned(), path.clone());
        let Some(path) = path.filter(|path| !self.content.contains_key(path)) else { return Ok(()) };
        self.content.insert(path.clone(), None);
        let file = sources.add(&path, files.bytes(&path)?);
        self.files.push(file.as_ref().map_or_else(|fault| fault.span.file, |file| *file));
        let document = file.and_then(|file| yaml::read(sources.file(file)));
        let document = document.map_err(|mut fault| {
            fault.severity = Severity::Warning;
            fault.help("srtctl ignores the whole file, with its aliases and defaults")
        });
        match document.and_then(|document| srt::read_cluster(document, published)) {
            Ok(cluster) => drop(self.content.insert(path, Some(cluster))),
            Err(warning) => self.diagnostics.push(warning),
        }
        Ok(())
    }

    /// What [`Self::load_for`] found for this recipe.
    pub(super) fn of(&self, recipe: &Path) -> Option<&Map> {
        let path = self.nearest.get(recipe.parent().unwrap_or(Path::new("")))?.as_ref()?;
        self.content.get(path)?.as_ref()
    }
}

pub(crate) fn is_cluster_file(path: &Path) -> bool {
    path.ends_with(FILE_NAME) || env::var_os(VARIABLE).is_some_and(|named| named == path)
}

fn locate(folder: &Path, files: &dyn Files) -> Option<PathBuf> {
    if let Some(named) = env::var_os(VARIABLE).filter(|named| !named.is_empty()) {
        return Some(named.into());
    }
    let here = env::current_dir().unwrap_or_default();
    let found =
        normalize(&here.join(folder)).ancestors().map(|it| it.join(FILE_NAME)).find(|path| files.is_file(path))?;
    Some(found.strip_prefix(&here).unwrap_or(&found).to_owned())
}
