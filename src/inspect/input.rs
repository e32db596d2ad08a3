//! The source and the YAML of one tree, read but not yet expanded.

use std::path::PathBuf;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, Files, Sources, Unreadable, normalize};
use crate::base::value::Map;
use crate::language::matrix::Options;
use crate::language::resolve::{self, Program};
use crate::project::check;
use crate::project::compile::Root;
use crate::rules::not_a_recipe;
use crate::srt::{self, RecipeFile};
use crate::yaml;

pub(crate) struct Input {
    pub(super) program: Program,
    /// The `.recipe` files, imported ones included.
    pub(super) source_files: Vec<FileId>,
    pub(super) source_diagnostics: Vec<Diagnostic>,
    pub(super) yaml: Vec<YamlFile>,
    pub(super) yaml_errors: Vec<Diagnostic>,
    /// YAML files with a fault that may hide jobs.
    pub(super) broken_yaml: HashSet<PathBuf>,
}

pub(super) struct YamlFile {
    pub(super) id: FileId,
    pub(super) relative: PathBuf,
    pub(super) recipe: RecipeFile,
}

impl Input {
    pub(crate) fn of_source(roots: &[Root], files: &dyn Files, sources: &mut Sources) -> Result<Self, Unreadable> {
        let (before, mut source_diagnostics) = (sources.iter().count(), Vec::new());
        let program = resolve::resolve(roots, files, sources, &mut source_diagnostics)?;
        let source_files = sources.iter().skip(before).map(|file| file.id).collect();
        let (yaml, yaml_errors, broken_yaml) = Default::default();
        Ok(Self { program, source_files, source_diagnostics, yaml, yaml_errors, broken_yaml })
    }

    /// Adds YAML files. Each comes with its cluster's defaults, and with whether the user named it. Of the others,
    /// those that are no recipe or that `build` wrote are passed over.
    pub(crate) fn add_yaml(
        &mut self,
        wanted: Vec<(Root, Option<&Map>, bool)>,
        files: &dyn Files,
        sources: &mut Sources,
        options: Options,
    ) -> Result<(), Unreadable> {
        let mut texts = Vec::new();
        for (Root { path, relative }, cluster, named) in wanted {
            let bytes = files.read(&path).map_err(|error| Unreadable { path: path.clone(), error })?;
            match sources.add(&path, bytes) {
                Ok(id) if named || !check::is_generated(sources.file(id)) => texts.push((id, relative, cluster, named)),
                Ok(_) => {}
                Err(fault) => {
                    self.broken_yaml.insert(normalize(&path));
                    self.yaml_errors.push(fault);
                }
            }
        }
        let read = |(id, relative, cluster, named): (FileId, PathBuf, Option<&Map>, bool)| {
            let (file, options) =
                (sources.file(id), check::Options { levels: options.levels, target: options.target, cluster });
            let mut checked = check::yaml(file, options);
            if !checked.is_recipe && !named {
                return None;
            }
            if !checked.is_recipe && checked.diagnostics.is_empty() {
                checked.diagnostics.push(not_a_recipe::finding(id));
            }
            checked.diagnostics.retain(Diagnostic::is_error);
            let mut of_file = Vec::new();
            let recipe = yaml::read(file).ok().and_then(|it| srt::read(&it, options.for_reading(), &mut of_file));
            let is_broken = recipe.is_none() || of_file.iter().any(Diagnostic::is_error);
            let broken = is_broken.then(|| normalize(&file.path));
            Some((recipe.map(|recipe| YamlFile { id, relative, recipe }), broken, checked.diagnostics))
        };
        for (file, broken, errors) in texts.into_par_iter().filter_map(read).collect::<Vec<_>>() {
            self.yaml.extend(file);
            self.broken_yaml.extend(broken);
            self.yaml_errors.extend(errors);
        }
        Ok(())
    }
}

/// Whether a fault in source may have cost a job or a value, unlike a finding about a job that is all there.
pub(super) fn loses_values(fault: &Diagnostic) -> bool {
    fault.is_error()
        && (matches!(fault.rule, RuleId::MissingSetting | RuleId::UnsupportedSetting) || !fault.rule.can_be_silenced())
}
