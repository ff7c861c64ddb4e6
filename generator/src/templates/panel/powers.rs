//! Arithmetic that keeps clear of the ends of a float's range.

use crate::kernel::ir::{Builder, Val, Var};
use crate::templates::values::is_finite;
use crate::{Binary, Elem, Unary};

/// The unsigned integer of a float's size, the bits of its fraction, and the bias of its exponent.
pub(super) fn format(elem: Elem) -> (Elem, usize, usize) {
    match elem {
        Elem::F64 => (Elem::U64, 52, 1023),
        _ => (Elem::U32, 23, 127),
    }
}

fn within<'k>(value: Val<'k>, limit: usize) -> Val<'k> {
    value
        .at_most(limit)
        .binary(Binary::Max, value.builder().int(0) - limit)
}

/// The `i32` exponent of a float, or the nearest whose power of two has a normal reciprocal.
pub(super) fn exponent(value: Val<'_>) -> Val<'_> {
    let (bits, fraction, bias) = format(value.ty().elem);
    let field = (value.unary(Unary::Abs).reinterpret(bits) >> fraction).convert(Elem::I32);
    within(field - bias, bias - 1)
}

/// 2 to a power, or the nearest such number that has a normal reciprocal.
pub(super) fn power_of_two(elem: Elem, exponent: Val<'_>) -> Val<'_> {
    let (bits, fraction, bias) = format(elem);
    ((within(exponent, bias - 1) + bias).convert(bits) << fraction).reinterpret(elem)
}

/// A divisor of many numbers, or of one that is waited for. Division itself takes many times as long as
/// the three operations that give the same bits from a reciprocal.
#[derive(Clone, Copy)]
pub(super) struct Divisor<'k> {
    pub value: Val<'k>,
    /// 0 where that would be far from 1.
    pub reciprocal: Val<'k>,
}

impl<'k> Divisor<'k> {
    pub fn new(value: Val<'k>) -> Self {
        let (k, elem, size) = (value.builder(), value.ty().elem, value.unary(Unary::Abs));
        let limit = 2f64.powi(format(elem).2 as i32 / 2);
        let is_ordinary = size.gt(limit.recip()) & size.lt(limit);
        Self {
            value,
            reciprocal: is_ordinary.select(k.constant(elem, 1.0).binary(Binary::Div, value), 0),
        }
    }

    pub fn divide(self, dividends: &[Val<'k>]) -> Vec<Val<'k>> {
        let k = self.value.builder();
        let quick = |dividend: Val<'k>| {
            let first = dividend * self.reciprocal;
            let corrected = (-first)
                .mul_add(self.value, dividend)
                .mul_add(self.reciprocal, first);
            k.var("quotient", is_finite(first).select(corrected, first))
        };
        let quotients: Vec<_> = dividends.iter().copied().map(quick).collect();
        k.when(self.reciprocal.eq(0), || {
            for (quotient, dividend) in quotients.iter().zip(dividends) {
                quotient.set(dividend.binary(Binary::Div, self.value));
            }
        });
        quotients.into_iter().map(Var::get).collect()
    }
}

/// A running product of pivots, as a fraction and an exponent.
#[derive(Clone, Copy)]
pub(super) struct Determinant<'k> {
    fraction: Var<'k>,
    exponent: Var<'k>,
}

impl<'k> Determinant<'k> {
    pub fn new(k: &'k Builder, elem: Elem) -> Self {
        Self {
            fraction: k.var("fraction", k.constant(elem, 1.0)),
            exponent: k.var("exponent", k.int(0)),
        }
    }

    /// Takes in a pivot, which came from another row where `is_exchanged` holds.
    pub fn take(self, pivot: Val<'k>, is_exchanged: Val<'k>) {
        let near_one = |value: Val<'k>| {
            let own = exponent(value);
            self.exponent.set(self.exponent.get() + own);
            value * power_of_two(value.ty().elem, -own)
        };
        let factor = near_one(is_exchanged.select(-pivot, pivot));
        self.fraction.set(near_one(self.fraction.get() * factor));
    }

    pub fn value(self) -> Val<'k> {
        // Adding zero takes the sign off a singular matrix's.
        shifted(self.fraction.get(), self.exponent.get()) + 0.0
    }

    pub fn logarithm(self) -> Val<'k> {
        let whole = self.exponent.get().convert(self.fraction.ty().elem) * std::f64::consts::LN_2;
        self.fraction.get().unary(Unary::Abs).unary(Unary::Log) + whole
    }
}

/// A value times 2 to a power that may be past the type's range.
pub(super) fn shifted<'k>(value: Val<'k>, power: Val<'k>) -> Val<'k> {
    let elem = value.ty().elem;
    value * power_of_two(elem, power / 2) * power_of_two(elem, power - power / 2)
}
