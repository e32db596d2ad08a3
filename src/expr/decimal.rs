//! Exact decimal arithmetic, so that `0.1 + 0.2` is written as `0.3`.

use std::cmp::Ordering;

use super::Datum;
use crate::base::limits;
use crate::base::value::Text;
use crate::syntax::ast::Operator;

/// `digits` divided by ten to the power of `scale`.
#[derive(Clone, Copy)]
pub(crate) struct Decimal {
    digits: i128,
    scale: u32,
}

impl Decimal {
    /// An integer or a decimal within the limit.
    pub(crate) fn of(datum: &Datum) -> Option<Self> {
        match datum {
            Datum::Int(value, _) => Some(Self { digits: (*value).into(), scale: 0 }),
            Datum::Decimal(text) => {
                let (whole, fraction) = text.split_once('.')?;
                let digits: i64 = format!("{whole}{fraction}").parse().ok()?;
                (fraction.len() <= limits::DECIMAL_DIGITS.max)
                    .then_some(Self { digits: digits.into(), scale: fraction.len() as u32 })
            }
            _ => None,
        }
    }

    /// Both numbers' digits at their common scale. A 64-bit number times 10^18 fits.
    fn aligned(self, other: Self) -> (i128, i128, u32) {
        let scale = self.scale.max(other.scale);
        (self.digits * 10_i128.pow(scale - self.scale), other.digits * 10_i128.pow(scale - other.scale), scale)
    }

    pub(crate) fn compare(self, other: Self) -> Ordering {
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }

    /// Adds, subtracts or multiplies. `None` if the result has too many digits.
    pub(crate) fn apply(self, operator: Operator, other: Self) -> Option<Text> {
        let (left, right, scale) = self.aligned(other);
        let (digits, scale) = match operator {
            Operator::Add => (left + right, scale),
            Operator::Subtract => (left - right, scale),
            _ => (self.digits * other.digits, self.scale + other.scale),
        };
        let magnitude = format!("{:0width$}", digits.unsigned_abs(), width = scale as usize + 1);
        let (whole, fraction) = magnitude.split_at(magnitude.len() - scale as usize);
        let sign = if digits < 0 { "-" } else { "" };
        let length = whole.trim_start_matches('0').len() + fraction.len();
        (length <= limits::DECIMAL_DIGITS.max).then(|| format!("{sign}{whole}.{fraction}").into())
    }

    /// This number times `factor`, divided by `divisor` and rounded toward zero.
    pub(crate) fn share_of(self, factor: i128, divisor: i128) -> Option<i64> {
        self.digits.checked_mul(factor)?.checked_div(divisor.checked_mul(10_i128.pow(self.scale))?)?.try_into().ok()
    }
}
