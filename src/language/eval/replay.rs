//! Computes a role's settings, or a job's pattern, once for all the jobs in which they come out the same.
//!
//! Given the assignments, such a result depends only on the conditions and expressions that were evaluated for it.
//! Which one is evaluated next follows from the values so far, so the evaluations seen form a decision tree. A later
//! job walks that tree, evaluating the same things in the same order, and finds the result at a leaf.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::pattern::{Outline, Pattern};
use super::worker::Worker;
use super::{Point, Task};
use crate::base::value::{Entry, Map, Text};
use crate::catalog::EngineKind;
use crate::engine::{Method, Parallel, RoleKind};
use crate::expr::{Datum, Facts, Failed};

/// About how many bytes one core keeps for later jobs.
const MOST_KEPT: usize = 8 << 20;

/// Roughly the bytes of an entry, with its text and its share of the notes.
const ENTRY_WEIGHT: usize = 4 * size_of::<Entry>();

/// About how many fields a pattern has beside those that the recipe states.
const IMPLIED_FIELDS: usize = 16;

/// Longer text is seldom the same twice.
const LONGEST_ANSWER: usize = 256;

/// What is being computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Worker(RoleKind),
    Flags(RoleKind),
    Env(RoleKind),
    Pattern(Outline),
}

/// The trees of one set of assignments.
pub(super) struct Replays {
    trees: Mutex<Trees>,
    kept: Kept,
}

/// Each node, by the way that leads to it.
type Trees = HashMap<Way, Node>;

#[derive(PartialEq, Eq, Hash)]
enum Way {
    Root(Topic),
    After(NodeId, Answer),
}

type NodeId = usize;

#[derive(Clone)]
enum Node {
    Ask(NodeId, Task),
    /// With the bytes that it counts for against the limit on computed values.
    Leaf(Known, usize),
}

#[derive(Clone)]
enum Known {
    Section(Map),
    Worker(Worker),
    Pattern(Arc<Pattern>),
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
    Model(SameFacts),
    Hardware(SameFacts),
    Parallel(Arc<Parallel>),
    Speculative(Option<Box<Speculation>>),
}

/// Facts hold places, so only the very same ones are equal.
struct SameFacts(Arc<Facts>);

impl PartialEq for SameFacts {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SameFacts {}

impl Hash for SameFacts {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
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
            Datum::Model(facts) => Self::Model(SameFacts(facts.clone())),
            Datum::Hardware(facts) => Self::Hardware(SameFacts(facts.clone())),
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
        size_of::<(Way, Node)>() + facts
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

impl Replays {
    pub(super) fn new(kept: Kept) -> Self {
        Self { trees: Mutex::default(), kept }
    }

    fn trees(&self) -> MutexGuard<'_, Trees> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn learn(&self, topic: Topic, answers: Vec<(Task, Answer)>, known: Known, spent: usize) {
        let own = match &known {
            Known::Section(map) => map.len() * ENTRY_WEIGHT,
            Known::Worker(_) => ENTRY_WEIGHT,
            Known::Pattern(_) => IMPLIED_FIELDS * ENTRY_WEIGHT,
        };
        self.kept.add(spent + own + answers.iter().map(|(_, answer)| answer.bytes()).sum::<usize>());
        let (nodes, mut way) = (&mut *self.trees(), Way::Root(topic));
        for (task, answer) in answers {
            let unused = nodes.len();
            match nodes.entry(way).or_insert(Node::Ask(unused, task)) {
                Node::Ask(id, asked) if *asked == task => way = Way::After(*id, answer),
                _ => return,
            }
        }
        nodes.insert(way, Node::Leaf(known, spent));
    }
}

/// What a point has evaluated for the results that it is computing.
#[derive(Default)]
pub(super) struct Trace {
    /// How many such results are being computed, one inside the other.
    depth: usize,
    /// Without what these needed in turn, which shows in their values.
    tasks: Vec<Task>,
    /// The bytes that these took, since they take them again in a replay.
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
    /// A section that is shared with the other jobs in which it comes out the same.
    pub(super) fn shared_section(&mut self, topic: Topic, compute: impl FnOnce(&mut Self) -> Map) -> Map {
        match self.replayed(topic, |point| Ok(Known::Section(compute(point).into_shared()))) {
            Ok(Known::Section(map)) => map,
            _ => unreachable!("the topic of a section leads to one"),
        }
    }

    pub(super) fn shared_worker(
        &mut self,
        role: RoleKind,
        compute: impl FnOnce(&mut Self) -> Result<Worker, Failed>,
    ) -> Result<Worker, Failed> {
        match self.replayed(Topic::Worker(role), |point| compute(point).map(Known::Worker))? {
            Known::Worker(worker) => Ok(worker),
            _ => unreachable!("the topic of a worker leads to one"),
        }
    }

    pub(super) fn shared_pattern(
        &mut self,
        outline: Outline,
        compute: impl FnOnce(&mut Self) -> Result<Pattern, Failed>,
    ) -> Result<Arc<Pattern>, Failed> {
        match self.replayed(Topic::Pattern(outline), |point| Ok(Known::Pattern(compute(point)?.into())))? {
            Known::Pattern(pattern) => Ok(pattern),
            _ => unreachable!("the topic of a pattern leads to one"),
        }
    }

    /// `compute` may depend on the point only through the conditions and expressions of assignments.
    fn replayed(
        &mut self,
        topic: Topic,
        compute: impl FnOnce(&mut Self) -> Result<Known, Failed>,
    ) -> Result<Known, Failed> {
        if let Some(known) = self.replay(topic) {
            return Ok(known);
        }
        let own_spent = |point: &Self| point.ledger.spent() - point.trace.spent;
        let (first_task, spent, faults) = (self.trace.tasks.len(), own_spent(self), self.ledger.diagnostics.len());
        let was_partial = std::mem::take(&mut self.partial);
        self.trace.depth += 1;
        let result = compute(self);
        self.trace.depth -= 1;
        let is_clean = !self.partial && self.ledger.diagnostics.len() == faults;
        self.partial |= was_partial;

        let replays = self.table.replays();
        if let Some(known) = result.as_ref().ok().filter(|_| is_clean && !replays.kept.is_full())
            && let Some(answers) = self.answers_since(first_task)
        {
            replays.learn(topic, answers, known.clone(), own_spent(self) - spent);
        }
        result
    }

    fn replay(&mut self, topic: Topic) -> Option<Known> {
        let mut way = Way::Root(topic);
        loop {
            let node = self.table.replays().trees().get(&way)?.clone();
            match node {
                Node::Ask(id, task) => way = Way::After(id, Answer::of(&self.run(task).ok()?)?),
                Node::Leaf(known, spent) => return self.ledger.spend_if_free(spent).then_some(known),
            }
        }
    }

    fn answers_since(&self, first_task: usize) -> Option<Vec<(Task, Answer)>> {
        let tasks: IndexSet<Task, RandomState> = self.trace.tasks[first_task..].iter().copied().collect();
        tasks.into_iter().map(|task| Some((task, Answer::of(self.memo.get(&task)?.as_ref().ok()?)?))).collect()
    }
}
