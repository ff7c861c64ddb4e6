//! One call of some statements: its operands, and the device that they lie on.

use std::collections::HashMap;

use smallvec::SmallVec;
use vcl_generator::bind::{self, Index};
use vcl_generator::{Elem, Number, Program, Storage, View};
use vcl_runtime::Buffer;
use vcl_syntax::{Tree, abbreviate};

use crate::array::Array;
use crate::handle::{Handle, Held};
use crate::{Device, Error, Result};

/// Past this many buffers, a table finds repeats faster than a scan.
const SCANNED_BUFFERS: usize = 32;

/// Operands, sorted into what decides the launches and what is only passed to them.
#[derive(Default)]
pub(crate) struct Call<'a> {
    /// One for each handle. Those that share a buffer share a storage.
    pub operands: SmallVec<[bind::Operand; 12]>,
    /// The buffer of each [`Storage::Operand`]. No two are the same.
    pub buffers: SmallVec<[&'a Buffer; 12]>,
    /// The sparse matrices, with the storage of each.
    pub sparse: SmallVec<[(usize, &'a Array); 2]>,
    /// The Rust numbers, in order.
    pub numbers: SmallVec<[Number; 8]>,
}

/// The one device on which the handles lie. With only numbers, it is the best.
pub(crate) fn device_of(tree: &Tree, handles: &[Handle]) -> Result<Device> {
    let mut arrays = (0..)
        .zip(handles)
        .filter_map(|(at, handle)| match &handle.0 {
            Held::Array(array) => Some((at, array)),
            Held::Number(..) => None,
        });
    let Some(first) = arrays.next() else {
        return Device::best();
    };
    let Some(stray) = arrays.find(|(_, array)| array.device != first.1.device) else {
        return Ok(first.1.device.clone());
    };
    let [first, stray] = [first, stray].map(|(at, array): (usize, &Array)| {
        let name = tree
            .operands
            .get(at)
            .map_or("a subscript", |used| &used.name);
        let name = abbreviate(name, 60);
        format!("{name} is {} on {}", array.describe(), array.device.id())
    });
    let statements = abbreviate(&tree.text, 200);
    Err(Error::DeviceMismatch(format!(
        "the operands are on different devices\n  in `{statements}`, where {first}, {stray}"
    )))
}

impl<'a> Call<'a> {
    /// Sorts handles that are all on one device.
    pub fn of(handles: &'a [Handle]) -> Self {
        let (mut call, mut later) = (Self::default(), None);
        for handle in handles {
            let operand = match &handle.0 {
                Held::Array(array) => {
                    let index = call.storage_of(&array.buffer, &mut later);
                    let view = View {
                        storage: Storage::Operand(index),
                        ..array.view
                    };
                    match &array.sparse {
                        None => bind::Operand::View(view),
                        Some(sparse) => {
                            call.sparse.push((index, array));
                            bind::Operand::Sparse(sparse.pattern.operand(view, Some(&array.device)))
                        }
                    }
                }
                Held::Number(elem, number) => {
                    call.numbers.push(*number);
                    bind::Operand::Number(*elem)
                }
            };
            call.operands.push(operand);
        }
        call
    }

    /// The storage of a buffer, which is added if it is new. `later` holds the storages past the
    /// first [`SCANNED_BUFFERS`].
    fn storage_of(
        &mut self,
        buffer: &'a Buffer,
        later: &mut Option<HashMap<vcl_runtime::Handle, usize>>,
    ) -> usize {
        let (handle, next) = (buffer.handle(), self.buffers.len());
        let mut scanned = self.buffers.iter().take(SCANNED_BUFFERS);
        let storage = match scanned.position(|known| known.handle() == handle) {
            Some(storage) => storage,
            None if next < SCANNED_BUFFERS => next,
            None => *later.get_or_insert_default().entry(handle).or_insert(next),
        };
        if storage == next {
            self.buffers.push(buffer);
        }
        storage
    }

    /// The sparse matrix whose values are this storage.
    pub fn matrix(&self, storage: usize) -> &'a Array {
        let found = self.sparse.iter().find(|(index, _)| *index == storage);
        found.expect("the program was bound to it").1
    }

    pub fn bind(&self, tree: &Tree, indices: &[Index], types: &[Elem]) -> Result<Program> {
        Ok(bind::bind(tree, &self.operands, indices, types)?)
    }
}
