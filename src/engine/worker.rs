//! One role as its engine sees it. It is worked out once for a deployment, and every rule reads it.

use std::cell::Cell;

use super::{Cap, Engine, FlagPath, Flags, Knob, Layout, Speculative, integer};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::value::{Entry, Map};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Model, Release, Window};
use crate::engine::{Origin, RoleKind};
use crate::srt::{Deployment, Role};

/// All that is public follows from the role's flags and its [`Circumstances`]. Any other reading is noticed.
pub(crate) struct Worker<'a> {
    pub(crate) engine: &'static dyn Engine,
    pub(crate) kind: RoleKind,
    pub(crate) release: Release,
    pub(crate) origin: Origin,
    /// Dynamo's worker starts it, and not the engine's own server.
    pub(crate) runs_dynamo: bool,
    pub(crate) stated: &'a Map,
    pub(crate) flags: Flags<'a>,
    pub(crate) layout: Layout,
    pub(crate) speculation: Option<Speculative>,
    /// The catalogued releases that the image may behave like.
    pub(crate) window: Window,
    job: &'a Deployment,
    role: &'a Role,
    has_read_job: Cell<bool>,
}

/// All that a rule can know beside the flags without asking for the job. Rules are skipped on the strength of it.
#[derive(Clone, PartialEq)]
pub(crate) struct Circumstances {
    engine: EngineKind,
    kind: RoleKind,
    release: Release,
    origin: Origin,
    runs_dynamo: bool,
    speculation: Option<Speculative>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(engine: &'static dyn Engine, job: &'a Deployment, role: &'a Role) -> Self {
        let flags = Flags::new(engine.kind(), &role.flags);
        let mut speculation = engine.read_speculation(&flags, &role.env);
        if let (Some(speculation), Some(shared)) = (&mut speculation, job.shared_env()) {
            let pinned = engine.read_speculation(&flags, shared).and_then(|shared| shared.acceptance);
            speculation.acceptance = pinned.or(speculation.acceptance.take());
        }
        let read_layout = || engine.read_layout(&flags);
        let layout = role.flags.note(engine.kind(), read_layout).copied().unwrap_or_else(read_layout);
        let window = engine.catalog().window(job.release);
        Self {
            engine,
            kind: role.kind,
            release: job.release,
            origin: job.origin,
            runs_dynamo: job.frontend() == "dynamo" && !job.has_sidecar(role),
            stated: &role.flags,
            flags,
            layout,
            speculation,
            window,
            job,
            role,
            has_read_job: Cell::new(false),
        }
    }

    pub(crate) fn circumstances(&self) -> Circumstances {
        let Self { kind, release, origin, runs_dynamo, .. } = *self;
        let (engine, speculation) = (self.engine.kind(), self.speculation.clone());
        Circumstances { engine, kind, release, origin, runs_dynamo, speculation }
    }

    pub(crate) fn job(&self) -> &'a Deployment {
        self.has_read_job.set(true);
        self.job
    }

    pub(crate) fn role(&self) -> &'a Role {
        self.has_read_job.set(true);
        self.role
    }

    /// Whether the job or the role was asked for since the last call.
    pub(crate) fn take_has_read_job(&self) -> bool {
        self.has_read_job.take()
    }

    pub(crate) fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// Whether it generates the output, as a decode or aggregated worker does.
    pub(crate) fn generates(&self) -> bool {
        self.kind != RoleKind::Prefill
    }

    pub(crate) fn model(&self) -> Option<&'a Model> {
        self.job().model.as_ref()
    }

    /// The tokens that one request takes in a decode step.
    pub(crate) fn step_tokens(&self) -> i64 {
        self.speculation.as_ref().map_or(1, |speculation| speculation.tokens.max(0).saturating_add(1))
    }

    /// The stated flags that make up a knob.
    pub(crate) fn knob(&self, knob: Knob) -> impl Iterator<Item = &Entry> {
        self.entries(self.engine.knob(knob))
    }

    pub(crate) fn entries(&self, paths: &[FlagPath]) -> impl Iterator<Item = &Entry> {
        paths.iter().filter_map(|path| self.flags.at(path))
    }

    /// A flag with its value, if that is a positive integer.
    pub(crate) fn count(&self, path: FlagPath) -> Option<(&Entry, i64)> {
        let entry = self.flags.at(path)?;
        Some((entry, integer(&entry.node).filter(|count| *count > 0)?))
    }

    /// Whether each stated parallel size is one. A size that is not has its own finding, and nothing follows from it.
    pub(crate) fn has_readable_sizes(&self) -> bool {
        self.knob(Knob::Gpus)
            .all(|entry| entry.node.as_bool().is_some() || integer(&entry.node).is_some_and(|size| size > 0))
    }

    pub(crate) fn cap(&self, cap: Cap) -> Option<(&Entry, i64)> {
        self.count(self.engine.cap_flag(cap)?)
    }

    /// A variable as the worker gets it: the job's beats the role's.
    pub(crate) fn variable(&self, name: &str) -> Option<&'a Entry> {
        self.job().shared_env().and_then(|shared| shared.entry(name)).or_else(|| self.role.env.entry(name))
    }

    /// Whether the release is known, and older than `version`.
    pub(crate) fn is_before(&self, version: Version) -> bool {
        matches!(self.release, Release::Exact(release, _) if release < version)
    }

    /// For what every catalogued release refuses. A release that is newer than all of them may have changed.
    pub(crate) fn always_refused(&self) -> Severity {
        let newest = self.engine.catalog().newest();
        let is_newer = self.release.version().zip(newest).is_some_and(|(release, newest)| release > newest);
        if is_newer { Severity::Warning } else { Severity::Error }
    }

    /// For what the catalog lacks, which only a catalogued release is sure to lack too.
    pub(crate) fn not_catalogued(&self) -> Severity {
        if self.window.certain { Severity::Error } else { Severity::Warning }
    }

    /// The engine with its release, for messages.
    pub(crate) fn title(&self) -> String {
        self.engine.title_of(self.release)
    }

    /// Points a finding at the image that tells the release.
    pub(crate) fn with_release(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.release {
            Release::Exact(_, span) => diagnostic.related(span, format!("this is {}", self.title())),
            Release::AtLeast(_, span) => diagnostic.related(span, format!("this is {} or a later build", self.title())),
            Release::Unknown => diagnostic,
        }
    }
}

/// Adds a related line for each value that takes part in a finding.
pub(crate) fn involving<'e>(diagnostic: Diagnostic, entries: impl IntoIterator<Item = &'e Entry>) -> Diagnostic {
    entries.into_iter().fold(diagnostic, |diagnostic, entry| {
        let value = entry.node.to_text();
        let message = match value.len() {
            ..=40 => format!("`{}` is {value}", entry.key),
            _ => format!("`{}` is set here", entry.key),
        };
        diagnostic.related(entry.node.span, message)
    })
}
