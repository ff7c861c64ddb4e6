//! What a nest computes, whatever its sizes and memory.

use vcl_sparse::layout::Encoding;

use super::{Axis, Family, Level, Lines, Merged, Op, Term, Unfolded, Value, ValueId};
use crate::program::panel::{Method, Panel};
use crate::program::{LineOp, Reduction};
use crate::{Binary, Elem};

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

/// Combines each element of a product's factor with one of an array that is constant along that factor's
/// rows, its columns or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Adjustment {
    /// `Add`, `Sub`, `Mul` or `Div`, with the factor on its left.
    pub op: Binary,
    /// The array. Its level and strides speak of the factor's two axes.
    pub array: usize,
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
    /// How many indices it has besides rows, columns and depth. If a sweep has a batch, it stores
    /// either its cells, or the results of one reduction of its rows or columns.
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
    /// What is done to each factor of its product, in order, before it is rounded to its type and multiplied.
    pub adjustments: [Vec<Adjustment>; 2],
    /// In a product, the axis whose index is no less than the other's in all the cells that are used.
    /// Its stores may skip the rest.
    pub triangle: Option<Axis>,
    /// The arrays whose columns are the depth, which only the matrix of an [`Op::Panel`] reads, or the
    /// work on a wide matrix's Q. Beside an [`Op::Weighted`], those whose columns are its own.
    pub inner_arrays: Vec<usize>,
    /// Those whose rows are the depth: the right sides of a system that need not be square, or the
    /// arrays of the work on a tall matrix's R.
    pub deep_arrays: Vec<usize>,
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

    /// Whether it has a reduction whose results have this level.
    pub fn reduces_to(&self, level: Level) -> bool {
        self.reductions(level).next().is_some()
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

    /// The value that is its product.
    pub fn product(&self) -> Option<ValueId> {
        self.values
            .iter()
            .position(|it| matches!(it.op, Op::Product { .. }))
            .map(ValueId)
    }

    /// The arrays of the product's two factors, if this is a product.
    pub fn factors(&self) -> Option<[usize; 2]> {
        self.values.iter().find_map(|value| match value.op {
            Op::Product { a, b } => Some([a, b]),
            _ => None,
        })
    }

    /// Whether a factor of its product is adjusted.
    pub fn is_adjusted(&self) -> bool {
        self.adjustments.iter().any(|all| !all.is_empty())
    }

    /// The factor that an array adjusts, 0 being the left.
    pub fn factor_adjusted_by(&self, array: usize) -> Option<usize> {
        let has_array = |all: &Vec<Adjustment>| all.iter().any(|it| it.array == array);
        self.adjustments.iter().position(has_array)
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

    /// Whether an array belongs to the square factor of a QR whose matrix is not square.
    pub fn is_of_square_factor(&self, array: usize) -> bool {
        (self.inner_arrays.contains(&array) || self.deep_arrays.contains(&array))
            && self
                .panel()
                .is_some_and(|(panel, _)| panel.method.is_factor_of_qr())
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
            || self.factor_adjusted_by(array).is_some()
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
        let reduces = |level| self.reduces_to(level);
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
