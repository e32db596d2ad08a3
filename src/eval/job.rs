//! Puts a point's settings together as one job.

use std::fmt::Write;
use std::path::PathBuf;

use compact_str::format_compact;

use super::replay::Topic;
use super::worker::Worker;
use super::{Point, Stage};
use crate::deployment::{Deployment, EngineKind, Origin, Release, Role, Schema, Target};
use crate::engine;
use crate::expr::{Datum, Facts, Failed, Item, Setting, Topology, Workload};
use crate::resolve::Action;
use crate::source::Span;
use crate::srt;
use crate::srt::derive::{self, Benchmark, Implied};
use crate::value::{Entry, Map, Node, Text, Value};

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
    pub(crate) allowed: Vec<Text>,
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
        let _ = (self.workers(), self.extras(), self.facts(Setting::Model));
    }

    pub(crate) fn job(&mut self, naming: Naming) -> Result<Job, Failed> {
        let Stage::At { workload, conc } = self.stage else { return Err(Failed) };
        // Each is computed before any may end the job, so that one run reports them all.
        let (workers, target, image) = (self.workers(), self.target(naming.target), self.image());
        let (model, hardware, gpus_per_node) = (self.model(), self.facts(Setting::Hardware), self.gpus_per_node());
        let (file, name) = (self.label(Setting::File), self.label(Setting::Name));
        let mut stated = self.shared_section(Topic::Srt, |point| point.section(Setting::Srt, &[]));
        let unset = self.unset_fields();
        let is_custom = workload == Some(Workload::Agentic) || derive::has_custom_benchmark(&stated);
        let client_env = if is_custom { self.client_env() } else { Map::default() };
        let under_inferencex =
            self.stated(Setting::Inferencex, &["runner"], None, usize::MAX).map(|runner| runner.is_some());
        let is_per_point = self.read_conc;
        let mut extras = self.extras();

        let ((engine, engine_span), (topology, topology_span)) = (self.stated_engine()?, self.topology()?);
        let (mut workers, target, image, gpus_per_node) = (workers?, target?, image?.into_node(), gpus_per_node?);
        let ((model, model_span, model_path), (hardware, hardware_span)) = (model?, hardware?);
        let points = conc.filter(|_| is_per_point).map_or_else(|| naming.points.to_vec(), |conc| vec![conc]);
        let (file, file_span) = file?.unwrap_or_else(|| {
            self.default_file(workload.filter(|_| naming.names_workload), conc.filter(|_| is_per_point))
        });
        let stem = file.strip_suffix(".yml").unwrap_or(&file);
        let (name, name_span) = name?.unwrap_or_else(|| (stem.rsplit('/').next().unwrap_or(stem).into(), file_span));

        derive::refuse_overrides(&mut stated, &mut self.ledger.diagnostics);
        let nodes = node_counts(&workers, gpus_per_node.0, derive::spreads_workers(&stated));
        let is_one_server = topology == Topology::Aggregated(1) && nodes == [1];
        // Accuracy jobs share this YAML, so InferenceX's launcher pins the length itself.
        let pins_in_master =
            under_inferencex? && !is_one_server && target.schema == Schema::V1 && engine != EngineKind::Trtllm;
        for worker in &mut workers {
            match worker.acceptance.take() {
                Some(length) if pins_in_master => extras.master_acceptance = Some(length),
                Some(length) => engine::of(engine).pin_acceptance(&length, &mut worker.flags, &mut worker.env),
                None => {}
            }
        }

        extras.image = image.to_text();
        let workload_span =
            self.table.steps(Setting::Workload).last().map_or(topology_span, |step| step.assignment.span);
        let implied = Implied {
            name: Node::derived(name, name_span),
            engine: (engine, engine_span),
            model_path,
            precision: model.stated.get("precision").cloned().unwrap_or_default(),
            container: image,
            gpu_type: Node::derived(hardware.base.clone(), hardware_span),
            gpus_per_node: Node::derived(gpus_per_node.0, gpus_per_node.1),
            benchmark: workload.map(|workload| match workload {
                Workload::Fixed { isl, osl } => (Benchmark::Fixed { isl, osl }, workload_span),
                Workload::Agentic => (Benchmark::Agentic, workload_span),
            }),
            points: (&points, naming.points_span),
            client_env,
            serves_directly: (under_inferencex? && is_one_server).then_some(target.schema),
        };
        let roles =
            workers.into_iter().zip(nodes).map(|(worker, nodes)| role(worker, nodes, topology_span, target.schema));
        let mut deployment = Deployment {
            origin: Origin::Source,
            span: self.table.plan.recipe.span,
            target,
            engine: Some(engine),
            release: self.release()?,
            model: Some(model.into_model(model_span)),
            hardware: Some(hardware.into_hardware(hardware_span)),
            roles: roles.collect(),
            fields: derive::fields(implied, stated, &unset),
        };
        srt::convert(&mut deployment, &mut self.ledger.diagnostics);
        let file = if file.ends_with(".yml") { file } else { file + ".yaml" };
        Ok(Job { file: file.as_str().into(), file_span, points, is_per_point, workload, topology, deployment, extras })
    }

    /// The flags, variables and fields of a job that failed, so that a fault elsewhere hides no slip among them.
    pub(crate) fn remains(&mut self, usual: Target) -> Option<Deployment> {
        let (engine, target) = (self.engine().ok()?, self.target(usual).ok()?);
        let span = self.table.plan.recipe.span;
        let topology = self.topology().map_or(Topology::Aggregated(1), |(topology, _)| topology);
        let roles = topology.roles().map(|(kind, workers)| {
            let (flags, env) = self.flags_and_env(kind).unwrap_or_default();
            let worker = Worker { kind, workers, gpus: (1, span), nodes: None, flags, env, acceptance: None };
            role(worker, workers, span, target.schema)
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

    fn workers(&mut self) -> Result<Vec<Worker>, Failed> {
        let (engine, topology) = (self.engine(), self.topology());
        // Without a topology, the faults in the settings that all roles share can still be found.
        let roles = topology.map_or(Topology::Aggregated(1), |(topology, _)| topology).roles();
        let workers: Vec<_> = roles.map(|(role, workers)| engine.and_then(|_| self.worker(role, workers))).collect();
        topology.and(workers.into_iter().collect())
    }

    /// The model's facts, the place that names it, and srt-slurm's path to it.
    fn model(&mut self) -> Result<(Facts, Span, Node), Failed> {
        let (model, span) = self.facts(Setting::Model)?;
        let from_repo =
            || model.stated.get("repo").map(|repo| Node::derived(format_compact!("hf:{}", repo.to_text()), repo.span));
        let path = model.stated.get("path").cloned().or_else(from_repo);
        let path = path.ok_or_else(|| {
            self.missing("model.repo", "A model needs its Hugging Face `repo`, or the cluster's `path` for it")
        });
        if model.stated.get("precision").is_none() {
            return Err(self.missing("model.precision", "It names the checkpoint's number format, such as `fp8`"));
        }
        Ok((model, span, path?))
    }

    fn default_file(&self, workload: Option<Workload>, conc: Option<i64>) -> (Text, Span) {
        let plan = self.table.plan;
        let mut stem = plan.recipe.name.clone();
        let mut add = |part: std::fmt::Arguments| _ = write!(stem, "-{part}");
        plan.band.into_iter().for_each(|band| add(format_args!("{}", band.name)));
        workload.into_iter().for_each(|workload| add(format_args!("{workload}")));
        conc.into_iter().for_each(|conc| add(format_args!("c{conc}")));
        plan.variant.into_iter().for_each(|variant| add(format_args!("{}", variant.name)));
        (stem, plan.band.unwrap_or(plan.recipe).span)
    }

    /// The paths below `srt` that are unset, so that nothing is implied there.
    fn unset_fields(&mut self) -> Vec<Vec<Text>> {
        let unsets =
            self.table.steps(Setting::Srt).iter().filter(|step| matches!(step.assignment.action, Action::Unset));
        let holding = unsets.filter(|step| self.holds(step, None).unwrap_or(false));
        holding.map(|step| step.assignment.keys.iter().map(|key| key.text.clone()).collect()).collect()
    }

    fn client_env(&mut self) -> Map {
        let found = self.stated(Setting::Client, &["env"], None, usize::MAX);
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
        let inferencex = self.optional(Setting::Inferencex);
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
            allowed: if inferencex.is_some() {
                self.allowed().into_iter().map(Text::from).collect()
            } else {
                Vec::new()
            },
            inferencex,
            ..Extras::default()
        }
    }
}

/// Each role gets the fewest whole nodes that hold its workers, and those of a role that shares them.
fn node_counts(workers: &[Worker], gpus_per_node: i64, spread: bool) -> Vec<i64> {
    let guests = || workers.iter().filter(|worker| matches!(worker.nodes, Some((0, _))));
    let needed = |worker: &Worker| {
        let size = |worker: &Worker| (worker.workers, worker.gpus.0);
        let sizes: Vec<(i64, i64)> = [size(worker)].into_iter().chain(guests().map(size)).collect();
        derive::nodes_needed(&sizes, gpus_per_node, spread)
    };
    workers.iter().map(|worker| worker.nodes.map_or_else(|| needed(worker), |(nodes, _)| nodes)).collect()
}

fn role(worker: Worker, nodes: i64, topology_span: Span, schema: Schema) -> Role {
    let count = |key: &str, value: Value, span| Some(Entry::new(key, Node::derived(value, span)));
    let nodes = if nodes == 0 && schema == Schema::V2 { "colocate".into() } else { Value::Int(nodes) };
    Role {
        kind: worker.kind,
        span: topology_span,
        nodes: count("nodes", nodes, worker.nodes.map_or(topology_span, |(_, span)| span)),
        workers: count("workers", worker.workers.into(), topology_span),
        gpus: count("gpus", worker.gpus.0.into(), worker.gpus.1),
        flags: worker.flags,
        env: worker.env,
    }
}
