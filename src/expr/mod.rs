//! Expressions with their names resolved, and their evaluation. What a name holds is up to a [`Scope`].

mod datum;
mod decimal;
mod evaluate;
mod functions;
mod lower;
mod operators;
mod setting;
mod test;
mod words;

pub(crate) use datum::{Datum, Facts, Field, Item, Record, Topology};
pub(crate) use decimal::Decimal;
pub(crate) use evaluate::{element, evaluate, expect_bool, expect_text, mismatch, pin};
pub(crate) use functions::Function;
pub(crate) use lower::{Constants, Lower, fields};
pub(crate) use operators::apply;
pub(crate) use setting::{ReadOnly, Setting, Shape};
pub(crate) use test::Test;
pub(crate) use words::{PRECISIONS, built_in, built_in_names};

use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::syntax::ast::{Name, Operator};

/// What a step that copies nothing counts for in the [`Ledger`], so that its limit bounds time as well as memory.
pub(crate) const STEP_BYTES: usize = 8;
/// A constant of at most these bytes counts only as a step, since the size of the source bounds all such.
pub(crate) const SMALL_CONSTANT: usize = 256;

#[derive(Debug)]
pub(crate) struct Term {
    pub(crate) kind: TermKind,
    pub(crate) span: Span,
}

impl Term {
    /// The terms directly inside this one, from left to right.
    pub(crate) fn operands(&self) -> Vec<&Term> {
        match &self.kind {
            TermKind::Has(inner) | TermKind::Field(inner, _) | TermKind::Negate(inner) | TermKind::Not(inner) => {
                vec![inner]
            }
            TermKind::Text(terms) | TermKind::List(terms) => terms.iter().collect(),
            TermKind::Map(entries) => entries.iter().map(|(_, term)| term).collect(),
            TermKind::Index(left, right) | TermKind::Binary(_, left, right) => vec![left, right],
            TermKind::If(condition, then, otherwise) => vec![condition, then, otherwise],
            TermKind::Call(_, arguments) => arguments.iter().flatten().collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) enum TermKind {
    Constant(Datum),
    /// A loop's variable or constant, counted from the outermost.
    Binding(usize),
    Read(Reference),
    Has(Box<Term>),
    Text(Vec<Term>),
    List(Vec<Term>),
    Map(Vec<(Vec<Name>, Term)>),
    Field(Box<Term>, Name),
    Index(Box<Term>, Box<Term>),
    Negate(Box<Term>),
    Not(Box<Term>),
    Binary(Operator, Box<Term>, Box<Term>),
    If(Box<Term>, Box<Term>, Box<Term>),
    /// One argument for each of the function's parameters.
    Call(Function, Vec<Option<Term>>),
    /// A name that nothing defines, in a profile. That is an error only for a recipe that reads it.
    Unknown(Diagnostic),
    /// Its fault is already reported.
    Failed,
}

/// A name whose value depends on the deployment.
#[derive(Clone, Debug)]
pub(crate) enum Reference {
    Setting {
        setting: Setting,
        role: Option<RoleKind>,
        keys: Vec<Text>,
    },
    ReadOnly(ReadOnly),
    /// A body's `let`, which hides the declaration or built-in of its name.
    Variable {
        name: Text,
        hidden: Option<Datum>,
    },
    Super,
    /// In a rule, by its place among the names that the rule reads.
    OfRule(usize),
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Setting { setting, role, keys } => {
                let head = role.map(RoleKind::name).into_iter().chain([setting.name()]);
                f.write_str(&head.chain(keys.iter().map(Text::as_str)).collect::<Vec<_>>().join("."))
            }
            Self::ReadOnly(name) => f.write_str(name.name()),
            Self::Variable { name, .. } => f.write_str(name),
            Self::Super => f.write_str("super"),
            Self::OfRule(at) => write!(f, "name {at}"),
        }
    }
}

/// A fault was reported, so whatever needs this value stays silent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) trait Scope {
    fn binding(&self, index: usize) -> Result<Datum, Failed>;

    /// `None` if the name is unset.
    fn read(&mut self, reference: &Reference, span: Span) -> Result<Option<Datum>, Failed>;

    /// The role in which names are read.
    fn role(&self) -> Option<RoleKind> {
        None
    }

    fn ledger(&mut self) -> &mut Ledger;
}

/// What an evaluation leaves behind besides its value.
#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The result holds for every `conc` and `dram` that pass these.
    pub(crate) tests: Vec<Test>,
    spent: usize,
}

impl Ledger {
    pub(crate) fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        self.diagnostics.push(diagnostic);
        Failed
    }

    /// Refuses `amount` if it is past the limit.
    #[inline]
    pub(crate) fn check(&mut self, limit: limits::Limit, amount: usize, span: Span) -> Result<(), Failed> {
        if amount > limit.max { Err(self.refuse(limit, span)) } else { Ok(()) }
    }

    #[cold]
    fn refuse(&mut self, limit: limits::Limit, span: Span) -> Failed {
        self.fail(limit.exceeded(span))
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.spent > limits::COMPUTED_BYTES.max
    }

    /// Counts memory if that stays within the limit, and says whether it does.
    pub(crate) fn spend_if_free(&mut self, bytes: usize) -> bool {
        let is_free = self.spent.saturating_add(bytes) <= limits::COMPUTED_BYTES.max;
        self.spent += if is_free { bytes } else { 0 };
        is_free
    }

    /// Counts memory before it is taken, since many values within the limit for one could still fill it.
    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize, span: Span) -> Result<(), Failed> {
        if self.is_exhausted() {
            return Err(Failed);
        }
        self.spent = self.spent.saturating_add(bytes);
        self.check(limits::COMPUTED_BYTES, self.spent, span)
    }
}
