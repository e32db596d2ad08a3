//! Puts a point's settings together as one job.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::pattern::{Outline, Pattern};
use super::worker::Worker;
use super::{Point, Stage};
use crate::base::diagnostic::RuleId;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::{self, Origin};
use crate::expr::{Datum, Failed, Item, Setting, Topology, Workload};
use crate::srt::{self, Deployment, Schema, Target, derive};

/// One YAML file's worth of work.
#[derive(Clone)]
pub(crate) struct Job {
    /// The YAML's path below the source's folder, with its ending.
    pub(crate) file: PathBuf,
    /// The `file` setting, or else the name of the band or the recipe.
    pub(crate) file_span: Span,
    /// The concurrencies that it runs, in their order.
    pub(crate) points: Vec<i64>,
    /// Computing the file read `conc`, so each point has a file of its own.
    pub(crate) is_per_point: bool,
    pub(crate) workload: Option<Workload>,
    pub(crate) topology: Topology,
    pub(crate) deployment: Deployment,
    pub(crate) extras: Extras,
    pub(crate) pattern: Arc<Pattern>,
}

/// What scripts and InferenceX need beyond the YAML.
#[derive(Clone, Default)]
pub(crate) struct Extras {
    /// The `image` setting, even where `srt` gives the YAML another container.
    pub(crate) image: Text,
    pub(crate) setup: Vec<Text>,
    pub(crate) client_flags: Map,
    pub(crate) client_env: Map,
    pub(crate) client_setup: Vec<Text>,
    pub(crate) inferencex: Option<Node>,
    /// The rules that are silenced, for the findings of the InferenceX output.
    pub(crate) allowed: Vec<RuleId>,
    /// The host GB for KV offload, where the recipe gives what is needed to compute it.
    pub(crate) dram: Option<i64>,
    /// The accepted length, where it belongs in the master and not in the YAML.
    pub(crate) master_acceptance: Option<Node>,
}

/// What a point cannot know about its job.
#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    /// For a recipe that has no `srt-version`.
    pub(crate) target: Target,
    /// The band's points that are not skipped, and the place of `conc`.
    pub(crate) points: &'a [i64],
    pub(crate) points_span: Span,
    /// `workload` is a list, so its spelling is part of the file's name.
    pub(crate) names_workload: bool,
}

impl Point<'_> {
    /// Computes what a script uses, so that the tests in the ledger are those that split a band into segments.
    pub(crate) fn trace_script(&mut self) {
        let topology = self.topology().map(|(topology, _)| topology);
        let _ = (self.workers(topology), self.extras(), self.facts(Setting::Model));
    }

    pub(crate) fn job(&mut self, naming: Naming) -> Result<Job, Failed> {
        let Stage::At { workload, conc } = self.stage else { return Err(Failed) };
        // Each is computed before any may end the job, so that one run reports them all.
        let (staff, file, name) = (self.staff(), self.label(Setting::File), self.label(Setting::Name));
        let runner = self.stated(Setting::Inferencex, &["runner"], None, usize::MAX);
        let (Ok(mut staff), Ok(file), Ok(name), Ok(runner)) = (staff, file, name, runner) else {
            self.check_pattern(workload, naming.target);
            drop(self.extras());
            return Err(Failed);
        };
        let plan = self.table.plan;
        // They are copied into the job's file, its name and its findings.
        let names = [Some(plan.recipe), plan.band, plan.variant].into_iter().flatten().map(|layer| layer.name.len());
        self.ledger.spend(names.sum(), plan.recipe.span)?;
        let file_span = file.as_ref().map_or(plan.band.unwrap_or(plan.recipe).span, |(_, span)| *span);
        let outline = Outline {
            workload,
            is_aggregated: matches!(staff.topology, Topology::Aggregated(_)),
            serves_directly: runner.is_some() && staff.is_one_server(),
            name_span: name.as_ref().map_or(file_span, |(_, span)| *span),
            points_span: (!naming.points.is_empty()).then_some(naming.points_span),
        };
        let pattern = self.pattern(outline, naming.target);
        let is_per_point = self.read_conc;
        let mut extras = self.extras();
        let (pattern, engine, release) = (pattern?, self.engine()?, self.stated_release()?);
        let schema = pattern.target().schema;

        // Accuracy jobs share this YAML, so InferenceX's launcher pins the length itself.
        let pins_in_master =
            runner.is_some() && !staff.is_one_server() && schema == Schema::V1 && engine != EngineKind::Trtllm;
        for worker in &mut staff.workers {
            match worker.acceptance.take() {
                Some(length) if pins_in_master => extras.master_acceptance = Some(length),
                Some(length) => engine::of(engine).pin_acceptance(&length, &mut worker.flags, &mut worker.env),
                None => {}
            }
        }
        extras.image = pattern.image.clone();

        let own_point = conc.filter(|_| is_per_point);
        let points = own_point.map_or_else(|| naming.points.to_vec(), |conc| vec![conc]);
        let default_file = || self.default_file(workload.filter(|_| naming.names_workload), own_point);
        let file = file.map_or_else(default_file, |(file, _)| file);
        let stem = file.strip_suffix(".yml").unwrap_or(&file);
        let name = name.map_or_else(|| stem.rsplit('/').next().unwrap_or(stem).into(), |(name, _)| name);
        let file = if file.ends_with(".yml") { file } else { file + ".yaml" }.as_str().into();
        let topology = staff.topology;
        let deployment = pattern.fill(name, &points, release, staff.into_roles(schema));
        Ok(Job { file, file_span, points, is_per_point, workload, topology, deployment, extras, pattern })
    }

    /// The flags, variables and fields of a job that failed, so that a fault elsewhere hides no slip among them.
    pub(crate) fn remains(&mut self, usual: Target) -> Option<Deployment> {
        let (engine, target) = (self.engine().ok()?, self.target(usual).ok()?);
        let span = self.table.plan.recipe.span;
        let topology = self.topology().map_or(Topology::Aggregated(1), |(topology, _)| topology);
        let roles = topology.roles().map(|(kind, workers)| {
            let (flags, env) = self.flags_and_env(kind).unwrap_or_default();
            let worker = Worker { kind, workers, gpus: (1, span), nodes: None, flags, env, acceptance: None };
            worker.into_role(workers, span, target.schema)
        });
        let mut deployment = Deployment {
            roles: roles.collect(),
            origin: Origin::Source,
            span,
            target,
            engine: Some(engine),
            release: self.release().unwrap_or(Release::Unknown),
            model: None,
            hardware: None,
            fields: derive::with_engine(self.section(Setting::Srt, &[]), engine, span),
        };
        srt::convert(&mut deployment, &mut Vec::new());
        Some(deployment)
    }

    fn default_file(&self, workload: Option<Workload>, conc: Option<i64>) -> Text {
        let plan = self.table.plan;
        let mut stem = plan.recipe.name.clone();
        let mut add = |part: std::fmt::Arguments| _ = write!(stem, "-{part}");
        plan.band.into_iter().for_each(|band| add(format_args!("{}", band.name)));
        workload.into_iter().for_each(|workload| add(format_args!("{workload}")));
        conc.into_iter().for_each(|conc| add(format_args!("c{conc}")));
        plan.variant.into_iter().for_each(|variant| add(format_args!("{}", variant.name)));
        stem
    }

    pub(super) fn client_env(&mut self) -> Map {
        let found = self.kept(Setting::Client, &["env"]);
        self.partial |= found.is_err();
        let Ok(Some(Item { datum: Datum::Map(record), .. })) = found else { return Map::default() };
        let entry = |key: &Text, key_span| Entry { key: key.clone(), key_span, node: Node::default() };
        record
            .content
            .iter()
            .filter_map(|(key, field)| self.variable(entry(key, field.key_span), field.item.clone()).ok())
            .collect()
    }

    fn extras(&mut self) -> Extras {
        let inferencex = self.kept(Setting::Inferencex, &[]);
        self.partial |= inferencex.is_err();
        let inferencex = inferencex
            .ok()
            .flatten()
            .inspect(|item| crate::expr::pin(&item.datum, &mut self.ledger))
            .map(Item::into_node);
        self.partial |= inferencex.is_some() && self.dram().is_err();
        Extras {
            setup: self.shell_lines(Setting::Setup, &[]),
            client_flags: self.section(Setting::Client, &["flags"]),
            client_env: self.client_env(),
            client_setup: self.shell_lines(Setting::Client, &["setup"]),
            dram: self.known_dram(),
            allowed: if inferencex.is_some() { self.allowed() } else { Vec::new() },
            inferencex,
            ..Extras::default()
        }
    }
}
