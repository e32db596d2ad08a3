//! Computes a part of a job, such as a role's flags, once for all the jobs in which it comes out the same.
//!
//! Given the assignments, such a result depends only on the conditions and expressions that were evaluated for it.
//! Which one is evaluated next follows from the values so far, so the evaluations seen form a decision tree. A later
//! job walks that tree, evaluating the same things in the same order, and finds the result at a leaf.

use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use by_address::ByAddress;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::job::WorkerKey;
use super::role::RoleSettings;
use super::template::{Template, TemplateKey};
use super::{Point, Task};
use crate::base::diagnostic::Shared;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::{Method, Parallel, RoleKind, Worker};
use crate::expr::{Datum, Facts, Failed};

/// About how many bytes one core keeps for later jobs.
const MOST_KEPT: usize = 8 << 20;

/// How many parts are kept on trial, and how many more for each that a later job takes.
const TRIAL_PARTS: usize = 512;
const PARTS_PER_REUSE: usize = 8;

/// Roughly the bytes of an entry of a map, with its text and what a worker works out about it.
pub(super) const ENTRY_WEIGHT: usize = 3 * size_of::<Entry>();
/// Longer text is seldom the same twice.
const LONGEST_ANSWER: usize = 256;

/// The trees of one set of assignments, for each kind of part.
#[derive(Default)]
pub(super) struct Replays {
    pub(super) engine: Trees<(), EngineKind>,
    pub(super) release: Trees<(), Release>,
    pub(super) flags: Trees<RoleKind, Map>,
    pub(super) env: Trees<RoleKind, Map>,
    pub(super) gpus: Trees<RoleKind, (i64, Span)>,
    pub(super) roles: Trees<RoleKind, Arc<RoleSettings>>,
    pub(super) templates: Trees<TemplateKey, Arc<Template>>,
    pub(super) workers: Trees<WorkerKey, Shared<Worker>>,
    pub(super) kept: Kept,
    pub(super) uptake: Uptake,
}

/// A tree for each key. Its nodes are stored by the way that leads to them.
pub(super) struct Trees<Key, Part>(Mutex<HashMap<Way<Key>, Node<Part>>>);

#[derive(PartialEq, Eq, Hash)]
enum Way<Key> {
    Root(Key),
    After(NodeId, Answer),
}

type NodeId = usize;

#[derive(Clone)]
enum Node<Part> {
    Ask(NodeId, Task),
    Leaf {
        part: Part,
        /// The bytes that it counts for against the limit on computed values.
        spent: usize,
        is_reused: bool,
    },
}

/// A value that holds no place and no formula, so that equal ones have the same effect.
#[derive(PartialEq, Eq, Hash)]
enum Answer {
    Null,
    Bool(bool),
    Int(i64),
    Decimal(Text),
    Str(Text),
    Engine(EngineKind),
    Model(ByAddress<Arc<Facts>>),
    Hardware(ByAddress<Arc<Facts>>),
    Parallel(Arc<Parallel>),
    Speculative(Option<Box<Speculation>>),
}

type Speculation = (Method, i64, Option<Text>, Option<i64>);

impl Answer {
    fn of(datum: &Datum) -> Option<Self> {
        Some(match datum {
            Datum::Null => Self::Null,
            Datum::Bool(value) => Self::Bool(*value),
            Datum::Int(value, None) => Self::Int(*value),
            Datum::Decimal(digits) => Self::Decimal(digits.clone()),
            Datum::Str(text) if text.len() <= LONGEST_ANSWER => Self::Str(text.clone()),
            Datum::Engine(kind) => Self::Engine(*kind),
            Datum::Model(facts) => Self::Model(ByAddress(facts.clone())),
            Datum::Hardware(facts) => Self::Hardware(ByAddress(facts.clone())),
            Datum::Parallel(parallel) => Self::Parallel(parallel.clone()),
            Datum::Speculative(None) => Self::Speculative(None),
            Datum::Speculative(Some(it)) if it.acceptance.is_none() => {
                Self::Speculative(Some(Box::new((it.method, it.tokens, it.draft.clone(), it.topk))))
            }
            _ => return None,
        })
    }

    fn bytes(&self) -> usize {
        let facts = if let Self::Model(facts) | Self::Hardware(facts) = self { facts.0.stated.memory() } else { 0 };
        size_of::<(Way<WorkerKey>, Node<Map>)>() + facts
    }
}

/// Counts the memory of tables and their trees.
#[derive(Clone, Default)]
pub(super) struct Kept(Arc<AtomicUsize>);

impl Kept {
    pub(super) fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MOST_KEPT
    }
}

/// Counts the parts that were kept and those that came again. Where the jobs all differ, keeping only fills memory.
#[derive(Default)]
pub(super) struct Uptake {
    kept: AtomicUsize,
    reused: AtomicUsize,
}

impl Uptake {
    fn is_worth_keeping(&self) -> bool {
        self.kept.load(Ordering::Relaxed) < TRIAL_PARTS + PARTS_PER_REUSE * self.reused.load(Ordering::Relaxed)
    }
}

impl<Key, Part> Default for Trees<Key, Part> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Eq + Hash, Part: Clone> Trees<Key, Part> {
    fn nodes(&self) -> MutexGuard<'_, HashMap<Way<Key>, Node<Part>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The node as it was before this visit, which marks a leaf as reused.
    fn visit(&self, way: &Way<Key>) -> Option<Node<Part>> {
        let mut nodes = self.nodes();
        let node = nodes.get_mut(way)?;
        let before = node.clone();
        if let Node::Leaf { is_reused, .. } = node {
            *is_reused = true;
        }
        Some(before)
    }

    fn learn(&self, key: Key, answers: Vec<(Task, Answer)>, leaf: Node<Part>) {
        let (nodes, mut way) = (&mut *self.nodes(), Way::Root(key));
        for (task, answer) in answers {
            let unused = nodes.len();
            match nodes.entry(way).or_insert(Node::Ask(unused, task)) {
                Node::Ask(id, asked) if *asked == task => way = Way::After(*id, answer),
                _ => return,
            }
        }
        nodes.insert(way, leaf);
    }
}

/// What a point has evaluated for the results that it is computing.
#[derive(Default)]
pub(super) struct Trace {
    /// How many such results are being computed, one inside the other.
    depth: usize,
    /// The outermost evaluations only. If `batch = size` is one, `size` is not, since its effect shows in `batch`.
    tasks: Vec<Task>,
    /// The bytes that those evaluations took. A replay runs them again, so a leaf must not count them too.
    spent: usize,
}

impl Trace {
    pub(super) fn is_on(&self) -> bool {
        self.depth > 0
    }

    pub(super) fn note(&mut self, task: Task, spent: usize) {
        self.tasks.push(task);
        self.spent += spent;
    }
}

impl Point<'_> {
    /// The part that an earlier job computed for this key and the same answers, or else a new one.
    ///
    /// `compute` may depend on the point only through `key` and the conditions and expressions of assignments.
    /// `weight` gives about the bytes that keeping a part takes.
    pub(super) fn replayed<Key: Clone + Eq + Hash, Part: Clone>(
        &mut self,
        trees: &Trees<Key, Part>,
        key: Key,
        weight: fn(&Part) -> usize,
        compute: impl FnOnce(&mut Self) -> Result<Part, Failed>,
    ) -> Result<Part, Failed> {
        if let Some(part) = self.replay(trees, key.clone()) {
            return Ok(part);
        }
        let Replays { kept, uptake, .. } = self.table.replays();
        if kept.is_full() || !uptake.is_worth_keeping() {
            return compute(self);
        }
        let own_spent = |point: &Self| point.ledger.spent() - point.trace.spent;
        let (first_task, spent, faults) = (self.trace.tasks.len(), own_spent(self), self.ledger.diagnostics.len());
        let was_partial = std::mem::take(&mut self.partial);
        self.trace.depth += 1;
        let result = compute(self);
        self.trace.depth -= 1;
        let is_clean = !self.partial && self.ledger.diagnostics.len() == faults;
        self.partial |= was_partial;

        if let Ok(part) = &result
            && is_clean
            && let Some(answers) = self.answers_since(first_task)
        {
            let spent = own_spent(self) - spent;
            kept.add(spent + weight(part) + answers.iter().map(|(_, answer)| answer.bytes()).sum::<usize>());
            uptake.kept.fetch_add(1, Ordering::Relaxed);
            trees.learn(key, answers, Node::Leaf { part: part.clone(), spent, is_reused: false });
        }
        result
    }

    /// A setting that is read often, and that this point may have `known` already.
    ///
    /// A trace must see the expressions behind it every time, and a replay runs just those.
    pub(super) fn remembered<Part: Copy>(
        &mut self,
        known: Option<Part>,
        trees: &Trees<(), Part>,
        compute: impl FnOnce(&mut Self) -> Result<Part, Failed>,
    ) -> Result<Part, Failed> {
        if self.is_tracing() {
            return self.replayed(trees, (), |_| size_of::<Part>(), compute);
        }
        known.map_or_else(|| compute(self), Ok)
    }

    fn replay<Key: Eq + Hash, Part: Clone>(&mut self, trees: &Trees<Key, Part>, key: Key) -> Option<Part> {
        let mut way = Way::Root(key);
        loop {
            match trees.visit(&way)? {
                Node::Ask(id, task) => way = Way::After(id, Answer::of(&self.run(task).ok()?)?),
                Node::Leaf { part, spent, is_reused } => {
                    if !is_reused {
                        self.table.replays().uptake.reused.fetch_add(1, Ordering::Relaxed);
                    }
                    return self.ledger.spend_if_free(spent).then_some(part);
                }
            }
        }
    }

    fn answers_since(&self, first_task: usize) -> Option<Vec<(Task, Answer)>> {
        let tasks: IndexSet<Task, RandomState> = self.trace.tasks[first_task..].iter().copied().collect();
        tasks.into_iter().map(|task| Some((task, Answer::of(self.memo.get(&task)?.as_ref().ok()?)?))).collect()
    }
}
