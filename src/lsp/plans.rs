//! The bands of source, evaluated one value at a time. Unlike a build, this works in a recipe that has errors.

use std::path::Path;
use std::sync::Arc;

use super::analysis;
use super::names::{Index, touches};
use super::workspace::{Document, Language, Workspace};
use crate::base::source::{FileId, Files, Span};
use crate::language::eval::{Point, Table};
use crate::language::matrix::{self, BandPoints};
use crate::language::resolve::{Layer, Plan, Program, Recipe};
use crate::srt::{Job, Target};
use crate::syntax::ast::DeclarationKind;

/// A request looks at no more points than this.
const MOST_POINTS: usize = 20_000;

pub(super) struct Plans {
    program: Program,
    /// The document.
    pub(super) file: FileId,
    target: Target,
}

/// One band at one workload and concurrency.
pub(super) struct Spot<'a> {
    pub(super) band: &'a BandPoints<'a>,
    pub(super) conc: Option<i64>,
    table: &'a Table<'a>,
    plans: &'a Plans,
}

impl Plans {
    /// Those of the document's own recipes.
    pub(super) fn of(document: &Document, files: &dyn Files) -> Option<Self> {
        Self::load(&[&document.path], files)
    }

    /// Those that use the declaration at `offset`. For a profile, they may be in the files that import it.
    pub(super) fn using(document: &Document, offset: usize, workspace: &Workspace, files: &dyn Files) -> Option<Self> {
        let mut plans = Self::of(document, files)?;
        if plans.layers_at(offset).next()?.kind == DeclarationKind::Profile {
            let index = Index::of_workspace(workspace, document);
            let paths = index.importers_of(index.modules.iter().take(1).map(|module| module.file));
            plans = Self::load(&paths, files).unwrap_or(plans);
        }
        let outermost = plans.layers_at(offset).next()?.body.span;
        let is_user = |recipe: &Recipe| plans.plans_of(*recipe).any(|plan| has_layer(&plan, outermost));
        let mut users: Vec<Recipe> = plans.program.recipes.iter().copied().filter(is_user).collect();
        // A profile that nothing uses yet is evaluated as if it were a recipe.
        if users.is_empty() {
            let layer = plans.program.layers.iter().position(|layer| layer.body.span == outermost)?;
            users.push(Recipe { layer, root: 0 });
        }
        plans.program.recipes = users;
        Some(plans)
    }

    fn load(paths: &[&Path], files: &dyn Files) -> Option<Self> {
        let document = *paths.first()?;
        let (project, _) = analysis::open(paths, Language::Source, files);
        let file = project.sources.iter().find(|file| file.path == document)?.id;
        Some(Self { program: project.program, file, target: project.inputs.config.options().usual_target() })
    }

    /// The declarations around an offset of the document, outermost first.
    pub(super) fn layers_at(&self, offset: usize) -> impl DoubleEndedIterator<Item = &Layer> {
        let is_around = |layer: &&Layer| layer.body.span.file == self.file && touches(layer.body.span, offset);
        let mut layers: Vec<&Layer> = self.program.layers.iter().filter(is_around).collect();
        layers.sort_by_key(|layer| layer.body.span.start);
        layers.into_iter()
    }

    fn plans_of(&self, recipe: Recipe) -> impl Iterator<Item = Plan<'_>> {
        self.program.families(recipe, &mut Vec::new()).into_iter().flat_map(|family| family.plans)
    }

    /// Visits every point that is not skipped, of the bands that have the declaration `body`.
    pub(super) fn visit(&self, body: Option<Span>, mut visit: impl FnMut(&Spot)) {
        let plans = self.program.recipes.iter().flat_map(|recipe| self.plans_of(*recipe));
        let mut left = MOST_POINTS;
        for plan in plans.take(MOST_POINTS).filter(|plan| body.is_none_or(|body| has_layer(plan, body))) {
            let plan = Arc::new(plan);
            let table = Table::new(&plan, None);
            for (band, _) in matrix::points(&plan, &table) {
                let Some(rest) = left.checked_sub(band.listed().count().max(1)) else { return };
                left = rest;
                for conc in band.concs() {
                    visit(&Spot { band: &band, conc, table: &table, plans: self });
                }
            }
        }
    }
}

fn has_layer(plan: &Plan, body: Span) -> bool {
    plan.layers.iter().any(|layer| layer.body.span == body)
}

impl<'a> Spot<'a> {
    pub(super) fn point(&self) -> Point<'a> {
        self.band.point(self.table, self.conc)
    }

    pub(super) fn job(&self) -> Option<Job> {
        self.point().job(self.band.naming(self.plans.target, &self.conc)).ok()
    }

    /// The recipe, the variant and the band. A long recipe name is left out where it tells nothing apart.
    pub(super) fn band_name(&self) -> String {
        let Plan { recipe, variant, band, .. } = &*self.band.plan;
        let recipe = (self.plans.program.recipes.len() > 1 || band.or(*variant).is_none()).then_some(*recipe);
        [recipe, *variant, *band].iter().flatten().map(|layer| layer.name.as_str()).collect::<Vec<_>>().join(" ")
    }
}
