//! One point of a row, computed in full.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::input::loses_values;
use super::inventory::{Inventory, Kind, Row};
use super::values::{self, Stated};
use crate::language::eval::{Extras, Naming, Point, Stage, Table};
use crate::language::resolve::Plan;
use crate::srt::Deployment;

pub(super) struct View<'a> {
    pub(super) inventory: &'a Inventory<'a>,
    pub(super) row: &'a Row<'a>,
    pub(super) conc: Option<i64>,
    /// Only source has these.
    pub(super) evaluation: Option<(&'a Plan<'a>, Point<'a>)>,
    /// `None` if an error keeps it from being built.
    pub(super) job: Option<Resolved<'a>>,
    pub(super) values: Vec<Stated>,
    /// No value was lost to an error.
    pub(super) is_whole: bool,
}

pub(super) struct Resolved<'a> {
    pub(super) deployment: Cow<'a, Deployment>,
    /// Relative to the project, or to the srt-slurm output folder.
    pub(super) file: PathBuf,
    pub(super) points: Vec<i64>,
    pub(super) extras: Extras,
}

impl Row<'_> {
    /// What the views of a row from source share.
    pub(super) fn table(&self) -> Option<Table<'_>> {
        match &self.kind {
            Kind::Source(plan) => Some(Table::new(plan, None)),
            Kind::Yaml { .. } => None,
        }
    }
}

impl<'a> View<'a> {
    /// `conc` need not be listed. `table` is the row's.
    pub(super) fn new(
        inventory: &'a Inventory<'a>,
        row: &'a Row<'a>,
        table: Option<&'a Table<'a>>,
        conc: Option<i64>,
    ) -> Self {
        let mut view = Self { inventory, row, conc, evaluation: None, job: None, values: Vec::new(), is_whole: true };
        match (&row.kind, table) {
            (Kind::Source(plan), Some(table)) => view.evaluate(plan, table),
            (Kind::Source(_), None) => view.is_whole = false,
            (Kind::Yaml { variant, .. }, _) => {
                let (deployment, points) = (Cow::Borrowed(&variant.deployment), row.points.clone());
                view.job = Some(Resolved { deployment, file: row.relative.into(), points, extras: Extras::default() });
            }
        }
        if let Some(job) = &view.job {
            view.values = values::of(&job.deployment, &job.extras);
        }
        view
    }

    fn evaluate(&mut self, plan: &'a Plan<'a>, table: &'a Table<'a>) {
        let Self { row, conc, .. } = *self;
        let names_workload = Point::new(table, Stage::Workload).workloads().is_ok_and(|(_, is_list)| is_list);
        let listed = Point::new(table, Stage::Conc(row.workload)).points().ok().flatten();
        let unlisted = conc.filter(|conc| !row.points.contains(conc));
        let naming = Naming {
            target: self.inventory.options.usual_target(),
            points: if unlisted.is_some() { unlisted.as_slice() } else { &row.points },
            points_span: listed.map_or(plan.recipe.span, |(_, span)| span),
            names_workload,
        };
        let mut point = Point::new(table, Stage::At { workload: row.workload, conc });
        self.job = point.job(naming).ok().map(|job| Resolved {
            deployment: Cow::Owned(job.deployment),
            file: row.relative.parent().unwrap_or(Path::new("")).join(job.file),
            points: job.points,
            extras: job.extras,
        });
        let has_losses = point.partial || plan.is_damaged() || point.ledger.diagnostics.iter().any(loses_values);
        self.is_whole = self.job.is_some() && !has_losses;
        self.evaluation = Some((plan, point));
    }

    pub(super) fn deployment(&self) -> Option<&Deployment> {
        self.job.as_ref().map(|job| job.deployment.as_ref())
    }

    /// Whether what was computed so far may differ at another point.
    pub(super) fn read_conc(&self) -> bool {
        self.evaluation.as_ref().is_some_and(|(_, point)| point.read_conc)
    }
}
