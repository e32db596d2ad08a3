//! The names that a rule can read.

use super::demands::SharedLet;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::base::value::Text;
use crate::base::version::Version;
use crate::base::wording::listing;
use crate::catalog::{EngineKind, FlagCatalog, Window};
use crate::engine::{Cap, RoleKind, dashed};
use crate::expr::Setting;
use crate::srt::{Schema, fields};
use crate::syntax::ast;

#[derive(Clone)]
pub(super) enum Name {
    /// The rule's own `let`, by its place.
    Let(usize),
    Shared(&'static SharedLet),
    /// `decode.batch`
    InRole(RoleKind, Box<Name>),
    Since(Version),
    /// Each of these six has the keys that follow it.
    Flags(Vec<Text>),
    Env(Vec<Text>),
    Srt(Vec<Text>),
    Inferencex(Vec<Text>),
    ClientFlags(Vec<Text>),
    ClientEnv(Vec<Text>),
    /// Each of these four has one part, or stands as a whole.
    Model(Option<&'static str>),
    Hardware(Option<&'static str>),
    Parallel(Option<&'static str>),
    Speculative(Option<&'static str>),
    Cap(Cap),
    OfWorker(OfWorker),
    OfJob(OfJob),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OfWorker {
    Role,
    Engine,
    EngineVersion,
    Precision,
    Checkpoint,
    RunsDynamo,
    /// A value that is never known, for what an engine decides by more than a rule can read.
    Unknown,
    Connectors,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OfJob {
    Image,
    Topology,
    Workload,
    Isl,
    Osl,
    Conc,
    Workers,
    Nodes,
    Gpus,
    Name,
    File,
    Recipe,
    Band,
    Variant,
    SrtVersion,
    Eval,
    Dram,
}

const PARALLEL: &[&str] = &["tp", "ep", "dp", "pp", "dcp", "pcp", "dp-attention", "gpus"];
const SPECULATIVE: &[&str] = &["method", "tokens", "draft", "topk", "acceptance"];

/// The names that have no keys.
const PLAIN: &[(&str, Name)] = &[
    ("batch", Name::Cap(Cap::Batch)),
    ("memory", Name::Cap(Cap::Memory)),
    ("context", Name::Cap(Cap::Context)),
    ("role", Name::OfWorker(OfWorker::Role)),
    ("engine", Name::OfWorker(OfWorker::Engine)),
    ("engine-version", Name::OfWorker(OfWorker::EngineVersion)),
    ("precision", Name::OfWorker(OfWorker::Precision)),
    ("checkpoint", Name::OfWorker(OfWorker::Checkpoint)),
    ("runs-dynamo", Name::OfWorker(OfWorker::RunsDynamo)),
    ("unknown", Name::OfWorker(OfWorker::Unknown)),
    ("connectors", Name::OfWorker(OfWorker::Connectors)),
    ("image", Name::OfJob(OfJob::Image)),
    ("topology", Name::OfJob(OfJob::Topology)),
    ("workload", Name::OfJob(OfJob::Workload)),
    ("isl", Name::OfJob(OfJob::Isl)),
    ("osl", Name::OfJob(OfJob::Osl)),
    ("conc", Name::OfJob(OfJob::Conc)),
    ("workers", Name::OfJob(OfJob::Workers)),
    ("nodes", Name::OfJob(OfJob::Nodes)),
    ("gpus", Name::OfJob(OfJob::Gpus)),
    ("name", Name::OfJob(OfJob::Name)),
    ("file", Name::OfJob(OfJob::File)),
    ("recipe", Name::OfJob(OfJob::Recipe)),
    ("band", Name::OfJob(OfJob::Band)),
    ("variant", Name::OfJob(OfJob::Variant)),
    ("srt-version", Name::OfJob(OfJob::SrtVersion)),
    ("eval", Name::OfJob(OfJob::Eval)),
    ("dram", Name::OfJob(OfJob::Dram)),
];

/// The first word of every name.
pub(super) fn words() -> impl Iterator<Item = &'static str> {
    let with_keys = ["flags", "env", "srt", "inferencex", "client", "model", "hardware", "parallel", "speculative"];
    PLAIN.iter().map(|(word, _)| *word).chain(with_keys)
}

impl Name {
    /// The name that a path starts with, and how many of its keys that takes. `None` if its first word is no name.
    pub(super) fn parse(head: &ast::Name, keys: &[ast::Name]) -> Result<Option<(Self, usize)>, Diagnostic> {
        let all = |from: usize| keys[from..].iter().map(|key| key.text.clone()).collect();
        let part = |make: fn(Option<&'static str>) -> Self, known: &[&'static str]| match keys.first() {
            None => Ok((make(None), 0)),
            Some(key) => one_of(head, key, known).map(|part| (make(Some(part)), 1)),
        };
        let facts = |setting: Setting| setting.fact_fields().iter().map(|field| field.name).collect::<Vec<_>>();
        Ok(Some(match head.text.as_str() {
            "flags" => (Self::Flags(all(0)), keys.len()),
            "env" => (Self::Env(all(0)), keys.len()),
            "srt" => (Self::Srt(all(0)), keys.len()),
            "inferencex" => (Self::Inferencex(all(0)), keys.len()),
            "client" => match one_of(head, keys.first().unwrap_or(head), &["flags", "env"])? {
                "flags" => (Self::ClientFlags(all(1)), keys.len()),
                _ => (Self::ClientEnv(all(1)), keys.len()),
            },
            "model" => part(Self::Model, &facts(Setting::Model))?,
            "hardware" => part(Self::Hardware, &facts(Setting::Hardware))?,
            "parallel" => part(Self::Parallel, PARALLEL)?,
            "speculative" => part(Self::Speculative, SPECULATIVE)?,
            word => match (PLAIN.iter().find(|(known, _)| *known == word), keys.first()) {
                (None, _) => return Ok(None),
                (Some((_, name)), None) => (name.clone(), 0),
                (Some(_), Some(key)) => return one_of(head, key, &[]).map(|_| None),
            },
        }))
    }

    /// Whether its value may differ between the roles of a job.
    pub(super) fn is_per_role(&self) -> bool {
        match self {
            Self::Shared(_) | Self::Flags(_) | Self::Env(_) | Self::Parallel(_) | Self::Speculative(_) => true,
            Self::Cap(_) | Self::OfWorker(OfWorker::Role | OfWorker::RunsDynamo | OfWorker::Connectors) => true,
            Self::OfJob(name) => matches!(name, OfJob::Workers | OfJob::Nodes | OfJob::Gpus),
            _ => false,
        }
    }

    /// Whether one worker is too little to tell its value.
    pub(super) fn needs_job(&self) -> bool {
        let is_section = matches!(self, Self::Srt(_) | Self::Inferencex(_) | Self::ClientFlags(_) | Self::ClientEnv(_));
        is_section || matches!(self, Self::InRole(..) | Self::OfJob(_))
    }

    pub(super) fn is_conc(&self) -> bool {
        matches!(self, Self::OfJob(OfJob::Conc))
    }

    /// Whether it is never `true` or `false`, so that it is a slip as a whole condition.
    pub(super) fn is_no_condition(&self) -> bool {
        match self {
            Self::InRole(_, name) => name.is_no_condition(),
            Self::Model(None) | Self::Hardware(None) | Self::Speculative(None) | Self::Cap(_) => true,
            Self::Parallel(part) => *part != Some("dp-attention"),
            Self::OfWorker(name) => *name != OfWorker::RunsDynamo,
            Self::OfJob(name) => *name != OfJob::Eval,
            _ => false,
        }
    }

    /// A warning if this is a flag or a field that looks misspelt, and so would always be unset.
    pub(super) fn doubt(&self, keys: &[ast::Name]) -> Option<Diagnostic> {
        match self {
            Self::Flags(_) => doubt_flag(keys.first()?),
            Self::Srt(path) => doubt_field(path, keys),
            _ => None,
        }
    }
}

fn one_of(owner: &ast::Name, key: &ast::Name, known: &[&'static str]) -> Result<&'static str, Diagnostic> {
    known.iter().copied().find(|name| *name == key.text).ok_or_else(|| {
        let fault = RuleId::UnknownName.error(key.span, format!("`{}` has no `{}`", owner.text, key.text));
        let fault = if known.is_empty() { fault } else { fault.help(format!("it has {}", listing(known))) };
        fault.suggest(suggest::nearest(&key.text, known.iter().copied()))
    })
}

/// A patched image may have any flag, so only one that is near a known flag is doubted.
fn doubt_flag(key: &ast::Name) -> Option<Diagnostic> {
    let (sets, spelt) = (EngineKind::ALL.iter().map(|engine| &FlagCatalog::of(*engine).flags), dashed(&key.text));
    if sets.clone().any(|set| set.named(&key.text).or_else(|| set.named(&spelt)).is_some()) {
        return None;
    }
    let known = sets.flat_map(|set| set.iter(Window::ANY)).flat_map(|flag| flag.spellings());
    let nearest = suggest::nearest_within(&key.text, known, 2)?;
    Some(RuleId::EngineFlag.warning(key.span, format!("no engine has a flag `{}`", key.text)).suggest(Some(nearest)))
}

fn doubt_field(path: &[Text], keys: &[ast::Name]) -> Option<Diagnostic> {
    for (at, key) in keys.iter().enumerate() {
        let found = [Schema::V1, Schema::V2].map(|schema| fields::at(schema, &path[..=at]));
        if found.iter().all(Option::is_none) {
            let known = fields::below(None, &path[..at], None).into_iter().map(|field| field.name);
            let message = format!("srt-slurm has no field `{}`, so it is never set", path[..=at].join("."));
            return Some(RuleId::UnknownKey.warning(key.span, message).suggest(suggest::nearest(&key.text, known)));
        }
        // The keys of a free map are anybody's.
        if found.iter().flatten().any(|field| field.children.is_empty()) {
            break;
        }
    }
    None
}
