//! The language's element-wise operations, spelt out in C's.

use super::{INDEX, Operand, Val};
use crate::{Binary, Elem, Number, Unary};

impl<'k> Val<'k> {
    /// The language's function of one element.
    pub fn unary(self, op: Unary) -> Self {
        let elem = self.ty().elem;
        let zero = 0.like(self);
        match op {
            Unary::Not => !self,
            Unary::IsNan => self.ne(self),
            Unary::Neg if elem.is_float() => -self,
            Unary::Neg => zero.binary(Binary::Sub, self),
            Unary::Abs if elem.is_float() => Self::call("fabs", [self]),
            Unary::Abs => self.lt(zero).select(self.unary(Unary::Neg), self),
            Unary::Sign => {
                let [one, minus_one] = [1.0, -1.0].map(|value| value.like(self));
                let not_positive = self
                    .lt(zero)
                    .select(minus_one, self.eq(zero).select(zero, self));
                self.gt(zero).select(one, not_positive)
            }
            Unary::Relu => self.lt(zero).select(zero, self),
            Unary::Sigmoid => {
                // The exponential of the magnitude would overflow before the result underflows.
                let small = Self::call("exp", [-self.unary(Unary::Abs)]);
                self.lt(zero).select(small, 1.like(self)) / (small + 1)
            }
            Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc if !elem.is_float() => self,
            Unary::Round => Self::call("rint", [self]),
            Unary::Sin | Unary::Cos | Unary::Tan => Self::call_apart(op.name(), [self]),
            _ => Self::call(op.name(), [self]),
        }
    }

    /// The language's function of two elements.
    pub fn binary(self, op: Binary, other: Self) -> Self {
        let float = self.ty().elem.is_float();
        match op {
            Binary::Add => self.wrapping(other, |a, b| a + b),
            Binary::Sub => self.wrapping(other, |a, b| a - b),
            Binary::Mul => self.wrapping(other, |a, b| a * b),
            Binary::Div if float => self / other,
            Binary::Div => self.divide_integers(other),
            Binary::Pow if other.as_constant().map(Number::to_f64) == Some(2.0) => self
                .binary(Binary::Mul, self)
                .splat(self.ty().width.max(other.ty().width)),
            Binary::Pow if !float => self.integer_power(other),
            Binary::Pow => Self::call_apart(op.name(), [self, other]),
            Binary::Atan2 | Binary::Hypot => Self::call(op.name(), [self, other]),
            Binary::Min => self.or_if_nan(self.lt(other)).select(self, other),
            Binary::Max => self.or_if_nan(self.gt(other)).select(self, other),
            Binary::Lt => self.lt(other),
            Binary::Le => self.le(other),
            Binary::Gt => self.gt(other),
            Binary::Ge => self.ge(other),
            Binary::Eq => self.eq(other),
            Binary::Ne => self.ne(other),
            Binary::And => self & other,
            Binary::Or => self | other,
        }
    }

    /// Calls a function on each element alone. In PoCL's vector forms one element can spoil
    /// another: a large angle spoils a small one's sine in 3.1, and with AVX-512 in 5.0
    /// `pow(-2.0, 2.0)` came out as a neighbour's 0.25.
    fn call_apart<const N: usize>(name: &'static str, operands: [Self; N]) -> Self {
        let width = operands
            .iter()
            .map(|operand| operand.ty().width)
            .max()
            .unwrap_or(1);
        let call = |element| {
            Self::call(
                name,
                operands.map(|operand| operand.splat(width).slice(element, 1)),
            )
        };
        Self::pack(&(0..width).map(call).collect::<Vec<_>>())
    }

    /// `mask`, made to hold also where this value is NaN.
    fn or_if_nan(self, mask: Self) -> Self {
        if self.ty().elem.is_float() {
            mask | self.ne(self)
        } else {
            mask
        }
    }

    /// Does signed arithmetic in the unsigned type, where overflow is defined.
    pub(super) fn wrapping(self, other: Self, op: impl Fn(Self, Self) -> Self) -> Self {
        let elem = self.ty().elem;
        let unsigned = match elem {
            Elem::I32 => Elem::U32,
            Elem::I64 => Elem::U64,
            _ => elem,
        };
        op(self.convert(unsigned), other.convert(unsigned)).convert(elem)
    }

    /// Truncates, gives 0 for a zero divisor, and wraps the least value over -1.
    fn divide_integers(self, divisor: Self) -> Self {
        let [zero, one] = [0, 1].map(|value: usize| value.like(self));
        let by_zero = divisor.eq(zero);
        let quotient = if self.ty().elem.is_signed() {
            let negates = divisor.eq(-1.0);
            negates.select(
                self.unary(Unary::Neg),
                self / (by_zero | negates).select(one, divisor),
            )
        } else {
            self / by_zero.select(one, divisor)
        };
        by_zero.select(zero, quotient)
    }

    /// Squares and multiplies over the exponent's bits. A negative exponent truncates, so
    /// only bases of 1 and -1 survive it, and for those the low bit decides.
    fn integer_power(self, exponent: Self) -> Self {
        let (k, elem) = (self.k, self.ty().elem);
        let width = self.ty().width.max(exponent.ty().width);
        let bits = match exponent.known() {
            Some(known @ 0..) => 128 - known.leading_zeros() as usize,
            _ => 8 * elem.bytes(),
        };
        let power = k.var("power", 1.like(self).splat(width));
        let square = k.var("square", self.splat(width));
        k.for_step("bit", k.int(0)..k.int(bits), 1, |bit| {
            let set = ((exponent >> bit.convert(elem)) & 1).ne(0);
            power.set(set.select(power.get().binary(Binary::Mul, square.get()), power.get()));
            square.set(square.get().binary(Binary::Mul, square.get()));
        });
        if !elem.is_signed() {
            return power.get();
        }
        (exponent.lt(0) & self.ne(1) & self.ne(-1.0)).select(0.like(self), power.get())
    }

    /// Rust's `as`. A cast to a 16-bit float gives the rounded value as an `f32`.
    pub fn cast(self, to: Elem) -> Self {
        let (k, from) = (self.k, self.ty().elem);
        if to.is_half() {
            self.cast(Elem::F32).narrow(to).widen(to)
        } else if from == to {
            self
        } else if from == Elem::Bool {
            self.select(k.constant(to, 1.0), 0)
        } else if to == Elem::Bool {
            self.ne(0)
        } else if from.is_float() && !to.is_float() {
            // Both bounds are powers of two or zero, and so exact in either float.
            let above = 2f64.powi(8 * to.bytes() as i32 - i32::from(to.is_signed()));
            let least = if to.is_signed() { -above } else { 0.0 };
            let inside = (self.gt(least) & self.lt(above))
                .select(self, 0)
                .convert(to);
            let low = self.le(least).select(k.constant(to, least), inside);
            self.ge(above).select(k.constant(to, above), low)
        } else {
            self.convert(to)
        }
    }

    /// The `u64` vector of `width` consecutive indices from this one on.
    pub fn count_up(self, width: usize) -> Self {
        let steps: Vec<_> = (0..width)
            .map(|step| self.k.constant(Elem::U64, step as f64))
            .collect();
        self.convert(INDEX).convert(Elem::U64) + Self::pack(&steps)
    }
}
