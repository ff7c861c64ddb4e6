//! What a nest over a sparse pattern has beyond any other.

use std::ops::Range;
use std::sync::Arc;

use vcl_sparse::layout::{Structure, StructureRef, Table};

use super::{Body, Nest, Op, ValueId};

/// The pattern of one call.
#[derive(Clone, Debug)]
pub struct NestPattern {
    /// The pattern itself, transposed if the nest takes it so.
    pub structure: StructureRef,
    /// The number of its entries.
    pub entries: usize,
}

impl NestPattern {
    pub(crate) fn of(structure: &Arc<Structure>) -> Self {
        Self {
            structure: StructureRef::to(structure),
            entries: structure.entries(),
        }
    }
}

impl Body {
    /// The arrays that are the tables of its pattern.
    pub fn table_arrays(&self) -> Range<usize> {
        let end = self.guard_arrays().start;
        end - self.tables..end
    }

    /// The array of one of the tables that its pattern has.
    pub fn table(&self, table: Table) -> usize {
        let position = self
            .pattern
            .and_then(|it| it.tables().position(|own| own == table));
        self.table_arrays().start + position.expect("its format has the table")
    }

    /// Its [`Op::Dot`], and the arrays of the two factors.
    pub fn dot(&self) -> Option<(ValueId, [usize; 2])> {
        self.values
            .iter()
            .enumerate()
            .find_map(|(id, value)| match value.op {
                Op::Dot { a, b } => Some((ValueId(id), [a, b])),
                _ => None,
            })
    }

    /// Whether an array has an element for each entry of the pattern, and so no strides.
    pub fn holds_entries(&self, array: usize) -> bool {
        let is_entry = |offset: ValueId| matches!(self[offset].op, Op::Entry(_));
        let read = || {
            self.values.iter().any(|value| match value.op {
                Op::Gather {
                    array: own, offset, ..
                } => own == array && is_entry(offset),
                Op::Product { a, .. } => a == array,
                _ => false,
            })
        };
        let mut stores = self.stores.iter();
        self.pattern.is_some()
            && (read() || stores.any(|it| it.array == array && it.offset.is_some_and(is_entry)))
    }
}

impl Nest {
    /// The largest power of two, up to 16, of elements in which it can take its dense factors.
    pub fn factor_alignment(&self) -> usize {
        let starts = match (self.body.dot(), self.body.factors()) {
            (Some((_, factors)), _) => factors.into_iter().fold(self.depth, |starts, array| {
                let place = &self.arrays[array];
                starts | place.offset | place.strides[0] | place.strides[1]
            }),
            (None, Some(_)) => self.alignment() | self.cols,
            (None, None) => 1,
        };
        1 << (16 | starts).trailing_zeros()
    }

    /// The bytes that a sum reads of a table. The sliced formats need the rows' starts for nothing else
    /// than a change of order.
    pub(super) fn table_bytes(&self, array: usize) -> f64 {
        let is_sliced = self
            .body
            .pattern
            .is_some_and(|it| !it.format.is_compressed_rows());
        match is_sliced && array == self.body.table(Table::Starts) {
            true => 0.0,
            false => (self.span(array) * self.body.arrays[array].elem.bytes()) as f64,
        }
    }

    /// The same nest for the host, which reads a pattern from its structure.
    pub fn without_tables(&self) -> Self {
        let (mut nest, tables) = (self.clone(), self.body.table_arrays());
        if !tables.is_empty() {
            let mut body = Body {
                tables: 0,
                ..Body::clone(&self.body)
            };
            body.arrays.drain(tables.clone());
            nest.arrays.drain(tables);
            nest.body = body.validate().expect("no value reads a table");
        }
        nest
    }
}
