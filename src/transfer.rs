//! Reading and writing views, which takes a kernel where their elements lie far apart.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{iter, thread};

use parking_lot::Mutex;

use crate::array::{Array, CHUNK, Part, check_len, dense_bytes, whole};
use crate::element::{bytes_of, overwrite};
use crate::site::CallSite;
use crate::sparse::Sparse;
use crate::{Device, Error, Layout, Result, Stored};

/// A view is read with the gaps between its elements while they are within this many times
/// its size, or [`CHUNK`]. Past that, a kernel packs it first.
const MAX_SPREAD: usize = 4;

/// The most that passes through the host at a time, on its way from one device to another.
const RELAYED_BYTES: usize = 16 << 20;

/// The least memory that a thread is started to touch.
const TOUCHED_BYTES: usize = 8 << 20;

/// Fills fresh memory on all cores, since its page faults take longer than a transfer from a GPU.
fn touch<T: Stored>(memory: &mut [MaybeUninit<T>]) {
    let fill = |part: &mut [MaybeUninit<T>]| part.fill(MaybeUninit::new(T::default()));
    let wanted = size_of_val(memory) / TOUCHED_BYTES;
    if wanted < 2 {
        return fill(memory);
    }
    let threads = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(wanted);
    let parts = Mutex::new(memory.chunks_mut(TOUCHED_BYTES / size_of::<T>()));
    let work = || iter::from_fn(|| parts.lock().next()).for_each(fill);
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start leaves its share to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

pub(crate) fn host_vec<T: Stored>(len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements
        .try_reserve_exact(len)
        .map_err(|_| Error::OutOfMemory(format!("cannot allocate {len} elements on the host")))?;
    touch(&mut elements.spare_capacity_mut()[..len]);
    // SAFETY: every element has been written.
    unsafe { elements.set_len(len) };
    Ok(elements)
}

impl Part<'_> {
    /// A dense, row-major copy.
    pub fn packed(self) -> Result<Array> {
        static COPY: CallSite = CallSite::new("view", &[]);
        let mut results = [None];
        COPY.run(&[self.handle()], &[], &[], &mut results)?;
        let [result] = results;
        Ok(result.expect("a run gives every result").into_array())
    }

    /// Fills `elements` from consecutive memory, starting at the first element.
    pub fn read_into<T: Stored>(self, elements: &mut [T]) -> Result<()> {
        let offset = self.view.offset * size_of::<T>();
        overwrite(elements, |bytes| self.owner.buffer.read(offset, bytes))?;
        self.owner.device.report_fault()
    }

    pub fn get<T: Stored>(mut self, index: &[usize]) -> Result<T> {
        let mut element = [T::default()];
        self.view.offset = self.position(index)?;
        self.read_into(&mut element).map(|()| element[0])
    }

    pub fn set<T: Stored>(self, index: &[usize], value: T) -> Result<()> {
        let offset = self.position(index)? * size_of::<T>();
        Ok(self.owner.buffer.write(offset, bytes_of(&[value]))?)
    }

    /// A dense copy on any device. That of an owner has its layout.
    pub fn to_device(self, device: &Device) -> Result<Array> {
        let owner = self.owner;
        if self.view != owner.view {
            let packed = self.packed()?;
            return match *device == owner.device {
                true => Ok(packed),
                false => packed.part().to_device(device),
            };
        } else if *device == owner.device {
            return owner.duplicate();
        }
        let (copy, bytes) = (Array::alloc(device, self.view)?, dense_bytes(&self.view)?);
        let mut relayed = vec![0; bytes.min(RELAYED_BYTES)];
        for start in (0..bytes).step_by(RELAYED_BYTES) {
            let piece = &mut relayed[..RELAYED_BYTES.min(bytes - start)];
            owner.buffer.read(start, piece)?;
            copy.buffer.write(start, piece)?;
        }
        owner.device.report_fault()?;
        let sparse = owner
            .sparse
            .as_ref()
            .map(|it| Arc::new(Sparse::new(it.pattern.clone())));
        Ok(Array { sparse, ..copy })
    }

    /// The elements in row-major order.
    pub fn to_vec<T: Stored>(self) -> Result<Vec<T>> {
        let mut elements = host_vec(self.view.shape.count())?;
        self.copy_to_slice(&mut elements).map(|()| elements)
    }

    /// Reads the elements in row-major order.
    pub fn copy_to_slice<T: Stored>(self, elements: &mut [T]) -> Result<()> {
        check_len(self.view.shape, elements.len())?;
        if self.is_dense() {
            return self.read_into(elements);
        }
        let ([rows, cols], [down, across, ..]) = (self.view.shape.as_matrix(), self.view.strides);
        let count = rows * cols;
        let spread = || (rows - 1) * down + (cols - 1) * across + 1;
        let is_tensor = self.view.shape.rank() > 2;
        if is_tensor || spread() > CHUNK.max(MAX_SPREAD * count) {
            return self.packed()?.part().read_into(elements);
        }
        let mut memory = host_vec(spread())?;
        self.read_into(&mut memory)?;
        for (i, row) in elements.chunks_exact_mut(cols).enumerate() {
            for (j, element) in row.iter_mut().enumerate() {
                *element = memory[i * down + j * across];
            }
        }
        Ok(())
    }

    /// Overwrites it with elements in row-major order.
    pub fn copy_from_slice<T: Stored>(self, elements: &[T]) -> Result<()> {
        static ASSIGN: CallSite = CallSite::new("view = elements", &[]);
        check_len(self.view.shape, elements.len())?;
        if self.is_dense() {
            let offset = self.view.offset * size_of::<T>();
            return Ok(self.owner.buffer.write(offset, bytes_of(elements))?);
        }
        let dense = whole::<T>(self.view.shape, Layout::RowMajor);
        let staged = Array::from_slice(&self.owner.device, dense, elements)?;
        ASSIGN.run(&[self.handle(), staged.into()], &[], &[], &mut [])
    }
}
