//! Rules that are written as source: the engines' demands in `catalog/demands`, and a project's own.
//!
//! [`compile`] turns a `rule` declaration into a [`WrittenRule`], and `run` checks it on a job or a worker.

mod compile;
mod demands;
mod evaluate;
mod example;
mod finding;
mod names;
mod operators;
mod own;
mod read;
mod recent;
mod releases;
mod run;

pub(crate) use compile::{Surroundings, compile};
pub(crate) use demands::{Demand, demands, preload};
pub(crate) use example::Examples;
pub(crate) use own::OwnRules;
pub(crate) use run::{check_job_demands, check_own, check_pair_demands, check_worker_demands};

use self::names::Name;
use self::releases::Releases;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Sources, Span, printable};
use crate::base::value::Text;
use crate::expr::Term;

pub(crate) struct WrittenRule {
    pub(crate) name: Text,
    pub(crate) name_span: Span,
    /// The whole declaration.
    pub(crate) span: Span,
    /// What its findings are reported as: the rule after its colon, or else itself.
    pub(crate) id: RuleId,
    pub(crate) summary: Option<Text>,
    /// Where the rule comes from, such as a file of the engine.
    pub(crate) source: Option<Text>,
    /// A digest of the engine's message, by which a tool finds the check in other releases.
    pub(crate) anchor: Option<Text>,
    pub(crate) releases: Option<Releases>,
    pub(crate) examples: Examples,
    /// It applies only to a role that states one of these, if there are any.
    about: Vec<Name>,
    body: Block,
    scope: Scope,
}

/// What the terms of one rule, or of one shared `let`, refer to by number.
#[derive(Default)]
struct Scope {
    names: Vec<Name>,
    lets: Vec<Term>,
}

#[derive(Default)]
struct Block {
    steps: Vec<Step>,
    /// These two hold for the requirements below, unless a block further in has its own.
    help: Option<Term>,
    level: Option<Term>,
}

enum Step {
    When { condition: Term, then: Box<Block>, otherwise: Box<Block> },
    Require { condition: Term, message: Term },
}

impl WrittenRule {
    /// Keeps a rule with a fault from running. Its name stays known, so that an `allow` of it is no second fault.
    fn disable(&mut self) {
        (self.body, self.examples) = Default::default();
    }

    /// Whether a finding is this rule's, even if others are reported under the same name.
    pub(crate) fn has_made(&self, finding: &Diagnostic) -> bool {
        finding.rule == self.id && finding.subject.split(' ').next() == Some(&self.name)
    }

    /// What it finds, in one line.
    pub(crate) fn summary(&self, sources: &Sources) -> String {
        self.summary.as_deref().map_or_else(|| format!("The rule at {}", sources.place(self.span)), printable)
    }

    /// Its page in Markdown, as a built-in rule has one.
    pub(crate) fn page(&self, sources: &Sources) -> String {
        let lines: Vec<String> =
            sources.text(self.span).lines().map(|line| printable(&line.replace('\t', "  "))).collect();
        let summary = self.summary.as_deref().map(|text| format!("{}\n\n", printable(text))).unwrap_or_default();
        let place = printable(&sources.place(self.span));
        format!("## {}\n\n{summary}Declared at {place}:\n\n````recipe\n{}\n````\n", self.name, lines.join("\n"))
    }

    fn reads(&self, is_such: fn(&Name) -> bool) -> bool {
        self.scope.names.iter().chain(&self.about).any(is_such)
    }
}
