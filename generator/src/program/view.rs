//! Strided views of device memory.

use std::fmt;

use crate::Elem;

/// A rank with its extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One element.
    Scalar,
    /// A length.
    Vector(usize),
    /// Rows and columns.
    Matrix(usize, usize),
}

impl Shape {
    /// The number of axes.
    pub const fn rank(self) -> usize {
        match self {
            Self::Scalar => 0,
            Self::Vector(_) => 1,
            Self::Matrix(..) => 2,
        }
    }

    /// The extent of each axis, with 1 for the axes that the rank lacks.
    pub const fn extents(self) -> [usize; 2] {
        match self {
            Self::Scalar => [1, 1],
            Self::Vector(len) => [len, 1],
            Self::Matrix(rows, cols) => [rows, cols],
        }
    }

    /// The number of elements, saturating.
    pub const fn count(self) -> usize {
        let [rows, cols] = self.extents();
        rows.saturating_mul(cols)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => f.write_str("scalar"),
            Self::Vector(len) => write!(f, "{len}"),
            Self::Matrix(rows, cols) => write!(f, "{rows}x{cols}"),
        }
    }
}

/// One allocation. Its start is aligned for the widest vector access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Storage {
    /// The call's `n`th distinct buffer. Operands that share a buffer share this number.
    Operand(usize),
    /// The fresh buffer of the `n`th closing expression.
    Result(usize),
    /// The plan's `n`th temporary.
    Temporary(usize),
}

/// Elements of one storage: `(i, j)` lies at `offset + i * strides[0] + j * strides[1]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The allocation.
    pub storage: Storage,
    /// The stored type.
    pub elem: Elem,
    /// The rank and extents.
    pub shape: Shape,
    /// In elements.
    pub offset: usize,
    /// In elements; 0 for the axes that the rank lacks.
    pub strides: [usize; 2],
}

impl View {
    /// The whole of a storage that holds `shape` in row-major order.
    pub const fn dense(storage: Storage, elem: Elem, shape: Shape) -> Self {
        let strides = match shape {
            Shape::Scalar => [0, 0],
            Shape::Vector(_) => [1, 0],
            Shape::Matrix(_, cols) => [cols, 1],
        };
        Self {
            storage,
            elem,
            shape,
            offset: 0,
            strides,
        }
    }

    /// A matrix with its axes swapped. Other ranks are unchanged.
    pub const fn transposed(mut self) -> Self {
        if let Shape::Matrix(rows, cols) = self.shape {
            self.shape = Shape::Matrix(cols, rows);
            self.strides = [self.strides[1], self.strides[0]];
        }
        self
    }

    /// The part of this view that `window` selects.
    pub fn window(self, window: &Window) -> Self {
        let distance = |[i, j]: [usize; 2]| i * self.strides[0] + j * self.strides[1];
        Self {
            shape: window.shape,
            offset: self.offset + distance(window.origin),
            strides: window.steps.map(distance),
            ..self
        }
    }

    /// Whether the views may share an element. False is certain; true may be cautious.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.storage != other.storage || self.shape.count() == 0 || other.shape.count() == 0 {
            return false;
        }
        let apart = self.last() < other.offset || other.last() < self.offset;
        let pitches = self.strides.into_iter().chain(other.strides);
        !apart
            && !pitches
                .filter(|&pitch| pitch > 1)
                .any(|pitch| self.apart_modulo(other, pitch))
    }

    /// The offset of the last element of a view that is not empty.
    fn last(&self) -> usize {
        let [rows, cols] = self.shape.extents();
        self.offset + (rows - 1) * self.strides[0] + (cols - 1) * self.strides[1]
    }

    /// Whether the views' offsets modulo `pitch` fill arcs that do not meet, as those of
    /// blocks side by side in one matrix do.
    fn apart_modulo(&self, other: &Self, pitch: usize) -> bool {
        let arc = |view: &Self| -> usize {
            let axes = view.shape.extents().into_iter().zip(view.strides);
            axes.map(|(extent, stride)| (extent - 1) * (stride % pitch))
                .sum()
        };
        let gap = (other.offset % pitch + pitch - self.offset % pitch) % pitch;
        arc(self) < gap && gap + arc(other) < pitch
    }
}

/// A selection of elements, in the indices of the value that it selects from.
///
/// Element `(i, j)` of the selection is element `origin + i * steps[0] + j * steps[1]` of
/// that value, which covers indices, stepped ranges, rows, columns and diagonals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The selection's rank and extents.
    pub shape: Shape,
    /// The index of its first element.
    pub origin: [usize; 2],
    /// For each of its axes, what one step adds to the index. Zero for axes of extent
    /// below 2, so that a huge step cannot overflow.
    pub steps: [[usize; 2]; 2],
}
