//! The language's element-wise operations, which `legalise` later spells out in a target's.

use super::code::{Expr, INDEX};
use super::val::Val;
use crate::{Binary, Elem, Unary};

impl Val<'_> {
    /// The language's function of one element.
    pub fn unary(self, op: Unary) -> Self {
        let elem = match op {
            Unary::IsNan => Elem::Bool,
            _ => self.ty().elem,
        };
        Self::apply([self], elem, |[a]| Expr::Unary(op, a))
    }

    /// The language's function of two elements.
    pub fn binary(self, op: Binary, other: Self) -> Self {
        let (a, b) = self.unify(other);
        let elem = if op.compares() {
            Elem::Bool
        } else {
            a.ty().elem
        };
        Self::apply([a, b], elem, |[a, b]| Expr::Binary(op, a, b))
    }

    /// `self * factor + addend`, in one rounding where that is one instruction. It is for a sum
    /// of products that nothing else uses.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let elem = self.ty().elem;
        assert!(factor.ty().elem == elem && addend.ty().elem == elem);
        Self::apply([self, factor, addend], elem, Expr::MulAdd)
    }

    /// Rust's `as`. A cast to a 16-bit float gives the rounded value as an `f32`.
    pub fn cast(self, to: Elem) -> Self {
        if self.ty().elem == to {
            return self;
        }
        Self::apply([self], to, |[a]| Expr::Cast(to, a))
    }

    /// The `f32` value of a 16-bit float whose bits this `u32` holds.
    pub fn widen(self, from: Elem) -> Self {
        Self::apply([self], Elem::F32, |[a]| Expr::Widen(from, a))
    }

    /// The bits, in a `u32`, of the 16-bit float nearest to this `f32`, with ties to even.
    pub fn narrow(self, to: Elem) -> Self {
        Self::apply([self], Elem::U32, |[a]| Expr::Narrow(to, a))
    }

    /// The `u64` vector of `width` consecutive indices from this one on.
    pub fn count_up(self, width: usize) -> Self {
        let steps: Vec<_> = (0..width)
            .map(|step| self.k.constant(Elem::U64, step as f64))
            .collect();
        self.convert(INDEX).convert(Elem::U64) + Self::pack(&steps)
    }
}
