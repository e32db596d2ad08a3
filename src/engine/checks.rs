//! What an engine demands of its flags. The rules ask here, so that they name no flag themselves.

use super::{Cap, FlagPath, Load, RankFlags, Worker, involving};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::base::value::{Entry, Text};

/// A setting that every engine has under names of its own.
#[derive(Clone, Copy)]
pub(crate) enum Knob {
    /// The flags that decide how many GPUs a worker needs, the tensor parallel size first.
    Gpus,
    /// The flags that decide how many attention DP ranks it has.
    Ranks,
    Method,
    /// The number of drafted tokens.
    Tokens,
    Draft,
    Quantization,
    CacheType,
    /// Flags that keep weights somewhere else than on the worker's GPUs.
    Offload,
    /// The flags that decide how many states a hybrid model sets aside, the one that wins first.
    States,
    /// Flags that replace keys of the model's config.
    ConfigOverride,
    /// The sizes that CUDA graphs are captured for.
    CaptureSizes,
}

/// A flag that prefill and decode must give the same value.
pub(crate) struct Agreement {
    pub(crate) flag: FlagPath,
    pub(crate) severity: Severity,
    /// What happens otherwise.
    pub(crate) because: &'static str,
    /// The value of a side that states none, if that does not depend on the model.
    pub(crate) default: Option<&'static str>,
}

/// The largest batch that a rank runs in a CUDA graph.
pub(crate) struct Graphs<'w> {
    pub(crate) entry: &'w Entry,
    pub(crate) requests: i64,
}

/// The KV connectors of a worker: the outermost one, then any that it wraps.
#[derive(Default)]
pub(crate) struct Connectors {
    pub(crate) names: Vec<Text>,
    /// Where they are chosen, if the job says so anywhere.
    pub(crate) span: Span,
}

/// Each check is for one rule, and does nothing unless the engine has demands of that kind.
pub(crate) trait EngineChecks {
    fn knob(&self, _: Knob) -> &'static [FlagPath] {
        &[]
    }

    fn agreements(&self) -> &'static [Agreement] {
        &[]
    }

    /// Keys among the flags that srtctl reads itself and does not pass on.
    fn launcher_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Flags that mean something only together, so that a migration must move them together.
    fn rank_flags(&self) -> Option<RankFlags> {
        None
    }

    /// The GPUs that share the heads of one attention layer.
    fn attention_tp(&self, worker: &Worker) -> i64 {
        (worker.layout.tp / if worker.layout.dp_attention { worker.layout.dp } else { 1 }).max(1)
    }

    /// The GPUs that hold one copy of the weights.
    fn gpus_per_copy(&self, worker: &Worker) -> i64 {
        worker.layout.gpus
    }

    /// The share of a GPU's memory that holds the weights and the KV cache, if it is stated.
    fn weights_fraction<'w>(&self, worker: &'w Worker) -> Option<(&'w Entry, f64)> {
        let entry = worker.flags.at(worker.engine.cap_flag(Cap::Memory)?)?;
        Some((entry, entry.node.as_f64().filter(|fraction| *fraction > 0.0 && *fraction <= 1.0)?))
    }

    /// How bad a pinned length is that the drafts cannot reach.
    fn impossible_pin(&self, _: &Worker) -> Severity {
        Severity::Warning
    }

    /// The request cap when none is stated, where it is low enough to surprise.
    fn implied_cap(&self, _: &Worker) -> Option<i64> {
        None
    }

    fn graphs<'w>(&self, _: &'w Worker) -> Option<Graphs<'w>> {
        None
    }

    /// Whether the stated method cannot run without a draft model, whatever the target model holds.
    fn needs_draft(&self, _: &Worker) -> bool {
        false
    }

    /// `None` if they cannot be told.
    fn connectors(&self, _: &Worker) -> Option<Connectors> {
        Some(Connectors::default())
    }

    /// Whether the catalog has every key of the worker's release, so that one unlike them all is worth a finding.
    fn lists_every_key(&self, _: &Worker) -> bool {
        true
    }

    /// Where the accepted length is pinned.
    fn pin<'w>(&self, _: &'w Worker) -> Option<&'w Entry> {
        None
    }

    fn check_parallel(&self, _: &Worker, _: &mut Findings) {}

    /// Parallel sizes against the nodes that a worker spans.
    fn check_nodes(&self, _: &Worker, _: &Load, _: &mut Findings) {}

    fn check_model(&self, _: &Worker, _: &mut Findings) {}

    fn check_speculation(&self, _: &Worker, _: &mut Findings) {}

    fn check_budget(&self, _: &Worker, _: &Load, _: &mut Findings) {}

    /// Flags that suit one worker, but not several that all get them.
    fn check_copies(&self, _: &Worker, _: &Load, _: &mut Findings) {}

    /// Keys that the engine knows, but not as srtctl passes them.
    fn check_spelling(&self, _: &Worker, _: &mut Findings) {}

    /// Flags that the engine or srtctl overrides.
    fn check_overridden(&self, _: &Worker, _: &mut Findings) {}

    fn check_pair(&self, _prefill: &Worker, _decode: &Worker, _: &mut Findings) {}
}

/// Where one rule's findings go.
pub(crate) struct Findings<'d> {
    rule: RuleId,
    diagnostics: &'d mut Vec<Diagnostic>,
}

impl<'d> Findings<'d> {
    pub(crate) fn new(rule: RuleId, diagnostics: &'d mut Vec<Diagnostic>) -> Self {
        Self { rule, diagnostics }
    }

    pub(crate) fn start(&self, severity: Severity, span: Span, message: impl Into<String>) -> Diagnostic {
        self.rule.finding(severity, span, message)
    }

    pub(crate) fn push(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    #[inline]
    pub(crate) fn extend(&mut self, diagnostic: Option<Diagnostic>) {
        if let Some(diagnostic) = diagnostic {
            self.push(diagnostic);
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.diagnostics.len()
    }

    /// Adds a related line to each finding made since there were `count`.
    pub(crate) fn relate_since(&mut self, count: usize, span: Span, message: impl Fn() -> String) {
        if self.count() == count {
            return;
        }
        let made = self.diagnostics.split_off(count);
        self.diagnostics.extend(made.into_iter().map(|finding| finding.related(span, message())));
    }

    /// Reports at the first of the values that take part, with the others as related lines.
    pub(crate) fn report<'e>(
        &mut self,
        severity: Severity,
        entries: impl IntoIterator<Item = &'e Entry>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        let mut entries = entries.into_iter();
        if let Some(first) = entries.next() {
            self.push(involving(self.start(severity, first.node.span, message).help(help), entries));
        }
    }

    /// Warns unless a budget of tokens lets every request of a full batch take its decode step.
    pub(crate) fn require_full_step(&mut self, worker: &Worker, (entry, tokens): (&Entry, i64)) {
        let Some((cap_entry, cap)) = worker.cap(Cap::Batch).filter(|_| worker.generates()) else { return };
        let needed = cap.saturating_mul(worker.step_tokens());
        if tokens < needed {
            let held = tokens / worker.step_tokens();
            let message = format!("a step of {tokens} tokens holds only {held} of the {cap} requests");
            let stated = [entry, cap_entry].into_iter().chain(worker.knob(Knob::Tokens));
            self.report(Severity::Warning, stated, message, format!("allow at least {needed} tokens"));
        }
    }

    /// Reports unless one size divides another. Each comes with its description.
    pub(crate) fn require_multiple<'e>(
        &mut self,
        (whole_name, whole): (&str, i64),
        (part_name, part): (&str, i64),
        entries: impl IntoIterator<Item = &'e Entry>,
    ) {
        if part > 0 && whole % part != 0 {
            let message = format!("{whole_name} ({whole}) is not a multiple of {part_name} ({part})");
            let divisors: Vec<String> =
                (1..=whole.min(128)).filter(|n| whole % n == 0).map(|n| n.to_string()).collect();
            self.report(Severity::Error, entries, message, format!("{whole} can be split by {}", divisors.join(", ")));
        }
    }
}
