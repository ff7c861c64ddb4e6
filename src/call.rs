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
pub(crate) struct Call<'a> {
    handles: &'a [Handle],
    /// The [`Storage::Operand`] of each handle that has memory. Those that share a buffer share one.
    storages: SmallVec<[usize; 12]>,
    /// The buffer of each storage. No two are the same.
    pub buffers: SmallVec<[&'a Buffer; 12]>,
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

fn operand((held, storage): (&Held, usize)) -> bind::Operand {
    let array = match held {
        Held::Array(array) => array,
        Held::Number(elem, _) => return bind::Operand::Number(*elem),
    };
    let view = View {
        storage: Storage::Operand(storage),
        ..array.view
    };
    match &array.sparse {
        None => bind::Operand::View(view),
        Some(sparse) => bind::Operand::Sparse(sparse.pattern.operand(view, Some(&array.device))),
    }
}

impl<'a> Call<'a> {
    /// Sorts handles that are all on one device.
    pub fn of(handles: &'a [Handle]) -> Self {
        let mut call = Self {
            handles,
            storages: SmallVec::new(),
            buffers: SmallVec::new(),
            numbers: SmallVec::new(),
        };
        let mut later = None;
        for handle in handles {
            let storage = match &handle.0 {
                Held::Array(array) => call.storage_of(&array.buffer, &mut later),
                Held::Number(_, number) => {
                    call.numbers.push(*number);
                    usize::MAX
                }
            };
            call.storages.push(storage);
        }
        call
    }

    fn held(&self) -> impl Iterator<Item = (&'a Held, usize)> {
        let held = self.handles.iter().map(|handle| &handle.0);
        held.zip(self.storages.iter().copied())
    }

    /// What a program is bound to.
    pub fn operands(&self) -> Vec<bind::Operand> {
        self.held().map(operand).collect()
    }

    /// Whether these are its [`Call::operands`]. Every warm call asks, so views are compared in place.
    pub fn has_operands(&self, operands: &[bind::Operand]) -> bool {
        let is_same = |(held, known): ((&Held, usize), &bind::Operand)| match (held, known) {
            (
                (
                    Held::Array(Array {
                        view, sparse: None, ..
                    }),
                    storage,
                ),
                bind::Operand::View(known),
            ) => {
                let View {
                    storage: _,
                    elem,
                    shape,
                    offset,
                    strides,
                } = view;
                known.storage == Storage::Operand(storage)
                    && (elem, offset, shape, strides)
                        == (&known.elem, &known.offset, &known.shape, &known.strides)
            }
            _ => operand(held) == *known,
        };
        operands.len() == self.handles.len() && self.held().zip(operands).all(is_same)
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
        let found = self.held().find_map(|held| match held {
            (Held::Array(array), own) if own == storage => Some(array),
            _ => None,
        });
        found.expect("the program was bound to it")
    }

    pub fn bind(&self, tree: &Tree, indices: &[Index], types: &[Elem]) -> Result<Program> {
        Ok(bind::bind(tree, &self.operands(), indices, types)?)
    }
}
