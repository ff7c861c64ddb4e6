//! What a prepared program does with its sparse operands.

use std::sync::Arc;

use vcl_generator::program::sparse::{Item, Part, Pattern};
use vcl_generator::{Program, Storage};
use vcl_tuner::Decision;

use crate::array::Array;
use crate::call::Call;
use crate::{Backend, Device};

/// Matrices are named by the storage of their values.
pub(crate) struct SparseUse {
    /// The parts that its launches take, each with its matrix and whether it is written.
    pub parts: Vec<(u32, Part, bool)>,
    /// The matrices whose values it writes.
    written: Vec<usize>,
    /// For each result, its pattern if it is sparse.
    results: Vec<Option<Pattern>>,
}

impl SparseUse {
    /// `None` for a program with no sparse operand.
    pub fn of(program: &Program, decision: &Decision, device: &Device) -> Option<Self> {
        program.sparse.first()?;
        let writes = |storage: Storage| program.targets().any(|target| target.storage == storage);
        let mut parts = Vec::new();
        for (nest, _) in decision.nests() {
            for (index, array) in nest.arrays.iter().enumerate() {
                let is_table = nest.body.table_arrays().contains(&index);
                if let Storage::Sparse(matrix, part) = array.storage
                    && !(is_table && device.backend() == Backend::Host)
                {
                    let is_written = matches!(part.item, Item::Values(_)) && writes(array.storage);
                    parts.push((matrix, part, is_written));
                }
            }
        }
        parts.sort();
        parts.dedup();
        let matrices = program.sparse.iter().map(|operand| operand.storage());
        Some(Self {
            parts,
            written: matrices
                .filter(|&it| writes(Storage::Operand(it)))
                .collect(),
            results: program.result_patterns.clone(),
        })
    }

    /// Once a call is enqueued, puts its matrices' copies out of date, and gives its sparse results
    /// their patterns.
    pub fn finish(&self, call: &Call<'_>, results: &mut [Array]) {
        let sparse = |matrix| call.matrix(matrix).sparse.as_ref().expect("it is sparse");
        self.written
            .iter()
            .for_each(|&matrix| sparse(matrix).touch());
        for (result, pattern) in results.iter_mut().zip(&self.results) {
            result.sparse = pattern.map(|it| Arc::new(sparse(it.matrix).alike(it.transposed)));
        }
    }
}
