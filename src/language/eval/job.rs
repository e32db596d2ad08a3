//! Puts a point's settings together as one job.

use std::fmt::Write;

use by_address::ByAddress;
use smallvec::SmallVec;

use super::replay::ENTRY_WEIGHT;
use super::role::RoleSettings;
use super::template::{Template, TemplateKey};
use super::{Point, Stage};
use crate::base::diagnostic::Shared;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::{Origin, Worker};
use crate::expr::{Datum, Failed, Item, Setting, Topology};
use crate::language::eval::Arc;
use crate::srt::{self, Common, Deployment, Extras, Job, JobId, Role, Schema, Target, derive};

/// All that a worker is made of, beside a stated `engine-version`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct WorkerKey {
    settings: ByAddress<Arc<RoleSettings>>,
    template: ByAddress<Arc<Template>>,
    topology_span: Span,
    /// The accepted length is pinned in the flags, and not in InferenceX's master.
    is_pinned: bool,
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
    pub(crate) fn job(&mut self, naming: Naming) -> Result<Job, Failed> {
        let Stage::At { workload, conc } = self.stage else { return Err(Failed) };
        // Each is computed before any may end the job, so that one run reports them all.
        let (sized, file, name) = (self.sized_roles(), self.label(Setting::File), self.label(Setting::Name));
        let runner = self.stated(Setting::Inferencex, &["runner"], None);
        let (Ok(sized), Ok(file), Ok(name), Ok(runner)) = (sized, file, name, runner) else {
            self.check_template(workload, naming.target);
            drop(self.extras());
            return Err(Failed);
        };
        let plan = self.table.plan;
        // These names are copied into the job's file, its name and its findings.
        let names = [Some(plan.recipe), plan.band, plan.variant].into_iter().flatten().map(|layer| layer.name.len());
        self.ledger.spend(names.sum(), plan.recipe.span)?;
        let file_span = file.as_ref().map_or(plan.band.unwrap_or(plan.recipe).span, |(_, span)| *span);
        let key = TemplateKey {
            workload,
            is_aggregated: matches!(sized.topology, Topology::Aggregated(_)),
            serves_directly: runner.is_some() && sized.is_one_worker_on_one_node(),
            name_span: name.as_ref().map_or(file_span, |(_, span)| *span),
            points_span: (!naming.points.is_empty()).then_some(naming.points_span),
        };
        let template = self.template(key, naming.target);
        if runner.is_some() {
            // A job has one place in InferenceX's recipes, so a name there that follows `conc` parts the points too.
            for name in ["srt-recipe", "srt-variant", "eval-srt-recipe", "config-file", "eval-config-file"] {
                drop(self.stated(Setting::Inferencex, &[name], None));
            }
        }
        // Only the YAML decides whether each point gets a file, so this comes before the lines of the scripts are read.
        let id = plan.job_id(workload, naming.names_workload, if self.read_conc { conc } else { None });
        let mut extras = self.extras();

        let (template, engine) = (template?, self.engine()?);
        let (release, schema) = (self.stated_release()?.unwrap_or(template.release), template.common.target.schema);
        // Accuracy jobs share this YAML, so InferenceX's launcher pins the length itself.
        let has_master_pin = runner.is_some() && schema == Schema::V1 && engine != EngineKind::Trtllm;
        // One server keeps its pin for its scripts. Only its whole key tells whether srt-slurm starts it instead.
        let pins_in_master = has_master_pin && !key.serves_directly;
        let (mut roles, mut workers) = (Vec::with_capacity(sized.roles.len()), SmallVec::new());
        let has_pin = sized.roles.iter().any(|role| role.settings.acceptance.is_some());
        let needs_unpinned = runner.is_some() && schema == Schema::V2 || has_master_pin && key.serves_directly;
        extras.unpinned_roles = (has_pin && needs_unpinned).then(Vec::new);
        for role in &sized.roles {
            if has_master_pin && role.settings.acceptance.is_some() {
                extras.master_acceptance = role.settings.acceptance.clone();
            }
            let key = WorkerKey {
                settings: ByAddress(role.settings.clone()),
                template: ByAddress(template.clone()),
                topology_span: sized.topology_span,
                is_pinned: !pins_in_master,
            };
            if let Some(unpinned) = &mut extras.unpinned_roles {
                let worker = self.worker(WorkerKey { is_pinned: false, ..key.clone() })?;
                unpinned.push(role.as_written(&worker, schema));
            }
            let worker = self.worker(key)?;
            roles.push(role.as_written(&worker, schema));
            workers.push(worker);
        }
        extras.image = template.image.clone();

        let points = id.conc.map_or_else(|| naming.points.to_vec(), |conc| vec![conc]);
        let file = file.map_or_else(|| default_file(&id), |(file, _)| file);
        let stem = file.strip_suffix(".yml").unwrap_or(&file);
        let name = name.map_or_else(|| stem.rsplit('/').next().unwrap_or(stem).into(), |(name, _)| name);
        let file = if file.ends_with(".yml") { file } else { file + ".yaml" }.as_str().into();
        let mut common = Common::clone(&template.common);
        template.labels.fill(&mut common.fields, name, &points);
        let (deployment, template) = (Deployment { common, release, roles }, Some(template.common.clone()));
        Ok(Job { id, deployment, workers, template, points, file, file_span, extras })
    }

    fn worker(&mut self, key: WorkerKey) -> Result<Shared<Worker>, Failed> {
        // The key holds on to a role's settings and to a template, which nothing else may have kept.
        let weight = |worker: &Shared<Worker>| ENTRY_WEIGHT + worker.bytes();
        self.replayed(&self.table.replays().workers, key.clone(), weight, |point| {
            let (settings, template) = (&key.settings, &key.template);
            let (flags, mut env) = match (template.common.engine, key.is_pinned) {
                (Some(engine), true) => settings.pinned(engine),
                _ => (settings.flags.clone(), settings.env.clone()),
            };
            env.extend(template.role_env.iter().cloned());

            let release = point.stated_release()?.unwrap_or(template.release);
            template.common.make_worker(release, settings.kind, key.topology_span, flags, env).ok_or(Failed)
        })
    }

    /// The flags, variables and fields of a job that failed, so that a fault elsewhere hides no slip among them.
    pub(crate) fn partial_job(&mut self, usual: Target) -> Option<Job> {
        let (engine, target) = (self.engine().ok()?, self.target(usual).ok()?);
        let span = self.table.plan.recipe.span;
        let count = |key: &str, value: i64| Some(Entry::new(key, Node::derived(value, span)));
        let mut roles = Vec::new();
        for (kind, workers) in self.topology().map_or(Topology::Aggregated(1), |(topology, _)| topology).roles() {
            let (flags, env) = self.flags_and_env(kind).unwrap_or_default();
            let (nodes, workers, gpus) = (count("nodes", workers), count("workers", workers), count("gpus", 1));
            roles.push(Role { kind, span, nodes, workers, gpus, flags, env });
        }
        let release = self.release().unwrap_or(Release::Unknown);
        let fields = derive::with_engine(self.section(Setting::Srt, &[]), engine, span);
        let common =
            Common { origin: Origin::Source, span, target, engine: Some(engine), model: None, hardware: None, fields };
        let mut deployment = Deployment { common, release, roles };
        srt::convert(&mut deployment, &mut Vec::new());
        Some(Job::new(deployment, ""))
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

    pub(super) fn extras(&mut self) -> Extras {
        let is_unassigned = |setting| self.table.steps(setting).is_empty();
        if [Setting::Inferencex, Setting::Setup, Setting::Client].into_iter().all(is_unassigned) {
            return Extras { dram: self.known_dram(), ..Extras::default() };
        }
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

/// `<recipe>[-<band>][-<workload>][-c<conc>][-<variant>]`
fn default_file(id: &JobId) -> Text {
    let mut stem = id.recipe.clone();
    if let Some(band) = &id.band {
        stem.extend(["-", band]);
    }
    if let (Some(workload), true) = (id.workload, id.names_workload) {
        let _ = write!(stem, "-{workload}");
    }
    if let Some(conc) = id.conc {
        let _ = write!(stem, "-c{conc}");
    }
    if let Some(variant) = &id.variant {
        stem.extend(["-", variant]);
    }
    stem
}
