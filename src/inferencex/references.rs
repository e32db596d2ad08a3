//! The scripts and recipes that a row runs, found as InferenceX's launchers find them.

use std::path::{Path, PathBuf};

use super::layout::{self, MULTI_NODE_RECIPES};
use super::master::{Row, Scenario};
use super::tree::Tree;
use crate::base::source::{Span, normalize};
use crate::srt::{Job, Schema};

/// A file that a row needs.
pub(crate) struct Reference<'a> {
    pub(crate) kind: Kind,
    /// The setting that names it, or the row or key from which its name follows.
    pub(crate) span: Span,
    /// Where it is looked for, in order, from the root of the tree. There is at least one.
    pub(crate) paths: Vec<PathBuf>,
    /// Empty if there is none.
    pub(crate) selector: &'a str,
    /// The launcher also looks in its own clone of srt-slurm.
    pub(crate) may_be_elsewhere: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Script,
    Recipe,
    /// The recipe of accuracy jobs.
    EvalRecipe,
    /// The settings of a framework that does not use srt-slurm.
    Config,
}

impl Tree {
    pub(crate) fn references<'a>(&self, row: Row<'a>) -> Vec<Reference<'a>> {
        let fields = [("srt-recipe", Kind::Recipe), ("eval-srt-recipe", Kind::EvalRecipe)];
        let named: Vec<_> = fields.into_iter().filter_map(|(field, kind)| self.srt_recipe(row, field, kind)).collect();
        if !named.is_empty() || self.names_recipes_in_rows || row.scenario == Scenario::Video {
            named
        } else if !row.key.is_multinode() {
            self.single_node_scripts(row)
        } else if let Some(script) = self.own_script(row) {
            vec![script]
        } else if row.key.engine().is_some() {
            let settings = [("CONFIG_FILE", Kind::Recipe), ("EVAL_CONFIG_FILE", Kind::EvalRecipe)];
            settings.into_iter().filter_map(|(name, kind)| self.config_file(row, name, kind)).collect()
        } else {
            self.without_srt_slurm(row)
        }
    }

    /// The first of a reference's paths that exists.
    pub(crate) fn find<'r>(&self, reference: &'r Reference) -> Option<&'r Path> {
        reference.paths.iter().map(PathBuf::as_path).find(|path| self.has(path))
    }

    /// The jobs that a reference picks from its recipe. `None` if that is missing or cannot be read.
    pub(crate) fn variants(&self, reference: &Reference) -> Option<Vec<&Job>> {
        Some(self.recipe(self.find(reference)?)?.selected(reference.selector))
    }

    fn srt_recipe<'a>(&self, row: Row<'a>, field: &str, kind: Kind) -> Option<Reference<'a>> {
        let (file, selector) = split_selector(row.fields.text(field).filter(|_| self.generation == Schema::V2)?);
        let recipes = Path::new(layout::recipe_folder(row.key.is_multinode()));
        let path = match row.key.fields.text("srt-recipe-dir") {
            Some(folder) => recipes.join(folder).join(file),
            None if file.starts_with("benchmarks/") => file.into(),
            None => recipes.join(file),
        };
        let span = row.fields.span_of(field);
        Some(Reference { kind, span, paths: vec![normalize(&path)], selector, may_be_elsewhere: false })
    }

    fn config_file<'a>(&self, row: Row<'a>, setting: &str, kind: Kind) -> Option<Reference<'a>> {
        let (value, span) = row.setting(setting)?;
        let (file, selector) = split_selector(value);
        let file = normalize(Path::new(file));
        let below_recipes = file.strip_prefix("recipes").ok();
        let mut paths =
            vec![below_recipes.map_or_else(|| file.clone(), |rest| Path::new(MULTI_NODE_RECIPES).join(rest))];
        paths.extend(
            self.renamed_folders
                .iter()
                .filter_map(|(copy, original)| Some(original.join(file.strip_prefix(copy).ok()?))),
        );
        // A root may be a checkout of srt-slurm, or the folder of recipes in one.
        for root in &self.recipe_roots {
            paths.extend([Some(file.as_path()), below_recipes].into_iter().flatten().map(|path| root.join(path)));
        }
        let may_be_elsewhere = self.generation == Schema::V1 && !file.starts_with("benchmarks");
        Some(Reference { kind, span, paths, selector, may_be_elsewhere })
    }

    /// One for each way in which the launchers behind the row's label name the script.
    fn single_node_scripts<'a>(&self, row: Row<'a>) -> Vec<Reference<'a>> {
        let (Some(name), Some(label)) = (row.script_name(), row.key.fields.text("runner")) else { return Vec::new() };
        let paths = |fleet| name.paths_under(fleet, self.fleets_that_name_framework.contains(fleet));
        let mut lookups: Vec<Vec<String>> = self.fleets(label).into_iter().map(paths).collect();
        lookups.sort();
        lookups.dedup();
        lookups.into_iter().map(|paths| unnamed(Kind::Script, row.key.fields.span, paths)).collect()
    }

    /// A fleet without srt-slurm may start even a plain engine from a script.
    fn own_script<'a>(&self, row: Row<'a>) -> Option<Reference<'a>> {
        let framework = row.key.engine().map(|_| row.key.framework()).filter(|_| row.setting("CONFIG_FILE").is_none());
        let script = multi_node_script(row, framework?).filter(|script| self.has(Path::new(script)))?;
        Some(unnamed(Kind::Script, row.key.fields.span, vec![script]))
    }

    fn without_srt_slurm<'a>(&self, row: Row<'a>) -> Vec<Reference<'a>> {
        let framework = row.key.framework().trim_end_matches("-disagg");
        let Some(script) = multi_node_script(row, &format!("{framework}-disagg")) else { return Vec::new() };
        // How 2.x starts these frameworks is not known.
        let script = (self.generation == Schema::V1).then(|| unnamed(Kind::Script, row.key.fields.span, vec![script]));
        let config =
            row.setting("CONFIG_FILE").filter(|_| framework.starts_with("llmd") && self.generation == Schema::V1);
        let config = config.map(|(file, span)| {
            unnamed(Kind::Config, span, vec![format!("benchmarks/multi_node/llm-d-recipes/{file}")])
        });
        script.into_iter().chain(config).collect()
    }
}

fn multi_node_script(row: Row, framework: &str) -> Option<String> {
    let (name, gpu) = (row.script_name()?, layout::gpu(layout::fleet(row.key.fields.text("runner")?)));
    let folder = if row.scenario == Scenario::Agentic { "agentic/" } else { "" };
    Some(format!("benchmarks/multi_node/{folder}{}_{}_{gpu}_{framework}.sh", name.model_prefix, name.precision))
}

fn unnamed<'a>(kind: Kind, span: Span, paths: Vec<String>) -> Reference<'a> {
    Reference {
        kind,
        span,
        paths: paths.into_iter().map(PathBuf::from).collect(),
        selector: "",
        may_be_elsewhere: false,
    }
}

fn split_selector(value: &str) -> (&str, &str) {
    value.split_once(':').unwrap_or((value, ""))
}

/// Whether `text` is `pattern` with any text in place of each `*`.
pub(crate) fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, |text, part| Some(text.split_once(part)?.1)).is_some())
}
