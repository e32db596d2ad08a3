//! Imported source further down, which has a `recipec.toml` of its own and is part of the project all the same.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::config::{self, Config, WriteBack};
use super::{InputFile, Inputs, Search};
use crate::base::failure::Failure;
use crate::base::source::{Files, normalize};
use crate::language::matrix::FolderOptions;

impl Inputs {
    /// Imported source belongs to the repository that it is built back into, so it is taken under its own settings.
    /// Gives the files of the other projects.
    pub(super) fn take_imported(
        &mut self,
        inner: Vec<(PathBuf, InputFile)>,
        search: Search,
        files: &dyn Files,
    ) -> Result<Vec<(PathBuf, InputFile)>, Failure> {
        let mut others = Vec::new();
        for of_folder in inner.chunk_by(|a, b| a.0 == b.0) {
            let (folder, first) = &of_folder[0];
            let Some(config) = Config::read(&normalize(folder), files)?.filter(|it| it.write_back.is_some()) else {
                others.extend_from_slice(of_folder);
                continue;
            };
            let depth = first.path.strip_prefix(folder).map_or(0, |below| below.iter().count());
            let mut place = first.relative.ancestors().nth(depth).unwrap_or(Path::new("")).to_owned();
            // Its jobs have the paths of the YAML that they are built as.
            if let Some(WriteBack::Yaml(origin)) = &config.write_back
                && config::stays_inside(&place.join(origin))
            {
                place = normalize(&place.join(origin));
            }
            let mut own = Self::under(config, Some(folder.clone()));
            let deeper = own.fill(vec![folder.clone()], search, files)?;
            others.append(&mut own.take_imported(deeper, search, files)?);

            self.home = self.home.take().or(own.home);
            let Config { levels, target, imported, .. } = own.config;
            let sources = own.files.iter().map(|file| file.relative.clone()).collect();
            for options in [FolderOptions { sources, levels, target }].into_iter().chain(imported) {
                let sources = options.sources.iter().map(|source| place.join(source)).collect();
                self.config.imported.push(FolderOptions { sources, ..options });
            }
            let found: HashSet<PathBuf> = of_folder.iter().map(|(_, file)| normalize(&file.path)).collect();
            for file in own.files.into_iter().filter(|file| found.contains(&normalize(&file.path))) {
                self.files.push(InputFile { relative: place.join(&file.relative), ..file });
            }
        }
        Ok(others)
    }
}
