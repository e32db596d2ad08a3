//! The output folder of one srt-slurm job: what was submitted, and the recipe that was saved.

use std::path::{Path, PathBuf};

use compact_str::format_compact;
use serde_json::Value;

use super::{Fault, ResultFiles};
use crate::base::source::{FileId, Sources, is_yaml, normalize};
use crate::base::value::Text;
use crate::catalog::RESULT_NAMES;
use crate::engine::RoleKind;
use crate::inspect::workers_of;
use crate::results::capacity::Capacity;
use crate::results::layout::{Layout, Pool};
use crate::results::listed;
use crate::results::measurement::Place;
use crate::results::series::{Series, hardware_name};
use crate::srt::{self, Job, ReadOptions, Workload};
use crate::yaml::{self, Document};

#[derive(Default)]
pub(in crate::results) struct JobFolder {
    pub(in crate::results) name: Text,
    pub(in crate::results) capacity: Capacity,
    pub(in crate::results) recipe: Option<SavedRecipe>,
    pub(super) series: Series,
    pub(super) layout: Option<Layout>,
    pub(super) image: Option<Text>,
    pub(super) submitted: Option<Text>,
}

pub(in crate::results) struct SavedRecipe {
    pub(in crate::results) job: Job,
    document: Document,
}

impl SavedRecipe {
    /// The job as a project would read it, whose cluster file may stand for some of its values.
    pub(in crate::results) fn under(&self, options: ReadOptions) -> Option<Job> {
        let recipe = srt::read(&self.document, options, &mut Vec::new())?;
        recipe.jobs().iter().find(|job| job.selector() == self.job.selector()).cloned()
    }
}

/// Whether a file is `JOB_ID.json`.
pub(super) fn is_submission(path: &Path) -> bool {
    let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
    id.is_some_and(|id| {
        id.starts_with(|c: char| c.is_ascii_digit()) && id.chars().all(|c| c.is_ascii_digit() || c == '_')
    })
}

impl JobFolder {
    /// The job that a folder of results lies in. Its files are there, in the folder above, or above `logs`.
    pub(super) fn around(folder: &Path, files: &dyn ResultFiles, faults: &mut Vec<Fault>) -> Option<Self> {
        let folders = std::iter::successors(Some(folder.to_owned()), |folder| Some(normalize(&folder.join(".."))));
        let mut listings = folders.take(3).map(|folder| files.files_in(&folder));
        let paths = listings.find(|paths| submission(paths).or(saved_recipe(paths)).is_some())?;
        Self::read(submission(&paths), saved_recipe(&paths), files, faults)
    }

    fn read(
        submission: Option<&Path>,
        recipe: Option<&Path>,
        files: &dyn ResultFiles,
        faults: &mut Vec<Fault>,
    ) -> Option<Self> {
        let submitted = submission.and_then(|path| Self::submitted(path, files).map_err(|it| faults.push(it)).ok()?);
        let name = submitted.as_ref().map_or("", |job| &job.name);
        let saved = recipe.and_then(|path| Self::saved(path, name, files).map_err(|it| faults.push(it)).ok()?);
        match (saved, submitted) {
            (Some(mut saved), Some(submitted)) => {
                // srtctl counted these with the defaults of its cluster, which the recipe may leave out.
                if let Some(layout) = submitted.layout
                    && saved.layout.as_ref().is_none_or(|own| own.gpus != layout.gpus)
                {
                    saved.layout = Some(layout);
                }
                if saved.series.hardware.is_empty() {
                    saved.series.hardware = submitted.series.hardware;
                }
                Some(Self { submitted: submitted.submitted, ..saved })
            }
            (saved, submitted) => saved.or(submitted),
        }
    }

    /// `None` for YAML that is no recipe, or that has several jobs and none with this name.
    fn saved(path: &Path, name: &str, files: &dyn ResultFiles) -> Result<Option<Self>, Fault> {
        let (sources, id) = text(path, files)?;
        let document = yaml::read(sources.file(id))
            .map_err(|fault| Fault::new(Place::of(sources.file(id), fault.span.start), fault.message.clone()))?;
        let Some(recipe) = srt::read(&document, ReadOptions::default(), &mut Vec::new()) else { return Ok(None) };
        let job = match recipe.jobs() {
            [only] => Some(only),
            jobs => jobs.iter().find(|job| job.name().is_some_and(|own| own.to_text() == name)),
        };
        Ok(job.map(|job| Self {
            name: job.name().map(|name| name.to_text()).unwrap_or_default(),
            capacity: Capacity::of(job, &sources),
            series: Series { is_disaggregated: None, ..listed::series_of_job(job) },
            layout: Some(Layout::of_workers(&workers_of(job))).filter(|layout| layout.gpus > 0),
            image: job.container().map(|image| image.to_text()),
            submitted: None,
            recipe: Some(SavedRecipe { job: job.clone(), document }),
        }))
    }

    /// `None` for JSON that describes no job.
    fn submitted(path: &Path, files: &dyn ResultFiles) -> Result<Option<Self>, Fault> {
        let (sources, id) = text(path, files)?;
        // The file is among the results too, whose reader names its damage.
        let Ok(root) = serde_json::from_str::<Value>(&sources.file(id).text) else { return Ok(None) };
        // The oldest form keeps the resources, and most else, under one key.
        let Some(resources) = root.get("resources").or(root.get("run_metadata")) else { return Ok(None) };
        let text = |value: &Value, old: &str| value.as_str().or(resources[old].as_str()).map(Text::from);
        let benchmark = root.get("benchmark").unwrap_or(&root["profiler_metadata"]);
        let lengths = count(&benchmark["isl"]).zip(count(&benchmark["osl"]));

        let names = &*RESULT_NAMES;
        let engine = root["backend_type"].as_str().unwrap_or_default();
        let has_dynamo = root["frontend_type"] == "dynamo" && !engine.is_empty();
        let series = Series {
            model: text(&root["model"]["path"], "model_dir").map(|path| names.model(&path)).unwrap_or_default(),
            hardware: hardware_name(resources["gpu_type"].as_str().unwrap_or_default()),
            framework: names.frameworks.name(&format_compact!("{}{engine}", if has_dynamo { "dynamo-" } else { "" })),
            precision: names.precisions.name(root["model"]["precision"].as_str().unwrap_or_default()),
            workload: lengths.map(|(isl, osl)| Workload::Fixed { isl, osl }),
            ..Series::default()
        };
        let pools: Vec<Pool> = RoleKind::ALL.into_iter().filter_map(|kind| pool(kind, resources)).collect();
        Ok(Some(Self {
            name: text(&root["job_name"], "job_name").unwrap_or_default(),
            series,
            layout: (!pools.is_empty()).then(|| Layout::of_pools(pools)),
            image: text(&root["model"]["container"], "container"),
            submitted: root["generated_at"].as_str().and_then(day_of),
            ..Self::default()
        }))
    }
}

/// A folder with several is no one job's.
fn submission(paths: &[PathBuf]) -> Option<&Path> {
    let mut all = paths.iter().filter(|path| is_submission(path));
    all.next().filter(|_| all.next().is_none()).map(PathBuf::as_path)
}

/// The variant that ran, if the job came from an override file, and else the file as it was submitted.
fn saved_recipe(paths: &[PathBuf]) -> Option<&Path> {
    let named = |test: &dyn Fn(&str) -> bool| {
        paths.iter().find(|path| is_yaml(path) && path.file_stem().is_some_and(|stem| test(&stem.to_string_lossy())))
    };
    let variant = named(&|stem| stem.starts_with("config_"));
    variant
        .or_else(|| named(&|stem| stem == "config"))
        .or_else(|| named(&|stem| stem == "recipe.lock"))
        .map(AsRef::as_ref)
}

fn text(path: &Path, files: &dyn ResultFiles) -> Result<(Sources, FileId), Fault> {
    let mut sources = Sources::default();
    let bytes = files.read(path).map_err(|error| Fault::unreadable(path, &error))?;
    let id = sources.add(path, bytes).map_err(|fault| Fault::of_file(path, fault.message.clone()))?;
    Ok((sources, id))
}

fn pool(kind: RoleKind, resources: &Value) -> Option<Pool> {
    let field = |name: String| count(&resources[name]);
    let role = kind.name();
    let workers = field(format!("{role}_workers"))?;
    let of_nodes = || Some(field(format!("{role}_nodes"))? * field("gpus_per_node".into())?);
    let gpus = field(format!("gpus_per_{role}")).map(|each| each * workers).or_else(of_nodes)?;
    Some(Pool { workers: Some(workers), ..Pool::of_gpus(kind, gpus) })
}

/// A positive number, which old files write as text.
fn count(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).filter(|count| (1..=i64::from(i32::MAX)).contains(count))
}

fn day_of(time: &str) -> Option<Text> {
    time.get(..10).filter(|day| day.chars().all(|c| c.is_ascii_digit() || c == '-')).map(Text::from)
}
