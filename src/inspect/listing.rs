//! The jobs of an inventory as results are matched with them.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::inventory::{Inventory, Kind, Row};
use super::shape::{RoleShape, Shape};
use super::values::{self, Stated, canonical};
use super::view::View;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::{Layout, RoleKind};
use crate::inferencex::master;
use crate::language::matrix::BandPoints;
use crate::srt::{Extras, Job, JobId, ReadOptions, Target};

/// One job of a band, of a YAML file or of a master's row.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'a> {
    inventory: &'a Inventory<'a>,
    row: &'a Row<'a>,
    shape: &'a Shape,
}

/// The workers of one role.
pub(crate) struct Workers {
    pub(crate) kind: RoleKind,
    pub(crate) count: i64,
    /// In each worker.
    pub(crate) gpus: i64,
    pub(crate) layout: Option<Layout>,
}

impl<'a> Inventory<'a> {
    /// Each job once, without those that only measure accuracy.
    pub(crate) fn listings(&'a self) -> Vec<Listing<'a>> {
        let rows = self.rows.iter().filter(|row| !row.is_stood_for && row.of_key().is_none_or(|own| !own.is_eval));
        rows.flat_map(|row| row.jobs.iter().map(move |shape| Listing { inventory: self, row, shape })).collect()
    }
}

impl<'a> Listing<'a> {
    /// A YAML file counts as the recipe, and so does the key of a master's row.
    pub(crate) fn id(self) -> JobId {
        let Row { recipe, band, variant, workload, .. } = self.row;
        match self.row.of_key() {
            Some(own) => JobId {
                recipe: own.row.key.name.into(),
                row: Some(own.number),
                workload: *workload,
                ..JobId::default()
            },
            None => JobId {
                recipe: recipe.clone(),
                band: band.clone(),
                variant: variant.clone(),
                workload: *workload,
                ..JobId::default()
            },
        }
    }

    /// The master key, if there is one and no other.
    pub(crate) fn key(self) -> Option<&'a Text> {
        self.row.keys.first().filter(|first| self.row.keys.iter().all(|key| key == *first))
    }

    /// The name of the band, the master's row, or the start of the YAML job.
    pub(crate) fn span(self) -> Span {
        self.master_row().map_or(self.row.span, |row| row.fields.span)
    }

    /// The concurrencies of this job.
    pub(crate) fn points(self) -> &'a [i64] {
        &self.shape.points
    }

    /// The concurrencies of all jobs of its band, file or row.
    pub(crate) fn all_points(self) -> Vec<i64> {
        self.master_row().map_or_else(|| self.row.points.clone(), master::Row::concurrencies)
    }

    /// It is the `base` of an override file, which runs only when it is selected.
    pub(crate) fn is_hidden(self) -> bool {
        self.row.is_hidden()
    }

    pub(crate) fn master_row(self) -> Option<master::Row<'a>> {
        self.row.of_key().map(|own| own.row)
    }

    pub(crate) fn band(self) -> Option<&'a BandPoints<'a>> {
        if let Kind::Source(band) = &self.row.kind { Some(band) } else { None }
    }

    /// As a master states them, since its results copy that, and else as the flags give them.
    pub(crate) fn workers(self) -> Vec<Workers> {
        match self.row.of_key() {
            Some(own) => Shape::of_master_row(own.row, own.tree, Vec::new()).roles.iter().map(workers).collect(),
            None => self.shape.roles.iter().map(workers).collect(),
        }
    }

    /// `None` for a row that runs a script. Source is built for `target`, or else as the project builds it.
    pub(crate) fn job(self, target: Option<Target>) -> Option<Cow<'a, Job>> {
        let conc = self.points().first().copied();
        match &self.row.kind {
            Kind::Source(band) => {
                let usual = self.inventory.options.of_source(self.row.relative).usual_target();
                let naming = band.naming(target.filter(|it| it.schema != usual.schema).unwrap_or(usual), &conc);
                band.point(&self.row.table()?, conc).job(naming).ok().map(Cow::Owned)
            }
            Kind::Yaml { variant, .. } => Some(Cow::Borrowed(variant)),
            Kind::Key(own) => own.job_at(conc).map(Cow::Borrowed),
        }
    }

    /// How the project reads its YAML. `None` for source.
    pub(crate) fn read_options(self) -> Option<ReadOptions<'a>> {
        (!self.row.is_source()).then(|| self.inventory.project.read_options(&self.row.path))
    }

    /// The places of the values that decide what runs, and then those of its concurrencies.
    pub(crate) fn value_spans(self) -> [Vec<Span>; 2] {
        let table = self.row.table();
        let view = View::new(self.inventory, self.row, table.as_ref(), self.points().first().copied());
        let (mut deciding, mut of_points) = (Vec::new(), Vec::new());
        for stated in &view.values {
            if stated.setting == Some("conc") || stated.path.last().is_some_and(|name| name == "conc-list") {
                of_points.push(stated.span);
            } else if decides_result(stated) {
                deciding.push(stated.span);
            }
        }
        [deciding, of_points]
    }
}

pub(crate) fn workers_of(job: &Job) -> Vec<Workers> {
    job.used_roles().map(|role| workers(&RoleShape::of(job, role))).collect()
}

fn workers(role: &RoleShape) -> Workers {
    Workers { kind: role.kind, count: role.workers, gpus: role.gpus, layout: role.layout }
}

/// The values that differ between a job that ran and a job of today, each with its place today if it has one.
pub(crate) fn differences(ran: &Job, today: &Job) -> Vec<(String, Option<Span>)> {
    let lists = [ran, today].map(|job| values::of(&job.deployment, &Extras::default()));
    let mut by_name: IndexMap<String, [Option<&Stated>; 2]> = IndexMap::new();
    for side in [1, 0] {
        for stated in lists[side].iter().filter(|stated| decides_result(stated)) {
            let role = stated.role.map(|role| format!("{}.", role.name())).unwrap_or_default();
            by_name.entry(role + &stated.name()).or_default()[side] = Some(stated);
        }
    }
    let value = |stated: Option<&Stated>| stated.map(|stated| canonical(&stated.value));
    by_name.retain(|_, [old, new]| value(*old) != value(*new));
    by_name.into_iter().map(|(name, [_, new])| (name, new.map(|stated| stated.span))).collect()
}

/// A job's name, its other points and the way in which Slurm queues it leave the result of a point as it is.
fn decides_result(stated: &Stated) -> bool {
    let is_of_queue = stated.path.get(1).is_some_and(|field| field == "slurm" || field == "sbatch_directives");
    !(matches!(stated.setting, Some("name" | "conc"))
        || stated.path[0] == "srt-version"
        || stated.path[0] == "srt" && is_of_queue)
}
