//! One worker as its engine sees it. It never changes, and has no way back to a job, so many jobs can share it.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::memory::{self, Memory};
use super::{Cap, Engine, FlagPath, Flags, Knob, Layout, Origin, RoleKind, Speculative, integer};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text};
use crate::base::version::Version;
use crate::catalog::{Hardware, Model, Notes, Release, Window};

pub(crate) struct Worker {
    pub(crate) engine: &'static dyn Engine,
    pub(crate) kind: RoleKind,
    /// Where a finding about the whole role belongs.
    pub(crate) span: Span,
    pub(crate) flags: Flags<'static>,
    /// The role's own variables.
    pub(crate) env: Map,
    pub(crate) setup: Setup,
    pub(crate) layout: Layout,
    pub(crate) speculation: Option<Speculative>,
    /// The catalogued releases that the image may behave like.
    pub(crate) window: Window,
    has_readable_sizes: bool,
    /// The caps that are stated as positive integers. Rules ask for these again in every job.
    batch: Option<(Entry, i64)>,
    context: Option<(Entry, i64)>,
    memory: OnceLock<Option<Box<Memory>>>,
    graphs: OnceLock<Option<(Entry, i64)>>,
}

/// What a worker gets from the rest of its job.
pub(crate) struct Setup {
    pub(crate) release: Release,
    pub(crate) origin: Origin,
    /// Dynamo's worker starts it, and not the engine's own server.
    pub(crate) runs_dynamo: bool,
    /// The job's `connector`, or its default, if srtctl gives the worker one.
    pub(crate) connector: Option<Node>,
    pub(crate) model: Option<Model>,
    pub(crate) hardware: Option<Hardware>,
    /// The path of the job's model and its precision, either of which may tell how wide the weights are.
    pub(crate) checkpoint_names: Vec<Text>,
    pub(crate) precision: Option<Node>,
    /// The variables that every role gets.
    pub(crate) shared_env: Map,
}

impl Worker {
    pub(crate) fn new(
        engine: &'static dyn Engine,
        kind: RoleKind,
        span: Span,
        flags: Map,
        env: Map,
        mut setup: Setup,
    ) -> Self {
        let flags = Flags::resolve(engine.kind(), Cow::Owned(flags));
        super::served::settle_model(engine, &flags, &mut setup);
        let mut speculation = engine.read_speculation(&flags, &env);
        if let Some(speculation) = &mut speculation
            && !setup.shared_env.is_empty()
        {
            let pinned = engine.read_speculation(&flags, &setup.shared_env).and_then(|shared| shared.acceptance);
            speculation.acceptance = pinned.or(speculation.acceptance.take());
        }
        let (layout, window) = (engine.read_layout(&flags), engine.catalog().window(setup.release));
        let is_size = |node: &Node| node.as_bool().is_some() || integer(node).is_some_and(|size| size > 0);
        let mut sizes = engine.knob(Knob::Gpus).iter().filter_map(|path| flags.at(path));
        let (has_readable_sizes, memory) = (sizes.all(|entry| is_size(&entry.node)), OnceLock::new());
        let [batch, context] = [Cap::Batch, Cap::Context].map(|cap| {
            let (entry, count) = count(&flags, engine.cap_flag(cap)?)?;
            Some((entry.clone(), count))
        });
        Self {
            engine,
            kind,
            span,
            flags,
            env,
            setup,
            layout,
            speculation,
            window,
            has_readable_sizes,
            batch,
            context,
            memory,
            graphs: OnceLock::new(),
        }
    }

    /// The requests that it runs at once, if its cap is stated.
    pub(crate) fn capacity(&self) -> Option<i64> {
        let cap = integer(&self.flags.at(self.engine.cap_flag(Cap::Batch)?)?.node)?;
        Some(self.engine.running_requests(cap, &self.layout))
    }

    pub(crate) fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// Whether it generates the output, as a decode or aggregated worker does.
    pub(crate) fn generates(&self) -> bool {
        self.kind != RoleKind::Prefill
    }

    /// An estimate of what its GPUs hold. `None` without the model's shape or the GPU's size.
    pub(crate) fn memory(&self) -> Option<&Memory> {
        self.memory.get_or_init(|| memory::estimate(self).map(Box::new)).as_deref()
    }

    /// Roughly the bytes that keeping this value takes.
    pub(crate) fn bytes(&self) -> usize {
        let Setup { model, hardware, connector, precision, checkpoint_names, shared_env, .. } = &self.setup;
        let facts = [model.as_ref().map(|it| &it.stated), hardware.as_ref().map(|it| &it.stated)];
        let maps = facts.into_iter().flatten().chain([self.flags.as_written(), &self.env, shared_env]);
        size_of::<Self>()
            + maps.map(Map::memory).sum::<usize>()
            + connector.iter().chain(precision).map(|node| node.size(size_of::<Node>())).sum::<usize>()
            + checkpoint_names.iter().map(Text::len).sum::<usize>()
    }

    /// The largest batch that a rank runs in a CUDA graph, with the flag that says so.
    pub(crate) fn graphs(&self) -> Option<(&Entry, i64)> {
        let stated = || self.engine.graphs(self).map(|graphs| (graphs.entry.clone(), graphs.requests));
        self.graphs.get_or_init(stated).as_ref().map(|(entry, requests)| (entry, *requests))
    }

    /// The model with the facts of the checkpoint that is served. `None` too if a flag changes its shape.
    pub(crate) fn model(&self) -> Option<&Model> {
        self.setup.model.as_ref()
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
        count(&self.flags, path)
    }

    /// Whether each stated parallel size is one. A size that is not has its own finding, and nothing follows from it.
    pub(crate) fn has_readable_sizes(&self) -> bool {
        self.has_readable_sizes
    }

    #[inline]
    pub(crate) fn cap(&self, cap: Cap) -> Option<(&Entry, i64)> {
        let kept = match cap {
            Cap::Batch => &self.batch,
            Cap::Context => &self.context,
            Cap::Memory => return self.count(self.engine.cap_flag(cap)?),
        };
        kept.as_ref().map(|(entry, count)| (entry, *count))
    }

    /// A variable as the worker gets it: the job's beats the role's.
    #[inline]
    pub(crate) fn variable(&self, name: &str) -> Option<&Entry> {
        self.setup.shared_env.entry(name).or_else(|| self.env.entry(name))
    }

    /// Whether the release is known, and older than `version`.
    pub(crate) fn is_before(&self, version: Version) -> bool {
        matches!(self.setup.release, Release::Exact(release, _) if release < version)
    }

    /// For what every catalogued release refuses. A release that is newer than all of them may have changed.
    pub(crate) fn always_refused(&self) -> Severity {
        let newest = self.engine.catalog().newest();
        let is_newer = self.setup.release.version().zip(newest).is_some_and(|(release, newest)| release > newest);
        if is_newer { Severity::Warning } else { Severity::Error }
    }

    /// For what the catalog lacks, which only a catalogued release is sure to lack too.
    pub(crate) fn not_catalogued(&self) -> Severity {
        if self.window.certain { Severity::Error } else { Severity::Warning }
    }

    /// If the image may be newer than the catalog, and such builds have this flag: the values that they add to it.
    pub(crate) fn newer_values(&self, flag: &str) -> Option<&'static [&'static str]> {
        if self.window.certain {
            return None;
        }
        Notes::of(self.engine.kind()).newer_values(&super::dashed(flag.strip_prefix("no-").unwrap_or(flag)))
    }

    /// The engine with its release, for messages.
    pub(crate) fn title(&self) -> String {
        self.engine.title_of(self.setup.release)
    }

    /// Points a finding at the image that tells the release.
    pub(crate) fn with_release(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.setup.release {
            Release::Exact(_, span) => diagnostic.related(span, format!("this is {}", self.title())),
            Release::AtLeast(_, span) | Release::Nightly(_, span) => {
                diagnostic.related(span, format!("this is {} or a later build", self.title()))
            }
            Release::Unknown => diagnostic,
        }
    }
}

fn count<'f>(flags: &'f Flags, path: FlagPath) -> Option<(&'f Entry, i64)> {
    let entry = flags.at(path)?;
    Some((entry, integer(&entry.node).filter(|count| *count > 0)?))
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
