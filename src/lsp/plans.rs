//! The bands of source, evaluated one value at a time. Unlike a build, this works in a recipe that has errors.

use std::path::Path;

use super::analysis::Inputs;
use super::names::{Index, touches};
use super::workspace::{Document, Workspace};
use crate::base::source::{FileId, Files, Span};
use crate::expr::Workload;
use crate::language::eval::{Naming, Point, Stage, Table};
use crate::language::resolve::{Layer, Plan, Program, Recipe};
use crate::srt::{Deployment, Target};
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
    pub(super) plan: &'a Plan<'a>,
    pub(super) workload: Option<Workload>,
    pub(super) conc: Option<i64>,
    /// All the band's concurrencies at this workload.
    pub(super) points: &'a [i64],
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
        let mut inputs = Inputs::near(paths.first()?, files);
        let program = inputs.resolve(paths, files)?;
        let file = inputs.sources.iter().find(|file| file.path == paths[0])?.id;
        Some(Self { program, file, target: inputs.options().usual_target() })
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
            let table = Table::new(&plan, None);
            let workloads = Point::new(&table, Stage::Workload).workloads();
            for workload in workloads.map_or_else(|_| vec![None], |(workloads, _)| workloads) {
                let listed = Point::new(&table, Stage::Conc(workload)).points().ok().flatten();
                let listed = listed.map_or_else(|| vec![None], |(points, _)| points.into_iter().map(Some).collect());
                let Some(rest) = left.checked_sub(listed.len()) else { return };
                left = rest;
                let runs = |conc: &Option<i64>| {
                    !matches!(Point::new(&table, Stage::At { workload, conc: *conc }).skipped(), Ok(Some(_)))
                };
                let run: Vec<Option<i64>> = listed.into_iter().filter(runs).collect();
                let points: Vec<i64> = run.iter().flatten().copied().collect();
                for conc in run {
                    visit(&Spot { plan: &plan, workload, conc, points: &points, table: &table, plans: self });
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
        Point::new(self.table, Stage::At { workload: self.workload, conc: self.conc })
    }

    pub(super) fn deployment(&self) -> Option<Deployment> {
        let naming = Naming {
            target: self.plans.target,
            points: self.points,
            points_span: self.plan.recipe.span,
            names_workload: false,
        };
        Some(self.point().job(naming).ok()?.deployment)
    }

    /// The recipe, the variant and the band. A long recipe name is left out where it tells nothing apart.
    pub(super) fn band_name(&self) -> String {
        let Plan { recipe, variant, band, .. } = self.plan;
        let recipe = (self.plans.program.recipes.len() > 1 || band.or(*variant).is_none()).then_some(*recipe);
        [recipe, *variant, *band].iter().flatten().map(|layer| layer.name.as_str()).collect::<Vec<_>>().join(" ")
    }
}
