//! What a nest computes, whatever its sizes and memory.

use tinyvec::ArrayVec;
use vcl_sparse::layout::Encoding;

use super::{Family, Lines, Merged, Term, Unfolded};
use crate::program::panel::{Method, Panel};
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

/// The position of a value in [`Body::values`].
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
    /// The `u64` position of a cell among the entries of [`Body::pattern`].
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
    /// run across [`Lines::breadth`] in place of the columns. A body has at most one.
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

/// What a kernel must know of an array when it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    /// The stored type.
    pub elem: Elem,
    /// Where it varies. Its stride along any other axis is 0.
    pub level: Level,
    /// The axis whose stride is 1, if there is one. For a product's factor, which always has
    /// one, [`Axis::Row`] stands for its first stride and [`Axis::Col`] for its second.
    pub unit: Option<Axis>,
}

/// Writes a value, broadcast to the array's level and rounded to its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    /// The array.
    pub array: usize,
    /// The value.
    pub value: ValueId,
    /// A `u64` count of elements by which to write further on. No two places get one element,
    /// unless the body has a [`Scatter`].
    pub offset: Option<ValueId>,
    /// A mask, only beside an offset. Where it does not hold, nothing is written.
    pub guard: Option<ValueId>,
}

impl Store {
    /// The values that it takes.
    pub fn operands(self) -> impl Iterator<Item = ValueId> {
        [Some(self.value), self.offset, self.guard]
            .into_iter()
            .flatten()
    }
}

/// Says that several rows of a body's one store may reach the same elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    /// A `u64` for each row, which is equal in just such rows. Where the store's guard holds, it is
    /// below [`super::Nest::depth`].
    pub index: ValueId,
    /// Whether all of them are added to what is there. Otherwise the last row replaces it.
    pub sums: bool,
}

/// What a nest computes, free of sizes and names: the key under which kernels are shared.
///
/// [`Body::validate`] and the planner guarantee:
/// - A row's reduction may feed cells, and so further reductions of any kind. A column's
///   reduction feeds only column values, and a total only uniform values.
/// - Stored arrays overlap no other array. One that is also loaded is the same entry of
///   `arrays`, and that load feeds only stores and reductions that sweep its own level. So it
///   is enough to load each element before storing it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    /// 0 for scalars alone; 1 for one row, whose vectors are cells; otherwise 2.
    pub rank: usize,
    /// The memory that it reads and writes.
    pub arrays: Vec<ArrayType>,
    /// Every value comes after its operands, and reaches a store.
    pub values: Vec<Value>,
    /// At most one for each array.
    pub stores: Vec<Store>,
    /// How many indices it has besides rows, columns and depth. Only products, panels and element-wise work have any.
    pub batch: usize,
    /// Its batch has at least 4 to this power of members, and fewer than four times as many unless
    /// that fills any device. It changes no value, but a small batch and a large one need other tiles.
    pub log4_members: u32,
    /// The `u64` first column of each row and the one after its last, if rows have columns of
    /// their own. Cells then exist only there, and feed only their row's reductions.
    pub segment: Option<[ValueId; 2]>,
    /// How rows that reach the same elements are combined, if any can.
    pub scatter: Option<Scatter>,
    /// Its separate indices, if it is a sweep of two axes that computes offsets.
    pub merged: Option<Merged>,
    /// For each factor of its product, how it is unfolded from its array, if it is. The array's unit
    /// axis is then only the one along which its elements are closest, and its strides mean nothing.
    pub unfolded: [Option<Unfolded<Term>>; 2],
    /// In a product, the axis whose index is no less than the other's in all the cells that are used.
    /// Its stores may skip the rest.
    pub triangle: Option<Axis>,
    /// The arrays whose columns are the depth, which only the matrix of an [`Op::Panel`] reads. Beside
    /// an [`Op::Weighted`], those whose columns are its own.
    pub inner_arrays: Vec<usize>,
    /// The lengths of its lines, if it has an [`Op::Scores`].
    pub lines: Option<Lines>,
    /// Whether it is a step of a factorisation. Those come in hundreds of sizes, and share a few variants.
    pub is_step: bool,
    /// The format of a sparse pattern. Cells then exist only at its entries, and either feed sums
    /// along their rows or are stored. In a product, the pattern is the left factor's instead, and
    /// that array is the vector of its entries.
    pub pattern: Option<Encoding>,
    /// How many arrays, just before the guards, are [`Encoding::tables`].
    pub tables: usize,
    /// How many of the last arrays are the flags of loops. If one holds, the nest does nothing.
    pub guards: usize,
}

impl std::ops::Index<ValueId> for Body {
    type Output = Value;

    #[inline]
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl Body {
    /// The values that its stores and its segment take.
    pub fn roots(&self) -> impl Iterator<Item = ValueId> {
        let stored = self.stores.iter().flat_map(|store| store.operands());
        stored.chain(self.segment.into_iter().flatten())
    }

    /// Whether it reads or writes anywhere that it has to compute.
    pub fn is_indirect(&self) -> bool {
        self.stores.iter().any(|store| store.offset.is_some())
            || self
                .values
                .iter()
                .any(|value| matches!(value.op, Op::Gather { .. }))
    }

    /// The arrays that are the flags of loops.
    pub fn guard_arrays(&self) -> std::ops::Range<usize> {
        self.arrays.len() - self.guards..self.arrays.len()
    }

    /// The reductions whose results have this level.
    pub fn reductions(&self, to: Level) -> impl Iterator<Item = ValueId> {
        let wanted =
            move |value: &Value| matches!(value.op, Op::Reduce { .. }) && value.level == to;
        (0..self.values.len())
            .map(ValueId)
            .filter(move |&id| wanted(&self[id]))
    }

    /// The types of the arrays of a level that are loaded.
    pub(crate) fn loads(&self, level: Level) -> impl Iterator<Item = Elem> {
        self.values.iter().filter_map(move |value| match value.op {
            Op::Load(array) | Op::Gather { array, .. } if value.level == level => {
                Some(self.arrays[array].elem)
            }
            _ => None,
        })
    }

    /// The bytes that are loaded for each element of a level.
    pub fn loaded_bytes(&self, level: Level) -> usize {
        self.loads(level).map(Elem::bytes).sum()
    }

    /// The stores to arrays of this level.
    pub fn stores_at(&self, level: Level) -> impl Iterator<Item = Store> {
        self.stores
            .iter()
            .copied()
            .filter(move |store| self.arrays[store.array].level == level)
    }

    /// The arrays of the product's two factors, if this is a product.
    pub fn factors(&self) -> Option<[usize; 2]> {
        self.values.iter().find_map(|value| match value.op {
            Op::Product { a, b } => Some([a, b]),
            _ => None,
        })
    }

    /// Its [`Op::Along`], if it has one: that value, the operation and its operand.
    pub fn line_op(&self) -> Option<(ValueId, LineOp, ValueId)> {
        self.values
            .iter()
            .enumerate()
            .find_map(|(at, value)| match value.op {
                Op::Along(op, operand) => Some((ValueId(at), op, operand)),
                _ => None,
            })
    }

    /// Its first [`Op::Panel`], with that one's array for faults.
    pub fn panel(&self) -> Option<(Panel<ValueId>, Option<usize>)> {
        self.values.iter().find_map(|value| match value.op {
            Op::Panel(panel, faults) => Some((panel, faults)),
            _ => None,
        })
    }

    /// Each [`Op::Panel`], and what it gives.
    pub fn panel_parts(&self) -> impl Iterator<Item = (ValueId, Method)> {
        self.values
            .iter()
            .enumerate()
            .filter_map(|(at, value)| match value.op {
                Op::Panel(panel, _) => Some((ValueId(at), panel.method)),
                _ => None,
            })
    }

    /// For each value, whether any of these is computed from it, or is it.
    pub fn sources(&self, roots: impl IntoIterator<Item = ValueId>) -> Vec<bool> {
        let mut needed = vec![false; self.values.len()];
        roots.into_iter().for_each(|root| needed[root.0] = true);
        for (at, value) in self.values.iter().enumerate().rev() {
            if needed[at] {
                value
                    .op
                    .operands()
                    .iter()
                    .for_each(|operand| needed[operand.0] = true);
            }
        }
        needed
    }

    /// Whether it scans, sorts, or scatters with repeats, none of which a sweep can do.
    pub fn is_collective(&self) -> bool {
        self.scatter.is_some() || self.line_op().is_some()
    }

    /// The base of a value that is a power with the constant exponent 2.
    pub fn squared(&self, id: ValueId) -> Option<ValueId> {
        let is_two = |id: ValueId| matches!(self[id].op, Op::Constant(n) if n.to_f64() == 2.0);
        match self[id].op {
            Op::Binary(Binary::Pow, base, exponent) if is_two(exponent) => Some(base),
            _ => None,
        }
    }

    /// The factors of a sum's terms, if it may add them with fused multiply-adds: the terms are
    /// products, and nothing else uses them, so no value is seen with two roundings.
    pub fn summed_factors(&self, sum: ValueId) -> Option<[ValueId; 2]> {
        let Op::Reduce {
            op: Reduction::Sum,
            value: terms,
            ..
        } = self[sum].op
        else {
            return None;
        };
        let factors = match self[terms].op {
            Op::Binary(Binary::Mul, a, b) => [a, b],
            _ => [self.squared(terms)?; 2],
        };
        let mut users = self
            .values
            .iter()
            .filter(|it| it.op.operands().contains(&terms));
        let stored = self.roots().any(|root| root == terms);
        (!stored && users.nth(1).is_none()).then_some(factors)
    }

    /// Whether the nest writes this array.
    pub fn writes(&self, array: usize) -> bool {
        self.stores.iter().any(|store| store.array == array)
    }

    /// Whether the nest reads this array.
    pub fn reads(&self, array: usize) -> bool {
        let is_added_to = self.scatter.is_some_and(|it| it.sums) && self.writes(array);
        is_added_to
            || self.values.iter().any(|value| match value.op {
                Op::Load(loaded) | Op::Gather { array: loaded, .. } => loaded == array,
                Op::Product { a, b } | Op::Dot { a, b } => a == array || b == array,
                Op::Scores { .. } | Op::Weighted { .. } => value.op.arrays().contains(&array),
                _ => false,
            })
    }

    /// For each value, how many sweeps along a row must end before it is known.
    pub fn phases(&self) -> Vec<usize> {
        let mut phases = Vec::<usize>::with_capacity(self.values.len());
        for value in &self.values {
            let before = value.op.operands().iter().map(|id| phases[id.0]).max();
            let sweeps = matches!(value.op, Op::Reduce { .. }) && value.level == Level::Row;
            phases.push(before.unwrap_or(0) + usize::from(sweeps));
        }
        phases
    }

    /// How many times each row's cells are visited: 1, unless a row's reduction feeds them.
    pub fn sweeps(&self) -> usize {
        let phases = self.phases();
        let reduced = self.values.iter().filter_map(|value| match value.op {
            Op::Reduce {
                over: Level::Cell,
                value,
                ..
            } => Some(value),
            _ => None,
        });
        let stored = self.stores_at(Level::Cell).flat_map(Store::operands);
        1 + reduced
            .chain(stored)
            .map(|id| phases[id.0])
            .max()
            .unwrap_or(0)
    }

    /// The family that it belongs to.
    pub fn family(&self) -> Family {
        let reduces = |level| self.reductions(level).next().is_some();
        if self.pattern.is_some() {
            Family::Sparse
        } else if self.factors().is_some() {
            Family::Product
        } else if self.lines.is_some() {
            Family::Pair
        } else if self.panel().is_some() {
            Family::Panel
        } else if self.scatter.is_some() {
            Family::Scatter
        } else if let Some((_, op, _)) = self.line_op() {
            match op {
                LineOp::Scan(_) => Family::Scan,
                LineOp::Sort { .. } => Family::Sort,
            }
        } else if reduces(Level::Row) && (reduces(Level::Col) || self.sweeps() > 1) {
            Family::Resident
        } else if reduces(Level::Row) {
            Family::Rows
        } else if reduces(Level::Col) {
            Family::Columns
        } else if reduces(Level::Uniform) {
            Family::Reduction
        } else {
            [Family::Scalar, Family::Vector, Family::Matrix][self.rank]
        }
    }

    /// The type by which profiles are forced and widths judged: that of a product's factors or a panel,
    /// else of the first among the arrays that vary most.
    pub fn elem(&self) -> Elem {
        if let Some((panel, _)) = self.panel() {
            return self[panel.matrix].elem;
        }
        if let Some([left, _]) = self.line_arrays() {
            return self.arrays[left].elem;
        }
        let variety = |&(index, array): &(usize, &ArrayType)| {
            let gathers =
                |value: &&Value| matches!(value.op, Op::Gather { array, .. } if array == index);
            let levels = self.values.iter().filter(gathers).map(|value| value.level);
            match levels.fold(array.level, Level::join) {
                Level::Cell => 0,
                Level::Row | Level::Col => 1,
                Level::Uniform => 2,
            }
        };
        match self.factors() {
            Some([a, _]) => self.arrays[a].elem,
            None => self
                .arrays
                .iter()
                .enumerate()
                .filter(|(_, array)| self.pattern.is_none() || array.elem.is_float())
                .min_by_key(variety)
                .map_or(Elem::F32, |(_, array)| array.elem),
        }
    }
}
