//! How the elements of a dense array lie in memory.

use std::fmt;

use vcl_generator::{Shape, Storage, View};
use vcl_syntax::MAX_RANK;

use crate::{ElementType, Error, Result};

/// The order of a matrix's elements in memory. Statements mix layouts freely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row after row.
    #[default]
    RowMajor,
    /// Column after column.
    ColMajor,
}

/// The element type, shape and layout of a dense array, as a value. It prints as `f32:2x3`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ArrayType {
    /// The type of its elements.
    pub element_type: ElementType,
    /// The extent of each axis. A scalar has none.
    pub shape: Vec<usize>,
    /// The order of its elements.
    pub layout: Layout,
}

impl ArrayType {
    /// The most elements that any array can have.
    pub const MAX_ELEMENTS: u64 = vcl_generator::bind::MAX_ELEMENTS;

    /// An array of this type and shape, in this layout.
    pub fn new(element_type: ElementType, shape: &[usize], layout: Layout) -> Self {
        Self {
            element_type,
            shape: shape.to_vec(),
            layout,
        }
    }

    /// The number of elements, saturating.
    pub fn count(&self) -> usize {
        self.shape
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The bytes that it takes, saturating.
    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.element_type.bytes())
    }

    /// For each axis, how many elements apart its neighbours lie.
    pub fn strides(&self) -> Vec<usize> {
        let stride = |axis: usize| {
            let faster = match self.layout {
                Layout::RowMajor => &self.shape[axis + 1..],
                Layout::ColMajor => &self.shape[..axis],
            };
            faster
                .iter()
                .fold(1, |stride: usize, &extent| stride.saturating_mul(extent))
        };
        (0..self.shape.len()).map(stride).collect()
    }

    /// The type of a view that has no gaps.
    pub(crate) fn of(view: &View) -> Self {
        let is_column_major = view.shape.rank() == 2 && view.strides[1] != 1;
        Self {
            element_type: ElementType::of(view.elem),
            shape: view.shape.extents().to_vec(),
            layout: if is_column_major {
                Layout::ColMajor
            } else {
                Layout::RowMajor
            },
        }
    }

    /// All of a storage that holds such an array.
    pub(crate) fn view(&self, storage: Storage) -> Result<View> {
        if self.shape.len() > 2 && self.layout == Layout::ColMajor {
            return Err(Error::Shape("a tensor is in row-major order".into()));
        }
        let mut view = View::dense(storage, self.element_type.elem(), shape(&self.shape)?);
        view.strides[..self.shape.len()].copy_from_slice(&self.strides());
        Ok(view)
    }
}

/// The shape with these extents.
pub(crate) fn shape(extents: &[usize]) -> Result<Shape> {
    match extents.len() {
        ..=MAX_RANK => Ok(Shape::of(extents)),
        rank => Err(Error::Shape(format!(
            "an array has {rank} dimensions, and the limit is {MAX_RANK}"
        ))),
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.element_type)?;
        let separators = std::iter::once(':').chain(std::iter::repeat('x'));
        let mut axes = separators.zip(&self.shape);
        axes.try_for_each(|(separator, extent)| write!(f, "{separator}{extent}"))
    }
}
