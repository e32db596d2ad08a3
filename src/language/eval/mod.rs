//! Evaluates one band at one point. For each slot, the last assignment whose conditions hold wins.
//!
//! A [`Table`] sorts a plan's assignments by slot, once. A [`Point`] then computes values on demand, so that a name
//! means the setting's final value, and builds the job and its [`Script`].

mod guards;
pub(crate) mod history;
mod job;
mod lookup;
mod read;
mod replay;
mod role;
mod script;
mod settings;
mod sizes;
mod slots;
mod table;
mod template;

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
pub(crate) use job::Naming;
pub(crate) use script::Script;
pub(crate) use table::{Sorted, Table, Tables, accuracy_context};

use self::replay::Trace;
use self::slots::Step;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::Span;
use crate::catalog::{EngineKind, Release};
use crate::engine::{RoleKind, Settings};
use crate::expr::{self, Datum, Failed, Ledger, Reference, Scope};
use crate::language::resolve::Action;
use crate::srt::Workload;

/// About as many values as one job computes.
const USUAL_TASKS: usize = 12;

/// `workload` is computed first, then `conc`, then the rest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Workload,
    Conc(Option<Workload>),
    At { workload: Option<Workload>, conc: Option<i64> },
}

pub(crate) struct Point<'t> {
    table: &'t Table<'t>,
    stage: Stage,
    pub(crate) ledger: Ledger,
    /// Something has read `conc`, so the result may differ from point to point.
    pub(crate) read_conc: bool,
    /// A value was left out because it failed.
    pub(crate) partial: bool,
    /// `workload` or `conc` failed, so what reads the one that is absent fails without a word.
    pub(crate) axes_failed: bool,
    /// A whole section is being gathered, which leaves out a key that fails.
    is_lenient: bool,
    memo: HashMap<Task, Result<Datum, Failed>>,
    /// What `parallel` and `speculative` stand for, by assignment and role.
    groups: Vec<(Task, Result<Rc<Settings>, Failed>)>,
    /// What is being computed, outermost first.
    stack: Vec<(Task, Step<'t>)>,
    trace: Trace,
    engine: Option<EngineKind>,
    release: Option<Release>,
    dram: Option<Datum>,
}

/// An assignment's value, or its conditions, in one role.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Task {
    position: usize,
    role: Option<RoleKind>,
    is_condition: bool,
}

impl<'t> Point<'t> {
    pub(crate) fn new(table: &'t Table<'t>, stage: Stage) -> Self {
        Self {
            table,
            stage,
            ledger: Ledger::default(),
            read_conc: false,
            partial: false,
            axes_failed: false,
            is_lenient: false,
            memo: HashMap::default(),
            groups: Vec::new(),
            stack: Vec::new(),
            trace: Trace::default(),
            engine: None,
            release: None,
            dram: None,
        }
    }

    /// The value of `dram`, if anything has needed it.
    pub(crate) fn known_dram(&self) -> Option<i64> {
        if let Some(Datum::Int(gigabytes, _)) = self.dram { Some(gigabytes) } else { None }
    }

    fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        self.ledger.fail(diagnostic)
    }

    fn run(&mut self, task: Task) -> Result<Datum, Failed> {
        let (is_traced, spent) = (self.is_tracing(), self.ledger.spent());
        let result = self.once(task);
        if is_traced {
            self.trace.note(task, self.ledger.spent() - spent);
        }
        result
    }

    /// Whether what is evaluated now goes into a trace, so that no cache may hide it.
    fn is_tracing(&self) -> bool {
        self.trace.is_on() && self.stack.is_empty()
    }

    /// Computes once for each role, and turns a value that needs itself into an error that shows the way round.
    fn once(&mut self, task: Task) -> Result<Datum, Failed> {
        if let Some(known) = self.memo.get(&task) {
            return known.clone();
        }
        if let Some(start) = self.stack.iter().position(|(pending, _)| *pending == task) {
            return Err(self.fail(cycle(&self.stack[start..])));
        }
        let step = self.table.step(task.position);
        self.ledger.check(limits::READ_CHAIN, self.stack.len(), step.assignment.span)?;
        self.stack.push((task, *step));
        let bindings = self.table.bindings(step);
        let mut frame = Frame { point: self, bindings, role: task.role, step: Some(*step) };
        let result = limits::with_stack(|| match &step.assignment.action {
            Action::Set { value, .. } if !task.is_condition => expr::evaluate(value, &mut frame),
            _ => frame.satisfies(&step.assignment.scope).map(Datum::Bool),
        });
        self.stack.pop();
        let result =
            result.and_then(|datum| self.ledger.spend(datum.own_bytes(), step.assignment.span).map(|()| datum));
        if self.memo.is_empty() {
            self.memo.reserve(USUAL_TASKS);
        }
        self.memo.insert(task, result.clone());
        result
    }
}

fn cycle(chain: &[(Task, Step)]) -> Diagnostic {
    // Starting at the first place in the source makes one report of the cycle, wherever it was entered.
    let first = (0..chain.len()).min_by_key(|at| chain[*at].1.assignment.span).unwrap_or(0);
    let round: Vec<_> = chain[first..].iter().chain(&chain[..=first]).map(|(_, step)| step.assignment).collect();
    let names: Vec<String> = round.iter().map(|assignment| assignment.path()).collect();
    let fault = RuleId::Cycle
        .error(round[0].span, format!("`{}` needs its own value: {}", names[0], names.join(" → ")))
        .help("a name means the final value; `super` is the value that an assignment replaces");
    round.iter().fold(fault, |fault, assignment| fault.related(assignment.span, "this is part of the cycle"))
}

/// The scope of one expression.
struct Frame<'a, 't> {
    point: &'a mut Point<'t>,
    bindings: &'t [Option<Datum>],
    role: Option<RoleKind>,
    /// The assignment that `super` looks behind.
    step: Option<Step<'t>>,
}

impl Scope for Frame<'_, '_> {
    #[inline]
    fn binding(&self, index: usize) -> Result<Datum, Failed> {
        self.bindings.get(index).cloned().flatten().ok_or(Failed)
    }

    fn read(&mut self, reference: &Reference, span: Span) -> Result<Option<Datum>, Failed> {
        match (reference, &self.step) {
            (Reference::Super, Some(step)) => self.point.replaced_by(step, self.role),
            _ => self.point.read(reference, self.role, span),
        }
    }

    fn role(&self) -> Option<RoleKind> {
        self.role
    }

    #[inline]
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.point.ledger
    }
}

fn tracked(value: i64, formula: crate::base::value::Formula) -> Datum {
    Datum::Int(value, Some(Arc::new(formula)))
}
