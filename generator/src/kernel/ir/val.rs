//! Values under construction, and C's operations on them.

use super::{Builder, Expr, Id, Infix, Ty};
use crate::{Elem, Number};

/// A scalar or vector value of the kernel that is being built.
///
/// Its operators are C's. An `i32` widens where it meets an `i64`, a scalar is repeated
/// where it meets a vector, and a Rust number takes the other operand's type.
#[derive(Clone, Copy)]
pub struct Val<'k> {
    pub(super) k: &'k Builder,
    pub(super) id: Id,
}

/// A [`Val`], or a Rust number that can become one.
pub trait Operand<'k> {
    /// The operand as a value; a number takes the element type of `other`.
    fn like(self, other: Val<'k>) -> Val<'k>;
}

impl<'k> Operand<'k> for Val<'k> {
    fn like(self, _: Val<'k>) -> Val<'k> {
        self
    }
}

impl<'k> Operand<'k> for usize {
    fn like(self, other: Val<'k>) -> Val<'k> {
        other
            .k
            .number(Number::from_i128(other.ty().elem, self as i128))
    }
}

impl<'k> Operand<'k> for f64 {
    fn like(self, other: Val<'k>) -> Val<'k> {
        other.k.constant(other.ty().elem, self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $infix:ident,)*) => {$(
        impl<'k, B: Operand<'k>> std::ops::$trait<B> for Val<'k> {
            type Output = Self;

            fn $method(self, other: B) -> Self {
                self.infix(Infix::$infix, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, Shl shl Shl, Shr shr Shr,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,
}

macro_rules! comparisons {
    ($($method:ident $infix:ident $symbol:literal,)*) => {
        impl<'k> Val<'k> {$(
            #[doc = concat!("The mask `self ", $symbol, " other`.")]
            pub fn $method(self, other: impl Operand<'k>) -> Self {
                self.infix(Infix::$infix, other)
            }
        )*}
    };
}

comparisons! { lt Lt "<", le Le "<=", gt Gt ">", ge Ge ">=", eq Eq "==", ne Ne "!=", }

impl std::ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::apply([self], self.ty().elem, |[a]| Expr::Negate(a))
    }
}

impl std::ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        assert_eq!(self.ty().elem, Elem::Bool);
        -self
    }
}

impl<'k> Val<'k> {
    /// Its type.
    pub fn ty(self) -> Ty {
        self.k.state.borrow().values[self.id].ty
    }

    /// The builder that it belongs to.
    pub fn builder(self) -> &'k Builder {
        self.k
    }

    fn expr(self) -> Expr {
        self.k.state.borrow().values[self.id].expr.clone()
    }

    /// The constant that every element is, if it is one.
    pub fn as_constant(self) -> Option<Number> {
        match self.expr() {
            Expr::Constant(number) => Some(number),
            Expr::Splat(id) => Self { id, ..self }.as_constant(),
            _ => None,
        }
    }

    /// The value of a constant integer or mask.
    pub fn known(self) -> Option<i128> {
        self.as_constant()?.integer()
    }

    /// Gives it a name in the printed source, unless it has one.
    pub fn named(self, name: &str) -> Self {
        let state = &mut *self.k.state.borrow_mut();
        let value = &mut state.values[self.id];
        if value.name.is_none() && !value.expr.is_leaf() {
            value.name = Some(state.names.fresh(name));
        }
        self
    }

    /// A scalar repeated `width` times. A vector of that width is unchanged.
    pub fn splat(self, width: usize) -> Self {
        let ty = self.ty();
        if ty.width == width {
            return self;
        }
        assert_eq!(ty.width, 1, "only scalars are repeated");
        if ty.elem == Elem::Bool && self.k.target().is_cpu() {
            // A scalar mask is 0 or 1, but a vector's elements are 0 or -1.
            return self.select(self.k.int(1), 0).splat(width).ne(0);
        }
        self.k.define(Expr::Splat(self.id), Ty::new(ty.elem, width))
    }

    /// The vector of these scalars. One value stands for itself.
    pub fn pack(elements: &[Self]) -> Self {
        let first = elements[0];
        if elements.len() == 1 {
            return first;
        }
        assert!(
            elements
                .iter()
                .all(|element| element.ty() == first.ty().elem.into())
        );
        let ids = elements.iter().map(|element| element.id).collect();
        first
            .k
            .define(Expr::Pack(ids), Ty::new(first.ty().elem, elements.len()))
    }

    /// `width` elements from `start` on.
    pub fn slice(self, start: usize, width: usize) -> Self {
        let ty = self.ty();
        assert!(start + width <= ty.width);
        match self.expr() {
            _ if width == ty.width => self,
            Expr::Splat(id) => Self { id, ..self }.splat(width),
            Expr::Pack(ids) => Self::pack(
                &ids[start..start + width]
                    .iter()
                    .map(|&id| Self { id, ..self })
                    .collect::<Vec<_>>(),
            ),
            _ if width > 1 && !self.k.target().is_cpu() => {
                Self::pack(&self.elements()[start..start + width])
            }
            _ => self
                .k
                .define(Expr::Extract(self.id, start), Ty::new(ty.elem, width)),
        }
    }

    /// Its elements, as scalars.
    pub fn elements(self) -> Vec<Self> {
        (0..self.ty().width)
            .map(|element| self.slice(element, 1))
            .collect()
    }

    /// The registers that hold it: a GPU computes on scalars, a CPU on whole vectors.
    pub(super) fn pieces(self) -> Vec<Self> {
        if self.k.target().is_cpu() {
            vec![self]
        } else {
            self.elements()
        }
    }

    /// Applies an element-wise operation, piece by piece.
    fn apply<const N: usize>(
        operands: [Self; N],
        elem: Elem,
        expr: impl Fn([Id; N]) -> Expr,
    ) -> Self {
        let width = operands
            .iter()
            .map(|operand| operand.ty().width)
            .max()
            .unwrap_or(1);
        let pieces = operands.map(|operand| operand.splat(width).pieces());
        let ty = Ty::new(elem, width / pieces[0].len());
        let piece = |index: usize| {
            operands[0]
                .k
                .define(expr(std::array::from_fn(|n| pieces[n][index].id)), ty)
        };
        Self::pack(&(0..pieces[0].len()).map(piece).collect::<Vec<_>>())
    }

    /// The two values in one element type.
    pub(super) fn unify(self, other: impl Operand<'k>) -> (Self, Self) {
        let other = other.like(self);
        match (self.ty().elem, other.ty().elem) {
            (Elem::I32, Elem::I64) => (self.convert(Elem::I64), other),
            (Elem::I64, Elem::I32) => (self, other.convert(Elem::I64)),
            (a, b) => {
                assert_eq!(a, b, "operands have one type");
                (self, other)
            }
        }
    }

    fn infix(self, op: Infix, other: impl Operand<'k>) -> Self {
        let (a, b) = self.unify(other);
        let elem = if op.compares() {
            Elem::Bool
        } else {
            a.ty().elem
        };
        let folded =
            Self::fold(op, a, b, elem).map(|value| value.splat(a.ty().width.max(b.ty().width)));
        folded.unwrap_or_else(|| Self::apply([a, b], elem, |[a, b]| Expr::Infix(op, a, b)))
    }

    /// Simplifies arithmetic on integers and masks, so that a parameter of 1 leaves no trace.
    fn fold(op: Infix, a: Self, b: Self, elem: Elem) -> Option<Self> {
        let constant = |value: i128| Some(a.k.number(Number::from_i128(elem, value)));
        let mask = elem == Elem::Bool;
        match (a.known(), op, b.known()) {
            (Some(a), Infix::Add, Some(b)) => constant(a + b),
            (Some(a), Infix::Sub, Some(b)) => constant(a - b),
            (Some(a), Infix::Mul, Some(b)) => constant(a.wrapping_mul(b)),
            (Some(a), Infix::Div, Some(b @ 1..)) => constant(a / b),
            (Some(a), Infix::Rem, Some(b @ 1..)) => constant(a % b),
            (Some(a), Infix::Lt, Some(b)) => constant(i128::from(a < b)),
            (Some(a), Infix::Eq, Some(b)) => constant(i128::from(a == b)),
            (Some(0), Infix::Mul, _) | (_, Infix::Mul, Some(0)) | (_, Infix::Rem, Some(1)) => {
                constant(0)
            }
            (Some(0), Infix::Add, _) | (Some(1), Infix::Mul, _) => Some(b),
            (_, Infix::Add | Infix::Sub | Infix::Shl | Infix::Shr, Some(0))
            | (_, Infix::Mul | Infix::Div, Some(1)) => Some(a),
            (Some(1), Infix::And, _) if mask => Some(b),
            (_, Infix::And, Some(1)) if mask => Some(a),
            _ => None,
        }
    }

    /// `self * factor + addend`, fused where the device can.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let elem = self.ty().elem;
        assert!(factor.ty().elem == elem && addend.ty().elem == elem);
        if elem.is_float() {
            Self::apply([self, factor, addend], elem, Expr::MulAdd)
        } else {
            self.wrapping(factor, |a, b| a * b)
                .wrapping(addend, |a, b| a + b)
        }
    }

    /// `then` where this mask holds, else `otherwise`. Both are evaluated.
    pub fn select(self, then: Self, otherwise: impl Operand<'k>) -> Self {
        assert_eq!(self.ty().elem, Elem::Bool);
        let (then, otherwise) = then.unify(otherwise);
        let width = self
            .ty()
            .width
            .max(then.ty().width)
            .max(otherwise.ty().width);
        match self.known() {
            Some(0) => otherwise.splat(width),
            Some(_) => then.splat(width),
            None => Self::apply([self, then, otherwise], then.ty().elem, Expr::Select),
        }
    }

    /// The lesser of two integers.
    pub fn at_most(self, other: impl Operand<'k>) -> Self {
        let other = other.like(self);
        self.lt(other).select(self, other)
    }

    /// C's conversion between number types.
    pub fn convert(self, elem: Elem) -> Self {
        match self.known() {
            _ if self.ty().elem == elem => self,
            Some(value) => self
                .k
                .number(Number::from_i128(elem, value))
                .splat(self.ty().width),
            None => Self::apply([self], elem, |[a]| Expr::Convert(a)),
        }
    }

    /// The same bits, between a float and the unsigned integer of its size.
    pub fn reinterpret(self, elem: Elem) -> Self {
        assert_eq!(self.ty().elem.bytes(), elem.bytes());
        Self::apply([self], elem, |[a]| Expr::Reinterpret(a))
    }

    /// Calls a function of C's maths library.
    pub(super) fn call<const N: usize>(name: &'static str, operands: [Self; N]) -> Self {
        Self::apply(operands, operands[0].ty().elem, |ids| {
            Expr::Call(name, ids.to_vec())
        })
    }

    /// The value held by the lane whose number differs from ours in the bits of `lanes`.
    /// All the lanes that can shuffle together must get here together.
    pub fn shuffle_xor(self, lanes: usize) -> Self {
        assert!(lanes < self.k.target().shuffle_lanes);
        Self::apply([self], self.ty().elem, |[a]| Expr::ShuffleXor(a, lanes))
    }
}
