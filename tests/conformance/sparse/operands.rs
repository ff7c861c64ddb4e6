//! Sparse operands of cases: their patterns, and the memory that a plan needs of them.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use vcl_generator::program::sparse::{Item, SparseOperand, arrangement};
use vcl_generator::{Plan, Program, Shape, Storage, View};
use vcl_runtime::Buffer;
use vcl_sparse::Pattern;
use vcl_sparse::layout::{Format, Structure, StructureRef};

use crate::case::{Case, Operand};
use crate::plain::{Cell, Tensor};
use crate::runner::{Failure, Outcome, Runner};

/// The pattern of the places at which `has` holds.
pub fn pattern(
    rows: usize,
    cols: usize,
    mut has: impl FnMut(usize, usize) -> bool,
) -> Arc<Structure> {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        columns.extend((0..cols).filter(|&col| has(row, col)).map(|col| col as u32));
        starts.push(columns.len() as u32);
    }
    Structure::new(Pattern::from_canonical(rows, cols, starts, columns))
}

/// A pattern of one of the kinds that the formats tell apart, with blocks of this side.
pub fn draw_pattern(rng: &mut Rng, block: usize) -> Arc<Structure> {
    let kind = rng.usize(..8);
    let (rows, cols) = match kind {
        0 => (rng.usize(..3), rng.usize(..3)),
        1 => (rng.usize(1..5), rng.usize(1100..2400) / block),
        2 => (rng.usize(1100..2400) / block, rng.usize(1..5)),
        3 => (32 * rng.usize(1..4), 32 * rng.usize(1..4)),
        _ => (rng.usize(1..300) / block, rng.usize(1..60)),
    };
    let shares: Vec<_> = (0..rows).map(|_| rng.f64().powi(3)).collect();
    let coarse = pattern(rows, cols, |row, col| match kind {
        0 => rng.bool(),
        1 => row == rows / 2 || rng.f64() < 0.01,
        2 => col == 0 || rng.f64() < 0.2,
        3 => row.abs_diff(col) <= 1 || row + 9 == col,
        4 => false,
        5 => rng.f64() < 0.3,
        _ => row % 5 > 0 && rng.f64() < shares[row],
    });
    let has = |row: usize, col: usize| {
        coarse
            .pattern()
            .row(row / block)
            .binary_search(&((col / block) as u32))
            .is_ok()
    };
    pattern(rows * block, cols * block, has)
}

impl Case {
    /// Makes a matrix sparse, by dropping what lies outside a pattern.
    pub fn sparse(
        mut self,
        name: &str,
        structure: &Arc<Structure>,
        format: Option<Format>,
    ) -> Self {
        let Some(operand) = self.operands.iter_mut().find(|it| it.name == name) else {
            return self;
        };
        let (pattern, zero) = (structure.pattern(), Cell::Int(0).stored(operand.value.elem));
        for (at, cell) in operand.value.cells.iter_mut().enumerate() {
            let (row, col) = (at / pattern.cols(), (at % pattern.cols()) as u32);
            if pattern.row(row).binary_search(&col).is_err() {
                *cell = zero;
            }
        }
        operand.sparse = Some((structure.clone(), format));
        self
    }
}

impl Operand {
    /// What its buffer holds when it has this value: for a sparse matrix, the vector of its entries.
    pub fn in_memory(&self, value: &Tensor) -> Tensor {
        let Some((structure, _)) = &self.sparse else {
            return value.clone();
        };
        let pattern = structure.pattern();
        let places = (0..pattern.rows()).flat_map(|row| {
            pattern
                .row(row)
                .iter()
                .map(move |&col| row * pattern.cols() + col as usize)
        });
        let mut entries = Tensor::from_fn(value.elem, &[pattern.nnz()], |_, _| Cell::Unknown);
        entries.cells = places.map(|at| value.cells[at]).collect();
        entries
    }

    pub fn sparse_operand(&self, storage: Storage) -> Option<SparseOperand> {
        let (structure, format) = self.sparse.as_ref()?;
        Some(SparseOperand {
            values: View::dense(
                storage,
                self.value.elem,
                Shape::Vector(structure.pattern().nnz()),
            ),
            structure: StructureRef::to(structure),
            format: *format,
        })
    }
}

impl Runner {
    /// Adds the indices that a plan takes, and arranges the copies of values. Padding stays NaN.
    pub fn supply_parts(
        &self,
        program: &Program,
        plan: &Plan,
        buffers: &mut HashMap<Storage, Buffer>,
        log: &mut Vec<String>,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        for (storage, (elem, len)) in plan.sparse_parts() {
            let Storage::Sparse(matrix, part) = storage else {
                unreachable!("it is a part");
            };
            if buffers.contains_key(&storage) {
                continue;
            }
            let buffer = self.upload(View::dense(storage, elem, Shape::Vector(len)), None)?;
            buffers.insert(storage, buffer.clone());
            let Item::Values(format) = part.item else {
                buffer.write(0, &program.indices(storage).unwrap())?;
                continue;
            };
            let operand = program.sparse_operand(matrix as usize).unwrap();
            let arranging = arrangement(operand, part.transposed, format);
            let plan = self.plan_of(&arranging);
            self.supply_parts(&arranging, &plan, buffers, log, outcome)?;
            let launches = self.launches(&plan, log, outcome)?;
            // SAFETY: each storage has a buffer of its own.
            unsafe { launches.enqueue(|storage| &buffers[&storage], &[]) }?;
        }
        Ok(())
    }
}
