//! Values under construction, and C's operations on them.

use super::builder::Builder;
use super::code::{Expr, INDEX, Id, Infix, Ty};
use super::low_bits;
use crate::kernel::signature::{Arg, TensorMap};
use crate::kernel::size::Size;
use crate::plan::nest::Axis;
use crate::{Elem, Number};

/// A scalar or vector value of the kernel that is being built.
///
/// Its operators are C's. An `i32` widens where it meets an `i64`, a scalar is repeated
/// where it meets a vector, and a Rust number takes the other operand's type.
#[derive(Clone, Copy)]
pub struct Val<'k> {
    pub(super) k: &'k Builder,
    pub(in crate::kernel) id: Id,
}

impl Builder {
    /// Defines a value here, or finds an equal one that is in scope.
    pub(in crate::kernel) fn define(&self, expr: Expr, ty: Ty) -> Val<'_> {
        let id = self.intern(expr, ty);
        Val { k: self, id }
    }

    /// An index that the host computes.
    pub fn size(&self, name: &str, size: &Size) -> Val<'_> {
        match size {
            Size::Fixed(value) => self.index(*value),
            _ => self.define(
                Expr::Param(self.param(name, Arg::Size(size.clone()), INDEX)),
                INDEX.into(),
            ),
        }
    }

    /// The nest's number of rows or columns.
    pub fn extent(&self, axis: Axis) -> Val<'_> {
        self.size(["rows", "cols"][axis as usize], &Size::Extent(axis))
    }

    /// One of the nest's inputs.
    pub fn input(&self, name: &str, input: usize, elem: Elem) -> Val<'_> {
        if elem == Elem::Bool {
            return self.input(name, input, Elem::U32).ne(0);
        }
        self.define(
            Expr::Param(self.param(name, Arg::Input(input), elem)),
            elem.into(),
        )
    }

    /// The address of a tensor map that the host encodes.
    pub fn tensor_map(&self, name: &str, map: TensorMap) -> Val<'_> {
        let elem = map.elem;
        let param = self.param(name, Arg::TensorMap(map.into()), elem);
        self.define(Expr::ParamAddress(param), Elem::U64.into())
    }

    /// A scalar constant.
    pub fn number(&self, number: Number) -> Val<'_> {
        self.define(Expr::Constant(number), number.elem.into())
    }

    /// `value as T` in every element of `ty`.
    pub fn constant(&self, ty: impl Into<Ty>, value: f64) -> Val<'_> {
        let ty = ty.into();
        self.number(Number::from_f64(ty.elem, value))
            .splat(ty.width)
    }

    /// An `i32` constant, for arithmetic inside a tile. It widens where it meets an index.
    pub fn int(&self, value: usize) -> Val<'_> {
        self.number(Number::from_i128(Elem::I32, value as i128))
    }

    /// An index constant.
    pub fn index(&self, value: usize) -> Val<'_> {
        self.number(Number::from_i128(INDEX, value as i128))
    }

    /// The mask that holds.
    pub fn always(&self) -> Val<'_> {
        self.constant(Elem::Bool, 1.0)
    }

    /// This lane's number in its group, as an `i32`.
    pub fn lane(&self) -> Val<'_> {
        match self.group_size() {
            1 => self.int(0),
            _ => self.define(Expr::Lane, Elem::I32.into()).named("lane"),
        }
    }
}

/// A [`Val`], or a Rust number that can become one.
pub trait IntoVal<'k> {
    /// It as a value; a number takes the element type of `other`.
    fn like(self, other: Val<'k>) -> Val<'k>;
}

impl<'k> IntoVal<'k> for Val<'k> {
    fn like(self, _: Val<'k>) -> Val<'k> {
        self
    }
}

impl<'k> IntoVal<'k> for usize {
    fn like(self, other: Val<'k>) -> Val<'k> {
        other
            .k
            .number(Number::from_i128(other.ty().elem, self as i128))
    }
}

impl<'k> IntoVal<'k> for f64 {
    fn like(self, other: Val<'k>) -> Val<'k> {
        other.k.constant(other.ty().elem, self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $infix:ident,)*) => {$(
        impl<'k, B: IntoVal<'k>> std::ops::$trait<B> for Val<'k> {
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
            pub fn $method(self, other: impl IntoVal<'k>) -> Self {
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

    /// A number that no other value of its kernel has. Later values have greater ones.
    pub fn serial(self) -> usize {
        self.id
    }

    /// The builder that it belongs to.
    pub fn builder(self) -> &'k Builder {
        self.k
    }

    pub(in crate::kernel) fn expr(self) -> Expr {
        self.k.state.borrow().values[self.id].expr.clone()
    }

    /// Another value of the same kernel.
    pub(in crate::kernel) fn sibling(self, id: Id) -> Self {
        Self { id, ..self }
    }

    /// The constant that every element is, if it is one.
    pub fn as_constant(self) -> Option<Number> {
        match self.k.state.borrow().values[self.id].expr {
            Expr::Constant(number) => Some(number),
            Expr::Splat(id) => self.sibling(id).as_constant(),
            _ => None,
        }
    }

    /// The value of a constant integer or mask.
    pub fn known(self) -> Option<i128> {
        self.as_constant()?.integer()
    }

    /// Gives it a name in the printed source, unless it has one.
    pub fn named(self, name: &'static str) -> Self {
        let state = &mut *self.k.state.borrow_mut();
        let value = &mut state.values[self.id];
        if value.name.is_none() && !value.expr.is_leaf() {
            value.name = Some(name);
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
            Expr::Splat(id) => self.sibling(id).splat(width),
            Expr::Pack(ids) => Self::pack(
                &ids[start..start + width]
                    .iter()
                    .map(|&id| self.sibling(id))
                    .collect::<Vec<_>>(),
            ),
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

    /// Applies an element-wise operation, at the width of the widest operand.
    pub(super) fn apply<const N: usize>(
        operands: [Self; N],
        elem: Elem,
        expr: impl FnOnce([Id; N]) -> Expr,
    ) -> Self {
        let widths = operands.iter().map(|operand| operand.ty().width);
        let width = widths.max().unwrap_or(1);
        let ids = operands.map(|operand| operand.splat(width).id);
        operands[0].k.define(expr(ids), Ty::new(elem, width))
    }

    /// The two values in one element type.
    pub(super) fn unify(self, other: impl IntoVal<'k>) -> (Self, Self) {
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

    pub(in crate::kernel) fn infix(self, op: Infix, other: impl IntoVal<'k>) -> Self {
        let (a, b) = self.unify(other);
        let elem = if op.compares() {
            Elem::Bool
        } else {
            a.ty().elem
        };
        let folded =
            Self::fold(op, a, b, elem).map(|value| value.splat(a.ty().width.max(b.ty().width)));
        folded
            .or_else(|| low_bits::fold(op, a, b))
            .unwrap_or_else(|| Self::apply([a, b], elem, |[a, b]| Expr::Infix(op, a, b)))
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

    /// `then` where this mask holds, else `otherwise`. Both are evaluated.
    pub fn select(self, then: Self, otherwise: impl IntoVal<'k>) -> Self {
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
    pub fn at_most(self, other: impl IntoVal<'k>) -> Self {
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
    pub(in crate::kernel) fn call<const N: usize>(name: &'static str, operands: [Self; N]) -> Self {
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
