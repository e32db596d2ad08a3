//! The engines' demands, which `catalog/demands` states as rules.
//!
//! Parsing them all would take longer than a whole check of one file. So a file is cut into its rules by their lines,
//! and a rule is compiled when the first worker states a flag that it is about.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

use foldhash::HashMap;

use super::compile::{Surroundings, compile, compile_value};
use super::names::Name;
use super::recent::FlagsRead;
use super::releases::Releases;
use super::{Scope, WrittenRule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::SourceFile;
use crate::catalog::{self, EngineKind, FlagCatalog, demand_files};
use crate::engine::{RoleKind, Worker, dashed};
use crate::expr::{Ledger, Term};
use crate::syntax::{self, ast};

pub(crate) struct Demand {
    pub(crate) name: &'static str,
    pub(crate) engine: EngineKind,
    /// The name of its file, without the extension.
    pub(crate) topic: &'static str,
    /// The whole declaration.
    pub(crate) text: &'static str,
    pub(super) releases: Option<Releases>,
    compiled: OnceLock<WrittenRule>,
    flags_read: OnceLock<FlagsRead>,
    is_claimed: AtomicBool,
}

/// A `let` of `names.recipe`, which every demand of its engine can read.
pub(crate) struct SharedLet {
    name: &'static str,
    engine: EngineKind,
    text: &'static str,
    compiled: OnceLock<(Term, Scope)>,
}

/// What a demand may read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Worker,
    /// The prefill and the decode worker.
    Pair,
    Job,
}

#[derive(Default)]
struct OfEngine {
    demands: Vec<Demand>,
    lets: HashMap<&'static str, SharedLet>,
    /// By [`Reach`].
    triggers: [Triggers; 3],
}

/// The places of the demands that are about each flag or variable.
#[derive(Default)]
struct Triggers {
    flags: HashMap<String, Vec<usize>>,
    variables: HashMap<&'static str, Vec<usize>>,
    always: Vec<usize>,
}

pub(crate) fn demands(engine: EngineKind) -> &'static [Demand] {
    &of(engine).demands
}

/// Has another core parse an engine's catalogs and shared names, for which its first job would otherwise wait.
pub(crate) fn preload(engine: EngineKind) {
    static STARTED: [Once; EngineKind::ALL.len()] = [const { Once::new() }; _];
    STARTED[engine as usize].call_once(|| {
        rayon::spawn(move || {
            catalog::load(engine);
            for shared in of(engine).lets.values() {
                shared.compiled();
            }
        });
    });
}

/// The demands about what some workers state, in the order of their files.
pub(super) fn triggered<'w>(
    engine: EngineKind,
    reach: Reach,
    workers: impl IntoIterator<Item = &'w Worker>,
) -> Vec<&'static Demand> {
    let known = of(engine);
    let triggers = &known.triggers[reach as usize];
    let mut places = Vec::new();
    let mut add = |about: Option<&Vec<usize>>| {
        if let Some(about) = about {
            places.extend_from_slice(about);
        }
    };
    add(Some(&triggers.always));
    for worker in workers {
        // Few demands read more than a worker, so there it is quicker to ask the worker for each flag that they name.
        if reach != Reach::Worker {
            for (name, about) in &triggers.flags {
                add(worker.flags.names(name).then_some(about));
            }
            for (name, about) in &triggers.variables {
                add(worker.variable(name).is_some().then_some(about));
            }
            continue;
        }
        for stated in worker.flags.iter() {
            add(match stated.flag {
                Some(flag) => triggers.flags.get(flag.name),
                None => triggers.flags.get(dashed(&stated.entry.key).as_str()),
            });
        }
        for entry in worker.env.iter().chain(&worker.setup.shared_env) {
            add(triggers.variables.get(entry.key.as_str()));
        }
    }
    places.sort_unstable();
    places.dedup();
    places.into_iter().map(|at| &known.demands[at]).collect()
}

fn of(engine: EngineKind) -> &'static OfEngine {
    static ENGINES: [OnceLock<OfEngine>; EngineKind::ALL.len()] = [const { OnceLock::new() }; _];
    ENGINES[engine as usize].get_or_init(|| {
        let mut known = OfEngine::default();
        for (topic, text) in demand_files(engine) {
            for text in declarations(text) {
                known.add(engine, topic, text);
            }
        }
        known
    })
}

/// Each `rule` or `let` that starts a line, up to the next one.
fn declarations(text: &'static str) -> impl Iterator<Item = &'static str> {
    let lines = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let mut starts = lines.filter(|at| text[*at..].starts_with("rule ") || text[*at..].starts_with("let ")).peekable();
    std::iter::from_fn(move || Some(&text[starts.next()?..starts.peek().copied().unwrap_or(text.len())]))
}

/// What follows a field's `=`: a whole list, or the rest of the line.
fn field(text: &'static str, start: &str) -> Option<&'static str> {
    let (_, value) = text.split_once(start)?;
    value.split(if value.starts_with('[') { ']' } else { '\n' }).next()
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

impl OfEngine {
    fn add(&mut self, engine: EngineKind, topic: &'static str, text: &'static str) {
        let name = text.split(|c| !is_in_word(c)).nth(1).unwrap_or_default();
        if text.starts_with("let ") {
            let earlier = self.lets.insert(name, SharedLet { name, engine, text, compiled: OnceLock::new() });
            return assert!(earlier.is_none(), "the demands declare `{name}` twice");
        }
        let text = text.rfind("\n}").map_or(text, |end| &text[..end + 2]);
        let (at, triggers) = (self.demands.len(), &mut self.triggers[reach(topic, text) as usize]);
        let about = field(text, "\n  about = ");
        triggers.always.extend(about.is_none().then_some(at));
        for item in about.unwrap_or_default().split([',', '[']) {
            let mut words = item.trim().split(['.', '"']).filter(|word| !word.is_empty());
            match (words.next(), words.next()) {
                (Some("env"), Some(name)) => triggers.variables.entry(name).or_default().push(at),
                (_, Some(name)) => {
                    let flags = &FlagCatalog::of(engine).flags;
                    let known = flags.named(name).or_else(|| flags.named(&dashed(name)));
                    let name = known.map_or_else(|| dashed(name).into(), |flag| flag.name.to_owned());
                    triggers.flags.entry(name).or_default().push(at);
                }
                _ => {}
            }
        }
        let releases = field(text, "\n  releases = ").and_then(|it| Releases::parse(it.split('"').skip(1).step_by(2)));
        let (compiled, flags_read, is_claimed) = Default::default();
        self.demands.push(Demand { name, engine, topic, text, releases, compiled, flags_read, is_claimed });
    }
}

/// Only the demands of a `job` file read more than a worker. Of those, each `prefill-decode-mismatch` reads just two.
fn reach(topic: &str, text: &str) -> Reach {
    // A demand starts with `rule NAME : PARENT`.
    let parent = text.split_whitespace().nth(3);
    match (topic.starts_with("job"), parent == Some(RuleId::PrefillDecodeMismatch.name())) {
        (false, _) => Reach::Worker,
        (true, true) => Reach::Pair,
        (true, false) => Reach::Job,
    }
}

/// `within` is the shared `let` being compiled, in which its own name is the built-in one.
struct InCatalog {
    engine: EngineKind,
    within: &'static str,
}

impl Surroundings for InCatalog {
    fn shared(&self, name: &str) -> Option<&'static SharedLet> {
        of(self.engine).lets.get(name).filter(|shared| shared.name != self.within)
    }

    fn doubts_names(&self) -> bool {
        false
    }
}

/// The demands are part of the binary, so a fault is one of the build, and a test compiles them all.
fn compiled<T>(name: &str, text: String, build: impl FnOnce(&ast::Statement, &mut Ledger) -> Option<T>) -> T {
    let (file, mut ledger) = (SourceFile::draft(name, text), Ledger::default());
    let tree = syntax::parse(&file, &mut ledger.diagnostics);
    let result = tree.statements.first().and_then(|statement| build(statement, &mut ledger));
    let fault = |it: &Diagnostic| format!("{} at `{}`", it.message, file.text.get(it.span.range()).unwrap_or_default());
    let faults: Vec<String> = ledger.diagnostics.iter().map(fault).collect();
    result.filter(|_| faults.is_empty()).unwrap_or_else(|| panic!("`{name}` of the demands is invalid: {faults:?}"))
}

impl Demand {
    /// True for the first caller only.
    pub(super) fn claim(&self) -> bool {
        !self.is_claimed.load(Ordering::Relaxed) && !self.is_claimed.swap(true, Ordering::Relaxed)
    }

    /// Without its examples, which take as long to parse as the rest.
    pub(super) fn rule(&self) -> &WrittenRule {
        self.compiled.get_or_init(|| {
            self.compile(self.text.split_once("\n  bad {").map_or(self.text.into(), |(head, _)| format!("{head}\n}}")))
        })
    }

    pub(super) fn flags_read(&self) -> &FlagsRead {
        self.flags_read.get_or_init(|| FlagsRead::by(&self.rule().scope, self.engine))
    }

    /// With its examples, whose spans are in [`Demand::text`].
    pub(crate) fn whole(&self) -> WrittenRule {
        let whole = self.compile(self.text.into());
        let is_cut_right = whole.releases == self.releases && whole.scope.names.len() == self.rule().scope.names.len();
        assert!(is_cut_right, "`{}` must have `releases` on a line of its own, and its examples last", self.name);
        assert!(
            needed_reach(&whole.scope, 0) <= reach(self.topic, self.text),
            "`{}` reads too much: only a `job` file goes past one worker, and `prefill-decode-mismatch` not past two",
            self.name
        );
        whole
    }

    fn compile(&self, text: String) -> WrittenRule {
        compiled(self.name, text, |statement, ledger| {
            let ast::StatementKind::Declaration(declaration) = &statement.kind else { return None };
            compile(declaration, statement.span, &mut InCatalog { engine: self.engine, within: "" }, ledger)
        })
    }
}

fn needed_reach(scope: &Scope, depth: usize) -> Reach {
    assert!(depth < 32, "the shared names of the demands form a cycle");
    scope.names.iter().map(|name| reach_of_name(name, depth)).max().unwrap_or(Reach::Worker)
}

fn reach_of_name(name: &Name, depth: usize) -> Reach {
    match name {
        Name::Shared(shared) => needed_reach(&shared.compiled().1, depth + 1),
        Name::InRole(RoleKind::Prefill | RoleKind::Decode, inner) => reach_of_name(inner, depth).max(Reach::Pair),
        other if other.needs_job() => Reach::Job,
        _ => Reach::Worker,
    }
}

impl SharedLet {
    pub(super) fn compiled(&self) -> &(Term, Scope) {
        self.compiled.get_or_init(|| {
            compiled(self.name, self.text.into(), |statement, ledger| {
                let ast::StatementKind::Let { value, .. } = &statement.kind else { return None };
                Some(compile_value(value, &mut InCatalog { engine: self.engine, within: self.name }, ledger))
            })
        })
    }
}
