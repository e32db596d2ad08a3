//! The rows of the matrix: each band at each workload, each job of a YAML file, and the rows of master keys.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::keys::{self, KeyRow};
use super::shape::Shape;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Sources, Span, normalize};
use crate::base::value::{Node, Text};
use crate::emit::inferencex::{KeyChoice, KeyNames};
use crate::inferencex::fragment;
use crate::language::matrix::{Band, BandPoints, Family, Launch, Options, Skipped};
use crate::project::{Project, YamlFile};
use crate::srt::deployment::integer;
use crate::srt::{Deployment, FileKind, Job, JobId, Workload};

pub(crate) struct Inventory<'p> {
    pub(super) project: &'p Project,
    pub(crate) sources: &'p Sources,
    pub(super) options: Options<'p>,
    pub(super) rows: Vec<Row<'p>>,
    /// Warnings are left to `check`.
    pub(crate) errors: Vec<Diagnostic>,
    /// YAML files with a fault that may hide jobs.
    pub(super) broken_yaml: HashSet<PathBuf>,
}

pub(crate) struct Row<'p> {
    pub(super) kind: Kind<'p>,
    /// Its file as the user would spell it, and relative to the project.
    pub(super) path: PathBuf,
    pub(super) relative: &'p Path,
    /// The name of the band or the recipe, or the start of the YAML job.
    pub(super) span: Span,
    /// In YAML, the file's name.
    pub(super) recipe: Text,
    /// The master keys that its jobs belong to. Only a band of source can have several.
    pub(super) keys: Vec<Text>,
    pub(super) band: Option<Text>,
    /// In YAML, the selector of an override or the parameters of a sweep point.
    pub(super) variant: Option<Text>,
    pub(super) workload: Option<Workload>,
    /// The recipe has other workloads, so this one is part of the row's name.
    pub(super) names_workload: bool,
    /// The listed concurrencies that are not skipped.
    pub(super) points: Vec<i64>,
    pub(super) skipped: Vec<Skipped>,
    /// One for all points, or one for each. None if every point is skipped or fails.
    pub(super) jobs: Vec<Shape>,
    /// The ranges of `CONC` that the launch script starts.
    pub(super) launched: Vec<(i64, i64)>,
    /// Other rows give the same jobs: those of a key for its recipe's, and those of source for the key that it builds.
    pub(super) is_stood_for: bool,
}

pub(super) enum Kind<'p> {
    Source(BandPoints<'p>),
    Yaml {
        variant: &'p Job,
        /// The `base` that an override changes.
        base: Option<&'p Deployment>,
        /// It is a `base` that runs only when it is selected.
        is_hidden: bool,
    },
    Key(Box<KeyRow<'p>>),
}

impl<'p> Inventory<'p> {
    pub(crate) fn new(project: &'p Project) -> Self {
        let sources = &project.sources;

        let (report, families) = project.check_with(&|family| source_rows(family, sources));
        let (mut rows, mut names) = (Vec::new(), KeyNames::default());
        for (mut row, choices) in families.into_iter().flatten() {
            row.keys = choices.into_iter().map(|choice| names.of(choice).0).collect();
            rows.push(row);
        }
        mark_workloads(&mut rows);
        rows.extend(keys::rows(project));
        rows.extend(project.yaml.iter().flat_map(|file| yaml_rows(file, sources)));
        mark_repeats(&mut rows);
        let broken = project.yaml.iter().filter(|file| file.is_broken());
        let broken_yaml = broken.map(|file| normalize(&file.input.path)).collect();
        let (options, errors) = (project.options(), report.errors().cloned().collect());
        Self { project, sources, options, rows, errors, broken_yaml }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// All the rows of a row's recipe or YAML file, which stand together.
    pub(super) fn rows_of_recipe(&self, row: &Row<'p>) -> &[Row<'p>] {
        let Some(at) = self.rows.element_offset(row) else { return &[] };
        let before = self.rows[..at].iter().rev().take_while(|other| other.is_same_recipe(row)).count();
        let after = self.rows[at..].iter().take_while(|other| other.is_same_recipe(row)).count();
        &self.rows[at - before..at + after]
    }

    /// The errors that leave jobs or values missing.
    pub(crate) fn losses(&self) -> impl Iterator<Item = &Diagnostic> {
        self.errors.iter().filter(|fault| {
            let path = &self.sources.file(fault.span.file).path;
            match self.project.source_files.binary_search(&fault.span.file) {
                Ok(_) => loses_values(fault),
                Err(_) => self.broken_yaml.contains(&normalize(path)) || self.hides_keys(fault),
            }
        })
    }

    /// Whether a fault keeps a master from being read.
    pub(crate) fn hides_keys(&self, fault: &Diagnostic) -> bool {
        let mut unread = self.project.trees.iter().filter(|tree| !tree.knows_all_keys());
        unread.any(|tree| tree.faults.iter().any(|own| own.span == fault.span))
    }
}

/// Whether a fault in source may have cost a job or a value, unlike a finding about a job that is all there.
pub(super) fn loses_values(fault: &Diagnostic) -> bool {
    fault.is_error()
        && match fault.rule {
            RuleId::MissingSetting | RuleId::UnsupportedSetting => true,
            RuleId::OutputPath => false,
            rule => !rule.can_be_silenced(),
        }
}

/// A row keeps only the shape of each job, since the jobs of a large run would fill the memory.
fn source_rows<'p>(family: &Family<'p>, sources: &Sources) -> Vec<(Row<'p>, Vec<KeyChoice>)> {
    let shape = |job: &Arc<Job>| Shape::of(job, family.folder().join(&job.file), job.points.clone());
    let row = |band: &Band<'p>| {
        let runs = band.segments.iter().filter(|segment| !matches!(segment.launch, Launch::Refuse(_)));
        let mut blocks: Vec<&Node> = band.jobs.iter().filter_map(|job| job.extras.inferencex.as_ref()).collect();
        blocks.retain(|block| block.as_map().is_some());
        blocks.dedup_by(|a, b| a.value == b.value);
        let row = Row {
            kind: Kind::Source(band.listed.clone()),
            path: normalize(&sources.file(family.recipe.span.file).path),
            relative: family.source,
            span: band.plan.band.unwrap_or(family.recipe).span,
            recipe: family.recipe.name.clone(),
            keys: Vec::new(),
            is_stood_for: false,
            band: band.name().map(Text::from),
            variant: family.variant.map(|variant| variant.name.clone()),
            workload: band.workload,
            names_workload: false,
            points: band.points.clone(),
            skipped: band.skipped.clone(),
            jobs: band.jobs.iter().map(shape).collect(),
            launched: runs.filter_map(|segment| segment.range).collect(),
        };
        (row, blocks.into_iter().map(|block| KeyChoice::of(family, block)).collect())
    };
    family.bands.iter().map(row).collect()
}

fn mark_workloads(rows: &mut [Row]) {
    for rows in rows.chunk_by_mut(|a, b| a.is_same_recipe(b)) {
        let differ = rows.iter().any(|row| row.workload != rows[0].workload);
        rows.iter_mut().for_each(|row| row.names_workload = differ);
    }
}

fn mark_repeats(rows: &mut [Row]) {
    let in_source: HashSet<Text> = rows.iter().filter(|row| row.is_source()).flat_map(|row| row.keys.clone()).collect();
    let of_keys = rows.iter().filter(|row| row.of_key().is_some_and(|own| own.is_input));
    let run: HashSet<_> = of_keys.map(|row| (row.path.clone(), row.variant.clone())).collect();
    for row in rows {
        row.is_stood_for = match &row.kind {
            Kind::Source(_) => false,
            Kind::Yaml { .. } => !run.is_empty() && run.contains(&(row.path.clone(), row.variant.clone())),
            Kind::Key(own) => own.is_generated && in_source.contains(own.row.key.name),
        };
    }
}

fn yaml_rows<'p>(file: &'p YamlFile, sources: &Sources) -> Vec<Row<'p>> {
    let Some(recipe) = &file.recipe else { return Vec::new() };
    let path = normalize(&sources.file(file.id).path);
    let row = |job: &'p Job, is_base: bool| {
        // An InferenceX fragment tells its client the one concurrency that it is for.
        let of_client = || Some(vec![integer(fragment::client_variable(job, "CONC")?)?]);
        let points = job.concurrencies().and_then(|(_, values)| values).or_else(of_client).unwrap_or_default();

        let base = recipe.base.as_ref().filter(|_| !is_base).map(|base| &base.deployment);
        Row {
            kind: Kind::Yaml { variant: job, base, is_hidden: is_base && !recipe.variants.is_empty() },
            path: path.clone(),
            relative: &file.input.relative,
            span: job.span,
            recipe: path.file_name().unwrap_or_default().to_string_lossy().into(),
            keys: Vec::new(),
            is_stood_for: false,
            band: None,
            variant: (recipe.kind != FileKind::Plain).then(|| job.selector().into()),
            workload: job.id.workload,
            names_workload: false,
            jobs: vec![Shape::of(job, file.input.relative.clone(), points.clone())],
            points,
            skipped: Vec::new(),
            launched: Vec::new(),
        }
    };
    recipe.variants.iter().map(|it| row(it, false)).chain(recipe.base.iter().map(|it| row(it, true))).collect()
}

impl<'p> Row<'p> {
    pub(super) fn of_key(&self) -> Option<&KeyRow<'p>> {
        if let Kind::Key(own) = &self.kind { Some(own) } else { None }
    }

    /// The job as its YAML file has it.
    pub(super) fn yaml_variant(&self) -> Option<&'p Job> {
        match &self.kind {
            Kind::Source(_) => None,
            Kind::Yaml { variant, .. } => Some(variant),
            Kind::Key(own) => own.jobs.first().map(|job| job.variant),
        }
    }

    /// Why a row of a key has no job that recipec can read.
    pub(super) fn lack(&self) -> Option<&keys::Lack> {
        self.of_key()?.lack.as_ref()
    }

    /// The one point of a row whose label names it.
    pub(super) fn named_point(&self) -> Option<i64> {
        match (self.of_key(), self.points.as_slice()) {
            (Some(own), [only]) if own.is_part => Some(*only),
            _ => None,
        }
    }

    pub(super) fn is_source(&self) -> bool {
        matches!(self.kind, Kind::Source(_))
    }

    pub(super) fn is_hidden(&self) -> bool {
        matches!(self.kind, Kind::Yaml { is_hidden: true, .. })
    }

    /// A master key counts as a recipe, whichever files it runs.
    pub(super) fn is_same_recipe(&self, other: &Row) -> bool {
        match (self.of_key(), other.of_key()) {
            (None, None) => self.recipe == other.recipe && self.path == other.path,
            (own, other) => own.map(|it| it.row.key.fields.span) == other.map(|it| it.row.key.fields.span),
        }
    }

    /// The skipped points as well.
    pub(super) fn listed(&self) -> impl Iterator<Item = i64> + Clone {
        self.points.iter().copied().chain(self.skipped.iter().filter_map(|point| point.conc))
    }

    /// The lowest and the highest listed point.
    pub(super) fn range(&self) -> Option<(i64, i64)> {
        self.listed().min().zip(self.listed().max())
    }

    /// As diagnostics name a job: `bs64 (band low, variant mtp)`, or `job.yaml:override_a`.
    pub(super) fn label(&self, details: &[String]) -> String {
        let id = match (&self.kind, &self.variant) {
            (Kind::Source(band), _) => JobId { names_workload: self.names_workload, ..band.id(None) },
            (Kind::Key(own), _) => JobId {
                recipe: own.row.key.name.into(),
                row: Some(own.number),
                variant: if own.is_eval { Some(self.variant.clone().unwrap_or(self.recipe.clone())) } else { None },
                conc: self.named_point(),
                ..JobId::default()
            },
            (_, Some(selector)) => {
                JobId { recipe: format!("{}:{selector}", self.path.display()).into(), ..JobId::default() }
            }
            (_, None) => JobId { recipe: self.path.display().to_string().into(), ..JobId::default() },
        };
        id.label_with(details)
    }

    /// What names the row in every JSON output.
    pub(super) fn to_json(&self, sources: &Sources) -> serde_json::Value {
        serde_json::json!({
            "file": self.path.display().to_string(),
            "line": sources.file(self.span.file).line(self.span.start as usize),
            "recipe": self.recipe,
            "key": self.keys.first(),
            "row": self.of_key().map(|own| own.number),
            "band": self.band,
            "variant": self.variant,
            "workload": self.workload.map(|workload| workload.to_string()),
        })
    }
}
