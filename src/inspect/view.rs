//! One point of a row, computed in full.

use std::borrow::Cow;
use std::path::PathBuf;

use super::inventory::{Inventory, Kind, Row, loses_values};
use super::values::{self, Stated};
use crate::language::eval::{Point, Table};
use crate::language::matrix::BandPoints;
use crate::language::resolve::{Outline, Plan};
use crate::srt::Job;

pub(super) struct View<'a> {
    pub(super) inventory: &'a Inventory<'a>,
    pub(super) row: &'a Row<'a>,
    pub(super) conc: Option<i64>,
    /// Only source has these.
    pub(super) evaluation: Option<(&'a Plan<'a>, Point<'a>)>,
    /// `None` if an error keeps it from being built.
    pub(super) job: Option<Cow<'a, Job>>,
    pub(super) values: Vec<Stated>,
    /// No value was lost to an error.
    pub(super) is_whole: bool,
}

impl Row<'_> {
    /// The YAML that holds a job of this row: relative to the project, or to the srt-slurm output folder.
    pub(super) fn file_of(&self, job: &Job) -> PathBuf {
        if self.is_source() { self.relative.with_file_name(&job.file) } else { self.relative.into() }
    }

    /// What the views of a row from source share.
    pub(super) fn table(&self) -> Option<Table<'_>> {
        match &self.kind {
            Kind::Source(band) => Some(Table::new(&band.plan, None)),
            Kind::Yaml { .. } | Kind::Key(_) => None,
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
            (Kind::Source(band), Some(table)) => view.evaluate(band, table),
            (Kind::Source(_), None) => view.is_whole = false,
            (Kind::Yaml { variant, .. }, _) => view.job = Some(Cow::Borrowed(variant)),
            (Kind::Key(own), _) => view.job = own.job_at(conc).map(Cow::Borrowed),
        }
        if let Some(job) = &view.job {
            view.values = values::of(&job.deployment, &job.extras);
        }
        if let Kind::Key(own) = &row.kind {
            own.add_values(conc, &mut view.values);
            view.is_whole = own.lack.as_ref().is_none_or(|lack| !lack.is_fault);
        }
        view
    }

    fn evaluate(&mut self, band: &'a BandPoints<'a>, table: &'a Table<'a>) {
        let (plan, mut point) = (&*band.plan, band.point(table, self.conc));
        let target = self.inventory.options.of_source(self.row.relative).usual_target();
        self.job = point.job(band.naming(target, &self.conc)).ok().map(Cow::Owned);
        let has_losses = point.partial || plan.is_damaged() || point.ledger.diagnostics.iter().any(loses_values);
        self.is_whole = self.job.is_some() && !has_losses;
        self.evaluation = Some((plan, point));
    }

    pub(super) fn outline(&self) -> &'a Outline {
        &self.inventory.project.program.outline
    }

    /// Whether what was computed so far may differ at another point.
    pub(super) fn read_conc(&self) -> bool {
        self.row.of_key().is_some() && self.row.jobs.len() > 1
            || self.evaluation.as_ref().is_some_and(|(_, point)| point.read_conc)
    }
}
