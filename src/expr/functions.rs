//! The built-in functions, and the constructors of typed settings.

use std::sync::Arc;

use super::operators::{apply, compare, integers};
use super::{Datum, Failed, Item, Ledger, Topology, expect_text, mismatch, pin};
use crate::base::diagnostic::RuleId;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Arithmetic, Text};
use crate::engine::{Method, Parallel, Speculative};
use crate::srt::Workload;
use crate::syntax::ast::Operator;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Min,
    Max,
    RoundUp,
    Range,
    First,
    Number,
    Length,
    Sum,
    Lower,
    StartsWith,
    Agg,
    Disagg,
    Fixed,
    Tp,
    Tep,
    Dep,
    Speculate(Method),
}

pub(crate) struct Parameters {
    /// Empty for a function that takes any number of arguments.
    pub(crate) names: &'static [&'static str],
    pub(crate) required: usize,
    /// The parameters after these must be named.
    pub(crate) positional: usize,
}

impl Function {
    /// All but `has`, which takes a path and not a value.
    pub(crate) fn all() -> impl Iterator<Item = Function> {
        let plain = [Self::Min, Self::Max, Self::RoundUp, Self::Range, Self::Agg, Self::Disagg, Self::Fixed];
        let of_values = [Self::First, Self::Number, Self::Length, Self::Sum, Self::Lower, Self::StartsWith];
        plain
            .into_iter()
            .chain(of_values)
            .chain([Self::Tp, Self::Tep, Self::Dep])
            .chain(Method::ALL.map(Self::Speculate))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::RoundUp => "round-up",
            Self::Range => "range",
            Self::First => "first",
            Self::Number => "number",
            Self::Length => "length",
            Self::Sum => "sum",
            Self::Lower => "lower",
            Self::StartsWith => "starts-with",
            Self::Agg => "agg",
            Self::Disagg => "disagg",
            Self::Fixed => "fixed",
            Self::Tp => "tp",
            Self::Tep => "tep",
            Self::Dep => "dep",
            Self::Speculate(method) => method.name(),
        }
    }

    pub(crate) fn parameters(self) -> Parameters {
        let (names, required, positional): (&[&str], _, _) = match self {
            Self::Min | Self::Max | Self::First => (&[], 1, usize::MAX),
            Self::Number | Self::Length => (&["value"], 1, 1),
            Self::Sum => (&["list"], 1, 1),
            Self::Lower => (&["text"], 1, 1),
            Self::StartsWith => (&["text", "start"], 2, 2),
            Self::RoundUp => (&["n", "m"], 2, 2),
            Self::Range => (&["a", "b", "step"], 2, 3),
            Self::Agg => (&["n"], 1, 1),
            Self::Disagg => (&["p", "d"], 2, 2),
            Self::Fixed => (&["isl", "osl"], 2, 2),
            Self::Tp | Self::Tep | Self::Dep => (&["n", "ep", "dp", "pp", "dcp", "dp-attention"], 1, 1),
            Self::Speculate(_) => (&["k", "draft", "topk", "acceptance"], 1, 1),
        };
        Parameters { names, required, positional }
    }

    /// How it is called, for messages and the editor.
    pub(crate) fn signature(self) -> String {
        let Parameters { names, required, .. } = self.parameters();
        let spelt = names
            .iter()
            .enumerate()
            .map(|(at, name)| if at < required { name.to_string() } else { format!("{name} =") });
        let arguments = if names.is_empty() { "a, b, ...".into() } else { spelt.collect::<Vec<_>>().join(", ") };
        format!("{}({arguments})", self.name())
    }

    /// There is one entry in `arguments` for each parameter, and the required ones are present.
    pub(crate) fn call(self, arguments: &[Option<Item>], span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
        let required = |at: usize| arguments[at].as_ref().ok_or(Failed);
        match self {
            Self::Min => extreme(Arithmetic::Min, arguments, span, ledger),
            Self::Max => extreme(Arithmetic::Max, arguments, span, ledger),
            Self::RoundUp => round_up(required(0)?, required(1)?, span, ledger),
            Self::Range => range(required(0)?, required(1)?, arguments[2].as_ref(), span, ledger),
            Self::First => {
                let stated = arguments.iter().flatten().find(|item| !matches!(item.datum, Datum::Null));
                Ok(stated.map_or(Datum::Null, |item| item.datum.clone()))
            }
            Self::Number => {
                let Item { datum, span, .. } = required(0)?;
                datum
                    .as_number()
                    .ok_or_else(|| ledger.fail(mismatch("a number, or text that spells one", datum, *span)))
            }
            Self::Length => length(required(0)?, ledger),
            Self::Sum => sum(required(0)?, span, ledger),
            Self::Lower => Ok(Datum::Str(text(required(0)?, ledger)?.to_lowercase())),
            Self::StartsWith => {
                Ok(Datum::Bool(text(required(0)?, ledger)?.starts_with(text(required(1)?, ledger)?.as_str())))
            }
            Self::Agg => Ok(Datum::Topology(Topology::Aggregated(required(0)?.count(limits::WORKERS, ledger)?))),
            Self::Disagg => {
                let (prefill, decode) =
                    (required(0)?.count(limits::WORKERS, ledger), required(1)?.count(limits::WORKERS, ledger));
                Ok(Datum::Topology(Topology::Disaggregated(prefill?, decode?)))
            }
            Self::Fixed => {
                let (isl, osl) =
                    (required(0)?.count(limits::TOKENS, ledger), required(1)?.count(limits::TOKENS, ledger));
                Ok(Datum::Workload(Workload::Fixed { isl: isl?, osl: osl? }))
            }
            Self::Tp | Self::Tep | Self::Dep => self.parallel(arguments, ledger),
            Self::Speculate(method) => speculative(method, arguments, ledger),
        }
    }

    fn parallel(self, arguments: &[Option<Item>], ledger: &mut Ledger) -> Result<Datum, Failed> {
        let sizes = [0, 1, 2, 3, 4]
            .map(|at| arguments[at].as_ref().map(|item| item.count(limits::WORKER_GPUS, ledger)).transpose());
        let dp_attention = match &arguments[5] {
            None => (self == Self::Dep).then_some(true),
            Some(Item { datum: Datum::Bool(value), .. }) => Some(*value),
            Some(other) => return Err(ledger.fail(mismatch("`true` or `false`", &other.datum, other.span))),
        };
        let tp = sizes[0]?.ok_or(Failed)?;
        let ep = sizes[1]?.or((self != Self::Tp).then_some(tp));
        Ok(Datum::Parallel(Arc::new(Parallel { tp, ep, dp: sizes[2]?, pp: sizes[3]?, dcp: sizes[4]?, dp_attention })))
    }
}

fn extreme(which: Arithmetic, arguments: &[Option<Item>], span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let items: Vec<&Item> = match arguments {
        [Some(Item { datum: Datum::List(list), .. })] => list.content.iter().collect(),
        _ => arguments.iter().flatten().collect(),
    };
    let beats = if which == Arithmetic::Min { Operator::Less } else { Operator::Greater };
    let mut best: Option<Datum> = None;
    for item in items {
        best = Some(match (best, &item.datum) {
            (Some(best @ Datum::Int(..)), next @ Datum::Int(..)) => integers(which, &best, next, span, ledger)?,
            (Some(best), next @ (Datum::Int(..) | Datum::Decimal(_)))
                if compare(next, beats, &best, ledger) != Some(true) =>
            {
                best
            }
            (_, next @ (Datum::Int(..) | Datum::Decimal(_))) => next.clone(),
            (_, other) => return Err(ledger.fail(mismatch("a number", other, item.span))),
        });
    }
    best.ok_or_else(|| ledger.fail(RuleId::Type.error(span, "an empty list has no least or greatest item")))
}

fn text(item: &Item, ledger: &mut Ledger) -> Result<Text, Failed> {
    expect_text(&item.datum, item.span, ledger)
}

fn length(item: &Item, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let length = match &item.datum {
        Datum::List(list) => list.content.len(),
        Datum::Map(record) => record.content.len(),
        Datum::Str(text) => text.chars().count(),
        other => return Err(ledger.fail(mismatch("a list, a map or text", other, item.span))),
    };
    Ok(Datum::int(length as i64))
}

fn sum(list: &Item, span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let Datum::List(items) = &list.datum else { return Err(ledger.fail(mismatch("a list", &list.datum, list.span))) };
    let mut sum = Datum::int(0);
    for item in &items.content {
        if !matches!(item.datum, Datum::Int(..) | Datum::Decimal(_)) {
            return Err(ledger.fail(mismatch("a number", &item.datum, item.span)));
        }
        sum = apply(Operator::Add, &Item::computed(sum, span), item, span, ledger)?;
    }
    Ok(sum)
}

fn round_up(number: &Item, multiple: &Item, span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let multiple = multiple.count(limits::TOKENS, ledger)?;
    // Division rounds toward zero, which is already upward for a negative number.
    let is_negative = compare(&number.datum, Operator::Less, &Datum::int(0), ledger) == Some(true);
    let raised = integers(
        Arithmetic::Add,
        &number.datum,
        &Datum::int(if is_negative { 0 } else { multiple - 1 }),
        span,
        ledger,
    )?;
    let steps = integers(Arithmetic::Divide, &raised, &Datum::int(multiple), span, ledger)?;
    integers(Arithmetic::Multiply, &steps, &Datum::int(multiple), span, ledger)
}

fn range(first: &Item, last: &Item, step: Option<&Item>, span: Span, ledger: &mut Ledger) -> Result<Datum, Failed> {
    let (from, to) = (first.concrete_int(ledger)?, last.concrete_int(ledger)?);
    let step = step.map_or(Ok(1), |step| step.count(limits::TOKENS, ledger))?;
    let length = if from > to { 0 } else { to.abs_diff(from).div_ceil(step as u64).saturating_add(1) };
    ledger.check(limits::VALUE_ITEMS, usize::try_from(length).unwrap_or(usize::MAX), span)?;
    let values = (from..to).step_by(step as usize).chain((from <= to).then_some(to));
    Datum::list(values.map(|value| Item::computed(Datum::int(value), span)).collect(), span, ledger)
}

fn speculative(method: Method, arguments: &[Option<Item>], ledger: &mut Ledger) -> Result<Datum, Failed> {
    let [tokens, topk] =
        [0, 2].map(|at| arguments[at].as_ref().map(|item| item.count(limits::TOKENS, ledger)).transpose());
    let draft = arguments[1].as_ref().map(|item| expect_text(&item.datum, item.span, ledger)).transpose();
    let acceptance = arguments[3].as_ref().map(|item| {
        let is_number = |datum: &Datum| matches!(datum, Datum::Int(..) | Datum::Decimal(_));
        let is_curve =
            matches!(&item.datum, Datum::List(list) if list.content.iter().all(|item| is_number(&item.datum)));
        if !is_curve && !is_number(&item.datum) {
            return Err(ledger.fail(mismatch("a number, or a list of numbers by k", &item.datum, item.span)));
        }
        pin(&item.datum, ledger);
        ledger.spend(item.datum.deep_bytes(), item.span)?;
        Ok(item.to_node().value)
    });
    let speculative = Speculative {
        method,
        tokens: tokens?.ok_or(Failed)?,
        draft: draft?,
        topk: topk?,
        acceptance: acceptance.transpose()?,
    };
    Ok(Datum::Speculative(Some(Arc::new(speculative))))
}
