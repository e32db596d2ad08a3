//! Integer arithmetic on `conc` and `dram`, kept so that a launch script can repeat it for any `CONC`.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    Number(i64),
    Conc,
    Dram,
    Apply(Arithmetic, Arc<Formula>, Arc<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
}

impl Arithmetic {
    /// Rounds toward zero, as bash does. `None` is an overflow or a division by zero.
    #[inline]
    pub(crate) fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
        }
    }
}

impl Formula {
    pub(crate) fn evaluate(&self, conc: i64, dram: i64) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Conc => Some(conc),
            Self::Dram => Some(dram),
            Self::Apply(operator, left, right) => {
                operator.apply(left.evaluate(conc, dram)?, right.evaluate(conc, dram)?)
            }
        }
    }

    pub(crate) fn mentions(&self, variable: &Formula) -> bool {
        match self {
            Self::Apply(_, left, right) => left.mentions(variable) || right.mentions(variable),
            leaf => leaf == variable,
        }
    }

    pub(crate) fn uses(&self, wanted: Arithmetic) -> bool {
        let Self::Apply(operator, left, right) = self else { return false };
        *operator == wanted || left.uses(wanted) || right.uses(wanted)
    }

    /// The number of terms that bash would need. It has no `min` or `max`, so those spell each operand twice.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Apply(Arithmetic::Min | Arithmetic::Max, left, right) => 2 * (left.size() + right.size()),
            Self::Apply(_, left, right) => left.size() + right.size(),
            _ => 1,
        }
    }
}
