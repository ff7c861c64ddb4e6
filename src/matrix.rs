//! Matrices on a device, and views of them.

use std::ops::RangeBounds;

use vcl_generator::{Shape, View};

use crate::array::{Array, whole};
use crate::container::{common_methods, overwriting, owner, read_back, views};
use crate::{Device, Element, Layout, Result, Stored, VectorMut, VectorRef};

owner! {
    /// A matrix on a device. It is row-major unless it was made otherwise.
    ///
    /// ```
    /// use vcl::{Device, Matrix};
    ///
    /// let a = Matrix::from_col_major(&Device::host(), 2, 3, &[1, 4, 2, 5, 3, 6])?;
    /// assert_eq!(a.to_row_major()?, [1, 2, 3, 4, 5, 6]);
    /// assert_eq!(a.view(.., 1..)?.row(1)?.to_vec()?, [5, 6]);
    /// # Ok::<(), vcl::Error>(())
    /// ```
    Matrix
}

views! {
    Matrix;
    /// A block of a matrix, to be read. Also made `From` a `&Matrix`.
    MatrixRef;
    /// A block of a matrix, to be written. Also made `From` a `&mut Matrix`.
    MatrixMut;
}

common_methods!(Matrix => Matrix, MatrixRef<'_> => Matrix, MatrixMut<'_> => Matrix);
read_back!(Matrix<T>, MatrixRef<'_, T>, MatrixMut<'_, T>);
overwriting!(Matrix<T>, MatrixMut<'_, T>);

impl<T: Stored> Matrix<T> {
    /// A row-major copy of `elements`, which are given row after row.
    pub fn from_row_major(
        device: &Device,
        rows: usize,
        cols: usize,
        elements: &[T],
    ) -> Result<Self> {
        let view = Self::whole(rows, cols, Layout::RowMajor);
        Array::from_slice(device, view, elements).map(Self::owning)
    }

    /// A column-major copy of `elements`, which are given column after column.
    pub fn from_col_major(
        device: &Device,
        rows: usize,
        cols: usize,
        elements: &[T],
    ) -> Result<Self> {
        let view = Self::whole(rows, cols, Layout::ColMajor);
        Array::from_slice(device, view, elements).map(Self::owning)
    }

    /// The matrix whose element `(i, j)` is `element(i, j)`, called row after row.
    pub fn from_fn(
        device: &Device,
        rows: usize,
        cols: usize,
        mut element: impl FnMut(usize, usize) -> T,
    ) -> Result<Self> {
        let cells = (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j)));
        let view = Self::whole(rows, cols, Layout::RowMajor);
        Array::from_iter(device, view, cells.map(|(i, j)| element(i, j))).map(Self::owning)
    }

    /// A matrix of zeros.
    pub fn zeros(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        Self::full(device, rows, cols, T::default())
    }

    /// A matrix of zeros in the given layout.
    pub fn zeros_with_layout(
        device: &Device,
        rows: usize,
        cols: usize,
        layout: Layout,
    ) -> Result<Self> {
        Array::full(device, Self::whole(rows, cols, layout), T::default()).map(Self::owning)
    }

    /// A matrix whose every element is `value`.
    pub fn full(device: &Device, rows: usize, cols: usize, value: T) -> Result<Self> {
        Array::full(device, Self::whole(rows, cols, Layout::RowMajor), value).map(Self::owning)
    }

    /// Its layout. A single row or column is in both, and counts as row-major.
    pub fn layout(&self) -> Layout {
        if self.part().is_dense() {
            Layout::RowMajor
        } else {
            Layout::ColMajor
        }
    }

    pub(crate) fn whole(rows: usize, cols: usize, layout: Layout) -> View {
        whole::<T>(Shape::Matrix(rows, cols), layout)
    }
}

impl<T: Element> Matrix<T> {
    /// The identity matrix of `size` rows and columns.
    pub fn identity(device: &Device, size: usize) -> Result<Self> {
        let values = [0.0, 1.0].map(T::from_f64);
        Self::from_fn(device, size, size, |i, j| values[usize::from(i == j)])
    }
}

/// `$borrow` is how long the views that it gives may live.
macro_rules! reading {
    ($($matrix:ty => $borrow:lifetime),*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, T: Stored> $matrix {
            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.part().view.shape.extents()[0]
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.part().view.shape.extents()[1]
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> [usize; 2] {
                [self.rows(), self.cols()]
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.rows() * self.cols()
            }

            /// Whether it has no rows or no columns.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Waits for the work that is enqueued, and reads the elements row after row.
            pub fn to_row_major(&self) -> Result<Vec<T>> {
                self.part().to_vec()
            }

            /// Waits for the work that is enqueued, and reads the elements column after column.
            pub fn to_col_major(&self) -> Result<Vec<T>> {
                self.part().transposed().to_vec()
            }

            /// The same as [`Self::to_row_major`], whatever the layout.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.to_row_major()
            }

            /// Waits for the work that is enqueued, and reads one element.
            pub fn get(&self, row: usize, col: usize) -> Result<T> {
                self.part().get(&[row, col])
            }

            /// The block of some rows and columns.
            pub fn view(
                &self,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
            ) -> Result<MatrixRef<$borrow, T>> {
                self.part().block(rows, cols).map(MatrixRef::of)
            }

            /// One row.
            pub fn row(&self, row: usize) -> Result<VectorRef<$borrow, T>> {
                self.part().row(row).map(VectorRef::of)
            }

            /// One column.
            pub fn col(&self, col: usize) -> Result<VectorRef<$borrow, T>> {
                self.part().col(col).map(VectorRef::of)
            }

            /// The transpose, as a view.
            pub fn t(&self) -> MatrixRef<$borrow, T> {
                MatrixRef::of(self.part().transposed())
            }
        }
    )*};
}

reading!(Matrix<T> => '_, MatrixRef<'a, T> => 'a, MatrixMut<'_, T> => '_);

macro_rules! writing {
    ($($matrix:ty),*) => {$(
        impl<T: Stored> $matrix {
            /// Overwrites one element, after the work that is enqueued.
            pub fn set(&mut self, row: usize, col: usize, value: T) -> Result<()> {
                self.part().set(&[row, col], value)
            }

            /// The block of some rows and columns, to be written.
            pub fn view_mut(
                &mut self,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
            ) -> Result<MatrixMut<'_, T>> {
                self.part().block(rows, cols).map(MatrixMut::of)
            }

            /// One row, to be written.
            pub fn row_mut(&mut self, row: usize) -> Result<VectorMut<'_, T>> {
                self.part().row(row).map(VectorMut::of)
            }

            /// One column, to be written.
            pub fn col_mut(&mut self, col: usize) -> Result<VectorMut<'_, T>> {
                self.part().col(col).map(VectorMut::of)
            }
        }
    )*};
}

writing!(Matrix<T>, MatrixMut<'_, T>);
