//! How a value changes in one step, to the next work-item or to the next trip of a loop.

use crate::{Pattern, Stride};

/// A quotient or remainder counts as regular if it jumps at most once in this many steps.
const RARELY: u64 = 4;
/// A mask that keeps at least this many bits only narrows a type, and is taken never to wrap.
const WIDE_BITS: u32 = 31;

/// In order, from the most that can be known to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Amount {
    Constant(i64),
    Symbolic,
    Irregular,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub amount: Amount,
    /// Whether there are occasional steps at which it changes by something else.
    pub piecewise: bool,
}

impl Change {
    pub const NONE: Self = Self::by(0);
    pub const SYMBOLIC: Self = Self::of(Amount::Symbolic);
    pub const IRREGULAR: Self = Self::of(Amount::Irregular);
    pub const DATA: Self = Self::of(Amount::Data);

    const fn of(amount: Amount) -> Self {
        Self {
            amount,
            piecewise: false,
        }
    }

    pub const fn by(constant: i64) -> Self {
        Self::of(Amount::Constant(constant))
    }

    pub fn is_zero(self) -> bool {
        self.amount == Amount::Constant(0)
    }

    fn with(self, amount: Amount) -> Self {
        Self { amount, ..self }
    }

    fn checked(self, constant: Option<i64>) -> Self {
        self.with(constant.map_or(Amount::Irregular, Amount::Constant))
    }

    pub fn piecewise_if(self, piecewise: bool) -> Self {
        Self {
            piecewise: self.piecewise || piecewise,
            ..self
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = match (self.amount, other.amount) {
            (Amount::Constant(a), Amount::Constant(b)) => self.checked(a.checked_add(b)),
            (a, b) => self.with(a.max(b)),
        };
        sum.piecewise_if(other.piecewise)
    }

    pub fn times(self, factor: i64) -> Self {
        match self.amount {
            Amount::Constant(constant) => self.checked(constant.checked_mul(factor)),
            _ => self,
        }
    }

    /// The change of a product, of which neither factor is a constant.
    pub fn product(self, other: Self) -> Self {
        match (self.is_zero(), other.is_zero()) {
            (true, true) => self.plus(other),
            (false, false) => self.plus(other).opaque(),
            _ => self.plus(other).plus(Self::SYMBOLIC),
        }
    }

    /// The change of any function of a value that changes like this.
    pub fn opaque(self) -> Self {
        if self.is_zero() {
            self
        } else {
            self.plus(Self::IRREGULAR)
        }
    }

    /// The change of a comparison's outcome. That of a value which moves steadily flips only rarely.
    pub fn compared(self) -> Self {
        match self.amount {
            Amount::Constant(_) | Amount::Symbolic => Self::NONE.piecewise_if(self != Self::NONE),
            _ => self,
        }
    }

    /// A `divisor` that is not known is taken to be large, as the length of a row is.
    pub fn quotient(self, divisor: Option<u64>) -> Self {
        match (self.amount, divisor) {
            (Amount::Constant(step), Some(divisor @ 1..))
                if step.unsigned_abs().is_multiple_of(divisor) =>
            {
                self.checked((i128::from(step) / i128::from(divisor)).try_into().ok())
            }
            (Amount::Constant(step), _) if is_rare(step, divisor) => {
                Self::NONE.piecewise_if(self != Self::NONE)
            }
            (Amount::Symbolic, Some(_)) => self,
            _ => self.opaque(),
        }
    }

    pub fn remainder(self, divisor: Option<u64>) -> Self {
        match (self.amount, divisor) {
            (Amount::Constant(step), Some(divisor @ 1..))
                if step.unsigned_abs().is_multiple_of(divisor) =>
            {
                self.with(Amount::Constant(0))
            }
            (Amount::Constant(step), _) if is_rare(step, divisor) => self.piecewise_if(step != 0),
            _ => self.opaque(),
        }
    }

    /// The change of the value's bits that are set in `mask`.
    pub fn masked(self, mask: u64) -> Self {
        let (low, high) = (mask.trailing_zeros(), u64::BITS - mask.leading_zeros());
        if mask == 0 || mask.count_ones() != high - low {
            return self.opaque();
        }
        let below_high = if high >= WIDE_BITS {
            self
        } else {
            self.remainder(Some(1 << high))
        };
        match below_high.amount {
            Amount::Constant(_) if low < 63 => below_high.quotient(Some(1 << low)).times(1 << low),
            _ => below_high,
        }
    }

    /// What holds for a value that is one of two, the same one before and after the step.
    pub fn either(self, other: Self) -> Self {
        match self.amount == other.amount {
            true => self.piecewise_if(other.piecewise),
            false => self.plus(other).plus(Self::SYMBOLIC),
        }
    }

    /// The change of a choice among `values`, by a condition that changes like this. Where that flips
    /// rarely, a value that stands still is taken for the border of one that moves.
    pub fn choose(self, values: &[Self]) -> Self {
        let moving = values
            .iter()
            .filter(|value| !(self.piecewise && value.is_zero()));
        let chosen = moving.copied().reduce(Self::either).unwrap_or(Self::NONE);
        chosen.plus(self.opaque())
    }

    /// The stride of an address, where `is_unit` says whether so many bytes leave no gap.
    pub fn stride(self, is_unit: impl Fn(u64) -> bool) -> Stride {
        let (pattern, bytes) = match self.amount {
            Amount::Constant(0) => (Pattern::Uniform, Some(0)),
            Amount::Constant(bytes) if is_unit(bytes.unsigned_abs()) => {
                (Pattern::Unit, Some(bytes))
            }
            Amount::Constant(bytes) => (Pattern::Constant, Some(bytes)),
            Amount::Symbolic => (Pattern::Symbolic, None),
            Amount::Irregular => (Pattern::Irregular, None),
            Amount::Data => (Pattern::Data, None),
        };
        Stride {
            pattern,
            bytes,
            piecewise: self.piecewise && self.amount <= Amount::Symbolic,
        }
    }
}

fn is_rare(step: i64, divisor: Option<u64>) -> bool {
    divisor.is_none_or(|divisor| step.unsigned_abs() <= divisor / RARELY)
}
