//! The untyped memory behind scalars, vectors, matrices and their views.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use vcl_generator::bind::MAX_ELEMENTS;
use vcl_generator::program::view::strides;
use vcl_generator::program::window::Window;
use vcl_generator::{Shape, Storage, View};
use vcl_runtime::Buffer;

use crate::element::bytes_of;
use crate::sparse::Sparse;
use crate::{Device, Error, Layout, Result, Stored};

/// How many elements are computed on the host before they are sent.
pub(crate) const CHUNK: usize = 1 << 20;

/// Elements of a buffer, which it keeps alive. The view's storage has no meaning.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub device: Device,
    pub buffer: Buffer,
    pub view: View,
    /// The rest of a sparse matrix, if these are its values.
    pub sparse: Option<Arc<Sparse>>,
}

/// All of a buffer that holds `shape`.
pub(crate) fn whole<T: Stored>(shape: Shape, layout: Layout) -> View {
    let dense = View::dense(Storage::Operand(0), T::ELEM, shape);
    match (shape, layout) {
        (Shape::Matrix(rows, _), Layout::ColMajor) => View {
            strides: strides([1, rows]),
            ..dense
        },
        _ => dense,
    }
}

/// The size of the buffer of a view that has no gaps.
pub(crate) fn dense_bytes(view: &View) -> Result<usize> {
    let shape = view.shape;
    let longest = match shape {
        Shape::Tensor(extents) => extents.into_iter().fold(0, usize::max),
        _ => shape.as_matrix().into_iter().fold(0, usize::max),
    };
    let bytes = shape.count().checked_mul(view.elem.bytes());
    bytes
        .filter(|_| shape.count().max(longest) as u64 <= MAX_ELEMENTS)
        .ok_or_else(|| {
            let elem = view.elem;
            Error::OutOfMemory(format!(
                "cannot allocate {elem}:{shape}: the allocation limit is {MAX_ELEMENTS} elements"
            ))
        })
}

pub(crate) fn check_len(shape: Shape, len: usize) -> Result<()> {
    if len == shape.count() {
        return Ok(());
    }
    Err(Error::Shape(match shape {
        Shape::Matrix(..) => format!("{len} elements are given for a {shape} matrix"),
        Shape::Tensor(_) => format!("{len} elements are given for a {shape} tensor"),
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
            sparse: None,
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

    /// A copy of an owner, in the same layout. A sparse one shares its indices.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::alloc(&self.device, self.view)?;
        copy.buffer.copy_from(&self.buffer)?;
        let sparse = self.sparse.as_ref().map(|it| Arc::new(it.alike(false)));
        Ok(Self { sparse, ..copy })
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
        if let Some(sparse) = &self.sparse {
            return format!("{}:{}:sparse", self.view.elem, sparse.pattern.shape());
        }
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
            Shape::Tensor(_) => &format!("positions of axis {axis}"),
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

    fn window(mut self, window: Window, origin: &[usize]) -> Self {
        self.view = self.view.window(&window.starting_at(origin));
        self
    }

    /// Part of a vector.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (start, len) = self.span(0, &range)?;
        Ok(self.window(Window::corner(1).along(0, len, 1), &[start]))
    }

    /// Part of a matrix.
    pub fn block(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let ((top, rows), (left, cols)) = (self.span(0, &rows)?, self.span(1, &cols)?);
        let block = Window::corner(2).along(0, rows, 1).along(1, cols, 1);
        Ok(self.window(block, &[top, left]))
    }

    /// A range of one axis of a tensor.
    pub fn narrowed(self, axis: usize, range: &impl RangeBounds<usize>) -> Result<Self> {
        let mut extents = self.view.shape.extents();
        let rank = extents.len();
        if axis >= rank {
            return Err(Error::Range(format!(
                "there is no axis {axis} among {rank}"
            )));
        }
        let mut origin = vec![0; rank];
        (origin[axis], extents[axis]) = self.span(axis, range)?;
        let along = |window: Window, axis| window.along(axis, extents[axis], 1);
        Ok(self.window((0..rank).fold(Window::corner(rank), along), &origin))
    }

    /// A range of each axis of a tensor.
    pub fn within(self, ranges: &[impl RangeBounds<usize>]) -> Result<Self> {
        let mut axes = ranges.iter().enumerate();
        axes.try_fold(self, |part, (axis, range)| part.narrowed(axis, range))
    }

    /// What lies at one position of a tensor's first axis.
    pub fn member(self, position: usize) -> Result<Self> {
        let mut part = self.narrowed(0, &(position..=position))?;
        part.view.shape = Shape::of(&part.view.shape.extents()[1..]);
        part.view.strides.rotate_left(1);
        Ok(part)
    }

    /// Its axis `axes[n]` becomes the axis `n`.
    pub fn permuted(mut self, axes: &[usize]) -> Result<Self> {
        let place = |axis| axes.iter().position(|&named| named == axis);
        let places: Option<Vec<_>> = (0..axes.len()).map(place).collect();
        let refusal = || Error::Range(format!("{axes:?} does not name each axis once"));
        self.view = self.view.permuted(&places.ok_or_else(refusal)?);
        Ok(self)
    }

    pub fn row(self, row: usize) -> Result<Self> {
        let ((row, _), [_, cols]) = (self.span(0, &(row..=row))?, self.view.shape.as_matrix());
        Ok(self.window(Window::corner(2).along(1, cols, 1), &[row, 0]))
    }

    pub fn col(self, col: usize) -> Result<Self> {
        let ((col, _), [rows, _]) = (self.span(1, &(col..=col))?, self.view.shape.as_matrix());
        Ok(self.window(Window::corner(2).along(0, rows, 1), &[0, col]))
    }

    /// The position of one element in the buffer.
    pub fn position(self, index: &[usize]) -> Result<usize> {
        let steps = || self.view.axes().zip(index);
        if steps().any(|((extent, _), &at)| at >= extent) {
            let (elem, shape) = (self.view.elem, self.view.shape);
            return Err(Error::Range(format!(
                "the index {index:?} is outside {elem}:{shape}"
            )));
        }
        Ok(self.view.offset + steps().map(|((_, stride), at)| at * stride).sum::<usize>())
    }

    /// Whether its elements follow one another in row-major order.
    pub fn is_dense(self) -> bool {
        let dense = View::dense(self.view.storage, self.view.elem, self.view.shape);
        let agrees = |((extent, stride), wanted)| extent == 1 || stride == wanted;
        self.view.shape.count() == 0 || self.view.axes().zip(dense.strides).all(agrees)
    }

    /// Describes it without reading it.
    pub fn describe(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (elem, shape, device) = (self.view.elem, self.view.shape, self.owner.device.id());
        write!(f, "{name}<{elem}>({shape} on {device})")
    }
}
