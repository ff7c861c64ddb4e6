//! The untyped memory behind scalars, vectors, matrices and their views.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use vcl_generator::bind::MAX_ELEMENTS;
use vcl_generator::program::view::Window;
use vcl_generator::{Shape, Storage, View};
use vcl_runtime::Buffer;

use crate::element::{bytes_of, overwrite};
use crate::site::{CallSite, Handle};
use crate::{Device, Error, Layout, Result, Stored};

/// How many elements are computed on the host before they are sent.
const CHUNK: usize = 1 << 20;
/// A view is read with the gaps between its elements while they are within this many times
/// its size, or [`CHUNK`]. Past that, a kernel packs it first.
const MAX_SPREAD: usize = 4;

/// Elements of a buffer, which it keeps alive. The view's storage has no meaning.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub device: Device,
    pub buffer: Buffer,
    pub view: View,
}

/// All of a buffer that holds `shape`.
pub(crate) fn whole<T: Stored>(shape: Shape, layout: Layout) -> View {
    let dense = View::dense(Storage::Operand(0), T::ELEM, shape);
    match (shape, layout) {
        (Shape::Matrix(rows, _), Layout::ColMajor) => View {
            strides: [1, rows],
            ..dense
        },
        _ => dense,
    }
}

/// The size of the buffer of a view that has no gaps.
pub(crate) fn dense_bytes(view: &View) -> Result<usize> {
    let (shape, [rows, cols]) = (view.shape, view.shape.extents());
    let bytes = shape.count().checked_mul(view.elem.bytes());
    bytes
        .filter(|_| shape.count().max(rows).max(cols) as u64 <= MAX_ELEMENTS)
        .ok_or_else(|| {
            let elem = view.elem;
            Error::OutOfMemory(format!(
                "cannot allocate {elem}:{shape}: the allocation limit is {MAX_ELEMENTS} elements"
            ))
        })
}

fn host_vec<T: Stored>(len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements
        .try_reserve_exact(len)
        .map_err(|_| Error::OutOfMemory(format!("cannot allocate {len} elements on the host")))?;
    elements.resize(len, T::default());
    Ok(elements)
}

fn check_len(shape: Shape, len: usize) -> Result<()> {
    if len == shape.count() {
        return Ok(());
    }
    Err(Error::Shape(match shape {
        Shape::Matrix(..) => format!("{len} elements are given for a {shape} matrix"),
        _ => format!("{len} elements are given for a vector of {shape}"),
    }))
}

impl Array {
    /// Memory for a view that has no gaps, with no particular contents.
    pub fn alloc(device: &Device, view: View) -> Result<Self> {
        Ok(Self {
            buffer: device.runtime().alloc(dense_bytes(&view)?)?,
            device: device.clone(),
            view,
        })
    }

    pub fn full<T: Stored>(device: &Device, view: View, value: T) -> Result<Self> {
        let array = Self::alloc(device, view)?;
        array.buffer.fill(bytes_of(&[value]))?;
        Ok(array)
    }

    /// `elements` are in the order of memory.
    pub fn from_slice<T: Stored>(device: &Device, view: View, elements: &[T]) -> Result<Self> {
        check_len(view.shape, elements.len())?;
        let array = Self::alloc(device, view)?;
        array.buffer.write(0, bytes_of(elements))?;
        Ok(array)
    }

    /// `elements` are in the order of memory, and as many as the view has.
    pub fn from_iter<T: Stored>(
        device: &Device,
        view: View,
        mut elements: impl Iterator<Item = T>,
    ) -> Result<Self> {
        let (array, mut chunk) = (Self::alloc(device, view)?, Vec::new());
        let count = view.shape.count();
        for start in (0..count).step_by(CHUNK) {
            chunk.clear();
            chunk.extend(elements.by_ref().take(CHUNK.min(count - start)));
            array
                .buffer
                .write(start * size_of::<T>(), bytes_of(&chunk))?;
        }
        Ok(array)
    }

    /// A copy of an owner, in the same layout.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::alloc(&self.device, self.view)?;
        copy.buffer.copy_from(&self.buffer)?;
        Ok(copy)
    }

    #[inline]
    pub fn part(&self) -> Part<'_> {
        Part {
            owner: self,
            view: self.view,
        }
    }

    /// Its type and shape, as messages give them.
    pub fn describe(&self) -> String {
        match self.view.shape {
            Shape::Scalar => self.view.elem.to_string(),
            shape => format!("{}:{shape}", self.view.elem),
        }
    }
}

/// Some elements of an array.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub owner: &'a Array,
    pub view: View,
}

impl Part<'_> {
    #[inline]
    pub fn handle(self) -> Handle {
        Handle::from(Array {
            view: self.view,
            ..self.owner.clone()
        })
    }

    pub fn transposed(mut self) -> Self {
        self.view = self.view.transposed();
        self
    }

    /// The first index and the length of a range along an axis.
    fn span(self, axis: usize, range: &impl RangeBounds<usize>) -> Result<(usize, usize)> {
        let extent = self.view.shape.extents()[axis];
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => extent as u128,
        };
        let unit = match self.view.shape {
            Shape::Matrix(..) => ["rows", "columns"][axis],
            _ => "elements",
        };
        if start.max(end) > extent as u128 {
            let message = format!("the range {start}..{end} is outside {extent} {unit}");
            Err(Error::Range(message))
        } else if start > end {
            Err(Error::Range(format!(
                "the range {start}..{end} is reversed"
            )))
        } else {
            Ok((start as usize, (end - start) as usize))
        }
    }

    fn window(mut self, shape: Shape, origin: [usize; 2], steps: [[usize; 2]; 2]) -> Self {
        let origin = if shape.count() == 0 { [0, 0] } else { origin };
        self.view = self.view.window(&Window {
            shape,
            origin,
            steps,
        });
        self
    }

    /// Part of a vector.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (start, len) = self.span(0, &range)?;
        Ok(self.window(Shape::Vector(len), [start, 0], [[1, 0], [0, 0]]))
    }

    /// Part of a matrix.
    pub fn block(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let ((top, rows), (left, cols)) = (self.span(0, &rows)?, self.span(1, &cols)?);
        Ok(self.window(Shape::Matrix(rows, cols), [top, left], [[1, 0], [0, 1]]))
    }

    pub fn row(self, row: usize) -> Result<Self> {
        let ((row, _), [_, cols]) = (self.span(0, &(row..=row))?, self.view.shape.extents());
        Ok(self.window(Shape::Vector(cols), [row, 0], [[0, 1], [0, 0]]))
    }

    pub fn col(self, col: usize) -> Result<Self> {
        let ((col, _), [rows, _]) = (self.span(1, &(col..=col))?, self.view.shape.extents());
        Ok(self.window(Shape::Vector(rows), [0, col], [[1, 0], [0, 0]]))
    }

    /// Whether its elements follow one another in row-major order.
    pub fn is_dense(self) -> bool {
        let ([rows, cols], [down, across]) = (self.view.shape.extents(), self.view.strides);
        rows == 0 || cols == 0 || ((rows == 1 || down == cols) && (cols == 1 || across == 1))
    }

    /// A dense, row-major copy.
    pub fn packed(self) -> Result<Array> {
        static COPY: CallSite = CallSite::new("view");
        let mut results = [None];
        COPY.run(&[self.handle()], &[], &[], &mut results)?;
        let [result] = results;
        Ok(result.expect("a run gives every result").into_array())
    }

    /// Fills `elements` from consecutive memory, starting at the first element.
    pub fn read_into<T: Stored>(self, elements: &mut [T]) -> Result<()> {
        let offset = self.view.offset * size_of::<T>();
        Ok(overwrite(elements, |bytes| {
            self.owner.buffer.read(offset, bytes)
        })?)
    }

    /// The elements in row-major order.
    pub fn to_vec<T: Stored>(self) -> Result<Vec<T>> {
        let ([rows, cols], [down, across]) = (self.view.shape.extents(), self.view.strides);
        let count = rows * cols;
        let spread = || (rows - 1) * down + (cols - 1) * across + 1;
        if !self.is_dense() && spread() > CHUNK.max(MAX_SPREAD * count) {
            return self.packed()?.part().to_vec();
        }
        let mut elements = host_vec(count)?;
        if self.is_dense() {
            self.read_into(&mut elements)?;
            return Ok(elements);
        }
        let mut memory = host_vec(spread())?;
        self.read_into(&mut memory)?;
        for (i, row) in elements.chunks_exact_mut(cols).enumerate() {
            for (j, element) in row.iter_mut().enumerate() {
                *element = memory[i * down + j * across];
            }
        }
        Ok(elements)
    }

    /// Overwrites it with elements in row-major order.
    pub fn copy_from_slice<T: Stored>(self, elements: &[T]) -> Result<()> {
        static ASSIGN: CallSite = CallSite::new("view = elements");
        check_len(self.view.shape, elements.len())?;
        if self.is_dense() {
            let offset = self.view.offset * size_of::<T>();
            return Ok(self.owner.buffer.write(offset, bytes_of(elements))?);
        }
        let dense = whole::<T>(self.view.shape, Layout::RowMajor);
        let staged = Array::from_slice(&self.owner.device, dense, elements)?;
        ASSIGN.run(&[self.handle(), staged.into()], &[], &[], &mut [])
    }

    /// Describes it without reading it.
    pub fn debug(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (elem, shape, device) = (self.view.elem, self.view.shape, self.owner.device.id());
        write!(f, "{name}<{elem}>({shape} on {device})")
    }
}
