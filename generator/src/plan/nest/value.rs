//! The values of a nest: how each is computed, and along which axes it varies.

use tinyvec::ArrayVec;

use crate::program::panel::Panel;
use crate::program::{LineOp, Reduction};
use crate::{Binary, Elem, Number, Unary};

/// An axis of a nest's domain. Columns are the direction in which memory is contiguous,
/// whatever the user's layouts and transposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The slow axis, indexed by `i`.
    Row,
    /// The fast axis, indexed by `j`.
    Col,
}

impl Axis {
    /// Rows, then columns.
    pub const BOTH: [Self; 2] = [Self::Row, Self::Col];

    /// The axis at right angles.
    pub const fn other(self) -> Self {
        match self {
            Self::Row => Self::Col,
            Self::Col => Self::Row,
        }
    }

    /// The level of values that vary along this axis alone.
    pub const fn level(self) -> Level {
        match self {
            Self::Row => Level::Row,
            Self::Col => Level::Col,
        }
    }
}

/// The axes along which a value varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// One value for the whole domain.
    Uniform,
    /// One per row.
    Row,
    /// One per column.
    Col,
    /// One per row and column.
    Cell,
}

impl Level {
    /// The level of a value computed from values of these two.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, level) | (level, Self::Uniform) => level,
            (a, b) if a == b => a,
            _ => Self::Cell,
        }
    }

    /// Whether values of this level vary along `axis`.
    pub fn varies(self, axis: Axis) -> bool {
        self == Self::Cell || self == axis.level()
    }
}

/// The position of a value in [`Body::values`](super::Body::values).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub usize);

/// An order of a pattern's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Row after row.
    Rows,
    /// That of a sliced format's values, padding included.
    Stored,
}

/// How a value of a nest is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Reads an array as it was before the nest, widening `f16` and `bf16` to `f32`.
    Load(usize),
    /// [`Op::Load`], further on in the array.
    Gather {
        /// The array.
        array: usize,
        /// A `u64` count of elements, within [`super::Array::indexed`] wherever `guard` holds.
        offset: ValueId,
        /// A mask. Where it does not hold, nothing is read and the value is 0.
        guard: Option<ValueId>,
    },
    /// A mask, with the effect that a fault is reported if it does not hold.
    Check {
        /// The mask.
        holds: ValueId,
        /// The `u64` to write: the code of one of [`super::Nest::suspects`].
        code: ValueId,
        /// The array that lies in [`crate::Storage::Fault`].
        array: usize,
    },
    /// A literal.
    Constant(Number),
    /// One of [`super::Nest::inputs`].
    Input(usize),
    /// The `u64` index along an axis.
    Position(Axis),
    /// The `u64` position of a cell among the entries of [`Body::pattern`](super::Body::pattern).
    Entry(Order),
    /// An element-wise function.
    Unary(Unary, ValueId),
    /// An element-wise function of two values.
    Binary(Binary, ValueId, ValueId),
    /// A mask, the value where it holds, and the value where it does not.
    Select(ValueId, ValueId, ValueId),
    /// Rust's `as` to this type. `f16` and `bf16` round, and give the result as an `f32`.
    Cast(Elem, ValueId),
    /// Reduces `value`, broadcast to the level `over`, to this value's own level: cells to
    /// rows, columns or a total, or rows or columns to a total.
    Reduce {
        /// The operation.
        op: Reduction,
        /// The level that is swept.
        over: Level,
        /// The operand.
        value: ValueId,
    },
    /// The sum over the depth of `arrays[a](i, k) * arrays[b](j, k)`, at an entry of a pattern. Both
    /// are contiguous along the depth. A body has at most one, and then stores cells only.
    Dot {
        /// The factor that has a line for each row.
        a: usize,
        /// The one that has a line for each column.
        b: usize,
    },
    /// Scans or sorts a value along each row. A body has at most one, and then has no reductions
    /// and stores cells only.
    Along(LineOp, ValueId),
    /// The sum over the depth of `arrays[a](i, k) * arrays[b](k, j)`. A body has at most one,
    /// and then has no reductions and stores cells only.
    Product {
        /// The left factor. Its strides are along rows and depth.
        a: usize,
        /// The right factor. Its strides are along depth and columns.
        b: usize,
    },
    /// A solve, or one part of a factorisation, with the array that lies in [`crate::Storage::Fault`] if
    /// it has a code. All those of a body are parts of one, and it then has no reductions. The
    /// matrix has the nest's rows, and its depth as columns.
    Panel(Panel<ValueId>, Option<usize>),
    /// An element of the left line of an [`Op::Scores`], which is 0, or of the right.
    Line(usize),
    /// Reduces a term along the depth, where each row and each column has a contiguous line. A body
    /// has at most one, and its cells then feed only reductions of rows and an [`Op::Weighted`].
    Scores {
        /// A sum, a minimum or a maximum.
        op: Reduction,
        /// It is computed from both [`Op::Line`]s and uniform values.
        term: ValueId,
        /// The arrays that hold the lines of the rows and of the columns.
        lines: [usize; 2],
    },
    /// The sum over the columns of `weights(i, j) * arrays[values](j, c)`. It and what is computed from it
    /// run across [`Lines::breadth`](super::Lines::breadth) in place of the columns. A body has at most one.
    Weighted {
        /// The cells.
        weights: ValueId,
        /// It has a contiguous line for each column.
        values: usize,
        /// A uniform mask that holds if all of those are finite.
        is_finite: Option<ValueId>,
    },
}

impl Op {
    /// The same operation on other operands.
    pub fn map(self, mut f: impl FnMut(ValueId) -> ValueId) -> Self {
        match self {
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(mask, a, b) => Self::Select(f(mask), f(a), f(b)),
            Self::Cast(to, a) => Self::Cast(to, f(a)),
            Self::Along(op, a) => Self::Along(op, f(a)),
            Self::Panel(panel, faults) => Self::Panel(panel.map(f), faults),
            Self::Scores { op, term, lines } => Self::Scores {
                op,
                term: f(term),
                lines,
            },
            Self::Weighted {
                weights,
                values,
                is_finite,
            } => Self::Weighted {
                weights: f(weights),
                values,
                is_finite: is_finite.map(f),
            },
            Self::Reduce { op, over, value } => Self::Reduce {
                op,
                over,
                value: f(value),
            },
            Self::Gather {
                array,
                offset,
                guard,
            } => Self::Gather {
                array,
                offset: f(offset),
                guard: guard.map(f),
            },
            Self::Check { holds, code, array } => Self::Check {
                holds: f(holds),
                code: f(code),
                array,
            },
            Self::Load(_)
            | Self::Constant(_)
            | Self::Input(_)
            | Self::Position(_)
            | Self::Entry(_)
            | Self::Line(_)
            | Self::Dot { .. }
            | Self::Product { .. } => self,
        }
    }

    /// The same operation on other arrays.
    pub fn map_arrays(mut self, mut f: impl FnMut(usize) -> usize) -> Self {
        match &mut self {
            Self::Load(array)
            | Self::Gather { array, .. }
            | Self::Check { array, .. }
            | Self::Weighted { values: array, .. }
            | Self::Panel(_, Some(array)) => {
                *array = f(*array);
            }
            Self::Scores { lines, .. } => *lines = lines.map(f),
            Self::Product { a, b } | Self::Dot { a, b } => (*a, *b) = (f(*a), f(*b)),
            _ => {}
        }
        self
    }

    /// The arrays that it reaches.
    pub fn arrays(self) -> Vec<usize> {
        let mut arrays = Vec::new();
        self.map_arrays(|array| {
            arrays.push(array);
            array
        });
        arrays
    }

    /// The values that it is computed from.
    pub fn operands(self) -> ArrayVec<[ValueId; 3]> {
        let mut operands = ArrayVec::new();
        self.map(|id| {
            operands.push(id);
            id
        });
        operands
    }
}

/// A value of a nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// How it is computed.
    pub op: Op,
    /// A compute type: never `f16` or `bf16`.
    pub elem: Elem,
    /// Where it varies.
    pub level: Level,
}
