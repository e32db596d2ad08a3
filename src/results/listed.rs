//! The jobs of the recipes, in the terms of a result.

use std::path::Path;

use compact_str::format_compact;

use super::capacity::Capacity;
use super::layout::Layout;
use super::measurement::Place;
use super::series::{Series, hardware_name, is_same_model};
use crate::base::source::Sources;
use crate::base::value::Text;
use crate::catalog::RESULT_NAMES;
use crate::engine;
use crate::inferencex::master;
use crate::inspect::Listing;
use crate::srt::deployment::key;
use crate::srt::{Job, JobId};

/// One job of a band, of a YAML file or of a master's row.
pub(super) struct Listed {
    /// The master key, or else the name of the recipe with its variant.
    pub(super) key: Text,
    pub(super) id: JobId,
    pub(super) form: Form,
    pub(super) place: Place,
    pub(super) job_name: Text,
    /// The concurrencies that this job runs.
    pub(super) points: Vec<i64>,
    /// Those of all jobs of its band, file or row.
    pub(super) all_points: Vec<i64>,
    pub(super) skipped: Vec<i64>,
    pub(super) series: Series,
    /// Every name that it gives its model.
    models: Vec<Text>,
    pub(super) layout: Layout,
    pub(super) image: Option<Text>,
    pub(super) capacity: Capacity,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Source,
    Yaml,
    Master,
}

impl Listed {
    /// `None` for a job that an error keeps from being built.
    pub(super) fn new(listing: Listing, sources: &Sources) -> Option<Self> {
        let (id, job, span) = (listing.id(), listing.job(None), listing.span());
        let (form, series, models, image) = match (listing.master_row(), &job) {
            (Some(row), _) => {
                let series = series_of_row(row);
                (Form::Master, series.clone(), vec![series.model], row.key.fields.text("image").map(Text::from))
            }
            (None, Some(job)) => {
                let stated = Some(job.extras.image.clone()).filter(|image| !image.is_empty());
                let image = stated.or_else(|| job.container().map(|image| image.to_text()));
                let form = if listing.band().is_some() { Form::Source } else { Form::Yaml };
                (form, series_of_job(job), models(job), image)
            }
            (None, None) => return None,
        };
        let key = match (listing.key(), &id.variant) {
            (Some(key), _) => key.clone(),
            (None, Some(selector)) if form == Form::Yaml => format_compact!("{}:{selector}", id.recipe),
            (None, None) if form == Form::Yaml => Path::new(&id.recipe).with_extension("").to_string_lossy().into(),
            (None, Some(variant)) => format_compact!("{}-{variant}", id.recipe),
            (None, None) => id.recipe.clone(),
        };
        Some(Self {
            key,
            id,
            form,
            place: Place::of(sources.file(span.file), span.start),
            job_name: job.as_ref().and_then(|job| job.name()).map(|name| name.to_text()).unwrap_or_default(),
            points: if listing.is_hidden() { Vec::new() } else { listing.points().to_vec() },
            all_points: listing.all_points(),
            skipped: listing.band().iter().flat_map(|band| &band.skipped).filter_map(|point| point.conc).collect(),
            series,
            models,
            layout: Layout::of_workers(&listing.workers()),
            image,
            capacity: job.map(|job| Capacity::of(&job, sources)).unwrap_or_default(),
        })
    }

    pub(super) fn has_model(&self, model: &str) -> bool {
        self.models.iter().any(|own| is_same_model(own, model))
    }

    /// Whether a result of this series can be its result, whether or not that is called disaggregated.
    pub(super) fn can_give(&self, series: &Series) -> bool {
        let own = &self.series;
        own.hardware == series.hardware
            && own.framework == series.framework
            && own.precision == series.precision
            && (own.speculation == series.speculation || series.speculation.is_empty())
            && own.offloads == series.offloads
            && own.workload == series.workload
            && self.has_model(&series.model)
    }

    /// "band low", "row 2", or nothing.
    pub(super) fn part(&self) -> Option<String> {
        let band = self.id.band.as_ref().map(|band| format!("band {band}"));
        band.or_else(|| self.id.row.map(|row| format!("row {row}")))
    }

    /// "dsr1-mtp, band low (dsr1.recipe:12)"
    pub(super) fn label(&self) -> String {
        let part = self.part().map(|part| format!(", {part}")).unwrap_or_default();
        format!("{}{part} ({})", self.key, self.place)
    }

    /// Whether two jobs come from one band, YAML job or row.
    pub(super) fn is_beside(&self, other: &Listed) -> bool {
        self.place == other.place && self.id == other.id
    }
}

fn series_of_row(row: master::Row) -> Series {
    let (names, text) = (&*RESULT_NAMES, |field| row.key.fields.text(field).unwrap_or_default());
    Series {
        model: names.model(text("model-prefix")),
        hardware: hardware_name(text("runner")),
        framework: names.frameworks.name(text("framework")),
        precision: names.precisions.name(text("precision")),
        speculation: if row.speculates() { "mtp" } else { "none" }.into(),
        is_disaggregated: Some(row.key.fields.is_on("disagg")),
        offloads: row.fields.text("kv-offloading").is_some_and(|mode| mode != "none"),
        workload: row.workload(),
        ..Series::default()
    }
}

/// What its master entry says, or would say.
pub(super) fn series_of_job(job: &Job) -> Series {
    let (names, stated) = (&*RESULT_NAMES, |name| job.extras.setting(name).map(|node| node.to_text()));
    let engine = job.engine.map(|kind| engine::of(kind).framework(job.is_disaggregated()).unwrap_or(kind.name()));
    let prefix = if job.frontend() == "dynamo" { "dynamo-" } else { "" };
    let framework = stated("framework").or_else(|| Some(format_compact!("{prefix}{}", engine?)));
    let hardware = stated("runner").or_else(|| job.get(key::GPU_TYPE).text().map(Text::from));
    let precision = stated("precision").or_else(|| job.precision().map(|node| node.to_text()));
    let speculation = stated("spec-decoding").unwrap_or_else(|| if job.speculates() { "mtp" } else { "none" }.into());
    Series {
        model: models(job).into_iter().next().unwrap_or_default(),
        hardware: hardware_name(&hardware.unwrap_or_default()),
        framework: names.frameworks.name(&framework.unwrap_or_default()),
        precision: names.precisions.name(&precision.unwrap_or_default()),
        speculation: names.speculation.name(&speculation),
        // A key is disaggregated if any of its bands is.
        is_disaggregated: job.extras.inferencex.is_none().then(|| job.is_disaggregated()),
        offloads: stated("kv-offload-backend").is_some(),
        workload: job.id.workload,
        ..Series::default()
    }
}

/// The most telling name first. A path is often only a cluster's alias.
fn models(job: &Job) -> Vec<Text> {
    let repo = job.model.as_ref().and_then(|model| model.stated.get("repo"));
    let served = job.running_roles().find_map(|role| engine::served_name(&role.flags));
    let names = match job.extras.setting("model-prefix") {
        Some(prefix) => vec![Some(prefix)],
        None => vec![repo, served, job.model_path()],
    };
    names.into_iter().flatten().map(|name| RESULT_NAMES.model(&name.to_text())).collect()
}
