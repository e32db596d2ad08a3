//! One job, from source or from YAML: what its recipe says, and the workers that follow from that.

use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;

use smallvec::SmallVec;

use super::deployment::{integer, key};
use super::{Common, Deployment, Role, overrides};
use crate::base::diagnostic::{RuleId, Shared};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::memory::Fit;
use crate::engine::{self, Client, Load, Origin, RoleKind, Setup, Worker};

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) id: JobId,
    pub(crate) deployment: Deployment,
    /// One for each role, or none if recipec has no facts about the engine.
    pub(crate) workers: SmallVec<[Shared<Worker>; 2]>,
    /// What a job from source was filled in from, and shares with its neighbours.
    pub(crate) template: Option<Shared<Common>>,
    /// The concurrencies that it runs, in their order.
    pub(crate) points: Vec<i64>,
    /// The path of the YAML that is built for it, below its source's folder. Empty for a job from YAML.
    pub(crate) file: PathBuf,
    /// The `file` setting, or else the name of the band or the recipe.
    pub(crate) file_span: Span,
    pub(crate) extras: Extras,
}

/// What tells a job from the others of its file.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct JobId {
    /// Empty in YAML, where the file is the recipe.
    pub(crate) recipe: Text,
    pub(crate) band: Option<Text>,
    /// For a job of a master key, which `recipe` then names: the place of its row in the key, from 1.
    pub(crate) row: Option<usize>,
    /// In YAML, the selector of an override or the parameters of a sweep point.
    pub(crate) variant: Option<Text>,
    pub(crate) workload: Option<Workload>,
    /// The recipe lists its workloads, so this one is part of the job's name.
    pub(crate) names_workload: bool,
    /// The job's one concurrency, where each point of its band has a job of its own.
    pub(crate) conc: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Workload {
    Fixed { isl: i64, osl: i64 },
    Agentic,
}

/// What source gives scripts and InferenceX beyond the YAML.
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
    /// The accepted length, where it belongs in a 1.x master if the job is sent through srt-slurm.
    pub(crate) master_acceptance: Option<Node>,
    /// The roles without their `acceptance`, for InferenceX's recipes. `None` if those take the job's own roles.
    pub(crate) unpinned_roles: Option<Vec<Role>>,
}

impl Job {
    /// The job of a deployment that shares nothing with others. `selector` is empty unless its file has several.
    pub(crate) fn new(deployment: Deployment, selector: &str) -> Self {
        let make_worker = |role: &Role| {
            let flags = deployment.engine_flags(role).into_owned();
            deployment.make_worker(deployment.release, role.kind, role.span, flags, role.env.clone())
        };
        let workers = deployment.roles.iter().filter_map(make_worker).collect();
        let length = |node: Option<&Node>| integer(node?);
        let lengths = length(deployment.isl()).zip(length(deployment.osl()));
        let id = JobId {
            variant: (!selector.is_empty()).then(|| selector.into()),
            workload: lengths.map(|(isl, osl)| Workload::Fixed { isl, osl }),
            ..JobId::default()
        };
        let points = deployment.concurrencies().and_then(|(_, values)| values).unwrap_or_default();
        let (file, file_span) = (PathBuf::new(), deployment.span);
        Self { id, deployment, workers, template: None, points, file, file_span, extras: Extras::default() }
    }

    /// Of a job from YAML: `override_a`, `zip_override_b[0]`, or a sweep's `tp=4, conc=8`. Empty for a plain file.
    pub(crate) fn selector(&self) -> &str {
        self.id.variant.as_deref().unwrap_or_default()
    }

    /// The top-level key of the override file that it comes from.
    pub(crate) fn key(&self) -> &str {
        match self.selector().rsplit_once('[') {
            Some((key, _)) if key.starts_with(overrides::ZIP_PREFIX) => key,
            _ => self.selector(),
        }
    }

    pub(crate) fn worker(&self, kind: RoleKind) -> Option<&Worker> {
        self.workers.iter().map(Deref::deref).find(|worker| worker.kind == kind)
    }

    /// The worker of a role that names an engine of its own, if recipec has facts about that engine.
    pub(crate) fn own_worker(&self, role: &Role) -> Option<Shared<Worker>> {
        let stated = self.get_in_role(role.kind, key::ROLE_ENGINE);
        let kind = EngineKind::named(stated.text().or_else(|| stated.get(key::TYPE).text())?);
        let kind = kind.filter(|kind| *kind != EngineKind::Mocker)?;
        let image = self.fields.get_at(&["roles", role.kind.name(), "container"]).filter(|node| !node.is_null());
        let release = match image.or(self.container()) {
            _ if image.is_none() && self.engine == Some(kind) && self.release != Release::Unknown => self.release,
            Some(image) => engine::of(kind).release_of(image.as_str().unwrap_or_default(), image.span),
            None => Release::Unknown,
        };
        let mut alone = self.deployment.clone();
        alone.common.engine = Some(kind);
        alone.make_worker(release, role.kind, role.span, alone.engine_flags(role).into_owned(), role.env.clone())
    }

    /// The roles that have workers, each with what one of those is.
    pub(crate) fn running_workers(&self) -> impl Iterator<Item = (&Role, &Shared<Worker>)> {
        self.roles.iter().zip(&self.workers).filter(|(role, _)| role.worker_count() > 0)
    }

    /// Whether a script starts the engine itself. Otherwise it submits the YAML.
    pub(crate) fn is_one_server(&self) -> bool {
        let ([role], [worker]) = (&self.roles[..], &self.workers[..]) else { return false };
        let is_alone = role.kind == RoleKind::Agg && role.worker_count() == 1 && role.node_count() == Some(1);
        is_alone && worker.engine.command(&Map::default(), self.release).is_some()
    }

    pub(crate) fn speculates(&self) -> bool {
        self.workers.iter().any(|worker| worker.speculation.is_some())
    }

    /// The requests that the decode or aggregated workers run at once, all together, if their cap is stated.
    pub(crate) fn capacity(&self) -> Option<i64> {
        let (role, worker) = self.running_workers().find(|(_, worker)| worker.generates())?;
        Some(worker.capacity()?.saturating_mul(role.worker_count()))
    }

    /// The input and output lengths of its requests, if they are fixed.
    pub(crate) fn lengths(&self) -> Option<(i64, i64)> {
        match self.id.workload? {
            Workload::Fixed { isl, osl } => Some((isl, osl)),
            Workload::Agentic => None,
        }
    }

    /// An estimate of the requests that its decode or aggregated workers have room for, whatever their caps.
    pub(crate) fn requests_that_fit(&self) -> Option<i64> {
        let role = self.running_roles().find(|role| role.kind != RoleKind::Prefill)?;
        Some(Fit::of(self.worker(role.kind)?, self.lengths()).requests?.saturating_mul(role.worker_count()))
    }

    pub(crate) fn client(&self) -> Client<'_> {
        let peak = self.concurrencies().and_then(|(node, values)| {
            let (at, peak) = values?.into_iter().enumerate().max_by_key(|(_, value)| *value)?;
            Some((node.as_list().and_then(|items| items.get(at)).map_or(node.span, |item| item.span), peak))
        });
        let (name, isl, template) = (self.benchmark_type(), self.isl(), self.get(key::USE_CHAT_TEMPLATE));
        Client {
            name,
            scores_answers: self.is_accuracy_benchmark(),
            sends_stated_lengths: matches!(name, "sa-bench" | "sglang-bench") || self.origin == Origin::Completed,
            replays_sessions: self.origin == Origin::Completed && isl.is_none(),
            isl,
            osl: self.osl(),
            range_ratio: self.get(key::RANDOM_RANGE_RATIO).number().unwrap_or(0.8),
            no_chat_template: (template.boolean() == Some(false)).then_some(template.span),
            peak,
        }
    }

    pub(crate) fn load<'a>(&self, role: &'a Role, client: &'a Client<'a>) -> Load<'a> {
        Load {
            workers: role.worker_count(),
            gpus: self.gpus_per_worker(role),
            gpus_per_node: self.gpus_per_node(),
            stated_workers: role.workers.as_ref(),
            stated_gpus: role.gpus.as_ref(),
            stated_nodes: role.nodes.as_ref(),
            client,
        }
    }
}

impl Deref for Job {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Common {
    /// What a role's flags and variables start in this job. `None` if recipec has no facts about the engine.
    pub(crate) fn make_worker(
        &self,
        release: Release,
        kind: RoleKind,
        span: Span,
        flags: Map,
        env: Map,
    ) -> Option<Shared<Worker>> {
        let names = [self.model_path(), self.precision()].into_iter().flatten();
        let setup = Setup {
            release,
            origin: self.origin,
            runs_dynamo: self.frontend() == "dynamo" && !self.has_sidecar(kind),
            connector: self.connector_of(kind),
            model: self.model.clone(),
            hardware: self.hardware.clone(),
            checkpoint_names: names.filter_map(|node| Some(node.as_str()?.into())).collect(),
            precision: self.precision().cloned(),
            shared_env: self.shared_env().cloned().unwrap_or_default(),
        };
        Some(Shared::new(Worker::new(engine::of(self.engine?), kind, span, flags, env, setup)))
    }

    /// Under Dynamo, srtctl gives even an aggregated vLLM worker a connector.
    fn connector_of(&self, kind: RoleKind) -> Option<Node> {
        if self.engine != Some(EngineKind::Vllm) || kind == RoleKind::Agg && self.frontend() != "dynamo" {
            return None;
        }
        let stated = self.fields.get_at(&self.get(key::CONNECTOR).path()).cloned();
        Some(stated.unwrap_or_else(|| Node::derived("nixl", Span::default())))
    }
}

impl JobId {
    /// As findings name a job of source: `bs64 (band low, variant mtp, conc 8)`.
    pub(crate) fn label(&self) -> String {
        self.label_with(&[])
    }

    /// The same with further details, such as a role.
    pub(crate) fn label_with(&self, more: &[String]) -> String {
        let mut details = Vec::new();
        details.extend(self.band.as_ref().map(|band| format!("band {band}")));
        details.extend(self.row.map(|row| format!("row {row}")));
        details.extend(self.variant.as_ref().map(|variant| format!("variant {variant}")));
        if self.names_workload {
            details.extend(self.workload.map(|workload| workload.to_string()));
        }
        details.extend(self.conc.map(|conc| format!("conc {conc}")));
        details.extend_from_slice(more);
        if details.is_empty() { self.recipe.to_string() } else { format!("{} ({})", self.recipe, details.join(", ")) }
    }
}

impl Extras {
    /// False for a job that is written to InferenceX's recipes, and that nothing runs.
    pub(crate) fn has_row(&self) -> bool {
        self.setting("has-row").is_none_or(|stated| stated.as_bool() != Some(false))
    }

    /// A key of the `inferencex` block.
    pub(crate) fn setting(&self, name: &str) -> Option<&Node> {
        self.inferencex.as_ref()?.as_map()?.get(name).filter(|node| !node.is_null())
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Fixed { isl, osl } if isl % 1024 == 0 && osl % 1024 == 0 => {
                write!(f, "{}k{}k", isl / 1024, osl / 1024)
            }
            Self::Fixed { isl, osl } => write!(f, "{isl}_{osl}"),
            Self::Agentic => f.write_str("agentic"),
        }
    }
}
