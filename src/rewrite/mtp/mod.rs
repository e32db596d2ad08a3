//! Derives the speculative twin of a job that predicts one token at a time.

mod key;
mod layers;
mod patch;
mod plan;
mod source;
mod yaml;

pub(crate) use self::key::KeyPlan;
pub(crate) use plan::{Accepted, Plan};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Text, Value};
use crate::catalog::EngineKind;
use crate::engine::twin::{self, Adjustment, Speculating, Tuning};
use crate::engine::{self, Engine, Method, RoleKind, Settings, Speculative};
use crate::srt::deployment::key::USE_CHAT_TEMPLATE;
use crate::srt::{Job, Role};

/// What a twin's name and file gain, and what its variant is called.
pub(crate) const SUFFIX: &str = "mtp";

pub(crate) struct Request {
    pub(crate) steps: Option<i64>,
    pub(crate) method: Method,
    pub(crate) draft: Option<String>,
    pub(crate) tuning: Tuning,
}

pub(crate) struct Twin {
    pub(crate) text: String,
    /// What was changed, a line for each value.
    pub(crate) changes: Vec<String>,
    /// What the user should know before running it.
    pub(crate) notes: Vec<String>,
}

fn refusal(span: Span, message: impl Into<String>) -> Diagnostic {
    RuleId::Mtp.error(span, message)
}

/// The last role that speculates, and where it says so.
fn speculating_role(job: &Job) -> Option<(&Role, Span)> {
    let engine = engine::of(job.engine?);
    let role = job.used_roles().filter(|role| engine.speculation(&role.flags, &role.env).is_some()).last()?;
    let flags = engine::Flags::new(engine.kind(), &role.flags);
    Some((role, engine.speculative_slots().iter().find_map(|slot| flags.at(slot)).map_or(role.span, |it| it.key_span)))
}

/// The value of a flag, or of a key inside it, under any of its spellings.
fn flag_value(engine: &dyn Engine, role: &Role, path: &[Text]) -> Option<Value> {
    let (slot, inner) = (engine.slot(&path[0]).name, path[1..].iter().map(Text::as_str));
    let path: Vec<&str> = [slot.as_str()].into_iter().chain(inner).collect();
    engine::Flags::new(engine.kind(), &role.flags).at(&path).map(|entry| entry.node.value.clone())
}

/// A job that can have a twin.
struct Baseline<'a> {
    job: &'a Job,
    engine: &'static dyn Engine,
    speculative: Speculative,
}

impl<'a> Baseline<'a> {
    fn new(job: &'a Job, request: &Request) -> Result<Self, Diagnostic> {
        let Some(engine) = job.engine.filter(|kind| *kind != EngineKind::Mocker).map(engine::of) else {
            return Err(refusal(job.span, "recipec does not know how this job's engine speculates"));
        };
        if job.used_roles().all(|role| role.kind == RoleKind::Prefill) {
            return Err(refusal(job.span, "the job has no decode or aggregated workers to speculate"));
        }
        if let Some((role, span)) = speculating_role(job) {
            let refusal = refusal(span, format!("{} already speculates", role.kind.name()));
            return Err(refusal.help("give the baseline that this recipe was made from"));
        }
        let lacks_layers = job.model.as_ref().filter(|model| model.count("native-mtp-layers") == Some(0));
        if let Some(model) = lacks_layers.filter(|_| request.method == Method::Mtp && request.draft.is_none()) {
            let refusal = refusal(model.span, format!("{} has no MTP layers", model.name));
            return Err(refusal.help("give it a draft model, as in `--method eagle3 --draft REPO`"));
        }
        let tokens = request.steps.unwrap_or(engine.usual_draft_tokens());
        let draft = request.draft.as_deref().map(Into::into);
        Ok(Self {
            job,
            engine,
            speculative: Speculative { method: request.method, tokens, draft, topk: None, acceptance: None },
        })
    }

    /// The flags of a role that follow from speculation and from the tuning.
    fn adjustments(&self, role: &Role, request: &Request) -> Result<Vec<Adjustment>, Diagnostic> {
        let Self { job, speculative, .. } = self;
        let (model, hardware) = (job.model.as_ref(), job.hardware.as_ref());
        let worker = Speculating { role: role.kind, speculative, release: job.release, model, hardware };
        twin::adjust(self.engine.kind(), &role.flags, &worker, &request.tuning)
            .map_err(|why| refusal(role.span, why).help("state it in the baseline, or leave out `--batch-divisor`"))
    }

    /// The flags and variables of speculation itself.
    fn settings(&self, role: RoleKind) -> Result<Settings, Diagnostic> {
        let Self { job, engine, speculative } = self;
        let by_convention = !engine.prefill_drafts(speculative.method);
        let settings = engine.write_speculative(speculative, role, by_convention, job.release);
        settings.map_err(|why| refusal(job.container().map_or(job.span, |node| node.span), why))
    }

    /// Whether the client would send bare random tokens, on which drafts are accepted far too often or too rarely.
    fn lacks_chat_template(&self) -> bool {
        self.job.benchmark_type() == "sa-bench" && self.job.get(USE_CHAT_TEMPLATE).boolean() == Some(false)
    }

    /// What the user should know about the twin.
    fn notes(&self, twin: &Job, request: &Request) -> Vec<String> {
        let mut notes = Vec::new();
        for role in self.job.used_roles() {
            let whys = self.adjustments(role, request).unwrap_or_default().into_iter().filter_map(|it| it.note);
            notes.extend(whys.map(|why| format!("{} {why}", role.kind.name())));
        }
        notes.extend(self.capacity_note(twin));
        notes
    }

    fn capacity_note(&self, twin: &Job) -> Option<String> {
        let role = twin.running_roles().last()?;
        let Some(new) = twin.capacity() else { return twin::caveat(self.engine.kind(), &role.flags).map(Into::into) };
        let old = self.job.capacity().filter(|old| new < *old)?;
        let unserved: Vec<String> =
            twin.concurrencies()?.1?.into_iter().filter(|it| *it > new).map(|it| it.to_string()).collect();
        (!unserved.is_empty()).then(|| {
            let (name, list) = (role.kind.name(), unserved.join(", "));
            format!("{name} now runs {new} requests at once, down from {old}, and no longer serves concurrency {list}")
        })
    }
}
