//! What a name reads in one role of one job.

use std::path::Path;
use std::sync::Arc;

use super::evaluate::{Gap, Outcome};
use super::finding::{Rank, Seen};
use super::names::{Name, OfJob, OfWorker};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::base::version::Version;
use crate::catalog::{Release, Window};
use crate::engine::{self, Connectors, Knob, Origin, Parallel, RoleKind, Worker};
use crate::expr::{Datum, Facts, Ledger, Topology};
use crate::srt::{self, Job, Workload, placeholder};

/// What a rule is run on.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    /// `None` for a demand on one worker or two, whose result is kept for every job that has those.
    pub(super) job: Option<&'a Job>,
    pub(super) role: RoleKind,
    /// `None` if recipec has no facts about the role's engine.
    pub(super) worker: Option<&'a Worker>,
    /// For a demand on a pair of workers, the other one.
    partner: Option<&'a Worker>,
    /// The YAML that holds the job, for a project's own rule.
    pub(super) path: Option<&'a Path>,
    pub(super) conc: Option<i64>,
    /// The release that the worker is taken for, and the catalogued ones like it.
    pub(super) release: Option<Version>,
    pub(super) window: Window,
}

pub(super) struct Reading {
    pub(super) value: Outcome,
    /// What `has` gives. A flag that has only its default is not stated.
    pub(super) is_stated: Option<bool>,
}

const UNKNOWN: Reading = Reading { value: Err(Gap::Unknown), is_stated: None };

impl From<Datum> for Reading {
    fn from(datum: Datum) -> Self {
        Self { is_stated: Some(!matches!(datum, Datum::Null | Datum::Speculative(None))), value: Ok(datum) }
    }
}

fn text(text: impl Into<Text>) -> Reading {
    Datum::Str(text.into()).into()
}

fn count(count: Option<i64>) -> Reading {
    count.map_or(UNKNOWN, |count| Datum::int(count).into())
}

impl<'a> Subject<'a> {
    pub(super) fn of_worker(worker: &'a Worker) -> Self {
        Self { job: None, role: worker.kind, worker: Some(worker), ..Self::bare(None, None) }
    }

    pub(super) fn of_pair(worker: &'a Worker, partner: &'a Worker) -> Self {
        Self { partner: Some(partner), ..Self::of_worker(worker) }
    }

    /// A job without any of its roles.
    pub(super) fn bare(job: Option<&'a Job>, path: Option<&'a Path>) -> Self {
        let (role, window) = (RoleKind::Agg, Window::ANY);
        Self { job, role, worker: None, partner: None, path, conc: None, release: None, window }
    }

    /// `None` if the job does not use that role.
    pub(super) fn in_role(self, role: RoleKind) -> Option<Self> {
        if let Some(partner) = self.partner {
            let swapped = Self { role: partner.kind, worker: Some(partner), partner: self.worker, ..self };
            return [self, swapped].into_iter().find(|subject| subject.role == role);
        }
        let job = self.job?;
        job.used_roles().find(|used| used.kind == role)?;
        let worker = job.worker(role);
        Some(Self { role, worker, ..self })
    }

    pub(super) fn at(self, conc: Option<i64>) -> Self {
        Self { conc, ..self }
    }

    #[inline]
    pub(super) fn take_for(&mut self, release: Option<Version>) {
        if release != self.release {
            let exact = release.map_or(Release::Unknown, |release| Release::Exact(release, Span::default()));
            self.release = release;
            self.window = self.worker.map_or(Window::ANY, |it| it.engine.catalog().window(exact));
        }
    }

    /// What `has` gives for a flag, without the cost of its value.
    pub(super) fn states_flag(&self, name: &Name) -> Option<bool> {
        let Name::Flags(keys) = name else { return None };
        let (flag, inside) = keys.split_first()?;
        Some(self.worker?.flag_entry(flag, inside).is_some())
    }

    /// `span` is the name's, in the rule. The stated values that it comes from are added to `seen`.
    #[inline]
    pub(super) fn read(&self, name: &Name, span: Span, ledger: &mut Ledger, seen: Option<&mut Vec<Seen>>) -> Reading {
        Reader { subject: self, span, ledger, seen }.read(name).unwrap_or(UNKNOWN)
    }
}

/// Its methods give `None` for what cannot be known.
struct Reader<'r, 'a> {
    subject: &'r Subject<'a>,
    span: Span,
    ledger: &'r mut Ledger,
    seen: Option<&'r mut Vec<Seen>>,
}

impl Reader<'_, '_> {
    fn read(&mut self, name: &Name) -> Option<Reading> {
        let Subject { job, worker, .. } = *self.subject;
        let of_source = || Some(&job.filter(|job| job.origin == Origin::Source)?.extras);
        match name {
            Name::Flags(keys) => self.flag(keys),
            Name::Env(keys) => self.variable(keys),
            Name::Cap(cap) => {
                let keys: Vec<Text> = worker?.engine.cap_flag(*cap)?.iter().copied().map(Text::const_new).collect();
                self.flag(&keys)
            }
            Name::Parallel(part) => self.parallel(worker?, *part),
            Name::Speculative(part) => self.speculative(worker?, *part),
            Name::Model(fact) => self.model(*fact),
            Name::Hardware(fact) => self.hardware(*fact),
            Name::Since(release) => Some(Datum::Bool(self.subject.release? >= *release).into()),
            Name::OfWorker(name) => self.of_worker(*name),
            Name::OfJob(name) => self.of_job(job?, *name),
            Name::Srt(keys) => self.field(job?, keys),
            Name::Inferencex(keys) => self.below(of_source()?.inferencex.as_ref().and_then(|it| it.as_map()), keys),
            Name::ClientFlags(keys) => self.below(Some(&of_source()?.client_flags), keys),
            Name::ClientEnv(keys) => self.below(Some(&of_source()?.client_env), keys),
            Name::Let(_) | Name::Shared(_) | Name::InRole(..) => None,
        }
    }

    #[inline]
    fn note<'e>(&mut self, rank: Rank, entries: impl IntoIterator<Item = &'e Entry>) {
        let Some(seen) = &mut self.seen else { return };
        for entry in entries {
            // A list often starts on the line below its key, where it would look as if its first item were at fault.
            let span = if entry.node.as_list().is_some() { entry.key_span } else { entry.node.span };
            seen.push(Seen { span, ..Seen::of(rank, &entry.key, &entry.node) });
        }
    }

    fn note_place(&mut self, rank: Rank, span: Span, message: impl FnOnce() -> String) {
        if let Some(seen) = &mut self.seen {
            seen.push(Seen { rank, span, message: message() });
        }
    }

    fn datum(&mut self, value: &Value) -> Reading {
        if value.as_str().is_some_and(|text| placeholder::parts(text).is_some()) {
            return Reading { value: Err(Gap::Unknown), is_stated: Some(true) };
        }
        Datum::from_value(value, self.span, self.ledger).map_or(UNKNOWN, Reading::from)
    }

    fn stated(&mut self, rank: Rank, key: &str, node: &Node) -> Reading {
        if let Some(seen) = &mut self.seen {
            seen.push(Seen::of(rank, key, node));
        }
        self.datum(node)
    }

    fn below(&mut self, section: Option<&Map>, keys: &[Text]) -> Option<Reading> {
        Some(match section {
            Some(section) if keys.is_empty() => self.datum(&Value::Map(section.clone())),
            _ => match section.and_then(|section| section.entry_at(keys)) {
                Some(entry) => self.stated(Rank::Stated, &entry.key, &entry.node),
                None => Datum::Null.into(),
            },
        })
    }

    fn flag(&mut self, keys: &[Text]) -> Option<Reading> {
        let Subject { job, role, worker, window, .. } = *self.subject;
        let (Some(worker), [name, inside @ ..]) = (worker, keys) else {
            let flags = worker.map(|it| it.flags.as_written()).or_else(|| Some(&job?.role(role)?.flags))?;
            return self.below(Some(flags), keys);
        };
        let found = worker.flag_value(name, inside, window);
        self.note(Rank::Stated, found.entry);
        let value = match &found.value {
            Some(value) => self.datum(value).value,
            None => Err(Gap::Unknown),
        };
        Some(Reading { value, is_stated: Some(found.entry.is_some()) })
    }

    fn variable(&mut self, keys: &[Text]) -> Option<Reading> {
        let Subject { job, role, worker, .. } = *self.subject;
        let (shared, own) = match worker {
            Some(worker) => (Some(&worker.setup.shared_env), &worker.env),
            None => (job?.shared_env(), &job?.role(role)?.env),
        };
        if keys.is_empty() {
            let mut all = own.clone();
            shared.into_iter().flatten().for_each(|entry| drop(all.insert(entry.clone())));
            return self.below(Some(&all), keys);
        }
        let name = compact_str::CompactStringExt::join_compact(keys, ".");
        let entry = shared.and_then(|shared| shared.entry(&name)).or_else(|| own.entry(&name));
        self.note(Rank::Stated, entry);
        Some(entry.map_or(Datum::Null.into(), |entry| self.datum(&Value::Str(entry.node.to_text()))))
    }

    fn parallel(&mut self, worker: &Worker, part: Option<&str>) -> Option<Reading> {
        if self.seen.is_some() {
            let of_ranks = matches!(part, Some("dp" | "dp-attention"));
            self.note(Rank::Derived, worker.knob(if of_ranks { Knob::Ranks } else { Knob::Gpus }));
        }
        let engine::Layout { tp, ep, dp, pp, dcp, pcp, dp_attention, gpus } = worker.layout;
        let size = match part {
            _ if !worker.has_readable_sizes() => return None,
            None => {
                let (ep, dp, pp, dcp, dp_attention) = (Some(ep), Some(dp), Some(pp), Some(dcp), Some(dp_attention));
                return Some(Datum::Parallel(Arc::new(Parallel { tp, ep, dp, pp, dcp, dp_attention })).into());
            }
            Some("dp-attention") => return Some(Datum::Bool(dp_attention).into()),
            Some("tp") => tp,
            Some("ep") => ep,
            Some("dp") => dp,
            Some("pp") => pp,
            Some("dcp") => dcp,
            Some("pcp") => pcp,
            Some(_) => gpus,
        };
        Some(Datum::int(size).into())
    }

    fn speculative(&mut self, worker: &Worker, part: Option<&str>) -> Option<Reading> {
        let Some(speculation) = &worker.speculation else {
            return Some(if part.is_some() { Datum::Null } else { Datum::Speculative(None) }.into());
        };
        if self.seen.is_some() {
            let knob = match part {
                Some("tokens") => Knob::Tokens,
                Some("draft") => Knob::Draft,
                _ => Knob::Method,
            };
            self.note(Rank::Derived, worker.engine.pin(worker).filter(|_| part == Some("acceptance")));
            self.note(Rank::Derived, worker.knob(knob));
        }
        Some(match part {
            None => Datum::Speculative(Some(Arc::new(speculation.clone()))).into(),
            Some("method") => text(speculation.method.name()),
            Some("tokens") => count(Some(speculation.tokens)),
            Some("topk") => count(Some(speculation.topk.unwrap_or(1))),
            Some("draft") => speculation.draft.clone().map_or(Datum::Null.into(), text),
            Some(_) => self.datum(speculation.acceptance.as_ref().unwrap_or(&Value::Null)),
        })
    }

    fn model(&mut self, fact: Option<&str>) -> Option<Reading> {
        let Subject { job, worker, .. } = *self.subject;
        if fact == Some("precision") {
            return self.of_worker(OfWorker::Precision);
        }
        let path = job.and_then(|job| job.model_path());
        let repo = path.and_then(|path| path.as_str()?.strip_prefix("hf:"));
        let model = worker.map_or_else(|| job?.model.as_ref(), Worker::model);
        match (model, fact, path) {
            (_, Some("path"), Some(path)) => Some(self.stated(Rank::Stated, "path", path)),
            (_, Some("repo"), Some(path)) if repo.is_some() => {
                self.note_place(Rank::Stated, path.span, || "the model is named here".into());
                repo.map(text)
            }
            (Some(model), ..) => {
                self.note_place(Rank::Fact, model.span, || format!("the model is {}", model.name));
                Some(match fact {
                    Some(fact) => self.fact(model.get(fact)),
                    None => Datum::Model(facts(&model.name, model.built_in, &model.stated)).into(),
                })
            }
            // A project's rule may ask for one of its models, which one that recipec does not know is not.
            (None, None, Some(path)) if self.subject.path.is_some() => Some(self.stated(Rank::Fact, "path", path)),
            (None, None, _) => Some(self.fact(None)),
            _ => None,
        }
    }

    fn hardware(&mut self, fact: Option<&str>) -> Option<Reading> {
        let Subject { job, worker, path, .. } = *self.subject;
        let Some(hardware) = worker.map_or_else(|| job?.hardware.as_ref(), |it| it.setup.hardware.as_ref()) else {
            let label = job?.fields.get_at(&["resources", "gpu_type"]).filter(|_| fact.is_none() && path.is_some())?;
            return Some(self.stated(Rank::Fact, "gpu_type", label));
        };
        self.note_place(Rank::Fact, hardware.span, || format!("the GPU is {}", hardware.name));
        Some(match fact {
            Some(fact) => self.fact(hardware.get(fact)),
            None => Datum::Hardware(facts(&hardware.name, hardware.built_in, &hardware.stated)).into(),
        })
    }

    fn fact(&mut self, fact: Option<&Node>) -> Reading {
        fact.map_or(Reading { value: Err(Gap::Unknown), is_stated: Some(false) }, |fact| self.datum(fact))
    }

    fn of_worker(&mut self, name: OfWorker) -> Option<Reading> {
        let Subject { job, role, worker, .. } = *self.subject;
        Some(match name {
            OfWorker::Role => text(role.name()),
            OfWorker::Engine => Datum::Engine(worker.map(|it| it.engine.kind()).or_else(|| job?.engine)?).into(),
            OfWorker::EngineVersion => text(worker?.setup.release.version()?.to_string()),
            OfWorker::Precision => {
                let precision = worker.map_or_else(|| job?.precision(), |it| it.setup.precision.as_ref())?;
                self.stated(Rank::Fact, "precision", precision)
            }
            OfWorker::Checkpoint => text(worker?.setup.checkpoint_names.join(" ").to_lowercase()),
            OfWorker::RunsDynamo => Datum::Bool(worker?.setup.runs_dynamo).into(),
            OfWorker::Unknown => return None,
            OfWorker::Connectors => {
                let Connectors { names, span } = worker?.engine.connectors(worker?)?;
                self.note_place(Rank::Stated, span, || "the KV connector is chosen here".into());
                self.datum(&Value::List(names.into_iter().map(|name| Node::new(Value::Str(name), span)).collect()))
            }
        })
    }

    fn of_job(&mut self, job: &Job, name: OfJob) -> Option<Reading> {
        let role = job.role(self.subject.role);
        let mut length = |key, node: Option<&Node>| match node {
            Some(node) => Some(self.stated(Rank::Derived, key, node)),
            None => (job.origin != Origin::Fragment).then(|| Datum::Null.into()),
        };
        Some(match name {
            OfJob::Isl => length("isl", job.isl())?,
            OfJob::Osl => length("osl", job.osl())?,
            OfJob::Image => self.stated(Rank::Stated, "container", job.container()?),
            OfJob::Name => self.stated(Rank::Stated, "name", job.name()?),
            OfJob::Topology => {
                self.note(Rank::Derived, job.roles.iter().filter_map(|role| role.workers.as_ref()));
                let topology = match RoleKind::ALL.map(|kind| job.workers_of(kind)) {
                    [0, 0, 0] => return None,
                    [0, 0, workers] => Topology::Aggregated(workers),
                    [prefill, decode, _] => Topology::Disaggregated(prefill, decode),
                };
                Datum::Topology(topology).into()
            }
            OfJob::Workload => {
                self.note_place(Rank::Derived, job.isl().map_or(job.span, |isl| isl.span), || "the workload".into());
                Datum::Workload(job.id.workload.or(job.client().replays_sessions.then_some(Workload::Agentic))?).into()
            }
            OfJob::Conc => {
                let (conc, listed) = (self.subject.conc?, job.concurrencies().map(|(node, _)| node));
                let item = listed.and_then(|list| list.as_list()?.iter().find(|item| item.as_int() == Some(conc)));
                let span = item.or(listed).map_or(job.span, |node| node.span);
                self.note_place(Rank::Derived, span, || format!("the concurrency is {conc}"));
                count(Some(conc))
            }
            OfJob::Workers => {
                self.note(Rank::Stated, &role?.workers);
                count(Some(role?.worker_count()).filter(|workers| *workers > 0))
            }
            OfJob::Nodes => {
                self.note(Rank::Stated, &role?.nodes);
                count(role?.node_count())
            }
            OfJob::Gpus => {
                self.note(Rank::Derived, [&role?.gpus, &role?.nodes, &role?.workers].into_iter().flatten());
                count(role.filter(|role| role.worker_count() > 0).map(|role| job.gpus_per_worker(role)))
            }
            OfJob::File => text(self.subject.path?.to_string_lossy()),
            OfJob::Recipe => text(job.id.recipe.clone()),
            OfJob::Band => text(job.id.band.clone().unwrap_or_default()),
            OfJob::Variant => text(job.id.variant.clone().unwrap_or_default()),
            OfJob::SrtVersion => text(job.target.to_string()),
            OfJob::Eval => Datum::Bool(job.is_accuracy_benchmark()).into(),
            OfJob::Dram => count(job.extras.dram),
        })
    }

    /// A field of srt-slurm, in either schema's spelling.
    fn field(&mut self, job: &Job, keys: &[Text]) -> Option<Reading> {
        let stated = |path: &[Text]| job.fields.entry_at(path).filter(|entry| !entry.node.is_null());
        match stated(keys).or_else(|| srt::other_spellings(keys).iter().find_map(|path| stated(path))) {
            Some(entry) if keys == ["frontend", "type"] => {
                self.note(Rank::Stated, [entry]);
                Some(text(job.frontend()))
            }
            Some(entry) => Some(self.stated(Rank::Stated, &entry.key, &entry.node)),
            None if keys.is_empty() => self.below(Some(&job.fields), keys),
            // The launcher adds these to a fragment.
            None if job.origin == Origin::Fragment
                && ["model", "benchmark", "telemetry"].contains(&keys[0].as_str()) =>
            {
                None
            }
            None => {
                if let Some(section) = (1..keys.len()).rev().find_map(|length| stated(&keys[..length])) {
                    self.note_place(Rank::Section, section.key_span, || format!("`{}` is not set", keys.join(".")));
                }
                Some(Datum::Null.into())
            }
        }
    }
}

/// A job's facts have no spelling, which tells them from those that a rule names.
fn facts(name: &Text, built_in: Option<&'static Map>, stated: &Map) -> Arc<Facts> {
    Arc::new(Facts {
        spelling: Text::default(),
        base: name.clone(),
        built_in,
        stated: stated.clone(),
        checkpoint: None,
    })
}
