//! The comparisons that an evaluation made on `conc` and `dram`, and how far their results carry.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::sync::Arc;

use super::operators;
use crate::base::value::{Arithmetic, Formula};
use crate::syntax::ast::Operator;

/// The least and the greatest value.
type Bounds = (i64, i64);

/// A comparison that was true.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Test {
    pub(crate) left: Arc<Formula>,
    pub(crate) relation: Operator,
    pub(crate) right: Arc<Formula>,
}

impl Test {
    /// The least `conc` in a range at which it is false.
    ///
    /// A band may span a million values, so parts are ruled out whole.
    pub(crate) fn first_failure(&self, from: i64, to: i64, dram: i64) -> Option<i64> {
        if to - from < 32 {
            return (from..=to).find(|conc| !self.holds(*conc, dram));
        }
        if self.surely_holds((from, to), dram) == Some(true) {
            return None;
        }
        let middle = from.midpoint(to);
        self.first_failure(from, middle, dram).or_else(|| self.first_failure(middle + 1, to, dram))
    }

    fn surely_holds(&self, conc: Bounds, dram: i64) -> Option<bool> {
        let (left, right) = (bounds(&self.left, conc, dram)?, bounds(&self.right, conc, dram)?);
        // Every order between these two may come up.
        let (least, greatest) = (left.0.cmp(&right.1), left.1.cmp(&right.0));
        let mut possible = [Less, Equal, Greater].into_iter().filter(|order| (least..=greatest).contains(order));
        Some(possible.all(|order| operators::satisfies(order, self.relation)))
    }

    fn holds(&self, conc: i64, dram: i64) -> bool {
        let sides = self.left.evaluate(conc, dram).zip(self.right.evaluate(conc, dram));
        sides.is_some_and(|(left, right)| operators::satisfies(left.cmp(&right), self.relation))
    }

    pub(crate) fn mentions(&self, variable: &Formula) -> bool {
        self.left.mentions(variable) || self.right.mentions(variable)
    }
}

/// `None` where the formula may overflow or divide by zero.
fn bounds(formula: &Formula, conc: Bounds, dram: i64) -> Option<Bounds> {
    let (operator, left, right) = match formula {
        Formula::Number(number) => return Some((*number, *number)),
        Formula::Conc => return Some(conc),
        Formula::Dram => return Some((dram, dram)),
        Formula::Apply(operator, left, right) => (*operator, bounds(left, conc, dram)?, bounds(right, conc, dram)?),
    };
    match operator {
        Arithmetic::Divide if right.0 <= 0 && right.1 >= 0 => None,
        Arithmetic::Remainder if right.0 <= 0 || left.0 < 0 => None,
        Arithmetic::Remainder if right.0 != right.1 || left.0 / right.0 != left.1 / right.0 => Some((0, right.1 - 1)),
        // Each of the rest only rises or only falls with one operand, so its extremes are at the corners.
        _ => {
            let at = |a, b| operator.apply(a, b);
            let corners = [at(left.0, right.0)?, at(left.0, right.1)?, at(left.1, right.0)?, at(left.1, right.1)?];
            corners.into_iter().min().zip(corners.into_iter().max())
        }
    }
}
